"""MFN: Zadeh et al., "Memory Fusion Network for Multi-view Sequential Learning" (AAAI 2018)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from msa_runtime.spec import InputSpec, Positive
from msa_train.backbones.encoder import BackboneShape
from msa_train.layers import mlp
from msa_train.models.base import Batch, SentimentModel
from msa_train.models.late_fusion import LateHead, LateSettings, late_presets
from msa_train.models.normalise import Track
from msa_train.models.recurrent import Lstm


class MfnSettings(LateSettings, frozen=True, kw_only=True):
    text_width: Positive = 32
    track_width: Positive = 16
    fused_width: Positive = 64  # of the memory, and of the networks around it


class GatedMemory(nn.Module):
    """The Delta-memory Attention Network, and the Multi-view Gated Memory that it writes to."""

    def __init__(self, cells: int, width: int) -> None:
        super().__init__()
        self.attend = mlp(2 * cells, width, 2 * cells)  # D_a
        self.propose, self.retain, self.update = (mlp(2 * cells, width, width) for _ in range(3))  # D_u, and the gates

    def forward(self, cells: Tensor, mask: Tensor) -> Tensor:
        """The memory after the last token."""
        before = functional.pad(cells, (0, 0, 1, 0))[:, :-1]
        pairs = torch.cat([before, cells], -1)
        attended = pairs * self.attend(pairs).softmax(-1)
        written = self.update(attended).sigmoid() * self.propose(attended).tanh() * mask[..., None]
        # u_t = retained u_(t-1) + written. No gate reads u, so each write is just scaled by all that come later.
        log_retained = -functional.softplus(-self.retain(attended).float()) * mask[..., None]
        later = log_retained.flip(1).cumsum(1).flip(1) - log_retained
        memory: Tensor = (written * later.exp()).sum(1)
        return memory


class Mfn(SentimentModel[MfnSettings]):
    settings_type = MfnSettings
    presets = late_presets(1e-3, text_width=128, track_width=32, fused_width=128)
    published = "0.877 / 0.706 / 81.7"

    def __init__(self, settings: MfnSettings, spec: InputSpec, shape: BackboneShape) -> None:
        super().__init__(settings, spec, shape)
        tracks = {name: Lstm(inputs, settings.track_width) for name, inputs in self.widths.items()}
        self.lstms = nn.ModuleDict({"text": Lstm(shape.width, settings.text_width), **tracks})
        cells, width = settings.text_width + len(tracks) * settings.track_width, settings.fused_width
        self.gated_memory = GatedMemory(cells, width)
        self.infer = nn.Sequential(nn.Linear(cells + width, width), nn.ReLU())
        self.head = LateHead(width, shape.width, settings.dropout, settings.text_shortcut)

    def score(self, batch: Batch) -> Tensor:
        words = self.backbone.encode(self.backbone.embed(batch.input_ids), batch.mask)
        views = {"text": Track(words, batch.mask), **batch.tracks}
        states = [lstm(views[name]) for name, lstm in self.lstms.items()]
        outputs, cells = (torch.cat(column, -1) for column in zip(*states, strict=True))
        summary = torch.cat([outputs[:, -1], self.gated_memory(cells, batch.mask)], -1)
        scores: Tensor = self.head(self.infer(summary), words[:, 0])
        return scores
