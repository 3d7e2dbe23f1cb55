"""Real parts, kept small: backbones of the real architectures with two narrow layers, and the built-in sample."""

import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from msa_export.cli import main as msa_export
from msa_export.export import export
from msa_export.make_export import main as make_export
from msa_runtime import Predictor, read
from msa_runtime.data.readers.npz_writer import write_npz
from msa_train.data.sample import synthetic_sample
from msa_train.training.fit import fit
from support import quick, save_tiny_backbone, succeeds

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("MSA_TEST_DATA", Path(__file__).parents[2] / "shared/data"))
    if not folder.is_dir():
        pytest.skip(f"the real data is not at {folder}; set MSA_TEST_DATA")
    return folder.resolve()


@pytest.fixture(scope="session")
def sample():
    return synthetic_sample()


@pytest.fixture(scope="session")
def sample_file(sample, tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "sample.npz"
    write_npz(sample, path)
    return path


@pytest.fixture(scope="session")
def backbones(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backbones")
    return {family: save_tiny_backbone(family, folder / family) for family in ("bert", "roberta", "distilbert")}


@pytest.fixture(scope="session")
def backbone(backbones):
    return backbones["bert"]


@pytest.fixture(scope="session")
def run(sample, backbone, tmp_path_factory):
    return fit("gfmam", [sample], tmp_path_factory.mktemp("run"), overrides=quick(backbone, epochs=25))


@pytest.fixture(scope="session")
def bundle(run, tmp_path_factory):
    return export(run, tmp_path_factory.mktemp("bundle")).folder


@pytest.fixture
def bundle_copy(bundle, tmp_path):
    return Path(shutil.copytree(bundle, tmp_path / "copy"))


@pytest.fixture(scope="session")
def predictor(bundle):
    return Predictor(bundle, device="cpu")


@pytest.fixture(scope="session")
def aligned(real_data):
    return read(real_data / "mosi/aligned.npz")


@pytest.fixture(scope="session")
def real_bundle(aligned, tmp_path_factory):
    """The default backbone from the hub, trained on real words, voice and face."""
    trained = fit("gfmam", [aligned], tmp_path_factory.mktemp("real-run"), overrides={"epochs": 4, "batch_size": 16})
    return export(trained, tmp_path_factory.mktemp("real-bundle"), ["int8", "fp32"]).folder


@pytest.fixture(scope="session")
def prepared_front_end(tmp_path_factory):
    """Preparing takes minutes, so MSA_TEST_FRONT_END may name a folder that is prepared already."""
    if prepared := os.environ.get("MSA_TEST_FRONT_END"):
        return Path(prepared)
    folder = tmp_path_factory.mktemp("front-end")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MSA_FRONT_END", str(folder))
        succeeds(msa_export, "--front-end")
    return folder


@pytest.fixture
def front_end(prepared_front_end, tmp_path_factory, monkeypatch):
    """The default front end, and an empty cache."""
    monkeypatch.setenv("MSA_FRONT_END", str(prepared_front_end))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    return prepared_front_end


@pytest.fixture(scope="session")
def starter_home(run, tmp_path_factory):
    """A folder in which `make export` has run, after a run on the synthetic sample."""
    home = tmp_path_factory.mktemp("home")
    shutil.copytree(run.folder, home / "runs/gfmam-sample-edge")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        patch.setenv("XDG_CACHE_HOME", str(home / "cache"))
        patch.setenv("MSA_FRONT_END", str(home / "front-end"))
        assert "Epoch" not in succeeds(make_export, "--model", "gfmam").stderr
    return home
