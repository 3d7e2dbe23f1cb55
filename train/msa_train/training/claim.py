"""One training to a folder at a time. The lock is the system's, so a process that is killed lets go of it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from msa_runtime.bundle import TOKENIZER
from msa_runtime.errors import MsaError

_LOCK = ".training"


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout as error:
        raise MsaError(
            f"Another process is training into {folder}. "
            "Wait for it, or choose another folder with --out (NAME= under make)."
        ) from error
    try:
        yield
    finally:
        lock.release()
        if is_new and {path.name for path in folder.iterdir()} <= {_LOCK, TOKENIZER}:  # refused input claims no folder
            shutil.rmtree(folder)
