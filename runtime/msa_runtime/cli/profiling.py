"""Where a bundle's time goes on this machine, and which settings are fastest."""

import json
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from msa_runtime.bundle import EXAMPLE, TOKENIZER
from msa_runtime.data.batching import Batches
from msa_runtime.data.encoding import Encoder
from msa_runtime.data.utterances import Utterances
from msa_runtime.engines.cpu import CpuEngine
from msa_runtime.engines.cuda import PROVIDER
from msa_runtime.engines.session import open_session
from msa_runtime.files import whole_file
from msa_runtime.load import read
from msa_runtime.predictor import Predictor
from msa_runtime.present.tables import table

_BATCH_SIZES = (1, 8, 32)
_WORD_COUNTS = (6, 14, 40)
_BULK = 256  # utterances
_LEAST_CALLS = 3
_OPERATORS_SHOWN = 8


def profile(default: Predictor, data: Path | None, trace: Path, seconds: float, fixed: dict[str, Any]) -> Iterator[str]:
    """The report, a section at a time. Settings in `fixed` that are not None are not varied."""
    bundle = default.bundle
    started = time.perf_counter()
    whole = default.encoder.in_own_tokens(read(data or bundle.checked_file(EXAMPLE)))
    reading = (time.perf_counter() - started) / max(len(whole), 1)
    source = whole.with_items(item for item in whole if item.words)
    if not source:
        source = read(bundle.checked_file(EXAMPLE))
    bulk = _repeated(source, _BULK)
    without = [name for name in bundle.manifest.inputs.features if name not in source.widths]

    def timed(predictor: Predictor, utterances: Utterances) -> list[float]:
        return _times(partial(predictor.score, utterances, without=without), seconds)

    unsuited = "fp16" if default.device == "cpu" else "int8"
    precisions = [graph.precision for graph in bundle.manifest.graphs if graph.precision != unsuited]
    thread_counts = sorted({1, max(1, default.threads // 2), default.threads}) if default.device == "cpu" else [1]
    latencies, throughputs = [], []
    for precision, threads in product(
        _varied(fixed["precision"], precisions or [unsuited]), _varied(fixed["threads"], thread_counts)
    ):
        predictor = Predictor(bundle.place, device=default.device, precision=precision, threads=threads)
        setting = {"precision": precision, "threads": threads}
        for size, words in product(_varied(fixed["batch_size"], _BATCH_SIZES), _WORD_COUNTS):
            predictor.batch_size = size
            p50, p90, p99 = 1000 * np.percentile(
                times := timed(predictor, _of_length(source, size, words)), [50, 90, 99]
            )
            latencies.append(
                setting
                | {"batch": size, "words": words, "calls": len(times), "p50 ms": p50, "p90 ms": p90, "p99 ms": p99}
            )
        for size in _varied(fixed["batch_size"], (default.batch_size, *_BATCH_SIZES[1:])):
            predictor.batch_size = size
            rate = round(_BULK / float(np.median(timed(predictor, bulk))))
            throughputs.append(setting | {"batch": size or "default", "utterances/s": rate})
    yield _section("Latency of one call", latencies)
    yield _section(f"Throughput over {_BULK} utterances", throughputs)

    # An encoder remembers words, so a new one shows what a first pass costs.
    encoder, started = Encoder(bundle.checked_file(TOKENIZER), bundle.manifest.inputs), time.perf_counter()
    encoder.encode(bulk)
    first_pass = time.perf_counter() - started
    later_pass = np.median(_times(partial(encoder.encode, bulk), seconds))
    stages = {
        "reading": reading,
        "tokenising": first_pass / _BULK,
        "batching and the graph": (np.median(timed(default, bulk)) - later_pass) / _BULK,
    }
    shares = [
        {"stage": name, "ms per utterance": 1000 * value, "share": f"{value / sum(stages.values()):.0%}"}
        for name, value in stages.items()
    ]
    yield _section(f"Where the time goes, for {whole.source}", shares)
    yield (
        _section("The costliest operators", _operators(default, bulk, trace))
        + f"\nChrome trace: {trace} (open it at ui.perfetto.dev)"
    )

    quickest = min(
        (row for row in latencies if row["words"] == _WORD_COUNTS[1]), key=lambda row: (row["batch"], row["p50 ms"])
    )
    fastest = max(throughputs, key=lambda row: row["utterances/s"])
    batch_option = "" if fastest["batch"] == "default" else f" --batch-size {fastest['batch']}"
    yield (
        f"Best for latency:    --precision {quickest['precision']} --threads {quickest['threads']}\n"
        f"Best for throughput: --precision {fastest['precision']} --threads {fastest['threads']}{batch_option}"
    )


def _varied(fixed: Any, choices: Sequence[Any]) -> Sequence[Any]:
    return choices if fixed is None else [fixed]


def _section(title: str, records: list[dict[str, Any]]) -> str:
    return f"{title}\n{table(records, list(records[0]))}"


def _times(call: Callable[[], Any], seconds: float) -> list[float]:
    call()  # the first call opens a session
    times: list[float] = []
    while sum(times) < seconds or len(times) < _LEAST_CALLS:
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return times


def _repeated(source: Utterances, count: int) -> Utterances:
    return source.with_items(source.items[index % len(source)] for index in range(count))


def _of_length(source: Utterances, count: int, words: int) -> Utterances:
    """Utterances cut or repeated to this many words."""
    items = []
    for item in _repeated(source, count):
        places = np.arange(words) % len(item.words)
        features = {name: rows.take(places, 0, mode="clip") for name, rows in item.features.items()}
        items.append(replace(item, words=[item.words[place] for place in places.tolist()], features=features))
    return source.with_items(items)


def _operators(predictor: Predictor, bulk: Utterances, trace: Path) -> list[dict[str, Any]]:
    items = predictor.encoder.encode(bulk)[:64]
    providers = [PROVIDER] if predictor.device == "cuda" else []
    with tempfile.TemporaryDirectory() as folder, whole_file(trace) as draft:
        session = open_session(predictor.bundle.checked_file(predictor.graph.file), 1, providers, Path(folder, "trace"))
        for inputs in Batches(predictor.encoder, items, CpuEngine.batch_tokens):
            session.run(None, inputs)
        shutil.copyfile(session.end_profiling(), draft)
    spent: Counter[str] = Counter()
    for event in json.loads(trace.read_bytes()):
        if event.get("cat") == "Node":
            spent[event["args"]["op_name"]] += event["dur"]
    return [
        {"operator": name, "share": f"{duration / spent.total():.1%}"}
        for name, duration in spent.most_common(_OPERATORS_SHOWN)
    ]
