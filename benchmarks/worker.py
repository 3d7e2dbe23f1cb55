"""One engine in a process of its own, answering requests: python -m benchmarks.worker ENGINE CASE_FOLDER THREADS"""

import json
import os
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.engines import ENGINES, FIELD
from benchmarks.processes import peak_megabytes
from benchmarks.workloads import TURNS, Workloads

Calls = list[Callable[[], Any]]


class Peer:
    def __init__(self, name: str, folder: Path, threads: int) -> None:
        engine, self.as_the_field = ENGINES[name], name == FIELD
        assert engine.load is not None
        load = engine.load
        self.scorer = cache(lambda per_core: load(folder / engine.file, threads, per_core))
        self.workloads = Workloads.load(folder)

    def calls(self, workload: str, max_tokens: int, per_core: bool) -> tuple[list[int], Calls]:
        order, batches = self.workloads.batches(workload, max_tokens, self.as_the_field)
        scorer = self.scorer(per_core)
        groups = [batches] if max_tokens else [[batch] for batch in batches]
        return order, [lambda group=group: np.concatenate(scorer(group)) for group in groups]


class Ours:
    """Through Predictor.predict with default settings, from words to scores."""

    def __init__(self, name: str, folder: Path, threads: int) -> None:
        from msa_runtime import Predictor, read

        self.predictor = Predictor(
            folder / "bundle", device="cuda" if ENGINES[name].needs_cuda else "cpu", threads=threads
        )
        self.items, self.members = (
            read(folder / "utterances.npz").items,
            json.loads((folder / "workloads.json").read_text()),
        )

    def calls(self, workload: str, max_tokens: int, per_core: bool) -> tuple[list[int], Calls]:
        order = self.members[workload]
        groups = [
            [self.items[index] for index in group]
            for group in ([order] if max_tokens else [[index] for index in order])
        ]
        arrays = [
            {"words": [item.words for item in group]}
            | {name: [item.features[name] for item in group] for name in group[0].features}
            for group in groups
        ]
        return order, [lambda given=given: self.predictor.predict(**given) for given in arrays]


def main() -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever a library prints must not be taken for a reply
    name, folder, threads = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
    engine = (Peer if ENGINES[name].load else Ours)(name, folder, threads)
    for line in sys.stdin:
        request = json.loads(line)
        order, calls = engine.calls(**request)
        if request["workload"] in TURNS:
            calls[0]()  # the other engines have had the caches since this one's last turn
        seconds, scores = [], []
        for call in calls:
            started = time.perf_counter()
            scores.append(call())
            seconds.append(time.perf_counter() - started)
        by_utterance = np.concatenate(scores)[np.argsort(order)].tolist()
        print(json.dumps({"seconds": seconds, "scores": by_utterance, "peak_mb": peak_megabytes()}), file=replies)


if __name__ == "__main__":
    main()
