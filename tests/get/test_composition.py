import numpy as np
import pandas as pd
import pytest

import census_sc as cs


@pytest.fixture
def study(annotated_blood):
    adata, donors = annotated_blood.copy(), np.arange(700) % 4
    adata.obs["donor"] = pd.Categorical.from_codes(donors, ["d", "c", "b", "a", "absent"])
    adata.obs["condition"] = pd.Categorical.from_codes(donors // 2, ["ill", "well", "absent"])
    adata.obs["age"] = 30 + donors
    return adata


@pytest.mark.parametrize("level", [None, 2, ["T cell", "B cell"]])
def test_counts_at_any_level(study, level):
    table = cs.get.composition(study, "donor", level=level)
    expected = pd.crosstab(study.obs["donor"], cs.get.labels(study, level=level)).loc[["d", "c", "b", "a"]]
    assert table.to_dict() == expected.to_dict()
    assert table.index.tolist() == ["d", "c", "b", "a"]


def test_the_annotations_samples_are_the_default(study):
    assert cs.get.composition(study).sum(axis=1).to_dict() == {"all cells": 700}
    cs.tl.annotate(study, sample_key="condition")
    assert cs.get.composition(study).sum(axis=1).to_dict() == {"ill": 350, "well": 350}


def test_several_columns_missing_values_and_another_column(study):
    study.obs.loc[study.obs_names[0], "donor"] = np.nan
    table = cs.get.composition(study, ["condition", "donor"], of="louvain")
    assert table.index.tolist() == ["ill, d", "ill, c", "ill, (no value)", "well, b", "well, a"]
    assert table.sum().to_dict() == study.obs["louvain"].value_counts().to_dict()


def test_empty_droplets_are_counted_apart(study):
    study.obs["census_quality"] = np.where(
        np.arange(700) < 40, "empty", np.where(np.arange(700) < 48, "doublet", "good")
    )
    assert cs.get.composition(study, "donor").sum(axis=1).tolist() == [165] * 4
    table = cs.get.summary(study, "donor", n_markers=0)
    assert table[["n_cells", "n_doublet", "n_empty"]].to_numpy().tolist() == [[165, 2, 10]] * 4


def test_the_shape_for_pertpy_has_counts_and_each_samples_covariates(study):
    samples = cs.get.composition(study, "donor", level=2, as_anndata=True)
    assert samples.to_df().to_dict() == cs.get.composition(study, "donor", level=2).to_dict()
    assert samples.obs.to_dict("list") == {
        "donor": ["d", "c", "b", "a"],
        "condition": ["ill", "ill", "well", "well"],
        "age": [30, 31, 32, 33],
    }
    assert samples.obs["condition"].cat.categories.tolist() == ["ill", "well"]


def test_mistakes(study):
    with pytest.raises(ValueError, match="donor"):
        cs.get.composition(study, "donr")
    with pytest.raises(ValueError, match="Leave out level"):
        cs.get.composition(study, level=1, of="louvain")


def test_a_column_that_is_named_by_a_number_comes_along(study):
    study.obs[2024] = study.obs["condition"]
    assert cs.get.composition(study, "donor", as_anndata=True).obs[2024].tolist() == ["ill", "ill", "well", "well"]
