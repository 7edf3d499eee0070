"""The paper's fine clusters."""

from typing import Any

import numpy as np

from census_sc._core.contours import fine_clusters as leiden
from census_sc._data.adapter import resolve
from census_sc._data.keys import Keys
from census_sc._steps import embedding


def fine_clusters(
    data: Any,
    *,
    n_types: int = 20,
    n_clusters: int | None = None,
    embedding_key: str | None = None,
    mod: str | None = None,
    key_added: str = embedding.FINE_CLUSTERS,
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
    copy: bool = False,
) -> Any:
    """Cut an embedding into many small Leiden clusters, on the shared-neighbour graph of its first two dimensions.

    Parameters
    ----------
    data
        An AnnData or a MuData.
    n_types
        How many cell types to expect. There will be about ten clusters for each.
    n_clusters
        The number of clusters to aim for, in place of that rule.
    embedding_key
        A key of `obsm`. By default the result of :func:`census_sc.pp.embed`, or else `"X_umap"`.
    mod
        The modality of a MuData.
    key_added
        The key in `obs` and `uns`. Contour stabilising finds the default by itself.
    rng
        A seed or a Generator.
    n_jobs
        Threads for the neighbour search.
    copy
        Return a changed copy and leave `data` alone.

    Returns
    -------
    `None`, or the copy. Writes `obs[key_added]`, categorical, and `uns[key_added]["params"]`.
    """
    handle = resolve(data, mod)
    handle.check_writable(copy=copy)
    adata = handle.adata
    if n_types < 1 or (n_clusters is not None and n_clusters < 1) or not adata.n_obs:
        raise ValueError(f"Cannot cluster {adata.n_obs} cells with {n_types=}, {n_clusters=}. Each must be positive.")
    key = embedding.embedding_key_in(adata, embedding_key)
    if key is None:
        raise ValueError("The data have no UMAP in obsm. Run cs.pp.embed first, or name one with embedding_key.")
    points, clusters = embedding.read_embedding(adata, key), np.full(adata.n_obs, -1)
    placed = np.flatnonzero(np.isfinite(points).all(axis=1))
    wanted = n_clusters or leiden.cluster_count(n_types, len(placed))
    seed = embedding.seed_from(np.random.default_rng(rng))
    clusters[placed] = leiden.fine_clusters(points[placed], wanted, seed=seed, n_jobs=n_jobs)
    return handle.write(
        obs={key_added: embedding.cluster_column(clusters)},
        uns={key_added: {"params": {"embedding_key": key, "n_clusters": wanted}}},
        drop=[Keys.colors(key_added)],
        copy=copy,
    )
