from unittest.mock import patch

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import census_sc as cs
from census_sc._steps.labels import score

SIZES = {"fibroblast": 700, "memory CD8 T cell": 250, "memory B cell": 120, "macrophage": 120, "mast cell": 10}
TRUTH = np.repeat(list(SIZES), list(SIZES.values()))


def imaged(model, types, genes, depth=60):
    """Cells with uneven probes, and up to 40% of their counts from another cell."""
    rng = np.random.default_rng(0)
    rates = model.classifier.profiles[pd.Index(model.hierarchy.cell_types).get_indexer(types)][:, genes] ** 1.3
    rates = rates * rng.lognormal(0, 0.8, len(genes)) + 1e-6
    rates /= rates.sum(axis=1, keepdims=True)
    rates += rng.uniform(0, 0.4, (len(types), 1)) * (rng.permutation(rates) - rates)
    return ad.AnnData(
        rng.poisson(depth * rates).astype(np.float32), var=pd.DataFrame(index=np.array(model.genes)[genes])
    )


@pytest.fixture(scope="module")
def model():
    return cs.models.load("human")


@pytest.fixture(scope="module")
def cells(model):
    # Many weights are equal, and the default sort would order them by the kind of processor.
    markers = np.argsort(-model.classifier.linear.weights.max(axis=1), kind="stable")[:300]
    return imaged(model, TRUTH, markers, depth=100)


def labelled(cells, **options):
    return cs.tl.annotate(cells, organ="breast", copy=True, **options).obs


def test_the_sample_makes_up_for_genes_that_are_poor_markers(model):
    cells = imaged(model, TRUTH, np.argsort(-model.classifier.profiles.std(axis=0), kind="stable")[100:1300:4])
    alone, fitted = (labelled(cells, stabilize=how)["census_cell_type"] == TRUTH for how in ("none", None))
    assert fitted.mean() > max(0.85, alone.mean() + 0.05)


def test_a_rare_type_keeps_its_cells(cells):
    assert set(labelled(cells)["census_cell_type"][TRUTH == "mast cell"]) == {"mast cell"}


def test_many_labels_are_confident_and_those_are_right(cells):
    obs = labelled(cells)
    confident = obs["census_confidence"] >= 0.9
    assert confident.mean() > 0.3
    assert (obs["census_cell_type"] == TRUTH)[confident].mean() > 0.98


def test_order_threads_and_normalising_change_nothing(cells):
    other = cells[::-1].copy()
    other.X = np.log1p(1e4 * other.X / other.X.sum(axis=1, keepdims=True))
    first, second = labelled(cells, n_jobs=1), labelled(other, n_jobs=2)[::-1]
    assert (first["census_cell_type"] == second["census_cell_type"]).all()
    np.testing.assert_allclose(first["census_confidence"], second["census_confidence"], atol=1e-3)


def test_cells_beyond_the_first_are_labelled_as_well(cells, monkeypatch):
    monkeypatch.setattr(score, "CELLS_FOR_ADAPTATION", 500)
    assert (labelled(cells)["census_cell_type"] == TRUTH).mean() > 0.85


def test_without_stabilising_a_cell_does_not_depend_on_the_others(cells):
    whole, part = labelled(cells, stabilize="none")[-200:], labelled(cells[-200:], stabilize="none")
    assert whole["census_cell_type"].tolist() == part["census_cell_type"].tolist()
    # Doublets are found by comparison with the sample, and lose confidence.
    good = (whole["census_quality"] == "good") & (part["census_quality"] == "good")
    assert good.mean() > 0.9
    np.testing.assert_allclose(whole["census_confidence"][good], part["census_confidence"][good], atol=1e-5)


def test_a_large_group_does_not_settle_what_the_genes_cannot(model):
    names = ["naive CD4 T cell", "naive CD8 T cell", "fibroblast"]
    first, second, other = model.classifier.profiles[[model.hierarchy.cell_types.index(name) for name in names]]
    alike = np.abs(np.log((first + 1e-3) / (second + 1e-3))) < 0.1
    types = np.repeat(names, [1500, 50, 500])
    obs = labelled(imaged(model, types, np.argsort(-np.abs(first - other) * alike, kind="stable")[:150], depth=200))
    assert obs["census_cell_type"][:1550].str.contains("T cell").mean() > 0.9
    assert obs["census_confidence"][:1550].max() < 0.9


