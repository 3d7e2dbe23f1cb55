"""Parakeet CTC, a Fast Conformer (Rekesh et al., 2023), from the waveform to word pieces.

It is written straight as operators. Tracing its 24 layers would take minutes, and this takes seconds.
"""

from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper
from torch import Tensor, nn

from msa_export.front_end.int8 import per_window_linear as linear
from msa_export.front_end.spectrogram import Spectrogram
from msa_export.graph.builder import Builder
from msa_export.graph.lower import tuned_model

_END = np.iinfo(np.int64).max


@torch.no_grad()
def parakeet_graph(source: Any, spectrogram: Spectrogram) -> onnx.ModelProto:
    """`waveform`, (samples,) at 16 kHz, to two rows for each 80 ms frame.

    `pieces` has the log-probabilities of word pieces, and `speaker` an early layer that still knows who is speaking.
    """
    op, encoder = Builder(), source.encoder
    op.scope = "log_mel"
    bands = spectrogram.emit(op, "waveform")
    op.scope = "subsampling"
    hidden = _subsample(op, bands, encoder)
    op.scope = "distances"
    count = op("Shape", hidden, end=1)
    distances = _distances(op, count, encoder.encode_positions.inv_freq)
    for place, block in enumerate(encoder.layers):
        op.scope = f"layers.{place}"
        hidden = _Block(op, count, distances).write(hidden, block)
        if place == (len(encoder.layers) - 1) // 4:
            op.rename(op("Identity", hidden), "speaker")
    op.scope = "head"
    logits = linear(op, hidden, source.ctc_head.weight.flatten(1), source.ctc_head.bias)
    op.rename(op("LogSoftmax", logits, axis=-1), "pieces")
    inputs = [helper.make_tensor_value_info("waveform", onnx.TensorProto.FLOAT, ["samples"])]
    outputs = [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["frames", width])
        for name, width in (("pieces", source.config.vocab_size), ("speaker", encoder.config.hidden_size))
    ]
    model = tuned_model(helper.make_graph(op.nodes, "msa", inputs, outputs))
    while op.constants:  # moved one at a time, since each helper above would copy them all
        model.graph.initializer.append(op.constants.pop(0))
    return model


def _subsample(op: Builder, bands: str, encoder: Any) -> str:
    """(time, bands) to (time / 8, width)."""
    picture = op("Unsqueeze", bands, [0, 1])
    for layer in encoder.subsampling.layers:
        if isinstance(layer, nn.Conv2d):
            shape = {"strides": layer.stride, "pads": layer.padding * 2, "group": layer.groups}
            picture = op("Conv", picture, layer.weight.numpy(), layer.bias, **shape)
        else:
            picture = op("Relu", picture)
    last, scale = encoder.subsampling.linear, encoder.input_scale
    frames = op("Reshape", op("Transpose", picture, perm=[0, 2, 1, 3]), [-1, last.in_features])
    return linear(op, frames, last.weight * scale, last.bias * scale)


def _distances(op: Builder, count: str, frequencies: Tensor) -> str:
    """The sines and cosines of each distance between frames, from `count` down to 1 − `count`."""
    furthest = op("Cast", op("Squeeze", count), to=1)
    steps = op("Range", furthest, op("Neg", furthest), np.float32(-1))
    angles = op("Mul", op("Reshape", steps, [-1, 1, 1]), frequencies[:, None].numpy())
    return op("Flatten", op("Concat", op("Sin", angles), op("Cos", angles), axis=2))


