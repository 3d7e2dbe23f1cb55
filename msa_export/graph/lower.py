"""Fill a skeleton's placeholders with real operators."""

import ast
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from onnx import helper

from msa_export.graph.builder import Builder
from msa_export.graph.int8_layers import Int8Layer, Int8Linear
from msa_export.graph.lstm import emit_lstm
from msa_export.graph.tiles import emit_scan
from msa_export.graph.trace import DOMAIN, IR_VERSION, OPSET, Skeleton

_ATTENTION_OPSET = 23  # the first with Attention; the other operators that we use mean the same in it


def plain_graph(skeleton: Skeleton) -> onnx.ModelProto:
    """fp32, in the standard operators that every engine and device has."""
    return _lower(skeleton, {}, tuned=False)


def int8_graph(skeleton: Skeleton, quantised: Mapping[str, Int8Layer]) -> onnx.ModelProto:
    """Tuned for ONNX Runtime on CPUs, with these layers in int8."""
    return _lower(skeleton, _smoothing_in_values(skeleton, quantised), tuned=True)


def value_layers(skeleton: Skeleton) -> dict[str, str]:
    """For each layer that alone reads an attention's result, the layer that makes that attention's values."""
    found, nodes = {}, skeleton.graph.graph.node
    makers = {node.output[0]: node for node in nodes if node.domain == DOMAIN}
    uses = Counter(name for node in nodes for name in node.input)
    for reader in makers.values():
        attend = makers.get(reader.input[0])
        if attend and attend.op_type == "Attend" and uses[attend.output[0]] == uses[attend.input[2]] == 1:
            found[_layer_of(reader)] = _layer_of(makers.get(attend.input[2], attend))
    return found


def _smoothing_in_values(skeleton: Skeleton, quantised: Mapping[str, Int8Layer]) -> dict[str, Int8Layer]:
    """Attention is linear in its values, so their layer can apply the factors that the next layer wants, for free."""
    forms = dict(quantised)
    for merge_name, value_name in value_layers(skeleton).items():
        value, merge = forms.get(value_name), forms.get(merge_name)
        if not (isinstance(value, Int8Linear) and isinstance(merge, Int8Linear)):
            continue
        if merge.coding.smoothing is not None and merge.coding.loud is None:
            forms[value_name] = value.times(merge.coding.smoothing)
            forms[merge_name] = replace(merge, coding=replace(merge.coding, smoothing=None))
    return forms


def _layer_of(placeholder: onnx.NodeProto) -> str:
    return str(helper.get_node_attr_value(placeholder, "layer").decode())


def _lower(skeleton: Skeleton, quantised: Mapping[str, Int8Layer], tuned: bool) -> onnx.ModelProto:
    source, op = skeleton.graph.graph, Builder()
    normalised = {node.input[0] for node in source.node if node.op_type == "LayerNormalization"}
    for node in source.node:
        if node.op_type == "Gather" and node.input[0] in quantised:  # a table that is a bare parameter
            op.scope = node.input[0]
            op.rename(quantised[op.scope].emit(op, node.input[1], 1), node.output[0])
            continue
        if node.domain != DOMAIN:
            # ONNX Runtime fuses Add and LayerNormalization into a kernel that is eight times slower than the pair.
            op_type = "Sum" if tuned and node.op_type == "Add" and node.output[0] in normalised else node.op_type
            op.nodes.append(helper.make_node(op_type, node.input, node.output, _scoped_name(node)))
            op.nodes[-1].attribute.extend(node.attribute)
            continue
        attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        op.scope = _layer_of(node)
        layer = skeleton.layers[op.scope]
        if op.scope in quantised:
            result = quantised[op.scope].emit(op, node.input[0], attributes["rank"])
        elif node.op_type == "Attend" and tuned:
            result = _fused_attention(op, layer, attributes["square"], *node.input)
        elif node.op_type == "Attend":
            result = _plain_attention(op, layer, *node.input)
        elif node.op_type == "Tiled":
            prefix = f"{op.scope}.body."
            inside = {name.removeprefix(prefix): form for name, form in quantised.items() if name.startswith(prefix)}
            result = emit_scan(op, _lower(skeleton.bodies[op.scope], inside, tuned).graph, *node.input)
        elif node.op_type == "LstmSteps":
            result = emit_lstm(op, layer, *node.input)
        elif node.op_type == "Embedding":
            result = op("Gather", layer.weight.numpy(force=True), node.input[0])
        else:
            result = op("MatMul", node.input[0], layer.weight.numpy(force=True).T)
            result = result if layer.bias is None else op("Add", result, layer.bias.numpy(force=True))
        op.rename(result, node.output[0])
    constants = [constant for constant in source.initializer if constant.name not in quantised] + op.constants
    graph = helper.make_graph(op.nodes, "msa", source.input, source.output, constants)
    for tensor in (*graph.input, *graph.output, *graph.initializer):
        tensor.ClearField("metadata_props")
    return tuned_model(graph) if tuned else _model(graph, {"": OPSET})


def tuned_model(graph: onnx.GraphProto) -> onnx.ModelProto:
    """For a graph that may use ONNX Runtime's own operators."""
    return _model(graph, {"": _ATTENTION_OPSET, "com.microsoft": 1})


def _model(graph: onnx.GraphProto, opsets: Mapping[str, int]) -> onnx.ModelProto:
    imports = [helper.make_opsetid(*opset) for opset in opsets.items()]
    return helper.make_model(graph, ir_version=IR_VERSION, opset_imports=imports, producer_name="msa-onnx")


def _scoped_name(node: onnx.NodeProto) -> str:
    """The module's path and the node's name. The exporter's other notes hold paths on this disk, and are dropped."""
    notes = {note.key: note.value for note in node.metadata_props}
    scopes = ast.literal_eval(notes.get("pkg.torch.onnx.name_scopes", "[]"))
    return f"{scopes[-2] if len(scopes) > 1 else ''}/{node.name}"


def _plain_attention(op: Builder, layer: Any, query: str, key: str, value: str, bias: str = "") -> str:
    def by_head(tensor: str, order: list[int]) -> str:
        return op("Transpose", op("Reshape", tensor, [0, 0, layer.heads, layer.head_width]), perm=order)

    logits = op("MatMul", by_head(query, [0, 2, 1, 3]), by_head(key, [0, 2, 3, 1]))
    scaled = op("Mul", logits, np.float32(layer.head_width**-0.5))
    weights = op("Softmax", op("Add", scaled, bias) if bias else scaled, axis=-1)
    attended = op("MatMul", weights, by_head(value, [0, 2, 1, 3]))
    return op("Reshape", op("Transpose", attended, perm=[0, 2, 1, 3]), [0, 0, layer.heads * layer.head_width])


def _fused_attention(op: Builder, layer: Any, square: bool, query: str, key: str, value: str, bias: str = "") -> str:
    heads = {"q_num_heads": layer.heads, "kv_num_heads": layer.heads}
    if not bias:
        return op("Attention", query, key, value, **heads)
    # The kernel wants a row of the mask for each query. With as many queries as keys, layers can share one mask.
    queries = op("Shape", bias, start=3) if square else op("Shape", query, start=1, end=2)
    mask = op("Expand", bias, op("Concat", queries, [1], axis=0))
    return op("Attention", query, key, value, mask, **heads)
