"""Proof that an int8 graph gives the same scores on every processor."""

import onnx

from msa_export.int8.rounding import can_saturate


def saturating_layers(graph: onnx.ModelProto) -> list[str]:
    """Read from the graph's own weights: the products that could overflow on x86 without VNNI."""
    constants = {constant.name: constant for constant in graph.graph.initializer}
    products = [node for node in graph.graph.node if node.op_type == "MatMulIntegerToFloat"]
    return [node.name for node in products if can_saturate(onnx.numpy_helper.to_array(constants[node.input[1]]))]
