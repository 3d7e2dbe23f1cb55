"""Command-line options that more than one command takes."""

import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from msa_runtime.bundle import PRECISIONS
from msa_runtime.data.labels import LabelMapping
from msa_runtime.data.utterances import MODALITIES, SPLITS
from msa_runtime.errors import MsaError, printable
from msa_runtime.predictor import DEVICES, Predictor
from msa_runtime.present.tables import FORMATS

log = logging.getLogger(__name__)

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
COUNT = click.IntRange(min=1)


def together(*options: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _as_mapping(context: click.Context, parameter: click.Parameter, text: str | None) -> LabelMapping | None:
    try:
        return LabelMapping.parse(text) if text else None
    except MsaError as error:
        raise click.ClickException(printable(str(error))) from error


def _as_address(context: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
    if text is not None and not re.fullmatch(r"local|auto|([\w.-]+|\[[\w:]+\]):\d{4,5}", text):
        raise click.ClickException(
            f"--ray takes a cluster's HOST:PORT or auto, not '{printable(text)}'. "
            "To start a cluster on this machine, put --ray by itself after the inputs."
        )
    return text


def announced(predictor: Predictor) -> Predictor:
    log.info("Bundle %s", predictor)
    return predictor


SPLIT = click.Choice([*SPLITS, "all"])
evaluated_split_option = click.option("--split", type=SPLIT, help="[default: test]")
labels_option = click.option(
    "--labels",
    "mapping",
    metavar="MEANING",
    callback=_as_mapping,
    help="What labels mean, such as 1..5 or 0=negative,1=neutral,2=positive.",
)
speakers_option = click.option(
    "--speakers", type=COUNT, metavar="N", help="Tell N speakers apart in a recording that has them on one channel."
)
ray_option = click.option(
    "--ray",
    "cluster",
    metavar="[ADDRESS]",
    is_flag=False,
    flag_value="local",
    callback=_as_address,
    help="Run on the Ray cluster at HOST:PORT or auto. With no address, start one on this machine.",
)
column_option = click.option(
    "--column", "roles", metavar="ROLE=NAME", multiple=True, help="A table's column for a role, such as text=Review."
)
device_option = click.option("--device", type=click.Choice(DEVICES), default="auto", show_default=True)
without_option = click.option(
    "--without", type=click.Choice(MODALITIES), multiple=True, help="Score with this modality missing."
)
explain_option = click.option(
    "--explain", "explained", is_flag=True, help="Add how far each word, the voice and the face moved the score."
)
worst_option = click.option(
    "--worst", type=COUNT, metavar="N", help="List the N largest errors in place of the metrics."
)
bundle_option = click.option(
    "--bundle", type=Path, help="A folder, or hf://OWNER/NAME. [default: $MSA_BUNDLE, else ./bundles/latest]"
)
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
scoring_options = together(
    without_option,
    click.option("--allow-unfamiliar", is_flag=True, help="Score input that looks unlike the training data."),
    column_option,
    predictor_options,
    output_options,
)
