"""Preparing the front end, and its graphs against the models that they come from."""

import numpy as np
import torch
import transformers

from msa_export.front_end.prepare import SPEECH_MODEL, load_speech_model
from msa_export.front_end.speech import Speech
from msa_export.front_end.voice import LOUDNESS, Voice
from msa_runtime.cli import main as msa_run
from msa_runtime.engines.session import open_session
from recordings import write_recording
from support import refusal

TONE = 0.3 * np.sin(2 * np.pi * 440 * np.arange(48_000) / 16_000)


@torch.no_grad()
def test_the_speech_model_equals_hugging_faces(front_end):
    source = load_speech_model(SPEECH_MODEL)
    ours, session = Speech(source).eval(), open_session(front_end / "speech.onnx", 1)
    for length in (720, 6479, 6480, 6800, 14_000):  # two frames, around the end of a tile, and three tiles
        waveform = torch.randn(length, generator=torch.Generator().manual_seed(0))
        expected = source(((waveform - waveform.mean()) / waveform.std(correction=0))[None]).logits[0].log_softmax(-1)
        letters = ours(waveform)
        torch.testing.assert_close(letters.exp(), expected.exp(), atol=1e-3, rtol=0)
        torch.testing.assert_close(letters, expected, atol=1e-2, rtol=0)
        assert session.run(None, {"waveform": waveform.numpy()})[0].shape == expected.shape


@torch.no_grad()
def test_the_voice_model_equals_whispers_lower_layers():
    torch.manual_seed(0)
    config = transformers.WhisperConfig(
        d_model=48, encoder_layers=4, decoder_layers=1, encoder_ffn_dim=64, init_std=0.2, max_source_positions=100
    )
    encoder = transformers.WhisperModel(config).encoder.eval()
    waveform = torch.randn(32_000) * torch.linspace(0, 1, 32_000) + torch.tensor(TONE[:32_000]).float()
    levelled = LOUDNESS * (waveform - waveform.mean()) / waveform.std()
    spectrogram = transformers.WhisperFeatureExtractor(chunk_length=2)(
        levelled.numpy(), sampling_rate=16_000, return_tensors="pt"
    )
    expected = encoder(spectrogram.input_features, output_hidden_states=True).hidden_states[2][0]
    found = Voice(encoder).eval()(waveform) + encoder.embed_positions.weight
    torch.testing.assert_close(found, expected, atol=5e-3, rtol=0)


def test_an_unprepared_front_end_says_how_to_prepare_it(tmp_path, monkeypatch):
    monkeypatch.setenv("MSA_FRONT_END", str(tmp_path))
    write_recording(tmp_path / "a.wav", np.zeros(1600), codec="pcm_s16le")
    assert "make front-end" in refusal(msa_run, "inspect", tmp_path / "a.wav")
