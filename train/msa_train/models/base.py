"""What a model must provide to be trained, exported and checked. See docs/adding-a-model.md."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional

from msa_runtime.data.utterances import MODALITIES
from msa_runtime.errors import MsaError
from msa_runtime.spec import InputSpec
from msa_train.backbones.encoder import BackboneShape
from msa_train.backbones.generic import new_backbone
from msa_train.models.normalise import Normaliser, Track
from msa_train.settings import Settings

MAIN_STAGE = "main"


class Batch(NamedTuple):
    input_ids: Tensor  # (batch, tokens)
    mask: Tensor  # (batch, tokens), false at padding
    tracks: dict[str, Track]  # normalised features, for the modalities that the training data had
    places: Tensor | None = None  # in training, each utterance's index in the training split
    stage: str = MAIN_STAGE

    @property
    def has(self) -> dict[str, Tensor]:
        """For the text and each track, which utterances have it."""
        return {"text": self.mask[:, 0]} | {name: track.exists for name, track in self.tracks.items()}


class SentimentModel[SettingsT: Settings](nn.Module):
    settings_type: ClassVar[type[Settings]] = Settings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}  # where this model departs from a shared preset
    modalities: ClassVar[tuple[str, ...]] = MODALITIES  # it reads those of these that the data has
    reads_text: ClassVar[bool] = True
    published: ClassVar[str] = ""  # MAE / Corr / Acc-2 non0 on MOSI, for `study comparison`
    stages: tuple[str, ...] = (MAIN_STAGE,)  # an epoch passes over the data once for each

    def __init__(self, settings: SettingsT, spec: InputSpec, shape: BackboneShape) -> None:
        super().__init__()
        self.settings = settings
        self.text_spec = spec.text
        self.notes: dict[str, Tensor] = {}  # what training keeps between steps; in checkpoints, but not in the weights
        normalisers: dict[str, Normaliser] = {
            name: Normaliser(feature, settings.probe_above, settings.discount_unfamiliar)
            for name, feature in spec.features.items()
        }
        self.normalisers = nn.ModuleDict(normalisers)
        self.widths = {name: normaliser.width for name, normaliser in normalisers.items()}
        if self.reads_text:
            self.backbone = new_backbone(shape, settings.dropout, settings.attention_dropout)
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

    def begin_training(self, labels: Tensor) -> None:
        """Given the training split's labels, in the order that `Batch.places` counts."""

    def end_epoch(self, epoch: int, summed: Callable[[Tensor], Tensor]) -> None:
        """Epochs count from 0. Each process saw only its share of the data, and `summed` adds a tensor over all."""

    def text_vector(self, batch: Batch) -> Tensor:
        """The backbone's one vector for each utterance, from the words alone."""
        return self.backbone.pool(self.backbone.embed(batch.input_ids), batch.mask, self.settings.pooling)

    def task_loss(self, scores: Tensor, labels: Tensor) -> Tensor:
        return (functional.l1_loss if self.settings.loss == "l1" else functional.mse_loss)(scores.float(), labels)

    def forward(
        self,
        inputs: Mapping[str, Tensor],
        labels: Tensor | None = None,
        places: Tensor | None = None,
        stage: str = MAIN_STAGE,
    ) -> Any:
        """Scores for the graph's inputs or, given labels, the losses."""
        batch = self.prepare(inputs)
        return self.score(batch) if labels is None else self.losses(batch._replace(places=places, stage=stage), labels)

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


def presets_with(new_rate: float, **paper: Any) -> dict[str, dict[str, Any]]:
    """Fusion layers start from nothing whatever the backbone, and at its rate they would never come to use a voice."""
    rate = {"new_rate": new_rate}
    return {"edge": rate, "best": rate, "paper": {**rate, **paper}}


def regression_head(width: int, dropout: float, start: float = 0.02) -> nn.Module:
    output = nn.Linear(width, 1)
    nn.init.normal_(output.weight, std=start)
    nn.init.zeros_(output.bias)
    return nn.Sequential(nn.Dropout(dropout), output, nn.Flatten(0))


def call_frozen(module: nn.Module, inputs: Tensor) -> Tensor:
    """The gradient reaches the inputs, but not the module's weights."""
    weights = {name: weight.detach() for name, weight in module.named_parameters()}
    outputs: Tensor = functional_call(module, weights, inputs)
    return outputs


def require_divisor(setting: str, value: int, width: int) -> None:
    if width % value:
        raise MsaError(f"{setting}={value} must divide the width of {width}. Choose another with --set {setting}=N.")
