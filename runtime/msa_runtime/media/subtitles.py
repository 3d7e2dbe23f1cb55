"""SRT and WebVTT."""

import html
import re
from pathlib import Path
from typing import NamedTuple

from msa_runtime.errors import MsaError
from msa_runtime.files import decoded

_TIME = r"(?:(\d+):)?(\d+):(\d+(?:[.,]\d+)?)"
_TIMING = re.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}")
_NOT_SPOKEN = re.compile(r"<[^>]*>|\{\\[^}]*\}|\[[^\]]*\]|♪")  # styling, and notes such as [music]


class Cue(NamedTuple):
    start: float
    end: float
    words: list[str]


def subtitles_beside(recording: Path) -> Path | None:
    return next((path for suffix in (".srt", ".vtt") if (path := recording.with_suffix(suffix)).is_file()), None)


def read_cues(path: Path) -> list[Cue]:
    cues: list[Cue] = []
    lines, in_cue = decoded(path.read_bytes(), str(path)).splitlines(), False
    for number, (line, following) in enumerate(zip(lines, [*lines[1:], ""], strict=False), 1):
        if "-->" in line:
            timing = _TIMING.match(line)
            start, end = (_seconds(*timing.groups()[place : place + 3]) for place in (0, 3)) if timing else (1, 0)
            if end < start:
                raise MsaError(f"Line {number} of {path} is not a cue's times, such as 00:01:02,500 --> 00:01:04,000.")
            cues.append(Cue(start, end, []))
        elif in_cue and not (line.strip().isdigit() and "-->" in following):
            cues[-1].words.extend(word for word in html.unescape(_NOT_SPOKEN.sub("", line)).split() if word != "-")
        in_cue = "-->" in line or (in_cue and bool(line))
    if not cues and any(line.strip() and not line.startswith("WEBVTT") for line in lines):
        raise MsaError(f"{path} holds no subtitles. Correct it, or move it away to have the speech recognised.")
    return sorted(cue for cue in cues if cue.words)


def _seconds(hours: str | None, minutes: str, seconds: str) -> float:
    return 3600 * int(hours or 0) + 60 * int(minutes) + float(seconds.replace(",", "."))
