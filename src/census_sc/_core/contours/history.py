"""Each round's labels and contours, as flat arrays that an AnnData file can hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from census_sc._core.classifier.hierarchy import Hierarchy

from .votes import Integers, Round

FIRST_CONTOUR_STEP = 2


class Visit(NamedTuple):
    """The sides that some cells took at a node: on their own, after the cluster means, and in each round."""

    node: int
    cells: Integers
    own: Integers
    averaged: Integers
    rounds: Sequence[Round]


@dataclass(frozen=True)
class Step:
    """One step at one node. Step 0 is each cell's own choice, 1 follows the cluster means, 2 the first round, ..."""

    labels: NDArray[np.int32]
    """For each cell, the child node that it is assigned to, or -1 if it did not reach the node."""
    lines: list[tuple[int, NDArray[np.float32]]]
    """The closed lines (vertices x 2) that this step's vote used, each with the child that it surrounds."""


@dataclass(frozen=True)
class History:
    """All steps at all nodes. A cell passes one node at each depth, so the nodes of a depth share their columns."""

    labels: NDArray[np.int32]
    """Cells by columns: a node, or -1."""
    column_depth: NDArray[np.int32]
    node_steps: NDArray[np.int32]
    """The number of steps at each node."""
    vertices: NDArray[np.float32]
    line_end: NDArray[np.int64]
    line_node: NDArray[np.int32]
    line_step: NDArray[np.int32]

    def tables(self) -> dict[str, NDArray]:
        """The fields that have no row for each cell: `History(labels, **tables)` restores the whole."""
        return {name: value for name, value in vars(self).items() if name != "labels"}

    def steps(self, hierarchy: Hierarchy, node: int) -> list[Step]:
        """The steps taken at `node`; none if no cell reached it."""
        children = hierarchy.children(node)
        columns = np.flatnonzero(self.column_depth == len(hierarchy.path(node)))[: self.node_steps[node]]
        lines, here = np.split(self.vertices, self.line_end), np.isin(self.line_node, children)
        return [
            Step(
                np.where(np.isin(labels, children), labels, -1),
                [(int(self.line_node[i]), lines[i]) for i in np.flatnonzero(here & (self.line_step == step))],
            )
            for step, labels in enumerate(self.labels[:, columns].T)
        ]


class Recorder:
    """Collects a `History` while cells are routed."""

    def __init__(self, hierarchy: Hierarchy, n_cells: int) -> None:
        self._hierarchy, self._n_cells = hierarchy, n_cells
        self._visits: list[tuple[int, Integers, NDArray[np.int32]]] = []
        self._lines: list[tuple[int, int, NDArray[np.float64]]] = []

    def add(self, visit: Visit, rows: Integers) -> None:
        """Note a visit by cells of the sample at `rows`."""
        node, cells, own, averaged, rounds = visit
        first = self._hierarchy.first_child[node]
        sides = np.column_stack([own, averaged, *(one.sides for one in rounds)])
        self._visits.append((node, rows[cells], (first + sides).astype(np.int32)))
        for step, one in enumerate(rounds, FIRST_CONTOUR_STEP):
            for side, land in one.territories.items():
                self._lines.extend((first + side, step, line) for line in land.outlines())

    def history(self) -> History:
        """What has been noted. Cells that settled early repeat their last label."""
        depth = np.array([len(self._hierarchy.path(node)) for node in range(len(self._hierarchy))])
        node_steps, width = np.zeros(len(depth), dtype=np.int32), np.zeros(depth.max(), dtype=np.int32)
        for node, _, chosen in self._visits:
            node_steps[node] = max(node_steps[node], chosen.shape[1])
            width[depth[node]] = max(width[depth[node]], chosen.shape[1])
        column_depth = np.repeat(np.arange(len(width), dtype=np.int32), width)
        labels = np.full((self._n_cells, len(column_depth)), -1, dtype=np.int32)
        for node, cells, chosen in self._visits:
            padded = np.pad(chosen, ((0, 0), (0, width[depth[node]] - chosen.shape[1])), mode="edge")
            labels[np.ix_(cells, column_depth == depth[node])] = padded
        lines = [line for _, _, line in self._lines]
        return History(
            labels,
            column_depth,
            node_steps,
            vertices=np.concatenate([np.empty((0, 2)), *lines], dtype=np.float32),
            line_end=np.cumsum([len(line) for line in lines], dtype=np.int64),
            line_node=np.array([node for node, _, _ in self._lines], dtype=np.int32),
            line_step=np.array([step for _, step, _ in self._lines], dtype=np.int32),
        )
