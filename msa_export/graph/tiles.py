"""Work that is done a small piece at a time, so that its tensors stay in the processor's cache."""

import onnx
import torch
from onnx import compose, helper
from torch import Tensor, nn

from msa_export.graph.builder import Builder


class Tiled(nn.Module):
    """`body(tile, shared)` for each row of `tiles`. The two examples fix the shapes that it is traced with."""

    def __init__(self, body: nn.Module, tile: Tensor, shared: Tensor) -> None:
        super().__init__()
        self.body, self.example = body, {"tile": tile, "shared": shared}
        (self.out_features,) = body(tile, shared).shape

    def forward(self, tiles: Tensor, shared: Tensor) -> Tensor:
        return torch.stack([self.body(tile, shared) for tile in tiles])


def emit_scan(op: Builder, body: onnx.GraphProto, tiles: str, shared: str) -> str:
    body = compose.add_prefix_graph(body, f"{op.scope}/")
    # A subgraph reads the tensors around it by name.
    body.node.insert(0, helper.make_node("Identity", [shared], [body.input.pop().name]))
    return op("Scan", tiles, body=body, num_scan_inputs=1)
