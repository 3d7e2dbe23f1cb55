"""LMF: Liu et al., "Efficient Low-rank Multimodal Fusion with Modality-Specific Factors" (ACL 2018)."""

from torch import Tensor, nn

from msa_runtime.spec import InputSpec, Positive
from msa_train.backbones.encoder import BackboneShape
from msa_train.models.base import Batch, SentimentModel
from msa_train.models.cited.subnets import Subnets, SubnetSettings
from msa_train.models.late_fusion import LateHead, late_presets


class LmfSettings(SubnetSettings, frozen=True, kw_only=True):
    rank: Positive = 4


class LowRankFusion(nn.Module):
    """A linear layer over TFN's outer product, whose weight is a sum of `rank` outer products. Neither is formed."""

    def __init__(self, widths: list[int], rank: int, outputs: int) -> None:
        super().__init__()
        self.rank = rank
        # A factor's bias is its row for the 1 that follows each vector.
        factors = [nn.Linear(width, rank * outputs) for width in widths]
        for factor in factors[1:]:  # a product of several small factors would pass no gradient to any
            nn.init.ones_(factor.bias)
        self.factors = nn.ModuleList(factors)

    def forward(self, vectors: list[Tensor]) -> Tensor:
        first, *others = (factor(vector) for factor, vector in zip(self.factors, vectors, strict=True))
        for other in others:
            first = first * other
        fused: Tensor = first.unflatten(1, (self.rank, -1)).sum(1)
        return fused


class Lmf(SentimentModel[LmfSettings]):
    settings_type = LmfSettings
    presets = late_presets(1e-3, text_width=64, track_width=32)
    published = "0.917 / 0.695 / 82.4"

    def __init__(self, settings: LmfSettings, spec: InputSpec, shape: BackboneShape) -> None:
        super().__init__(settings, spec, shape)
        self.subnets = Subnets(shape.width, self.widths, settings)
        self.fuse = LowRankFusion(self.subnets.widths, settings.rank, settings.fused_width)
        self.head = LateHead(settings.fused_width, shape.width, settings.dropout, settings.text_shortcut)

    def score(self, batch: Batch) -> Tensor:
        text = self.text_vector(batch)
        scores: Tensor = self.head(self.fuse(self.subnets(text, batch.tracks)), text)
        return scores
