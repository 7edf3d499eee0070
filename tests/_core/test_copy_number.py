import numpy as np
import pytest
from scipy.sparse import csr_array

from census_sc._core.copy_number import dosage
from census_sc._core.copy_number.baseline import BOUND, fit_normal, molecules, pooler, residuals
from census_sc._core.copy_number.groups import find_groups
from census_sc._core.malignancy.blood import blood_signs
from census_sc._core.malignancy.context import Odds
from census_sc._core.malignancy.kinds import KINDS
from census_sc._core.malignancy.signs import likeness_of
from census_sc.models._cancer import load_cancer_model


@pytest.fixture(scope="module")
def baseline():
    return load_cancer_model().gauges.baseline


def evidence(pooled):
    """On each row as a specimen of its own."""
    model, found = load_cancer_model(), []
    for row in pooled:
        signs, pairs = model.gauges.measure(model.gauges.fit(row[None], np.array([100])), [])
        found.append(model.judge.weigh(signs, model.gauges.karyotypes, pairs).copy_number[0])
    return np.array(found)


def drawn(baseline, n_groups, molecules, shift=0):
    """Pooled counts of new normal types, moved by `shift` on the log scale."""
    rng = np.random.default_rng(0)
    logs = baseline.mean + rng.normal(0, 0.7, (n_groups, baseline.factors.shape[1])) @ baseline.factors.T
    rates = np.exp(logs + rng.normal(0, 0.4, logs.shape) + shift)
    return rng.poisson(rates * molecules / rates.sum(axis=1, keepdims=True)).astype(np.float32)


def measured(baseline, pooled):
    return dosage.aneuploidy(baseline, residuals(baseline, pooled))


@pytest.mark.parametrize("molecules", [5_000, 500_000])
def test_normal_groups_scatter_round_zero_by_their_standard_error(baseline, molecules):
    found = measured(baseline, drawn(baseline, 60, molecules))
    assert abs((found.variance / found.error).mean()) < 1
    assert 0.5 < (found.variance / found.error).std() < 1.4


def test_a_lost_chromosome_shows_but_a_cluster_of_genes_does_not(baseline):
    cluster = (baseline.chromosome == 19) & (baseline.start // dosage.BLOCK == 25)
    assert cluster.sum() > 30
    assert evidence(drawn(baseline, 5, 200_000, -0.69 * (baseline.chromosome == 3))).min() > 2
    assert evidence(drawn(baseline, 5, 200_000, 2 * cluster)).max() < 0


def test_evidence_of_normality_fades_with_the_genes(baseline):
    pooled, genes = drawn(baseline, 15, 50_000), np.arange(len(baseline.genes))
    whole, some, few = (-np.median(evidence(pooled * (genes % every == 0))) for every in (1, 20, 200))
    assert whole > some > few
    assert whole > 1
    assert abs(few) < 0.6


def test_a_types_own_wave_is_not_taken_for_gains_and_losses(baseline):
    wave = 0.3 * (np.arange(dosage.CHROMOSOMES) % 2 - 0.5).repeat(dosage.PLACES)
    found = residuals(baseline, drawn(baseline, 3, 200_000, wave[dosage.block_of(baseline)]))
    assert dosage.aneuploidy(baseline, found).variance.min() > 0.005
    assert dosage.aneuploidy(baseline, found, np.tile(wave, (3, 1))).variance.max() < 0.002


def test_a_gene_that_is_switched_on_counts_as_a_switch_but_hardly_as_a_gain(baseline):
    on = np.isin(np.arange(len(baseline.genes)), np.argsort(baseline.mean, kind="stable")[-2000::50])
    _, damped, switches = fit_normal(baseline, drawn(baseline, 3, 200_000, 5 * on))
    errors = switches.weights[:, on] ** -0.5
    assert np.median(switches.values[:, on] / errors) == pytest.approx(BOUND)
    assert np.median(damped.values[:, on] / errors) < 1


def test_groups_of_the_same_cells_are_alike_at_any_depth(baseline):
    rates = drawn(baseline, 2, 1e8)[[0, 0, 0, 1]] * np.array([[5e-3], [5e-3], [3e-4], [5e-3]])
    likeness = likeness_of(residuals(baseline, np.random.default_rng(0).poisson(rates)), baseline.variance)
    assert likeness[0, 1:3].min() > 0.7
    assert likeness[0, 3] < 0.2


def test_pooling_adds_molecules_whatever_the_scale_of_each_cell():
    counts, groups = np.random.default_rng(0).poisson(0.5, (6, 50)).astype(np.float32), np.arange(6) % 2
    rescaled = counts * np.geomspace(0.01, 1000, 6, dtype=np.float32)[:, None]
    expected = np.eye(2)[groups].T @ molecules(csr_array(counts)).toarray()
    np.testing.assert_allclose(pooler(csr_array(rescaled))(groups), expected, rtol=1e-4)


def test_a_cell_between_two_groups_is_shared_by_them():
    rng, types = np.random.default_rng(0), np.arange(200) % 2
    rates = rng.lognormal(0, 1, (2, 600))
    grouping, placed = find_groups(csr_array(rng.poisson(rates[types]), dtype=np.float32), np.arange(600))
    is_second = np.bincount(placed.groups, types) / np.bincount(placed.groups)
    np.testing.assert_allclose(placed.chances @ is_second, types, atol=0.01)
    blends = np.linspace(0, 1, 101)[:, None]
    shares = grouping.place(csr_array(rng.poisson((1 - blends) * rates[0] + blends * rates[1]), dtype=np.float32))
    assert ((shares.chances @ is_second > 0.2) & (shares.chances @ is_second < 0.8))[30:70].any()


@pytest.mark.parametrize(
    ("of_blood", "kappa", "against", "doubted"),
    [(True, None, 0, True), (False, None, 0, False), (True, 0.6, 0, False), (True, None, -1, False)],
)
def test_b_cells_of_lymphoid_tissue_are_cleared_only_by_evidence(of_blood, kappa, against, doubted):
    kinds, groups = (np.array(["B", "T"])[:, None] == np.array(KINDS)).astype(float), np.repeat([0, 1], 200)
    is_kappa = np.arange(400) < 200 * (kappa or 0)
    chains = np.array([is_kappa, ~is_kappa]) * (groups == 0) * (kappa is not None)
    signs = blood_signs(kinds, Odds(*np.full((3, 2), against)), groups, chains, of_blood=of_blood)
    assert (np.max(signs, axis=0) > 0.2).tolist() == [doubted, False]


@pytest.mark.parametrize(("precursors", "erythroid", "arrested"), [(200, 200, False), (380, 20, True), (15, 0, False)])
def test_precursors_that_crowd_out_the_erythroid_ones_cast_doubt_on_their_path_alone(precursors, erythroid, arrested):
    kinds = np.array(["myeloid precursor", "myeloid", "erythroid", "T"])[:, None] == np.array(KINDS)
    groups = np.repeat(np.arange(4), [precursors, 200, erythroid, 200])
    signs = blood_signs(kinds.astype(float), Odds(*np.zeros((3, 4))), groups, np.zeros((2, len(groups))), of_blood=True)
    assert (signs.arrest > 0.2).tolist() == [arrested, arrested, False, False]
