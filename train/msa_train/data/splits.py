"""The training and validation utterances of one or more files."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from msa_runtime.data.splits import with_splits
from msa_runtime.data.utterances import Utterance, Utterances, combine
from msa_runtime.data.word_pieces import as_words
from msa_runtime.errors import MsaError, some_of


@dataclass(frozen=True)
class Splits:
    train: Utterances
    valid: Utterances
    method: str
    label_scale: float  # labels run from minus this to this


def training_splits(files: list[Utterances]) -> Splits:
    """Each file is divided on its own, so that one without a `split` can join one that has it."""
    if len({file.tokenizer for file in files}) > 1:  # words are the one form that they can all take
        files = [as_words(file) for file in files]
    needs_valid = not any(item.split == "valid" for file in files for item in file)
    divided = [with_splits(file, needs_valid) for file in files]
    data = combine([file for file, _ in divided])
    train, valid = (data.with_items(item for item in data if item.split == name) for name in ("train", "valid"))
    if not train or not valid:
        raise MsaError(
            f"{data.source} has {len(train)} training and {len(valid)} validation utterances; training needs both. "
            "Mark them 'train' and 'valid' under 'split', or leave 'split' out to have them divided."
        )
    label_scale = float(max(1, *(math.ceil(abs(part.labels()).max()) for part in (train, valid))))
    for file, _ in divided:
        _refuse_overlap(file, lambda item: item.id)
    # Between files, a bare number is no identity: every file without ids has a row 0.
    _refuse_overlap(data, lambda item: (item.id, item.text) if item.id.isdigit() else item.id)
    return Splits(train, valid, "; ".join(dict.fromkeys(method for _, method in divided)), label_scale)


def _refuse_overlap(data: Utterances, identity: Callable[[Utterance], Hashable]) -> None:
    tested = {identity(item) for item in data if item.split == "test"}
    leaked = [item.id for item in data if item.split == "train" and identity(item) in tested]
    if leaked:
        raise MsaError(
            f"{some_of(leaked)} is in both the training and the test split of {data.source}, "
            "so a test score would mean nothing. Remove it from one of them."
        )
