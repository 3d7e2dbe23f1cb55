"""What voice and face features are: a model, a layer, a way of pooling, and every constant around them."""

from typing import Literal

from msgspec import Struct


class VoiceRecipe(Struct, frozen=True):
    model: str = "openai/whisper-small"
    layer: int | None = None  # None is seven twelfths of the way up; later layers keep the words and forget the voice
    pooling: Literal["word", "stretch"] = "word"  # what a word's row is the mean over
    loudness: float = 0.05  # every stretch of speech is brought to this level, so that gain does not matter
    pause: float = 0.9  # seconds of quiet that end a stretch
    # The rest are in frames of 20 ms.
    lead: int = 2  # by which a word's sound begins before its letters
    tail: int = 5  # and outlasts them
    context: int = 15  # heard before and after a stretch
    longest_stretch: int = 600


class FaceRecipe(Struct, frozen=True):
    model: str = "facebook/dinov2-small"
    layer: int | None = None  # None is the last
    pooling: Literal["class", "patches"] = "class"  # the class token, or the mean of the patches
    crop: int = 112  # the side of the graph's picture, in pixels
    interval: float = 0.4  # seconds between the pictures that are looked at
    margin: float = 1.15  # the detector's box cuts off the chin
    # Shares of the picture's shorter side. A speaker's face is mostly large, and large ones are far quicker to find.
    smallest_faces: tuple[float, ...] = (0.25, 0.12)
