from importlib.resources import files

import anndata as ad
import numpy as np
import pytest

import census_sc as cs
from census_sc._data import ontology
from census_sc._data.ontology import organs


@pytest.fixture(scope="module")
def model():
    return cs.models.load("human")


def share_under(labels, model, node):
    hierarchy = model.hierarchy
    return labels.isin(np.array(hierarchy.cell_types)[hierarchy.below[hierarchy.names.index(node)]]).mean()


def test_size_and_scope(model):
    assert len((files("census_sc.models") / "builtin" / "human.census").read_bytes()) <= 25e6
    assert len(model.cell_types) >= 120
    assert set(model.organs) == set(organs.ORGANS)
    assert all(ontology.is_current(kind.ontology_id) and kind.lineage != "unknown" for kind in model.cell_types)


def test_common_types_are_possible_everywhere(model):
    everywhere = {kind.name for kind in model.cell_types if kind.organs is None}
    assert everywhere >= {"macrophage", "plasma cell", "memory CD8 T cell", "fibroblast", "capillary endothelial cell"}
    assert "hepatocyte" not in everywhere


def test_the_card_does_not_pass_simulation_off_as_accuracy(model):
    card = " ".join(str(model).split())
    assert "simulated" in card and "model-labelled" in card and "untested" in card
    assert "held-out F1" not in card


@pytest.mark.parametrize("organ", [None, "blood"])
def test_sorted_blood_cells_on_765_genes(model, organ):
    cells = cs.datasets.pbmc()
    cs.tl.annotate(cells, organ=organ)
    expected = {
        "CD14+ Monocyte": "monocyte",
        "CD19+ B": "B-lineage cell",
        "CD4+/CD25 T Reg": "CD4 T cell",
        "CD56+ NK": "NK cell",
        "CD34+": "hematopoietic precursor",
        "Dendritic": "mononuclear phagocyte",
    }
    for label, node in expected.items():
        assert share_under(cells.obs["census_cell_type"][cells.obs["bulk_labels"] == label], model, node) > 0.75, label
    assert (cells.obs["census_lineage"] == "immune").mean() > 0.99


@pytest.mark.parametrize(
    ("name", "organ"),
    [("pancreas_segerstolpe2016", "pancreas"), ("lung_kim_metaflux", None), ("mouse_kidney_tm_facs", "kidney")],
)
def test_real_cells_get_a_kind_of_their_authors_type(real, name, organ):
    stored = real(name)
    cells = ad.AnnData(stored.X, obs=stored.obs[[]])
    cells.var_names = stored.var_names
    cs.tl.annotate(cells, organ=organ)
    pairs = zip(cells.obs["census_cell_type_ontology_term_id"], stored.obs["accepted_terms"], strict=True)
    assert np.mean([not ontology.ancestors(term).isdisjoint(right.split("|")) for term, right in pairs if right]) > 0.9


def drawn(model, names, n, genes=slice(None)):
    """`n` cells of each of some of the model's types, from its own profiles."""
    rates = model.classifier.profiles[[model.hierarchy.cell_types.index(name) for name in names]].repeat(n, 0) ** 1.4
    cells = ad.AnnData(np.random.default_rng(0).poisson(2000 * rates / rates.sum(axis=1, keepdims=True)).astype("f4"))
    cells.var_names, cells.obs["type"] = model.genes, np.repeat(names, n)
    return cells[:, genes].copy()


def test_the_organ_is_inferred_for_each_sample_and_a_right_one_raises_no_warning(model, capsys):
    cells = drawn(model, ["pancreatic acinar cell", "pancreatic beta cell", "hepatocyte", "Kupffer cell"], 25)
    cells.obs["sample"] = np.repeat(["a", "b"], 50)
    cs.tl.annotate(cells, sample_key="sample")
    assert cells.uns["census"]["inferred_organs"]["organ"].tolist() == ["pancreas", "liver"]
    assert "the cells suggest: pancreas" in capsys.readouterr().err
    assert cs.tl.annotate(cells, copy=True).uns["census"]["inferred_organs"]["organ"][0] in (
        "pancreas, liver",
        "liver, pancreas",
    )
    stated = cs.tl.annotate(cells[:50], organ="pancreas", copy=True)
    assert not {"inferred_organs", "ruled_out"} & set(stated.uns["census"])
    assert stated.obs["census_confidence"].median() > 0.9


