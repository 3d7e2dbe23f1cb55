"""Live sound through the real recogniser."""

import json
import select
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from msa_runtime.load import Loader
from msa_runtime.media.live import following
from msa_runtime.media.live.sources import source_of_arrays
from msa_runtime.media.request import FeatureRequest
from recordings import RATE, placed, samples_of, write_wav
from support import SPEECH, WORDS_ONLY

pytestmark = pytest.mark.usefixtures("front_end")

WITHOUT = ["audio", "visual"]
PATIENCE = 120  # seconds, after which something is stuck
SENTENCE, LAST_WORD = 3.3, "us"  # "the soup was cold and nobody came to help us", and its seconds


@pytest.fixture(scope="module")
def sentence():
    return samples_of(SPEECH)[: round(SENTENCE * RATE)]


def test_a_recordings_samples_give_its_words_times_and_voices(real_data):
    loader, path = Loader(FeatureRequest(["audio"]), jobs=1), real_data / "conversations/call.flac"
    (stored,) = loader.each([path])
    source = source_of_arrays(np.array_split(samples_of(path), 333), RATE)
    with source.sound:
        live = [item for heard in loader.live(source, exact=True) for item in heard]
    assert len(live) >= 8
    for found, expected in zip(live, stored.utterances, strict=True):
        assert found.words == expected.words
        np.testing.assert_array_equal(found.times, expected.times)
        np.testing.assert_array_equal(found.features["audio"], expected.features["audio"])


def test_exact_records_are_the_files_however_slowly_the_sound_comes(sentence, predictor, tmp_path):
    path = write_wav(tmp_path / "a.wav", placed(9, (sentence, 0), (sentence, 5.5)))

    def slowly():
        for block in np.array_split(samples_of(path), 2):
            time.sleep(1.5)
            yield block

    stored = predictor.predict_file(path, without=WITHOUT)
    assert len(stored) == 2
    assert list(predictor.stream(slowly(), without=WITHOUT, exact=True)) == [
        record | {"id": f"live_{number}", "file": "live sound"} for number, record in enumerate(stored, 1)
    ]


def test_each_sentence_comes_once_and_before_the_next_is_spoken(sentence, predictor):
    """The fourth lies across the place where the first window is full."""
    answered = threading.Semaphore(0)

    def speaker():
        for _ in range(5):
            yield placed(6, (sentence, 0.5))
            assert answered.acquire(timeout=PATIENCE)

    rows = []
    for row in predictor.stream(speaker(), without=WITHOUT):
        rows.append(row)
        answered.release()
    np.testing.assert_allclose([row["start"] - rows[0]["start"] for row in rows], [0, 6, 12, 18, 24], atol=0.2)
    assert all(row["text"].endswith(LAST_WORD) for row in rows)


def test_a_source_that_breaks_has_its_last_sentence_scored_first(sentence, predictor):
    def breaking():
        yield sentence
        raise ConnectionError

    rows = predictor.stream(breaking(), without=WITHOUT)
    assert next(rows)["text"].endswith(LAST_WORD)
    with pytest.raises(ConnectionError):
        next(rows)


def test_falling_behind_is_said_once_and_holds_the_source_up(sentence, predictor, monkeypatch, caplog):
    monkeypatch.setattr(following, "_FAR_BEHIND", 0.2)
    monkeypatch.setattr(following, "_CAUGHT_UP", 0)
    seconds_read = 0

    def blocks():
        nonlocal seconds_read
        yield placed(5, (sentence, 0))
        for seconds_read in range(600):  # noqa: B007
            yield np.zeros(RATE, np.float32)

    rows = predictor.stream(blocks(), without=WITHOUT)
    next(rows)
    time.sleep(1)
    assert seconds_read < 90
    assert (list(rows), seconds_read) == ([], 599)
    assert caplog.text.count("Falling behind") == 1


def test_ctrl_c_scores_what_is_pending_while_the_pipe_stays_open(sentence, bundle):
    command = [Path(sys.executable).with_name("msa-run"), "listen", "--rate", "16000", "--format", "jsonl"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*command, "--bundle", bundle, *WORDS_ONLY], **pipes) as process:
        process.stdin.write((placed(6 + SENTENCE, (sentence, 0), (sentence, 6)) * 2**15).astype("<i2").tobytes())
        process.stdin.flush()
        assert select.select([process.stdout], [], [], PATIENCE)[0]
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 0
        rows = list(map(json.loads, process.stdout))
        assert process.stderr.read().decode().endswith("Listening to standard input\n")
    assert [(row["id"], row["start"] > 5) for row in rows] == [("live_1", False), ("live_2", True)]
