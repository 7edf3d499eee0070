"""The paper's label stabilising at one node: cluster means, then votes within contours and within clusters."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .density import Floats, Territory, grid_around, territory

Integers = NDArray[np.integer]

MAX_ROUNDS = 20
FEWEST_CELLS = 50  # the contour of fewer cells is so wide that its vote wipes out whole types


@dataclass(frozen=True)
class Round:
    """Each cell's side after one round, and the territories, by side, that led there."""

    sides: Integers
    territories: dict[int, Territory]


def compact(ids: Integers) -> Integers:
    """Non-negative ids renumbered from 0 without gaps, in linear time."""
    return (np.cumsum(np.bincount(ids) > 0) - 1)[ids]


def cluster_means(scores: NDArray[np.floating], clusters: Integers) -> Floats:
    """Each cell's row of `scores` replaced by the mean of its cluster. Cluster ids have no gaps."""
    sums = np.column_stack([np.bincount(clusters, weights=column) for column in scores.T])
    return (sums / np.bincount(clusters)[:, None])[clusters]


def vote(sides: Integers, groups: Integers) -> Integers:
    """For each cell, the most common side in its group. A tie goes to the lowest side."""
    n_sides = sides.max() + 1
    tally = np.bincount(groups * n_sides + sides, minlength=(groups.max() + 1) * n_sides)
    return tally.reshape(-1, n_sides).argmax(axis=1)[groups]


def _contour_vote(
    sides: Integers, points: Floats, territories: dict[int, Territory]
) -> tuple[Integers, NDArray[np.bool_]]:
    """Each cell's new side, and a mask of the cells in several territories, where the commonest side wins."""
    claims, claimant = np.zeros((2, len(sides)), dtype=np.int64)
    overlap: Integers = np.zeros_like(claims)  # the same for cells that are in the same region of every territory
    movable = np.zeros(len(sides), dtype=bool)
    for side, land in territories.items():
        regions = land.regions_of(points)
        inside = regions > 0
        if inside.any():  # a side without a territory could only lose cells, so its cells keep their side
            movable |= sides == side
            claims += inside
            claimant[inside] = side
            overlap = compact(overlap * (regions.max() + 1) + regions)
    settled = np.where(claims == 1, claimant, vote(sides, overlap))
    return np.where(movable & (claims > 0), settled, sides), claims > 1


def contour_rounds(sides: Integers, points: Floats, clusters: Integers) -> Iterator[Round]:
    """Rounds of a contour vote and a cluster vote, until no contours overlap or the overlap or the labels recur.

    `sides` are the same within each cluster, `points` is 2 x cells, and cluster ids have no gaps.
    """
    grid = grid_around(points)
    seen_sides, seen_overlaps = {sides.tobytes()}, set()
    for _ in range(MAX_ROUNDS):
        large = np.flatnonzero(np.bincount(sides) >= FEWEST_CELLS)
        if len(large) < 2:
            return
        drawn = {int(side): territory(points.compress(sides == side, axis=1), grid) for side in large}
        territories = {side: land for side, land in drawn.items() if land is not None}
        sides, disputed = _contour_vote(sides, points, territories)
        sides = vote(sides, clusters)
        yield Round(sides, territories)
        if not disputed.any() or sides.tobytes() in seen_sides or disputed.tobytes() in seen_overlaps:
            return
        seen_sides.add(sides.tobytes())
        seen_overlaps.add(disputed.tobytes())
