"""Rows of a table, or objects of JSON Lines, as utterances."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from msa_runtime.data.arrays import ALIASES, from_arrays
from msa_runtime.data.utterances import MODALITIES, Utterances
from msa_runtime.data.values import as_label, as_split, as_text
from msa_runtime.errors import MsaError

COLUMNS = frozenset({"id", "video_id", "clip_id", "text", "label", "split", "speaker", "file"})
# The apostrophe that keeps an id such as -3g5yACwYnA from being a formula; our own CSV output has it.
_SPREADSHEET_GUARD = re.compile(r"^'(?=[-=+@])")
_WHOLE_NUMBER = re.compile(r"^(\d+)\.0$")


def column_name(typed: str) -> str:
    name = "_".join(typed.lower().replace("-", " ").split())
    return ALIASES.get(name, name) if name != "video" else name


def from_records(records: Iterable[tuple[int, Mapping[str, Any]]], source: str, layout: str) -> Utterances:
    """Each record comes with its line number."""
    columns: dict[str, list[Any]] = {key: [] for key in ("id", "text", "label", "split", "speaker", *MODALITIES)}
    files = []
    for index, (number, record) in enumerate(records):
        try:
            # Paths are relative to the list, and may have been typed on Windows.
            named = {
                key: as_text(record.get(key)).strip().replace("\\", "/")
                for key in ("file", "openface")
                if key in record
            }
            files.append({key: Path(source).parent / name for key, name in named.items() if name})
            if not record.keys() & {"text", "words", "file"}:
                raise ValueError(f"it has no 'text', only {', '.join(record) or 'nothing'}")
            text = record.get("words", record.get("text"))
            columns["text"].append(text if isinstance(text, list) else as_text(text))
            columns["id"].append(_id_of(record) or str(index))
            columns["label"].append(as_label(record.get("label")))
            columns["split"].append(as_split(record.get("split")))
            columns["speaker"].append(as_text(record.get("speaker")).strip())
        except (ValueError, TypeError, OverflowError) as error:
            raise MsaError(f"Line {number} of {source} cannot be read: {error}. Correct or remove it.") from error
        for name in MODALITIES:
            columns[name].append(record[name] if isinstance(record.get(name), list) else None)
    given = {key: values for key, values in columns.items() if key not in MODALITIES or any(values)}
    data = from_arrays(given, source)
    for item, paths in zip(data, files, strict=True):
        item.files = paths
    return replace(data, layout=layout)


def _id_of(record: Mapping[str, Any]) -> str:
    keys = ["id"] if "id" in record else ["video_id", "clip_id"] if "video_id" in record else ["file"]
    # pandas writes a column of whole numbers as 13.0 once it has had a gap.
    parts = (_WHOLE_NUMBER.sub(r"\1", as_text(record[key]).strip()) for key in keys if key in record)
    return _SPREADSHEET_GUARD.sub("", "_".join(parts))
