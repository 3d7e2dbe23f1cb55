"""The records that `predict` gives."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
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

    def slimmed(self) -> "Scored":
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
        return [*columns, *map(_kept_column, self.kept)]

    def records(self, columns: Sequence[str]) -> Iterator[Record]:
        for result in self.results:
            yield from predictions(result, self.label_scale, columns)


def predictions(result: Scored, label_scale: float, columns: Sequence[str]) -> Iterator[Record]:
    explanation, is_recording = result.explanation, result.is_recording
    rows = zip(result.utterances, result.scores.tolist(), result.readable.tolist(), strict=True)
    for index, (item, exact, is_readable) in enumerate(rows):
        score = round(exact, 6)
        record: dict[str, Any] = {
            "id": item.id,
            "text": item.text,
            "score": score,
            "sentiment": sentiment_of(score, label_scale) if is_readable else UNKNOWN,
            "file": result.utterances.source,
            "speaker": item.speaker,
        }
        if is_recording and item.times is not None:
            record |= {"start": round(float(item.times[0, 0]), 2), "end": round(float(item.times[-1, 1]), 2)}
        if explanation:
            for name, moves in explanation.modalities.items():
                record[f"{name}_influence"] = round(float(moves[index]), 4)
            record["word_influence"] = [(word, round(move, 4)) for word, move in explanation.words[index]]
        if result.modalities is not None:
            record["modalities"] = result.modalities[index]
        if item.kept:
            record |= {_kept_column(name): cell for name, cell in item.kept.items()}
        yield {column: record.get(column) for column in columns}


def _kept_column(name: str) -> str:
    """A user's column never takes the place of one of ours."""
    return f"input_{name}" if name in _KEYS or name.endswith("_influence") else name
