"""Telling words from guesses, and real sound from quiet. docs/front-end.md says how the thresholds were chosen.

Places are frames of the recogniser, which last `frame_seconds`.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from msa_runtime.data.utterances import Floats
from msa_runtime.media.ctc import Word, spans_of
from msa_runtime.media.decode import RATE
from msa_runtime.media.segment import cut_at_pauses

Span = tuple[int, int]

# Words are judged a phrase at a time. Speech mostly averages above 0.85, and another language below 0.65.
_LEAST_SURENESS = 0.72
_PHRASE_PAUSE, _PHRASE_WORDS = 0.5, 20
_BORROWED_LETTERS = 20  # a short phrase says little, so the words around it count as this many letters more
# A given word is heard if it is this sure, and words fit if this share of their letters is in those.
_HEARD_SURENESS, _LEAST_SHARE_HEARD = 0.1, 0.33

# Levels are decibels below full scale, without the rumble.
NO_SOUND = -120
_RUMBLE_HZ = 120
_LOUD = -35  # no room tone is this loud
_FAINT, _ABOVE_ROOM = -50, 10  # down to this level, sound counts if it stands out from the quietest tenth
_BELOW_SPEECH = 9  # sound that is this much quieter than the speech is its background
# In seconds.
_SHORTEST_SOUND = 1.0  # breaths and clicks are shorter
_SHORTEST_GUESS = 0.25
_LONGEST_LULL = 0.5  # inside one stretch of sound
_WORD_MARGIN = 0.3  # a word's sound may lie this far outside its frames


def frame_levels(samples: Floats, step: int) -> Floats:
    frames = np.pad(samples, (0, -len(samples) % step), "edge" if len(samples) else "constant").reshape(-1, step)
    window = np.hanning(step).astype(np.float32)
    spectra = np.fft.rfft((frames - frames.mean(1, keepdims=True)) * window)[:, round(_RUMBLE_HZ * step / RATE) :]
    power = 2 * np.square(np.abs(spectra)).sum(1) / (step * np.square(window).sum())
    levels: Floats = 10 * np.log10(power + np.float32(10 ** (NO_SOUND / 10)))
    return levels


def sure_and_guessed(words: Sequence[Word], frame_seconds: float) -> tuple[list[Word], list[Span]]:
    """The words that can be trusted, and the phrases that are only the model's guesses."""
    sure: list[Word] = []
    guessed: list[Span] = []
    overall = _mean_sureness(words) if words else 0.0
    for place in cut_at_pauses(spans_of(words), _PHRASE_PAUSE / frame_seconds, most_words=_PHRASE_WORDS):
        phrase = words[place]
        letters = sum(len(word.text) for word in phrase)
        sureness = np.average([_mean_sureness(phrase), overall], weights=[letters, _BORROWED_LETTERS])
        if sureness >= _LEAST_SURENESS:
            sure += phrase
        else:
            guessed.append((phrase[0].start, phrase[-1].stop))
    return sure, guessed


def are_heard(aligned: Sequence[Word]) -> bool:
    """Whether enough of the given words were found in the sound. An edited subtitle keeps only some."""
    heard = sum(len(word.text) for word in aligned if word.sureness >= _HEARD_SURENESS)
    return heard >= _LEAST_SHARE_HEARD * sum(len(word.text) for word in aligned)


def unclear_spans(levels: Floats, words: Sequence[Word], guessed: Sequence[Span], frame_seconds: float) -> list[Span]:
    """The stretches that hold guesses or other real sound, and none of `words`."""
    if not len(levels):
        return []
    spans = [(word.start, word.stop) for word in words]
    room = float(np.percentile(levels, 10))
    is_sound = (levels > _LOUD) | (levels > max(_FAINT, room + _ABOVE_ROOM))
    if (is_word := _marked(spans, len(levels))).any():
        is_sound &= levels > 10 * np.log10(np.mean(10 ** (levels[is_word] / 10))) - _BELOW_SPEECH
    margin = round(_WORD_MARGIN / frame_seconds)
    is_sound &= ~_marked([(max(0, start - margin), stop + margin) for start, stop in spans], len(levels))
    # A guess is speech however faint it is, unless it was made of room tone.
    is_guess = _marked(guessed, len(levels)) & (levels > min(_LOUD, room + _ABOVE_ROOM))

    frames = np.flatnonzero(is_sound | is_guess)
    # Counted so, a word between two frames is a pause of any length.
    places = frames + np.cumsum(is_word)[frames] * len(levels)
    unclear = []
    for run in cut_at_pauses(np.column_stack([places, places + 1]), _LONGEST_LULL / frame_seconds):
        stretch = frames[run]
        shortest = _SHORTEST_GUESS if is_guess[stretch].any() else _SHORTEST_SOUND
        if len(stretch) * frame_seconds >= shortest:
            unclear.append((int(stretch[0]), int(stretch[-1]) + 1))
    return unclear


def _marked(spans: Sequence[Span], count: int) -> NDArray[np.bool_]:
    marks = np.zeros(count, bool)
    for start, stop in spans:
        marks[start:stop] = True
    return marks


def _mean_sureness(words: Sequence[Word]) -> float:
    return float(np.average([word.sureness for word in words], weights=[len(word.text) for word in words]))
