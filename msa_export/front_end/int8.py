"""int8 that needs no data: the weights are rounded, and the graph finds each input's step as it runs."""

import onnx
import torch
from torch import Tensor, nn

from msa_export.graph.builder import Builder
from msa_export.graph.int8_layers import Coding, Int8Linear
from msa_export.graph.lower import int8_graph
from msa_export.graph.trace import trace_module
from msa_export.int8.rounding import column_steps

_LEAST_WEIGHTS = 32_768  # smaller layers take no time, and stay in float


def traced_graph(model: nn.Module, example: dict[str, Tensor], output: str, any_length: bool) -> onnx.ModelProto:
    """Each frame gets a step of its own."""
    axes = {0: torch.export.Dim.DYNAMIC} if any_length else {}
    skeleton = trace_module(model, example, dict.fromkeys(example, axes), list(example), [output])
    plan = {
        name: _per_frame(layer)
        for name, layer in skeleton.layers.items()
        if isinstance(layer, nn.Linear) and layer.weight.numel() >= _LEAST_WEIGHTS
    }
    return int8_graph(skeleton, plan)


def per_window_linear(op: Builder, inputs: str, weights: Tensor, bias: Tensor | None) -> str:
    """inputs @ weights.T + bias, with one step for all frames. That is a single operator, so it is faster."""
    if weights.numel() < _LEAST_WEIGHTS:
        product = op("MatMul", inputs, weights.T)
        return product if bias is None else op("Add", product, bias)
    optional = [] if bias is None else ["", bias]
    return op("com.microsoft.DynamicQuantizeMatMul", inputs, *_rounded(weights), *optional)


def _per_frame(layer: nn.Linear) -> Int8Linear:
    bias = torch.zeros(layer.out_features) if layer.bias is None else layer.bias
    return Int8Linear(*_rounded(layer.weight), bias, Coding(step=1e-9, per_token=True))


def _rounded(weights: Tensor) -> tuple[Tensor, Tensor]:
    """(outputs, inputs) weights as (inputs, outputs) whole numbers that cannot saturate, and each column's step."""
    steps = column_steps(weights.T)
    return (weights / steps[:, None]).round().to(torch.int8).T, steps
