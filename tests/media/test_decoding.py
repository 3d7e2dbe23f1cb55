"""Sound and pictures from files, whole or damaged."""

import av
import numpy as np
import pytest

from msa_runtime import MsaError
from msa_runtime.media import decode
from recordings import RATE, samples_of, set_display_matrix, write_recording, write_wav

TONE = 0.3 * np.sin(2 * np.pi * 440 * np.arange(3 * RATE) / RATE)
FORMATS = [
    ("a.wav", 8000, "mono", "pcm_s16le"),
    ("a.aiff", 22_050, "mono", "pcm_s16be"),
    ("a.w64", 16_000, "2.1", "pcm_s24le"),
    ("a.caf", 16_000, "mono", "pcm_s16le"),
    ("a.au", 8000, "mono", "pcm_mulaw"),
    ("a.wmv", 16_000, "mono", "pcm_s16le"),
    ("a.flac", 96_000, "stereo", "flac"),
    ("a.m4a", 44_100, "stereo", "aac"),
    ("a.mkv", 48_000, "5.1", "aac"),
    ("a.webm", 48_000, "mono", "libopus"),
    ("a.flv", 44_100, "mono", "aac"),
    ("a.avi", 16_000, "quad", "pcm_s16le"),
]


@pytest.mark.parametrize(("name", "rate", "layout", "codec"), FORMATS)
def test_any_rate_and_layout_decodes_to_the_same_sound(name, rate, layout, codec, tmp_path):
    samples = samples_of(write_recording(tmp_path / name, TONE, rate=rate, layout=layout, codec=codec))
    assert len(samples) == pytest.approx(len(TONE), abs=1000)
    assert np.abs(np.fft.rfft(samples[RATE : 2 * RATE])).argmax() == 440


def test_metadata_that_is_not_utf_8_is_no_obstacle(tmp_path):
    path = write_recording(tmp_path / "a.flac", TONE, codec="flac", title="caf?")
    path.write_bytes(path.read_bytes().replace(b"caf?", "café".encode("latin-1")))
    assert len(samples_of(path)) == len(TONE)


@pytest.mark.parametrize("share", [0, 0.01, 0.5])
@pytest.mark.parametrize(("name", "rate", "layout", "codec"), FORMATS)
def test_a_cut_off_file_gets_a_message(name, rate, layout, codec, share, tmp_path):
    path = write_recording(tmp_path / name, np.tile(TONE, 2), rate=rate, layout=layout, codec=codec)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(MsaError, match="cut off"):
        samples_of(path)


@pytest.mark.parametrize("stated", [0, 0x7FFFF024, 0xFFFFFFFF])
def test_a_wav_that_was_written_to_a_pipe_is_not_cut_off(stated, tmp_path):
    content = bytearray(write_wav(tmp_path / "a.wav", TONE).read_bytes())
    for place in (4, content.index(b"data") + 4):
        content[place : place + 4] = stated.to_bytes(4, "little")
    (tmp_path / "a.wav").write_bytes(content)
    assert len(samples_of(tmp_path / "a.wav")) == len(TONE)


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4"])
def test_a_video_whose_sound_ends_early_is_not_cut_off(name, tmp_path):
    path = write_recording(tmp_path / name, TONE, np.zeros((40, 32, 32, 3), np.uint8))
    assert len(samples_of(path)) / RATE == pytest.approx(3, abs=0.15)


def test_a_video_that_is_cut_off_in_its_sound_gets_a_message(tmp_path):
    path = write_recording(
        tmp_path / "a.mp4", np.tile(TONE, 2), np.zeros((2, 32, 32, 3), np.uint8), picture_times=[0, 6]
    )
    with av.open(path) as container:
        half = list(container.demux(audio=0))[45].pos
    path.write_bytes(path.read_bytes()[:half])
    with pytest.raises(MsaError, match="cut off"):
        samples_of(path)


def test_a_damaged_packet_is_counted_and_what_follows_stays_in_time(tmp_path):
    path = write_recording(tmp_path / "a.m4a", np.concatenate([TONE, 0 * TONE, TONE]))
    with av.open(path) as container:
        packet = list(container.demux())[20]
        first, size = packet.pos, packet.size
    whole, content = samples_of(path), path.read_bytes()
    path.write_bytes(content[:first] + b"\xff" * size + content[first + size :])
    (track,) = decode.contents(path).tracks
    (samples,) = np.concatenate(list(track.blocks()), 1)
    assert (track.damaged_packets, len(samples)) == (1, len(whole))
    np.testing.assert_allclose(samples[5 * RATE :], whole[5 * RATE :], atol=0.02)


def test_files_of_different_rates_and_layouts_may_be_joined(tmp_path):
    parts = [
        write_recording(tmp_path / "1.aac", TONE, rate=44_100, layout="stereo"),
        write_recording(tmp_path / "2.aac", TONE, rate=44_100, layout="mono"),
    ]
    (tmp_path / "a.aac").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert len(samples_of(tmp_path / "a.aac")) / RATE == pytest.approx(6, abs=0.15)


@pytest.mark.parametrize("delay", [0.04, 0.15, 1.23])
def test_sound_that_starts_after_the_picture_keeps_its_delay(delay, tmp_path):
    path = write_recording(tmp_path / "a.mkv", TONE, np.zeros((5, 32, 32, 3), np.uint8), codec="pcm_s16le", delay=delay)
    assert np.flatnonzero(samples_of(path))[0] / RATE == pytest.approx(delay, abs=0.002)


def test_with_a_variable_frame_rate_each_time_gets_the_frame_on_screen(tmp_path):
    greys = [np.full((32, 32, 3), grey, np.uint8) for grey in (40, 120, 200)]
    path = write_recording(tmp_path / "a.mp4", pictures=greys, picture_times=[0, 3, 3.2])
    seen = [picture.mean() for picture in decode.pictures(path, [0.2, 2.8, 3.0, 3.1, 3.3, 60])]
    np.testing.assert_allclose(seen, [40, 40, 120, 120, 200], atol=5)


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("turns", [0, 1, 2, 3])
def test_phone_video_comes_out_as_a_player_shows_it(turns, is_mirrored, tmp_path):
    stored = np.zeros((96, 64, 3), np.uint8)
    stored[:48, :32] = 255
    path = write_recording(tmp_path / "a.mp4", pictures=[stored] * 3)
    clockwise, mirror = np.array([[0, 1], [-1, 0]]), np.diag([-1 if is_mirrored else 1, 1])
    set_display_matrix(path, np.linalg.matrix_power(clockwise, turns) @ mirror)
    shown = np.rot90(stored, -turns)
    (picture,) = decode.pictures(path, [0.2, 60])
    assert np.abs(picture.astype(int) - (np.fliplr(shown) if is_mirrored else shown)).mean() < 5


def test_a_playlist_in_disguise_cannot_read_another_file(tmp_path):
    write_wav(tmp_path / "private.wav", TONE)
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile private.wav\n")
    with pytest.raises(MsaError, match="not a recording"):
        samples_of(tmp_path / "a.mp4")
