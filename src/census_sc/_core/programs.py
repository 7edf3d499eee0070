"""Gene programs, measured against control genes of the same mean expression.

Values are logs of counts per 10,000. A shallow cell misses a program's genes and their controls alike, so the ratio of
the two does not follow depth, as their difference would.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import gammainc

from .numeric.product import multiply, padded
from .numeric.rows import with_values

CONTROLS_PER_GENE = 100
RESTING_SHARE = 1 / 3  # of comparable cells, those in which a program is lowest are taken to be without it
LEAST_FOLD = 2.0
CHANCE = 0.001
STRAY_GENES = 0.5  # of a program that is off, so many genes are still seen in a cell, from ambient RNA
TINY = 1e-9


def control_weights(members: NDArray[np.bool_], means: NDArray[np.float64]) -> NDArray[np.float32]:
    """Genes by programs: weights of other genes, whose sum in an average cell equals that of the program's genes.

    Each gene stands for the genes next to it in the ranking by mean. All of those count, so no choice is random.
    """
    weights, order = np.zeros(members.shape, np.float32), np.argsort(means, kind="stable")
    order = order[means[order] > 0]
    for program, is_member in enumerate(members.T):
        others, own = order[~is_member[order]], means[is_member]
        width = min(CONTROLS_PER_GENE, len(others))
        starts = (np.searchsorted(means[others], own) - width // 2).clip(0, len(others) - width)
        running = np.append(0, means[others].cumsum())
        shares = own / (running[starts + width] - running[starts] + TINY)
        steps = np.bincount(np.append(starts, starts + width), np.append(shares, -shares), len(others) + 1)
        weights[others, program] = steps.cumsum()[:-1].clip(min=0)
    return weights


def _sums(cells: csr_array, weights: NDArray) -> NDArray[np.float32]:
    return multiply(cells, padded(weights))[:, : weights.shape[1]]


@dataclass(frozen=True, eq=False)
class ProgramScorer:
    """Gives scores that can be compared among all the cells of a data set."""

    weights: NDArray[np.float32]
    """Genes by each program's members, then by each one's controls."""
    levels: NDArray[np.float32]
    """The mean of each program's genes in an average cell."""
    floors: NDArray[np.float32]
    """Added to the controls' sum, so that a cell with next to no genes gets a score near 0."""

    @classmethod
    def fit(cls, members: NDArray[np.bool_], means: NDArray[np.float64]) -> Self:
        """From genes by programs, and each gene's mean."""
        totals = (means @ members).astype(np.float32)
        weights = padded(np.hstack([members, control_weights(members, means)]))
        return cls(weights, totals / members.sum(axis=0, dtype=np.float32).clip(min=1), 0.05 * totals + TINY)

    def scores(self, cells: csr_array) -> NDArray[np.float32]:
        """Cells by programs: how far the genes' mean exceeds that of their controls, in a cell of average depth."""
        own, controls = np.hsplit(multiply(cells, self.weights)[:, : 2 * len(self.levels)], 2)
        return self.levels * (own - controls) / (controls + self.floors)


@dataclass(frozen=True, eq=False)
class StateTest:
    """Tells in which cells of one kind a program stands out from the resting cells of that kind."""

    members: NDArray[np.float32]
    resting: NDArray[np.float32]
    """Genes by programs: weights of control genes, whose sum is what the program's genes would add up to at rest."""
    n_programs: int

    @classmethod
    def fit(cls, members: NDArray[np.bool_], cells: csr_array) -> Self:
        """From genes by programs, and a sample of the cells.

        The cells that are lowest in one half of a program's genes give the resting level of the other half. Picking
        and measuring them on the same genes would take low noise for rest.
        """
        means = np.bincount(cells.indices, cells.data, cells.shape[1]) / cells.shape[0]
        weights = control_weights(members, means)
        order, first = np.argsort(means, kind="stable"), np.zeros_like(members)
        first[order] = members[order] & (members[order].cumsum(axis=0) % 2 == 0)
        controls, halves = _sums(cells, weights), [_sums(cells, half) for half in (first, members & ~first)]
        shares = np.zeros(members.shape[1])
        for picking, measured in (halves, halves[::-1]):
            ratios = picking / (controls + TINY)
            is_low = ratios <= np.quantile(ratios, RESTING_SHARE, axis=0)
            shares += (measured * is_low).sum(axis=0) / ((controls * is_low).sum(axis=0) + TINY)
        return cls(padded(members), padded(weights * shares), members.shape[1])

    def stands_out(self, cells: csr_array) -> NDArray[np.bool_]:
        """Cells by programs. The genes that carry the sum are counted, so that one high gene cannot make a state."""
        own, resting = (multiply(cells, part)[:, : self.n_programs] for part in (self.members, self.resting))
        found = own > LEAST_FOLD * resting
        squares = multiply(with_values(cells, cells.data**2), self.members)[:, : self.n_programs][found]
        n_genes = own[found] ** 2 / squares
        expected = n_genes * resting[found] / own[found] + STRAY_GENES
        found[found] = gammainc(n_genes, expected) < CHANCE  # the Poisson probability of so many genes or more
        return found
