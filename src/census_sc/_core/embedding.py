"""The paper's embedding: log counts per 10,000, variable genes, scaling, principal components, UMAP."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from .rows import log1p, per_10k

MAX_SCALED = 10
MIN_UMAP_CELLS = 10


class NoVariationError(ValueError):
    """The cells are too few, or too alike, to be embedded."""


def _moments(values: sparse.csr_array) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    data = values.data.astype(np.float64)
    mean, square = (np.bincount(values.indices, data**p, values.shape[1]) / values.shape[0] for p in (1, 2))
    return mean, np.where(square - mean**2 > 1e-9 * square, square - mean**2, 0)


def variable_genes(logged: sparse.csr_array, n_genes: int) -> NDArray[np.intp]:
    """The columns whose variance is furthest above that of genes with a similar mean."""
    mean, variance = _moments(logged)
    varying = np.flatnonzero(variance)
    if len(varying) <= n_genes:
        return varying
    excess = np.zeros(len(mean))
    for similar in np.array_split(varying[np.argsort(mean[varying])], max(1, len(varying) // 100)):
        dispersion = variance[similar] / mean[similar]
        excess[similar] = variance[similar] - np.median(dispersion) * mean[similar]
    return np.sort(varying[np.argsort(-excess[varying], kind="stable")[:n_genes]])


@dataclass(frozen=True)
class Projection:
    """Principal components of scaled variable genes, learnt from a sample and applied to sparse chunks."""

    genes: NDArray[np.intp]
    deviation: NDArray[np.float32]
    ceiling: NDArray[np.float32]
    centre: NDArray[np.float32]
    components: NDArray[np.float32]

    @classmethod
    def fit(cls, sample: sparse.csr_array, n_genes: int, n_pcs: int) -> Self:
        """Learn the projection from linear-scale rows."""
        logged = log1p(per_10k(sample))
        genes = variable_genes(logged, n_genes)
        if len(genes) < 2:
            raise NoVariationError(f"Fewer than two genes vary among {sample.shape[0]} cell(s). Pass more cells.")
        logged = logged[:, genes]
        mean, variance = _moments(logged)
        deviation = np.sqrt(variance).astype(np.float32)
        ceiling = (mean / deviation + MAX_SCALED).astype(np.float32)
        scaled = _scale(logged, deviation, ceiling).toarray()
        centre = scaled.mean(axis=0)
        scaled -= centre
        n_pcs = min(n_pcs, len(genes), max(2, len(scaled) // 10))  # the later ones of a small query are noise
        _, components = linalg.eigh(scaled.T @ scaled, subset_by_index=(len(genes) - n_pcs, len(genes) - 1))
        return cls(genes, deviation, ceiling, centre, np.ascontiguousarray(components[:, ::-1]))

    def __call__(self, chunk: sparse.csr_array) -> NDArray[np.float32]:
        """The principal components of linear-scale rows."""
        scaled = _scale(log1p(per_10k(chunk)[:, self.genes]), self.deviation, self.ceiling)
        return scaled @ self.components - self.centre @ self.components


def _scale(logged: sparse.csr_array, deviation: NDArray, ceiling: NDArray) -> sparse.csr_array:
    """Divide by the deviation and cap, in place. Centring is left for later, so that zeros stay zeros."""
    logged.data = np.minimum(logged.data / deviation[logged.indices], ceiling[logged.indices])
    return logged


def umap_layout(components: NDArray[np.float32], n_neighbors: int, min_dist: float, seed: int) -> NDArray[np.float32]:
    """A UMAP on cosine distances. A handful of cells keep their first two components."""
    if len(components) < MIN_UMAP_CELLS:
        return components[:, :2].copy()
    from umap import UMAP

    n_neighbors = min(n_neighbors, max(5, len(components) // 10))
    layout = UMAP(
        n_neighbors, metric="cosine", min_dist=min_dist, random_state=seed, n_jobs=1, compatibility_layout=True
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=UserWarning, module="umap|sklearn")  # about its starting layout
        return layout.fit_transform(components)
