"""Chunks share the caller's arrays, and much of SciPy sorts indices in place. No function may change them."""

import anndata as ad
import matplotlib
import numpy as np
import pandas as pd
import pytest

import census_sc as cs

USES = {
    "check": lambda data, _: cs.pp.check(data),
    "annotate": lambda data, _: cs.tl.annotate(data, cancer=True, sample_key="half"),
    "cnv": lambda data, _: cs.tl.cnv(data),
    "train": lambda data, _: cs.tl.train(data, "half", donor_key="odd", recipe=cs.Recipe(rounds=1, folds=0)),
    "benchmark": lambda data, _: cs.tl.benchmark(data, "half", methods="svm", n_folds=2, n_bootstrap=0),
    "evidence": lambda data, _: cs.get.evidence(data, 0),
    "summary": lambda data, _: cs.get.summary(data),
    "report": lambda data, folder: cs.pl.report(data, folder / "report.html"),
    "cellxgene": lambda data, folder: cs.export.cellxgene(data, folder / "cells.h5ad"),
}


@pytest.fixture
def shuffled(annotated_blood):
    """Picking genes in a new order leaves the indices unsorted."""
    cells = annotated_blood[:120].copy()
    adata = ad.AnnData(cells.raw.X.expm1().rint(), cells.obs, cells.raw.var, cells.uns, obsm=dict(cells.obsm))
    adata.obs["half"], adata.obs["odd"] = np.repeat(["a", "b"], 60), np.tile(["c", "d"], 60)
    adata = adata[:, np.random.default_rng(0).permutation(adata.n_vars)].copy()
    assert adata.X.dtype == np.float32 and not adata.X.has_sorted_indices
    return adata


@pytest.mark.parametrize("use", USES)
def test_unsorted_counts_are_left_as_they_are(shuffled, use, tmp_path):
    matplotlib.use("agg")
    before = shuffled.X.toarray()
    USES[use](shuffled, tmp_path)
    np.testing.assert_array_equal(shuffled.X.toarray(), before)


def test_the_summary_is_that_of_sorted_counts(shuffled):
    in_order = shuffled.copy()
    in_order.X.sort_indices()
    pd.testing.assert_frame_equal(cs.get.summary(shuffled), cs.get.summary(in_order))
