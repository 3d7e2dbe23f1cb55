"""Text files and standard input: a table, JSON Lines, or one utterance to a line."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from typing import IO, Any

from msa_runtime.data.limits import MAX_TEXT_BYTES, MAX_UTTERANCES, check_limit
from msa_runtime.data.readers.tables.delimited import has_header, table_records
from msa_runtime.data.readers.tables.records import column_name, from_records
from msa_runtime.data.utterances import Utterances
from msa_runtime.errors import MsaError
from msa_runtime.files import decoded as decoded

TEXT_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".txt", "")


def read_text(file: IO[bytes], suffix: str, source: str) -> Utterances:
    content = file.read(MAX_TEXT_BYTES + 1)
    check_limit(len(content), MAX_TEXT_BYTES, "bytes or more", source)
    text = decoded(content, source)
    check_limit(max(text.count("\n"), text.count("\r")), MAX_UTTERANCES, "lines", source)

    lines = list(io.StringIO(text, newline=None))
    if suffix in (".jsonl", ".ndjson") or re.match(r'\s*\{\s*"', text):
        return from_records(_json_records(lines, source), source, "JSON Lines")
    if suffix in (".csv", ".tsv") or has_header(lines):
        return from_records(table_records(lines, source), source, "table")
    records = ((number, {"id": number, "text": line}) for number, line in enumerate(lines, 1) if line.strip())
    return from_records(records, source, "plain text")


def _json_records(lines: Iterable[str], source: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                record = json.loads(line)
            except (ValueError, RecursionError) as error:
                raise MsaError(
                    f"Line {number} of {source} is not JSON ({error}). Expected one object on each line."
                ) from error
            if not isinstance(record, dict):
                raise MsaError(
                    f'Line {number} of {source} is not a JSON object. Expected one such as {{"text": "..."}}.'
                )
            yield number, {column_name(key): value for key, value in record.items()}
