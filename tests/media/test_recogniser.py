"""The default recogniser: its words, their times, and what it says of sound that it cannot make out."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from benchmarks.word_errors import stm_text, word_error_rate
from msa_export.front_end.speech import SYNTHETIC_SPEECH
from msa_runtime.media.request import FeatureRequest
from msa_runtime.media.sessions import Sessions
from recordings import samples_of

SAID = "the soup was cold and nobody came to help us but i really loved the garden behind the hotel"
TIME = np.arange(48_000, dtype=np.float32) / 16_000
TUNE = 0.3 * np.sin(2 * np.pi * 220 * 2 ** (TIME * 4 // 1 % 5 / 6) * TIME)
HISS = np.random.default_rng(0).normal(size=len(TIME)).astype(np.float32)
ROOM = 0.002 * HISS


@pytest.fixture(scope="module")
def recogniser(prepared_front_end):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MSA_FRONT_END", str(prepared_front_end))
        sessions = Sessions(FeatureRequest([]))
        with ThreadPoolExecutor(3) as pool:
            first, *others = pool.map(lambda _: sessions.recogniser, range(3))
    assert all(other is first for other in others)
    return first


@pytest.fixture(scope="module")
def speech():
    return samples_of(SYNTHETIC_SPEECH)


@pytest.mark.parametrize("gain", [1, 0.01])
def test_clear_speech_gives_its_words(gain, recogniser, speech):
    heard = recogniser.listen(gain * speech)
    assert (" ".join(heard.words), heard.unclear, heard.matches) == (SAID, [], True)
    assert (np.diff(heard.times.ravel()) >= 0).all()


def test_words_keep_their_times_across_windows(recogniser, speech):
    once = np.pad(speech, (0, 130_000 - len(speech)))  # no whole number of frames
    alone, repeated = recogniser.listen(once), recogniser.listen(np.tile(once, 4))
    assert repeated.words == 4 * SAID.split()
    offsets = repeated.times.reshape(4, -1, 2) - alone.times - np.arange(4)[:, None, None] * len(once) / 16_000
    assert np.abs(offsets.mean((1, 2))).max() < 0.08


@pytest.mark.parametrize(
    "samples",
    [0 * TIME, 0 * TIME + 0.2, TIME[:0], TIME[:100], ROOM, ROOM + 0.05 * np.sin(2 * np.pi * 50 * TIME)]
    + [ROOM + level * HISS * (np.abs(TIME - 1) < seconds / 2) for level, seconds in ((0.3, 0.01), (0.02, 0.5))],
    ids=["silence", "offset", "empty", "blip", "room tone", "hum", "click", "breath"],
)
def test_quiet_is_neither_words_nor_unclear(samples, recogniser):
    heard = recogniser.listen(samples)
    assert (heard.words, heard.times.shape, heard.unclear) == ([], (0, 2), [])


@pytest.mark.parametrize("samples", [TUNE, 0.05 * HISS], ids=["tune", "loud noise"])
def test_sound_that_is_not_speech_is_unclear(samples, recogniser):
    heard = recogniser.listen(samples)
    assert heard.words == []
    np.testing.assert_allclose(heard.unclear, [(0, 3)], atol=0.1)


def test_music_between_speech_is_marked_and_the_speech_is_kept(recogniser, speech):
    heard = recogniser.listen(np.concatenate([speech, TUNE, speech]))
    assert heard.words == 2 * SAID.split()
    np.testing.assert_allclose(heard.unclear, np.array([(0, 3)]) + len(speech) / 16_000, atol=0.3)


def test_speech_that_noise_drowns_is_unclear(recogniser, speech):
    heard = recogniser.listen(0.1 * speech + 0.2 * np.resize(HISS, len(speech)))
    assert heard.words == []
    assert sum(end - start for start, end in heard.unclear) > 6


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        (SAID, True),
        ("The soup was cold. Nobody helped, but I loved the garden!", True),
        ("We had a lovely picnic by the river last spring.", False),
        (" ".join(10 * [SAID]), False),
    ],
    ids=["true", "edited", "another", "too many"],
)
def test_given_words_are_kept_and_judged(text, matches, recogniser, speech):
    heard = recogniser.listen(speech, text.split())
    assert (heard.words, heard.matches) == (text.split(), matches)
    assert (np.diff(heard.times.ravel()) >= 0).all()


def test_given_words_are_wrong_for_a_tune_and_cannot_be_judged_by_silence(recogniser):
    assert not recogniser.listen(TUNE, SAID.split()).matches
    heard = recogniser.listen(0 * TIME[:25_600], ["no", "sound"])
    assert heard.matches
    np.testing.assert_allclose(heard.times, [(0, 0.8), (0.8, 1.6)], atol=1e-6)


def test_a_number_spans_the_words_that_say_it_and_leaves_its_neighbours_alone(recogniser, speech):
    words = SAID.split()
    spelt = recogniser.listen(speech, words).times
    heard = recogniser.listen(speech, [*words[:3], "$2,499", *words[9:]])
    np.testing.assert_array_equal(heard.times, [*spelt[:3], (spelt[3, 0], spelt[8, 1]), *spelt[9:]])
    assert heard.matches


def test_a_real_call_has_few_word_errors(recogniser, real_data):
    heard = recogniser.listen(samples_of(real_data / "conversations/call.flac"))
    assert word_error_rate(stm_text(real_data / "conversations/reference/call.stm"), " ".join(heard.words)) <= 0.13
    assert heard.unclear == []


def test_each_true_line_of_a_real_call_matches_its_sound(recogniser, real_data):
    samples = samples_of(real_data / "conversations/call.flac")
    for line in (real_data / "conversations/reference/call.stm").read_text().splitlines():
        _, _, _, start, end, *words = line.split()
        assert recogniser.listen(samples[round(float(start) * 16_000) : round(float(end) * 16_000)], words).matches, (
            line
        )


@pytest.mark.parametrize("corpus", ["ased", "nemo", "emodb"])
def test_another_language_is_unclear(corpus, recogniser, real_data):
    clips = sorted((real_data / "voices" / corpus).iterdir())[::70][:4]
    heard = recogniser.listen(np.concatenate([samples_of(path) for path in clips]))
    assert heard.words == []
    assert sum(end - start for start, end in heard.unclear) > 4


def test_word_errors_count_changes_additions_and_omissions():
    assert word_error_rate("Oh, I didn't know that.", "i didn't no that then") == 3 / 5
