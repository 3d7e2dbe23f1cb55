"""What voice and face features are: a model, a layer, a way of pooling, and every constant around them.

A feature set's name spells out its recipe, so a changed recipe is another set, and a bundle's names are enough to
prepare its features again. A name leaves out the fields that have their defaults. So never change a default: for other
features, make a recipe with other values.
"""

from typing import Any, Literal, Self
from urllib.parse import parse_qsl, urlencode

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from msa_runtime.errors import MsaError
from msa_runtime.spec import Positive

OUR_SET = "msa:"  # how the names of our front end's feature sets begin


class Recipe(Struct, frozen=True, forbid_unknown_fields=True):
    model: str = ""  # where the weights came from, or nothing if that is not known
    weights: str = ""  # the architecture, and a hash of the weights

    @property
    def is_per_utterance(self) -> bool:
        """Whether an utterance has one row, and not one for each word."""
        return False

    @property
    def feature_set(self) -> str:
        """Such as msa:whisper@0123456789abcdef?model=openai/whisper-base&layer=4."""
        usual = type(self)()
        changes = {key: value for key, value in asdict(self).items() if value != getattr(usual, key)}
        changes.pop("model", None)
        changes.pop("weights", None)
        if self.model and self.weights != usual.weights:
            changes = {"model": self.model} | changes
        spelt = {key: ",".join(map(str, value)) if type(value) is tuple else value for key, value in changes.items()}
        return f"{OUR_SET}{self.weights}?{urlencode(spelt, safe='/,')}".removesuffix("?")

    @classmethod
    def named(cls, feature_set: str) -> Self:
        weights, _, query = feature_set.removeprefix(OUR_SET).partition("?")
        usual = cls()
        fields: dict[str, Any] = {"model": usual.model if weights == usual.weights else "", "weights": weights}
        for key, value in parse_qsl(query):
            fields[key] = value.split(",") if isinstance(getattr(usual, key, None), tuple) else value
        try:
            return msgspec.convert(fields, cls, strict=False)
        except msgspec.ValidationError as error:
            raise MsaError(
                f"This release cannot make the features {feature_set} ({error}). Upgrade msa-onnx."
            ) from error

    def gives_same_as(self, other: Recipe) -> bool:
        """It does not matter where the weights came from."""
        return replace(self, model=other.model) == other


class SpeechRecipe(Recipe, frozen=True):
    """The recogniser gives only words and times, so no bundle pins it."""


class VoiceRecipe(Recipe, frozen=True):
    model: str = "openai/whisper-small"
    weights: str = "whisper@af9d3c46d209517e"
    layer: int | None = None  # None is seven twelfths of the way up; later layers keep the words and forget the voice
    pooling: Literal["word", "stretch", "utterance"] = "word"  # what a row is the mean over
    joined: Positive = 1  # so many layers, of which `layer` is the last, stand side by side in a row
    loudness: float = 0.05  # every stretch of speech is brought to this level, so that gain does not matter
    pause: float = 0.9  # seconds of quiet that end a stretch
    # The rest are in frames of 20 ms.
    lead: int = 2  # by which a word's sound begins before its letters
    tail: int = 5  # and outlasts them
    window: int = 100  # an utterance's one row is a mean over windows of this length
    context: int = 15  # heard before and after a stretch
    longest_stretch: int = 600  # and the most speech that an utterance's one row is made from

    @property
    def is_per_utterance(self) -> bool:
        return self.pooling == "utterance"


class FaceRecipe(Recipe, frozen=True):
    model: str = "facebook/dinov2-small"
    weights: str = "dinov2@3cad7426be257301"
    layer: int | None = None  # None is the last
    # The class token, the mean of all patches, or the mean of those over the eyes beside that over the mouth.
    pooling: Literal["class", "patches", "eyes-mouth"] = "class"
    rows: Literal["word", "utterance"] = "word"
    plain: bool = False  # the graph makes the picture grey and halves its detail, so that cameras differ less
    crop: int = 112  # the side of the graph's picture, in pixels
    interval: float = 0.4  # seconds between the pictures that are looked at
    margin: float = 1.15  # the detector's box cuts off the chin
    # Shares of the picture's shorter side. A speaker's face is mostly large, and large ones are far quicker to find.
    smallest_faces: tuple[float, ...] = (0.25, 0.12)

    @property
    def is_per_utterance(self) -> bool:
        return self.rows == "utterance"


# For each part of the front end, the recipe that is prepared unless another is asked for. The starter reads these.
USUAL: dict[str, Recipe] = {
    "speech": SpeechRecipe("nvidia/parakeet-ctc-0.6b"),
    "audio": VoiceRecipe("openai/whisper-base", "whisper@43ee107919cf257d", 5, "utterance", joined=4),
    "visual": FaceRecipe(layer=8, pooling="eyes-mouth", rows="utterance", plain=True, margin=1.0),
}


def recipe_of(kind: str, feature_set: str) -> Recipe:
    return type(USUAL[kind]).named(feature_set)


def is_per_utterance(kind: str, feature_set: str | None) -> bool:
    return feature_set is not None and feature_set.startswith(OUR_SET) and recipe_of(kind, feature_set).is_per_utterance


def described(kind: str, feature_set: str) -> str:
    """A feature set's name, with its model's where it leaves that out."""
    is_plain = feature_set.startswith(OUR_SET) and "model=" not in feature_set
    model = recipe_of(kind, feature_set.partition("?")[0]).model if is_plain else ""
    return f"{feature_set}, from {model}" if model else feature_set
