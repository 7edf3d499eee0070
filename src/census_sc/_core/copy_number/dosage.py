"""Copy-number signal in residual expression.

Regulation moves genes one by one, or in tight clusters; a gain or loss moves all the genes of a long stretch. So the
covariance between residuals of distant genes on one chromosome estimates the variance of log copy number, whatever
else sets the cells apart, and the scatter between neighbouring stretches gives its standard error.
"""

from dataclasses import dataclass

import numpy as np

from census_sc._core.numeric.jit import kernel

from .baseline import Baseline, Residuals

BLOCK = 2_000_000  # bases; genes of one block or of two adjacent ones may share regulation, and are never paired
SEGMENT = 40_000_000  # bases; the typical length of a gain or loss
FLAT_UP_TO = 0.005  # variance of log copy number; platforms alone have given 0.004, and most tumours pass 0.01
CHROMOSOMES, PLACES = 22, 250_000_000 // BLOCK  # every chromosome gets as many blocks as the longest has

_APART = np.abs(np.subtract.outer(np.arange(PLACES), np.arange(PLACES)))
_CLOSENESS = ((_APART > 1) * np.exp(-_APART * BLOCK / SEGMENT)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Aneuploidy:
    """For each group, the variance of its log copy number and the standard error; and the covariance of each pair."""

    variance: np.ndarray
    error: np.ndarray
    covariance: np.ndarray
    blocks: Residuals
    """Groups by blocks: the mean residual, less the drift that normal cells show, and its precision."""


def block_of(baseline: Baseline) -> np.ndarray:
    """The number of each gene's block."""
    return (baseline.chromosome.astype(np.intp) - 1) * PLACES + baseline.start // BLOCK


def block_levels(baseline: Baseline, found: Residuals, own: np.ndarray | None = None) -> Residuals:
    """Groups by all blocks: the mean residual less the drift, and a precision that allows for shared regulation.

    `own` is one more wave for each group, of which it loses as much as it shows.
    """
    block = block_of(baseline)
    first = np.flatnonzero(np.diff(block, prepend=-1))
    levels, weights = np.zeros((2, len(found.values), len(first)), np.float32)
    _block_means(found.values, found.weights, np.append(first, len(block)), levels, weights)
    weights /= 1 + weights * baseline.block_variance[first]
    waves = np.array([np.ones(len(first), np.float32), *baseline.drift[first].T])
    weighted = weights[:, None] * waves
    shares = np.linalg.solve(weighted @ waves.T + np.eye(len(waves)), weighted @ levels[..., None])
    levels -= shares[..., 0].astype(np.float32) @ waves
    if own is not None:
        own = own[:, block[first]]
        along = weights * own
        levels -= np.maximum((along * levels).sum(axis=1) / ((along * own).sum(axis=1) + 1e-9), 0)[:, None] * own
    result = Residuals(*np.zeros((2, len(weights), CHROMOSOMES * PLACES), np.float32))
    result.values[:, block[first]], result.weights[:, block[first]] = levels, weights
    return result


@kernel
def _block_means(
    values: np.ndarray, weights: np.ndarray, edges: np.ndarray, means: np.ndarray, sums: np.ndarray
) -> None:
    for row in range(len(values)):
        for block in range(len(edges) - 1):
            total, weight = np.float32(0), np.float32(1e-9)
            for gene in range(np.uint64(edges[block]), np.uint64(edges[block + 1])):
                total += weights[row, gene] * values[row, gene]
                weight += weights[row, gene]
            means[row, block], sums[row, block] = total / weight, weight


def smoothed(blocks: np.ndarray, *, squared: bool = False) -> np.ndarray:
    """For each block, the sum over the distant blocks of its chromosome, weighted by closeness or its square."""
    return (blocks.reshape(-1, PLACES) @ (_CLOSENESS * _CLOSENESS if squared else _CLOSENESS)).reshape(blocks.shape)


def aneuploidy(baseline: Baseline, found: Residuals, own: np.ndarray | None = None) -> Aneuploidy:
    """Measure each group's gains and losses, beyond the wave that is its type's `own`."""
    blocks = block_levels(baseline, found, own)
    weighted = blocks.weights * blocks.values
    pairs = smoothed(blocks.weights, squared=True) @ blocks.weights.T + 1e-9
    covariance = smoothed(weighted) @ weighted.T / pairs
    # Neighbouring blocks have the same copy number, so their differences show how noisy this group really is.
    both = blocks.weights[:, 1:] * blocks.weights[:, :-1] / (blocks.weights[:, 1:] + blocks.weights[:, :-1] + 1e-9)
    scatter = ((both * np.diff(blocks.values) ** 2).sum(axis=1) + 10) / (np.sign(both).sum(axis=1) + 10)
    error = scatter * np.sqrt(2 / np.diag(pairs))
    return Aneuploidy(
        np.diag(covariance), error, covariance, Residuals(blocks.values, blocks.weights / scatter[:, None])
    )


def amplitude(variance: np.ndarray) -> np.ndarray:
    """A variance of log copy number as the standard deviation of log2 copy number."""
    return np.sqrt(np.maximum(variance, 0)) / np.log(2)
