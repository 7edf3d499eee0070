"""Labelling the cells of a gene panel by a model of their counts, which is fitted to the sample.

A cell's counts are drawn from its type's profile, mixed with a little or a lot of spill-over from the sample at large.
The profiles start as the reference's. Expectation-maximisation then finds how common each type is, how well each
gene's probe works, and last how each type differs from the reference, as far as it has the cells to show that.

A cell's "own label" is the one that it gets by itself, without the mixture.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from census_sc._core.numeric.product import multiply, padded
from census_sc._core.numeric.rows import reduce_rows, stacked

from .features import cell_levels, gather
from .routing import normalised, softmax

Table = NDArray[np.float32]

FEWEST_CELLS = 30
FEW_GENES = 1200  # a small panel of up to this many genes always gets a mixture
DEEP = 0.06  # cells that show more than this share of a large panel were probably sequenced, not imaged
TOTAL = 50  # levels are log(1 + counts per this many), which damps only a cell's highest genes
MOST_COUNTS = 150  # genes rise and fall together, so a cell is never credited with more counts than this
SHARPEN = 1.4  # a profile holds mean logarithms; raised to this power, they are roughly proportional to counts
BACKGROUND = 0.05  # the share of counts from probes that bind anywhere
SPILL_OVER = np.array([0.02, 0.4], np.float32)[:, None, None]  # the share of a cell's counts that are its neighbours'
COUNT_WEIGHT, LINEAR_WEIGHT = 1.4, 0.3  # the weights of the counts' likelihood and of the model's own logits
ALONE_WEIGHT = 7.0  # the weight of the counts' likelihood for a cell that is read without its sample
LIKENESS = 0.8  # a typical cell's cosine with its type's profile
ROUNDS, ROUNDS_FOR_PROBES = 10, 3  # in the first rounds the probes are fitted, but not yet the types' profiles
PROBE_COUNTS = 0.3  # a probe's factor leans towards 1, by this share of the mean gene's counts
TYPE_COUNTS = 3.0  # a type's level of a gene leans towards the reference's, by this many counts
ABSENT = 0.1  # a type with fewer cells than this sits out the remaining rounds
AGREEMENT = 2  # a type's prior is multiplied by this power of the share of its cells whose own label it is
# A type may take cells from others only if it is the own label of this many. Spill-over looks like the sample at large,
# so in a sorted sample any type with much spill-over fits, and the cells would scatter over types that are not there.
FEWEST_VOTES = 10

# These four calibrate the confidence. They were chosen on real cells, and `benchmarks/human_model.py` scores them.
SOFTENING = 0.4  # a cell's odds are raised to this power
NAMING = 0.19  # the weight of the evidence that a group of cells is of its type and not of a similar one
DISSENT = 3  # the odds of another type among the own labels of a group's cells are raised to this power
STRAYS = 0.003  # the share of a sample that lands in any one type for being a doublet or a fragment
NEARLY_EVEN = 0.99  # the highest odds of another type against the label, so that doubt changes no label


class Counts(NamedTuple):
    """Cells, as a panel reads them."""

    levels: csr_array
    """Cells by the panel's genes."""
    scale: Table
    """A column: the factor that turns a cell's levels into counts. The data may have been normalised, so a cell is
    credited with about one count for each gene that it shows."""

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """The cells of all `parts`."""
        return cls(stacked([part.levels for part in parts]), np.concatenate([part.scale for part in parts]))


