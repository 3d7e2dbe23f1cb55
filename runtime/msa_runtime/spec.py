"""What a model takes as input. A run and its bundles carry the same description."""

from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

Positive = Annotated[int, Meta(gt=0)]


class TextSpec(Struct, frozen=True):
    tokenizer: str
    vocabulary_size: Positive
    token_limit: Positive  # the start and end tokens count
    pad_id: int
    start_id: int
    end_id: int


class FeatureSpec(Struct, frozen=True, dict=True):
    width: Positive
    feature_set: str | None
    normalisation: Literal["training", "utterance"]
    mean: list[float]  # of each column, over the training split
    std: list[float]

    def __post_init__(self) -> None:
        if not self.width == len(self.mean) == len(self.std):
            raise ValueError("mean and std must have one value for each feature")

    @cached_property
    def moments(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        return np.array(self.mean, np.float32), np.array(self.std, np.float32)


class InputSpec(Struct, frozen=True):
    text: TextSpec
    features: dict[Literal["audio", "visual"], FeatureSpec]
    synthetic: bool = False  # trained on the built-in sample
