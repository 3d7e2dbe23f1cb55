"""What a model's layers see on real training rows, and how much an error in each would move the score."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

Batches = Sequence[dict[str, Tensor]]
Names = tuple[str, ...]  # of layers that read the same tensor
# From their input and the score's gradient at their outputs: for each kind of error, the terms that it adds to scores.
Effects = Callable[[Tensor, Tensor], Iterable[Tensor]]

_GRADIENT_ROWS = 512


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
    def around(cls, origin: Tensor) -> InputStatistics:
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
    def variance(self) -> Tensor:
        return (self.products.diagonal() - self.total**2 / self.count) / self.count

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


def gradient_samples(model: nn.Module, groups: Collection[Names], batches: Batches) -> dict[Names, Tensor]:
    """For each group, rows that point the ways in which an error at its outputs moves the score.

    A row is a sum of tokens' gradients with random signs, which keeps their covariance in a fixed space.
    """
    samples: dict[Names, Tensor] = {}
    generator = torch.Generator().manual_seed(0)
    for batch in batches:
        for names, _, gradient in _gradients(model, groups, batch):
            rows = gradient.flatten(0, -2)
            places, signs = (torch.randint(high, (len(rows),), generator=generator) for high in (_GRADIENT_ROWS, 2))
            # The root keeps a few tokens with steep gradients from drowning the rest.
            factors = (2 * signs - 1) / rows.norm(dim=1).sqrt().clamp(min=1e-9)
            if names not in samples:
                samples[names] = torch.zeros(_GRADIENT_ROWS, rows.shape[1])
            samples[names].index_add_(0, places, rows * factors[:, None])
    return samples


def score_errors(model: nn.Module, effects: Mapping[Names, Effects], batches: Batches) -> dict[Names, list[float]]:
    """For each group and kind of error, the mean square of the change in score if that were the only one.

    To first order the change is the error times the score's gradient there, so one backward pass ranks all.
    """
    squares: dict[Names, Tensor] = {}
    for batch in batches:
        changes: dict[Names, Tensor] = {}
        for names, inputs, gradient in _gradients(model, effects, batch):
            by_utterance = [terms.flatten(1).sum(1) for terms in effects[names](inputs, gradient)]
            # Positions are one row for the whole batch, and its change is the sum of all the utterances' changes.
            sharing = len(batch["input_ids"]) if len(inputs) == 1 else 1
            change = (torch.stack(by_utterance) / sharing**0.5).repeat(1, sharing)
            changes[names] = changes.get(names, 0) + change
        for names, change in changes.items():
            squares[names] = squares.get(names, 0) + change.square().sum(1)
    count = sum(len(batch["input_ids"]) for batch in batches)
    return {names: (total / count).tolist() for names, total in squares.items()}


def _gradients(
    model: nn.Module, groups: Collection[Names], batch: dict[str, Tensor]
) -> Iterator[tuple[Names, Tensor, Tensor]]:
    """Each call of a group that the scores depend on: its input, and their gradient at its outputs, side by side."""
    calls: dict[str, list[tuple[Tensor, Tensor]]] = defaultdict(list)

    def await_gradient(name: str, inputs: Tensor, output: Tensor) -> None:
        output.requires_grad_().register_hook(lambda gradient: calls[name].append((inputs, gradient)))

    if groups:
        with _watching({name: model.get_submodule(name) for names in groups for name in names}, await_gradient):
            model(batch).sum().backward()
    for names in groups:
        members = [calls.pop(name, []) for name in names]
        if all(members):
            for inputs in {id(read): read for member in members for read, _ in member}.values():
                yield names, inputs.detach(), torch.cat([_gradient_for(inputs, member) for member in members], -1)


def _gradient_for(inputs: Tensor, calls: Sequence[tuple[Tensor, Tensor]]) -> Tensor:
    """Zero for a layer that never read them: DeBERTa's positions go through its query and key, but not its value."""
    if gradients := [gradient for read, gradient in calls if read is inputs]:
        return sum(gradients[1:], gradients[0])
    return inputs.new_zeros(*inputs.shape[:-1], calls[0][1].shape[-1])


@contextmanager
def _watching(layers: Mapping[str, nn.Module], observe: Callable[[str, Tensor, Tensor], None]) -> Iterator[None]:
    def hook(name: str, module: nn.Module, arguments: tuple[Any, ...], output: Tensor) -> None:
        observe(name, arguments[0], output)

    with ExitStack() as hooks:
        for name, layer in layers.items():
            hooks.enter_context(layer.register_forward_hook(partial(hook, name)))
        yield
