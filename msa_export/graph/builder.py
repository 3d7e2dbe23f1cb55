"""A small helper for writing ONNX nodes."""

import hashlib
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Builder:
    """Collects nodes and constants. An argument that is not a tensor's name becomes a constant."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.scope = ""
        self._made: dict[str, str] = {}

    def __call__(self, op: str, *arguments: Any, **attributes: Any) -> str:
        inputs = [argument if isinstance(argument, str) else self._constant(argument) for argument in arguments]
        # Layers that read the same tensor, such as query, key and value, share the work of preparing it.
        key = repr((op, inputs, attributes))
        if key not in self._made:
            output = self._made[key] = f"{self.scope}/{op}_{len(self.nodes)}"
            domain, _, op_type = op.rpartition(".")
            self.nodes.append(helper.make_node(op_type, inputs, [output], output, domain=domain, **attributes))
        return self._made[key]

    def rename(self, tensor: str, name: str) -> None:
        """Give the newest node's output the name by which the rest of the graph knows it."""
        assert self.nodes[-1].output == [tensor]
        self.nodes[-1].output[0] = name
        self._made = {key: made for key, made in self._made.items() if made != tensor}

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        key = repr((array.dtype, array.shape, hashlib.sha256(array.tobytes()).digest()))
        if key not in self._made:
            self._made[key] = f"{self.scope}/constant_{len(self.constants)}"
            self.constants.append(numpy_helper.from_array(array, self._made[key]))
        return self._made[key]
