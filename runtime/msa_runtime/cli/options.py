"""Command-line options that more than one command takes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from msa_runtime.bundle import PRECISIONS
from msa_runtime.data.utterances import MODALITIES, SPLITS
from msa_runtime.predictor import DEVICES
from msa_runtime.present.tables import FORMATS

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
COUNT = click.IntRange(min=1)


def together(*options: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def split_option(default: str) -> Decorator:
    return click.option("--split", type=click.Choice([*SPLITS, "all"]), default=default, show_default=True)


device_option = click.option("--device", type=click.Choice(DEVICES), default="auto", show_default=True)
without_option = click.option(
    "--without", type=click.Choice(MODALITIES), multiple=True, help="Score with this modality missing."
)
worst_option = click.option(
    "--worst", type=COUNT, metavar="N", help="List the N largest errors in place of the metrics."
)
bundle_option = click.option("--bundle", type=Path, help="[default: $MSA_BUNDLE, else ./bundles/latest]")
predictor_options = together(
    bundle_option,
    device_option,
    click.option("--precision", type=click.Choice(PRECISIONS), help="[default: int8 on CPU, fp16 on CUDA]"),
    click.option("--batch-size", type=COUNT, help="Utterances in a batch. [default: by their length]"),
    click.option("--threads", type=COUNT, help="[default: the cores that this process may use]"),
)
output_options = together(
    click.option("--format", "form", type=click.Choice(FORMATS), help="[default: from the suffix of -o, else table]"),
    click.option("-o", "--output", type=Path, help="Write to this file, not to standard output."),
)
