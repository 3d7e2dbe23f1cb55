"""python -m benchmarks.toolkit MOSI.npz: train three baselines here and in the MMSA toolkit, on one thread each."""

import json
import tempfile
import time
from pathlib import Path

import click
import torch

from benchmarks.processes import run_peer
from msa_runtime import read
from msa_runtime.cli.command import Command
from msa_runtime.present.tables import markdown_table
from msa_runtime.scoring.metrics import sentiment_metrics
from msa_train.data.splits import Splits, training_splits
from msa_train.models.normalise import Normaliser, describe_features
from msa_train.scoring import score_run
from msa_train.settings import Settings
from msa_train.training.fit import fit
from msa_train.training.probe import mean_row

_MODELS = ("misa", "self-mm", "mmim")


def write_for_peer(splits: Splits, path: Path) -> None:
    """The toolkit does not normalise features, so it gets them standardised."""
    parts = {"train": splits.train, "valid": splits.valid, "test": splits.test}
    normaliser = Normaliser(describe_features(splits.train, "audio"))
    content = {
        name: {
            "texts": [item.text for item in part],
            "labels": part.labels().tolist(),
            "audio": [mean_row(normaliser, torch.tensor(item.features["audio"])).tolist() for item in part],
        }
        for name, part in parts.items()
    }
    path.write_text(json.dumps(content))


def ours(model: str, splits: Splits, out: Path, settings: dict[str, str | int]) -> dict[str, float]:
    """Our time also counts loading the backbone and saving the run, which the toolkit's does not."""
    started = time.process_time()
    run = fit(model, splits, out, overrides=settings, device="cpu")
    seconds = (time.process_time() - started) / int(settings["epochs"])
    metrics = sentiment_metrics(score_run(run, splits.test), splits.test.labels(), splits.label_scale)
    return {"mae": metrics["mae"], "corr": metrics["corr"], "seconds": seconds}


@click.command(cls=Command)
@click.argument("data", type=Path)
@click.option("--model", "models", type=click.Choice(_MODELS), multiple=True, default=_MODELS)
@click.option("--backbone", default=Settings().backbone, show_default=True, help="One with BERT's architecture.")
@click.option("--epochs", type=click.IntRange(1), default=8, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(data: Path, models: tuple[str, ...], backbone: str, epochs: int, seed: int) -> None:
    torch.set_num_threads(1)
    splits, rows = training_splits([read(data)]), []
    with tempfile.TemporaryDirectory() as folder:
        write_for_peer(splits, shared := Path(folder, "splits.json"))
        for model in models:
            theirs = json.loads(run_peer("mmsa_peer", model.replace("-", "_"), shared, backbone, epochs, seed))
            own = ours(model, splits, Path(folder, model), {"backbone": backbone, "epochs": epochs, "seed": seed})
            row = {"": model}
            for name, found in {"Ours": own, "MMSA": theirs}.items():
                row[f"{name}, MAE / Corr"] = f"{found['mae']:.3f} / {found['corr']:.3f}"
                row[f"{name}, CPU seconds an epoch"] = f"{found['seconds']:.1f}"
            rows.append(row | {"Times as fast": f"{theirs['seconds'] / own['seconds']:.1f}"})
    click.echo(markdown_table(rows))


if __name__ == "__main__":
    main()
