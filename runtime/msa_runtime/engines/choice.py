"""Choosing a device, and one of a bundle's graphs for it."""

import logging
from pathlib import Path

from msa_runtime.bundle import Bundle, Graph
from msa_runtime.engines import cuda
from msa_runtime.engines.cpu import CpuEngine
from msa_runtime.errors import MsaError

log = logging.getLogger(__name__)


def start_engine(
    bundle: Bundle, device: str, precision: str | None, threads: int
) -> tuple[str, Graph, CpuEngine | cuda.BoundEngine]:
    """The device that is really in use, the graph that suits it, and an engine for that graph."""
    import onnxruntime

    cuda.refuse_both_packages(Path(onnxruntime.__file__).parents[1])
    has_provider = cuda.PROVIDER in onnxruntime.get_available_providers()
    offered = {precision} if precision else {graph.precision for graph in bundle.manifest.graphs}
    if device == "cuda" or (device == "auto" and has_provider and offered != {"int8"}):
        try:
            cuda.require_cuda_package()
            if precision == "int8":
                raise MsaError("The int8 graph runs on CPUs only. With CUDA, choose --precision fp16 or fp32.")
            graph = bundle.graph(precision) if precision else bundle.graph("fp16", "fp32")
            session, records = cuda.open_cuda_session(bundle.checked_file(graph.file))
            return "cuda", graph, cuda.BoundEngine(session, "cuda", bucketed=records)
        except cuda.CudaUnavailableError as error:
            if device == "cuda":
                raise
            log.warning("Using the CPU. %s", error)
    graph = bundle.graph(precision) if precision else bundle.graph("int8", "fp32", "fp16")
    return "cpu", graph, CpuEngine(bundle.checked_file(graph.file), threads)
