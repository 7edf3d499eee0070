"""The decisions that lead from the root to a cell's type: their probabilities, and the genes behind them."""

from typing import Any

import numpy as np
import pandas as pd

from census_sc._core.classifier.features import gather
from census_sc._core.classifier.routing import path_products
from census_sc._core.numeric.rows import per_10k
from census_sc._data.results.stored import open_result
from census_sc._io.output import StrPath
from census_sc.models._catalogue import load_used
from census_sc.models._model import Model


def node_probabilities(
    data: Any, *, given_parent: bool = False, key: str = "census", mod: str | None = None
) -> pd.DataFrame:
    """The probability that each cell belongs to each node of the hierarchy.

    Parameters
    ----------
    data
        An annotated AnnData or MuData.
    given_parent
        Give the probability of each decision, as `obsm` stores it, and not their product along the path.
    key, mod
        The `key_added` and the modality of the annotation.

    Returns
    -------
    Cells by the nodes below the root. Cells with no counts have NaN.
    """
    result = open_result(data, key, mod)
    nodes = result.node_probabilities()
    values = nodes if given_parent else path_products(nodes, result.hierarchy)
    return pd.DataFrame(values[:, 1:], index=result.handle.adata.obs_names, columns=result.hierarchy.names[1:])


def path(data: Any, cell: str | int, *, key: str = "census", mod: str | None = None) -> pd.DataFrame:
    """The decisions that led to one cell's type.

    Parameters
    ----------
    data
        An annotated AnnData or MuData.
    cell
        The cell's name or position.
    key, mod
        The `key_added` and the modality of the annotation.

    Returns
    -------
    A row for each decision from the root down: the `node`, the `child` taken, its `probability` given the node, the
    `cumulative` probability, and the `runner_up` with its `runner_up_probability`. It has no rows for a cell whose
    label is "unknown", or is one of yours that the model lacks.
    """
    result = open_result(data, key, mod)
    hierarchy, row = result.hierarchy, result.row_of(cell)
    given_parent, leaf = result.node_probabilities(slice(row, row + 1)), result.annotation.nodes()[row]
    own, cumulative, rows = given_parent[0], path_products(given_parent, hierarchy)[0], []
    for child in hierarchy.path(leaf)[1:] if leaf >= 0 else []:
        node = hierarchy.parents[child]
        if others := [other for other in hierarchy.children(node) if other != child]:
            second = others[np.argmax(own[others])]
            names = [hierarchy.names[at] for at in (node, child, second)]
            rows.append((*names[:2], own[child], cumulative[child], names[2], own[second]))
    columns = ["node", "child", "probability", "cumulative", "runner_up", "runner_up_probability"]
    return pd.DataFrame(rows, columns=columns)


def evidence(
    data: Any,
    cell: str | int,
    model: StrPath | Model | None = None,
    *,
    n_genes: int = 5,
    key: str = "census",
    mod: str | None = None,
) -> pd.DataFrame:
    """The genes that speak for and against each decision on one cell's path.

    Parameters
    ----------
    data
        An annotated AnnData or MuData.
    cell
        The cell's name or position.
    model
        The model that made the annotation; needed only if it is not in the catalogue. Its hash is checked.
    n_genes
        The most genes to list for each side of a decision.
    key, mod
        The `key_added` and the modality of the annotation.

    Returns
    -------
    A row for each detected gene that matters: the `node`, the `child` taken, the `gene`, whom it `speaks_for` (the
    child or the runner-up), its `expression` in counts per 10,000, and its `weight`, negative against the child. The
    weight is the gene's part in the linear log-odds; for the paper's recipe it is the marker's rank, from 0 to 1.
    """
    result = open_result(data, key, mod)
    model, expression, row = load_used(result, model), result.expression, result.row_of(cell)
    if n_genes < 1:
        raise ValueError(f"n_genes is {n_genes}, and the least is 1.")
    if expression.host and not result.annotation.cells_without_host[row]:
        expression = expression.host
    scorer = model.classifier.scorer(expression.genes.match(model.genes, model.species))
    counts = gather(per_10k(expression.read(slice(row, row + 1))), scorer.column_gene, len(model.genes))
    rows = []
    for step in path(result, row).itertuples():
        weights = scorer.weigh_genes(counts, *map(model.hierarchy.names.index, (step.child, step.runner_up)))
        for side, signed in ((step.child, weights), (step.runner_up, -weights)):
            for at in np.argsort(-signed, kind="stable")[: min(n_genes, np.count_nonzero(signed > 0))]:
                gene = model.genes[counts.indices[at]]
                rows.append((step.node, step.child, gene, side, counts.data[at], weights[at]))
    return pd.DataFrame(rows, columns=["node", "child", "gene", "speaks_for", "expression", "weight"])
