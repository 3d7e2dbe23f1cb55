"""Feature handling. It is part of the model, and so of the graph, so that every runtime gets it."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from msa_runtime.data.utterances import Floats, Utterances, is_all_zero
from msa_runtime.errors import MsaError
from msa_runtime.media.recipe import is_per_utterance
from msa_runtime.spec import FeatureSpec

# Normalised values are cut off here, so that one wild frame cannot run away with a score.
_CLIP = 6.0
# Raw values are cut off here, so that their squares are finite in float32.
_LARGEST = 1e15
_PROBE_WIDTH = 2  # the label, and its strength
_FADING = 3  # another corpus lies at about twice the reach of a model that knows one, and so counts an eighth


class Track(NamedTuple):
    """One modality over the tokens. Values are zero wherever something is missing."""

    values: Tensor  # (batch, tokens, width)
    present: Tensor  # (batch, tokens), boolean

    @property
    def exists(self) -> Tensor:
        """Whether each utterance has any row."""
        return self.present.float().amax(1) > 0


class Normaliser(nn.Module):
    mean: Tensor
    scale: Tensor
    probe: Tensor | None  # see probe.py
    reach: Tensor | None  # the mean square of an utterance's mean row, up to which it is familiar

    def __init__(self, spec: FeatureSpec, probe_above: int = 0, discount_unfamiliar: bool = False) -> None:
        super().__init__()
        self.has_one_row = spec.per_utterance
        self.is_z_scored = spec.normalisation == "utterance"
        std = torch.tensor(spec.std)
        # A column that never varied in training taught the model nothing, so it stays zero.
        self.register_buffer("scale", torch.where(std > 0, 1 / std, 0), persistent=False)
        self.register_buffer("mean", torch.tensor(spec.mean), persistent=False)
        probed = 0 < probe_above < spec.width and not self.is_z_scored  # those all have a mean row of zero
        self.width = _PROBE_WIDTH if probed else spec.width
        self.register_buffer("probe", torch.zeros(spec.width, self.width) if probed else None)
        self.register_buffer("reach", torch.tensor(_CLIP**2) if probed and discount_unfamiliar else None)

    def forward(self, raw: Tensor, is_word: Tensor) -> Track:
        track = self.standardised(raw, torch.ones_like(is_word[:, :1]) if self.has_one_row else is_word)
        values, present = track
        if self.probe is not None:
            values = values @ self.probe
        if self.reach is not None:
            count = present.to(track.values.dtype).sum(1, keepdim=True).clamp(min=1)
            distance = (_sum_in_order(track.values)[:, 0] / count).square().mean(1)
            values = values * (self.reach / distance.maximum(self.reach)).pow(_FADING)[:, None, None]
        return Track(values * is_word[..., None], present & is_word) if self.has_one_row else Track(values, present)

    def standardised(self, raw: Tensor, is_word: Tensor) -> Track:
        known = (raw.abs() < torch.inf) & is_word[..., None]  # NaN compares false
        weights = known.to(raw.dtype)
        raw = torch.where(known, raw, -_LARGEST).clamp(-_LARGEST, _LARGEST)
        if self.is_z_scored:
            count = weights.sum(1, keepdim=True).clamp(min=1)
            # Measured from its maximum, a constant column is exactly zero, not rounding error blown up to one.
            shifted = (raw - raw.amax(1, keepdim=True)) * weights
            centred = (shifted - _sum_in_order(shifted) / count) * weights
            values = centred / (_sum_in_order(centred * centred).div(count).sqrt() + 1e-6) * self.scale.sign()
        else:
            values = (raw - self.mean) * weights * self.scale
        return Track(values.clamp(-_CLIP, _CLIP), weights.amax(2) > 0)


def _sum_in_order(rows: Tensor) -> Tensor:
    """A plain sum's last bit changes with the padding. One int8 rounding can turn on that, and move a score by 0.02."""
    return rows.cumsum(1)[:, -1:]


def describe_features(train: Utterances, modality: str) -> FeatureSpec:
    """How to normalise a modality, from the training split alone."""
    width = train.widths[modality]
    count, total, squares = np.zeros((3, width))
    low, high = np.full(width, np.inf), np.full(width, -np.inf)
    z_scored = []
    for item in train:
        rows = item.features.get(modality)
        if rows is None or not len(rows) or (width > 1 and is_all_zero(rows)):
            continue
        known = np.isfinite(rows)
        values = np.where(known, rows, 0).clip(-_LARGEST, _LARGEST).astype(np.float64)
        count, total, squares = count + known.sum(0), total + values.sum(0), squares + (values**2).sum(0)
        low = np.minimum(low, values.min(0, initial=np.inf, where=known))
        high = np.maximum(high, values.max(0, initial=-np.inf, where=known))
        if len(rows) > 2 and known.all() and (rows != rows[0]).any():
            z_scored.append(_is_z_scored(rows))
    if not count.any():
        raise MsaError(f"Every {modality} value in the training split of {train.source} is missing. Remove that key.")
    mean = total / np.maximum(count, 1)
    std = np.sqrt(np.maximum(squares / np.maximum(count, 1) - mean**2, 0))
    std[high <= low] = 0  # rounding would leave a constant column a tiny spread
    is_z_scored = bool(z_scored) and np.mean(z_scored) > 0.9
    return FeatureSpec(
        width=width,
        feature_set=train.feature_sets.get(modality),
        normalisation="utterance" if is_z_scored else "training",
        mean=mean.astype(np.float32).tolist(),
        std=std.astype(np.float32).tolist(),
        per_utterance=is_per_utterance(modality, train.feature_sets.get(modality)),
    )


def _is_z_scored(rows: Floats) -> bool:
    varying = rows[:, rows.max(0) > rows.min(0)].astype(np.float64)
    return bool(np.median(np.abs(varying.mean(0))) < 0.01 and abs(np.median(varying.std(0)) - 1) < 0.2)
