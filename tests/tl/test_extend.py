import numpy as np
import pytest
from click.testing import CliRunner

import census_sc as cs
from census_sc.cli import main


def labels(adata, model, **options):
    return cs.tl.annotate(adata, model, copy=True, **options).obs["census_cell_type"].to_numpy(str)


@pytest.fixture(scope="module")
def without_type_4(simulated_reference):
    return cs.tl.train(simulated_reference[:240], "cell_type", exclude="type 4")


def test_a_few_cells_add_a_type_beside_its_relative(without_type_4, simulated_query, tmp_path):
    truth = simulated_query.obs["cell_type"].to_numpy(str)
    examples = simulated_query[np.flatnonzero(truth == "type 4")[:15]].copy()
    cs.tl.train(examples, "cell_type", extend=without_type_4).save(tmp_path / "more.census")
    model = cs.models.load(tmp_path / "more.census")
    parent = dict(zip(model.hierarchy.names, model.hierarchy.parents, strict=True))
    assert parent["type 4"] == parent["type 3"] and "'type 4' added beside 'type 3'" in model.description
    assert np.mean(labels(simulated_query, model) == truth) > 0.95


def test_labels_that_the_model_gives_already_change_nothing(simulated_model, simulated_query):
    model = cs.tl.train(simulated_query, "cell_type", extend=simulated_model)
    np.testing.assert_array_equal(model.classifier.linear.weights, simulated_model.classifier.linear.weights)


def test_a_type_is_corrected(without_type_4, simulated_query):
    """The model takes type 4 for its sibling, and the user says that those cells are of type 1."""
    is_fourth = (simulated_query.obs["cell_type"] == "type 4").to_numpy()
    simulated_query.obs["label"] = np.where(is_fourth & (np.cumsum(is_fourth) <= 20), "type 1", "")
    model = cs.tl.train(simulated_query, "label", extend=without_type_4)
    wanted = np.where(is_fourth, "type 1", simulated_query.obs["cell_type"])
    assert len(model.cell_types) == 3 and np.mean(labels(simulated_query, model, stabilize="none") == wanted) > 0.9


def test_25_real_cells_extend_the_built_in_model(real):
    pancreas, blood = real("pancreas_moncada_pdacA"), real("pbmc3k")[:500].copy()
    hypoxic = np.flatnonzero(pancreas.obs["author_label"] == "Ductal - APOL1 high/hypoxic")
    pancreas.obs["label"] = np.where(np.isin(np.arange(pancreas.n_obs), hypoxic[:25]), "hypoxic duct", "")
    model = cs.tl.train(pancreas, "label", extend="human")
    cs.tl.annotate(pancreas, model, organ="pancreas", cancer=True)
    found = (pancreas.obs["census_model_type"] == "hypoxic duct").to_numpy()
    assert found[hypoxic[25:]].mean() > 0.85 and np.delete(found, hypoxic).mean() < 0.1
    assert (pancreas.obs["census_malignant"][pancreas.obs["malignant"] == "yes"] == "malignant").mean() > 0.9
    assert np.mean(labels(blood, model) == labels(blood, "human")) > 0.97


def test_cells_with_few_genes_extend_the_built_in_model():
    cells = cs.datasets.pbmc()
    is_nk = (cells.obs["bulk_labels"] == "CD56+ NK").to_numpy()
    cells.obs["label"] = np.where(is_nk & (np.cumsum(is_nk) <= 15), "my NK", "")
    found = labels(cells, cs.tl.train(cells, "label", extend="human")) == "my NK"
    assert found[is_nk][15:].mean() > 0.7 and found[~is_nk].mean() < 0.05


def test_on_the_command_line(without_type_4, simulated_query, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    without_type_4.save("three.census")
    simulated_query.write_h5ad("cells.h5ad")
    arguments = ["train", "cells.h5ad", "--label", "cell_type", "--extend", "three.census", "-o"]
    assert CliRunner().invoke(main, [*arguments, "four.census"]).exit_code == 0
    assert len(cs.models.load("four.census").cell_types) == 4
    assert CliRunner().invoke(main, [*arguments, "three.census"]).exit_code != 0


def test_refusals(simulated_model, simulated_query):
    with pytest.raises(ValueError, match="keeps its hierarchy"):
        cs.tl.train(simulated_query, "cell_type", extend=simulated_model, hierarchy="human")
    with pytest.raises(ValueError, match="too few of the genes"):
        cs.tl.train(simulated_query[:, :40], "cell_type", extend=simulated_model)
    simulated_query.obs["label"] = simulated_model.hierarchy.names[1]
    with pytest.raises(ValueError, match="is a group of types"):
        cs.tl.train(simulated_query, "label", extend=simulated_model)
