"""Sound, crops and features get the same score or the same refusal in C++, in Java and in Python."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from native import Said, answers, python_answers, reference_cases, run, scores

from msa_runtime.bundle import Bundle

LANGUAGES = pytest.mark.parametrize("way", ["sanitized", "java"])
HEARD = "the soup was cold and nobody came to help us"


@pytest.fixture
def folder(device_bundles):
    return device_bundles["mobile"]


@pytest.fixture
def said(folder):
    """5 s of sound with words and two crops."""
    return reference_cases(folder)[0][0]


def assert_refused(way, bundle, messages):
    """`messages` pairs each utterance with a part of its error."""
    found = answers(way, bundle, [utterance for utterance, _ in messages])
    for answer, (_, message) in zip(found, messages, strict=True):
        assert answer.startswith("Error: ")
        assert message in answer


@pytest.mark.parametrize("target", ["mobile", "web"])
def test_the_reference_scores_are_those_of_pythons_own_front_end(target, device_bundles, front_end):
    utterances, expected = reference_cases(device_bundles[target])
    np.testing.assert_allclose(python_answers(device_bundles[target], utterances), expected, atol=0.05)


def test_a_lost_voice_or_a_wrong_face_would_break_the_bound(folder):
    utterances, expected = reference_cases(folder)
    for spoilt in (
        [replace(said, samples=None) for said in utterances],
        [replace(said, crops=()) for said in utterances],
        [replace(said, crops=tuple(crop[::-1] for crop in said.crops)) for said in utterances],
    ):
        assert np.abs(scores("release", folder, spoilt) - expected).mean() > 0.05


@pytest.mark.parametrize("way", ["release", "sanitized", "java", "arm"])
def test_scores_are_within_the_bound_of_pythons(way, folder):
    utterances, expected = reference_cases(folder)
    # Emulation is slow, so it gets two short sounds, one of them with a face.
    chosen = [2, 4] if way == "arm" else range(len(utterances))
    apart = np.abs(scores(way, folder, [utterances[place] for place in chosen]) - expected[chosen])
    assert apart.mean() <= 0.05
    assert apart.max() <= 0.15


def test_msa_check_replays_the_media_and_fails_on_a_wrong_score(folder, tmp_path):
    done = run("sanitized", "msa_check", "replay", folder)
    assert (done.returncode, len(json.loads(done.stdout)["media"]["scores"])) == (0, 8)
    copy = shutil.copytree(folder, tmp_path / "copy")
    reference = json.loads((copy / "reference.json").read_bytes())
    reference["media"]["cases"][0]["score"] += 1
    (copy / "reference.json").write_text(json.dumps(reference))
    assert run("release", "msa_check", "replay", copy).returncode == 1


@LANGUAGES
def test_sound_alone_is_enough_with_a_recogniser(way, listening_bundle, said):
    clause = replace(said, text=HEARD, samples=said.samples[:54_400])
    silence = replace(said, text="*", samples=np.zeros(8000))
    given, heard, silent = answers(way, listening_bundle, [clause, replace(clause, text="*"), silence], True)
    assert heard == f"{given} {HEARD}"
    assert float(silent) == 0


@LANGUAGES
def test_wrong_sound_or_a_wrong_crop_is_refused(way, folder, said):
    crop = said.crops[0]
    messages = [
        (replace(said, samples=np.zeros(0)), "The sound is empty"),
        (replace(said, samples=np.zeros(480_001)), "has 480001 samples, but an utterance may have at most 480000"),
        (replace(said, samples=np.array([0, 0, np.nan])), "Sample 2 of the sound is not a finite number"),
        (replace(said, crops=(crop, crop[:100])), "has 33600 bytes, but must have 37632: 112 by 112"),
        (replace(said, crops=(np.zeros((112, 112, 4)),)), "has 50176 bytes"),
        (replace(said, text="*"), "has no recogniser"),
    ]
    assert_refused(way, folder, messages)


def test_the_shortest_and_the_longest_sound_are_scored(folder, said):
    lengths = [replace(said, samples=np.resize(said.samples[9000:], count), crops=()) for count in (1, 321, 480_000)]
    assert np.isfinite(scores("sanitized", folder, lengths)).all()


@LANGUAGES
def test_a_missing_or_damaged_graph_is_refused_where_it_is_needed(way, listening_bundle, said, tmp_path):
    for path in listening_bundle.iterdir():
        if path.name not in ("voice.onnx", "face.onnx", "recogniser.weights"):
            (tmp_path / path.name).symlink_to(path)
    (tmp_path / "face.onnx").write_bytes((listening_bundle / "face.onnx").read_bytes()[:-9])
    (tmp_path / "recogniser.weights").write_bytes(b"")
    voice, face, heard, words = answers(
        way, tmp_path, [said, replace(said, samples=None), replace(said, text="*"), Said("good")]
    )
    assert "is damaged (voice.onnx is missing)" in voice
    assert "is damaged (face.onnx does not match its hash" in face
    assert "is damaged (recogniser.weights does not match its hash" in heard
    assert float(words) != 0


@LANGUAGES
def test_other_bundles_say_why_they_take_no_sound(way, app_bundles, said):
    sound, crops = replace(said, crops=()), replace(said, samples=None)
    messages = [
        (sound, "audio features from sound: they come from synthetic"),
        (crops, "visual features from face crops"),
    ]
    assert_refused(way, app_bundles["mobile"], messages)


def rows_around(feature, count, far_share=0.0):
    mean, std = feature.moments
    rows = mean + std * np.random.default_rng(count).normal(size=(count, feature.width))
    rows[:, : round(far_share * feature.width)] += 20 * std[: round(far_share * feature.width)]
    return rows


def assert_answers_as_python(way, bundle, utterances, refusals, allow_unfamiliar=False):
    expected = python_answers(bundle, utterances, allow_unfamiliar)
    assert [isinstance(answer, str) for answer in expected] == refusals
    for found, answer in zip(answers(way, bundle, utterances, allow_unfamiliar), expected, strict=True):
        if isinstance(answer, str):
            assert re.search("are not what this model was trained on: [^.]*", answer)[0] in found
        else:
            assert float(found) == pytest.approx(answer, abs=0.05)


@LANGUAGES
@pytest.mark.parametrize("rows_for", ["word", "utterance"])
def test_unfamiliar_features_are_refused_as_in_python(way, rows_for, app_bundles, folder):
    bundle = app_bundles["gfmam"] if rows_for == "word" else folder
    feature = Bundle.open(bundle).manifest.inputs.features["audio"]
    patchy = rows_around(feature, 3)
    patchy[0], patchy[1, ::2] = np.nan, np.inf
    fine = [rows_around(feature, 3), rows_around(feature, 1, far_share=0.16), patchy, np.zeros((3, feature.width))]
    far = [rows_around(feature, 1, far_share=0.24), rows_around(feature, 3, far_share=1)]
    utterances = [Said("it was good", audio=rows) for rows in fine + far]
    assert_answers_as_python(way, bundle, utterances, [False] * 4 + [True] * 2)
    assert_answers_as_python(way, bundle, utterances[4:], [False] * 2, allow_unfamiliar=True)


def test_one_row_is_refused_by_a_model_that_normalises_each_utterance(app_bundles, tmp_path):
    copy = shutil.copytree(app_bundles["mobile"], tmp_path / "copy")
    manifest = json.loads((copy / "manifest.json").read_bytes())
    manifest["inputs"]["features"]["audio"]["normalisation"] = "utterance"
    (copy / "manifest.json").write_text(json.dumps(manifest))
    feature = Bundle.open(copy).manifest.inputs.features["audio"]
    shapes = [("very good", 1), ("good", 1), ("very good", 2)]
    utterances = [Said(text, audio=rows_around(feature, count, far_share=1)) for text, count in shapes]
    assert_answers_as_python("sanitized", copy, utterances, [True, False, False])


def test_sound_and_crops_through_the_c_interface(folder):
    done = run("sanitized", "msa_c_media_test", folder)
    assert (done.returncode, done.stderr) == (0, "")


def test_what_is_javas_own(folder):
    done = run("java", "ModelTest", folder)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
