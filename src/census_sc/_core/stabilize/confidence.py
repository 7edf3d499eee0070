"""Confidence from a cell's neighbours in its sample.

A label that the cells around it share is right far more often than an equally probable one that they do not. Two signs
say that a label may come from RNA that is not the cell's own: the type's logit is raised throughout the sample, or the
cell lies part of the way towards another type. Only the confidence changes. If neighbours could change labels, a
common type would swallow a rare relative.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from .clouds import members
from .neighbors import smallest

MOST_CELLS, NEIGHBORS = 512, 12
# The weights, fitted to real cells, of a cell's own log odds, of its neighbours' log odds, of its lean towards another
# type, and of its type's shift.
WEIGHTS = (1.2, 1.5, -20, -2.5)
CERTAIN = 0.999  # probabilities are cut off here before they are weighed, and a cell keeps any odds beyond that


class Neighborhood(NamedTuple):
    """The cells of a sample among which neighbours are sought."""

    points: NDArray[np.float32]
    types: NDArray[np.float32]
    """Their probabilities."""
    centres: NDArray[np.float32]
    """Types by dimensions: the mean point of each type's cells, or 0 if it has none."""

    @classmethod
    def among(cls, points: NDArray[np.float32], types: NDArray[np.float32]) -> Self:
        """Keep `MOST_CELLS` at most. A type's share of them goes with the root of its size, so a rare type has some."""
        best = types.argmax(axis=1)
        sizes = np.bincount(best)[best].astype(np.float32)
        present, shares = members(best, 1)
        centres = np.zeros((types.shape[1], points.shape[1]), np.float32)
        centres[present] = shares.T.astype(np.float64) @ points / shares.sum(axis=0)[:, None]
        if len(points) > MOST_CELLS:
            order = np.lexsort((points[:, 0], best))  # so that the choice does not depend on the cells' order
            edges = np.cumsum(sizes[order] ** -0.5)
            steps = (np.arange(MOST_CELLS) + 0.5) / MOST_CELLS
            rows = order[np.unique(np.searchsorted(edges, steps * edges[-1]))]
            points, types = points[rows], types[rows]
        return cls(points, types, centres)

    def weigh(self, points: NDArray[np.float32], types: NDArray[np.float32], shift: NDArray[np.float32]) -> NDArray:
        """Change, in place, the odds of each cell's best type against all others. It stays the best.

        `shift` is that of `Adaptation`. Returns the log odds as they would be if a label could fall below even odds.
        They are infinite for a cell beyond `CERTAIN`, which may stay confident whatever the doubts.
        """
        distances = points @ self.points.T
        near = smallest(np.subtract((self.points**2).sum(axis=1) / 2, distances, out=distances), NEIGHBORS)
        cells, best = np.arange(len(types)), types.argmax(axis=1)
        own, theirs = types[cells, best], self.types[near, best[:, None]].mean(axis=1)
        odds, agreed = logit(np.clip([own, theirs], 1 - CERTAIN, CERTAIN))
        # How far the cell lies from its type's centre, in the direction of whichever centre makes that largest.
        lean = (self.centres[self.centres.any(axis=1)] @ (points - self.centres[best]).T).max(axis=0, initial=0)
        weighed = np.dot(WEIGHTS, [odds, agreed, lean, shift[best]])
        # A label falls no lower than even odds, or it would change.
        types[cells, best] *= np.exp(np.maximum(weighed, np.minimum(odds, 0.01)) - odds)
        types /= types.sum(axis=1, keepdims=True)
        return np.where(own < CERTAIN, weighed, np.inf)
