"""wav2vec 2.0, from the waveform to letters, arranged so that nearly all its work is int8."""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from msa_export.front_end.frames import Strided, neighbours
from msa_runtime.errors import MsaError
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


class FirstStage(nn.Module):
    """The first convolution, with each channel normalised over time.

    A channel's mean and variance follow from those of the ten samples that it sees, so the normalisation goes
    into the weights, and the largest tensor in the model is written once.
    """

    def __init__(self, stage: Any) -> None:
        super().__init__()
        (self.size,), (self.stride,) = stage.conv.kernel_size, stage.conv.stride
        self.weight, self.norm = nn.Parameter(stage.conv.weight.data[:, 0].T.contiguous()), stage.layer_norm

    def forward(self, waveform: Tensor) -> Tensor:
        samples = neighbours(waveform[None, :, None], self.size, self.stride)[0]
        samples = samples - samples.mean(0)
        variance = (samples.T @ samples @ self.weight * self.weight).sum(0) / samples.shape[0]
        scale = self.norm.weight / (variance.clamp(min=0) + self.norm.eps).sqrt()
        return functional.gelu(samples @ (self.weight * scale) + self.norm.bias)[None]


class Speech(nn.Module):
    def __init__(self, source: Any) -> None:
        super().__init__()
        config, body = source.config, source.wav2vec2
        if config.do_stable_layer_norm or config.feat_extract_norm != "group" or config.conv_bias:
            raise MsaError("The speech model must have the architecture of facebook/wav2vec2-base-960h.")
        stages = body.feature_extractor.conv_layers
        self.convolutions = nn.Sequential(FirstStage(stages[0]), *(Strided(stage.conv) for stage in stages[1:]))
        self.projection, self.norm, self.letters = body.feature_projection, body.encoder.layer_norm, source.lm_head
        self.positions = body.encoder.pos_conv_embed
        nn.utils.parametrize.remove_parametrizations(self.positions.conv, "weight")
        self.layers = nn.ModuleList()
        for theirs in body.encoder.layers:
            layer = TransformerLayer(config.hidden_size, config.num_attention_heads, config.intermediate_size, 0.0)
            for ours, name in _LAYER.items():
                layer.set_submodule(ours, theirs.get_submodule(name))
            self.layers.append(layer)

    def forward(self, waveform: Tensor) -> Tensor:
        """(samples,) at 16 kHz, to each 20 ms frame's log-probabilities of letters."""
        centred = waveform - waveform.mean()
        frames = self.convolutions(centred / ((centred * centred).mean() + 1e-7).sqrt())
        hidden = self.projection(frames)[0]
        hidden = self.norm(hidden + self.positions(hidden))
        no_padding = hidden.new_zeros(1, 1, 1, hidden.shape[1])
        for layer in self.layers:
            hidden = layer(hidden, hidden, no_padding)
        return functional.log_softmax(self.letters(hidden)[0], -1)
