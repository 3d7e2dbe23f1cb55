"""What the report knows of each file and each utterance."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from msa_runtime.scoring.records import UNKNOWN, Record, ScoredFiles, predictions

MODALITY_NAMES = {"audio": "voice", "visual": "face"}


@dataclass(frozen=True)
class Line:
    """One utterance. Without times, `start` and `end` count utterances."""

    anchor: str
    file: str
    id: str
    is_timed: bool
    start: float
    end: float
    speaker: str
    text: str
    score: float
    sentiment: str
    word_moves: Sequence[tuple[str, float]]
    modality_moves: Mapping[str, float]  # under "voice" and "face", where the score used them
    is_exact: bool  # if not, most of the words' moves are estimates


@dataclass(frozen=True)
class File:
    anchor: str
    name: str
    is_recording: bool
    lines: Sequence[Line]


def files_of(scored: ScoredFiles) -> list[File]:
    columns = scored.columns(explained=True)
    names = _short_names([result.utterances.source for result in scored.results])
    files = []
    for number, (name, result) in enumerate(zip(names, scored.results, strict=True), 1):
        records = predictions(result, scored.label_scale, columns)
        lines = [_line(record, place, name, f"f{number}") for place, record in enumerate(records)]
        files.append(File(f"f{number}", name, result.is_recording, lines))
    return files


def with_scores(lines: Iterable[Line]) -> list[Line]:
    """The 0 of an utterance that could not be read is no score, and must not enter a mean."""
    return [line for line in lines if line.sentiment != UNKNOWN]


def extent(lines: Sequence[Line]) -> tuple[float, float]:
    # Speakers overlap, so the last to start may not be the last to end.
    return min(line.start for line in lines), max(line.end for line in lines)


def _short_names(sources: Sequence[str]) -> list[str]:
    """A report gets handed on, so it shows no more of each path than tells the files apart."""
    paths = [Path(source).absolute() for source in sources]
    shared = os.path.commonpath([path.parent for path in paths]) if paths else ""
    return [str(path.relative_to(shared)) for path in paths]


def _line(record: Record, place: int, file: str, file_anchor: str) -> Line:
    is_timed = record.get("start") is not None
    return Line(
        anchor=f"{file_anchor}-{place + 1}",
        file=file,
        id=record["id"],
        is_timed=is_timed,
        start=record["start"] if is_timed else place,
        end=record["end"] if is_timed else place + 1,
        speaker=record.get("speaker") or "",
        text=record["text"],
        score=record["score"],
        sentiment=record["sentiment"],
        word_moves=record["word_influence"],
        modality_moves={
            label: record[f"{name}_influence"] for name, label in MODALITY_NAMES.items() if _was_used(name, record)
        },
        is_exact=record.get("exact_influence", True),
    )


def _was_used(modality: str, record: Record) -> bool:
    if "modalities" in record:
        return modality in record["modalities"]
    return bool(record.get(f"{modality}_influence"))  # a face that was never seen moves nothing
