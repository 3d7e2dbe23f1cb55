"""An int8 graph that needs no data, since each frame gets a step of its own."""

import onnx
import torch
from torch import nn

from msa_export.graph.int8_layers import Int8Linear
from msa_export.graph.lower import int8_graph
from msa_export.graph.trace import Skeleton
from msa_export.int8.rounding import column_steps

_LEAST_WEIGHTS = 32_768


def per_frame_graph(skeleton: Skeleton) -> onnx.ModelProto:
    plan = {
        name: _int8_form(layer)
        for name, layer in skeleton.layers.items()
        if isinstance(layer, nn.Linear) and layer.weight.numel() >= _LEAST_WEIGHTS
    }
    return int8_graph(skeleton, plan)


def _int8_form(layer: nn.Linear) -> Int8Linear:
    steps = column_steps(layer.weight.T)
    bias = torch.zeros(layer.out_features) if layer.bias is None else layer.bias
    return Int8Linear((layer.weight.T / steps).round().to(torch.int8), steps, bias, None, 128, 1e-9)
