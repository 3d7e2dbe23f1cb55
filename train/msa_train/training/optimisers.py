"""Optimisers and the learning-rate schedule."""

from collections import defaultdict
from typing import Any

from torch.optim import AdamW, Optimizer

from msa_train.models.base import SentimentModel
from msa_train.settings import Settings


def optimisers_for(model: SentimentModel[Any]) -> list[Optimizer]:
    """One optimiser for the model, and one for its adversaries if it has any."""
    settings: Settings = model.settings
    adversaries = set(model.adversaries())
    sides: list[dict[tuple[float, float], list[Any]]] = [defaultdict(list), defaultdict(list)]
    for name, parameter in model.named_parameters():
        if parameter.requires_grad:
            decay = settings.weight_decay if parameter.ndim > 1 else 0.0
            sides[parameter in adversaries][_peak_rate(name, model), decay].append(parameter)
    return [
        AdamW(
            [{"params": group, "peak_rate": rate, "weight_decay": decay} for (rate, decay), group in side.items()],
            fused=True,
        )
        for side in sides
        if side
    ]


def set_rates(optimiser: Optimizer, progress: float, settings: Settings) -> None:
    """Set the rates for a step that lies `progress` of the way through training."""
    if progress < settings.warmup:
        share = progress / settings.warmup
    else:
        share = (1 - progress) / (1 - settings.warmup) if settings.schedule == "linear" else 1.0
    for group in optimiser.param_groups:
        group["lr"] = group["peak_rate"] * share


def _peak_rate(name: str, model: SentimentModel[Any]) -> float:
    settings: Settings = model.settings
    if not name.startswith("backbone."):
        return settings.new_rate
    return settings.learning_rate * settings.layer_decay ** model.backbone.depth_of(name.removeprefix("backbone."))
