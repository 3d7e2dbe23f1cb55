"""The int8 forms of a linear layer, and the ONNX operators for each.

No form looks beyond one token, which is why a score does not depend on its batch.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from msa_export.graph.builder import Builder
from msa_export.graph.tables import Int4Table, Int8Table

_MATMUL = "com.microsoft.MatMulIntegerToFloat"
CENTRED = 128  # the zero point for values on both sides of zero
_FINER = 254  # a second byte's steps in one step of the first


@dataclass(frozen=True, eq=False)
class Coding:
    """How a layer's input becomes bytes."""

    zero_point: int = CENTRED
    step: float = 1.0
    smoothing: Tensor | None = None  # a factor for each channel, which the weights undo
    per_token: bool = False  # each token gets a step of its own, of at least `step`
    two_bytes: bool = False  # what the first byte leaves over goes through the same weights; not with `per_token`
    loud: Tensor | None = None  # the channels that go round the bytes in float. Their smoothing is zero.

    def error(self, inputs: Tensor) -> Tensor:
        """What the bytes stand for, less the inputs."""
        scaled = inputs if self.smoothing is None else inputs * self.smoothing
        step, top = torch.tensor(self.step), 255 - self.zero_point
        if self.per_token:
            peak = (scaled.abs() if self.zero_point == CENTRED else scaled).amax(-1, keepdim=True)
            step = (peak / top).clamp(min=self.step)
        exact = scaled / step
        error = exact.round().clamp_(-self.zero_point, top).sub_(exact)
        if self.two_bytes:
            error += (-_FINER * error).round_().clamp_(-CENTRED, 255 - CENTRED) / _FINER
        return error.mul_(step * self.undoing)

    @property
    def undoing(self) -> Tensor:
        """The factors that undo the smoothing; zero for a loud channel."""
        return torch.ones(1) if self.smoothing is None else torch.where(self.smoothing > 0, 1 / self.smoothing, 0)


@dataclass(frozen=True)
class Int8Linear:
    weights: Tensor  # (inputs, outputs), whole numbers
    steps: Tensor  # of each column
    bias: Tensor
    coding: Coding
    loud_weights: Tensor | None = None  # float, a row for each of the coding's loud channels

    def times(self, factors: Tensor) -> Int8Linear:
        """The layer with each output multiplied by its factor."""
        loud_weights = None if self.loud_weights is None else self.loud_weights * factors
        return replace(self, steps=self.steps * factors, bias=self.bias * factors, loud_weights=loud_weights)

    def emit(self, op: Builder, inputs: str, rank: int) -> str:
        coding = self.coding
        smoothed = inputs if coding.smoothing is None else op("Mul", inputs, coding.smoothing.numpy())
        result = self._per_token(op, smoothed, rank) if coding.per_token else self._fixed(op, smoothed)
        if coding.loud is None or self.loud_weights is None:
            return result
        loud = op("Gather", inputs, coding.loud.numpy(), axis=-1)
        return op("Add", result, op("MatMul", loud, self.loud_weights.numpy()))

    def _fixed(self, op: Builder, inputs: str) -> str:
        weights, steps = self.weights.numpy(), self.steps.numpy()
        step, zero_point = np.float32(self.coding.step), np.uint8(self.coding.zero_point)
        levels = op("QuantizeLinear", inputs, step, zero_point)
        product = op(_MATMUL, levels, weights, step, steps, zero_point, "", self.bias.numpy())
        if not self.coding.two_bytes:
            return product
        left_over = op("Sub", inputs, op("DequantizeLinear", levels, step, zero_point))
        step, zero_point = np.float32(step / _FINER), np.uint8(CENTRED)
        levels = op("QuantizeLinear", left_over, step, zero_point)
        return op("Add", product, op(_MATMUL, levels, weights, step, steps, zero_point))

    def _per_token(self, op: Builder, inputs: str, rank: int) -> str:
        zero_point, bias = np.uint8(self.coding.zero_point), self.bias.numpy()
        peak = op("ReduceMax", inputs, [-1])
        if zero_point == CENTRED:  # Abs would write the whole tensor again
            peak = op("Max", peak, op("Neg", op("ReduceMin", inputs, [-1])))
        share = np.float32(1 / (255 - self.coding.zero_point))
        step = op("Clip", op("Mul", peak, share), np.float32(self.coding.step))
        zero_points = op("Expand", zero_point, op("Shape", step))
        levels = op("QuantizeLinear", inputs, step, zero_points, axis=rank - 1, block_size=len(self.weights))
        product = op(_MATMUL, levels, self.weights.numpy(), np.float32(1), self.steps.numpy(), zero_point)
        product = op("Mul", product, step)
        return op("Add", product, bias) if bias.any() else product


Int8Layer = Int4Table | Int8Table | Int8Linear
