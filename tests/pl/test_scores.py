import numpy as np
import pandas as pd
import pytest

import census_sc as cs


def drawn_table(ax):
    rows = [label.get_text().rsplit(" (", 1)[0] for label in ax.get_yticklabels()]
    return pd.DataFrame(ax.images[0].get_array(), rows, [label.get_text() for label in ax.get_xticklabels()])


def test_confusion_holds_each_true_types_percentages(blood, legible):
    expected = 100 * pd.crosstab(blood.obs["bulk_labels"], blood.obs["census_cell_type"], normalize="index")
    scores = cs.tl.evaluate(blood, "census_cell_type", "bulk_labels", n_bootstrap=0)
    for ax in (cs.pl.confusion(blood, truth="bulk_labels", show=False), cs.pl.confusion(scores, show=False)):
        table = drawn_table(ax)
        np.testing.assert_allclose(table.loc[list(expected.index), list(expected.columns)], expected)
        assert {"CD19+ B (95)", f"{table.to_numpy().max():.0f}"} <= set(legible(ax))


def test_the_same_names_make_a_diagonal_and_missing_labels_count(blood, legible):
    blood.obs["guess"] = blood.obs["bulk_labels"].astype(object).where(np.arange(700) % 10 > 0)
    table = drawn_table(cs.pl.confusion(blood, "guess", "bulk_labels", show=False))
    assert list(table.drop(columns="unknown").columns) == list(table.index)
    np.testing.assert_allclose(table.sum(axis=1), 100)
    blood.obs["one"] = "all"
    assert "all (700)" in legible(cs.pl.confusion(blood, "one", "one", show=False))


def test_confusion_refuses_what_it_cannot_draw(blood):
    with pytest.raises(ValueError, match="true labels"):
        cs.pl.confusion(blood)
    with pytest.raises(ValueError, match="different labels"):
        cs.pl.confusion(blood, truth="n_counts")


def test_benchmark_shows_scores_intervals_times_and_rare_types(blood, legible):
    studies = {"first": blood[:350].copy(), "second": blood[350:].copy()}
    result = cs.tl.benchmark(
        studies, "bulk_labels", methods=["knn9", "nearest_mean"], n_folds=2, n_bootstrap=50, n_jobs=1
    )
    axes = cs.pl.benchmark(result, show=False)
    assert {"first", "second", "knn9", "Weighted F1 (cells)"} <= set(legible(axes))
    methods, scores = result.summary["method"], result.scores.query("metric == 'weighted_f1'")
    intervals, points = axes[0].collections
    np.testing.assert_allclose(np.array(intervals.get_segments())[:, :, 0], scores[["low", "high"]])
    values, rows = np.asarray(points.get_offsets()).T
    np.testing.assert_allclose(values, scores["value"])
    assert list(methods[rows.round().astype(int)]) == list(scores["method"])
    assert len(axes[1].collections[0].get_offsets()) == 2
    np.testing.assert_allclose(axes[2].collections[1].get_offsets()[:, 0], result.summary["rare_f1"])
    with pytest.raises(ValueError, match="macro_f1"):
        cs.pl.benchmark(result, metric="macro")
    with pytest.raises(TypeError, match="benchmark"):
        cs.pl.benchmark(result.summary)
    with pytest.raises(ValueError, match=r"result of cs\.tl\.evaluate"):  # it would pool the methods
        cs.pl.confusion(result)
