"""Voice features for each word. The encoder hears one stretch of speech at a time, as it does a clip in training."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from msa_runtime.data.pooling import pool_ranges
from msa_runtime.data.utterances import Floats
from msa_runtime.media.recognise import FRAME, FRAME_SECONDS, PAUSE, is_silent

# All in frames.
_LEAD, _TAIL = 2, 5  # by which a word's sound outlasts its letters
_CONTEXT = 15  # heard before and after a stretch
_LONGEST_STRETCH = 600
_ENCODER_LIMIT = 1500


class VoiceEncoder:
    def __init__(self, session: Any, width: int) -> None:
        self._session, self._width = session, width

    def rows(self, samples: Floats, word_times: Floats) -> Floats:
        """Times count from the first sample. A word in silence has a missing row."""
        spans = np.rint(word_times / FRAME_SECONDS).astype(int)
        rows = np.full((len(spans), self._width), np.nan, np.float32)
        for stretch in stretches(spans):
            starts, stops = spans[stretch].T
            first = max(0, starts[0] - _CONTEXT)
            last = min(stops[-1] + _CONTEXT, first + _ENCODER_LIMIT, len(samples) // FRAME)
            if not is_silent(sound := samples[first * FRAME : last * FRAME]):
                frames = self._session.run(None, {"waveform": sound})[0]
                rows[stretch] = pool_ranges(frames, (starts - first - _LEAD).clip(0), stops - first + _TAIL)
        return rows


def stretches(spans: np.typing.NDArray[np.intp]) -> Iterator[slice]:
    """Runs of words with no pause between them, each short enough to be heard at once."""
    first = 0
    for place in range(1, len(spans) + 1):
        if (
            place == len(spans)
            or (spans[place, 0] - spans[place - 1, 1]) * FRAME_SECONDS >= PAUSE
            or spans[place, 1] - spans[first, 0] > _LONGEST_STRETCH
        ):
            yield slice(first, place)
            first = place