class _Block:
    """One Conformer block, on (time, width)."""

    def __init__(self, op: Builder, count: str, distances: str) -> None:
        self.op, self.count, self.distances = op, count, distances

    def write(self, hidden: str, block: Any) -> str:
        branches = [
            (self._feed_forward, block.norm_feed_forward1, block.feed_forward1),
            (self._attention, block.norm_self_att, block.self_attn),
            (self._convolution, block.norm_conv, block.conv),
            (self._feed_forward, block.norm_feed_forward2, block.feed_forward2),
        ]
        for branch, norm, module in branches:
            # Sum, since ONNX Runtime fuses Add and LayerNormalization into a kernel that is slower than the pair.
            hidden = self.op("Sum", hidden, branch(self._norm(hidden, norm), module))
        return self._norm(hidden, block.norm_out)

    def _norm(self, hidden: str, norm: Any) -> str:
        return self.op("LayerNormalization", hidden, norm.weight, norm.bias, epsilon=norm.eps)

    def _swish(self, hidden: str) -> str:
        return self.op("Mul", hidden, self.op("Sigmoid", hidden))

    def _feed_forward(self, hidden: str, module: Any) -> str:
        expanded = self._swish(linear(self.op, hidden, module.linear1.weight, module.linear1.bias))
        return linear(self.op, expanded, module.linear2.weight / 2, _bias_of(module.linear2) / 2)

    def _attention(self, hidden: str, module: Any) -> str:
        """Transformer-XL's: a query is matched with each key, and with its distance from that key."""
        op, scale = self.op, module.scaling

        def by_head(rows: str, order: list[int]) -> str:
            return op("Transpose", op("Reshape", rows, [0, -1, module.head_dim]), perm=order)

        query_bias = _bias_of(module.q_proj) + module.bias_u.flatten()
        query = by_head(linear(op, hidden, module.q_proj.weight * scale, query_bias * scale), [1, 0, 2])
        key = by_head(linear(op, hidden, module.k_proj.weight, module.k_proj.bias), [1, 2, 0])
        value = by_head(linear(op, hidden, module.v_proj.weight, module.v_proj.bias), [1, 0, 2])
        distance = by_head(linear(op, self.distances, module.relative_k_proj.weight, None), [1, 2, 0])
        distance_query = op("Add", query, (module.bias_v - module.bias_u)[:, None] * scale)
        logits = op("Add", op("MatMul", query, key), self._by_key(op("MatMul", distance_query, distance)))
        attended = op("MatMul", op("Softmax", logits, axis=-1), value)
        merged = op("Flatten", op("Transpose", attended, perm=[1, 0, 2]))
        return linear(op, merged, module.o_proj.weight, module.o_proj.bias)

    def _by_key(self, by_distance: str) -> str:
        """(heads, queries, distances) to (heads, queries, keys). Rows read one shorter each move a step along."""
        op, count = self.op, self.count
        flat = op("Slice", op("Flatten", by_distance), count, [_END], [1])
        return op("Slice", op("Reshape", flat, op("Concat", [0], count, [-1], axis=0)), [0], count, [2])

    def _convolution(self, hidden: str, module: Any) -> str:
        op, first, last, norm = self.op, module.pointwise_conv1, module.pointwise_conv2, module.norm
        halves = zip(first.weight.flatten(1).chunk(2), _bias_of(first).chunk(2), strict=True)
        signal, gate = (linear(op, hidden, weights, bias) for weights, bias in halves)
        gated = op("Mul", signal, op("Sigmoid", gate))

        # The batch norm goes into the kernel. As a picture one pixel wide, it gets ONNX Runtime's fast convolution.
        gain = norm.weight / (norm.running_var + norm.eps).sqrt()
        kernel = (module.depthwise_conv.weight * gain[:, None, None])[:, :, None]
        bias = (_bias_of(module.depthwise_conv) - norm.running_mean) * gain + norm.bias
        picture = op("Transpose", op("Reshape", gated, [1, 1, -1, len(gain)]), perm=[0, 3, 1, 2])
        mixed = op("Conv", picture, kernel, bias, pads=[0, module.padding] * 2, group=len(gain))
        frames = op("Reshape", op("Transpose", mixed, perm=[0, 2, 3, 1]), [-1, len(gain)])
        return linear(op, self._swish(frames), last.weight.flatten(1), last.bias)


def _bias_of(layer: Any) -> Tensor:
    bias: Tensor = torch.zeros(len(layer.weight)) if layer.bias is None else layer.bias
    return bias
