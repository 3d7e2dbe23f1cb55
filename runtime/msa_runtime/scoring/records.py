"""The records that `predict` gives."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from msa_runtime.data.utterances import Floats, Utterances
from msa_runtime.scoring.explain import Explanation
from msa_runtime.scoring.metrics import sentiment_of

Record = Mapping[str, Any]


@dataclass(frozen=True)
class Scored:
    utterances: Utterances
    scores: Floats
    explanation: Explanation | None = None


def prediction_columns(results: Sequence[Scored], explained: bool) -> list[str]:
    timed = any(result.utterances.layout == "recording" for result in results)
    times = ["start", "end"] if timed else []
    columns = ["id", *times, "text", "score", "sentiment"]
    if explained and (explanation := results[0].explanation):
        columns += [f"{name}_influence" for name in (*explanation.modalities, "word")]
    return columns


def predictions(result: Scored, label_scale: float, columns: Sequence[str]) -> Iterator[Record]:
    explanation, timed = result.explanation, result.utterances.layout == "recording"
    for index, (item, exact) in enumerate(zip(result.utterances, result.scores.tolist(), strict=True)):
        score = round(exact, 6)
        record = {"id": item.id, "text": item.text, "score": score, "sentiment": sentiment_of(score, label_scale)}
        if timed and item.times is not None:
            record |= {"start": round(float(item.times[0, 0]), 2), "end": round(float(item.times[-1, 1]), 2)}
        if explanation:
            record |= {
                f"{name}_influence": round(float(moves[index]), 4) for name, moves in explanation.modalities.items()
            }
            record["word_influence"] = [
                (word, round(move, 4)) for word, move in zip(item.words, explanation.words[index].tolist(), strict=True)
            ]
        yield {column: record.get(column) for column in columns}
