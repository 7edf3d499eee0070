"""Stabilising as a step of its own."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from census_sc._core.classifier.routing import to_types
from census_sc._core.classifier.scoring import Scores
from census_sc._data import suggest
from census_sc._data.results.annotation import Labels
from census_sc._data.results.nodes import rows_to_hold
from census_sc._data.results.stored import Result, entries, open_result
from census_sc._steps.embedding import ClusteredEmbedding
from census_sc._steps.labels.contours import Contours
from census_sc._steps.labels.pipeline import Stabilizer
from census_sc._steps.labels.stabilize import by_graph, choose_method
from census_sc._steps.specimen import split_rows

METHODS = ("contour", "graph")


def stabilize(
    data: Any,
    method: Literal["contour", "graph"] = "contour",
    *,
    embedding_key: str | None = None,
    cluster_key: str | None = None,
    keep_contours: bool = False,
    key: str = "census",
    mod: str | None = None,
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
    copy: bool = False,
) -> Any:
    """Let the cells of each sample correct each other's labels, after `annotate(..., stabilize="none")`.

    It works from the stored node probabilities and needs no model. Labels can differ from those of
    `annotate(stabilize=method)`, which has the paper's unclipped scores and, for `"graph"`, adapts to the sample.

    Parameters
    ----------
    data
        An annotated AnnData or MuData, without a cancer call.
    method
        `"contour"`, the paper's votes in clusters and contours on a UMAP, or `"graph"`, smoothing over neighbours.
    embedding_key, cluster_key, keep_contours
        For `"contour"`, as in :func:`census_sc.tl.annotate`.
    key, mod
        The `key_added` and the modality of the annotation.
    rng
        A seed or a Generator, for the embedding and the clusters.
    n_jobs
        Threads; all cores by default.
    copy
        Return a changed copy and leave `data` alone.

    Returns
    -------
    `None`, or the copy. With the default key it replaces `obs["census_cell_type"]`, its ontology id, lineage and
    confidence, and `obsm["census_node_probabilities"]`. `"contour"` also writes `obs["census_fine_cluster"]`,
    `obsm["X_census_umap"]` if there was no embedding, and with `keep_contours` `obsm["census_contour_labels"]` and
    `uns["census"]["contours"]`.
    """
    result = open_result(data, key, mod)
    handle, keys, hierarchy = result.handle, result.keys, result.hierarchy
    if method not in METHODS:
        raise suggest.unknown("way to stabilize", method, METHODS)
    if keys.malignant in handle.adata.obs.columns:
        raise ValueError("The cancer call rests on these labels. Annotate without it, stabilize, then run malignancy.")
    handle.check_writable(copy=copy)
    contours = None
    if choose_method(method, method, None, bool(embedding_key or cluster_key or keep_contours)) == "contour":
        embedding = ClusteredEmbedding(handle, lambda: result.expression, embedding_key, cluster_key, rng, n_jobs)
        contours = Contours(hierarchy, embedding, keep_rounds=keep_contours)
    labels = _relabel(
        result, contours or (lambda scores, _, allowed: by_graph(scores, hierarchy, allowed, None, n_jobs))
    )

    record = {name: value for name, value in result.record.items() if name != "contours"}
    record["params"] = {**record["params"], "stabilize": method}
    if record["params"].get("cluster_key") == keys.fine_cluster:  # that column is about to go
        del record["params"]["cluster_key"]
    found = entries(replace(result.annotation, labels=labels), keys, record)
    found.obsm[keys.node_probabilities] = labels.nodes
    if contours:
        contours.add_to(keys, found)
    return found.write(handle, drop=[keys.contour_labels, keys.fine_cluster, keys.colors(keys.fine_cluster)], copy=copy)


def _relabel(result: Result, stabilizer: Stabilizer) -> Labels:
    params, annotation, cells = result.record["params"], result.annotation, result.annotation.cells_without_host
    held = rows_to_hold([np.flatnonzero(annotation.cells)], len(cells))
    labels = annotation.labels._replace(nodes=result.node_table).take(held)
    samples = split_rows(result.handle, [params[name] for name in ("sample_key", "organ_key") if name in params])
    for rows in samples.values():
        if len(rows := rows[cells[rows] & (annotation.labels.final[rows] >= 0)]):
            nodes, allowed = result.node_probabilities(rows), _allowed_types(result, rows)
            types = to_types(nodes, result.hierarchy) * allowed
            best, no_novelty = types.argmax(axis=1), np.full(len(rows), np.nan, np.float32)
            labels.put(
                np.searchsorted(held, rows), stabilizer(Scores(types, best, best, no_novelty, nodes), rows, allowed)
            )
    labels = labels.spread(held, len(cells))
    return annotation.labels._replace(final=labels.final, confidence=labels.confidence, nodes=labels.nodes)


def _allowed_types(result: Result, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
    """The types that the cells at `rows` may get.

    Ruled-out types have no probability left, except after contours on the paper's scores, which only route round
    them. There the types that the cells were given stand for those that were allowed.
    """
    params, labels, types = result.record["params"], result.annotation.labels, np.arange(len(result.hierarchy.leaves))
    is_restricted = any(name in params for name in ("organ", "organ_key", "within"))
    if not is_restricted or params["stabilize"] != "contour" or labels.novelty is not None:
        return np.ones(len(types), bool)
    return np.isin(types, [labels.final[rows], labels.unsmoothed[rows]])
