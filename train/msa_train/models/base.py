"""What a model must provide to be trained, exported and checked. See docs/adding-a-model.md."""

from collections.abc import Mapping
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from msa_runtime.data.utterances import MODALITIES
from msa_runtime.errors import MsaError
from msa_runtime.spec import InputSpec
from msa_train.backbones.encoder import Backbone, BackboneShape
from msa_train.models.normalise import Normaliser, Track
from msa_train.settings import Settings

SettingsT = TypeVar("SettingsT", bound=Settings)


class Batch(NamedTuple):
    input_ids: Tensor  # (batch, tokens)
    mask: Tensor  # (batch, tokens), false at padding
    tracks: dict[str, Track]  # normalised features, for the modalities that the training data had


class SentimentModel(nn.Module, Generic[SettingsT]):
    settings_type: ClassVar[type[Settings]] = Settings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}  # where this model departs from a shared preset
    modalities: ClassVar[tuple[str, ...]] = MODALITIES  # it reads those of these that the data has
    reads_text: ClassVar[bool] = True

    def __init__(self, settings: SettingsT, spec: InputSpec, shape: BackboneShape) -> None:
        super().__init__()
        self.settings = settings
        self.text_spec = spec.text
        normalisers: dict[str, Normaliser] = {
            name: Normaliser(feature, settings.probe_above, settings.discount_unfamiliar)
            for name, feature in spec.features.items()
        }
        self.normalisers = nn.ModuleDict(normalisers)
        self.widths = {name: normaliser.width for name, normaliser in normalisers.items()}
        if self.reads_text:
            self.backbone = Backbone(shape, settings.dropout, settings.attention_dropout)
            self.backbone.words.requires_grad_(not settings.freeze_words)
            self.backbone.freeze_lowest(settings.frozen_layers)

    def start_from(self, pretrained: dict[str, Tensor]) -> None:
        if self.reads_text:
            self.backbone.load_state_dict(pretrained)

    def score(self, batch: Batch) -> Tensor:
        """One score per utterance. In eval mode this is the exported graph, so it must be deterministic."""
        raise NotImplementedError

    def losses(self, batch: Batch, labels: Tensor) -> dict[str, Tensor]:
        """The weighted terms whose sum training minimises."""
        return {"task": self.task_loss(self.score(batch), labels)}

    def adversaries(self) -> list[nn.Parameter]:
        """Parameters that get an optimiser of their own."""
        return []

    def task_loss(self, scores: Tensor, labels: Tensor) -> Tensor:
        return (functional.l1_loss if self.settings.loss == "l1" else functional.mse_loss)(scores.float(), labels)

    def forward(self, inputs: Mapping[str, Tensor], labels: Tensor | None = None) -> Any:
        """Scores for the graph's inputs or, given labels, the losses."""
        batch = self.prepare(inputs)
        return self.score(batch) if labels is None else self.losses(batch, labels)

    def prepare(self, inputs: Mapping[str, Tensor]) -> Batch:
        input_ids, mask = inputs["input_ids"], inputs["attention_mask"] != 0
        is_word = mask & (input_ids != self.text_spec.start_id) & (input_ids != self.text_spec.end_id)
        tracks = {name: normalise(inputs[name], is_word) for name, normalise in self.normalisers.items()}
        if self.training:
            tracks = {name: self._degrade(track) for name, track in tracks.items()}
        return Batch(input_ids, mask, tracks)

    def _degrade(self, track: Track) -> Track:
        values, present = track
        if self.reads_text:  # a model without words has nothing to fall back on
            present = present & (torch.rand(len(values), 1, device=values.device) >= self.settings.modality_dropout)
        # One draw for the whole utterance: noise on each row would average out.
        values = values + self.settings.feature_noise * torch.randn_like(values[:, :1])
        return Track(values * present[..., None], present)


def regression_head(width: int, dropout: float, start: float = 0.02) -> nn.Module:
    output = nn.Linear(width, 1)
    nn.init.normal_(output.weight, std=start)
    nn.init.zeros_(output.bias)
    return nn.Sequential(nn.Dropout(dropout), output, nn.Flatten(0))


def require_divisor(setting: str, value: int, width: int) -> None:
    if width % value:
        raise MsaError(f"{setting}={value} must divide the width of {width}. Choose another with --set {setting}=N.")
