"""An annotated file that is reopened with `read_lazy` reads as it does in memory."""

import anndata as ad
import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import census_sc as cs
from census_sc._io import files

pytest.importorskip("dask")


@pytest.fixture(scope="module", params=["cells.h5ad", "cells.zarr"])
def both(request, tmp_path_factory):
    adata, path = cs.datasets.pbmc()[:200].copy(), tmp_path_factory.mktemp("lazy") / request.param
    adata.obsm["X_umap"] = np.random.default_rng(0).normal(size=(adata.n_obs, 2))
    adata.obs["half"] = pd.Categorical(["a", "b"] * 100)
    cs.tl.annotate(adata, organ="blood", cancer=True, stabilize="contour", keep_contours=True, cluster_key="half")
    cs.tl.cnv(adata)
    files.write(adata, path)
    return adata, ad.experimental.read_lazy(path)


@pytest.mark.parametrize(
    "table",
    [
        lambda data: cs.get.labels(data, level=2).to_frame(),
        lambda data: cs.get.node_probabilities(data),
        lambda data: cs.get.path(data, 3),
        lambda data: cs.get.evidence(data, 3),
        lambda data: cs.get.summary(data, "half"),
    ],
)
def test_the_tables_are_the_same(both, table):
    assert table(both[1]).to_csv() == table(both[0]).to_csv()


@pytest.mark.parametrize("both", ["cells.h5ad"], indirect=True)
@pytest.mark.parametrize("name", ["embedding", "hierarchy", "evidence", "contours", "origin", "cnv"])
def test_the_plots_are_the_same(both, name):
    matplotlib.use("agg")
    pictures = []
    for data in both:
        getattr(cs.pl, name)(data, show=False)
        plt.gcf().canvas.draw()
        pictures.append(np.array(plt.gcf().canvas.buffer_rgba()))
        plt.close("all")
    np.testing.assert_array_equal(*pictures)


@pytest.mark.parametrize("key", ["neighbors", "connectivities"])
def test_a_graph_is_read_from_the_file(tmp_path, simulated_query, simulated_model, key):
    simulated_query.obsp["connectivities"] = sparse.random(240, 240, 0.05, "csr", rng=0)
    simulated_query.uns["neighbors"] = {"connectivities_key": "connectivities"}
    files.write(simulated_query, tmp_path / "cells.h5ad")
    lazy = ad.experimental.read_lazy(tmp_path / "cells.h5ad")
    for data in (simulated_query, lazy):
        cs.tl.annotate(data, simulated_model, neighbors_key=key)
    np.testing.assert_array_equal(lazy.obs["census_confidence"], simulated_query.obs["census_confidence"])


@pytest.mark.parametrize("both", ["cells.zarr"], indirect=True)
def test_the_report_is_written(both, tmp_path):
    cs.pl.report(both[1], tmp_path / "report.html")
    assert both[0].obs["census_cell_type"].mode()[0] in (tmp_path / "report.html").read_text(encoding="utf-8")
