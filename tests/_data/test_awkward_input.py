"""Awkward data that work, and data that are refused with the cause, the object untouched and nothing written."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import census_sc as cs
from census_sc._io import files
from census_sc.cli import main

QUICK = cs.Recipe(folds=0, rounds=10)


def right(adata, key="census"):
    return (adata.obs[f"{key}_cell_type"].to_numpy(str) == adata.obs["type"].to_numpy(str)).mean()


def keys_of(adata):
    return {*adata.obs.columns}, {*adata.obsm}, {*adata.uns}


@pytest.fixture
def atlas(counted):
    """Two samples, rich in different types. The second lacks 300 genes and calls one by its former symbol."""
    second = np.random.default_rng(0).random(counted.n_obs) < np.where(counted.obs["type"] == "1", 0.8, 0.3)
    parts = {"a": counted[~second].copy(), "b": counted[second, :500].copy()}
    parts["b"].var_names = [name.replace("ATP5F1A", "ATP5A1") for name in parts["b"].var_names]
    return ad.concat(parts, join="outer", label="sample"), parts


def test_a_sample_of_an_atlas_is_labelled_as_if_alone(atlas, small_model):
    merged, parts = atlas
    cs.tl.annotate(merged, small_model, sample_key="sample")
    for part in parts.values():
        cs.tl.annotate(part, small_model)
        assert list(merged.obs["census_cell_type"][part.obs_names]) == list(part.obs["census_cell_type"])
        np.testing.assert_allclose(
            merged.obs["census_confidence"][part.obs_names], part.obs["census_confidence"], atol=0.02
        )


@pytest.mark.parametrize("option", ["donor_key", "balance_by"])
def test_unmeasured_genes_do_not_become_markers(atlas, counted, option):
    model = cs.tl.train(atlas[0], "type", recipe=QUICK, **{option: "sample"})
    common = counted.var_names[(counted.X.toarray() > 0).mean(axis=0) > 0.25]
    assert set(model.genes).isdisjoint(common.intersection(counted.var_names[500:]))
    assert "ATP5F1A" in model.genes and "ATP5A1" not in model.genes


def test_a_sample_with_too_few_genes_is_named(counted, small_model):
    merged = ad.concat({"whole": counted[:160], "panel": counted[160:, :30]}, join="outer", label="sample")
    with pytest.raises(ValueError, match="Sample 'panel': Only"):
        cs.tl.annotate(merged, small_model, sample_key="sample")


@pytest.mark.parametrize("rows", [[0], [0, 1], slice(None, None, 4)], ids=["one cell", "two cells", "one type"])
@pytest.mark.parametrize("logged", [False, True])
def test_few_cells_or_one_type(counted, small_model, rows, logged):
    adata = counted[rows].copy()
    adata.X = adata.X.log1p() if logged else adata.X
    cs.tl.annotate(adata, small_model)
    assert right(adata) > 0.97


@pytest.mark.parametrize("n_empty", [3, 320])
def test_cells_without_counts_are_unknown(counted, small_model, n_empty):
    values = counted.X.toarray()
    values[:n_empty] = 0
    counted.X = values
    cs.tl.annotate(counted, small_model)
    empty = np.arange(counted.n_obs) < n_empty
    np.testing.assert_array_equal(counted.obs["census_cell_type"] == "unknown", empty)
    np.testing.assert_array_equal(counted.obs["census_confidence"].isna(), empty)


def test_a_second_run_leaves_no_stale_keys(counted, small_model):
    fresh = cs.tl.annotate(counted, small_model, node_probabilities=False, copy=True)
    cs.tl.annotate(counted, small_model)
    counted.obs["census_malignant"] = "normal"  # as a run with cancer leaves
    cs.tl.annotate(counted, small_model, node_probabilities=False)
    assert keys_of(counted) == keys_of(fresh)


def test_two_models_side_by_side(counted, small_model):
    other = cs.tl.train(counted, "type", recipe=QUICK, exclude="1")
    for key, model in {"census": small_model, "other": other}.items():
        cs.tl.annotate(counted, model, key_added=key)
    assert right(counted) > 0.98 and 0.7 < right(counted, "other") <= 0.75
    assert counted.uns["census"]["model"]["hash"] != counted.uns["other"]["model"]["hash"]


@pytest.mark.parametrize("name", ["a.h5ad", "a.zarr", "m.h5mu", "m.zarr"])
def test_results_survive_a_round_trip(counted, multimodal, small_model, tmp_path, name):
    data = counted if name[0] == "a" else multimodal
    cs.tl.annotate(data, small_model)
    files.write(data, tmp_path / name)
    back = files.read(tmp_path / name)
    for getter in (cs.get.labels, cs.get.node_probabilities, cs.get.summary):
        np.testing.assert_array_equal(getter(back).to_numpy(str), getter(data).to_numpy(str))
    if data is multimodal:
        column = "rna:census_cell_type"
        assert back.obs[column].dropna().to_dict() == data.obs[column].dropna().to_dict()


def _with_value(value):
    def spoil(adata):
        adata.X.data[adata.X.indptr[35]] = value
        return adata

    return spoil


def _scaled(adata):
    adata.X = adata.X.toarray() - 0.5
    return adata


SPOILED = {
    "looks scaled.*no other layer or .raw": _scaled,
    "NaN values": _with_value(np.nan),
    "infinite values": _with_value(np.inf),
    "negative values": _with_value(-1),
    "no cells": lambda adata: adata[:0].copy(),
}
UNMATCHED = {
    "transposed": lambda adata: adata.T,
    "numbered": lambda adata: ad.AnnData(adata.X),
    "small panel": lambda adata: adata[:, :20].copy(),
}


@pytest.mark.parametrize("message", [*SPOILED, *UNMATCHED])
def test_annotate_refuses(counted, small_model, message):
    adata = (SPOILED | UNMATCHED)[message](counted)
    before = keys_of(adata)
    with pytest.raises(ValueError, match=message):
        cs.tl.annotate(adata, small_model)
    assert keys_of(adata) == before


@pytest.mark.parametrize("message", [*SPOILED, "only the type 'B cell'"])
def test_train_refuses(counted, message):
    with pytest.raises(ValueError, match=message):
        cs.tl.train(SPOILED[message](counted) if message in SPOILED else counted[::4], "type", recipe=QUICK)


@pytest.mark.parametrize(
    ("options", "near"),
    [({"organ": "pancrease"}, "pancreas"), ({"model": "humna"}, "human"), ({"sample_key": "Type"}, "type")],
)
def test_near_names_are_suggested(counted, options, near):
    with pytest.raises((ValueError, OSError), match=f"Did you mean '{near}'"):
        cs.tl.annotate(counted, **options)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("annotate in.h5ad -m m.census -o in.h5ad", "would overwrite the input"),
        ("annotate scaled.h5ad -m m.census -o nowhere/out.h5ad", "Cannot write"),
        ("annotate scaled.h5ad -m m.census -o out.loom", "End the name with"),
        ("annotate scaled.h5ad -m m.census -o out.h5ad", "looks scaled"),
        ("annotate missing.h5ad -m m.census -o out.h5ad", "does not exist"),
        ("annotate m.census -m m.census -o out.h5ad", "format is not known"),
        ("annotate in.h5ad -m m.census -o out.h5ad --layer counts", "Unknown layer"),
        ("train in.h5ad --label Type -o new.census", "Did you mean 'type'"),
        ("train scaled.h5ad --label type -o nowhere/new.census", "Cannot write"),
    ],
)
def test_the_command_fails_in_one_line(counted, small_model, tmp_path, monkeypatch, command, message):
    monkeypatch.chdir(tmp_path)
    files.write(counted, "in.h5ad")
    files.write(_scaled(counted), "scaled.h5ad")
    small_model.save("m.census")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = CliRunner().invoke(main, command, catch_exceptions=False)
    assert result.exit_code == 1
    assert message in result.stderr and len(result.stderr.splitlines()) == 1
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_view_of_a_backed_file_is_refused_before_the_work(counted, small_model, tmp_path):
    files.write(counted, tmp_path / "in.h5ad")
    backed = ad.read_h5ad(tmp_path / "in.h5ad", backed="r")
    with pytest.raises(ValueError, match="to_memory"):
        cs.tl.annotate(backed[:10], small_model)
    backed.file.close()


def test_check_reports_what_would_be_read(counted, small_model):
    adata = ad.AnnData(counted.X[:, :400].log1p().toarray(), var=pd.DataFrame(index=counted.var_names[:400]))
    adata.X[:2] = 0
    report = cs.pp.check(adata, small_model)
    assert keys_of(adata) == (set(), set(), set())
    assert list(report[["slot", "scale", "species", "cells", "empty_cells"]]) == ["X", "log", "human", 320, 2]
    assert set(report["missing_genes"]) == set(small_model.genes) - set(adata.var_names)
    assert report["problem"] == ""
    cs.tl.annotate(adata, small_model)
    assert report["genes_matched"] == adata.uns["census"]["input"]["genes_matched"]
    assert "transposed" in cs.pp.check(counted.T, small_model)["problem"]


def test_a_column_named_like_the_prefix_is_kept(counted, small_model):
    cs.tl.annotate(counted, small_model, key_added="type")
    assert right(counted, "type") > 0.98
