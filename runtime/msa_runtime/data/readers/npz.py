"""features.npz, in both directions."""

import tokenize
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from msa_runtime.data.limits import MAX_BYTES, check_array, check_limit
from msa_runtime.data.readers.pickled import from_content
from msa_runtime.data.readers.unpickle import unpickle
from msa_runtime.data.utterances import Arrays, Utterances
from msa_runtime.data.values import check_characters
from msa_runtime.errors import MsaError
from msa_runtime.files import whole_file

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
    except _DAMAGE as error:
        raise MsaError(f"{path} is not a readable .npz file ({error}). Save it again with numpy.savez.") from error
    return from_content(arrays, str(path))


def write_npz(utterances: Utterances, path: Path) -> None:
    with whole_file(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **_to_arrays(utterances))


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


def _to_arrays(utterances: Utterances) -> Arrays:
    sequences = [item.words if item.token_ids is None else item.token_ids for item in utterances]
    longest = max(map(len, sequences), default=0)

    def padded(rows: Sequence[Sequence[Any]], pad: Any) -> Any:
        return np.array([[*row, *[pad] * (longest - len(row))] for row in rows], type(pad)).reshape(len(rows), longest)

    arrays: Arrays = {"id": np.array([item.id for item in utterances], str)}
    if utterances.tokenizer:
        arrays["input_ids"] = padded(sequences, 0)
        arrays["attention_mask"] = padded([[1] * len(row) for row in sequences], 0)
        arrays["tokenizer"] = np.array(utterances.tokenizer)
    else:
        arrays["words"] = padded(sequences, "")
    for name, width in utterances.widths.items():
        per_word = any(len(item.features[name]) != 1 for item in utterances if name in item.features)
        features = np.full((len(utterances), longest if per_word else 1, width), np.nan, np.float32)
        for row, item in enumerate(utterances):
            if name in item.features:
                features[row, : len(sequences[row]) if per_word else 1] = item.features[name]
        arrays[name] = features if per_word else features[:, 0]
    arrays |= {f"{name}_set": np.array(feature_set) for name, feature_set in utterances.feature_sets.items()}
    for key, blank in (("label", np.nan), ("split", ""), ("speaker", "")):
        values = [getattr(item, key) for item in utterances]
        if any(value is not None for value in values):
            arrays[key] = np.array([blank if value is None else value for value in values])
    return arrays
