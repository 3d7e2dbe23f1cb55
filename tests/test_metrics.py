import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import pearsonr
from sklearn.metrics import accuracy_score, f1_score, mean_absolute_error

from msa_runtime.scoring.metrics import sentiment_metrics, sentiment_of

# Quarters land on zero, and on the halves at which classes round.
VALUES = st.integers(-16, 16).map(lambda quarters: quarters / 4)


def three_classes(values):
    return [sentiment_of(value, 3) for value in values]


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
        "acc3": 100 * accuracy_score(three_classes(labels), three_classes(scores)),
        "f1_3": 100 * f1_score(three_classes(labels), three_classes(scores), average="weighted"),
    }
    found = sentiment_metrics(scores, labels)
    assert list(found) == list(expected)
    assert found == pytest.approx(expected)


@given(st.lists(st.tuples(st.integers(-13, 13), st.integers(-10, 10)), max_size=40))
def test_labels_within_one_get_the_metrics_of_ch_sims(pairs):
    scores, labels = np.array([*pairs, (3, 10), (-6, -2)], np.float32).T / np.float32(10)

    def classes(*edges):
        """Each is closed on the right."""
        return [[sum(value > np.float32(edge) for edge in edges) for value in values] for values in (labels, scores)]

    expected = {
        "mae": mean_absolute_error(labels, scores.clip(-1, 1)),
        "corr": pearsonr(scores.clip(-1, 1), labels).statistic,
        "acc2": 100 * accuracy_score(*classes(0)),
        "f1": 100 * f1_score(*classes(0), average="weighted"),
        "acc3": 100 * accuracy_score(*classes(-0.1, 0.1)),
        "acc5": 100 * accuracy_score(*classes(-0.7, -0.1, 0.1, 0.7)),
        "acc7": None,
    }
    found = sentiment_metrics(scores, labels, label_scale=1)
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-5)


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
