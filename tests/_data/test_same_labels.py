"""The same cells get the same labels, and train the same model, in whatever form they come."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import census_sc as cs
from census_sc._data.matrix import storage
from census_sc._io import files
from census_sc.cli import main

QUICK = cs.Recipe(folds=0, rounds=10)


@pytest.fixture(scope="module")
def label(small_model):
    def label(data, model=small_model, **options):
        cs.tl.annotate(data, model, **{"n_jobs": 1} | options)
        obs = data.obs if isinstance(data, ad.AnnData) else data["rna"].obs
        return obs[["census_cell_type", "census_confidence", "census_novelty"]].reset_index(drop=True)

    return label


@pytest.fixture(scope="module")
def expected(make_cells, label):
    return label(make_cells())


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found, expected.reset_index(drop=True), atol=1e-3)


def test_the_labels_are_right(counted, expected):
    assert (expected["census_cell_type"].astype(str).to_numpy() == counted.obs["type"].to_numpy(str)).mean() > 0.98


def test_storages(stored, label, expected):
    assert_same(label(stored), expected)


def test_scales(rescaled, label, expected):
    name, adata = rescaled
    assert_same(label(adata), expected)
    assert adata.uns["census"]["input"]["scale"] == name


def test_gene_names(renamed, label, expected):
    assert_same(label(renamed), expected)


@pytest.mark.parametrize("slot", ["raw.X", "layers['counts']"])
def test_scaled_x_beside_the_full_data(counted, label, expected, slot, capsys):
    if slot == "raw.X":
        counted.raw = ad.AnnData(counted.X.log1p(), var=counted.var)
        counted = counted[:, :150].copy()
    else:
        counted.layers["counts"] = counted.X
    counted.X = counted.X.toarray() - 1.5
    assert_same(label(counted), expected)
    assert f"from {slot}" in capsys.readouterr().err


@pytest.mark.parametrize("unique", [False, True])
def test_genes_split_over_two_columns(counted, label, expected, unique, repeats_allowed):
    half = counted.X.toarray() // 2
    var = pd.DataFrame(index=[*counted.var_names] * 2)
    split = ad.AnnData(np.hstack([half, counted.X.toarray() - half]), obs=counted.obs, var=var)
    if unique:
        split.var_names = [*counted.var_names, *(f"{name}-1" for name in counted.var_names)]
    assert_same(label(split), expected)


def test_repeated_barcodes(counted, label, expected, repeats_allowed):
    counted.obs_names = [f"AAAC{i % 7}" for i in range(counted.n_obs)]
    assert_same(label(counted), expected)


@pytest.mark.parametrize("typed", [False, True])
def test_antibodies_and_peaks(counted, label, expected, typed, repeats_allowed):
    gene = counted.var_names[0]
    names = [gene if typed else f"{gene}_TotalSeqB", "chr1:9000-9500"]
    others = np.random.default_rng(0).normal(0, 500, (counted.n_obs, 2))
    mixed = ad.AnnData(np.hstack([counted.X.toarray(), others]), obs=counted.obs)
    mixed.var_names = [*counted.var_names, *names]
    if typed:
        mixed.var["feature_types"] = ["Gene Expression"] * counted.n_vars + ["Antibody Capture", "Peaks"]
    assert_same(label(mixed), expected)


def test_mudata(multimodal, label, expected):
    assert_same(label(multimodal), expected)
    own = multimodal["rna"].obs["census_cell_type"]
    assert list(multimodal.obs["rna:census_cell_type"][own.index]) == list(own)


@given(
    seed=st.integers(0, 2**16),
    base=st.none() | st.floats(1.5, 12),
    total=st.floats(1e3, 1e6),
    kind=st.sampled_from([np.asarray, sparse.csr_array, sparse.csc_matrix]),
    case=st.sampled_from([str, str.lower, "GRCh38_{}".format]),
    chunk_rows=st.integers(7, 400),
    n_jobs=st.integers(1, 3),
)
def test_any_mixture(make_cells, label, expected, seed, base, total, kind, case, chunk_rows, n_jobs):
    adata, rng = make_cells(), np.random.default_rng(seed)
    cells, genes = rng.permutation(adata.n_obs), rng.permutation(adata.n_vars)
    values = adata.X.toarray().astype(float)[cells][:, genes]
    values *= total / values.sum(axis=1, keepdims=True)
    values = values if base is None else np.log1p(values) / np.log(base)
    var = pd.DataFrame(index=[case(name) for name in adata.var_names[genes]])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(storage, "CHUNK_ROWS", chunk_rows)
        found = label(ad.AnnData(kind(values), obs=adata.obs.iloc[cells], var=var), n_jobs=n_jobs)
    assert_same(found, expected.iloc[cells])


@pytest.mark.parametrize(("n_jobs", "chunk_rows"), [(1, 33), (3, 33), (2, 1000)])
def test_threads_and_chunks_change_no_bit(counted, small_model, label, expected, monkeypatch, n_jobs, chunk_rows):
    monkeypatch.setattr(storage, "CHUNK_ROWS", chunk_rows)
    pd.testing.assert_frame_equal(label(counted, n_jobs=n_jobs), expected, check_exact=True)
    assert cs.tl.train(counted, "type", recipe=QUICK, n_jobs=n_jobs).hash == small_model.hash


@pytest.mark.parametrize("stored", ["csc", "float16", "unsorted", "view", "backed csr", "lazy zarr csr"], indirect=True)
def test_training_on_any_storage(stored, small_model):
    assert cs.tl.train(stored, "type", recipe=QUICK, n_jobs=1).hash == small_model.hash


@pytest.mark.parametrize("renamed", ["former", "ensembl versions", "var column"], indirect=True)
def test_training_on_any_names_in_any_order(renamed, small_model):
    assert cs.tl.train(renamed[:, ::-1], "type", recipe=QUICK, n_jobs=1).hash == small_model.hash


@pytest.mark.parametrize("rescaled", ["cpm", "log2"], indirect=True)
def test_training_on_any_scale(rescaled, counted, label, expected):
    assert_same(label(counted, cs.tl.train(rescaled[1], "type", recipe=QUICK, n_jobs=1)), expected)


@pytest.mark.parametrize("saved", ["cells.zarr", "filtered.h5", "10x", "genes_by_cells.CSV"], indirect=True)
def test_the_command_on_each_kind_of_file(saved, small_model, expected, tmp_path):
    small_model.save(tmp_path / "m.census")
    arguments = ["annotate", saved, "-m", tmp_path / "m.census", "-o", tmp_path / "out.h5ad"]
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert list(files.read(tmp_path / "out.h5ad").obs["census_cell_type"]) == list(expected["census_cell_type"])


def test_the_command_trains_from_typed_tables(counted, label, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    counted.to_df().T.to_csv("counts.tsv.gz", sep="\t")
    counted.obs[::-1].to_csv("labels.csv", sep=";")
    (tmp_path / "tree.csv").write_text(
        "My tree\n\nChild;Parent\nB cell;lymphoid\nNK/T;lymphoid\nmonocyte;rest\n1;rest\n"
    )
    result = CliRunner().invoke(main, "train counts.tsv.gz --labels labels.csv --hierarchy tree.csv -o m.census")
    assert result.exit_code == 0, result.output
    assert "lymphoid" in cs.models.load("m.census").hierarchy.names
    found = label(counted, "m.census")["census_cell_type"].astype(str)
    assert (found == expected["census_cell_type"].astype(str)).mean() > 0.98


def test_real_cells_as_logs_under_ensembl_ids(real):
    adata = real("pbmc_zheng2017_sorted")[::10].copy()
    counts = adata.copy()
    counts.var_names = [name.lower() for name in adata.var_names]
    adata.X = sparse.csr_matrix(np.log2(1 + 1e6 * adata.X.toarray() / np.asarray(adata.X.sum(axis=1))))
    for data in (adata, counts):
        cs.tl.annotate(data, n_jobs=1)
    assert adata.obs["census_cell_type"].nunique() > 3
    assert list(adata.obs["census_cell_type"]) == list(counts.obs["census_cell_type"])
