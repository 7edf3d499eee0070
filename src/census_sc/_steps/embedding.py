"""The embedding and the fine clusters that contour stabilising needs: found in the data, or computed."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from census_sc._core.contours.fine_clusters import cluster_count, fine_clusters
from census_sc._core.contours.history import History
from census_sc._core.numeric.embedding import NoVariationError, PrincipalComponents, umap_layout
from census_sc._data import suggest
from census_sc._data.adapter import Handle
from census_sc._data.keys import Keys
from census_sc._data.matrix.expression import Expression
from census_sc._data.results.stored import Entries, Result, known_cells

OWN_UMAP = "X_census_umap"
USERS_UMAP = "X_umap"
FINE_CLUSTERS = "fine_clusters"
SAMPLE_CELLS = 10_000
TILES_PER_ROW = 5


@dataclass(frozen=True)
class Umap:
    """The settings of a UMAP. The defaults are the paper's."""

    n_genes: int = 2000
    n_pcs: int = 50
    n_neighbors: int = 30
    min_dist: float = 0.3

    def __post_init__(self) -> None:
        if min(self.n_genes, self.n_pcs, self.n_neighbors) < 2 or not 0 <= self.min_dist <= 1:
            raise ValueError(f"Cannot compute {self}. min_dist must lie between 0 and 1, and the rest be 2 or more.")

    def embed(
        self, expression: Expression, rows: NDArray[np.intp], rng: np.random.Generator, n_jobs: int | None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        """The points of the cells at `rows`, and the entry for `uns`."""
        expression = expression.all_genomes  # or a xenograft's mouse cells would be placed by their ambient RNA
        sample = np.sort(rng.choice(rows, min(len(rows), SAMPLE_CELLS), replace=False))
        project = PrincipalComponents.fit(expression.read(sample), self.n_genes, self.n_pcs)
        parts = expression.map(lambda chunk, _: project(chunk), rows=rows, n_jobs=n_jobs, description="projecting")
        components = np.concatenate([part for _, part in parts])
        params = asdict(self) | {"slot": expression.slot, "n_genes": len(project.genes), "n_pcs": components.shape[1]}
        return umap_layout(components, self.n_neighbors, self.min_dist, seed_from(rng)), {"params": params}


def seed_from(rng: np.random.Generator) -> int:
    """A seed for a library that takes no Generator."""
    return int(rng.integers(2**31 - 1))


def embedding_key_in(adata: AnnData, key: str | None) -> str | None:
    """The `obsm` key to use: `key`, else that of `pp.embed`, else the user's UMAP, else `None`."""
    if key is not None:
        if key not in adata.obsm:
            raise suggest.unknown("embedding", key, adata.obsm)
        return key
    # Without its entry in `uns`, as after concatenating, it may be several objects' UMAPs on top of each other.
    if OWN_UMAP in adata.obsm and OWN_UMAP in adata.uns:
        return OWN_UMAP
    return USERS_UMAP if USERS_UMAP in adata.obsm else None


def read_embedding(adata: AnnData, key: str) -> NDArray[np.float64]:
    """The first two dimensions of `obsm[key]`. They may be missing for barcodes that are known to be no cells."""
    values = np.asarray(adata.obsm[key])
    if values.ndim != 2 or values.shape[1] < 2 or values.dtype.kind not in "fiu":
        raise ValueError(f"obsm[{key!r}] is not a dense table of two or more coordinates. Run cs.pp.embed.")
    points = values[:, :2].astype(np.float64)
    placed = np.isfinite(points).all(axis=1)
    if not placed.all() and (missing := int((known_cells(Handle(adata)) & ~placed).sum())):
        raise ValueError(f"obsm[{key!r}] lacks coordinates for {missing:,} cell(s). Remove them, or run cs.pp.embed.")
    if placed.sum() > 2 and not np.ptp(points[placed], axis=0).any():
        raise ValueError(f"obsm[{key!r}] puts every cell at the same point. Run cs.pp.embed.")
    return points


def cluster_column(clusters: NDArray[np.integer]) -> pd.Categorical:
    """Cluster numbers without gaps, or -1 for none, as scanpy stores them."""
    return pd.Categorical.from_codes(clusters, [str(number) for number in range(clusters.max() + 1)])


class ClusteredEmbedding:
    """Each cell's place and cluster. What the data lack is computed when asked for, for each sample by itself."""

    def __init__(
        self,
        handle: Handle,
        expression: Callable[[], Expression],
        embedding_key: str | None,
        cluster_key: str | None,
        rng: int | np.random.Generator | None,
        n_jobs: int | None,
    ) -> None:
        adata = handle.adata
        if cluster_key is None and FINE_CLUSTERS in adata.obs.columns and FINE_CLUSTERS in adata.uns:
            cluster_key = FINE_CLUSTERS
        self.embedding_key, self.cluster_key = embedding_key_in(adata, embedding_key), cluster_key
        self.points = read_embedding(adata, self.embedding_key) if self.embedding_key else np.zeros((adata.n_obs, 2))
        self.clusters = pd.factorize(handle.column(cluster_key))[0] if cluster_key else np.full(adata.n_obs, -1)
        self._expression, self._seed, self._n_jobs = expression, seed_from(np.random.default_rng(rng)), n_jobs
        self._placed = np.zeros(adata.n_obs, dtype=bool)
        self._n_samples = 0
        self._record: dict[str, Any] = {}

    def of(self, rows: NDArray[np.intp], n_types: int) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """The points and clusters of a sample, or of some cells of a sample that has been asked for before."""
        if self.cluster_key and (missing := int((self.clusters[rows] < 0).sum())):
            raise ValueError(f"{self.cluster_key!r} has no cluster for {missing:,} cell(s). Run cs.pp.fine_clusters.")
        if not self._placed[rows].all():
            points = self.points[rows] if self.embedding_key else self._embed(rows)
            if not self.cluster_key:
                found = fine_clusters(points, cluster_count(n_types, len(rows)), seed=self._seed, n_jobs=self._n_jobs)
                self.clusters[rows] = found + self.clusters.max() + 1
            if not self.embedding_key:  # side by side, so that a plot of all samples can be read
                self.points[rows] = points + 1.25 * np.array(divmod(self._n_samples, TILES_PER_ROW)[::-1])
            self._placed[rows] = True
            self._n_samples += 1
        return self.points[rows], self.clusters[rows]

    def _embed(self, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        """A UMAP within the unit square."""
        with suppress(NoVariationError):
            rng = np.random.default_rng(self._seed)
            points, self._record = Umap().embed(self._expression(), rows, rng, self._n_jobs)
            return (points - points.min(axis=0)).astype(np.float64) / np.ptp(points, axis=0).max()
        return np.zeros((len(rows), 2))

    def add_to(self, keys: Keys, entries: Entries) -> dict[str, str]:
        """Add what was computed to the entries about to be written. Returns the keys of the embedding and clusters."""
        entries.obs[keys.fine_cluster] = cluster_column(self.clusters)
        if not self.embedding_key:
            entries.obsm[OWN_UMAP] = self.points.astype(np.float32)
            if self._n_samples == 1 and self._record:  # later runs may use it
                entries.uns[OWN_UMAP] = self._record
        return {"embedding_key": self.embedding_key or OWN_UMAP, "cluster_key": self.cluster_key or keys.fine_cluster}


def stored_contours(result: Result) -> tuple[NDArray[np.float64], History]:
    """The embedding and the rounds of a run with `keep_contours=True`."""
    adata = result.handle.adata
    if "contours" not in result.record or result.keys.contour_labels not in adata.obsm:
        raise ValueError("No contours were kept. Annotate with stabilize='contour' and keep_contours=True.")
    key = str(result.record["params"]["embedding_key"])
    history = History(np.asarray(adata.obsm[result.keys.contour_labels]), **result.record["contours"])
    return read_embedding(adata, embedding_key_in(adata, key) or key), history
