"""Excel and OpenDocument workbooks. Needs the `tables` extra."""

import zipfile
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from msa_runtime.data.limits import MAX_TEXT_BYTES, check_limit
from msa_runtime.data.readers.tables.cells import Cells
from msa_runtime.data.readers.tables.columns import Columns
from msa_runtime.data.readers.tables.grid import TITLE_ROWS, cells_under, check_titles, header_place
from msa_runtime.errors import MsaError


def excel_cells(path: Path, columns: Columns) -> Cells:
    """The one sheet that has a text column."""
    sheets = {name: rows for name, rows in _sheets(path).items() if rows}
    if not sheets:
        return Cells(str(path), "Excel", [], {})
    places = {name: header_place(rows[: TITLE_ROWS + 1], columns) for name, rows in sheets.items()}
    with_text = {name: place for name, place in places.items() if place is not None}
    if not with_text:
        first = next((row for rows in sheets.values() for row in rows if any(row)), [])
        raise columns.no_header_error(str(path), ", ".join(first))
    if len(with_text) > 1:
        raise MsaError(
            f"The sheets {' and '.join(map(repr, with_text))} of {path} each have a text column. "
            "Save each as a file of its own."
        )
    ((name, place),) = with_text.items()
    rows = sheets[name]
    check_titles(rows[:place], rows[place], str(path), "Row")
    return cells_under(rows[place], enumerate(rows[place + 1 :], place + 2), columns, str(path), "Excel", "Row")


def _sheets(path: Path) -> dict[str, list[list[str]]]:
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                unpacked = sum(member.file_size for member in archive.infolist())
            check_limit(unpacked, MAX_TEXT_BYTES, "bytes when unpacked", str(path))
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        sheets = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in workbook.sheet_names)
        return {
            sheet.name: [list(map(_as_shown, row)) for row in sheet.to_python(skip_empty_area=False)]
            for sheet in sheets
        }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise MsaError(f"{path} is not a readable workbook ({error}). Save it again, with no password.") from error


def _as_shown(cell: Any) -> str:
    """As a CSV file of the sheet would have it. A workbook holds every number as a float."""
    if type(cell) is str:
        return cell
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
