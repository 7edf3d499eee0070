"""Real blood cells that need no download."""

import warnings

from anndata import AnnData


def pbmc() -> AnnData:
    """The 700 blood cells that scanpy bundles, from 10x Genomics' 68k PBMCs (Zheng et al. 2017).

    Returns
    -------
    700 cells by 765 genes. `X` is scaled and `.raw` holds logs; newer versions of scanpy add `layers["counts"]`, which
    gives the same labels. `obs["bulk_labels"]` has the study's own labels, `obs["louvain"]` clusters, and
    `obsm["X_umap"]` an embedding.
    """
    with warnings.catch_warnings(action="ignore"):  # about the age of scanpy's file, and scanpy's own imports
        from scanpy.datasets import pbmc68k_reduced

        return pbmc68k_reduced()
