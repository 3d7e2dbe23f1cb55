"""What a training is to do, settled before any of it is done, and whether a folder already holds that run."""

import math
import random
from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec

from msa_runtime.bundle import TOKENIZER
from msa_runtime.data.labels import LabelMapping
from msa_runtime.data.utterances import MODALITIES, Utterances, hash_of
from msa_runtime.errors import MsaError, printable
from msa_runtime.files import sha256_of
from msa_runtime.spec import InputSpec
from msa_train.backbones.pretrained import Pretrained
from msa_train.data.sample import SYNTHETIC
from msa_train.data.splits import Splits, training_splits
from msa_train.models.normalise import describe_features
from msa_train.registry import model_named, settings_for
from msa_train.run import CALIBRATION, PARITY, RECORD, WEIGHTS, Run, RunRecord, any_divided_by_row_order
from msa_train.settings import Settings
from msa_train.training.going_on import inputs_after, settings_after, splits_after, with_epochs_after

_LIBRARIES = ("msa-onnx", "torch", "transformers", "accelerate", "tokenizers")


@dataclass(frozen=True)
class Plan:
    model: str
    preset: str
    settings: Settings
    splits: Splits
    data_hash: str
    out: Path
    earlier: Run | None
    earlier_weights: str | None  # their hash

    def existing_run(self) -> Run | None:
        if not (self.out / RECORD).exists():
            if {path.name for path in self.out.glob("[!.]*")} - {TOKENIZER, CALIBRATION, PARITY}:
                raise MsaError(f"{self.out} holds files that are not a run's. Choose a new or empty folder with --out.")
            return None
        run = Run.open(self.out)
        record = run.record
        before = _identity(record.model, record.data_hash, record.earlier_weights, record.settings)
        now = _identity(self.model, self.data_hash, self.earlier_weights, msgspec.to_builtins(self.settings))
        changes = [f"{key} was {before[key]}, now {now[key]}" for key in now if before.get(key, now[key]) != now[key]]
        if changes:
            raise MsaError(
                f"{self.out} holds a run with other data or settings ({'; '.join(changes)}). "
                "Choose another folder with --out (NAME= under make), or delete that one."
            )
        return run

    def new_run(self, pretrained: Pretrained) -> Run:
        record = RunRecord(
            model=self.model,
            preset=self.preset,
            settings=msgspec.to_builtins(self.settings),
            data=printable(self.splits.train.source),
            data_hash=self.data_hash,
            split_method=self.splits.method,
            divisions=self.splits.divisions,
            label_scale=self.splits.label_scale,
            label_mapping=self.splits.label_mapping,
            inputs=self._inputs(pretrained),
            backbone=pretrained.shape,
            backbone_licence=pretrained.licence,
            earlier_weights=self.earlier_weights,
            libraries={name: version(name) for name in _LIBRARIES},
        )
        return Run(self.out, record)

    def _inputs(self, pretrained: Pretrained) -> InputSpec:
        train = self.splits.train
        is_synthetic = all(item.id.startswith(SYNTHETIC) for item in train)
        if self.earlier:
            return inputs_after(self.earlier, self.splits, is_synthetic)
        features: dict[Any, Any] = {
            name: msgspec.structs.replace(describe_features(train, name), optional=name in self.splits.lacked)
            for name in sorted(train.widths)
        }
        return InputSpec(pretrained.text, features, is_synthetic)


def make_plan(
    model: str,
    data: list[Utterances] | Splits,
    out: Path,
    preset: str,
    overrides: Mapping[str, Any],
    mapping: LabelMapping | None,
    earlier: Run | None,
) -> Plan:
    """Its splits have only the modalities that the model reads, and the share of training data asked for."""
    settings = settings_after(earlier, model, overrides) if earlier else settings_for(model, preset, overrides)
    kind = model_named(model)
    unread = set(MODALITIES) - set(kind.modalities)
    if isinstance(data, Splits):
        splits = replace(data, train=data.train.without(unread), valid=data.valid.without(unread))
    else:
        by_row_order = any_divided_by_row_order([out, earlier.folder] if earlier else [out])
        splits = training_splits([file.without(unread) for file in data], mapping, by_row_order)
    if not kind.reads_text and not splits.train.widths:
        raise MsaError(f"The model '{model}' reads {' or '.join(kind.modalities)}, but {splits.train.source} has none.")
    share = math.ceil(settings.train_share * len(splits.train))
    splits = replace(splits, train=sampled(splits.train, share, settings.seed))
    earlier_weights = None
    if earlier:
        earlier.require_finished()
        preset, splits = earlier.record.preset, splits_after(earlier, splits)
        settings = with_epochs_after(earlier, settings, len(splits.train))
        earlier_weights = sha256_of(earlier.folder / WEIGHTS)
    return Plan(model, preset, settings, splits, hash_of(splits.train, splits.valid), out, earlier, earlier_weights)


def sampled(utterances: Utterances, count: int, seed: int = 0) -> Utterances:
    chosen = random.Random(seed).sample(range(len(utterances)), min(count, len(utterances)))
    return utterances.with_items(utterances.items[index] for index in sorted(chosen))


def _identity(model: str, data_hash: str, earlier_weights: str | None, settings: Mapping[str, Any]) -> dict[str, Any]:
    return {"model": model, "data": data_hash[:12], "--from": earlier_weights and earlier_weights[:12], **settings}
