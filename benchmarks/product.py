"""Measurements of our own commands, that have no peer: start-up, scaling, a soak, and the machine's limit."""

import json
import logging
import subprocess
import tempfile
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from onnx import TensorProto, helper

from benchmarks.cases import Case
from benchmarks.processes import megabytes, msa_run, seconds_of
from msa_export.builder import Builder
from msa_export.int8_layers import Int8Linear
from msa_export.trace import IR_VERSION, OPSET
from msa_runtime import Predictor, Utterances, read
from msa_runtime.cpu import CpuEngine, open_session
from msa_runtime.encoding import length_batches
from msa_runtime.readers.npz import write_npz
from msa_train.scoring import score_encoded

_CPP_TIMER = Path("build/cpp/release/msa_check")
_WEB = Path("runtime/web")


def command_line(case: Case) -> dict[str, float]:
    """Whole processes, from start to exit."""
    write_npz(case.test.with_items(case.test.items[:1]), case.folder / "one.npz")
    options = ["--bundle", case.folder / "bundle", "--device", "cpu"]
    one = msa_run("predict", case.folder / "one.npz", *options, repeats=7)
    bulk = msa_run("predict", case.folder / "utterances.npz", *options, repeats=3)
    return {
        "one_s": one["seconds"],
        "one_peak_mb": one["peak_mb"],
        "bulk_s": bulk["seconds"],
        "bulk_peak_mb": bulk["peak_mb"],
    }


def scaling(case: Case, source: Utterances, counts: list[int]) -> list[dict[str, float]]:
    rows = []
    for count in counts:
        predictor = Predictor(case.folder / "bundle", device="cpu")  # like the command's, it has met no words yet
        with tempfile.TemporaryDirectory() as folder:
            path = _write_many(source, count, Path(folder, "many.npz"))
            command = msa_run(
                "predict", path, "--bundle", case.folder / "bundle", "--device", "cpu", "-o", Path(folder, "out.csv")
            )
            reading = seconds_of(partial(read, path))
            utterances = read(path)
        encoding = seconds_of(partial(_encode_and_batch, predictor, utterances))
        tracemalloc.start()
        _encode_and_batch(predictor, utterances)
        working = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        share = (reading + encoding) / command["seconds"]
        rows.append({"utterances": count, **command, "working_mb": working, "reading_and_encoding_share": share})
    return rows


def _write_many(source: Utterances, count: int, path: Path) -> Path:
    """The source's utterances over and over, with one row each, as pandas would save them."""
    items = [replace(source.items[index % len(source)], id=str(index)) for index in range(count)]
    rows = {name: np.stack([item.features[name].mean(0) for item in items]) for name in source.widths}
    np.savez(path, id=[item.id for item in items], text=np.array([item.text for item in items], object), **rows)
    return path


def _encode_and_batch(predictor: Predictor, utterances: Utterances) -> None:
    """All that Predictor does but run the graph."""
    for chunk in predictor.encoded_chunks(utterances):
        for batch in length_batches([len(item) for item in chunk], CpuEngine.batch_tokens):
            predictor.encoder.collate([chunk[index] for index in batch])


def soak(case: Case, calls: int, threads: int) -> dict[str, float]:
    """Resident memory while threads share one Predictor."""
    predictor = Predictor(case.folder / "bundle", device="cpu", threads=1)

    def work(worker: int, count: int) -> None:
        for index in range(worker, count, threads):
            item = case.test.items[index % len(case.test)]
            predictor.predict(words=[item.words], **{name: [rows] for name, rows in item.features.items()})

    resident = []
    with ThreadPoolExecutor(threads) as pool:
        for count in (calls // 10, calls - calls // 10):
            list(pool.map(work, range(threads), [count] * threads))
            resident.append(megabytes("VmRSS"))
    return {"calls": calls, "growth_after_a_tenth_mb": resident[1] - resident[0]}


def matrix_share(case: Case, utterances_per_second: float, threads: int) -> dict[str, float]:
    """Our multiply-adds in linear layers, as a share of what one large int8 product reaches on every core."""
    size, op = 1024, Builder()
    ones = torch.ones(size)
    result = Int8Linear(torch.ones(size, size, dtype=torch.int8), ones, ones, None, 128, None).emit(op, "x", rank=2)
    tensors = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in ("x", result)]
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_model(
        helper.make_graph(op.nodes, "peak", *tensors, op.constants), opset_imports=opsets, ir_version=IR_VERSION
    )
    session, inputs, repeats = open_session(graph.SerializeToString(), 1), {"x": np.ones((256, size), np.float32)}, 200
    with ThreadPoolExecutor(threads) as pool:
        seconds = min(
            seconds_of(lambda: list(pool.map(lambda _: session.run(None, inputs), range(repeats)))) for _ in range(3)
        )
    peak = repeats * 256 * size * size / seconds

    model, counted = case.run.trained_model(), []
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.register_forward_hook(lambda layer, _, output: counted.append(output.numel() * layer.in_features))
    # The count is linear in the length, so two utterances give it for the mean length.
    items, counts = case.run.encoder.encode(case.test), []
    ends = [min(items, key=len), max(items, key=len)]
    for item in ends:
        score_encoded(model, case.run.encoder, [item])
        counts.append(sum(counted))
        counted.clear()
    per_utterance = float(np.interp(np.mean([len(item) for item in items]), [len(item) for item in ends], counts))
    return {"peak_tmacs": peak / 1e12, "share": per_utterance * utterances_per_second / peak}


def other_languages(case: Case, threads: int) -> dict[str, float]:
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
    logging.getLogger("msa_runtime.screening").setLevel(logging.ERROR)  # some vectors have missing values on purpose
    python, cpp = [], []
    for _ in range(3):
        python.append(
            1000 * np.median([seconds_of(lambda given=given: predictor.predict(**given)) for given in requests * 10])
        )
        if _CPP_TIMER.exists():
            cpp.append(float(subprocess.check_output([_CPP_TIMER, "latency", bundle, str(threads)])))
    latencies = {"Python": float(np.median(python))} | ({"C++": float(np.median(cpp))} if cpp else {})
    if (_WEB / "dist").exists():
        latencies["browser"] = float(subprocess.check_output(["node", "test/latency.mjs", bundle], cwd=_WEB))
    return latencies
