"""The node probabilities of all barcodes: an array, or a sparse matrix if most barcodes have none."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

NodeTable = Any


def rows_to_hold(parts: Sequence[NDArray[np.intp]], n_barcodes: int) -> NDArray[np.intp]:
    """The sorted rows to keep in memory: only those of the `parts` if they are under half of all, or else all."""
    if 2 * sum(map(len, parts)) >= n_barcodes:
        return np.arange(n_barcodes)
    return np.sort(np.concatenate([np.empty(0, np.intp), *parts]))


def spread_rows(values: NDArray[np.float32], rows: NDArray[np.intp], n_barcodes: int) -> sparse.csr_array:
    """A sparse table with `values` at the sorted `rows`."""
    width, kind = values.shape[1], np.int32 if values.size < 2**31 else np.int64
    indptr = np.repeat(np.arange(len(rows) + 1, dtype=kind) * width, np.diff(rows, prepend=-1, append=n_barcodes))
    columns = np.tile(np.arange(width, dtype=kind), len(rows))
    return sparse.csr_array((values.ravel(), columns, indptr), shape=(n_barcodes, width))


def dense_rows(table: NodeTable, rows: slice | NDArray[np.intp]) -> NDArray[np.float32]:
    """Some rows of a table, wherever it is stored. A barcode that has no probabilities gets NaN."""
    part = table[rows]
    part = part.compute() if hasattr(part, "dask") else part
    if not sparse.issparse(part):
        return np.asarray(part, dtype=np.float32)
    dense = part.toarray()
    dense[~dense.any(axis=1)] = np.nan
    return dense
