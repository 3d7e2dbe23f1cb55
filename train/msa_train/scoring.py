"""Scoring with a PyTorch model."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from msa_runtime.data.batching import Batches
from msa_runtime.data.screening import check_feature_kinds
from msa_runtime.data.utterances import Arrays, Floats, Utterances, hash_of
from msa_runtime.files import whole_file
from msa_runtime.scoring.batches import score_readable
from msa_runtime.scoring.records import Scored
from msa_train.run import Run

BATCH_TOKENS = {"cpu": 768, "cuda": 16384}  # a GPU would spend small batches waiting for Python


def tensors(inputs: Arrays, device: torch.device | str = "cpu") -> dict[str, Tensor]:
    return {name: torch.from_numpy(values).to(device) for name, values in inputs.items()}


class TorchEngine:
    def __init__(self, model: nn.Module) -> None:
        self._model = model
        self.batch_tokens = BATCH_TOKENS["cuda" if next(model.parameters()).is_cuda else "cpu"]

    @torch.no_grad()
    def run(self, batches: Batches) -> list[Floats]:
        device = next(self._model.eval().parameters()).device
        shown = tqdm(batches, "Scoring", leave=False, delay=3, disable=None)
        return [self._model(tensors(inputs, device)).float().cpu().numpy() for inputs in shown]


def scored_by_run(run: Run, utterances: Utterances, without: Collection[str] = (), device: str = "cpu") -> Scored:
    check_feature_kinds(utterances, run.record.inputs, without)
    engine = TorchEngine(run.trained_model().to(device))
    return Scored(utterances, *score_readable(engine, run.encoder, run.encoder.encode(utterances), without))


def score_run(run: Run, utterances: Utterances, without: Collection[str] = (), device: str = "cpu") -> Floats:
    return scored_by_run(run, utterances, without, device).scores


def kept_scores(run: Run, utterances: Utterances, without: Collection[str], device: str) -> Floats:
    """As `score_run`, but kept in the run's folder, so that a resumed study or student gets the very same ones."""
    path = kept_scores_path(run, utterances, without)
    if not path.exists():
        scores = score_run(run, utterances, without, device)
        with whole_file(path) as draft:
            np.save(draft, scores)
    return np.asarray(np.load(path), np.float32)


def kept_scores_path(run: Run, utterances: Utterances, without: Collection[str]) -> Path:
    return run.folder / f"scores-{'-'.join([hash_of(utterances)[:16], *without])}.npy"
