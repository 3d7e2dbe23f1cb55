"""CSV and TSV, as spreadsheets and scripts save them. No rule here can lose text: in doubt, it gives a message."""

import csv
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from msa_runtime.data.labels import CLASS_SCORES
from msa_runtime.data.readers.tables.cells import Cells
from msa_runtime.data.readers.tables.columns import Columns
from msa_runtime.data.readers.tables.grid import TITLE_ROWS, Row, cells_under, check_titles, header_place
from msa_runtime.data.values import SPLIT_NAMES, as_label
from msa_runtime.errors import MsaError

_DELIMITERS = "\t;,|"
_LONGEST_HEADER = 65_536


class _Header(NamedTuple):
    place: int  # among the lines
    delimiter: str
    names: list[str]


def is_table(lines: Sequence[str], columns: Columns, source: str) -> bool:
    """For a file that may be plain text, where a line such as "text" or "check the font, text, size" is speech."""
    header = _find_header(lines, columns, ",")
    if header is None:
        return False
    is_spaced = header.delimiter != "\t" and f"{header.delimiter} " in lines[header.place]
    is_prose = len(header.names) == 1 or (is_spaced and columns.known_count(header.names) < len(header.names))
    if is_prose and not columns.roles:
        return False
    if any(line.strip() and not line.startswith("sep=") for line in lines[: header.place]):
        raise MsaError(
            f"Line {header.place + 1} of {source} looks like a table's header, but other lines come before it. "
            "If it is a table, give it as a .csv file. If it is plain text, reword that line."
        )
    return True


def delimited_cells(lines: Sequence[str], columns: Columns, source: str, usual_delimiter: str) -> Cells:
    header = _find_header(lines, columns, usual_delimiter)
    if header is None:
        raise columns.no_header_error(source, next(line for line in lines if line.strip()).strip())
    above = [_split(line, header.delimiter) for line in lines[: header.place] if not line.startswith("sep=")]
    check_titles(above, header.names, source, "Line")
    text_place = columns.places(header.names, source).get("text")
    return cells_under(header.names, _checked_rows(lines, header, text_place, source), columns, source, "table", "Line")


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:_LONGEST_HEADER]], delimiter=delimiter, skipinitialspace=True), [])


def _find_header(lines: Sequence[str], columns: Columns, usual_delimiter: str) -> _Header | None:
    def read_as_header(place: int) -> _Header:
        marks = [mark for mark in _DELIMITERS if mark in lines[place]] or [usual_delimiter]
        readings = (_Header(place, mark, _split(lines[place], mark)) for mark in marks)
        return max(readings, key=lambda header: columns.known_count(header.names))

    candidates = [read_as_header(place) for place in range(min(len(lines), TITLE_ROWS + 1))]
    place = header_place([candidate.names for candidate in candidates], columns)
    return None if place is None else candidates[place]


def _checked_rows(lines: Sequence[str], header: _Header, text_place: int | None, source: str) -> Iterator[Row]:
    width, delimiter = len(header.names), header.delimiter
    named = max(place for place, name in enumerate(header.names) if name.strip()) + 1
    # A row may leave off its last cells. But if it ends with its text, that text may go on in the next line.
    needed = named if text_place is None else min(named, text_place + 2)
    # Where even the header has a space after each delimiter, such a space tells nothing.
    may_be_cut = text_place != width - 1 and delimiter in ",;" and f"{delimiter} " not in lines[header.place]
    for number, cells in _rows(lines, header, source):
        if width == 1 and len(cells) > 1 and not lines[number - 1].lstrip().startswith('"'):
            cells = [lines[number - 1].rstrip("\n")]  # no need for quotes where there is only one column
        if len(cells) != width:
            if any(cell.strip() for cell in cells[width:]) or (len(cells) < needed and "".join(cells).strip()):
                raise MsaError(
                    f"Line {number} of {source} has {len(cells)} cells, but its header has {named}. Put double quotes "
                    f"around any cell that holds {delimiter!r} or a line break, and remove any notes."
                )
            cells = [*cells, *[""] * width][:width]
        if may_be_cut and text_place is not None and _is_cut(lines[number - 1], cells[text_place:], delimiter):
            raise MsaError(
                f"In line {number} of {source}, the text may go on past the {delimiter!r} after "
                f"{cells[text_place][-40:]!r}. Put double quotes around the whole text."
            )
        yield number, cells


def _is_cut(line: str, text_and_after: Sequence[str], delimiter: str) -> bool:
    """A program writes no space after a delimiter, and a person writes one after every comma."""
    text, following = [*text_and_after, ""][:2]
    if not text or not following or f"{text}{delimiter} {following}" not in line:
        return False
    value = as_label(following)
    return isinstance(value, str) and value not in CLASS_SCORES and value not in SPLIT_NAMES


def _rows(lines: Sequence[str], header: _Header, source: str) -> list[Row]:
    start = header.place + 1
    try:
        rows = _parsed(lines, start, header.delimiter, csv.QUOTE_MINIMAL, source)
    except MsaError:
        if header.delimiter != "\t":
            raise
        # Scripts write TSV with no quoting at all, so there a stray quote is part of the text.
        return _parsed(lines, start, "\t", csv.QUOTE_NONE, source)
    if header.delimiter != "\t" or len(rows) == len(lines) - start:
        return rows
    # Some cell spans lines. Or else two stray quotes happen to pair up, and then every line is a whole row.
    if any(line.strip() and line.count("\t") < len(header.names) - 1 for line in lines[start:]):
        return rows
    if len(header.names) == 1:
        number = next(number for number, cells in rows if "\n" in "".join(cells))
        raise MsaError(
            f"The double quote that opens line {number} of {source} may join several lines into one text, or be part "
            "of the text. Save the file as .csv for the first, or without its header as .txt for the second."
        )
    return _parsed(lines, start, "\t", csv.QUOTE_NONE, source)


def _parsed(lines: Sequence[str], start: int, delimiter: str, quoting: Literal[0, 3], source: str) -> list[Row]:
    reader = csv.reader(lines[start:], delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
    rows: list[Row] = []
    number = start + 1
    try:
        for cells in reader:
            rows.append((number, cells))
            number = start + reader.line_num + 1
    except csv.Error as error:
        raise MsaError(
            f"The row at line {number} of {source} cannot be read ({error}). Check its double quotes."
        ) from error
    return rows
