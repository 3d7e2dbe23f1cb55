"""The lower half of Whisper's encoder, from the waveform to voice features, without the padding to 30 seconds."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from msa_export.front_end.frames import PreNormLayer, Strided, neighbours
from msa_runtime.media.recipe import VoiceRecipe


class LogMel(nn.Module):
    def __init__(self, bands: int, loudness: float) -> None:
        from transformers import WhisperFeatureExtractor  # seconds to import, and every `make export` loads this file

        super().__init__()
        self.loudness, extractor = loudness, WhisperFeatureExtractor(feature_size=bands)
        self.size, self.hop = extractor.n_fft, extractor.hop_length
        spectra = torch.fft.rfft(torch.hann_window(self.size).diag())
        # Real parts beside imaginary ones, so that the filters add up their squares.
        self.transform = nn.Buffer(torch.cat([spectra.real, spectra.imag], 1))
        self.filters = nn.Buffer(torch.tensor(extractor.mel_filters, dtype=torch.float32).repeat(2, 1))

    def forward(self, waveform: Tensor) -> Tensor:
        centred = waveform - waveform.mean()
        levelled = centred * (self.loudness / ((centred * centred).mean() + 1e-12).sqrt())
        padded = functional.pad(levelled[None], (self.size // 2, self.size // 2 - 1), "reflect")
        spectrum = neighbours(padded[..., None], self.size, self.hop) @ self.transform
        bels = (spectrum * spectrum @ self.filters).clamp(min=1e-10).log10()
        return (bels.maximum(bels.max() - 8) + 4) / 4


def _layer(source: Any) -> PreNormLayer:
    feed_forward = nn.Sequential(source.final_layer_norm, source.fc1, nn.GELU(), source.fc2)
    return PreNormLayer(source.self_attn_layer_norm, source.self_attn, feed_forward)


class Voice(nn.Module):
    def __init__(self, encoder: Any, recipe: VoiceRecipe) -> None:
        super().__init__()
        self.log_mel = LogMel(encoder.config.num_mel_bins, recipe.loudness)
        self.convolutions = nn.Sequential(Strided(encoder.conv1), Strided(encoder.conv2))
        self.positions = encoder.embed_positions.weight
        depth = len(encoder.layers) * 7 // 12 if recipe.layer is None else recipe.layer
        self.layers = nn.Sequential(*map(_layer, encoder.layers[:depth]))

    def forward(self, waveform: Tensor) -> Tensor:
        """(samples,) at 16 kHz, up to 30 s, to the features of each 20 ms frame."""
        frames = self.convolutions(self.log_mel(waveform))
        positions = self.positions[torch.arange(frames.shape[1])]
        # Taken out again, so that a word late in a long utterance looks like one early in a short one.
        features: Tensor = (self.layers(frames + positions) - positions)[0]
        return features
