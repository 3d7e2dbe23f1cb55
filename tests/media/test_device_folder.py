"""What `msa-export --target` puts beside the model. tests/apps/ runs such folders in each language."""

import json

import numpy as np
import onnx
import pytest
from msgspec.structs import replace
from onnx import TensorProto, helper, numpy_helper
from tiny_models import dinov2, save_wav2vec2

from msa_export.cli import main as msa_export
from msa_export.device.front_end import write_front_end
from msa_export.device.recogniser import add_decoding
from msa_export.front_end.prepare import prepare_front_end
from msa_export.graph.lower import tuned_model
from msa_export.publish import replacing_bundle
from msa_runtime.bundle import Bundle
from msa_runtime.engines.session import open_session
from msa_runtime.errors import MsaError
from msa_runtime.media import clarity, ctc
from msa_runtime.media.front_end import Framing, FrontEnd
from msa_runtime.media.recipe import USUAL, FaceRecipe, VoiceRecipe
from msa_runtime.media.request import FeatureRequest
from msa_runtime.spec import FeatureSpec, InputSpec, TextSpec
from support import refusal, succeeds

ALPHABET = ctc.Alphabet(["▁the", "▁", "a", "ü", "ing", "▁好", ""], blank=6)
NOISE = np.random.default_rng(0).normal(0, 0.1, 16_000).astype(np.float32)


def reading(**recipes):
    features = {
        name: FeatureSpec(1, recipe.feature_set, "training", [0], [1], per_utterance=recipe.is_per_utterance)
        for name, recipe in recipes.items()
    }
    return InputSpec(TextSpec("any", 9, 9, 0, 1, 2), features)


def text_of(session, samples):
    return session.run(None, {"waveform": samples})[0].tobytes().decode()


def always_hearing(log_probabilities):
    nodes = [helper.make_node("Identity", ["heard"], ["pieces"])]
    inputs = [helper.make_tensor_value_info("waveform", TensorProto.FLOAT, ["samples"])]
    outputs = [helper.make_tensor_value_info("pieces", TensorProto.FLOAT, None)]
    heard = numpy_helper.from_array(log_probabilities, "heard")
    model = tuned_model(helper.make_graph(nodes, "heard", inputs, outputs, [heard]))
    add_decoding(model, ALPHABET, Framing(1280))
    return open_session(model.SerializeToString(), 1)


def test_the_recognisers_graph_reads_and_judges_a_phrase_as_python_does():
    rng, were_sure = np.random.default_rng(0), []
    for boldness in np.linspace(1, 5, 40):
        logits = boldness * rng.normal(size=(12, 7)).repeat(rng.integers(1, 3, 12), axis=0)
        rows = (logits - np.log(np.exp(logits).sum(1, keepdims=True))).astype(np.float32)
        sure, _ = clarity.sure_and_guessed(ctc.recognise(rows, ALPHABET), frame_seconds=0.001)
        session = always_hearing(rows)
        assert text_of(session, NOISE).split() == [word.text for word in sure]
        assert text_of(session, NOISE * 1e-4) == text_of(session, NOISE[:639]) == ""
        were_sure.append(bool(sure))
    assert 10 < sum(were_sure) < 30


def test_a_wav2vec2_recogniser_hears_with_its_lead_in(tmp_path, monkeypatch):
    monkeypatch.setenv("MSA_FRONT_END", str(tmp_path / "front-end"))
    monkeypatch.setattr("msa_export.device.recogniser._LEAST_SURENESS", 0)  # its weights are random
    prepare_front_end(FeatureRequest([]), speech=save_wav2vec2(tmp_path / "model", large=False))
    written = write_front_end(reading(), tmp_path, in_ort_format=True, with_recogniser=True).recogniser
    onnx.checker.check_model(tmp_path / written.file)
    part, session = FrontEnd.open().in_use("speech"), open_session(tmp_path / written.file, 1)
    (rows,) = part.session(1).run(None, {"waveform": np.pad(NOISE, (5 * 320, 80))})
    assert text_of(session, NOISE).split() == [word.text for word in ctc.recognise(rows, part.alphabet)] != []
    assert text_of(session, NOISE[:1]) == ""


def test_a_row_for_each_word_is_explained_and_the_other_graph_still_comes(front_end, tmp_path, caplog):
    written = write_front_end(reading(audio=VoiceRecipe(), visual=USUAL["visual"]), tmp_path, False, False)
    assert [path.name for path in tmp_path.iterdir()] == [written.face.file]
    assert "it reads a row for each word" in written.cannot["audio"]
    assert written.cannot["audio"] in caplog.text


def test_only_the_part_that_is_needed_is_prepared(tmp_path, monkeypatch):
    monkeypatch.setenv("MSA_FRONT_END", str(tmp_path / "front-end"))
    dinov2().save_pretrained(tmp_path / "model")
    recipe = FaceRecipe(str(tmp_path / "model"), weights="", rows="utterance", crop=56)
    face = write_front_end(reading(visual=recipe), tmp_path, in_ort_format=True, with_recogniser=False).face
    assert [part.kind for part in FrontEnd.open().parts] == ["visual"]
    crop = np.zeros((face.crop, face.crop, 3), np.float32)
    assert open_session(tmp_path / face.file, 1).run(None, {"face": crop})[0].shape == (24,)


def test_features_that_cannot_be_prepared_are_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("MSA_FRONT_END", str(tmp_path / "front-end"))
    (tmp_path / "empty").mkdir()
    recipe = replace(USUAL["audio"], model=str(tmp_path / "empty"), weights="whisper@0")
    with pytest.raises(MsaError, match=r"(?s)lacks the audio graph.*set MSA_FRONT_END"):
        write_front_end(reading(audio=recipe), tmp_path, False, False)


def test_foreign_features_need_no_front_end(run, tmp_path, monkeypatch):
    monkeypatch.setenv("MSA_FRONT_END", str(tmp_path / "front-end"))
    result = succeeds(msa_export, run.folder, "--out", tmp_path / "web", "--target", "web")
    assert "they come from synthetic" in result.stderr
    manifest = Bundle.open(tmp_path / "web").manifest
    assert ([graph.file for graph in manifest.graphs], manifest.format_version) == (["model.int8.onnx"], 1)
    assert list(manifest.front_end.cannot) == ["audio", "visual"]
    assert "media" not in json.loads((tmp_path / "web/reference.json").read_bytes())
    assert not (tmp_path / "front-end").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--recogniser"], "Add --target"), (["--target", "web", "--precision", "fp16"], "int8 or fp32 graph only")],
)
def test_options_that_do_not_go_together(options, message, run, tmp_path):
    assert message in refusal(msa_export, run.folder, "--out", tmp_path / "out", *options)


def test_a_devices_folder_is_replaced_unless_it_holds_a_users_recording(tmp_path):
    def replace_with_graphs():
        with replacing_bundle(tmp_path / "out") as draft:
            for name in ("manifest.json", "voice.ort", "face.onnx", "recogniser.weights", "reference.rgb"):
                (draft / name).touch()

    replace_with_graphs()
    replace_with_graphs()
    (tmp_path / "out/reference.wav").write_bytes(b"RIFF")
    with pytest.raises(MsaError, match=r"reference\.wav"):
        replace_with_graphs()
