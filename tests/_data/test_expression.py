import tracemalloc

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from census_sc._core.classifier.features import gather
from census_sc._data.matrix import storage
from census_sc._data.matrix.expression import open_expression


def shares(matrix):
    values = matrix.toarray().astype(float)
    return values / values.sum(axis=1, keepdims=True)


def standardised(adata):
    logs = np.log1p(adata.X.toarray())
    return (logs - logs.mean(axis=0)) / np.maximum(logs.std(axis=0), 1e-6)


def test_every_storage_reads_alike(stored, counted, monkeypatch):
    monkeypatch.setattr(storage, "CHUNK_ROWS", 90)
    expression = open_expression(stored)
    for rows in (None, np.array([0, 5, 6, 200, 319])):
        chunks = [chunk for _, chunk in expression.map(lambda chunk, _: chunk, rows=rows)]
        assert all(c.data.dtype == np.float32 and c.indices.dtype == np.int32 and c.data.all() for c in chunks)
        expected = counted.X.toarray()[slice(None) if rows is None else rows]
        np.testing.assert_array_equal(sparse.vstack(chunks).toarray(), expected)


def test_every_scale_comes_back_linear(rescaled, counted):
    name, adata = rescaled
    before = adata.X.copy()
    expression = open_expression(adata)
    assert expression.scale == name
    np.testing.assert_allclose(shares(expression.read(slice(None))), shares(counted.X), rtol=1e-4)
    np.testing.assert_array_equal(adata.X.data, before.data)


def test_counts_in_memory_are_not_copied(counted):
    assert np.shares_memory(open_expression(counted).read(slice(10, 20)).data, counted.X.data)


def test_a_dense_matrix_is_never_copied_whole(counted, monkeypatch):
    monkeypatch.setattr(storage, "CHUNK_ROWS", 100)
    adata = ad.AnnData(np.tile(counted.X.toarray(), (30, 1)), var=counted.var)
    open_expression(counted)
    tracemalloc.start()
    total = sum(part for _, part in open_expression(adata).map(lambda chunk, _: chunk.nnz, n_jobs=1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == 30 * counted.X.nnz
    assert peak < adata.X.nbytes / 4


def test_select_sums_repeated_genes(repeats_allowed):
    names = ["CD3E", "GNLY", "CD3E", "IL8", "CXCL8", "CD3E-1"]
    adata = ad.AnnData(np.array([[1, 2, 4, 8, 16, 32]]), var=pd.DataFrame(index=names))
    assert open_expression(adata).select(["CXCL8", "INS", "CD3E"], "human").toarray().tolist() == [[24, 0, 37]]


@given(st.integers(0, 2**16))
def test_the_kernels_against_numpy(seed):
    rng = np.random.default_rng(seed)
    values, target = rng.integers(-1, 2, (5, 8)).astype(np.float32), rng.integers(-1, 4, 8, dtype=np.int32)
    chunk = sparse.csr_array(values)
    moved = gather(chunk, target, 4)
    np.testing.assert_array_equal(moved.toarray(), values @ (target[:, None] == np.arange(4)))


@pytest.mark.parametrize(("part", "value"), [("indices", 800), ("indices", -1), ("indptr", 10**8)])
def test_a_damaged_matrix_never_reaches_a_kernel(counted, part, value):
    getattr(counted.X, part)[5] = value
    with pytest.raises(ValueError, match="damaged"):
        open_expression(counted)


def test_the_slot_is_chosen_by_its_values(counted):
    logs = counted.X.log1p()
    adata = ad.AnnData(standardised(counted), var=counted.var, layers={"a": logs})
    assert open_expression(adata).slot == "layers['a']"
    adata.layers["b"] = counted.X
    assert open_expression(adata).slot == "layers['b']"
    adata.raw = ad.AnnData(logs, var=counted.var)
    assert open_expression(adata).slot == "layers['b']"
    cut = adata[:, :200].copy()
    assert open_expression(cut).slot == "raw.X"
    assert open_expression(cut, use_raw=False).slot == "layers['b']"
    assert open_expression(cut, layer="a").scale == "log"


def test_partial_counts_and_masks_do_not_beat_logs(counted):
    counted.layers.update({"unspliced": counted.X.copy(), "detected": counted.X > 0})
    counted.X = counted.X.log1p()
    assert open_expression(counted).slot == "X"


@pytest.mark.parametrize("n_cells", [1, 320])
@pytest.mark.parametrize("kind", ["ambient", "shuffled", "removed", "noise", "binned", "rounded"])
def test_a_layer_that_is_not_the_cells_expression_is_not_read(counted, kind, n_cells):
    rng, counts = np.random.default_rng(0), counted.X.toarray()
    other = {
        "ambient": rng.poisson(np.outer(counts.sum(axis=1), counts.mean(axis=0)) / 3000),
        "shuffled": np.roll(counts, 1, axis=0),
        "removed": rng.binomial(counts.astype(int), 0.05),
        "binned": np.digitize(counts, [1, 5]),
        "rounded": np.rint(np.log1p(counts)),
        "noise": rng.integers(0, 5, counts.shape),
    }[kind]
    adata = ad.AnnData(np.log1p(counts), var=counted.var, layers={"a_count": other})[:n_cells].copy()
    assert open_expression(adata).slot == "X"
    adata.layers["own"] = counts[:n_cells]
    assert open_expression(adata).slot == "layers['own']"


def test_scaled_or_imputed_x_still_tells_which_layer_is_its_own(counted):
    ambient = np.random.default_rng(0).poisson(0.3, counted.shape)
    adata = ad.AnnData(standardised(counted), var=counted.var, layers={"ambient": ambient})
    with pytest.raises(ValueError, match=r"looks scaled.*'ambient'\] does not resemble X"):
        open_expression(adata)
    adata.layers["own"] = counted.X.log1p()
    assert open_expression(adata).slot == "layers['own']"
    adata.layers["own"] = counted.X
    adata.X = 0.01 + counted.to_df().groupby(counted.obs["type"], observed=True).transform("mean").to_numpy()
    assert open_expression(adata).slot == "layers['own']"


@pytest.mark.parametrize(("scale", "total"), [("counts", None), ("linear", 1e4), ("log", 1e4)])
def test_droplets_with_a_few_counts_do_not_hide_the_cells(counted, scale, total):
    droplets = sparse.random(20_000, counted.n_vars, 0.001, "csr", rng=0, data_rvs=np.ones)
    values = sparse.vstack([droplets[:7000], counted.X[:40], droplets[7000:]], format="csr")
    if total:
        values = sparse.diags(total / np.maximum(values.sum(axis=1).A1, 1)) @ values
    expression = open_expression(ad.AnnData(values.log1p() if scale == "log" else values, var=counted.var))
    assert expression.scale == scale
    assert set(expression._slot.sample_rows[0]) <= set(range(7000, 7040))


def test_empty_droplets_do_not_hide_the_scale(counted):
    values = np.zeros((2000, counted.n_vars), dtype=np.float32)
    values[100:150] = counted.X[:50].log1p().toarray()
    assert open_expression(ad.AnnData(values, var=counted.var)).scale == "log"


@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (np.inf, "infinite"), (-1, "negative")])
def test_a_bad_value_outside_the_sample_is_found(counted, value, message):
    counted.X.data[counted.X.indptr[35]] = value
    expression = open_expression(counted)
    with pytest.raises(ValueError, match=f"X holds {message} values"):
        expression.read(slice(None))


