"""Telling a file that is cut off from a whole one."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

import av

from msa_runtime.errors import MsaError

# Seconds by which a whole file may fall short of what it states.
_SHORT_OF_ITS_SIZE, _SHORT_OF_ITS_LENGTH = 0.1, 1.0
_HEADER_BYTES = 8192


class _SizeField(NamedTuple):
    marker: bytes
    offset: int  # from the marker's first byte
    width: int
    order: Literal["little", "big"]


# Where the size of the file, or of its samples, is stated; by the file's first bytes.
_SIZE_FIELDS = {
    b"RIFF": _SizeField(b"RIFF", 4, 4, "little"),  # WAV and AVI
    b"RF64": _SizeField(b"ds64", 8, 8, "little"),
    b"riff": _SizeField(b"riff", 16, 8, "little"),  # Wave64
    b"FORM": _SizeField(b"FORM", 4, 4, "big"),  # AIFF
    b"caff": _SizeField(b"data", 4, 8, "big"),
    b".snd": _SizeField(b".snd", 8, 4, "big"),
    bytes.fromhex("3026b275"): _SizeField(bytes.fromhex("a1dcab8c47a9cf11"), 40, 8, "little"),  # Windows Media
}
# By the field's width. Programs that write to a pipe state this many bytes or more, or none.
_UNKNOWN_SIZES = {4: 0x7F000000, 8: 2**40}


def check_whole(path: Path, container: Any, stream: Any, sound_seconds: float, ends: Mapping[int, float]) -> None:
    """After `sound_seconds` of `stream` were decoded. `ends` has the time at which each stream's last packet ends.

    Formats that are not named here only guess their length from the file's size, so theirs proves nothing.
    """
    formats, allowed = set(container.format.name.split(",")), _SHORT_OF_ITS_LENGTH
    if stated_size := _stated_size(path):
        found, stated, allowed = sound_seconds, sound_seconds * stated_size / path.stat().st_size, _SHORT_OF_ITS_SIZE
    elif "mp4" in formats:
        found, stated = ends.get(stream.index, 0), float((stream.duration or 0) * stream.time_base)
    elif formats & {"matroska", "flac", "flv"}:  # they state only the length of their longest stream
        found, stated = max(ends.values(), default=0), (container.duration or 0) / av.time_base
    else:
        return
    if found < stated - allowed:
        raise MsaError(f"{path} is cut off: it ends at {found:.1f} s of {stated:.1f} s. Copy it again.")


def _stated_size(path: Path) -> int:
    """Or 0. FFmpeg puts aside a header that promises more than the file holds, so the header is read here."""
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    field = _SIZE_FIELDS.get(header[:4])
    if field is None or field.marker not in header:
        return 0
    first = header.index(field.marker) + field.offset
    size = int.from_bytes(header[first : first + field.width], field.order)
    return size if size < _UNKNOWN_SIZES[field.width] else 0
