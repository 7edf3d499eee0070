"""Copy number along the genome, on one scale for groups, clones and cells."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from census_sc._core.copy_number import dosage
from census_sc._core.copy_number.baseline import Residuals, affinities, without_platform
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

    def fill(rows: NDArray[np.intp], counts: csr_array, _: NDArray) -> None:
        out[rows] = windows.read(counts)

    def finish(part: slice) -> None:
        rows, own = cells.rows[part], groups[part]
        out[rows] = cell_ratios(out[rows], usual[own], levels[own])

    groups = cells.all_groups(n_jobs, fill)
    usual = (np.arange(len(levels))[:, None] == cells.groups).astype(np.float32) @ out[cells.rows[cells.surveyed]]
    usual /= usual.sum(axis=1, keepdims=True) + 1e-9
    list(parallel.run(finish, parallel.blocks(len(groups), CELLS_AT_ONCE), n_jobs=n_jobs))
    return dosage.amplitude(signal.variance)[groups], named if len(marked) else cells.reference[groups]


def _against(cells: GroupedCells, marked: NDArray[np.intp]) -> Residuals:
    """Each group's residuals, less what they share with those of the surveyed cells at `marked`."""
    pools, n_groups = np.unique(cells.groups[marked], return_inverse=True)[1], len(cells.residuals.values)
    both = cells.residuals.joined(cells.residuals_of(marked, pools, corrected=False))
    return without_platform(both, affinities(both, np.arange(len(both.values)) >= n_groups)).take(np.arange(n_groups))
