"""msa-train. PyTorch takes seconds to import, so each command imports what it needs and --help stays quick."""

from pathlib import Path
from typing import Any

import click

from msa_runtime.cli import options
from msa_runtime.cli.command import Group
from msa_runtime.cli.outputs import check_outputs
from msa_runtime.data.labels import LabelMapping
from msa_runtime.data.readers.tables.columns import Columns
from msa_runtime.data.screening import refuse_unreadable
from msa_runtime.errors import MsaError
from msa_runtime.load import read
from msa_runtime.media.request import FeatureRequest
from msa_runtime.present.evaluation import write_evaluation
from msa_runtime.present.tables import format_for
from msa_runtime.scoring.evaluation import to_evaluate
from msa_train.settings import PRESETS

_training_options = options.together(
    click.option("--data", "files", type=Path, multiple=True, required=True, help="One or more data files."),
    click.argument("more_files", metavar="", type=Path, nargs=-1),  # click gives an option one value at a time
    click.option("--out", type=Path, required=True, help="The folder to write. The same command resumes in it."),
    click.option("--preset", type=click.Choice(list(PRESETS)), default="edge", show_default=True),
    click.option("--backbone", help="A Hugging Face model id or folder, or an earlier run. [default: the preset's]"),
    click.option("--seed", type=int, help="[default: 0]"),
    click.option(
        "--log", "trackers", metavar="TRACKER", multiple=True, help="Such as tensorboard or wandb. [default: none]"
    ),
    options.device_option,
    options.labels_option,
    options.column_option,
    click.option("--set", "assignments", metavar="KEY=VALUE", multiple=True, help="A setting from docs/training.md."),
)


def _training_arguments(
    files: tuple[Path, ...],
    more_files: tuple[Path, ...],
    backbone: str | None,
    seed: int | None,
    assignments: tuple[str, ...],
    roles: tuple[str, ...],
    transfer: tuple[Path, ...] = (),
    request: FeatureRequest | None = None,
    **others: Any,
) -> dict[str, Any]:
    overrides: dict[str, Any] = {
        key: value for key, value in (("backbone", backbone), ("seed", seed)) if value is not None
    }
    for assignment in assignments:
        key, equals, overrides[key] = assignment.partition("=")
        if not equals:
            raise MsaError(f"--set takes KEY=VALUE, such as epochs=5, not '{assignment}'.")
    columns = Columns.parse(roles)
    arguments = {"data": [read(path, request, columns=columns) for path in (*files, *more_files)]}
    if transfer:
        arguments["transfer"] = [read(path, columns=columns) for path in transfer]
    columns.check_all_found()
    return {**arguments, "overrides": overrides, **others}


@click.group(cls=Group)
@click.version_option(package_name="msa-onnx")
def main() -> None:
    """Train multimodal sentiment models."""


@main.command("fit")
@click.option("--model", help="gfmam, tmmda, or another from docs/models.md. [default: that of --from]")
@click.option("--from", "folder", type=Path, metavar="RUN", help="Go on from this whole run, or from 'starter'.")
@_training_options
def fit_command(model: str | None, folder: Path | None, **given: Any) -> None:
    """Train a model, keeping the epoch that does best on validation data."""
    from msa_train.registry import model_named
    from msa_train.starter.stored import run_named
    from msa_train.training.fit import fit

    if folder is None:
        if model is None:
            raise MsaError("Name a model, as in --model gfmam, or a run to go on from, with --from RUN.")
        fit(model, **_training_arguments(**given, request=FeatureRequest(model_named(model).modalities)))
        return
    if click.get_current_context().get_parameter_source("preset") is not click.core.ParameterSource.DEFAULT:
        raise MsaError(
            "With --from, the settings are the earlier run's. Leave --preset out, and change any with --set."
        )
    earlier = run_named(folder, model)
    arguments = _training_arguments(**given, request=FeatureRequest.by(earlier.record.inputs))
    fit(model or earlier.record.model, **arguments, earlier=earlier)


@main.command("eval")
@click.argument("folder", metavar="RUN", type=Path)
@click.option("--data", type=Path, required=True)
@options.evaluated_split_option
@options.labels_option
@options.column_option
@options.worst_option
@options.without_option
@options.device_option
@options.output_options
def eval_command(
    folder: Path,
    data: Path,
    split: str | None,
    mapping: LabelMapping | None,
    roles: tuple[str, ...],
    worst: int | None,
    without: tuple[str, ...],
    device: str,
    form: str | None,
    output: Path | None,
) -> None:
    """Compare a run's scores, in PyTorch, with a file's labels."""
    from msa_train.scoring import scored_by_run
    from msa_train.starter.stored import run_named
    from msa_train.training.hardware import torch_device

    form, run = format_for(form, output), run_named(folder)
    check_outputs([output], [data, folder])
    columns, record = Columns.parse(roles), run.record
    file = read(data, FeatureRequest.by(record.inputs, without), columns=columns)
    columns.check_all_found()
    utterances = to_evaluate(file, split, mapping, record.trained_on, run.encoder)
    result = scored_by_run(run, utterances, without, torch_device(device))
    refuse_unreadable(utterances, result.readable, record.inputs)
    write_evaluation(result, record.label_scale, worst, form, output)


@main.command("study")
@click.argument("name")
@click.option("--seeds", type=options.COUNT, default=3, show_default=True, help="How many seeds, from --seed up.")
@_training_options
def study_command(name: str, seeds: int, **given: Any) -> None:
    """Run a study from docs/studies.md, such as comparison or ablation, and write its tables and plot."""
    from msa_train.studies.runner import run_study

    click.echo(run_study(name, seeds=seeds, **_training_arguments(**given)))


@main.command("distill")
@click.argument("teacher", metavar="TEACHER_RUN", type=Path)
@click.option("--model", help="The student's. [default: the teacher's]")
@click.option("--transfer", type=Path, multiple=True, help="Repeatable: a file of utterances that need no labels.")
@_training_options
def distill_command(teacher: Path, **given: Any) -> None:
    """Train a smaller model on a teacher's scores. --model, --preset and --set describe the student."""
    from msa_train.starter.stored import run_named
    from msa_train.training.distill import distill

    distill(run_named(teacher), **_training_arguments(**given))
