"""Lines from a pipe, in batches of whatever has come. A table's cells may span lines, so a table is read to its end."""

import time
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import IO, NamedTuple

from msa_runtime.backlog import Backlog
from msa_runtime.data.limits import MAX_TEXT_BYTES, check_limit
from msa_runtime.data.readers.tables import is_json, lines_of, plain_cells, text_cells
from msa_runtime.data.readers.tables.cells import from_cells
from msa_runtime.data.readers.tables.columns import Columns
from msa_runtime.data.readers.tables.delimited import is_table
from msa_runtime.data.readers.tables.json_lines import json_cells
from msa_runtime.data.utterances import Utterances

_READ_BYTES, _BATCH_BYTES = 2**16, 2**20
# In seconds. A batch ends at a lull, or else once it has been gathered for this long.
_LULL, _LONGEST_GATHERING = 0.02, 0.2


class Batch(NamedTuple):
    utterances: Utterances
    is_last: bool


def read_arriving(file: IO[bytes], source: str, columns: Columns) -> Iterator[Batch]:
    """At least one batch. The first settles the format, and ids and line numbers run on through the rest."""
    with Backlog(iter(partial(file.read, _READ_BYTES), b""), _BATCH_BYTES) as backlog:
        pipe = _Pipe(backlog, source)
        content = pipe.next_lines()
        while not content.strip() and not pipe.has_ended:
            content += pipe.next_lines()
        if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or _is_a_table(content, columns, source):
            content += pipe.rest()
        if pipe.has_ended:
            yield Batch(from_cells(text_cells(lines_of(content, source), "", columns, source)), is_last=True)
        else:
            yield from _batches(lines_of(content, source), pipe, columns, source)


class _Pipe:
    def __init__(self, backlog: Backlog[bytes], source: str) -> None:
        self._backlog, self._source = backlog, source
        self._held = bytearray()
        self.has_ended = False

    def next_lines(self) -> bytes:
        """At least one whole line, or else all that was left."""
        while b"\n" not in self._take() and not self.has_ended:
            pass
        deadline = time.monotonic() + _LONGEST_GATHERING
        while len(self._held) < _BATCH_BYTES and time.monotonic() < deadline and self._take():
            pass
        end = len(self._held) if self.has_ended else self._held.rfind(b"\n") + 1
        lines, self._held = bytes(self._held[:end]), self._held[end:]
        return lines

    def rest(self) -> bytes:
        while not self.has_ended:
            self._take()
        return bytes(self._held)

    def _take(self) -> bytes:
        new = b"".join(self._backlog.take(_LULL))
        self._held += new
        check_limit(len(self._held), MAX_TEXT_BYTES, "bytes or more", self._source)
        self.has_ended = self._backlog.is_finished
        self._backlog.check()
        return new


def _is_a_table(content: bytes, columns: Columns, source: str) -> bool:
    lines = lines_of(content, source)
    return not is_json(lines) and is_table(lines, columns, source)


def _batches(lines: list[str], pipe: _Pipe, columns: Columns, source: str) -> Iterator[Batch]:
    has_json = is_json(lines)
    first_number, first_place = 1, 0
    widths: dict[str, int] = {}  # of the features so far, which a line may lack as it may in a file
    while True:
        if has_json:
            cells = json_cells(lines, columns, source, first_number)
        else:
            cells = plain_cells(lines, source, first_number)
        batch = from_cells(replace(cells, first_place=first_place))
        widths = widths | dict(batch.widths)
        yield Batch(replace(batch, widths=widths), pipe.has_ended)
        if pipe.has_ended:
            return
        first_number, first_place = first_number + len(lines), first_place + len(batch)
        lines = lines_of(pipe.next_lines(), source)
