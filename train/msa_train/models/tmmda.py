"""TMMDA: "A New Token Mixup Multimodal Data Augmentation for Multimodal Sentiment Analysis" (WWW 2023)."""

import math
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from msa_runtime.spec import InputSpec, Positive
from msa_train.backbones.encoder import BackboneShape
from msa_train.layers import Attention, TransformerLayer, key_bias, mlp
from msa_train.models.base import Batch, SentimentModel, call_frozen, regression_head, require_divisor
from msa_train.models.normalise import Track
from msa_train.models.track_encoder import TrackEncoder
from msa_train.settings import Amount, Settings, Share

# Equations 4, 6 and 8: the donor below the low threshold, and the donor above the high one.
_DONORS = {"text": ("visual", "audio"), "visual": ("text", "audio"), "audio": ("text", "visual")}
_LETTER = {"text": "l", "visual": "v", "audio": "a"}


class TmmdaSettings(Settings, frozen=True, kw_only=True):
    width: Positive = 128  # d
    heads: Positive = 8
    rho_lv: Share = 0.3
    rho_la: Share = 0.7
    rho_vl: Share = 0.3
    rho_va: Share = 0.7
    rho_al: Share = 0.3
    rho_av: Share = 0.7
    noise: Amount = 0.1  # α
    jsd_weight: Amount = 0.5
    gan_weight: Amount = 0.5
    # Our addition: a task loss on the backbone's own [CLS], in training only. Without it a small backbone follows
    # the noise of the untrained layers above it, and ends up behind the words alone.
    text_weight: Amount = 1.0
    # Text leaves a layer norm, as the tracks do. Without it a track starts three times as loud as the words.
    text_norm: bool = False
    # The modules of Table 3.
    ctm: bool = True
    cgan: bool = True
    cme: bool = True
    # How a score is made without sampling; docs/models.md has the measurement behind the default.
    inference: Literal["expected_token", "expected_output"] = "expected_token"

    def thresholds(self, modality: str) -> tuple[float, float]:
        low, high = (getattr(self, f"rho_{_LETTER[modality]}{_LETTER[donor]}") for donor in _DONORS[modality])
        return low, high

    def __post_init__(self) -> None:
        for modality in _DONORS:
            low, high = self.thresholds(modality)
            if low > high:
                raise ValueError(f"the {modality} mixup thresholds are {low} and {high}; the first must not be higher")


