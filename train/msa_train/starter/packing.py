"""A trained backbone as a small change to a published one.

Training moves each weight so little that a few bits say how far. Rounding the change adds noise in all directions,
where the change itself lies along few, so scores hardly move.
"""

import hashlib
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

Weights = Mapping[str, Tensor]

_BITS = 3
_LEVELS = 2**_BITS
_STEP = 0.586  # in standard deviations; it rounds a normal distribution to eight levels with the least error
_MOST_ROWS = 16_000  # of one matrix. Only the word table has more, and its rarer words barely change.


def packed_change(trained: Weights, published: Weights) -> dict[str, Tensor]:
    packed = {}
    for name, start in published.items():
        change = trained[name] - start
        if change.ndim == 1:
            packed[name] = change.half()
            continue
        spreads = change.square().mean(1).sqrt()
        rows = spreads.argsort(descending=True)[:_MOST_ROWS].sort().values
        steps = (_STEP * spreads[rows]).half()
        levels = change[rows] / steps.float().clamp(min=1e-9)[:, None] + _LEVELS / 2
        codes = levels.floor().clamp(0, _LEVELS - 1).to(torch.uint8).numpy()
        bits = np.unpackbits(codes[..., None], axis=2, count=_BITS, bitorder="little")
        packed[f"{name}/codes"] = torch.from_numpy(np.packbits(bits))
        packed[f"{name}/rows"], packed[f"{name}/steps"] = rows.int(), steps
    return packed


def with_change(published: Weights, packed: Weights) -> dict[str, Tensor]:
    weights = {}
    for name, start in published.items():
        if start.ndim == 1:
            weights[name] = start + packed[name].float()
            continue
        rows, shape = packed[f"{name}/rows"], (-1, start.shape[1], _BITS)
        bits = np.unpackbits(packed[f"{name}/codes"].numpy(), count=len(rows) * start.shape[1] * _BITS)
        codes = torch.from_numpy(bits.reshape(shape) @ (1 << np.arange(_BITS, dtype=np.uint8)))
        change = (codes - (_LEVELS - 1) / 2) * packed[f"{name}/steps"].float()[:, None]
        weights[name] = start.index_add(0, rows, change)
    return weights


def fingerprint(weights: Weights) -> str:
    digest = hashlib.sha256()
    for name in sorted(weights):
        digest.update(weights[name].numpy().tobytes())
    return digest.hexdigest()
