"""Labelling the cells of a gene panel by a model of their counts, which is fitted to the sample.

A cell's counts are drawn from its type's profile, mixed with a little or a lot of spill-over from the sample at large.
The profiles start as the reference's. Expectation-maximisation then finds how common each type is, how well each
gene's probe works, and last how each type differs from the reference, as far as it has the cells to show that.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from census_sc._core.numeric.product import multiply, padded
from census_sc._core.numeric.rows import reduce_rows

from .features import cell_levels, gather
from .routing import normalised, softmax

FEWEST_CELLS = 30
DEEP = 200  # genes detected in a cell
TOTAL = 50  # so few that only a cell's highest genes are damped
SHARPEN, BACKGROUND = 1.2, 0.05  # a profile holds mean logarithms, and lacks the counts of probes that bind anywhere
SPILL_OVER = np.array([0.05, 0.45], np.float32)[:, None, None]
MOST_COUNTS = 150  # genes rise and fall together, so the evidence of many of them levels off
COUNT_WEIGHT, LINEAR_WEIGHT = 1.4, 0.3
ROUNDS, ROUNDS_FOR_PROBES = 10, 3
PROBE_COUNTS = 0.3  # a probe's factor leans towards 1, by this share of the mean gene's counts
TYPE_COUNTS = 3.0  # a type's level of a gene leans towards the reference's, by this many counts
ABSENT = 0.1  # a type with fewer cells than this sits out the remaining rounds
# These three calibrate the confidence, and were chosen on real cells.
SOFTENING = 0.4  # the power of a cell's odds
NAMING = 0.24  # the weight of the evidence for a group's name
STRAYS = 0.003  # the share of a sample that lands in any type for being a doublet or a fragment


class Counts(NamedTuple):
    """Cells, as a panel reads them."""

    levels: csr_array
    """Cells by the panel's genes."""
    scale: NDArray[np.float32]
    """A column: the factor from levels to counts, which go by the genes detected since the values may be normalised."""


@dataclass(frozen=True, eq=False)
class Panel:
    """What a model expects of the few genes that were measured."""

    measured: NDArray[np.bool_]
    """For each of the model's genes."""
    profiles: NDArray[np.float32]
    """Types by the panel's genes."""
    weights: NDArray[np.float32]
    """The panel's genes by types: the linear evidence, which keeps a type from drifting away from its markers."""
    intercept: NDArray[np.float32]
    is_small: bool

    def read(self, chunk: csr_array, column_gene: NDArray[np.int32]) -> Counts:
        """The cells of `chunk`, whose columns hold the model's genes `column_gene`."""
        columns = np.where(column_gene >= 0, self.measured.cumsum(dtype=np.int32)[column_gene] - 1, np.int32(-1))
        levels = cell_levels(gather(chunk, columns, len(self.weights)), TOTAL)
        detected = np.diff(levels.indptr)
        scale = detected / (1 + detected / MOST_COUNTS) / reduce_rows(levels, np.add)
        return Counts(levels, scale.astype(np.float32)[:, None])

    def suits(self, cells: Counts) -> bool:
        """Whether to fit a mixture. On deep cells of a large panel, the linear evidence does better."""
        detected = np.diff(cells.levels.indptr)
        return bool(np.count_nonzero(detected) >= FEWEST_CELLS and (self.is_small or np.median(detected) < DEEP))


class Mixture(NamedTuple):
    """A panel's model, fitted to one sample. Its arrays cover the allowed `types`."""

    types: NDArray[np.intp]
    weights: NDArray[np.float32]
    """See `_weights`."""
    offsets: NDArray[np.float32]
    doubts: NDArray[np.float32]
    """Types by types: the least odds of the second, for a cell that is given the first."""

    def logits(self, cells: Counts) -> NDArray[np.float32]:
        """Cells by `types`: calibrated log odds against the best one."""
        shares = _memberships(cells, self.weights, self.offsets).sum(axis=1)
        odds = (shares / shares.max(axis=1, keepdims=True)) ** np.float32(SOFTENING)
        return np.log(np.maximum(odds, self.doubts[shares.argmax(axis=1)]))


def _weights(linear: NDArray[np.float32], mixes: NDArray[np.float32]) -> NDArray[np.float32]:
    """Genes by columns: a block of types for the linear evidence, and one of log shares for each spill-over."""
    return padded(np.hstack([LINEAR_WEIGHT * linear, *(COUNT_WEIGHT * np.log(mixes)).transpose(0, 2, 1)]))


