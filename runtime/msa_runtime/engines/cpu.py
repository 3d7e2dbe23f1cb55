"""Running a graph on CPU cores."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from msa_runtime.data.batching import Batches
from msa_runtime.data.utterances import Floats
from msa_runtime.engines.forking import abandon, restart_after_fork
from msa_runtime.engines.session import open_session
from msa_runtime.errors import MsaError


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
        restart_after_fork(self)

    def restart_in_child(self) -> None:
        self._opening = threading.Lock()
        self._workers = ThreadPoolExecutor(self._threads, "msa")
        # A session with one thread has none of its own, so it still works, and shares its weights with the parent.
        if self._threads > 1 and self._threads in self._sessions:
            abandon(self._sessions.pop(self._threads))

    def close(self) -> None:
        self._workers.shutdown()
        self._sessions.clear()

    def run(self, batches: Batches) -> list[Floats]:
        dealt = self._threads > 1 and len(batches) >= 2 * self._threads
        session = self._session(1 if dealt else self._threads)

        def score(number: int) -> Floats:
            scores: Floats = session.run(None, batches[number])[0]
            return scores

        numbers = range(len(batches))
        return list(self._workers.map(score, numbers) if dealt else map(score, numbers))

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
