"""Means for each file or speaker, and the most negative and most positive moments."""

from collections.abc import Sequence
from statistics import fmean

from msa_runtime.present.report.lines import File, Line, extent, with_scores
from msa_runtime.present.report.markup import clock, coloured_score, counted, excerpt, isolated, place_of
from msa_runtime.present.report.speakers import Speakers

_MOMENTS = 3


def files_table(files: Sequence[File], scale: float) -> str:
    rows = []
    for file in files:
        length = f" · {clock(extent(file.lines)[1])}" if file.lines and file.lines[0].is_timed else ""
        rows.append(_row(f'<a href="#{file.anchor}">{isolated(file.name)}</a>', file.lines, scale, length))
    return _table("File", rows)


def speakers_table(lines: Sequence[Line], speakers: Speakers, scale: float) -> str:
    """A table may name thousands of speakers, so those who say least are folded away."""
    rows = {name: _row(speakers.label(name), own, scale) for name, own in speakers.lines_of.items()}
    if not speakers.are_named:
        return _table("", [_row("All", lines, scale)])
    shown = [rows.pop(name) for name in [*speakers.shapes, ""] if name in rows]
    if len(speakers.lines_of) > 1:
        shown.append(_row("All", lines, scale))
    table = _table("Speaker", shown)
    if rows:
        more = _table("Speaker", list(rows.values()))
        table += f"<details><summary>{counted(len(rows), 'more speaker')}</summary>{more}</details>"
    return f"<div>{table}</div>"


def moments(lines: Sequence[Line], scale: float, names_files: bool = False) -> str:
    ranked = sorted(with_scores(lines), key=lambda line: -abs(line.score))
    sides = {
        "negative": [line for line in ranked if line.score < 0],
        "positive": [line for line in ranked if line.score > 0],
    }
    lists = []
    for side, found in sides.items():
        items = "".join(_moment(line, scale, names_files) for line in found[:_MOMENTS])
        content = f"<ol>{items}</ol>" if items else f"<p><small>No score is {side}.</small></p>"
        lists.append(f'<div class="moments"><h3>Most {side}</h3>{content}</div>')
    return "".join(lists)


def _table(heading: str, rows: Sequence[str]) -> str:
    headings = "".join(f'<th scope="col">{name}</th>' for name in (heading, "Mean", "Lowest", "Highest"))
    return f"<table><thead><tr>{headings}</tr></thead><tbody>{''.join(rows)}</tbody></table>"


def _row(label: str, lines: Sequence[Line], scale: float, note: str = "") -> str:
    scored = with_scores(lines)
    cells = ["–"] * 3
    if scored:
        ranked = sorted(scored, key=lambda line: line.score)
        cells = [coloured_score(fmean(line.score for line in scored), scale)]
        cells += [
            f'<a href="#{line.anchor}">{coloured_score(line.score, scale)}</a>' for line in (ranked[0], ranked[-1])
        ]
    unknown = f", {len(lines) - len(scored):,} unknown" if len(scored) < len(lines) else ""
    heading = f'<th scope="row">{label} <small>{counted(len(lines), "utterance")}{unknown}{note}</small></th>'
    return f"<tr>{heading}{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"


def _moment(line: Line, scale: float, names_file: bool) -> str:
    where = [isolated(line.file) if names_file else "", place_of(line), line.speaker and isolated(line.speaker)]
    return (
        f'<li><a class="line" href="#{line.anchor}">{coloured_score(line.score, scale)} <span>'
        f"<u>{isolated(excerpt(line.text))}</u> <small>{' · '.join(filter(None, where))}</small></span></a></li>"
    )
