"""What users stored with a release opens, whole, in today's code. The release itself makes the files, from git."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest

from msa_export.export import export
from msa_runtime import Predictor, read
from msa_runtime.cli import main as msa_run
from msa_runtime.data.readers.npz_writer import write_npz
from msa_train.cli import main as msa_train
from msa_train.data.sample import synthetic_sample
from msa_train.run import Run
from msa_train.scoring import score_run
from msa_train.training.fit import fit
from support import SPEECH, quick, records, refusal, succeeds

ROOT = Path(__file__).parents[2]
RELEASE = "ab26a4e"  # version 1 of every format


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """Runs Python with the release's code, and not ours."""
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    assert archive.returncode == 0, "These tests need the project's history. Run: git fetch --unshallow"
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    code = os.pathsep.join(str(folder / part) for part in ("runtime", "train", "."))

    def python(*arguments, cwd):
        places = {"PYTHONPATH": code, "MSA_FRONT_END": str(cwd / "front-end"), "XDG_CACHE_HOME": str(cwd / "cache")}
        # The hub's cache stays where it is, though XDG_CACHE_HOME moves.
        environment = os.environ | places | {"HF_HOME": huggingface_hub.constants.HF_HOME}
        return subprocess.run([sys.executable, *arguments], cwd=cwd, env=environment, capture_output=True, text=True)

    return python


@pytest.fixture(scope="module")
def stored(released, backbone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    done = released(Path(__file__).with_name("make_files.py"), backbone, SPEECH, cwd=folder)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture
def expected(stored):
    return json.loads((stored / "expected.json").read_text())


@pytest.fixture
def data(stored):
    return read(stored / "features.npz")


def test_a_feature_file_is_whole(data):
    for found, item in zip(data, synthetic_sample().items[:200], strict=True):
        assert (found.id, found.words, found.label) == (item.id, item.words, item.label)
        np.testing.assert_equal(found.features, item.features)


@pytest.mark.parametrize("precision", ["int8", "fp16", "fp32"])
def test_every_score_of_a_bundle_is_unchanged(precision, stored, data, expected):
    assert Predictor(stored / "bundle", precision=precision, device="cpu").score(data).tolist() == expected[precision]


def test_a_run_scores_and_exports(stored, data, expected, tmp_path):
    run = Run.open(stored / "run")
    np.testing.assert_allclose(score_run(run, data), expected["PyTorch"], atol=1e-6)
    exported = Predictor(export(run, tmp_path / "bundle", ["fp32"]).folder).score(data)
    np.testing.assert_allclose(exported, expected["PyTorch"], atol=1e-4)


def test_an_interrupted_run_ends_as_the_release_would_have_ended_it(stored, data, expected, tmp_path):
    folder = shutil.copytree(stored / "interrupted", tmp_path / "run")
    assert Run.open(folder).record.outcome is None
    resumed = fit("tmmda", [data], folder, overrides=expected["settings"])
    np.testing.assert_allclose(score_run(resumed, data), expected["PyTorch"], atol=1e-5)


def test_a_run_and_its_bundle_keep_their_division_or_say_that_they_cannot(stored, data, expected, tmp_path):
    write_npz(data.with_items(data.items[::-1]), tmp_path / "reversed.npz")
    for command in ([msa_run, "eval", "--bundle", stored / "bundle"], [msa_train, "eval", stored / "run", "--data"]):
        found = records(succeeds(*command, stored / "features.npz", "--worst", 999, "--format", "jsonl"))
        assert sorted(record["id"] for record in found) == sorted(expected["test ids"])
        assert "may hold training rows" in refusal(*command, tmp_path / "reversed.npz")


def test_a_front_end_folder_gives_the_same_words_features_and_score(stored, expected, tmp_path, monkeypatch):
    monkeypatch.setenv("MSA_FRONT_END", str(stored / "front-end"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    before = sorted((stored / "front-end").iterdir())
    (found,), (clip,) = (clips := read(stored / "clips.csv")), read(stored / "clips.npz")
    assert found.words == clip.words
    np.testing.assert_allclose(found.features["audio"], clip.features["audio"], atol=1e-4)
    np.testing.assert_allclose(Predictor(stored / "voice-bundle").score(clips), expected["clip"], atol=1e-4)
    assert sorted((stored / "front-end").iterdir()) == before


def test_the_release_scores_a_new_bundle_alike_or_refuses_it(released, bundle, predictor, data, backbone, tmp_path):
    def predict(folder):
        arguments = ["predict", folder / "example.npz", "--bundle", folder, "--device", "cpu", "--format", "jsonl"]
        return released("-c", "from msa_runtime.cli import main; main()", *arguments, cwd=tmp_path)

    scores = [record["score"] for record in records(predict(bundle))]
    np.testing.assert_allclose(scores, predictor.score(read(bundle / "example.npz")), atol=1e-6)
    divided = fit("text", [data], tmp_path / "run", overrides=quick(backbone))
    assert "format version 2" in predict(export(divided, tmp_path / "bundle", ["fp32"]).folder).stderr