def test_a_label_that_the_organ_forces_is_not_sure(model, capsys):
    cells = drawn(model, ["alveolar type 2 cell", "club cell"], 25)
    cs.tl.annotate(cells, organ="brain")
    assert cells.obs["census_confidence"].max() < 0.5
    assert "Check the organ: the cells suggest lung" in capsys.readouterr().err


@pytest.mark.parametrize("site", ["bone", "soft tissue", "head and neck", "peritoneum", "pleura", "ascites"])
def test_sites_of_tumours_are_accepted(model, site):
    cells = drawn(model, ["fibroblast"], 5)
    cs.tl.annotate(cells, organ=site)
    assert set(cells.obs["census_lineage"]) == {"stromal"}


def test_types_that_a_panel_cannot_tell_apart_are_not_guessed_with_confidence(model):
    names = ["naive CD4 T cell", "naive CD8 T cell", "fibroblast"]
    first, second, other = model.classifier.profiles[[model.hierarchy.cell_types.index(name) for name in names]]
    alike = np.abs(np.log((first + 1e-3) / (second + 1e-3))) < 0.2
    cells = drawn(model, names[:2], 40, np.argsort(-np.abs(first - other) * alike, kind="stable")[:150])
    cs.tl.annotate(cells, organ="blood")
    assert share_under(cells.obs["census_cell_type"], model, "T cell") > 0.9
    assert cells.obs["census_confidence"].max() < 0.9


@pytest.mark.parametrize(
    ("name", "organ", "label", "node", "least"),
    [
        ("mouse_lung_zilionis2019", "lung", "Neutrophils", "granulocyte or mast cell", 0.8),
        ("merfish_mouse_hypothalamus", "brain", "Astrocyte", "astrocyte", 0.85),
        ("xenium_breast", "breast", "Fibroblasts", "fibroblast-like cell", 0.9),
    ],
)
def test_mouse_cells_and_imaging_panels(real, model, name, organ, label, node, least):
    cells = real(name)
    cs.tl.annotate(cells, organ=organ)
    assert share_under(cells.obs["census_cell_type"][cells.obs["author_label"] == label], model, node) > least


def test_nuclei_are_sure_mostly_where_right_and_never_surely_glia(real):
    cells = real("pancreas_cells_and_nuclei")
    cs.tl.annotate(cells, organ="pancreas")
    sure = cells.obs[(cells.obs["census_confidence"] >= 0.9) & (cells.obs["accepted_terms"] != "")]
    pairs = zip(sure["census_cell_type_ontology_term_id"], sure["accepted_terms"], strict=True)
    assert np.mean([not ontology.ancestors(term).isdisjoint(right.split("|")) for term, right in pairs]) > 0.9
    assert len(sure) > 0.7 * cells.n_obs
    assert "Schwann cell or enteric glia" not in set(sure["census_cell_type"])


def test_cells_beyond_the_pilot_are_as_sure_as_those_in_it(real, monkeypatch):
    cells = real("pbmc_hao2021")
    whole = cs.tl.annotate(cells, organ="blood", copy=True).obs["census_confidence"]
    monkeypatch.setattr("census_sc._steps.labels.score.CELLS_FOR_ADAPTATION", 600)
    parted = cs.tl.annotate(cells, organ="blood", copy=True).obs["census_confidence"]
    assert not whole.equals(parted)
    assert np.mean(parted >= 0.9) == pytest.approx(np.mean(whole >= 0.9), abs=0.04)
