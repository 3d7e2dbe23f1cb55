import csv
from collections import Counter

import numpy as np
import pytest

from msa_export.export import export
from msa_runtime import MsaError, Predictor
from msa_runtime.data.readers.npz_writer import write_npz
from msa_train.cli import main as msa_train
from msa_train.data.augment import augmented
from msa_train.registry import settings_for
from msa_train.run import Run
from msa_train.scoring import score_run
from msa_train.studies.grids import STUDIES
from msa_train.studies.latex import latex_table
from msa_train.studies.runner import run_study
from msa_train.studies.summary import difference_intervals
from msa_train.training.distill import distill
from msa_train.training.fit import fit
from support import as_options, quick, succeeds


@pytest.fixture(scope="module")
def small(sample):
    return sample.with_items(sample.items[::4])


@pytest.mark.parametrize("name", STUDIES)
def test_every_row_of_every_study_has_valid_and_distinct_settings(name, sample):
    rows = STUDIES[name](sample).rows
    assert len(
        {(row.model, settings_for(row.model, "edge", row.settings), row.without, row.noise) for row in rows}
    ) == len(rows)


def test_a_study_writes_its_results_and_resumes(small, backbone, tmp_path):
    write_npz(small, tmp_path / "data.npz")
    arguments = [
        "study",
        "compensation",
        "--data",
        tmp_path / "data.npz",
        "--out",
        tmp_path,
        "--seeds",
        2,
        *as_options(quick(backbone)),
    ]
    first = succeeds(msa_train, *arguments)
    reference, other = csv.DictReader((tmp_path / "compensation.csv").open(encoding="utf-8-sig"))
    runs = [Run.open(folder) for folder in (tmp_path / "runs").iterdir()]
    test = small.split("test")
    maes = [np.abs(score_run(run, test) - test.labels()).mean() for run in runs if run.record.settings["beta"] == 0]

    assert (len(runs), len(maes)) == (4, 2)
    assert float(other["mae"]) == pytest.approx(np.mean(maes), abs=1e-4)
    assert float(other["mae_diff"]) == pytest.approx(float(other["mae"]) - float(reference["mae"]), abs=1e-4)
    assert first.stdout.strip() == (tmp_path / "compensation.md").read_text().strip()
    assert (tmp_path / "compensation.png").stat().st_size > 1000
    latex_row = rf"no compensate & {float(other['mae']):.3f} $\pm$ {float(other['mae_sd']):.3f} & "
    assert latex_row in (tmp_path / "compensation.tex").read_text()
    again = succeeds(msa_train, *arguments)
    assert again.stdout == first.stdout
    assert "Epoch" not in again.stderr


def test_latex_shows_a_users_text_and_never_runs_it():
    table = latex_table([{"": "[a] 50% & b", "Δ MAE": "-0.1 ± 0.2"}], "my_data\\input{x}#1$.csv")
    assert r"\caption{my\_data\textbackslash{}input\{x\}\#1\$.csv}" in table
    assert r"{[}a] 50\% \& b & $-$0.1 $\pm$ 0.2 \\" in table
    assert table.isascii()


