"""What normal cells would express, and how far pooled cells depart from that, gene by gene.

Normal log expression is a mean plus a mixture of factors, learnt from normal profiles of many types, studies and
platforms. The factors absorb cell type, proliferation, inflammation and nuclear enrichment. No mixture of them can
imitate a gained or lost chromosome arm, which therefore stays in the residuals.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from census_sc._core.numeric.jit import kernel
from census_sc._core.numeric.rows import group_sums, reduce_rows, spread, with_values

FLOOR = 0.03  # profiles are log(counts per 10,000 + FLOOR): below it, silent genes and ambient RNA look the same
TAIL_DEGREES = 4  # of Student's t, so that a few genes switched on or off move nothing
BOUND = 3  # standard errors; beyond that a gene is plainly switched on or off, and going further says no more
LINEAR_BELOW = 3.0  # counts; a residual is linear below this and logarithmic above, which keeps it unbiased
RIDGE = 3.0  # how firmly the mixture is held to that of an average cell, which matters on small panels
# These trade time against how closely the fit converges.
ROUNDS, FITTED_GENES, CURVATURE_GENES = 3, 6000, 1000


@dataclass(frozen=True, eq=False)
class Baseline:
    """One row for each gene, in genome order.

    `variance` is that of the log expression which the factors leave unexplained. Neighbouring genes also share some
    regulation: `block_variance` is that of the gene's block (see `dosage`), and the columns of `drift` are the slow
    waves along the genome that normal cells show too, such as gene-rich against gene-poor regions.
    """

    genes: np.ndarray
    chromosome: np.ndarray
    arm: np.ndarray
    start: np.ndarray
    mean: np.ndarray
    factors: np.ndarray
    variance: np.ndarray
    block_variance: np.ndarray
    drift: np.ndarray
    merit: np.ndarray
    """How much the gene says about the factors, which are fitted to the best genes."""

    def take(self, genes: np.ndarray) -> Self:
        """The baseline of some of the genes, which keep their order."""
        rows = np.flatnonzero(genes) if genes.dtype == bool else genes
        if len(rows) == len(self.genes):
            return self
        return type(self)(*(getattr(self, field.name).take(rows, axis=0) for field in fields(self)))


@dataclass(frozen=True, eq=False)
class Residuals:
    """Groups by genes: the log ratio of observed to normal expression, with outliers damped, and its precision."""

    values: np.ndarray
    weights: np.ndarray

    def take(self, groups: np.ndarray) -> Self:
        """Those of some of the groups."""
        return type(self)(self.values[groups], self.weights[groups])

    def joined(self, other: Self) -> Self:
        """These groups, then the other's."""
        return type(self)(np.vstack([self.values, other.values]), np.vstack([self.weights, other.weights]))


class NormalFit(NamedTuple):
    """Groups of cells beside the normal expression that fits each best."""

    mixtures: np.ndarray
    residuals: Residuals
    switches: Residuals
    """The same with outliers only cut at `BOUND`. They say nothing of copy number, but much of what a cell is."""


def _units(counts: csr_array) -> np.ndarray:
    """The value of one molecule in each cell. Most detected genes have one or two, so the geometric mean is near it."""
    logs = reduce_rows(with_values(counts, np.log(counts.data)), np.add, np.float32)
    return np.exp(logs / np.maximum(np.diff(counts.indptr), 1), dtype=np.float32) / 1.3


def molecules(counts: csr_array) -> csr_array:
    """Each cell scaled to about its number of molecules, whether it holds UMIs, reads or normalised values."""
    return with_values(counts, counts.data / spread(counts, _units(counts)))


def pooler(counts: csr_array) -> Callable[[np.ndarray], np.ndarray]:
    """A function from each cell's group, or -1, to groups by genes: the summed `molecules`."""
    weights = 1 / _units(counts)
    return lambda groups: group_sums(counts, groups, groups.max() + 1, weights)


def residuals(baseline: Baseline, pooled: np.ndarray) -> Residuals:
    """How far each row of `pooled` departs from the normal expression that fits it best."""
    return fit_normal(baseline, pooled).residuals


def fit_normal(baseline: Baseline, pooled: np.ndarray, *, rough: bool = False) -> NormalFit:
    """Each row's mixture of the factors and its residuals, by robust Poisson-lognormal regression.

    In a `rough` fit all rows share one curvature, which is quicker and serves for rows of similar depth.
    """
    pooled, centre = pooled.astype(np.float32, copy=False), baseline.mean.mean()
    depth = np.maximum(_trimmed_sum(pooled), 1) / _trimmed_sum(np.exp(baseline.mean)[None]) / 1.5
    genes = best_genes(baseline.merit, FITTED_GENES)
    mixture = _mixtures(baseline.take(genes), pooled.take(genes, axis=1), depth, centre, rough=rough)
    fitted = mixture[:, 2:] @ baseline.factors.T
    fitted += baseline.mean + mixture[:, :1] + mixture[:, 1:2] * (baseline.mean - centre)
    return NormalFit(mixture[:, 2:], *_departures(pooled, fitted, depth, mixture, baseline.variance))


