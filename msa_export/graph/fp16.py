"""The fp16 graph, for CUDA."""

from collections.abc import Collection, Iterable

import numpy as np
import onnx
import onnx_ir
from onnx_ir.passes.common import RemoveUnusedNodesPass
from onnxruntime.transformers.float16 import DEFAULT_OP_BLOCK_LIST, convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

from msa_runtime.data.utterances import Arrays
from msa_runtime.engines.session import open_session

# A quarter of the largest fp16 number, which leaves room for inputs that calibration did not see.
SAFE_PEAK = 65504 / 4
_SENSITIVE_OPERATORS = ["LayerNormalization", "Softmax", "ReduceSum", "Sqrt", "Scan"]


def activation_peaks(graph: onnx.ModelProto, batches: Iterable[Arrays]) -> dict[str, float]:
    """The largest magnitude in every float tensor. ONNX Runtime's CPU provider would hide an fp16 overflow."""
    exposed = onnx.ModelProto()
    exposed.CopyFrom(graph)
    names = [name for node in graph.graph.node for name in node.output]
    del exposed.graph.output[:]
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session, peaks = open_session(exposed.SerializeToString(), 0), dict[str, float]()
    for inputs in batches:
        for name, values in zip(names, session.run(names, inputs), strict=True):
            if values.dtype == np.float32:
                peaks[name] = float(np.abs(values).max(initial=peaks.get(name, 0)))
    return peaks


def fp16_graph(graph: onnx.ModelProto, peaks: dict[str, float], float_layers: Collection[str] = ()) -> onnx.ModelProto:
    """fp16 but for feature normalisation, sensitive operators, whatever nears overflow, and `float_layers`."""
    prefixes = ("normalisers.", *(f"{layer}/" for layer in float_layers))
    kept = [
        node.name
        for node in graph.graph.node
        if node.name.startswith(prefixes)
        or not all(peaks.get(name, 0) < SAFE_PEAK for name in (*node.input, *node.output))
    ]
    # Raw features are read only by the normalisers, so they never pass through fp16.
    converted: onnx.ModelProto = convert_float_to_float16(
        graph,
        min_positive_val=5.96e-08,
        keep_io_types=True,
        op_block_list=DEFAULT_OP_BLOCK_LIST + _SENSITIVE_OPERATORS,
        node_block_list=kept,
    )
    _skip_round_trips(converted.graph)
    OnnxModel.graph_topological_sort(converted.graph)
    model = onnx_ir.from_proto(converted)
    RemoveUnusedNodesPass()(model)  # the casts that were skipped
    return onnx_ir.to_proto(model)


def _skip_round_trips(graph: onnx.GraphProto) -> None:
    """The converter joins two fp32 operators through a cast to fp16 and back, which would overflow all the same."""

    def casts(to: int) -> dict[str, str]:
        return {
            node.output[0]: node.input[0] for node in graph.node if node.op_type == "Cast" and node.attribute[0].i == to
        }

    types = {value.name: value.type.tensor_type.elem_type for value in (*graph.input, *graph.value_info)}
    down, up = casts(onnx.TensorProto.FLOAT16), casts(onnx.TensorProto.FLOAT)
    direct = {
        name: down[rounded]
        for name, rounded in up.items()
        if rounded in down and types.get(down[rounded]) == onnx.TensorProto.FLOAT
    }
    for node in graph.node:
        node.input[:] = [direct.get(name, name) for name in node.input]
    del graph.value_info[:]
