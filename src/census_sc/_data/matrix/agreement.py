"""Whether two matrices hold the same cells' expression, whatever was done to either."""

import numpy as np
import pandas as pd
from scipy import sparse

from census_sc._data.genes import Genes

GENES_COMPARED = 500
MIN_CELLS = 10
MIN_GENES = 10


def shared_genes(one: Genes, other: Genes) -> tuple[np.ndarray, np.ndarray]:
    """The columns, in each, of the genes that both have."""
    first, second = (pd.Series(genes.symbols).drop_duplicates().loc[lambda s: s != ""] for genes in (one, other))
    found = pd.Index(second).get_indexer(first)
    return first.index.to_numpy()[found >= 0], second.index.to_numpy()[found[found >= 0]]


def log_shares(linear: sparse.csr_array) -> sparse.csr_array:
    """The usual normalisation, which takes out the depth that all layers of a cell have in common."""
    return (sparse.diags_array(1e4 / np.maximum(linear.sum(axis=1), 1e-30)) @ linear).log1p()


def agreement(reference: sparse.csr_array, other: sparse.csr_array) -> float:
    """The mean correlation of a common gene's values over the cells: 1 for the same data, 0 for an ambient profile.

    A few cells are compared over their genes instead. NaN if there is too little to compare.
    """
    if reference.shape[1] < MIN_GENES:
        return np.nan
    common = np.argsort(-np.asarray((reference > 0).sum(axis=0)), kind="stable")[:GENES_COMPARED]
    a, b = (np.nan_to_num(part[:, common].toarray().astype(float), posinf=0, neginf=0) for part in (reference, other))
    if len(a) < MIN_CELLS:
        a, b = a.T, b.T
    a, b = a - a.mean(axis=0), b - b.mean(axis=0)
    varies = a.std(axis=0) > 1e-6
    correlations = (a * b).mean(axis=0)[varies] / np.maximum(a.std(axis=0) * b.std(axis=0), 1e-12)[varies]
    return float(correlations.mean()) if varies.any() else np.nan
