"""The voice alone, and the face alone. They take words only to know where the rows are."""

from torch import Tensor

from msa_runtime.spec import InputSpec, Positive
from msa_train.backbones.encoder import BackboneShape
from msa_train.layers import masked_mean
from msa_train.models.base import Batch, SentimentModel, regression_head, require_divisor
from msa_train.models.track_encoder import TrackEncoder
from msa_train.settings import Settings


class NonverbalSettings(Settings, frozen=True, kw_only=True):
    width: Positive = 64
    heads: Positive = 4


class Nonverbal(SentimentModel[NonverbalSettings]):
    settings_type = NonverbalSettings
    reads_text = False

    def __init__(self, settings: NonverbalSettings, spec: InputSpec, shape: BackboneShape) -> None:
        super().__init__(settings, spec, shape)
        require_divisor("heads", settings.heads, settings.width)
        (inputs,) = self.widths.values()
        self.encoder = TrackEncoder(inputs, settings.width, settings.heads, shape.positions, settings.dropout)
        self.head = regression_head(settings.width, settings.dropout)

    def score(self, batch: Batch) -> Tensor:
        (track,) = batch.tracks.values()
        scores: Tensor = self.head(masked_mean(*self.encoder(track)))
        return scores


class Audio(Nonverbal):
    modalities = ("audio",)
    published = "1.150 / 0.144 / 58.2"


class Visual(Nonverbal):
    modalities = ("visual",)
    published = "1.160 / 0.143 / 57.4"
