import warnings
from dataclasses import replace

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import census_sc as cs
from census_sc._data.results.stored import open_result
from census_sc.tl._malignancy import _renumbered


def test_the_columns_agree_with_each_other(called_pancreas):
    obs = called_pancreas.obs
    malignant, normal = obs["census_malignant"] == "malignant", obs["census_malignant"] == "normal"
    assert malignant.equals(obs["census_malignant_score"] >= 0.8)
    assert normal.equals(obs["census_malignant_score"] <= 0.2)
    assert malignant.equals(obs["census_cell_type"] == "malignant cell")
    assert malignant.equals(obs["census_cell_type_ontology_term_id"] == "CL:0001064")
    assert obs["census_cell_type"][normal].tolist() == obs["census_normal_type"][normal].tolist()
    assert len(called_pancreas.uns["census_cell_type_colors"]) == len(obs["census_cell_type"].cat.categories)

    assert set(obs["census_malignant"][obs["author_label"] == "RBCs"]) == {"normal"}

    (summary,) = pd.DataFrame(called_pancreas.uns["census"]["malignancy"]["samples"]).itertuples()
    assert summary.malignant_share == pytest.approx(malignant.mean())
    assert summary.origin == obs["census_cell_of_origin"].mode()[0]
    assert summary.copy_number_evidence > 4
    assert summary.expression_evidence > 0


def test_the_step_by_itself_equals_the_option(pancreas, called_pancreas):
    cs.tl.annotate(pancreas, organ="pancreas")
    cs.tl.malignancy(pancreas)
    pd.testing.assert_frame_equal(pancreas.obs, called_pancreas.obs, check_like=True)


def test_labels_from_another_version_of_the_built_in_model_can_be_judged(pancreas, called_pancreas):
    cs.tl.annotate(pancreas, replace(cs.models.load("human"), version="earlier"), organ="pancreas")
    cs.tl.malignancy(pancreas)
    assert pancreas.obs["census_malignant"].equals(called_pancreas.obs["census_malignant"])
    with pytest.raises(ValueError, match="version earlier of 'human'"):
        cs.get.evidence(pancreas, 0)


def test_stored_labels_are_read_by_name_when_the_model_has_gained_types(called_pancreas):
    annotation, model = open_result(called_pancreas).restored(), cs.models.load("human")
    names = model.hierarchy.cell_types
    first, second = model.hierarchy.leaves[[annotation.labels.final[0], annotation.labels.final[0] - 1]]
    swapped = model.hierarchy.renamed({first: model.hierarchy.names[second], second: model.hierarchy.names[first]})
    older = replace(annotation, vocabulary=replace(annotation.vocabulary, hierarchy=swapped))
    assert [names[i] for i in _renumbered(older, model).final] == [swapped.cell_types[i] for i in older.labels.final]


def test_a_second_run_puts_back_what_the_first_changed(pancreas, called_pancreas):
    plain, adata = cs.tl.annotate(pancreas, organ="pancreas", copy=True).obs, called_pancreas.copy()
    healthy = np.flatnonzero(adata.obs["malignant"] == "no")
    adata.X = adata.X[np.resize(healthy, adata.n_obs)]
    cs.tl.malignancy(adata)
    cleared = (called_pancreas.obs["census_malignant"] == "malignant") & (adata.obs["census_malignant"] == "normal")
    assert cleared.sum() > 50
    for key in ("census_cell_type", "census_cell_type_ontology_term_id"):
        assert adata.obs[key][cleared].tolist() == plain[key][cleared].tolist()
    np.testing.assert_allclose(adata.obs["census_confidence"][cleared], plain["census_confidence"][cleared], rtol=1e-3)
    assert "census_cell_of_origin_colors" not in adata.uns


