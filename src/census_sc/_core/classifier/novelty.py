"""How unlike every known type a cell is."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

HALF_NOVEL = 3.0  # the standard deviations at which novelty is 0.5
MOST_SHARED = 2.5  # the most shortfall that is put down to the platform, so a sample of unknown cells stays novel
FEW_CELLS = 20


class Resemblance(NamedTuple):
    """How well each cell fits its best type."""

    best: NDArray[np.intp]
    measures: NDArray[np.float32]
    """Cells by 2: the log cosine with that type's profile, and how far the top linear logit stands above the mean."""
    log_detected: NDArray[np.float32]
    """The log of the cell's number of model genes, scaled up for those that were not measured."""


@dataclass(frozen=True, eq=False)
class Typical:
    """The two measures of `Resemblance` in cells of known types, given their type and depth."""

    level: NDArray[np.float32]
    """Types by 2."""
    slope: NDArray[np.float32]
    spread: NDArray[np.float32]

    def __post_init__(self) -> None:
        if (self.level.shape[1:], self.slope.shape, self.spread.shape) != ((2,),) * 3:
            raise ValueError("The arrays of the novelty score differ in size.")
        if not all(np.isfinite(array).all() for array in vars(self).values()) or (self.spread <= 0).any():
            raise ValueError("A value of the novelty score is out of range.")

    @classmethod
    def of(cls, cells: Resemblance, n_types: int) -> Self:
        """Regress the measures on depth, with a level for each type that leans towards the common one."""
        centre = cells.log_detected.mean()
        design = np.column_stack([np.ones(len(cells.best)), cells.log_detected - centre, np.eye(n_types)[cells.best]])
        ridge = np.diag([1e-6, 1e-2] + [0.5] * n_types)
        solution = np.linalg.solve(design.T @ design + ridge, design.T @ cells.measures)
        spread = (cells.measures - design @ solution).std(axis=0) + np.array([0.01, 0.1])
        level = solution[0] - centre * solution[1] + solution[2:]
        return cls(*(array.astype(np.float32) for array in (level, solution[1], spread)))

    def shortfall(self, cells: Resemblance) -> NDArray[np.float32]:
        """By how many standard deviations each cell falls short of its best type, in the worse of the measures."""
        expected = self.level[cells.best] + cells.log_detected[:, None] * self.slope
        return np.maximum(*((expected - cells.measures) / self.spread).T)


def shared_shortfall(shortfall: NDArray[np.float32]) -> float:
    """What even a sample's better cells fall short by, which is down to its platform or species."""
    better = np.partition(shortfall, len(shortfall) // 4)[len(shortfall) // 4]
    return float(min(max(better, 0), MOST_SHARED)) * len(shortfall) / (len(shortfall) + FEW_CELLS)


def novelty(shortfall: NDArray[np.float32]) -> NDArray[np.float32]:
    """`Typical.shortfall` on a scale from 0 to 1 that never quite saturates."""
    excess = np.log1p(np.exp(-np.abs(shortfall))) + np.maximum(shortfall, 0)
    return (excess / (excess + HALF_NOVEL)).astype(np.float32)
