import anndata as ad
import numpy as np
import pytest

import census_sc as cs


@pytest.fixture(scope="session")
def some(real):
    """Reads a copy of at most so many cells of each label."""
    cache = {}

    def read(name, most=60):
        if (name, most) not in cache:
            adata = real(name)
            rank = adata.obs.sample(frac=1, random_state=0).groupby("author_label", observed=True).cumcount()
            rows, columns = rank[adata.obs_names].to_numpy() < most, ~adata.var_names.duplicated()
            cache[name, most] = ad.AnnData(adata.X[rows][:, columns], adata.obs[rows], adata.var[columns])
        return cache[name, most].copy()

    return read


@pytest.fixture
def pancreas(some):
    return some("pancreas_moncada_pdacA")


@pytest.fixture(scope="session")
def called_pancreas(some):
    """Shared between tests: copy it before any change."""
    return cs.tl.annotate(some("pancreas_moncada_pdacA"), organ="pancreas", cancer=True, copy=True)


@pytest.fixture(scope="session")
def rates():
    """The share of tumour cells, and of the other cells, that `cancer=True` calls malignant."""

    def measure(adata, **options):
        obs = cs.tl.annotate(adata, cancer=True, copy=True, **options).obs
        called, truth = (obs["census_malignant"] == "malignant").to_numpy(), (obs["malignant"] == "yes").to_numpy()
        return tuple(called[among].mean() if among.any() else np.nan for among in (truth, ~truth))

    return measure
