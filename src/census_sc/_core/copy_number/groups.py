"""Coherent groups of cells, found in the expression of one sample. No seed or order of the cells has a say."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.cluster import hierarchy
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist

from census_sc._core.numeric.components import dense_axes, sparse_axes, variable_genes
from census_sc._core.numeric.jit import kernel
from census_sc._core.numeric.product import multiply
from census_sc._core.numeric.rows import assemble, weighted_sums

VARIABLE_GENES, COMPONENTS = 2000, 32
CELLS_PER_AXIS = 6  # fewer cells than that to an axis, and it is mostly noise
GROUPED_FROM = 3 * CELLS_PER_AXIS  # fewer cells would be clustered by noise, tumour and normal together
DEPTH = 3000
SEEDS_TRIED, ROUNDS = 6, 12
MERGE_WITHIN = 1.2  # clusters are one group if no two centres are further apart than this many cluster radii
SHARPNESS = 3  # a centre's claim on a cell falls by e to this power at one radius, so that cells in between are shared


class Placed(NamedTuple):
    """Each cell's group, and its probability of belonging to each."""

    groups: np.ndarray
    chances: np.ndarray

    def regrouped(self, cells: np.ndarray, parts: np.ndarray) -> "Placed":
        """With the `cells` moved to new groups, one for each value of their `parts`."""
        if not len(cells):
            return self
        new = np.unique(parts, return_inverse=True)[1]
        groups, chances = self.groups.copy(), np.pad(self.chances, ((0, 0), (0, new.max() + 1)))
        groups[cells], chances[cells] = self.chances.shape[1] + new, 0
        chances[cells, groups[cells]] = 1
        used, groups = np.unique(groups, return_inverse=True)
        return Placed(groups, chances[:, used] / chances[:, used].sum(axis=1, keepdims=True))


class _Variable(NamedTuple):
    """The variable genes."""

    column: np.ndarray
    """For each gene, which of them it counts towards, or -1."""
    genes: np.ndarray
    scale: np.ndarray


