"""How many molecules each barcode holds, and what a sample's depths say about its empty droplets."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from census_sc._core.numeric.jit import summing_kernel

FEWEST_COUNTS = 100  # in an unfiltered matrix, a barcode with fewer is no cell
PLATEAU_DEPTHS = (8, 2000)
CELLS_DEEPER = 5  # the typical cell is at least this many times as deep as the soup
FEW_BARCODES = 10
STEPS = 8  # bins of the histogram to each doubling of depth

_SMOOTHING = np.exp(-0.5 * (np.arange(-8, 9) / 2.5) ** 2)


class Depths(NamedTuple):
    """For each barcode, its molecules and the stored value that stands for one."""

    counts: NDArray[np.float32]
    unit: NDArray[np.float32]


def depths(chunk: csr_array, *, are_counts: bool) -> Depths:
    """Normalising scales a whole barcode, so its smallest value still stands for one count."""
    found = Depths(*np.ones((2, chunk.shape[0]), np.float32))
    _add_up(chunk.indptr, chunk.data, are_counts, *found)
    return found


@summing_kernel
def _add_up(indptr: NDArray, data: NDArray, are_counts: bool, counts: NDArray, unit: NDArray) -> None:
    for row in range(len(counts)):
        values = data[indptr[row] : indptr[row + 1]]
        total = 0.0
        for j in range(len(values)):
            total += values[j]
        if not are_counts and len(values):
            least, ones = values[0], 0
            for j in range(len(values)):
                least, ones = min(least, values[j]), ones + (values[j] == 1)
            # Counts that were corrected or shared between genes have fractions, but most are still whole.
            unit[row] = 1 if 4 * ones > len(values) else least
        counts[row] = np.rint(total / unit[row])


class Plateau(NamedTuple):
    """Many barcodes of much the same depth, with a gap between them and deeper ones: soup, or small cells."""

    depth: float
    gap: float
    """The depth above it at which the fewest molecules lie."""
    n_barcodes: int
    n_deeper: int
    n_shallower: int
    """Not counting barcodes with next to nothing, which are mostly errors of sequencing."""


class DepthCurve:
    """The barcode rank plot of one sample, as a histogram."""

    def __init__(self, counts: NDArray[np.float32]) -> None:
        self.barcodes = np.bincount((STEPS * np.log2(counts[counts >= 1])).astype(np.intp), minlength=1)
        self.depths = 2 ** ((np.arange(len(self.barcodes)) + 0.5) / STEPS)
        self.molecules = self.barcodes * self.depths

    def _median(self, weights: NDArray, start: int = 0) -> float:
        below = np.cumsum(weights[start:])
        return float(self.depths[start + np.searchsorted(below, below[-1] / 2)])

    @cached_property
    def _top(self) -> float:
        deepest = self.depths[self.barcodes[::-1].cumsum()[::-1] >= FEW_BARCODES]
        return float(deepest[-1]) if len(deepest) else self._median(self.barcodes)

    @property
    def is_mostly_shallow(self) -> bool:
        """Whether most barcodes hold far less than those with most of the molecules, as in an unfiltered matrix."""
        little = max(self._median(self.molecules) / 30, min(10, self._top / 100))
        return self._median(self.barcodes) <= min(FEWEST_COUNTS, little)

    def floor(self, *, unfiltered: bool) -> float:
        """The depth under which a barcode is empty, whatever genes it holds."""
        if unfiltered:
            return min(FEWEST_COUNTS, self._top / 20)
        return max(1, min(FEWEST_COUNTS / 5, self._median(self.barcodes) / 50))

    @cached_property
    def plateaus(self) -> list[Plateau]:
        """The peaks that could be soup, the deepest first."""
        density = np.convolve(self.molecules, _SMOOTHING)[len(_SMOOTHING) // 2 :][: len(self.molecules)]
        peaks = np.flatnonzero((density[1:-1] > density[:-2]) & (density[1:-1] >= density[2:])) + 1
        found = []
        for peak in peaks[(self.depths[peaks] >= PLATEAU_DEPTHS[0]) & (self.depths[peaks] <= PLATEAU_DEPTHS[1])][::-1]:
            above = density[peak:]
            lowest = np.minimum.accumulate(above)
            rises = np.flatnonzero((above > 1.2 * lowest) & (lowest < above[0] / 1.5))
            if not len(rises) or above[: rises[0]].max() > above[0]:
                continue
            gap = peak + int(np.flatnonzero(above[: rises[0]] == lowest[rises[0]]).mean())
            start = max(0, peak - 3 * STEPS // 2)
            shallower = self.barcodes[:start][self.depths[:start] > FEWEST_COUNTS / 5]
            sizes = int(self.barcodes[start:gap].sum()), int(self.barcodes[gap:].sum()), int(shallower.sum())
            if min(sizes[:2]) >= FEW_BARCODES and self._median(self.molecules, gap) >= CELLS_DEEPER * self.depths[peak]:
                found.append(Plateau(float(self.depths[peak]), float(self.depths[gap]), *sizes))
        return found
