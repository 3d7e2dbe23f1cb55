"""Parquet files. Needs the `tables` extra."""

from pathlib import Path

import pyarrow
from pyarrow.parquet import ParquetFile

from msa_runtime.data.limits import MAX_BYTES, MAX_UTTERANCES, check_limit
from msa_runtime.data.readers.tables.cells import Cells
from msa_runtime.data.readers.tables.columns import Columns
from msa_runtime.errors import MsaError


def parquet_cells(path: Path, columns: Columns) -> Cells:
    """Only the columns that have a role, or are kept, are read."""
    source = str(path)
    with path.open("rb") as opened:  # given a name, pyarrow could take it for an address
        try:
            file = ParquetFile(opened)
            names, metadata = file.schema_arrow.names, file.metadata
            check_limit(metadata.num_rows, MAX_UTTERANCES, "rows", source)
            unpacked = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
            check_limit(unpacked, MAX_BYTES, "bytes when unpacked", source)
            if not columns.known_count(names):
                raise columns.no_header_error(source, ", ".join(names))
            role_places, kept_places = columns.places(names, source), columns.kept_places(names)
            wanted = {names[place] for place in (*role_places.values(), *kept_places.values())}
            cells = file.read(list(wanted)).to_pydict()
        except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
            raise MsaError(f"{path} is not a readable Parquet file ({error}). Copy or save it again.") from error
    by_role = {role: cells[names[place]] for role, place in role_places.items()}
    kept = {name: cells[names[place]] for name, place in kept_places.items()}
    return Cells(source, "Parquet", range(1, metadata.num_rows + 1), by_role, kept, "Row")
