"""python -m benchmarks.live: how soon `msa-run listen` gives a row, and its memory over an hour of sound."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import numpy as np

from benchmarks.processes import megabytes, processor_seconds
from benchmarks.sound import conversations, samples_of
from benchmarks.word_errors import word_error_rate
from msa_runtime import Predictor
from msa_runtime.cli.command import Command
from msa_runtime.data.utterances import Floats
from msa_runtime.media.decode import RATE
from msa_runtime.present.tables import markdown_table

Row = dict[str, Any]

_BLOCK = RATE // 50  # samples that are sent at a time
_LAST_PAUSE = 2.5  # seconds of silence, so that the last sentence ends by a pause and not with the pipe
_MEMORY_READINGS = 6


class Listener:
    """A running `msa-run listen`, which takes raw samples."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self.process, self.rows, self.began = process, [], time.perf_counter()
        self._samples_sent = 0

    def send(self, samples: Floats, speed: float = 1) -> None:
        """A block is sent once its last sample would have been spoken."""
        raw = np.rint(samples * 2**15).clip(-(2**15), 2**15 - 1).astype("<i2")
        for first in range(0, len(raw), _BLOCK):
            block = raw[first : first + _BLOCK]
            self._samples_sent += len(block)
            if (early := self.began + self._samples_sent / RATE / speed - time.perf_counter()) > 0:
                time.sleep(early)
            self.process.stdin.write(block.tobytes())

    def collect_rows(self) -> None:
        for line in self.process.stdout:
            self.rows.append(json.loads(line) | {"came": time.perf_counter() - self.began})


@contextmanager
def listening(bundle: Path) -> Iterator[Listener]:
    command = [Path(sys.executable).with_name("msa-run"), "listen", "-", "--rate", str(RATE), "--format", "jsonl"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with ThreadPoolExecutor(1) as pool, subprocess.Popen([*command, "--bundle", bundle], bufsize=0, **pipes) as process:
        for line in process.stderr:
            if line.startswith(b"Listening"):
                break
        else:
            raise RuntimeError(f"msa-run listen failed: {line.decode()}")
        listener = Listener(process)
        collecting = pool.submit(listener.collect_rows)
        try:
            yield listener
        finally:
            process.stdin.close()
        sys.stderr.write(process.stderr.read().decode())
        collecting.result()
    if process.returncode:
        raise RuntimeError("msa-run listen failed.")


def delays(predictor: Predictor, paths: list[Path]) -> list[Row]:
    """Each recording is sent in real time, and its rows are compared with those of `predict`."""
    live, stored, shares = [], [], []
    for path in paths:
        with listening(predictor.bundle.folder) as listener:
            pid, samples = listener.process.pid, np.pad(samples_of(path), (0, round(_LAST_PAUSE * RATE)))
            listener.began, used = time.perf_counter(), processor_seconds(pid)
            listener.send(samples)
            shares.append((processor_seconds(pid) - used) / (len(samples) / RATE))
        live += listener.rows
        stored += predictor.predict_file(path)
    median, ninetieth, longest = np.percentile([row["came"] - row["end"] for row in live], [50, 90, 100])
    texts, stored_texts = ([row["text"] for row in rows] for rows in (live, stored))
    return [
        {
            "Rows": len(live),
            "Median delay": f"{median:.2f} s",
            "90th percentile": f"{ninetieth:.2f} s",
            "Longest": f"{longest:.2f} s",
            "Cores in use": f"{np.mean(shares):.2f}",
            "Rows with the file's words": sum(text in stored_texts for text in texts),
            "Words unlike the file's": f"{word_error_rate(' '.join(stored_texts), ' '.join(texts)):.0%}",
        }
    ]


def memory(bundle: Path, minutes: float, speed: float) -> list[Row]:
    speech = np.concatenate([samples_of(path) for path in conversations()])
    parts = np.array_split(np.resize(speech, round(minutes * 60 * RATE)), _MEMORY_READINGS)
    readings = []
    with listening(bundle) as listener:
        for count, part in enumerate(parts, 1):
            listener.send(part, speed)
            readings.append(
                {
                    "Minutes sent": f"{minutes * count / len(parts):g}",
                    "Rows": len(listener.rows),
                    "Memory, MB": round(megabytes("VmRSS", listener.process.pid)),
                    "Peak, MB": round(megabytes("VmHWM", listener.process.pid)),
                }
            )
    return readings


@click.command(cls=Command)
@click.argument("parts", nargs=-1, type=click.Choice(["delay", "memory"]))
@click.option("--bundle", type=Path, help="[default: as for msa-run]")
@click.option("--recordings", default=2, show_default=True, help="How many of the six to send for the delay.")
@click.option("--minutes", default=60.0, show_default=True, help="Of sound, for the memory.")
@click.option("--speed", default=np.inf, show_default=True, help="At most so many times real time, for the memory.")
def main(parts: tuple[str, ...], bundle: Path | None, recordings: int, minutes: float, speed: float) -> None:
    """Measure the delay, the memory, or by default both."""
    predictor = Predictor(bundle)
    if not parts or "delay" in parts:
        print(markdown_table(delays(predictor, conversations()[:recordings])), end="\n\n")
    if not parts or "memory" in parts:
        print(markdown_table(memory(predictor.bundle.folder, minutes, speed)))


if __name__ == "__main__":
    main(prog_name="python -m benchmarks.live")
