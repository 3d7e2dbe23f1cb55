"""TFN: Zadeh et al., "Tensor Fusion Network for Multimodal Sentiment Analysis" (EMNLP 2017)."""

import math

import torch
from torch import Tensor, nn

from msa_runtime.spec import InputSpec
from msa_train.backbones.encoder import BackboneShape
from msa_train.layers import mlp
from msa_train.models.base import Batch, SentimentModel
from msa_train.models.cited.subnets import Subnets, SubnetSettings
from msa_train.models.late_fusion import LateHead, late_presets


class Tfn(SentimentModel[SubnetSettings]):
    settings_type = SubnetSettings
    presets = late_presets(1e-3, text_width=128, track_width=32, fused_width=128)
    published = "0.901 / 0.698 / 80.8"

    def __init__(self, settings: SubnetSettings, spec: InputSpec, shape: BackboneShape) -> None:
        super().__init__(settings, spec, shape)
        self.subnets = Subnets(shape.width, self.widths, settings)
        products, width = math.prod(width + 1 for width in self.subnets.widths), settings.fused_width
        self.infer = nn.Sequential(nn.Dropout(settings.dropout), mlp(products, width, width), nn.ReLU())
        self.head = LateHead(width, shape.width, settings.dropout, settings.text_shortcut)

    def score(self, batch: Batch) -> Tensor:
        text = self.text_vector(batch)
        scores: Tensor = self.head(self.infer(tensor_fusion(self.subnets(text, batch.tracks))), text)
        return scores


def tensor_fusion(vectors: list[Tensor]) -> Tensor:
    """The flattened outer product. A 1 after each vector keeps the products of fewer modalities in it."""
    fused, *others = (torch.cat([vector, torch.ones_like(vector[:, :1])], -1) for vector in vectors)
    for vector in others:
        fused = (fused[:, :, None] * vector[:, None]).flatten(1)
    return fused
