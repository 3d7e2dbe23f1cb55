"""The engines under comparison. Each is imported only in the process that runs it, and some in the peers' environment.

A peer is handed batches that are ready for its graph, so unlike ours it pays nothing for tokenising and batching.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Batch = dict[str, Any]
Scorer = Callable[[Sequence[Batch]], list[Any]]


@dataclass(frozen=True)
class Engine:
    """`load(folder, threads, one_batch_per_core)` gives a function from batches to their scores."""

    family: str
    file: str  # what it loads, within the case's folder
    load: Callable[[Path, int, bool], Scorer] | None = None  # ours goes through Predictor
    peers_environment: bool = False
    needs_cuda: bool = False
    slow_to_start: bool = False  # left out of a quick run


def _over_batches(score: Callable[[Batch], Any], threads: int, per_core: bool) -> Scorer:
    apply: Any = ThreadPoolExecutor(threads).map if per_core else map
    return lambda batches: list(apply(score, batches))


def _pytorch(precision: str, device: str = "cpu", compiled: bool = False) -> Callable[[Path, int, bool], Scorer]:
    def load(weights: Path, threads: int, per_core: bool) -> Scorer:
        import torch

        from msa_train.run import Run
        from msa_train.scoring import tensors
        from msa_train.training.hardware import fastest_precision

        model = Run.open(weights.parent).trained_model().to(device)
        halved = precision == "best" and fastest_precision(device == "cpu") == "bf16"
        for module in model.modules():
            if halved and isinstance(module, torch.nn.Linear):
                module.bfloat16()  # once, where autocast would cast them on every call
        if compiled:
            model.compile(dynamic=True, options={"freezing": True, "cpp_wrapper": True})

        def score(batch: Batch) -> Any:
            if torch.get_num_threads() != (wanted := 1 if per_core else threads):  # each thread has its own count
                torch.set_num_threads(wanted)
            with torch.inference_mode(), torch.autocast(device, torch.bfloat16, enabled=halved):
                return model(tensors(batch, device)).float().cpu().numpy()

        return _over_batches(score, threads, per_core)

    return load


def _onnx_runtime(graph: Path, threads: int, per_core: bool, provider: str = "CPUExecutionProvider") -> Scorer:
    import onnxruntime

    if provider != "CPUExecutionProvider":
        onnxruntime.preload_dlls()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1 if per_core else threads
    session = onnxruntime.InferenceSession(graph, options, providers=[provider])
    assert provider in session.get_providers(), f"ONNX Runtime could not load {provider}"
    return _over_batches(lambda batch: session.run(None, batch)[0], threads, per_core)


def _openvino(graph: Path, threads: int, per_core: bool) -> Scorer:
    import openvino

    settings = (
        {"PERFORMANCE_HINT": "THROUGHPUT", "NUM_STREAMS": threads} if per_core else {"PERFORMANCE_HINT": "LATENCY"}
    )
    model = openvino.Core().compile_model(graph, "CPU", {"INFERENCE_NUM_THREADS": threads, **settings})
    if not per_core:
        request = model.create_infer_request()
        return lambda batches: [request.infer(batch, share_inputs=True)[0] for batch in batches]
    queue, results = openvino.AsyncInferQueue(model, 2 * threads), {}
    queue.set_callback(lambda request, index: results.update({index: np.array(request.get_output_tensor().data)}))

    def score(batches: Sequence[Batch]) -> list[Any]:
        for index, batch in enumerate(batches):
            queue.start_async(batch, index, share_inputs=True)
        queue.wait_all()
        return [results[index] for index in range(len(batches))]

    return score


FIELD = "PyTorch, padded to 50"
OURS = "msa-onnx int8"
ENGINES = {
    FIELD: Engine("PyTorch", "run/model.safetensors", _pytorch("fp32")),
    "PyTorch, sorted, bf16": Engine("PyTorch", "run/model.safetensors", _pytorch("best")),
    "PyTorch, compiled, bf16": Engine(
        "PyTorch", "run/model.safetensors", _pytorch("best", compiled=True), slow_to_start=True
    ),
    "Optimum fp32": Engine("Optimum", "optimum-fp32/model.onnx", _onnx_runtime, peers_environment=True),
    "Optimum int8": Engine("Optimum", "optimum-int8/model.onnx", _onnx_runtime, peers_environment=True),
    "OpenVINO default": Engine("OpenVINO", "openvino/model.xml", _openvino, peers_environment=True),
    "OpenVINO int8": Engine("OpenVINO", "openvino-int8/model.xml", _openvino, peers_environment=True),
    OURS: Engine("msa-onnx", "bundle/model.int8.onnx"),
    "PyTorch CUDA, sorted, bf16": Engine("PyTorch", "run/model.safetensors", _pytorch("best", "cuda"), needs_cuda=True),
    "ONNX Runtime CUDA fp32": Engine(
        "ONNX Runtime",
        "bundle/model.fp32.onnx",
        lambda graph, threads, per_core: _onnx_runtime(graph, threads, False, "CUDAExecutionProvider"),
        needs_cuda=True,
    ),
    "msa-onnx CUDA fp16": Engine("msa-onnx", "bundle/model.fp16.onnx", needs_cuda=True),
}

# OpenVINO and NNCF send no usage statistics where these are set.
QUIET_ENVIRONMENT = os.environ | {"CI": "true", "NNCF_CI": "1"}
