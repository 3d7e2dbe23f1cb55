"""Writing features.npz."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from msa_runtime.data.utterances import Utterances
from msa_runtime.files import whole_file

# Padding makes every entry as large as the largest. Past both of these, an array holds objects of their own sizes.
_MOST_PADDED_BYTES = 2**28
_MOST_GROWTH = 4
_CELL_BYTES = 4  # of a character, and of a float


def write_npz(utterances: Utterances, path: Path) -> None:
    arrays = {"id": _strings([item.id for item in utterances])}
    arrays |= _tokens(utterances) if utterances.tokenizer else _words(utterances)
    arrays |= {name: _features(utterances, name) for name in utterances.widths}
    arrays |= {f"{name}_set": np.array(feature_set) for name, feature_set in utterances.feature_sets.items()}
    labels = [item.label for item in utterances]
    if any(isinstance(label, str) for label in labels):
        arrays["label"] = _strings(["" if label is None else str(label) for label in labels])
    elif any(label is not None for label in labels):
        arrays["label"] = np.array(labels, float)
    for key in ("split", "speaker"):
        values = [getattr(item, key) or "" for item in utterances]
        if any(values):
            arrays[key] = _strings(values)
    with whole_file(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, allow_pickle=True, **arrays)


def _words(utterances: Utterances) -> dict[str, NDArray[Any]]:
    sentences = [item.words for item in utterances]
    word_lengths = [len(word) for words in sentences for word in words]
    padded_cells = len(sentences) * max(map(len, sentences), default=0) * max(word_lengths, default=0)
    if _may_be_padded(padded_cells, sum(word_lengths)):
        return {"words": _padded([[_whole(word) for word in words] for words in sentences], "")}
    texts = [" ".join(words) for words in sentences]
    if all(text.split() == list(words) for text, words in zip(texts, sentences, strict=True)):
        return {"text": _strings(texts)}
    return {"words": _objects([list(words) for words in sentences])}


def _tokens(utterances: Utterances) -> dict[str, NDArray[Any]]:
    rows = [item.token_ids or () for item in utterances]
    return {
        "input_ids": _padded(rows, 0),
        "attention_mask": _padded([[1] * len(row) for row in rows], 0),
        "tokenizer": np.array(utterances.tokenizer),
    }


def _features(utterances: Utterances, modality: str) -> NDArray[Any]:
    tracks, width = [item.features.get(modality) for item in utterances], utterances.widths[modality]
    if all(rows is None or len(rows) == 1 for rows in tracks):
        missing = np.full(width, np.nan)
        return np.array([missing if rows is None else rows[0] for rows in tracks], np.float32).reshape(-1, width)
    lengths = [len(item.token_ids or item.words) for item in utterances]
    if not _may_be_padded(len(lengths) * max(lengths) * width, sum(lengths) * width):
        return _objects(tracks)
    padded = np.full((len(lengths), max(lengths), width), np.nan, np.float32)
    for place, (rows, length) in enumerate(zip(tracks, lengths, strict=True)):
        if rows is not None:
            padded[place, :length] = rows
    return padded


def _strings(values: Sequence[str]) -> NDArray[Any]:
    values = [_whole(value) for value in values]
    lengths = [len(value) for value in values]
    if _may_be_padded(len(values) * max(lengths, default=0), sum(lengths)):
        return np.array(values, str)
    return _objects(values)


def _whole(text: str) -> str:
    """Half a character would make the file unreadable, so it is written out."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _may_be_padded(padded_cells: int, filled_cells: int) -> bool:
    return _CELL_BYTES * padded_cells <= _MOST_PADDED_BYTES or padded_cells <= _MOST_GROWTH * filled_cells


def _padded(rows: Sequence[Sequence[Any]], pad: Any) -> NDArray[Any]:
    longest = max(map(len, rows), default=0)
    return np.array([[*row, *[pad] * (longest - len(row))] for row in rows], type(pad)).reshape(len(rows), longest)


def _objects(values: Sequence[Any]) -> NDArray[Any]:
    return np.fromiter(values, object, len(values))
