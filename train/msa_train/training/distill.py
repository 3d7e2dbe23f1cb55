"""Teaching a smaller model with a teacher's scores."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from msa_runtime.data.labels import LabelMapping
from msa_runtime.data.utterances import MODALITIES, Floats, Utterances, combine
from msa_train.data.augment import augmented
from msa_train.data.splits import Splits, training_splits
from msa_train.registry import settings_for
from msa_train.run import Run, any_divided_by_row_order
from msa_train.settings import STUDENT
from msa_train.training.fit import fit
from msa_train.training.going_on import on_scale_of
from msa_train.training.teacher import teacher_scores
from msa_train.training.tracking import check_trackers

log = logging.getLogger(__name__)

_COPIES = 8  # of the training data, where augmentation stands in for transfer text
_TEACHER_SHARE = 0.5  # of the target, for an utterance that has a label


def distill(
    teacher: Run,
    data: list[Utterances],
    out: Path,
    transfer: Sequence[Utterances] = (),
    preset: str = "edge",
    overrides: Mapping[str, Any] | None = None,
    device: str = "auto",
    mapping: LabelMapping | None = None,
    model: str | None = None,
    trackers: Sequence[str] = (),
) -> Run:
    """Labels in `transfer` are ignored. The student is chosen on the true labels of `data`'s validation split."""
    model = model or teacher.record.model
    overrides = {**({} if preset == "nano" else STUDENT), **(overrides or {})}  # nano is a student already
    settings_for(model, preset, overrides)  # a mistake must show before the teacher's long pass
    check_trackers(trackers)
    data, transfer = ([teacher.encoder.in_words(file) for file in files] for files in (data, transfer))
    if mapping is None and teacher.record.label_mapping:
        mapping = LabelMapping.parse(teacher.record.label_mapping)
    # Divided as the teacher's was, or the student would be tested on rows that its teacher had learnt.
    splits = training_splits(data, mapping, any_divided_by_row_order([teacher.folder, out]))
    splits = on_scale_of(teacher, splits)
    extra = _unseen(combine(transfer), splits) if transfer else augmented(splits.train, _COPIES, seed=0)

    targets = (
        _TEACHER_SHARE * teacher_scores(teacher, splits.train, device) + (1 - _TEACHER_SHARE) * splits.train.labels()
    )
    lessons = [_labelled(splits.train, targets), _labelled(extra, teacher_scores(teacher, extra, device))]
    train = replace(combine(lessons), source=f"{splits.train.source} + {extra.source} (model-labelled)")
    lacked = splits.lacked | {name for file in transfer for name in MODALITIES if name not in file.widths}
    taught = replace(splits, train=train, lacked=lacked)
    return fit(model, taught, out, preset, overrides, device, trackers=trackers)


def _unseen(transfer: Utterances, splits: Splits) -> Utterances:
    """Transfer text less whatever the student will be validated or tested on."""
    held_out = {item.text.lower() for item in (*splits.valid, *splits.test)}
    kept = transfer.with_items(item for item in transfer if item.split != "test" and item.text.lower() not in held_out)
    log.info(
        "Transfer: %d utterances; %d are left out as validation or test data", len(kept), len(transfer) - len(kept)
    )
    return kept


def _labelled(utterances: Utterances, targets: Floats) -> Utterances:
    return utterances.with_items(
        replace(item, label=target) for item, target in zip(utterances, targets.tolist(), strict=True)
    )
