"""Words from a speech model's output, and known words aligned to it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from msa_runtime.media import ctc

LETTERS = ctc.Alphabet.of_letters(["<pad>", "<unk>", "|", "A", "B", "L", "E"], blank=0, space="|")
PIECES = ctc.Alphabet(["", "▁b", "ll", "▁a", "▁ba", "▁", "a", "b", "l", "e", "'", ""], blank=11)


def heard(frames, alphabet=LETTERS):
    """Each frame is a piece, with "-" for the blank and "|" for the start of a word."""
    columns = [alphabet.blank if frame == "-" else alphabet.columns[frame.replace("|", ctc.SPACE)] for frame in frames]
    probabilities = np.full((len(frames), len(alphabet.pieces)), 1e-5, np.float32)
    probabilities[np.arange(len(frames)), columns] = 1
    return np.log(probabilities)


def recognised(*arguments):
    return [word[:3] for word in ctc.recognise(*arguments)]


def aligned(*arguments):
    return [word[:3] for word in ctc.align(*arguments)]


def test_recognition_joins_repeats_and_keeps_doubled_letters():
    assert recognised(heard("-bbal-l-||-aa-"), LETTERS) == [("ball", 1, 7), ("a", 11, 13)]


def test_recognition_joins_pieces_into_words():
    frames = ["-", "|ba", "|ba", "ll", "-", "|a", "-", "|a", "|", "e", "ll", "-"]
    assert recognised(heard(frames, PIECES), PIECES) == [("ball", 1, 4), ("a", 5, 6), ("a", 7, 8), ("ell", 9, 11)]


def test_words_are_spelt_in_the_pieces_that_the_model_learnt():
    assert [PIECES.pieces[column] for column in PIECES.spell("balle")] == ["▁ba", "ll", "e"]
    assert [LETTERS.pieces[column] for column in LETTERS.spell("all")] == ["▁", "a", "l", "l"]


@pytest.mark.parametrize(
    ("word", "letters"),
    [("Ball,", "ball"), ("é", "e"), ("we’ll", "e'll"), ("'ball'", "ball"), ("b2b", None), ("a&b", None), ("😀", None)],
)
def test_a_word_is_reduced_to_the_letters_that_are_spoken(word, letters):
    assert PIECES.letters_of(word) == letters


def test_another_alphabet_keeps_its_accents_and_its_blank():
    german = ctc.Alphabet.of_letters(["_", "ä", "a", "b", "r", "[UNK]", "*"], blank=6, space="_")
    assert german.letters_of("Bär") == "bär"
    assert recognised(heard("-bä-r|ab-", german), german) == [("bär", 1, 5), ("ab", 6, 8)]
    assert aligned(heard("-bä-r|ab-", german), german, ["Bär", "ab"]) == [("Bär", 1, 5), ("ab", 6, 8)]


def test_alignment_finds_each_words_frames():
    found = aligned(heard("-bbal-l-|-ab-|-e--"), LETTERS, ["Ball,", "42", "é"])
    assert found == [("Ball,", 1, 7), ("42", 10, 12), ("é", 15, 16)]


def test_a_number_takes_all_the_words_that_say_it():
    frames = ["|ba", "ll", "-", "-", "|b", "e", "-", "|a", "-", "|b", "e", "ll", "-", "-", "|a", "-", "|ba"]
    found = aligned(heard(frames, PIECES), PIECES, ["ball", "$2,499", "a", "ba"])
    assert found == [("ball", 0, 2), ("$2,499", 4, 12), ("a", 14, 15), ("ba", 16, 17)]


def test_speech_that_the_words_leave_out_belongs_to_none_of_them():
    frames = ["|ba", "ll", "-", "|b", "e", "ll", "-", "|a", "-"]
    assert aligned(heard(frames, PIECES), PIECES, ["ball", "a"]) == [("ball", 0, 2), ("a", 7, 8)]


def test_letters_cannot_be_picked_out_of_other_words():
    (word,) = ctc.align(heard("-bal-|le-|ab-"), LETTERS, ["bee"])
    assert word.sureness < 0.1
    assert ctc.align(heard("-be-e-"), LETTERS, ["bee"])[0].sureness == 1


def test_too_many_words_for_the_frames_do_not_align():
    assert ctc.align(heard("ba"), LETTERS, ["ball", "ball"]) is None


@given(st.text("-|abl", max_size=20), st.lists(st.text("abl1é😀", min_size=1, max_size=4), max_size=4))
def test_alignment_keeps_every_word_in_order(frames, words):
    frames += "-" * 40
    found = ctc.align(heard(frames), LETTERS, words)
    edges = [edge for word in found for edge in (word.start, word.stop)]
    assert [word.text for word in found] == words
    assert [0, *edges, len(frames)] == sorted([0, *edges, len(frames)])
