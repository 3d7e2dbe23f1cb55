import shutil
from pathlib import Path

import pytest

from msa_export.make_export import data_files, run_name
from msa_export.make_export import main as make_export
from msa_runtime.cli import main as msa_run
from support import refusal, succeeds


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MSA_BUNDLE", raising=False)


def test_the_example_follows_the_newest_bundle_and_a_users_file_is_kept(backbone, sample, tmp_path):
    first = succeeds(make_export, "--model", "audio", "--backbone", backbone)
    assert "synthetic" in first.stdout
    assert "msa-run predict features.npz" in first.stdout
    assert Path("bundles/latest").resolve().name == "audio-sample-edge-bert"
    succeeds(msa_run, "predict", "features.npz")

    succeeds(make_export, "--model", "visual", "--backbone", backbone, "--name", "face", "--data", "sample")
    assert "bundles/face" in succeeds(msa_run, "predict", "features.npz").stderr

    Path("features.npz").write_bytes(b"mine")
    again = succeeds(make_export, "--model", "audio")
    assert "Epoch" not in again.stderr
    assert Path("bundles/latest").resolve().name == "audio-sample-edge-bert"
    assert Path("features.npz").read_bytes() == b"mine"
    assert "msa-run predict bundles/latest/example.npz" in again.stdout


def test_files_with_one_name_get_different_runs():
    names = [run_name("gfmam", [Path(folder, "label.csv")], "edge", "") for folder in ("mosi", "mosei")]
    assert names == ["gfmam-mosi-label-edge", "gfmam-mosei-label-edge"]


def test_data_is_one_path_with_spaces_or_several(sample_file):
    shutil.copy(sample_file, "my data.npz")
    assert data_files("my data.npz") == [Path("my data.npz")]
    assert data_files("a.npz b.csv") == [Path("a.npz"), Path("b.csv")]


@pytest.mark.parametrize("name", ["latest", "../outside"])
def test_a_name_that_cannot_be_a_bundles_is_refused(name):
    assert "cannot name a bundle" in refusal(make_export, "--model", "gfmam", "--name", name)
