"""Voice features for each word. The encoder hears one stretch of speech at a time, as it does a clip in training."""

from typing import Any

import numpy as np

from msa_runtime.data.pooling import pool_ranges
from msa_runtime.data.utterances import Floats
from msa_runtime.media.decode import RATE
from msa_runtime.media.recipe import VoiceRecipe
from msa_runtime.media.recognise import is_silent
from msa_runtime.media.segment import cut_at_pauses

# Both are fixed by Whisper's architecture.
_FRAME = 320  # samples
_MOST_FRAMES = 1500


class VoiceEncoder:
    def __init__(self, session: Any, width: int, recipe: VoiceRecipe) -> None:
        self._session, self._width, self._recipe = session, width, recipe

    def rows(self, samples: Floats, word_times: Floats) -> Floats:
        """Times count from the first sample. A word in silence has a missing row."""
        recipe, frame_seconds = self._recipe, _FRAME / RATE
        spans = np.rint(word_times / frame_seconds).astype(int)
        rows = np.full((len(spans), self._width), np.nan, np.float32)
        for stretch in cut_at_pauses(spans, round(recipe.pause / frame_seconds), recipe.longest_stretch):
            starts, stops = spans[stretch].T
            first = max(0, starts[0] - recipe.context)
            last = min(stops[-1] + recipe.context, first + _MOST_FRAMES, len(samples) // _FRAME)
            if is_silent(sound := samples[first * _FRAME : last * _FRAME]):
                continue
            if recipe.pooling == "stretch":
                starts, stops = starts[:1], stops[-1:]
            frames = self._session.run(None, {"waveform": sound})[0]
            rows[stretch] = pool_ranges(frames, (starts - first - recipe.lead).clip(0), stops - first + recipe.tail)
        return rows
