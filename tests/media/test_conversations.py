"""Real speech through the real recogniser: who said what, and when."""

import re
import shutil

import numpy as np
import pytest

from msa_runtime import MsaError, read
from msa_runtime.load import Loader
from msa_runtime.media.request import FeatureRequest
from recordings import RATE, placed, samples_of, write_recording, write_subtitles, write_wav

pytestmark = pytest.mark.usefixtures("front_end")

PRAISE = "And he is one of my favorite actors ever."
COMPLAINT = "Now I'm not even going to sugarcoat this."


@pytest.fixture
def praise(short_video):
    """2.4 seconds."""
    return samples_of(short_video)


@pytest.fixture
def complaint(real_data):
    return samples_of(real_data / "clips/0h-zjBukYpk_2.mp4")[: round(2.5 * RATE)]


@pytest.fixture(scope="module")
def rows_of():
    """Like read(), but the recogniser is loaded once for all these tests."""
    loader = Loader(FeatureRequest([]), jobs=1)

    def rows(path):
        (loaded,) = loader.each([path])
        if loaded.problem:
            raise MsaError(loaded.problem)
        return loaded.utterances.items

    return rows


def who_said_what(rows):
    """Each row's speaker, and the words in it that tell the praise from the complaint."""
    return [(item.speaker, *re.findall(r"\b(?:ever|not)\b", item.text)) for item in rows]


def test_a_phone_call_is_cut_into_turns_and_an_rttm_names_them(real_data, rows_of, tmp_path):
    call = shutil.copyfile(real_data / "conversations/call.flac", tmp_path / "call.flac")
    assert len(rows_of(call)) >= 8

    shutil.copyfile(real_data / "conversations/reference/call.rttm", tmp_path / "call.rttm")
    rows = rows_of(call)
    assert len(rows) >= 8
    speakers = {word: {item.speaker for item in rows if word in item.words} for word in ("beep", "texas", "yankee")}
    assert speakers == {"beep": {"speaker90"}, "texas": {"speaker91"}, "yankee": {"speaker91"}}


@pytest.mark.slow
def test_two_speakers_are_told_apart_on_one_channel_when_asked(real_data, predictor, tmp_path):
    for name in ("a.flac", "b.flac"):  # a folder's results are kept, and must not be mixed up by that
        shutil.copyfile(real_data / "conversations/call.flac", tmp_path / name)

    def speakers(**options):
        rows = predictor.predict_file(tmp_path, without=["audio", "visual"], **options)
        return [{row["speaker"] for row in rows if word in row["text"]} for word in ("beep", "texas", "yankee")]

    assert speakers() == [{None}] * 3
    assert speakers(speakers=2) == [{"speaker 1"}, {"speaker 2"}, {"speaker 2"}]


@pytest.mark.parametrize(("bleed", "second_start"), [(0, 1), (0.2, 2.9)], ids=["at-once", "two-microphones"])
def test_each_channel_gives_its_own_speakers_sentences_once(bleed, second_start, praise, complaint, rows_of, tmp_path):
    first, second = placed(6, (praise, 0.2)), placed(6, (0.4 * complaint, second_start))
    path = write_wav(tmp_path / "a.wav", [second + bleed * np.roll(first, 80), first + bleed * np.roll(second, 80)])
    assert who_said_what(rows_of(path)) == [("channel 2", "ever"), ("channel 1", "not")]


def test_a_second_track_is_heard(praise, complaint, rows_of, tmp_path):
    path = write_recording(tmp_path / "a.mkv", placed(6, (praise, 0)), other_tracks=[placed(6, (complaint, 3))])
    assert who_said_what(rows_of(path)) == [("track 1", "ever"), ("track 2", "not")]


def test_stereo_with_one_side_inverted_is_one_speaker(praise, rows_of, tmp_path):
    assert who_said_what(rows_of(write_wav(tmp_path / "a.wav", [praise, -praise]))) == [(None, "ever")]


@pytest.mark.parametrize("stop", [".", ""], ids=["punctuated", "not"])
def test_cues_are_joined_into_sentences_and_aligned(stop, praise, complaint, rows_of, tmp_path):
    path = write_wav(tmp_path / "a.wav", placed(7, (praise, 1), (complaint, 4)))
    texts = ["And he is 1 of my", f"favorite actors ever{stop}", COMPLAINT.replace(".", stop)]
    write_subtitles(tmp_path / "a.en.vtt", (0.6, 2, texts[0]), (2, 4, texts[1]), (4, 7, texts[2]))
    first, second = rows_of(path)
    assert (first.text, second.text) == (f"{texts[0]} {texts[1]}", texts[2])
    np.testing.assert_allclose([first.times[0, 0], first.times[-1, 1]], [1, 3.25], atol=0.25)


def test_a_reply_in_the_middle_of_a_sentence_does_not_cut_it(praise, rows_of, tmp_path):
    path = write_wav(tmp_path / "a.wav", praise)
    cues = [
        (0, 1.2, "<v Ann>And he is one of my"),
        (0.5, 0.9, "<v Bo>Mhm."),
        (1.2, 2.4, "<v Ann>favorite actors ever."),
    ]
    write_subtitles(tmp_path / "a.vtt", *cues)
    assert [(item.speaker, item.text) for item in rows_of(path)] == [("Ann", PRAISE), ("Bo", "Mhm.")]


