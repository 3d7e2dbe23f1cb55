import os
import socket
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from msa_runtime import MsaError
from msa_runtime.data.readers.npz_writer import write_npz
from msa_train.cli import main as msa_train
from msa_train.data.splits import training_splits
from msa_train.models.normalise import describe_features
from msa_train.run import Run
from msa_train.scoring import score_run
from msa_train.settings import Settings
from msa_train.training.fit import fit
from msa_train.training.hardware import new_accelerator
from msa_train.training.loop import Trainer, bucketed_batches
from msa_train.training.starting_point import starting_point
from support import as_options, quick, records, refusal, succeeds


def same_weights(first, second):
    one, other = (load_file(run.folder / "model.safetensors") for run in (first, second))
    return all(torch.equal(one[name], other[name]) for name in one)


def changed(data, where, **values):
    return data.with_items(replace(item, **values) if where(item) else item for item in data)


def test_voice_and_face_clearly_help_on_the_sample(run, sample_file):
    def mae(*without):
        return records(succeeds(msa_train, "eval", run.folder, "--data", sample_file, "--format", "jsonl", *without))[
            0
        ]["mae"]

    assert mae() < 0.6 * mae("--without", "audio", "--without", "visual")


def test_the_kept_epoch_is_the_best_on_validation(run):
    outcome = run.record.outcome
    assert outcome.valid["mae"] == pytest.approx(min(epoch.valid_mae for epoch in outcome.history), abs=1e-5)


@pytest.mark.parametrize("model", ["gfmam", "tmmda", "self-mm", "mmim"])
def test_an_interrupted_run_resumes_to_the_same_weights(model, sample, backbone, tmp_path, monkeypatch):
    settings = quick(backbone, epochs=3, train_share=0.3)
    unbroken = fit(model, [sample], tmp_path / "unbroken", overrides=settings)
    train_epoch, epochs = Trainer.train_epoch, []

    def interrupted_once(self, epoch):
        epochs.append(epoch)
        if epochs == [0, 1, 2]:
            raise KeyboardInterrupt
        return train_epoch(self, epoch)

    monkeypatch.setattr(Trainer, "train_epoch", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        fit(model, [sample], tmp_path / "broken", overrides=settings)
    with pytest.raises(MsaError, match="has not finished training"):
        Run.open(tmp_path / "broken").trained_model()
    resumed = fit(model, [sample], tmp_path / "broken", overrides=settings)

    assert epochs == [0, 1, 2, 2]
    assert resumed.record.outcome.history[-1].valid_mae == unbroken.record.outcome.history[-1].valid_mae
    assert same_weights(resumed, unbroken)


def test_only_the_seed_and_not_the_test_split_changes_a_run(sample, backbone, tmp_path):
    spoiled = changed(sample, lambda item: item.split == "test", label=99.0, features={})
    first, second, reseeded = (
        fit("gfmam", [data], tmp_path / str(index), overrides=quick(backbone, seed=seed))
        for index, (data, seed) in enumerate([(sample, 0), (spoiled, 0), (sample, 1)])
    )
    assert same_weights(first, second)
    assert not same_weights(first, reseeded)


def test_normalisation_comes_from_the_training_split(run, sample):
    rows = np.concatenate([item.features["audio"] for item in sample.split("train")])
    feature = run.record.inputs.features["audio"]
    assert feature.normalisation == "training"
    np.testing.assert_allclose([feature.mean, feature.std], [rows.mean(0), rows.std(0)], atol=1e-4)


def test_data_that_was_z_scored_per_utterance_is_recognised(aligned):
    assert describe_features(aligned, "visual").normalisation == "utterance"


def test_early_stopping(sample, backbone, tmp_path):
    settings = quick(backbone, epochs=50, patience=1, train_share=0.1, new_rate=0.05, averaging=0, warmup=0)
    outcome = fit("text", [sample], tmp_path, overrides=settings).record.outcome
    assert len(outcome.history) == outcome.chosen_epoch + 1 < 50


def test_a_run_is_never_overwritten(run, sample, backbone, tmp_path):
    with pytest.raises(MsaError, match="epochs was 25, now 2"):
        fit("gfmam", [sample], run.folder, overrides=quick(backbone, epochs=2))
    with pytest.raises(MsaError, match="data was"):
        fit("gfmam", [sample.with_items(sample.items[1:])], run.folder, overrides=quick(backbone, epochs=25))
    (tmp_path / "thesis.tex").write_text("")
    with pytest.raises(MsaError, match="not a run's"):
        fit("gfmam", [sample], tmp_path, overrides=quick(backbone))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", "bert"], "There is no model 'bert'"),
        (["--model", "gfmam", "--set", "epoch=3"], "no setting 'epoch'"),
        (["--model", "gfmam", "--set", "epochs=0"], "epochs"),
        (["--model", "gfmam", "--set", "epochs"], "KEY=VALUE"),
        (["--model", "tmmda", "--set", "rho_lv=0.9"], "thresholds are 0.9 and 0.7"),
    ],
)
def test_mistaken_options_get_one_message(arguments, message, sample_file, tmp_path):
    assert message in refusal(msa_train, "fit", "--data", sample_file, "--out", tmp_path / "run", *arguments)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("label", [float("nan"), float("inf"), None])
