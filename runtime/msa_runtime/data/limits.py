"""Limits on input, far above real use. They are checked against what a file declares, before memory is taken."""

import math
from collections.abc import Sequence

from msa_runtime.errors import MsaError

MAX_BYTES = 32 * 2**30  # of one binary file, unpacked
MAX_TEXT_BYTES = 2**30
MAX_UTTERANCES = 5_000_000
MAX_WORDS = 10_000  # in an utterance, padding included
MAX_CHARACTERS = 131_072  # in an utterance
MAX_AXIS = 50_000_000  # the length of any axis of an array


def check_limit(found: int, limit: int, what: str, source: str) -> None:
    if found > limit:
        raise MsaError(f"{source} has {found:,} {what}, and the limit is {limit:,}. Divide it into smaller parts.")


def check_array(shape: Sequence[int], item_size: int, source: str) -> int:
    """The array's size in bytes."""
    if any(length < 0 for length in shape):
        raise ValueError(f"an array has the shape {shape}")
    size = math.prod(shape) * max(item_size, 1)
    check_limit(size, MAX_BYTES, "bytes declared in one array", source)
    check_limit(max(shape, default=0), MAX_AXIS, "entries declared along one axis", source)
    return size
