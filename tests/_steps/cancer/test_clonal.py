import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix
from sklearn.metrics import adjusted_rand_score

import census_sc as cs
from census_sc._steps.copy_number import clones, grouping
from census_sc._steps.copy_number.profiles import genome_blocks


@pytest.fixture(scope="module")
def two_donors():
    adata = cs.datasets.simulate(900, n_clones=3, n_donors=2, depth=4000)
    return cs.tl.annotate(adata, cancer=True, sample_key="donor", copy=True)


def agreement(adata, truth="clone"):
    obs = adata.obs.dropna(subset=[truth, "census_clone"])
    return adjusted_rand_score(obs[truth].astype(str), obs["census_clone"].astype(str))


def true_copies(adata):
    """The clones that were found, by arms."""
    truth = pd.crosstab(adata.obs["census_clone"], adata.obs["clone"]).idxmax(axis=1)
    return adata.uns["copy_number"].loc[truth].set_axis(truth.index.astype(str))


@pytest.mark.parametrize("n_clones", [1, 2, 3, 4, 5])
def test_simulated_clones_are_found(n_clones):
    adata = cs.datasets.simulate(400, n_clones=n_clones, rng=n_clones)
    cs.tl.annotate(adata, cancer=True)
    assert adata.obs["census_clone"].notna().equals(adata.obs["census_malignant"] == "malignant")
    assert set(adata.obs.dropna(subset="clone")["census_clone"].dropna()) == set(adata.obs["clone"].cat.categories)
    assert agreement(adata) > 0.93


def test_states_and_depth_do_not_split_a_clone():
    adata, rng = cs.datasets.simulate(600, n_clones=1, depth=8000), np.random.default_rng(0)
    rates = adata.X.toarray() * np.where(rng.random((600, 1)) < 0.5, 0.15, 1)
    for _ in range(2):
        rates[np.ix_(rng.random(600) < 0.4, rng.random(adata.n_vars) < 0.05)] *= 4
    adata.X = csr_matrix(rng.poisson(rates).astype(np.float32))
    cs.tl.annotate(adata, cancer=True)
    assert cs.get.clones(adata)["clone"].tolist() == ["clone 1"]


def test_the_authors_clones_of_a_pancreatic_cancer_are_kept_apart(called_pancreas):
    assert agreement(called_pancreas[called_pancreas.obs["malignant"] == "yes"], "author_label") > 0.6


def test_cells_beyond_those_studied_are_assigned(monkeypatch):
    monkeypatch.setattr(grouping, "SURVEYED_CELLS", 400)
    monkeypatch.setattr(clones, "STUDIED_CELLS", 120)
    adata = cs.datasets.simulate(700, n_clones=3)
    cs.tl.annotate(adata, cancer=True)
    assert agreement(adata) > 0.93
    assert adata.obs["census_clone"].value_counts(sort=False).is_monotonic_decreasing


def test_the_order_of_the_cells_does_not_choose_those_studied(monkeypatch):
    monkeypatch.setattr(clones, "STUDIED_CELLS", 60)
    adata = cs.datasets.simulate(300, n_clones=2)
    shuffled = adata[np.random.default_rng(0).permutation(300)].copy()
    first, second = (cs.get.arms(cs.tl.annotate(own, cancer=True, copy=True)) for own in (adata, shuffled))
    np.testing.assert_allclose(*(np.sort(own["log2_ratio"]) for own in (first, second)), atol=0.005)


def test_arms_have_the_true_ratios_and_calls(two_donors):
    table, copies = cs.get.arms(two_donors), true_copies(two_donors)
    assert list(table) == ["sample", "clone", "n_cells", "arm", "log2_ratio", "call"]
    assert dict(table.groupby("clone")["n_cells"].first()) == dict(two_donors.obs["census_clone"].value_counts())
    assert table.groupby("sample")["clone"].nunique().tolist() == [3, 3]
    table["true"] = np.log2(copies.stack()[pd.MultiIndex.from_frame(table[["clone", "arm"]])].to_numpy() / 2)
    known = table[table["call"] != "unknown"]
    assert len(known) > 0.85 * len(table)
    assert (known["call"].map({"loss": -1, "neutral": 0, "gain": 1}) == np.sign(known["true"])).mean() > 0.95
    assert np.polyfit(known["true"], known["log2_ratio"], 1)[0] == pytest.approx(1, abs=0.25)


