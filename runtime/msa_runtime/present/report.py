"""One self-contained page: the score over time, beside the transcript and what moved each score."""

import os
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template

from msa_runtime.data.words import join_words
from msa_runtime.errors import printable, some_of
from msa_runtime.files import whole_file
from msa_runtime.scoring.records import UNKNOWN, Record, ScoredFiles, predictions

_NAMES = {"audio": "voice", "visual": "face"}
_FULL_COLOUR = 0.4  # the share of the scale by which a word must move the score to get the strongest tint


def write_report(path: Path, scored: ScoredFiles, model: str) -> None:
    """The results must have their explanations."""
    results, scale, columns = scored.results, scored.label_scale, scored.columns(explained=True)
    names = _short_names([result.utterances.source for result in results])
    sections = [
        _section(name, list(predictions(result, scale, columns)), scale, f"u{place}-")
        for place, (name, result) in enumerate(zip(names, results, strict=True))
    ]
    page = Template(files("msa_runtime.present").joinpath("report.html").read_text(encoding="utf-8"))
    html = page.substitute(title=escape(some_of(names)), model=escape(model), sections="\n".join(sections))
    with whole_file(path) as draft:
        draft.write_text(printable(html), encoding="utf-8")


def _short_names(sources: Sequence[str]) -> list[str]:
    """A report gets handed on, so it shows no more of each path than tells the files apart."""
    paths = [Path(source).absolute() for source in sources]
    shared = os.path.commonpath([path.parent for path in paths]) if paths else ""
    return [str(path.relative_to(shared)) for path in paths]


def _section(name: str, records: Sequence[Record], scale: float, anchor: str) -> str:
    if not records:
        return f"<h2>{escape(name)}</h2><p>No speech was found.</p>"
    rows = "\n".join(_row(record, scale, f"{anchor}{place}") for place, record in enumerate(records))
    return f"<h2>{escape(name)}</h2><section>{_chart(records, scale, anchor)}<ol>{rows}</ol></section>"


def _chart(records: Sequence[Record], scale: float, anchor: str) -> str:
    """A bar for each utterance, as wide as it is long. Input with no times gets bars in order."""
    timed = records[0].get("start") is not None
    spans = [
        (record["start"], record["end"]) if timed else (place + 0.1, place + 0.9)
        for place, record in enumerate(records)
    ]
    length = max(max(end for _, end in spans), 1e-3) if timed else len(records)
    bars = []
    for place, (record, (start, end)) in enumerate(zip(records, spans, strict=True)):
        height = max(0.5, 50 * min(1, abs(record["score"]) / scale))
        box = f'x="{100 * start / length:.3f}%" width="{max(0.15, 100 * (end - start) / length):.3f}%"'
        top = 50 - height if record["score"] > 0 else 50
        box += f' y="{top:.1f}%" height="{height:.1f}%"'
        hint = escape(f"{_signed(record['score'])}  {record['text']}")
        bars.append(
            f'<a href="#{anchor}{place}"><rect class="{record["sentiment"]}" {box}><title>{hint}</title></rect></a>'
        )
    ticks = [_clock(length * share) for share in (0, 0.5, 1)] if timed else ["first", "", "last"]
    return (
        f'<figure><div class="scale"><span>+{scale:g}</span><span>0</span><span>−{scale:g}</span></div>'
        f'<svg role="img" aria-label="Each score"><line x2="100%" y1="50%" y2="50%"/>{"".join(bars)}</svg>'
        f"<figcaption>{''.join(f'<span>{tick}</span>' for tick in ticks)}</figcaption></figure>"
    )


def _word(word: str, influence: float, scale: float) -> str:
    side, share = "up" if influence > 0 else "down", min(1, abs(influence) / scale / _FULL_COLOUR)
    return f'<span class="{side}" style="--share:{share:.0%}" title="{_signed(influence)}">{escape(word)}</span>'


def _row(record: Record, scale: float, anchor: str) -> str:
    words, previous = "", ""
    for word, influence in record["word_influence"]:
        if previous and " " in join_words([previous, word]):  # Chinese has none
            words += " "
        words += _word(word, influence, scale)
        previous = word
    when = escape(record["id"]) if record.get("start") is None else f"{_clock(record['start'])}–{_clock(record['end'])}"
    speaker = [escape(record["speaker"])] if record.get("speaker") else []
    score = "?" if record["sentiment"] == UNKNOWN else _signed(record["score"])
    moves = [
        f"{label} {_signed(record[f'{name}_influence'])}"
        for name, label in _NAMES.items()
        if f"{name}_influence" in record
    ]
    details = " · ".join([when, *speaker, record["sentiment"], *moves])
    return (
        f'<li id="{anchor}"><b class="{record["sentiment"]}">{score}</b>'
        f'<div><p dir="auto">{words}</p><small>{details}</small></div></li>'
    )


def _signed(value: float) -> str:
    return f"{value:+z.2f}".replace("-", "−")


def _clock(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(round(seconds), 60))