@dataclass(frozen=True, eq=False)
class Panel:
    """What a model expects of the few genes that were measured."""

    measured: NDArray[np.bool_]
    """For each of the model's genes."""
    profiles: Table
    """Types by the panel's genes."""
    weights: Table
    """The panel's genes by types: the linear evidence, which keeps a type from drifting away from its markers."""
    is_small: bool

    @cached_property
    def intercept(self) -> Table:
        """Puts each type's border halfway to the mean type. The model's own intercept would assume all genes."""
        cells = LIKENESS * self.profiles / np.linalg.norm(self.profiles, axis=1, keepdims=True).clip(min=1e-12)
        logits = cells @ self.weights
        logits -= logits.mean(axis=1, keepdims=True)
        return -(logits.diagonal() + logits.mean(axis=0)) / 2

    @cached_property
    def rates(self) -> Table:
        """Types by the panel's genes: the share of a cell's counts."""
        rates = normalised(self.profiles ** np.float32(SHARPEN) + np.float32(1e-12))
        return normalised(rates + np.float32(BACKGROUND / rates.shape[1]))

    def likelihood(self) -> Table:
        """Genes by types: the model as linear weights, for a cell that is read without its sample."""
        blurred = normalised(self.profiles + np.float32(1e-12))  # with the probes unknown, sharp rates would mislead
        logs = np.log(_mixes(blurred, blurred.mean(axis=0)).mean(axis=0) + BACKGROUND / blurred.shape[1])
        return ALONE_WEIGHT * (logs - logs.mean(axis=0)).T

    def read(self, chunk: csr_array, column_gene: NDArray[np.int32]) -> Counts:
        """The cells of `chunk`, whose columns hold the model's genes `column_gene`."""
        columns = np.where(column_gene >= 0, self.measured.cumsum(dtype=np.int32)[column_gene] - 1, np.int32(-1))
        levels = cell_levels(gather(chunk, columns, len(self.weights)), TOTAL)
        detected = np.diff(levels.indptr)
        scale = detected / (1 + detected / MOST_COUNTS) / reduce_rows(levels, np.add)
        return Counts(levels, scale.astype(np.float32)[:, None])

    def suits(self, cells: Counts, *, is_mixed: bool) -> bool:
        """Whether to fit a mixture. Given thousands of genes, the linear evidence is better on deep or sorted cells."""
        detected, is_tiny = np.diff(cells.levels.indptr), self.is_small and len(self.weights) <= FEW_GENES
        is_shallow = bool(np.median(detected) < DEEP * len(self.weights))
        return int(np.count_nonzero(detected)) >= FEWEST_CELLS and (is_tiny or (is_mixed and is_shallow))


class Mixture(NamedTuple):
    """A panel's model, fitted to one sample. Its arrays cover the allowed `types`."""

    types: NDArray[np.intp]
    weights: Table
    """See `_weights`."""
    offsets: Table
    doubts: Table
    """Types by types: the least odds of the second, for a cell that is given the first."""
    may_take: NDArray[np.bool_]
    """For each type, whether it may be given to cells whose own label is another."""

    def logits(self, cells: Counts, own: NDArray[np.intp], within_reach: NDArray[np.bool_] | None) -> Table:
        """Cells by `types`: calibrated log odds against the label.

        `own` are the cells' own labels. A cell moves only to a type `within_reach`, a table of cells by all types.
        """
        is_open = self.may_take if within_reach is None else self.may_take & within_reach[:, self.types]
        is_open = is_open | (own[:, None] == self.types)
        shares = _memberships(cells, self.weights, self.offsets).sum(axis=1)
        rows, labels = np.arange(len(shares)), (shares * is_open).argmax(axis=1)
        odds = (shares / shares[rows, labels][:, None]) ** np.float32(SOFTENING)
        odds = np.maximum(odds, self.doubts[labels]).clip(max=NEARLY_EVEN)
        odds[rows, labels] = 1
        return np.log(odds)


class _Groups(NamedTuple):
    """Sums over each type's cells."""

    sizes: Table
    counts: Table
    """Types by genes."""
    own: Table
    """The counts that did not spill over."""
    votes: Table
    """Types by types: how many of the first type's cells have the second as their own label."""

    def log_priors(self) -> Table:
        """From the sizes. A type that grows on the cells of another is held back, or it could take them all."""
        return np.log1p(self.sizes) + AGREEMENT * np.log((self.votes.diagonal() + 2) / (self.sizes + 2))

    def doubts(self, mixes: Table, priors: Table) -> Table:
        """See `Mixture.doubts`. `mixes` are the reference's.

        A cell may clearly belong to its group while the group has the wrong name. The name comes from the reference,
        whose errors do not average out over many cells. So a group stays in doubt, however large it is, if the panel
        cannot tell its type from another, or if many of its cells have another type as their own label.
        """
        cells = self.counts / (self.sizes[:, None] + np.float32(1e-9))
        fits = (cells @ np.log(mixes).transpose(0, 2, 1)).max(axis=0)
        fits = NAMING * np.sqrt(cells.sum(axis=1, keepdims=True)) * fits + priors
        alike = np.exp(np.minimum(fits - fits.diagonal()[:, None], 0))
        dissent = (self.votes / (self.votes.diagonal()[:, None] + 1)).clip(max=1) ** DISSENT
        strays = STRAYS * self.sizes.mean() / (self.sizes[:, None] + 1)
        return np.maximum(alike, dissent) + strays


