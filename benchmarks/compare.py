"""Timing engines on their cases. Engines take turns, so that a slow minute is slow for all of them."""

import json
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from itertools import product
from typing import Any

import numpy as np

from benchmarks.cases import Case
from benchmarks.engines import ENGINES, FIELD, QUIET_ENVIRONMENT
from benchmarks.processes import PEERS_PYTHON
from benchmarks.workloads import TURNS
from msa_runtime import Predictor
from msa_runtime.data.utterances import Floats
from msa_runtime.scoring.metrics import sentiment_metrics

Replies = dict[str, list[dict[str, Any]]]  # by workload

FAITHFUL_DRIFT, FAITHFUL_BATCH = 0.03, 0.05
_BATCH_TOKENS, _LARGE_BATCH_TOKENS = (256, 512, 1024), 8192
_SINGLY = {"max_tokens": 0, "per_core": False}
_SETTLE = 0.05  # seconds, for the last engine's threads to stop spinning


class Worker:
    def __init__(self, name: str, case: Case, threads: int, stack: ExitStack) -> None:
        self.case = case
        self.name, python = name, PEERS_PYTHON if ENGINES[name].peers_environment else sys.executable
        command = [python, "-m", "benchmarks.worker", name, case.folder, str(threads)]
        started = time.perf_counter()
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        self.process = stack.enter_context(subprocess.Popen(command, env=QUIET_ENVIRONMENT, **pipes))
        self.first = self.ask("first", _SINGLY)
        self.cold_start = time.perf_counter() - started - _SETTLE

    def ask(self, workload: str, setting: dict[str, Any]) -> dict[str, Any]:
        assert self.process.stdin and self.process.stdout
        print(json.dumps({"workload": workload, **setting}), file=self.process.stdin)
        if not (reply := self.process.stdout.readline()):
            raise RuntimeError(f"{self.name} stopped; its message is above")
        time.sleep(_SETTLE)
        return dict(json.loads(reply))

    def best_bulk_setting(self) -> dict[str, Any]:
        """Tuned on training utterances. Ours and the field's way make their own batches, and a GPU wants large ones."""
        engine = ENGINES[self.name]
        if self.name == FIELD or not engine.load or engine.needs_cuda:
            return {"max_tokens": _LARGE_BATCH_TOKENS, "per_core": False}
        settings = [{"max_tokens": size, "per_core": mode} for size, mode in product(_BATCH_TOKENS, (False, True))]
        return min(settings, key=lambda setting: min(self.ask("calibration", setting)["seconds"][0] for _ in range(2)))


def compare(entries: list[tuple[Case, str]], threads: int, rounds: int) -> list[dict[str, Any]]:
    """Each entry is a case, and the name of an engine to run it."""
    with ExitStack() as stack:
        workers = [Worker(name, case, threads, stack) for case, name in entries]
        bulk = {worker: worker.best_bulk_setting() for worker in workers}
        replies: dict[Worker, Replies] = {worker: defaultdict(list) for worker in workers}
        # Round 0 warms up: OpenVINO compiles kernels for each new shape. The field's way is slow, and has one shape.
        for number, workload, worker in product(range(rounds + 1), ("bulk", "short", "long", *TURNS), workers):
            is_single = workload in TURNS
            if worker.name != FIELD or number == 1 or (is_single and number > 0):
                reply = worker.ask(workload, _SINGLY if is_single else bulk[worker])
                if number > 0:
                    replies[worker][workload].append(reply)
    exact = {
        case.name: Predictor(case.folder / "bundle", device="cpu", precision="fp32").score(case.test)
        for case in {case.name: case for case, _ in entries}.values()
    }
    return [
        _row(worker, replies[worker], exact[worker.case.name]) | {"bulk_setting": bulk[worker]} for worker in workers
    ]


def _row(worker: Worker, replies: Replies, exact: Floats) -> dict[str, Any]:
    case, engine = worker.case, ENGINES[worker.name]
    singles = json.loads((case.folder / "workloads.json").read_text())["singles"]
    scores = np.array(replies["bulk"][0]["scores"])
    alone = np.concatenate([replies[turn][0]["scores"] for turn in TURNS])
    latencies = np.concatenate([reply["seconds"] for turn in TURNS for reply in replies[turn]])
    drift, batch = float(np.abs(scores - exact).mean()), float(np.abs(scores[singles] - alone).max())
    metrics, model = sentiment_metrics(scores, case.test.labels()), case.folder / engine.file
    return (
        {"case": case.name, "engine": worker.name, "family": engine.family}
        | {"device": "cuda" if engine.needs_cuda else "cpu"}
        | {f"{workload}_per_s": _rate(replies[workload]) for workload in ("bulk", "short", "long")}
        | {f"p{share}_ms": 1000 * float(np.percentile(latencies, share)) for share in (50, 99)}
        | {"drift": drift, "batch": batch, "faithful": drift <= FAITHFUL_DRIFT and batch <= FAITHFUL_BATCH}
        | {"mae": metrics["mae"], "corr": metrics["corr"]}
        | {"cold_start_s": worker.cold_start, "peak_mb": worker.first["peak_mb"]}
        | {"disk_mb": (model.with_suffix(".bin") if model.suffix == ".xml" else model).stat().st_size / 1e6}
    )


def _rate(replies: list[dict[str, Any]]) -> float:
    return len(replies[0]["scores"]) / float(np.median([reply["seconds"][0] for reply in replies]))
