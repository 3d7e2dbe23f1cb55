"""Runs in the peers' environment: two ready-made sentiment tools, on the texts in a JSON file."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import vaderSentiment
from transformers import pipeline
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

_DEFAULT_MODEL = (
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english"  # what the pipeline takes if none is named
)


def measured(score: Callable[[list[str]], list[float]], texts: list[str], size: int) -> dict[str, Any]:
    def seconds(text: str) -> float:
        started = time.perf_counter()
        score([text])
        return time.perf_counter() - started

    latency = statistics.median(map(seconds, texts[:: len(texts) // 100]))
    started = time.perf_counter()
    scores = score(texts)
    return {"scores": scores, "seconds": time.perf_counter() - started, "latency": latency, "bytes": size}


def main(path: str) -> None:
    texts = json.loads(Path(path).read_text())
    classifier, vader = pipeline("sentiment-analysis", _DEFAULT_MODEL, device="cpu"), SentimentIntensityAnalyzer()

    def by_pipeline(batch: list[str]) -> list[float]:
        # Sorted and in batches, which is its fastest use.
        order = sorted(range(len(batch)), key=lambda place: len(batch[place]))
        found = dict(zip(order, classifier([batch[place] for place in order], batch_size=32), strict=True))
        results = (found[place] for place in range(len(batch)))
        return [3 * (2 * result["score"] - 1) * (1 if result["label"] == "POSITIVE" else -1) for result in results]

    def by_vader(batch: list[str]) -> list[float]:
        return [3 * vader.polarity_scores(text)["compound"] for text in batch]

    lexicons = sum(file.stat().st_size for file in Path(vaderSentiment.__file__).parent.glob("*.txt"))
    rows = {
        "Hugging Face's default pipeline": measured(by_pipeline, texts, 4 * classifier.model.num_parameters()),
        "VADER": measured(by_vader, texts, lexicons),
    }
    print(json.dumps(rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
