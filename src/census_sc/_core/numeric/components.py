"""Variable genes and principal axes.

scanpy's and scikit-learn's are several times slower on a sample of a few hundred cells, and slow to import.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from .product import multiply, padded

MEAN_BINS = 25
ITERATIONS = 4


def variable_genes(mean: NDArray[np.floating], variance: NDArray[np.floating], n_genes: int) -> NDArray[np.intp]:
    """About `n_genes` genes whose variance most exceeds that of others with the same mean, and at least one."""
    genes = np.flatnonzero(mean > 0) if mean.any() else np.zeros(1, np.intp)
    if len(genes) <= n_genes:
        return genes
    genes, n_bins = genes[np.argsort(mean[genes].astype(np.float32))], min(MEAN_BINS, len(genes))
    bins = genes[len(genes) % n_bins :].reshape(n_bins, -1)
    middle = bins.shape[1] // 2
    usual = np.interp(mean[genes], mean[bins[:, middle]], np.sort(variance[bins])[:, middle])
    excess = (variance[genes] - usual) / np.sqrt(usual + 1e-3)
    return np.sort(genes[excess >= np.sort(excess)[-n_genes]])


def sparse_axes(cells: csr_array, start: NDArray[np.float32]) -> NDArray[np.float32]:
    """Genes by orthonormal axes that span the leading components, by subspace iteration.

    `start` is genes by axes, and holds random numbers from 0 to 1.
    """
    axes, by_gene = padded(start - 0.5), cells.T.tocsr()
    for _ in range(ITERATIONS if cells.shape[0] > start.shape[1] else 1):  # one round spans all of so few cells
        scores = multiply(cells, axes)
        axes[:] = multiply(by_gene, _orthonormal(scores - scores.mean(axis=0)))
    axes[:] = _orthonormal(axes)
    return axes


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    """Columns that span the same space. Where there are too few dimensions, some are about 0."""
    exact = columns.astype(float)
    lengths, turn = np.linalg.eigh(exact.T @ exact)
    return columns @ (turn / np.sqrt(lengths + 1e-7 * lengths[-1] + 1e-9)).astype(np.float32)


def dense_axes(points: NDArray[np.float32], n_axes: int) -> NDArray[np.float32]:
    """Dimensions by `n_axes` (at most): the directions in which points of few dimensions spread most."""
    centred = points - points.mean(axis=0)
    return np.linalg.eigh(centred.T @ centred)[1][:, : -n_axes - 1 : -1]
