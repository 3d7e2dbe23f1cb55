"""Reference vectors from sound and a face. Both are synthetic, since a bundle holds no one's data."""

import wave
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from msa_export.front_end.speech import SYNTHETIC_SPEECH
from msa_runtime.bundle import REFERENCE_FACES, REFERENCE_SOUND, DeviceFrontEnd
from msa_runtime.data.utterances import Floats, Utterance
from msa_runtime.engines.session import open_session
from msa_runtime.media import decode

_TOLERANCE = {"mean": 0.05, "worst": 0.5}
_SECONDS, _SILENT_SAMPLES = 5, 4000  # the sound ends in digital silence
_FULL_SCALE = 32768
_LENGTH = _SECONDS * decode.RATE
_SPEECH = _LENGTH - _SILENT_SAMPLES
# The words, the first sample and the one after the last, and the crops. Words need not be those that are spoken.
_CASES: list[tuple[str, tuple[int, int] | None, list[int]]] = [
    ("it was a wonderful evening", (0, _LENGTH), [0, 1]),
    ("it was a wonderful evening", (0, _LENGTH), []),
    ("that is what they told me", (0, 36_001), [0]),
    ("I did not like it", (30_000, _SPEECH), [1]),
    ("well", (8_000, 14_000), []),
    ("", (0, 36_001), []),
    ("that is what they told me", (_SPEECH, _LENGTH), []),
    ("that is what they told me", None, [1]),
]
# The first ends in a pause, since processors could differ over half a word.
_TO_RECOGNISE = [(0, 54_400), (_SPEECH, _LENGTH)]


def media_reference(
    front_end: DeviceFrontEnd, draft: Path, score: Callable[[list[Utterance]], Floats]
) -> dict[str, Any]:
    """Write the sound and the crops, and return reference.json's `media`, made by the folder's own graphs."""
    samples = _write_sound(draft / REFERENCE_SOUND)
    voice = open_session(draft / front_end.voice.file, 0) if front_end.voice else None
    faces = _face_rows(front_end, draft)
    cases, utterances = [], []
    for text, span, crops in _CASES if voice or faces is not None else []:
        span, crops = span if voice else None, crops if faces is not None else []
        features: dict[str, Floats] = {}
        if voice and span:
            features["audio"] = voice.run(None, {"waveform": samples[slice(*span)]})[0][None]
        if faces is not None and crops:
            features["visual"] = faces[crops]
        if span or crops:
            cases.append({"words": text.split(), "samples": span, "crops": crops})
            utterances.append(Utterance(text, text.split(), features))
    scores = score(utterances).tolist() if utterances else []
    return {
        "tolerance": _TOLERANCE,
        "cases": [case | {"score": found} for case, found in zip(cases, scores, strict=True)],
        "transcripts": _transcripts(draft / front_end.recogniser.file, samples) if front_end.recogniser else [],
    }


def _write_sound(path: Path) -> Floats:
    speech = np.concatenate(list(decode.sound(SYNTHETIC_SPEECH)))[:_SPEECH]
    levels = np.zeros(_LENGTH, "<i2")
    levels[: len(speech)] = (speech * _FULL_SCALE).clip(-_FULL_SCALE, _FULL_SCALE - 1)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, decode.RATE, 0, "NONE", ""))
        file.writeframes(levels.tobytes())
    return (levels / _FULL_SCALE).astype(np.float32)


def _face_rows(front_end: DeviceFrontEnd, draft: Path) -> Floats | None:
    if not front_end.face:
        return None
    crops = np.stack([drawn_face(front_end.face.crop, smile) for smile in (1, -1)])
    (draft / REFERENCE_FACES).write_bytes(crops.tobytes())
    session = open_session(draft / front_end.face.file, 0)
    return np.stack([session.run(None, {"face": crop.astype(np.float32)})[0] for crop in crops])


def drawn_face(side: int, smile: int) -> NDArray[np.uint8]:
    """Lit from one side and in colour, so that a picture which is turned or has its channels swapped differs."""
    down, across = np.mgrid[:side, :side] / side - 0.5
    picture = np.full((side, side, 3), (60.0, 80.0, 120.0))
    shapes = [
        (np.hypot(across / 0.45, down / 0.58), (225, 170, 135)),
        (np.hypot((abs(across) - 0.19) / 0.11, (down + 0.21 + smile * 0.02) / 0.02), (70, 45, 30)),
        (np.hypot((abs(across) - 0.19) / 0.08, (down + 0.11) / 0.04), (240, 240, 235)),
        (np.hypot(abs(across) - 0.19, down + 0.11) / 0.035, (40, 30, 25)),
        (np.hypot(across / 0.07, (down - 0.11) / 0.03), (175, 120, 95)),
        (np.hypot(across / 0.19, (down - 0.29 + smile * 2 * across**2) / 0.04), (150, 50, 55)),
    ]
    for distance, colour in shapes:
        picture += (5 * (1.1 - distance)).clip(0, 1)[..., None] * (colour - picture)
    lit: NDArray[np.uint8] = (picture * (0.85 + 0.3 * across[..., None])).astype(np.uint8)
    return lit


def _transcripts(graph: Path, samples: Floats) -> list[dict[str, Any]]:
    session = open_session(graph, 0)
    texts = (session.run(None, {"waveform": samples[slice(*span)]})[0].tobytes().decode() for span in _TO_RECOGNISE)
    return [{"samples": span, "words": text.split()} for span, text in zip(_TO_RECOGNISE, texts, strict=True)]
