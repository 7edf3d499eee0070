"""Corrections, made by `tl.relabel` and by plain assignment, as every later step and export sees them."""

import warnings
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import census_sc as cs
from census_sc._io import files
from census_sc.cli._relabel import relabel as command

FROZEN = Path(__file__).parents[1] / "models" / "frozen"
LABEL, TERM, CALL = "census_cell_type", "census_cell_type_ontology_term_id", "census_malignant"
NEUTROPHIL, MALIGNANT = "CL:0000775", "CL:0001064"


def by_function(adata, cells, label):
    cs.tl.relabel(adata, cells=cells, label=label)


def by_assignment(adata, cells, label):
    adata.obs[LABEL] = adata.obs[LABEL].astype(object).mask(np.asarray(cells), label)


either_way = pytest.mark.parametrize("correct", [by_function, by_assignment])


@pytest.fixture
def blood(annotated_blood):
    return annotated_blood.copy()


@pytest.fixture(scope="module")
def called():
    adata = cs.datasets.simulate(300, n_clones=1, n_donors=1, n_genes=8000, depth=4000)
    adata.obsm["X_umap"] = np.random.default_rng(0).normal(size=(adata.n_obs, 2))
    cs.tl.annotate(adata, cancer=True, n_jobs=1)
    return adata


@pytest.fixture
def tumour(called):
    return called.copy()


def first(adata, call, n=20):
    cells = (adata.obs[CALL] == call).to_numpy()
    assert cells.sum() > n
    return cells & (cells.cumsum() <= n)


def exported(adata, folder):
    """The table, after checking that the file for cellxgene says the same."""
    cs.export.table(adata, folder / "cells.csv")
    cs.export.cellxgene(adata, folder / "cells.h5ad")
    table, viewed = pd.read_csv(folder / "cells.csv", index_col=0), ad.read_h5ad(folder / "cells.h5ad")
    assert viewed.obs["cell_type_ontology_term_id"].tolist() == table[TERM].tolist()
    assert viewed.obs[LABEL].tolist() == table[LABEL].tolist()
    np.testing.assert_allclose(viewed.obs["census_confidence"], table["census_confidence"], rtol=1e-6)
    assert len(set(viewed.uns[f"{LABEL}_colors"])) == table[LABEL].nunique()
    return table


def corrections(adata):
    return pd.DataFrame(adata.uns["census"]["corrections"])


def test_a_cluster_gets_its_label_and_nothing_else_changes(blood):
    before, cells = blood.obs.copy(), blood.obs["louvain"] == "7"
    cs.tl.relabel(blood, {7: " Fibroblast"}, by="louvain")
    changed = blood.obs[cells]
    assert changed[[LABEL, TERM, "census_lineage", "census_corrected"]].drop_duplicates().to_numpy().tolist() == [
        ["fibroblast", "CL:0000057", "stromal", "label"]
    ]
    assert changed["census_confidence"].isna().all()
    assert changed["census_model_type"].tolist() == before[LABEL][cells].tolist()
    pd.testing.assert_frame_equal(blood.obs[~cells][before.columns].astype(object), before[~cells].astype(object))
    assert corrections(blood).set_index("model_type")["n_cells"].to_dict() == dict(
        before[LABEL][cells].astype(str).value_counts()
    )


@either_way
@pytest.mark.parametrize(
    ("label", "term", "lineage", "broad"),
    [
        ("neutrophil", NEUTROPHIL, "immune", "neutrophil"),
        ("T cell", "CL:0000084", "immune", "T cell"),
        ("T-helper 17 cell", "CL:0000899", "immune", "T cell"),
        ("my cells", "unknown", "unknown", "my cells"),
        ("unknown", "unknown", "unknown", "unknown"),
    ],
)
def test_exports_and_coarser_labels_follow(blood, tmp_path, correct, label, term, lineage, broad):
    cells = (blood.obs["louvain"] == "4").to_numpy()
    correct(blood, cells, label)
    table = exported(blood, tmp_path)[cells]
    assert set(map(tuple, table[[LABEL, TERM, "census_lineage", "census_corrected"]].to_numpy())) == {
        (label, term, lineage, "label")
    }
    assert table["census_confidence"].isna().all()
    assert set(cs.get.labels(blood, min_confidence=0.99)[cells]) == {label}
    assert set(cs.get.labels(blood, level="T cell")[cells]) == {broad}
    assert set(cs.get.labels(blood, level=1)[cells]) == {"immune cell" if lineage == "immune" else label}
    assert cs.get.composition(blood, "louvain", level="T cell").loc["4", broad] == cells.sum()


@pytest.mark.parametrize(("correct", "name"), [(by_function, "cells.h5ad"), (by_assignment, "cells.zarr")])
def test_a_second_correction_after_saving_keeps_the_first_and_its_id(blood, tmp_path, correct, name):
    cs.tl.relabel(blood, {"0": "mine"}, by="louvain", terms={"mine": "CD8 T cell"})
    files.write(blood, tmp_path / name)
    again, ones = files.read(tmp_path / name), blood.obs["louvain"] == "1"
    correct(again, ones, "other")
    table = exported(again[::-1].copy(), tmp_path)[::-1]
    assert set(table[TERM][blood.obs["louvain"] == "0"]) == {"CL:0000625"}
    assert set(table[TERM][ones]) == {"unknown"}
    assert table["census_corrected"].notna().sum() == blood.obs["louvain"].isin(["0", "1"]).sum()