class Tmmda(SentimentModel[TmmdaSettings]):
    settings_type = TmmdaSettings
    published = "0.703 / 0.801 / 86.9"
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {
            **{"width": 768, "learning_rate": 6e-5, "new_rate": 6e-5, "weight_decay": 0.0, "text_weight": 0.0},
            # The line above follows the paper. The rest is ours, for five epochs in place of 150; see docs/models.md.
            **{"loss": "l1", "layer_decay": 0.9, "averaging": 0.5},
            **{"text_norm": True, "modality_dropout": 0.5, "feature_noise": 1.0},
        }
    }

    def __init__(self, settings: TmmdaSettings, spec: InputSpec, shape: BackboneShape) -> None:
        super().__init__(settings, spec, shape)
        width, heads, names = settings.width, settings.heads, ["text", *self.widths]
        require_divisor("heads", heads, width)
        self.project_text = nn.Linear(shape.width, width)
        self.text_norm = nn.LayerNorm(width) if settings.text_norm else nn.Identity()
        self.encoders = nn.ModuleDict(
            {
                name: TrackEncoder(inputs, width, heads, shape.positions, settings.dropout)
                for name, inputs in self.widths.items()
            }
        )
        # The plain Transformer of Table 3 makes no virtual modalities at all.
        self.augmented = names if settings.ctm or settings.cgan else []
        adversarial = names if settings.cgan else []
        self.generators = nn.ModuleDict({name: mlp(width, width, width, nn.Tanh) for name in adversarial})
        self.discriminators = nn.ModuleDict({name: mlp(width, width // 4, 1, nn.LeakyReLU) for name in adversarial})
        self.cross_modal = nn.ModuleDict({name: Attention(width, heads) for name in self.augmented if settings.cme})
        self.modality_embeddings = nn.ParameterDict({name: 0.02 * torch.randn(width) for name in names})
        self.multimodal = TransformerLayer(width, heads, 4 * width, settings.dropout)
        self.head = nn.Sequential(
            nn.Linear(width, width), nn.ReLU(), regression_head(width, settings.dropout, width**-0.5)
        )
        self.text_head = regression_head(shape.width, settings.dropout) if settings.text_weight else None

    def score(self, batch: Batch) -> Tensor:
        raw, _ = self.represent(batch)
        return self.predict(raw, self.expected_virtual(raw))

    def losses(self, batch: Batch, labels: Tensor) -> dict[str, Tensor]:
        """Equation 22, plus the discriminators' own loss, which reaches no other weights."""
        raw, first_token = self.represent(batch)
        virtual = self.sampled_virtual(raw)
        losses = {"task": self.task_loss(self.predict(raw, virtual), labels)}
        if self.text_head:
            losses["text"] = self.settings.text_weight * self.task_loss(self.text_head(first_token), labels)

        def add(term: str, weight: float, per_token: Tensor, present: Tensor) -> None:
            mean = (per_token * present).sum() / present.sum().clamp(min=1)
            losses[term] = losses.get(term, 0) + weight * mean

        for name, generated in virtual.items():
            real, present = raw[name]
            if self.settings.jsd_weight:
                add("jsd", self.settings.jsd_weight, jensen_shannon(real, generated), present)  # eq. 17
            if self.settings.cgan:  # eq. 13; softplus(-x) is -log D, and softplus(x) is -log(1 - D)
                judge = self.discriminators[name]
                fooled = functional.softplus(-call_frozen(judge, generated).float())
                caught = functional.softplus(-judge(real.detach()).float()) + functional.softplus(
                    judge(generated.detach()).float()
                )
                add("generator", self.settings.gan_weight, fooled[..., 0], present)
                add("discriminator", self.settings.gan_weight, caught[..., 0], present)
        return losses

    def adversaries(self) -> list[nn.Parameter]:
        return list(self.discriminators.parameters())

    def represent(self, batch: Batch) -> tuple[dict[str, Track], Tensor]:
        """Section 3.2: X_L, X_A and X_V, each (batch, tokens, d). Also the backbone's own [CLS]."""
        words = self.backbone.encode(self.backbone.embed(batch.input_ids), batch.mask)
        nonverbal = {name: encode(batch.tracks[name]) for name, encode in self.encoders.items()}
        return {"text": Track(self.text_norm(self.project_text(words)), batch.mask), **nonverbal}, words[:, 0]

    def mixup_choices(self, raw: dict[str, Track], name: str) -> list[tuple[float, Tensor]]:
        """The three possible tokens with their probabilities. Where a donor is absent, a token stays itself."""
        own = raw[name].values
        if not self.settings.ctm:
            return [(1.0, torch.zeros_like(own))]
        below, above = (
            torch.where(raw[donor].present[..., None], raw[donor].values, own) if donor in raw else own
            for donor in _DONORS[name]
        )
        low, high = self.settings.thresholds(name)
        return [(low, below), (high - low, own), (1 - high, above)]

    def sampled_mixup(self, raw: dict[str, Track], name: str) -> Tensor:
        """Equations 4 to 12: one draw for each token, then noise."""
        (edge, mixed), *others = self.mixup_choices(raw, name)
        draw = torch.rand(*mixed.shape[:2], 1, device=mixed.device)
        for probability, tokens in others:
            mixed = torch.where(draw < edge, mixed, tokens)
            edge += probability
        return mixed + self.settings.noise * torch.randn_like(mixed)

    def generate(self, name: str, mixed: Tensor) -> Tensor:
        generated: Tensor = self.generators[name](mixed) if self.settings.cgan else mixed
        return generated

    def sampled_virtual(self, raw: dict[str, Track]) -> dict[str, Tensor]:
        return {name: self.generate(name, self.sampled_mixup(raw, name)) for name in self.augmented}

    def expected_virtual(self, raw: dict[str, Track]) -> dict[str, Tensor]:
        """What stands in for `sampled_virtual` when scoring."""
        virtual = {}
        for name in self.augmented:
            choices = [(probability, tokens) for probability, tokens in self.mixup_choices(raw, name) if probability]
            if self.settings.inference == "expected_token":
                virtual[name] = self.generate(name, _expectation(choices))
            else:
                virtual[name] = _expectation(
                    [(probability, self.generate(name, tokens)) for probability, tokens in choices]
                )
        return virtual

    def predict(self, raw: dict[str, Track], virtual: dict[str, Tensor]) -> Tensor:
        """Section 3.5: enhance each modality with its virtual twin, join them, and read [CLS]."""
        parts = []
        for name, (values, present) in raw.items():
            embedding = self.modality_embeddings[name]
            if name in self.cross_modal:
                values = values + self.cross_modal[name](values, virtual[name], key_bias(present))  # eq. 18 to 20
            parts.append(Track(values + embedding, present))
            if name in virtual and name not in self.cross_modal:
                parts.append(Track(virtual[name] + embedding, present))
        tokens, present = (torch.cat(column, 1) for column in zip(*parts, strict=True))
        fused = self.multimodal(tokens[:, :1], tokens, key_bias(present))[:, 0]
        scores: Tensor = self.head(fused)
        return scores


def jensen_shannon(first: Tensor, second: Tensor) -> Tensor:
    """Equations 14 to 16 for each token, between softmaxes over its features."""
    log_p, log_q = first.float().log_softmax(-1), second.float().log_softmax(-1)
    log_mean = torch.logaddexp(log_p, log_q) - math.log(2)
    return (log_p.exp() * (log_p - log_mean) + log_q.exp() * (log_q - log_mean)).sum(-1) / 2


def _expectation(choices: list[tuple[float, Tensor]]) -> Tensor:
    first, *others = (probability * value for probability, value in choices)
    return sum(others, first)