@pytest.mark.parametrize(
    "edit",
    [
        lambda adata: cs.get.labels(adata, level=1),
        lambda adata: adata.obs["census_cell_type"].cat.rename_categories(lambda name: f"my {name}"),
    ],
)
def test_labels_that_were_edited_are_judged_and_kept(pancreas, called_pancreas, edit):
    cs.tl.annotate(pancreas, organ="pancreas")
    pancreas.obs["census_cell_type"] = edited = edit(pancreas)
    calls = called_pancreas.obs["census_malignant"]
    for _ in range(2):
        cs.tl.malignancy(pancreas)
        assert pancreas.obs["census_malignant"].tolist() == calls.tolist()
        assert pancreas.obs["census_normal_type"].tolist() == edited.tolist()
        assert pancreas.obs["census_cell_type"][calls == "normal"].tolist() == edited[calls == "normal"].tolist()


def test_a_type_named_like_the_call_does_not_hide_the_normal_type(pancreas):
    is_tumour = pancreas.obs["malignant"] == "yes"
    pancreas.obs["label"] = pancreas.obs["author_label"].astype(str).mask(is_tumour, "tumour")
    pancreas.obs.loc[pancreas.obs_names[~is_tumour][:5], "label"] = "malignant cell"
    model = cs.tl.train(pancreas, "label", recipe=cs.Recipe(rounds=1, folds=0, n_genes=500))
    cs.tl.annotate(pancreas, model, cancer=True)
    again = cs.tl.malignancy(pancreas, model=model, copy=True).obs
    assert again["census_normal_type"].tolist() == pancreas.obs["census_normal_type"].tolist()
    assert again["census_normal_type"][again["census_malignant"] == "malignant"].mode()[0] == "tumour"


def test_a_tumour_survives_a_file_and_can_be_called_backed(called_pancreas, tmp_path):
    called_pancreas.copy().write_h5ad(tmp_path / "tumour.h5ad")
    backed = ad.read_h5ad(tmp_path / "tumour.h5ad", backed="r")
    for table in ("samples", "origins"):
        stored, made = (pd.DataFrame(data.uns["census"]["malignancy"][table]) for data in (backed, called_pancreas))
        pd.testing.assert_frame_equal(stored, made, check_like=True, check_dtype=False)
    cs.tl.malignancy(backed)
    backed.file.close()
    assert backed.obs["census_malignant"].tolist() == called_pancreas.obs["census_malignant"].tolist()


def test_a_healthy_result_survives_a_file(annotated_blood, tmp_path):
    cs.tl.malignancy(annotated_blood, copy=True).write_h5ad(tmp_path / "blood.h5ad")
    stored = ad.read_h5ad(tmp_path / "blood.h5ad")
    assert "census_malignant" not in annotated_blood.obs
    assert "malignant" not in set(stored.obs["census_malignant"])
    assert stored.obs["census_cell_of_origin"].isna().all()
    assert stored.uns["census"]["malignancy"]["samples"]["malignant_share"].tolist() == [0]


def test_both_levels_of_a_mudata_get_the_call(annotated_blood):
    with warnings.catch_warnings(action="ignore"):  # mudata's own deprecations
        import mudata

        mdata = mudata.MuData({"rna": annotated_blood.copy()})
    cs.tl.malignancy(mdata)
    assert mdata.obs["rna:census_malignant"].tolist() == mdata["rna"].obs["census_malignant"].tolist()


def test_data_that_are_not_annotated_are_refused():
    with pytest.raises(ValueError, match=r"cs\.tl\.annotate"):
        cs.tl.malignancy(cs.datasets.pbmc())


def test_cells_of_no_sample_are_not_reported_as_all_cells(annotated_blood):
    adata = annotated_blood[:100].copy()
    adata.obs["sample"] = ["a"] * 80 + [None] * 20
    cs.tl.malignancy(adata, sample_key="sample")
    samples = adata.uns["census"]["malignancy"]["samples"]
    assert dict(zip(samples["sample"], samples["n_cells"], strict=True)) == {"(no value)": 20, "a": 80}
