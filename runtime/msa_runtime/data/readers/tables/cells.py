"""A table's cells, whatever its format, as utterances."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID

from msa_runtime.data.arrays import from_arrays
from msa_runtime.data.utterances import MODALITIES, Utterances
from msa_runtime.data.values import SPLIT_NAMES, as_split, as_text
from msa_runtime.errors import MsaError

# The apostrophe that keeps an id such as -3g5yACwYnA from being a formula; our own CSV output has it.
_SPREADSHEET_GUARD = re.compile(r"^'(?=[-=+@])")
_SPELT_BY_STR = (str, Decimal, UUID, date)  # Parquet has the last three
_WHOLE_NUMBER = re.compile(r"\d+\.0")


@dataclass(frozen=True)
class Cells:
    source: str
    layout: str
    numbers: Sequence[int]  # of each row, as the user sees it
    by_role: Mapping[str, Sequence[Any]]
    kept: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    row_word: str = "Line"
    first_place: int = 0  # among all the rows, where these are a later part of them

    def converted(self, role: str, convert: Callable[[Any], Any]) -> list[Any]:
        values = []
        try:
            for cell in self.by_role.get(role) or [None] * len(self.numbers):
                values.append(convert(cell))
        except (ValueError, TypeError, OverflowError) as error:
            place = f"{self.row_word} {self.numbers[len(values)]} of {self.source}"
            raise MsaError(f"{place} cannot be read: {error}. Correct or remove it.") from error
        return values


def from_cells(cells: Cells) -> Utterances:
    by_role = cells.by_role
    arrays: dict[str, Any] = {"text": _texts(cells), "id": _ids(cells)}
    if "label" in by_role:
        arrays["label"] = list(by_role["label"])
    if "speaker" in by_role:
        arrays["speaker"] = cells.converted("speaker", _as_name)
    has_modes = any(str(cell).strip().lower() in SPLIT_NAMES for cell in by_role.get("mode", ()))
    if "split" in by_role or has_modes:
        arrays["split"] = cells.converted("split", as_split)
        if has_modes:
            modes = cells.converted("mode", as_split)
            arrays["split"] = [split or mode for split, mode in zip(arrays["split"], modes, strict=True)]
    elif split := _meld_split(cells):
        arrays["split"] = [split] * len(cells.numbers)
    for name in MODALITIES:
        tracks = [cell if isinstance(cell, list) else None for cell in by_role.get(name, ())]
        if any(tracks):
            arrays[name] = tracks
    data = from_arrays(arrays, cells.source)
    for role in by_role.keys() & {"file", "openface"}:
        for item, name in zip(data, cells.converted(role, as_text), strict=True):
            if name.strip():  # relative to the list, and perhaps typed on Windows
                item.files = {**item.files, role: Path(cells.source).parent / name.strip().replace("\\", "/")}
    if cells.kept:
        for item, *values in zip(data, *cells.kept.values(), strict=True):
            item.kept = dict(zip(cells.kept, map(_as_json_value, values), strict=True))
    return replace(data, layout=cells.layout)


def _texts(cells: Cells) -> list[Any]:
    def convert(cell: Any) -> Any:
        return cell if isinstance(cell, (str, list)) else as_text(cell)

    texts = cells.converted("text", convert)
    if "words" not in cells.by_role:
        return texts
    # Beside the text, 'words' may be null, or a count.
    return [
        words if isinstance(words, list) and words else text or convert(words)
        for words, text in zip(cells.converted("words", convert), texts, strict=True)
    ]


def _ids(cells: Cells) -> list[str]:
    """A row that has none is known by its place."""
    by_role = cells.by_role
    if "id" in by_role:
        ids = cells.converted("id", _as_name)
    elif "video_id" in by_role:
        parts = [cells.converted(role, _as_name) for role in ("video_id", "clip_id") if role in by_role]
        ids = ["_".join(names) for names in zip(*parts, strict=True)]
    elif _is_meld(cells):
        # MELD numbers each file's dialogues from 0, so the split is part of the name.
        prefix = f"{split}-" if (split := _meld_split(cells)) else ""
        pairs = zip(cells.converted("dialogue_id", _as_name), cells.converted("utterance_id", _as_name), strict=True)
        ids = [f"{prefix}dia{dialogue}_{utterance}" for dialogue, utterance in pairs]
    elif "file" in by_role:
        ids = cells.converted("file", _as_name)
    else:
        return [str(cells.first_place + place) for place in range(len(cells.numbers))]
    return [name or str(place) for place, name in enumerate(ids, cells.first_place)]


def _is_meld(cells: Cells) -> bool:
    return cells.by_role.keys() >= {"dialogue_id", "utterance_id"}


def _meld_split(cells: Cells) -> str | None:
    """MELD has it in the file's name, such as dev_sent_emo.csv."""
    first, _, rest = Path(cells.source).stem.lower().partition("_")
    return SPLIT_NAMES.get(first) if _is_meld(cells) and rest.startswith("sent_emo") else None


def _as_name(cell: Any) -> str:
    name = (str(cell) if isinstance(cell, _SPELT_BY_STR) else as_text(cell)).strip()
    if name.endswith(".0") and _WHOLE_NUMBER.fullmatch(name):  # as pandas writes a column of numbers with a gap
        return name[:-2]
    return _SPREADSHEET_GUARD.sub("", name) if name.startswith("'") else name


def _as_json_value(cell: Any) -> Any:
    if isinstance(cell, float) and not math.isfinite(cell):
        return None
    return cell if isinstance(cell, str | int | float | None) else str(cell)
