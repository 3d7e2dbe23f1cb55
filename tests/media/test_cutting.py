"""Sound into windows, and words into sentences."""

import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from msa_runtime.media.segment import Tape, cut_at_pauses, windows
from msa_runtime.media.sentences.cutting import Passage, Word, sentences
from recordings import RATE

TONE = 0.3 * np.sin(2 * np.pi * 440 * np.arange(3 * RATE) / RATE)


def spoken(script, beat=0.25):
    """A number in the script is a pause of so many seconds, and _ is sound that cannot be made out."""
    words, time = [], 0
    for text in script.split():
        if re.fullmatch(r"[\d.]+", text):
            time += float(text)
        else:
            words.append(Word(text.strip("_"), time, time + beat))
            time += beat
    return words


def cut(words):
    return [" ".join(word.text or "_" for word in sentence) for sentence in sentences([Passage(words, math.inf)])]


def test_long_sound_is_cut_at_its_pauses_and_nothing_is_lost():
    samples = np.tile(np.concatenate([TONE, TONE, TONE, np.zeros(8000)]), 5).astype(np.float32)
    pieces = list(windows(np.array_split(samples, 700)))
    np.testing.assert_array_equal(np.concatenate(pieces), samples)
    assert len(pieces) == 5
    assert all(not window[-800:].any() for window in pieces)


def test_a_tape_gives_parts_that_overlap_or_outlast_the_sound():
    samples = np.arange(4 * RATE, dtype=np.float32)
    tape = Tape(np.array_split(samples, 37))
    for start, end in [(0.5, 2), (1, 1.5), (3.5, 9), (20, 21)]:
        np.testing.assert_array_equal(tape.samples(start, end), samples[int(start * RATE) : int(end * RATE)])


def test_a_run_of_words_ends_at_a_pause_or_before_it_lasts_too_long():
    spans = np.array([[0, 10], [20, 30], [80, 90], [100, 400], [410, 700], [705, 710]])
    assert cut_at_pauses(spans, pause=45, longest=600) == [slice(0, 2), slice(2, 4), slice(4, 6)]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("we loved it 0.35 oh we hated it", ["we loved it", "oh we hated it"]),
        ("the food 0.5 tasted fine 1 great service", ["the food tasted fine", "great service"]),
        ("honestly 0.4 i hated it 1 okay 0.4 we're done", ["honestly i hated it", "okay", "we're done"]),
        ("we loved it 0.6 the end was dull", ["we loved it", "the end was dull"]),
        ("it was not 1.5 good", ["it was not good"]),
        ("it was not 2.5 good", ["it was not", "good"]),
        ("i don't think 0.5 it's good", ["i don't think it's good"]),
        ("a complete waste 0.85 of time", ["a complete waste of time"]),
        ("das war 0.5 sehr gut 1 danke", ["das war sehr gut", "danke"]),
        ("fine _ 0.5 _ _ thanks 3 _ 3 _", ["fine", "_", "thanks", "_", "_"]),
    ],
)
def test_sentences_end_at_pauses_and_not_at_hesitations(script, expected):
    assert cut(spoken(script)) == expected


def test_the_same_pause_ends_a_quick_speakers_sentence_and_not_a_slow_ones():
    script = "eins zwei drei vier fünf sechs sieben acht 0.7 neun zehn"
    assert [len(cut(spoken(script, beat))) for beat in (0.18, 0.4)] == [2, 1]


def test_a_change_of_speaker_needs_no_pause():
    words = [Word("was", 0, 1, "Ann"), Word("it", 1, 2, "Ann"), Word("no", 2, 3, "Bo"), Word("good", 3, 4, "Ann")]
    assert cut(words) == ["was it", "no", "good"]


def test_the_first_word_of_a_turn_is_not_left_with_the_speaker_before():
    words = [Word("fine", 0, 1, "Ann"), Word("and", 2, 2.1, "Ann"), Word("you", 2.2, 3, "Bo")]
    assert [[word.speaker for word in sentence] for sentence in sentences([Passage(words, 9)])] == [
        ["Ann"],
        ["Bo", "Bo"],
    ]


def test_a_sentence_is_given_as_soon_as_its_pause_has_been_heard():
    def live():
        yield Passage(spoken("that was lovely"), end=2)
        raise AssertionError("it waited for more sound")

    assert len(next(sentences(live()))) == 3


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["the", "film", "oh", "of", "", "好", "x" * 90]), st.sampled_from([0] * 20 + [0.4, 1, 3])
        ),
        max_size=300,
    ),
    st.integers(1, 20),
)
def test_no_word_is_lost_no_sentence_outgrows_the_model_and_windows_change_nothing(script, words_a_window):
    words = spoken(" ".join(f"{pause} {text or '_'}" for text, pause in script))
    whole = list(sentences([Passage(words, math.inf)]))
    assert [word for sentence in whole for word in sentence if word.text] == [word for word in words if word.text]
    assert all(len(" ".join(word.text for word in sentence).encode()) < 510 for sentence in whole)

    starts = [*(word.start for word in words), math.inf]
    passages = [
        Passage(words[first : first + words_a_window], starts[min(first + words_a_window, len(words))])
        for first in range(0, len(words), words_a_window)
    ]
    assert list(sentences(passages)) == whole
