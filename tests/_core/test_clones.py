from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from census_sc._core.cancer_types import SEX_GENES, SHARED, Comparer, logs_on_scale
from census_sc._core.copy_number import segments
from census_sc._core.copy_number.arms import Change, copy_numbers
from census_sc._core.copy_number.clones import BlockReader, differences, find_clones
from census_sc._core.copy_number.segments import Tracks, median, remove_waves, with_scatter
from census_sc._core.copy_number.splits import BlockCounts
from census_sc._core.copy_number.tree import clone_tree
from census_sc._core.copy_number.windows import Windows
from census_sc._steps.copy_number.profiles import genome_blocks
from census_sc.models._cancer_types import load_cancer_types

seeds = st.integers(0, 2**16)


@pytest.fixture(scope="module")
def blocks():
    return genome_blocks()


def on(blocks, *arms):
    return np.isin(np.array(blocks.arms)[blocks.arm], arms).astype(float)


def from_profiles(blocks, profiles, scale_of_mean=1):
    mean, weights = profiles.mean(axis=0, keepdims=True), np.full(profiles.shape, 400.0)
    tracks = Tracks(scale_of_mean * mean, weights[:1]), Tracks(profiles - mean, weights)
    return copy_numbers(blocks, *tracks, blocks.sums(np.ones(len(blocks.of_gene))))


@given(seeds)
def test_the_partition_is_the_best_of_all(seed):
    rng, n_blocks = np.random.default_rng(seed), 16
    values, weights = rng.normal(0, 2, (2, n_blocks)), rng.uniform(0, 3, (2, n_blocks))

    def merit(edges):
        parts = [slice(*pair) for pair in pairwise(edges)]
        return sum(((weights * values)[:, p].sum(1) ** 2 / weights[:, p].sum(1)).sum() - 3 for p in parts)

    cuts = [(0, *inner, n_blocks) for count in range(4) for inner in combinations(range(1, n_blocks), count)]
    best = max(merit(edges) for edges in cuts if np.diff(edges).min() >= segments.LEAST_BLOCKS)
    found = segments.run_starts(segments._partition(values, weights, np.array([0, n_blocks]), 3.0))
    assert merit([*found, n_blocks]) == pytest.approx(best, abs=1e-3)


def test_regulation_is_told_from_a_gain(blocks):
    rng, n_genes = np.random.default_rng(0), np.full(len(blocks.arm), 10.0)
    values = 0.5 * on(blocks, "7q") + rng.normal(0, np.sqrt(0.01 + 0.2 / n_genes))
    values[3] = 5
    track, scatter = with_scatter(values[None], np.full((1, len(values)), 0.01), n_genes)
    assert scatter == pytest.approx(0.2, rel=0.3)
    assert np.mean((track.steps(blocks) > 0.25) != on(blocks, "7q")) < 0.01


def test_an_outlier_is_cut_back_but_the_end_of_a_segment_is_not(blocks):
    loss = -on(blocks, "17q")[None]
    values = loss + (np.arange(loss.size) == 100)
    track = with_scatter(values, np.full(loss.shape, 1e-4), np.full(loss.size, 10.0))[0]
    np.testing.assert_allclose(track.values, loss, atol=0.05)


@given(seeds)
def test_the_weighted_median_and_means(seed):
    rng = np.random.default_rng(seed)
    values, weights, parts = rng.normal(size=(2, 9)).round(1), rng.random((2, 9)), np.arange(9) // 3
    order = values[0].argsort()
    assert median(values[0], weights[0]) == values[0, order][weights[0, order].cumsum() >= weights[0].sum() / 2][0]
    expected = np.average(values.reshape(2, 3, 3), axis=2, weights=weights.reshape(2, 3, 3))
    np.testing.assert_allclose(Tracks(values, weights).means(parts).values, expected, atol=1e-6)


