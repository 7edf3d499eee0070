"""Smoothing over a neighbour graph."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from census_sc._core.classifier.routing import normalised
from census_sc._core.numeric import parallel
from census_sc._core.numeric.components import dense_axes
from census_sc._core.numeric.product import multiply
from census_sc._core.numeric.rows import reduce_rows, spread, with_values

from .neighbors import mutual_graph, nearest_neighbors

NEIGHBORS = 10
DIMENSIONS = 16
ROWS = 8192
# What a type counts for when no neighbour has it. Neighbours can change a cell's odds by sqrt(1 + 1 / OPEN_MIND) at
# most, so a cell that is sure of a rare type keeps it.
OPEN_MIND = 0.15


def score_graph(types: NDArray[np.float32], floor: float, n_jobs: int | None) -> csr_array:
    """Mutual nearest neighbours by the cells' log-probabilities of the types."""
    points = np.empty(types.shape, np.float32)

    def centred_logs(rows: slice) -> None:
        logs = np.log(np.maximum(types[rows], np.float32(floor)))
        points[rows] = logs - logs.mean(axis=1, keepdims=True)

    list(parallel.run(centred_logs, parallel.blocks(len(types), ROWS), n_jobs=n_jobs))
    return mutual_graph(nearest_neighbors(points @ dense_axes(points, DIMENSIONS), NEIGHBORS, n_jobs))


def as_shares(connectivities: csr_array) -> csr_array:
    """A user's graph with each row scaled to add up to 1."""
    totals = reduce_rows(connectivities, np.add).clip(min=1e-30)
    return with_values(connectivities, (connectivities.data / spread(connectivities, totals)).astype(np.float32))


def smooth(types: NDArray[np.float32], graph: csr_array, n_jobs: int | None) -> NDArray[np.float32]:
    """Each cell's probabilities with its neighbours' as a weak prior. Rows of `graph` add up to 1 at most."""
    smoothed = np.empty_like(types)

    def update(rows: slice) -> None:
        smoothed[rows] = normalised(types[rows] * np.sqrt(multiply(graph, types, rows) + np.float32(OPEN_MIND)))

    list(parallel.run(update, parallel.blocks(len(types), ROWS), n_jobs=n_jobs))
    return smoothed


def local_mean(values: NDArray[np.float32], graph: csr_array) -> NDArray[np.float32]:
    """Each cell's value averaged with its neighbours', which together weigh as much as its own at most."""
    return (values + graph @ values) / (1 + graph @ np.ones_like(values))
