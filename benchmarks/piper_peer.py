"""Runs in the peers' environment: speaks each line of a file with Piper's voices in turn, as FOLDER/NUMBER.npy."""

import sys
from itertools import cycle
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from piper import PiperVoice
from scipy.signal import resample_poly

_VOICES = [
    "en_US/ljspeech/medium/en_US-ljspeech-medium",
    "en_US/john/medium/en_US-john-medium",
    "en_GB/cori/high/en_GB-cori-high",
]
_RATE = 16_000


def _voice(name: str) -> PiperVoice:
    graph, settings = (hf_hub_download("rhasspy/piper-voices", f"en/{name}.{kind}") for kind in ("onnx", "onnx.json"))
    return PiperVoice.load(graph, settings)


def main(lines: str, folder: str) -> None:
    onnxruntime.set_seed(0)  # the voices draw their timing at random
    voices = [_voice(name) for name in _VOICES]
    sentences = Path(lines).read_text(encoding="utf-8").splitlines()
    for number, (sentence, voice) in enumerate(zip(sentences, cycle(voices))):
        # Without a full stop, a voice often swallows the last word.
        samples = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(f"{sentence}.")])
        np.save(Path(folder, f"{number}.npy"), resample_poly(samples, _RATE, voice.config.sample_rate))


if __name__ == "__main__":
    main(*sys.argv[1:])
