"""Modules: sets of genes that the types of a sample share in the same proportions.

Adding up a module's counts loses next to nothing of what tells the types apart, and it shrinks a cell to a few dozen
numbers. Those of a doublet are the sums of its two cells', so artificial doublets cost almost nothing.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from census_sc._core.numeric.jit import kernel
from census_sc._core.numeric.rows import weighted_sums

FEWEST_MODULES, MOST_MODULES, GENES_PER_MODULE, ROUNDS = 32, 80, 50, 3
PRIOR_COUNTS = 5000  # of the sample's mean, added to each type, so that a rare type's chance counts make no markers
SIZE_POWER = 0.75  # a type counts by its molecules to this power, so that rare types get modules too
# Slot 0 adds up the mitochondrial genes, and those from FIRST_MODULE on the modules. The other genes are spread over
# the slots between, so that no addition waits for the one before it.
FIRST_MODULE = 9


def plain_slots(is_mitochondrial: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Where `slot_shares` adds up each column, with no modules."""
    return np.where(is_mitochondrial, 0, 1 + np.arange(len(is_mitochondrial)) % (FIRST_MODULE - 1)).astype(np.uint8)


def with_modules(slots: NDArray[np.uint8], sums: NDArray[np.float32], n_cells: int) -> NDArray[np.uint8]:
    """`slots` with modules, from the types' pooled counts (types by columns). More cells can tell more modules."""
    n_modules = int(np.clip(2.5 * n_cells**0.5, FEWEST_MODULES, MOST_MODULES))
    depths, totals, n_genes = sums.sum(axis=1), sums.sum(axis=0), GENES_PER_MODULE * n_modules
    # Hellinger's distance between how a gene's counts and how all counts fall among the types, times its counts.
    telling = (totals - np.sqrt(totals) * (np.sqrt(depths / depths.sum()) @ np.sqrt(sums))) * (slots > 0)
    enough = np.partition(telling, -n_genes)[-n_genes] if len(telling) > n_genes else 0
    genes, slots = np.flatnonzero((telling >= enough) & (telling > 0)), slots.copy()
    rates = (sums.T[genes] + totals[genes, None] * (PRIOR_COUNTS / depths.sum())) / (depths + PRIOR_COUNTS)
    weights = depths**SIZE_POWER / (depths**SIZE_POWER).sum()
    mass, centres = rates @ weights, np.zeros((n_modules, len(sums)), np.float32)
    centres[0] = np.sqrt(weights)  # where a gene lies that all types have alike
    slots[genes] = FIRST_MODULE + _cluster(np.sqrt(rates * weights / mass[:, None]), mass, centres)
    return slots


def _cluster(points: NDArray[np.float32], mass: NDArray[np.float32], centres: NDArray[np.float32]) -> NDArray[np.intp]:
    """Weighted k-means on the unit sphere, from the first centre and the heavy points that lie far from the rest.

    scikit-learn's takes a second to import, and its sums depend on the number of threads.
    """
    _seed(np.ascontiguousarray(points.T), mass, centres)
    for _ in range(ROUNDS - 1):
        sums = weighted_sums(points, mass, (points @ centres.T).argmax(axis=1), len(centres))
        centres = sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(min=1e-30)
    return (points @ centres.T).argmax(axis=1)


@kernel
def _seed(by_axis: NDArray, mass: NDArray, centres: NDArray) -> None:
    nearest, cosine = np.zeros(len(mass), np.float32), np.zeros(len(mass), np.float32)
    for new in range(1, len(centres)):
        cosine[:] = 0
        for axis in range(len(by_axis)):
            along = centres[new - 1, axis]
            for point in range(len(mass)):
                cosine[point] += along * by_axis[axis, point]
        farthest, most = 0, np.float32(1e-9)
        for point in range(len(mass)):
            nearest[point] = max(nearest[point], cosine[point])
            if mass[point] * (1 - nearest[point]) > most:
                farthest, most = point, mass[point] * (1 - nearest[point])
        if most <= np.float32(1e-9):  # every point is a centre already
            return
        for axis in range(len(by_axis)):
            centres[new, axis] = by_axis[axis, farthest]


def slot_count(slots: NDArray[np.uint8]) -> int:
    """How many shares a cell has."""
    return max(FIRST_MODULE, int(slots.max()) + 1)


def slot_shares(chunk: csr_array, slots: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Cells by slots: the share of each cell's molecules."""
    sums = np.zeros((chunk.shape[0], slot_count(slots)), np.float32)
    _add_up(chunk.indptr, chunk.indices, chunk.data, slots, sums)
    return sums / sums.sum(axis=1, keepdims=True)


@kernel
def _add_up(indptr: NDArray, columns: NDArray, data: NDArray, slots: NDArray, sums: NDArray) -> None:
    for cell, own in enumerate(sums):
        for j in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
            own[slots[np.uint32(columns[j])]] += data[j]
