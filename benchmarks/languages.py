"""The same bundle in Python, C++ and the browser."""

import json
import logging
import subprocess
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.cases import Case
from benchmarks.processes import seconds_of
from msa_runtime import Predictor
from msa_runtime.data.utterances import MODALITIES

_CPP_TIMER = Path("build/cpp/release/msa_check")
_WEB = Path("runtime/web")


def other_languages(case: Case, threads: int) -> dict[str, float]:
    latencies = {f"{language}, ms": value for language, value in _latencies(case, threads).items()}
    return latencies | {f"{language} in bulk, /s": value for language, value in _bulk_rates(case, threads).items()}


def _bulk_rates(case: Case, threads: int) -> dict[str, float]:
    """The words alone, in one call on a model that is warm but has not met them."""
    bundle, utterances = case.folder / "bundle", [list(item.words) for item in case.test] * 4
    lines, seconds = "\n".join(map(json.dumps, utterances)), defaultdict(list)
    for _ in range(3):
        with Predictor(bundle, device="cpu", threads=threads) as predictor:
            predictor.predict(words=[["ready"]] * 1000, without=MODALITIES)
            seconds["Python"].append(seconds_of(partial(predictor.predict, words=utterances, without=MODALITIES)))
        if _CPP_TIMER.exists():
            reply = subprocess.check_output([_CPP_TIMER, "bulk", bundle, str(threads)], input=lines, text=True)
            seconds["C++"].append(json.loads(reply)["seconds"])
    return {language: len(utterances) / float(np.median(times)) for language, times in seconds.items()}


def _latencies(case: Case, threads: int) -> dict[str, float]:
    """Median latency over the bundle's reference vectors, one at a time, in each runtime that has been built."""
    bundle = (case.folder / "bundle").resolve()
    predictor, cases = (
        Predictor(bundle, device="cpu", threads=threads),
        json.loads((bundle / "reference.json").read_text())["cases"],
    )
    features = predictor.bundle.manifest.inputs.features
    requests: list[dict[str, Any]] = [
        {"words": [vector["words"]], "without": [name for name in features if not vector.get(name)]}
        | {name: [np.array(vector[name], np.float32)] for name in features if vector.get(name)}
        for vector in cases
    ]
    logging.getLogger("msa_runtime.data.screening").setLevel(
        logging.ERROR
    )  # some vectors have missing values on purpose
    python, cpp = [], []
    for _ in range(3):
        python.append(
            1000 * np.median([seconds_of(lambda given=given: predictor.predict(**given)) for given in requests * 10])
        )
        if _CPP_TIMER.exists():
            cpp.append(float(subprocess.check_output([_CPP_TIMER, "latency", bundle, str(threads)])))
    latencies = {"Python": float(np.median(python))} | ({"C++": float(np.median(cpp))} if cpp else {})
    if (_WEB / "dist").exists():
        latencies["Browser"] = float(subprocess.check_output(["node", "test/latency.mjs", bundle], cwd=_WEB))
    return latencies
