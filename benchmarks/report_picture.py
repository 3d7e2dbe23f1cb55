"""python -m benchmarks.report_picture BUNDLE: the picture of the report, from a made-up call. It needs Chromium."""

import os
import subprocess
import tempfile
from pathlib import Path

import click
import numpy as np

from msa_runtime import Predictor
from msa_runtime.cli.command import Command
from msa_runtime.data.utterances import MODALITIES, Utterance, Utterances
from msa_runtime.present.report.page import write_report
from msa_runtime.scoring.records import ScoredFiles

_CALL = [
    ("Agent", "Good morning, how can I help?"),
    ("Caller", "My new bicycle arrived a week late, and the box was in a terrible state."),
    ("Caller", "The front wheel is bent, so I am really disappointed."),
    ("Agent", "That is an awful way to start, and I am sorry."),
    ("Agent", "Could you read me the order number?"),
    ("Caller", "It ends in four one seven."),
    ("Caller", "I wrote twice, and the replies were useless."),
    ("Agent", "We have a great mechanic near you, who can bring a new wheel today."),
    ("Caller", "Oh, that would be wonderful."),
    ("Agent", "She will be there at three."),
    ("Caller", "The frame is beautiful, by the way, and I love the colour."),
    ("Agent", "I am so glad, it is my favourite too."),
    ("Caller", "Thank you, you have been very helpful."),
]
_WORD_SECONDS, _PAUSE_SECONDS = 0.4, 0.8


@click.command(cls=Command)
@click.argument("bundle", type=Path)
@click.option("--out", type=Path, default="docs/images/report.png", show_default=True)
def main(bundle: Path, out: Path) -> None:
    predictor = Predictor(bundle)
    manifest = predictor.bundle.manifest
    result = predictor.scored(_made_up_call(), without=MODALITIES, allow_unfamiliar=False, explained=True)
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        write_report(page, ScoredFiles([result], [], manifest.label_scale, [], False), manifest.description)
        _photograph(page, out)
    print(f"Wrote {out}")


def _made_up_call() -> Utterances:
    """It has words and times, but no sound."""
    items, now = [], 0.0
    for number, (speaker, text) in enumerate(_CALL, 1):
        words = text.split()
        edges = now + _WORD_SECONDS * np.arange(len(words) + 1, dtype=np.float32)
        items.append(Utterance(f"call_{number}", words, speaker=speaker, times=np.stack([edges[:-1], edges[1:]], 1)))
        now = float(edges[-1]) + _PAUSE_SECONDS
    return Utterances(items, "call.wav", layout="recording")


def _photograph(page: Path, out: Path) -> None:
    options = ["--headless", "--hide-scrollbars", "--window-size=1200,860", "--force-device-scale-factor=1.5"]
    options += [f"--user-data-dir={page.parent / 'profile'}", f"--screenshot={out.absolute()}"]
    if os.geteuid() == 0:
        options.append("--no-sandbox")  # Chromium does not otherwise start as root, as in a container
    subprocess.run([os.environ.get("CHROMIUM", "chromium"), *options, page.as_uri()], check=True, capture_output=True)


if __name__ == "__main__":
    main(prog_name="python -m benchmarks.report_picture")
