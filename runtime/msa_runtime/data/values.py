"""Single values as the field's files hold them: text, labels and split names."""

import math
import reprlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from msa_runtime.data.utterances import Label
from msa_runtime.errors import MsaError

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("valid", "validation", "val", "dev"), "valid"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_PANDAS_MISSING = ("NAType", "NaTType")
_MOSEI_LABEL_COLUMNS = 7  # sentiment, then six emotions


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return str(value)
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    if isinstance(value, bytes):
        return value.decode()
    if is_missing(value):
        return ""
    if not isinstance(value, str | int | float):
        raise TypeError(f"expected text, not {type(value).__name__}")
    return str(value)


def check_characters(array: Any) -> None:
    """NumPy turns any four bytes into a character, and other libraries crash on those that are none."""
    if array.dtype.kind == "U" and array.nbytes:
        codes = np.ascontiguousarray(array).reshape(-1).view(f"{array.dtype.byteorder}u4")
        rare = codes[codes >= 0xD800] if codes.max() >= 0xD800 else codes[:0]
        if ((rare <= 0xDFFF) | (rare > 0x10FFFF)).any():
            raise ValueError("its text holds codes that are not characters")


def as_label(value: Any) -> Label | None:
    """It never fails, since scoring needs no labels. What is not a number is left for labels.py to explain."""
    if isinstance(value, float):
        return float(value)
    if is_missing(value):
        return None
    if isinstance(value, str | bytes | bool | np.bool_):
        typed = (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip().lower()
        try:
            # No sentiment scale reaches the thousands, so a comma is a decimal comma.
            return float(typed.replace(",", ".").replace("−", "-")) if typed else None
        except ValueError:
            return typed
    try:
        values = np.asarray(value)
        if values.size in (1, _MOSEI_LABEL_COLUMNS):
            return as_label(values.item(0)) if values.dtype.kind in "SUb" else float(values.item(0))
    except ValueError, TypeError, OverflowError:
        pass
    return reprlib.repr(value)


def is_missing(value: Any) -> bool:
    """pandas holds an empty cell as NaN, or as one of two objects of its own."""
    return value is None or (isinstance(value, float) and math.isnan(value)) or type(value).__name__ in _PANDAS_MISSING


def as_split(value: Any) -> str | None:
    name = as_text(value).strip().lower()
    if name and name not in SPLIT_NAMES:
        raise ValueError(f"the split {name[:40]!r} is not train, valid or test")
    return SPLIT_NAMES.get(name)


def no_words_error(source: str) -> MsaError:
    return MsaError(
        f"{source} holds its text only as GloVe or other vectors, as MulT's and MultiBench's files do. A language "
        "model needs the words, and they cannot be recovered. Get MAG's mosi.pkl or mosei.pkl, "
        "or MMSA's aligned_50.pkl."
    )


@contextmanager
def malformed(where: str, expected: str) -> Iterator[None]:
    """Report content of the wrong shape or type as the file's fault, which it is."""
    try:
        with np.errstate(over="ignore"):  # a value too large for float32 becomes infinite, and so missing
            yield
    except MsaError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)[:200]
        raise MsaError(f"Cannot read {where}: {cause}. Expected {expected}; see docs/data.md.") from error
