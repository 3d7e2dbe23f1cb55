"""The two small models for MOSI that docs/accuracy.md reports. Both go on from the starter's words."""

from pathlib import Path

import click

from msa_runtime.cli import options
from msa_runtime.cli.command import Command
from starter import texts
from starter.sources import data_option
from starter.steps import Steps

_STUDENT = "pooling=mean epochs=4 learning_rate=5e-5 new_rate=3e-3"
_NANO = "epochs=2"


@click.command(cls=Command)
@data_option
@click.option("--work", type=Path, default=Path("build/students"), show_default=True)
@options.device_option
def main(data: Path, work: Path, device: str) -> None:
    """Train the runs `student` and `nano` in the work folder."""
    steps, mosi = Steps(work, device), ["--data", data / "mosi/utterances.npz"]
    student = steps.train("student", _STUDENT, "fit", "--model", "text", "--backbone", "starter", *mosi)
    transfer = steps.file("transfer.csv", lambda path: texts.write_speech_like(texts.labelled_sets(data), data, path))
    distill = ["distill", student, "--preset", "nano", "--backbone", student, "--transfer", transfer]
    steps.train("nano", _NANO, *distill, *mosi)


if __name__ == "__main__":
    main()
