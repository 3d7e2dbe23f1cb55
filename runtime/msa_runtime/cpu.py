"""Running a graph on CPU cores."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

from msa_runtime.errors import MsaError
from msa_runtime.utterances import Arrays, Floats

MakeInputs = Callable[[Sequence[int]], Arrays]


def open_session(
    graph: Path | bytes,
    threads: int,
    providers: Sequence[Any] = (),
    profile: Path | None = None,
    memory: Literal["heap", "arena", "planned"] = "arena",
) -> Any:
    import onnxruntime  # an extra; commands that only read files work without it

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.enable_cpu_mem_arena = memory != "heap"
    options.enable_mem_pattern = memory == "planned"  # it keeps a plan for each input shape, so shapes must be few
    # Workers spin between the operators of a run, which is fast, and not after it, which would burn a server's cores.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if profile:
        options.enable_profiling, options.profile_file_prefix = True, str(profile)
    try:
        return onnxruntime.InferenceSession(
            graph, options, providers=[*providers, "CPUExecutionProvider"], enable_fallback=0
        )
    except Exception as error:  # its exceptions share no narrower base class
        name = graph if isinstance(graph, Path) else "the graph"
        raise MsaError(f"ONNX Runtime {onnxruntime.__version__} cannot load {name}: {error}") from error


class CpuEngine:
    """A little work is shared by all cores; a lot is dealt out, one batch to a core, which needs no waiting."""

    # Batches this small keep their activations in a core's own cache, and still fill the matrix kernels.
    batch_tokens = 256

    def __init__(self, graph: Path | bytes, threads: int) -> None:
        self._graph, self._threads = graph.absolute() if isinstance(graph, Path) else graph, threads
        self._identity = _identity(self._graph)
        self._sessions: dict[int, Any] = {}
        self._opening = threading.Lock()
        self._workers = ThreadPoolExecutor(threads, "msa")

    def run(self, batches: Sequence[Sequence[int]], make_inputs: MakeInputs) -> list[Floats]:
        dealt = self._threads > 1 and len(batches) >= 2 * self._threads
        session = self._session(1 if dealt else self._threads)

        def score(batch: Sequence[int]) -> Floats:
            scores: Floats = session.run(None, make_inputs(batch))[0]
            return scores

        return list(self._workers.map(score, batches) if dealt else map(score, batches))

    def _session(self, threads: int) -> Any:
        # Each session holds its own copy of the weights, so one opens only when it is needed.
        with self._opening:
            if threads in self._sessions:
                return self._sessions[threads]
            # A new export may have taken the bundle's place, and its graph would not fit the tokenizer in hand.
            if _identity(self._graph) == self._identity:
                # Workers that shared an arena would keep taking buffers that lie in each other's caches.
                session = open_session(self._graph, threads, memory="planned" if threads > 1 else "heap")
                return self._sessions.setdefault(threads, session)
            if not self._sessions:
                raise MsaError("The bundle has changed on disk since it was opened. Open it again.")
            return next(iter(self._sessions.values()))


def _identity(graph: Path | bytes) -> tuple[int, int] | None:
    return (graph.stat().st_ino, graph.stat().st_mtime_ns) if isinstance(graph, Path) and graph.exists() else None
