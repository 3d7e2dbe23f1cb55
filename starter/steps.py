"""The steps of a long recipe. Each keeps its result in a work folder, so the same command resumes."""

import logging
import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from msa_runtime.errors import MsaError

log = logging.getLogger("msa_train")


class Steps:
    def __init__(self, work: Path, device: str) -> None:
        self._work, self._device = work, device

    def file(self, name: str, write: Callable[[Path], None]) -> Path:
        if not (path := self._work / name).exists():
            write(path)
        return path

    def train(self, name: str, settings: str, *arguments: object) -> Path:
        out = self._work / name
        assignments = [part for setting in settings.split() for part in ("--set", setting)]
        command = [*map(str, arguments), *assignments, "--device", self._device, "--out", str(out)]
        log.info("msa-train %s", shlex.join(command))
        if subprocess.run([sys.executable, "-m", "msa_train", *command]).returncode:
            raise MsaError(f"The step '{name}' failed. The same command resumes from it.")
        return out
