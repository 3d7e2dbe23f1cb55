"""The training, validation and test utterances of one or more files, with their labels as scores."""

import hashlib
import logging
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from msa_runtime.data import labels
from msa_runtime.data.labels import LabelMapping
from msa_runtime.data.splits import divide
from msa_runtime.data.utterances import MODALITIES, SPLITS, Utterance, Utterances, combine
from msa_runtime.data.word_pieces import UNNAMED_TOKENIZER, as_words
from msa_runtime.errors import MsaError, some_of
from msa_runtime.files import sha256_of
from msa_runtime.spec import Division

log = logging.getLogger(__name__)

_TELLING_BYTES = 40  # shorter texts, such as "yeah" or "thank you very much", recur by chance
_TELLING_VALUES = 8  # so many different values in one row of features do not


@dataclass(frozen=True)
class Splits:
    train: Utterances
    valid: Utterances
    test: Utterances  # which training never reads
    method: str
    divisions: list[Division]
    label_scale: float  # labels run from minus this to this
    label_mapping: str | None
    lacked: frozenset[str]  # the modalities that some training file has none of


def training_splits(
    files: Sequence[Utterances], mapping: LabelMapping | None = None, by_row_order: bool = False
) -> Splits:
    """`by_row_order` is as in `divide`."""
    tokenizers = {file.tokenizer for file in files}
    if len(tokenizers) > 1 or UNNAMED_TOKENIZER in tokenizers:  # words are the one form that they can all take
        files = [as_words(file) for file in files]
    labelled = labels.for_training(files, mapping)
    divided = divide(labelled.files, by_row_order)
    data = combine(divided.files if by_row_order else _without_overlap(files, divided.files))
    train, valid, test = (data.where(item.split == name for item in data) for name in SPLITS)
    if not train or not valid:
        raise MsaError(
            f"{data.source} has {len(train)} training and {len(valid)} validation utterances; training needs both. "
            "Mark them 'train' and 'valid' under 'split', or leave 'split' out to have them divided."
        )
    for part in (train, valid):
        part.labels()  # a missing one must stop training before it begins
    trained_on = [file for file in divided.files if any(item.split == "train" for item in file)]
    lacked = frozenset(name for name in MODALITIES for file in trained_on if name not in file.widths)
    return Splits(train, valid, test, divided.method, divided.divisions, labelled.scale, labelled.mapping, lacked)


def _without_overlap(given: Sequence[Utterances], divided: Sequence[Utterances]) -> list[Utterances]:
    """Where the user put one utterance on two sides, that is refused. Where we did, training goes without it."""
    rows = [
        (number, item, before.split == item.split)
        for number, (given_file, file) in enumerate(zip(given, divided, strict=True))
        for before, item in zip(given_file, file, strict=True)
    ]
    named_rows = [_ids_name_rows(file) for file in divided]
    identities = [
        list(_identities(item, number, is_as_given and named_rows[number])) for number, item, is_as_given in rows
    ]
    held_out: set[Hashable] = set()
    held_out_by_user: dict[Hashable, Utterance] = {}
    for (_, item, is_as_given), keys in zip(rows, identities, strict=True):
        if item.split != "train":
            held_out.update(keys)
            if is_as_given:
                held_out_by_user |= {key: item for key in keys if key not in held_out_by_user}
    refused, dropped = [], set()
    for (_, item, is_as_given), keys in zip(rows, identities, strict=True):
        if item.split != "train" or held_out.isdisjoint(keys):
            continue
        twins = [held_out_by_user[key] for key in keys if key in held_out_by_user]
        if is_as_given and twins:
            refused.append((item, twins[0]))
        else:
            dropped.add(id(item))
    if refused:
        raise _overlap_error(refused, combine(divided).source)
    if dropped:
        log.info("Leaving %d utterances out of training, since they repeat held-out ones", len(dropped))
    return [file.where(id(item) not in dropped for item in file) for file in divided]


def _ids_name_rows(file: Utterances) -> bool:
    """Not so where numbering starts again in each split."""
    trained = {item.id: item.text for item in file if item.split == "train" and item.id.isdigit()}
    held_out = [item for item in file if item.split != "train"]
    reused = sum(trained.get(item.id, item.text) != item.text for item in held_out)
    return reused <= max(1, len(held_out) / 2)


def _identities(item: Utterance, file_number: int, id_is_enough: bool) -> Iterator[Hashable]:
    """What shows two rows to be one utterance."""
    # Between files, a bare number is no identity: every file without ids has a row 0.
    name = f"{file_number} {item.id}" if item.id.isdigit() else item.id
    yield "id and text", name, item.text
    if id_is_enough:
        yield "id", name
    recording = item.files.get("file")
    if recording and recording.is_file():
        yield "recording", sha256_of(recording)
    if any(len(np.unique(rows[np.isfinite(rows)][:64])) >= _TELLING_VALUES for rows in item.features.values()):
        content = b"".join(item.features[name].tobytes() for name in sorted(item.features))
        yield "features", item.text, hashlib.sha256(content).digest()
    elif item.id.isdigit() and not recording and _is_telling(item.text):
        yield "text", item.text.lower()


def _is_telling(text: str) -> bool:
    return len(text.encode(errors="replace")) >= _TELLING_BYTES


def _overlap_error(pairs: Sequence[tuple[Utterance, Utterance]], source: str) -> MsaError:
    names = [item.id if item.id == twin.id else f"{item.id} (as {twin.id})" for item, twin in pairs]
    split = "test" if pairs[0][1].split == "test" else "validation"
    return MsaError(
        f"{some_of(names)} is in both the training and the {split} split of {source}, "
        f"so a {split} score would mean nothing. Remove it from one of them."
    )