@either_way
def test_giving_the_models_label_back_undoes_a_correction(blood, tmp_path, correct):
    before, name = exported(blood, tmp_path), blood.obs[LABEL].mode()[0]
    cs.tl.relabel(blood, {name: "mine"})
    correct(blood, blood.obs[LABEL] == "mine", name)
    after = exported(blood, tmp_path)
    pd.testing.assert_frame_equal(after[before.columns], before, rtol=1e-4)
    assert after.drop(columns=before.columns).isna().all(axis=None)
    assert "corrections" not in ad.read_h5ad(tmp_path / "cells.h5ad").uns["census"]


def test_cells_by_name_by_a_subsets_mask_and_within_a_group(blood):
    cs.tl.relabel(blood, cells=blood.obs_names[[5, 3]], label="a")
    cs.tl.relabel(blood, cells=pd.Series([True, False], blood.obs_names[[9, 8]]), label="CL:0000775")
    cs.tl.relabel(blood, {"a": "b"}, cells=np.arange(700) > 4)
    assert blood.obs[LABEL][blood.obs["census_corrected"].notna()].tolist() == ["a", "b", "neutrophil"]
    assert blood.obs[LABEL].iloc[[3, 5, 9]].tolist() == ["a", "b", "neutrophil"]


@either_way
def test_stabilizing_later_keeps_a_correction(correct):
    adata, cells = cs.tl.annotate(cs.datasets.pbmc()[:200], stabilize="none", copy=True), np.arange(200) < 9
    correct(adata, cells, "neutrophil")
    cs.tl.stabilize(adata, "graph")
    assert set(adata.obs[TERM][cells]) == {NEUTROPHIL}
    assert corrections(adata)["n_cells"].sum() == 9


def test_a_mudata_is_corrected_on_both_levels_by_its_own_clusters(blood):
    with warnings.catch_warnings(action="ignore"):
        import mudata

        mdata = mudata.MuData({"adt": ad.AnnData(np.ones((2, 1)), obs=pd.DataFrame(index=["x", "y"])), "rna": blood})
    mdata.obs["joint"] = np.where(mdata.obs_names.isin([*blood.obs_names[:5], "x"]), "a", "b")
    cs.tl.relabel(mdata, {"a": "neutrophil"}, by="joint")
    cs.tl.relabel(mdata, cells=mdata.obs["joint"] == "a", label="basophil")
    assert mdata.obs[f"rna:{LABEL}"].eq("basophil").sum() == mdata["rna"].obs[TERM].eq("CL:0000767").sum() == 5
    assert cs.get.composition(mdata, "joint").loc["a", "basophil"] == 5


@either_way
@pytest.mark.parametrize("is_called_again", [False, True])
def test_overruled_calls_and_names_for_malignant_cells_last(tumour, tmp_path, correct, is_called_again):
    cleared, accused = first(tumour, "malignant"), first(tumour, "normal")
    normal_type = tumour.obs["census_normal_type"][cleared].mode()[0]
    named = first(tumour, "malignant", 40) & ~cleared
    for cells, label in ((cleared, normal_type), (accused, "malignant cell"), (named, "clone A")):
        correct(tumour, cells, label)
    if is_called_again:
        cs.tl.malignancy(tumour)
    table = exported(tumour, tmp_path)
    said = [
        set(map(tuple, table[[LABEL, CALL, "census_corrected"]][at].to_numpy())) for at in (cleared, accused, named)
    ]
    assert said == [
        {(normal_type, "normal", "call")},
        {("malignant cell", "malignant", "call")},
        {("clone A", "malignant", "label")},
    ]
    assert set(table[TERM][accused | named]) == {MALIGNANT}
    assert table["census_confidence"][cleared | accused].isna().all()
    assert table["census_cell_of_origin"][cleared].isna().all()
    assert set(cs.get.labels(tumour, level=1)[named]) == {"malignant cell"}
    recorded = corrections(ad.read_h5ad(tmp_path / "cells.h5ad")).groupby(["label", "overrules_call"])["n_cells"].sum()
    assert recorded.to_dict() == {(normal_type, True): 20, ("malignant cell", True): 20, ("clone A", False): 20}


@either_way
def test_a_malignant_cell_that_is_set_to_unknown_has_no_id(tumour, tmp_path, correct):
    correct(tumour, cells := first(tumour, "malignant"), "unknown")
    assert set(exported(tumour, tmp_path)[TERM][cells]) == {"unknown"}


def test_a_type_given_before_the_call_does_not_overrule_it(tumour):
    malignant, normal = first(tumour, "malignant"), first(tumour, "normal")
    cs.tl.annotate(tumour, n_jobs=1)
    cs.tl.relabel(tumour, cells=malignant | normal, label="mine", terms={"mine": NEUTROPHIL})
    for _ in range(2):
        cs.tl.malignancy(tumour)
        assert set(tumour.obs[LABEL][malignant]) == {"malignant cell"}
        assert set(tumour.obs["census_normal_type"][malignant]) == {"mine"}
        assert set(tumour.obs[TERM][normal]) == {NEUTROPHIL}


