"""The keys of features.npz as utterances. `Predictor.predict` takes the same keys."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from msa_runtime.data.limits import MAX_UTTERANCES, MAX_WORDS, check_limit
from msa_runtime.data.utterances import MODALITIES, Floats, Utterance, Utterances
from msa_runtime.data.values import as_label, as_split, as_text, is_missing, malformed, no_words_error
from msa_runtime.data.words import has_chinese, mended, split_on_spaces, split_words
from msa_runtime.errors import MsaError, some_of

_NAMES = ("tokenizer", "audio_set", "visual_set")  # one string for the whole file
KEYS = ("words", "text", "input_ids", "attention_mask", *MODALITIES, "id", "label", "split", "speaker", *_NAMES)
ALIASES = {
    **dict.fromkeys(("raw_text", "transcript", "sentence"), "text"),
    **dict.fromkeys(("vision", "video"), "visual"),
    **dict.fromkeys(("labels", "regression_labels"), "label"),
    **{"acoustic": "audio", "ids": "id", "mode": "split", "splits": "split", "speaker_id": "speaker"},
}


@dataclass(slots=True)
class _Line:
    """An utterance's words or token ids, and where they stood in its padded row."""

    content: list[Any]
    places: slice | list[int]
    padded_length: int


def from_arrays(given: Mapping[str, Any], source: str) -> Utterances:
    if len(given) == 1 and (texts := _plain_texts(given.get("text"))):  # the usual small request, in half the time
        lines = _word_lines(texts, source)
        return Utterances([Utterance(str(place), line.content) for place, line in enumerate(lines)], source)
    with malformed(source, "the keys of features.npz"):
        arrays = _standard_keys(given)
        key = next((key for key in ("words", "text", "input_ids") if key in arrays), None)
        if key is None:
            raise MsaError(
                f"{source} has no 'words', 'text' or 'input_ids'; its keys are {some_of(list(given), 12) or 'none'}. "
                "Add the words, one for each feature row."
            )
        if _is_single(arrays[key], key, source):
            arrays = {name: value if name in _NAMES else [value] for name, value in arrays.items()}
        check_limit(len(arrays[key]), MAX_UTTERANCES, "utterances", source)
        lines = _token_lines(arrays, source) if key == "input_ids" else _word_lines(arrays[key], source)
        names = {name: as_text(arrays[name]) for name in _NAMES if name in arrays}

    def column(name: str, convert: Callable[[Any], Any]) -> list[Any]:
        return _column(arrays[name], name, convert, len(lines), source) if name in arrays else [None] * len(lines)

    ids = column("id", as_text) if "id" in arrays else [str(index) for index in range(len(lines))]
    facts = zip(
        ids, lines, column("label", as_label), column("split", as_split), column("speaker", as_text), strict=True
    )
    items = [
        Utterance(name, line.content, {}, label, split, speaker or None) for name, line, label, split, speaker in facts
    ]
    widths: dict[str, int] = {}
    if key == "text":
        _split_as_the_rows_do(items, lines, arrays, source)
    for modality in MODALITIES:
        if modality in arrays:
            _add_rows(
                items, lines, _column(arrays[modality], modality, None, len(lines), source), modality, widths, source
            )
    feature_sets = {name: names[f"{name}_set"] for name in widths if names.get(f"{name}_set")}
    if key != "input_ids":
        return Utterances(items, source, widths, feature_sets)
    for item, line in zip(items, lines, strict=True):
        item.words, item.token_ids = [], line.content
    return Utterances(items, source, widths, feature_sets, names["tokenizer"])


def _plain_texts(given: Any) -> list[str] | None:
    texts = given if type(given) is list else [given]
    return texts if len(texts) <= MAX_UTTERANCES and all(type(text) is str for text in texts) else None


def _standard_keys(given: Mapping[str, Any]) -> dict[str, Any]:
    given = {key: _plain(value) for key, value in given.items()}
    arrays = {key: value for key, value in given.items() if key in KEYS}
    for key, value in given.items():
        # Beside raw_text, 'text' is vectors. And 'video' can be the videos' names.
        if key == "raw_text" or (
            key in ALIASES and ALIASES[key] not in arrays and not (key == "video" and _is_text(value))
        ):
            arrays[ALIASES[key]] = value
    return arrays


def _plain(values: Any) -> Any:
    """A pandas column is indexed by its own labels, which need not be places."""
    return values.to_numpy() if hasattr(values, "to_numpy") else values


def _is_text(values: Any) -> bool:
    return len(values) > 0 and isinstance(values[0], str | bytes)


def _is_scalar(value: Any) -> bool:
    # NumPy would copy a string many times over to find that it has no axes.
    return not isinstance(value, (list, tuple)) and (isinstance(value, (str, bytes)) or np.ndim(value) == 0)


def _is_single(values: Any, key: str, source: str) -> bool:
    """Whether this is one utterance, with the N axis left out."""
    if _is_scalar(values):
        return True
    if key == "text" or not len(values) or not _is_scalar(next(iter(values))):
        return False
    if key == "words" and any(len(as_text(word).split()) > 1 for word in values):
        raise MsaError(f"'words' in {source} holds sentences, not single words. Give sentences as 'text'.")
    return True


