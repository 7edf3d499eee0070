import anndata as ad
import numpy as np
import pandas as pd
import pytest

import census_sc as cs

QUICK = cs.Recipe(folds=0)
TYPES = ["type 1", "type 2", "type 3", "type 4"]


def accuracy(model, query, truth=None):
    cs.tl.annotate(query, model, stabilize="none")
    return np.mean(
        query.obs["census_cell_type"].to_numpy(str) == np.asarray(query.obs["cell_type"] if truth is None else truth)
    )


def test_labels_unseen_cells_and_reports_each_type(simulated_model, simulated_query):
    assert accuracy(simulated_model, simulated_query) > 0.98
    assert sum(kind.n_cells for kind in simulated_model.cell_types) == 240
    assert all(kind.f1 > 0.9 and kind.n_donors == 3 for kind in simulated_model.cell_types)
    assert "held-out F1" in str(simulated_model) and "one donor" not in str(simulated_model)


def test_same_model_for_any_threads_scale_and_gene_order(simulated_query):
    recipe = cs.Recipe(rounds=5, folds=2)
    first = cs.tl.train(simulated_query, "cell_type", recipe=recipe, n_jobs=1)
    logs = simulated_query[:, ::-1].copy()
    logs.X = logs.X.multiply(1e4 / logs.X.sum(axis=1)).tocsr().log1p()
    assert cs.tl.train(logs, "cell_type", recipe=recipe, n_jobs=2).hash == first.hash
    assert cs.tl.train(simulated_query, "cell_type", recipe=recipe, rng=1).hash != first.hash


@pytest.mark.parametrize("recipe", [cs.Recipe(rounds=5), "paper"])
def test_tiny_classes_missing_labels_and_awkward_names(simulated_query, recipe, tmp_path):
    names = dict(zip(TYPES, ["1", "NK/T", "one cell", "two cells"], strict=True))
    truth = simulated_query.obs["cell_type"].astype(str).map(names)
    place = truth.groupby(truth).cumcount()
    kept = place < truth.map({"one cell": 1, "two cells": 2}).fillna(50)
    simulated_query.obs["label"] = truth.where(kept, np.where(place % 2, "", None))
    model = cs.tl.train(simulated_query, "label", recipe=recipe)
    assert {kind.name: kind.n_cells for kind in model.cell_types} == {
        "1": 50,
        "NK/T": 50,
        "one cell": 1,
        "two cells": 2,
    }
    query = simulated_query[kept].copy()
    assert accuracy(model, query, truth[kept]) > (0.9 if recipe == "paper" else 0.999)
    del query.obs["label"]
    query.write_h5ad(tmp_path / "labels.h5ad")


def test_a_recipe_may_hold_numpy_numbers(simulated_query, tmp_path):
    recipe = cs.Recipe(rounds=np.int64(2), folds=0, xgboost={"max_depth": np.int64(2)})
    cs.tl.train(simulated_query, "cell_type", recipe=recipe).save(tmp_path / "model.census")
    assert cs.models.load(tmp_path / "model.census").recipe["xgboost"] == {"max_depth": 2}


def test_whole_numbers_with_gaps_stay_whole(simulated_query):
    simulated_query.obs["cluster"] = simulated_query.obs["cell_type"].cat.codes.replace(3, np.nan)
    assert sorted(cs.tl.train(simulated_query, "cluster", recipe=QUICK).hierarchy.cell_types) == ["0", "1", "2"]


def test_hierarchy_finds_the_simulated_tree(simulated_query):
    parent = cs.tl.hierarchy(simulated_query, "cell_type").set_index("child")["parent"]
    assert parent["type 1"] == parent["type 2"] != parent["type 3"] == parent["type 4"]


