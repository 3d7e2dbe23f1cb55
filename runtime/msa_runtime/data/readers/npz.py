"""Reading features.npz."""

import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from msa_runtime.data.limits import MAX_BYTES, check_array, check_limit
from msa_runtime.data.readers.pickled import from_content
from msa_runtime.data.readers.unpickle import unpickle
from msa_runtime.data.utterances import Utterances
from msa_runtime.data.values import check_characters
from msa_runtime.errors import MsaError

_DAMAGE = (
    ValueError,
    TypeError,
    EOFError,
    OSError,
    RuntimeError,
    SyntaxError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


def read_npz(path: Path) -> Utterances:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
            check_limit(sum(member.file_size for member in members), MAX_BYTES, "bytes when unpacked", str(path))
            arrays = {member.filename.removesuffix(".npy"): _load(archive, member, str(path)) for member in members}
    except MsaError:
        raise
    except MemoryError as error:
        unpacked = sum(member.file_size for member in members) / 1e9
        raise MsaError(
            f"{path} unpacks to {unpacked:.1f} GB, which is more memory than there is. Divide it into smaller files."
        ) from error
    except _DAMAGE as error:
        raise MsaError(f"{path} is not a readable .npz file ({error}). Save it again with numpy.savez.") from error
    return from_content(arrays, str(path))


def _load(archive: zipfile.ZipFile, member: zipfile.ZipInfo, source: str) -> Any:
    with archive.open(member) as file:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
        if dtype.hasobject:
            content = unpickle(file, f"{member.filename} in {source}")
            # numpy.savez wraps a dict in an array with no axes.
            return content.item() if isinstance(content, np.ndarray) and content.ndim == 0 else content
        if check_array(shape, dtype.itemsize, source) > member.file_size:
            raise ValueError(f"{member.filename} declares the shape {shape}, but holds only {member.file_size} bytes")
        file.seek(0)
        check_characters(array := npy.read_array(file, allow_pickle=False))
        return array
