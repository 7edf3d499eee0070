"""From a sample's scores to its final labels."""

from dataclasses import dataclass

import numpy as np
from anndata import AnnData
from numpy.typing import NDArray
from scipy import sparse

from census_sc._core.classifier.hierarchy import Hierarchy
from census_sc._core.classifier.novelty import novelty
from census_sc._core.classifier.routing import FLOOR, normalised, to_nodes
from census_sc._core.classifier.scoring import Scores
from census_sc._core.stabilize import smoothing
from census_sc._data import suggest
from census_sc._data.lazy import loaded
from census_sc._data.results.annotation import Labels

METHODS = ("graph", "contour", "none")
PUBLISHED_FLOOR = 1e-4  # clipped regression scores say nothing below this


def choose_method(asked: str | None, usual: str, neighbors_key: str | None, has_contour_options: bool) -> str:
    """The method that was asked for, else the one that the options imply, else the model's `usual` one."""
    method = asked or ("graph" if neighbors_key is not None else "contour" if has_contour_options else usual)
    if method not in METHODS:
        raise suggest.unknown("way to stabilize", method, METHODS)
    if neighbors_key is not None and method != "graph":
        raise ValueError(f"neighbors_key has no use with stabilize={method!r}. Leave one of the two out.")
    if has_contour_options and method != "contour":
        raise ValueError(
            f"embedding_key, cluster_key and keep_contours have no use with stabilize={method!r}. Leave them out."
        )
    return method


def users_graph(adata: AnnData, neighbors_key: str) -> sparse.csr_array:
    """The connectivities that `neighbors_key` names: an entry of `uns` as scanpy writes it, or a key of `obsp`."""
    graphs = {key: key for key in adata.obsp} | {
        key: value["connectivities_key"]
        for key, value in adata.uns.items()
        if hasattr(value, "keys") and value.get("connectivities_key") in adata.obsp
    }
    if neighbors_key not in graphs:
        raise suggest.unknown("neighbors_key", neighbors_key, graphs)
    graph = sparse.csr_array(loaded(adata.obsp[graphs[neighbors_key]]), dtype=np.float32)
    if not (np.isfinite(graph.data) & (graph.data >= 0)).all():
        raise ValueError(f"The graph {neighbors_key!r} has negative or missing weights. Name one of connectivities.")
    return graph


def unstabilized(scores: Scores, hierarchy: Hierarchy) -> Labels:
    """Each cell's most probable type."""
    final = scores.types.argmax(axis=1)
    confidence = scores.types[np.arange(len(final)), final]
    return Labels(
        final, scores.unsmoothed, confidence, novelty(scores.shortfall), to_nodes(scores.types, hierarchy)[:, 1:]
    )


def by_graph(
    scores: Scores, hierarchy: Hierarchy, allowed: NDArray[np.bool_], graph: sparse.csr_array | None, n_jobs: int | None
) -> Labels:
    """Smooth over `graph`, or over neighbours by the scores themselves."""
    if graph is None:
        possible = scores.types if allowed.all() else scores.types.compress(allowed, axis=1)
        graph = smoothing.score_graph(possible, PUBLISHED_FLOOR if scores.nodes.size else FLOOR, n_jobs)
        del possible
    else:
        graph = smoothing.as_shares(graph)
    types = smoothing.smooth(normalised(scores.types) if scores.nodes.size else scores.types, graph, n_jobs)
    shortfall = smoothing.local_mean(scores.shortfall, graph)
    return unstabilized(scores._replace(types=types, shortfall=shortfall), hierarchy)


@dataclass(frozen=True, eq=False)
class Smoother:
    """The `Stabilizer` of the methods "graph" and "none". `graph` is the user's own, over all cells."""

    method: str
    hierarchy: Hierarchy
    graph: sparse.csr_array | None
    n_jobs: int | None

    def is_by_cell(self, *, is_published: bool) -> bool:
        """Whether it needs no neighbours. Scores that were adapted to their sample gain nothing from a search."""
        return self.method == "none" or (self.graph is None and not is_published)

    def __call__(self, scores: Scores, rows: NDArray[np.intp], allowed: NDArray[np.bool_]) -> Labels:
        """Stabilise one sample."""
        if self.is_by_cell(is_published=bool(scores.nodes.size)):
            return unstabilized(scores, self.hierarchy)
        graph = None if self.graph is None else self.graph[rows][:, rows]
        return by_graph(scores, self.hierarchy, allowed, graph, self.n_jobs)
