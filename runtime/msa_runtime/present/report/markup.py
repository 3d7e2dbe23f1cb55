"""Figures, times and users' text, as the page writes them."""

from collections.abc import Sequence
from html import escape

from msa_runtime.present.report.lines import Line, extent
from msa_runtime.scoring.metrics import sentiment_of

_EXCERPT_LENGTH = 140


def isolated(text: str) -> str:
    """A user's text, which can neither become markup nor turn the direction of what stands beside it."""
    return f"<bdi>{escape(text)}</bdi>"


def excerpt(text: str) -> str:
    return text if len(text) <= _EXCERPT_LENGTH else f"{text[: _EXCERPT_LENGTH - 1]}…"


def signed(value: float, decimals: int = 2) -> str:
    return f"{value:+z.{decimals}f}".replace("-", "−")


def coloured_score(score: float, scale: float) -> str:
    return f'<b class="{sentiment_of(score, scale)}">{signed(score)}</b>'


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def clock(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    hour, minute = divmod(minutes, 60)
    return f"{hour}:{minute:02}:{second:02}" if hour else f"{minute}:{second:02}"


def place_of(line: Line) -> str:
    return clock(line.start) if line.is_timed else isolated(line.id)


def range_of(lines: Sequence[Line]) -> str:
    start, end = extent(lines)
    return f"{clock(start)}–{clock(end)}" if lines[0].is_timed else f"{start + 1:,.0f}–{end:,.0f}"
