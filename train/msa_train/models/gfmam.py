"""GFMAM-BERT: "Graph-based Fine-grained Multimodal Attention Mechanism for Sentiment Analysis"."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from msa_runtime.spec import InputSpec, Positive
from msa_train.backbones.encoder import BackboneShape
from msa_train.layers import MASKED, mlp
from msa_train.models.base import Batch, SentimentModel, presets_with, regression_head, require_divisor
from msa_train.models.normalise import Track
from msa_train.settings import Probability, Settings

_SLOPE = 0.2  # of R, a LeakyReLU as in graph attention networks


class GfmamSettings(Settings, frozen=True, kw_only=True):
    parts: Positive = 4  # N
    beta: Probability = 0.1
    subnet_width: Positive = 64


class GraphAttentionShift(nn.Module):
    """Equations 1 to 7. An absent modality has no nodes in the graph, and adds nothing for continuity."""

    def __init__(self, width: int, feature_widths: Mapping[str, int], settings: GfmamSettings) -> None:
        super().__init__()
        require_divisor("parts", settings.parts, width)
        self.parts, self.beta = settings.parts, settings.beta
        self.subnets = nn.ModuleDict(
            {name: mlp(inputs, settings.subnet_width, width) for name, inputs in feature_widths.items()}
        )
        part_width = width // settings.parts
        self.project = nn.Linear(part_width, part_width, bias=False)  # W
        self.attend = nn.Linear(part_width, 2, bias=False)  # a, as its halves for node i and node j
        # A random shift of full size would wreck the pretrained embeddings.
        with torch.no_grad():
            self.project.weight *= 0.1

    def forward(self, language: Tensor, tracks: Mapping[str, Track]) -> Tensor:
        count = self.parts
        nonverbal = [
            subnet(tracks[name].values) * tracks[name].present[..., None] for name, subnet in self.subnets.items()
        ]
        nodes = torch.cat([language, *nonverbal], -1).unflatten(-1, (count * (1 + len(nonverbal)), -1))
        projected = self.project(nodes)  # (batch, tokens, M, d/N)

        # a·[Wf_i ‖ Wf_j] is a sum of one term for each node.
        halves = self.attend(projected)
        logits = functional.leaky_relu(halves[..., :count, :1] + halves[..., None, :, 1], _SLOPE)  # eq. 1 and 3
        itself = torch.eye(count, device=language.device).sub(1).mul(-MASKED).expand(*language.shape[:2], -1, -1)
        others = [
            torch.where(tracks[name].present, 0.0, MASKED)[..., None, None].expand_as(itself) for name in self.subnets
        ]
        weights = (logits + torch.cat([itself, *others], -1)).softmax(-1)  # eq. 2, (batch, tokens, N, M)

        shift = functional.leaky_relu(weights @ projected, _SLOPE).flatten(2)  # eq. 4 and 5
        for features in nonverbal:
            shift = shift + self.beta * features  # eq. 6
        after_first = torch.arange(language.shape[1], device=language.device)[:, None].clamp(max=1)
        return language + shift * after_first.to(shift.dtype)  # eq. 7; [CLS] is not shifted


class Gfmam(SentimentModel[GfmamSettings]):
    settings_type = GfmamSettings
    published = "0.689 / 0.809 / 86.4"
    # The paper gives no recipe, so these are ours. The dropout and the noise are edge's.
    presets = presets_with(2e-3, loss="l1", beta=0.02, modality_dropout=0.5, feature_noise=1.0)

    def __init__(self, settings: GfmamSettings, spec: InputSpec, shape: BackboneShape) -> None:
        super().__init__(settings, spec, shape)
        self.shift = GraphAttentionShift(shape.seam_width, self.widths, settings)
        self.head = regression_head(shape.width, settings.dropout)

    def score(self, batch: Batch) -> Tensor:
        shifted = self.shift(self.backbone.embed(batch.input_ids), batch.tracks)
        scores: Tensor = self.head(self.backbone.pool(shifted, batch.mask, self.settings.pooling))
        return scores
