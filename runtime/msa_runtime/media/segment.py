"""Where to cut: sound into windows, and words into runs between pauses."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from msa_runtime.data.utterances import Floats
from msa_runtime.media.decode import RATE

PAUSE = 0.9  # seconds of quiet that end an utterance, however slowly someone speaks
_STEP = 320  # samples; the places where sound may be cut are this far apart
_QUIET_STEPS = 10  # a cut is in the middle of this much quiet

Excerpt = tuple[Floats, float]  # samples, and the time of the first


def windows(blocks: Iterable[Floats], shortest: float = 5, longest: float = 12) -> Iterator[Floats]:
    """The same samples, cut where they are quietest between `shortest` and `longest` seconds after the last cut.

    Attention costs the square of a window's length. Each window but the last is a whole number of 20 ms steps.
    """
    earliest, latest = (round(seconds * RATE / _STEP) * _STEP for seconds in (shortest, longest))
    held: list[Floats] = []
    count = 0
    for block in blocks:
        held.append(block)
        count += len(block)
        while count > latest + _QUIET_STEPS * _STEP:
            samples = np.concatenate(held)
            cut = earliest + _quietest_place(samples[earliest:latest])
            yield samples[:cut]
            held, count = [samples[cut:]], len(samples) - cut
    if count:
        yield np.concatenate(held)


def _quietest_place(samples: Floats) -> int:
    energy = np.square(samples).reshape(-1, _STEP).sum(1)
    quiet_from = int(np.convolve(energy, np.ones(_QUIET_STEPS), "valid").argmin())
    return (quiet_from + _QUIET_STEPS // 2) * _STEP


def timed(pieces: Iterable[Floats]) -> Iterator[Excerpt]:
    """Pieces of sound that follow each other, each with its time."""
    count = 0
    for samples in pieces:
        yield samples, count / RATE
        count += len(samples)


class Tape:
    """Reads parts of a stream of sound. They may overlap or outlast it, but none may start before the one before."""

    def __init__(self, blocks: Iterable[Floats]) -> None:
        self._blocks = iter(blocks)
        self._held: deque[Floats] = deque()
        self._first, self._last = 0, 0  # of the samples that are held

    def samples(self, start: float, end: float) -> Floats:
        first, last = round(start * RATE), round(end * RATE)
        while True:
            while self._held and self._first + len(self._held[0]) <= first:
                self._first += len(self._held.popleft())
            if self._last >= last or (block := next(self._blocks, None)) is None:
                break
            self._held.append(block)
            self._last += len(block)
        return np.concatenate([np.empty(0, np.float32), *self._held])[first - self._first : last - self._first]

    def seconds(self) -> Iterator[Floats]:
        """All of it, a second at a time."""
        start = 0
        while len(samples := self.samples(start, start + 1)):
            yield samples
            start += 1


def cut_at_pauses(
    times: NDArray[Any], pause: float = PAUSE, longest: float = math.inf, most_words: float = math.inf
) -> list[slice]:
    """Runs of words with no pause in them. `times` has each word's start and end, in the unit of `pause` and `longest`.

    A run also ends before the word that would make it last over `longest`. One of over `most_words` is divided at its
    longest gap near the middle.
    """
    if not len(times):
        return []
    gaps = np.concatenate([[0], times[1:, 0] - times[:-1, 1]])  # before each word
    edges = [0]
    for place in range(1, len(times)):
        if gaps[place] >= pause or times[place, 1] - times[edges[-1], 0] > longest:
            edges.append(place)
    return [run for first, stop in pairwise([*edges, len(times)]) for run in _divided(first, stop, gaps, most_words)]


def _divided(first: int, stop: int, gaps: NDArray[Any], most_words: float) -> list[slice]:
    length = stop - first
    if length <= most_words:
        return [slice(first, stop)]
    earliest = first + max(1, length // 4)
    middle = earliest + int(gaps[earliest : earliest + length // 2].argmax())
    return _divided(first, middle, gaps, most_words) + _divided(middle, stop, gaps, most_words)
