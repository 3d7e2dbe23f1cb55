"""The int8 forms of a layer. Each can say what it computes, and write itself as ONNX operators.

No form looks beyond one token, which is why a score does not depend on its batch.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from msa_export.graph.builder import Builder
from msa_export.graph.tables import Int4Table, Int8Table

_MATMUL = "com.microsoft.MatMulIntegerToFloat"


@dataclass(frozen=True)
class Int8Linear:
    weights: Tensor  # (inputs, outputs), whole numbers
    steps: Tensor  # of each column
    bias: Tensor
    smoothing: Tensor | None  # a factor for each input channel, which the weights undo
    zero_point: int
    # None where calibration fixed the input's step at 1. Otherwise each token gets a step of its own, at least this.
    least_step: float | None

    def simulate(self, inputs: Tensor) -> Tensor:
        inputs = inputs if self.smoothing is None else inputs * self.smoothing
        step = torch.ones(())
        if self.least_step is not None:
            peak = (inputs.abs() if self.zero_point == 128 else inputs).amax(-1, keepdim=True)
            step = (peak / (255 - self.zero_point)).clamp(min=self.least_step)
        levels = (inputs / step).round().clamp(-self.zero_point, 255 - self.zero_point)
        return levels @ self.weights.float() * self.steps * step + self.bias

    def emit(self, op: Builder, inputs: str, rank: int) -> str:
        one, zero_point = np.float32(1), np.uint8(self.zero_point)
        weights, steps, bias = self.weights.numpy(), self.steps.numpy(), self.bias.numpy()
        inputs = inputs if self.smoothing is None else op("Mul", inputs, self.smoothing.numpy())
        if self.least_step is None:
            return op(_MATMUL, op("QuantizeLinear", inputs, one, zero_point), weights, one, steps, zero_point, "", bias)
        peak = op("ReduceMax", inputs, [-1])
        if self.zero_point == 128:  # Abs would write the whole tensor again
            peak = op("Max", peak, op("Neg", op("ReduceMin", inputs, [-1])))
        step = op("Clip", op("Mul", peak, np.float32(1 / (255 - self.zero_point))), np.float32(self.least_step))
        zero_points = op("Expand", zero_point, op("Shape", step))
        levels = op("QuantizeLinear", inputs, step, zero_points, axis=rank - 1, block_size=len(weights))
        product = op("Mul", op(_MATMUL, levels, weights, one, steps, zero_point), step)
        return op("Add", product, bias) if bias.any() else product


Int8Layer = Int4Table | Int8Table | Int8Linear
