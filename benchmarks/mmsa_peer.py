"""Runs in the peers' environment: the MMSA toolkit's own loader, model, trainer and MOSI settings, on the CPU.

MMSA_run needs CUDA, and its trainers have no limit on epochs, so this calls the parts that it calls.
"""

import copy
import json
import pickle
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from MMSA import get_config_regression
from MMSA.data_loader import MMDataLoader
from MMSA.models import AMIO
from MMSA.trains import ATIO
from MMSA.trains.singleTask import MMIM
from MMSA.utils import setup_seed
from transformers import AutoConfig, AutoTokenizer

_LENGTH = 50  # of the toolkit's own feature files


class LastEpochError(Exception):
    pass


def columns(split: dict[str, Any], backbone: str) -> dict[str, Any]:
    """Its models need both audio and vision, so each gets half of the audio's values, in a row for each token."""
    tokens = AutoTokenizer.from_pretrained(backbone)(
        split["texts"], padding="max_length", truncation=True, max_length=_LENGTH, return_token_type_ids=True
    )
    mask = np.array(tokens["attention_mask"])
    audio, vision = np.array_split(np.array(split["audio"])[:, None] * mask[..., None], 2, axis=2)
    lengths = mask.sum(1).tolist()
    return {
        "text_bert": np.stack([tokens["input_ids"], mask, tokens["token_type_ids"]], 1),
        **{"audio": audio, "vision": vision, "audio_lengths": lengths, "vision_lengths": lengths},
        **{"raw_text": split["texts"], "id": split["texts"], "regression_labels": split["labels"]},
    }


def prepared(name: str, splits: dict[str, Any], backbone: str, folder: Path) -> tuple[Any, Any, Any]:
    features, width = folder / "features.pkl", AutoConfig.from_pretrained(backbone).hidden_size
    features.write_bytes(pickle.dumps({key: columns(split, backbone) for key, split in splits.items()}))
    config = get_config_regression(name, "mosi")
    config.update(custom_feature=features, feature_T=None, feature_A=None, feature_V=None, pretrained=backbone)
    config.update(device=torch.device("cpu"), train_mode="regression", model_save_path=folder / "model.pt", cur_seed=1)
    config.update(train_samples=len(splits["train"]["labels"]))
    loaders = MMDataLoader(config, num_workers=0)
    # It assumes BERT-base's width in three places.
    config.feature_dims[0] = config.text_out = width
    model = AMIO(config)
    if name == "misa":
        model.Model.project_t.project_t = torch.nn.Linear(width, config.hidden_size)
    return model, ATIO().getTrain(config), loaders


def trained(model: Any, trainer: Any, loaders: Any, epochs: int) -> dict[str, float]:
    evaluate, errors, best = trainer.do_test, [], {}

    def validate(*arguments: Any, **options: Any) -> Any:
        metrics = evaluate(*arguments, **options)
        errors.append(metrics["MAE"])
        if errors[-1] == min(errors):
            best.update(copy.deepcopy(model.state_dict()))
        if len(errors) == epochs:
            raise LastEpochError
        return metrics

    trainer.do_test, started = validate, time.process_time()
    with suppress(LastEpochError):
        trainer.do_train(model, loaders)
    seconds = (time.process_time() - started) / len(errors)
    model.load_state_dict(best)
    metrics = evaluate(model, loaders["test"], mode="TEST")
    return {"mae": float(metrics["MAE"]), "corr": float(metrics["Corr"]), "seconds": seconds}


def main(name: str, path: str, backbone: str, epochs: str, seed: str) -> None:
    torch.set_num_threads(1)
    setup_seed(int(seed))
    # PyTorch has since dropped this argument.
    scheduler = sys.modules[MMIM.__module__].ReduceLROnPlateau
    sys.modules[MMIM.__module__].ReduceLROnPlateau = lambda *given, verbose, **named: scheduler(*given, **named)
    with tempfile.TemporaryDirectory() as folder:
        parts = prepared(name, json.loads(Path(path).read_text()), backbone, Path(folder))
        print(json.dumps(trained(*parts, int(epochs))))


if __name__ == "__main__":
    main(*sys.argv[1:])
