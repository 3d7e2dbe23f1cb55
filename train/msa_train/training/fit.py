"""From data and settings to a finished run."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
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
from msa_runtime.data.utterances import Utterances
from msa_runtime.files import whole_file
from msa_runtime.scoring.batches import score_with
from msa_runtime.scoring.metrics import sentiment_metrics
from msa_train.backbones.pretrained import Pretrained
from msa_train.backbones.word_table import on_grid
from msa_train.data.splits import Splits
from msa_train.models.base import SentimentModel
from msa_train.models.normalise import Normaliser
from msa_train.run import (
    CALIBRATION,
    CHECKPOINT,
    PARITY,
    RECORD,
    WEIGHTS,
    Outcome,
    Run,
    saving_tensors,
)
from msa_train.scoring import TorchEngine
from msa_train.training.claim import claimed
from msa_train.training.going_on import take_weights
from msa_train.training.hardware import new_accelerator
from msa_train.training.loop import Examples, Trainer
from msa_train.training.plan import Plan, make_plan, sampled
from msa_train.training.probe import fit_probe
from msa_train.training.starting_point import backbone_of, starting_point
from msa_train.training.tracking import tracking

log = logging.getLogger(__name__)

_WORD_TABLE = "backbone.words.weight"
_KEPT_ROWS = 512  # of each split, for export to calibrate on and to check against


def fit(
    model: str,
    data: list[Utterances] | Splits,
    out: Path,
    preset: str = "edge",
    overrides: Mapping[str, Any] | None = None,
    device: str = "auto",
    mapping: LabelMapping | None = None,
    earlier: Run | None = None,
    trackers: Sequence[str] = (),
) -> Run:
    """Train into the folder `out`. The same call resumes an unfinished run, and returns a finished one.

    With `earlier`, training goes on from that whole run, and its settings take the preset's place.
    """
    plan = make_plan(model, data, out, preset, overrides or {}, mapping, earlier)
    accelerator = new_accelerator(device, plan.settings.mixed_precision, trackers, out)
    run = plan.existing_run()
    if run and run.record.outcome:
        log.info("%s is already trained", out)
        return run
    with claimed(out) if accelerator.is_main_process else nullcontext():
        _train(plan, accelerator)
    accelerator.wait_for_everyone()
    accelerator.free_memory()
    return Run.open(out)


def _train(plan: Plan, accelerator: Accelerator) -> None:
    splits = plan.splits
    with accelerator.main_process_first():
        run = plan.existing_run()  # again, now that no one else can begin one
        texts = (item.text for item in splits.train)
        pretrained = backbone_of(plan.earlier) if plan.earlier else starting_point(plan.settings, texts)
        run = run or plan.new_run(pretrained)
        torch.manual_seed(plan.settings.seed)
        network = run.new_model()
        if plan.earlier:
            take_weights(network, plan.earlier)
        else:
            network.start_from(pretrained.weights)
        train, valid = _start(run, splits, pretrained)
    del pretrained
    for modality, normaliser in network.normalisers.items():
        if (
            isinstance(normaliser, Normaliser)
            and normaliser.probe is not None
            and not (plan.earlier and plan.settings.keep_probe)
        ):
            fit_probe(normaliser, splits.train, modality, plan.settings.probe_penalty)
    for modality in splits.train.widths:
        report_non_finite(splits.train, modality)
    if accelerator.is_main_process:
        _announce(run, splits, network, accelerator)
    trainer = Trainer(run, network, train, accelerator)
    with tracking(accelerator, run):
        trainer.fit(valid)
    if accelerator.is_main_process:
        _finish(run, trainer, valid)


def _start(run: Run, splits: Splits, pretrained: Pretrained) -> list[Examples]:
    """Encode the splits, and write a new run's files. The record comes last, so refused input claims no folder."""
    if is_new := not (run.folder / RECORD).exists():
        with whole_file(run.folder / TOKENIZER) as draft:
            draft.write_text(pretrained.tokenizer_json, encoding="utf-8")
    (train, train_examples), (valid, valid_examples) = (_readable(part, run) for part in (splits.train, splits.valid))
    if is_new:
        write_npz(sampled(train, _KEPT_ROWS), run.folder / CALIBRATION)
        write_npz(sampled(valid, _KEPT_ROWS), run.folder / PARITY)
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
    if trainer.settings.word_bits == 4 and _WORD_TABLE in trainer.best_weights:
        # Rounded in the run itself, the table is the same in PyTorch and in every graph.
        trainer.best_weights[_WORD_TABLE] = on_grid(trainer.best_weights[_WORD_TABLE])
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
