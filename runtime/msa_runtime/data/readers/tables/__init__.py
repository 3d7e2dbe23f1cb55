"""Transcripts and labels in rows: CSV, TSV, Excel, Parquet, JSON Lines, or one utterance to a line."""

import io
import re
from itertools import islice
from pathlib import Path
from typing import IO

from msa_runtime.collector import collector_paused
from msa_runtime.data.limits import MAX_TEXT_BYTES, MAX_UTTERANCES, check_limit
from msa_runtime.data.readers.tables.cells import Cells, from_cells
from msa_runtime.data.readers.tables.columns import Columns
from msa_runtime.data.readers.tables.delimited import delimited_cells, is_table
from msa_runtime.data.readers.tables.json_lines import json_cells
from msa_runtime.data.utterances import Utterances
from msa_runtime.files import decoded

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET_SUFFIXES = (".parquet", ".pq")
TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".txt", "", *_WORKBOOK_SUFFIXES, *_PARQUET_SUFFIXES)


@collector_paused()
def read_table(path: Path, columns: Columns) -> Utterances:
    suffix = path.suffix.lower()
    if suffix in _WORKBOOK_SUFFIXES:
        from msa_runtime.data.readers.tables.excel import excel_cells  # needs the tables extra

        return from_cells(excel_cells(path, columns))
    if suffix in _PARQUET_SUFFIXES:
        from msa_runtime.data.readers.tables.parquet import parquet_cells  # needs the tables extra

        return from_cells(parquet_cells(path, columns))
    check_limit(path.stat().st_size, MAX_TEXT_BYTES, "bytes", str(path))
    with path.open("rb") as file:
        return read_text(file, suffix, str(path), columns)


def read_text(file: IO[bytes], suffix: str, source: str, columns: Columns) -> Utterances:
    content = bytearray()
    while block := file.read(2**24):  # one read of the most allowed would set that much memory aside
        content += block
        check_limit(len(content), MAX_TEXT_BYTES, "bytes or more", source)
    return from_cells(text_cells(lines_of(bytes(content), source), suffix, columns, source))


def lines_of(content: bytes, source: str) -> list[str]:
    text = decoded(content, source)
    check_limit(max(text.count("\n"), text.count("\r")), MAX_UTTERANCES, "lines", source)
    return list(io.StringIO(text, newline=None))


def text_cells(lines: list[str], suffix: str, columns: Columns, source: str) -> Cells:
    if suffix in (".jsonl", ".ndjson") or is_json(lines):
        return json_cells(lines, columns, source)
    if any(map(str.strip, lines)) and (suffix in (".csv", ".tsv") or is_table(lines, columns, source)):
        return delimited_cells(lines, columns, source, "\t" if suffix == ".tsv" else ",")
    return plain_cells(lines, source)


def is_json(lines: list[str]) -> bool:
    beginning = "".join(islice(filter(str.strip, lines), 2))  # a brace may have a line to itself
    return re.match(r'\s*\{\s*"', beginning) is not None


def plain_cells(lines: list[str], source: str, first_number: int = 1) -> Cells:
    numbers = [number for number, line in enumerate(lines, first_number) if line.strip()]
    by_role = {"id": list(map(str, numbers)), "text": [lines[number - first_number] for number in numbers]}
    return Cells(source, "plain text", numbers, by_role)
