"""What a model's layers see on real training rows, and how much an error in each would move the score."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from msa_export.graph.int8_layers import Int8Layer

Batches = Sequence[dict[str, Tensor]]


@dataclass
class InputStatistics:
    """Running statistics of the tokens that enter a linear layer."""

    count: int
    low: Tensor
    high: Tensor
    origin: Tensor  # sums are taken from near the mean, or rounding would swamp a steady channel's variance
    total: Tensor
    products: Tensor

    @classmethod
    def around(cls, origin: Tensor) -> "InputStatistics":
        return cls(0, origin, origin, origin, torch.zeros_like(origin), torch.zeros(len(origin), len(origin)))

    def add(self, rows: Tensor) -> None:
        self.count += len(rows)
        self.low, self.high = self.low.minimum(rows.amin(0)), self.high.maximum(rows.amax(0))
        rows = rows - self.origin
        self.total += rows.sum(0)
        self.products.addmm_(rows.T, rows)

    @property
    def mean(self) -> Tensor:
        return self.origin + self.total / self.count

    @property
    def covariance(self) -> Tensor:
        return (self.products - self.total.outer(self.total) / self.count) / self.count


def input_statistics(model: nn.Module, layers: Mapping[str, nn.Linear], batches: Batches) -> dict[str, InputStatistics]:
    """Layers that read the same tensor, such as query, key and value, get the same object."""
    statistics: dict[str, InputStatistics] = {}
    counted: list[tuple[Tensor, InputStatistics]] = []

    def observe(name: str, inputs: Tensor, output: Tensor) -> None:
        if counted and counted[-1][0] is inputs:
            statistics.setdefault(name, counted[-1][1])
            return
        if name not in statistics:
            statistics[name] = InputStatistics.around(inputs.flatten(0, -2).mean(0))
        statistics[name].add(inputs.flatten(0, -2))
        counted[:] = [(inputs, statistics[name])]

    with _watching(layers, observe), torch.no_grad():
        for batch in batches:
            model(batch)
    return statistics


def score_errors(
    model: nn.Module, forms: Mapping[str, Sequence[Int8Layer]], batches: Batches
) -> dict[str, list[float]]:
    """For each layer and form, the mean square of the change in score if that layer alone took that form.

    To first order the change is the layer's error times the score's gradient there, so one backward pass ranks all.
    """
    layers = {name: model.get_submodule(name) for name in forms}
    changes: dict[str, Tensor] = {}
    squares: dict[str, Tensor] = defaultdict(lambda: torch.zeros(()))

    def observe(name: str, inputs: Tensor, output: Tensor) -> None:
        def weigh(gradient: Tensor) -> None:
            errors = torch.stack([form.simulate(inputs.detach()) - output.detach() for form in forms[name]])
            changes[name] = changes.get(name, 0) + (errors * gradient).flatten(2).sum(2)

        output.requires_grad_().register_hook(weigh)

    with _watching(layers, observe):
        for batch in batches:
            model(batch).sum().backward()
            for name in list(changes):
                squares[name] = squares[name] + changes.pop(name).square().sum(1)
    count = sum(len(batch["input_ids"]) for batch in batches)
    return {name: (squares[name] / count).expand(len(forms[name])).tolist() for name in forms}


@contextmanager
def _watching(layers: Mapping[str, nn.Module], observe: Callable[[str, Tensor, Tensor], None]) -> Iterator[None]:
    def hook(name: str, module: nn.Module, arguments: tuple[Any, ...], output: Tensor) -> None:
        observe(name, arguments[0], output)

    with ExitStack() as hooks:
        for name, layer in layers.items():
            hooks.enter_context(layer.register_forward_hook(partial(hook, name)))
        yield
