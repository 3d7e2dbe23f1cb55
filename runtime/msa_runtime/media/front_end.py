"""The folder of prepared graphs, which `msa-export --front-end` writes."""

import os
from pathlib import Path

import msgspec
from msgspec import Struct

from msa_runtime.bundle import FileName
from msa_runtime.errors import MsaError
from msa_runtime.files import sha256_of
from msa_runtime.media.recipe import FaceRecipe

DESCRIPTION = "front-end.json"
CROP = FaceRecipe().crop  # the side of the face graph's picture, in pixels


class UnpreparedError(MsaError):
    pass


class Part(Struct, frozen=True):
    file: FileName
    sha256: str
    feature_set: str  # holds a hash of the source weights and of our recipe; a bundle records it, and so pins both
    width: int

    def graph(self) -> Path:
        if not (path := folder() / self.file).is_file() or sha256_of(path) != self.sha256:
            raise _unprepared("are damaged in")
        return path


class FrontEnd(Struct, frozen=True):
    speech: Part
    audio: Part
    visual: Part
    letters: list[str]  # the speech graph's alphabet; the first is CTC's blank, and "|" parts words

    @classmethod
    def open(cls) -> "FrontEnd":
        try:
            return msgspec.json.decode((folder() / DESCRIPTION).read_bytes(), type=cls)
        except (FileNotFoundError, msgspec.DecodeError) as error:
            raise _unprepared("are not in") from error


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "msa-onnx")


def folder() -> Path:
    return Path(os.environ.get("MSA_FRONT_END") or cache_folder() / "front-end")


def _unprepared(problem: str) -> MsaError:
    return UnpreparedError(
        f"The models that read recordings {problem} {folder()}. Prepare them once with 'make front-end' or "
        "'msa-export --front-end', or set MSA_FRONT_END to a copy of that folder."
    )
