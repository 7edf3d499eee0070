"""The cells of Seurat and SingleCellExperiment objects, and of bare matrices, that R saved."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData, concat
from scipy import sparse

from census_sc._core.messages import logger
from census_sc._data import suggest

from . import axes
from .matrices import sparse_by_blocks
from .r_files import read_r

_EXPRESSION = ("counts", "X", "raw", "logcounts", "normcounts", "tpm", "cpm")  # assays, from the best


def read_cells(path: Path) -> AnnData:
    """The counts of the one object in the file, with its metadata in `obs` and its embeddings in `obsm`."""
    content = read_r(path)
    if not _holds_cells(content):
        listed = dict(enumerate(content, 1)) if isinstance(content, list) else content
        listed = listed if isinstance(listed, dict) and "class" not in listed else {}  # an object's parts are no list
        found = {name: item for name, item in listed.items() if _holds_cells(item)}
        found = {name: item for name, item in found.items() if isinstance(item, dict)} or found  # before data frames
        if len(found) != 1:
            held = f"several objects ({suggest.listing(found)})" if found else f"an R {_class_of(content)}"
            raise ValueError(
                f"{path} holds {held}. Save one Seurat object (version 3 or later), SingleCellExperiment or matrix."
            )
        (content,) = found.values()
    read = _seurat if "meta.data" in content else _experiment if "colData" in content else _bare_matrix
    try:
        return read(content)
    except ValueError as error:
        raise ValueError(f"Cannot read the cells of {path}: {error}") from error


def _holds_cells(value: Any) -> bool:
    kinds = ({"assays", "meta.data"}, {"assays", "colData"}, {"Dimnames", "x"})
    return isinstance(value, pd.DataFrame) or (isinstance(value, dict) and any(kind <= set(value) for kind in kinds))


def _class_of(value: Any) -> str:
    if isinstance(value, dict) and "class" in value:
        return f"object of class {value['class'][0]!r}"
    return "list" if isinstance(value, dict | list) else "value without names of genes and cells"


def _transposed(matrix: Any) -> sparse.csr_matrix:
    """R's genes by cells as cells by genes."""
    if isinstance(matrix, pd.DataFrame | np.ndarray):
        return sparse_by_blocks(np.asarray(matrix).T)
    if not {"Dim", "x"} <= set(matrix or ()):
        raise ValueError(
            f"its matrix is an R {_class_of(matrix)}, whose values are kept elsewhere. "
            'Convert it with as(matrix, "dgCMatrix") and save again.'
        )
    values, shape = matrix["x"].astype(np.float32), tuple(matrix["Dim"][::-1])
    if "p" in matrix:
        kind, indices = (sparse.csr_matrix, "i") if "i" in matrix else (sparse.csc_matrix, "j")
        return kind((values, matrix[indices], matrix["p"]), shape).tocsr()
    return sparse.csr_matrix((values, (matrix["j"], matrix["i"])) if "i" in matrix else values.reshape(shape), shape)


def _names(matrix: Any) -> list[Any]:
    """The names of a matrix's rows and of its columns. Either may be `None`."""
    if isinstance(matrix, pd.DataFrame):
        return [None if isinstance(index, pd.RangeIndex) else index for index in matrix.axes]
    names = matrix.get("Dimnames", [None, None]) if isinstance(matrix, dict) else [None, None]
    return list(names.values() if isinstance(names, dict) else names)


def _table(columns: Any, names: Any, length: int) -> pd.DataFrame:
    """The plain columns of a data frame, in types that any file can hold."""
    table = pd.DataFrame(index=list(map(str, range(length) if names is None else names)))
    for name, values in columns.items() if isinstance(columns, dict | pd.DataFrame) else ():
        if getattr(values, "shape", None) == (length,):
            series = pd.Series(values)
            is_plain = pd.api.types.is_numeric_dtype(series) or isinstance(series.dtype, pd.CategoricalDtype)
            plain = series if is_plain else series.map(str, na_action="ignore").astype("category")
            table[name.replace("/", "_")] = plain.array
    return table


def _embed(adata: AnnData, name: str, points: Any) -> None:
    """Store coordinates under scanpy's name for them. Cells that have none get NaN."""
    if isinstance(points, pd.DataFrame) and len(points) != adata.n_obs and points.index.isin(adata.obs_names).any():
        points = points.reindex(adata.obs_names)
    elif isinstance(points, pd.DataFrame) and points.index.is_unique and adata.obs_names.isin(points.index).all():
        points = points.loc[adata.obs_names]
    if np.ndim(points) == 2 and len(points) == adata.n_obs and np.size(points):
        key = name if name == "spatial" else f"X_{name.lower().removeprefix('x_').replace('/', '_')}"
        adata.obsm[key] = np.ascontiguousarray(points, dtype=np.float64)


