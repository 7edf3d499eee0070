"""The paper's UMAP."""

from typing import Any

import numpy as np

from census_sc._data.adapter import resolve
from census_sc._data.matrix.expression import open_expression
from census_sc._data.results.stored import known_cells
from census_sc._steps import embedding


def embed(
    data: Any,
    *,
    n_genes: int = 2000,
    n_pcs: int = 50,
    n_neighbors: int = 30,
    min_dist: float = 0.3,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    mod: str | None = None,
    key_added: str = embedding.OWN_UMAP,
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
    copy: bool = False,
) -> Any:
    """Compute a UMAP for plots and contour stabilising, without changing the expression values.

    The steps are the paper's: log counts per 10,000, variable genes, scaling, principal components and UMAP. Genes
    and components are learnt from at most 10,000 cells, and the rest are read in chunks. Annotate a raw matrix first:
    its empty droplets are then left out, and get missing coordinates.

    Parameters
    ----------
    data
        An AnnData or a MuData.
    n_genes
        The number of variable genes.
    n_pcs, n_neighbors
        The numbers of principal components and of neighbours. A small query gets at most one for every ten cells.
    min_dist
        How closely UMAP may pack cells, from 0 to 1.
    layer, use_raw, gene_symbols, mod
        Where expression and gene names are, as in :func:`census_sc.tl.annotate`.
    key_added
        The key in `obsm` and `uns`. Contour stabilising finds the default by itself.
    rng
        A seed or a Generator.
    n_jobs
        Threads for reading. UMAP runs on one, so that a seed gives one result.
    copy
        Return a changed copy and leave `data` alone.

    Returns
    -------
    `None`, or the copy. Writes `obsm[key_added]`, float32, cells by 2, and `uns[key_added]["params"]`.
    """
    handle = resolve(data, mod)
    expression = open_expression(handle.adata, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols)
    handle.check_writable(copy=copy)
    rows, points = np.flatnonzero(known_cells(handle)), np.full((expression.n_cells, 2), np.nan, np.float32)
    umap = embedding.Umap(n_genes, n_pcs, n_neighbors, min_dist)
    points[rows], record = umap.embed(expression, rows, np.random.default_rng(rng), n_jobs)
    return handle.write(obsm={key_added: points}, uns={key_added: record}, copy=copy)
