"""Trace a model once, into a skeleton from which every precision is built.

Linear layers, embedding tables, attention, LSTM steps and tiled work are traced as placeholders in the "msa" domain.
`lower.py` replaces each with one precision's operators, so nothing depends on patterns in the exporter's output.
"""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.fx.experimental.symbolic_shapes import statically_known_true

from msa_export.graph.tiles import Tiled
from msa_runtime.bundle import TensorSpec
from msa_runtime.errors import MsaError
from msa_runtime.spec import InputSpec
from msa_train.layers import Attend
from msa_train.models.base import SentimentModel
from msa_train.models.recurrent import LstmSteps

OPSET = 20  # ONNX Runtime 1.24 has CUDA kernels for all that we use at this opset
IR_VERSION = 10
DOMAIN = "msa"
_PLACEHELD = (nn.Linear, nn.Embedding, Attend, LstmSteps, Tiled)
OUTPUT = TensorSpec("score", "float32", ["batch"])


@dataclass(frozen=True)
class Skeleton:
    graph: onnx.ModelProto
    layers: dict[str, Any]  # the modules that the placeholders stand for, by name
    bodies: dict[str, Skeleton]  # of the tiled ones among them


def graph_inputs(spec: InputSpec) -> list[TensorSpec]:
    tokens = [TensorSpec(name, "int64", ["batch", "sequence"]) for name in ("input_ids", "attention_mask")]
    return tokens + [
        TensorSpec(name, "float32", ["batch", 1 if part.per_utterance else "sequence", part.width])
        for name, part in spec.features.items()
    ]


class _Placeholder(nn.Module):
    def __init__(self, name: str, original: Any) -> None:
        super().__init__()
        self.name, self.kind = name, type(original).__name__
        self.width = getattr(original, "out_features", None) or getattr(original, "embedding_dim", None)
        self._original = (original,)  # in a tuple, or PyTorch would trace its weights as well

    def __getattr__(self, name: str) -> Any:
        """Some encoders read a layer's size, or a whole table, without calling it."""
        if name.startswith("_"):
            return super().__getattr__(name)
        value = getattr(self._original[0], name)
        return value.detach() if isinstance(value, Tensor) else value

    def forward(self, first: Tensor, *optional: Tensor | None) -> Tensor:
        others = [tensor for tensor in optional if tensor is not None]
        tokens = first.shape if self.kind == "Embedding" else first.shape[:-1]
        shape, attributes = (*tokens, self.width or first.shape[-1]), dict[str, Any](layer=self.name, rank=first.ndim)
        if self.kind == "Attend":
            attributes["square"] = statically_known_true(first.shape[1] == others[0].shape[1])
        return torch.onnx.ops.symbolic(
            f"{DOMAIN}::{self.kind}", (first, *others), attributes, dtype=torch.float32, shape=shape, version=1
        )


def trace(model: SentimentModel[Any], spec: InputSpec) -> Skeleton:
    # An example axis of size 0 or 1 would be frozen into the graph.
    sizes: dict[str | int, int] = {"batch": 3, "sequence": 7}
    example = {
        tensor.name: torch.ones(
            [sizes.get(axis) or int(axis) for axis in tensor.shape], dtype=getattr(torch, tensor.dtype)
        )
        for tensor in graph_inputs(spec)
    }
    free: dict[str | int, Any] = {axis: torch.export.Dim(str(axis)) for axis in sizes}
    axes = {
        tensor.name: {place: free[axis] for place, axis in enumerate(tensor.shape) if axis in free}
        for tensor in graph_inputs(spec)
    }
    try:
        return trace_module(model, {"inputs": example}, {"inputs": axes}, list(example), [OUTPUT.name])
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise MsaError(
            f"PyTorch cannot trace this model on {spec.text.tokenizer} with a free length and batch size ({cause}). "
            "msa-train eval still scores the run. docs/training.md lists the backbones that are known to export."
        ) from error


def trace_module(
    model: nn.Module, arguments: dict[str, Any], free_axes: dict[str, Any], inputs: list[str], outputs: list[str]
) -> Skeleton:
    layers: dict[str, Any] = {name: layer for name, layer in model.named_modules() if type(layer) in _PLACEHELD}
    hollow = deepcopy(model, {id(layer): _Placeholder(name, layer) for name, layer in layers.items()}).eval()
    with _quiet():
        program = torch.onnx.export(
            hollow,
            kwargs=arguments,
            dynamic_shapes=free_axes,
            input_names=inputs,
            output_names=outputs,
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    bodies = {
        name: trace_module(layer.body, layer.example, dict.fromkeys(layer.example), list(layer.example), ["result"])
        for name, layer in layers.items()
        if isinstance(layer, Tiled)
    }
    return Skeleton(program.model_proto, layers, bodies)


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns about its own internals, and about packages that we do not use."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        yield
