"""The front end's networks for one request. Each graph is loaded when it is first used."""

from functools import cached_property
from threading import Lock
from typing import TYPE_CHECKING

from msa_runtime.engines.session import open_session
from msa_runtime.errors import MsaError
from msa_runtime.media.front_end import FrontEnd
from msa_runtime.media.recipe import FaceRecipe
from msa_runtime.media.recognise import Recogniser
from msa_runtime.media.request import OPENFACE, FeatureRequest
from msa_runtime.media.voice import VoiceEncoder

if TYPE_CHECKING:
    from msa_runtime.media.face import FaceEncoder


class Sessions:
    """`threads` cores share each window of sound. `openface` says that the faces come from OpenFace's files."""

    def __init__(self, request: FeatureRequest, threads: int = 1, openface: bool = False) -> None:
        self.front_end, self.threads = FrontEnd.open(), threads
        self._loading = Lock()
        self.openface = request.feature_sets.get("visual", OPENFACE if openface else None) == OPENFACE
        available = {
            "audio": self.front_end.audio.feature_set,
            "visual": OPENFACE if self.openface else self.front_end.visual.feature_set,
        }
        self.feature_sets = {name: available[name] for name in request.modalities}
        for name, pinned in request.feature_sets.items():
            if pinned != available[name]:
                raise MsaError(
                    f"This model was trained on {name} from {pinned}, but the prepared front end gives "
                    f"{available[name]}. Prepare the same models with 'msa-export --front-end', or train again."
                )

    @property
    def recogniser(self) -> Recogniser:
        with self._loading:
            return self._recogniser

    @property
    def voice_encoder(self) -> VoiceEncoder:
        with self._loading:
            return self._voice_encoder

    @property
    def face_encoder(self) -> "FaceEncoder":
        with self._loading:
            return self._face_encoder

    @cached_property
    def _recogniser(self) -> Recogniser:
        return Recogniser(open_session(self.front_end.speech.graph(), self.threads), self.front_end.letters)

    @cached_property
    def _voice_encoder(self) -> VoiceEncoder:
        return VoiceEncoder(open_session(self.front_end.audio.graph(), self.threads), self.front_end.audio.width)

    @cached_property
    def _face_encoder(self) -> "FaceEncoder":
        # OpenCV is slow to import, and sound alone does not need it.
        from msa_runtime.media.face import FaceEncoder

        return FaceEncoder(open_session(self.front_end.visual.graph(), 1), self.front_end.visual.width, FaceRecipe())

    @property
    def recogniser_name(self) -> str:
        """It changes whenever the same sound could give other words."""
        return self.front_end.speech.feature_set
