"""The folder of prepared graphs, which `msa-export --front-end` writes. docs/front-end.md describes it."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from msa_runtime.bundle import FileName
from msa_runtime.engines.session import open_session
from msa_runtime.errors import MsaError
from msa_runtime.files import sha256_of, whole_file
from msa_runtime.media.ctc import Alphabet
from msa_runtime.media.recipe import USUAL, Recipe, recipe_of

_INDEX = "parts.json"
_FIRST_INDEX = "front-end.json"  # of folders from release 0.1, which have one part of each kind; it is only read


class UnpreparedError(MsaError):
    pass


def unprepared(problem: str, remedy: str = "'make front-end' or 'msa-export --front-end'") -> UnpreparedError:
    return UnpreparedError(f"{problem} Prepare it once with {remedy}, or set MSA_FRONT_END to a folder that has it.")


class Framing(Struct, frozen=True):
    """How a speech graph divides sound into frames."""

    samples: int  # from one frame to the next
    overhang: int = 0  # the samples by which a frame looks past its end
    lead_in: int = 0  # frames of silence, without which the model misses a word that the sound begins with


class Part(Struct, frozen=True, omit_defaults=True):
    kind: Literal["speech", "audio", "visual"]
    feature_set: str
    width: int
    graph: FileName
    files: dict[FileName, str]  # the SHA-256 of the graph, and of its weights if they lie beside it
    alphabet: Alphabet | None = None  # these two are for speech
    framing: Framing | None = None

    @property
    def recipe(self) -> Recipe:
        return recipe_of(self.kind, self.feature_set)

    def is_whole(self) -> bool:
        return all(map(self._is_intact, self.files))

    def session(self, threads: int) -> Any:
        if not self._is_intact(self.graph):
            raise self._damaged()
        # Hashing large weights takes as long as loading them, so both go on at once.
        with ThreadPoolExecutor(1) as pool:
            has_weights = pool.submit(all, map(self._is_intact, self.files.keys() - {self.graph}))
            try:
                return open_session(folder() / self.graph, threads)
            finally:
                if not has_weights.result():
                    raise self._damaged()

    def _is_intact(self, name: str) -> bool:
        return (folder() / name).is_file() and sha256_of(folder() / name) == self.files.get(name)

    def _damaged(self) -> MsaError:
        return unprepared(f"The model {folder() / self.graph} is damaged.")


class FrontEnd(Struct, frozen=True):
    """Any number of parts of each kind, side by side."""

    parts: list[Part] = []
    chosen: dict[str, str] = {}  # for each kind, the feature set to use where no bundle pins one

    @classmethod
    def open(cls) -> FrontEnd:
        own, first = _read(_INDEX, cls) or cls(), _read(_FIRST_INDEX, _FirstFrontEnd)
        return cls([*own.parts, *(first.parts() if first else [])], own.chosen)

    def making(self, recipe: Recipe) -> Part | None:
        return next((part for part in self.parts if _makes(part, recipe)), None)

    def in_use(self, kind: str) -> Part | None:
        """The chosen part. Before any choice, it is the usual one, or else the folder's oldest."""
        parts = [part for part in self.parts if part.kind == kind]
        chosen = [part for part in parts if part.feature_set == self.chosen.get(kind)]
        usual = [part for part in parts if _is_usual(part)]
        return next(reversed(chosen or usual or parts), None)


def _is_usual(part: Part) -> bool:
    return (
        part.recipe.model == USUAL[part.kind].model
        and part.recipe.is_per_utterance == USUAL[part.kind].is_per_utterance
    )


def _makes(part: Part, recipe: Recipe) -> bool:
    return type(USUAL[part.kind]) is type(recipe) and part.recipe.gives_same_as(recipe)


def record(part: Part) -> None:
    """Put a part in the folder's index, in place of any that has its name."""
    own = _read(_INDEX, FrontEnd) or FrontEnd()
    _write(FrontEnd([part, *(other for other in own.parts if other.feature_set != part.feature_set)], own.chosen))


def choose(part: Part) -> None:
    own = _read(_INDEX, FrontEnd) or FrontEnd()
    if own.chosen.get(part.kind) != part.feature_set:
        _write(FrontEnd(own.parts, own.chosen | {part.kind: part.feature_set}))


def _write(own: FrontEnd) -> None:
    with whole_file(folder() / _INDEX) as draft:
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(own)))


class _FirstPart(Struct, frozen=True):
    file: FileName
    sha256: str
    feature_set: str
    width: int


class _FirstFrontEnd(Struct, frozen=True):
    speech: _FirstPart
    audio: _FirstPart
    visual: _FirstPart
    letters: list[str]

    def parts(self) -> list[Part]:
        def common(part: _FirstPart) -> tuple[str, int, str, dict[str, str]]:
            return part.feature_set, part.width, part.file, {part.file: part.sha256}

        alphabet = Alphabet.of_letters(self.letters, blank=0, space="|")
        return [
            Part("speech", *common(self.speech), alphabet, Framing(320, overhang=80, lead_in=5)),
            Part("audio", *common(self.audio)),
            Part("visual", *common(self.visual)),
        ]


def _read[Stored](name: str, kind: type[Stored]) -> Stored | None:
    try:
        return msgspec.json.decode((folder() / name).read_bytes(), type=kind)
    except FileNotFoundError:
        return None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise MsaError(
            f"{folder() / name} is damaged ({error}). Delete it, and prepare the front end again."
        ) from error


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "msa-onnx")


def folder() -> Path:
    return Path(os.environ.get("MSA_FRONT_END") or cache_folder() / "front-end")
