"""Self-MM: Yu et al., "Learning Modality-Specific Representations with Self-Supervised Multi-Task Learning" (2021)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from msa_runtime.spec import InputSpec, Positive
from msa_train.backbones.encoder import BackboneShape
from msa_train.models.base import Batch, SentimentModel, regression_head
from msa_train.models.late_fusion import LateHead, LateSettings, late_presets
from msa_train.models.recurrent import LstmSummary

_EPSILON = 1e-8


class SelfMmSettings(LateSettings, frozen=True, kw_only=True):
    track_width: Positive = 16
    unimodal_width: Positive = 32
    fused_width: Positive = 128


class SelfMm(SentimentModel[SelfMmSettings]):
    settings_type = SelfMmSettings
    presets = late_presets(1e-3, learning_rate=5e-5)
    published = "0.713 / 0.798 / 86.0"

    def __init__(self, settings: SelfMmSettings, spec: InputSpec, shape: BackboneShape) -> None:
        super().__init__(settings, spec, shape)
        self.lstms = nn.ModuleDict(
            {name: LstmSummary(inputs, settings.track_width) for name, inputs in self.widths.items()}
        )
        widths = {"text": shape.width} | dict.fromkeys(self.widths, settings.track_width)
        self.fuse = nn.Linear(sum(widths.values()), settings.fused_width)
        self.head = LateHead(settings.fused_width, shape.width, settings.dropout, settings.text_shortcut)
        # The unimodal tasks, which only training has.
        self.project = nn.ModuleDict(
            {name: nn.Linear(width, settings.unimodal_width) for name, width in widths.items()}
        )
        self.heads = nn.ModuleDict(
            {name: regression_head(settings.unimodal_width, settings.dropout) for name in widths}
        )

    def score(self, batch: Batch) -> Tensor:
        vectors, fused = self.represent(batch)
        scores: Tensor = self.head(fused, vectors["text"])
        return scores

    def represent(self, batch: Batch) -> tuple[dict[str, Tensor], Tensor]:
        """F_s for each modality, and F*_m."""
        vectors = {name: lstm(batch.tracks[name]) for name, lstm in self.lstms.items()}
        vectors["text"] = self.text_vector(batch)
        return vectors, self.fuse(torch.cat(list(vectors.values()), -1)).relu()

    def begin_training(self, labels: Tensor) -> None:
        self.notes["labels"] = labels
        widths = {"fused": self.settings.fused_width} | dict.fromkeys(self.heads, self.settings.unimodal_width)
        for name, width in widths.items():
            self.notes[f"{name} sums"] = labels.new_zeros(len(labels), width)
            self.notes[f"{name} counts"] = torch.zeros_like(labels)
        self.notes |= {f"{name} labels": labels.clone() for name in self.heads}

    def losses(self, batch: Batch, labels: Tensor) -> dict[str, Tensor]:
        """A modality's own label counts for more, the further it lies from the utterance's."""
        vectors, fused = self.represent(batch)
        losses = {"task": self.task_loss(self.head(fused, vectors["text"]), labels)}
        self._remember("fused", fused, batch.has["text"], batch)
        for name, present in batch.has.items():
            own, projected = self.notes[f"{name} labels"][batch.places], self.project[name](vectors[name]).relu()
            errors = (self.heads[name](projected) - own).abs()
            losses[name] = ((own - labels).abs().tanh() * errors * present).mean()
            self._remember(name, projected, present, batch)
        return losses

    def end_epoch(self, epoch: int, summed: Callable[[Tensor], Tensor]) -> None:
        """The Unimodal Label Generation Module: the next epoch's labels, from this epoch's representations."""
        labels = self.notes["labels"]
        fused, _ = self._relative_distances("fused", summed)
        for name in self.heads:
            own, known = self._relative_distances(name, summed)
            generated = shifted_labels(labels, own, fused).clamp(labels.min(), labels.max())
            earlier = self.notes[f"{name} labels"]
            # The momentum of epoch i = epoch + 2 gives its new labels a share of 2 / (i + 1).
            self.notes[f"{name} labels"] = torch.where(known, earlier.lerp(generated, 2 / (epoch + 3)), earlier)

    def _remember(self, name: str, vectors: Tensor, present: Tensor, batch: Batch) -> None:
        self.notes[f"{name} sums"][batch.places] += vectors.detach() * present[:, None]
        self.notes[f"{name} counts"][batch.places] += present

    def _relative_distances(self, name: str, summed: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor]:
        """α for each utterance, and where it is known. This forgets the epoch's representations."""
        sums, counts = self.notes[f"{name} sums"], self.notes[f"{name} counts"]
        seen = summed(counts)
        distances = relative_distances(summed(sums) / seen.clamp(min=1)[:, None], self.notes["labels"] * (seen > 0))
        known = (seen > 0) & distances.isfinite()  # with labels of one sign, a centre is missing
        sums.zero_()
        counts.zero_()
        return distances, known


def relative_distances(vectors: Tensor, labels: Tensor) -> Tensor:
    """α: how much nearer each vector is to the centre of the positive ones than to that of the negative ones."""
    to_positive, to_negative = (
        (vectors - vectors[side].mean(0)).square().sum(1) / vectors.shape[1] ** 0.5 for side in (labels > 0, labels < 0)
    )
    distances: Tensor = (to_negative - to_positive) / (to_positive + _EPSILON)
    return distances


def shifted_labels(labels: Tensor, own: Tensor, fused: Tensor) -> Tensor:
    """The mean of two guesses: that labels are in the ratio of the two α, and that they differ as those do."""
    return (labels * own / torch.where(fused.abs() < _EPSILON, _EPSILON, fused) + labels + own - fused) / 2
