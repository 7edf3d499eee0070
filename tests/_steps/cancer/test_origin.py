import anndata as ad
import numpy as np
import pandas as pd
import pytest

import census_sc as cs
from census_sc._data import ontology
from census_sc._data.ontology.organs import ORGANS
from census_sc.models._cancer_types import load_cancer_types

DUCT, MAMMARY_EPITHELIUM, CRYPT = "CL:0002079", "CL:0002327", "CL:0002250"


def tables(adata):
    summary = adata.uns["census"]["malignancy"]
    return pd.DataFrame(summary["samples"]).set_index("sample"), pd.DataFrame(summary.get("origins"))


def test_the_types_origins_and_organs_are_known_ones():
    model = load_cancer_types()
    assert all(map(ontology.is_current, set(model.profile_origins.tolist()) - {""}))
    assert set("|".join(model.organs[:-1]).split("|")) <= set(ORGANS)
    assert model.arm_weights.any(axis=0).sum() == 33


def test_malignant_cells_alone_have_an_origin(called_pancreas):
    obs = called_pancreas.obs
    malignant = obs["census_malignant"] == "malignant"
    for column in ("", "_ontology_term_id", "_probability"):
        assert obs[f"census_cell_of_origin{column}"].notna().equals(malignant)
    found = obs[malignant].astype({"census_cell_of_origin": str, "census_cell_of_origin_runner_up": str})
    assert set(found["census_cell_of_origin_ontology_term_id"]) == {DUCT}
    assert (found["census_cell_of_origin"] != found["census_cell_of_origin_runner_up"]).all()
    assert found["census_cell_of_origin_probability"].between(0.5, 1).all()


def test_the_origin_of_a_metastasis_follows_primary_and_the_normal_cells_the_organ(pancreas):
    cs.tl.annotate(pancreas, organ="liver", primary="pancreas", cancer=True)
    assert set(pancreas.obs["census_cell_of_origin_ontology_term_id"].dropna()) == {DUCT}
    assert not pancreas.obs["census_normal_type"].str.startswith("pancreatic").any()


def test_type_and_origin_need_no_organ(called_pancreas):
    adata = cs.tl.malignancy(called_pancreas, primary="Unknown", copy=True)
    (samples, origins), types = tables(adata), cs.get.cancer_types(adata)
    assert origins["rank"].tolist() == [1, 2, 3, 4, 5]
    assert origins["origin_ontology_term_id"][0] == samples["origin_ontology_term_id"].item() == DUCT
    for ranking in (origins, types):
        assert ranking["probability"].is_monotonic_decreasing
        assert 0.9 < ranking["probability"].sum() <= 1
    assert types["code"][0] == "PAAD"
    assert types["probability"][0] < cs.get.cancer_types(called_pancreas)["probability"][0]
    assert adata.obs["census_cancer_type"].dropna().unique().tolist() == [samples["cancer_type"].item()]
    assert adata.obs["census_cancer_type"].notna().equals(adata.obs["census_malignant"] == "malignant")


@pytest.mark.parametrize("organ", ["liver", "lung", "lymph node"])
def test_a_metastasis_is_reported_and_not_given_the_organs_origin(organ, capsys):
    adata = cs.datasets.simulate(300, n_clones=1)
    cs.tl.annotate(adata, organ=organ, cancer=True)
    assert "look like colorectal adenocarcinoma, and not like a cancer of this organ" in capsys.readouterr().err
    assert set(adata.obs["census_cell_of_origin_ontology_term_id"].dropna()) == {CRYPT}
    assert "metastasis" not in tables(cs.tl.malignancy(adata, primary="colon", copy=True))[0]["note"].item()


def test_a_carcinoma_in_the_marrow_is_no_blood_cancer(some):
    adata = cs.tl.annotate(some("breast_xenograft_sa501"), organ="bone marrow", cancer=True, copy=True)
    assert set(adata.obs["census_cancer_type"].dropna()) == {"breast carcinoma"}


