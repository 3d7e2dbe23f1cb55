"""Subtitles as they are really written, and as they are really named."""

import pytest

from msa_runtime import MsaError
from msa_runtime.media.extraction.beside import Neighbours
from msa_runtime.media.sentences.punctuation import openings
from msa_runtime.media.subtitles.speech import read_cues
from recordings import write_subtitles


def said(folder, *texts, suffix=".srt"):
    """Each cue's speaker and words, from captions that follow each other without a gap."""
    path = write_subtitles(folder / f"a{suffix}", *((place, place + 1, text) for place, text in enumerate(texts)))
    return [(cue.speaker, " ".join(cue.words)) for cue in read_cues(path)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "content",
    [
        "1\r\n00:00:01,500 --> 00:00:03,000\r\n<i>Zoë &</i>\r\nJerry\r\n2\r\n01:00:00,0 --> 01:00:01,0\r\n42\r\n",
        "\n00:01.5 --> 00:03 X1:40\n{\\an8}<font color='red'>Zoë & Jerry</font>\n\n1:00:00 --> 1:00:01\n42",
        "2\n01:00:00,000 --> 01:00:01,000\n42\n\n1\n00:00:01,500 --> 00:00:03,000\n\nZoë &\n\nJerry\n\n",
        "WEBVTT\n\nSTYLE\n::cue { color: red }\n\nfirst\n00:01.500 --> 00:03.000 align:left\nZoë &amp; <c.red>Jerry</c>"
        "\n\nNOTE a\nnote\n\n00:04.000 --> 00:05.000\n[music]\n\n5f3a/12-0\n01:00:00.000 --> 01:00:01.000\n42",
        "WEBVTT\n0:0:1,5 --> 0:0:3.0\nZoë&nbsp;& Jerry\n\n\n1:0:0.0 --> 1:0:1.0\n42\n",
    ],
)
def test_every_way_of_writing_the_same_cues_gives_the_same(content, encoding, tmp_path):
    (tmp_path / "a.srt").write_bytes(content.encode(encoding))
    assert [cue[:3] for cue in read_cues(tmp_path / "a.srt")] == [(1.5, 3, ["Zoë", "&", "Jerry"]), (3600, 3601, ["42"])]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1\n0:05 --> soon\nhi", "Line 2"),
        ("1\n00:00:05,000 --> 00:00:04,000\nhi", "Line 2"),
        ("just words", "holds no subtitles"),
        ("WEBVTT\n\n00:01.000 --> 00:02.000\nit was\n\nnot good\n", "belongs to no cue: 'not good'"),
    ],
)
def test_nothing_is_lost_in_silence(content, message, tmp_path):
    (tmp_path / "a.srt").write_text(content)
    with pytest.raises(MsaError, match=message):
        read_cues(tmp_path / "a.srt")


@pytest.mark.parametrize("content", ["", "WEBVTT\nKind: captions\nLanguage: en\n\nNOTE nothing was said\n"])
def test_a_file_may_have_no_cues(content, tmp_path):
    (tmp_path / "a.vtt").write_text(content)
    assert read_cues(tmp_path / "a.vtt") == []


@pytest.mark.parametrize("suffix", [".srt", ".vtt"])
@pytest.mark.parametrize(
    "text",
    [
        "I <3 it, 5 > 4",
        "if a < b and b > c",
        "My verdict: awful",
        "It was good (not great) at 10:30",
        "-5 degrees is too cold",
        "R&D &notes",
    ],
)
def test_what_was_said_is_kept(text, suffix, tmp_path):
    assert said(tmp_path, text, "Yes.", suffix=suffix) == [(None, text), (None, "Yes.")]


def test_notes_about_other_sounds_are_dropped(tmp_path):
    notes = ["(upbeat music)", "[audience\nbooing]", "♪ ♪", "*door slams*", "- (DOG BARKS)", "So (laughs) good [ __ ]"]
    assert said(tmp_path, *notes) == [(None, "So good")]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["Grace Hope: It was bad."], [("Grace Hope", "It was bad.")]),
        (
            ["ann's iPad: Look: it broke.", "Lee, Bo (he/him): Oh no.", "ann's iPad: Yes."],
            [("ann's iPad", "Look: it broke."), ("Lee, Bo", "Oh no."), ("ann's iPad", "Yes.")],
        ),
        (
            ["<v Ann Lee>Good.</v>", "<v.loud Bo &amp; Co>No!</v> <v Ann Lee>Yes.</v>"],
            [("Ann Lee", "Good."), ("Bo & Co", "No!"), ("Ann Lee", "Yes.")],
        ),
        (
            ["&gt;&gt; HOST: WELCOME.", "SIT DOWN. &gt;&gt; THANKS.", ">> Reporter: BYE."],
            [("HOST", "WELCOME."), ("HOST", "SIT DOWN."), (None, "THANKS."), ("Reporter", "BYE.")],
        ),
        (
            ["Hm.", "MAN (V.O.):\nIt was", "dark.", "Really?", "-Yes.\n-JO: No."],
            [(None, "Hm."), ("MAN", "It was"), ("MAN", "dark."), (None, "Really?"), (None, "Yes."), ("JO", "No.")],
        ),
        (["Hello.", "Warning: it is hot."], [(None, "Hello."), (None, "Warning: it is hot.")]),
    ],
    ids=["zoom-one", "zoom", "teams", "broadcast", "film", "no-name"],
)
@pytest.mark.parametrize("suffix", [".srt", ".vtt"])
def test_names_become_speakers(texts, expected, suffix, tmp_path):
    assert said(tmp_path, *texts, suffix=suffix) == expected


