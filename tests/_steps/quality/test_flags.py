import anndata as ad
import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import average_precision_score

import census_sc as cs
from census_sc._core.numeric.rows import group_sums
from census_sc._core.quality.damage import is_damaged
from census_sc._core.quality.doublets import Shrunk, find_doublets
from census_sc._core.quality.modules import slot_shares
from census_sc._core.quality.nearness import Landmarks


def cells_of(adata, label):
    return sparse.csr_matrix(adata.X[adata.obs["author_label"].str.contains(label).to_numpy()])


@pytest.fixture(scope="module")
def large(with_barcodes):
    """More cells than serve as examples, and doublets of types 1 and 4."""
    cells = cs.datasets.simulate(5000, n_types=4, n_genes=600, depth=800)
    first, second = (cells.X[(cells.obs["cell_type"] == f"type {i}").to_numpy()][:150] for i in (1, 4))
    return cs.tl.train(cells[:400], "cell_type"), with_barcodes(cells, first + second)


def test_doublets_of_t_cells_and_monocytes_are_named_and_doubted(real, with_barcodes):
    cells = real("pbmc3k")
    adata = with_barcodes(cells, cells_of(cells, "CD4")[:100] + cells_of(cells, "CD14")[:100])
    cs.tl.annotate(adata, organ="blood")
    obs, is_called = adata.obs, adata.obs["census_quality"] == "doublet"
    assert is_called[obs["added"]].mean() > 0.75 and is_called[~obs["added"]].mean() < 0.02
    assert obs["census_second_type"].notna().equals(is_called) and obs["census_confidence"][is_called].max() <= 0.5
    named = obs.loc[is_called & obs["added"]].astype(str)
    pairs = named["census_cell_type"] + named["census_second_type"]
    assert np.mean(pairs.str.contains("monocyte") & pairs.str.contains("T cell")) > 0.8


def test_hashed_doublets_score_high(real):
    adata = real("doublets_pbmc_mimitou2019")
    cs.tl.annotate(adata, organ="blood")
    assert average_precision_score(adata.obs["doublet"] == "yes", adata.obs["census_doublet_score"]) > 0.4


def test_a_large_sample_gets_the_same_scores_in_any_order_and_on_any_threads(large):
    model, adata = large
    obs = cs.tl.annotate(adata, model, stabilize="none", n_jobs=1, copy=True).obs
    is_called = obs["census_quality"] == "doublet"
    assert is_called[obs["added"]].mean() >= 0.8 and is_called[~obs["added"]].mean() < 0.002
    named = obs.loc[is_called & obs["added"], ["census_cell_type", "census_second_type"]].to_numpy(str)
    assert np.mean(np.sort(named, axis=1) == ["type 1", "type 4"]) > 0.95
    turned = cs.tl.annotate(adata[::-1].copy(), model, stabilize="none", n_jobs=2, copy=True).obs
    np.testing.assert_allclose(turned["census_doublet_score"][::-1], obs["census_doublet_score"], atol=1e-3)


def test_shares_in_half_precision_find_the_same_doublets(large, monkeypatch):
    model, adata = large
    exact = cs.tl.annotate(adata, model, copy=True).obs["census_quality"]
    monkeypatch.setattr("census_sc._steps.quality.flags.HALF_PRECISION_FROM", 0)
    assert np.mean(cs.tl.annotate(adata, model, copy=True).obs["census_quality"] != exact) < 0.003


def test_cells_between_a_precursor_and_its_offspring_are_not_doublets(simulated_reference, simulated_model):
    rng, labels = np.random.default_rng(0), simulated_reference.obs["cell_type"].to_numpy()
    pooled = np.array([np.ravel(simulated_reference.X[labels == f"type {i}"].sum(axis=0)) for i in (1, 4)])
    progress = rng.beta(0.5, 0.5, (1500, 1))
    rates = np.hstack([1 - progress, progress]) @ (pooled / pooled.sum(axis=1, keepdims=True))
    counts = rng.poisson(rates * rng.lognormal(np.log(800), 0.4, progress.shape))
    adata = ad.AnnData(sparse.csr_matrix(counts, dtype=np.float32), var=simulated_reference.var)
    cs.tl.annotate(adata, simulated_model)
    assert adata.obs["census_cell_type"].nunique() > 1 and np.mean(adata.obs["census_quality"] == "doublet") < 0.01


