"""An LSTM's steps as a Scan. ONNX's own LSTM operator cannot skip a row, and gives only the last cell."""

import onnx
from onnx import helper

from msa_export.graph.builder import Builder
from msa_train.models.recurrent import LstmSteps


def emit_lstm(op: Builder, layer: LstmSteps, drives: str, present: str, start: str) -> str:
    last, states, direction = f"{op.scope}/last", f"{op.scope}/states", int(layer.reverse)
    scan = helper.make_node(
        "Scan",
        [start, drives, present],
        [last, states],
        states,
        body=_step(layer, f"{op.scope}/step"),
        num_scan_inputs=2,
        scan_input_directions=[direction] * 2,
        scan_output_directions=[direction],
    )
    op.nodes.append(scan)
    return op("Identity", states)


def _step(layer: LstmSteps, scope: str) -> onnx.GraphProto:
    op, width = Builder(), layer.out_features // 2
    op.scope = scope
    state, drive, present = (f"{scope}/{name}" for name in ("state", "drive", "present"))

    def chunk(tensor: str, place: int) -> str:
        return op("Slice", tensor, [place * width], [(place + 1) * width], [1])

    gates = op("Add", drive, op("MatMul", chunk(state, 0), layer.feedback.numpy(force=True)))
    admit, keep, emit = (chunk(op("Sigmoid", gates), place) for place in (0, 1, 3))
    cell = op("Add", op("Mul", keep, chunk(state, 1)), op("Mul", admit, op("Tanh", chunk(gates, 2))))
    after = op("Where", present, op("Concat", op("Mul", emit, op("Tanh", cell)), cell, axis=1), state)

    def declared(name: str) -> onnx.ValueInfoProto:
        kind = onnx.TensorProto.BOOL if name == present else onnx.TensorProto.FLOAT
        return helper.make_tensor_value_info(name, kind, [None, None])

    inputs, outputs = map(declared, (state, drive, present)), map(declared, (after, op("Identity", after)))
    return helper.make_graph(op.nodes, scope, list(inputs), list(outputs), op.constants)
