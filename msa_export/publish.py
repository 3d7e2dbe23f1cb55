"""Putting a bundle in place, whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msa_runtime.bundle import CARD, EXAMPLE, MANIFEST, REFERENCE, REFERENCE_FACES, REFERENCE_SOUND, TOKENIZER
from msa_runtime.errors import MsaError, some_of
from msa_runtime.files import sha256_of, sync

OPERATORS = "required_operators.config"
_GRAPHS = [f"{name}.{kind}" for name in ("model.*", "voice", "face", "recogniser") for kind in ("onnx", "ort")]
_OURS = (
    MANIFEST,
    TOKENIZER,
    EXAMPLE,
    REFERENCE,
    REFERENCE_FACES,
    OPERATORS,
    *_GRAPHS,
    "recogniser.weights",
    ".DS_Store",
)


@contextmanager
def replacing_bundle(out: Path) -> Iterator[Path]:
    """Yield an empty folder, which takes the place of `out` only if the block finishes."""
    out = out.resolve()
    if out.exists():
        foreign = [path.name for path in out.iterdir() if not _is_ours(path)]
        if foreign:
            raise MsaError(
                f"{out} holds files that are not a bundle's ({some_of(sorted(foreign))}), and export would delete "
                "them. Move them, or choose another --out."
            )
    out.parent.mkdir(parents=True, exist_ok=True)
    workshop = Path(tempfile.mkdtemp(prefix=f".{out.name}.", dir=out.parent))
    draft, previous = workshop / "draft", workshop / "previous"
    try:
        draft.mkdir()
        yield draft
        for path in (*draft.iterdir(), draft):
            sync(path)
        if out.exists():
            out.rename(previous)
        draft.rename(out)
        sync(out.parent)
    finally:
        if previous.exists() and not out.exists():
            previous.rename(out)
        shutil.rmtree(workshop)


def _is_ours(path: Path) -> bool:
    """A README or a recording is ours only as export wrote it. Any other is the user's work."""
    if not (path.parent / MANIFEST).exists():
        return False
    if path.name in (CARD, REFERENCE_SOUND):
        return sha256_of(path).encode() in (path.parent / MANIFEST).read_bytes()
    return any(map(path.match, _OURS))
