"""The cells of a sample as points, and the cells of each type as a cloud of them.

A cell's point is the direction of its logits. All clouds share one shape, as in linear discriminant analysis, so
differences that run through many types, such as that between cells and nuclei, count for little.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

CLOUD_CELLS = 5  # the fewest cells that form a cloud; fewer may be stray errors, which a cloud would multiply
RIDGE = 0.05  # the share of the mean variance that is added in every direction of the clouds' shape
MOST_CHANGE = 4.0  # the most that the clouds change a cell's log odds, so that a sure cell keeps its type
CLEARLY_NEARER = 4.0  # in log odds. If one cloud is cut in two, few cells are this much nearer the other half
REACH = 2.0  # in log odds. On a panel, a cell may move to a cloud that is at most this much farther than its own


class Clouds(NamedTuple):
    """The clouds of the types `present`. `points @ weights + offsets` are the log odds of belonging to each."""

    present: NDArray[np.intp]
    weights: NDArray[np.float32]
    offsets: NDArray[np.float32]


class OwnClouds(NamedTuple):
    """How a model with few types is stabilised: by the clouds of the labels that the cells get by themselves.

    With few types the clouds lie close together. If they were fitted again to the corrected labels, the border between
    two of them would drift. So they are fitted once, and only the cells that clearly lie in another cloud move.
    """

    intercept: NDArray[np.float32]
    """The model's own."""
    clouds: Clouds
    strength: float
    """How far `gains` count, from 0 to 1."""

    @classmethod
    def of(
        cls, logits: NDArray[np.float32], own: NDArray[np.intp], intercept: NDArray[np.float32], strength: float
    ) -> Self | None:
        """`own` are the cells' own labels. `None` if no type has the cells for a cloud."""
        present, shares = members(own, CLOUD_CELLS)
        if not len(present):
            return None
        weights, offsets, _ = discriminants(directions(logits - intercept), shares, by_size=1)
        return cls(intercept, Clouds(present, weights, offsets), strength)

    def _leads(self, logits: NDArray[np.float32], own: NDArray[np.intp]) -> NDArray[np.float32]:
        """Cells by types: the log odds of each type's cloud against that of the cell's own label."""
        fits = np.full_like(logits, -1e3)  # a type with no cloud is far from every cell
        fits[:, self.clouds.present] = directions(logits - self.intercept) @ self.clouds.weights + self.clouds.offsets
        return fits - fits[np.arange(len(own)), own][:, None]

    def gains(self, logits: NDArray[np.float32], own: NDArray[np.intp]) -> NDArray[np.float32]:
        """Cells by types: what to add to the logits. Only a type whose cloud is clearly nearer gains anything."""
        gains = np.float32(self.strength) * (self._leads(logits, own) - CLEARLY_NEARER).clip(0, MOST_CHANGE)
        return gains * np.isin(own, self.clouds.present)[:, None]  # a type too rare for a cloud keeps its cells

    def within_reach(self, logits: NDArray[np.float32], own: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Cells by types: whether the type's cloud is nearly as close as that of the cell's own label, or closer."""
        return self._leads(logits, own) > -REACH


def directions(table: NDArray[np.float32]) -> NDArray[np.float32]:
    """The rows, centred and at unit length. A shallow cell has smaller logits all round, but the same direction."""
    centred = table - table.mean(axis=1, keepdims=True)
    return centred / np.sqrt(np.einsum("ij,ij->i", centred, centred) + np.float32(1e-9))[:, None]


def members(types: NDArray[np.intp], fewest: int) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """The types that are the label of at least `fewest` cells, and a table of cells by those types: 1 for its own."""
    present = np.flatnonzero(np.bincount(types[types >= 0]) >= fewest)
    return present, (types[:, None] == present).astype(np.float32)


def discriminants(
    points: NDArray[np.float32], shares: NDArray[np.float32], by_size: float
) -> tuple[NDArray[np.float32], ...]:
    """The weights and offsets of `Clouds`, and each point's log odds when it is left out of its own cloud.

    `shares` is the table of `members`. A cloud's prior is its size to the power `by_size`.
    """
    sizes = shares.sum(axis=0)
    centres = shares.T @ points / sizes[:, None]
    shape = ((points.T * shares.sum(axis=1)) @ points - (centres.T * sizes) @ centres) / sizes.sum()
    precision = np.linalg.inv(shape + np.eye(len(shape), dtype=np.float32) * (RIDGE * shape.diagonal().mean() + 1e-5))
    weights = precision @ centres.T
    squares, others = (centres.T * weights).sum(axis=0), sizes - shares
    lengths = (points @ precision * points).sum(axis=1, keepdims=True)
    distances = (lengths - 2 * points @ weights + squares) * (sizes / others) ** 2
    return weights, by_size * np.log(sizes) - squares / 2, by_size * np.log(others) - distances / 2
