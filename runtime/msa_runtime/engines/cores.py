"""How many cores this process may use. ONNX Runtime counts the host's, whatever a container's limit."""

import math
import os
from pathlib import Path


def usable_cores(cgroups: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # cgroup v2 gives "quota period" at any level from this process's group up; v1 has a file for each number.
    group = Path(_read(membership).rpartition("0::")[2].strip().lstrip("/"))
    limits = [_read(cgroups / level / "cpu.max").split() for level in (group, *group.parents)]
    limits.append([_read(cgroups / "cpu" / f"cpu.cfs_{name}_us").strip() for name in ("quota", "period")])
    quotas = [int(limit[0]) / int(limit[1]) for limit in limits if len(limit) == 2 and limit[0].isdigit()]
    return max(1, math.floor(min([cores, *quotas])))


def _read(path: Path) -> str:
    return path.read_text() if os.access(path, os.R_OK) else ""