@pytest.mark.parametrize("rows", [slice(35, 36), slice(0, 40), slice(0, 280)])
def test_counts_among_logs_are_refused(counted, rows):
    values = counted.X.log1p().toarray()
    values[rows] = 5 * counted.X[rows].toarray()
    counted.X = values
    with pytest.raises(ValueError, match="one scale"):
        open_expression(counted).read(slice(None))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layer": "count"}, "Did you mean 'counts'"),
        ({"use_raw": True}, r"no \.raw"),
        ({"use_raw": True, "layer": "counts"}, "Choose one"),
        ({"gene_symbols": "Symbol"}, "Did you mean 'symbols'"),
        ({"layer": "scaled"}, r"layers\['scaled'\] holds negative values, so it looks scaled"),
    ],
)
def test_wrong_options(counted, options, message):
    counted.layers.update({"counts": counted.X, "scaled": standardised(counted)})
    counted.var["symbols"] = counted.var_names
    with pytest.raises(ValueError, match=message):
        open_expression(counted, **options)


@pytest.mark.parametrize(
    ("name", "scale", "species", "recognised"),
    [
        ("colon_li_normal_mucosa", "linear", "human", 0.99),
        ("colon_scmetalink", "log", "human", 0.99),
        ("lung_kim_metaflux", "log2", "human", 0.7),
        ("headneck_puram_chetah", "log2", "human", 0.95),
        ("mouse_pancreas_baron2016", "counts", "mouse", 0.95),
        ("pancreas_moncada_pdacA", "counts", "human", 0.95),
        ("pbmc_zheng2017_sorted", "counts", "human", 0.99),
    ],
)
def test_real_files(real, name, scale, species, recognised):
    adata = real(name)
    expression = open_expression(adata)
    assert (expression.scale, expression.genes.species) == (scale, species)
    assert expression.genes.n_recognised > recognised * adata.n_vars


@pytest.mark.parametrize("no", [False, np.False_])
def test_raw_is_never_read_against_the_users_word(counted, no):
    counted.raw = counted
    assert open_expression(counted[:, :400], use_raw=no).slot == "X"
