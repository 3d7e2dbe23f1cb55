"""python -m benchmarks.cluster: `msa-run predict` on a folder of recordings, with and without --ray."""

import os
import tempfile
from pathlib import Path
from typing import Any
from unittest.mock import patch

import click
import numpy as np

from benchmarks.processes import msa_run
from benchmarks.sound import conversations, samples_of, write_wav
from msa_runtime.bundle import Bundle
from msa_runtime.cli import options
from msa_runtime.cli.command import Command
from msa_runtime.engines.cores import usable_cores
from msa_runtime.media.decode import RATE
from msa_runtime.present.tables import markdown_table

_ARCHIVE_HOURS = 100_000


def _write_recordings(folder: Path, minutes: int) -> None:
    """A minute each. No two are the same, or the cache, which goes by content, would save work."""
    speech = np.concatenate([samples_of(path) for path in conversations()])
    folder.mkdir()
    for number, start in enumerate(np.linspace(0, len(speech), minutes, endpoint=False).astype(int)):
        write_wav(folder / f"{number:03}.wav", np.roll(speech, -start)[: 60 * RATE])


def _timed(scratch: Path, bundle: Path, *arguments: str) -> tuple[float, list[str]]:
    """The whole command's seconds with an empty cache, and its lines."""
    output = scratch / "rows.jsonl"
    with patch.dict(os.environ, XDG_CACHE_HOME=tempfile.mkdtemp(dir=scratch)):
        run = msa_run("predict", scratch / "recordings", "--bundle", bundle, "-o", output, *arguments)
    return run["seconds"], output.read_text(encoding="utf-8").splitlines()


def rates(bundle: Path, minutes: int) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as name:
        _write_recordings(Path(name, "recordings"), minutes)
        runs = {"Without Ray": _timed(Path(name), bundle), "`--ray`": _timed(Path(name), bundle, "--ray")}
    plain_seconds, plain_lines = runs["Without Ray"]
    return [
        {
            f"{minutes} recordings of a minute": label,
            "Seconds": f"{seconds:.1f}",
            "Times real time": f"{60 * minutes / seconds:.1f}",
            "Share of the rate without Ray": f"{plain_seconds / seconds:.0%}",
            f"Core-hours for {_ARCHIVE_HOURS:,} hours": round(_ARCHIVE_HOURS * usable_cores() * seconds / 60 / minutes),
            "Rows": len(lines),
            "Rows as without Ray": sum(map(str.__eq__, lines, plain_lines, strict=False)),
        }
        for label, (seconds, lines) in runs.items()
    ]


@click.command(cls=Command)
@options.bundle_option
@click.option("--minutes", type=options.COUNT, default=60, show_default=True, help="Of sound, in all.")
def main(bundle: Path | None, minutes: int) -> None:
    """Time the whole command, which with --ray includes starting and stopping a cluster on this machine."""
    print(markdown_table(rates(Bundle.open(bundle).folder, minutes)))


if __name__ == "__main__":
    main(prog_name="python -m benchmarks.cluster")
