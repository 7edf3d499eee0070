"""A Dask cluster of separate processes gives what one process gives."""

import os
import signal

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import census_sc as cs
from census_sc._data.matrix.workers import Workers
from census_sc._io import files
from census_sc._steps.labels import pipeline
from census_sc.cli import main

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as client:
        yield client


@pytest.fixture
def cells(monkeypatch):
    """Three samples, of which one is split over the workers. Some cells are empty, and so is a fourth sample."""
    monkeypatch.setattr(pipeline, "CELLS_PER_TASK", 2500)
    monkeypatch.setattr("census_sc._data.matrix.workers.CELLS_ON_ONE_WORKER", 2500)
    adata = cs.datasets.simulate(9000, n_types=4, n_genes=600, depth=150)
    adata.obs["sample"] = pd.Categorical(["a", "b"] * 300 + ["c"] * 8398 + ["d"] * 2)
    for row in (5, 700, 8998, 8999):
        adata.X.data[adata.X.indptr[row] : adata.X.indptr[row + 1]] = 0
    return adata


def for_workers_only(adata, path):
    """`adata` as `read_lazy` gives it, with a matrix that refuses to be computed in this process."""
    files.write(adata.copy(), path)
    lazy, here = ad.experimental.read_lazy(path), os.getpid()

    def guard(block):
        assert os.getpid() != here, "the client read rows"
        return block

    lazy.X = lazy.X.map_blocks(guard, meta=lazy.X._meta)
    return lazy


def assert_identical(found, expected):
    columns = [name for name in expected.obs if name.startswith("census")]
    assert len(columns) >= 6
    for name in columns:
        np.testing.assert_array_equal(found.obs[name].astype(str).fillna(""), expected.obs[name].astype(str).fillna(""))
    np.testing.assert_array_equal(*(data.obsm["census_node_probabilities"] for data in (found, expected)))


@pytest.mark.parametrize(("name", "stabilize"), [("cells.h5ad", "graph"), ("cells.zarr", "none")])
def test_the_results_are_identical(client, cells, simulated_model, tmp_path, name, stabilize):
    lazy = for_workers_only(cells, tmp_path / name)
    for data in (cells, lazy):
        cs.tl.annotate(data, simulated_model, sample_key="sample", stabilize=stabilize)
    assert_identical(lazy, cells)
    assert (lazy.obs["census_cell_type"] == "unknown").sum() == 4


def test_a_killed_worker_changes_nothing(client, cells, simulated_model, tmp_path, monkeypatch):
    lazy, killed, result = for_workers_only(cells, tmp_path / "cells.h5ad"), [], Workers.result

    def kill_the_holder(workers, pending):
        if workers.client and pending.key.startswith("census-finish") and not killed:
            distributed.wait(pending)
            [holder] = client.who_has([pending])[pending.key]
            killed.append(client.run(os.getpid, workers=[holder])[holder])
            os.kill(killed[0], signal.SIGTERM)
        return result(workers, pending)

    monkeypatch.setattr(Workers, "result", kill_the_holder)
    for data in (cells, lazy):
        cs.tl.annotate(data, simulated_model, sample_key="sample")
    assert_identical(lazy, cells)
    client.wait_for_workers(2)
    assert killed
    assert killed[0] not in client.run(os.getpid).values()


def test_cancer_is_called_on_the_workers_and_the_model_is_sent_once(client, real, tmp_path, monkeypatch):
    tumour, sent, submit = real("pancreas_moncada_pdacA"), [], client.submit
    tumour.var_names_make_unique()
    tumour.obs["sample"] = pd.Categorical(np.where(np.arange(tumour.n_obs) % 2, "a", "b"))
    lazy = for_workers_only(tumour, tmp_path / "tumour.h5ad")

    def counted(function, *args, key):
        sent.append((key, sum(len(arg) for arg in args if isinstance(arg, bytes))))
        return submit(function, *args, key=key)

    monkeypatch.setattr(client, "submit", counted)
    for data in (tumour, lazy):
        cs.tl.annotate(data, organ="pancreas", cancer=True, sample_key="sample")
    assert_identical(lazy, tumour)
    assert (lazy.obs["census_malignant"] == "malignant").sum() > 100
    assert sum(key.startswith("census-whole") for key, _ in sent) == 4  # each sample's survey, and all its steps
    assert sum(size > cs.models.load("human").classifier.linear.weights.nbytes for _, size in sent) == 1


def test_a_persisted_matrix_is_read_from_the_cluster(client, simulated_query, simulated_model, tmp_path):
    lazy = for_workers_only(simulated_query, tmp_path / "cells.h5ad")
    lazy.X = lazy.X.rechunk((100, -1)).persist()
    for data in (simulated_query, lazy):
        cs.tl.annotate(data, simulated_model)
    assert_identical(lazy, simulated_query)


def test_contours_are_drawn_here_from_the_workers_scores(client, simulated_query, simulated_model, tmp_path):
    simulated_query.obsm["X_umap"] = np.random.default_rng(0).normal(size=(simulated_query.n_obs, 2))
    lazy = for_workers_only(simulated_query, tmp_path / "cells.h5ad")
    for data in (simulated_query, lazy):
        cs.tl.annotate(data, simulated_model, stabilize="contour", cluster_key="cell_type")
    assert_identical(lazy, simulated_query)


def test_a_refusal_on_a_worker_reads_as_it_does_here(client, simulated_query, simulated_model, tmp_path):
    simulated_query.X.data[::2] *= -1
    messages = []
    for data in (simulated_query, for_workers_only(simulated_query, tmp_path / "cells.h5ad")):
        with pytest.raises(ValueError, match="negative values") as refusal:
            cs.tl.annotate(data, simulated_model)
        messages.append(str(refusal.value))
    assert messages[0] == messages[1]


@pytest.mark.parametrize("form", ["csr.h5ad", "dense.h5ad", "csc.h5ad", "raw.zarr"])
def test_the_command_takes_a_scheduler(cluster, simulated_query, simulated_model, tmp_path, monkeypatch, form):
    monkeypatch.chdir(tmp_path)
    counts = simulated_query.X
    if form == "raw.zarr":
        simulated_query.raw = simulated_query.copy()
    simulated_query.X = {"csr": counts, "den": counts.toarray(), "csc": counts.tocsc(), "raw": -counts}[form[:3]]
    files.write(simulated_query, form)
    simulated_model.save("own.census")
    cs.tl.annotate(simulated_query, simulated_model)
    monkeypatch.setattr("census_sc._data.matrix.storage.Storage.read", lambda *_: pytest.fail("the client read rows"))
    arguments = ["annotate", form, "-o", "out.h5ad", "-m", "own.census", "--scheduler", cluster.scheduler_address]
    run = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert run.exit_code == 0, run.output
    written = files.read("out.h5ad")
    assert_identical(written, simulated_query)
    assert written.X.sum() == simulated_query.X.sum()


def test_a_table_cannot_be_read_by_a_cluster(cluster, tmp_path):
    (table := tmp_path / "counts.csv").write_text("gene,cell\nCD3E,1\n")
    arguments = ["annotate", str(table), "-o", str(tmp_path / "out.csv"), "--scheduler", cluster.scheduler_address]
    assert "A cluster reads an AnnData in an .h5ad or a .zarr" in CliRunner().invoke(main, arguments).output
