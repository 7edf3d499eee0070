"""Copy number along the genome, on one scale for groups, clones and cells."""

from functools import cache, partial

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from census_sc._core.copy_number import dosage
from census_sc._core.copy_number.baseline import Residuals, affinities, pooler, residuals, without_platform
from census_sc._core.copy_number.segments import Blocks, Tracks, remove_waves
from census_sc._core.copy_number.windows import Windows, cell_ratios
from census_sc._core.numeric import parallel
from census_sc.models._cancer import load_cancer_model

from .grouping import GroupedCells

# From natural logs of expression to log2 copy number. Against DNA, a group's residuals show about half of a change,
# since outliers are damped and genes are buffered. Differences between clones are not damped.
GROUP_SCALE, CLONE_SCALE = 2.0 / np.log(2), 1.1 / np.log(2)
LEAST_VARIANCE = 0.001  # of log expression along the genome, which even a group that looks flat may have
CELLS_AT_ONCE = 500  # few enough for the processor's cache


@cache
def genome_blocks() -> Blocks:
    """Those of all the cancer model's genes."""
    return Blocks.of(load_cancer_model().gauges.baseline)


@cache
def _places() -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The call's places of two million bases that have genes, and the one of the `genome_blocks` that each lies in."""
    places, first = np.unique(dosage.block_of(load_cancer_model().gauges.baseline), return_index=True)
    return places, genome_blocks().of_gene[first]


def group_tracks(found: Residuals) -> Tracks:
    """Groups by blocks: the log2 ratio, from what the call `found`; and weights that are right in proportion."""
    (places, parts), blocks = _places(), genome_blocks()
    values, weights = (own.take(places, axis=1).astype(np.float64) for own in (found.values, found.weights))
    tracks = Tracks(GROUP_SCALE * values, weights).means(parts)
    remove_waves(*tracks, blocks.waves, blocks.arm)
    return tracks


def fill_profiles(
    cells: GroupedCells, named: NDArray[np.bool_], windows: Windows, out: NDArray[np.float32], n_jobs: int | None
) -> tuple[NDArray, NDArray[np.bool_]]:
    """Write each cell's profile, its group's and its own departure from that, into its row of `out`.

    Returns the aneuploidy of each cell's group, and which cells were the reference: the `named` ones, if any.
    """
    marked = np.flatnonzero(named[cells.surveyed])
    signal = dosage.aneuploidy(cells.baseline, _against(cells, marked)) if len(marked) else cells.fit.signal
    levels = windows.levels(group_tracks(signal.blocks), np.maximum(signal.variance, LEAST_VARIANCE))
    parts, groups = list(parallel.blocks(len(cells.surveyed), CELLS_AT_ONCE)), np.empty(len(cells.rows), np.intp)
    sums = np.vstack(list(parallel.run(partial(windows.read, cells.counts), parts, n_jobs=n_jobs)))
    usual = (np.arange(len(levels))[:, None] == cells.groups).astype(np.float32) @ sums
    usual /= usual.sum(axis=1, keepdims=True) + 1e-9

    def write(positions: NDArray[np.intp], own: NDArray, read: NDArray[np.float32]) -> None:
        groups[positions], out[cells.rows[positions]] = own, cell_ratios(read, usual[own], levels[own])

    def place(chunk: csr_array, part: slice) -> None:
        counts = cells.reader.narrow(chunk)
        write(others[part], cells.place(counts).groups, windows.read(counts))

    list(parallel.run(lambda part: write(cells.surveyed[part], cells.groups[part], sums[part]), parts, n_jobs=n_jobs))
    if len(others := np.delete(np.arange(len(groups)), cells.surveyed)):
        list(cells.reader.expression.map(place, rows=cells.rows[others], n_jobs=n_jobs, description="copy number"))
    return dosage.amplitude(signal.variance)[groups], named if len(marked) else cells.reference[groups]


def _against(cells: GroupedCells, marked: NDArray[np.intp]) -> Residuals:
    """Each group's residuals, less what they share with those of the surveyed cells at `marked`."""
    pools, n_groups = np.unique(cells.groups[marked], return_inverse=True)[1], len(cells.residuals.values)
    pooled = pooler(cells.counts[marked])(pools)[:, cells.measured]
    both = cells.residuals.joined(residuals(cells.baseline, pooled))
    return without_platform(both, affinities(both, np.arange(len(both.values)) >= n_groups)).take(np.arange(n_groups))
