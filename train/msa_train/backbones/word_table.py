"""The grid of a 4-bit word table: sixteen evenly spaced levels about zero, with a step for each row."""

import torch
from torch import Tensor

TOP_CODE = 15
MIDDLE = TOP_CODE / 2
# Shares of a row's largest value to try as its outermost level. Cutting off a few values makes the rest finer.
_REACHES = (1.0, 0.88, 0.77, 0.67, 0.58, 0.5)


def on_grid(table: Tensor) -> Tensor:
    """The nearest table that export stores exactly under `word_bits=4`."""
    return _values(*codes_and_steps(table))


def codes_and_steps(table: Tensor) -> tuple[Tensor, Tensor]:
    """A code from 0 to 15 for each value, and a float16 step for each row.

    A row's largest value always takes an outermost level, so a table that is on the grid gets its own steps back.
    """
    table = table.detach().float()
    peaks = table.abs().amax(1, keepdim=True)
    candidates = torch.stack([(peaks * reach / MIDDLE).half() for reach in _REACHES])
    errors = torch.stack([(_values(_codes(table, steps), steps) - table).norm(dim=1) for steps in candidates])
    steps = candidates[errors.argmin(0), torch.arange(len(table))]
    return _codes(table, steps).to(torch.uint8), steps


def _codes(table: Tensor, steps: Tensor) -> Tensor:
    return (table / steps.float().clamp(min=1e-12)).add_(MIDDLE).round_().clamp_(0, TOP_CODE)


def _values(codes: Tensor, steps: Tensor) -> Tensor:
    return (codes - MIDDLE) * steps.float()
