"""Wide features, such as a speech encoder's, reduced by ridge regression to what they say about the label.

Gradients that come back through a language model are too noisy to find that direction in a thousand utterances, and
fit the training speakers instead.
"""

import numpy as np
import torch
from torch import Tensor

from msa_runtime.data.splits import groups_of
from msa_runtime.data.utterances import Utterances
from msa_train.models.normalise import Normaliser

_FOLDS = 5
_FEWEST_TO_GO_ON = 20
_FAMILIAR_SHARE = 0.9
_SPREAD = 2.5  # of a perfect prediction; it sets a good one well above `feature_noise`
_PENALTIES = torch.logspace(3, -2, 11, dtype=torch.float64)  # in units of an utterance's mean squared length


def fit_probe(normaliser: Normaliser, train: Utterances, modality: str, penalty: float = 0.0) -> None:
    """Predict the label and its strength from each utterance's mean row.

    Outputs are not standardised again, so features that say little about other speakers stay small. A probe that
    was fitted before, in an earlier run, changes only as far as cross-validation shows to help.
    """
    # A near-copy in another fold would let noise pass for signal.
    train = train.with_items(item for item in train if not item.is_copy)
    train = train.where(np.nan_to_num(item.features.get(modality, 0.0), posinf=0, neginf=0).any() for item in train)
    assert normaliser.probe is not None
    earlier = normaliser.probe.double()
    if earlier.any() and len(train) < _FEWEST_TO_GO_ON:
        return
    means = torch.stack([mean_row(normaliser, torch.tensor(item.features[modality])) for item in train]).double()
    labels = torch.from_numpy(train.labels()).double()
    targets = torch.stack([labels, labels.abs()], 1)
    targets = (targets - targets.mean(0)) * _SPREAD / targets.std(0, correction=0).clamp(min=1e-6)
    distances = means.square().mean(1)
    means -= means.mean(0)
    targets -= means @ earlier
    penalties = torch.tensor([penalty]).double() if penalty else _PENALTIES
    penalties = penalties * means.square().sum(1).mean().clamp(min=1e-6)

    folds = torch.zeros(len(train), dtype=torch.long)
    for number, members in enumerate(groups_of(train.items, at_least=2)):
        folds[members] = number % _FOLDS
    errors = torch.zeros(len(penalties), targets.shape[1])
    for fold in () if penalty else folds.unique():
        held = folds == fold
        errors += (means[held] @ _ridge(means[~held], targets[~held], penalties) - targets[held]).square().sum(1)
    weights = _ridge(means, targets, penalties)
    chosen = torch.stack([weights[best, :, column] for column, best in enumerate(errors.argmin(0))], 1)
    normaliser.probe = (earlier + chosen).float()
    if normaliser.reach is not None and earlier.any():  # the new data is familiar from now on
        normaliser.reach = normaliser.reach.maximum(distances.quantile(_FAMILIAR_SHARE).float())
    elif normaliser.reach is not None:
        normaliser.reach = _reach(means, folds)


def _reach(means: Tensor, folds: Tensor) -> Tensor:
    """How far the utterances of a new speaker lie, as nearly all in each fold do when the others set the scale."""
    if len(folds.unique()) == 1:
        return torch.tensor(1.0)
    distances = []
    for fold in folds.unique():
        others = means[folds != fold]
        # A spread of a tenth at least, since a few utterances may have none.
        stretch = (means.std(0, correction=0) / others.std(0, correction=0)).nan_to_num(1).clamp(max=10)
        distances.append(((means[folds == fold] - others.mean(0)) * stretch).square().mean(1))
    return torch.cat(distances).quantile(_FAMILIAR_SHARE).clamp(min=1e-6).float()


def mean_row(normaliser: Normaliser, rows: Tensor) -> Tensor:
    values, present = normaliser.standardised(rows[None], torch.ones(1, len(rows), dtype=torch.bool))
    return values[present].mean(0)


def _ridge(inputs: Tensor, targets: Tensor, penalties: Tensor) -> Tensor:
    """Weights for every penalty at once: (penalties, inputs, targets)."""
    strengths, directions = torch.linalg.eigh(inputs.T @ inputs)
    weights: Tensor = directions @ (directions.T @ inputs.T @ targets / (strengths + penalties[:, None])[..., None])
    return weights
