"""Data files to utterances. docs/data.md describes each layout."""

import sys
from pathlib import Path

from msa_runtime.data.readers.npz import read_npz
from msa_runtime.data.readers.pickled import read_misa_folder, read_pickle
from msa_runtime.data.readers.tables import TABLE_SUFFIXES, read_table, read_text
from msa_runtime.data.readers.tables.columns import Columns
from msa_runtime.data.readers.toolkits.csd import read_csd_folder
from msa_runtime.data.readers.toolkits.mmsa_raw import read_mmsa_raw
from msa_runtime.data.utterances import Utterances
from msa_runtime.errors import MsaError


def read_stored(path: Path, columns: Columns | None = None) -> Utterances:
    """What a file or folder holds, as it stands. The recordings that a clip list names are not opened."""
    if str(path) != "-" and not path.exists():
        raise MsaError(f"{path} does not exist.")
    suffix, columns = path.suffix.lower(), columns or Columns()
    if str(path) == "-":
        return read_text(sys.stdin.buffer, "", "standard input", columns)
    if path.is_dir():
        return _read_folder(path, columns)
    if suffix == ".npz":
        return read_npz(path)
    if suffix in (".pkl", ".pickle"):
        return read_pickle(path)
    if suffix in TABLE_SUFFIXES:
        return read_table(path, columns)
    if suffix == ".csd":
        raise MsaError(f"{path} holds one modality only. Name the folder with all the .csd files: {path.parent}")
    raise MsaError(
        f"Cannot tell what {path} holds. "
        "Expected .npz, .pkl, .csv, .tsv, .xlsx, .parquet, .jsonl, .txt, a recording or a folder."
    )


def is_stored_folder(folder: Path) -> bool:
    """Whether a folder has one of the field's layouts."""
    return _is_misa(folder) or _is_mmsa_raw(folder) or any(folder.glob("*.csd"))


def _is_misa(folder: Path) -> bool:
    return (folder / "train.pkl").exists()


def _is_mmsa_raw(folder: Path) -> bool:
    return (folder / "Raw").is_dir() and (folder / "label.csv").exists()


def _read_folder(folder: Path, columns: Columns) -> Utterances:
    if not is_stored_folder(folder):
        raise MsaError(f"{folder} has no train.pkl, .csd files, or label.csv beside Raw/. Name a file in it.")
    if _is_misa(folder):
        return read_misa_folder(folder)
    return read_mmsa_raw(folder, columns) if _is_mmsa_raw(folder) else read_csd_folder(folder)
