"""Curves and settings for Accelerate's trackers. With none named, nothing is written or sent."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from accelerate import Accelerator
from accelerate.tracking import LOGGER_TYPE_TO_CLASS, get_available_trackers

from msa_runtime.errors import MsaError
from msa_train.run import Epoch, Run

LOGS = "logs"  # in a run's folder, for the trackers that write to disk
_PROJECT = "msa-onnx"


def check_trackers(names: Sequence[str]) -> None:
    """Accelerate would pass over one that is not installed, and the curves would be missed only afterwards."""
    for name in names:
        if name not in LOGGER_TYPE_TO_CLASS:
            raise MsaError(f"There is no tracker '{name}'. Choose one of: {', '.join(sorted(LOGGER_TYPE_TO_CLASS))}.")
        if name not in map(str, get_available_trackers()):
            raise MsaError(f"--log {name} needs a package that is not installed. Run: pip install {name}")


@contextmanager
def tracking(accelerator: Accelerator, run: Run) -> Iterator[None]:
    record = run.record
    described = {"run": run.folder.resolve().name, "model": record.model, "preset": record.preset, **record.settings}
    # TensorBoard takes only plain values.
    plain = {key: value if isinstance(value, int | float) else str(value) for key, value in described.items()}
    accelerator.init_trackers(_PROJECT, plain)
    try:
        yield
    finally:
        for tracker in accelerator.trackers:  # `end_training` would also part the processes, which a study still needs
            tracker.finish()


def track_epoch(accelerator: Accelerator, history: Sequence[Epoch]) -> None:
    epoch = history[-1]
    losses = {f"train/{name}_loss": value for name, value in epoch.losses.items()}
    accelerator.log({**losses, "valid/mae": epoch.valid_mae, "train/seconds": epoch.seconds}, step=len(history))
