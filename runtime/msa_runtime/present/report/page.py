"""The order of things on the page."""

from collections.abc import Sequence
from html import escape
from importlib import resources
from pathlib import Path
from string import Template

from msa_runtime.errors import printable
from msa_runtime.files import whole_file
from msa_runtime.present.report.chart import MOST_BARS, chart_of_each, overview
from msa_runtime.present.report.lines import File, Line, files_of
from msa_runtime.present.report.markup import counted, isolated, range_of
from msa_runtime.present.report.speakers import Speakers
from msa_runtime.present.report.summary import files_table, moments, speakers_table
from msa_runtime.present.report.transcript import key, transcript
from msa_runtime.scoring.records import ScoredFiles


def write_report(path: Path, scored: ScoredFiles, model: str) -> None:
    """The results must have their explanations."""
    files, scale = files_of(scored), scored.label_scale
    lines = [line for file in files for line in file.lines]
    is_alone = len(files) == 1
    html = Template(_resource("page.html")).substitute(
        style=_resource("page.css"),
        title=escape(files[0].name) if is_alone else counted(len(files), "file"),
        key=key(lines, scale) if lines else "",
        left_out=_left_out(len(scored.problems)),
        content=_file(files[0], scale) if is_alone else _several_files(files, lines, scale),
        model=escape(model),
    )
    with whole_file(path) as draft:
        draft.write_text(printable(html), encoding="utf-8")


def _resource(name: str) -> str:
    return resources.files("msa_runtime.present.report").joinpath(name).read_text(encoding="utf-8")


def _left_out(count: int) -> str:
    """The messages themselves hold whole paths, which are not for handing on."""
    return f"<p><strong>This leaves out {counted(count, 'input')} that could not be read.</strong></p>" if count else ""


def _several_files(files: Sequence[File], lines: Sequence[Line], scale: float) -> str:
    sections = [f'<div class="summary">{files_table(files, scale)}{moments(lines, scale, names_files=True)}</div>']
    for file in files:
        heading = f'<h2>{isolated(file.name)}</h2><a href="#top">All files</a>'
        sections.append(
            f'<section id="{file.anchor}"><header>{heading}</header>{_file(file, scale, file.anchor)}</section>'
        )
    return "\n".join(sections)


def _file(file: File, scale: float, summary_anchor: str = "top") -> str:
    lines = file.lines
    if not lines:
        return "<p>No speech was found.</p>" if file.is_recording else "<p>There are no utterances.</p>"
    speakers = Speakers(lines)
    summary = f'<div class="summary">{speakers_table(lines, speakers, scale)}{moments(lines, scale)}</div>'
    if len(lines) <= MOST_BARS:
        return summary + _part(lines, speakers, scale)
    return summary + overview(lines, speakers, scale) + _in_parts(lines, speakers, scale, summary_anchor)


def _in_parts(lines: Sequence[Line], speakers: Speakers, scale: float, summary_anchor: str) -> str:
    """Each part is short enough for a chart in which every utterance can be seen."""
    links, parts = [], []
    for start in range(0, len(lines), MOST_BARS):
        own = lines[start : start + MOST_BARS]
        anchor = f"{own[0].anchor}-part"
        links.append(f'<a href="#{anchor}">{range_of(own)}</a>')
        parts.append(f'<header id="{anchor}"><h3>{range_of(own)}</h3><a href="#{summary_anchor}">Summary</a></header>')
        parts.append(_part(own, speakers, scale))
    contents = f'<details class="contents"><summary>Go to a part</summary><nav>{"".join(links)}</nav></details>'
    return "\n".join([contents, *parts])


def _part(lines: Sequence[Line], speakers: Speakers, scale: float) -> str:
    content = chart_of_each(lines, speakers, scale) + transcript(lines, speakers, scale)
    return f'<div class="part" style="--lines:{len(lines)}">{content}</div>'
