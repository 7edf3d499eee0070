"""Stabilising as a step of its own."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from census_sc._core.routing import to_types
from census_sc._data import ontology, suggest
from census_sc._data.layout import Layout
from census_sc._data.record import Result, categorical, open_result

from ._labelling.contours import Contours
from ._labelling.pipeline import Stabilizer
from ._labelling.run_record import column_colors
from ._labelling.samples import split_rows
from ._labelling.score import Scores
from ._labelling.stabilize import by_graph, choose_method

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

    It works from the stored node probabilities and needs no model. A few labels can differ from those of
    `annotate(stabilize=method)`, which also has the paper's unclipped scores and, for `"graph"`, the expression.

    Parameters
    ----------
    data
        An annotated AnnData or MuData, without a cancer call.
    method
        `"contour"`, the paper's votes in clusters and contours on a UMAP, or `"graph"`, smoothing over neighbours.
    embedding_key, cluster_key, keep_contours
        For `"contour"`, as in :func:`census_sc.tl.annotate`.
    key
        The annotation's `key_added`.
    mod
        The modality of a MuData.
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
    if choose_method(method, False, None, bool(embedding_key or cluster_key or keep_contours)) == "contour":
        layout = Layout(handle, result.expression, embedding_key, cluster_key, rng, n_jobs)
        contours = Contours(hierarchy, layout, keep_rounds=keep_contours)
    final, confidence, nodes = _relabel(
        result, contours or (lambda scores, _, allowed: by_graph(scores, hierarchy, allowed, None, n_jobs))
    )

    obs = _label_columns(result, final) | {keys.confidence: confidence}
    obsm = {keys.node_probabilities: nodes[:, 1:].copy()}
    record = {name: value for name, value in result.record.items() if name != "contours"}
    record["params"] = {**record["params"], "stabilize": method}
    if record["params"].get("cluster_key") == keys.fine_cluster:  # that column is about to go
        del record["params"]["cluster_key"]
    uns = column_colors(obs, keys, hierarchy) | {keys.uns: record}
    if contours:
        contours.add_to(keys, obs, obsm, uns)
    stale = [keys.contour_labels, keys.fine_cluster, keys.colors(keys.fine_cluster)]
    return handle.write(obs=obs, obsm=obsm, uns=uns, drop=stale, copy=copy)


def _relabel(
    result: Result, stabilizer: Stabilizer
) -> tuple[NDArray[np.intp], NDArray[np.float32], NDArray[np.float32]]:
    """Each cell's type or -1, its confidence and its node probabilities."""
    params, nodes = result.record["params"], result.node_probabilities()
    final, confidence = np.full(len(nodes), -1), np.full(len(nodes), np.nan, np.float32)
    samples = split_rows(result.handle, [params[name] for name in ("sample_key", "organ_key") if name in params])
    allowed_in = _allowed_types(result)
    for rows in samples.values():
        if len(rows := rows[~np.isnan(nodes[rows, 1])]):
            allowed = allowed_in(rows)
            types = to_types(nodes[rows], result.hierarchy) * allowed
            best, no_novelty = types.argmax(axis=1), np.full(len(rows), np.nan, np.float32)
            scores = Scores(types, best, best, no_novelty, nodes[rows])
            final[rows], confidence[rows], _, nodes[rows] = stabilizer(scores, rows, allowed)
    return final, confidence, nodes


def _allowed_types(result: Result) -> Callable[[NDArray[np.intp]], NDArray[np.bool_]]:
    """Gives the types that the cells at some rows may get.

    Ruled-out types have no probability left, except after contours on the paper's scores, which only route round
    them. There the types that the cells were given stand for those that were allowed.
    """
    keys, params, types = result.keys, result.record["params"], pd.Index(result.hierarchy.cell_types)
    is_restricted = any(name in params for name in ("organ", "organ_key", "within"))
    if not is_restricted or params["stabilize"] != "contour" or keys.novelty in result.handle.adata.obs.columns:
        return lambda _: np.ones(len(types), bool)
    final, own = (result.handle.column(key) for key in (keys.cell_type, keys.cell_type_unsmoothed))
    return lambda rows: types.isin([*final.iloc[rows].unique(), *own.iloc[rows].unique()])


def _label_columns(result: Result, final: NDArray[np.intp]) -> dict[str, Any]:
    keys, hierarchy = result.keys, result.hierarchy
    terms = np.asarray(result.record["hierarchy"]["ontology_term_id"])[hierarchy.leaves].tolist()
    earlier = pd.DataFrame({name: result.handle.column(name).array for name in (keys.cell_type, keys.lineage)})
    known: Mapping[str, str] = dict(earlier.drop_duplicates().to_numpy())  # a model may overrule the ontology
    lineages = [known.get(name, ontology.lineage(term)) for name, term in zip(hierarchy.cell_types, terms, strict=True)]
    columns = {keys.cell_type: hierarchy.cell_types, keys.cell_type_ontology_term_id: terms, keys.lineage: lineages}
    return {name: categorical(final, values, hierarchy.outline_order) for name, values in columns.items()}
