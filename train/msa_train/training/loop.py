"""The training loop that every model goes through."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from tqdm import tqdm

from msa_runtime.data.batching import Batches
from msa_runtime.data.encoding import Encoded
from msa_runtime.data.utterances import Floats
from msa_runtime.errors import MsaError
from msa_runtime.scoring.batches import score_with
from msa_train.data.lending import Lender
from msa_train.models.base import MAIN_STAGE, SentimentModel
from msa_train.run import CHECKPOINT, Epoch, Run, saving_tensors
from msa_train.scoring import TorchEngine, tensors
from msa_train.settings import Settings
from msa_train.training.optimisers import optimisers_for, set_rates
from msa_train.training.tracking import track_epoch

log = logging.getLogger(__name__)

# A batch of more tokens is taken in several passes, which bounds memory and spares the long utterances' padding.
_PASS_TOKENS = {"cpu": 1280, "cuda": 16384}


@dataclass(frozen=True)
class Examples:
    items: Sequence[Encoded]
    labels: Floats


def bucketed_batches(lengths: Sequence[int], size: int, rng: np.random.Generator) -> list[list[int]]:
    """Batches of like length, so little is padding. Jitter gives an utterance new company in each epoch."""
    order = np.argsort(np.asarray(lengths) * rng.uniform(0.9, 1.1, len(lengths)))
    batches = np.array_split(order, math.ceil(len(order) / size))
    return [batches[index].tolist() for index in rng.permutation(len(batches))]


class Trainer:
    """Trains a model, keeps the weights with the best validation MAE, and can be stopped at any moment."""

    def __init__(self, run: Run, model: SentimentModel[Any], train: Examples, accelerator: Accelerator) -> None:
        self.run, self.model, self.train, self.accelerator = run, model.to(accelerator.device), train, accelerator
        self.settings: Settings = model.settings
        self.steps_per_epoch = math.ceil(len(train.items) / self.settings.batch_size)
        self.epochs = self.settings.epochs_for(self.steps_per_epoch)
        self.lender = Lender(train.items, train.labels, model.widths if self.settings.lend_features else ())
        self.average = None
        if self.settings.averaging:
            decay = math.exp(-1 / (self.settings.averaging * self.steps_per_epoch))
            self.average = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(decay))
        # Accelerate's optimisers each update the loss scaler, which must happen once for them all.
        self.wrapped, self.optimisers = accelerator.prepare(model), optimisers_for(model)
        self.history: list[Epoch] = []
        self.best_weights: dict[str, Tensor] = {}
        self.labels = torch.from_numpy(train.labels).to(accelerator.device)
        model.begin_training(self.labels)

    @property
    def best_epoch(self) -> int:
        return 1 + min(range(len(self.history)), key=lambda index: self.history[index].valid_mae)

    def fit(self, valid: Examples) -> None:
        self._resume()
        while not self._finished():
            started = time.perf_counter()
            losses = self.train_epoch(len(self.history))
            candidate = self.average.module if self.average else self.model
            with self.accelerator.autocast():
                mae = float(
                    np.abs(score_with(TorchEngine(candidate), self.run.encoder, valid.items) - valid.labels).mean()
                )
            # Processes must agree on when to stop, even if their hardware rounds differently.
            mae = self.accelerator.reduce(torch.tensor(mae, device=self.accelerator.device), "mean").item()
            if not math.isfinite(mae):
                raise MsaError("Training diverged: its scores are not finite. Try a lower --set learning_rate=RATE.")
            self.history.append(Epoch(losses, mae, time.perf_counter() - started))
            if self.best_epoch == len(self.history):
                self.best_weights = {name: value.to("cpu", copy=True) for name, value in candidate.state_dict().items()}
            if self.accelerator.is_main_process:
                if not self._finished():
                    self._checkpoint()
                track_epoch(self.accelerator, self.history)
                terms = ", ".join(f"{name} loss {value:.3f}" for name, value in losses.items())
                log.info(
                    "Epoch %d: %s, validation MAE %.3f, %.0f s", len(self.history), terms, mae, self.history[-1].seconds
                )

    def train_epoch(self, epoch: int) -> dict[str, float]:
        # Seeded by the epoch, a resumed run takes exactly the steps that an unbroken one would.
        rng, losses = np.random.default_rng([self.settings.seed, epoch]), dict[str, float]()
        for stage in self.model.stages:
            losses |= self._train_stage(epoch, stage, rng)
        self.model.end_epoch(epoch, lambda tensor: self.accelerator.reduce(tensor, "sum"))
        return losses

    def _train_stage(self, epoch: int, stage: str, rng: np.random.Generator) -> dict[str, float]:
        settings, accelerator = self.settings, self.accelerator
        batches = bucketed_batches([len(item) for item in self.train.items], settings.batch_size, rng)
        torch.manual_seed(int(rng.integers(2**62)) + accelerator.process_index)
        totals: dict[str, Tensor] = defaultdict(lambda: torch.zeros((), device=accelerator.device))
        self.wrapped.train()
        hidden = None if accelerator.is_main_process else True
        for step, batch in enumerate(tqdm(batches, f"Epoch {epoch + 1}/{self.epochs}", leave=False, disable=hidden)):
            share = batch[accelerator.process_index :: accelerator.num_processes] or batch[:1]
            progress = (epoch + (step + 0.5) / len(batches)) / self.epochs
            items = [self.lender.completed(index, rng) for index in share]
            for name, loss in self._step(items, share, stage, progress).items():
                totals[name] += loss
        return {name: total.item() / len(batches) for name, total in totals.items()}

    def _step(self, items: list[Encoded], share: list[int], stage: str, progress: float) -> dict[str, Tensor]:
        device = self.accelerator.device
        passes = Batches(self.run.encoder, items, _PASS_TOKENS.get(device.type, _PASS_TOKENS["cpu"]))
        losses: dict[str, Tensor] = defaultdict(lambda: torch.zeros((), device=device))
        for part, inputs in zip(passes.places, passes, strict=True):
            # Processes exchange gradients once, after their last part.
            with nullcontext() if part is passes.places[-1] else self.accelerator.no_sync(self.wrapped):
                places, weight = torch.tensor(share, device=device)[part], len(part) / len(items)
                terms = self.wrapped(tensors(inputs, device), self.labels[places], places, stage)
                self.accelerator.backward(sum(terms.values()) * weight)
            for name, loss in terms.items():
                losses[name] += loss.detach() * weight
        self._update(progress)
        if self.average and stage == MAIN_STAGE:
            self.average.update_parameters(self.model)
        return losses

    def _update(self, progress: float) -> None:
        scaler = self.accelerator.scaler or torch.amp.GradScaler("cpu", enabled=False)  # only fp16 has one
        for optimiser in self.optimisers:
            scaler.unscale_(optimiser)
        if self.settings.clip_norm:
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), self.settings.clip_norm)
        for optimiser in self.optimisers:
            set_rates(optimiser, progress, self.settings)
            scaler.step(optimiser)
            optimiser.zero_grad()
        scaler.update()

    def _finished(self) -> bool:
        done, patience = len(self.history), self.settings.patience
        return done >= self.epochs or (0 < patience < done and done - self.best_epoch >= patience)

    def _stateful(self) -> list[Any]:
        return [part for part in (self.model, *self.optimisers, self.average, self.accelerator.scaler) if part]

    def _checkpoint(self) -> None:
        state = {
            "parts": [part.state_dict() for part in self._stateful()],
            "history": msgspec.to_builtins(self.history),
            "best_weights": self.best_weights,
            "notes": self.model.notes,
        }
        with saving_tensors(self.run.folder / CHECKPOINT) as draft:
            torch.save(state, draft)

    def _resume(self) -> None:
        if not (path := self.run.folder / CHECKPOINT).exists():
            return
        try:
            state = torch.load(path, "cpu", weights_only=True)
            # The loss scaler comes last, and is there only under fp16; a run may resume on other hardware.
            for part, saved in zip(self._stateful(), state["parts"], strict=False):
                part.load_state_dict(saved)
            self.history, self.best_weights = msgspec.convert(state["history"], list[Epoch]), state["best_weights"]
            self.model.notes |= {name: kept.to(self.labels.device) for name, kept in state.get("notes", {}).items()}
        except Exception as error:  # a torn file can make PyTorch raise anything
            raise MsaError(
                f"{path} is cut off or damaged. Restore it, or delete it to train this run from its first epoch."
            ) from error
        log.info("Resuming %s after epoch %d", self.run.folder, len(self.history))