@pytest.mark.parametrize(
    "hierarchy",
    [
        {"type 1": "three", "type 2": "three", "Type 3": "three", "three": "all", "type 4": "all", "absent": "all"},
        {"all": ["three", "type 4"], "three": TYPES[:3]},
        {"all": {"three": TYPES[:3], "type 4": {}}},
        pd.DataFrame({"Child": ["three", *TYPES], "Parent": ["all", "three", "three", "three", "all"]}),
    ],
)
@pytest.mark.parametrize("recipe", [QUICK, "paper"])
def test_own_hierarchy_need_not_be_binary(simulated_query, hierarchy, recipe):
    model = cs.tl.train(simulated_query, "cell_type", hierarchy=hierarchy, recipe=recipe)
    assert model.hierarchy.names == ("all", "three", "type 4", *TYPES[:3])
    assert accuracy(model, simulated_query) > 0.95


def test_a_label_may_also_have_subtypes(simulated_query):
    hierarchy = {"type 2": "type 1", "type 1": "all", "type 3": "only", "only": "all", "type 4": "all"}
    model = cs.tl.train(simulated_query, "cell_type", hierarchy=hierarchy, recipe=QUICK)
    tree = model.hierarchy
    assert [tree.names[node] for node in tree.path(tree.names.index("type 1"))] == ["all", "type 1 (group)", "type 1"]
    assert accuracy(model, simulated_query) > 0.98


def test_own_markers_are_the_only_genes(simulated_query):
    markers = cs.tl.node_markers(simulated_query, "cell_type").groupby("child").head(12)
    assert (markers["log2_difference"] > 0).all() and (markers["p_value"] < 0.01).all()
    model = cs.tl.train(simulated_query, "cell_type", markers=markers, recipe=QUICK)
    assert set(model.genes) == set(markers["gene"])
    assert accuracy(model, simulated_query) > 0.95


def test_markers_of_a_type_serve_the_decisions_above_it(simulated_query):
    genes = list(simulated_query.var_names[:5])
    recipe = cs.Recipe(rounds=5, folds=0, tree_weight=0.2)
    model = cs.tl.train(simulated_query, "cell_type", markers={"type 1": [g.lower() for g in genes]}, recipe=recipe)
    assert [model.genes[gene] for gene in model.classifier.trees[0].markers] == genes
    assert sorted(len(trees.markers) > 5 for trees in model.classifier.trees.values()) == [False, False, True]


def test_exclude_and_balance(simulated_query, capsys):
    recipe = cs.Recipe(rounds=5, folds=0, max_cells_per_type=12)
    model = cs.tl.train(simulated_query, "cell_type", exclude="type 4", balance_by="donor", recipe=recipe)
    assert sorted(model.hierarchy.cell_types) == TYPES[:3]
    assert "Read 36 of 240 cells" in capsys.readouterr().err


def test_organs_terms_and_lone_donors(simulated_query):
    obs = simulated_query.obs
    obs["label"] = obs["cell_type"].cat.rename_categories(["T cells", "hepatocyte", "odd", "odder"])
    obs["organ"] = np.where(obs["label"] == "odd", "Colon", "liver")
    obs["term"] = np.where(obs["label"] == "odd", "CL:0000160", "")
    obs["donor"] = obs["donor"].where(obs["label"] != "odder", "donor 1")
    model = cs.tl.train(
        simulated_query, "label", organ_key="organ", ontology_key="term", donor_key="donor", recipe=QUICK
    )
    assert {kind.name: (kind.ontology_id, kind.organs) for kind in model.cell_types} == {
        "T cells": ("CL:0000084", None),
        "hepatocyte": ("CL:0000182", ("liver",)),
        "odd": ("CL:0000160", ("large intestine",)),
        "odder": ("unknown", ("liver",)),
    }
    assert "quirk: odder." in " ".join(str(model).split())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exclude": TYPES[1:]}, "only the type 'type 1'"),
        ({"exclude": "tipe 1"}, "Did you mean 'type 1'"),
        ({"malignant": "tumour"}, "Unknown malignant label"),
        ({"recipe": "papers"}, "no recipe 'papers'"),
        ({"hierarchy": {"all": TYPES[:3]}}, "one node for each label.*'type 4'"),
        ({"hierarchy": {"a": TYPES, "b": ["type 1"]}}, "under both"),
        ({"markers": {"type 1": ["NOT_A_GENE"]}}, "None of the markers"),
        ({"recipe": cs.Recipe(tree_weight=0.2, xgboost={"objective": "rank:map"})}, "set by the recipe"),
    ],
)
def test_refusals(simulated_query, options, message):
    with pytest.raises(ValueError, match=message):
        cs.tl.train(simulated_query, "cell_type", **options)


