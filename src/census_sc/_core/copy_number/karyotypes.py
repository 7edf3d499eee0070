"""Splitting groups whose cells differ in copy number and in little else, as an early tumour and its normal type do."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from census_sc._core.numeric.jit import kernel
from census_sc._core.numeric.rows import weighted_sums

from .baseline import Baseline
from .dosage import CHROMOSOMES, FLAT_UP_TO, PLACES, Aneuploidy, block_of
from .groups import Placed

STRETCH = 25  # blocks, or about a chromosome arm
LEAST_EXCESS = 0.5  # of the variance along a karyotype, over that in any other direction
STANDARD_ERRORS = 3  # which chance seldom passes
MOST_SHARED = 0.5  # beyond this the two parts are one tumour, in cells of different depth or subclones

_N_STRETCHES = CHROMOSOMES * PLACES // STRETCH


@dataclass(frozen=True, eq=False)
class Splits:
    """A cell leaves its group for `upper` if its stretches, weighted by the group's `pattern`, pass the `threshold`."""

    stretch: np.ndarray
    """Of each gene."""
    pattern: np.ndarray
    threshold: np.ndarray

    @property
    def upper(self) -> np.ndarray:
        """For each group that is split, the number of its new part."""
        return len(self.threshold) - 1 + np.cumsum(np.isfinite(self.threshold))

    def apply(self, counts: csr_array, placed: Placed) -> Placed:
        """The cells' places after the splits."""
        if not (n_splits := np.isfinite(self.threshold).sum()):
            return placed
        groups, chances = placed.groups.copy(), np.pad(placed.chances, ((0, 0), (0, n_splits)))
        cells = np.flatnonzero(np.isfinite(self.threshold[groups]))
        dosage = (_stretch_shares(counts, cells, self.stretch) * self.pattern[groups[cells]]).sum(axis=1)
        cells = cells[dosage > self.threshold[groups[cells]]]
        groups[cells], split = self.upper[groups[cells]], np.flatnonzero(np.isfinite(self.threshold))
        # A cell that has the gains and losses would be in the upper part of any neighbouring group too.
        chances[cells, -n_splits:], chances[cells[:, None], split] = chances[cells[:, None], split], 0
        return Placed(groups, chances)

    def confirmed(self, signal: Aneuploidy) -> Self:
        """Only the splits whose lower part lacks most of the upper's pattern. The `signal` has the lower ones first."""
        split, threshold = np.flatnonzero(np.isfinite(self.threshold)), self.threshold.copy()
        shared = np.pad(signal.covariance.diagonal(len(split)), (len(split), 0))
        threshold[split[~_stands_out(signal, shared)[len(split) :]]] = np.inf
        return replace(self, threshold=threshold)


