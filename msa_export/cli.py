"""msa-export."""

from pathlib import Path
from typing import Any, Literal

import click

from msa_runtime.bundle import LATEST, PRECISIONS, Bundle
from msa_runtime.cli.command import Command
from msa_runtime.errors import MsaError
from msa_runtime.media.request import FeatureRequest
from msa_runtime.present.inspection import describe_graphs


@click.command(cls=Command)
@click.argument("run", type=Path, required=False)
@click.option("--out", type=Path, help="The bundle's folder. [default for the starter: bundles/MODEL-starter[-TARGET]]")
@click.option("--model", help="Which starter: gfmam or tmmda. [default: gfmam]")
@click.option(
    "--precision", "precisions", type=click.Choice(PRECISIONS), multiple=True, help="Repeatable. [default: all]"
)
@click.option(
    "--target", type=click.Choice(["mobile", "web"]), help="Write a folder for apps, with the voice and face graphs."
)
@click.option("--recogniser", is_flag=True, help="For --target: add the recogniser, so that sound alone is enough.")
@click.option("--front-end", is_flag=True, help="Prepare the models that read recordings. This needs no RUN.")
@click.option("--for", "bundle", type=Path, help="For --front-end: prepare just what this bundle needs.")
@click.option("--speech-model", "speech", help="For --front-end: a Parakeet or wav2vec 2.0 CTC model's id or folder.")
@click.option("--voice-model", "audio", help="For --front-end: a Whisper model's id or folder.")
@click.option("--face-model", "visual", help="For --front-end: a DINOv2 model's id or folder.")
def main(
    run: Path | None,
    out: Path | None,
    model: str | None,
    precisions: tuple[Any, ...],
    target: Literal["mobile", "web"] | None,
    recogniser: bool,
    front_end: bool,
    bundle: Path | None,
    **models: str | None,
) -> None:
    """Export a training RUN, or "starter", as a bundle, and check that its graphs give the model's scores."""
    if not front_end and (bundle or any(models.values())):
        raise MsaError("--for, --speech-model, --voice-model and --face-model go with --front-end. Add that option.")
    # PyTorch takes seconds to import, and --help should not.
    if front_end:
        from msa_export.front_end.prepare import prepare_front_end

        prepare_front_end(FeatureRequest.by(Bundle.open(bundle).manifest.inputs) if bundle else None, **models)
        if not run and not out:
            return
    from msa_export.export import export
    from msa_train.starter.stored import names_the_starter, run_named

    is_starter = run is not None and names_the_starter(run)
    if run is None or not (out or is_starter):
        raise MsaError("Name a run and its bundle: msa-export RUN --out BUNDLE")
    if model and not is_starter:
        raise MsaError("--model chooses between the starters, as in: msa-export starter --model tmmda")
    source = run_named(run, model)
    usual_name = f"{source.folder.name}-{target}" if target else source.folder.name
    exported = export(source, out or LATEST.with_name(usual_name), precisions, target, recogniser)
    click.echo(describe_graphs(exported))
