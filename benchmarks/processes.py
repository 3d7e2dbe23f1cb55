"""Time and memory of whole processes. Memory is read from Linux's /proc."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks.engines import QUIET_ENVIRONMENT

PEERS_PYTHON = Path(__file__).parent / ".venv/bin/python"
# A child's ru_maxrss starts from its parent's, so commands are started from a parent that holds nothing.
_LAUNCHER = """
import os, subprocess, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - started, usage.ru_maxrss / 1000)
sys.exit(status != 0)
"""


def megabytes(field: str, process: int | str = "self") -> float:
    found = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    assert found
    return int(found[1]) / 1000


def processor_seconds(process: int) -> float:
    user_ticks, system_ticks = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")


def peak_megabytes() -> float:
    return megabytes("VmHWM")


def run_command(*command: Any) -> dict[str, float]:
    done = subprocess.run([sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr}")
    return dict(zip(("seconds", "peak_mb"), map(float, done.stdout.split()), strict=True))


def msa_run(*arguments: Any, repeats: int = 1) -> dict[str, float]:
    """The run with the median time."""
    runs = [run_command(Path(sys.executable).with_name("msa-run"), *arguments) for _ in range(repeats)]
    return sorted(runs, key=lambda run: run["seconds"])[repeats // 2]


def run_peer(script: str, *arguments: Any) -> str:
    """Run one of the benchmark's scripts in the peers' environment, and return what it prints."""
    command = [PEERS_PYTHON, "-P", Path(__file__).with_name(f"{script}.py"), *map(str, arguments)]
    quiet = QUIET_ENVIRONMENT | {"ORT_DISABLE_TELEMETRY": "1"}
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, env=quiet).stdout


def seconds_of(call: Any) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started
