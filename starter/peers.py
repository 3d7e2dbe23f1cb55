"""The starter beside ready-made tools, on the same words. It needs the environment of `make bench`."""

import json
import statistics
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import numpy as np

from benchmarks.processes import run_peer, seconds_of
from msa_runtime import Predictor
from msa_runtime.cli.command import Command
from starter.measure import correlation, held_out_sets, wrong_ones
from starter.sources import data_option

_SETS = ("mosi", "mosei", "sst", "products", "meld")


@click.command(cls=Command)
@click.argument("bundles", type=Path, nargs=-1)
@data_option
def main(bundles: tuple[Path, ...], data: Path) -> None:
    sets = held_out_sets(data, on_test=True)
    parts = [sets[name] for name in (*_SETS, "everyday")]
    texts = [item.text for part in parts for item in part]
    rows = {bundle.name: _measured(bundle, texts) for bundle in bundles}
    with TemporaryDirectory() as folder:
        Path(folder, "texts.json").write_text(json.dumps(texts))
        rows |= json.loads(run_peer("sentiment_peer", Path(folder, "texts.json")))
    click.echo(f"| | MOSI MAE | {' | '.join(_SETS)} | Everyday wrong | MB | Latency | Sentences/s |")
    for name, row in rows.items():
        *scores, everyday = np.split(np.array(row["scores"]), np.cumsum([len(part) for part in parts])[:-1])
        cells = [np.abs(scores[0] - parts[0].labels()).mean()]
        cells += [correlation(found, part.labels()) for found, part in zip(scores, parts, strict=False)]
        accuracy = " | ".join(f"{cell:.3f}" for cell in cells)
        cost = f"{row['bytes'] / 1e6:.1f} | {row['latency'] * 1000:.2f} ms | {len(texts) / row['seconds']:,.0f}"
        click.echo(f"| {name} | {accuracy} | {len(wrong_ones(list(everyday), parts[-1]))} | {cost} |")


def _measured(bundle: Path, texts: list[str]) -> dict[str, Any]:
    predictor = Predictor(bundle, device="cpu")
    scores = predictor.predict(text=texts)
    latency = statistics.median(
        seconds_of(partial(predictor.predict, text=[text])) for text in texts[:: len(texts) // 100]
    )
    seconds = seconds_of(partial(Predictor(bundle, device="cpu").predict, text=texts))
    return {"scores": scores, "seconds": seconds, "latency": latency, "bytes": predictor.graph.bytes}


if __name__ == "__main__":
    main()
