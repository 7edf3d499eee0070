"""Single cells along the genome, in sliding windows of genes."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from census_sc._core.numeric.jit import kernel

from .segments import Blocks, Tracks, median

GROUP_WORTH = 10  # detected genes; in a window with fewer, a cell is taken to be much like its group


@dataclass(frozen=True, eq=False)
class Windows:
    """Each holds the genes from `first` up to, but without, `stop`."""

    first: NDArray[np.intp]
    stop: NDArray[np.intp]
    blocks: Blocks
    usable: NDArray[np.bool_]
    """Which genes count in a single cell."""

    @classmethod
    def of(cls, blocks: Blocks, usable: NDArray[np.bool_], size: int, step: int) -> Self:
        """Windows of `size` genes, about `step` apart, none crossing the end of a chromosome."""
        edges, first, stop = np.append(blocks.first, len(blocks.of_gene))[blocks.edges], [], []
        for begin, end in pairwise(edges):
            spare = max(end - begin - size, 0)
            first.append(begin + np.linspace(0, spare, -(-spare // step) + 1).round().astype(np.intp))
            stop.append(np.minimum(first[-1] + size, end))
        return cls(np.concatenate(first), np.concatenate(stop), blocks, usable)

    @cached_property
    def _overlaps(self) -> NDArray[np.float64]:
        """Blocks by windows: the share of each block's genes that lie in the window."""
        begin = self.blocks.first[:, None]
        end = np.append(begin[1:], len(self.blocks.of_gene))[:, None]
        return np.maximum(np.minimum(end, self.stop) - np.maximum(begin, self.first), 0) / (end - begin)

    def levels(self, tracks: Tracks, variances: NDArray) -> NDArray[np.float32]:
        """Groups by windows: the mean of `tracks`, drawn to 0 as far as noise outweighs their true `variances`."""
        precision = tracks.weights @ self._overlaps
        levels = (tracks.weights * tracks.values) @ self._overlaps / (precision + 1 / variances[:, None])
        usual = [[median(*row)] for row in zip(levels, precision, strict=True)]
        return (levels - usual).astype(np.float32)

    @cached_property
    def _pieces(self) -> tuple[NDArray[np.uint32], NDArray[np.uint32], NDArray[np.uint32]]:
        """The windows' ends cut the genome into pieces. The piece of each gene, and each window's first and stop."""
        edges = np.union1d(self.first, self.stop)
        of_gene = np.searchsorted(edges, np.arange(len(self.blocks.of_gene)), "right") - 1
        of_gene[~self.usable] = len(edges) - 1  # past the last window
        first, stop = edges.searchsorted([self.first, self.stop]).astype(np.uint32)
        return of_gene.astype(np.uint32), first, stop

    def read(self, counts: csr_array, rows: slice = slice(0, None)) -> NDArray[np.float32]:
        """Cells by windows: the square roots of the values, so that no gene dominates, in units of a detected gene."""
        start, stop, _ = rows.indices(counts.shape[0])
        sums = np.empty((stop - start, len(self.first)), np.float32)
        _window_sums(counts.indptr[start : stop + 1], counts.indices, counts.data, *self._pieces, sums)
        return sums


@kernel
def _window_sums(
    indptr: NDArray, genes: NDArray, data: NDArray, piece: NDArray, first: NDArray, stop: NDArray, sums: NDArray
) -> None:
    below = np.empty(stop[-1] + 1)
    for cell in range(len(sums)):
        below[:] = 0
        for j in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
            below[piece[np.uint32(genes[j])]] += np.sqrt(data[j])
        total = 0.0
        for end, own in enumerate(below):
            below[end], total = total, total + own
        unit = (indptr[cell + 1] - indptr[cell]) / (total + 1e-30)
        for window in range(len(first)):
            sums[cell, window] = (below[stop[window]] - below[first[window]]) * unit


def cell_ratios(sums: NDArray[np.float32], usual: NDArray[np.float32], levels: NDArray[np.float32]) -> NDArray:
    """For rows of `Windows.read`: the `levels` of each cell's group, plus its departure from the group's shares."""
    totals = sums.sum(axis=1, keepdims=True)
    return (levels + np.log2((sums + GROUP_WORTH) / (totals * usual + GROUP_WORTH))) * (totals > 0)
