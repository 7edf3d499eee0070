"""Confidence from a cell's neighbours in its sample.

A label that the cells around it share is right far more often than an equally probable one that they do not. A cell
far from the centre of its type is often a mixture. Only the confidence changes: as a prior, neighbours would let a
common type swallow a rare relative.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from .neighbors import smallest

MOST_CELLS, NEIGHBORS = 512, 12
# Weights, fitted to real cells: of a cell's own log odds, of its neighbours', and of its remoteness.
WEIGHTS = (0.75, 1.1, -2.5)
CERTAIN = 0.999  # the odds that a cell has beyond this are left to it, so a clear cell of a rare type stays sure


class Neighborhood(NamedTuple):
    """The cells of a sample among which neighbours are sought."""

    points: NDArray[np.float32]
    types: NDArray[np.float32]
    """Their probabilities."""
    centres: NDArray[np.float32]
    spreads: NDArray[np.float32]
    """For each type, its cells' mean point and their mean `_remoteness` from it."""

    @classmethod
    def among(cls, points: NDArray[np.float32], types: NDArray[np.float32]) -> Self:
        """In a large sample, a type's share grows with the root of its size, so that a rare type has some."""
        best = types.argmax(axis=1)
        sizes = np.bincount(best)[best].astype(np.float32)
        shares = (np.arange(types.shape[1])[:, None] == best) / sizes
        centres = shares @ points
        spreads = shares @ _remoteness(points, centres[best])
        if len(points) > MOST_CELLS:
            order = np.lexsort((points[:, 0], best))  # so that the order of the cells is no matter
            edges = np.cumsum(sizes[order] ** -0.5)
            steps = (np.arange(MOST_CELLS) + 0.5) / MOST_CELLS
            rows = order[np.unique(np.searchsorted(edges, steps * edges[-1]))]
            points, types = points[rows], types[rows]
        return cls(points, types, centres, spreads)

    def weigh(self, points: NDArray[np.float32], types: NDArray[np.float32]) -> None:
        """Change, in place, the odds of each cell's best type against all others. It stays the best."""
        distances = points @ self.points.T
        near = smallest(np.subtract((self.points**2).sum(axis=1) / 2, distances, out=distances), NEIGHBORS)
        cells, best = np.arange(len(types)), types.argmax(axis=1)
        own, theirs = types[cells, best], self.types[near, best[:, None]].mean(axis=1)
        odds, agreed = logit(np.clip([own, theirs], 1 - CERTAIN, CERTAIN))
        remote = (_remoteness(points, self.centres[best]) - self.spreads[best]).clip(min=0)
        # Even odds are the least that a label falls to, or it would change.
        weighed = np.maximum(np.dot(WEIGHTS, [odds, agreed, remote]), np.minimum(odds, 0.01))
        types[cells, best] *= np.exp(weighed - odds)
        types /= types.sum(axis=1, keepdims=True)


def _remoteness(points: NDArray[np.float32], centres: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.log(((points - centres) ** 2).sum(axis=1) + np.float32(0.01))
