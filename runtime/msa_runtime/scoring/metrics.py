"""The field's metrics, defined as the MMSA toolkit computes them so that figures compare with the literature."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from msa_runtime.bundle import Metrics

# CH-SIMS's classes are closed on the right, so 0 is negative. In float32, as MMSA compares them.
_SIMS_EDGES = {2: [0.0], 3: [-0.1, 0.1], 5: [-0.7, -0.1, 0.1, 0.7]}


def sentiment_metrics(scores: ArrayLike, labels: ArrayLike, label_scale: float = 3.0) -> Metrics:
    """Accuracies and F1 are in percent. A figure that is undefined, such as a constant's correlation, is None."""
    predicted, true = np.asarray(scores, np.float64), np.asarray(labels, np.float64)
    if label_scale == 1:
        return _sims_metrics(predicted.clip(-1, 1), true.clip(-1, 1))
    predicted_class, true_class = (
        np.where(np.abs(values) <= _neutral_within(label_scale), 0, np.sign(values)) for values in (predicted, true)
    )
    return _shared_metrics(predicted, true) | {
        "acc5": _accuracy(predicted.clip(-2, 2).round(), true.clip(-2, 2).round()),
        "acc7": _accuracy(predicted.clip(-3, 3).round(), true.clip(-3, 3).round()),
        "acc3": _accuracy(predicted_class, true_class),
        "f1_3": _weighted_f1(predicted_class, true_class),
    }


def _sims_metrics(predicted: NDArray[np.float64], true: NDArray[np.float64]) -> Metrics:
    def classes(count: int) -> list[NDArray[np.intp]]:
        edges = np.array(_SIMS_EDGES[count], np.float32)
        return [np.digitize(values.astype(np.float32), edges, right=True) for values in (predicted, true)]

    return _shared_metrics(predicted, true) | {
        "acc5": _accuracy(*classes(5)),
        "acc7": None,
        "acc3": _accuracy(*classes(3)),
        "f1_3": _weighted_f1(*classes(3)),
        "acc2": _accuracy(*classes(2)),
        "f1": _weighted_f1(*classes(2)),
    }


def _shared_metrics(predicted: NDArray[np.float64], true: NDArray[np.float64]) -> Metrics:
    predicted_non0, true_non0 = predicted[true != 0], true[true != 0]
    return {
        "n": len(true),
        "mae": _mean(np.abs(predicted - true)),
        "corr": _correlation(predicted, true),
        "mae_non0": _mean(np.abs(predicted_non0 - true_non0)),
        "corr_non0": _correlation(predicted_non0, true_non0),
        "acc2_has0": _accuracy(predicted >= 0, true >= 0),
        "f1_has0": _weighted_f1(predicted >= 0, true >= 0),
        "acc2_non0": _accuracy(predicted_non0 > 0, true_non0 > 0),
        "f1_non0": _weighted_f1(predicted_non0 > 0, true_non0 > 0),
    }


def sentiment_of(score: float, label_scale: float) -> str:
    if abs(score) <= _neutral_within(label_scale):
        return "neutral"
    return "positive" if score > 0 else "negative"


def _neutral_within(label_scale: float) -> float:
    return label_scale / 6


def _mean(values: NDArray[Any]) -> float | None:
    return float(values.mean()) if len(values) else None


def _accuracy(predicted: NDArray[Any], true: NDArray[Any]) -> float | None:
    return _mean(100 * (predicted == true))


def _correlation(predicted: NDArray[np.float64], true: NDArray[np.float64]) -> float | None:
    if len(true) < 2 or np.ptp(predicted) == 0 or np.ptp(true) == 0:
        return None
    return float(np.corrcoef(predicted, true)[0, 1])


def _weighted_f1(predicted: NDArray[Any], true: NDArray[Any]) -> float | None:
    if not len(true):
        return None
    total = 0.0
    for side in np.unique(true):
        said, was = predicted == side, true == side
        total += was.mean() * 2 * (said & was).sum() / (said.sum() + was.sum())
    return float(100 * total)
