"""Measurements of our own commands, that have no peer: start-up, scaling and a soak."""

import tempfile
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.cases import Case
from benchmarks.processes import megabytes, msa_run, seconds_of
from msa_runtime import Predictor, Utterances, read
from msa_runtime.data.batching import Batches
from msa_runtime.data.readers.npz_writer import write_npz
from msa_runtime.engines.cpu import CpuEngine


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
        for _ in Batches(predictor.encoder, chunk, CpuEngine.batch_tokens):
            pass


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
