"""Confidence from a cell's neighbours in its sample.

A label that the cells around it share is right far more often than an equally probable one that they do not. Only the
confidence changes: as a prior, neighbours would let a common type swallow a rare relative.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from .neighbors import smallest

MOST_WITNESSES, NEIGHBORS = 512, 12
# The weights of a cell's own log odds and of its neighbours'. They were fitted to real cells.
OWN, THEIRS = 0.6, 0.85
CERTAIN = 0.999


class Witnesses(NamedTuple):
    """Some cells that stand for a sample."""

    points: NDArray[np.float32]
    types: NDArray[np.float32]
    """Their probabilities."""

    @classmethod
    def among(cls, points: NDArray[np.float32], types: NDArray[np.float32]) -> Self:
        """A type's share of them grows with the root of its size, so that a rare type's cells still have neighbours."""
        if len(points) <= MOST_WITNESSES:
            return cls(points, types)
        best = types.argmax(axis=1)
        order = np.lexsort((points[:, 0], best))  # so that the order of the cells is no matter
        edges = np.cumsum(np.bincount(best)[best[order]] ** -0.5)
        rows = order[np.unique(np.searchsorted(edges, (np.arange(MOST_WITNESSES) + 0.5) / MOST_WITNESSES * edges[-1]))]
        return cls(points[rows], types[rows])

    def weigh(self, points: NDArray[np.float32], types: NDArray[np.float32]) -> None:
        """Change, in place, the odds of each cell's best type against all others. It stays the best."""
        distances = points @ self.points.T
        near = smallest(np.subtract((self.points**2).sum(axis=1) / 2, distances, out=distances), NEIGHBORS)
        best = np.arange(len(types)), types.argmax(axis=1)
        own, theirs = types[best], self.types[near, best[1][:, None]].mean(axis=1)
        odds, agreed = logit(np.clip([own, theirs], 1 - CERTAIN, CERTAIN))
        # Even odds are the least that a label falls to, or it would change.
        types[best] *= np.exp(np.maximum(OWN * odds + THEIRS * agreed, np.minimum(odds, 0.01)) - odds)
        types /= types.sum(axis=1, keepdims=True)
