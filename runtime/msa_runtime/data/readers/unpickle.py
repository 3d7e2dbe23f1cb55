"""The one unpickler. It builds NumPy arrays and plain containers, and can call nothing else.

NumPy's own constructors are not safe to expose: given a forged dtype, they take a file's bytes for pointers.
So each name that a pickle may use is answered by a stand-in that checks its arguments.
"""

import math
import pickle
import re
import struct
from collections import OrderedDict
from collections.abc import Callable
from typing import IO, Any, ClassVar

import numpy as np

from msa_runtime.data.limits import check_array
from msa_runtime.data.values import as_text, check_characters
from msa_runtime.errors import MsaError

_PLAIN_DTYPE = re.compile(r"[biufSUO]\d{1,7}")


class _Dtype:
    def __init__(self, code: Any, *flags: Any) -> None:
        if not _PLAIN_DTYPE.fullmatch(code := as_text(code)):
            raise ValueError(f"an array has the type {code[:20]}, which is not numbers, text or plain objects")
        self.dtype = np.dtype("O" if code.startswith("O") else code)

    def __setstate__(self, state: Any) -> None:
        self.dtype = self.dtype.newbyteorder(">") if as_text(state[1]) == ">" else self.dtype


class _Array(np.ndarray[Any, Any]):
    """Pickle makes an empty array first, and fills it in place."""

    def __setstate__(self, state: Any) -> None:
        _, shape, described, fortran_order, content = state
        dtype = _real(described)
        check_array(shape, dtype.itemsize, "The pickle")
        expected = (list, math.prod(shape)) if dtype.hasobject else (bytes, math.prod(shape) * dtype.itemsize)
        if self.size or (type(content), len(content)) != expected:
            raise ValueError(f"an array's content does not fit its shape {shape}")
        checked: Any = (1, tuple(shape), dtype, bool(fortran_order), content)
        super().__setstate__(checked)
        check_characters(self)


def _real(described: Any) -> np.dtype[Any]:
    if type(described) is not _Dtype:
        raise ValueError("an array has no type")
    return described.dtype


def _from_buffer(content: Any, described: Any, shape: Any, order: Any = "C", axes: Any = None) -> Any:
    if type(content) not in (bytes, bytearray):
        raise ValueError("an array's content is not bytes")
    check_array(shape, _real(described).itemsize, "The pickle")
    flat = np.frombuffer(content, _real(described))  # this refuses object types
    check_characters(flat)
    return flat.reshape(shape).transpose(axes).view(_Array) if axes else flat.reshape(shape, order=order).view(_Array)


def _scalar(described: Any, content: Any = b"") -> Any:
    return _from_buffer(content, described, ()).item() if content else ""


def _inert(*arguments: Any) -> None:
    """For names that real pickles mention but never call."""
    raise ValueError("it calls a constructor that a data file has no use for")


_STAND_INS: dict[str, Callable[..., Any]] = {
    "numpy.dtype": _Dtype,
    "numpy.ndarray": _inert,
    "numpy.core.multiarray._reconstruct": lambda *_: _Array((0,), np.int8),
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.core.numeric._frombuffer": _from_buffer,
    "collections.OrderedDict": lambda items=(): OrderedDict(items),
    "collections.defaultdict": lambda *_: {},
    "builtins.list": _inert,
    "builtins.dict": _inert,
    "builtins.set": lambda items=(): set(items),
    # How Python 3 writes bytes at protocols 0 to 2.
    "builtins.bytes": lambda: b"",
    "_codecs.encode": lambda text, _: str.encode(text, "latin-1"),
}


class _Unpickler(pickle._Unpickler):
    """The unpickler written in Python: the one in C takes gigabytes of memory if a file asks for a high memo slot."""

    dispatch: ClassVar[dict[int, Any]] = dict(pickle._Unpickler.dispatch)

    def find_class(self, module: str, name: str) -> Any:
        known_as = f"{module}.{name}".replace("numpy._core.", "numpy.core.").replace("__builtin__.", "builtins.")
        if known_as not in _STAND_INS:
            raise MsaError(
                f"The pickle asks for {known_as[:80]!r}, but only NumPy arrays and plain containers are loaded, since "
                "anything else could run code. If you trust the file, load it yourself and save it with numpy.savez."
            )
        stand_in = _STAND_INS[known_as]
        return lambda *arguments: stand_in(*arguments)  # a pickle can set attributes on what it is given

    def _load_bytearray(self: Any) -> None:
        # The standard version fills the declared size with zeros before it reads a byte.
        self.append(self.read(struct.unpack("<Q", self.read(8))[0]))

    dispatch[pickle.BYTEARRAY8[0]] = _load_bytearray


def unpickle(file: IO[bytes], source: str) -> Any:
    try:
        return _Unpickler(file, encoding="bytes").load()  # Python 2's strings stay bytes, to be read as UTF-8
    except MsaError as error:
        raise MsaError(f"Cannot read {source}. {error}") from error
    except Exception as error:  # damaged input can make an unpickler raise anything
        cause = "it ends too soon" if isinstance(error, EOFError) else f"{type(error).__name__}: {str(error)[:200]}"
        raise MsaError(f"{source} is not a readable pickle ({cause}). Download or save it again.") from error
