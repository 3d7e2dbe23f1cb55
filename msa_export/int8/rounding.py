"""Rounding weights to int8 so that little error reaches the output, and no processor can saturate."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

# x86 without VNNI adds two neighbouring products of an activation (to 255) and a weight in 16 bits: 255 × 128 fits.
PAIR_LIMIT = 128
_BLOCK = 64
_DAMPING = 0.05


def can_saturate(weights: NDArray[np.int8]) -> bool:
    """Whether any activations could overflow the sum of two neighbouring products. Weights are (inputs, outputs)."""
    return bool(_largest_pairs(torch.tensor(weights, dtype=torch.float32)).max() > PAIR_LIMIT)


def column_steps(weights: Tensor) -> Tensor:
    """Scaling by the largest pair, not by twice the largest weight, keeps nearly all eight bits."""
    return (_largest_pairs(weights) / (PAIR_LIMIT - 1)).clamp(min=1e-12)


def round_weights(weights: Tensor, covariance: Tensor) -> tuple[Tensor, Tensor]:
    """Whole numbers and a step for each column, for (inputs, outputs) weights whose inputs have this covariance.

    Rows are rounded in turn, and each one's error is made up for by the rows still to come, as far as their inputs
    move together. The method is GPTQ's (Frantar et al., 2023).
    """
    steps = column_steps(weights)
    remaining = (weights / steps).numpy()
    damping = _DAMPING * covariance.diagonal() + 1e-4 * covariance.diagonal().mean() + 1e-12
    factor = torch.linalg.cholesky((covariance + damping.diag()).flip(0, 1).double()).flip(0, 1)
    carry = (factor / factor.diagonal()).float().numpy()  # how much of row i's error row j > i takes on
    rounded, errors = np.empty_like(remaining), np.empty_like(remaining)
    for start in range(0, len(remaining), _BLOCK):
        stop = min(start + _BLOCK, len(remaining))
        targets = remaining[start:stop] + carry[:start, start:stop].T @ errors[:start]
        for row in range(start, stop):
            target = targets[row - start] + carry[start:row, row] @ errors[start:row]
            partner = rounded[row - 1] if row % 2 else 0
            low, high = -PAIR_LIMIT - np.minimum(partner, 0), PAIR_LIMIT - np.maximum(partner, 0)
            rounded[row] = np.rint(target).clip(low, np.minimum(high, 127))
            errors[row] = remaining[row] - rounded[row]
    return torch.from_numpy(rounded).to(torch.int8), steps


def _largest_pairs(weights: Tensor) -> Tensor:
    pairs = torch.nn.functional.pad(weights, (0, 0, 0, len(weights) % 2)).unflatten(0, (-1, 2))
    # Activations are unsigned, so weights of opposite sign cannot add up.
    return torch.maximum(pairs.clamp(min=0).sum(1), -pairs.clamp(max=0).sum(1)).amax(0)
