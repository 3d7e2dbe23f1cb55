"""msa-run predict, eval and profile."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from msa_runtime.cli import options
from msa_runtime.cli.command import Command
from msa_runtime.cli.outputs import check_outputs
from msa_runtime.data.labels import LabelMapping
from msa_runtime.data.readers.tables.columns import Columns
from msa_runtime.errors import MsaError, PartlyReadError
from msa_runtime.file_scoring import FileOptions, score_file
from msa_runtime.load import read
from msa_runtime.media.request import FeatureRequest
from msa_runtime.predictor import Predictor
from msa_runtime.present.evaluation import write_evaluation
from msa_runtime.present.report.page import write_report
from msa_runtime.present.tables import format_for, write_more, write_records
from msa_runtime.scoring.evaluation import to_evaluate
from msa_runtime.stream_scoring import Rows

log = logging.getLogger(__name__)


@click.command(cls=Command)
@click.argument("inputs", nargs=-1, required=True, type=Path)
@click.option("--split", type=options.SPLIT, default="all", show_default=True)
@click.option("--keep", "kept", metavar="COLUMN", multiple=True, help="Copy a table's column to the output.")
@options.speakers_option
@options.explain_option
@click.option("--report", type=Path, metavar="PAGE", help="Also write the scores and their explanation as a web page.")
@options.ray_option
@options.scoring_options
def predict(
    inputs: tuple[Path, ...],
    split: str,
    kept: tuple[str, ...],
    speakers: int | None,
    explained: bool,
    report: Path | None,
    cluster: str | None,
    without: tuple[str, ...],
    allow_unfamiliar: bool,
    roles: tuple[str, ...],
    form: str | None,
    output: Path | None,
    **engine: Any,
) -> None:
    """Score each utterance in INPUTS: tables, data files, recordings, folders of them, or - for standard input."""
    form, columns = format_for(form, output), Columns.parse(roles, kept)
    predictor = options.announced(Predictor(**(_for_a_worker(engine) if cluster else engine)))
    check_outputs([output, report], [*inputs, predictor.bundle.folder])
    how = FileOptions(without, allow_unfamiliar, explained or bool(report), split, columns, speakers)
    if inputs == (Path("-"),) and split == "all" and not (output or report or cluster):
        _write_as_they_come(predictor.scored_lines(how), form)
        return
    if cluster:
        from msa_runtime.cluster.commands import score_on_cluster  # needs the ray extra

        scored = score_on_cluster(cluster, predictor, inputs, how)
    else:
        scored = predictor.scored_files(inputs, how)
    check_outputs([output, report], scored.named_files)  # only now is it known what a clip list names
    if report:
        write_report(report, scored, predictor.bundle.manifest.description)
        log.info("Wrote %s", report)
    shown = scored.columns(explained)
    write_records(scored.records(shown), shown, form, output)
    if scored.problems:
        raise PartlyReadError(scored.problems)


def _for_a_worker(engine: dict[str, Any]) -> dict[str, Any]:
    if engine["device"] == "cuda":
        raise MsaError("With --ray, the workers score on their CPUs. Leave out --device cuda, or --ray.")
    return engine | {"device": "cpu", "threads": engine["threads"] or 1}


def _write_as_they_come(batches: Iterable[Rows], form: str) -> None:
    for place, rows in enumerate(batches):
        if place == 0 and rows.is_last:  # a table can then fit its columns to the rows
            write_records(rows.records, rows.columns, form)
        else:
            write_more(rows.records, rows.columns, form, is_first=place == 0)


@click.command("eval", cls=Command)
@click.argument("data", metavar="INPUT", type=Path)
@options.evaluated_split_option
@options.labels_option
@options.worst_option
@options.scoring_options
def evaluate(
    data: Path,
    split: str | None,
    mapping: LabelMapping | None,
    worst: int | None,
    without: tuple[str, ...],
    allow_unfamiliar: bool,
    roles: tuple[str, ...],
    form: str | None,
    output: Path | None,
    **engine: Any,
) -> None:
    """Compare the scores for a labelled file with its labels."""
    form, columns = format_for(form, output), Columns.parse(roles)
    predictor = options.announced(Predictor(**engine))
    check_outputs([output], [data, predictor.bundle.folder])
    manifest = predictor.bundle.manifest
    file = read(
        data,
        FeatureRequest.by(manifest.inputs, without, predictor.bundle.folder),
        jobs=predictor.threads,
        columns=columns,
    )
    columns.check_all_found()
    utterances = to_evaluate(file, split, mapping, manifest.trained_on, predictor.encoder)
    result = score_file(predictor, utterances, FileOptions(without, allow_unfamiliar))
    write_evaluation(result, manifest.label_scale, worst, form, output)


@click.command(cls=Command)
@click.argument("data", metavar="[INPUT]", type=Path, required=False)
@options.predictor_options
@click.option("--trace", type=Path, default="msa-trace.json", show_default=True, help="Where the Chrome trace goes.")
@click.option("--seconds", type=click.FloatRange(min=0), default=0.3, show_default=True, help="Time for each row.")
def profile(data: Path | None, trace: Path, seconds: float, **engine: Any) -> None:
    """Time a bundle on this machine, with INPUT or the bundle's own example, and find its best settings."""
    from msa_runtime.cli import profiling  # kept out of predict's start-up

    predictor = options.announced(Predictor(**engine))
    check_outputs([trace], [data, predictor.bundle.folder] if data else [predictor.bundle.folder])
    for section in profiling.profile(predictor, data, trace, seconds, engine):
        click.echo(f"{section}\n")