@dataclass(frozen=True, eq=False)
class Grouping:
    """Many small clusters on the principal axes of the roots of the counts, each of which belongs to a group."""

    variable: _Variable
    axes: np.ndarray
    offset: np.ndarray
    centres: np.ndarray
    sizes: np.ndarray
    radius: float
    members: np.ndarray
    """Centres by groups: which belong to which."""

    def place(self, counts: csr_array) -> Placed:
        """Any of the sample's cells."""
        return self.placed(_unit(self._centred(counts)))

    def finer(self, counts: csr_array) -> np.ndarray:
        """Smaller clusters on the leading axes. In a small sample the others hold noise, which hides a lone cell."""
        points = self._centred(counts)
        points = _unit(points @ dense_axes(points, len(points) // CELLS_PER_AXIS))
        return _closeness(points, _kmeans(points, 2 * len(self.centres))).argmax(axis=1)

    def _centred(self, counts: csr_array) -> np.ndarray:
        return multiply(_scaled(counts, self.variable), self.axes) - self.offset

    def placed(self, points: np.ndarray) -> Placed:
        """The cells at these points on the axes."""
        closeness = _closeness(points, self.centres)
        nearest = closeness.argmax(axis=1)
        closeness -= closeness[np.arange(len(points)), nearest, None]
        chances = np.exp(np.maximum(closeness * (2 * SHARPNESS / self.radius**2), -40)) @ (
            self.sizes[:, None] * self.members
        )
        return Placed(self.members.argmax(axis=1)[nearest], chances / chances.sum(axis=1, keepdims=True))


def find_groups(
    counts: csr_array, counted_as: np.ndarray, kinds_of: Callable[[np.ndarray], np.ndarray] | None = None
) -> tuple[Grouping, Placed]:
    """A grouping in which every group has cells, and these cells' places in it.

    `counted_as` gives each gene's own number, or that of another gene which it is not to be told from. `kinds_of`
    takes each cell's cluster, and gives a number for each cluster. Only clusters with the same number share a group.
    """
    variable = _variable(counts, counted_as)
    cells = _scaled(counts, variable)
    axes = sparse_axes(cells, _noise(len(counted_as))[variable.genes])
    points = multiply(cells, axes)
    offset = points.mean(axis=0)
    points = _unit(points - offset)
    centres = _kmeans(points, int(1.2 * np.sqrt(len(points))))
    used, nearest, sizes = np.unique(
        _closeness(points, centres).argmax(axis=1), return_inverse=True, return_counts=True
    )
    centres, merged = centres[used], np.ones(1, dtype=np.intp)
    radius = float(np.linalg.norm(points - centres[nearest]) / np.sqrt(len(points))) + 1e-3
    if len(centres) > 1:
        # A small cluster's centre is itself a noisy point, which makes it seem further from the others than it is.
        noise = radius**2 * (1 / sizes + 1 / sizes[:, None])[np.triu_indices(len(sizes), 1)]
        apart = np.sqrt(np.maximum(pdist(centres, "sqeuclidean") - noise, 0))
        merged = hierarchy.fcluster(hierarchy.linkage(apart, "complete"), MERGE_WITHIN * radius, "distance")
    if kinds_of:  # where cells have few molecules, noise widens the radius until it spans other kinds of cell
        merged = merged + merged.max() * kinds_of(nearest)
    merged = np.unique(merged, return_inverse=True)[1]
    members = np.eye(merged.max() + 1, dtype=np.float32)[merged]
    grouping = Grouping(variable, axes, offset, centres, sizes.astype(np.float32), radius, members)
    return grouping, grouping.placed(points)


@cache
def _noise(n_rows: int) -> np.ndarray:
    """The same random numbers every time, for searches to start from."""
    return np.random.default_rng(0).random((n_rows, COMPONENTS), np.float32)


def _unit(points: np.ndarray) -> np.ndarray:
    return points / np.sqrt(np.einsum("ij,ij->i", points, points) + 1e-12)[:, None]


def _closeness(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    closeness = points @ centres.T
    closeness -= np.einsum("ij,ij->i", centres, centres) / 2
    return closeness


def _variable(counts: csr_array, counted_as: np.ndarray) -> _Variable:
    sums = np.zeros((counts.shape[1], 2))
    _add_moments(counts.indptr, counts.indices, counts.data, sums)
    mean, square = (np.bincount(counted_as, own, len(own)) / counts.shape[0] for own in sums.T)
    variance = np.maximum(square - mean**2, 0)
    genes, column = variable_genes(mean, variance, VARIABLE_GENES), np.full(len(mean), -1, np.int32)
    column[genes] = np.arange(len(genes))
    return _Variable(column[counted_as], genes, ((variance[genes] + 0.02) ** -0.25).astype(np.float32))


@kernel
def _add_moments(indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, sums: np.ndarray) -> None:
    """For each gene, the sums of its roots and of their squares, with all cells at one depth."""
    for cell in range(len(indptr) - 1):
        factor = DEPTH / (data[indptr[cell] : indptr[cell + 1]].sum() + np.float32(1e-30))
        for j in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
            gene, value = np.uint32(indices[j]), np.float32(data[j] * factor)
            sums[gene, 0] += np.sqrt(value)
            sums[gene, 1] += value


def _scaled(counts: csr_array, variable: _Variable) -> csr_array:
    """Cells by the variable genes: weighted roots of unit length, so that depth matters little."""
    values, indices = np.empty(counts.nnz + 1, np.float32), np.empty(counts.nnz + 1, np.int32)
    indptr = np.zeros(len(counts.indptr), np.int32)
    _fill_scaled(counts.indptr, counts.indices, counts.data, variable.column, variable.scale, (indptr, indices, values))
    return assemble(values[: indptr[-1]], indices[: indptr[-1]], indptr, len(variable.genes))


@kernel
def _fill_scaled(
    indptr: np.ndarray, genes: np.ndarray, data: np.ndarray, column: np.ndarray, scale: np.ndarray, out: tuple
) -> None:
    ends, columns, values = out
    for cell in range(len(indptr) - 1):
        start = stop = ends[cell]
        for j in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):  # no branch, which would be unpredictable
            own = column[np.uint32(genes[j])]
            columns[np.uint32(stop)], values[np.uint32(stop)] = own, data[j]
            stop += own >= 0
        ends[cell + 1], squares = stop, np.float32(1e-30)
        for j in range(start, stop):
            values[j] = np.sqrt(values[j]) * scale[np.uint32(columns[j])]
            squares += values[j] * values[j]
        factor = 1 / np.sqrt(squares)
        for j in range(start, stop):
            values[j] *= factor


def _kmeans(points: np.ndarray, k: int) -> np.ndarray:
    """Greedy k-means++, which gives a small, distinct population a centre of its own, then Lloyd's rounds.

    scikit-learn's takes a second to import, and its sums depend on the number of threads.
    """
    points = points[np.argsort(points[:, -1])]
    chosen, gaps, columns = [], np.full(len(points), 4, np.float32), points.T.copy()
    for draws in _noise(1000)[:k, :SEEDS_TRIED]:
        total = np.cumsum(gaps + np.float64(1e-9))
        tried = np.searchsorted(total, draws * total[-1])
        left = np.minimum(gaps, np.maximum(2 - 2 * points[tried] @ columns, 0))
        best = left.sum(axis=1).argmin()
        chosen.append(tried[best])
        gaps = left[best]
    centres, before = points[chosen], np.empty(0, np.intp)
    for _ in range(ROUNDS):
        if np.array_equal(nearest := _closeness(points, centres).argmax(axis=1), before):
            break
        sizes, before = np.bincount(nearest), nearest
        sums = weighted_sums(points, np.ones(len(points), np.float32), nearest, len(sizes))
        centres = sums[sizes > 0] / sizes[sizes > 0, None].astype(np.float32)
    return centres