@pytest.mark.parametrize("suffix", [".srt", ".vtt"])
def test_youtubes_rolling_lines_are_read_once(suffix, tmp_path):
    path = write_subtitles(
        tmp_path / f"a{suffix}",
        (0, 1.99, " \nno<00:00:00.400><c> no</c>"),
        (1.99, 2, "no no\n "),
        (2, 3.99, "no no\nno<00:00:02.400><c> no</c>"),
        (3.99, 4, "no no\n "),
        (4, 6, "no no\nstop<00:00:04.400><c> it</c>"),
    )
    assert [cue[:3] for cue in read_cues(path)] == [(0, 2, ["no", "no"]), (2, 4, ["no", "no"]), (4, 6, ["stop", "it"])]


@pytest.mark.parametrize(
    "texts",
    [
        ["A", "A\nB", "A\nB\nC", "B\nC\nD"],
        ["A", "A B", "A B\nC", "C D"],
        ["<u>A</u> B", "A <u>B</u>", "<u>C</u> D", "C <u>D</u>"],
    ],
    ids=["rolling-up", "growing", "highlighted"],
)
def test_live_captions_are_read_once(texts, tmp_path):
    assert " ".join(text for _, text in said(tmp_path, *texts)) == "A B C D"


def test_a_line_that_was_said_twice_is_kept_twice(tmp_path):
    texts = ["Did you?", "No.", "No.", "Good."]
    assert [text for _, text in said(tmp_path, *texts)] == texts


@pytest.mark.parametrize(
    ("texts", "first_words"),
    [
        (
            ["I doubt that anyone could", "Like it. Dr. J. Lee did, in the U.S. at least!", '"Why?" she asked.'],
            ["Dr.", '"Why?"'],
        ),
        (["It was...", "...awful. So... bad... Sorry."], ["So...", "Sorry."]),
        (["we flew to", "Paris and it rained", "I think", "The food was good", "- was it"], ["The", "was"]),
        (["很好。太差了"], ["太"]),
    ],
)
def test_the_text_shows_where_sentences_begin(texts, first_words, tmp_path):
    cues = read_cues(write_subtitles(tmp_path / "a.srt", *((at, at + 1, text) for at, text in enumerate(texts))))
    marked = (
        pair for cue, opens in zip(cues, openings(cues), strict=True) for pair in zip(cue.words, opens, strict=True)
    )
    assert [word for word, opens in marked if opens] == first_words


@pytest.mark.parametrize(
    ("recording", "others", "expected"),
    [
        ("talk.wav", "talk.srt talk.vtt talk.en.vtt", "talk.srt"),
        ("talk.WAV", "TALK.SRT", "TALK.SRT"),
        ("talk.mp4", "talk.mp4.srt", "talk.mp4.srt"),
        ("v1.2[x].webm", "v1.2[x].de.vtt v1.2[x].en-US.vtt v1.3[x].en.vtt", "v1.2[x].en-US.vtt"),
        ("talk.wav", "talk.en.vtt talk.de-orig.vtt", "talk.de-orig.vtt"),
        (
            "GMT1_Recording_640x360.mp4",
            "GMT1_Recording.m4a GMT1_Recording.cc.vtt GMT1_Recording.transcript.vtt",
            "GMT1_Recording.transcript.vtt",
        ),
        ("talk.wav", "talk.old.wav talk.old.srt talk.part2.srt talk2.srt talk.en.forced.srt talk.mp3.srt", None),
    ],
)
def test_the_right_subtitles_are_found(recording, others, expected, tmp_path):
    for name in (recording, *others.split()):
        (tmp_path / name).touch()
    assert Neighbours().subtitles_of(tmp_path / recording) == (expected and tmp_path / expected)


def test_a_choice_between_other_languages_is_not_guessed(tmp_path):
    for name in ("talk.de.vtt", "talk.fr.vtt"):
        (tmp_path / name).touch()
    with pytest.raises(MsaError, match=r"talk\.de\.vtt, talk\.fr\.vtt"):
        Neighbours().subtitles_of(tmp_path / "talk.wav")
