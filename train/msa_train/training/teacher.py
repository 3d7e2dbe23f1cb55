"""A teacher's scores. Each is worked out once, so a long pass resumes, and the next student gets it for nothing."""

import hashlib
import logging
import subprocess
import sys
from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from msa_runtime.bundle import MANIFEST
from msa_runtime.data.screening import check_feature_kinds
from msa_runtime.data.utterances import Floats, Utterance, Utterances
from msa_runtime.files import whole_file
from msa_runtime.predictor import Predictor
from msa_runtime.scoring.batches import Engine, score_readable
from msa_train.run import Run
from msa_train.scoring import TorchEngine, kept_scores_path
from msa_train.training.hardware import fastest_precision, torch_device

log = logging.getLogger(__name__)

_SCORES, _BUNDLE = "teacher-scores", "teacher-int8"  # folders in the teacher's run
_PART = 2048  # utterances between saves
# int8 saves about half of the time, which pays for the export only over this many utterances.
_WORTH_EXPORTING = 20_000


def teacher_scores(teacher: Run, utterances: Utterances, device: str) -> Floats:
    lacking = [name for name in teacher.record.inputs.features if name not in utterances.widths]
    if (whole := kept_scores_path(teacher, utterances, lacking)).exists():  # as format version 1 kept them
        return np.asarray(np.load(whole), np.float32)
    check_feature_kinds(utterances, teacher.record.inputs, lacking)
    keys = [_key(item, teacher.record.inputs.features) for item in utterances]
    known = _kept(teacher.folder / _SCORES)
    new = {key: item for key, item in zip(keys, utterances, strict=True) if key not in known}
    if new:
        log.info("The teacher scores %d new utterances of the %d in %s", len(new), len(keys), utterances.source)
        teacher.encoder.refuse_too_long(utterances)
        score, new_keys = _scorer(teacher, len(new), lacking, torch_device(device)), list(new)
        for start in tqdm(range(0, len(new), _PART), "Teaching", leave=False, disable=None):
            part = new_keys[start : start + _PART]
            scores = score(utterances.with_items(new[key] for key in part))
            with whole_file(teacher.folder / _SCORES / f"{part[0]}.npz") as draft:
                np.savez(draft, keys=part, scores=scores)
            known.update(zip(part, scores.tolist(), strict=True))
    return np.array([known[key] for key in keys], np.float32)


def _key(item: Utterance, modalities: Collection[str]) -> str:
    """All that the teacher sees of an utterance, and nothing else, such as its id."""
    digest = hashlib.sha256(ascii(list(item.words)).encode())
    for name in sorted(item.features.keys() & set(modalities)):
        digest.update(name.encode() + item.features[name].tobytes())
    return digest.hexdigest()[:24]


def _kept(folder: Path) -> dict[str, float]:
    known: dict[str, float] = {}
    for path in sorted(folder.glob("[!.]*.npz")):
        with np.load(path) as part:
            known.update(zip(part["keys"].tolist(), part["scores"].tolist(), strict=True))
    return known


def _scorer(teacher: Run, count: int, without: Collection[str], device: str) -> Callable[[Utterances], Floats]:
    bundle = teacher.folder / _BUNDLE
    if device == "cpu" and ((bundle / MANIFEST).exists() or (count >= _WORTH_EXPORTING and _export(teacher, bundle))):
        predictor = Predictor(bundle, device="cpu")
        return lambda part: predictor.score(part, without=without, allow_unfamiliar=True)
    model, in_bf16 = teacher.trained_model().to(device), fastest_precision(device == "cpu") == "bf16"
    for layer in model.modules() if in_bf16 else ():
        if isinstance(layer, torch.nn.Linear):
            layer.bfloat16()  # once, where autocast would convert it for every batch
    engine: Engine = TorchEngine(model)

    def in_pytorch(part: Utterances) -> Floats:
        with torch.autocast(device, torch.bfloat16, enabled=in_bf16):
            return score_readable(engine, teacher.encoder, teacher.encoder.encode(part), without)[0]

    return in_pytorch


def _export(teacher: Run, bundle: Path) -> bool:
    """In a process of its own, which gives its gigabytes back before the student trains."""
    command = [sys.executable, "-m", "msa_export", str(teacher.folder), "--out", str(bundle), "--precision", "int8"]
    has_worked = subprocess.run(command, stdout=subprocess.DEVNULL).returncode == 0
    if not has_worked:
        log.warning("The teacher has no int8 graph, so it runs in PyTorch")
    return has_worked
