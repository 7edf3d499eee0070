import anndata as ad
import numpy as np
import pytest

import census_sc as cs
from census_sc._steps import group_markers


def test_node_probabilities_of_the_label_are_its_confidence(annotated_blood):
    table, obs = cs.get.node_probabilities(annotated_blood), annotated_blood.obs
    own = table.to_numpy()[np.arange(len(obs)), table.columns.get_indexer(obs["census_cell_type"])]
    is_good = obs["census_quality"] == "good"  # the confidence of the others is capped
    np.testing.assert_allclose(own[is_good], obs["census_confidence"][is_good], rtol=1e-4)
    stored = cs.get.node_probabilities(annotated_blood, given_parent=True)
    np.testing.assert_array_equal(stored, annotated_blood.obsm["census_node_probabilities"])


def test_labels_at_a_level(annotated_blood):
    own = annotated_blood.obs["census_cell_type"]
    assert cs.get.labels(annotated_blood).tolist() == cs.get.labels(annotated_blood, level=99).tolist() == own.tolist()
    assert (cs.get.labels(annotated_blood, level=1) == "immune cell").mean() > 0.98
    merged = cs.get.labels(annotated_blood, level=["T cell"])
    changed = merged.to_numpy(str) != own.to_numpy(str)
    assert set(merged[changed]) == {"T cell"} and changed.sum() > 100


def test_a_label_given_by_hand_is_kept(annotated_blood):
    adata = annotated_blood.copy()
    adata.obs["census_cell_type"] = ["doublet", None, *adata.obs["census_cell_type"][2:]]
    expected = cs.get.labels(annotated_blood, level=2).tolist()
    assert cs.get.labels(adata, level=2).tolist() == ["doublet", "unknown", *expected[2:]]


@pytest.mark.parametrize("wanted", [0.6, 0.95])
def test_labels_back_off_to_the_deepest_sure_ancestor(annotated_blood, wanted):
    labels = cs.get.labels(annotated_blood, min_confidence=wanted)
    for cell in np.flatnonzero(annotated_blood.obs["census_quality"] == "good")[::10]:
        steps = cs.get.path(annotated_blood, cell)
        assert labels.iloc[cell] == ["unknown", *steps["child"][steps["cumulative"] >= wanted]][-1]


def test_path_leads_to_the_label(annotated_blood):
    steps, cell = cs.get.path(annotated_blood, annotated_blood.obs_names[3]), annotated_blood.obs.iloc[3]
    assert steps["child"].iloc[-1] == cell["census_cell_type"]
    assert steps["probability"].prod() == pytest.approx(cell["census_confidence"], rel=1e-4)
    assert (steps["probability"] + steps["runner_up_probability"] <= 1.0001).all()
    with pytest.raises(ValueError, match="0 cells are named 'nobody'"):
        cs.get.path(annotated_blood, "nobody")


def test_evidence_for_a_b_cell_is_b_cell_genes(annotated_blood):
    table = cs.get.evidence(annotated_blood, int(cs.get.node_probabilities(annotated_blood)["B cell"].argmax()))
    assert {"CD79A", "MS4A1", "CD79B"} & set(table["gene"][table["speaks_for"] == table["child"]])
    assert ((table["weight"] > 0) == (table["speaks_for"] == table["child"])).all()


def test_evidence_checks_the_model(simulated_model, simulated_query):
    cs.tl.annotate(simulated_query, simulated_model)
    with pytest.raises(ValueError, match="your own model"):
        cs.get.evidence(simulated_query, 0)
    with pytest.raises(ValueError, match="hash"):
        cs.get.evidence(simulated_query, 0, "human")


def test_evidence_of_the_papers_recipe_is_its_markers(simulated_query):
    model = cs.tl.train(simulated_query, "cell_type", recipe="paper")
    markers = cs.tl.node_markers(simulated_query, "cell_type", recipe="paper")
    cs.tl.annotate(simulated_query, model, stabilize="none")
    table = cs.get.evidence(simulated_query, 0, model)
    assert len(table) >= 10
    assert set(zip(table["speaks_for"], table["gene"], strict=True)) <= set(
        zip(markers["child"], markers["gene"], strict=True)
    )


def test_summary_of_clusters(annotated_blood):
    table, obs = cs.get.summary(annotated_blood, "louvain"), annotated_blood.obs
    for cluster, row in table.iterrows():
        cells = obs[obs["louvain"] == cluster]
        shares = cells["census_cell_type"].value_counts(normalize=True)
        assert (row["n_cells"], row["agreement"], row["runner_up_share"]) == (len(cells), *shares.iloc[:2])
        assert shares[row["cell_type"]] == row["agreement"]
        assert row["novelty"] == pytest.approx(cells["census_novelty"].mean(), rel=1e-4)
    assert "CD79A" in table.loc["4", "markers"] and table.loc["4", "mixed_lineages"] == ""


def test_summary_points_at_doublets(real):
    cells = real("pbmc3k")
    first, second = (cells.X[(cells.obs["author_label"] == name).to_numpy()][:80] for name in ("B", "CD8 T"))
    mixed = ad.AnnData(first + second, var=cells.var)
    adata = ad.concat({"B": ad.AnnData(first, var=cells.var), "doublets": mixed}, label="cluster", index_unique="-")
    cs.tl.annotate(adata, organ="blood")
    found = cs.get.summary(adata, "cluster", n_markers=0)["mixed_lineages"]
    assert found["B"] == "" and set(found["doublets"].split(" + ")) == {"B lineage", "T or NK"}


def test_needs_an_annotation(simulated_query, annotated_blood):
    with pytest.raises(ValueError, match=r"Run cs\.tl\.annotate first"):
        cs.get.labels(simulated_query)
    with pytest.raises(ValueError, match="Did you mean 'census'"):
        cs.get.labels(annotated_blood, key="cencus")


def test_markers_do_not_depend_on_how_many_groups_are_summed_at_once(annotated_blood, monkeypatch):
    expected = cs.get.summary(annotated_blood, "louvain")["markers"]
    monkeypatch.setattr(group_markers, "GROUPS_AT_ONCE", 4)
    assert cs.get.summary(annotated_blood, "louvain")["markers"].tolist() == expected.tolist()


def test_a_doublet_is_not_sure_of_any_node(annotated_blood):
    adata = annotated_blood[annotated_blood.obs["census_confidence"] > 0.9][:2].copy()
    adata.obs["census_quality"] = ["doublet", "good"]
    assert cs.get.labels(adata, min_confidence=0.8).tolist() == ["unknown", adata.obs["census_cell_type"].iloc[1]]


def test_joined_objects_are_told_what_they_lost(annotated_blood):
    with pytest.raises(ValueError, match="lost uns"):
        cs.get.composition(ad.concat([annotated_blood[:20], annotated_blood[20:50]]))


def test_several_columns_in_place_of_one_are_refused(annotated_blood):
    with pytest.raises(ValueError, match="Name one obs column"):
        cs.get.summary(annotated_blood, ["louvain", "phase"])
    with pytest.raises(ValueError, match="Name one obs column"):
        cs.tl.annotate(annotated_blood, sample_key=["louvain", "phase"], copy=True)
