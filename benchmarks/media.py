"""The media front end beside the same models in PyTorch, with the same decoding, cutting and face detection."""

import tempfile
import wave
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import gelu

from benchmarks.processes import msa_run, seconds_of
from msa_export.front_end.face import Face
from msa_export.front_end.prepare import (
    FACE_MODEL,
    SPEECH_MODEL,
    VOICE_MODEL,
    load_face_model,
    load_speech_model,
    load_voice_model,
    prepare_front_end,
)
from msa_export.front_end.voice import LogMel, voice_depth
from msa_runtime.media import decode
from msa_runtime.media.extraction.extractor import Extractor
from msa_runtime.media.face import FaceEncoder
from msa_runtime.media.front_end import DESCRIPTION, folder
from msa_runtime.media.recognise import Recogniser
from msa_runtime.media.request import FeatureRequest
from msa_runtime.media.voice import VoiceEncoder
from msa_train.training.hardware import fastest_precision

_ROUNDS = 2  # the fastest counts


def _session(forward: Callable[[Tensor], Tensor]) -> Any:
    """Stands where the extractor has an ONNX Runtime session."""

    @torch.inference_mode()
    def run(_: None, inputs: dict[str, Any]) -> list[Any]:
        return [forward(*map(torch.from_numpy, inputs.values())).float().numpy()]

    return SimpleNamespace(run=run)


def _in_pytorch(dtype: torch.dtype, cores: int) -> list[Extractor]:
    """Hugging Face's modules, with all cores on each window, and with a window to each core."""
    speech, whisper = load_speech_model(SPEECH_MODEL).to(dtype), load_voice_model(VOICE_MODEL).to(dtype)
    face, log_mel = Face(load_face_model(FACE_MODEL)).to(dtype), LogMel(whisper.config.num_mel_bins)

    def letters(waveform: Tensor) -> Tensor:
        return speech(((waveform - waveform.mean()) / waveform.std())[None].to(dtype)).logits[0].float().log_softmax(-1)

    def voice(waveform: Tensor) -> Tensor:
        """Like ours, and unlike Whisper's own forward, it skips the padding and the upper layers."""
        frames = gelu(whisper.conv2(gelu(whisper.conv1(log_mel(waveform).mT.to(dtype))))).mT
        positions = whisper.embed_positions.weight[: frames.shape[1]]
        hidden = frames + positions
        for layer in whisper.layers[: voice_depth(len(whisper.layers))]:
            hidden = layer(hidden, None)
        return (hidden - positions)[0]

    extractors = [Extractor(FeatureRequest(), jobs) for jobs in (1, cores)]
    for extractor in extractors:
        parts = extractor.sessions.front_end
        extractor.sessions.recogniser = Recogniser(_session(letters), parts.letters)
        extractor.sessions.voice_encoder = VoiceEncoder(_session(voice), parts.audio.width)
        extractor.sessions.face_encoder = FaceEncoder(_session(lambda crop: face(crop.to(dtype))), parts.visual.width)
    return extractors


def recordings(video: Path, threads: int, minutes: list[int]) -> dict[str, Any]:
    """Times real time for each engine, then whole processes on longer and longer sound."""
    if not (folder() / DESCRIPTION).exists():
        prepare_front_end()
    peers = {"PyTorch fp32": _in_pytorch(torch.float32, threads)}
    if fastest_precision(on_cpu=True) == "bf16":
        peers["PyTorch bf16"] = _in_pytorch(torch.bfloat16, threads)
    speech = np.concatenate(list(decode.sound(video)))
    with tempfile.TemporaryDirectory() as scratch:
        speeds: dict[str, dict[str, float]] = defaultdict(dict)
        for kind, path in {"audio": _repeated(speech, 60, Path(scratch, "short.wav")), "video": video}.items():
            engines = {"msa-onnx": [Extractor.for_recording(path, FeatureRequest(), threads)], **peers}
            for _, (name, extractors) in product(range(_ROUNDS), engines.items()):
                for extractor in extractors:
                    torch.set_num_threads(threads // extractor.jobs)
                    speed = decode.duration(path) / seconds_of(partial(extractor.recording, path))
                    speeds[name][kind] = max(speed, speeds[name].get(kind, 0))
        torch.set_num_threads(threads)
        long = [
            {"minutes": count}
            | msa_run(
                "extract", _repeated(speech, 60 * count, Path(scratch, "long.wav")), "-o", Path(scratch, "out.npz")
            )
            for count in minutes
        ]
    return {"times_real_time": speeds, "long": long}


def _repeated(samples: Any, seconds: int, path: Path) -> Path:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, decode.RATE, 0, "NONE", ""))
        file.writeframes(np.resize((samples.clip(-1, 1) * 32767).astype("<i2"), seconds * decode.RATE).tobytes())
    return path
