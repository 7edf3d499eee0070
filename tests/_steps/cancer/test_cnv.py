import anndata as ad
import numpy as np
import pytest

import census_sc as cs
from census_sc._steps.copy_number import grouping


@pytest.fixture(scope="module")
def trisomic(some, alter):
    """Trachea in which the secretory and ciliated cells have gained chromosome 7 and lost chromosome 10."""
    trachea = some("trachea_goldfarbmuren2020")
    cells = trachea.obs["author_label"].isin(["Mucus.secretory", "Ciliated"]).to_numpy()
    adata = alter.aneuploid(trachea, cells, alter.KARYOTYPES["+7 -10"])
    adata.obs["is_normal"] = ~cells
    return adata


def by_chromosome(adata, cells):
    profile, chromosome = (
        adata.obsm["census_cnv"][np.asarray(cells)].mean(axis=0),
        adata.uns["census_cnv"]["chromosome"],
    )
    return {name: profile[chromosome == name].mean() for name in set(chromosome)}


@pytest.mark.parametrize(
    "options", [{}, {"reference_key": "is_normal"}, {"reference_key": "author_label", "reference": "KRT8.high"}]
)
def test_the_gain_and_the_loss_show_and_nothing_else(trisomic, options):
    adata = cs.tl.cnv(trisomic, copy=True, **options)
    normal = adata.obs["is_normal"]
    levels = by_chromosome(adata, ~normal)
    assert levels.pop("7") > 0.25
    assert levels.pop("10") < -0.4
    assert max(map(abs, [*levels.values(), *by_chromosome(adata, normal).values()])) < 0.12
    assert adata.obs["census_cnv_score"][~normal].median() > 0.1 > 0.05 > adata.obs["census_cnv_score"][normal].median()


def test_no_reference_is_needed(trisomic):
    adata = trisomic[~trisomic.obs["is_normal"]].copy()
    cs.tl.cnv(adata)
    assert adata.uns["census_cnv"]["n_reference_cells"] < 5
    assert by_chromosome(adata, np.ones(adata.n_obs, bool))["10"] < -0.4


def test_the_reference_is_that_of_the_call_and_genes_without_a_position_are_counted(called_pancreas, capsys):
    record, summary = (
        cs.tl.cnv(called_pancreas, copy=True).uns["census_cnv"],
        called_pancreas.uns["census"]["malignancy"],
    )
    assert record["n_reference_cells"] == pytest.approx(summary["samples"]["n_reference_cells"][0], rel=0.5)
    renamed = cs.datasets.simulate(60, n_clones=1)
    renamed.var_names = ["XIST", "MT-CO1", *(f"gene{number}" for number in range(98)), *renamed.var_names[100:]]
    cs.tl.cnv(renamed)
    assert renamed.uns["census_cnv"]["n_genes_without_position"] == 100
    assert "100 had no autosomal position" in capsys.readouterr().err


def test_samples_and_cells_beyond_the_survey_land_in_their_own_rows(trisomic, monkeypatch):
    monkeypatch.setattr(grouping, "SURVEYED_CELLS", 120)
    adata = trisomic.copy()
    adata.obs["sample"] = np.arange(adata.n_obs) % 2
    cs.tl.cnv(adata, sample_key="sample", window=200, step=200)
    alone = cs.tl.cnv(adata[1::2].copy(), window=200, step=200, copy=True)
    np.testing.assert_array_equal(adata.obsm["census_cnv"][1::2], alone.obsm["census_cnv"])
    lost = adata.obsm["census_cnv"][:, adata.uns["census_cnv"]["chromosome"] == "10"].mean(axis=1) < -0.25
    assert (lost != adata.obs["is_normal"]).mean() > 0.93


def test_the_windows_are_described_and_survive_a_file(tmp_path):
    cs.tl.cnv(cs.datasets.pbmc(), copy=True).write_h5ad(tmp_path / "blood.h5ad")
    stored = ad.read_h5ad(tmp_path / "blood.h5ad")
    windows = stored.uns["census_cnv"]
    assert stored.obsm["census_cnv"].shape == (stored.n_obs, len(windows["chromosome"]))
    assert np.isfinite(stored.obsm["census_cnv"]).all()
    assert list(dict.fromkeys(windows["chromosome"])) == [str(number) for number in range(1, 23)]
    assert (windows["start"] < windows["end"]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": "type 1"}, "reference_key"),
        ({"reference_key": "cell_type"}, "which values"),
        ({"reference_key": "cell_type", "reference": "typ 1"}, "type 1"),
        ({"window": 10, "step": 20}, "step"),
    ],
)
def test_bad_options_are_refused(simulated_query, options, message):
    with pytest.raises(ValueError, match=message):
        cs.tl.cnv(simulated_query, **options)


def test_too_few_genes_are_refused(simulated_query):
    with pytest.raises(ValueError, match="100"):
        cs.tl.cnv(simulated_query[:, :60].copy())


def test_a_cell_with_no_counts_gets_no_profile(pancreas, alter):
    empty = np.arange(pancreas.n_obs) < 3
    adata = cs.tl.cnv(alter.thinned(pancreas, 0, empty), copy=True)
    assert adata.obsm["census_cnv"].any(axis=1).tolist() == (~empty).tolist()
    assert adata.obs["census_cnv_score"].isna().tolist() == empty.tolist()


def test_light_chains_are_no_gains_or_losses_in_plasma_cells(real):
    ovary = cs.tl.annotate(real("ovary_qian2020"), organ="ovary", sample_key="sample", copy=True)
    cs.tl.cnv(ovary)
    spread = ovary.obsm["census_cnv"][ovary.obs["census_cell_type"] == "plasma cell"].std(axis=0)
    assert spread[np.isin(ovary.uns["census_cnv"]["chromosome"], ["2", "22"])].max() < 0.4
