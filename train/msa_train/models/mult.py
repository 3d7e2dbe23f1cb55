"""MulT: Tsai et al., "Multimodal Transformer for Unaligned Multimodal Language Sequences" (ACL 2019).

As in the papers' comparisons, its text comes from the same pretrained backbone as the other models'.
"""

import torch
from torch import Tensor, nn

from msa_runtime.spec import InputSpec, Positive
from msa_train.backbones.encoder import BackboneShape
from msa_train.layers import TransformerLayer, key_bias, masked_mean, mlp
from msa_train.models.base import Batch, SentimentModel, presets_with, require_divisor
from msa_train.models.late_fusion import LateHead, LateSettings
from msa_train.models.normalise import Track
from msa_train.models.track_encoder import TrackEncoder


class MultSettings(LateSettings, frozen=True, kw_only=True):
    width: Positive = 40
    heads: Positive = 5
    cross_layers: Positive = 2


class CrossModalTransformer(nn.Module):
    """A target sequence that attends, in every layer, to the same low-level source sequence."""

    def __init__(self, settings: MultSettings) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            TransformerLayer(settings.width, settings.heads, 4 * settings.width, settings.dropout)
            for _ in range(settings.cross_layers)
        )

    def forward(self, target: Tensor, source: Track) -> Tensor:
        # Attention over a source with no rows is attention over padding, so such a source must hold nothing.
        context, bias = source.values * source.present[..., None], key_bias(source.present)
        for layer in self.layers:
            target = layer(target, context, bias)
        return target


class Mult(SentimentModel[MultSettings]):
    settings_type = MultSettings
    published = "0.734 / 0.791 / 85.3"
    presets = presets_with(3e-4, text_shortcut=False)

    def __init__(self, settings: MultSettings, spec: InputSpec, shape: BackboneShape) -> None:
        super().__init__(settings, spec, shape)
        width, heads, dropout, names = settings.width, settings.heads, settings.dropout, ["text", *self.widths]
        require_divisor("heads", heads, width)
        self.project_text = nn.Linear(shape.width, width)
        self.project = nn.ModuleDict(
            {
                name: TrackEncoder(inputs, width, heads, shape.positions, dropout, layers=0)
                for name, inputs in self.widths.items()
            }
        )
        # With words alone, the only source for text is itself.
        self.sources = {target: [name for name in names if name != target] or names for target in names}
        self.cross_modal = nn.ModuleDict(
            {
                f"{source}_to_{target}": CrossModalTransformer(settings)
                for target in names
                for source in self.sources[target]
            }
        )
        joined = width * len(self.sources["text"])
        self.memory = nn.ModuleDict({name: TransformerLayer(joined, heads, 4 * joined, dropout) for name in names})
        self.residual = mlp(joined * len(names), joined * len(names), joined * len(names))
        self.head = LateHead(joined * len(names), shape.width, dropout, settings.text_shortcut)

    def score(self, batch: Batch) -> Tensor:
        words = self.backbone.encode(self.backbone.embed(batch.input_ids), batch.mask)
        tracks = {"text": Track(self.project_text(words), batch.mask)} | {
            name: self.project[name](track) for name, track in batch.tracks.items()
        }
        summaries = []
        for target, (values, present) in tracks.items():
            crossed = [
                self.cross_modal[f"{source}_to_{target}"](values, tracks[source]) for source in self.sources[target]
            ]
            joined = torch.cat(crossed, -1)
            summaries.append(masked_mean(self.memory[target](joined, joined, key_bias(present)), present))
        summary = torch.cat(summaries, -1)
        scores: Tensor = self.head(summary + self.residual(summary), words[:, 0])
        return scores
