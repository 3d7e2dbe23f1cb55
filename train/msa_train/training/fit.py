"""From data and settings to a finished run."""

import logging
import math
import random
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from importlib.metadata import version
from itertools import compress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from accelerate import Accelerator
from safetensors.torch import save_file

from msa_runtime.bundle import TOKENIZER
from msa_runtime.data.labels import LabelMapping
from msa_runtime.data.readers.npz_writer import write_npz
from msa_runtime.data.screening import refuse_unreadable, report_non_finite
from msa_runtime.data.utterances import MODALITIES, Utterances, hash_of
from msa_runtime.errors import MsaError, printable
from msa_runtime.files import whole_file
from msa_runtime.scoring.batches import score_with
from msa_runtime.scoring.metrics import sentiment_metrics
from msa_runtime.spec import InputSpec
from msa_train.backbones.pretrained import Pretrained
from msa_train.data.sample import SYNTHETIC
from msa_train.data.splits import Splits, training_splits
from msa_train.models import model_named, settings_for
from msa_train.models.base import SentimentModel
from msa_train.models.normalise import Normaliser, describe_features
from msa_train.run import (
    CALIBRATION,
    CHECKPOINT,
    PARITY,
    RECORD,
    WEIGHTS,
    Outcome,
    Run,
    RunRecord,
    any_divided_by_row_order,
    saving_tensors,
)
from msa_train.scoring import TorchEngine
from msa_train.settings import Settings
from msa_train.training.claim import claimed
from msa_train.training.hardware import new_accelerator
from msa_train.training.loop import Examples, Trainer
from msa_train.training.probe import fit_probe
from msa_train.training.starting_point import starting_point

log = logging.getLogger(__name__)

_KEPT_ROWS = 512  # of each split, for export to calibrate on and to check against


def fit(
    model: str,
    data: list[Utterances] | Splits,
    out: Path,
    preset: str = "edge",
    overrides: Mapping[str, Any] | None = None,
    device: str = "auto",
    mapping: LabelMapping | None = None,
) -> Run:
    """Train into the folder `out`. The same call resumes an unfinished run, and returns a finished one."""
    settings = settings_for(model, preset, overrides or {})
    splits = _usable_splits(model, data, settings, mapping, out)
    data_hash = hash_of(splits.train, splits.valid)
    accelerator = new_accelerator(device, settings.mixed_precision)
    run = _existing_run(out, model, settings, data_hash)
    if run and run.record.outcome:
        log.info("%s is already trained", out)
        return run
    with claimed(out) if accelerator.is_main_process else nullcontext():
        _train(model, preset, settings, splits, data_hash, out, accelerator)
    accelerator.wait_for_everyone()
    accelerator.free_memory()
    return Run.open(out)


def _train(
    model: str, preset: str, settings: Settings, splits: Splits, data_hash: str, out: Path, accelerator: Accelerator
) -> None:
    with accelerator.main_process_first():
        run = _existing_run(out, model, settings, data_hash)  # again, now that no one else can begin one
        pretrained = starting_point(settings)
        run = run or Run(out, _new_record(model, preset, settings, splits, data_hash, pretrained))
        torch.manual_seed(settings.seed)
        network = run.new_model()
        network.start_from(pretrained.weights)
        train, valid = _start(run, splits, pretrained)
    del pretrained
    for modality, normaliser in network.normalisers.items():
        if isinstance(normaliser, Normaliser) and normaliser.probe is not None:
            fit_probe(normaliser, splits.train, modality)
    for modality in splits.train.widths:
        report_non_finite(splits.train, modality)
    if accelerator.is_main_process:
        _announce(run, splits, network, accelerator)
    trainer = Trainer(run, network, train, accelerator)
    trainer.fit(valid)
    if accelerator.is_main_process:
        _finish(run, trainer, valid)


def _usable_splits(
    model: str, data: list[Utterances] | Splits, settings: Settings, mapping: LabelMapping | None, out: Path
) -> Splits:
    """The splits, with only the modalities that the model reads and the share of training data asked for."""
    kind = model_named(model)
    unread = set(MODALITIES) - set(kind.modalities)
    if isinstance(data, Splits):
        splits = replace(data, train=data.train.without(unread), valid=data.valid.without(unread))
    else:
        splits = training_splits([file.without(unread) for file in data], mapping, any_divided_by_row_order([out]))
    if not kind.reads_text and not splits.train.widths:
        raise MsaError(f"The model '{model}' reads {' or '.join(kind.modalities)}, but {splits.train.source} has none.")
    train = _sample(splits.train, math.ceil(settings.train_share * len(splits.train)), settings.seed)
    return replace(splits, train=train)


