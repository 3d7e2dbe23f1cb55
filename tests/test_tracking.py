import pytest
from accelerate.tracking import LOGGER_TYPE_TO_CLASS, get_available_trackers
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from yaml import safe_load

from msa_train.cli import main as msa_train
from msa_train.run import Run
from support import as_options, quick, refusal, succeeds


@pytest.fixture
def fitting(sample_file, backbone, tmp_path):
    settings = as_options(quick(backbone, epochs=2, train_share=0.2))
    return ["fit", "--model", "text", "--data", sample_file, "--out", tmp_path / "run", *settings]


def test_tensorboard_gets_the_curves_and_the_settings(fitting, tmp_path):
    succeeds(msa_train, *fitting, "--log", "tensorboard")
    history, logs = Run.open(tmp_path / "run").record.outcome.history, tmp_path / "run/logs/msa-onnx"
    events = EventAccumulator(str(logs)).Reload()

    def curve(name):
        return {event.step: event.value for event in events.Scalars(name)}

    assert curve("valid/mae") == pytest.approx({1: history[0].valid_mae, 2: history[1].valid_mae})
    assert curve("train/task_loss") == pytest.approx({1: history[0].losses["task"], 2: history[1].losses["task"]})
    settings = safe_load(next(logs.glob("*/hparams.yml")).read_text())
    assert (settings["model"], settings["train_share"]) == ("text", 0.2)


def test_an_installed_tracker_gets_nothing_unasked(fitting, tmp_path):
    succeeds(msa_train, *fitting)
    assert not (tmp_path / "run/logs").exists()


def test_a_tracker_that_is_unknown_or_not_installed_is_refused_before_training(fitting, tmp_path):
    absent = min(LOGGER_TYPE_TO_CLASS.keys() - set(map(str, get_available_trackers())))
    assert f"pip install {absent}" in refusal(msa_train, *fitting, "--log", absent)
    assert "tensorboard" in refusal(msa_train, *fitting, "--log", "tenserboard")
    assert not (tmp_path / "run").exists()
