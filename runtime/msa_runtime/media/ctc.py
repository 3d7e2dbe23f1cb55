"""Words and their frames, from a speech model's log-probabilities of letters."""

import unicodedata
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from msa_runtime.data.utterances import Floats

_BLANK, _SPACE = 0, "|"
# On music or noise the model scatters unsure letters. Real speech averages above 0.9.
_LEAST_CONFIDENCE = 0.7
_IMPOSSIBLE = -1e9


class Word(NamedTuple):
    text: str
    start: int  # frames
    stop: int


def recognise(log_probabilities: Floats, letters: Sequence[str]) -> list[Word]:
    best = log_probabilities.argmax(1)
    heard = np.flatnonzero([len(letters[index]) == 1 and index != _BLANK for index in best.tolist()])
    if not len(heard) or np.exp(log_probabilities.max(1)[heard]).mean() < _LEAST_CONFIDENCE:
        return []
    words = []
    for is_space, run in groupby(heard.tolist(), lambda frame: letters[best[frame]] == _SPACE):
        if not is_space:
            frames = list(run)
            # A letter that lasts several frames counts once; a doubled one has a blank between.
            text = "".join(letters[best[frame]] for frame in frames if frame == 0 or best[frame] != best[frame - 1])
            words.append(Word(text.lower(), frames[0], frames[-1] + 1))
    return words


def align(log_probabilities: Floats, letters: Sequence[str], words: Sequence[str]) -> list[Word]:
    """The likeliest frames for words that are known. If they cannot fit, they share the frames evenly."""
    count, anything = len(log_probabilities), len(letters)
    index_of = {letter.lower(): index for index, letter in enumerate(letters) if len(letter) == 1 and letter != _SPACE}
    # Each state is a letter, with the word that owns it. A number or an emoji stands for any letter.
    states, owners = [_BLANK], [-1]
    for place, word in enumerate(words):
        spelt = [index_of[letter] for letter in unicodedata.normalize("NFKD", word.lower()) if letter in index_of]
        for letter in [letters.index(_SPACE)] * (place > 0) + (spelt or [anything]):
            states += [letter, _BLANK]
            owners += [-1 if letter == letters.index(_SPACE) else place, -1]
    emissions = np.column_stack([log_probabilities, log_probabilities[:, 1:].max(1, initial=_IMPOSSIBLE)])
    path = _best_path(emissions, np.array(states))
    if path is None:
        edges = np.linspace(0, count, len(words) + 1).astype(int).tolist()
        return [Word(word, edges[place], edges[place + 1]) for place, word in enumerate(words)]
    owner_of_frame = np.array(owners)[path]
    spans = (np.flatnonzero(owner_of_frame == place) for place in range(len(words)))
    return [Word(word, int(frames[0]), int(frames[-1]) + 1) for word, frames in zip(words, spans, strict=True)]


def _best_path(emissions: Floats, states: np.typing.NDArray[np.intp]) -> list[int] | None:
    """Viterbi: each frame stays in its state, steps to the next, or skips a blank between different letters."""
    skip_cost = np.where(states[2:] != states[:-2], 0, _IMPOSSIBLE)
    scores, options = np.full(len(states), _IMPOSSIBLE), np.full((3, len(states)), _IMPOSSIBLE)
    scores[0] = 0
    steps = np.empty((len(emissions), len(states)), np.int8)
    for frame, emission in enumerate(emissions):
        options[0], options[1, 1:], options[2, 2:] = scores, scores[:-1], scores[:-2] + skip_cost
        steps[frame], scores = options.argmax(0), options.max(0) + emission[states]
    state = len(states) - 1 - int(scores[::-1][:2].argmax())
    if scores[state] < _IMPOSSIBLE / 2:
        return None
    path = []
    for step in steps[::-1]:
        path.append(state)
        state -= int(step[state])
    return path[::-1]
