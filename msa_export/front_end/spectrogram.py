"""Parakeet's log-mel spectrogram, as operators and in PyTorch.

Hugging Face's own extractor is not used, since in some of the releases that we support it needs librosa.
"""

import numpy as np
import torch
from msgspec import Struct
from torch import Tensor

from msa_export.graph.builder import Builder

_LOG_GUARD, _SPREAD_GUARD = np.float32(2**-24), np.float32(1e-5)


class Spectrogram(Struct, frozen=True):
    """The fields are those of the model's preprocessor_config.json."""

    feature_size: int = 80
    sampling_rate: int = 16_000
    hop_length: int = 160
    n_fft: int = 512
    win_length: int = 400
    preemphasis: float | None = 0.97

    def emit(self, op: Builder, waveform: str) -> str:
        """(samples,) to (time, bands), with each band standardised over time."""
        earlier = op("Pad", op("Slice", waveform, [0], [-1]), [1, 0])
        emphasised = op("Sub", waveform, op("Mul", earlier, np.float32(self.preemphasis or 0)))
        size, hop = self.win_length, self.hop_length
        spectra = torch.fft.rfft(self._window().diag(), self.n_fft)
        # Real parts beside imaginary ones, so that the filters add up their squares.
        kernels = torch.cat([spectra.real, spectra.imag], 1).T[:, None]
        padding = [size // 2, size // 2 - hop]  # windows are centred, and there is one for each whole hop
        spectrum = op("Conv", op("Reshape", emphasised, [1, 1, -1]), kernels, strides=[hop], pads=padding)
        energy = op("MatMul", self._filters().repeat(1, 2), op("Mul", spectrum, spectrum))
        levels = op("Log", op("Add", energy, _LOG_GUARD))

        centred = op("Sub", levels, op("ReduceMean", levels, [2]))
        count = op("Cast", op("Shape", levels, start=2), to=1)
        freedom = op("Max", op("Sub", count, np.float32(1)), np.float32(1))
        spread = op("Sqrt", op("Div", op("ReduceSumSquare", centred, [2]), freedom))
        return op("Transpose", op("Squeeze", op("Div", centred, op("Add", spread, _SPREAD_GUARD)), [0]))

    def of(self, waveform: Tensor) -> Tensor:
        """The same by another way, for checking the graph."""
        emphasised = torch.cat([waveform[:1], waveform[1:] - (self.preemphasis or 0) * waveform[:-1]])
        sizes = self.n_fft, self.hop_length, self.win_length
        spectrum = torch.stft(emphasised, *sizes, self._window(), pad_mode="constant", return_complex=True)[:, :-1]
        levels = (self._filters() @ spectrum.abs().square() + float(_LOG_GUARD)).log().T
        return (levels - levels.mean(0)) / (levels.std(0) + float(_SPREAD_GUARD))

    def _window(self) -> Tensor:
        return torch.hann_window(self.win_length, periodic=False)

    def _filters(self) -> Tensor:
        """(bands, frequencies)"""
        from transformers.audio_utils import mel_filter_bank  # seconds to import

        rate, frequencies = self.sampling_rate, self.n_fft // 2 + 1
        filters = mel_filter_bank(frequencies, self.feature_size, 0, rate / 2, rate, norm="slaney", mel_scale="slaney")
        return torch.tensor(filters.T, dtype=torch.float32)