def _bare_matrix(matrix: Any) -> AnnData:
    """A matrix or a data frame, with the genes on whichever axis names more of them."""
    beside = None
    if isinstance(matrix, pd.DataFrame) and len(beside := matrix.select_dtypes(exclude="number").map(str)):
        matrix = matrix.select_dtypes("number")
    values, (rows, columns) = _transposed(matrix), _names(matrix)
    down, across = _table(beside, rows, values.shape[1]), _table(None, columns, values.shape[0])
    if axes.n_genes(across.index) > max(map(axes.n_genes, [down.index, *(down[name] for name in down)])):
        adata = AnnData(values.T.tocsr(), obs=down, var=across)
    else:
        adata = AnnData(values, obs=across, var=down)
    if (describe := axes.descriptors(adata.var_names.tolist())).any():
        notes = adata[:, describe].to_df()
        adata = adata[:, ~describe].copy()
        adata.obs = adata.obs.assign(**_table(notes, None, adata.n_obs).set_axis(adata.obs_names))
    return adata


def _seurat(seurat: dict[str, Any]) -> AnnData:
    obs = _table(seurat["meta.data"], seurat["meta.data"].index, len(seurat["meta.data"]))
    assays = {name: layers for name, assay in seurat["assays"].items() if (layers := _layers(assay))}
    if not assays:
        raise ValueError("no assay has counts or normalised data. Save an object that has them.")
    # An assay with under a tenth of the genes of the largest holds antibodies, which may be named like genes.
    size = {name: axes.n_genes(layers[0][1]) for name, layers in assays.items()}
    derived = {"SCT", "integrated", *(name for name in assays if "SCTModel.list" in seurat["assays"][name])}
    large = [name for name in assays if 10 * size[name] >= max(size.values())]
    name = max(large, key=lambda name: (name == "RNA", name not in derived, size[name]))
    logger.info(f"Reading the assay {name!r} of the Seurat object.")
    parts = [
        AnnData(_transposed(matrix), obs=pd.DataFrame(index=cells), var=pd.DataFrame(index=genes))
        for matrix, genes, cells in assays[name]
    ]
    adata = parts[0] if len(parts) == 1 else concat(parts, join="outer")
    if not adata.obs_names.equals(obs.index):
        adata = adata[~adata.obs_names.duplicated()]
        adata = adata[obs.index[obs.index.isin(adata.obs_names)]].copy()
    if "active.ident" in seurat and "ident" not in obs and len(seurat["active.ident"]) == len(obs):
        obs["ident"] = seurat["active.ident"]
    adata.obs = obs if len(obs) == adata.n_obs else obs.loc[adata.obs_names]
    for key, reduction in (seurat.get("reductions") or {}).items():
        _embed(adata, key, reduction["cell.embeddings"])
    centroids = [image.get("boundaries", {}).get("centroids") for image in (seurat.get("images") or {}).values()]
    if places := [pd.DataFrame(np.asarray(part["coords"]), index=part["cells"]) for part in centroids if part]:
        points = pd.concat(places)
        _embed(adata, "spatial", points[~points.index.duplicated()])
    return adata


def _layers(assay: dict[str, Any]) -> list[tuple[Any, Any, Any]]:
    """The counts, or else the normalised data, with their genes and cells. Seurat 5 may split them by sample."""
    for kind in ("counts", "data"):
        if "layers" not in assay:
            if all(names is not None and len(names) for names in _names(assay.get(kind))):
                return [(assay[kind], *_names(assay[kind]))]
        elif names := [name for name in assay["layers"] if name.partition(".")[0] == kind]:
            names = [kind] if kind in names and assay["cells"][kind].all() else names
            axes_of = (assay["features"], assay["cells"])
            layers = [(assay["layers"][name], *(axis.index[axis[name]] for axis in axes_of)) for name in names]
            if assay["cells"][names].sum(axis=1).max() > 1:  # antibodies have a layer, so put the genes' first
                layers.sort(key=lambda layer: -axes.n_genes(layer[1]))
            return layers
    return []


def _experiment(experiment: dict[str, Any]) -> AnnData:
    assays = ((experiment["assays"] or {}).get("data") or {}).get("listData")
    if not assays:
        raise ValueError("it has no assay. Save an object with counts.")
    assays = assays if isinstance(assays, dict) else {"X": assays[0]}
    for name in [name for name in _EXPRESSION if name in assays] or list(assays)[:1]:
        if not ((values := _transposed(assays[name])).data < 0).any():  # an X from scanpy may be scaled
            break
    logger.info(f"Reading the assay {name!r} of the experiment.")
    cells = experiment["colData"]
    rows = experiment.get("rowRanges", experiment)
    genes = rows.get("partitioning", rows.get("ranges", rows)).get("NAMES")
    obs = _table(cells["listData"], cells["rownames"], values.shape[0])
    if cells["rownames"] is None and "Barcode" in obs:  # as DropletUtils leaves them
        obs.index = obs["Barcode"].astype(str).tolist()
    adata = AnnData(values, obs=obs, var=_table(rows["elementMetadata"]["listData"], genes, values.shape[1]))
    internal = experiment.get("int_colData", {}).get("listData") or {}
    for key, points in (internal.get("reducedDims", experiment.get("reducedDims", {})).get("listData") or {}).items():
        _embed(adata, key, points)
    _embed(adata, "spatial", internal.get("spatialCoords"))
    return adata