def test_a_wave_is_removed_and_a_loss_that_runs_along_it_is_kept(blocks):
    loss = -on(blocks, "19p", "19q", "17q")
    values = (loss + 0.1 * blocks.waves[0])[None]
    remove_waves(values, np.full(values.shape, 50.0), blocks.waves, blocks.arm)
    np.testing.assert_allclose(values[0], loss, atol=0.01)


def test_a_cells_excess_and_a_clones_difference(blocks):
    sums = np.random.default_rng(0).poisson(30, (40, len(blocks.arm))).astype(np.float32)
    n_genes, clone = np.full(len(blocks.arm), 10.0), np.arange(40) // 25
    cells, trends = BlockCounts(blocks, sums, n_genes, 0 * n_genes).among(np.arange(25)), np.vander(blocks.density, 2)
    np.testing.assert_allclose(cells.shares, sums[:25].sum(axis=0) / sums[:25].sum(), rtol=1e-4)
    scaled = trends * cells.shares[:, None]
    expected = sums[:25] - sums[:25] @ trends @ np.linalg.inv(trends.T @ scaled) @ scaled.T
    np.testing.assert_allclose(cells.excess, expected, atol=0.01)
    logs = np.log([sums[clone == own].sum(axis=0) / sums[clone == own].sum() for own in (0, 1)])
    is_same = np.isclose(differences(sums, clone, n_genes).values, logs - [25 / 40, 15 / 40] @ logs, atol=1e-3)
    assert is_same.mean() > 0.97  # but for the outliers


def test_cells_are_added_up_by_block_and_by_window(blocks):
    counts = np.random.default_rng(0).poisson(0.2, (30, len(blocks.of_gene))).astype(np.float32)
    reader, windows = (
        BlockReader.of(blocks, csr_array(counts)),
        Windows.of(blocks, np.ones(len(blocks.of_gene), bool), 100, 30),
    )
    expected = counts.sum(axis=1, keepdims=True) * (counts.sum(axis=0) / counts.sum())
    spread = np.maximum(((counts - expected) ** 2 / (expected + 1e-30)).sum(axis=0) / 29, 1)
    np.testing.assert_allclose(1 / reader.genes[:, 0], spread, rtol=1e-3)
    damped = np.minimum(counts / spread, 3 + 3 * expected / spread)
    np.testing.assert_allclose(reader.read(csr_array(counts)), list(map(blocks.sums, damped)), rtol=1e-3)
    roots = np.sqrt(counts) * ((counts > 0).sum(axis=1) / np.sqrt(counts).sum(axis=1))[:, None]
    sums = [roots[:, first:stop].sum(axis=1) for first, stop in zip(windows.first, windows.stop, strict=True)]
    np.testing.assert_allclose(windows.read(csr_array(counts)), np.transpose(sums), rtol=1e-4)


@pytest.mark.parametrize(("weakened", "is_clone"), [(("1q", "8q", "20q", "3p", "17p", "4q"), False), (("1q",), True)])
def test_cells_with_all_the_changes_but_weaker_are_no_clone(blocks, weakened, is_clone):
    karyotype = 0.6 * (on(blocks, "1q", "8q", "20q") - on(blocks, "3p", "17p", "4q"))
    is_other = np.arange(200) < 50
    logs = karyotype * (1 - 0.6 * is_other[:, None] * on(blocks, *weakened))
    cells = csr_array(np.random.default_rng(0).poisson(0.5 * np.exp(logs[:, blocks.of_gene])).astype(np.float32))
    reader = BlockReader.of(blocks, cells)
    found = find_clones(BlockCounts(blocks, reader.read(cells), reader.n_genes, karyotype))
    assert (found is not None) == is_clone
    assert not found or len(set(zip(found.assign(reader.read(cells)), is_other, strict=True))) == 2


