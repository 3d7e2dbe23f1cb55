"""JSON Lines: one object to a line, each with its own keys."""

import json
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

from msa_runtime.data.readers.tables.cells import Cells
from msa_runtime.data.readers.tables.columns import Columns
from msa_runtime.errors import MsaError


def json_cells(lines: Sequence[str], columns: Columns, source: str, first_number: int = 1) -> Cells:
    numbers = [number for number, line in enumerate(lines, first_number) if line.strip()]
    by_role: dict[str, list[Any]] = defaultdict(lambda: [None] * len(numbers))
    kept: dict[str, list[Any]] = defaultdict(lambda: [None] * len(numbers))

    @cache
    def places_of(keys: tuple[str, ...]) -> tuple[dict[str, int], dict[str, int]]:
        return columns.places(keys, source), columns.kept_places(keys)

    for row, number in enumerate(numbers):
        record = _parsed(lines[number - first_number], f"Line {number} of {source}")
        (role_places, kept_places), values = places_of(tuple(record)), list(record.values())
        if role_places.keys().isdisjoint(("text", "words", "file")):
            raise MsaError(
                f"Line {number} of {source} has no 'text', only {', '.join(record) or 'nothing'}. "
                "Name the key that holds it with --column text=NAME."
            )
        for role, place in role_places.items():
            by_role[role][row] = values[place]
        for name, place in kept_places.items():
            kept[name][row] = values[place]
    return Cells(source, "JSON Lines", numbers, dict(by_role), dict(kept))


def _parsed(line: str, place: str) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise MsaError(f"{place} is not JSON ({error}). Expected one object on each line.") from error
    if not isinstance(record, dict):
        raise MsaError(f'{place} is not a JSON object. Expected one such as {{"text": "..."}}.')
    return record
