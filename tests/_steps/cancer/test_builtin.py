import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix

import census_sc as cs
from census_sc._io import files
from census_sc._steps.copy_number import grouping


def label_has(adata, pattern):
    return adata.obs["author_label"].str.contains(pattern).to_numpy(bool)


@pytest.mark.parametrize("name", ["pancreas_moncada_pdacA", "breast_wu_cid4465"])
def test_it_finds_real_tumours_with_no_organ_given(some, rates, name):
    found, false_alarms = rates(some(name, 130))
    assert found > 0.8
    assert false_alarms < 0.02


def test_a_tumour_whose_copy_number_cannot_be_seen_stands_out_with_no_organ_given(real):
    obs = cs.tl.annotate(real("pancreas_peng2019"), cancer=True, copy=True).obs
    tumour, normal = (obs[obs["malignant"] == status] for status in ("yes", "no"))
    assert tumour["census_malignant_score"].median() > 0.75
    assert (tumour["census_malignant"] == "normal").mean() < 0.03
    assert (normal["census_malignant"] == "normal").mean() > 0.95


def test_diploid_colon_tumours_are_not_cleared_and_the_normal_mucosa_is(real):
    colon = real("colon_pelka2021")
    colon = colon[colon.obs["sample"].isin(["C123_Tumor", "C130_Tumor", "C123_Normal"])].copy()
    cs.tl.annotate(colon, organ="colon", cancer=True, sample_key="sample")
    assert ((colon.obs["census_malignant"] == "normal") == (colon.obs["malignant"] == "no")).mean() > 0.9
    notes = pd.DataFrame(colon.uns["census"]["malignancy"]["samples"]).set_index("sample")["note"]
    assert "diploid tumour" in notes["C123_Tumor"]
    assert colon.obs["census_malignant_score"][colon.obs["sample"] == "C130_Tumor"].median() > 0.7


def test_the_note_says_when_a_call_rests_on_expression(real):
    pancreas = cs.tl.annotate(real("pancreas_peng2019"), organ="pancreas", cancer=True, copy=True)
    assert "rest on expression" in pd.DataFrame(pancreas.uns["census"]["malignancy"]["samples"])["note"].item()


@pytest.mark.parametrize("name", ["breast_scdeconr", "heart_nuclei_kanemaru2023", "mouse_kidney_tm_facs"])
def test_healthy_tissue_is_left_alone(some, rates, name):
    assert rates(some(name, 200))[1] == 0


def test_healthy_cells_nuclei_and_panels_pooled_without_a_key_raise_no_alarm(some, alter, rates):
    names = ("breast_scdeconr", "colon_li_normal_mucosa", "pancreas_baron2016_h2h4", "pancreas_segerstolpe2016")
    pooled = ad.concat([alter.by_symbol(some(name)) for name in names], join="outer", index_unique="-")
    assert rates(pooled)[1] == 0


@pytest.mark.parametrize("change", ["thinned", "narrowed"])
def test_a_quarter_of_the_counts_or_genes_is_enough(some, alter, rates, change):
    found, false_alarms = rates(getattr(alter, change)(some("breast_wu_cid4465", 130), 0.25))
    assert found > 0.9
    assert false_alarms < 0.03


@pytest.mark.parametrize("share", [0.25, 0.1])
def test_normal_ducts_are_not_malignant_on_any_panel(pancreas, alter, rates, share):
    cells = pancreas[pancreas.obs["malignant"] == "no"]
    assert max(rates(alter.narrowed(cells, share, seed))[1] for seed in range(4)) < 0.02


def test_a_tiny_panel_leaves_the_tumour_uncertain_rather_than_normal(pancreas, alter):
    panel = cs.tl.annotate(alter.narrowed(pancreas, 0.03), organ="pancreas", cancer=True, copy=True)
    assert (panel.obs["census_malignant"][label_has(panel, "Cancer")] == "normal").mean() < 0.2
    assert (panel.obs["census_malignant"][~label_has(panel, "Cancer")] == "malignant").mean() < 0.05
    uncertain = panel.obs["census_malignant_score"].between(0.2, 0.8)
    assert set(panel.obs["census_cell_type"][uncertain]) == {"possibly malignant cell"}


