"""What 200 labelled rows gain with --from starter, beside the starter and a new model. It prints Markdown."""

import random
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from msa_runtime.cli.command import Command
from msa_runtime.data.utterances import Utterances
from msa_runtime.load import read
from msa_train.scoring import score_run
from msa_train.starter.stored import run_named
from msa_train.training.fit import fit
from starter.measure import correlation
from starter.sources import data_option
from starter.voices import clips_of

_ROWS, _VALID, _HELD_OUT = 200, 30, 900


@click.command(cls=Command)
@data_option
@click.option("--work", type=Path, default=Path("build/starter"), help="Where `starter.left_out` left its runs.")
def main(data: Path, work: Path) -> None:
    click.echo("| Source | The starter | `edge` on the 200 | `--from starter` |")
    for name, start, own, held_out in _sources(data, work):
        rows = random.Random(0).sample(list(own), _ROWS)
        few = own.with_items(
            replace(item, split="valid" if place < _VALID else "train") for place, item in enumerate(rows)
        )
        with TemporaryDirectory() as folder:
            runs = [earlier := run_named(start), fit("gfmam", [few], Path(folder, "new"))]
            runs.append(fit("gfmam", [few], Path(folder, "on"), earlier=earlier))
            all_scores, labels = [score_run(run, held_out) for run in runs], held_out.labels()
        cells = (f"{np.abs(scores - labels).mean():.3f} / {correlation(scores, labels):.3f}" for scores in all_scores)
        click.echo(f"| {name} | {' | '.join(cells)} |")


def _sources(data: Path, work: Path) -> Iterator[tuple[str, Path, Utterances, Utterances]]:
    """None of these rows trained the model that goes on from them."""
    for name in ("products", "sst", "editorials"):
        rows = read(data / f"text/{name}.csv").split("valid")
        # A file may be in the order of its labels, as SST's is.
        shuffled = random.Random(2).sample(rows.items, len(rows))
        own, held_out = shuffled[:_ROWS], shuffled[_ROWS:][:_HELD_OUT]
        yield name, Path("starter"), rows.with_items(own), rows.with_items(held_out)
    heard, clips = (
        read(work / "ravdess-clean.npz"),
        [clip for clip in clips_of(data, "ravdess") if clip.split != "test"],
    )
    pairs = zip(heard, clips, strict=True)
    heard = heard.with_items(
        replace(item, label=clip.label, split=clip.split, speaker=clip.speaker) for item, clip in pairs
    )
    yield "ravdess", work / "gfmam-starter-without-ravdess-run", heard.split("train"), heard.split("valid")


if __name__ == "__main__":
    main()