def test_empty_droplets_in_a_cluster_stay_unknown(blood):
    blood.obs["census_quality"] = np.where(np.arange(700) < 10, "empty", "good")
    before = blood.obs[LABEL][:10].tolist()
    cs.tl.relabel(blood, cells=np.arange(700) < 20, label="mine")
    assert blood.obs[LABEL][:20].tolist() == before + ["mine"] * 10


@either_way
@pytest.mark.parametrize("name", ["v1_cancer_result", "v1_malignant_result"])
def test_results_of_the_first_format_can_be_corrected(tmp_path, correct, name):
    adata = ad.read_h5ad(FROZEN / f"{name}.h5ad")
    adata.obsm["X_umap"] = np.random.default_rng(0).normal(size=(adata.n_obs, 2))
    before, cells = adata.obs.copy(), first(adata, "malignant", 3) | first(adata, "normal", 3)
    correct(adata, cells, "neutrophil")
    table = exported(adata, tmp_path)
    assert set(map(tuple, table[[TERM, CALL]][cells].to_numpy())) == {(NEUTROPHIL, "normal")}
    for column in (LABEL, TERM, CALL):
        assert table[column][~cells].tolist() == before[column][~cells].tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either labels"),
        ({"labels": {"0": "a"}, "label": "b"}, "either labels"),
        ({"labels": {"77": "a"}, "by": "louvain"}, "Unknown group '77'"),
        ({"labels": {"0": "a"}, "by": "luvain"}, "louvain"),
        ({"labels": {"0": ""}, "by": "louvain"}, "cannot be a label"),
        ({"labels": {"0": 3}, "by": "louvain"}, "cannot be a label"),
        ({"cells": [True, False], "label": "a"}, "each of the 700 cells"),
        ({"cells": [0, 1], "label": "a"}, "boolean mask"),
        ({"labels": {"0": "a"}, "by": "louvain", "terms": {"b": NEUTROPHIL}}, "label in terms"),
        ({"labels": {"0": "a"}, "by": "louvain", "terms": {"a": "CL:9"}}, "not a type"),
        ({"labels": {"0": "platelet"}, "by": "louvain", "terms": {"platelet": NEUTROPHIL}}, "keeps its id"),
    ],
)
def test_mistakes_change_nothing(blood, annotated_blood, arguments, message):
    with pytest.raises(ValueError, match=message):
        cs.tl.relabel(blood, **arguments)
    pd.testing.assert_frame_equal(blood.obs, annotated_blood.obs)


@pytest.fixture
def run(annotated_blood, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files.write(ad.AnnData(obs=annotated_blood.obs.copy(), uns=annotated_blood.uns), "in.h5ad")

    def invoke(text, *options):
        Path("fixes.csv").write_text(text, encoding="utf-8")
        CliRunner().invoke(command, ["in.h5ad", "fixes.csv", "-o", "out.csv", *options], catch_exceptions=False)
        return pd.read_csv("out.csv", index_col=0)

    return invoke


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("louvain,label\n7,neutrophil\n8,\n", []),
        ("\ufeffLouvain;New name\r\n7.0;Neutrophil \r\n;\r\n", []),
        ("cluster\tlabel\n7\tneutrophil\n", ["--by", "louvain"]),
        ("7,neutrophil\n8,NA\n", ["--by", "louvain"]),
        ('"","louvain","label"\n"1","7","neutrophil"\n', []),
        ("louvain,n_cells,Label,why\n7,30,neutrophil,FCGR3B\n", []),
        ("louvain,label,ontology_term_id\n7,mine,CL:0000775\n8,,\n", []),
    ],
)
def test_the_command_reads_tables_as_people_save_them(run, annotated_blood, text, options):
    table = run(text, *options)
    assert (table[TERM] == NEUTROPHIL).tolist() == (annotated_blood.obs["louvain"] == "7").tolist()


def test_the_command_takes_barcodes_or_present_labels(run, annotated_blood):
    name, cell = annotated_blood.obs[LABEL].mode()[0], annotated_blood.obs_names[4]
    assert run(f"barcode,label\n{cell},mine\n").query(f"{LABEL} == 'mine'").index.tolist() == [cell]
    for header in ("old,new\n", "cell_type,label\n"):
        assert run(f"{header}{name},mine\n")[LABEL].eq("mine").tolist() == annotated_blood.obs[LABEL].eq(name).tolist()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cluster,label\n7,a\n", "--by"),
        ("louvain,label\n7,a\n7,b\n", "Line 3"),
        ("louvain,n,new\n7,1,a\n", "Give it two"),
        ("louvain,label\n70,a\n", "Unknown group"),
    ],
)
def test_the_command_names_a_tables_fault(run, text, message):
    with pytest.raises(ValueError, match=message):
        run(text)
    assert not Path("out.csv").exists()
