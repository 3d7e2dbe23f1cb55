"""Frames of voice or face, pooled onto words."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from msa_runtime.data.utterances import Floats

_TOUCHING = 1e-4  # seconds; a frame that only borders on a word is not part of it


def pool_ranges(frames: NDArray[Any], starts: NDArray[Any], stops: NDArray[Any]) -> Floats:
    """The mean of the finite values in frames[start:stop], for each range. NaN where there are none."""
    known = np.isfinite(frames)
    values = np.where(known, frames, 0)
    pooled = np.full((len(starts), frames.shape[1]), np.nan, np.float32)
    with np.errstate(all="ignore"):
        for row, (start, stop) in enumerate(zip(starts.tolist(), stops.tolist(), strict=True)):
            pooled[row] = values[start:stop].sum(0, np.float64) / known[start:stop].sum(0)
    return pooled


def pool_by_time(frames: NDArray[Any], frame_times: NDArray[Any], word_times: NDArray[Any]) -> Floats:
    """Each word gets the frames that overlap it. Times are (n, 2) arrays of starts and ends."""
    order = np.argsort(frame_times[:, 0], kind="stable")
    starts = np.searchsorted(np.maximum.accumulate(frame_times[order, 1]), word_times[:, 0] + _TOUCHING)
    stops = np.searchsorted(frame_times[order, 0], word_times[:, 1] - _TOUCHING)
    return pool_ranges(frames[order], starts, stops)


def pool_evenly(frames: NDArray[Any], word_count: int) -> Floats:
    """With no times, each word gets an equal share of the frames."""
    edges = np.arange(word_count + 1) * len(frames)
    return pool_ranges(frames, edges[:-1] // max(word_count, 1), -(-edges[1:] // max(word_count, 1)))
