import errno
import os
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from msa_runtime.files import decoded, whole_file


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["ok", "café", "It’s “naïve” – £5…\r\n"])
def test_text_reads_the_same_in_each_encoding(text, encoding):
    assert decoded(text.encode(encoding), "test") == text


def test_threads_that_write_one_file_leave_one_threads_content(tmp_path):
    together = Barrier(4)

    def write(letter):
        with whole_file(tmp_path / "a.txt") as draft, draft.open("w") as file:
            together.wait()
            file.write(letter * 100_000)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, "abcd"))
    assert [path.name for path in tmp_path.iterdir()] == ["a.txt"]
    assert (tmp_path / "a.txt").read_text() in [letter * 100_000 for letter in "abcd"]


def test_the_content_reaches_the_disk_before_the_name_does(tmp_path, monkeypatch):
    path, synced = tmp_path / "a.txt", []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append((os.fstat(descriptor).st_ino, path.exists())))
    with whole_file(path) as draft:
        draft.write_text("kept")
    assert synced == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]


def test_a_full_disk_names_the_file(tmp_path):
    with pytest.raises(OSError, match=r"No space.*scores\.csv"), whole_file(tmp_path / "scores.csv"):
        raise OSError(errno.ENOSPC, "No space left on device")
