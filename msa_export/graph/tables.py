"""The small forms of an embedding table. Each can say what it computes, and write itself as ONNX operators."""

from dataclasses import dataclass

import numpy as np
import torch
from onnx import TensorProto
from torch import Tensor

from msa_export.graph.builder import Builder
from msa_train.backbones.word_table import MIDDLE, TOP_CODE, codes_and_steps


@dataclass(frozen=True)
class Int8Table:
    """A byte for each value, and a step for each row."""

    rows: Tensor
    steps: Tensor

    @classmethod
    def of(cls, table: Tensor) -> Int8Table:
        steps = (table.abs().amax(1, keepdim=True) / 127).clamp(min=1e-12)
        return cls((table / steps).round().to(torch.int8), steps)

    def simulate(self, ids: Tensor) -> Tensor:
        return self.rows[ids] * self.steps[ids]

    def emit(self, op: Builder, ids: str, rank: int) -> str:
        return op("Mul", _float_rows(op, self.rows, ids), op("Gather", self.steps.numpy(), ids))


@dataclass(frozen=True)
class Int4Table:
    """Two values to a byte: the first half of a row in the high bits, and the second half in the low bits."""

    codes: Tensor
    steps: Tensor

    @classmethod
    def of(cls, table: Tensor) -> Int4Table:
        return cls(*codes_and_steps(table))

    def simulate(self, ids: Tensor) -> Tensor:
        return (self.codes[ids] - MIDDLE) * self.steps[ids].float()

    def emit(self, op: Builder, ids: str, rank: int) -> str:
        """In arithmetic on floats, which every runtime has, and runs a vector at a time."""
        base = TOP_CODE + 1
        first, second = self.codes.chunk(2, dim=1)
        pairs = _float_rows(op, first * base + second, ids)
        high = op("Floor", op("Mul", pairs, np.float32(1 / base)))
        low = op("Sub", pairs, op("Mul", high, np.float32(base)))
        levels = op("Sub", op("Concat", high, low, axis=-1), np.float32(MIDDLE))
        return op("Mul", levels, _float_rows(op, self.steps, ids))


def _float_rows(op: Builder, table: Tensor, ids: str) -> str:
    return op("Cast", op("Gather", table.numpy(), ids), to=TensorProto.FLOAT)
