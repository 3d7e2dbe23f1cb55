"""The words alone: the figure that a fusion model has to beat."""

from torch import Tensor

from msa_runtime.spec import InputSpec
from msa_train.backbones.encoder import BackboneShape
from msa_train.models.base import Batch, SentimentModel, regression_head
from msa_train.settings import Settings


class Text(SentimentModel[Settings]):
    modalities = ()
    published = "0.730 / 0.794 / 84.3"

    def __init__(self, settings: Settings, spec: InputSpec, shape: BackboneShape) -> None:
        super().__init__(settings, spec, shape)
        self.head = regression_head(shape.width, settings.dropout)

    def score(self, batch: Batch) -> Tensor:
        scores: Tensor = self.head(self.text_vector(batch))
        return scores
