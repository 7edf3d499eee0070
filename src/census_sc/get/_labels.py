"""Coarser labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from census_sc._core.classifier.routing import path_products
from census_sc._core.numeric import parallel
from census_sc._data.keys import MALIGNANT_CELL
from census_sc._data.matrix.workers import CELLS_PER_TASK
from census_sc._data.results.categories import categorical, codes_among
from census_sc._data.results.stored import Result, find_node, open_result
from census_sc._steps.label_tree import label_tree
from census_sc._steps.specimen import as_list


def labels(
    data: Any,
    *,
    level: int | str | Sequence[str] | None = None,
    min_confidence: float | None = None,
    key: str = "census",
    mod: str | None = None,
) -> pd.Series:
    """Each cell's label, moved up the hierarchy to a level or until it is sure enough.

    Parameters
    ----------
    data
        An annotated AnnData or MuData.
    level
        A depth, at which 1 means the root's children; or the names of nodes at which to stop, such as `"T cell"`.
        Labels above the level, or under none of the nodes, stay as they are.
    min_confidence
        Back off to the deepest ancestor that has this probability. A cell that only the root fits is "unknown",
        and so is a doublet or damaged cell whose confidence was capped below it.
    key, mod
        The `key_added` and the modality of the annotation.

    Returns
    -------
    A categorical with one label for each cell. Cells called malignant or possibly malignant keep that label. A label
    that you gave is never doubted, and moves up to a level from its nearest node in the Cell Ontology.
    """
    result = open_result(data, key, mod)
    annotation, (hierarchy, _, nodes) = result.annotation, label_tree(result.annotation)
    if min_confidence is not None:
        rows = np.flatnonzero((annotation.nodes() >= 0) & ~annotation.corrected & ~annotation.renamed)
        nodes[rows] = codes_among(hierarchy.names, _backed_off(result, rows, min_confidence))
    paths = [hierarchy.path(node) for node in range(len(hierarchy))]
    if isinstance(level, int | np.integer):
        if level < 1:
            raise ValueError(f"level is {level}, and the coarsest is 1.")
        nodes = np.array([path[: level + 1][-1] for path in paths] + [-1])[nodes]
    elif level is not None:
        wanted = [name for name in as_list(level) if name != MALIGNANT_CELL or name in hierarchy.names]
        stops = {find_node(hierarchy.names, name) for name in wanted}
        nodes = np.array([max(stops.intersection(path), default=path[-1]) for path in paths] + [-1])[nodes]
    column = categorical(nodes, hierarchy.names, hierarchy.depth_first)
    return pd.Series(column, index=result.handle.adata.obs_names, name=result.keys.cell_type)


def _backed_off(result: Result, rows: NDArray[np.intp], min_confidence: float) -> pd.Categorical:
    """For each cell at `rows`, the deepest node on the way to its type that has that probability."""
    if not 0 <= min_confidence <= 1:
        raise ValueError(f"min_confidence is {min_confidence}, but must lie between 0 and 1.")
    hierarchy, nodes, quality = result.hierarchy, result.annotation.nodes()[rows], result.annotation.quality
    if quality:
        nodes[quality.highest_confidence[rows] < min_confidence] = 0
    for part in parallel.blocks(len(rows), CELLS_PER_TASK):
        sure, own = path_products(result.node_probabilities(rows[part]), hierarchy), nodes[part]
        while (doubtful := (own > 0) & (sure[np.arange(len(own)), own] < min_confidence)).any():
            own[doubtful] = np.array(hierarchy.parents)[own[doubtful]]
    return categorical(np.where(nodes == 0, -1, nodes), hierarchy.names)
