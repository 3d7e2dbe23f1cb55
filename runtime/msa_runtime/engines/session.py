"""Opening an ONNX Runtime session."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from msa_runtime.errors import MsaError


def turn_off_telemetry() -> None:
    """Left alone, ONNX Runtime stores a device id on import, and uploads events. A user's own choice stands."""
    if "ORT_DISABLE_TELEMETRY" not in os.environ:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        if started := sys.modules.get("onnxruntime"):  # too late for the variable
            started.disable_telemetry_events()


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