def best_genes(merit: np.ndarray, count: int) -> np.ndarray:
    """The positions of so many genes of most `merit`, in order."""
    return np.flatnonzero(merit >= np.sort(merit)[-count:][0])


def _mixtures(baseline: Baseline, pooled: np.ndarray, depth: np.ndarray, centre: float, *, rough: bool) -> np.ndarray:
    """Before the factors come the depth, and a stretch of the range about its `centre`, which platforms differ in."""
    mean, variance = baseline.mean, baseline.variance
    design = np.column_stack([np.ones_like(mean), mean - centre, baseline.factors])
    ridge = np.array([1e-3, 30 * RIDGE] + [RIDGE] * baseline.factors.shape[1], dtype=np.float32)
    start = 1 / (variance + 1 / (np.exp(mean) * depth.mean()))
    logs = np.log(pooled / depth + np.maximum(FLOOR, 0.5 / depth)) - mean
    weighted = design * np.sqrt(start)[:, None]
    inverse = np.linalg.inv(weighted.T @ weighted + np.diag(ridge))
    mixture = (start * logs) @ design @ inverse
    fitted, stride = mean + mixture @ design.T, -(-len(mean) // CURVATURE_GENES)
    for step in range(ROUNDS):
        found, _ = _departures(pooled, fitted, depth, mixture, variance)
        if step == 0 and not rough:
            some = design[::stride] * np.sqrt(stride * found.weights[:, ::stride, None])
            inverse = np.linalg.inv(some.transpose(0, 2, 1) @ some + np.diag(ridge))
        gradient = (found.weights * found.values) @ design - ridge * mixture
        direction = (inverse @ gradient[..., None])[..., 0]
        change = direction @ design.T
        # The curvature is only estimated, so the length of each step is set from all these genes.
        curvature = np.einsum("ij,ij->i", found.weights * change, change) + direction**2 @ ridge + 1e-9
        length = ((gradient * direction).sum(axis=1) / curvature)[:, None]
        mixture += length * direction
        fitted += length * change
    return mixture


def _departures(
    pooled: np.ndarray, fitted: np.ndarray, depth: np.ndarray, mixture: np.ndarray, variance: np.ndarray
) -> tuple[Residuals, Residuals]:
    """The residuals and the switches. In place where possible, since this is most of the work on a small sample."""
    expected = np.exp(np.clip(fitted, -12, 12))
    expected *= depth
    padded = expected + LINEAR_BELOW
    values = pooled + (FLOOR * depth * np.exp(np.clip(mixture[:, :1], -12, 12)) + LINEAR_BELOW)
    values /= padded
    np.log(values, out=values)
    _damp(values, expected, variance, padded)
    return Residuals(values, padded), Residuals(expected, padded)


@kernel
def _damp(values: np.ndarray, expected: np.ndarray, variance: np.ndarray, weights: np.ndarray) -> None:
    """Turns the `values` into the residuals, and `expected` into the switches."""
    linear, degrees, one = np.float32(LINEAR_BELOW), np.float32(TAIL_DEGREES), np.float32(1)
    for row in range(len(values)):
        own, counts, precision = values[row], expected[row], weights[row]
        for gene in range(len(own)):
            value = own[gene] * (counts[gene] + linear) / counts[gene]
            precision[gene] = weight = counts[gene] / (variance[gene] * counts[gene] + one)
            own[gene] = value * (degrees + one) / (degrees + value * value * weight)
            bound = np.float32(BOUND) / np.sqrt(weight)
            counts[gene] = min(max(value, -bound), bound)


def _trimmed_sum(values: np.ndarray) -> np.ndarray:
    """Row sums that a few dominant genes, such as insulin or haemoglobin, do not decide."""
    return np.minimum(values, 10 * values.mean(axis=1, keepdims=True)).sum(axis=1, keepdims=True)


def affinities(found: Residuals, reference: np.ndarray) -> np.ndarray:
    """Groups by groups: how much each of the other `reference` groups says about a group's platform, up to 1.

    Groups that were prepared alike have residuals that correlate, which tells nuclei from cells in a mixed sample.
    """
    scaled = found.values * np.sqrt(found.weights)
    scaled /= np.linalg.norm(scaled, axis=1, keepdims=True) + 1e-9
    affinity = np.maximum(scaled @ scaled.T, 0.01) * reference
    np.fill_diagonal(affinity, 0)
    return affinity / np.maximum(affinity.max(axis=1, keepdims=True), 1e-9)


def without_platform(found: Residuals, affinity: np.ndarray) -> Residuals:
    """Remove from each group what it shares with the reference groups.

    The share is fitted, so a reference that is small, or that was prepared in another way, counts for little.
    """
    affinity = affinity.astype(np.float32)
    shared = affinity @ (found.weights * found.values) / (affinity @ found.weights + 5)
    along = found.weights * shared
    slope = np.einsum("ij,ij->i", along, found.values) / (np.einsum("ij,ij->i", along, shared) + 1)
    return Residuals(found.values - np.clip(slope, 0, 1.2)[:, None] * shared, found.weights)
