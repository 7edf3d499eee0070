"""Labels for whole clusters, from the enrichment of marker sets."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from census_sc._core.numeric.embedding import PrincipalComponents

from .interface import CLUSTER, Method, Split, contrasts, group_means, highest, log_normalized

MARKERS_PER_TYPE = 50
GENES_PER_CLUSTER = 100
MIN_MARKERS = 1  # users' sets are often two or three genes, which decoupler would drop by default


@dataclass(frozen=True)
class _Clusters:
    of_cell: NDArray[np.intp]
    means: pd.DataFrame
    contrasts: pd.DataFrame
    sets: pd.DataFrame


def _leiden(counts: sparse.csr_array, seed: int) -> NDArray[np.intp]:
    """Leiden on 20 neighbours in 30 components of the 2,000 most variable genes, at resolution 0.8."""
    import igraph
    import leidenalg
    from sklearn.neighbors import kneighbors_graph

    components = PrincipalComponents.fit(counts, 2000, 30)(counts)
    edges = np.column_stack(kneighbors_graph(components, min(20, len(components) - 1)).nonzero())
    graph, quality = igraph.Graph(len(components), edges.tolist()), leidenalg.RBConfigurationVertexPartition
    return np.array(leidenalg.find_partition(graph, quality, resolution_parameter=0.8, seed=seed).membership)


def _marker_sets(split: Split) -> pd.DataFrame:
    """The user's sets, or else the best markers of each type in the training cells."""
    sets = split.markers
    if not sets:
        types, codes = np.unique(split.labels, return_inverse=True)
        best = highest(contrasts(log_normalized(split.reference.X), codes), MARKERS_PER_TYPE)
        sets = dict(zip(types.tolist(), split.reference.var_names.to_numpy()[best], strict=True))
    rows = [(name, gene) for name, genes in sets.items() for gene in genes]
    if not rows:
        raise ValueError("No gene of the marker sets is expressed in these cells. Check the sets' gene names.")
    return pd.DataFrame(rows, columns=["source", "target"])


def _cluster(split: Split) -> _Clusters:
    """Cluster the whole study without its labels, as a user would."""
    values, obs, genes = log_normalized(split.study.X), split.study.obs, split.study.var_names
    if CLUSTER in obs:
        codes = pd.factorize(obs[CLUSTER], use_na_sentinel=False)[0]
    else:
        codes = _leiden(sparse.csr_array(split.study.X), split.seed)
    tables = (pd.DataFrame(measure(values, codes), columns=genes) for measure in (group_means, contrasts))
    means, contrast = (table.rename(index=str) for table in tables)
    return _Clusters(codes, means, contrast, _marker_sets(split))


def _ora(methods: Any, clusters: _Clusters) -> list[str | None]:
    """The set that Fisher's test finds most over-represented in the cluster's own markers, if any is among them."""
    best = []
    for _, contrast in clusters.contrasts.iterrows():
        own = contrast.nlargest(min(GENES_PER_CLUSTER, len(contrast) // 10 + 1)).index
        # Not `methods.ora`: in decoupler 2.2 it takes all but the lowest `n_up` genes.
        tests = methods.query_set(own, clusters.sets, n_bg=len(contrast), tmin=MIN_MARKERS)
        best.append(tests["source"][tests["pval"].idxmin()] if clusters.sets["target"].isin(own).any() else None)
    return best


def _gsea(methods: Any, clusters: _Clusters) -> pd.Series:
    scores, _ = methods.gsea(clusters.contrasts, clusters.sets, tmin=MIN_MARKERS, empty=False, times=100)
    return scores.idxmax(axis=1)


def _gsva(methods: Any, clusters: _Clusters) -> pd.Series:
    varying = clusters.means.loc[:, clusters.means.std() > 0]
    scores, _ = methods.gsva(varying, clusters.sets, tmin=MIN_MARKERS, empty=False)
    return scores.idxmax(axis=1)


def _label(choose: Callable[[Any, _Clusters], Any], clusters: _Clusters, split: Split) -> NDArray[np.object_]:
    import decoupler

    if len(clusters.means) < 2:
        raise ValueError("The cells form one cluster, so there is nothing to contrast it with.")
    return np.array(choose(decoupler.mt, clusters), dtype=object)[clusters.of_cell[split.rows]]


METHODS = {
    name: Method(_cluster, partial(_label, choose), kind="cluster", extra="decoupler")
    for name, choose in {"ora": _ora, "gsea": _gsea, "gsva": _gsva}.items()
}
