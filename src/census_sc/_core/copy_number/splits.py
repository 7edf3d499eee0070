"""Whether some malignant cells fall into two sets that differ in copy number.

The blocks of genes are dealt alternately into two halves. Cells that one half sorts into two sets must differ in the
other half too, all along a stretch, and by as much as one copy would make. The cell cycle, hypoxia and depth move
scattered genes, and noise does not repeat from one half to the other.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from census_sc._core.numeric.jit import kernel, summing_kernel

from .segments import PENALTY, Blocks, median, with_scatter

LEAST_CELLS = 10
LEAST_CHANGE = 0.17  # natural log; one copy more than three makes 0.29, and expression shows only part of that
LEAST_EVIDENCE = 60.0  # chi-square beyond the segments' penalties; mixtures of normal types have reached 50
LEAST_VARIANCE = 3e-4  # of the tumour's log copy number, that a split explains: one chromosome in 5% of the cells
LEAST_GAP = 3.0  # standard deviations between the two sides; cells that spread less than that are one continuum
DILUTION = 0.8  # the correlation with the tumour's karyotype from which a difference is no new change
REGIONAL = 0.003  # the share of a gene's regulation that a whole stretch has in common
# These trade time against how surely a split is found.
DIRECTIONS, ROUNDS, SETTLED = 4, 4, 0.2


class BlockCounts(NamedTuple):
    """The studied cells of one tumour."""

    blocks: Blocks
    sums: NDArray[np.float32]
    """Cells by blocks, in units whose noise is about that of counts."""
    n_genes: NDArray[np.float64]
    """How many genes of equal weight each block is worth."""
    karyotype: NDArray[np.float64]
    """The log copy number that the tumour has on average."""

    def among(self, rows: NDArray[np.intp]) -> "Splitter":
        """The splitter of the cells at `rows`."""
        return Splitter(self, *_excess(self.sums, rows, self.blocks.density))


@summing_kernel
def _excess(sums: NDArray, rows: NDArray, density: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """The arrays of a `Splitter`. Each cell also loses its own trend with the `density` of genes."""
    n_blocks, total, middle, spread = len(density), 1e-3, 0.0, 1e-6
    excess, sizes, shares = np.zeros((len(rows), n_blocks), np.float32), np.zeros(len(rows)), np.zeros(n_blocks)
    for row in rows:
        for block in range(n_blocks):
            shares[block] += sums[row, block]
            total += sums[row, block]
    for block in range(n_blocks):
        shares[block] /= total
        middle += shares[block] * density[block]
    for block in range(n_blocks):
        spread += shares[block] * (density[block] - middle) ** 2
    for cell, row in enumerate(rows):
        size, trend = 1e-3, 0.0
        for block in range(n_blocks):
            size, trend = size + sums[row, block], trend + sums[row, block] * (density[block] - middle)
        sizes[cell], trend = size, trend / spread
        for block in range(n_blocks):
            excess[cell, block] = sums[row, block] - shares[block] * (size + trend * (density[block] - middle))
    return excess, sizes, shares


@dataclass(frozen=True, eq=False)
class Splitter:
    """Some cells of the `tumour`. `excess` is cells by blocks: what was counted, less what their mean would give."""

    tumour: BlockCounts
    excess: NDArray[np.float32]
    sizes: NDArray[np.float64]
    shares: NDArray[np.float64]

    def split(self) -> NDArray[np.bool_] | None:
        """Try the directions in which the two halves of the blocks vary together, until a split passes the tests."""
        even, odd = _by_stretch(self.excess, self.sizes, self.shares, self.tumour.blocks.stretches)
        together = even.T @ odd
        # Noise gives as many negative eigenvalues as positive ones, so the lowest shows how far it reaches.
        strengths, axes = np.linalg.eigh(together + together.T)
        for axis in axes.T[strengths > -strengths[0]][: -DIRECTIONS - 1 : -1]:
            doses = (even + odd) @ axis
            doses *= np.sign(doses**2 @ doses)  # so that a small clone is on the upper side
            if (upper := self.refined(doses > 0.5 * (doses @ doses / len(doses)) ** 0.5)) is not None:
                return upper
        return None

    def refined(self, start: NDArray[np.bool_]) -> NDArray[np.bool_] | None:
        """A split near the given one, if it passes the tests."""
        upper = start.astype(np.float64)
        for done in range(ROUNDS):
            pattern, evidence = self._changes(upper, upper)
            if evidence < LEAST_EVIDENCE * done / ROUNDS:  # it will not pass the harder test below
                return None
            upper, moved, gap = _sides(self.excess, self.sizes, pattern, upper)
            if moved < SETTLED:
                break
        n_upper = np.count_nonzero(chosen := upper > 0.5)
        n_lower = len(upper) - n_upper
        variance = pattern @ pattern / len(pattern) * n_upper * n_lower / len(upper) / len(self.tumour.sums)
        if min(n_upper, n_lower) < LEAST_CELLS or not gap > LEAST_GAP or variance < LEAST_VARIANCE:
            return None
        even, odd = pattern.copy(), pattern.copy()
        even[1::2] = odd[::2] = 0
        by_even, by_odd = (_sides(self.excess, self.sizes, half, upper)[0] for half in (even, odd))
        return chosen if self._changes(by_odd, by_even)[1] >= LEAST_EVIDENCE and not self._dilutes(pattern) else None

    def _changes(self, for_even: NDArray, for_odd: NDArray) -> tuple[NDArray[np.float64], float]:
        """For each block the two sides' difference in its segment, if that stands out; and the evidence of a change.

        Each half of the blocks has its own sides: each cell's chance of being on the upper one.
        """
        slopes = _slopes(self.excess, self.sizes, self.shares, self.tumour.n_genes, for_even, for_odd)
        track, scatter = with_scatter(*slopes)
        segments = track.segments(self.tumour.blocks)
        levels, weights = track.means(segments)
        return _standing_out(levels[0], weights[0], scatter[0], segments)

    def _dilutes(self, pattern: NDArray) -> bool:
        """Doublets with normal cells, and cells with much ambient RNA, show all the tumour's changes, only weaker."""
        rows = np.array([pattern, self.tumour.karyotype])
        rows -= rows @ self.shares[:, None]
        (own, both), (_, tumours) = rows * self.shares @ rows.T
        return both**2 > DILUTION**2 * own * tumours


