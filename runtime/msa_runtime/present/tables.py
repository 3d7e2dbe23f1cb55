"""Records as a table, JSON Lines or CSV."""

import csv
import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

from msa_runtime.errors import MsaError, printable
from msa_runtime.files import whole_file
from msa_runtime.scoring.records import Record

FORMATS = ("table", "jsonl", "csv")
_FORMAT_OF_SUFFIX = {".txt": "table", ".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv"}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_TEXT_WIDTH = 60
# For a table whose later rows are not known yet.
_USUAL_WIDTHS = {"id": 9, "start": 8, "end": 8, "text": _TEXT_WIDTH, "score": 6, "word_influence": 50}
_PERCENTAGE = re.compile(r"(acc\d|f1)\w*")
_LINE_BREAKS = dict.fromkeys(map(ord, "\t\n\r"), " ")
# JSON may hold these as they are, but a terminal would obey the first range, and UTF-8 has no form for the second.
_ESCAPED_IN_JSON = re.compile("[\x7f-\x9f\ud800-\udfff]")
_JSON = json.JSONEncoder(ensure_ascii=False)


def format_for(chosen: str | None, path: Path | None) -> str:
    """Settle the output before any work is done."""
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


def write_more(records: Iterable[Record], columns: Sequence[str], form: str, is_first: bool) -> None:
    """Rows that others may follow, to standard output."""
    if form == "table":
        lines = table(records, columns, _USUAL_WIDTHS).split("\n")
        sys.stdout.writelines(f"{line}\n" for line in lines[0 if is_first else 1 :])
    else:
        _write(records, columns, form, sys.stdout, has_heading=is_first)
    sys.stdout.flush()


def table(records: Iterable[Record], columns: Sequence[str], least_widths: Mapping[str, int] | None = None) -> str:
    values = [[record[column] for column in columns] for record in records]
    rows = [
        [on_one_line(column) for column in columns],
        *([_cell(column, value) for column, value in zip(columns, row, strict=True)] for row in values),
    ]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    if least_widths:
        widths = [max(width, least_widths.get(column, 0)) for column, width in zip(columns, widths, strict=True)]
    is_number = [any(isinstance(row[place], int | float) for row in values) for place in range(len(columns))]
    return "\n".join("  ".join(map(_padded, row, widths, is_number, strict=False)).rstrip() for row in rows)


def markdown_table(records: Sequence[Record]) -> str:
    rows = [list(records[0]), ["---"] * len(records[0]), *(map(str, record.values()) for record in records)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def on_one_line(text: str) -> str:
    return text if text.isprintable() else printable(text.translate(_LINE_BREAKS))


def _width(cell: str) -> int:
    """In a terminal, where a Chinese character or an emoji takes two places."""
    if cell.isascii():
        return len(cell)

    from ftfy.formatting import monospaced_width  # slow to import

    return monospaced_width(cell)


def _padded(cell: str, width: int, on_the_left: bool) -> str:
    padding = " " * (width - _width(cell))
    return padding + cell if on_the_left else cell + padding


def _write(
    records: Iterable[Record], columns: Sequence[str], form: str, file: TextIO, has_heading: bool = True
) -> None:
    if form == "table":
        print(table(records, columns), file=file)
    elif form == "jsonl":
        file.writelines(_as_json(record) + "\n" for record in records)
    else:
        if has_heading:
            print(",".join(map(_as_heading, columns)), file=file)
        # With all text quoted, a semicolon inside it cannot start a cell where that is the list separator.
        writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows([_as_text(record[column]) for column in columns] for record in records)


def _as_json(value: Any) -> str:
    return _ESCAPED_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", _JSON.encode(value))


def _as_heading(column: str) -> str:
    """A kept column's name is the user's text."""
    if re.fullmatch(r"[\w ]+", column):
        return column
    return '"{}"'.format(_as_text(column).replace('"', '""'))


def _as_text(value: Any) -> Any:
    """An apostrophe stops a spreadsheet from running a cell, such as the id -3g5yACwYnA, as a formula."""
    if not isinstance(value, str):
        return _as_json(value) if isinstance(value, (list, dict)) else value
    text = printable(value.replace("\r\n", "\n"))
    return f"'{text}" if text.lstrip(" ").startswith(_FORMULA_STARTS) else text


def _cell(column: str, value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.1f}" if _PERCENTAGE.fullmatch(column) else f"{value:.3f}"
    if column == "word_influence" and value:  # the table has room for the strongest words
        strongest = sorted(value, key=lambda pair: -abs(pair[1]))[:3]
        value = ", ".join(f"{word} {influence:+.2f}" for word, influence in strongest)
    elif column == "modalities" and value:
        value = ", ".join(value)
    text = "-" if value in (None, []) else on_one_line(str(value))
    return f"{text[: _TEXT_WIDTH - 3]}..." if column == "text" and len(text) > _TEXT_WIDTH else text
