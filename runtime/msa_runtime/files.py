"""Reading text, writing files so that they appear whole or not at all, and telling files apart."""

import hashlib
import os
import re
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from msa_runtime.errors import MsaError

# No Western word has so many accented letters in a row, though a row of dashes or euro signs may be as long.
_NOT_WESTERN = re.compile(rb"(?!(.)\1)([\xa1-\xff]{4}|[\x80-\xff]{6})")


def read_text_file(path: Path) -> str:
    return decoded(path.read_bytes(), str(path))


def decoded(content: bytes, source: str) -> str:
    """UTF-8, UTF-16 with its byte-order mark, or Windows-1252."""
    if content.isascii() and b"\0" not in content:
        return content.decode()  # which spares most commands the import

    import ftfy

    try:
        text, encoding = ftfy.guess_bytes(content)
    except UnicodeDecodeError as error:
        raise _not_text(source) from error
    if "\0" in text or (not encoding.startswith("utf") and _NOT_WESTERN.search(content)):
        raise _not_text(source)
    return text.removeprefix("\ufeff")


def _not_text(source: str) -> MsaError:
    return MsaError(
        f"{source} is not UTF-8 text, nor Windows-1252, nor UTF-16 with a byte-order mark. "
        "Save it as UTF-8 (in Excel, as 'CSV UTF-8')."
    )


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which takes the place of `path` only if the block finishes."""
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced, only written to
        yield path
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{secrets.token_hex(8)}{path.suffix}")
    try:
        yield draft
        sync(draft)  # or a power cut could leave the new name on an empty file
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
        sync(path.parent)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            error.filename = str(path)  # a full disk names no file, and the draft's name would mean nothing
        raise
    finally:
        draft.unlink(missing_ok=True)


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of files, is on the disk."""
    if path.is_dir():
        with suppress(OSError):  # Windows cannot open a folder, and some network disks cannot sync one
            _sync(path, os.O_RDONLY)
    else:
        _sync(path, os.O_WRONLY)


def _sync(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def standard_input() -> IO[bytes]:
    """With no buffer, a read gives what has come so far, and a thread that waits on it holds no lock at exit."""
    return getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