def test_a_sarcoma_is_not_taken_for_the_organs_carcinoma(some, alter):
    breast = some("breast_wu_cid4465", 200)
    breast = breast[breast.obs["malignant"] == "no"].copy()
    sarcoma = alter.aneuploid(breast, (breast.obs["author_label"] == "CAFs").to_numpy(), alter.KARYOTYPES["six arms"])
    cs.tl.annotate(sarcoma, organ="breast", cancer=True)
    assert set(sarcoma.obs["census_cancer_type"].dropna()) <= {"soft tissue sarcoma", "undetermined"}
    origins = sarcoma.obs["census_cell_of_origin_ontology_term_id"].dropna()
    assert set(map(ontology.lineage, origins)) <= {"stromal", "unknown"}


def test_near_twins_share_their_probability():
    adata = cs.tl.annotate(cs.datasets.simulate(300, n_clones=1), cancer=True, copy=True)
    types = cs.get.cancer_types(adata).set_index("code")["probability"]
    assert types["READ"] > 0.05
    assert types["COAD"] + types["READ"] == pytest.approx(tables(adata)[0]["cancer_type_probability"].item())


def test_two_cancers_in_one_sample_keep_their_own_types(some, alter):
    parts = {"P": alter.by_symbol(some("pancreas_moncada_pdacA")), "B": alter.by_symbol(some("breast_gao2021"))}
    both = ad.concat(parts, label="patient", index_unique="-")
    cs.tl.annotate(both, cancer=True)
    found = pd.crosstab(both.obs["patient"], both.obs["census_cancer_type"]).idxmax(axis=1)
    assert found.to_dict() == {"P": "pancreatic adenocarcinoma", "B": "breast carcinoma"}
    assert both.obs.groupby("patient", observed=True)["census_cell_of_origin"].nunique().tolist() == [1, 1]


def test_genes_that_a_merge_filled_with_zeros_do_not_count_as_off():
    adata = cs.datasets.simulate(300, n_clones=1)
    kept = np.random.default_rng(0).random(adata.n_vars) < 0.4
    filled = ad.AnnData(adata.X.multiply(kept).tocsr(), var=adata.var)
    found = [
        cs.get.cancer_types(cs.tl.annotate(own, cancer=True, copy=True)) for own in (filled, adata[:, kept].copy())
    ]
    assert found[0]["code"][:2].tolist() == found[1]["code"][:2].tolist() == ["COAD", "READ"]
    assert found[0]["probability"][0] == pytest.approx(found[1]["probability"][0], abs=0.05)


def test_cells_like_no_cancer_are_undetermined():
    adata = cs.datasets.simulate(200, n_types=4, n_genes=4000)
    cs.tl.annotate(adata, cs.tl.train(adata, "cell_type", malignant={"type 1": "type 2"}))
    assert set(adata.obs["census_cancer_type"].dropna()) == {"undetermined"}
    assert cs.get.cancer_types(adata)["probability"].max() < 0.5
    with pytest.raises(ValueError, match="cancer=True"):
        cs.get.arms(adata)


def test_an_atlas_of_several_sites(some, alter):
    parts = {"P": alter.by_symbol(some("pancreas_moncada_pdacA")), "B": alter.by_symbol(some("breast_wu_cid4465"))}
    atlas = ad.concat(parts, join="outer", label="patient", index_unique="-")
    atlas.obs["site"] = np.where(atlas.obs["patient"] == "P", "pancreas", "lymph node")
    atlas.obs["from"] = pd.Categorical(np.where(atlas.obs["patient"] == "P", None, "Breast"))
    cs.tl.annotate(atlas, cancer=True, sample_key="patient", organ_key="site", primary_key="from")
    terms = tables(atlas)[0]["origin_ontology_term_id"]
    assert terms["P, pancreas"] == DUCT
    assert MAMMARY_EPITHELIUM in ontology.ancestors(terms["B, lymph node"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cancer": True, "primary": "pancraes"}, "pancreas"),
        ({"cancer": True, "primary_key": "nowhere"}, "nowhere"),
        ({"primary": "lung"}, "cancer=True"),
        ({"cancer": "yes"}, "yes"),
    ],
)
def test_a_bad_option_is_refused_before_anything_is_written(options, message):
    adata = cs.datasets.pbmc()
    before = list(adata.obs)
    with pytest.raises(ValueError, match=message):
        cs.tl.annotate(adata, **options)
    assert list(adata.obs) == before
