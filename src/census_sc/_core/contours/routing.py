"""Cells sent down a hierarchy, with the paper's contour stabilising at each node."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from census_sc._core.classifier.hierarchy import Hierarchy

from .history import Visit
from .votes import Integers, cluster_means, compact, contour_rounds


def route(
    scores: NDArray[np.floating],
    hierarchy: Hierarchy,
    embedding: NDArray[np.floating],
    clusters: Integers,
    allowed: NDArray[np.bool_] | None = None,
    *,
    watch: Callable[[Visit], None] | None = None,
) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """Each cell's type, as an index into `hierarchy.leaves`, and its stabilised node probabilities.

    `scores` is cells by nodes, each given its parent; regression scores may leave [0, 1]. The probabilities are their
    means over the cell's cluster at the nodes that it passed, its own scores elsewhere, and clipped. `allowed` marks
    the types that may be given, at least one. As in R, cells that choose a branch with no such type take the best open
    one, and from there on are stabilised apart from the others.
    """
    n_cells = len(scores)
    is_open = np.count_nonzero(hierarchy.below if allowed is None else hierarchy.below[:, allowed], axis=1) > 0
    points = np.ascontiguousarray(embedding.T, dtype=np.float64)
    probabilities = np.clip(scores, 0, 1, dtype=np.float32)
    leaves, detours = np.zeros((2, n_cells), dtype=np.intp)  # detours: how often a cell met a closed branch

    def decide(node: int, cells: Integers) -> Integers:
        children = hierarchy.children(node)
        columns = slice(children.start, children.stop)
        groups, own = compact(clusters[cells]), scores[cells, columns]
        means = cluster_means(own, groups)
        probabilities[cells, columns] = np.clip(means, 0, 1)
        sides = means.argmax(axis=1)
        rounds = list(contour_rounds(sides, points.take(cells, axis=1), groups))
        if watch:
            watch(Visit(node, cells, own.argmax(axis=1), sides, rounds))
        sides = rounds[-1].sides if rounds else sides
        blocked = ~is_open[columns][sides]
        detours[cells] += blocked
        return np.where(blocked, np.where(is_open[columns], means, -np.inf).argmax(axis=1), sides)

    arrivals: dict[int, list[Integers]] = defaultdict(list, {0: [np.arange(n_cells)]})
    for node in range(len(hierarchy)):
        if node not in arrivals:
            continue
        cells, children = np.concatenate(arrivals.pop(node)), hierarchy.children(node)
        if len(children) == 0:
            leaves[cells] = np.searchsorted(hierarchy.leaves, node)
        elif len(children) == 1:
            arrivals[children[0]].append(cells)
        else:
            waves = detours[cells]
            for wave in np.flatnonzero(np.bincount(waves)):
                together = cells[waves == wave]
                sides = decide(node, together)
                for side in np.flatnonzero(np.bincount(sides)):
                    arrivals[children[side]].append(together[sides == side])
    return leaves, probabilities
