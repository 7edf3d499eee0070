"""The linear evidence: multinomial logistic regression on log expression."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from census_sc._core.numeric.product import padded
from census_sc._core.numeric.rows import group_sums, with_values

from .features import TOTAL
from .panel import Panel

CELLS_TO_JUDGE = 50
MISSED_SHARE = 0.2
LEAST_SPECIFIC = 0.02  # genes that seem alike in all types still get some weight
WHOLE_COVERAGE = 0.85  # from this coverage on, missing genes were probably dropped for being off, and count as off
SMALL_PANEL, LARGE_PANEL = 0.22, 0.6  # data counts as such a panel if its coverage is below this


@dataclass(frozen=True, eq=False)
class Linear:
    """Weights for `features.cell_levels`, and what each type's levels look like."""

    weights: NDArray[np.float32]
    """Genes by types."""
    intercept: NDArray[np.float32]
    profiles: NDArray[np.float32]
    """Types by genes: the mean level."""
    noise: NDArray[np.float32]
    """For each gene, the variance of its level within a type."""

    def __post_init__(self) -> None:
        shape = self.noise.shape + self.intercept.shape
        if len(shape) != 2 or self.weights.shape != shape or self.profiles.shape != shape[::-1]:
            raise ValueError("The arrays of the linear evidence differ in size.")
        if not all(np.abs(array).max(initial=0) < 1e6 for array in vars(self).values()) or (self.noise <= 0).any():
            raise ValueError("A value of the linear evidence is out of range.")

    @cached_property
    def commonest(self) -> NDArray[np.intp]:
        """Up to a twentieth of the genes: those that nearly every type expresses most."""
        floor = np.quantile(self.profiles, 0.1, axis=0, method="lower")
        return np.argsort(-floor, kind="stable")[: min(len(floor) // 20, np.count_nonzero(floor))]


def gene_scales(
    profiles: NDArray[np.float32], noise: NDArray[np.float32], *, specific: float, abundant: float
) -> NDArray[np.float32]:
    """How large each gene's weights are expected to be: the ridge penalty on them is divided by the square of this.

    It rises with the power `specific` of a gene's variance between types over that within them. It falls with the
    power `abundant` of its mean level, since a new protocol moves the abundant genes of all cells at once.
    """
    mean = profiles.mean(axis=0)
    scales = (profiles.var(axis=0) / noise + LEAST_SPECIFIC) ** specific * (mean + mean.mean() + 1e-9) ** -abundant
    return (scales / np.sqrt(np.average(scales**2, weights=noise))).astype(np.float32)


def describe_types(levels: csr_array, types: NDArray[np.intp]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """`Linear.profiles` and `Linear.noise`."""
    sizes = np.maximum(np.bincount(types), 1)[:, None]
    means = group_sums(levels, types, len(sizes)) / sizes
    noise = (group_sums(with_values(levels, levels.data**2), types, len(sizes)) / sizes - means**2).mean(axis=0)
    return means.astype(np.float32), (noise.clip(min=0) + max(noise.mean() / 10, 1e-9)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class MeasuredWeights:
    """The linear evidence for data that holds only some of the model's genes."""

    weights: NDArray[np.float32]
    intercept: NDArray[np.float32]
    profiles: NDArray[np.float32]
    """Types by genes: the mean level in such data."""
    coverage: float
    """The measured genes' share of a typical cell's squared levels."""
    panel: Panel | None = None

    @property
    def share(self) -> float:
        """The part that the model's own weights have in these."""
        return 0.5 if self.coverage < SMALL_PANEL else 1.0

    @property
    def total(self) -> float:
        """What to normalise a cell's measured genes to."""
        return TOTAL * self.coverage

    @cached_property
    def directions(self) -> NDArray[np.float32]:
        """The profiles at unit length."""
        return self.profiles / np.linalg.norm(self.profiles, axis=1, keepdims=True).clip(min=1e-12)

    @cached_property
    def expected(self) -> NDArray[np.float32]:
        """Types by types: the logits, less the intercept, of each type's mean cell."""
        return self.profiles @ self.weights[:, : len(self.intercept)]


def coverage_of(linear: Linear, measured: NDArray[np.bool_]) -> float:
    """See `MeasuredWeights.coverage`. Most of the floor of the noise is left out, or silent genes would count."""
    power = (linear.profiles**2).mean(axis=0) + linear.noise - 0.99 * linear.noise.min()
    return float(power[measured].sum() / power.sum())


def for_measured(linear: Linear, measured: NDArray[np.bool_]) -> MeasuredWeights:
    """Pass the weight of each missing gene on to the measured genes that predict it.

    Levels are taken as a mixture of the types' profiles plus independent noise. Under that model the missing genes'
    expected levels are linear in the measured ones, so the imputation folds into the weights. On a small panel, that
    has half of the say, and a likelihood of the measured genes alone has the rest.
    """
    if (coverage := coverage_of(linear, measured)) >= WHOLE_COVERAGE:
        return MeasuredWeights(padded(linear.weights), linear.intercept, linear.profiles, 1.0)
    mean, weights = linear.profiles.mean(axis=0), linear.weights
    factors = (linear.profiles - mean) / np.float32(np.sqrt(len(linear.profiles)))
    precision = factors[:, measured] / linear.noise[measured]
    spread = np.eye(len(factors)) + precision @ factors[:, measured].T
    passed_on = precision.T @ np.linalg.solve(spread, factors[:, ~measured] @ weights[~measured])
    intercept = linear.intercept + mean[~measured] @ weights[~measured] - mean[measured] @ passed_on
    length = np.float32(np.sqrt(coverage))  # of the measured levels, before they are brought to unit length
    adapted: NDArray = np.zeros_like(weights)
    adapted[measured] = (weights[measured] + passed_on) * length
    panel = Panel(measured, linear.profiles[:, measured], weights[measured], coverage < SMALL_PANEL)
    if panel.is_small:
        adapted[measured] += panel.likelihood()
        adapted, intercept = adapted / 2, intercept / 2
    profiles, intercept = linear.profiles * measured / length, intercept.astype(np.float32)
    return MeasuredWeights(padded(adapted), intercept, profiles, coverage, panel if coverage < LARGE_PANEL else None)


def zero_filled(linear: Linear, present: NDArray[np.bool_], seen: NDArray[np.bool_], n_cells: int) -> bool:
    """Whether `n_cells` cells lack so many of the commonest genes that those cannot have been measured."""
    common = linear.commonest[present[linear.commonest]]
    return n_cells >= CELLS_TO_JUDGE and int(np.sum(~seen[common])) > max(MISSED_SHARE * len(common), 5)
