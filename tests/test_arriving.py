"""Lines on standard input get their scores as they come."""

import csv
import io
import json
import os
import select
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from msa_runtime import MsaError, read
from msa_runtime.backlog import Backlog
from msa_runtime.cli import main as msa_run
from msa_runtime.data.readers.tables import arriving
from msa_runtime.data.readers.tables.columns import Columns
from support import WORDS_ONLY, records, succeeds


def slow_pipe(*parts):
    """It has a lull before each part."""
    remaining = iter(parts)

    def read_part(size):
        time.sleep(0.05)
        return next(remaining, b"")

    return SimpleNamespace(read=read_part)


def batches_of(file):
    return [batch.utterances for batch in arriving.read_arriving(file, "a pipe", Columns())]


def test_each_line_is_answered_before_the_next_is_sent(bundle):
    command = [Path(sys.executable).with_name("msa-run"), "predict", "-", "--bundle", bundle, "--format", "csv"]
    with subprocess.Popen([*command, *WORDS_ONLY], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:

        def answer(text, line_count):
            process.stdin.write(text.encode())
            assert select.select([process.stdout], [], [], 120)[0]
            return [row[:2] for row in csv.reader(process.stdout.readline().decode() for _ in range(line_count))]

        assert answer("good\n", 2) == [["id", "text"], ["1", "good"]]
        assert answer("\ntext,label\n", 1) == [["3", "text,label"]]
        assert len(answer("😡\n" * 6, 6)) == 6  # which would be refused as a file
        process.stdin.close()
        assert (process.stdout.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize(
    "parts",
    [
        [b"\n", b"good\nso b", b"ad\r\n\ncaf\xc3", b"\xa9\n", b'{"text": "no JSON"}\nthe end'],
        [b'{"text": "good"}\n\n', b'{"text": "bad", "id": "b"}\n', b'{"text": "fine"}\n'],
        [b"id,text\n", b'a,"two\n', b'lines"\nb,good\n'],
        ["good\n".encode("utf-16"), "bad\n".encode("utf-16-le")],
        [],
    ],
    ids=["plain", "json", "table", "utf-16", "empty"],
)
def test_a_slow_pipe_is_read_as_a_file_is(parts, tmp_path):
    (tmp_path / "a.txt").write_bytes(b"".join(parts))
    found = [(item.id, item.text) for batch in batches_of(slow_pipe(*parts)) for item in batch]
    assert found == [(item.id, item.text) for item in read(tmp_path / "a.txt")]


def test_a_later_mistake_has_its_own_line_number():
    with pytest.raises(MsaError, match="Line 3 of a pipe is not JSON"):
        batches_of(slow_pipe(b'{"text": "good"}\n\n', b"{bad\n"))


def test_a_large_pipe_comes_in_large_batches():
    line_count = 30_000
    sizes = list(map(len, batches_of(io.BytesIO(f"{'a' * 99}\n".encode() * line_count))))
    assert sum(sizes) == line_count
    assert 2 <= len(sizes) < 100


def test_batches_give_the_records_of_a_file_and_one_table(bundle, tmp_path, monkeypatch):
    monkeypatch.setattr(arriving, "_READ_BYTES", 50)
    monkeypatch.setattr(arriving, "_BATCH_BYTES", 100)
    lines = "".join(json.dumps({"text": "so good " * (number % 5), "n": number}) + "\n" for number in range(1, 40))
    (tmp_path / "a.jsonl").write_text(lines)
    options = ["--bundle", bundle, "--keep", "n", *WORDS_ONLY]
    piped = records(succeeds(msa_run, "predict", "-", *options, "--format", "jsonl", stdin=lines))
    stored = records(succeeds(msa_run, "predict", tmp_path / "a.jsonl", *options, "--format", "jsonl"))
    assert piped == [record | {"score": pytest.approx(record["score"], abs=1e-4)} for record in stored]

    header, *rows = succeeds(msa_run, "predict", "-", *options, stdin=lines).stdout.splitlines()
    assert [row.index(".") for row in rows] == [header.index("score") + 1] * 39


def test_a_backlog_stops_reading_when_it_is_full():
    reading, writing = os.pipe()
    os.write(writing, b"x" * 100)
    with Backlog(iter(lambda: os.read(reading, 1), b""), limit=10) as backlog:
        time.sleep(0.2)
        assert len(backlog.take(120)) <= 10
    os.close(writing)
    assert len(os.read(reading, 100)) >= 80
    os.close(reading)
