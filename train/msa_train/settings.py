"""Everything that decides what a run learns, and the named presets."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from msa_runtime.errors import MsaError
from msa_runtime.spec import Positive

Share = Annotated[float, Meta(ge=0, le=1)]
Probability = Annotated[float, Meta(ge=0, lt=1)]
Rate = Annotated[float, Meta(gt=0)]
Amount = Annotated[float, Meta(ge=0)]
Count = Annotated[int, Meta(ge=0)]


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The settings that all models share, before a preset changes them. A model adds its own in a subclass."""

    seed: Count = 0
    backbone: str = "sentence-transformers/all-MiniLM-L6-v2"
    layers: Count = 0  # keep this many of the backbone's layers; 0 keeps all
    feed_forward: Count = 0  # narrow each layer's feed-forward to this width; 0 keeps it
    backbone_width: Count = 0  # narrow the backbone itself to this width, by whole attention heads; 0 keeps it
    vocabulary: Count = 0  # keep this many word pieces, those that the training text uses most; 0 keeps all
    pooling: Literal["first", "mean"] = "first"
    lowercase: bool = True
    freeze_words: bool = True  # leave the word embeddings as pretrained
    word_bits: Literal[4, 8] = 8  # for each value of the word embeddings, in the int8 graph
    frozen_layers: Count = 0  # leave this many of the lowest layers as they are, and the embeddings with them
    dropout: Probability = 0.1
    attention_dropout: Probability = 0.0  # in the backbone
    modality_dropout: Share = 0.5  # the share of training utterances that lose each modality
    feature_noise: Amount = 1.0  # added to normalised features in training, so that they cannot identify an utterance
    lend_features: bool = False  # to training utterances that lack a modality; see lending.py
    probe_above: Count = 0  # reduce features wider than this by ridge regression; 0 never does
    probe_penalty: Amount = 0.0  # that regression's, in an utterance's mean squared length; 0 cross-validates it
    keep_probe: bool = False  # with --from, do not fit that regression further to the new data
    discount_unfamiliar: bool = False  # such features count for less, the further they lie from the training data

    loss: Literal["l1", "mse"] = "l1"
    epochs: Positive | None = None  # see `epochs_for`
    patience: Count = 0  # stop after this many epochs without a better validation MAE; 0 never stops
    batch_size: Positive = 32  # over all processes
    learning_rate: Rate = 2e-4
    new_rate: Rate = 3e-4  # for the layers that are not pretrained
    layer_decay: Share = 0.85  # each backbone layer learns at this share of the rate of the one above
    weight_decay: Amount = 0.01
    warmup: Share = 0.1
    schedule: Literal["linear", "constant"] = "linear"
    clip_norm: Amount = 1.0  # 0 turns clipping off
    averaging: Amount = 0.5  # keep a moving average of the weights, over about this many epochs
    train_share: Annotated[float, Meta(gt=0, le=1)] = 1.0
    mixed_precision: Literal["auto", "no", "bf16", "fp16"] = "auto"

    def epochs_for(self, steps_per_epoch: int) -> int:
        """Left unset, a small data set gets more epochs: a voice or face needs some 300 steps to reach the score."""
        return self.epochs or min(max(8, math.ceil(320 / steps_per_epoch)), 24)


_EDGE = {"probe_above": 256, "discount_unfamiliar": True, "lend_features": True}
# A teacher's scores are smooth, and there are many of them, so a student can follow them closely.
STUDENT = {"epochs": 3, "loss": "mse", "dropout": 0.0, "freeze_words": False, "batch_size": 64, "learning_rate": 3e-4}

PRESETS: dict[str, dict[str, Any]] = {
    "edge": _EDGE,
    "nano": {
        **_EDGE,
        **STUDENT,
        "layers": 2,
        "feed_forward": 384,
        "vocabulary": 24_000,
        "word_bits": 4,
        "pooling": "mean",
        "batch_size": 128,
        "learning_rate": 6e-4,
        "layer_decay": 1.0,
        "averaging": 0.0,
    },
    "paper": {
        "backbone": "bert-base-uncased",
        "freeze_words": False,
        "attention_dropout": 0.1,
        "modality_dropout": 0.0,
        "feature_noise": 0.0,
        "loss": "mse",
        "epochs": 5,
        "learning_rate": 4e-5,
        "new_rate": 4e-5,
        "layer_decay": 1.0,
        "averaging": 0.0,
    },
    "best": {
        "backbone": "FacebookAI/roberta-large",
        "pooling": "mean",  # RoBERTa's first token says next to nothing at first, and a run can stall on it
        "epochs": 6,
        "learning_rate": 3e-5,
        "layer_decay": 0.95,
        "probe_above": 256,
        "discount_unfamiliar": True,
        "lend_features": True,
    },
}


def checked(kind: type[Settings], values: Mapping[str, Any]) -> Settings:
    """Settings from values of any origin; those typed on a command line are strings."""
    if unknown := sorted(set(values) - set(kind.__struct_fields__)):
        raise MsaError(
            f"This model has no setting '{unknown[0]}'. It has: {', '.join(sorted(kind.__struct_fields__))}."
        )
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        raise MsaError(f"A setting is wrong: {str(error).replace('$.', '')}. See docs/training.md.") from error
