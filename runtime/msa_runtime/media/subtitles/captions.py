"""The captions in a subtitle file, each line of them once."""

import html
import re
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import webvtt

from msa_runtime.errors import MsaError
from msa_runtime.files import read_text_file

_TIME = r"(?:(\d+):)?(\d+):(\d+(?:[.,]\d+)?)"
_TIMING = re.compile(rf"\s*{_TIME}\s*--?>\s*{_TIME}(?:\s.*)?")
_MEANT_AS_TIMING = re.compile(r"\s*-?\d+:\d.*-->|.*-->\s*\d+:\d")
# Only known tags, since "I <3 it, 5 > 4" is text. <v Name> stays, to name the speaker.
_STYLING = re.compile(
    r"</?(?:[bcisu]|em|font|lang|ruby|span|strong)(?:\.[^<>]*| [^<>]*=[^<>]*)?>|<lang [\w-]+>|</v>|<rt>.*?</rt>"
    r"|<[\d:.]{9,}>|\{\\[^{}]*\}|\{/?[biu]\}",
    re.IGNORECASE,
)
_LINE_BREAK = re.compile(r"\n|\\N|<br ?/?>", re.IGNORECASE)
_TOUCHING = 0.1  # seconds
_FLASH = 0.05  # seconds; YouTube shows each finished line once more, for less than this


class Caption(NamedTuple):
    start: float
    end: float
    lines: list[str]  # with no styling


def read_captions(path: Path) -> list[Caption]:
    """In time order."""
    lines = read_text_file(path).strip("\0").splitlines()
    first_line = next((line.strip() for line in lines if line.strip()), "WEBVTT")
    is_vtt = first_line.upper().startswith("WEBVTT")  # files are often given the other suffix
    cue_lines = _with_regular_timings(lines, is_vtt, path)
    if not cue_lines:
        if is_vtt:
            return []
        raise MsaError(f"{path} holds no subtitles. Correct it, or move it away to have the speech recognised.")
    try:
        if is_vtt:
            parsed = webvtt.from_string("\n".join(["WEBVTT", "", *cue_lines]))
        else:
            parsed = webvtt.from_string("\n".join(cue_lines), format="srt")
    except webvtt.WebVTTError as error:
        raise MsaError(f"{path} cannot be read as subtitles ({error}). Correct it, or move it away.") from error
    if parsed.parse_issues:
        stray = " ".join(parsed.parse_issues[0].lines)
        raise MsaError(f"{path} has text that belongs to no cue: {stray[:80]!r}. Put it under its cue's times.")
    captions = []
    for cue in parsed.captions:
        # The parser escapes the tags that SRT should not have, but files converted from WebVTT do have them.
        text = cue.raw_text if is_vtt else html.unescape(cue.raw_text)
        captions.append(Caption(cue.start_in_milliseconds / 1000, cue.end_in_milliseconds / 1000, _plain_lines(text)))
    return _unrolled(sorted((caption for caption in captions if caption.lines), key=lambda caption: caption.start))


def _with_regular_timings(lines: list[str], is_vtt: bool, path: Path) -> list[str]:
    """The lines from the first cue on. Players forgive loose times and missing numbers; the parser would skip those."""
    regular: list[str] = []
    for number, line in enumerate(lines, 1):
        timing = _TIMING.fullmatch(line)
        if not timing and not _MEANT_AS_TIMING.match(line):
            if regular:
                regular.append(line)
            continue
        start, end = (_seconds(*timing.groups()[:3]), _seconds(*timing.groups()[3:])) if timing else (0, 0)
        if not timing or end < start:
            raise MsaError(
                f"Line {number} of {path} is {line.strip()[:60]!r}, and not a cue's start and end, such as "
                "00:01:02,500 --> 00:01:04,000. Correct it."
            )
        times = f"{webvtt.Timestamp.from_seconds(start)} --> {webvtt.Timestamp.from_seconds(end)}"
        if is_vtt:
            regular.append(times)
        else:
            if regular and regular[-1].strip("\ufeff \t").isdigit():
                regular.pop()
            regular += ["", str(number), times.replace(".", ",")]
    return regular


def _seconds(hours: str | None, minutes: str, seconds: str) -> float:
    return 3600 * int(hours or 0) + 60 * int(minutes) + float(seconds.replace(",", "."))


def _plain_lines(text: str) -> list[str]:
    lines = (_STYLING.sub("", line).replace("\\h", " ") for line in _LINE_BREAK.split(text))
    return [" ".join(line.split()) for line in lines if line.strip()]


def _unrolled(captions: list[Caption]) -> list[Caption]:
    """Live and automatic captions keep old text on screen while new text comes. In other files a repeat was said."""
    if not _are_rolling(captions):
        return captions
    unrolled = captions[:1]
    for before, caption in pairwise(captions):
        if new_lines := _new_lines(before.lines, caption.lines):
            unrolled.append(caption._replace(lines=new_lines))
        elif caption.start - before.end < _TOUCHING:
            unrolled[-1] = unrolled[-1]._replace(end=caption.end)
        elif caption.end - caption.start > _FLASH:
            unrolled.append(caption)
    return unrolled


def _are_rolling(captions: list[Caption]) -> bool:
    repeating = [
        caption
        for before, caption in pairwise(captions)
        if caption.start - before.end < _TOUCHING and _new_lines(before.lines, caption.lines) != caption.lines
    ]
    if any(caption.end - caption.start < _FLASH for caption in repeating):
        return True
    return len(repeating) >= max(2, len(captions) / 2)


def _new_lines(before: list[str], lines: list[str]) -> list[str]:
    """What is left of `lines` without the last lines of `before`, of which the very last may have grown."""
    for count in range(min(len(before), len(lines)), 0, -1):
        *whole, last = before[-count:]
        if lines[: count - 1] == whole and f"{lines[count - 1]} ".startswith(f"{last} "):
            grown = lines[count - 1].removeprefix(last).strip()
            return [grown, *lines[count:]] if grown else lines[count:]
    return lines
