"""The records that `predict` gives."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from pathlib import Path
from typing import Any

from msa_runtime.data.utterances import MODALITIES, Flags, Floats, Utterances
from msa_runtime.scoring.explain import Explanation
from msa_runtime.scoring.metrics import sentiment_of

Record = Mapping[str, Any]

UNKNOWN = "unknown"
_KEYS = ("id", "start", "end", "text", "score", "sentiment", "file", "speaker", "modalities")


@dataclass(frozen=True)
class Scored:
    utterances: Utterances
    scores: Floats  # 0 where the model could not read the utterance
    readable: Flags
    explanation: Explanation | None = None
    modalities: Sequence[list[str]] | None = None  # that each score used, for a model that does not insist on all

    @property
    def is_recording(self) -> bool:
        return self.utterances.layout == "recording"

    def slimmed(self) -> Scored:
        """Records need no features, and an archive of recordings has gigabytes of them."""
        return replace(self, utterances=self.utterances.without(MODALITIES)) if self.is_recording else self


@dataclass(frozen=True)
class ScoredFiles:
    results: Sequence[Scored]
    problems: Sequence[str]  # a message for each file or clip that was left out
    label_scale: float
    kept: Sequence[str]
    has_several_inputs: bool

    @property
    def named_files(self) -> list[Path]:
        clips = (item for result in self.results for item in result.utterances if item.files)
        return [path for item in clips for path in item.files.values()]

    def columns(self, explained: bool) -> list[str]:
        """The columns that apply to these results."""
        has_recordings = any(result.is_recording for result in self.results)
        columns = ["id", "start", "end"] if has_recordings else ["id"]
        columns += ["text", "score", "sentiment"]
        if explained and (explanation := self.results[0].explanation):
            columns += [f"{name}_influence" for name in (*explanation.modalities, "word")]
        if has_recordings or self.has_several_inputs:
            columns.append("file")
        if has_recordings or any(item.speaker for result in self.results for item in result.utterances):
            columns.append("speaker")
        if self.results[0].modalities is not None:
            columns.append("modalities")
        if explained and any(result.explanation and result.explanation.estimated for result in self.results):
            columns.append("exact_influence")
        return [*columns, *map(_kept_column, self.kept)]

    def records(self, columns: Sequence[str]) -> Iterator[Record]:
        for result in self.results:
            yield from predictions(result, self.label_scale, columns)


def predictions(result: Scored, label_scale: float, columns: Sequence[str]) -> Iterator[Record]:
    """Made a column at a time, which in bulk takes half as long. A column that does not apply is None."""
    known = _values_by_column(result, label_scale)
    values = [known.get(column) or repeat(None, len(result.utterances)) for column in columns]
    return (dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True))


def _values_by_column(result: Scored, label_scale: float) -> dict[str, Iterable[Any]]:
    """The large columns are lazy, so that they cost nothing where they are not wanted."""
    items, scores = result.utterances.items, [round(score, 6) for score in result.scores.tolist()]
    judged = zip(scores, result.readable.tolist(), strict=True)
    values: dict[str, Iterable[Any]] = {
        "id": (item.id for item in items),
        "text": (item.text for item in items),
        "score": scores,
        "sentiment": (sentiment_of(score, label_scale) if is_readable else UNKNOWN for score, is_readable in judged),
        "file": repeat(result.utterances.source, len(items)),
        "speaker": (item.speaker for item in items),
    }
    if result.is_recording:
        values["start"] = [None if item.times is None else round(float(item.times[0, 0]), 2) for item in items]
        values["end"] = [None if item.times is None else round(float(item.times[-1, 1]), 2) for item in items]
    if explanation := result.explanation:
        for name, moves in explanation.modalities.items():
            values[f"{name}_influence"] = [round(move, 4) for move in moves.tolist()]
        values["word_influence"] = ([(word, round(move, 4)) for word, move in words] for words in explanation.words)
        values["exact_influence"] = (place not in explanation.estimated for place in range(len(items)))
    if result.modalities is not None:
        values["modalities"] = result.modalities
    for name in {name for item in items if item.kept for name in item.kept}:
        values[_kept_column(name)] = [item.kept.get(name) if item.kept else None for item in items]
    return values


def _kept_column(name: str) -> str:
    """A user's column never takes the place of one of ours."""
    return f"input_{name}" if name in _KEYS or name.endswith("_influence") else name
