"""Choosing each layer's int8 form: the fastest set of forms whose predicted drift fits a budget."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from msa_export.graph.int8_layers import Int8Layer, Int8Linear
from msa_export.graph.tables import Int4Table, Int8Table
from msa_export.int8.calibrate import Batches, InputStatistics, input_statistics, score_errors
from msa_export.int8.rounding import column_steps, round_weights
from msa_train.models.base import SentimentModel

_LEAST_WEIGHTS = 8192  # smaller layers take no time, and stay in float
_HEADROOM = 1.1  # for inputs beyond the calibration range
_GELU_FLOOR = 0.17  # GELU gives nothing below minus this
_GELU_ZERO_POINT = 16
# Costs, in the time of one int8 multiply-add: a pass over a float, and a float multiply-add.
_PASS_COST, _FLOAT_COST = 55, 4


@dataclass(frozen=True)
class _Option:
    """One way to compute a group of layers that read the same tensor. No forms means float."""

    forms: dict[str, Int8Layer]
    cost: float
    error: float  # the mean square that it adds to a score


class Quantiser:
    def __init__(
        self, model: SentimentModel[Any], layers: Mapping[str, Any], fitting: Batches, checking: Batches
    ) -> None:
        large = {
            name: layer
            for name, layer in layers.items()
            if hasattr(layer, "weight") and layer.weight.numel() >= _LEAST_WEIGHTS
        }
        linears = {name: layer for name, layer in large.items() if isinstance(layer, nn.Linear)}
        statistics = input_statistics(model, linears, fitting)
        readers = defaultdict(list)
        for name, seen in statistics.items():
            readers[id(seen)].append(name)

        groups: list[tuple[list[str], list[float]]] = []
        forms: dict[str, list[Any]] = {}
        for names in readers.values():
            seen = statistics[names[0]]
            forms |= _linear_forms({name: linears[name] for name in names}, seen)
            inputs, outputs = len(seen.low), sum(linears[name].out_features for name in names)
            costs = [_PASS_COST * inputs, _PASS_COST * (inputs + 2 * outputs), (_FLOAT_COST - 1) * inputs * outputs]
            groups.append((names, [cost * seen.count for cost in costs]))
        compact = model.reads_text and model.settings.word_bits == 4
        # A finer table is no slower, only larger, so it is priced to be the last resort.
        dear = 10 * max((costs[-1] for _, costs in groups), default=1.0)
        for name, table in large.items():
            if isinstance(table, nn.Embedding):
                forms[name] = [Int4Table.of(table.weight)] if compact and table.embedding_dim % 2 == 0 else []
                forms[name].append(Int8Table.of(table.weight))
                groups.append(([name], [dear * place for place in range(len(forms[name]) + 1)]))
        # Beside a 4-bit word table, positions in float would be a tenth of the graph.
        self._always = {"backbone.positions": Int8Table.of(model.backbone.positions)} if compact else {}

        errors = score_errors(model, forms, checking) if forms else {}
        self.layers = list(forms)
        self._options = [
            [
                _Option({name: forms[name][index] for name in names}, cost, sum(errors[name][index] for name in names))
                for index, cost in enumerate(costs[:-1])
            ]
            + [_Option({}, costs[-1], 0.0)]
            for names, costs in groups
        ]

    def plan(self, drift: float) -> dict[str, Int8Layer]:
        """Forms for a predicted mean drift of at most `drift`. The layers left out stay in float."""
        allowed = drift**2 * math.pi / 2  # a normal error's mean square, given its mean size
        chosen = [options[0] for options in self._options]
        while sum(option.error for option in chosen) > allowed:
            _, group, better = max(
                (
                    ((now.error - option.error) / max(option.cost - now.cost, 1), group, option)
                    for group, now in enumerate(chosen)
                    for option in self._options[group]
                    if option.error < now.error
                ),
                key=lambda upgrade: upgrade[0],
            )
            chosen[group] = better
        return {name: form for option in chosen for name, form in option.forms.items()} | self._always


def _linear_forms(layers: Mapping[str, nn.Linear], seen: InputStatistics) -> dict[str, list[Int8Linear]]:
    """For each layer, a form with the input's step fixed, and a slower, finer one with a step for each token."""
    weights = torch.cat([layer.weight for layer in layers.values()]).T
    bias = torch.cat(
        [torch.zeros(layer.out_features) if layer.bias is None else layer.bias for layer in layers.values()]
    )
    covariance = seen.covariance
    one_sided = bool(seen.low.min() >= -_GELU_FLOOR)
    zero_point = _GELU_ZERO_POINT if one_sided else 128
    reach = torch.maximum(seen.high / (255 - zero_point), -seen.low / zero_point) * _HEADROOM
    reach = reach.clamp(min=max(0.1 * reach.median().item(), 1e-6))
    smoothing = 1 / _channel_steps(reach, weights, covariance.diagonal())

    def rounded(factors: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        scale = torch.ones(len(weights)) if factors is None else factors
        levels, steps = round_weights(weights / scale[:, None], covariance * scale * scale[:, None])
        # What rounding does to the mean input goes into the bias.
        return levels, steps, bias + seen.mean @ (weights - levels * steps * scale[:, None])

    smoothed = rounded(smoothing)
    # After GELU the large channels differ from token to token, so smoothing would cost a pass and gain little.
    per_token = (rounded(None), None, _GELU_FLOOR / zero_point) if one_sided else (smoothed, smoothing, 1e-6)
    forms: dict[str, list[Int8Linear]] = {name: [] for name in layers}
    widths = [layer.out_features for layer in layers.values()]
    for parts, factors, least_step in ((smoothed, smoothing, None), per_token):
        for name, *columns in zip(layers, *(part.split(widths, -1) for part in parts), strict=True):
            forms[name].append(Int8Linear(columns[0], columns[1], columns[2], factors, zero_point, least_step))
    return forms


def _channel_steps(reach: Tensor, weights: Tensor, variance: Tensor) -> Tensor:
    """A step for each input channel, at least its `reach`.

    Fine steps for the quiet channels make the loud channels' weights large, and so every weight's step coarse
    (SmoothQuant, Xiao et al., 2023). This takes the balance with the least rounding noise at the output.
    """

    def noise(steps: Tensor) -> float:
        scaled = weights * steps[:, None]
        return float(scaled.square().sum() + (variance / steps**2).sum() * column_steps(scaled).square().sum() / 2)

    floors = reach.max() * 0.8 ** torch.arange(16)
    return min((reach.maximum(floor) for floor in floors), key=noise)