def test_a_non_finite_label_stops_training_with_its_id(label, sample):
    with pytest.raises(MsaError, match="no finite label for synthetic-7"):
        training_splits([changed(sample, lambda item: item.id == "synthetic-7", label=label)])


def test_several_files_train_together_and_gaps_count_as_missing(sample, backbone, tmp_path):
    gappy = sample.without(["visual"])
    gappy.items[0].features["audio"] = np.full_like(gappy.items[0].features["audio"], -np.inf)
    write_npz(gappy, tmp_path / "voice.npz")
    write_npz(sample.without(["audio"]).split("train"), tmp_path / "face.npz")
    (tmp_path / "words.csv").write_text("text,label,split\nit was good,positive,train\n")
    files = [tmp_path / name for name in ("voice.npz", "face.npz", "words.csv")]

    result = succeeds(
        msa_train, "fit", "--model", "gfmam", "--data", *files, "--out", tmp_path / "run", *as_options(quick(backbone))
    )

    assert "769 utterances, 96 for validation" in result.stderr
    assert f"{gappy.items[0].features['audio'].size} audio values that are NaN or infinite" in result.stderr
    run = Run.open(tmp_path / "run")
    assert list(run.record.inputs.features) == ["audio", "visual"]
    assert np.isfinite(score_run(run, sample)).all()


def train_in_two_processes(model, data, out, settings):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    options = ["--model", model, "--data", data, "--out", out, "--device", "cpu", *as_options(settings)]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    command = [*launcher, f"--master-port={port}", "-m", "msa_train", "fit", *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, env=os.environ | loopback)
    assert done.returncode == 0, done.stderr
    assert "2 processes" in done.stderr
    assert done.stderr.count("Kept epoch") == 1
    return Run.open(out)


def test_two_processes_take_the_steps_that_one_would(sample, sample_file, backbone, tmp_path):
    # With nothing drawn at random, the mean of two half batches' gradients is the whole batch's.
    settings = quick(backbone, dropout=0, modality_dropout=0, feature_noise=0)
    alone = fit("gfmam", [sample], tmp_path / "one", overrides=settings)
    together = train_in_two_processes("gfmam", sample_file, tmp_path / "two", settings)
    np.testing.assert_allclose(score_run(together, sample), score_run(alone, sample), atol=0.01)


@pytest.mark.slow
def test_two_processes_train_a_model_with_adversaries(sample_file, backbone, tmp_path):
    history = train_in_two_processes("tmmda", sample_file, tmp_path, quick(backbone, epochs=3)).record.outcome.history
    assert history[-1].losses["task"] < history[0].losses["task"]


def test_a_small_data_set_gets_more_epochs_unless_they_are_set():
    assert [Settings().epochs_for(steps) for steps in (1, 23, 41, 600)] == [24, 14, 8, 8]
    assert Settings(epochs=3).epochs_for(1) == 3


@given(st.lists(st.integers(3, 60), min_size=1, max_size=400), st.integers(1, 200))
def test_an_epoch_takes_each_utterance_once_in_batches_within_the_size(lengths, size):
    batches = bucketed_batches(lengths, size, np.random.default_rng(0))
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    assert len(batches) == -(-len(lengths) // size)
    assert max(map(len, batches)) <= size


def test_a_torn_checkpoint_gets_a_message(sample, backbone, tmp_path, monkeypatch):
    settings = quick(backbone, epochs=2, train_share=0.1)
    with monkeypatch.context() as patch, pytest.raises(NameError):
        patch.delattr("msa_train.training.fit.Outcome")  # it stops just before the end
        fit("text", [sample], tmp_path, overrides=settings)
    content = (tmp_path / "checkpoint.pt").read_bytes()
    for kept in (0, 100, len(content) // 2):
        (tmp_path / "checkpoint.pt").write_bytes(content[:kept])
        with pytest.raises(MsaError, match=r"checkpoint\.pt is cut off"):
            fit("text", [sample], tmp_path, overrides=settings)


def test_a_second_training_into_one_folder_is_refused(sample, backbone, tmp_path, monkeypatch):
    settings, refusals = quick(backbone, train_share=0.1), []

    def start_another(*arguments):
        monkeypatch.undo()
        with pytest.raises(MsaError, match="Another process is training") as refused:
            fit("gfmam", [sample], tmp_path / "run", overrides=settings)
        refusals.append(refused)
        return starting_point(*arguments)

    # The first has written nothing yet, so only its lock can tell.
    monkeypatch.setattr("msa_train.training.fit.starting_point", start_another)
    assert fit("text", [sample], tmp_path / "run", overrides=settings).record.model == "text"
    assert len(refusals) == 1


def test_a_loss_scaler_changes_no_step_of_either_optimiser(sample, backbone, tmp_path, monkeypatch):
    def with_scaler(*arguments):
        accelerator = new_accelerator(*arguments)
        # Powers of two scale without rounding. This one grows at every update, so one update too many shows.
        accelerator.scaler = torch.amp.GradScaler("cpu", init_scale=4.0, growth_interval=1)
        return accelerator

    settings = quick(backbone, train_share=0.25)
    plain = fit("tmmda", [sample], tmp_path / "plain", overrides=settings)
    monkeypatch.setattr("msa_train.training.fit.new_accelerator", with_scaler)
    assert same_weights(plain, fit("tmmda", [sample], tmp_path / "scaled", overrides=settings))
