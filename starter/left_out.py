"""How well the starter's voice carries over to a corpus that it never met. It prints Markdown.

The network reads a voice only as the two outputs of its probe. So for each corpus, the probe and the normalisation are
fitted again without that corpus, and the network is kept.
"""

import shutil
from collections.abc import Iterator
from pathlib import Path

import click
import msgspec
import numpy as np
from safetensors.torch import save_file

from msa_export.export import export
from msa_runtime.bundle import MANIFEST
from msa_runtime.cli.command import Command
from msa_runtime.data.readers.npz_writer import write_npz
from msa_runtime.data.utterances import Floats, Utterance, Utterances
from msa_runtime.load import read
from msa_runtime.media.request import FeatureRequest
from msa_runtime.media.sessions import Sessions
from msa_train.models.normalise import Normaliser, describe_features
from msa_train.run import WEIGHTS, Run
from msa_train.starter.stored import run_named
from msa_train.training.probe import fit_probe
from starter.measure import column, correlation, predict
from starter.sources import data_option
from starter.voices import CORPORA, PROBE_PENALTY, Clip, clips_of, samples_of, through_a_line

# As the corpora's own descriptions give them.
_MEN = {
    "ravdess": {str(actor) for actor in range(1, 25, 2)},
    "emodb": {f"emodb-{actor:02}" for actor in (3, 10, 11, 12, 15)},
}


@click.command(cls=Command)
@click.argument("name", metavar="RUN", type=Path, default="starter")
@data_option
@click.option("--work", type=Path, default=Path("build/starter"), help="Where `make starter` left its rows.")
def main(name: Path, data: Path, work: Path) -> None:
    run, voices, figures = run_named(name), read(work / "voices.npz").split("train"), []
    by_sex: list[str] = []
    click.echo("| Left out | Clips | Corr | Happy less angry | Corr on a noisy line | Happy less angry there |")
    for corpus in CORPORA:
        others = voices.where(item.speaker != corpus for item in voices)
        bundle = work / f"{run.folder.name}-without-{corpus}"
        if not (bundle / MANIFEST).exists():
            export(with_voice_from(others, run, bundle.with_name(f"{bundle.name}-run")), bundle, ["int8"])
        clips = [clip for clip in clips_of(data, corpus) if clip.split != "test"]
        emotions, row = np.array([clip.emotion for clip in clips]), []
        for form in ("clean", "line"):
            if not (rows := work / f"{corpus}-{form}.npz").exists():
                write_npz(voices.with_items(_heard(clips, is_on_a_line=form == "line")), rows)
            moved = column(predict(bundle, rows, "--explain"), "audio_influence")
            gap = moved[emotions == "happy"].mean() - moved[emotions == "angry"].mean()
            row += [correlation(moved, [clip.label for clip in clips]), gap]
            if form == "clean" and corpus in _MEN:
                by_sex += _by_sex(corpus, clips, moved)
        figures.append(row)
        click.echo(f"| {corpus} | {len(clips)} | {_cells(row)} |")
    click.echo(f"| Mean | | {_cells(np.mean(figures, 0).tolist())} |")
    click.echo("\n".join(["\n| Left out | Clips | Corr | Mean error |", *by_sex]))


def _by_sex(corpus: str, clips: list[Clip], moved: Floats) -> Iterator[str]:
    labels, is_man = (
        np.array([clip.label for clip in clips]),
        np.array([clip.speaker in _MEN[corpus] for clip in clips]),
    )
    for sex, own in (("men", is_man), ("women", ~is_man)):
        figures = [correlation(moved[own], labels[own]), float((moved - labels)[own].mean())]
        yield f"| {corpus}, {sex} | {own.sum()} | {_cells(figures)} |"


def with_voice_from(voices: Utterances, run: Run, folder: Path) -> Run:
    model, spec = run.trained_model(), run.record.inputs
    feature = msgspec.structs.replace(describe_features(voices, "audio"), optional=True)
    model.normalisers["audio"] = normaliser = Normaliser(feature, model.settings.probe_above, discount_unfamiliar=True)
    fit_probe(normaliser, voices, "audio", PROBE_PENALTY)
    shutil.copytree(run.folder, folder, dirs_exist_ok=True)
    save_file(model.state_dict(), folder / WEIGHTS)
    inputs = msgspec.structs.replace(spec, features=spec.features | {"audio": feature})
    Run(folder, msgspec.structs.replace(run.record, inputs=inputs)).save()
    return Run.open(folder)


def _heard(clips: list[Clip], is_on_a_line: bool) -> list[Utterance]:
    encoder, rng = Sessions(FeatureRequest(["audio"])).voice_encoder, np.random.default_rng(0)
    items = []
    for clip in clips:
        samples = through_a_line(samples_of(clip.path), rng) if is_on_a_line else samples_of(clip.path)
        items.append(Utterance(clip.path.name, clip.text.split(), {"audio": encoder.row(samples)}))
    return items


def _cells(figures: list[float]) -> str:
    return " | ".join(f"{figure:.2f}" for figure in figures)


if __name__ == "__main__":
    main()
