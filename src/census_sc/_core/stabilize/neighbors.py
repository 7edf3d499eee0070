"""Approximate nearest neighbours: an exact search among the nearest boxes of a tree of median cuts.

There is no random choice, so the graph does not depend on a seed, on the number of threads or on the cells' order.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from census_sc._core.numeric import parallel
from census_sc._core.numeric.components import dense_axes
from census_sc._core.numeric.jit import kernel

BOX = 256
BOXES_SEARCHED = 6
EXACT_UP_TO = 4096


def _boxes(points: NDArray[np.float32], rows: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    if len(rows) <= BOX:
        return [rows]
    inside = points.take(rows, axis=0)
    order = np.argpartition(inside @ dense_axes(inside, 1)[:, 0], len(rows) // 2)
    return _boxes(points, rows[order[: len(rows) // 2]]) + _boxes(points, rows[order[len(rows) // 2 :]])


def nearest_neighbors(points: NDArray[np.float32], k: int, n_jobs: int | None = None) -> NDArray[np.int32]:
    """Points by `k`, or by one less than there are points: each point's nearest others, the nearest first."""
    points = points - points.mean(axis=0)
    boxes = _boxes(points, np.arange(len(points)))
    centres = np.array([points[box].mean(axis=0) for box in boxes])
    searched = len(boxes) if len(points) <= EXACT_UP_TO else BOXES_SEARCHED
    half_squares, neighbors = (points**2).sum(axis=1) / 2, np.zeros((len(points), min(k, len(points) - 1)), np.int32)

    def search(some: slice) -> None:
        for index in range(some.start, some.stop):
            distances = ((centres - centres[index]) ** 2).sum(axis=1)
            distances[index] = -1
            candidates = np.concatenate([boxes[near] for near in np.argsort(distances)[:searched]])
            products = points.take(boxes[index], axis=0) @ points.take(candidates, axis=0).T
            np.fill_diagonal(products[:, : len(products)], -np.inf)  # the box's own points come first
            nearest = smallest(np.subtract(half_squares[candidates], products, out=products), neighbors.shape[1])
            neighbors[boxes[index]] = candidates[nearest]

    if neighbors.size:
        list(parallel.run(search, parallel.blocks(len(boxes), 16), n_jobs=n_jobs, description="neighbours"))
    return neighbors


def smallest(distances: NDArray[np.float32], k: int) -> NDArray[np.int32]:
    """Rows by `k`: the columns of each row's smallest values, the smallest first."""
    columns = np.zeros((len(distances), k), np.int32)
    _find_smallest(distances, columns)
    return columns


@kernel
def _find_smallest(distances: NDArray, columns: NDArray) -> None:
    k = columns.shape[1]
    best = np.empty(k, np.float32)
    for i in range(len(distances)):
        row, found, farthest = distances[i], columns[i], np.float32(np.inf)
        for place in range(k):
            best[place] = farthest
        for j in range(len(row)):
            distance = row[j]
            if distance < farthest:
                place = k - 1
                while place and best[place - 1] > distance:
                    best[place], found[place] = best[place - 1], found[place - 1]
                    place -= 1
                best[place], found[place] = distance, j
                farthest = best[k - 1]


def mutual_graph(neighbors: NDArray[np.int32]) -> csr_array:
    """Weight `1 / k` between points that are each among the other's `k` neighbours."""
    (n_points, k), mutual = neighbors.shape, np.zeros(neighbors.shape, bool)
    _find_mutual(neighbors, mutual)
    indptr = np.concatenate([[0], mutual.sum(axis=1).cumsum()]).astype(np.int32)
    return csr_array((np.full(indptr[-1], 1 / max(k, 1), np.float32), neighbors[mutual], indptr), (n_points, n_points))


@kernel
def _find_mutual(neighbors: NDArray, mutual: NDArray) -> None:
    for point in range(len(neighbors)):
        for place in range(neighbors.shape[1]):
            other, found = neighbors[point, place], False
            for back in range(neighbors.shape[1]):
                found |= neighbors[other, back] == point
            mutual[point, place] = found