def test_real_cells_across_studies_and_species(real):
    human, mouse = real("pancreas_baron2016_h2h4"), real("mouse_pancreas_baron2016")
    model = cs.tl.train(human, "author_label", recipe=cs.Recipe(max_cells_per_type=150, folds=0))
    mouse = mouse[mouse.obs["author_label"].isin(model.hierarchy.cell_types)].copy()
    cs.tl.annotate(mouse, model)
    assert (mouse.obs["census_cell_type"].to_numpy(str) == mouse.obs["author_label"].to_numpy(str)).mean() > 0.93


def test_batches_with_no_gene_in_common_are_named_as_the_cause(simulated_reference):
    parts = {"a": simulated_reference[:240, :300], "b": simulated_reference[240:, 300:]}
    with pytest.raises(ValueError, match=r"share only \d+ of 600 genes"):
        cs.tl.train(ad.concat(parts, join="outer", label="study"), "cell_type", balance_by="study")


def test_the_built_in_names_bring_their_ids_groups_and_hierarchy(simulated_query):
    names = ["naive CD4 T cell", "memory CD4 T cell", "pancreatic alpha cell", "pancreatic beta cell"]
    simulated_query.obs["label"] = simulated_query.obs["cell_type"].cat.rename_categories(names)
    model = cs.tl.train(simulated_query, "label", recipe=QUICK)
    assert set(model.hierarchy.names) == {"cell", "CD4 T cell", "islet cell", *names}
    assert {kind.name: kind.ontology_id for kind in model.cell_types}["naive CD4 T cell"] == "CL:0000895"
    tree = cs.tl.train(simulated_query, "label", hierarchy="human", recipe=QUICK).hierarchy
    assert [tree.names[node] for node in tree.path(tree.names.index(names[0]))][1:3] == ["immune cell", "lymphocyte"]


def test_markers_may_be_scanpys_table(simulated_query):
    table = cs.tl.node_markers(simulated_query, "cell_type").groupby("child").head(12)
    markers = pd.DataFrame({"group": table["child"], "names": table["gene"]})
    assert set(cs.tl.train(simulated_query, "cell_type", markers=markers, recipe=QUICK).genes) == set(table["gene"])


def test_the_built_in_model_helps_three_cells_of_each_type(real):
    reference, query = real("pbmc_kang2018"), real("pbmc_hao2021")
    for cells in (reference, query):
        cells.obs["cell_type"] = cells.obs["accepted_terms"].astype(str).str.partition("|")[0]
    shared = sorted({*reference.obs["cell_type"]} & {*query.obs["cell_type"]} - {""})
    reference, query = (cells[cells.obs["cell_type"].isin(shared)].copy() for cells in (reference, query))
    alone, helped = (
        accuracy(cs.tl.train(reference, "cell_type", recipe=cs.Recipe(max_cells_per_type=3, from_built_in=x)), query)
        for x in (False, True)
    )
    assert helped > alone + 0.05


def test_genes_that_the_built_in_model_lacks_are_enough(simulated_query):
    simulated_query.var_names = [f"Smed{number}" for number in range(simulated_query.n_vars)]
    assert accuracy(cs.tl.train(simulated_query, "cell_type", recipe=QUICK), simulated_query) > 0.98