def test_speech_that_the_subtitles_leave_out_is_recognised(praise, complaint, rows_of, tmp_path, caplog):
    path = write_wav(tmp_path / "a.wav", placed(6, (complaint, 0), (praise, 3.2)))
    write_subtitles(tmp_path / "a.srt", (3.2, 5.6, PRAISE), (60, 62, "Subtitles by Jo"))
    assert who_said_what(rows_of(path)) == [(None, "not"), (None, "ever")]
    assert "a.srt leaves out was recognised at 0:00:00" in caplog.text
    assert "a.srt from 0:01:00 on lie past the end" in caplog.text


def test_a_short_reply_between_two_cues_is_not_lost(real_data, rows_of, tmp_path):
    path = write_wav(tmp_path / "a.wav", samples_of(real_data / "conversations/call.flac")[: round(12.6 * RATE)])
    before, after = (
        "Hello? Hello? Oh, hello. I didn't know you were there.",
        "Okay, then I thought you know, I heard a beep.",
    )
    write_subtitles(tmp_path / "a.srt", (6.6, 9.8, before), (10.8, 12.6, after))
    *_, reply, last = rows_of(path)
    assert ("neither" in reply.words, last.text) == (True, after)


def test_captions_that_lag_do_not_give_their_words_twice(praise, rows_of, tmp_path):
    path = write_wav(tmp_path / "a.wav", placed(6, (praise, 0.5)))
    write_subtitles(tmp_path / "a.srt", (2, 4.5, PRAISE))
    assert [item.text for item in rows_of(path)] == [PRAISE]


@pytest.mark.parametrize(
    ("cue", "cause"),
    [
        ((3600, 3603, PRAISE), "the recording has ended"),
        ((0, 2.4, "We had a lovely picnic by the river"), "something else is said"),
        ((10, 12, PRAISE), "nothing is said"),
    ],
)
def test_subtitles_that_do_not_match_are_named(cue, cause, praise, rows_of, tmp_path):
    write_subtitles(tmp_path / "a.srt", cue)
    with pytest.raises(MsaError, match=rf"a\.srt does not match .*{cause}"):
        rows_of(write_wav(tmp_path / "a.wav", placed(13, (praise, 0))))


def test_with_no_sound_a_cue_keeps_its_times(rows_of, tmp_path):
    path = write_recording(tmp_path / "a.mp4", pictures=np.zeros((25, 32, 32, 3), np.uint8))
    write_subtitles(tmp_path / "a.srt", (1, 4, PRAISE))
    (item,) = rows_of(path)
    assert (item.times[0, 0], item.times[-1, 1]) == (1, 4)


def test_a_long_stretch_that_cannot_be_made_out_is_one_row_with_no_words(praise, tmp_path):
    time = np.arange(14 * RATE) / RATE
    tune = 0.1 * np.sin(2 * np.pi * 220 * 2 ** (time * 4 // 1 % 5 / 6) * time) * (1 - time * 4 % 1)
    said, unknown = read(write_wav(tmp_path / "a.wav", placed(21, (praise, 0), (tune, 7))))
    assert (said.words[-1], list(said.features)) == ("ever", ["audio"])
    assert (unknown.words, unknown.features) == ([], {})
    np.testing.assert_allclose(unknown.times, [[7, 21]], atol=2)


def test_a_clip_is_one_utterance_and_may_have_a_loose_text_but_not_anothers(praise, complaint, rows_of, tmp_path):
    write_wav(tmp_path / "a.wav", placed(7, (praise, 0), (complaint, 4)))
    write_wav(tmp_path / "b.wav", praise)
    (tmp_path / "clips.csv").write_text("id,file,text\nwhole,a.wav,\nloose,b.wav,he's my favourite actor\n")
    whole, loose = rows_of(tmp_path / "clips.csv")
    assert {"ever", "not"} <= set(whole.words)
    assert loose.text == "he's my favourite actor"

    (tmp_path / "clips.csv").write_text("id,file,text\nswapped,b.wav,we had a lovely picnic by the river\n")
    with pytest.raises(MsaError, match="swapped: its text does not match"):
        read(tmp_path / "clips.csv")


def test_right_texts_in_a_language_that_the_recogniser_does_not_know_are_not_refused(real_data, rows_of, tmp_path):
    clips = sorted((real_data / "voices/emodb").glob("??a02*"))[:8]
    lines = [f"{clip},Das will sie am Mittwoch abgeben" for clip in clips]
    (tmp_path / "clips.csv").write_text("\n".join(["file,text", *lines]))
    assert len(rows_of(tmp_path / "clips.csv")) == 8


def test_subtitles_with_no_cues_give_no_rows_and_say_so(praise, rows_of, tmp_path, caplog):
    (tmp_path / "a.vtt").write_text("WEBVTT\n\nNOTE nothing was said\n")
    assert len(rows_of(write_recording(tmp_path / "a.flac", praise, codec="flac"))) == 0
    assert "a.vtt has no spoken lines" in caplog.text
