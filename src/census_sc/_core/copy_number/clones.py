"""Clones: sets of malignant cells that differ in the copy number of long stretches of the genome.

The cells are split in two again and again, for as long as a split passes the tests of `splits`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from census_sc._core.numeric.jit import kernel, summing_kernel

from .segments import Blocks, Tracks, with_scatter
from .splits import LEAST_CELLS, BlockCounts

MOST_CLONES = 20


class BlockReader(NamedTuple):
    """Adds up genes by block, each weighted by how steady it is among one tumour's cells."""

    blocks: Blocks
    genes: NDArray[np.float32]
    """For each gene its weight, which is the inverse of its dispersion, and its weighted share of the counts."""
    n_genes: NDArray[np.float64]
    """How many genes of equal weight each block is worth."""

    @staticmethod
    def of(blocks: Blocks, cells: csr_array) -> "BlockReader":
        """For the tumour that these cells are from. Here and in `read` they hold `baseline.molecules`."""
        return BlockReader(blocks, *_steadiness(cells.indptr, cells.indices, cells.data, blocks.of_gene))

    def read(self, cells: csr_array) -> NDArray[np.float32]:
        """Cells by blocks, in units whose noise is about that of counts."""
        return _add_genes(cells.indptr, cells.indices, cells.data, self.genes, self.blocks.of_gene)


@summing_kernel
def _steadiness(indptr: NDArray, indices: NDArray, data: NDArray, block: NDArray) -> tuple[NDArray, NDArray]:
    """The `genes` and `n_genes` of a `BlockReader`."""
    moments, total = np.zeros((len(block), 2), np.float32), 1e-9
    for cell in range(len(indptr) - 1):
        stored, size = range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])), np.float32(0)
        for j in stored:
            size += data[j]
        total += float(size)
        for j in stored:
            moments[np.uint32(indices[j]), 0] += data[j]
            moments[np.uint32(indices[j]), 1] += data[j] * data[j] / size
    genes, sums, squares = np.zeros((len(block), 2), np.float32), np.zeros(block[-1] + 1), np.zeros(block[-1] + 1)
    for gene in range(len(block)):
        share = moments[gene, 0] / total
        weight = 1 / max((moments[gene, 1] / (share + 1e-30) - moments[gene, 0]) / max(len(indptr) - 2, 1), 1.0)
        genes[gene, 0], genes[gene, 1] = weight, weight * share
        sums[block[gene]] += weight * share
        squares[block[gene]] += (weight * share) ** 2
    for own in range(len(sums)):
        sums[own] = sums[own] ** 2 / (squares[own] + 1e-30)
    return genes, sums


@summing_kernel
def _add_genes(indptr: NDArray, indices: NDArray, data: NDArray, genes: NDArray, block: NDArray) -> NDArray:
    """A count far above its expectation is cut back, so that no burst of one gene looks like a gain."""
    sums, one, most = np.zeros((len(indptr) - 1, block[-1] + 1), np.float32), np.float32(1), np.float32(3)
    for cell in range(len(sums)):
        stored, size = range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])), np.float32(0)
        for j in stored:
            size += data[j]
        for j in stored:
            gene = np.uint32(indices[j])
            sums[cell, np.uint64(block[gene])] += min(data[j] * genes[gene, 0], most * (one + size * genes[gene, 1]))
    return sums


def differences(sums: NDArray[np.float32], clone: NDArray[np.intp], n_genes: NDArray) -> Tracks:
    """Each clone's log ratio to the mean of them all, from the rows of `BlockReader.read`."""
    return with_scatter(*_ratios(sums, clone, np.bincount(clone)), n_genes)[0]


@kernel
def _ratios(sums: NDArray, clone: NDArray, n_cells: NDArray) -> tuple[NDArray, NDArray]:
    """Clones by blocks: the log ratio, and its sampling variance."""
    n_clones, n_blocks = len(n_cells), sums.shape[1]
    ratios, sampling, sizes = np.zeros((n_clones, n_blocks)), np.zeros((n_clones, n_blocks)), np.zeros(n_clones)
    for cell, own in enumerate(clone):
        for block in range(n_blocks):
            ratios[own, block] += sums[cell, block]
    whole = 1e-9
    for own in range(n_clones):
        for count in ratios[own]:
            sizes[own], whole = sizes[own] + count, whole + count
    for block in range(n_blocks):
        total, mean = 0.0, 0.0
        for own in range(n_clones):
            total += ratios[own, block]
        for own in range(n_clones):
            expected = total * sizes[own] / whole + 1e-9
            ratios[own, block] = np.log((ratios[own, block] + 0.5) / (expected + 0.5))
            sampling[own, block] = 1 / expected
            mean += ratios[own, block] * n_cells[own] / len(clone)
        for own in range(n_clones):
            ratios[own, block] -= mean
    return ratios, sampling


class Assigner(NamedTuple):
    """A tumour's clones, each as a Poisson model of the rows of `BlockReader.read`."""

    weights: NDArray[np.float32]
    """Blocks by clones."""
    priors: NDArray[np.float64]

    def assign(self, sums: NDArray[np.float32]) -> NDArray[np.intp]:
        """The likeliest clone of each cell."""
        return (sums @ self.weights + self.priors).argmax(axis=1)

    def nearest_pairs(self) -> list[tuple[int, int]]:
        """Each clone with the one most like it, the closest pair first."""
        distances = ((self.weights[:, :, None] - self.weights[:, None]) ** 2).sum(axis=0)
        np.fill_diagonal(distances, np.inf)
        pairs = {(min(own, other), max(own, other)) for own, other in enumerate(distances.argmin(axis=1).tolist())}
        return sorted(pairs, key=lambda pair: distances[pair])


def find_clones(tumour: BlockCounts) -> Assigner | None:
    """The clones among the cells, none of them empty; `None` if they are one."""
    sums, clone, n_clones = tumour.sums, np.zeros(len(tumour.sums), np.intp), 1
    pending = [np.arange(len(sums))]
    everyone = tumour.among(pending[0])
    while pending and n_clones < MOST_CLONES:
        rows = pending.pop(0)
        if (upper := (everyone if n_clones == 1 else tumour.among(rows)).split()) is not None:
            clone[rows[upper]], n_clones = n_clones, n_clones + 1
            # A smaller part would have to fall almost exactly in halves to give two clones.
            pending += [part for part in (rows[upper], rows[~upper]) if len(part) >= 3 * LEAST_CELLS]

    def fitted(clone: NDArray[np.intp]) -> Assigner:
        levels = differences(sums, clone, tumour.n_genes).steps(tumour.blocks).T
        levels -= np.log(everyone.shares @ np.exp(levels))
        return Assigner(levels.astype(np.float32), np.log(np.bincount(clone)))

    if n_clones == 2 and 0 < np.count_nonzero((two := fitted(clone)).assign(sums)) < len(sums):
        return two
    # A split can cut through a third clone, whose two pieces then have to be joined again.
    while clone.any():
        clones = fitted(by_size(fitted(by_size(clone)).assign(sums)))
        clone = clones.assign(sums)
        if clone.any() and np.count_nonzero(np.bincount(clone)) == len(clones.priors):
            for first, second in clones.nearest_pairs():
                rows = np.flatnonzero((clone == first) | (clone == second))
                if tumour.among(rows).refined(clone[rows] == second) is None:
                    clone[rows] = first
                    break
            else:
                return clones
        clone = by_size(clone)
    return None


def by_size(clone: NDArray[np.intp]) -> NDArray[np.intp]:
    """The same clones, numbered from the largest down."""
    return (-np.bincount(clone)).argsort(kind="stable").argsort()[clone]