def test_marrow_precursors_and_cycling_cells_are_not_doublets(real):
    adata = real("aml_vangalen")
    adata = adata[adata.obs["donor"].str.startswith("BM")].copy()
    cs.tl.annotate(adata, organ="bone marrow")
    is_called, is_cycling = adata.obs["census_quality"] == "doublet", np.ravel(adata[:, "MKI67"].X.sum(axis=1)) > 0
    assert is_called.mean() < 0.02 and is_cycling.sum() > 100 and is_called[is_cycling].mean() < 0.03


def test_tumour_cells_are_not_doublets(real):
    adata = real("ovary_qian2020")
    cs.tl.annotate(adata)
    assert np.mean(adata.obs["census_quality"][adata.obs["malignant"] == "yes"] == "doublet") < 0.02


def test_too_few_cells_to_compare_get_the_usual_rate(simulated_query, simulated_model):
    obs = cs.tl.annotate(simulated_query[:10].copy(), simulated_model, copy=True).obs
    assert set(obs["census_quality"]) == {"good"} and obs["census_doublet_score"].between(0.01, 0.1).all()


def test_types_that_differ_in_only_two_genes_are_scored():
    rng, types = np.random.default_rng(0), np.arange(200) % 2
    shares = np.eye(2, dtype=np.float32)[types] * rng.uniform(0.1, 0.2, (200, 1)).astype(np.float32)
    shares[0] = 0.07
    cells = Shrunk(shares, np.float32([2e10] + [1e10] * 199), np.full(200, 50), types)
    assert find_doublets(cells, 1)[1].tolist() == [1] + [-1] * 199


def test_damaged_cells_keep_a_label_at_a_lower_confidence(real, with_barcodes):
    cells = real("pbmc3k")[:800].copy()
    torn = sparse.csr_matrix(cells.X[:60], copy=True)
    is_kept = cells.var_names.str.startswith("MT-")[torn.indices]
    torn.data = np.where(is_kept, 8 * torn.data, np.random.default_rng(0).binomial(torn.data.astype(int), 0.2))
    adata = with_barcodes(cells, torn.astype(np.float32))
    cs.tl.annotate(adata, organ="blood")
    damaged = adata.obs[adata.obs["census_quality"] == "damaged"]
    assert damaged["added"].all() and len(damaged) > 45
    assert "unknown" not in set(damaged["census_cell_type"]) and damaged["census_confidence"].max() <= 0.75


def test_damage_is_judged_against_the_whole_cells_of_the_type():
    # Lymphocytes, heart muscle, a label that only debris has, and one damaged cell of each of the first two.
    sizes = [50, 20, 20, 1, 1]
    share, depths = (np.repeat(x, sizes) for x in ([0.05, 0.45, 0.6, 0.4, 0.9], [2000, 9000, 500, 900, 3000]))
    damaged = is_damaged(share, depths, np.repeat([0, 1, 2, 0, 1], sizes))
    assert damaged.tolist() == np.repeat([False, False, True, True, True], sizes).tolist()


def test_kernels_agree_with_numpy(simulated_query):
    rng, counts = np.random.default_rng(0), sparse.csr_array(simulated_query.X)
    slots, types = rng.integers(12, size=counts.shape[1], dtype=np.uint8), rng.integers(-1, 3, counts.shape[0])
    np.testing.assert_allclose(
        slot_shares(counts, slots), counts @ np.eye(12)[slots] / counts.sum(axis=1)[:, None], 1e-5
    )
    np.testing.assert_allclose(group_sums(counts, types, 3), (types == np.arange(3)[:, None]) @ counts)
    points, weights = rng.standard_normal((600, 3), np.float32), rng.random(300, np.float32)
    expected = (1 + ((points[:, None] - points[:300]) ** 2).sum(axis=2)) ** -5 @ weights
    np.testing.assert_allclose(Landmarks(points[:300]).density(points, weights), expected, 1e-3)
