"""msa-run."""

import logging
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import click

from msa_runtime.bundle import MANIFEST, Bundle
from msa_runtime.cli import options
from msa_runtime.cli.command import Group
from msa_runtime.cli.outputs import check_outputs
from msa_runtime.data.readers.npz_writer import write_npz
from msa_runtime.data.splits import for_evaluation
from msa_runtime.data.utterances import MODALITIES
from msa_runtime.data.word_pieces import as_words
from msa_runtime.engines.cores import usable_cores
from msa_runtime.errors import MsaError
from msa_runtime.load import read, read_what_can_be
from msa_runtime.media.request import FeatureRequest
from msa_runtime.predictor import Predictor
from msa_runtime.present.evaluation import write_evaluation
from msa_runtime.present.inspection import describe_bundle, describe_data
from msa_runtime.present.report import write_report
from msa_runtime.present.tables import format_for, write_records
from msa_runtime.scoring.records import Record, Scored, prediction_columns, predictions

log = logging.getLogger(__name__)

_scoring_options = options.together(
    options.without_option,
    click.option("--allow-unfamiliar", is_flag=True, help="Score features that look unlike the training data."),
    options.predictor_options,
    options.output_options,
)


@click.group(cls=Group)
@click.version_option(package_name="msa-onnx")
def main() -> None:
    """Score utterances with an exported bundle, from -3 (very negative) to +3 (very positive)."""


@main.command()
@click.argument("inputs", nargs=-1, required=True, type=Path)
@options.split_option("all")
@click.option(
    "--explain", "explained", is_flag=True, help="Add how far each word, the voice and the face moved the score."
)
@click.option("--report", type=Path, metavar="PAGE", help="Also write the scores and their explanation as a web page.")
@_scoring_options
def predict(
    inputs: tuple[Path, ...],
    split: str,
    explained: bool,
    report: Path | None,
    without: tuple[str, ...],
    allow_unfamiliar: bool,
    form: str | None,
    output: Path | None,
    **engine: Any,
) -> None:
    """Score each utterance in INPUTS: data files, recordings, clip lists, or - for standard input."""
    form, predictor = format_for(form, output), _announced(Predictor(**engine))
    check_outputs([output, report], [*inputs, predictor.bundle.folder])
    manifest, results = predictor.bundle.manifest, []
    for path in inputs:
        utterances = read(path, FeatureRequest.by(manifest.inputs, without), split, predictor.threads)
        if explained or report:
            utterances = as_words(utterances)
        scores = predictor.score(utterances, without=without, allow_unfamiliar=allow_unfamiliar)
        results.append(
            Scored(utterances, scores, predictor.explain(utterances, scores, without) if explained or report else None)
        )

    def records(result: Scored, explained: bool) -> Iterator[Record]:
        return predictions(result, manifest.label_scale, prediction_columns(results, explained))

    if report:
        pages = [(path.name, list(records(result, True))) for path, result in zip(inputs, results, strict=True)]
        write_report(
            report,
            pages,
            manifest.description,
            manifest.label_scale,
        )
        log.info("Wrote %s", report)
    write_records(
        chain(*(records(result, explained) for result in results)), prediction_columns(results, explained), form, output
    )


@main.command("eval")
@click.argument("data", metavar="INPUT", type=Path)
@options.split_option("test")
@options.worst_option
@_scoring_options
def evaluate(
    data: Path,
    split: str,
    worst: int | None,
    without: tuple[str, ...],
    allow_unfamiliar: bool,
    form: str | None,
    output: Path | None,
    **engine: Any,
) -> None:
    """Compare the scores for a labelled file with its labels."""
    form, predictor = format_for(form, output), _announced(Predictor(**engine))
    check_outputs([output], [data, predictor.bundle.folder])
    manifest = predictor.bundle.manifest
    whole = read(data, FeatureRequest.by(manifest.inputs, without), jobs=predictor.threads)
    utterances = for_evaluation(whole, split, manifest.provenance.get("split_method", ""))
    scores = predictor.score(utterances, without=without, allow_unfamiliar=allow_unfamiliar)
    write_evaluation(utterances, scores, worst, form, output)


@main.command()
@click.argument("path", metavar="FILE_OR_BUNDLE", type=Path)
@click.option("-o", "--output", type=Path, help="Also convert the file to this features.npz.")
def inspect(path: Path, output: Path | None) -> None:
    """Show what a data file or a bundle holds."""
    if output:
        _check_features_output(path, output)
    if (path / MANIFEST).exists():
        click.echo(describe_bundle(Bundle.open(path)))
        return
    data = read(path)
    if output:
        write_npz(data, output)
        log.info("Wrote %s", output)
    click.echo(describe_data(data))


@main.command()
@click.argument("clips", type=Path)
@click.option("-o", "--output", type=Path, required=True, help="The features.npz to write.")
@click.option("--without", type=click.Choice(MODALITIES), multiple=True, help="Do not extract this modality.")
@click.option("--jobs", type=options.COUNT, help="Clips at a time. [default: one for each core]")
def extract(clips: Path, output: Path, without: tuple[str, ...], jobs: int | None) -> None:
    """Turn CLIPS (a clip list, MMSA's raw folder, or one recording) into features. It resumes if run again."""
    _check_features_output(clips, output)
    request = FeatureRequest([name for name in MODALITIES if name not in without])
    data, bad_clips = read_what_can_be(clips, request, "all", jobs or usable_cores())
    if data or not bad_clips:
        write_npz(data, output)
        log.info("Wrote %d utterances to %s", len(data), output)
    if bad_clips:
        raise MsaError("\n".join([f"{len(bad_clips)} clips were left out:", *bad_clips]))


@main.command()
@click.argument("data", metavar="[INPUT]", type=Path, required=False)
@options.predictor_options
@click.option("--trace", type=Path, default="msa-trace.json", show_default=True, help="Where the Chrome trace goes.")
@click.option("--seconds", type=click.FloatRange(min=0), default=0.3, show_default=True, help="Time for each row.")
def profile(data: Path | None, trace: Path, seconds: float, **engine: Any) -> None:
    """Time a bundle on this machine, with INPUT or the bundle's own example, and find its best settings."""
    from msa_runtime.cli import profiling  # kept out of predict's start-up

    check_outputs([trace], [data] if data else [])
    for section in profiling.profile(_announced(Predictor(**engine)), data, trace, seconds, engine):
        click.echo(f"{section}\n")


def _announced(predictor: Predictor) -> Predictor:
    log.info("Bundle %s", predictor)
    return predictor


def _check_features_output(source: Path, output: Path) -> None:
    if (source / MANIFEST).exists() or output.suffix.lower() != ".npz":
        raise MsaError("-o writes a data file in the features.npz layout, so its name must end in .npz.")
    check_outputs([output], [source])