@pytest.mark.parametrize(("share", "most_alarms"), [(0.01, 0.005), (0.5, 0.03), (0.95, 0.15)])
def test_any_share_of_tumour_cells(some, alter, rates, share, most_alarms):
    found, false_alarms = rates(alter.mixed(some("pancreas_moncada_pdacA", 1000), share))
    assert found > 0.85
    assert false_alarms < most_alarms


def calls_in_small_samples(adata, n_tumour, n_normal):
    """The calls on the tumour cells, and on the normal ones, of twelve samples."""
    rng = np.random.default_rng(0)
    tumour, normal = (np.flatnonzero(adata.obs["malignant"] == status) for status in ("yes", "no"))
    draws = [np.r_[rng.choice(tumour, n_tumour, False), rng.choice(normal, n_normal, False)] for _ in range(12)]
    small = ad.concat([adata[rows] for rows in draws], label="sample", index_unique="-")
    obs = cs.tl.annotate(small, cancer=True, sample_key="sample", copy=True).obs
    return (obs["census_malignant"][obs["malignant"] == status] for status in ("yes", "no"))


# The normal ducts of this pancreas resemble its tumour, so there many cells are rightly left uncertain.
@pytest.mark.parametrize(("name", "found"), [("breast_wu_cid4465", 0.6), ("pancreas_moncada_pdacA", 0.2)])
def test_two_tumour_cells_among_forty_are_seldom_cleared_and_do_not_spread_the_call(some, name, found):
    tumour, normal = calls_in_small_samples(some(name, 130), 2, 40)
    assert (tumour == "malignant").mean() > found
    assert (tumour == "normal").mean() < 0.15
    assert (normal == "malignant").mean() < 0.03


@pytest.mark.parametrize("name", ["breast_wu_cid4465", "pancreas_moncada_pdacA"])
def test_two_normal_cells_among_forty_seldom_take_the_tumours_call(some, name):
    tumour, normal = calls_in_small_samples(some(name, 130), 40, 2)
    assert (tumour == "malignant").mean() > 0.97
    assert (normal == "malignant").mean() < 0.3


@pytest.mark.parametrize("name", ["breast_wu_cid4465", "ovary_qian2020"])
def test_two_tumour_cells_among_hundreds_are_seldom_cleared(real, name):
    tumour, normal = calls_in_small_samples(real(name), 2, 250)
    assert (tumour == "normal").mean() < 0.15
    assert (normal == "malignant").mean() < 0.01


@pytest.mark.parametrize("name", ["pancreas_peng2019", "pancreas_moncada_pdacA"])
def test_no_cell_of_a_sample_of_ten_takes_the_call_of_the_others(some, name):
    tumour, normal = calls_in_small_samples(some(name, 130), 2, 8)
    assert (tumour == "normal").mean() < 0.1
    assert (normal == "malignant").mean() < 0.02


def test_a_tumour_cell_is_not_cleared_for_being_its_samples_only_cell(some):
    pancreas = some("pancreas_moncada_pdacA", 130)
    tumour = pancreas[pancreas.obs["malignant"] == "yes"].copy()
    tumour.obs["sample"] = tumour.obs_names
    cs.tl.annotate(tumour, organ="pancreas", cancer=True, sample_key="sample")
    assert (tumour.obs["census_malignant"] == "normal").mean() < 0.2


def test_a_lone_cell_of_another_lineage_does_not_take_the_tumours_call(real):
    pancreas = real("pancreas_peng2019")  # on so few genes, no single cell shows its copy number
    pancreas = pancreas[label_has(pancreas, "Macrophage|Endothelial") | (pancreas.obs["malignant"] == "yes")]
    tumour, normal = calls_in_small_samples(pancreas, 40, 2)
    assert (tumour == "normal").mean() < 0.03
    assert (normal == "normal").mean() > 0.85


