"""Each kernel of training and scoring against NumPy, SciPy, scikit-learn or XGBoost."""

import json

import numpy as np
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression

from census_sc import Recipe
from census_sc._core.classifier import augment, features, linear, regression, simulation
from census_sc._core.classifier.hierarchy import Hierarchy
from census_sc._core.classifier.markers import Ranking, find_markers
from census_sc._core.classifier.routing import softmax
from census_sc._core.classifier.trees import Trees
from census_sc._core.numeric import rows, sampling
from census_sc._core.numeric.product import multiply, padded
from census_sc._core.stabilize import neighbors, smoothing

seeds = st.integers(0, 999)


def counts(seed, shape=(40, 30), mean=1.0):
    return np.random.default_rng(seed).poisson(mean, shape).clip(max=15).astype(np.float32)


@given(seeds, st.integers(1, 170), st.booleans())
def test_multiply(seed, width, pad):
    dense, weights = counts(seed), np.random.default_rng(seed).normal(size=(30, width))
    product = multiply(sparse.csr_array(dense), padded(weights) if pad else weights, slice(3, 20))
    np.testing.assert_allclose(product[:, :width], dense[3:20] @ weights, atol=1e-4)


@given(seeds)
def test_group_sums(seed):
    dense, groups = counts(seed), np.arange(40) % 3
    np.testing.assert_array_equal(rows.group_sums(sparse.csr_array(dense), groups, 3), np.eye(3)[groups].T @ dense)


@given(seeds)
def test_gather_adds_repeats_and_drops_the_rest(seed):
    dense, column_gene = counts(seed), np.random.default_rng(seed).integers(-1, 12, 30, dtype=np.int32)
    gathered = features.gather(sparse.csr_array(dense), column_gene, 12)
    expected = dense @ (column_gene[:, None] == np.arange(12))
    np.testing.assert_array_equal(gathered.toarray(), expected)
    assert gathered.nnz == np.count_nonzero(expected)


@given(seeds, st.sampled_from([1, 1e-3, 37.7]))
def test_cell_features_at_any_scale(seed, scale):
    dense = counts(seed, mean=2)
    cells = sparse.csr_array(dense * np.float32(scale))
    levels, ranks = features.cell_levels(cells), features.cell_ranks(cells)
    logs = np.log1p(dense / dense.sum(axis=1, keepdims=True) * features.TOTAL)
    np.testing.assert_allclose(levels.toarray(), logs / np.linalg.norm(logs, axis=1, keepdims=True), atol=1e-6)
    positive = np.where(dense > 0, dense, np.nan)
    expected = (stats.rankdata(positive, axis=1, nan_policy="omit") - 0.5) / (dense > 0).sum(axis=1, keepdims=True)
    chosen, markers = np.array([5, 2]), np.array([7, 0, 21], np.int32)
    np.testing.assert_allclose(
        features.marker_columns(ranks, chosen, markers)[:, :-1], expected[chosen][:, markers], 1e-6
    )


def test_markers_are_wilcoxon_tests_of_each_child_against_its_siblings():
    types = np.arange(120) % 4
    dense = counts(0, (120, 30), mean=1 + 2 * (np.arange(30) % 4 == types[:, None]))
    tree = Hierarchy.from_parents({"d": "root", "group": "root", "a": "group", "b": "group", "c": "group"})
    markers = find_markers(sparse.csr_array(dense), types, tree, Recipe(), Ranking.EFFECT)(tree.names.index("group"))
    shares = dense / dense.sum(axis=1, keepdims=True).astype(float)
    for gene, child, p_value in zip(markers.gene, markers.child, markers.p_value, strict=True):
        own = types == tree.cell_types.index(tree.names[child])
        assert p_value == pytest.approx(stats.mannwhitneyu(shares[own, gene], shares[~own & (types > 0), gene]).pvalue)
    assert (markers.best(3).gene % 4).tolist() == [1] * 3 + [2] * 3 + [3] * 3


@pytest.mark.parametrize(
    ("objective", "n_children"),
    [("binary:logistic", 2), ("multi:softprob", 4), ("reg:squarederror", 2), ("reg:squarederror", 3)],
)
def test_trees_give_xgboosts_margins(objective, n_children):
    rng = np.random.default_rng(0)
    table = rng.integers(0, 20, (300, 8)).astype(np.float32) / 20
    sides = (table[:, :3].sum(axis=1) * 3).astype(int) % n_children
    table[rng.random(table.shape) < 0.3] = np.nan
    parameters = {"objective": objective, "base_score": 0.5, "nthread": 1}
    parameters |= {"num_class": 4} if n_children == 4 else {}
    data = xgboost.DMatrix(table, np.eye(3)[sides] if n_children == 3 else sides, nthread=1)
    booster = xgboost.train(parameters, data, 10)
    margins = Trees.from_xgboost(json.loads(booster.save_raw("json")), range(8), [0] * 8).margins(table)
    if objective != "reg:squarederror":
        margins = softmax(margins)
    np.testing.assert_allclose(margins[:, 1] if n_children == 2 else margins, booster.predict(data), atol=1e-5)