def stretch_of(baseline: Baseline, usable: np.ndarray) -> np.ndarray:
    """The number of each gene's stretch. Those not `usable` get the last, which lies beyond its chromosome's end."""
    return np.where(usable, block_of(baseline) // STRETCH, _N_STRETCHES - 1)


def find_splits(counts: csr_array, groups: np.ndarray, stretch: np.ndarray, signal: Aneuploidy) -> Splits:
    """Split each group whose cells vary too much along the gains and losses that it has a share in.

    The direction comes from the groups' means and the test from the cells' differences, which are independent of
    those. So noise alone is not sorted into a false karyotype.
    """
    sizes, detected = np.bincount(groups), np.diff(counts.indptr)
    likeness = np.maximum(signal.covariance, 0) * np.maximum(signal.variance - signal.error, 0)
    pattern = (likeness * sizes) @ _stretch_levels(signal)
    threshold = np.full(len(sizes), np.inf)
    for group in np.flatnonzero(pattern.any(axis=1)):
        cells = np.flatnonzero((groups == group) & (detected > 0))
        if len(cells) < 2:
            continue
        own, weights = _stretch_shares(counts, cells, stretch), detected[cells].astype(float)
        usual = weights @ own / weights.sum()
        pattern[group] -= usual @ pattern[group]
        departures = own - usual
        along, anywhere = weights @ (departures @ pattern[group]) ** 2, weights @ departures**2 @ pattern[group] ** 2
        if along > anywhere * (1 + max(LEAST_EXCESS, STANDARD_ERRORS * np.sqrt(2 / len(own)))):
            threshold[group] = _best_cut(own @ pattern[group], weights)
    return Splits(stretch, pattern, threshold)


@dataclass(frozen=True, eq=False)
class Strays:
    """Finds the cells that lack their group's gains and losses, as a few normal cells among a tumour's do."""

    stretch: np.ndarray
    pattern: np.ndarray
    """Groups by stretches, scaled so that a cell with none of the pattern lies 1 below the group's `usual` dose."""
    usual: np.ndarray
    noise: np.ndarray
    """The variance of a cell's dose, times the number of genes that it shows; 0 for a group that is not searched."""

    @classmethod
    def of(
        cls, counts: csr_array, groups: np.ndarray, stretch: np.ndarray, signal: Aneuploidy, wanted: np.ndarray
    ) -> Self:
        """For those of the `wanted` groups that have clear gains or losses."""
        pattern, (usual, noise), detected = _stretch_levels(signal), np.zeros((2, len(wanted))), np.diff(counts.indptr)
        for group in np.flatnonzero(wanted & _stands_out(signal, 0)):
            cells, own = np.flatnonzero(groups == group), pattern[group]
            shares, weights = _stretch_shares(counts, cells, stretch), detected[cells]
            mean = weights @ shares / weights.sum()
            own -= mean @ own
            own /= min(mean @ own**2, signal.variance[group])  # the first includes noise, which no cell would lack
            usual[group], noise[group] = mean @ own, weights @ (shares - mean) ** 2 @ own**2 / len(cells)
        return cls(stretch, pattern, usual, noise)

    def among(self, counts: csr_array, groups: np.ndarray) -> np.ndarray:
        """The positions of the cells that lack most of the pattern, and more of it than noise would explain."""
        cells = np.flatnonzero(self.noise[groups])
        own, detected = groups[cells], np.diff(counts.indptr)[cells]
        missing = self.usual[own] - (_stretch_shares(counts, cells, self.stretch) * self.pattern[own]).sum(axis=1)
        error = np.sqrt(self.noise[own] / detected.clip(1))
        return cells[missing > np.maximum(MOST_SHARED + error, STANDARD_ERRORS * error)]


def set_apart(placed: Placed, parts: np.ndarray, signal: Aneuploidy) -> Placed:
    """A group of its own for each part of a group whose `signal` shows gains or losses that the other parts lack."""
    sizes, group = np.bincount(parts), placed.groups[np.unique(parts, return_index=True)[1]]
    rest = (group == group[:, None]) * sizes - np.diag(sizes)
    shared = (rest * signal.covariance).sum(axis=1) / rest.sum(axis=1).clip(1)
    odd = rest.any(axis=1) & beyond_chance(signal) & _stands_out(signal, shared)
    return placed.regrouped(np.flatnonzero(odd[parts]), parts[odd[parts]])


def misfits(counts: csr_array, groups: np.ndarray, stretch: np.ndarray) -> np.ndarray:
    """For each cell, the chi-square of its stretches against those of the rest of its group."""
    shares, detected = _stretch_shares(counts, np.arange(len(groups)), stretch), np.diff(counts.indptr)
    totals = np.bincount(groups, detected)[groups]
    usual = weighted_sums(shares, detected, groups, groups.max() + 1)[groups] / totals[:, None].clip(1)
    return ((shares - usual) ** 2 / (usual + 1e-4)).sum(axis=1) * detected * totals / (totals - detected).clip(1)


def beyond_chance(signal: Aneuploidy) -> np.ndarray:
    """Which parts are aneuploid, even if they were picked for being odd."""
    return signal.variance > FLAT_UP_TO + STANDARD_ERRORS * signal.error


def _stands_out(signal: Aneuploidy, shared: np.ndarray | float) -> np.ndarray:
    """Which parts have clear gains or losses that the cells beside them, with this `shared` covariance, mostly lack."""
    return (signal.variance > STANDARD_ERRORS * signal.error) & (shared < MOST_SHARED * signal.variance)


def _stretch_levels(signal: Aneuploidy) -> np.ndarray:
    """Groups by stretches: the log copy number."""
    weights = signal.blocks.weights.reshape(-1, _N_STRETCHES, STRETCH)
    return (weights * signal.blocks.values.reshape(weights.shape)).sum(axis=2) / (weights.sum(axis=2) + 10)


def _stretch_shares(counts: csr_array, cells: np.ndarray, stretch: np.ndarray) -> np.ndarray:
    """The `cells` by stretches: the share of the square roots of the counts, in which no gene dominates."""
    sums = np.zeros((len(cells), _N_STRETCHES))
    _add_roots(counts.indptr, counts.indices, counts.data, cells, stretch, sums)
    return sums / (sums.sum(axis=1, keepdims=True) + 1e-30)


@kernel
def _add_roots(
    indptr: np.ndarray, genes: np.ndarray, data: np.ndarray, cells: np.ndarray, stretch: np.ndarray, sums: np.ndarray
) -> None:
    for row, cell in enumerate(cells):
        for j in range(indptr[cell], indptr[cell + 1]):
            sums[row, np.uint32(stretch[np.uint32(genes[j])])] += np.sqrt(data[j])


def _best_cut(values: np.ndarray, weights: np.ndarray) -> float:
    """The cut that leaves the least weighted variance within the two parts; infinite if equal values allow none."""
    order = np.argsort(values)
    values, weights = values[order], weights[order]
    below = np.cumsum(weights)[:-1]
    between = np.cumsum(weights * (values - np.average(values, weights=weights)))[:-1] ** 2 / (
        below * (weights.sum() - below)
    )
    cut = between.argmax()
    return values[cut : cut + 2].mean() if values[cut + 1] - values[cut] > 1e-9 * np.ptp(values) else np.inf