@pytest.mark.parametrize("seed", range(3))
def test_cells_with_few_genes_are_not_judged_one_by_one(real, alter, seed):
    lung = real("lung_kim_metaflux")
    panel = alter.narrowed(lung[:, ~lung.var_names.str.match("IG[KL]C")], 0.05, seed)
    cs.tl.annotate(panel, organ="lung", cancer=True)
    assert (panel.obs["census_malignant"][panel.obs["malignant"] == "no"] == "malignant").mean() < 0.01


def test_columns_of_zeros_that_hide_aliases_change_no_score(real):
    colon = real("colon_pelka2021")
    colon = colon[colon.obs["sample"].isin(["C106_Tumor", "C130_Tumor"])].copy()
    assert {"SEP15", "SELT", "SELO"} <= set(colon.var_names)
    zeros = ad.AnnData(csr_matrix((colon.n_obs, 3), dtype=np.float32), obs=colon.obs)
    zeros.var_names = ["SELENOF", "SELENOT", "SELENOO"]
    merged = ad.concat([colon, zeros], axis=1, merge="first")
    first, second = (cs.tl.annotate(own, cancer=True, sample_key="sample", copy=True) for own in (colon, merged))
    np.testing.assert_allclose(*(own.obs["census_malignant_score"] for own in (first, second)), atol=1e-3)


def test_the_two_normal_cells_of_a_deep_tumour_are_not_malignant(real, rates):
    assert rates(real("colon_bian2018_crc04")) == (1, 0)


def test_a_tumour_with_no_normal_cell_at_all(pancreas, rates):
    assert rates(pancreas[label_has(pancreas, "Cancer")].copy())[0] > 0.95


def test_a_simulated_sarcoma_is_found(some, alter):
    breast = some("breast_wu_cid4465", 400)
    breast = breast[breast.obs["malignant"] == "no"].copy()
    fibroblasts = label_has(breast, "CAFs")
    sarcoma = alter.aneuploid(breast, fibroblasts, alter.KARYOTYPES["six arms"])
    cs.tl.annotate(sarcoma, organ="breast", cancer=True)
    called = (sarcoma.obs["census_malignant"] == "malignant").to_numpy()
    assert called[fibroblasts].mean() > 0.75
    assert (sarcoma.obs["census_malignant"][fibroblasts] == "normal").mean() < 0.03
    assert called[~fibroblasts].mean() < 0.03


def test_a_tumour_that_differs_from_its_normal_type_in_dosage_alone_is_told_from_it(some, alter, rates):
    trachea = some("trachea_goldfarbmuren2020", 150)
    half = label_has(trachea, "basal") & (np.arange(trachea.n_obs) % 2 == 0)
    found, false_alarms = rates(alter.aneuploid(trachea, half, alter.KARYOTYPES["+7 -10"]))
    assert found > 0.85
    assert false_alarms < 0.05


@pytest.mark.parametrize("confounder", ["proliferation", "inflammation", "depth", "ambient"])
def test_no_confounder_makes_normal_cells_malignant(pancreas, alter, rates, confounder):
    normal = pancreas[pancreas.obs["malignant"] == "no"].copy()
    cells = label_has(normal, "Ductal") & (np.arange(normal.n_obs) % 2 == 0)
    changed = {
        "proliferation": lambda: alter.with_programme(normal, cells, alter.CELL_CYCLE),
        "inflammation": lambda: alter.with_programme(normal, cells, alter.INFLAMMATION),
        "depth": lambda: alter.thinned(normal, 0.1, cells),
        "ambient": lambda: alter.with_ambient(normal, ~cells, 0.3),
    }[confounder]()
    assert rates(changed)[1] == 0


def test_ambient_rna_from_the_tumour_does_not_spread_the_call(some, alter, rates):
    breast = some("breast_wu_cid4465", 130)
    found, false_alarms = rates(alter.with_ambient(breast, label_has(breast, "Cancer"), 0.15))
    assert found > 0.95
    assert false_alarms < 0.03


