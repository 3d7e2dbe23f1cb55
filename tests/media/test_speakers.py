"""Who speaks, from channels, tracks and RTTM files. Bursts of noise stand for speech."""

import wave
from pathlib import Path

import av
import numpy as np
import pytest

from msa_runtime import MsaError
from msa_runtime.media import decode
from msa_runtime.media.speakers.channels import Sources
from msa_runtime.media.speakers.rttm import read_turns
from recordings import RATE, placed, write_recording


def babble(seconds, seed):
    random = np.random.default_rng(seed)
    syllables = np.repeat(random.uniform(0.2, 1, 8 * seconds) ** 2, RATE // 8)
    return 0.15 * syllables * random.normal(size=seconds * RATE)


def later(samples, seconds):
    return np.roll(samples, round(seconds * RATE))


ANN, BO = placed(12, (babble(3, 1), 1), (babble(2, 2), 9)), placed(12, (babble(3, 3), 5), (babble(2, 4), 9))
BOTH, HISS = ANN + BO, np.random.default_rng(0).normal(0, 0.001, (2, 12 * RATE))


def sources_of(folder, *tracks):
    path = write_recording(folder / "a.mkv", tracks[0], other_tracks=tracks[1:], codec="pcm_s16le")
    return Sources(decode.contents(path).tracks)


@pytest.mark.parametrize(
    "tracks",
    [
        [[BOTH, BOTH]],
        [[BOTH + HISS[0], 0.05 * BOTH + HISS[1]]],
        [[BOTH, -BOTH]],
        [[BOTH + HISS[0], later(BOTH, 0.02) + HISS[1]]],
        [[0 * BOTH, BOTH]],
        [[HISS[0], BOTH]],
        [BOTH + 10 * HISS],
        [[BOTH, BOTH], later(BOTH, 0.04)],
        [0 * BOTH, BOTH],
    ],
    ids=["same", "panned", "inverted", "spaced", "one-side", "hiss", "ambience", "copied-track", "empty-track"],
)
def test_one_sound_is_one_speaker_and_is_heard_whole(tracks, tmp_path):
    sources = sources_of(tmp_path, *tracks)
    assert [source.name for source in sources.each] == [None]
    assert abs(np.corrcoef(np.concatenate(list(sources.mixed())), BOTH)[0, 1]) > 0.7


@pytest.mark.parametrize("gain", [1, 0.1])
@pytest.mark.parametrize("bleed", [0, 0.05, 0.3])
def test_each_microphone_keeps_its_own_speaker_and_loses_the_other(bleed, gain, tmp_path):
    left, right = ANN + bleed * later(BO, 0.005), BO + bleed * later(ANN, 0.005)
    sources = sources_of(tmp_path, [left + HISS[0], gain * (right + HISS[1])])
    assert [source.name for source in sources.each] == ["channel 1", "channel 2"]
    echoes = [(sources.is_echo(0, start, start + 1), sources.is_echo(1, start, start + 1)) for start in (2, 6, 9.5)]
    assert echoes == [(False, True), (True, False), (False, False)]
    assert [sources.speaker_during(start, start + 1) for start in (2, 6)] == ["channel 1", "channel 2"]


def test_an_announcement_on_both_channels_is_heard_once(tmp_path):
    announcement = placed(12, (babble(1, 5), 0))
    sources = sources_of(tmp_path, [ANN + announcement, BO + announcement])
    assert (sources.is_echo(0, 0.2, 0.6), sources.is_echo(1, 0.2, 0.6)) == (False, True)


def test_tracks_that_differ_are_speakers_and_a_mix_of_them_adds_nothing(tmp_path):
    sources = sources_of(tmp_path, [BOTH, BOTH], [ANN, ANN], BO)
    heard = [
        [source.name for place, source in enumerate(sources.each) if not sources.is_echo(place, start, start + 1)]
        for start in (2, 6)
    ]
    assert heard == [["track 2"], ["track 3"]]


@pytest.mark.parametrize("count", [3, 10])
def test_a_recorder_may_have_any_number_of_channels(count, tmp_path):
    samples = np.zeros((count, len(ANN)))
    samples[0], samples[-1] = ANN, BO
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((count, 2, RATE, 0, "NONE", ""))
        file.writeframes((samples.T * 32767).astype("<i2").tobytes())
    sources = Sources(decode.contents(tmp_path / "a.wav").tracks)
    assert [source.name for source in sources.each] == ["channel 1", f"channel {count}"]


@pytest.mark.parametrize("channels", [[BOTH, 0.5 * BOTH], [ANN, BO]], ids=["one-speaker", "two"])
def test_stereo_is_mixed_to_the_very_samples_that_trained_bundles_heard(channels, tmp_path):
    path = write_recording(tmp_path / "a.flac", channels, rate=44_100, codec="flac")
    resampler = av.AudioResampler("flt", "mono", RATE)
    with av.open(path) as container:
        frames = [part for frame in [*container.decode(audio=0), None] for part in resampler.resample(frame)]
    mixed = np.concatenate(list(Sources(decode.contents(path).tracks).mixed()))
    np.testing.assert_array_equal(mixed, np.concatenate([frame.to_ndarray()[0] for frame in frames]))


def test_a_mix_has_every_track(tmp_path):
    mixed = np.concatenate(list(sources_of(tmp_path, ANN, BO[: 8 * RATE]).mixed()))
    np.testing.assert_allclose(mixed[: 8 * RATE], BOTH[: 8 * RATE], atol=1e-3)
    assert len(mixed) == len(ANN)


def turns_of(folder, content):
    (folder / "a.rttm").write_text(content)
    return read_turns(folder / "a.rttm", Path("my talk.wav"), seconds=60)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("SPEAKER waveform 1 1.000 2.000 <NA> <NA> SPEAKER_00 <NA> <NA>\n", "SPEAKER_00"),
        (";; old\nSPKR-INFO a 1 <NA> <NA> <NA> unknown Ann <NA>\nSPEAKER\ta\t1\t1\t2\t<NA>\t<NA>\tAnn\t0.9\n", "Ann"),
        ("SPEAKER my talk 1 1,0 2,0 <NA> <NA> Ann Lee <NA> <NA>", "Ann Lee"),
        ("SPEAKER other 1 1 2 <NA> <NA> Bo <NA> <NA>\nSPEAKER my_talk 1 1 2 <NA> <NA> Ann <NA> <NA>", "Ann"),
        ("", None),
    ],
)
def test_rttm_as_tools_write_it(content, name, tmp_path):
    turns = turns_of(tmp_path, content)
    assert [turns.speaker_during(start, start + 0.2) for start in (2, 3.3, 9)] == [name, name, None]


def test_a_short_reply_takes_no_words_from_the_turn_that_it_falls_into(tmp_path):
    lines = [
        f"SPEAKER a 1 {turn} <NA> <NA> {name} <NA> <NA>" for turn, name in [("0 9", "A"), ("4 1", "B"), ("8 5", "B")]
    ]
    turns = turns_of(tmp_path, "\n".join(lines))
    assert [turns.speaker_during(time, time) for time in (4.5, 8.2, 8.8)] == ["A", "A", "B"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\nSPEAKER a 1 soon 2 <NA> <NA> Ann <NA> <NA>", "Line 2"),
        ("0.5 2.0 Ann", "Line 1"),
        ("SPEAKER a 1 3600 2 <NA> <NA> Ann <NA> <NA>", "does not match"),
        ("SPEAKER a 1 1 2 <NA> <NA> Ann <NA> <NA>\nSPEAKER b 1 1 2 <NA> <NA> Bo <NA> <NA>", "none of my talk"),
    ],
)
def test_a_wrong_rttm_is_named(content, message, tmp_path):
    with pytest.raises(MsaError, match=message):
        turns_of(tmp_path, content)
