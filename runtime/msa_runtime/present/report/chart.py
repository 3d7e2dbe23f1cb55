"""Scores as bars, with a lane for each speaker. A lane is 100 units wide and high, and is stretched to fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape
from statistics import fmean

from msa_runtime.present.report.lines import Line, extent, with_scores
from msa_runtime.present.report.markup import clock, counted, excerpt, range_of, signed
from msa_runtime.present.report.speakers import Speakers
from msa_runtime.scoring.metrics import sentiment_of

MOST_BARS = 50  # side by side, which leaves each about five pixels on a phone
_NARROWEST = 0.8
_GAP = 0.3


@dataclass(frozen=True)
class _Axes:
    start: float
    end: float
    scale: float

    def x(self, moment: float) -> float:
        return 100 * (moment - self.start) / max(self.end - self.start, 1e-3)

    def y(self, score: float) -> float:
        return 50 - 50 * max(-1, min(1, score / self.scale))


def chart_of_each(lines: Sequence[Line], speakers: Speakers, scale: float) -> str:
    """A bar for each utterance, as wide as it is long."""
    caption = "Each score over time" if lines[0].is_timed else "Each score, in input order"
    return _figure(caption, lines, speakers, scale, _bar_for_each)


def overview(lines: Sequence[Line], speakers: Speakers, scale: float) -> str:
    """A bar for each of a fixed number of equal stretches, however many utterances there are."""
    order = "over time" if lines[0].is_timed else "in input order"
    caption = f"The mean {order}. Thin lines reach the lowest and highest scores."
    return _figure(caption, lines, speakers, scale, _bar_for_each_stretch)


def _figure(
    caption: str, lines: Sequence[Line], speakers: Speakers, scale: float, bars: Callable[[Sequence[Line], _Axes], str]
) -> str:
    axes, lanes = _Axes(*extent(lines), scale), speakers.lanes(lines)
    marks = f'<div class="scale"><span>+{scale:g}</span><span>0</span><span>−{scale:g}</span></div>'
    drawn = "".join(
        f'<div class="lane"><p>{label}</p>{marks}'
        f'<svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">'
        f'<path class="zero" d="M0 50H100"/>{bars(with_scores(own), axes)}</svg></div>'
        for label, own in lanes
    )
    if lines[0].is_timed:
        ticks = [clock(moment) for moment in (axes.start, (axes.start + axes.end) / 2, axes.end)]
    else:
        ticks = [f"{axes.start + 1:,.0f}", f"{axes.end:,.0f}"]
    return (
        f'<figure style="--lanes:{len(lanes)}"><figcaption>{caption}</figcaption>{drawn}'
        f'<div class="ticks">{"".join(f"<span>{tick}</span>" for tick in ticks)}</div></figure>'
    )


def _bar_for_each(lines: Sequence[Line], axes: _Axes) -> str:
    bars = []
    for line in lines:
        width = max(_NARROWEST, axes.x(line.end) - axes.x(line.start) - _GAP)
        left = min(axes.x(line.start), 100 - width)
        hint = f"{signed(line.score)} {excerpt(line.text)}"
        bars.append(_link(line, hint, left, width, _bar(line.score, left, width, axes)))
    return "".join(bars)


def _bar_for_each_stretch(lines: Sequence[Line], axes: _Axes) -> str:
    step = 100 / MOST_BARS
    stretches: dict[int, list[Line]] = {}
    for line in lines:
        stretches.setdefault(min(int(axes.x(line.start) / step), MOST_BARS - 1), []).append(line)
    bars = []
    for place, own in stretches.items():
        scores, left, width = [line.score for line in own], place * step, step - _GAP
        reach = f'<path class="reach" d="M{left + width / 2:.2f} {axes.y(max(scores)):.1f}V{axes.y(min(scores)):.1f}"/>'
        hint = f"{range_of(own)}: {counted(len(own), 'utterance')}, mean {signed(fmean(scores))}"
        bars.append(_link(own[0], hint, left, width, reach + _bar(fmean(scores), left, width, axes)))
    return "".join(bars)


def _bar(score: float, left: float, width: float, axes: _Axes) -> str:
    height = max(1.5, abs(axes.y(score) - 50))
    top = 50 - height if score > 0 else 50
    box = f'x="{left:.2f}" y="{top:.1f}" width="{width:.2f}" height="{height:.1f}"'
    return f'<rect class="{sentiment_of(score, axes.scale)}" {box}/>'


def _link(line: Line, hint: str, left: float, width: float, shapes: str) -> str:
    """The lane's whole height answers to a touch. The keyboard skips the bars, which only repeat the transcript."""
    target = f'<path class="target" d="M{left:.2f} 0h{width:.2f}V100H{left:.2f}z"/>'
    return f'<a href="#{line.anchor}" tabindex="-1"><title>{escape(hint)}</title>{target}{shapes}</a>'
