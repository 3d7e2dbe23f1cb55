"""wav2vec 2.0, from the waveform to letters, arranged so that nearly all its work is int8."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from msa_export.front_end.frames import PreNormLayer, Strided, as_linear, first_frames, neighbours
from msa_export.graph.tiles import Tiled
from msa_train.layers import TransformerLayer

_LAYER = {
    "attention.query": "attention.q_proj",
    "attention.key": "attention.k_proj",
    "attention.value": "attention.v_proj",
    "merge": "attention.out_proj",
    "attention_norm": "layer_norm",
    "expand": "feed_forward.intermediate_dense",
    "contract": "feed_forward.output_dense",
    "output_norm": "final_layer_norm",
}
_TILE_FRAMES = 20  # the first stage's output for these is 2.6 MB, and for a whole window 80 MB
_PHASES = 4


def standardised(waveform: Tensor) -> Tensor:
    centred = waveform - waveform.mean()
    return centred / ((centred * centred).mean() + 1e-7).sqrt()


def _normalises_over_time(stages: Any) -> bool:
    """As the base models do. The large ones and XLSR normalise each frame instead, after every stage."""
    return isinstance(stages[0].layer_norm, nn.GroupNorm)


class Stages(nn.Module):
    """One tile of the first stage's input, and that stage's weights, to frames."""

    def __init__(self, stages: Any) -> None:
        super().__init__()
        if _normalises_over_time(stages):
            self.bias, self.norm = stages[0].layer_norm.bias, nn.Identity()
        else:
            bias = stages[0].conv.bias
            self.bias, self.norm = 0.0 if bias is None else bias, stages[0].layer_norm
        self.later = nn.Sequential(*(Strided(stage.conv, getattr(stage, "layer_norm", None)) for stage in stages[1:]))

    def forward(self, tile: Tensor, shared: Tensor) -> Tensor:
        first = functional.gelu(self.norm(tile.reshape(-1, len(shared)) @ shared + self.bias))
        frames: Tensor = self.later(first[None])
        return frames.flatten()


class Convolutions(nn.Module):
    """The waveform to frames.

    Where the first stage normalises each channel over time, a channel's mean and variance follow from those of the ten
    samples that it sees. So the normalisation goes into the weights, and what is left can be done in tiles.
    """

    def __init__(self, stages: Any) -> None:
        super().__init__()
        first = stages[0].conv
        (self.size,), (self.stride,), self.width = first.kernel_size, first.stride, stages[-1].conv.out_channels
        self.weight = nn.Parameter(first.weight.data[:, 0].T.contiguous())
        self.norm = stages[0].layer_norm if _normalises_over_time(stages) else None
        self.span, self.hop = 1, 1  # of a frame, in rows of the first stage
        for stage in stages[1:]:
            self.span, self.hop = (
                self.span + (stage.conv.kernel_size[0] - 1) * self.hop,
                self.hop * stage.conv.stride[0],
            )
        self.tile_rows = self.span + (_TILE_FRAMES - 1) * self.hop
        self.tiled = Tiled(Stages(stages), torch.zeros(self.tile_rows * self.size), self.weight.data)

    def forward(self, waveform: Tensor) -> Tensor:
        samples = neighbours(waveform[None, :, None], self.size, self.stride)[0]
        weight: Tensor = self.weight
        if self.norm is not None:
            samples = samples - samples.mean(0)
            variance = (samples.T @ samples @ weight * weight).sum(0) / samples.shape[0]
            weight = weight * (self.norm.weight / (variance.clamp(min=0) + self.norm.eps).sqrt())
        padded = functional.pad(samples, (0, 0, 0, self.tile_rows - self.span))
        tiles = neighbours(padded[None], self.tile_rows, _TILE_FRAMES * self.hop)[0]
        frames: Tensor = self.tiled(tiles, weight).reshape(1, -1, self.width)
        return first_frames(frames, (samples.shape[0] - self.span) // self.hop + 1)


class Positions(nn.Module):
    """The wide, grouped convolution. A row of each group's input gives several frames, since their windows overlap."""

    def __init__(self, convolution: nn.Conv1d) -> None:
        super().__init__()
        (self.size,), count = convolution.kernel_size, convolution.groups
        assert convolution.bias is not None
        self.groups = nn.ModuleList(
            as_linear(
                torch.cat([functional.pad(kernel, (phase, _PHASES - 1 - phase)) for phase in range(_PHASES)]),
                bias.repeat(_PHASES),
            )
            for kernel, bias in zip(convolution.weight.chunk(count), convolution.bias.chunk(count), strict=True)
        )

    def forward(self, hidden: Tensor) -> Tensor:
        reach = self.size + _PHASES - 1
        padded = functional.pad(hidden, (0, 0, self.size // 2, reach - 1 - self.size // 2))
        parts = [
            group(neighbours(part, reach, _PHASES)).reshape(1, -1, part.shape[2])
            for group, part in zip(self.groups, padded.chunk(len(self.groups), 2), strict=True)
        ]
        return functional.gelu(first_frames(torch.cat(parts, 2), hidden.shape[1]))


def _post_norm_layer(theirs: Any, config: Any) -> TransformerLayer:
    layer = TransformerLayer(config.hidden_size, config.num_attention_heads, config.intermediate_size, 0.0)
    for ours, name in _LAYER.items():
        layer.set_submodule(ours, theirs.get_submodule(name))
    return layer


def _pre_norm_layer(theirs: Any) -> PreNormLayer:
    dense = theirs.feed_forward
    feed_forward = nn.Sequential(theirs.final_layer_norm, dense.intermediate_dense, nn.GELU(), dense.output_dense)
    return PreNormLayer(theirs.layer_norm, theirs.attention, feed_forward)


class Wav2Vec2(nn.Module):
    def __init__(self, source: Any, standardise: bool) -> None:
        super().__init__()
        config, body = source.config, source.wav2vec2
        self.standardise, self.is_pre_norm = standardise, config.do_stable_layer_norm
        self.convolutions = Convolutions(body.feature_extractor.conv_layers)
        self.projection, self.norm, self.letters = body.feature_projection, body.encoder.layer_norm, source.lm_head
        self.positions = Positions(body.encoder.pos_conv_embed.conv)
        self.layers = nn.ModuleList(
            _pre_norm_layer(theirs) if self.is_pre_norm else _post_norm_layer(theirs, config)
            for theirs in body.encoder.layers
        )

    def forward(self, waveform: Tensor) -> Tensor:
        """(samples,) at 16 kHz, to each 20 ms frame's log-probabilities of letters."""
        if self.standardise:
            waveform = standardised(waveform)
        hidden = self.projection(self.convolutions(waveform))[0]
        hidden = hidden + self.positions(hidden)
        if self.is_pre_norm:
            for layer in self.layers:
                hidden = layer(hidden)
            hidden = self.norm(hidden)
        else:
            hidden = self.norm(hidden)
            for layer in self.layers:
                hidden = layer(hidden, hidden)
        return functional.log_softmax(self.letters(hidden)[0], -1)
