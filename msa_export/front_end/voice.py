"""The lower half of Whisper's encoder, from the waveform to voice features, without the padding to 30 seconds."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from msa_export.front_end.frames import PreNormLayer, Strided, neighbours
from msa_runtime.media.recipe import VoiceRecipe
from msa_runtime.media.voice import FRAME

# Stored bundles depend on all of these; other values need a new field in the recipe.
_MARGIN = 4  # frames that are kept on either side of speech
_SILENT_POWER = 1e-10  # −100 dBFS
_PADDING, _QUIETEST, _SURELY_SPEECH = 1e-8, 1e-3, 0.03  # shares of the loudest frame's power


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
        self.joined = min(recipe.joined, depth)
        self.width = self.joined * encoder.config.hidden_size

    def forward(self, waveform: Tensor) -> Tensor:
        """(samples,) at 16 kHz, up to 30 s, to the features of each 20 ms frame."""
        return self.encode(self.convolutions(self.log_mel(waveform)))[0]

    def encode(self, frames: Tensor) -> Tensor:
        positions = self.positions[torch.arange(frames.shape[1])]
        hidden, outputs = frames + positions, []
        for layer in self.layers:
            hidden = layer(hidden)
            # Taken out again, so that a word late in a long utterance looks like one early in a short one.
            outputs.append(hidden - positions)
        return torch.cat(outputs[-self.joined :], 2)


class UtteranceVoice(nn.Module):
    """One row from an utterance's samples alone. It holds every rule, so that an app has none to write.

    The layers answer to positions as well as to sound. So they hear windows of one length, or a row would tell more
    about how long the speech was than about the voice.
    """

    def __init__(self, encoder: Any, recipe: VoiceRecipe) -> None:
        super().__init__()
        self.voice, self.window = Voice(encoder, recipe), recipe.window
        self.voice.positions = nn.Parameter(self.voice.positions[: self.window].clone())
        self.most_windows, self.width = max(1, recipe.longest_stretch // recipe.window), self.voice.width

    def forward(self, waveform: Tensor) -> Tensor:
        """(samples,) at 16 kHz, of any length, to (width,). Silence gives NaN, which models read as missing."""
        padded = functional.pad(waveform, (0, FRAME))
        frames = neighbours(padded[None, :, None], FRAME, FRAME)[0]
        power = frames.var(1, correction=0)
        speech = frames.index_select(0, self._in_windows(_speech_frames(power))).flatten()
        embedded = self.voice.convolutions(self.voice.log_mel(speech))
        row = self.voice.encode(embedded.reshape(-1, self.window, embedded.shape[2])).mean((0, 1))
        return torch.where(power.sum() > _SILENT_POWER * power.shape[0], row, torch.nan)

    def _in_windows(self, places: Tensor) -> Tensor:
        """Evenly spaced from the first frame to the last. Speech that is shorter than a window is repeated."""
        count = places.shape[0]
        windows = torch.sym_min(torch.sym_max(count - 1, 0) // self.window + 1, self.most_windows)
        last_start, gaps = torch.sym_max(count - self.window, 0), torch.sym_max(windows - 1, 1)
        starts = torch.arange(windows).mul(last_start).floor_divide(gaps)
        order = (starts[:, None] + torch.arange(self.window)).flatten()
        return places.index_select(0, order % torch.full_like(order, count))


def _speech_frames(power: Tensor) -> Tensor:
    """The places of the frames that are near one above both the background and a share of the loudest."""
    nearby = functional.max_pool1d(power[None, None], 2 * _MARGIN + 1, 1, _MARGIN)[0, 0]
    loudest = power.max()
    # Digital silence, such as padding, says nothing about the background.
    background = torch.where(nearby > _QUIETEST * loudest, nearby, loudest).min()
    threshold = (2 * background).minimum(_SURELY_SPEECH * loudest)
    # Written so that samples which are not numbers are kept, and give a row of NaN.
    return (~((nearby < threshold) | (power < _PADDING * loudest))).nonzero()[:, 0]
