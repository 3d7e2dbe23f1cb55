"""The steps behind `make export`: name a run, train it, export it, and say what to type next."""

import logging
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

import click

from msa_export.export import export
from msa_export.front_end.prepare import prepare_front_end
from msa_runtime.bundle import CARD, EXAMPLE, LATEST, Bundle
from msa_runtime.cli import options
from msa_runtime.cli.command import Command
from msa_runtime.data.labels import LabelMapping
from msa_runtime.data.readers.tables.columns import Columns
from msa_runtime.data.utterances import Utterances
from msa_runtime.errors import MsaError
from msa_runtime.files import sha256_of
from msa_runtime.load import read
from msa_runtime.media.front_end import UnpreparedError
from msa_runtime.media.request import FeatureRequest
from msa_runtime.present.inspection import describe_graphs
from msa_train.data.sample import synthetic_sample
from msa_train.registry import model_named
from msa_train.run import RECORD, Run
from msa_train.starter.stored import STARTER_MODELS, run_named, starter_run
from msa_train.training.fit import fit

log = logging.getLogger("msa_export")

RUNS, BUNDLES, FEATURES = Path("runs"), LATEST.parent, Path("features.npz")
_SAMPLE = "sample"  # as DATA; a file of that name is ./sample
_ROLE = re.compile(r"\w+=.+?(?=\s+\w+=|\s*$)")  # in COLUMN="text=Review Text label=Stars"


@click.command(cls=Command)
@click.option("--model", required=True)
@click.option("--data", default="")
@click.option("--from", "earlier", default="")
@click.option("--preset", default="")
@click.option("--backbone", default="")
@click.option("--name", default="")
@click.option("--device", default="")
@options.labels_option
@click.option("--column", default="")
def main(
    model: str,
    data: str,
    earlier: str,
    preset: str,
    backbone: str,
    name: str,
    device: str,
    mapping: LabelMapping | None,
    column: str,
) -> None:
    """Make passes an empty value for each variable that is not set."""
    model_named(model)
    if name and (name == LATEST.name or not re.fullmatch(r"\w[\w.-]*", name)):
        raise MsaError(f"NAME={name} cannot name a bundle. Use letters, digits and dashes, and not '{LATEST.name}'.")
    files, roles = [] if data == _SAMPLE else data_files(data), _ROLE.findall(column) or column.split()
    if earlier and (not files or preset or backbone):
        raise MsaError(
            f"FROM={earlier} goes on from that run, on its own settings. Give DATA, but no PRESET or BACKBONE."
        )
    run = None if data else _run_at_hand(model, preset, backbone, name)
    if run is None:
        if not files and data != _SAMPLE:
            log.info("No DATA was given, so this trains on the built-in synthetic sample")
        preset = preset or "edge"
        start = run_named(Path(earlier), model) if earlier else None
        folder = RUNS / (name or run_name(model, files, f"from-{Path(earlier).name}" if earlier else preset, backbone))
        request = FeatureRequest.by(start.record.inputs) if start else FeatureRequest(model_named(model).modalities)
        columns = Columns.parse(roles)
        utterances = [_read(file, request, columns) for file in files] or [synthetic_sample()]
        columns.check_all_found()
        overrides = {"backbone": backbone} if backbone else {}
        run = fit(model, utterances, folder, preset, overrides, device or "auto", mapping, start)

    earlier_examples = {sha256_of(path) for path in BUNDLES.glob(f"*/{EXAMPLE}")}
    bundle = export(run, BUNDLES / (name or run.folder.name))
    _point_latest_at(bundle)
    # An example that we wrote is kept in step with the newest bundle. A user's own file is left alone.
    has_example = not FEATURES.exists() or sha256_of(FEATURES) in earlier_examples
    if has_example:
        shutil.copyfile(bundle.folder / EXAMPLE, FEATURES)
    click.echo(describe_graphs(bundle))
    click.echo(
        f"\nNext:\n    source .venv/bin/activate\n    msa-run predict {FEATURES if has_example else LATEST / EXAMPLE}"
    )
    if run.record.is_starter:
        click.echo('    echo "the room was filthy" | msa-run predict -')
        click.echo(f"\nThis is the starter. {bundle.folder / CARD} says what it learnt from, and where it may be used.")
    if files:
        evaluated = [str(files[0]), *(part for role in roles for part in ("--column", role))]
        click.echo(f"    msa-run eval {shlex.join(evaluated)}")


def _read(file: Path, request: FeatureRequest, columns: Columns) -> Utterances:
    try:
        return read(file, request, columns=columns)
    except UnpreparedError:
        prepare_front_end(request)
        return read(file, request, columns=columns)


def data_files(data: str) -> list[Path]:
    """DATA is one path, which may hold spaces, or several with spaces between."""
    paths = [data] if data and Path(data).expanduser().exists() else shlex.split(data)
    return [Path(path).expanduser() for path in paths]


def run_name(model: str, files: list[Path], preset: str, backbone: str) -> str:
    # The folder counts too: the field's files are all called label.csv or aligned_50.pkl.
    data = [part for file in files for part in (file.resolve().parent.name, file.resolve().stem)] or ["sample"]
    return re.sub(r"[^\w.]+", "-", "-".join([model, *data, preset, Path(backbone).name])).strip("-")


def _run_at_hand(model: str, preset: str, backbone: str, name: str) -> Run | None:
    """What is exported when no data is named. The starter is better than any run on the sample, unless NAME is that."""
    runs = _finished_runs(model, preset, backbone, name)
    if model not in STARTER_MODELS or preset not in ("", "edge") or backbone:
        return next(runs, None)
    own = (run for run in runs if not run.record.inputs.synthetic or run.folder.name == name)
    return next(own, None) or starter_run(model)


def _finished_runs(model: str, preset: str, backbone: str, name: str) -> Iterator[Run]:
    """The model's runs that fit whatever else was asked for, newest first."""
    records = sorted(RUNS.glob(f"*/{RECORD}"), key=lambda path: path.stat().st_mtime, reverse=True)
    if (RUNS / name / RECORD) in records:
        records = [RUNS / name / RECORD]
    for run in (Run.open(path.parent) for path in records):
        found = (run.record.model, run.record.preset, run.record.settings["backbone"])
        if run.record.outcome and all(
            wanted in ("", value) for wanted, value in zip((model, preset, backbone), found, strict=True)
        ):
            yield run


def _point_latest_at(bundle: Bundle) -> None:
    link = LATEST.with_name(".latest")
    link.unlink(missing_ok=True)
    link.symlink_to(bundle.folder.name, target_is_directory=True)
    link.replace(LATEST)


if __name__ == "__main__":
    main()
