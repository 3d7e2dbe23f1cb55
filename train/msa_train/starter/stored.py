"""Writing the starter into the package, and making an ordinary run of it again."""

import hashlib
import logging
import shutil
from collections.abc import Sequence
from pathlib import Path

import msgspec
from filelock import FileLock
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from msa_runtime.bundle import CARD, EXAMPLE, TOKENIZER
from msa_runtime.data.readers import read_stored
from msa_runtime.data.readers.npz_writer import write_npz
from msa_runtime.errors import MsaError
from msa_runtime.media.front_end import cache_folder
from msa_train.backbones.pretrained import load_pretrained
from msa_train.run import CALIBRATION, PARITY, RECORD, WEIGHTS, Run, RunRecord, saving_tensors
from msa_train.starter.made_up import MadeUp
from msa_train.starter.packing import fingerprint, packed_change, with_change

log = logging.getLogger(__name__)

STARTER = "starter"
STARTER_MODELS = ("gfmam", "tmmda")
FILES = Path(__file__).with_name("files")
CHECKS = "checks.csv"  # model-labelled sentences, for export to calibrate on and to check against

_CHANGE = "backbone.safetensors"
_BACKBONE = "backbone."


def run_named(name: Path, model: str | None = None) -> Run:
    """The run in this folder or, for "starter", that model's starter."""
    return starter_run(model or STARTER_MODELS[0]) if names_the_starter(name) else Run.open(name)


def names_the_starter(name: Path) -> bool:
    """A run of the user's own keeps its name."""
    return name == Path(STARTER) and not (name / RECORD).is_file()


def starter_run(model: str, files: Path = FILES) -> Run:
    """It is made once, in the cache."""
    if model not in STARTER_MODELS:
        raise MsaError(f"There is no starter of '{model}', only of {' and '.join(STARTER_MODELS)}.")
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files.iterdir())))
    folder = cache_folder() / "starters" / digest.hexdigest()[:12] / f"{model}-{STARTER}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.parent / ".lock"):
        if not all((folder / name).exists() for name in (RECORD, WEIGHTS)):
            _unpack(model, files, folder)
    return Run.open(folder)


def store(runs: Sequence[Run], published: str, files: Path = FILES) -> None:
    """The runs share one backbone, which began as the model `published`."""
    start, backbone = load_pretrained(published).weights, runs[0].trained_model().backbone.state_dict()
    save_file(packed_change(backbone, start), files / _CHANGE, {"published": fingerprint(start)})
    for run in runs:
        model = run.trained_model()
        if fingerprint(model.backbone.state_dict()) != fingerprint(backbone):
            raise MsaError(f"{run.folder} has another backbone than {runs[0].folder}, and only one is stored.")
        own = {name: value.half() for name, value in model.state_dict().items() if not name.startswith(_BACKBONE)}
        save_file(own, files / f"{run.record.model}.safetensors")
        # Paths on the disk where it was trained mean nothing elsewhere.
        settings = run.record.settings | {"backbone": published}
        record = msgspec.structs.replace(
            run.record, settings=settings, data="the starter's data", earlier_weights=None, is_starter=True
        )
        (files / f"{run.record.model}.json").write_bytes(msgspec.json.encode(record))


def _unpack(name: str, files: Path, folder: Path) -> None:
    run = Run(folder, msgspec.json.decode((files / f"{name}.json").read_bytes(), type=RunRecord))
    published = run.record.settings["backbone"]
    log.info("Putting the starter together from %s and our change to it", published)
    start = load_pretrained(published)
    with safe_open(files / _CHANGE, "pt") as change:
        if change.metadata()["published"] != fingerprint(start.weights):
            raise MsaError(
                f"The weights of {published} are not those that the starter was made from. Delete that model from "
                "the Hugging Face cache to fetch it again, or upgrade msa-onnx."
            )
    backbone = with_change(start.weights, load_file(files / _CHANGE))
    model = run.new_model()
    model.load_state_dict(
        {_BACKBONE + part: value for part, value in backbone.items()} | load_file(files / f"{name}.safetensors")
    )
    with saving_tensors(folder / WEIGHTS) as draft:
        save_file(model.state_dict(), draft)
    (folder / TOKENIZER).write_text(start.tokenizer_json, encoding="utf-8")
    shutil.copyfile(files / CARD, folder / CARD)
    made_up, checks = MadeUp(model, run.record.inputs), read_stored(files / CHECKS)
    write_npz(made_up.beside(checks.split("train")), folder / CALIBRATION)
    write_npz(made_up.beside(checks.split("valid")), folder / PARITY)
    write_npz(made_up.example(), folder / EXAMPLE)
    run.save()  # last, so that a folder with a record is whole
