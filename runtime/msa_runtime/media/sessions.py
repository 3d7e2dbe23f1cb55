"""The front end's networks for one request. Each graph is loaded when it is first used, once for all threads."""

import shlex
from collections.abc import Callable
from threading import Lock
from typing import TYPE_CHECKING, Any

from msa_runtime.media.front_end import FrontEnd, Part, folder, unprepared
from msa_runtime.media.recipe import FaceRecipe, VoiceRecipe, described, recipe_of
from msa_runtime.media.recognise import RULES, Recogniser
from msa_runtime.media.request import OPENFACE, FeatureRequest
from msa_runtime.media.voice import VoiceEncoder

if TYPE_CHECKING:
    from msa_runtime.media.face import FaceEncoder

_ROLES = {"speech": "recogniser", "audio": "voice model", "visual": "face model"}


class Sessions:
    """`threads` cores share each window of sound. `openface` says that the faces come from OpenFace's files."""

    def __init__(self, request: FeatureRequest, threads: int = 1, openface: bool = False) -> None:
        self.threads = threads
        self.openface = request.feature_sets.get("visual", OPENFACE if openface else None) == OPENFACE
        front_end = FrontEnd.open()
        kinds = [kind for kind in request.modalities if not (kind == "visual" and self.openface)]
        self._parts = {kind: _part_for(request, kind, front_end) for kind in [*kinds, "speech"]}
        self.feature_sets = dict.fromkeys(request.modalities, OPENFACE) | {
            kind: request.feature_sets.get(kind) or self._parts[kind].feature_set for kind in kinds
        }
        self._loaded: dict[str, Any] = {}
        self._loading = {kind: Lock() for kind in self._parts}

    @property
    def recogniser(self) -> Recogniser:
        return self._network("speech", _recogniser)

    @property
    def voice_encoder(self) -> VoiceEncoder:
        return self._network("audio", _voice_encoder)

    @property
    def face_encoder(self) -> FaceEncoder:
        return self._network("visual", _face_encoder)

    @property
    def recogniser_name(self) -> str:
        """It changes whenever the same sound could give other words."""
        part = self._parts["speech"]
        return f"{part.feature_set} in {part.files[part.graph][:16]} by rules {RULES}"

    def _network[Network](self, kind: str, load: Callable[[Part, int], Network]) -> Network:
        with self._loading[kind]:
            if kind not in self._loaded:
                self._loaded[kind] = load(self._parts[kind], self.threads)
        network: Network = self._loaded[kind]
        return network


def _recogniser(part: Part, threads: int) -> Recogniser:
    assert part.alphabet and part.framing
    return Recogniser(part.session(threads), part.alphabet, part.framing)


def _voice_encoder(part: Part, threads: int) -> VoiceEncoder:
    return VoiceEncoder(part.session(threads), part.width, VoiceRecipe.named(part.feature_set))


def _face_encoder(part: Part, threads: int) -> FaceEncoder:
    # OpenCV is slow to import, and sound alone does not need it.
    from msa_runtime.media.face import FaceEncoder

    # The cores share out the pictures, so each picture has one thread.
    return FaceEncoder(part.session(1), part.width, FaceRecipe.named(part.feature_set))


def _part_for(request: FeatureRequest, kind: str, front_end: FrontEnd) -> Part:
    pinned = request.feature_sets.get(kind)
    if part := front_end.making(recipe_of(kind, pinned)) if pinned else front_end.in_use(kind):
        return part
    problem = f"Reading a recording needs a {_ROLES[kind]}, and {folder()} has none."
    if pinned:
        problem = f"This model needs the {_ROLES[kind]} {described(kind, pinned)}, and {folder()} lacks it."
    elif not request.bundle:
        raise unprepared(problem)
    bundle = shlex.quote(str(request.bundle or "BUNDLE"))
    raise unprepared(problem, f'"msa-export --front-end --for {bundle}"')
