"""MAG-BERT: Rahman et al., "Integrating Multimodal Information in Large Pretrained Transformers" (ACL 2020)."""

import torch
from torch import Tensor, nn

from msa_runtime.spec import InputSpec
from msa_train.backbones.encoder import BackboneShape
from msa_train.models.base import Batch, SentimentModel, presets_with, regression_head
from msa_train.settings import Amount, Probability, Settings


class MagSettings(Settings, frozen=True, kw_only=True):
    beta: Amount = 0.1  # the longest shift, as a share of the word embedding's length
    gate_dropout: Probability = 0.0


class Mag(SentimentModel[MagSettings]):
    settings_type = MagSettings
    published = "0.712 / 0.796 / 86.1"
    presets = presets_with(1e-3, batch_size=48, beta=1.0, gate_dropout=0.5, learning_rate=1e-5, epochs=40, patience=5)

    def __init__(self, settings: MagSettings, spec: InputSpec, shape: BackboneShape) -> None:
        super().__init__(settings, spec, shape)
        width = shape.seam_width
        self.gates = nn.ModuleDict({name: nn.Linear(width + inputs, width) for name, inputs in self.widths.items()})
        self.shifts = nn.ModuleDict({name: nn.Linear(inputs, width) for name, inputs in self.widths.items()})
        for shift in self.shifts.parameters():  # at full size, a random shift sets the pretrained embeddings back
            shift.data *= 0.02
        self.norm = nn.LayerNorm(width)
        self.gate_dropout = nn.Dropout(settings.gate_dropout)
        self.head = regression_head(shape.width, settings.dropout)

    def start_from(self, pretrained: dict[str, Tensor]) -> None:
        super().start_from(pretrained)
        # The encoder was pretrained on embeddings of this scale, not of unit scale.
        nn.init.constant_(self.norm.weight, self.backbone.seam_size)
        nn.init.zeros_(self.norm.bias)

    def score(self, batch: Batch) -> Tensor:
        words = self.backbone.embed(batch.input_ids)
        shift = torch.zeros_like(words)
        for name, (values, present) in batch.tracks.items():
            gate = self.gates[name](torch.cat([words, values], -1)).relu()
            shift = shift + gate * self.shifts[name](values) * present[..., None]
        scale = (self.settings.beta * _length(words) / _length(shift)).clamp(max=1)
        shifted = self.gate_dropout(self.norm(words + scale * shift))
        scores: Tensor = self.head(self.backbone.pool(shifted, batch.mask, self.settings.pooling))
        return scores


def _length(vectors: Tensor) -> Tensor:
    return ((vectors * vectors).sum(-1, keepdim=True) + 1e-4).sqrt()
