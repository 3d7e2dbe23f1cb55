"""Telling a known number of speakers apart on one channel, by an early layer of the recogniser.

A word's row holds more of what was said than of who said it. But the words change with every row and the speaker does
not, so rows are clustered as means over their neighbours. Each word then goes to the speaker whose other words it is
most like, at a price for each change of speaker. Nothing is trained.
"""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from msa_runtime.data.utterances import Floats
from msa_runtime.media.parallel import map_in_order
from msa_runtime.media.recognise import Recogniser
from msa_runtime.media.segment import Excerpt
from msa_runtime.media.speakers.rttm import Turn, Turns

_Labels = NDArray[np.intp]

_PAUSE = 0.3  # seconds; a change of speaker is likelier after one
_REACH, _MOST_NEIGHBOURS = 0.8, 12  # seconds at which a neighbour's weight falls off, and words on either side
_CHANGE_COST, _CHANGE_COST_AT_PAUSE = 4.0, 1.2  # in log-likelihood
_STARTS, _ROUNDS = 20, 6
_TINY = 1e-9


def find_turns(recogniser: Recogniser, windows: Iterable[Excerpt], count: int, jobs: int = 1) -> Turns:
    """The turns of at most `count` speakers, who are numbered from 1 as they first speak. It hears all the sound."""

    def hear(excerpt: Excerpt) -> tuple[Floats, Floats]:
        window, start = excerpt
        times, rows = recogniser.speaker_rows(window)
        return times + np.float32(start), rows

    heard = list(map_in_order(hear, windows, jobs))
    if not any(len(times) for times, _ in heard):
        return Turns([])
    times, rows = map(np.concatenate, zip(*heard, strict=True))
    labels = speaker_labels(times, rows, count).tolist()
    names = {label: f"speaker {number}" for number, label in enumerate(dict.fromkeys(labels), 1)}
    changes = [word for word in range(1, len(labels)) if labels[word] != labels[word - 1]]
    edges = pairwise([0, *changes, len(labels)])
    return Turns([Turn(times[first, 0], times[stop - 1, 1], names[labels[first]]) for first, stop in edges])


def speaker_labels(times: Floats, rows: Floats, count: int) -> _Labels:
    """For each word, a number below `count`."""
    if count < 2 or len(rows) <= count:
        return np.zeros(len(rows), np.intp)
    rows = (rows - rows.mean(0)) / (rows.std(0) + _TINY)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + _TINY
    gaps = np.concatenate([[0], times[1:, 0] - times[:-1, 1]])
    is_after_pause, lengths = gaps > _PAUSE, times[:, 1] - times[:, 0]

    # Pauses count double, so that a mean seldom reaches into someone else's turn.
    means = _local_means(rows, times.mean(1) + np.cumsum(np.where(is_after_pause, gaps, 0)), lengths)
    directions = np.linalg.eigh(means.T @ means)[1][:, -(count - 1) :]
    labels = _k_means(means @ directions, count)
    change_costs = np.where(is_after_pause, _CHANGE_COST_AT_PAUSE, _CHANGE_COST)
    for _ in range(_ROUNDS):
        labels = np.unique(labels, return_inverse=True)[1]  # a speaker may have lost every word
        if labels.max() > 0:
            labels = _likeliest_path(_log_likelihoods(rows, labels, lengths), change_costs)
    return labels


def _local_means(rows: Floats, places: Floats, lengths: Floats) -> Floats:
    means = np.empty_like(rows)
    for word, place in enumerate(places):
        near = slice(max(0, word - _MOST_NEIGHBOURS), word + _MOST_NEIGHBOURS + 1)
        weights = lengths[near] * np.exp(-0.5 * np.square((places[near] - place) / _REACH))
        means[word] = weights @ rows[near] / weights.sum()
    return means


def _k_means(points: Floats, count: int) -> _Labels:
    """The tightest clusters from several seeded starts."""
    generator, attempts = np.random.default_rng(0), []
    for _ in range(_STARTS):
        centres = generator.choice(points, count, replace=False)
        for _ in range(2 * _ROUNDS):
            distances = np.square(points[:, None] - centres).sum(2)
            labels = distances.argmin(1)
            centres = np.array([points[labels == label].mean(0) for label in np.unique(labels)])
        attempts.append((distances.min(1).sum(), labels))
    best: _Labels = min(attempts, key=lambda attempt: attempt[0])[1]
    return best


def _log_likelihoods(rows: Floats, labels: _Labels, lengths: Floats) -> Floats:
    """(words, speakers): how well each word's likeness to all the speakers fits each speaker's words."""
    shares = np.eye(labels.max() + 1, dtype=np.float32)[labels] * lengths[:, None]
    shares /= shares.sum(0)
    # Rows have length 1, so taking its share away leaves a word out of its own speaker's mean.
    likeness = rows @ (rows.T @ shares) - shares
    likeness -= likeness.mean(1, keepdims=True)
    typical = shares.T @ likeness
    distances = np.square(likeness[:, None] - typical).sum(2)
    variance = np.average(distances[np.arange(len(rows)), labels], weights=lengths) / (len(typical) - 1)
    log_likelihoods: Floats = -distances / (2 * variance + _TINY)
    return log_likelihoods


def _likeliest_path(log_likelihoods: Floats, change_costs: NDArray[np.floating]) -> _Labels:
    """Viterbi: at each word, a path keeps its speaker or takes over from the best one."""
    speakers = np.arange(log_likelihoods.shape[1])
    scores, came_from = np.zeros(len(speakers)), []
    for row, cost in zip(log_likelihoods, change_costs, strict=True):
        changed = scores.max() - cost
        came_from.append(np.where(scores >= changed, speakers, scores.argmax()))
        scores = np.maximum(scores, changed) + row
    path = [scores.argmax()]
    for earlier in came_from[:0:-1]:
        path.append(earlier[path[-1]])
    return np.array(path[::-1])
