"""What a model takes as input, and what it was trained on. A run and its bundles carry the same description."""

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
    optional: bool = False  # some of the training files lacked it, so input may lack it too
    per_utterance: bool = False  # the graph takes one row for each utterance, and not one for each token

    def __post_init__(self) -> None:
        if not self.width == len(self.mean) == len(self.std):
            raise ValueError("mean and std must have one value for each feature")

    @property
    def zeros_are_missing(self) -> bool:
        """Extractors write zeros where they fail. But one feature can truly be zero, and so can one word's z-scores."""
        return self.normalisation == "training" and self.width > 1

    @cached_property
    def moments(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        return np.array(self.mean, np.float32), np.array(self.std, np.float32)


class InputSpec(Struct, frozen=True):
    text: TextSpec
    features: dict[Literal["audio", "visual"], FeatureSpec]
    synthetic: bool = False  # trained on the built-in sample


Unit = Literal["speaker", "video", "text", "id", "audio", "visual"]


class Division(Struct, frozen=True):
    """How a file with no splits was divided. Its groups stand in the order of a hash, and these are the cuts.

    That is enough to say on which side any row would fall, and says nothing of which rows there were.
    """

    unit: Unit  # what a group's rows have in common
    file_hash: str  # of all its rows together, in any order
    test_below: float
    valid_below: float


class TrainedOn(Struct, frozen=True):
    """What evaluating a model needs to know about its training data."""

    modalities: list[str]
    label_scale: float
    label_mapping: str | None
    split_method: str
    divisions: list[Division]
    data_hash: str

    @property
    def had_no_splits(self) -> bool:
        """Whether we chose the test rows of any training file."""
        return "and test held out" in self.split_method

    @property
    def divided_by_row_order(self) -> bool:
        """Format version 1 divided files so, and recorded no cuts."""
        return "held out" in self.split_method and not self.divisions
