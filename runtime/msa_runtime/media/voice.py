"""Voice features: one row for an utterance, or one for each word."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from msa_runtime.data.pooling import pool_ranges
from msa_runtime.data.utterances import Floats
from msa_runtime.media.decode import RATE
from msa_runtime.media.recipe import VoiceRecipe
from msa_runtime.media.recognise import is_silent
from msa_runtime.media.segment import cut_at_pauses

# Both are fixed by Whisper's architecture.
FRAME = 320  # samples
_MOST_FRAMES = 1500
_MARGIN = 0.3  # seconds by which a word's sound may reach past its times


class VoiceEncoder:
    def __init__(self, session: Any, width: int, recipe: VoiceRecipe) -> None:
        self._session, self._width, self._recipe = session, width, recipe
        self.is_per_utterance = recipe.is_per_utterance

    def row(self, samples: Floats) -> Floats:
        """An utterance's features, (1, width). The graph does all the work, and gives NaN for silence."""
        row: Floats = self._session.run(None, {"waveform": samples})[0]
        return row[None]

    def rows(self, samples: Floats, word_times: Floats) -> Floats:
        """The encoder hears one stretch of speech at a time, as it does a clip in training.

        Times count from the first sample. A word in silence has a missing row.
        """
        recipe, frame_seconds = self._recipe, FRAME / RATE
        spans = np.rint(word_times / frame_seconds).astype(int)
        rows = np.full((len(spans), self._width), np.nan, np.float32)
        for stretch in cut_at_pauses(spans, round(recipe.pause / frame_seconds), recipe.longest_stretch):
            starts, stops = spans[stretch].T
            first = max(0, starts[0] - recipe.context)
            last = min(stops[-1] + recipe.context, first + _MOST_FRAMES, len(samples) // FRAME)
            if is_silent(sound := samples[first * FRAME : last * FRAME]):
                continue
            if recipe.pooling == "stretch":
                starts, stops = starts[:1], stops[-1:]
            frames = self._session.run(None, {"waveform": sound})[0]
            rows[stretch] = pool_ranges(frames, (starts - first - recipe.lead).clip(0), stops - first + recipe.tail)
        return rows


def sounds_of_words(samples: Floats, word_times: Floats) -> list[NDArray[np.float16]]:
    """Each word's samples, which join up again unless there is a long pause. They are kept until its sentence ends."""
    starts, ends = word_times.T
    halfway = (ends[:-1] + starts[1:]) / 2
    firsts = np.maximum(starts - _MARGIN, np.concatenate([[0], halfway]))
    lasts = np.minimum(ends + _MARGIN, np.concatenate([halfway, [np.inf]]))
    edges = np.rint(np.column_stack([firsts, lasts]) * RATE).astype(int).clip(0)
    return [samples[first:last].astype(np.float16) for first, last in edges.tolist()]
