import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sklearn
from sklearn.metrics import balanced_accuracy_score, f1_score

from census_sc._benchmark import labels, metrics
from census_sc._benchmark.metrics import LabelPairs


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 5)), min_size=1))
@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_the_formulas_are_scikit_learns(cells):
    true, predicted = np.array(cells).T
    types, true = np.unique(true, return_inverse=True)
    only_true = {"labels": range(len(types)), "zero_division": 0}
    precision, recall, f1, _ = sklearn.precision_recall_fscore_support(true, predicted, average=None, **only_true)
    expected = {
        "weighted_f1": f1_score(true, predicted, average="weighted", **only_true),
        "macro_f1": f1_score(true, predicted, average="macro", **only_true),
        "accuracy": sklearn.accuracy_score(true, predicted),
        "ari": sklearn.adjusted_rand_score(true, predicted),
        "homogeneity": sklearn.homogeneity_score(true, predicted),
    }
    pairs, counts = LabelPairs.count(true, predicted)
    ours = pairs.overall(counts[None].astype(float)) | pairs.per_type(counts[None].astype(float))
    for name, value in (expected | {"precision": precision, "recall": recall, "f1": f1}).items():
        np.testing.assert_allclose(ours[name][0], value, atol=1e-9, err_msg=name)


def test_balanced_accuracy_is_each_type_against_the_rest():
    true, predicted = np.random.default_rng(0).integers(0, [[3], [5]], (2, 200))
    pairs, counts = LabelPairs.count(true, predicted)
    expected = [balanced_accuracy_score(true == code, predicted == code) for code in range(3)]
    np.testing.assert_allclose(pairs.per_type(counts[None].astype(float))["balanced_accuracy"][0], expected)


def test_intervals_are_those_of_drawing_cells(monkeypatch):
    monkeypatch.setattr(metrics, "COUNTS_PER_BLOCK", 5000)
    rng = np.random.default_rng(0)
    true = rng.integers(3, size=300)
    predicted = np.where(rng.random(300) < 0.7, true, rng.integers(4, size=300))
    draws = rng.integers(300, size=(300, 300))
    slow = [f1_score(true[rows], predicted[rows], labels=range(3), average="weighted") for rows in draws]
    pairs, counts = LabelPairs.count(true, predicted)
    fast = metrics.intervals(pairs.overall, counts, 4000, rng)["weighted_f1"]
    np.testing.assert_allclose(fast, np.percentile(slow, [2.5, 97.5]), atol=0.015)


def test_a_type_that_a_sample_misses_adds_no_zero():
    true = np.array([0] * 30 + [1])
    pairs, counts = LabelPairs.count(true, true)
    assert metrics.intervals(pairs.overall, counts, 200, np.random.default_rng(0))["macro_f1"].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ([999, 1000, 8001], [True, False, False]),
        ([4900, 5000, 90_100], [True, False, False]),
        ([29, 30, 41], [True, False, False]),
    ],
)
def test_under_represented(sizes, expected):
    truth = pd.Categorical(np.repeat(list("abc"), sizes))
    assert labels.describe(truth, None, None, {})["under_represented"].tolist() == expected
