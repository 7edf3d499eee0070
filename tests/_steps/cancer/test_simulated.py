"""Tumours drawn from the bundled profiles, so that no outside data are needed."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import census_sc as cs
from census_sc._steps.copy_number import grouping
from census_sc.models._cancer import load_cancer_model


def called(adata, **options):
    """The calls on the tumour's cells and on the others, and the first sample's note."""
    result = cs.tl.annotate(adata, cancer=True, copy=True, **options)
    calls, tumour = result.obs["census_malignant"], adata.obs["cell_type"] == "malignant cell"
    return calls[tumour], calls[~tumour], result.uns["census"]["malignancy"]["samples"]["note"][0]


@pytest.fixture(scope="module")
def tumour():
    return cs.datasets.simulate(400, n_clones=2, depth=4000)


@pytest.mark.parametrize("seed", range(4))
def test_the_caller_finds_the_tumour_and_clears_the_rest(seed):
    found, rest, _ = called(cs.datasets.simulate(400, n_clones=1 + seed, depth=4000, rng=seed))
    assert (found == "malignant").mean() > 0.95
    assert (rest == "normal").mean() > 0.95


@pytest.mark.parametrize(("kept", "call"), [(True, "malignant"), (False, "normal")])
def test_tumour_and_normal_cells_need_not_be_seen_together(tumour, kept, call):
    calls = pd.concat(called(tumour[(tumour.obs["cell_type"] == "malignant cell") == kept].copy())[:2])
    assert (calls == call).mean() > 0.98


def test_each_of_several_tumours_in_one_matrix_is_found_and_the_log_points_to_the_samples(capsys):
    adata = cs.datasets.simulate(600, n_clones=1, n_donors=3, depth=4000)
    found, rest, _ = called(adata)
    assert (found == "malignant").groupby(adata.obs["donor"], observed=True).mean().min() > 0.9
    assert (rest == "malignant").mean() < 0.02
    assert "sample_key='donor'" in capsys.readouterr().err
    called(adata, sample_key="donor")
    assert "sample_key=" not in capsys.readouterr().err


@pytest.mark.parametrize("surveyed", [400, 250])
def test_seed_order_and_columns_of_zeros_have_no_say(tumour, monkeypatch, surveyed):
    monkeypatch.setattr(grouping, "SURVEYED_CELLS", surveyed)

    def scores(adata, **options):
        return cs.tl.annotate(adata, cancer=True, copy=True, **options).obs["census_malignant_score"][tumour.obs_names]

    part, rng = tumour[:, : 2 * tumour.n_vars // 3].copy(), np.random.default_rng(0)
    padded = ad.concat([part, tumour[:0]], join="outer")
    shuffled = padded[rng.permutation(part.n_obs)][:, rng.permutation(padded.n_vars)].copy()
    np.testing.assert_allclose(scores(shuffled, rng=5), scores(part), atol=0.02)


@pytest.mark.parametrize("n_depths", [1, 300, 100_000])
def test_the_survey_is_bounded_and_fair(n_depths):
    depths = np.random.default_rng(1).integers(n_depths, size=50_000).astype(np.float32)
    surveyed = grouping.survey(depths)
    assert 0.95 * grouping.SURVEYED_CELLS < len(surveyed) <= grouping.SURVEYED_CELLS
    assert surveyed.mean() == pytest.approx(len(depths) / 2, rel=0.05)
    assert depths[surveyed].mean() == pytest.approx(depths.mean(), rel=0.15)


def test_the_type_model_has_no_say(tumour):
    own = cs.tl.train(tumour[tumour.obs["clone"].isna()], "cell_type")
    first, second = (cs.tl.annotate(tumour, model, cancer=True, copy=True).obs for model in ("human", own))
    assert first["census_malignant_score"].equals(second["census_malignant_score"])


def test_a_small_panel_does_not_clear_the_tumour_and_the_note_says_why(capsys):
    runs = [called(cs.datasets.simulate(400, n_clones=1, n_genes=300, depth=150, rng=seed)) for seed in range(5)]
    found, _, notes = zip(*runs, strict=True)
    assert (pd.concat(found) == "normal").mean() < 0.1
    assert any("Too few genes" in note for note in notes)
    assert "Too few genes" in capsys.readouterr().err


@pytest.mark.parametrize(("kappa_share", "call"), [(0.6, "normal"), (0.98, "uncertain"), (0.04, "uncertain")])
def test_b_cells_with_one_light_chain_are_not_cleared(tumour, kappa_share, call):
    adata = tumour[tumour.obs["cell_type"].isin(["B cell", "T cell"])].copy()
    is_b, counts = (adata.obs["cell_type"] == "B cell").to_numpy(), adata.to_df()
    is_kappa = np.cumsum(is_b) <= kappa_share * is_b.sum()
    counts[counts.filter(regex="^IGLC").columns] = 0
    counts["IGKC"], counts["IGLC2"] = 10.0 * (is_b & is_kappa), 10.0 * (is_b & ~is_kappa)
    _, calls, note = called(ad.AnnData(counts.astype(np.float32), obs=adata.obs))
    assert set(calls[is_b]) == {call}
    assert set(calls[~is_b]) == {"normal"}
    assert ("light chain" in note) == (call == "uncertain")


def test_clones_express_their_stated_copy_numbers():
    adata = cs.datasets.simulate(600, n_clones=2, n_donors=2)
    copies = adata.uns["copy_number"]
    assert (copies != 2).sum(axis=1).tolist() == [6, 9, 6, 9]
    assert adata.obs.groupby("clone", observed=True)["donor"].nunique().eq(1).all()
    first, second = (np.ravel(adata[adata.obs["clone"] == clone].X.sum(axis=0)) for clone in copies.index[:2])
    arms = (
        pd.DataFrame({"first": first, "second": second})
        .groupby(load_cancer_model().gauges.baseline.arm)
        .sum()
        .query("first > 500")
    )
    ratio, expected = arms["second"] / arms["first"], (copies.iloc[1] / copies.iloc[0])[arms.index]
    np.testing.assert_allclose(ratio / ratio.median(), expected, rtol=0.2)


@pytest.mark.parametrize("options", [{"n_clones": -1}, {"n_clones": 9}, {"n_clones": 1, "n_types": 7}])
def test_impossible_tumours_are_refused(options):
    with pytest.raises(ValueError, match=list(options)[-1]):
        cs.datasets.simulate(**options)