@pytest.mark.parametrize("share", [0.1, 0.2, 0.3])
def test_ambient_rna_does_not_hide_a_tumour_whose_copy_number_cannot_be_seen(real, alter, share):
    cells = real("pancreas_peng2019")
    is_tumour = (cells.obs["malignant"] == "yes").to_numpy()
    calls = cs.tl.annotate(alter.with_ambient(cells, is_tumour, share), organ="pancreas", cancer=True, copy=True).obs
    assert (calls["census_malignant"][is_tumour] == "normal").mean() < 0.05
    assert (calls["census_malignant"][~is_tumour] == "malignant").mean() < 0.02


@pytest.mark.parametrize("seed", range(300, 304))
def test_cells_that_show_hardly_any_genes_are_not_cleared_beside_a_tumour(real, alter, seed):
    breast = real("breast_wu_cid4465")
    cells = cs.tl.annotate(alter.narrowed(breast, 500 / breast.n_vars, seed), organ="breast", cancer=True, copy=True)
    assert (cells.obs["census_malignant"][cells.obs["malignant"] == "yes"] == "normal").mean() < 0.05
    assert "too few genes to tell them from the tumour" in str(cells.uns["census"]["malignancy"]["samples"])


@pytest.mark.parametrize("seed", range(4))
def test_plasma_cells_with_ambient_rna_do_not_join_the_tumour(real, alter, rates, seed):
    breast = real("breast_wu_cid4465")
    breast = breast[np.random.default_rng(seed).random(breast.n_obs) < 0.9].copy()
    found, false_alarms = rates(alter.with_ambient(breast, label_has(breast, "Cancer"), 0.25))
    assert found > 0.95
    assert false_alarms < 0.02


def test_a_sample_gets_the_same_answers_alone_and_pooled(some, alter):
    parts = {name: alter.by_symbol(some(name)) for name in ("pancreas_moncada_pdacA", "breast_wu_cid4465")}
    pooled = ad.concat(parts, join="outer", label="sample", index_unique="-")
    cs.tl.annotate(pooled, cancer=True, sample_key="sample")
    for name, own_genes in parts.items():
        together = pooled.obs[pooled.obs["sample"] == name].filter(regex="malignant|origin").astype(str)
        alone = cs.tl.annotate(pooled[pooled.obs["sample"] == name].copy(), cancer=True, copy=True)
        assert together.equals(alone.obs[together.columns].astype(str))
        calls = cs.tl.annotate(own_genes, cancer=True, copy=True).obs["census_malignant"]
        assert (calls.to_numpy(str) == together["census_malignant"]).mean() > 0.95
    assert sorted(pooled.uns["census"]["malignancy"]["samples"]["sample"]) == sorted(parts)


def test_genes_that_one_sample_did_not_measure_are_no_loss(some, alter, rates):
    trachea = some("trachea_goldfarbmuren2020")
    second = np.arange(trachea.n_obs) % 2 == 1
    merged = alter.aneuploid(trachea, second, {("1", 0, 250): 0, ("3", 0, 90): 0})
    merged.obs["sample"] = second
    assert rates(merged, sample_key="sample") == (0, 0)


def test_cells_beyond_the_survey_are_called_too_with_any_number_of_threads(called_pancreas, monkeypatch):
    monkeypatch.setattr(grouping, "SURVEYED_CELLS", 350)
    monkeypatch.setattr("census_sc._data.matrix.storage.CHUNK_ROWS", 100)
    one, two = (cs.tl.malignancy(called_pancreas, n_jobs=n_jobs, copy=True).obs for n_jobs in (1, 2))
    pd.testing.assert_frame_equal(one, two)
    assert ((one["census_malignant"] == "malignant") == (one["malignant"] == "yes")).mean() > 0.97


