"""MISA: Hazarika et al., "Modality-Invariant and -Specific Representations" (ACM Multimedia 2020)."""

from itertools import combinations

import torch
from torch import Tensor, nn
from torch.nn import functional

from msa_runtime.spec import InputSpec, Positive
from msa_train.backbones.encoder import BackboneShape
from msa_train.layers import TransformerLayer, key_bias
from msa_train.models.base import Batch, SentimentModel, require_divisor
from msa_train.models.late_fusion import LateHead, LateSettings, late_presets
from msa_train.models.recurrent import LstmSummary
from msa_train.settings import Amount

_MOMENTS = 5  # K

Vectors = dict[str, Tensor]  # (batch, width) for each modality


class MisaSettings(LateSettings, frozen=True, kw_only=True):
    width: Positive = 64  # d_h
    heads: Positive = 2
    track_width: Positive = 16
    lstm_layers: Positive = 1
    similarity_weight: Amount = 0.3
    difference_weight: Amount = 0.3
    reconstruction_weight: Amount = 0.3


class Misa(SentimentModel[MisaSettings]):
    settings_type = MisaSettings
    presets = late_presets(
        1e-3,
        **{"loss": "mse", "pooling": "mean", "width": 128, "track_width": 64, "lstm_layers": 2},
        **{"similarity_weight": 1.0, "reconstruction_weight": 1.0},
    )
    published = "0.783 / 0.761 / 83.4"

    def __init__(self, settings: MisaSettings, spec: InputSpec, shape: BackboneShape) -> None:
        super().__init__(settings, spec, shape)
        width = settings.width
        require_divisor("heads", settings.heads, width)
        lstms = {
            name: LstmSummary(inputs, settings.track_width, settings.lstm_layers, both_ways=True)
            for name, inputs in self.widths.items()
        }
        self.lstms = nn.ModuleDict(lstms)
        widths = {"text": shape.width} | {name: lstm.width for name, lstm in lstms.items()}
        self.project = nn.ModuleDict(
            {
                name: nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.LayerNorm(width))
                for name, inputs in widths.items()
            }
        )
        self.invariant = nn.Linear(width, width)  # E_c
        self.specific = nn.ModuleDict({name: nn.Linear(width, width) for name in widths})  # E_p
        self.decode = nn.Linear(width, width)  # D
        self.transformer = TransformerLayer(width, settings.heads, 4 * width, settings.dropout)
        self.infer = nn.Sequential(nn.Linear(2 * len(widths) * width, 3 * width), nn.ReLU())  # G
        self.head = LateHead(3 * width, shape.width, settings.dropout, settings.text_shortcut)

    def score(self, batch: Batch) -> Tensor:
        text = self.text_vector(batch)
        _, invariant, specific = self.represent(text, batch)
        return self.predict(text, invariant, specific, batch)

    def losses(self, batch: Batch, labels: Tensor) -> dict[str, Tensor]:
        """Each term counts only the utterances that have its modalities."""
        settings, has, text = self.settings, batch.has, self.text_vector(batch)
        whole, invariant, specific = self.represent(text, batch)
        similarity, difference, reconstruction = text.new_zeros(3, dtype=torch.float32)
        for name, rows in has.items():
            if rows.any():
                difference = difference + overlap(invariant[name][rows], specific[name][rows])
                decoded = self.decode(invariant[name][rows] + specific[name][rows])
                reconstruction = reconstruction + functional.mse_loss(decoded.float(), whole[name][rows].float())
        pairs = list(combinations(has, 2))
        for first, second in pairs:
            if (rows := has[first] & has[second]).any():
                similarity = similarity + moment_discrepancy(invariant[first][rows], invariant[second][rows])
                difference = difference + overlap(specific[first][rows], specific[second][rows])
        return {
            "task": self.task_loss(self.predict(text, invariant, specific, batch), labels),
            "similarity": settings.similarity_weight * similarity / max(len(pairs), 1),
            "difference": settings.difference_weight * difference,
            "reconstruction": settings.reconstruction_weight * reconstruction / len(has),
        }

    def represent(self, text: Tensor, batch: Batch) -> tuple[Vectors, Vectors, Vectors]:
        """u, h^c and h^p."""
        summaries = {"text": text} | {name: lstm(batch.tracks[name]) for name, lstm in self.lstms.items()}
        whole = {name: self.project[name](summary) for name, summary in summaries.items()}
        invariant = {name: self.invariant(vector).sigmoid() for name, vector in whole.items()}
        return whole, invariant, {name: self.specific[name](vector).sigmoid() for name, vector in whole.items()}

    def predict(self, text: Tensor, invariant: Vectors, specific: Vectors, batch: Batch) -> Tensor:
        rows = torch.stack([*invariant.values(), *specific.values()], 1)
        present = torch.stack(2 * list(batch.has.values()), 1)
        attended = self.transformer(rows, rows, key_bias(present)) * present[..., None]
        scores: Tensor = self.head(self.infer(attended.flatten(1)), text)
        return scores


def moment_discrepancy(first: Tensor, second: Tensor) -> Tensor:
    """The central moment discrepancy of two samples of values between 0 and 1."""

    def moments(sample: Tensor) -> Tensor:
        mean = sample.mean(0)
        return torch.stack([mean, *((sample - mean).pow(order).mean(0) for order in range(2, _MOMENTS + 1))])

    discrepancy: Tensor = (moments(first.float()) - moments(second.float())).norm(dim=1).sum()
    return discrepancy


def overlap(first: Tensor, second: Tensor) -> Tensor:
    """The squared Frobenius norm of H1ᵀH2 for centred rows of unit length, divided by its number of entries."""
    first, second = (functional.normalize(rows - rows.mean(0), eps=1e-3) for rows in (first.float(), second.float()))
    return (first.T @ second).float().square().mean()
