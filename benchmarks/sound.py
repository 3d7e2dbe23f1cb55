"""The real data's sound, and WAV files made from it."""

import os
import wave
from pathlib import Path

import av
import numpy as np

from msa_runtime.data.utterances import Floats
from msa_runtime.errors import MsaError
from msa_runtime.media.decode import RATE

DATA = Path(os.environ.get("MSA_TEST_DATA", "../shared/data"))
CALL = DATA / "conversations/call.flac"
CALL_WORDS = DATA / "conversations/reference/call.stm"


def conversations() -> list[Path]:
    if not CALL.exists():
        raise MsaError(f"The conversations are not in {DATA}. Set MSA_TEST_DATA to the folder of real data.")
    return sorted(CALL.parent.glob("*.flac"))


def samples_of(path: Path) -> Floats:
    mono = av.AudioResampler("flt", "mono", RATE)
    with av.open(path) as container:
        parts = [part for frame in container.decode(audio=0) for part in mono.resample(frame)]
    return np.concatenate([part.to_ndarray()[0] for part in parts])


def write_wav(path: Path, samples: Floats) -> Path:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((samples.clip(-1, 1) * 32767).astype("<i2").tobytes())
    return path
