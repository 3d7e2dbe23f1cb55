"""Telling speakers apart on one channel."""

from itertools import permutations

import numpy as np
import pytest

from msa_runtime.media.extraction.hearing import in_windows
from msa_runtime.media.request import FeatureRequest
from msa_runtime.media.sessions import Sessions
from msa_runtime.media.speakers.clustering import find_turns, speaker_labels
from msa_runtime.media.speakers.rttm import read_turns
from recordings import samples_of


def share_right(found, true):
    """Under the best naming of the speakers."""
    names = sorted(set(found))
    namings = (dict(zip(names, order, strict=True)) for order in permutations(set(true), len(names)))
    return max(np.mean([naming[one] == other for one, other in zip(found, true, strict=True)]) for naming in namings)


@pytest.mark.parametrize("count", [2, 3, 4])
def test_speakers_are_found_though_words_differ_more_than_voices(count):
    random = np.random.default_rng(count)
    true = np.repeat(np.arange(24) % count, random.integers(2, 20, 24))
    rows = random.normal(size=(len(true), 256)) + 0.25 * random.normal(size=(count, 256))[true]
    starts = np.cumsum(np.where(np.diff(true, prepend=0), 0.8, 0.3))
    times = np.column_stack([starts, starts + 0.24])
    assert share_right(speaker_labels(times.astype(np.float32), rows.astype(np.float32), count), true) > 0.97


@pytest.mark.parametrize("words", [1, 2, 3, 30])
def test_words_that_are_all_alike_have_one_speaker(words):
    times = np.arange(2 * words, dtype=np.float32).reshape(-1, 2)
    assert speaker_labels(times, np.ones((words, 8), np.float32), 2).tolist() == [0] * words


def test_silence_has_no_speakers(front_end):
    silence = in_windows([np.zeros(32_000, np.float32)])
    assert find_turns(Sessions(FeatureRequest([])).recogniser, silence, 2).speaker_during(0, 1) is None


def test_real_two_person_recordings_give_most_words_to_the_right_speaker(front_end, real_data):
    recogniser = Sessions(FeatureRequest([])).recogniser
    for name in ("call", "meeting-dev00", "meeting-dev01"):
        samples = samples_of(path := real_data / f"conversations/{name}.flac")
        true = read_turns(real_data / f"conversations/reference/{name}.rttm", path, 30)
        found = find_turns(recogniser, in_windows([samples]), 2, jobs=2)
        spans = [span for span in recogniser.listen(samples).times if true.speaker_during(*span)]
        speakers = [found.speaker_during(*span) for span in spans]
        assert speakers[0] == "speaker 1"
        assert share_right(speakers, [true.speaker_during(*span) for span in spans]) >= 0.85
