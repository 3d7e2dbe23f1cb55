import os
import pickle
import subprocess
import sys
from pathlib import Path
from threading import Thread

import pytest
from huggingface_hub import constants

from hub_stand_in import Hub
from msa_runtime import MsaError, Predictor, read
from msa_runtime.bundle import Bundle
from msa_runtime.cli import main as msa_run
from support import refusal, succeeds

ADDRESS = "hf://someone/reviews"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The hub's client reads its environment once, on import, so this process is redirected by its constants."""
    with Hub() as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        yield server
        server.shutdown()


@pytest.fixture
def files(hub, bundle):
    files = {path.name: path.read_bytes() for path in bundle.iterdir()}
    hub.commit("someone/reviews", files)
    return files


def test_an_uploaded_bundle_scores_the_same_and_only_its_needed_graph_is_fetched(hub, bundle, tmp_path):
    switches = [f"HF_HUB_DISABLE_{what}" for what in ("UPDATE_CHECK", "TELEMETRY", "XET")]
    environment = {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path), "HF_TOKEN": "made-up"}
    upload = [Path(sys.executable).with_name("hf"), "upload", "someone/reviews", bundle]
    subprocess.run(upload, env=os.environ | environment | dict.fromkeys(switches, "1"), check=True)

    predict = ["predict", bundle / "example.npz", "--device", "cpu", "--bundle"]
    assert succeeds(msa_run, *predict, ADDRESS).stdout == succeeds(msa_run, *predict, bundle).stdout
    assert hub.sent == ["manifest.json", "tokenizer.json", "model.int8.onnx"]


def test_inspect_fetches_the_manifest_alone(hub, files):
    assert "model.fp16.onnx" in succeeds(msa_run, "inspect", ADDRESS).stdout
    assert hub.sent == ["manifest.json"]


def test_a_later_upload_changes_neither_an_open_bundle_nor_a_named_revision(hub, files, bundle, predictor):
    opened, first, example = (
        Predictor(ADDRESS, device="cpu"),
        hub.newest["someone/reviews"],
        read(bundle / "example.npz"),
    )
    hub.commit("someone/reviews", {"README.md": b"Gone."})
    assert opened.bundle.checked_file("model.fp32.onnx").read_bytes() == files["model.fp32.onnx"]
    for same in (pickle.loads(pickle.dumps(opened)), Predictor(f"{ADDRESS}@{first}", device="cpu")):
        assert same.score(example).tolist() == predictor.score(example).tolist()
    with pytest.raises(MsaError, match=r"manifest\.json .* no such file"):
        Bundle.open(ADDRESS)


def test_a_bundle_that_was_used_opens_without_the_hub(hub, files, monkeypatch):
    graph = Predictor(ADDRESS, device="cpu").graph
    hub.shutdown()
    hub.server_close()
    monkeypatch.setenv("MSA_BUNDLE", ADDRESS)
    assert Predictor(device="cpu").graph == graph
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)  # or the client would try again for half a minute
    with pytest.raises(MsaError, match="cannot be reached"):
        Predictor(device="cpu", precision="fp32")


def test_a_graph_that_is_not_the_manifests_is_refused(files):
    files["model.int8.onnx"] = files["model.fp32.onnx"]
    with pytest.raises(MsaError, match="does not match its hash"):
        Predictor(ADDRESS, device="cpu")


@pytest.mark.parametrize(
    ("address", "message"),
    [("hf://reviews", "hf://OWNER/NAME"), ("hf://no/such", "hf auth login"), (f"{ADDRESS}@v9", "name and revision")],
)
def test_a_wrong_address_gets_a_message(files, address, message):
    assert message in refusal(msa_run, "inspect", address)


def test_a_local_bundle_never_loads_the_hubs_client(bundle):
    code = "import sys, msa_runtime.cli; msa_runtime.Predictor(sys.argv[1]); sys.exit('huggingface_hub' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, bundle], check=True)
