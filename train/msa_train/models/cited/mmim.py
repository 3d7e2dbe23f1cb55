"""MMIM: Han et al., "Improving Multimodal Fusion with Hierarchical Mutual Information Maximization" (EMNLP 2021)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from msa_runtime.spec import InputSpec, Positive
from msa_train.backbones.encoder import BackboneShape
from msa_train.layers import mlp
from msa_train.models.base import Batch, SentimentModel, call_frozen
from msa_train.models.late_fusion import LateHead, LateSettings, late_presets
from msa_train.models.recurrent import LstmSummary
from msa_train.settings import Amount

_RIDGE = 1e-3  # keeps the covariance of a few rows from being singular


class MmimSettings(LateSettings, frozen=True, kw_only=True):
    track_width: Positive = 16
    fused_width: Positive = 128
    cpc_weight: Amount = 0.1  # α
    bound_weight: Amount = 0.1  # β
    history: Positive = 64  # the earlier utterances that join a batch for the estimate of entropy


class Mmim(SentimentModel[MmimSettings]):
    settings_type = MmimSettings
    presets = late_presets(1e-3, learning_rate=5e-5)
    published = "0.700 / 0.800 / 86.1"

    def __init__(self, settings: MmimSettings, spec: InputSpec, shape: BackboneShape) -> None:
        super().__init__(settings, spec, shape)
        track, fused = settings.track_width, settings.fused_width
        self.lstms = nn.ModuleDict({name: LstmSummary(inputs, track) for name, inputs in self.widths.items()})
        widths = {"text": shape.width} | dict.fromkeys(self.widths, track)
        self.fuse = nn.Sequential(mlp(sum(widths.values()), fused, fused, nn.Tanh), nn.Tanh())  # F
        self.head = LateHead(fused, shape.width, settings.dropout, settings.text_shortcut)
        # Only training has these: q(y | x) for each track given the text, and G for each modality given Z.
        self.predictors = nn.ModuleDict({name: mlp(shape.width, 2 * track, 2 * track) for name in self.widths})
        self.recover = nn.ModuleDict({name: nn.Linear(fused, width) for name, width in widths.items()})
        if self.widths:
            self.stages = ("predictors", *self.stages)

    def score(self, batch: Batch) -> Tensor:
        vectors = self.represent(batch)
        scores: Tensor = self.head(self.fuse(torch.cat(list(vectors.values()), -1)), vectors["text"])
        return scores

    def represent(self, batch: Batch) -> dict[str, Tensor]:
        """h_m for each modality."""
        tracks = {name: lstm(batch.tracks[name]) for name, lstm in self.lstms.items()}
        return {"text": self.text_vector(batch), **tracks}

    def losses(self, batch: Batch, labels: Tensor) -> dict[str, Tensor]:
        if batch.stage == "predictors":
            return {"likelihood": self._predictor_loss(batch)}
        vectors, has = self.represent(batch), batch.has
        fused = self.fuse(torch.cat(list(vectors.values()), -1))
        contrast, bound = labels.new_zeros(2)
        for name, rows in has.items():
            if rows.any():
                contrast = contrast + contrastive_loss(self.recover[name](fused[rows]), vectors[name][rows])
        for name, predictor in self.predictors.items():
            rows = has[name]
            likelihood = log_likelihood(call_frozen(predictor, vectors["text"]), vectors[name], rows)
            bound = bound + likelihood + mixture_entropy(*self._with_history(name, vectors[name][rows], labels[rows]))
        return {
            "task": self.task_loss(self.head(fused, vectors["text"]), labels),
            "contrast": self.settings.cpc_weight * contrast,
            "bound": -self.settings.bound_weight * bound,
        }

    def end_epoch(self, epoch: int, summed: Callable[[Tensor], Tensor]) -> None:
        self.notes.clear()  # each process has a history of its own, which a checkpoint could not restore

    def _predictor_loss(self, batch: Batch) -> Tensor:
        with torch.no_grad():
            vectors = self.represent(batch)
        likelihoods = [
            log_likelihood(predictor(vectors["text"]), vectors[name], batch.has[name])
            for name, predictor in self.predictors.items()
        ]
        return -torch.stack(likelihoods).sum()

    def _with_history(self, name: str, vectors: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        rows = torch.cat([vectors.float(), labels[:, None]], 1)
        rows = torch.cat([rows, self.notes.get(name, rows[:0])])
        self.notes[name] = rows[: self.settings.history].detach()
        return rows[:, :-1], rows[:, -1]


def log_likelihood(predicted: Tensor, targets: Tensor, present: Tensor) -> Tensor:
    """The mean log q(y | x), less its constant, for a Gaussian given as its means beside its log variances."""
    means, log_variances = predicted.float().chunk(2, -1)
    log_variances = log_variances.tanh()  # unbounded, a target that hardly varies would drown every other loss
    each = -((targets - means).square() / log_variances.exp() + log_variances).sum(-1) / 2
    return (each * present).sum() / present.sum().clamp(min=1)


def mixture_entropy(vectors: Tensor, labels: Tensor) -> Tensor:
    """H(Y) = log(det Σ1 det Σ2) / 4, with a Gaussian for the non-negative labels and one for the negative."""
    entropy, ridge = vectors.new_zeros(()), _RIDGE * torch.eye(vectors.shape[1], device=vectors.device)
    with torch.autocast(vectors.device.type, enabled=False):
        for side in (vectors[labels >= 0], vectors[labels < 0]):
            if len(side) > 1:
                entropy = entropy + (side.T.cov(correction=0) + ridge).logdet() / 4
    return entropy


def contrastive_loss(recovered: Tensor, vectors: Tensor) -> Tensor:
    """Each utterance's fused vector must pick out its own vector from the batch's, by their cosine."""
    cosines = functional.normalize(recovered.float()) @ functional.normalize(vectors.float()).T
    return functional.cross_entropy(cosines.float(), torch.arange(len(cosines), device=cosines.device))
