"""CSV and TSV, as spreadsheets and scripts save them."""

import csv
from collections.abc import Iterator, Sequence

from msa_runtime.data.readers.tables.records import COLUMNS, column_name
from msa_runtime.errors import MsaError

_DELIMITERS = "\t;,|"
_MAIN_COLUMNS = ("text", "file")
_SUMMARIES = ("total", "sum", "average", "mean")
_TITLE_LINES = 20  # a header may have this many lines above it


def has_header(lines: Sequence[str]) -> bool:
    """For a file that might be plain text, where a line that says only "text" is an utterance."""
    found = _header(lines, _MAIN_COLUMNS)
    return found is not None and len(COLUMNS.intersection(found[2])) > 1


def table_records(
    lines: Sequence[str], source: str, main_columns: Sequence[str] = _MAIN_COLUMNS
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row with its line number. The header is known by having one of `main_columns`."""
    if not any(line.strip() for line in lines):
        return
    if (found := _header(lines, main_columns)) is None:
        first = next(line for line in lines if line.strip()).strip()
        raise MsaError(f"{source} has no header with a '{main_columns[0]}' column; it begins {first[:60]!r}. Add one.")
    start, delimiter, header = found
    if twice := sorted(name for name in COLUMNS if header.count(name) > 1):
        raise MsaError(f"More than one column in {source} could be '{twice[0]}'. Rename or remove all but one.")
    main = next(header.index(name) for name in main_columns if name in header)
    for number, cells in _rows(lines, start + 1, delimiter, source):
        if _is_not_data(cells, header, main):
            continue
        if len(header) == 1 and len(cells) > 1:  # no need for quotes where there is only one column
            cells = [lines[number - 1]]
        if any(cell.strip() for cell in cells[len(header) :]) or len(cells) <= main:
            raise MsaError(
                f"Line {number} of {source} has {len(cells)} cells, but its header has {len(header)}. "
                f"Put double quotes around any cell that holds {delimiter!r}, and remove any notes."
            )
        yield number, dict(zip(header, cells, strict=False))


def _is_not_data(cells: list[str], header: list[str], main: int) -> bool:
    """A blank row, the header again where files were joined, or a spreadsheet's row of totals."""
    if not any(cell.strip() for cell in cells):
        return True
    first = column_name(cells[0])
    if first in _SUMMARIES:
        return not "".join(cells[main : main + 1]).strip()
    return first == header[0] and list(map(column_name, cells)) == header


def _header(lines: Sequence[str], main_columns: Sequence[str]) -> tuple[int, str, list[str]] | None:
    """The header's place, the delimiter, and the columns' names."""
    candidates = []
    for place, line in enumerate(lines[: _TITLE_LINES + 1]):
        for delimiter in [mark for mark in _DELIMITERS if mark in line] or ",":
            cells = next(csv.reader([line[:65536]], delimiter=delimiter, skipinitialspace=True), [])
            if set(names := list(map(column_name, cells))) & set(main_columns):
                candidates.append((place, delimiter, names))
    # A title can hold the word "text" too, but the header names more columns.
    return max(candidates, key=lambda found: len(COLUMNS.intersection(found[2])), default=None)


def _rows(lines: Sequence[str], start: int, delimiter: str, source: str) -> list[tuple[int, list[str]]]:
    # Scripts write TSV with no quoting at all, so there a stray quote is part of the text.
    for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONE) if delimiter == "\t" else (csv.QUOTE_MINIMAL,):
        reader = csv.reader(lines[start:], delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
        rows, number = [], start + 1
        try:
            for cells in reader:
                rows.append((number, cells))
                number = start + reader.line_num + 1
            return rows
        except csv.Error as error:
            cause = error
    raise MsaError(f"The row at line {number} of {source} cannot be read ({cause}). Check its double quotes.")