def _mixes(rates: Table, spilled: Table) -> Table:
    """Spill-overs by types by genes: the share of a cell's counts."""
    return (1 - SPILL_OVER) * rates + SPILL_OVER * spilled


def _weights(linear: Table, mixes: Table) -> Table:
    """Genes by columns: a block of types for the linear evidence, and one of log shares for each spill-over."""
    return padded(np.hstack([LINEAR_WEIGHT * linear, *(COUNT_WEIGHT * np.log(mixes)).transpose(0, 2, 1)]))


def _memberships(cells: Counts, weights: Table, offsets: Table) -> Table:
    """Cells by spill-overs by types: probabilities."""
    shape = len(cells.scale), 1 + len(SPILL_OVER), len(offsets)
    blocks = multiply(cells.levels, weights)[:, : shape[1] * shape[2]].reshape(shape)
    logits = blocks[:, 1:] * cells.scale[:, :, None] + (blocks[:, :1] + offsets)
    return softmax(logits.reshape(shape[0], -1)).reshape(logits.shape)


def fit_mixture(panel: Panel, cells: Counts, alone: Table, priors: Table, allowed: NDArray[np.bool_]) -> Mixture:
    """`alone` holds each cell's own probabilities of all types, and `priors` are the types' log priors."""
    types, by_gene, has_genes = np.flatnonzero(allowed), csr_array(cells.levels.T), cells.scale > 0
    linear, reference, priors, alone = panel.weights[:, types], panel.rates[types], priors[types], alone[:, types]
    same = np.eye(len(types), dtype=np.float32)

    def pool(shares: Table) -> Table:
        return multiply(by_gene, padded(shares * cells.scale))[:, : shares.shape[1]].T

    shares, ballots = normalised(alone**2 + np.float32(1e-30)) * has_genes, same[alone.argmax(axis=1)]
    groups = _Groups(shares.sum(axis=0), counts := pool(shares), counts, shares.T @ ballots)
    spilled = normalised(counts.sum(axis=0, keepdims=True) + np.float32(1e-3))
    expected = _mixes(reference, spilled).mean(axis=0)
    for done in range(ROUNDS):
        # Fit the probes, the profiles and the priors to the groups.
        totals, seen = groups.own.sum(axis=1, keepdims=True), groups.own.sum(axis=0)
        probes = (seen + PROBE_COUNTS * seen.mean()) / (totals.T @ expected + PROBE_COUNTS * seen.mean())
        rates = rescaled = normalised(reference * probes)
        if done >= ROUNDS_FOR_PROBES:
            rates = normalised(rescaled * (groups.own + TYPE_COUNTS) / (totals * rescaled + TYPE_COUNTS))
        offsets, expected = LINEAR_WEIGHT * panel.intercept[types] + priors + groups.log_priors(), rescaled / probes
        # Share the cells out anew.
        present = groups.sizes >= min(ABSENT, groups.sizes.max())
        mixes = _mixes(rates[present], spilled)
        shares = _memberships(cells, _weights(linear[:, present], mixes), offsets[present]) * has_genes[:, :, None]
        counts, shares = pool(shares.reshape(len(shares), -1)).reshape(mixes.shape), shares.sum(axis=1)
        own = (counts * (1 - SPILL_OVER) / mixes).sum(axis=0) * rates[present]
        found = shares.sum(axis=0), counts.sum(axis=0), own, shares.T @ ballots
        groups = _Groups._make(same[:, present] @ sums for sums in found)
    doubts = groups.doubts(_mixes(rescaled, spilled), priors)
    may_take = has_genes[:, 0] @ ballots >= FEWEST_VOTES
    return Mixture(types, _weights(linear, _mixes(rates, spilled)), offsets, doubts, may_take)
