"""How densely some weighted points lie around others."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from census_sc._core.numeric import parallel
from census_sc._core.numeric.jit import kernel

CACHED_VALUES = 2**17


class Landmarks:
    """Weighted points."""

    def __init__(self, points: NDArray[np.float32], weights: NDArray | None = None) -> None:
        self.points, self.weights = points, np.ones(len(points), np.float32) if weights is None else weights
        self._squares = np.einsum("ij,ij->i", points, points)
        self._terms = np.vstack([-2 * points.T, np.ones_like(self._squares), self._squares])

    @staticmethod
    def _extended(points: NDArray[np.float32]) -> NDArray[np.float32]:
        """With two more columns, one product with `_terms` gives 1 + the squared distances."""
        squares = np.einsum("ij,ij->i", points, points)
        return np.column_stack([points, 1 + squares, np.ones_like(squares)])

    def nearness(self, points: NDArray[np.float32]) -> NDArray[np.float32]:
        """Points by landmarks. It falls off slowly with the distance, so that no one landmark decides."""
        return _fall_off(self._extended(points) @ self._terms)

    def density(self, points: NDArray[np.float32], weights: NDArray[np.float32]) -> NDArray[np.float32]:
        """`nearness(points) @ weights`, for a few points at a time."""
        extended, blocks = self._extended(points), parallel.blocks(len(points), CACHED_VALUES // len(self.points))
        return np.concatenate([_fall_off(extended[block] @ self._terms) @ weights for block in blocks])

    def few(self, part: float) -> Self:
        """The first of them, with the weight of all."""
        n_left = max(1, int(part * len(self.points)))
        return type(self)(self.points[:n_left], self.weights[:n_left] / self.weights[:n_left].sum())


@kernel
def _fall_off(distances: NDArray) -> NDArray:
    for row in range(distances.shape[0]):
        for column in range(distances.shape[1]):
            inverse = np.float32(1) / max(distances[row, column], np.float32(1))  # rounding can leave it under 1
            distances[row, column] = (inverse * inverse) * (inverse * inverse) * inverse
    return distances
