"""The ways worth trying to code a layer's input, given what calibration saw of it."""

from dataclasses import replace

import torch
from torch import Tensor

from msa_export.graph.int8_layers import CENTRED, Coding
from msa_export.int8.calibrate import InputStatistics
from msa_export.int8.rounding import column_steps

_HEADROOM = 1.1  # for inputs beyond the calibration range
_TWO_BYTE_HEADROOM = 4.0
_GELU_FLOOR = 0.17  # GELU gives nothing below minus this
_GELU_ZERO_POINT = 16
_LOUD = 8  # RoBERTa has up to four channels with twenty times the usual range
# An error in the weights is the same for every token, so it adds up where the inputs' errors cancel.
_WEIGHT_EMPHASIS = 1.5
_SAMPLED_COLUMNS = 128  # enough to compare one smoothing with another


class Codings:
    """`usual` suits most layers. `all` has one that is faster, and slower ones that are finer."""

    def __init__(self, weights: Tensor, seen: InputStatistics, gradients: Tensor) -> None:
        sample = slice(None, None, max(1, weights.shape[1] // _SAMPLED_COLUMNS))
        # A column counts by how much it moves the score.
        self._weights = (weights[:, sample] * gradients[:, sample].norm(dim=0)).contiguous()
        self._variance = seen.variance
        one_sided = bool(seen.low.min() >= -_GELU_FLOOR)
        zero_point = _GELU_ZERO_POINT if one_sided else CENTRED
        reach = torch.maximum(seen.high / (255 - zero_point), -seen.low / zero_point) * _HEADROOM
        reach = reach.clamp(min=max(0.1 * reach.median().item(), 1e-6))

        self.usual = self._balanced(reach, zero_point)
        self.all = [Coding(zero_point, reach.max().item()), self.usual]
        if one_sided:
            # After GELU the large channels differ from token to token, so smoothing would gain little.
            self.all.append(Coding(zero_point, _GELU_FLOOR / zero_point, per_token=True))
        else:
            self.all.append(replace(self.usual, step=1e-6, per_token=True))
        if len(reach) > _LOUD:
            loud = reach.topk(_LOUD).indices
            quiet = self._balanced(reach, zero_point, loud)
            finest = self._balanced(reach, zero_point, loud, input_emphasis=0)
            self.all += [quiet] if one_sided else [quiet, replace(quiet, step=1e-6, per_token=True)]
            self.all.append(replace(finest, step=_TWO_BYTE_HEADROOM, two_bytes=True))

    def weight_noise(self, coding: Coding) -> float:
        """In proportion to the mean square that rounding the weights adds to the score."""
        spread = self._variance if coding.smoothing is None else self._variance * coding.smoothing**2
        steps = column_steps(self._weights * coding.undoing[:, None])
        # The mean step, where a sum of squares would be ruled by a few coarse columns, whose error the others cancel.
        return float(spread.sum() * steps.mean() ** 2 * len(steps))

    def _balanced(
        self, reach: Tensor, zero_point: int, loud: Tensor | None = None, input_emphasis: float = 1
    ) -> Coding:
        """A step for each input channel, at least its `reach`.

        Fine steps for the quiet channels make the loud channels' weights large, and so every weight's step coarse
        (SmoothQuant, Xiao et al., 2023). This takes the balance with the least rounding noise in the score.
        """
        kept = torch.ones_like(reach) if loud is None else torch.ones_like(reach).index_fill(0, loud, 0)
        row_squares = self._weights.square().sum(1)

        def noise(coding: Coding) -> float:
            input_noise = float(row_squares @ coding.undoing**2)
            return input_emphasis * input_noise + _WEIGHT_EMPHASIS * self.weight_noise(coding)

        floors = (reach * kept).max() * 0.8 ** torch.arange(16)
        return min((Coding(zero_point, 1.0, kept / reach.maximum(floor), loud=loud) for floor in floors), key=noise)
