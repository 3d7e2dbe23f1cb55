"""Going on from a whole run, models that do not insist on every modality, and a teacher's kept scores."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from msa_export.export import export
from msa_runtime import MsaError, Predictor
from msa_runtime.cli import main as msa_run
from msa_runtime.data.readers.npz_writer import write_npz
from msa_train.cli import main as msa_train
from msa_train.run import Run
from msa_train.scoring import TorchEngine, score_run
from msa_train.training import teacher
from msa_train.training.fit import fit
from support import quick, records, refusal, succeeds


@pytest.fixture(scope="module")
def few(sample):
    return sample.with_items(sample.items[::10])


def test_from_begins_where_the_whole_run_ended(run, few, tmp_path):
    write_npz(few, tmp_path / "few.npz")
    standing_still = ["--set", "epochs=1", "--set", "learning_rate=1e-9", "--set", "new_rate=1e-9"]
    succeeds(
        msa_train,
        "fit",
        "--from",
        run.folder,
        "--data",
        tmp_path / "few.npz",
        "--out",
        tmp_path / "on",
        *standing_still,
    )
    later = Run.open(tmp_path / "on")
    assert later.record.inputs == run.record.inputs
    np.testing.assert_allclose(score_run(later, few), score_run(run, few), atol=1e-4)


def test_from_beats_a_new_model_on_a_few_rows_of_words_and_keeps_the_voice(run, few, sample, backbone, tmp_path):
    words = few.without(["audio", "visual"])
    later = fit("gfmam", [words], tmp_path / "on", overrides={"epochs": 2}, earlier=run)
    anew = fit("gfmam", [words], tmp_path / "new", overrides=quick(backbone, epochs=2))
    test = sample.split("test")
    later_error, new_error = (np.abs(score_run(one, test) - test.labels()).mean() for one in (later, anew))
    assert later_error < 0.6 * new_error
    assert all(feature.optional for feature in later.record.inputs.features.values())
    with pytest.raises(MsaError, match="--from was"):
        fit("gfmam", [words], tmp_path / "on", overrides=later.record.settings)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "tmmda"], "is a run of 'gfmam'"),
        (["--preset", "edge"], "Leave --preset out"),
        (["--set", "layers=1"], "layers is the earlier run's"),
        (["--set", "parts=2"], "not its shape"),
    ],
)
def test_from_refuses_what_would_change_the_model(options, message, run, sample_file, tmp_path):
    arguments = ["fit", "--from", run.folder, "--data", sample_file, "--out", tmp_path / "on"]
    assert message in refusal(msa_train, *arguments, *options)


def test_from_refuses_other_features(run, few, tmp_path):
    wider = few.with_items(replace(item, features={"audio": item.features["audio"].repeat(2, 1)}) for item in few)
    with pytest.raises(MsaError, match="has 26 audio features"):
        fit("gfmam", [replace(wider, widths={"audio": 26})], tmp_path, earlier=run)


def test_a_modality_that_a_training_file_lacked_may_be_absent(sample, few, backbone, tmp_path):
    files = [sample.with_items(sample.items[::2]), sample.with_items(sample.items[1::2]).without(["visual"])]
    trained = fit("gfmam", files, tmp_path / "run", overrides=quick(backbone))
    bundle = export(trained, tmp_path / "bundle", ["fp32"]).folder
    predictor, faceless = Predictor(bundle), few.without(["visual"])
    np.testing.assert_array_equal(predictor.score(faceless), predictor.score(few, without=["visual"]))
    with pytest.raises(MsaError, match="has no audio"):
        predictor.score(few.without(["audio"]))

    faceless.items[1].words, faceless.items[1].features = ["😡"], {"audio": np.ones((1, 13), np.float32)}
    faceless.items[2].features = {}
    write_npz(faceless, tmp_path / "a.npz")
    found = records(succeeds(msa_run, "predict", tmp_path / "a.npz", "--bundle", bundle, "--format", "jsonl"))
    assert [record["modalities"] for record in found[:3]] == [["text", "audio"], ["audio"], ["text"]]


@pytest.fixture
def own_teacher(run, tmp_path):
    return Run.open(shutil.copytree(run.folder, tmp_path / "teacher", ignore=shutil.ignore_patterns("teacher-*")))


def test_a_teachers_pass_resumes_and_serves_the_next_student(own_teacher, few, monkeypatch):
    scored, run_batches = [], TorchEngine.run

    def interrupted_once(self, batches):
        scored.append(sum(map(len, batches.places)))
        if len(scored) == 2:
            raise KeyboardInterrupt
        return run_batches(self, batches)

    expected = score_run(own_teacher, few)
    monkeypatch.setattr(teacher, "_PART", 40)
    monkeypatch.setattr(TorchEngine, "run", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        teacher.teacher_scores(own_teacher, few, "cpu")
    scores = teacher.teacher_scores(own_teacher, few, "cpu")
    renamed = few.with_items(replace(item, id="other") for item in few.items[::-2])
    np.testing.assert_array_equal(teacher.teacher_scores(own_teacher, renamed, "cpu"), scores[::-2])
    np.testing.assert_allclose(scores, expected, atol=0.1)
    assert scored == [40, 20, 20]


@pytest.mark.slow
def test_a_long_pass_runs_through_the_int8_graph(own_teacher, few, monkeypatch):
    monkeypatch.setattr(teacher, "_WORTH_EXPORTING", 10)
    scores = teacher.teacher_scores(own_teacher, few, "cpu")
    predictor = Predictor(own_teacher.folder / "teacher-int8", device="cpu")
    assert predictor.graph.precision == "int8"
    np.testing.assert_array_equal(scores, predictor.score(few))


def test_frozen_layers_and_the_embeddings_stay_as_they_were(run, few, tmp_path):
    later = fit(
        "gfmam", [few], tmp_path / "on", overrides={"epochs": 1, "frozen_layers": 1, "averaging": 0}, earlier=run
    )
    before, after = (one.trained_model().backbone.state_dict() for one in (run, later))
    changed = {name for name in before if not before[name].equal(after[name])}
    assert changed
    assert all(name.startswith("layers.1.") for name in changed)
