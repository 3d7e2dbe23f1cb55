import os
from pathlib import Path

import pytest

from msa_export.export import export
from msa_train.training.fit import fit
from support import quick


@pytest.fixture(scope="session")
def app_bundles(sample, backbones, tmp_path_factory):
    """Two layers of the default backbone keep emulation quick. MSA_TEST_BUNDLES=FOLDER:FOLDER adds your own bundles."""
    folder = tmp_path_factory.mktemp("apps")
    small = {"layers": 2, "epochs": 2, "learning_rate": 5e-4, "new_rate": 2e-3}
    runs = {model: fit(model, [sample], folder / "runs" / model, overrides=small) for model in ("gfmam", "tmmda")}
    # One of its files has no face, so the face is optional.
    halves = [sample.with_items(sample.items[::2]), sample.with_items(sample.items[1::2]).without(["visual"])]
    runs["roberta"] = fit("gfmam", halves, folder / "runs/roberta", overrides=quick(backbones["roberta"]))
    bundles = {name: export(run, folder / name, ["int8", "fp32"]).folder for name, run in runs.items()}
    bundles["mobile"] = export(runs["gfmam"], folder / "mobile", target="mobile").folder
    return bundles | {path: Path(path) for path in os.environ.get("MSA_TEST_BUNDLES", "").split(os.pathsep) if path}