def study_rows(name, data, out, **overrides):
    run_study(name, [data], out, seeds=1, overrides=overrides)
    with (out / f"{name}.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def mae_of(run, utterances, without=()):
    return np.abs(score_run(run, utterances, without) - utterances.labels()).mean()


@pytest.fixture(scope="module")
def shared_runs(tmp_path_factory):
    return tmp_path_factory.mktemp("studies")


@pytest.mark.slow
def test_each_ablation_row_is_the_error_of_the_run_without_that_module(small, backbone, tmp_path):
    maes = {row["row"]: float(row["mae"]) for row in study_rows("ablation", small, tmp_path, **quick(backbone))}
    runs = [Run.open(folder) for folder in (tmp_path / "runs").iterdir()]
    (lacking,) = [run for run in runs if not run.record.settings["cme"]]
    assert len(set(maes.values())) == len(runs) == 6
    assert maes["w/o CME"] == pytest.approx(mae_of(lacking, small.split("test")), abs=1e-4)


def test_robustness_scores_one_run_with_modalities_missing_or_noisy(small, backbone, tmp_path):
    rows = study_rows("robustness", small, tmp_path, **quick(backbone, parts=2))
    maes, test = {row["row"]: float(row["mae"]) for row in rows}, small.split("test")
    run = Run.open(next((tmp_path / "runs").glob("tmmda-*")))
    assert maes["tmmda"] == pytest.approx(mae_of(run, test), abs=1e-4)
    assert maes["tmmda without audio"] == pytest.approx(mae_of(run, test, ["audio"]), abs=1e-4)
    assert len({maes[row] for row in ("tmmda", "tmmda without audio", "tmmda, noise of 3 sd")}) == 3


def test_the_inference_study_measures_the_form_that_is_exported(small, backbone, shared_runs):
    rows = {row["form"]: row for row in study_rows("inference", small, shared_runs, **quick(backbone))}
    run = Run.open(next((shared_runs / "runs").iterdir()))
    assert float(rows["expected_token"]["MAE"]) == pytest.approx(mae_of(run, small.split("valid")), abs=1e-3)
    assert 0 < float(rows["expected_output"]["mean distance"]) < float(rows["one pass"]["mean distance"])


def test_the_tsne_study_places_each_token_three_times(small, backbone, shared_runs):
    kinds = Counter(row["kind"] for row in study_rows("tsne", small, shared_runs, **quick(backbone)))
    run = Run.open(next((shared_runs / "runs").iterdir()))
    tokens = sum(map(len, run.encoder.encode(small.split("valid"))))
    assert kinds == dict.fromkeys(["text", "mixed", "generated"], min(tokens, 600))
    assert (shared_runs / "tsne.png").stat().st_size > 1000


@pytest.mark.slow
def test_reproduce_says_when_the_features_are_not_the_papers(small, backbone, tmp_path):
    table = run_study("reproduce", [small], tmp_path, seeds=1, overrides={"backbone": backbone, "epochs": 1})
    assert all(part in table for part in ("Preset `paper`", "not the papers' features", "0.689 / 0.809"))


def test_a_study_that_lacks_its_modalities_is_refused(small, tmp_path):
    with pytest.raises(MsaError, match="needs audio and visual"):
        run_study("mixup", [small.without(["visual"])], tmp_path)


def test_an_interval_tells_a_real_difference_from_noise():
    rng = np.random.default_rng(0)
    labels = rng.normal(size=300)
    reference, alike, worse = (labels + spread * rng.normal(size=(2, 300)) for spread in (0.5, 0.5, 0.8))
    same, unclear, clear = difference_intervals([reference, alike, worse], labels)[:, 0]
    assert same.tolist() == [0, 0]
    assert unclear[0] < 0 < unclear[1]
    assert 0 < clear[0] < 0.3 * np.sqrt(2 / np.pi) < clear[1]


def test_a_taught_student_beats_one_that_saw_only_the_labels(run, sample, backbone, tmp_path):
    scarce = sample.with_items(sample.items[360:])
    settings = quick(backbone, layers=1, feed_forward=64, epochs=8, batch_size=16)
    alone = fit("gfmam", [scarce], tmp_path / "alone", overrides=settings)
    taught = distill(run, [scarce], tmp_path / "taught", [sample], overrides=settings)
    assert taught.record.backbone.layers == 1
    assert "model-labelled" in taught.record.data
    assert taught.record.outcome.valid["mae"] < 0.85 * alone.record.outcome.valid["mae"]


def test_a_nano_student_of_another_model_exports_with_its_small_table(run, sample, backbone, tmp_path):
    settings = quick(backbone, layers=1, feed_forward=64, vocabulary=120, batch_size=16)
    nano = distill(run, [sample], tmp_path / "run", [sample], "nano", settings, model="text")
    table = nano.trained_model().backbone.words.weight
    assert nano.record.model == "text" and len(table) == 120
    assert max(len(row.unique()) for row in table) <= 16
    valid = sample.split("valid")
    scores = Predictor(export(nano, tmp_path / "bundle", ["int8"]).folder).predict(text=[item.text for item in valid])
    assert np.abs(scores - score_run(nano, valid)).mean() < 0.03


def test_distilling_without_transfer_text_augments(run, small, backbone, tmp_path):
    write_npz(small, tmp_path / "data.npz")
    result = succeeds(
        msa_train,
        "distill",
        run.folder,
        "--data",
        tmp_path / "data.npz",
        "--out",
        tmp_path / "run",
        *as_options(quick(backbone)),
    )
    assert "864 utterances, 24 for validation" in result.stderr


def test_augmentation_keeps_each_row_with_its_word(small):
    word_of = {
        rows.tobytes(): word for item in small for word, rows in zip(item.words, item.features["audio"], strict=True)
    }
    copies = augmented(small, copies=2, seed=0)
    assert len({item.text for item in copies} - {item.text for item in small}) > len(small)
    for item in copies:
        assert [word_of[rows.tobytes()] for rows in item.features["audio"]] == item.words