def test_small_cells_of_a_real_tumour_are_not_lost_to_their_neighbours(real):
    tumour = real("xenium_breast")
    obs = labelled(tumour)
    assert obs["census_cell_type"][obs["author_label"] == "T cells"].str.contains("T cell").mean() > 0.75


@pytest.mark.parametrize(
    ("name", "label", "wanted"), [("cosmx_lung", "mast", "mast cell"), ("xenium_breast", "T cells", "T cell")]
)
def test_a_sorted_sample_keeps_its_cells(real, name, label, wanted):
    cells = real(name)
    cells = cells[cells.obs["author_label"] == label].copy()
    runs = (labelled(cells, stabilize=how)["census_cell_type"] for how in ("none", None))
    before, after = (found.str.contains(wanted).mean() for found in runs)
    assert after > before - 0.05


def test_a_small_model_does_not_cost_a_type_of_a_panel_its_cells(real):
    reference, brain = real("mouse_organs_tm_facs"), real("merfish_mouse_hypothalamus")
    for cells in (reference, brain):
        cells.obs["term"] = cells.obs["accepted_terms"].astype(str).str.split("|").str[0]
    brain = brain[brain.obs["term"].isin(set(reference.obs["term"]) - {""})]
    brain = brain[brain.obs.groupby("term").cumcount() < 100].copy()
    cs.tl.annotate(brain, cs.tl.train(reference, "term"))
    is_right = brain.obs[["census_cell_type_unsmoothed", "census_cell_type"]].astype(str).eq(brain.obs["term"], axis=0)
    before, after = is_right.groupby(brain.obs["term"]).sum().to_numpy().T
    assert (before - after).max() <= 5


def test_the_first_cells_are_read_once(cells):
    with patch.object(score.Annotator, "_each_chunk", autospec=True, side_effect=score.Annotator._each_chunk) as read:
        labelled(cells)
    assert read.call_count == 1


def test_a_type_added_from_a_panel_is_found_again(real):
    tumour = real("xenium_breast")
    is_cancer = (tumour.obs["author_label"] == "Breast cancer").to_numpy()
    tumour.obs["label"] = np.where(is_cancer & (is_cancer.cumsum() <= 50), "mine", "")
    found = labelled(tumour, model=cs.tl.train(tumour, "label", extend="human"))["census_cell_type"] == "mine"
    assert found[is_cancer].mean() > 0.9 and found[~is_cancer].mean() < 0.02


def test_a_model_of_sequenced_cells_labels_a_panel(real):
    reference, tumour = real("breast_wu_cid4465"), real("xenium_breast")
    reference.obs["term"] = reference.obs["accepted_terms"].astype(str).str.split("|").str[0]
    cs.tl.annotate(tumour, cs.tl.train(reference, "term"))
    called = tumour.obs["census_cell_type"][tumour.obs["author_label"] == "Fibroblasts"]
    assert (called == "CL:0000057").mean() > 0.9


@pytest.mark.parametrize(
    ("types", "depth", "fitted"), [(TRUTH, 150, True), (TRUTH, 3000, False), (TRUTH[:300], 150, False)]
)
def test_a_large_panel_gets_a_mixture_unless_it_is_deep_or_sorted(model, types, depth, fitted):
    with patch.object(score, "fit_mixture", wraps=score.fit_mixture) as fit:
        obs = labelled(imaged(model, types, np.arange(0, len(model.genes), 3), depth))
    assert fit.called == fitted
    assert (obs["census_cell_type"] == types).mean() > 0.6


def test_empty_cells_and_one_allowed_type(cells):
    some = cells[::10].copy()
    some.X[:5] = 0
    obs = labelled(some, within="mast cell")
    assert list(obs["census_cell_type"]) == ["unknown"] * 5 + ["mast cell"] * 115


def test_a_wrong_organ_gives_no_sure_wrong_label(real):
    brain = real("merfish_mouse_hypothalamus")[::3].copy()
    neurons = labelled(brain)[brain.obs["author_label"].isin(["Excitatory", "Inhibitory"])]
    assert (neurons["census_confidence"] >= 0.8).mean() < 0.02
