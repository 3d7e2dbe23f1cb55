"""msa-run inspect and extract."""

import logging
from dataclasses import replace
from pathlib import Path

import click

from msa_runtime.bundle import MANIFEST, Bundle
from msa_runtime.cli import options
from msa_runtime.cli.command import Command
from msa_runtime.cli.outputs import check_outputs
from msa_runtime.data import labels
from msa_runtime.data.labels import LabelMapping
from msa_runtime.data.readers.npz_writer import write_npz
from msa_runtime.data.readers.tables.columns import Columns
from msa_runtime.data.utterances import MODALITIES
from msa_runtime.data.word_pieces import UNNAMED_TOKENIZER, as_words
from msa_runtime.engines.cores import usable_cores
from msa_runtime.errors import MsaError
from msa_runtime.hub import HubAddress
from msa_runtime.load import read, read_what_can_be
from msa_runtime.media.request import FeatureRequest
from msa_runtime.present.inspection import describe_bundle, describe_data

log = logging.getLogger(__name__)


@click.command(cls=Command)
@click.argument("path", metavar="FILE_OR_BUNDLE", type=Path)
@click.option("-o", "--output", type=Path, help="Also convert the file to this features.npz.")
@options.labels_option
@options.column_option
def inspect(path: Path, output: Path | None, mapping: LabelMapping | None, roles: tuple[str, ...]) -> None:
    """Show what a data file or a bundle holds."""
    if output:
        _check_features_output(path, output)
    if HubAddress.parse(path) or (path / MANIFEST).exists():
        click.echo(describe_bundle(Bundle.open(path)))
        return
    columns = Columns.parse(roles)
    data = labels.for_conversion(read(path, columns=columns), mapping)
    columns.check_all_found()
    if output:
        write_npz(as_words(data) if data.tokenizer == UNNAMED_TOKENIZER else data, output)
        log.info("Wrote %s", output)
    click.echo(describe_data(data))


@click.command(cls=Command)
@click.argument("clips", type=Path)
@click.option("-o", "--output", type=Path, required=True, help="The features.npz to write.")
@click.option("--without", type=click.Choice(MODALITIES), multiple=True, help="Do not extract this modality.")
@click.option("--for", "bundle", type=Path, help="Make the features that this bundle reads. [default: the usual ones]")
@click.option("--jobs", type=options.COUNT, help="Clips at a time. [default: one for each core]")
@options.speakers_option
@options.ray_option
@options.labels_option
@options.column_option
def extract(
    clips: Path,
    output: Path,
    without: tuple[str, ...],
    bundle: Path | None,
    jobs: int | None,
    speakers: int | None,
    cluster: str | None,
    mapping: LabelMapping | None,
    roles: tuple[str, ...],
) -> None:
    """Turn CLIPS (a clip list, a recording, or a folder of them) into features. It resumes if run again."""
    _check_features_output(clips, output)
    request = FeatureRequest([name for name in MODALITIES if name not in without])
    if bundle:
        request = FeatureRequest.by(Bundle.open(bundle).manifest.inputs, without, bundle)
    request = replace(request, speakers=speakers)
    columns = Columns.parse(roles)
    if cluster:
        from msa_runtime.cluster.commands import read_on_cluster  # needs the ray extra

        data, bad_clips = read_on_cluster(cluster, clips, request, jobs or 1, columns)
    else:
        data, bad_clips = read_what_can_be(clips, request, "all", jobs or usable_cores(), columns)
    columns.check_all_found()
    if data or not bad_clips:
        write_npz(labels.for_conversion(as_words(data), mapping), output)
        log.info("Wrote %d utterances to %s", len(data), output)
    if bad_clips:
        raise MsaError("\n".join([f"{len(bad_clips)} clips were left out:", *bad_clips]))


def _check_features_output(source: Path, output: Path) -> None:
    if HubAddress.parse(source) or (source / MANIFEST).exists() or output.suffix.lower() != ".npz":
        raise MsaError("-o writes a data file in the features.npz layout, so its name must end in .npz.")
    check_outputs([output], [source])
