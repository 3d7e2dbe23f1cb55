"""python -m benchmarks.serving: `msa-run serve` beside handlers written by hand. docs/serving.md has the results."""

import asyncio
import random
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from typing import Any

import click
import numpy as np
import uvloop

from benchmarks.clients import Server, connected, latencies, post, started, upload
from benchmarks.serving_mixed import Mixture
from benchmarks.sound import CALL, DATA, samples_of, write_wav
from msa_runtime import Predictor, read
from msa_runtime.cli import options
from msa_runtime.cli.command import Command
from msa_runtime.present.tables import markdown_table

Row = dict[str, Any]

_CLIENTS = 32
_ROUNDS = 3  # the contenders take turns, since a machine has slow spells
_OURS = "`msa-run serve`"


def _sentences() -> list[str]:
    texts = [item.text.lower() for item in read(DATA / "mosi/label.csv")]
    return random.Random(0).sample(texts, len(texts))


def _requests(path: str, texts: list[str], **keys: Any) -> Iterator[bytes]:
    return cycle([post(path, {"text": text, **keys}) for text in texts])


def _milliseconds(seconds: list[float]) -> Row:
    median, slow = 1000 * np.percentile(seconds, [50, 99])
    return {"Median ms": f"{median:.2f}", "p99 ms": f"{slow:.1f}"}


async def many_clients(contenders: dict[str, tuple[Server, Iterator[bytes]]], seconds: float) -> list[Row]:
    found: dict[str, list[float]] = defaultdict(list)
    rates: dict[str, list[float]] = defaultdict(list)
    for server, requests in contenders.values():
        await latencies(server, requests, _CLIENTS, seconds / 4)  # to warm up
    for _ in range(_ROUNDS):
        for name, (server, requests) in contenders.items():
            began = time.perf_counter()
            answered = await latencies(server, requests, _CLIENTS, seconds)
            rates[name].append(len(answered) / (time.perf_counter() - began))
            found[name] += answered
    return [
        {
            f"{_CLIENTS} clients": name,
            "Requests/s": f"{np.median(rates[name]):.0f}",
            "Ours, times": f"{np.median(rates[_OURS]) / np.median(rates[name]):.2f}",
            **_milliseconds(found[name]),
        }
        for name in contenders
    ]


async def one_client(server: Server, predictor: Predictor, texts: list[str], seconds: float) -> list[Row]:
    without = list(predictor.bundle.manifest.inputs.features)
    requests, same_texts = _requests("/predict", texts, without=without), cycle(texts)
    served: list[float] = []
    direct: list[float] = []
    predictor.warm_up()
    for _ in range(_ROUNDS):
        served += await latencies(server, requests, 1, seconds / 2)
        while len(direct) < len(served):
            began = time.perf_counter()
            predictor.predict(text=next(same_texts), without=without)
            direct.append(time.perf_counter() - began)
    beside = await _beside_a_recording(server, requests, seconds)
    found = {"`Predictor.predict`": direct, _OURS: served, f"{_OURS}, while it hears a recording": beside}
    return [{"One client": name, **_milliseconds(values)} for name, values in found.items()]


async def _beside_a_recording(server: Server, requests: Iterator[bytes], seconds: float) -> list[float]:
    call = samples_of(CALL)
    with tempfile.TemporaryDirectory() as folder:
        # The first is long enough to be heard as long recordings are, with a window on each core.
        first, long = (write_wav(Path(folder, "a.wav"), np.tile(call, times)).read_bytes() for times in (2, 40))
    async with connected(server) as connection:
        status, reply = await connection.ask(upload(first))  # which loads the networks
        assert status == 200, reply
        hearing = asyncio.create_task(connection.ask(upload(long)))
        await asyncio.sleep(1)
        found = await latencies(server, requests, 1, seconds)
        assert not hearing.done()
        hearing.cancel()
    return found


async def timings(ours: Server, predictor: Predictor, seconds: float) -> list[list[Row]]:
    texts, without = _sentences(), list(predictor.bundle.manifest.inputs.features)
    contenders = {_OURS: (ours, _requests("/predict", texts, without=without))}
    with ExitStack() as peers:
        for kind, name in (("predictor", "`Predictor`"), ("pipeline", "A transformers pipeline")):
            command = [sys.executable, "-m", "benchmarks.serving_peers", kind, predictor.bundle.folder]
            peer = peers.enter_context(started(*command))
            contenders[f"{name} in a `def` handler"] = peer, _requests("/def", texts)
            contenders[f"{name} in an `async def` handler"] = peer, _requests("/async", texts)
        crowded = await many_clients(contenders, seconds)
    return [crowded, await one_client(ours, predictor, texts, seconds)]


async def mixed(ours: Server, predictor: Predictor, count: int) -> list[list[Row]]:
    short = [text for text in _sentences() if len(text.split()) <= 8]  # the graph's speed is not what is tested
    mixture = Mixture(ours, predictor, short)
    await mixture.run(count)
    return [
        [{"Request": kind, "Sent": sent, "Wrong": mixture.wrong[kind]} for kind, sent in mixture.sent.most_common()],
        [{"After": number, "Server's MB": f"{size:.1f}"} for number, size in sorted(mixture.megabytes.items())],
    ]


@click.command(cls=Command)
@options.bundle_option
@click.option("--threads", type=options.COUNT, help="[default: the cores that this process may use]")
@click.option("--seconds", default=2.0, show_default=True, help="For each contender in each round.")
@click.option("--mixed", "count", type=click.IntRange(min=10), help="Time nothing, and check this many mixed requests.")
def main(bundle: Path | None, threads: int | None, seconds: float, count: int | None) -> None:
    """Each request is one of MOSI's sentences. The clients run on the same cores as the servers."""
    predictor = Predictor(bundle, device="cpu", threads=threads)
    engine = ["--bundle", predictor.bundle.folder, "--device", "cpu", "--threads", predictor.threads]
    with started(Path(sys.executable).with_name("msa-run"), "serve", "--port", 0, *engine) as ours:
        tables = uvloop.run(mixed(ours, predictor, count) if count else timings(ours, predictor, seconds))
    print("\n\n".join(map(markdown_table, tables)))


if __name__ == "__main__":
    main(prog_name="python -m benchmarks.serving")
