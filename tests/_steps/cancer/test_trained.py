import numpy as np
import pytest

import census_sc as cs
from census_sc._core.cancer_types import Comparer

QUICK = cs.Recipe(rounds=10)


@pytest.fixture(autouse=True)
def _like_no_cancer(monkeypatch):
    """On so few genes, one made-up type in twenty-five looks like some cancer by chance."""
    cosines = Comparer.cosines
    monkeypatch.setattr(Comparer, "cosines", lambda self, pooled: 0 * cosines(self, pooled))


@pytest.fixture(scope="module")
def labelled_model(simulated_reference):
    malignant = {"type 1": "type 3", "type 2": None}
    return cs.tl.train(simulated_reference[:240], "cell_type", malignant=malignant, recipe=QUICK)


def test_a_model_with_malignant_types_keeps_them_and_writes_the_same_columns(simulated_query, labelled_model):
    cs.tl.annotate(simulated_query, labelled_model, node_probabilities=False)
    obs, builtin = simulated_query.obs, cs.tl.annotate(cs.datasets.pbmc(), cancer=True, copy=True).obs
    assert set(obs.filter(like="census")) == set(builtin.filter(like="census"))
    assert "census_node_probabilities" not in simulated_query.obsm
    assert set(obs["census_cell_type"]) == set(obs["cell_type"])
    assert ((obs["census_malignant"] == "malignant") == obs["cell_type"].isin(["type 1", "type 2"])).mean() > 0.95
    origins = obs.dropna(subset="census_cell_of_origin").groupby("census_cell_type", observed=True)
    stated, inferred = (set(column) for _, column in origins["census_cell_of_origin"])
    assert stated == {"type 3"}
    assert inferred <= {"type 3", "type 4"}


def test_the_step_can_be_repeated_from_the_stored_probabilities(simulated_query, labelled_model):
    cs.tl.annotate(simulated_query, labelled_model, cancer=True)
    again = cs.tl.malignancy(simulated_query, model=labelled_model, copy=True)
    assert again.obs.equals(simulated_query.obs)


def test_a_two_class_model_from_a_file(simulated_reference, simulated_query, tmp_path):
    reference = simulated_reference[:240].copy()
    reference.obs["status"] = np.where(reference.obs["cell_type"] == "type 1", "bad", "good")
    cs.tl.train(reference, "status", malignant="bad", recipe=QUICK).save(tmp_path / "status.census")
    normal = cs.tl.train(reference, "cell_type", exclude="type 1", recipe=QUICK)
    cs.tl.annotate(simulated_query, normal, cancer=tmp_path / "status.census")
    obs = simulated_query.obs
    assert ((obs["census_cell_type"] == "malignant cell") == (obs["cell_type"] == "type 1")).mean() > 0.97
    assert set(obs["census_cell_of_origin"].dropna()) <= set(normal.hierarchy.cell_types)


def test_a_model_of_tumour_against_ducts_is_not_asked_about_immune_cells(pancreas):
    reference = pancreas[::2][pancreas.obs["author_label"][::2].str.contains("Cancer|Ductal")].copy()
    reference.obs["status"] = np.where(reference.obs["malignant"] == "yes", "tumour", "ductal")
    query = pancreas[1::2].copy()
    cs.tl.annotate(query, organ="pancreas", cancer=cs.tl.train(reference, "status", malignant="tumour", recipe=QUICK))
    assert ((query.obs["census_malignant"] == "malignant") == (query.obs["malignant"] == "yes")).mean() > 0.95
    assert query.obs["census_malignant_score"][query.obs["census_lineage"] == "immune"].median() == 0


def test_nothing_is_guessed_from_the_names_of_classes(simulated_query, simulated_model):
    with pytest.raises(ValueError, match="malignant= naming"):
        cs.tl.annotate(simulated_query, simulated_model, cancer=simulated_model)


def test_two_opinions_are_refused(simulated_query, labelled_model):
    with pytest.raises(ValueError, match="malignant types of its own"):
        cs.tl.annotate(simulated_query, labelled_model, cancer=labelled_model)
