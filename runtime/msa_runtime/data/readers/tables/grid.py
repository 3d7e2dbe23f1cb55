"""Rows of text under a header, as CSV files and spreadsheets both have them."""

import logging
from collections.abc import Iterable, Sequence

from msa_runtime.data.readers.tables.cells import Cells
from msa_runtime.data.readers.tables.columns import Columns, plain_name
from msa_runtime.errors import MsaError

log = logging.getLogger(__name__)

TITLE_ROWS = 20  # a header may have this many rows above it
_SUMMARIES = ("total", "grand_total", "sum", "average", "mean")

Row = tuple[int, Sequence[str]]  # its number, and its cells


def header_place(rows: Sequence[Sequence[str]], columns: Columns) -> int | None:
    """The first row that names a text column. A title can hold the word "text" too, but is far narrower."""
    counts = [columns.known_count(cells) for cells in rows]
    best = None
    for place in (place for place, count in enumerate(counts) if count):
        if best is None or (counts[place] > counts[best] and _filled(rows[place]) >= 2 * _filled(rows[best])):
            best = place
    return best


def check_titles(above: Sequence[Sequence[str]], header: Sequence[str], source: str, row_word: str) -> None:
    """Rows above the header are passed over only if they are too narrow to be data."""
    for number, cells in enumerate(above, 1):
        if _filled(cells) >= _filled(header):
            raise MsaError(
                f"{row_word} {len(above) + 1} of {source} looks like a header, but {row_word.lower()} {number} "
                "above it looks like data. Put the header first, and remove any title."
            )
    if any(map(_filled, above)):
        log.info("%s: passing over what stands above the header in %s %d", source, row_word.lower(), len(above) + 1)


def cells_under(
    header: Sequence[str], rows: Iterable[Row], columns: Columns, source: str, layout: str, row_word: str
) -> Cells:
    """Every row must have at least as many cells as the header."""
    places = columns.places(header, source)
    content = next((places[role] for role in ("text", "words", "file") if role in places), None)
    if content is None:
        raise columns.no_header_error(source, ", ".join(header))
    names = [plain_name(name) for name in header]
    data = [(number, cells) for number, cells in rows if _is_data(cells, names, content)]

    def column(place: int) -> list[str]:
        return [cells[place] for _, cells in data]

    by_role = {role: column(place) for role, place in places.items()}
    kept = {name: column(place) for name, place in columns.kept_places(header).items()}
    return Cells(source, layout, [number for number, _ in data], by_role, kept, row_word)


def _is_data(cells: Sequence[str], names: list[str], content: int) -> bool:
    """Not a blank row, a spreadsheet's row of totals, or the header again where files were joined."""
    text = cells[content].strip()
    if not text:
        return _filled(cells) > 0 and plain_name(cells[0]) not in _SUMMARIES
    could_be_header = len(names) > 1 and len(text) == len(names[content])
    return not could_be_header or [plain_name(cell.removeprefix("\ufeff")) for cell in cells] != names


def _filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())
