"""Contour stabilising at one node, step by step."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array

from census_sc._core.classifier.hierarchy import Hierarchy
from census_sc._core.contours.history import FIRST_CONTOUR_STEP
from census_sc._data import suggest
from census_sc._data.results.stored import find_node, open_result
from census_sc._steps.embedding import stored_contours

from ._canvas import BACKGROUND, Panels, canvas, finish, legend
from ._cells import distinct_colors, scatter, spread_sample
from ._hierarchy import is_numbered

DRAWN_CELLS = 50_000
MAX_PANELS = 9
COLUMNS = 3


def contours(
    data: Any,
    node: str | None = None,
    *,
    key: str = "census",
    mod: str | None = None,
    ax: Panels = None,
    show: bool | None = None,
) -> Any:
    """Draw one decision of contour stabilising: each cell's own choice, the cluster means, then each round.

    Cells that did not reach the node are grey. Of many rounds the first six and the last are drawn, and of many cells
    50,000. The counts in the titles are of all cells.

    Parameters
    ----------
    data
        An AnnData or a MuData that was annotated with `stabilize="contour"` and `keep_contours=True`.
    node
        An inner node of the hierarchy; by default the root.
    key, mod, ax, show
        As in :func:`embedding`. There is a panel for each step.

    Returns
    -------
    The list of Axes, if not shown.
    """
    result = open_result(data, key, mod)
    tree, (points, history) = result.hierarchy, stored_contours(result)
    at = 0 if node is None else find_node(tree.names, node)
    if not (steps := history.steps(tree, at)):
        visited = suggest.listing([tree.names[other] for other in np.flatnonzero(history.node_steps)])
        raise ValueError(f"No decision was made at {tree.names[at]!r}. Try {visited or 'another model'}.")
    sides = [child for child in tree.children(at) if any((step.labels == child).any() for step in steps)]
    colors = distinct_colors([_describe(tree, child) for child in sides])
    of_node = to_rgba_array([BACKGROUND] * (len(tree) + 1))
    of_node[sides] = to_rgba_array(list(colors.values()))
    rows, reached = np.flatnonzero(result.annotation.cells), steps[0].labels >= 0
    rows = rows[spread_sample(reached[rows], DRAWN_CELLS)]
    everything = np.vstack([points[rows], *(line for step in steps for _, line in step.lines)])
    shown = sorted({*range(len(steps))[: MAX_PANELS - 1], len(steps) - 1})
    n_columns = 2 if len(shown) == 4 else COLUMNS
    with canvas([(3.2, 3.2)] * len(shown), ax, n_columns) as axes:
        for panel, index in zip(axes, shown, strict=True):
            labels, lines = steps[index].labels, steps[index].lines
            for cells in (rows[~reached[rows]], rows[reached[rows]]):
                scatter(panel, points[cells], of_node[labels[cells]], size=float(np.clip(8000 / len(rows), 0.5, 14)))
            edges = of_node[[child for child, _ in lines]]
            panel.add_collection(LineCollection([line for _, line in lines], colors=edges, linewidths=0.9))
            panel.update_datalim(everything)
            panel.autoscale_view()
            moved = np.count_nonzero(labels != steps[index - 1].labels)
            name = f"Round {index - FIRST_CONTOUR_STEP + 1}" if index >= FIRST_CONTOUR_STEP else "Cluster means"
            panel.set_title(f"{name}: {moved:,} moved" if index else f"Own scores: {reached.sum():,} cells")
        legend(axes[:n_columns][-1], colors)
    return finish(axes, ax, show)


def _describe(tree: Hierarchy, node: int) -> str:
    """A node's name, and one of its types if that name is only a number."""
    types = np.flatnonzero(tree.below[node])
    if len(types) > 1 and is_numbered(tree.names[node]):
        return f"{tree.names[node]}: {tree.cell_types[types[0]]} and {len(types) - 1} more"
    return tree.names[node]