@kernel
def _by_stretch(excess: NDArray, sizes: NDArray, shares: NDArray, stretches: NDArray) -> NDArray:
    """The even and the odd blocks, by cells, by stretches: the excess in units of its noise."""
    halves, totals = np.zeros((2, len(sizes), stretches[-1] + 1)), np.zeros(stretches[-1] + 1)
    for block, stretch in enumerate(stretches):
        totals[stretch] += shares[block]
    for cell, size in enumerate(sizes):
        for block, stretch in enumerate(stretches):
            halves[block & 1, cell, np.uint64(stretch)] += excess[cell, block]
        for stretch, total in enumerate(totals):
            for half in range(2):
                halves[half, cell, stretch] /= np.sqrt(size * total) + 1e-9
    return halves


@kernel
def _slopes(
    excess: NDArray, sizes: NDArray, shares: NDArray, n_genes: NDArray, for_even: NDArray, for_odd: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """The arguments of `with_scatter`, for the difference between the two sides as a share of their mean."""
    slopes, sampling, worth = np.zeros((1, len(shares))), np.zeros((1, len(shares))), np.zeros(len(shares))
    for half, upper in enumerate((for_even, for_odd)):
        above, total, information, sums = 0.0, 0.0, 1e-6, np.zeros(len(shares), np.float32)
        for cell, size in enumerate(sizes):
            above, total = above + upper[cell] * size, total + size
        for cell, size in enumerate(sizes):
            side = np.float32(upper[cell] - above / total)
            information += side * side * size
            for block in range(len(shares)):
                sums[block] += side * excess[cell, block]
        for block in range(half, len(shares), 2):
            sampling[0, block] = 1 / (information * shares[block] + 1e-18)
            slopes[0, block], worth[block] = sums[block] * sampling[0, block], n_genes[block] * (shares[block] > 0)
    return slopes, sampling, worth


@kernel
def _standing_out(levels: NDArray, weights: NDArray, scatter: float, segments: NDArray) -> tuple[NDArray, float]:
    """The answer of `Splitter._changes`, from the segments' levels. If none stands out, the strongest is kept."""
    centre, squares, pattern = median(levels, weights), np.zeros(len(levels)), np.zeros(len(segments))
    evidence, most = 0.0, 0.0
    for segment, level in enumerate(levels):
        squares[segment] = (level - centre) ** 2 / (1 / (weights[segment] + 1e-9) + REGIONAL * scatter)
        evidence += max(squares[segment] - PENALTY, 0.0) * (abs(level - centre) >= LEAST_CHANGE)
        most = max(most, squares[segment])
    for block, segment in enumerate(segments):
        pattern[block] = (levels[segment] - centre) * (squares[segment] >= min(PENALTY, most))
    return pattern, evidence


@summing_kernel
def _sides(excess: NDArray, sizes: NDArray, pattern: NDArray, before: NDArray) -> tuple[NDArray, float, float]:
    """Sort the cells anew by their dose of a pattern, as two normals whose variance falls with a cell's size.

    Also returns the most that a cell has moved, and the gap between the two sides in standard deviations.
    """
    n_cells, upper, doses = len(sizes), before.copy(), np.zeros(len(sizes))
    for cell in range(n_cells):
        dose = 0.0
        for block in range(len(pattern)):
            dose += excess[cell, block] * pattern[block]
        doses[cell] = dose / sizes[cell]
    for _ in range(5):
        n_upper, high, low, above, below, squares, moved = 1e-3, 0.0, 0.0, 1e-9, 1e-9, 1e-12, 0.0
        for i in range(n_cells):
            n_upper, above, below = n_upper + upper[i], above + upper[i] * sizes[i], below + (1 - upper[i]) * sizes[i]
            high, low = high + upper[i] * sizes[i] * doses[i], low + (1 - upper[i]) * sizes[i] * doses[i]
        high, low = high / above, low / below
        for i in range(n_cells):
            squares += sizes[i] * (upper[i] * (doses[i] - high) ** 2 + (1 - upper[i]) * (doses[i] - low) ** 2)
        prior, slope = np.log(n_upper / (n_cells + 2e-3 - n_upper)), (high - low) * n_cells / squares
        for i in range(n_cells):
            upper[i] = 1 / (1 + np.exp(-prior - slope * sizes[i] * (doses[i] - (high + low) / 2)))
            moved = max(moved, abs(upper[i] - before[i]))
    return upper, moved, abs(high - low) * np.sqrt((above + below) / squares)
