"""The front end's graphs, against the models that they come from."""

import numpy as np
import onnx
import pytest
import tiny_models
import torch
import transformers

from msa_export.front_end.face import Face
from msa_export.front_end.speech import load_speech_model
from msa_export.front_end.voice import Voice
from msa_export.int8.rounding import can_saturate
from msa_runtime.engines.session import open_session
from msa_runtime.errors import MsaError
from msa_runtime.media.front_end import FrontEnd
from msa_runtime.media.recipe import FaceRecipe, VoiceRecipe


def noise(length):
    """It swells, so that no two frames are alike."""
    return (np.random.default_rng(0).normal(size=length) * np.linspace(0.01, 0.3, length)).astype(np.float32)


@pytest.fixture(scope="module")
def parakeet(tmp_path_factory):
    return load_speech_model(tiny_models.save_parakeet(tmp_path_factory.mktemp("parakeet")), "tiny")


@torch.no_grad()
def by_hugging_face(model, extractor, samples):
    return model.source(**extractor(samples, sampling_rate=16_000, return_tensors="pt")).logits[0].log_softmax(-1)


def test_parakeets_graph_equals_hugging_faces_model_at_any_length(parakeet):
    """Layers this narrow stay in float."""
    session = open_session(parakeet.graph().SerializeToString(), 1)
    for length in (640, 1280, 1439, 1440, 16_000, 54_321):
        found = session.run(None, {"waveform": noise(length)})[0]
        assert len(found) == -(-(length // 160) // 8)
        expected = by_hugging_face(parakeet, transformers.ParakeetFeatureExtractor(), noise(length))
        np.testing.assert_allclose(found, expected[: len(found)], atol=2e-3)  # its last frame may be padding
        np.testing.assert_allclose(found, parakeet.in_pytorch(noise(length)), atol=2e-3)
    assert parakeet.framing.samples == 1280
    assert parakeet.alphabet.pieces[parakeet.alphabet.blank] == parakeet.alphabet.pieces[0] == ""


def test_a_graph_that_hears_something_else_is_refused(parakeet):
    graph = parakeet.graph()
    assert "100%" in parakeet.check(open_session(graph.SerializeToString(), 1))
    head = next(
        tensor for tensor in graph.graph.initializer if tensor.name.startswith("head") and len(tensor.dims) == 2
    )
    head.raw_data = onnx.numpy_helper.to_array(head)[::-1].tobytes()
    with pytest.raises(MsaError, match="where PyTorch hears"):
        parakeet.check(open_session(graph.SerializeToString(), 1))


@pytest.mark.parametrize("large", [False, True])
def test_wav2vec2s_graph_equals_hugging_faces_model(large, tmp_path):
    model = load_speech_model(tiny_models.save_wav2vec2(tmp_path, large), "tiny")
    session = open_session(model.graph().SerializeToString(), 1)
    for length in (720, 6479, 6480, 6800, 14_000):  # two frames, around the end of a tile, and three tiles
        found = session.run(None, {"waveform": noise(length)})[0]
        expected = by_hugging_face(model, transformers.Wav2Vec2FeatureExtractor(), noise(length))
        np.testing.assert_allclose(found, expected, atol=2e-3)
        assert len(found) == (length - model.framing.overhang) // model.framing.samples
    assert "100%" in model.check(session)
    assert model.alphabet.blank == (32 if large else 0)
    assert sorted(filter(None, model.alphabet.pieces)) == sorted(tiny_models.LETTERS + "▁")


def test_a_speech_model_of_another_kind_is_refused(tmp_path):
    with pytest.raises(MsaError, match="with adapters"):
        load_speech_model(tiny_models.save_wav2vec2(tmp_path, large=True, adapter_attn_dim=4), "tiny")


def test_the_recogniser_is_int8_and_cannot_saturate(front_end):
    graph = onnx.load(front_end / FrontEnd.open().in_use("speech").graph, load_external_data=False).graph
    constants = {constant.name: constant for constant in graph.initializer}
    products = [constants[node.input[1]] for node in graph.node if node.op_type == "DynamicQuantizeMatMul"]
    assert sum(np.prod(weights.dims) for weights in products) > 600e6
    for weights in products[::7]:  # a layer has twelve, so this meets every kind
        assert not can_saturate(onnx.numpy_helper.to_array(weights, str(front_end)))


@torch.no_grad()
@pytest.mark.parametrize(("recipe", "layer"), [(VoiceRecipe(), 2), (VoiceRecipe(layer=3, loudness=0.2), 3)])
def test_the_voice_model_equals_whispers_lower_layers(recipe, layer):
    encoder = tiny_models.whisper().encoder
    waveform = torch.tensor(noise(32_000)) + 0.1 * torch.sin(torch.arange(32_000) / 6)
    levelled = recipe.loudness * (waveform - waveform.mean()) / waveform.std()
    spectrogram = transformers.WhisperFeatureExtractor(chunk_length=2)(
        levelled.numpy(), sampling_rate=16_000, return_tensors="pt"
    )
    expected = encoder(spectrogram.input_features, output_hidden_states=True).hidden_states[layer][0]
    found = Voice(encoder, recipe).eval()(waveform) + encoder.embed_positions.weight
    torch.testing.assert_close(found, expected, atol=5e-3, rtol=0)


@torch.no_grad()
def test_the_face_model_reads_the_recipes_layer_and_pooling():
    source, picture = tiny_models.dinov2(), 255 * torch.rand(56, 56, 3)
    usual = Face(tiny_models.dinov2(), FaceRecipe(crop=56))
    other = Face(tiny_models.dinov2(), FaceRecipe(crop=56, layer=2, pooling="patches"))
    expected = source(((picture - usual.mean) / usual.std).permute(2, 0, 1)[None], output_hidden_states=True)
    torch.testing.assert_close(usual(picture), expected.pooler_output[0])
    torch.testing.assert_close(other(picture), source.layernorm(expected.hidden_states[2])[0, 1:].mean(0))