def _word_lines(rows: Iterable[Any], source: str) -> list[_Line]:
    lines = []
    # One copy of each distinct word halves the memory of a large table, and lets later steps stay in the cache.
    copies: dict[str, str] = {}
    for given in rows:
        row = given.tolist() if isinstance(given, np.ndarray) else given
        if isinstance(row, (list, tuple)):
            lines.append(_listed_line(row, source))
            continue
        words = split_on_spaces(as_text(row))
        check_limit(len(words), MAX_WORDS, "words in one utterance", source)
        words[:] = map(copies.setdefault, words, words, strict=False)
        lines.append(_Line(words, slice(len(words)), len(words)))
    return lines


def _listed_line(row: Sequence[Any], source: str) -> _Line:
    if row and not isinstance(row[0], str | bytes | None):
        raise no_words_error(source)
    check_limit(len(row), MAX_WORDS, "words in one utterance", source)
    words = [word if type(word) is str else as_text(word) for word in row if word]
    if not "".join(words).isascii():
        words = list(map(mended, words))
    if all(row[: len(words)]):
        return _Line(words, slice(len(words)), len(row))
    return _Line(words, [place for place, word in enumerate(row) if word], len(row))


def _split_as_the_rows_do(items: list[Utterance], lines: list[_Line], arrays: Mapping[str, Any], source: str) -> None:
    """Chinese text may come with a row for each character, or for each run between its spaces."""
    modality = next((name for name in MODALITIES if name in arrays), None)
    if modality is None:
        return
    entries = _column(arrays[modality], modality, None, len(lines), source)
    with malformed(f"'{modality}' in {source}", "numbers, in the shape (N, T, D) or (N, D)"):
        for place, (item, entry) in enumerate(zip(items, entries, strict=True)):
            if has_chinese(text := " ".join(item.words)) and np.ndim(entry) == 2:
                rows, words = np.asarray(entry, np.float32), split_words(text)
                if len(rows) >= len(words) and not _is_padding(rows[len(item.words) :]):
                    item.words, lines[place] = words, _Line(words, slice(len(words)), len(words))


def _token_lines(arrays: Mapping[str, Any], source: str) -> list[_Line]:
    if lacking := [key for key in ("attention_mask", "tokenizer") if key not in arrays]:
        raise MsaError(f"{source} has 'input_ids' without {' or '.join(map(repr, lacking))}. Add it, or give 'words'.")
    lines = []
    for token_ids, mask in zip(arrays["input_ids"], arrays["attention_mask"], strict=True):
        if np.ndim(mask) != 1 or np.shape(mask) != np.shape(token_ids):
            raise MsaError(f"'input_ids' and 'attention_mask' in {source} must both have the shape (N, T).")
        places = np.flatnonzero(mask).tolist()
        lines.append(_Line(np.asarray(token_ids, np.int64)[places].tolist(), places, len(mask)))
    return lines


def _column(values: Any, key: str, convert: Callable[[Any], Any] | None, count: int, source: str) -> list[Any]:
    if convert is None and type(values) is list and len(values) == count:
        return values  # the usual small request, for which the checks below would be a tenth of our own time
    with malformed(f"'{key}' in {source}", "one entry for each utterance"):
        if _is_scalar(values) or len(values) != count:
            found = "a single value" if _is_scalar(values) else f"{len(values)} entries"
            raise MsaError(f"'{key}' in {source} has {found} for {count} utterances; expected one entry for each.")
        if convert is None:
            return list(values)
        return list(map(convert, values.tolist() if isinstance(values, np.ndarray) and values.ndim == 1 else values))


def _add_rows(
    items: list[Utterance], lines: list[_Line], entries: list[Any], modality: str, widths: dict[str, int], source: str
) -> None:
    with malformed(f"'{modality}' in {source}", "numbers, in the shape (N, T, D) or (N, D)"):
        for item, line, entry in zip(items, lines, entries, strict=True):
            if not isinstance(entry, np.ndarray) and (is_missing(entry) or entry == []):
                continue
            rows = np.asarray(entry, np.float32)
            rows = rows[None] if rows.ndim == 1 else rows
            if rows.ndim != 2 or not rows.shape[1] or widths.setdefault(modality, rows.shape[1]) != rows.shape[1]:
                raise MsaError(
                    f"'{modality}' of utterance {item.id} in {source} has the shape {np.shape(entry)}; "
                    "expected (T, D) or (D,), with the same D throughout."
                )
            if len(rows) in (1, len(line.content)):
                item.features[modality] = rows
            elif len(rows) >= line.padded_length and (unpadded := _unpadded(rows, line)) is not None:
                item.features[modality] = unpadded
            else:
                raise MsaError(
                    f"'{modality}' of utterance {item.id} in {source} has {len(rows)} rows for "
                    f"{len(line.content)} words. Give one row per word, padded on the right with zeros or NaN, "
                    "or one row for the whole utterance."
                )


def _unpadded(rows: Floats, line: _Line) -> Floats | None:
    """The words' rows. They stand where the words do, unless their padding is plainly on the other side."""
    count, beside_the_words = len(line.content), rows[line.places]
    elsewhere = rows[count:] if isinstance(line.places, slice) else np.delete(rows, line.places, 0)
    if count and not _is_padding(elsewhere):
        if _is_padding(rows[:-count]):
            return rows[-count:]
        if _is_padding(rows[count:]):
            return rows[:count]
    return beside_the_words if _is_padding(rows[line.padded_length :]) else None


def _is_padding(rows: Floats) -> bool:
    return not len(rows) or not np.any(np.isfinite(rows) & (rows != 0))
