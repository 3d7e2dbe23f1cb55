import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from msa_export.device.reference import drawn_face
from msa_export.export import export
from msa_runtime.media import decode
from msa_runtime.media.request import FeatureRequest
from msa_runtime.media.sessions import Sessions
from msa_train.training.fit import fit
from support import SPEECH, quick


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


@pytest.fixture(scope="session")
def for_a_device(sample, backbone, prepared_front_end, tmp_path_factory):
    """Exports a tiny model that reads the real voice and face graphs. Both move its scores a long way."""
    folder, rng = tmp_path_factory.mktemp("device"), np.random.default_rng(0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MSA_FRONT_END", str(prepared_front_end))
        sessions = Sessions(FeatureRequest())
        speech = np.concatenate(list(decode.sound(SPEECH)))
        voices = [sessions.voice_encoder.row(speech[span]) for span in (slice(76_000), slice(8_000, 14_000))]
        # Upright and upside down. Two likelier faces lie so close that the model would magnify int8's rounding.
        faces = [sessions.face_encoder.row(drawn_face(112, smile=1)[::step])[None] for step in (1, -1)]

    def with_moods(item):
        features, label = {}, item.label / 5
        for name, (glad, cross) in {"audio": voices, "visual": faces}.items():
            if rng.random() < 0.8:
                mood = rng.uniform(-1.5, 1.5)
                spread = (glad - cross) / 2 * mood + 0.3 * (glad - cross).std() * rng.normal(size=glad.shape)
                features[name], label = ((glad + cross) / 2 + spread).astype(np.float32), label + 0.8 * mood
        return replace(item, features=features, label=label)

    widths = {"audio": voices[0].shape[1], "visual": faces[0].shape[1]}
    data = replace(sample, items=list(map(with_moods, sample)), widths=widths, feature_sets=sessions.feature_sets)
    run = fit("gfmam", [data], folder / "run", overrides=quick(backbone, epochs=15))

    def exported(name, **options):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("MSA_FRONT_END", str(prepared_front_end))
            return export(run, folder / name, **options).folder

    return exported


@pytest.fixture(scope="session")
def device_bundles(for_a_device):
    return {target: for_a_device(target, target=target) for target in ("mobile", "web")}


@pytest.fixture(scope="session")
def listening_bundle(for_a_device):
    return for_a_device("listening", target="web", recogniser=True)
