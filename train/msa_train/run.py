"""A run: the folder that training leaves, and that evaluation and export read."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from safetensors import SafetensorError
from safetensors.torch import load_file

from msa_runtime.bundle import TOKENIZER, Metrics
from msa_runtime.data.encoding import Encoder
from msa_runtime.errors import MsaError
from msa_runtime.files import whole_file
from msa_runtime.spec import Division, InputSpec, TrainedOn
from msa_train.backbones.encoder import BackboneShape
from msa_train.models.base import SentimentModel
from msa_train.registry import model_named
from msa_train.settings import checked

FORMAT_VERSION = 4
RECORD = "run.json"
WEIGHTS = "model.safetensors"
CHECKPOINT = "checkpoint.pt"
CALIBRATION = "calibration.npz"  # training rows
PARITY = "parity.npz"  # validation rows


class Epoch(Struct, frozen=True):
    losses: dict[str, float]
    valid_mae: float
    seconds: float


class Outcome(Struct, frozen=True):
    history: list[Epoch]
    chosen_epoch: int
    valid: Metrics


class RunRecord(Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    model: str
    preset: str
    settings: dict[str, Any]
    data: str
    data_hash: str
    split_method: str
    label_scale: float
    inputs: InputSpec
    backbone: BackboneShape
    backbone_licence: str
    libraries: dict[str, str]
    label_mapping: str | None = None  # as it was given to --labels
    divisions: list[Division] = []
    earlier_weights: str | None = None  # the SHA-256 of the whole model that --from began with
    is_starter: bool = False  # then its folder also holds a model card and an example
    outcome: Outcome | None = None  # None until training has finished

    @property
    def trained_on(self) -> TrainedOn:
        modalities: list[str] = list(self.inputs.features)
        return TrainedOn(
            modalities, self.label_scale, self.label_mapping, self.split_method, self.divisions, self.data_hash
        )


@dataclass(frozen=True)
class Run:
    folder: Path
    record: RunRecord

    @classmethod
    def open(cls, folder: Path) -> Run:
        path = folder / RECORD
        if not path.is_file():
            raise MsaError(f"{folder} is not a run: it has no {RECORD}. Train one with msa-train fit.")
        try:
            record = msgspec.json.decode(path.read_bytes(), type=RunRecord)
        except msgspec.DecodeError as error:
            raise MsaError(f"{path} is damaged ({error}). Restore it, or train again.") from error
        if record.format_version > FORMAT_VERSION:
            raise MsaError(
                f"{folder} has format {record.format_version}; this release reads up to {FORMAT_VERSION}. Upgrade."
            )
        return cls(folder, record)

    def save(self) -> None:
        with whole_file(self.folder / RECORD) as draft:
            draft.write_bytes(msgspec.json.format(msgspec.json.encode(self.record)))

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.folder / TOKENIZER, self.record.inputs)

    def new_model(self) -> SentimentModel[Any]:
        kind = model_named(self.record.model)
        return kind(checked(kind.settings_type, self.record.settings), self.record.inputs, self.record.backbone)

    def require_finished(self) -> None:
        if self.record.outcome is None:
            raise MsaError(f"{self.folder} has not finished training. Run the same command again to resume it.")

    def trained_model(self) -> SentimentModel[Any]:
        self.require_finished()
        model = self.new_model()
        try:
            model.load_state_dict(load_file(self.folder / WEIGHTS))
        except (SafetensorError, RuntimeError) as error:
            raise MsaError(f"{self.folder / WEIGHTS} is damaged ({error}). Restore it, or train again.") from error
        return model.eval()


def any_divided_by_row_order(folders: Iterable[Path]) -> bool:
    """Whether a run among these has format version 1's division, which whatever goes on from it must keep."""
    runs = (Run.open(folder) for folder in folders if (folder / RECORD).is_file())
    return any(run.record.trained_on.divided_by_row_order for run in runs)


@contextmanager
def saving_tensors(path: Path) -> Iterator[Path]:
    """As `whole_file`, for PyTorch and safetensors, which report a full disk in errors of their own."""
    try:
        with whole_file(path) as draft:
            yield draft
    except (RuntimeError, SafetensorError) as error:
        raise MsaError(
            f"Cannot write {path}. Is the disk full? Free some space, and the same command resumes the run."
        ) from error
