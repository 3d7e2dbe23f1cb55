"""Choosing each layer's int8 form: the fastest set of forms whose predicted drift fits a budget."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch import Tensor, nn

from msa_export.graph.int8_layers import Int8Layer
from msa_export.graph.tables import Int4Table, Int8Table
from msa_export.int8.calibrate import Batches, Effects, Names, gradient_samples, input_statistics, score_errors
from msa_export.int8.group import Group
from msa_train.models.base import SentimentModel

_LEAST_WEIGHTS = 8192  # smaller layers take no time, and stay in float
_MOST_INPUTS = 8192  # rounding needs the covariance of a layer's inputs, so wider ones stay in float too
_GRADIENT_STRIDE = 4  # a few directions hold most of the gradient, so one batch in this many shows them

_Tables = list[Int4Table | Int8Table]


@dataclass(frozen=True)
class _Option:
    """One way to compute a table, or a group of layers that read the same tensor."""

    names: Names
    forms: Callable[[], Mapping[str, Int8Layer]]  # called only once it is chosen. No forms means float.
    cost: float
    error: float  # the mean square that it adds to a score
    is_wide: bool = False  # it has more than eight bits for an input


class Quantiser:
    def __init__(
        self,
        model: SentimentModel[Any],
        layers: Mapping[str, Any],
        fitting: Batches,
        checking: Batches,
        smoothed_for_free: Collection[str] = (),
    ) -> None:
        large = {
            name: layer
            for name, layer in layers.items()
            if hasattr(layer, "weight") and layer.weight.numel() >= _LEAST_WEIGHTS
        }
        compact = model.reads_text and model.settings.word_bits == 4
        linears = {name: layer for name, layer in large.items() if isinstance(layer, nn.Linear)}
        too_wide = [name for name, layer in linears.items() if layer.in_features > _MOST_INPUTS]
        groups = _groups(model, {name: layer for name, layer in linears.items() if name not in too_wide}, fitting)
        tables = {name: _tables(layer, compact) for name, layer in large.items() if isinstance(layer, nn.Embedding)}
        effects: dict[Names, Effects] = {names: group.effects for names, group in groups.items()}
        effects |= {(name,): partial(_table_effects, large[name], forms) for name, forms in tables.items()}
        errors = score_errors(model, effects, checking)

        tables = {name: forms for name, forms in tables.items() if (name,) in errors}  # others are only read whole
        self.layers = [name for names in effects if names in errors for name in names] + too_wide
        self._options = [
            _group_options(names, group, errors[names], names[0] in smoothed_for_free)
            for names, group in groups.items()
        ]
        # A finer table is no slower, only larger, so it is priced to be the last resort.
        dear = 10 * max((group.cost(None) for group in groups.values()), default=1.0)
        self._options += [_table_options(name, forms, errors[name,], dear) for name, forms in tables.items()]
        # Beside a 4-bit word table, positions in float would be a tenth of the graph.
        positions = getattr(model.backbone, "positions", None) if compact else None
        self._always = {} if positions is None else {"backbone.positions": Int8Table.of(positions)}

    def plan(self, drift: float) -> dict[str, Int8Layer]:
        """Forms for a predicted mean drift of at most `drift`. The layers left out stay in float."""
        return {name: form for option in self._chosen(drift) for name, form in option.forms().items()} | self._always

    def fragile_layers(self, drift: float) -> list[str]:
        """Those for which eight bits are too few at this drift."""
        return [name for option in self._chosen(drift) if option.is_wide for name in option.names]

    def _chosen(self, drift: float) -> list[_Option]:
        allowed = drift**2 * math.pi / 2  # a normal error's mean square, given its mean size
        chosen = [min(options, key=lambda option: (option.cost, option.error)) for options in self._options]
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
        return chosen


def _groups(model: nn.Module, linears: Mapping[str, nn.Linear], batches: Batches) -> dict[Names, Group]:
    statistics = input_statistics(model, linears, batches)
    readers: dict[int, Names] = defaultdict(tuple)
    for name, seen in statistics.items():
        readers[id(seen)] += (name,)
    return {
        names: Group({name: linears[name] for name in names}, statistics[names[0]], gradients)
        for names, gradients in gradient_samples(model, readers.values(), batches[::_GRADIENT_STRIDE]).items()
    }


def _group_options(names: Names, group: Group, measured: list[float], smoothed_for_free: bool) -> list[_Option]:
    coded = [
        _Option(names, partial(group.forms, coding), group.cost(coding, smoothed_for_free), error, coding.two_bytes)
        for coding, error in group.errors(measured).items()
    ]
    return [*coded, _Option(names, dict, group.cost(None), 0.0, is_wide=True)]


def _tables(table: nn.Embedding, compact: bool) -> _Tables:
    smallest = [Int4Table.of(table.weight)] if compact and table.embedding_dim % 2 == 0 else []
    return [*smallest, Int8Table.of(table.weight)]


def _table_effects(table: nn.Embedding, forms: _Tables, ids: Tensor, gradient: Tensor) -> list[Tensor]:
    return [(form.simulate(ids) - table.weight[ids]) * gradient for form in forms]


def _table_options(name: str, forms: _Tables, errors: list[float], dear: float) -> list[_Option]:
    small = [_Option((name,), {name: form}.copy, dear * place, errors[place]) for place, form in enumerate(forms)]
    return [*small, _Option((name,), dict, dear * len(forms), 0.0, is_wide=True)]
