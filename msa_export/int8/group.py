"""Linear layers that read the same tensor, and so share its coding: their errors, their costs and their forms."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache

import torch
from torch import Tensor, nn

from msa_export.graph.int8_layers import Coding, Int8Linear
from msa_export.int8.calibrate import InputStatistics
from msa_export.int8.codings import Codings
from msa_export.int8.rounding import round_weights

# Costs, in the time of one int8 multiply-add: a pass over a float, and a float multiply-add. The second takes
# four times as long, and counts for more because its weight is also four times the size.
_PASS_COST, _FLOAT_COST = 55, 12


class Group:
    def __init__(self, layers: Mapping[str, nn.Linear], seen: InputStatistics, gradients: Tensor) -> None:
        self._layers, self._seen, self._gradients = layers, seen, gradients
        self._widths = [layer.out_features for layer in layers.values()]
        self.codings = Codings(self._weights(), seen, gradients)
        self.forms = cache(self._forms)

    def effects(self, inputs: Tensor, gradient: Tensor) -> Iterator[Tensor]:
        """Of the weights as rounded for the usual coding, and then of each coding of the inputs."""
        usual, forms = self.codings.usual, self.forms(self.codings.usual).values()
        pull, rounded_pull = torch.zeros_like(inputs), torch.zeros_like(inputs)
        for layer, form, part in zip(self._layers.values(), forms, gradient.split(self._widths, -1), strict=True):
            pull += part @ layer.weight
            rounded_pull += (part * form.steps) @ form.weights.float().T
        yield (rounded_pull / usual.undoing - pull) * (inputs - self._seen.mean)
        for coding in self.codings.all:
            yield coding.error(inputs).mul_(pull)

    def errors(self, measured: Sequence[float]) -> dict[Coding, float]:
        """From the mean squares of `effects`. Rounding is slow, so other codings' weights are judged by proportion."""
        codings, (of_weights, *of_inputs) = self.codings, measured
        per_noise = of_weights / codings.weight_noise(codings.usual) if of_weights else 0
        return {
            coding: error + per_noise * codings.weight_noise(coding)
            for coding, error in zip(codings.all, of_inputs, strict=True)
        }

    def cost(self, coding: Coding | None, smoothed_for_free: bool = False) -> float:
        """Beyond that of the plainest int8 product. No coding means float."""
        inputs, outputs = len(self._seen.low), sum(self._widths)
        if coding is None:
            return (_FLOAT_COST - 1) * inputs * outputs * self._seen.count
        passes = 0 if coding.smoothing is None or (smoothed_for_free and coding.loud is None) else inputs
        passes += coding.per_token * (inputs + 2 * outputs)
        passes += (coding.loud is not None) * 2 * outputs
        passes += coding.two_bytes * (3 * inputs + outputs)
        return (_PASS_COST * passes + coding.two_bytes * inputs * outputs) * self._seen.count

    def _weights(self) -> Tensor:
        return torch.cat([layer.weight for layer in self._layers.values()]).T

    def _forms(self, coding: Coding) -> dict[str, Int8Linear]:
        weights, layers = self._weights(), self._layers.values()
        factors = torch.ones(len(weights)) if coding.smoothing is None else coding.smoothing
        smoothed = weights * coding.undoing[:, None]
        levels, steps = round_weights(smoothed, self._seen.covariance * factors * factors[:, None], self._gradients)
        bias = torch.cat([torch.zeros(layer.out_features) if layer.bias is None else layer.bias for layer in layers])
        # What rounding does to the mean input goes into the bias.
        bias = bias + (self._seen.mean * factors) @ (smoothed - levels * steps)
        forms, start = {}, 0
        for name, width in zip(self._layers, self._widths, strict=True):
            columns = slice(start, start + width)
            loud_weights = None if coding.loud is None else weights[coding.loud, columns]
            forms[name] = Int8Linear(levels[:, columns], steps[columns], bias[columns], coding, loud_weights)
            start += width
        return forms