def test_linear_evidence_is_ridge_logistic_regression():
    types = np.arange(150) % 3
    levels = features.cell_levels(sparse.csr_array(counts(1, (150, 30), 1 + (np.arange(30) % 3 == types[:, None]))))
    scales, examples = np.linspace(0.3, 2, 30, dtype=np.float32), regression.Examples(levels, types, np.full(150, 0.02))
    weights, intercept = regression.fit_linear(examples, 0.01, scales, np.random.default_rng(0), 2000)
    scaled = levels.toarray() * scales
    expected = LogisticRegression(tol=1e-8).fit(scaled, types, 100 * examples.weights).predict_proba(scaled)
    np.testing.assert_allclose(softmax(levels @ weights + intercept), expected, atol=0.02)


def test_drawn_counts_are_poisson_around_the_blend():
    table, factors, n = counts(3, (3, 40), 4), np.linspace(0.5, 2, 40)[None], 4000
    blends = simulation.Blends(np.tile([2, 0], (n, 1)), np.tile([3, 1], (n, 1)), np.full(n, 60), (factors, np.zeros(n)))
    drawn = simulation.draw(blends, sparse.csr_array(table), (0, 0), np.random.default_rng(0)).toarray()
    expected = (3 * table[2] + table[0]) * factors[0]
    np.testing.assert_allclose(drawn.mean(axis=0), expected * 60 / expected.sum(), atol=0.1)
    np.testing.assert_allclose(drawn.var(axis=0), drawn.mean(axis=0), rtol=0.15)


def test_the_penalty_spares_specific_genes_and_not_abundant_ones():
    # A marker, a gene as common that is alike in both types, and an abundant one.
    profiles, noise = np.array([[0.2, 0.1, 0.8], [0, 0.1, 0.8]], np.float32), np.full(3, 0.01, np.float32)
    np.testing.assert_allclose(linear.gene_scales(profiles, noise, specific=0, abundant=0), 1)
    marker, plain, abundant = linear.gene_scales(profiles, noise, specific=0.5, abundant=0.5)
    assert marker / plain == pytest.approx(np.sqrt(1.02 / 0.02))
    assert abundant / plain == pytest.approx(np.sqrt((0.1 + 1 / 3) / (0.8 + 1 / 3)))


@given(seeds, st.integers(1, 60))
def test_neighbours_are_exact_for_small_data(seed, n_points):
    points = np.random.default_rng(seed).normal(size=(n_points, 4)).astype(np.float32)
    found = neighbors.nearest_neighbors(points, 5, 1)
    distances = cdist(points, points)
    np.testing.assert_allclose(np.take_along_axis(distances, found, 1), np.sort(distances)[:, 1:6], atol=1e-4)
    directed = np.zeros((n_points, n_points), bool)
    np.put_along_axis(directed, found, True, 1)
    np.testing.assert_array_equal(neighbors.mutual_graph(found).toarray() > 0, directed & directed.T)


def test_most_neighbours_are_found_in_large_data():
    rng = np.random.default_rng(0)
    points = (rng.normal(0, 3, (12, 8))[np.arange(9000) % 12] + rng.normal(size=(9000, 8))).astype(np.float32)
    found, true = neighbors.nearest_neighbors(points, 10)[:300], np.argsort(cdist(points[:300], points))[:, 1:11]
    assert np.mean([len(set(a) & set(b)) for a, b in zip(found, true, strict=True)]) > 8


def test_smoothing_corrects_doubtful_cells_and_spares_confident_ones():
    types = np.array([[0.99, 0.01]] * 8 + [[0.4, 0.6], [0.1, 0.9]], np.float32)
    graph = smoothing.as_shares(sparse.csr_array(1 - np.eye(10, dtype=np.float32)))
    assert smoothing.smooth(types, graph, 1).argmax(axis=1).tolist() == [0] * 9 + [1]


def test_copies_are_shallower_and_show_no_new_gene():
    dense, rng = counts(2, (200, 100)), np.random.default_rng(0)
    cells = augment.as_counts(sparse.csr_array(dense / dense.sum(axis=1, keepdims=True)))
    np.testing.assert_array_equal(cells.toarray(), dense)
    thinned = augment.thinned(cells, np.arange(200), 0, rng).toarray()
    assert not thinned[dense == 0].any() and 0.3 < thinned.sum() / dense.sum() < 0.55
    assert augment.sparsified(cells, 0.9, rng).nnz / cells.nnz == pytest.approx(0.1, abs=0.01)


@given(st.lists(st.integers(1, 50), min_size=1, max_size=8), st.integers(8, 300))
def test_even_shares_take_the_highest_cap_that_fits(sizes, total):
    cap = max(cap for cap in range(1, 51) if np.minimum(sizes, cap).sum() <= total)
    np.testing.assert_array_equal(sampling.even_shares(np.array(sizes), total), np.minimum(sizes, cap))


def test_cells_are_drawn_evenly_from_batches():
    batches = np.repeat([0, 1, 2], [500, 30, 4])
    chosen = sampling.draw(np.zeros(534, int), batches, np.array([44]), np.random.default_rng(0))
    assert np.bincount(batches[chosen]).tolist() == [20, 20, 4]


def test_folds_hold_out_whole_donors_unless_a_type_has_only_one():
    types, donors = np.repeat([0, 1], [60, 9]), np.concatenate([np.arange(60) % 5, np.zeros(9, int)])
    folds = sampling.assign_folds(types, donors, 3, np.random.default_rng(0))
    assert len(set(zip(donors[:60], folds[:60], strict=True))) == 5
    assert np.bincount(folds[60:]).tolist() == [3, 3, 3]
