"""Putting the same utterances to Python, C++ and Java, as `make cpp java` built them.

A program reads a line for each, with tabs between: the words or "*" to recognise them, a file of float32 samples, files
of crops with commas between, and a file of float32 audio rows. It answers with the score and any words that it heard,
or with "Error: " and the message.
"""

import json
import os
import subprocess
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from msa_runtime import Predictor, Utterance, Utterances
from msa_runtime.errors import MsaError
from msa_runtime.media.request import FeatureRequest
from msa_runtime.media.sessions import Sessions

ROOT = Path(__file__).parents[2]
BUILD, JAVA = ROOT / "build/cpp", ROOT / "build/java"
# Each is an emulator, if any, and a build. Haswell has no VNNI, so int8 products could saturate there.
WAYS = {
    "release": ([], "release"),
    "sanitized": ([], "sanitized"),
    "arm": (["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", "neoverse-n1"], "arm"),
    "haswell": (["qemu-x86_64", "-cpu", "Haswell"], "release"),
}


@dataclass(frozen=True)
class Said:
    text: str
    samples: np.ndarray | None = None
    crops: tuple[np.ndarray, ...] = ()
    audio: np.ndarray | None = None  # ready-made rows, in place of the other two


def run(way, program, *arguments, stdin=None):
    environment = os.environ | {"LSAN_OPTIONS": f"suppressions={ROOT}/runtime/cpp/test/leaks.supp:print_suppressions=0"}
    if way == "java":
        # conda-forge's ONNX Runtime needs a newer libstdc++ than the one that the JVM would load.
        environment["LD_PRELOAD"] = str(BUILD / "x86/lib/libstdc++.so.6")
        classes, libraries = f"{JAVA}/installed/lib/msa.jar:{JAVA}/test", JAVA / "installed/lib"
        command = ["java", "-Xcheck:jni", "-classpath", classes, f"-Djava.library.path={libraries}", program]
    else:
        emulator, build = WAYS[way]
        command = [*emulator, BUILD / build / program]
    return subprocess.run(
        [*command, *arguments], env=environment, input=stdin, capture_output=True, encoding="utf-8", timeout=900
    )


def answers(way, bundle, utterances, allow_unfamiliar=False):
    numbers = count()
    with TemporaryDirectory() as folder:

        def saved(values, kind):
            if values is None:
                return ""
            values.astype(kind).tofile(path := f"{folder}/{next(numbers)}")
            return path

        def line_for(said):
            crops = ",".join(saved(crop, "u1") for crop in said.crops)
            return f"{said.text}\t{saved(said.samples, '<f4')}\t{crops}\t{saved(said.audio, '<f4')}\n"

        program = ["ScoreLines"] if way == "java" else ["msa_check", "score"]
        done = run(way, *program, bundle, *["allow"] * allow_unfamiliar, stdin="".join(map(line_for, utterances)))
    lines = done.stdout.splitlines()
    assert (done.returncode, len(lines)) == (0, len(utterances)), (done.stdout, done.stderr)
    return lines


def scores(way, bundle, utterances):
    return np.array([float(line) for line in answers(way, bundle, utterances, allow_unfamiliar=True)])


def python_answers(bundle, utterances, allow_unfamiliar=True):
    """Scores or messages. The rows are made as for a recording, by the prepared front end and not by the folder."""
    predictor = Predictor(bundle, device="cpu")
    spec = predictor.bundle.manifest.inputs
    widths = {name: feature.width for name, feature in spec.features.items()}
    has_media = any(said.audio is None for said in utterances)
    sessions = Sessions(FeatureRequest.by(spec)) if has_media else None
    found = []
    for said in utterances:
        features = {} if said.audio is None else {"audio": said.audio.astype(np.float32)}
        if said.samples is not None:
            features["audio"] = sessions.voice_encoder.row(said.samples)
        if said.crops:
            features["visual"] = np.stack([sessions.face_encoder.row(crop) for crop in said.crops])
        alone = Utterances([Utterance("", said.text.split(), features)], "the test", widths)
        try:
            found.append(float(predictor.score(alone, allow_unfamiliar=allow_unfamiliar)[0]))
        except MsaError as error:
            found.append(str(error))
    return found


def reference_cases(bundle):
    """The utterances of a folder's reference vectors, and their scores."""
    cases = json.loads((bundle / "reference.json").read_bytes())["media"]["cases"]
    samples = np.fromfile(bundle / "reference.wav", "<i2", offset=44).astype(np.float32) / 32768
    crops = np.fromfile(bundle / "reference.rgb", "u1").reshape(-1, 112, 112, 3)
    utterances = [
        Said(" ".join(case["words"]), case["samples"] and samples[slice(*case["samples"])], tuple(crops[case["crops"]]))
        for case in cases
    ]
    return utterances, np.array([case["score"] for case in cases])