def _memberships(cells: Counts, weights: NDArray[np.float32], offsets: NDArray[np.float32]) -> NDArray[np.float32]:
    """Cells by spill-overs by types: probabilities."""
    shape = len(cells.scale), 1 + len(SPILL_OVER), len(offsets)
    blocks = multiply(cells.levels, weights)[:, : shape[1] * shape[2]].reshape(shape)
    logits = blocks[:, 1:] * cells.scale[:, :, None] + (blocks[:, :1] + offsets)
    return softmax(logits.reshape(shape[0], -1)).reshape(logits.shape)


def _mixes(profiles: NDArray[np.float32], spilled: NDArray[np.float32]) -> NDArray[np.float32]:
    """Spill-overs by types by genes: the share of a cell's counts."""
    return (1 - SPILL_OVER) * profiles + SPILL_OVER * spilled


def _doubts(pooled: NDArray, sizes: NDArray, mixes: NDArray, priors: NDArray) -> NDArray[np.float32]:
    """`Mixture.doubts`, from each type's summed counts and the reference's `mixes`.

    However clearly a cell belongs to its group, only the reference can name that group, and its errors do not average
    out over the cells. So types that the panel cannot tell apart stay in doubt, whatever their sizes.
    """
    cells = pooled / (sizes[:, None] + np.float32(1e-9))
    fits = NAMING * np.sqrt(cells.sum(axis=1, keepdims=True)) * (cells @ np.log(mixes).transpose(0, 2, 1)).max(axis=0)
    fits += priors
    strays = STRAYS * sizes.sum() / (sizes[:, None] + 1) / len(sizes)
    return np.minimum(np.exp(np.minimum(fits - fits.diagonal()[:, None], 0)) + strays, 0.99).astype(np.float32)


def fit_mixture(
    panel: Panel, cells: Counts, start: NDArray[np.float32], priors: NDArray[np.float32], allowed: NDArray[np.bool_]
) -> Mixture:
    """`start` holds each cell's own probabilities of all types, and `priors` are the types' log priors."""
    types = np.flatnonzero(allowed)
    linear, priors = panel.weights[:, types], priors[types]
    reference = panel.profiles[types] ** np.float32(SHARPEN) + np.float32(1e-12)
    reference = normalised(normalised(reference) + np.float32(BACKGROUND / reference.shape[1]))
    by_gene = csr_array(cells.levels.T)

    def pool(shares: NDArray[np.float32]) -> NDArray[np.float32]:
        return multiply(by_gene, padded(shares * cells.scale))[:, : shares.shape[1]].T

    shares = normalised(start[:, types] ** 2 + np.float32(1e-30)) * (cells.scale > 0)
    sizes, pooled = shares.sum(axis=0), pool(shares)
    spilled = normalised(pooled.sum(axis=0, keepdims=True) + np.float32(1e-3))
    own, expected = pooled, _mixes(reference, spilled).mean(axis=0)
    for done in range(ROUNDS):
        totals, seen = own.sum(axis=1, keepdims=True), own.sum(axis=0)
        probes = (seen + PROBE_COUNTS * seen.mean()) / (totals.T @ expected + PROBE_COUNTS * seen.mean())
        profiles = rescaled = normalised(reference * probes)
        if done >= ROUNDS_FOR_PROBES:
            profiles = normalised(rescaled * (own + TYPE_COUNTS) / (totals * rescaled + TYPE_COUNTS))
        offsets = LINEAR_WEIGHT * panel.intercept[types] + priors + np.log1p(sizes)
        present = np.flatnonzero(sizes >= min(ABSENT, sizes.max()))
        mixes = _mixes(profiles[present], spilled)
        shares = _memberships(cells, _weights(linear[:, present], mixes), offsets[present])
        shares *= cells.scale[:, :, None] > 0
        counts = pool(shares.reshape(len(shares), -1)).reshape(mixes.shape)
        sizes, own, pooled = np.zeros_like(sizes), np.zeros_like(own), np.zeros_like(own)
        sizes[present], pooled[present] = shares.sum(axis=(0, 1)), counts.sum(axis=0)
        own[present] = (counts * (1 - SPILL_OVER) / mixes).sum(axis=0) * profiles[present]
        expected = rescaled / probes
    doubts = _doubts(pooled, sizes, _mixes(rescaled, spilled), priors)
    return Mixture(types, _weights(linear, _mixes(profiles, spilled)), offsets, doubts)
