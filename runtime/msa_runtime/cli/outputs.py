"""Refusing, before any work, an output that would destroy an input or another output."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from msa_runtime.bundle import EXAMPLE
from msa_runtime.errors import MsaError
from msa_runtime.media.request import is_recording

# How our results begin: predictions or metrics in each format, a report, or a trace.
_OUR_RESULT = re.compile(
    rb'(\xef\xbb\xbf)?(id[, ].*text[, ].*score[, ]+(sentiment|error)| *n[, ]+mae[, ]|\{"id": .*"score": |\{"n": '
    rb'|<!doctype html>|\[\s*\{"cat")'
)
_BEGINNING = 2**16  # bytes


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path]) -> None:
    paths = [path for path in outputs if path and (path.is_file() or not path.exists())]  # a device may be shared
    if len({path.resolve() for path in paths}) < len(paths):
        raise MsaError(f"{paths[0]} is named for two results, and one would replace the other. Give each its own name.")
    for output in outputs:
        if output and output.is_dir():
            raise MsaError(f"{output} is a folder. Name a file to write.")
    for output in paths:
        if output.exists() and (is_recording(output) or any(_is_part_of(output, path) for path in inputs)):
            raise MsaError(
                f"{output} is an input, or part of one, and writing to it would destroy it. Choose another name."
            )


def _is_part_of(output: Path, source: Path) -> bool:
    if str(source) == "-":
        return os.path.samestat(os.fstat(0), output.stat())
    if not source.exists():
        return False
    if source.samefile(output):
        return True
    if source.is_dir():
        is_near = source.resolve() in (*output.resolve().parents, output.parent.resolve())
    else:  # subtitles, speakers' turns and OpenFace's table lie beside a recording, under its name
        is_beside = source.parent.resolve() == output.parent.resolve() and output.name.startswith(f"{source.stem}.")
        is_near = is_beside and is_recording(source)
    return is_near and not _may_be_replaced(output)


def _may_be_replaced(path: Path) -> bool:
    """An earlier result may lie among the inputs, and the same command must be able to run again."""
    with path.open("rb") as file:
        beginning = file.read(_BEGINNING)
    is_features_file = path.suffix == ".npz" and path.name != EXAMPLE
    return not beginning or is_features_file or _OUR_RESULT.match(beginning) is not None
