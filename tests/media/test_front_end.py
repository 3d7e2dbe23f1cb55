"""Preparing the front end."""

import numpy as np

from msa_runtime.cli import main as msa_run
from recordings import write_recording
from support import refusal


def test_an_unprepared_front_end_says_how_to_prepare_it(tmp_path, monkeypatch):
    monkeypatch.setenv("MSA_FRONT_END", str(tmp_path))
    write_recording(tmp_path / "a.wav", np.zeros(1600), codec="pcm_s16le")
    assert "make front-end" in refusal(msa_run, "inspect", tmp_path / "a.wav")
