"""Words from a speech model's output, and known words aligned to it."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from msa_runtime.media import ctc

LETTERS = ["<pad>", "<unk>", "|", "A", "B", "L", "E"]


def heard(frames, sureness=0.95):
    probabilities = np.full((len(frames), len(LETTERS)), (1 - sureness) / 6, np.float32)
    probabilities[np.arange(len(frames)), [LETTERS.index(frame.replace("-", "<pad>")) for frame in frames]] = sureness
    return np.log(probabilities)


def test_recognition_joins_repeats_and_keeps_doubled_letters():
    assert ctc.recognise(heard("-BBAL-L-||-AA-"), LETTERS) == [("ball", 1, 7), ("a", 11, 13)]
    assert ctc.recognise(heard("-BBAL-L-", sureness=0.4), LETTERS) == []


def test_alignment_finds_each_words_frames():
    found = ctc.align(heard("-BBAL-L-|-AB-|-E--"), LETTERS, ["Ball,", "42", "é"])
    assert found == [("Ball,", 1, 7), ("42", 10, 12), ("é", 15, 16)]


@given(st.text("-|ABL", max_size=20), st.lists(st.text("abl1é😀", min_size=1, max_size=4), max_size=4))
def test_alignment_keeps_every_word_in_order(frames, words):
    found = ctc.align(heard(frames), LETTERS, words)
    edges = [edge for word in found for edge in (word.start, word.stop)]
    assert [word.text for word in found] == words
    assert [0, *edges, len(frames)] == sorted([0, *edges, len(frames)])
