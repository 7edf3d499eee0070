"""One specimen's clones and their karyotypes, from the groups that the cancer call judged."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from census_sc._core.copy_number.arms import CopyNumbers, copy_numbers
from census_sc._core.copy_number.baseline import molecules
from census_sc._core.copy_number.clones import BlockReader, by_size, differences, find_clones
from census_sc._core.copy_number.segments import Tracks, with_scatter
from census_sc._core.copy_number.splits import LEAST_CELLS, BlockCounts
from census_sc._core.copy_number.tree import CloneTree, clone_tree
from census_sc._core.numeric.rows import reduce_rows

from .grouping import GroupedCells
from .profiles import CLONE_SCALE, genome_blocks, group_tracks

STUDIED_CELLS = 2500  # the clones are found among so many, and the other cells are then assigned to them


class Clonal(NamedTuple):
    """A tumour's make-up. Clones are numbered from the largest down."""

    clone: NDArray[np.intp]
    """Of each malignant cell."""
    copy_numbers: CopyNumbers
    tree: CloneTree
    kinds: NDArray[np.float64]
    """Clones by kinds of cell: what the call took their cells for."""


def find_clonal(cells: GroupedCells, malignant: NDArray[np.intp], groups: NDArray, n_jobs: int | None) -> Clonal:
    """For the specimen's cells at the sorted positions `malignant`, which are in these `groups`."""
    blocks, sizes = genome_blocks(), np.bincount(groups)
    (values, weights), sizes = group_tracks(cells.blocks.take(sizes.nonzero()[0])), sizes[None, sizes > 0]
    totals = sizes @ weights
    mean = with_scatter(sizes @ (weights * values) / (totals + 1e-9), np.zeros(totals.shape), totals[0])[0]
    clone, apart = _clones(cells, malignant, mean, n_jobs)
    found = copy_numbers(blocks, mean, apart, blocks.sums(cells.measured))
    members = clone == np.arange(len(found.arms))[:, None]
    kinds = members @ cells.fit.kinds[groups] / members.sum(axis=1, keepdims=True)
    return Clonal(clone, found, clone_tree(blocks, found), kinds)


def _clones(
    cells: GroupedCells, malignant: NDArray[np.intp], mean: Tracks, n_jobs: int | None
) -> tuple[NDArray[np.intp], Tracks | None]:
    """The clone of each cell and, if there are several, how each differs from the `mean`."""
    blocks, clone = genome_blocks(), np.zeros(len(malignant), np.intp)
    surveyed = malignant if len(cells.surveyed) == len(cells.rows) else np.isin(cells.surveyed, malignant).nonzero()[0]
    if len(surveyed) < 2 * LEAST_CELLS:
        return clone, None
    if len(surveyed) > STUDIED_CELLS:  # evenly by depth, so that the cells' order has no say
        order = np.lexsort([reduce_rows(cells.counts, np.add)[surveyed], np.diff(cells.counts.indptr)[surveyed]])
        surveyed = np.sort(surveyed[order[np.linspace(0, len(order) - 1, STUDIED_CELLS).astype(np.intp)]])
    own = molecules(cells.counts[surveyed])
    reader = BlockReader.of(blocks, own)
    sums = reader.read(own)
    if not (clones := find_clones(BlockCounts(blocks, sums, reader.n_genes, mean.steps(blocks)[0]))):
        return clone, None

    def assign(chunk: csr_array, _: slice) -> NDArray[np.intp]:
        return clones.assign(reader.read(molecules(cells.reader.narrow(chunk))))

    studied = malignant.searchsorted(cells.surveyed[surveyed])
    clone[studied] = clones.assign(sums)
    if len(studied) < len(clone):
        others = np.delete(np.arange(len(clone)), studied)
        chunks = cells.reader.expression.map(assign, rows=cells.rows[malignant[others]], n_jobs=n_jobs)
        clone[others] = np.concatenate([part for _, part in chunks])
    clone = by_size(clone)
    values, weights = differences(sums, clone[studied], reader.n_genes)
    return clone, Tracks(values * CLONE_SCALE, weights / CLONE_SCALE**2)
