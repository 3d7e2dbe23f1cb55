"""The lower half of Whisper's encoder, from the waveform to voice features, without the padding to 30 seconds."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from msa_export.front_end.frames import Strided, neighbours
from msa_train.layers import Attention

LOUDNESS = 0.05  # every stretch of speech is brought to this level, so that a microphone's gain does not matter


def voice_depth(layers: int) -> int:
    """Later layers keep the words and forget the voice. Chosen by cross-validation over speakers."""
    return layers * 7 // 12


class LogMel(nn.Module):
    def __init__(self, bands: int) -> None:
        from transformers import WhisperFeatureExtractor  # seconds to import, and every `make export` loads this file

        super().__init__()
        recipe = WhisperFeatureExtractor(feature_size=bands)
        self.size, self.hop = recipe.n_fft, recipe.hop_length
        spectra = torch.fft.rfft(torch.hann_window(self.size).diag())
        # Real parts beside imaginary ones, so that the filters add up their squares.
        self.transform = nn.Buffer(torch.cat([spectra.real, spectra.imag], 1))
        self.filters = nn.Buffer(torch.tensor(recipe.mel_filters, dtype=torch.float32).repeat(2, 1))

    def forward(self, waveform: Tensor) -> Tensor:
        centred = waveform - waveform.mean()
        levelled = centred * (LOUDNESS / ((centred * centred).mean() + 1e-12).sqrt())
        padded = functional.pad(levelled[None], (self.size // 2, self.size // 2 - 1), "reflect")
        spectrum = neighbours(padded[..., None], self.size, self.hop) @ self.transform
        bels = (spectrum * spectrum @ self.filters).clamp(min=1e-10).log10()
        return (bels.maximum(bels.max() - 8) + 4) / 4


class Layer(nn.Module):
    """Unlike BERT's, it normalises before each branch."""

    def __init__(self, source: Any) -> None:
        super().__init__()
        theirs = source.self_attn
        self.attention = Attention(theirs.embed_dim, theirs.num_heads)
        self.attention.query, self.attention.key, self.attention.value = theirs.q_proj, theirs.k_proj, theirs.v_proj
        self.attention_norm, self.merge = source.self_attn_layer_norm, theirs.out_proj
        self.feed_forward = nn.Sequential(source.final_layer_norm, source.fc1, nn.GELU(), source.fc2)

    def forward(self, hidden: Tensor) -> Tensor:
        normalised = self.attention_norm(hidden)
        hidden = hidden + self.merge(self.attention(normalised, normalised))
        output: Tensor = hidden + self.feed_forward(hidden)
        return output


class Voice(nn.Module):
    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.log_mel = LogMel(encoder.config.num_mel_bins)
        self.convolutions = nn.Sequential(Strided(encoder.conv1), Strided(encoder.conv2))
        self.positions = encoder.embed_positions.weight
        self.layers = nn.Sequential(*map(Layer, encoder.layers[: voice_depth(len(encoder.layers))]))

    def forward(self, waveform: Tensor) -> Tensor:
        """(samples,) at 16 kHz, up to 30 s, to the features of each 20 ms frame."""
        frames = self.convolutions(self.log_mel(waveform))
        positions = self.positions[torch.arange(frames.shape[1])]
        # Taken out again, so that a word late in a long utterance looks like one early in a short one.
        features: Tensor = (self.layers(frames + positions) - positions)[0]
        return features
