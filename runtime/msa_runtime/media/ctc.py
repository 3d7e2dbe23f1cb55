"""Words and their frames, from a speech model's log-probabilities of pieces: letters, or parts of words."""

import unicodedata
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from msa_runtime.data.utterances import Floats

SPACE = "▁"  # as SentencePiece marks the start of a word
_IMPOSSIBLE = -1e9
# What it costs, in log-probability, to pass over a piece that the given words lack, and for a number to take one.
_SKIP_COST, _NUMBER_COST = 4.0, 1.0


class Alphabet(Struct, frozen=True, dict=True):
    pieces: list[str]  # the text of each column; the blank and other special tokens have none
    blank: int

    @classmethod
    def of_letters(cls, tokens: Sequence[str], blank: int, space: str) -> Alphabet:
        letters = [token.lower() if len(token) == 1 and place != blank else "" for place, token in enumerate(tokens)]
        return cls([SPACE if token == space else letter for token, letter in zip(tokens, letters, strict=True)], blank)

    @cached_property
    def columns(self) -> dict[str, int]:
        return {piece: column for column, piece in enumerate(self.pieces) if piece}

    @cached_property
    def has_letters(self) -> NDArray[np.bool_]:
        return np.array([piece not in ("", SPACE) for piece in self.pieces])

    @cached_property
    def has_longer_pieces(self) -> bool:
        return max(map(len, self.pieces)) > 1

    def letters_of(self, word: str) -> str | None:
        """The word in this alphabet's letters. None if it is not spoken as it is spelt, as with "$2,499" or "&"."""
        letters = ""
        for written in unicodedata.normalize("NFC", word.lower().replace("’", "'")):
            for character in written if written in self.columns else unicodedata.normalize("NFKD", written):
                if character in self.columns and character != SPACE:
                    letters += character
                elif character.isnumeric() or character in "$€£¥%&@+=#°":
                    return None
        return letters.strip("'") or None

    def spell(self, letters: str) -> list[int]:
        """A word's columns. As in byte-pair encoding, the neighbours that make the earliest piece are joined first."""
        pieces = [piece for piece in SPACE + letters if piece in self.columns]
        while joins := [
            (self.columns[first + second], place)
            for place, (first, second) in enumerate(pairwise(pieces))
            if first + second in self.columns
        ]:
            column, place = min(joins)
            pieces[place : place + 2] = [self.pieces[column]]
        return [self.columns[piece] for piece in pieces]


class Word(NamedTuple):
    text: str
    start: int  # frames
    stop: int
    sureness: float  # the geometric mean of its pieces' probabilities


def spans_of(words: Sequence[Word]) -> NDArray[np.intp]:
    """(words, 2) frames."""
    return np.array([(word.start, word.stop) for word in words], np.intp).reshape(-1, 2)


def recognise(log_probabilities: Floats, alphabet: Alphabet) -> list[Word]:
    """The likeliest piece of each frame. One that lasts counts once; a doubled one has a blank between."""
    best = log_probabilities.argmax(1)
    frames_of_words: list[list[int]] = [[]]
    for frame, column in enumerate(best.tolist()):
        if alphabet.pieces[column].startswith(SPACE) and _is_new(best, frame):
            frames_of_words.append([])
        if alphabet.has_letters[column]:
            frames_of_words[-1].append(frame)
    words = []
    for frames in filter(None, frames_of_words):
        text = "".join(alphabet.pieces[best[frame]] for frame in frames if _is_new(best, frame)).removeprefix(SPACE)
        words.append(Word(text, frames[0], frames[-1] + 1, _sureness(log_probabilities[frames, best[frames]])))
    return words


def _is_new(columns: NDArray[np.intp], frame: int) -> bool:
    return frame == 0 or bool(columns[frame] != columns[frame - 1])


def _sureness(log_probabilities: Floats) -> float:
    return float(np.exp(log_probabilities.mean()))


def align(log_probabilities: Floats, alphabet: Alphabet, words: Sequence[str]) -> list[Word] | None:
    """The likeliest frames for words that are known, or None if there are too few frames for them."""
    # Two more columns: the gap between words, which may hide speech that they leave out, and any speech at all.
    gap, anything = len(alphabet.pieces), len(alphabet.pieces) + 1
    blanks, best = log_probabilities[:, alphabet.blank], log_probabilities.max(1)
    # Single letters are not passed over, or any words at all could pick theirs out of a long sentence.
    gaps = np.maximum(blanks, best - _SKIP_COST) if alphabet.has_longer_pieces else blanks
    emissions = np.column_stack([log_probabilities, gaps, np.maximum(blanks, best - _NUMBER_COST)])

    states, owners = [gap], [-1]  # each state's column, and the word that it is part of
    for place, word in enumerate(words):
        letters = alphabet.letters_of(word)
        columns = alphabet.spell(letters) if letters else [anything]
        for column in columns:
            states += [column, alphabet.blank]
            owners += [-1 if column == alphabet.columns.get(SPACE) else place, -1]
        states[-1] = gap
    if (path := _best_path(emissions, np.array(states))) is None:
        return None

    owner_of_frame, column_of_frame = np.array(owners)[path], np.array(states)[path]
    is_spoken = alphabet.has_letters[log_probabilities.argmax(1)]
    aligned = []
    for place, word in enumerate(words):
        frames = np.flatnonzero(owner_of_frame == place)
        if alphabet.letters_of(word) is None and is_spoken[frames].any():
            frames = frames[is_spoken[frames]]
        sureness = _sureness(emissions[frames, column_of_frame[frames]])
        aligned.append(Word(word, int(frames[0]), int(frames[-1]) + 1, sureness))
    return aligned


def _best_path(emissions: Floats, states: NDArray[np.intp]) -> list[int] | None:
    """Viterbi. Odd states are pieces. A frame stays in its state, steps on, or skips the blank before another piece."""
    can_skip = states[2:] != states[:-2]
    can_skip[::2] = False
    skip_cost = np.where(can_skip, 0, _IMPOSSIBLE)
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