def test_an_arm_with_few_genes_is_unknown_and_no_normal_cell_is_needed():
    adata = cs.datasets.simulate(300, n_clones=1)
    blocks = genome_blocks()
    on_4p = np.flatnonzero(blocks.arm[blocks.of_gene] == blocks.arms.index("4p"))
    adata = adata[adata.obs["clone"].notna(), np.setdiff1d(np.arange(adata.n_vars), on_4p[5:])].copy()
    cs.tl.annotate(adata, cancer=True)
    table, copies = cs.get.arms(adata).set_index("arm"), adata.uns["copy_number"].iloc[0]
    assert table["call"]["4p"] == "unknown"
    assert np.isnan(table["log2_ratio"]["4p"])
    assert table["log2_ratio"].corr(np.log2(copies)) > 0.9


def test_the_tree_is_the_simulated_one(two_donors):
    tree, copies = cs.get.clones(two_donors).set_index("clone"), true_copies(two_donors)
    assert (tree["n_cells"] > 0).all()
    assert (tree["parent"] == "normal").groupby(tree["sample"]).sum().tolist() == [1, 1]
    copies.loc["normal"] = 2
    for clone, (parent, changes) in tree[["parent", "changes"]].iterrows():
        change = copies.loc[clone] - copies.loc[parent]
        assert (change != 0).sum() == (6 if parent == "normal" else 3)
        for arm, sign in change[change != 0].map({1: "+", -1: "-"}).items():
            assert {sign + arm, sign + arm[:-1]} & set(changes.split(", "))


def test_the_tutorials_tumour_has_its_true_changes_and_no_others():
    adata = cs.datasets.tumour()[:1200].copy()
    cs.tl.annotate(adata, cancer=True)
    copies = adata.uns["copy_number"].iloc[-1]
    expected = {("+" if own > 2 else "-") + arm for arm, own in copies[copies != 2].items()}
    assert sorted(", ".join(cs.get.clones(adata)["changes"]).split(", ")) == sorted(expected)


def test_cells_profiles_show_what_their_clones_segments_do(two_donors, tmp_path):
    adata = cs.tl.cnv(two_donors, copy=True)
    cs.export.segments(adata, tmp_path / "clones.seg")
    table, windows = pd.read_csv(tmp_path / "clones.seg", sep="\t"), adata.uns["census_cnv"]
    assert list(table) == ["ID", "chrom", "loc.start", "loc.end", "num.mark", "seg.mean"]
    for clone, own in table.groupby("ID"):
        starts, ends = (own["chrom"] * 1e9 + own[f"loc.{side}"] for side in ("start", "end"))
        assert (starts.to_numpy()[1:] > ends.to_numpy()[:-1]).all()
        middles = windows["chromosome"].astype(int) * 1e9 + windows["start"] / 2 + windows["end"] / 2
        expected = own["seg.mean"].to_numpy()[np.searchsorted(starts, middles) - 1]
        found = adata.obsm["census_cnv"][adata.obs["census_clone"] == clone].mean(axis=0)
        assert np.corrcoef(expected, found)[0, 1] > 0.85
        assert np.polyfit(expected, found, 1)[0] == pytest.approx(1, abs=0.3)
    with pytest.raises(ValueError, match=r"\.seg"):
        cs.export.segments(adata, tmp_path / "clones.h5ad")


def test_the_tables_survive_a_file(two_donors, tmp_path):
    two_donors.copy().write_h5ad(tmp_path / "tumours.h5ad")
    stored = ad.read_h5ad(tmp_path / "tumours.h5ad")
    for table in (cs.get.arms, cs.get.clones, cs.get.cancer_types):
        pd.testing.assert_frame_equal(table(stored), table(two_donors), check_dtype=False)


def test_with_no_tumour_the_tables_are_empty(annotated_blood, tmp_path):
    with pytest.raises(ValueError, match="cancer=True"):
        cs.get.cancer_types(annotated_blood)
    adata = cs.tl.malignancy(annotated_blood, copy=True)
    assert all(table(adata).empty for table in (cs.get.arms, cs.get.clones, cs.get.cancer_types))
    cs.export.segments(adata, tmp_path / "none.seg")
    assert len((tmp_path / "none.seg").read_text().splitlines()) == 1
