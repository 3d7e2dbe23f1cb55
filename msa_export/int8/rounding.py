"""Rounding weights to int8 so that little error reaches the output, and no processor can saturate."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

# x86 without VNNI adds two neighbouring products of an activation (to 255) and a weight in 16 bits: 255 × 128 fits.
PAIR_LIMIT = 128
_BLOCK = 64
_DAMPING = 0.05
_COLUMN_PARTS = 4
_GRADIENT_DAMPING = 0.2  # more, since the gradients are a small sample


def can_saturate(weights: NDArray[np.int8]) -> bool:
    """Whether any activations could overflow the sum of two neighbouring products. Weights are (inputs, outputs)."""
    return bool(_largest_pairs(torch.tensor(weights, dtype=torch.float32)).max() > PAIR_LIMIT)


def column_steps(weights: Tensor) -> Tensor:
    """Scaling by the largest pair, not by twice the largest weight, keeps nearly all eight bits."""
    return (_largest_pairs(weights) / (PAIR_LIMIT - 1)).clamp(min=1e-12)


def round_weights(weights: Tensor, covariance: Tensor, gradients: Tensor) -> tuple[Tensor, Tensor]:
    """Whole numbers and a step for each column, for (inputs, outputs) weights whose inputs have this covariance.

    `gradients` are rows like the score's gradient at the outputs. The columns are rounded in a few parts, and those
    still to come cancel a part's error along such rows. A score is one number, so few directions matter to it.
    """
    steps = column_steps(weights)
    damping = _DAMPING * covariance.diagonal() + 1e-4 * covariance.diagonal().mean() + 1e-12
    factor = torch.linalg.cholesky((covariance + damping.diag()).flip(0, 1).double()).flip(0, 1)
    carry = (factor / factor.diagonal()).float().numpy()

    pulls = gradients * steps
    order = pulls.norm(dim=0).argsort(descending=True)  # the last part's error stays, so it has what matters least
    remaining, pulls, parts = (weights / steps)[:, order], pulls[:, order], []
    width = -(-len(steps) // _COLUMN_PARTS)
    while remaining.shape[1]:
        part, remaining = remaining[:, :width].contiguous(), remaining[:, width:]
        parts.append(_round_rows(part.numpy(), carry))
        if remaining.shape[1]:
            remaining += (part - parts[-1]) @ _stand_ins(pulls[:, :width], pulls[:, width:])
        pulls = pulls[:, width:]
    return torch.cat(parts, 1).to(torch.int8)[:, order.argsort()], steps


def _round_rows(exact: NDArray[np.float32], carry: NDArray[np.float32]) -> Tensor:
    """Rows are rounded in turn, and each one's error is made up for by the rows still to come, as far as their inputs
    move together: `carry[i, j]` is how much of row i's error row j takes on. This is GPTQ (Frantar et al., 2023).
    """
    rounded, errors = np.empty_like(exact), np.empty_like(exact)
    for start in range(0, len(exact), _BLOCK):
        stop = min(start + _BLOCK, len(exact))
        targets = exact[start:stop] + carry[:start, start:stop].T @ errors[:start]
        for row in range(start, stop):
            target = np.rint(targets[row - start] + carry[start:row, row] @ errors[start:row])
            if row % 2:
                partner = rounded[row - 1]
                target = np.minimum(np.maximum(target, -PAIR_LIMIT - partner), PAIR_LIMIT - partner)
            rounded[row] = np.minimum(np.maximum(target, -PAIR_LIMIT), 127)
            errors[row] = exact[row] - rounded[row]
    return torch.from_numpy(rounded)


def _stand_ins(done: Tensor, later: Tensor) -> Tensor:
    """(done, later): the mix of later columns that moves the score as each done column does, by ridge regression."""
    sizes = later.norm(dim=0).clamp(min=1e-18)
    unit = later / sizes
    ridge = unit @ unit.T + _GRADIENT_DAMPING * torch.eye(len(unit))
    mix: Tensor = torch.linalg.solve(ridge, done).T @ unit / sizes
    return mix


def _largest_pairs(weights: Tensor) -> Tensor:
    pairs = torch.nn.functional.pad(weights, (0, 0, 0, len(weights) % 2)).unflatten(0, (-1, 2))
    # Activations are unsigned, so weights of opposite sign cannot add up.
    return torch.maximum(pairs.clamp(min=0).sum(1), -pairs.clamp(max=0).sum(1)).amax(0)
