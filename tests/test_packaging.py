"""The package as users install it, in a new environment outside the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from msa_runtime import read
from recordings import samples_of, write_recording
from support import SPEECH, WORDS_ONLY, as_options, quick

ROOT = Path(__file__).parents[1]


class Environment:
    def __init__(self, folder, wheel):
        self.folder, self.wheel = folder, wheel
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "env"], check=True)

    def pip(self, *requirements):
        command = [sys.executable, "-m", "pip", "--python", self.folder / "env", "install", "--no-compile"]
        done = subprocess.run([*command, *requirements], capture_output=True, text=True, env=outside())
        assert done.returncode == 0, done.stderr

    def install(self, *extras):
        self.pip(f"{self.wheel}[{','.join(extras)}]")

    def run(self, program, *arguments):
        command = [self.folder / "env/bin" / program, *arguments]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, env=outside())

    def predict(self, path, bundle, *options):
        done = self.run("msa-run", "predict", path, "--bundle", bundle, "--format", "jsonl", *options)
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]


def outside():
    return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT], check=True, capture_output=True
    )
    return next(folder.glob("*.whl"))


def test_cpu_tables_and_media_each_do_their_job_without_torch(wheel, bundle, predictor, front_end, tmp_path):
    environment = Environment(tmp_path, wheel)
    frame = pd.DataFrame({"Review": ["the café was good", "the soup was bad"]})
    frame.to_csv(tmp_path / "a.csv", encoding="cp1252")
    frame.to_excel(tmp_path / "a.xlsx")
    frame.to_parquet(tmp_path / "a.parquet")
    expected = pytest.approx(predictor.predict(text=frame["Review"], without=["audio", "visual"]).tolist(), abs=0.05)

    def scores(name, *options):
        return [record["score"] for record in environment.predict(name, bundle, *WORDS_ONLY, *options)]

    environment.install("cpu")
    for precision in ("int8", "fp16", "fp32"):
        assert scores("a.csv", "--precision", precision, "--report", "page.html") == expected
    assert "pip install '.[tables]'" in environment.run("msa-run", "inspect", "a.xlsx").stderr
    assert "pip install '.[train,cpu]'" in environment.run("msa-export", "run", "--out", "bundle").stderr

    environment.install("cpu", "media")
    write_recording(tmp_path / "a.mp4", samples_of(SPEECH), [np.full((64, 64, 3), 128, np.uint8)] * 20)
    heard = read(tmp_path / "a.mp4")
    done = environment.run("msa-run", "extract", "a.mp4", "-o", "a.npz")
    assert done.returncode == 0, done.stderr
    assert [item.text for item in read(tmp_path / "a.npz")] == [item.text for item in heard] != []
    said = " ".join(item.text for item in heard)
    (tmp_path / "a.srt").write_text(
        f"1\n00:00:00,000 --> 00:00:{int(heard.items[-1].times[-1, 1]) + 1:02},000\nANN: {said}\n"
    )
    assert environment.predict("a.mp4", bundle, *WORDS_ONLY)[0]["speaker"] == "ANN"

    environment.install("cpu", "tables")
    assert scores("a.xlsx") == scores("a.parquet") == expected
    assert environment.run("python", "-c", "import torch").returncode != 0


@pytest.mark.slow
def test_train_trains_exports_and_prepares_a_front_end(wheel, sample_file, backbone, tmp_path, monkeypatch):
    environment = Environment(tmp_path, wheel)
    environment.install("cpu", "train", "media")
    monkeypatch.setenv("MSA_FRONT_END", str(tmp_path / "front-end"))
    options = ["--data", sample_file, *as_options(quick(backbone))]
    for command in (
        ["msa-train", "fit", "--model", "tmmda", "--out", "run", *options],
        ["msa-train", "study", "tsne", "--seeds", "1", "--out", "study", *options],
        ["msa-export", "run", "--out", "bundle", "--front-end"],
    ):
        done = environment.run(*command)
        assert done.returncode == 0, done.stderr
    for precision in ("int8", "fp16", "fp32"):
        assert len(environment.predict(sample_file, "bundle", "--precision", precision)) == 600
    assert environment.predict(SPEECH, "bundle", *WORDS_ONLY)[0]["text"]


@pytest.mark.slow
def test_it_installs_from_git(bundle, tmp_path):
    environment = Environment(tmp_path, None)
    environment.pip(f"msa-onnx[cpu] @ git+file://localhost{ROOT}")
    assert len(environment.predict(bundle / "example.npz", bundle)) == 4


@pytest.mark.skipif(sys.platform != "linux" or torch.cuda.is_available(), reason="this is for Linux with no GPU")
@pytest.mark.slow
def test_the_real_gpu_package_on_a_machine_without_a_gpu(wheel, bundle, tmp_path):
    environment = Environment(tmp_path, wheel)
    environment.pip(wheel, "onnxruntime-gpu")  # without CUDA's libraries
    predict = ["msa-run", "predict", bundle / "example.npz", "--bundle", bundle]

    automatic, demanded = environment.run(*predict), environment.run(*predict, "--device", "cuda")
    assert (automatic.returncode, len(automatic.stdout.splitlines())) == (0, 5), automatic.stdout + automatic.stderr
    assert "model.int8.onnx, on cpu" in automatic.stderr
    assert (demanded.returncode, demanded.stdout) == (1, "")
    assert "Error: CUDA cannot be used" in demanded.stderr

    environment.pip("onnxruntime")
    assert "both installed" in environment.run(*predict).stderr