def test_healthy_marrow_is_cleared_and_a_diploid_leukaemia_is_not(real):
    marrow = real("aml_vangalen")
    marrow = marrow[marrow.obs["donor"].isin(["AML420B", "AML870", "BM3"])].copy()
    cs.tl.annotate(marrow, organ="bone marrow", cancer=True, sample_key="donor")
    cleared = marrow.obs["census_malignant"] == "normal"
    assert cleared[marrow.obs["donor"] == "BM3"].mean() > 0.95
    assert cleared[marrow.obs["malignant"] == "yes"].groupby(marrow.obs["donor"], observed=True).mean().max() < 0.1
    notes = pd.DataFrame(marrow.uns["census"]["malignancy"]["samples"]).set_index("sample")["note"]
    assert notes.str.contains("leukaemia.*malignant=").to_dict() == {"AML420B": True, "AML870": True, "BM3": False}


@pytest.mark.parametrize("seed", range(3))
def test_a_lymphoma_is_not_cleared_on_a_few_hundred_genes(real, alter, seed):
    node = alter.narrowed(real("lymphoma_nuclei_10x"), 0.05, seed)
    cs.tl.annotate(node, organ="lymph node", cancer=True)
    cleared = node.obs["census_malignant"] == "normal"
    assert cleared[node.obs["author_label"] == "Tumor B"].mean() < 0.1
    assert cleared[node.obs["author_label"] == "T"].mean() > 0.9


def test_doubt_about_a_cells_group_does_not_clear_it_where_nothing_can_be_seen(real, alter):
    node = alter.narrowed(real("lymphoma_nuclei_10x"), 0.025, 20)
    found = cs.tl.annotate(node, organ="lymph node", cancer=True, copy=True).obs["census_malignant"]
    assert (found[node.obs["author_label"] == "Tumor B"] == "uncertain").mean() > 0.4


def test_shallow_b_cells_are_not_judged_with_the_t_cells_and_the_note_names_the_light_chains(real, alter):
    malt = real("lymphoma_malt_10x")
    panel = alter.narrowed(malt[:, ~malt.var_names.str.match("IG[KL]C")], 0.05)
    cs.tl.annotate(panel, organ="lymph node", cancer=True)
    assert (panel.obs["census_malignant"][panel.obs["light_chain"] == "kappa"] == "normal").mean() < 0.3
    assert "too few light chains" in pd.DataFrame(panel.uns["census"]["malignancy"]["samples"])["note"].item()


@pytest.mark.parametrize("rows", [[0], [0, 1], [3] * 40])
def test_a_few_or_identical_cells_are_no_tumour(annotated_blood, rows):
    source = annotated_blood.raw
    few = ad.AnnData(source.X[rows], var=source.var[[]])
    cs.tl.annotate(few, cancer=True)
    assert set(few.obs["census_malignant"]) == {"normal"}


def test_cells_and_samples_with_no_counts_get_no_call(pancreas, alter):
    empty = np.arange(pancreas.n_obs) < 6
    adata = alter.thinned(pancreas, 0, empty)
    adata.obs["sample"] = np.where(np.arange(adata.n_obs) < 3, "failed", "good")
    cs.tl.annotate(adata, cancer=True, sample_key="sample")
    assert adata.obs["census_malignant"].isna().tolist() == empty.tolist()
    assert set(adata.obs["census_cell_type"][empty]) == {"unknown"}
    assert adata.obs["census_malignant_score"].isna().tolist() == empty.tolist()


def test_a_matrix_with_no_counts_at_all_gets_no_call(tmp_path):
    adata = cs.datasets.simulate(40, n_clones=1)
    adata.X = adata.X * 0
    cs.tl.annotate(adata, cancer=True)
    files.write(adata, tmp_path / "empty.h5ad")
    stored = cs.read(tmp_path / "empty.h5ad")
    assert set(stored.obs["census_cell_type"]) == {"unknown"}
    assert stored.obs["census_malignant"].isna().all()
    assert cs.get.cancer_types(stored).empty
    assert cs.get.arms(stored).empty