def _sample(utterances: Utterances, count: int, seed: int = 0) -> Utterances:
    chosen = random.Random(seed).sample(range(len(utterances)), min(count, len(utterances)))
    return utterances.with_items(utterances.items[index] for index in sorted(chosen))


def _existing_run(out: Path, model: str, settings: Settings, data_hash: str) -> Run | None:
    if not (out / RECORD).exists():
        if out.exists() and {path.name for path in out.glob("[!.]*")} - {TOKENIZER, CALIBRATION, PARITY}:
            raise MsaError(f"{out} holds files that are not a run's. Choose a new or empty folder with --out.")
        return None
    run = Run.open(out)
    before = {"model": run.record.model, "data": run.record.data_hash[:12], **run.record.settings}
    now = {"model": model, "data": data_hash[:12], **msgspec.to_builtins(settings)}
    if changes := [f"{key} was {before[key]}, now {now[key]}" for key in now if before.get(key, now[key]) != now[key]]:
        raise MsaError(
            f"{out} holds a run with other data or settings ({'; '.join(changes)}). "
            "Choose another folder with --out (NAME= under make), or delete that one."
        )
    return run


def _new_record(
    model: str, preset: str, settings: Settings, splits: Splits, data_hash: str, pretrained: Pretrained
) -> RunRecord:
    train = splits.train
    features: dict[Any, Any] = {name: describe_features(train, name) for name in sorted(train.widths)}
    return RunRecord(
        model=model,
        preset=preset,
        settings=msgspec.to_builtins(settings),
        data=printable(train.source),
        data_hash=data_hash,
        split_method=splits.method,
        divisions=splits.divisions,
        label_scale=splits.label_scale,
        label_mapping=splits.label_mapping,
        inputs=InputSpec(pretrained.text, features, synthetic=all(item.id.startswith(SYNTHETIC) for item in train)),
        backbone=pretrained.shape,
        backbone_licence=pretrained.licence,
        libraries={name: version(name) for name in ("msa-onnx", "torch", "transformers", "accelerate", "tokenizers")},
    )


def _start(run: Run, splits: Splits, pretrained: Pretrained) -> list[Examples]:
    """Encode the splits, and write a new run's files. The record comes last, so refused input claims no folder."""
    if is_new := not (run.folder / RECORD).exists():
        with whole_file(run.folder / TOKENIZER) as draft:
            draft.write_text(pretrained.tokenizer_json, encoding="utf-8")
    (train, train_examples), (valid, valid_examples) = (_readable(part, run) for part in (splits.train, splits.valid))
    if is_new:
        write_npz(_sample(train, _KEPT_ROWS), run.folder / CALIBRATION)
        write_npz(_sample(valid, _KEPT_ROWS), run.folder / PARITY)
        run.save()
    return [train_examples, valid_examples]


def _readable(part: Utterances, run: Run) -> tuple[Utterances, Examples]:
    items = run.encoder.encode(part)
    readable = np.array([run.encoder.can_read(item) for item in items])
    refuse_unreadable(part, readable, run.record.inputs, however_few=True)
    kept = part.where(readable)
    if len(kept) < len(part):
        log.info("Leaving out %d utterances that the model cannot read", len(part) - len(kept))
    return kept, Examples(list(compress(items, readable)), kept.labels())


def _announce(run: Run, splits: Splits, network: SentimentModel[Any], accelerator: Accelerator) -> None:
    record = run.record
    sizes = f"{len(splits.train)} utterances, {len(splits.valid)} for validation ({splits.method})"
    modalities = ", ".join(["text", *network.widths] if network.reads_text else network.widths)
    hardware = f"{accelerator.device}, mixed precision: {accelerator.mixed_precision}"
    if accelerator.num_processes > 1:
        hardware += f", {accelerator.num_processes} processes"
    log.info(
        "Training %s (%s) on %s: %s; %s; %s", record.model, record.preset, record.data, sizes, modalities, hardware
    )


def _finish(run: Run, trainer: Trainer, valid: Examples) -> None:
    with saving_tensors(run.folder / WEIGHTS) as draft:
        save_file(trainer.best_weights, draft)
    model = trainer.accelerator.unwrap_model(trainer.wrapped, keep_fp32_wrapper=False)
    model.load_state_dict(trainer.best_weights)
    metrics = sentiment_metrics(
        score_with(TorchEngine(model), run.encoder, valid.items), valid.labels, run.record.label_scale
    )
    outcome = Outcome(trainer.history, trainer.best_epoch, metrics)
    Run(run.folder, msgspec.structs.replace(run.record, outcome=outcome)).save()
    (run.folder / CHECKPOINT).unlink(missing_ok=True)
    log.info("Kept epoch %d, with validation MAE %.3f, in %s", outcome.chosen_epoch, metrics["mae"], run.folder)