@pytest.mark.parametrize(
    ("gained", "parents", "changes"),
    [
        ([["1q", "7p", "7q"], ["1q"]], [1, -1], ["+7", "+1q"]),
        ([["1q", "3p"], ["1q", "8q"]], [2, 2, -1], ["+3p", "+8q", "+1q"]),
        ([["1q", "3p", "5q"], ["1q", "3p", "8q"], ["1q", "3p"]], [2, 2, -1], ["+5q", "+8q", "+1q, +3p"]),
        ([["3p"], ["8q"]], [-1, -1], ["+3p", "+8q"]),
    ],
)
def test_shared_changes_go_to_an_ancestor(blocks, gained, parents, changes):
    found = from_profiles(blocks, 0.58 * np.array([on(blocks, *arms) for arms in gained]))
    assert [np.array(blocks.arms)[own == Change.GAIN].tolist() for own in found.calls] == gained
    assert clone_tree(blocks, found) == (parents, changes)


def test_a_clones_own_gain_does_not_leak_into_the_others(blocks):
    found = from_profiles(blocks, 0.58 * np.outer([0, 1, 1], on(blocks, "11q")), scale_of_mean=1.7)
    assert clone_tree(blocks, found).changes[0] == ""
    np.testing.assert_allclose(found.levels[:, on(blocks, "11q") > 0].mean(axis=1), [0, 0.58, 0.58], atol=0.01)


def test_a_noisy_arm_is_neither_changed_nor_neutral(blocks):
    weights = np.where(on(blocks, "2p", "2q"), 0.1, 400)
    found = copy_numbers(
        blocks, Tracks(0.58 * on(blocks, "2p")[None], weights[None]), None, np.full(len(weights), 17.0)
    )
    assert np.array(blocks.arms)[found.calls[0] == Change.UNKNOWN].tolist()[:2] == ["2p", "2q"]
    assert clone_tree(blocks, found).changes == [""]


def test_the_cosine_on_some_genes_is_that_of_their_own_covariance():
    model, rng = load_cancer_types(), np.random.default_rng(0)
    genes, pooled = rng.random(len(model.genes)) < 0.1, rng.poisson(20 * model.typical, (1, len(model.genes)))
    profiles, nuisance = model.profiles[:, genes], model.nuisance[:, genes]
    covariance = np.eye(genes.sum()) + nuisance.T @ nuisance + SHARED * profiles.T @ profiles / len(profiles)
    own = (logs_on_scale(pooled[:, genes], model.typical[genes]) - model.centre[genes]) / model.spread[genes]
    products = (rows := np.vstack([own, profiles])) @ np.linalg.solve(covariance, rows.T)
    expected = products[0, 1:] / np.sqrt(products[0, 0] * np.diag(products)[1:])
    np.testing.assert_allclose(Comparer(model, genes).cosines(pooled)[0], expected, atol=2e-3)


def test_each_types_own_profile_ranks_first_even_beside_a_commoner_twin():
    model = load_cancer_types()
    comparer = Comparer(model, np.ones(len(model.genes), bool))
    pooled = np.maximum(np.exp(model.centre + model.profiles * model.spread) - 0.3, 0)
    first = model.probabilities(model.of_types(comparer.evidence(pooled))[0], model.frequencies).argmax(axis=1)
    assert set(model.codes[model.profile_types[first != model.profile_types]]) <= {"READ"}


@pytest.mark.parametrize(
    ("xist", "y", "n_detected", "ruled_out"),
    [
        (50, 0, 1e5, {"PRAD", "TGCT"}),
        (0, 200, 1e5, {"BRCA", "CESC", "OV", "UCEC", "UCS"}),
        (50, 200, 1e5, set()),
        (0, 5, 1e5, set()),
        (0, 200, 500, set()),
    ],
)
def test_only_a_plain_sex_speaks_against_the_cancers_of_the_other(xist, y, n_detected, ruled_out):
    model, sex = load_cancer_types(), np.zeros(len(SEX_GENES))
    sex[:2] = xist, y
    pooled = np.append(1e5 * model.typical / model.typical.sum(), sex)
    assert set(model.codes[model.sex_evidence(pooled[None], np.array([n_detected]))[0] < 0]) == ruled_out
