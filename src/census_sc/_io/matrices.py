"""The matrices that pipelines write: Matrix Market, 10x's HDF5 and loom.

scanpy's readers take seconds to import, and know only Cell Ranger's own file names, number types and single genomes.
"""

import re
import zlib
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData, concat
from anndata.utils import make_index_unique
from scipy import sparse
from scipy.io import mmread

from census_sc._core.numeric.parallel import blocks
from census_sc._data.matrix.storage import from_dense

from . import axes, delimited, folders

_CELLS_ARE_ROWS = re.compile(r"cells_x_|count_matrix|DGE|quants_mat")
_TENX_COLUMNS = {"id": "gene_ids", "genes": "gene_ids", "feature_type": "feature_types", "gene_names": "name"}


def read_mtx(path: Path) -> AnnData:
    """A matrix in either orientation, with the lists of genes and cells beside it, which may have headers."""
    genes, cells = (_read_list(folders.list_beside(path, kind)) for kind in ("genes", "cells"))
    in_genes, in_cells = (max(map(axes.n_genes, table[:2000].to_numpy().T)) for table in (genes, cells))
    if in_cells > 10 * in_genes:  # as with "rownames" and "colnames"
        genes, cells = cells, genes
    try:
        matrix = mmread(path, spmatrix=False)
    except (ValueError, EOFError, OSError, zlib.error) as error:
        raise ValueError(f"{path} is cut short, or is not in the Matrix Market format: {error}") from error
    ways = [matrix, matrix.T] if _CELLS_ARE_ROWS.search(path.name) else [matrix.T, matrix]
    # A list that is one line too long has a header.
    fitting = (way for way in ways if {len(cells) - way.shape[0], len(genes) - way.shape[1]} <= {0, 1})
    exact = (way for way in ways if way.shape == (len(cells), len(genes)))
    if (matrix := next(exact, next(fitting, None))) is None:
        raise ValueError(
            f"{path} is {' by '.join(f'{n:,}' for n in sorted(ways[0].shape))}, but the files beside it list "
            f"{len(genes):,} genes and {len(cells):,} cells. They must come from the same run."
        )
    if len(genes) > matrix.shape[1]:
        genes = _under_header(genes, "genes", path)
        symbols = [name for name in genes if re.search("symbol|name", name, re.IGNORECASE) and name != "seqnames"]
        var = axes.indexed(genes, axes.gene_column(genes, symbols))
    else:
        names = genes[axes.gene_column(genes, [1 if 1 in genes and 2 * genes[1].nunique() >= len(genes) else 0])]
        var = genes.rename(columns={0: "gene_ids", 2: "feature_types"}).filter(["gene_ids", "feature_types"])
        var = var.set_axis(names.tolist())
    has_header = len(cells) > matrix.shape[0]
    cells = _under_header(cells, "cells", path) if has_header else cells.rename(columns=lambda i: f"column {i + 1}")
    return _assembled(sparse.csr_matrix(matrix, dtype=np.float32), axes.indexed_by_cell(cells), var)


def _read_list(path: Path) -> pd.DataFrame:
    rows = [fields for _, fields in delimited.rows(path, delimited.separator_of(path))]
    if len(rows[0]) == len(rows[-1]) - 1:  # R leaves out the name of the first column
        rows[0].insert(0, "")
    return delimited.padded(rows, "")


def _under_header(table: pd.DataFrame, kind: str, matrix: Path) -> pd.DataFrame:
    """The rows below the first. Raises if that is a gene or a barcode, since every name would then move by one."""
    first = next((name for name in table.iloc[0] if name and not name.isdigit()), "")
    if re.search("[ACGT]{8}", first) or (kind == "genes" and axes.may_be_gene(first)):
        raise ValueError(
            f"{matrix} has {len(table) - 1:,} {kind}, but the file beside it lists {len(table):,}, starting with "
            f"{first!r}. They must come from the same run."
        )
    names = pd.Index([name or f"column {i + 1}" for i, name in enumerate(table.iloc[0])])
    return table[1:].set_axis(make_index_unique(names), axis=1)


def tenx_groups(file: h5py.File) -> list[h5py.Group]:
    """The matrices of a 10x file: one, or in Cell Ranger 2 one for each genome."""
    return [group for group in file.values() if isinstance(group, h5py.Group) and {"barcodes", "indptr"} <= set(group)]


def read_tenx(file: h5py.File) -> AnnData:
    """A feature-barcode matrix, with antibodies, peaks and controls kept beside the genes."""
    parts = []
    for group in tenx_groups(file):
        n_genes, n_cells = map(int, group["shape"])
        values = group["data"].astype("f4")[:], group["indices"].astype("i4")[:], group["indptr"][:].astype(int)
        var = _columns(group.get("features", group), n_genes).rename(columns=_TENX_COLUMNS)
        if "features" not in group:
            var = var[["gene_ids", "name"]].assign(genome=group.name[1:])
        obs = pd.DataFrame(index=_text(group["barcodes"]))
        parts.append(AnnData(sparse.csr_matrix(values, (n_cells, n_genes)), obs=obs, var=var.set_index("name")))
    whole = concat(parts, axis=1, join="outer") if len(parts) > 1 else parts[0]
    return _assembled(whole.X, whole.obs, whole.var)


def read_loom(file: h5py.File) -> AnnData:
    """The main matrix of a loom file, which is dense, with its attributes."""
    matrix = file["matrix"]
    var, obs = (_columns(file[name], n) for name, n in zip(("row_attrs", "col_attrs"), matrix.shape, strict=True))
    name = next((name for name in ("CellID", "obs_names", "cell_names") if name in obs), None)
    obs = axes.indexed(obs, name) if name else axes.indexed_by_cell(obs)
    var = axes.indexed(var, axes.gene_column(var, ["Gene", "var_names"]))
    return _assembled(sparse_by_blocks(matrix).T.tocsr(), obs, var)


def sparse_by_blocks(dense: Any) -> sparse.csr_matrix:
    """A dense matrix as a sparse one, without a dense copy of all of it."""
    parts = blocks(max(1, len(dense)), max(64, 2**22 // max(1, dense.shape[1])))  # loom compresses 64 rows together
    return sparse.csr_matrix(sparse.vstack([from_dense(dense[rows]) for rows in parts]))


def _text(dataset: h5py.Dataset) -> list[str]:
    return [value.decode() if isinstance(value, bytes) else str(value) for value in dataset[:].tolist()]


def _columns(group: h5py.Group, length: int) -> pd.DataFrame:
    """The group's arrays of that length, as a table of text."""
    kept = {name: part for name, part in group.items() if getattr(part, "shape", None) == (length,) and name[0] != "_"}
    return pd.DataFrame({name: _text(part) for name, part in kept.items()}, index=range(length), dtype=object)


def _assembled(matrix: sparse.csr_matrix, obs: pd.DataFrame, var: pd.DataFrame) -> AnnData:
    return AnnData(matrix, obs=obs, var=var.set_axis(make_index_unique(var.index.rename(None))))
