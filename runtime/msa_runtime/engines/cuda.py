"""Running a graph on CUDA, with inputs bound in place and one recorded CUDA graph for each bucket of shapes."""

import logging
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from msa_runtime.data.batching import Batches
from msa_runtime.data.utterances import Arrays, Floats
from msa_runtime.engines.forking import abandon, restart_after_fork
from msa_runtime.engines.session import open_session
from msa_runtime.errors import MsaError

log = logging.getLogger(__name__)

PROVIDER = "CUDAExecutionProvider"
BATCH_BUCKETS = (1, 8, 64)
LENGTH_BUCKETS = (16, 32, 64, 128)
_NOT_RECORDED = -1  # the gpu_graph_id that runs without a CUDA graph


class CudaUnavailableError(MsaError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"CUDA cannot be used: {cause}")


def refuse_both_packages(site: Path) -> None:
    if any(site.glob("onnxruntime-*.dist-info")) and any(site.glob("onnxruntime_gpu-*.dist-info")):
        raise MsaError(
            "onnxruntime and onnxruntime-gpu are both installed, and they overwrite each other's files. Run "
            "'pip uninstall -y onnxruntime onnxruntime-gpu', then install msa-onnx with one extra, [cpu] or [gpu]."
        )


def require_cuda_package() -> None:
    import onnxruntime

    if PROVIDER not in onnxruntime.get_available_providers():
        raise CudaUnavailableError(
            "the onnxruntime package is built for CPUs only. "
            "Run 'pip uninstall -y onnxruntime', then install msa-onnx with the extra [gpu]."
        )


def open_cuda_session(graph: Path) -> tuple[Any, bool]:
    """A session that is known to be on the GPU, and whether it records CUDA graphs."""
    import onnxruntime

    with redirect_stdout(sys.stderr):  # it prints what it cannot load, and standard output is for results
        onnxruntime.preload_dlls()  # finds the CUDA and cuDNN libraries that pip installed
    options = {"use_tf32": "0"}  # TF32 would round the fp32 graph beyond its bound
    try:
        session, records = open_session(graph, 1, [(PROVIDER, {**options, "enable_cuda_graph": "1"})]), True
    except MsaError as refusal:  # recording is refused if an operator has no CUDA kernel
        try:
            session, records = open_session(graph, 1, [(PROVIDER, options)]), False
        except MsaError as error:
            raise CudaUnavailableError(f"{error}\nCheck the GPU and its driver with nvidia-smi.") from error
        log.info("Running without CUDA graphs: %s", refusal)
    if PROVIDER not in session.get_providers():
        raise CudaUnavailableError(
            "ONNX Runtime could not load its CUDA provider, so the NVIDIA driver, CUDA or cuDNN is missing or of "
            "another version. Check nvidia-smi, and install msa-onnx with the extra [gpu]."
        )
    return session, records


def bucket_for(batch: int, length: int) -> tuple[int, int] | None:
    """The smallest recorded shape that holds this one."""
    if batch > BATCH_BUCKETS[-1] or length > LENGTH_BUCKETS[-1]:
        return None
    return min(size for size in BATCH_BUCKETS if size >= batch), min(size for size in LENGTH_BUCKETS if size >= length)


class _Binding:
    """Device buffers of one shape. A CUDA graph replays on fixed addresses, so they are only ever refilled."""

    def __init__(self, session: Any, inputs: Arrays, device: str, graph_id: int) -> None:
        import onnxruntime

        self.session, self.io = session, session.io_binding()
        self.inputs = {
            name: onnxruntime.OrtValue.ortvalue_from_numpy(array.copy(), device) for name, array in inputs.items()
        }
        self.output = onnxruntime.OrtValue.ortvalue_from_shape_and_type([len(inputs["input_ids"])], np.float32, device)
        for name, value in self.inputs.items():
            self.io.bind_ortvalue_input(name, value)
        self.io.bind_ortvalue_output("score", self.output)
        self.options = onnxruntime.RunOptions()
        self.options.add_run_config_entry("gpu_graph_id", str(graph_id))

    def run(self, inputs: Arrays) -> Floats:
        for name, array in inputs.items():
            self.inputs[name].update_inplace(array)
        self.session.run_with_iobinding(self.io, self.options)
        return np.array(self.output.numpy())


class BoundEngine:
    batch_tokens = BATCH_BUCKETS[-1] * LENGTH_BUCKETS[-1]

    def __init__(self, session: Any, device: str, bucketed: bool) -> None:
        self._session, self._device, self._bucketed = session, device, bucketed
        self._bindings: dict[tuple[int, int], _Binding] = {}
        # ONNX Runtime's CUDA graphs are not safe across threads, so one thread does all the runs.
        self._worker = ThreadPoolExecutor(1, "msa-cuda")
        self._is_forked = False
        restart_after_fork(self)

    def restart_in_child(self) -> None:
        self._is_forked = True
        abandon((self._session, dict(self._bindings)))

    def close(self) -> None:
        self._worker.shutdown()
        self._bindings.clear()
        self._session = None

    def run(self, batches: Batches) -> list[Floats]:
        if self._is_forked:
            raise MsaError("CUDA does not survive a fork. Start the process with 'spawn', or fork before opening it.")
        # The caller's thread prepares the next batch while the device works on this one.
        return list(self._worker.map(self._score, batches))

    def _score(self, inputs: Arrays) -> Floats:
        batch, length = inputs["input_ids"].shape
        bucket = bucket_for(batch, length) if self._bucketed else None
        if bucket is None:
            return _Binding(self._session, inputs, self._device, _NOT_RECORDED).run(inputs)
        # Zeros do for all padding: the mask is zero there too, and the graph ignores whatever it masks.
        padded = {}
        for name, array in inputs.items():
            more_tokens = bucket[1] - length if array.shape[1] == length else 0  # else it is one row for them all
            padded[name] = np.pad(array, [(0, bucket[0] - batch), (0, more_tokens), (0, 0)][: array.ndim])
        if bucket not in self._bindings:
            self._bindings[bucket] = _Binding(self._session, padded, self._device, len(self._bindings) + 1)
        return self._bindings[bucket].run(padded)[:batch]
