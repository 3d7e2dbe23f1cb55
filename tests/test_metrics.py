import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import pearsonr
from sklearn.metrics import accuracy_score, f1_score, mean_absolute_error

from msa_runtime.scoring.metrics import sentiment_metrics, sentiment_of

# Quarters land on zero, and on the halves at which classes round.
VALUES = st.integers(-16, 16).map(lambda quarters: quarters / 4)


@given(st.lists(st.tuples(VALUES, VALUES), max_size=40))
def test_metrics_equal_scikit_learns_and_scipys(pairs):
    scores, labels = np.array([*pairs, (0.3, 1.0), (-0.6, -2.0)]).T
    s, y = scores[labels != 0], labels[labels != 0]
    expected = {
        "n": len(labels),
        "mae": mean_absolute_error(labels, scores),
        "corr": pearsonr(scores, labels).statistic,
        "mae_non0": mean_absolute_error(y, s),
        "corr_non0": pearsonr(s, y).statistic,
        "acc2_has0": 100 * accuracy_score(labels >= 0, scores >= 0),
        "f1_has0": 100 * f1_score(labels >= 0, scores >= 0, average="weighted"),
        "acc2_non0": 100 * accuracy_score(y > 0, s > 0),
        "f1_non0": 100 * f1_score(y > 0, s > 0, average="weighted"),
        "acc5": 100 * accuracy_score(np.round(np.clip(labels, -2, 2)), np.round(np.clip(scores, -2, 2))),
        "acc7": 100 * accuracy_score(np.round(np.clip(labels, -3, 3)), np.round(np.clip(scores, -3, 3))),
    }
    found = sentiment_metrics(scores, labels)
    assert list(found) == list(expected)
    assert found == pytest.approx(expected)


def test_undefined_figures_are_none():
    metrics = sentiment_metrics([1.0, 1.0], [0.0, 0.0])
    assert (metrics["mae"], metrics["corr"], metrics["acc2_non0"]) == (1.0, None, None)


def test_neutral_is_within_a_sixth_of_the_scale():
    assert [sentiment_of(score, 3) for score in (-0.51, -0.5, 0.5, 0.51)] == [
        "negative",
        "neutral",
        "neutral",
        "positive",
    ]
    assert sentiment_of(0.2, 1) == "positive"
