"""The parts of the media front end that need no trained model."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from msa_runtime import MsaError
from msa_runtime.media import decode
from msa_runtime.media.extraction.extractor import _passages
from msa_runtime.media.extraction.openface import openface_rows
from msa_runtime.media.segment import cut_at_pauses, windows
from msa_runtime.media.subtitles import Cue, read_cues
from recordings import samples_of, write_recording

TONE = 0.3 * np.sin(2 * np.pi * 440 * np.arange(48_000) / 16_000)


def test_long_sound_is_cut_at_its_pauses_and_nothing_is_lost():
    samples = np.tile(np.concatenate([TONE, TONE, TONE, np.zeros(8000)]), 5).astype(np.float32)
    cut = list(windows(np.array_split(samples, 700)))
    np.testing.assert_array_equal(np.concatenate(cut), samples)
    assert len(cut) == 5
    assert all(not window[-800:].any() for window in cut)


def test_a_run_of_words_ends_at_a_pause_or_before_it_lasts_too_long():
    spans = np.array([[0, 10], [20, 30], [80, 90], [100, 400], [410, 700], [705, 710]])
    assert cut_at_pauses(spans, pause=45, longest=600) == [slice(0, 2), slice(2, 4), slice(4, 6)]


@given(st.lists(st.floats(0, 1.2), min_size=1, max_size=150))
def test_utterances_end_at_every_pause_and_are_never_too_long(gaps):
    ends = np.cumsum(np.add(gaps, 0.25))
    runs = cut_at_pauses(np.column_stack([ends - 0.25, ends]), most_words=40)
    edges = [runs[0].start, *(run.stop for run in runs)]
    assert (edges[0], edges[-1]) == (0, len(gaps))
    assert 0 < np.diff(edges).min() <= np.diff(edges).max() <= 40
    assert {place for place, gap in enumerate(gaps) if gap > 0.91} <= set(edges)


def test_each_cue_gets_its_own_samples():
    samples = np.arange(64_000, dtype=np.float32)
    cues = [Cue(0.5, 2, []), Cue(1, 1.5, []), Cue(3.5, 9, []), Cue(20, 21, [])]
    for cue, (passage, *_) in zip(cues, _passages(np.array_split(samples, 37), cues), strict=True):
        np.testing.assert_array_equal(passage, samples[int(cue.start * 16_000) : int(cue.end * 16_000)])


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff1\r\n00:00:01,500 --> 00:00:03,000\r\n- <i>Tom &</i>\r\nJerry\r\n"
        "2\r\n01:00:00,0 --> 01:00:01,0\r\n42\r\n",
        "WEBVTT\n\nNOTE a\nnote\n\nfirst\n00:01.500 --> 00:03.000 align:left\n<v Al>Tom &amp; Jerry\n\n"
        "00:04.000 --> 00:05.000\n[music]\n\n01:00:00.000 --> 01:00:01.000\n42",
    ],
)
def test_subtitles(content, tmp_path):
    (tmp_path / "a.srt").write_bytes(content.encode())
    assert read_cues(tmp_path / "a.srt") == [(1.5, 3, ["Tom", "&", "Jerry"]), (3600, 3601, ["42"])]


@pytest.mark.parametrize(
    ("content", "message"), [("1\n0:05 --> soon\nhi", "Line 2"), ("just words", "holds no subtitles")]
)
def test_broken_subtitles_are_named(content, message, tmp_path):
    (tmp_path / "a.srt").write_text(content)
    with pytest.raises(MsaError, match=message):
        read_cues(tmp_path / "a.srt")


def test_openface_frames_are_pooled_and_lost_faces_are_missing(tmp_path):
    rows = ["frame, timestamp, success, AU01_r, AU01_c", "1, 0.0, 1, 1, 9", "2, 0.5, 1, 3, 9", "3, 1.0, 0, 0, 0"]
    (tmp_path / "a.csv").write_text("\n".join(rows))
    np.testing.assert_array_equal(openface_rows(tmp_path / "a.csv", np.array([[0, 1], [1, 1.4]])), [[2], [np.nan]])


@pytest.mark.parametrize(
    ("name", "rate", "layout", "codec"),
    [
        ("a.wav", 8000, "mono", "pcm_s16le"),
        ("a.flac", 96_000, "stereo", "flac"),
        ("a.m4a", 44_100, "stereo", "aac"),
        ("a.webm", 48_000, "mono", "libopus"),
    ],
)
def test_any_rate_and_layout_decodes_to_the_same_sound(name, rate, layout, codec, tmp_path):
    samples = samples_of(write_recording(tmp_path / name, TONE, rate=rate, layout=layout, codec=codec))
    assert len(samples) == pytest.approx(len(TONE), abs=1000)
    assert np.abs(np.fft.rfft(samples[16_000:32_000])).argmax() == 440


@pytest.mark.parametrize("turns", [0, 1, 2, 3])
def test_phone_video_comes_out_upright(turns, tmp_path):
    upright = np.zeros((96, 64, 3), np.uint8)
    upright[:48, :32] = 255
    path = write_recording(tmp_path / "a.mp4", pictures=[np.rot90(upright, -turns)] * 3, rotation=90 * turns)
    (picture,) = decode.pictures(path, [0.2, 60])
    assert np.abs(picture.astype(int) - upright).mean() < 5


@pytest.mark.parametrize("share", [0, 0.01, 0.5])
def test_a_cut_off_file_gets_a_message(share, tmp_path):
    content = write_recording(path := tmp_path / "a.m4a", np.tile(TONE, 3)).read_bytes()
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(MsaError, match="cut off"):
        samples_of(path)


def test_a_playlist_in_disguise_cannot_read_another_file(tmp_path):
    write_recording(tmp_path / "private.wav", TONE, codec="pcm_s16le")
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile private.wav\n")
    with pytest.raises(MsaError, match="not a recording"):
        samples_of(tmp_path / "a.mp4")


def test_metadata_that_is_not_utf_8_is_no_obstacle(tmp_path):
    path = write_recording(tmp_path / "a.flac", TONE, codec="flac", title="caf?")
    path.write_bytes(path.read_bytes().replace(b"caf?", "café".encode("latin-1")))
    assert len(samples_of(path)) == len(TONE)
