"""msa-export."""

from pathlib import Path
from typing import Any

import click

from msa_runtime.bundle import PRECISIONS
from msa_runtime.cli.command import Command
from msa_runtime.errors import MsaError
from msa_runtime.present.inspection import describe_graphs


@click.command(cls=Command)
@click.argument("run", type=Path, required=False)
@click.option("--out", type=Path, help="The bundle's folder.")
@click.option(
    "--precision", "precisions", type=click.Choice(PRECISIONS), multiple=True, help="Repeatable. [default: all]"
)
@click.option("--target", type=click.Choice(["mobile"]), help="Write the int8 graph in ORT format, for phones.")
@click.option("--front-end", is_flag=True, help="Prepare the models that read recordings. This needs no RUN.")
@click.option("--speech-model", help="For --front-end: a wav2vec 2.0 model's id or folder.")
@click.option("--voice-model", help="For --front-end: a Whisper model's id or folder.")
@click.option("--face-model", help="For --front-end: a DINOv2 model's id or folder.")
def main(
    run: Path | None,
    out: Path | None,
    precisions: tuple[Any, ...],
    target: str | None,
    front_end: bool,
    **models: str | None,
) -> None:
    """Export a training RUN as a bundle, and check that its graphs give the model's scores."""
    # PyTorch takes seconds to import, and --help should not.
    if front_end:
        from msa_export.front_end.prepare import prepare_front_end

        prepare_front_end(**{key: name for key, name in models.items() if name})
    if run and out:
        from msa_export.export import export
        from msa_train.run import Run

        click.echo(describe_graphs(export(Run.open(run), out, precisions, mobile=target == "mobile")))
    elif run or out or not front_end:
        raise MsaError("Name a run and its bundle: msa-export RUN --out BUNDLE")
