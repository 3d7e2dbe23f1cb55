"""Records as a table, JSON Lines or CSV."""

import csv
import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO

from msa_runtime.errors import MsaError
from msa_runtime.files import whole_file
from msa_runtime.scoring.records import Record

FORMATS = ("table", "jsonl", "csv")
_FORMAT_OF_SUFFIX = {".txt": "table", ".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv"}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_TEXT_WIDTH = 60
# Control characters in someone's text must not steer the terminal that shows it.
_CONTROLS = dict.fromkeys([*range(0x20), *range(0x7F, 0xA0)], " ")


def refuse_to_overwrite(inputs: Iterable[Path], output: Path | None) -> None:
    if output and output.is_file() and any(path.exists() and path.samefile(output) for path in inputs):
        raise MsaError(f"{output} is an input, and writing to it would destroy it. Choose another name for -o.")


def format_for(chosen: str | None, path: Path | None, inputs: Iterable[Path]) -> str:
    """Settle the output before any work is done."""
    refuse_to_overwrite(inputs, path)
    if chosen or path is None:
        return chosen or "table"
    if path.suffix.lower() not in _FORMAT_OF_SUFFIX:
        raise MsaError(f"Cannot tell a format from the name {path}. End it in .csv, .jsonl or .txt, or give --format.")
    return _FORMAT_OF_SUFFIX[path.suffix.lower()]


def write_records(records: Iterable[Record], columns: Sequence[str], form: str, path: Path | None = None) -> None:
    """To standard output, or to a file that appears whole or not at all."""
    if path is None:
        _write(records, columns, form, sys.stdout)
        sys.stdout.flush()  # a closed pipe must show here, where it ends quietly
        return
    # Excel reads a CSV file as UTF-8 only if it has the byte-order mark.
    with (
        whole_file(path) as draft,
        draft.open("w", encoding="utf-8-sig" if form == "csv" else "utf-8", newline="") as file,
    ):
        _write(records, columns, form, file)


def table(records: Iterable[Record], columns: Sequence[str]) -> str:
    values = [[record[column] for column in columns] for record in records]
    rows = [
        list(columns),
        *([_cell(column, value) for column, value in zip(columns, row, strict=True)] for row in values),
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [
        str.ljust if not values or isinstance(values[0][place], str | list) else str.rjust
        for place in range(len(columns))
    ]
    return "\n".join(
        "  ".join(pad(cell, width) for cell, width, pad in zip(row, widths, pads, strict=True)).rstrip() for row in rows
    )


def markdown_table(records: Sequence[Record]) -> str:
    rows = [list(records[0]), ["---"] * len(records[0]), *(map(str, record.values()) for record in records)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def printable(text: str) -> str:
    return text.translate(_CONTROLS)


def _write(records: Iterable[Record], columns: Sequence[str], form: str, file: TextIO) -> None:
    if form == "table":
        print(table(records, columns), file=file)
    elif form == "jsonl":
        file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    else:
        # With all text quoted, a semicolon inside it cannot start a cell where that is the list separator.
        print(",".join(columns), file=file)
        writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows([_as_text(record[column]) for column in columns] for record in records)


def _as_text(value: Any) -> Any:
    """An apostrophe stops a spreadsheet from running a cell, such as the id -3g5yACwYnA, as a formula."""
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False)
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value


def _cell(column: str, value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.1f}" if column.startswith(("acc", "f1")) else f"{value:.3f}"
    if isinstance(value, list):  # words with their influence; the table has room for the strongest
        strongest = sorted(value, key=lambda pair: -abs(pair[1]))[:3]
        value = ", ".join(f"{word} {influence:+.2f}" for word, influence in strongest)
    text = "-" if value is None else printable(str(value))
    return f"{text[: _TEXT_WIDTH - 3]}..." if column == "text" and len(text) > _TEXT_WIDTH else text
