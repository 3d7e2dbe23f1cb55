"""Telling the field's pickles apart."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from msa_runtime.data.arrays import from_arrays
from msa_runtime.data.limits import MAX_BYTES, check_limit
from msa_runtime.data.readers.toolkits.mmsa import from_mmsa
from msa_runtime.data.readers.toolkits.segments import from_segments
from msa_runtime.data.readers.unpickle import unpickle
from msa_runtime.data.utterances import Utterances, combine
from msa_runtime.data.values import SPLIT_NAMES, as_text, malformed
from msa_runtime.errors import MsaError, some_of


def read_pickle(path: Path) -> Utterances:
    check_limit(path.stat().st_size, MAX_BYTES, "bytes", str(path))
    with path.open("rb") as file:
        content = unpickle(file, str(path))
    return from_content(content, str(path), SPLIT_NAMES.get(path.stem.lower()))


def read_misa_folder(folder: Path) -> Utterances:
    paths = [path for name in SPLIT_NAMES if (path := folder / f"{name}.pkl").exists()]
    return _joined([read_pickle(path) for path in paths], str(folder))


def from_content(content: Any, source: str, split: str | None = None) -> Utterances:
    """What a pickle or an .npz held: segments, columns, or a dict with either for each split."""
    with malformed(source, "the layout of MAG, MISA, MMIM, MMSA or features.npz"):
        if not isinstance(content, dict):
            return from_segments(content, source, split)
        content = {as_text(key).lower(): value for key, value in content.items()}
        if split is None and (named := [key for key in content if key in SPLIT_NAMES]):
            others = [key for key in content if key not in (*named, "config")]  # MMSA-FET stores its settings
            if unknown := [key for key in others if isinstance(content[key], list | dict)]:
                raise MsaError(
                    f"{source} has {some_of(unknown)} beside its splits; expected train, valid or dev, and test."
                )
            return _joined([from_content(content[key], source, SPLIT_NAMES[key]) for key in named], source)
        data = from_mmsa(content, source) if "text_bert" in content else from_arrays(content, source)
        for item in data if split else ():
            item.split = item.split or split
            if not content.keys() & {"id", "ids"}:  # row numbers start again in each split
                item.id = f"{split}-{item.id}"
        return data


def _joined(parts: list[Utterances], source: str) -> Utterances:
    return replace(combine(parts), source=source, layout=max(parts, key=len).layout)
