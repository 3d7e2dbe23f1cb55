"""Forks, signals, full disks, scarce memory and the home folder."""

import multiprocessing
import os
import pickle
import resource
import subprocess
import sys
import time
import tracemalloc
import zipfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from msa_runtime import MsaError, Predictor, Utterance, Utterances, read
from msa_runtime.data.readers.npz_writer import write_npz
from msa_runtime.engines.cpu import CpuEngine
from support import WORDS_ONLY, as_options, quick

PROGRAMS = Path(sys.executable).parent
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's limits on a process")


def run_limited(limit, amount, *command):
    # One thread each, since every thread's stack and heap count against a limit on memory.
    threads = {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
    return subprocess.run(
        command,
        capture_output=True,
        text=True,
        env=os.environ | threads,
        preexec_fn=lambda: resource.setrlimit(limit, (amount, amount)),
    )


def test_a_predictor_works_in_a_forked_child_which_then_exits(bundle, sample_file):
    script = f"""
import os, signal, sys
from msa_runtime import Predictor, read
predictor, large = Predictor("{bundle}", device="cpu", threads=2), read("{sample_file}")
calls = [large, large.with_items(large.items[:1])]
before = [predictor.score(call).tolist() for call in calls]
if os.fork() == 0:
    signal.alarm(60)
    sys.exit(0 if [predictor.score(call).tolist() for call in calls] == before else 3)
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_predictor_is_pickled_to_another_process(predictor, sample):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        np.testing.assert_array_equal(pool.submit(predictor.score, sample).result(), predictor.score(sample))


def test_a_pickled_predictor_never_opens_as_another_model(bundle_copy):
    pickled = pickle.dumps(predictor := Predictor(bundle_copy, device="cpu"))
    manifest, other = bundle_copy / "manifest.json", predictor.bundle.graph("fp32")
    (bundle_copy / other.file).replace(bundle_copy / predictor.graph.file)
    manifest.write_text(manifest.read_text().replace(predictor.graph.sha256, other.sha256))
    with pytest.raises(MsaError, match="has changed since"):
        pickle.loads(pickled)


def test_a_warm_predictor_needs_its_files_no_more_and_a_closed_one_says_so(bundle_copy, predictor, sample):
    with Predictor(bundle_copy, device="cpu", threads=2) as warm:
        warm.warm_up()
        assert sorted(warm._engine._sessions) == [1, 2]
        (bundle_copy / "model.int8.onnx").unlink()
        np.testing.assert_array_equal(warm.score(sample), predictor.score(sample))
    with pytest.raises(MsaError, match="closed"):
        warm.score(sample)


@pytest.mark.parametrize("module", ["msa_runtime", "msa_export.export", "msa_train.run"])
def test_telemetry_is_off_before_onnx_runtime_is_imported(module, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    script = f"""
import os, sys
def check(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
sys.addaudithook(check)
import {module}, onnxruntime
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_users_choice_about_telemetry_stands(monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    script = "import os, msa_runtime; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "0\n"


def test_predict_leaves_nothing_in_the_home_folder(bundle, tmp_path):
    command = [PROGRAMS / "msa-run", "predict", bundle / "example.npz", "--bundle", bundle]
    subprocess.run(command, env={"HOME": str(tmp_path), "PYTHONPATH": os.environ.get("PYTHONPATH", "")}, check=True)
    assert list(tmp_path.iterdir()) == []


def test_a_terminated_export_leaves_nothing(run, tmp_path):
    with subprocess.Popen([PROGRAMS / "msa-export", run.folder, "--out", tmp_path / "bundle"]) as process:
        while process.poll() is None and not list(tmp_path.glob(".*/draft/*")):
            time.sleep(0.01)
        process.terminate()
    assert (process.returncode, list(tmp_path.iterdir())) == (143, [])


@linux_only
def test_a_full_disk_in_training_gets_a_message(sample_file, backbone, tmp_path):
    options = ["--data", sample_file, "--out", tmp_path, *as_options(quick(backbone, epochs=2, train_share=0.1))]
    done = run_limited(resource.RLIMIT_FSIZE, 500_000, PROGRAMS / "msa-train", "fit", "--model", "text", *options)
    assert "Traceback" not in done.stderr
    assert "checkpoint.pt. Is the disk full?" in done.stderr
    assert not list(tmp_path.glob(".draft*"))


@linux_only
def test_a_file_that_unpacks_past_the_memory_gets_a_message(tmp_path):
    with (
        zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("audio.npy", "w") as member,
    ):
        np.lib.format.write_array_header_1_0(member, {"descr": "<f4", "fortran_order": False, "shape": (600, 250_000)})
        member.writelines([bytes(10**6)] * 600)
    done = run_limited(resource.RLIMIT_AS, 500 * 10**6, PROGRAMS / "msa-run", "inspect", tmp_path / "a.npz")
    assert done.stderr.startswith("Error:")
    assert "unpacks to 0.6 GB" in done.stderr


@linux_only
def test_a_huge_line_with_no_spaces_is_refused_in_little_memory(bundle, tmp_path):
    (tmp_path / "a.txt").write_text("ab" * 10_000_000)
    command = [PROGRAMS / "msa-run", "predict", tmp_path / "a.txt", "--bundle", bundle, *WORDS_ONLY]
    assert "the limit is 131,072" in run_limited(resource.RLIMIT_AS, 10**9, *command).stderr


def test_one_long_word_or_utterance_does_not_swell_a_converted_file(tmp_path):
    items = [Utterance(f"u{n}", ["so", "good"], {"audio": np.full((2, 40), n, np.float32)}) for n in range(4000)]
    items.append(Utterance("x" * 50_000, ["y" * 300] * 500, {"audio": np.ones((500, 40), np.float32)}))
    tracemalloc.start()
    write_npz(Utterances(items, "test", {"audio": 40}), tmp_path / "a.npz")
    found = read(tmp_path / "a.npz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    assert [(item.id, item.words) for item in found] == [(item.id, item.words) for item in items]
    assert all(np.array_equal(a.features["audio"], b.features["audio"]) for a, b in zip(found, items, strict=True))


def test_an_over_long_last_row_is_refused_before_any_is_scored(predictor, sample, monkeypatch):
    monkeypatch.delattr(CpuEngine, "run")
    last = replace(sample.items[0], id="last", words=["good"] * 200, features={})
    with pytest.raises(MsaError, match="Utterance last"):
        predictor.score(sample.with_items([*sample.items * 15, last]))
