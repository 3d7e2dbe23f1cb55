"""Telling speakers apart on one channel."""

import numpy as np
import pytest

from benchmarks.speakers import speakers_of_words, words_right
from msa_runtime.media.extraction.hearing import in_windows
from msa_runtime.media.request import FeatureRequest
from msa_runtime.media.sessions import Sessions
from msa_runtime.media.speakers.clustering import find_turns, speaker_labels


@pytest.mark.parametrize("count", [2, 3, 4])
def test_speakers_are_found_though_words_differ_more_than_voices(count):
    random = np.random.default_rng(count)
    true = np.repeat(np.arange(24) % count, random.integers(2, 20, 24))
    rows = random.normal(size=(len(true), 256)) + 0.25 * random.normal(size=(count, 256))[true]
    starts = np.cumsum(np.where(np.diff(true, prepend=0), 0.8, 0.3))
    times = np.column_stack([starts, starts + 0.24])
    found = speaker_labels(times.astype(np.float32), rows.astype(np.float32), count)
    assert words_right(found, true) > 0.97 * len(true)


@pytest.mark.parametrize("words", [1, 2, 3, 30])
def test_words_that_are_all_alike_have_one_speaker(words):
    times = np.arange(2 * words, dtype=np.float32).reshape(-1, 2)
    assert speaker_labels(times, np.ones((words, 8), np.float32), 2).tolist() == [0] * words


def test_silence_has_no_speakers(front_end):
    silence = in_windows([np.zeros(32_000, np.float32)])
    assert find_turns(Sessions(FeatureRequest([])).recogniser, silence, 2).speaker_during(0, 1) is None


@pytest.mark.slow
def test_real_two_person_recordings_give_most_words_to_the_right_speaker(front_end, real_data):
    recogniser = Sessions(FeatureRequest([])).recogniser
    for name in ("call", "meeting-dev00", "meeting-dev01"):
        found, true = speakers_of_words(recogniser, real_data / f"conversations/{name}.flac")
        assert found[0] == "speaker 1"
        assert words_right(found, true) >= 0.85 * len(true)
