"""Folders, lists and the cache."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from msa_runtime import MsaError, read
from msa_runtime.load import Loader
from msa_runtime.media.extraction.extractor import Extractor
from msa_runtime.media.extraction.folders import recordings_under, unique_names
from msa_runtime.media.front_end import cache_folder
from msa_runtime.media.request import FeatureRequest
from recordings import samples_of, write_recording, write_subtitles, write_wav

WORDS_ONLY = FeatureRequest([])


@pytest.fixture
def speech(short_video):
    return samples_of(short_video)


@pytest.fixture
def heard(monkeypatch):
    """The names of the recordings that have been listened to, and not taken from the cache."""
    names, listen = [], Extractor.conversation

    def counted(extractor, recording, is_alone=True):
        names.append(recording.path.name)
        return listen(extractor, recording, is_alone)

    monkeypatch.setattr(Extractor, "conversation", counted)
    return names


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        ("x/rec.wav", "rec"),
        ("x/a.wav y/b.mp3", "a b"),
        ("x/a/rec.wav x/b/rec.mp3 x/a/rec.mp3 x/a/other.wav", "a/rec.wav b/rec a/rec.mp3 other"),
        ("a.wav a.mp3 a.wav.mp3", "a.wav a.mp3 a.wav.mp3"),
    ],
)
def test_names_are_as_short_as_they_can_be_and_unique(paths, names):
    assert unique_names([Path(path) for path in paths.split()]) == names.split()


def test_a_folder_means_every_visible_recording_under_it(tmp_path):
    for name in ("b.WAV", "a/z.weba", "a/._z.weba", ".trash/c.wav", "notes.txt", "c.mp4/d.mts"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert recordings_under(tmp_path) == [tmp_path / name for name in ("a/z.weba", "b.WAV", "c.mp4/d.mts")]
    with pytest.raises(MsaError, match="has no recordings"):
        read(shutil.copytree(tmp_path / ".trash", tmp_path / "empty", ignore=lambda _, names: names))


def test_results_come_in_order_and_a_bad_file_spoils_no_other(front_end, speech, tmp_path):
    write_wav(tmp_path / "calls/a/rec.wav", speech)
    (tmp_path / "calls/a/torn.mp3").write_bytes(b"ID3")
    write_recording(tmp_path / "calls/b/rec.m4a", speech)
    (tmp_path / "texts.csv").write_text("id,text\nt,fine\n")
    (tmp_path / "clips.csv").write_text("id,file\ngood,calls/a/rec.wav\nbad,gone.xyz\n")
    inputs = [tmp_path / name for name in ("texts.csv", "calls", "gone.wav", "calls/a/rec.wav", "clips.csv")]
    found = list(Loader(WORDS_ONLY, jobs=2).each(inputs))
    assert [(part.path.name, part.problem is None and [item.id for item in part.utterances]) for part in found] == [
        ("texts.csv", ["t"]),
        ("rec.wav", ["a/rec_1"]),
        ("torn.mp3", False),
        ("rec.m4a", ["b/rec_1"]),
        ("gone.wav", False),
        ("clips.csv", ["good"]),
        ("clips.csv", False),
    ]
    assert all(part.path.name in part.problem for part in found if part.problem)
    with pytest.raises(MsaError, match=r"torn\.mp3"):
        read(tmp_path / "calls", WORDS_ONLY)


def test_a_missing_front_end_is_no_files_fault(tmp_path, monkeypatch):
    monkeypatch.setenv("MSA_FRONT_END", str(tmp_path / "none"))
    with pytest.raises(MsaError, match="msa-export --front-end"):
        list(Loader(WORDS_ONLY).each([write_wav(tmp_path / f"{name}.wav", np.zeros(800)) for name in "ab"]))


def test_a_lone_recording_leaves_nothing_behind(front_end, speech, tmp_path):
    assert [item.id for item in read(write_wav(tmp_path / "rec.wav", speech), WORDS_ONLY)] == ["rec_1"]
    assert not cache_folder().exists()


def test_a_second_attempt_hears_only_what_has_changed(front_end, speech, heard, tmp_path, caplog):
    loader = Loader(FeatureRequest(["audio"]), jobs=1)

    def attempt():
        heard.clear()
        caplog.clear()
        return [item for part in loader.each([tmp_path]) for item in part.utterances]

    write_wav(tmp_path / "a.wav", speech)
    write_wav(tmp_path / "b.wav", 0 * speech)
    (first,) = attempt()
    assert heard == ["a.wav", "b.wav"]

    (again,) = attempt()
    assert (heard, again.id, again.words) == ([], first.id, first.words)
    np.testing.assert_array_equal(again.features["audio"], first.features["audio"])
    np.testing.assert_array_equal(again.times, first.times)
    assert "b.wav: No speech was found" in caplog.text

    before = (tmp_path / "b.wav").stat()
    os.utime(write_wav(tmp_path / "b.wav", 0.5 * speech), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (len(attempt()), heard) == (2, ["b.wav"])

    for name in ("Ann", "Eve"):
        write_subtitles(tmp_path / "a.srt", (0, 2.4, f"{name}: And he is one of my favorite actors ever."))
        assert (attempt()[0].speaker, heard) == (name, ["a.wav"])

    loader = Loader(WORDS_ONLY, jobs=1)
    assert (attempt()[0].features, heard) == ({}, ["a.wav", "b.wav"])


def test_a_damaged_cache_entry_is_made_again(front_end, speech, tmp_path):
    write_wav(tmp_path / "a.wav", speech)
    (tmp_path / "clips.csv").write_text("file\na.wav\n")
    loader = Loader(WORDS_ONLY)
    ((expected,),) = (part.utterances for part in loader.each([tmp_path / "clips.csv"]))
    (entry,) = (cache_folder() / "clips").iterdir()
    whole = entry.read_bytes()
    for damaged in (b"", whole[: len(whole) // 2], whole.replace(b"ever", b"evil")):
        entry.write_bytes(damaged)
        ((item,),) = (part.utterances for part in loader.each([tmp_path / "clips.csv"]))
        assert item.words == expected.words
        assert len(entry.read_bytes()) == len(whole)


def test_a_cache_that_cannot_be_written_costs_no_result(front_end, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("XDG_CACHE_HOME", str(write_wav(tmp_path / "a.wav", np.zeros(800))))
    write_wav(tmp_path / "b.wav", np.zeros(900))
    assert [part.problem for part in Loader(WORDS_ONLY, jobs=1).each([tmp_path])] == [None, None]
    assert caplog.text.count("Cannot write to") == 1
