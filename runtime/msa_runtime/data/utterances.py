"""Utterances: what every reader yields, and what training and scoring take."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from msa_runtime.data.words import join_words
from msa_runtime.errors import MsaError, some_of

MODALITIES = ("audio", "visual")
SPLITS = ("train", "valid", "test")

Floats = NDArray[np.float32]
Arrays = dict[str, NDArray[Any]]
Flags = NDArray[np.bool_]
Label = float | str  # as a file has it; labels.py turns each into a score


@dataclass(slots=True)
class Utterance:
    """One thing said. A feature array has one row per word, or a single row that stands for every word."""

    id: str
    words: Sequence[str]
    features: dict[str, Floats] = field(default_factory=dict)
    label: Label | None = None
    split: str | None = None
    speaker: str | None = None
    # Input that came tokenised has these in place of words, special tokens included. Its rows are per token.
    token_ids: Sequence[int] | None = None
    times: Floats | None = None  # (words, 2) seconds, for an utterance from a recording
    files: Mapping[str, Path] = field(default_factory=dict)  # what a clip list names under 'file' and 'openface'
    kept: Mapping[str, Any] | None = None  # the cells that --keep copies to the output
    is_copy: bool = False  # made from other utterances, by augmentation

    @property
    def text(self) -> str:
        return join_words(self.words)


@dataclass(frozen=True)
class Utterances:
    """Utterances in input order, with what they have in common. `source` names their origin in messages."""

    items: Sequence[Utterance]
    source: str
    widths: Mapping[str, int] = field(default_factory=dict)
    feature_sets: Mapping[str, str] = field(default_factory=dict)
    tokenizer: str | None = None
    layout: str = "features.npz"

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Utterance]:
        return iter(self.items)

    def with_items(self, items: Iterable[Utterance]) -> Utterances:
        return replace(self, items=list(items))

    def where(self, flags: Iterable[Any]) -> Utterances:
        return self.with_items(item for item, flag in zip(self, flags, strict=True) if flag)

    def split(self, name: str) -> Utterances:
        chosen = self.with_items(item for item in self if name in (item.split, "all"))
        if self.items and not chosen:
            found = sorted({item.split for item in self if item.split})
            raise MsaError(
                f"{self.source} has no '{name}' split; it has {', '.join(found) or 'no splits'}. "
                "Name another with --split, or take every utterance with --split all."
            )
        return chosen

    def labels(self) -> Floats:
        labels = np.array([np.nan if isinstance(item.label, str | None) else item.label for item in self], np.float32)
        unlabelled = [self.items[index].id for index in np.flatnonzero(~np.isfinite(labels)).tolist()]
        if unlabelled:
            raise MsaError(
                f"{self.source} has no finite label for {some_of(unlabelled)}. "
                "Give each utterance a number under 'label' (--column label=NAME names another column), "
                "or remove those that have none."
            )
        return labels

    def without(self, modalities: Collection[str]) -> Utterances:
        """The same utterances, lacking these modalities."""

        def kept(values: Mapping[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in values.items() if name not in modalities}

        items = [replace(item, features=kept(item.features)) for item in self]
        return replace(self, items=items, widths=kept(self.widths), feature_sets=kept(self.feature_sets))


def is_all_zero(rows: Floats) -> bool:
    return not rows.size or (rows.item(0) == 0 and not rows.any())


def combine(parts: Sequence[Utterances]) -> Utterances:
    """Several files as one. A modality that a file lacks is missing in its utterances."""
    widths: dict[str, int] = {}
    feature_sets: dict[str, str] = {}
    tokenizers: dict[str, str] = {}
    for part in parts:
        _agree(widths, part.widths, "width", part.source)
        _agree(feature_sets, part.feature_sets, "feature set", part.source)
        _agree(tokenizers, {"input_ids": part.tokenizer} if part.tokenizer else {}, "tokenizer", part.source)
    items = [item for part in parts for item in part]
    source = " + ".join(part.source for part in parts)
    return Utterances(items, source, widths, feature_sets, tokenizers.get("input_ids"))


def hash_of(*parts: Utterances) -> str:
    """A hash of the content, the same whichever file or layout it came from."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(repr((len(part), sorted(part.feature_sets.items()))).encode())
        for item in part:
            digest.update(repr((item.id, list(item.words), item.token_ids, item.label)).encode())
            for name in sorted(item.features):
                digest.update(name.encode() + item.features[name].tobytes())
    return digest.hexdigest()


def _agree(known: dict[str, Any], new: Mapping[str, Any], what: str, source: str) -> None:
    for key, value in new.items():
        if known.setdefault(key, value) != value:
            raise MsaError(
                f"The {what} of {key} is {value} in {source}, but {known[key]} in an earlier file. "
                "Files that are used together must come from the same extractor and tokenizer."
            )
