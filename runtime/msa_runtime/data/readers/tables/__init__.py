"""Transcripts and labels in rows: CSV, TSV, Excel, Parquet, JSON Lines, or one utterance to a line."""

import io
import re
from pathlib import Path
from typing import IO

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
    text = decoded(bytes(content), source)
    check_limit(max(text.count("\n"), text.count("\r")), MAX_UTTERANCES, "lines", source)

    lines = list(io.StringIO(text, newline=None))
    if suffix in (".jsonl", ".ndjson") or re.match(r'\s*\{\s*"', text):
        return from_cells(json_cells(lines, columns, source))
    if text.strip() and (suffix in (".csv", ".tsv") or is_table(lines, columns, source)):
        return from_cells(delimited_cells(lines, columns, source, "\t" if suffix == ".tsv" else ","))
    numbers = [number for number, line in enumerate(lines, 1) if line.strip()]
    by_role = {"id": list(map(str, numbers)), "text": [lines[number - 1] for number in numbers]}
    return from_cells(Cells(source, "plain text", numbers, by_role))
