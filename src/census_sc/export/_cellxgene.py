"""A file for the cellxgene viewer and the CELLxGENE schema."""

import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique

from census_sc._core.messages import logger
from census_sc._core.numeric.embedding import NoVariationError
from census_sc._data import ontology
from census_sc._data.keys import Keys
from census_sc._data.lazy import loaded
from census_sc._data.matrix.slots import x_of
from census_sc._data.ontology import UNKNOWN
from census_sc._data.results.stored import open_result
from census_sc._io import files
from census_sc._io.output import StrPath, check_writable
from census_sc._steps.embedding import OWN_UMAP, Umap

TERM_COLUMN = "cell_type_ontology_term_id"
ORGANISM = "organism_ontology_term_id"
BANNED_TERMS = ("CL:0000255", "CL:0000257", "CL:0000548")
# Schema 7.1 refuses these names: the portal writes them itself, or they have been dropped.
RESERVED_IN_OBS = (
    "cell_type assay disease sex tissue self_reported_ethnicity development_stage observation_joinid "
    "experimental_condition perturbation_types organism organism_ontology_term_id ethnicity ethnicity_ontology_term_id"
).split()
RESERVED_IN_VAR = "feature_name feature_reference feature_biotype feature_length feature_type".split()
RESERVED_IN_UNS = (
    "schema_version schema_reference citation organism is_pre_analysis X_normalization default_field tags version "
    "layer_descriptions contributors preprint_doi publication_doi project_description project_links project_name"
).split()


def cellxgene(
    data: Any,
    path: StrPath,
    *,
    key: str = "census",
    mod: str | None = None,
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
) -> None:
    """Write an .h5ad file that the cellxgene viewer opens, with annotations as the CELLxGENE schema wants them.

    `data` is not changed. A submission also needs facts that only its authors know, such as the assay and the donor.

    Parameters
    ----------
    data
        An AnnData or a MuData that :func:`census_sc.tl.annotate` has labelled.
    path
        The file, ending in ".h5ad".
    key, mod
        The `key_added` and the modality of the annotation. Of a MuData, only that modality is written.
    rng, n_jobs
        The seed and the threads for a UMAP, which is computed if `obsm` has no `X_` embedding.

    Returns
    -------
    `None`. Beyond what `data` hold, the file has `obs["cell_type_ontology_term_id"]`, unless they have their own,
    `obsm["X_census_umap"]` if it was computed, and `uns["default_embedding"]`. Names that the schema reserves,
    such as `cell_type`, get the prefix `author_`. Repeated names are made unique, and what the schema forbids is left
    out: unused categories, empty `uns` values and `obsm` entries that are not numeric arrays. If most barcodes are
    empty droplets, as in an unfiltered matrix, only the cells are written.
    """
    result = open_result(data, key, mod)
    if Path(path).suffix.lower() != ".h5ad":
        raise ValueError(f"cellxgene reads only .h5ad files, not {path}. End the name with .h5ad.")
    check_writable(path, result.handle.backing_files)
    adata, cells = result.handle.adata, result.annotation.cells
    if is_raw := 0 < 2 * cells.sum() < len(cells):
        logger.info(f"Left out the {(~cells).sum():,} barcodes that are not cells.")
    rows = np.flatnonzero(cells) if is_raw else np.arange(len(cells))

    def kept(values: Any) -> Any:
        return values[rows] if is_raw else values  # picking rows would load a matrix that is on disk

    layers = {name: kept(adata.layers[name]) for name in adata.layers if name is not None}
    matrix = next(iter(layers.values()), None) if x_of(adata) is None else kept(adata.X)
    if matrix is None:
        raise ValueError("X is empty, and the viewer shows only X. Pass adata.raw.to_adata().")
    obs = loaded(adata.obs).assign(**result.updates.obs).iloc[rows]
    obs, uns = _annotations(obs, {**adata.uns, **result.updates.uns}, result.keys)
    obsm = {name: kept(array) for name in adata.obsm if (array := _as_embedding(name, adata.obsm[name])) is not None}
    if not any(name.startswith("X_") for name in obsm):
        logger.info("The data have no embedding, so a UMAP is computed for the viewer.")
        try:
            obsm[OWN_UMAP], _ = Umap().embed(result.expression, rows, np.random.default_rng(rng), n_jobs)
        except NoVariationError:  # one cell, or copies of it
            obsm[OWN_UMAP] = np.zeros((len(obs), 2), dtype=np.float32)
    if uns.get("default_embedding") not in obsm:
        shown = [name for name in obsm if name.startswith("X_")]
        uns["default_embedding"] = min(shown, key=lambda name: ("umap" not in name.lower(), obsm[name].shape[1]))
    obsp = {name: graph[rows][:, rows] if is_raw else graph for name, graph in adata.obsp.items()}
    parts = {"obsm": obsm, "obsp": obsp, "varm": dict(adata.varm), "varp": dict(adata.varp), "layers": layers}
    if (raw := adata.raw) is not None:
        parts["raw"] = {"X": kept(raw.X), "var": _plain_genes(raw.var, "feature_is_filtered"), "varm": dict(raw.varm)}
    with warnings.catch_warnings(action="ignore"):  # notes on how anndata stores what it is given
        exported = AnnData(matrix, obs=obs, var=_plain_genes(adata.var), uns=uns, **parts)
    files.write(exported, path, nullable_strings=False)


def _annotations(obs: pd.DataFrame, uns: Mapping[str, Any], keys: Keys) -> tuple[pd.DataFrame, dict[str, Any]]:
    """`obs` and `uns` as the schema wants them. Each category keeps its colour."""
    from matplotlib.colors import is_color_like, to_hex

    palettes = {
        name: dict(zip(map(str, obs[name].cat.categories), loaded(colors), strict=False))
        for name in obs.select_dtypes("category")
        if np.ndim(colors := uns.get(Keys.colors(name), "")) > 0
    }
    if ORGANISM in obs and obs[ORGANISM].nunique() == 1:  # where the schema now wants it
        uns = {ORGANISM: str(obs[ORGANISM].dropna().iloc[0]), **uns}
    renamed, moved = _free_names(obs, RESERVED_IN_OBS), _free_names(uns, RESERVED_IN_UNS)
    uns = {moved.get(name, name): value for name, value in uns.items()}
    if "batch_condition" in uns:
        uns["batch_condition"] = [renamed.get(name, name) for name in np.atleast_1d(loaded(uns["batch_condition"]))]
    obs = obs.rename(columns=renamed)
    palettes = {renamed.get(name, name): palette for name, palette in palettes.items()}
    if TERM_COLUMN in obs:
        logger.info(f"Kept the data's own {TERM_COLUMN}; the predicted ids are in {keys.cell_type_ontology_term_id}.")
    else:
        terms = obs.get(keys.cell_type_ontology_term_id, obs[keys.cell_type]).astype(object)
        allowed = {term: term for term in terms.unique() if ontology.is_current(term) and term not in BANNED_TERMS}
        obs[TERM_COLUMN] = pd.Categorical([allowed.get(term, UNKNOWN) for term in terms])
        labels = dict(zip(obs[TERM_COLUMN], obs[keys.cell_type], strict=True))
        palettes[TERM_COLUMN] = {term: palettes.get(keys.cell_type, {}).get(label) for term, label in labels.items()}
    obs = _plain_table(obs)
    kept = _without_empty({name: value for name, value in uns.items() if not name.endswith("_colors")})
    for name, palette in palettes.items():
        colors = [palette.get(str(category)) for category in obs[name].cat.categories]
        if colors and all(map(is_color_like, colors)):
            kept[Keys.colors(name)] = np.array([to_hex(color) for color in colors], dtype=object)
    return obs, kept


def _free_names(names: Iterable[str], reserved: list[str]) -> dict[str, str]:
    """A new name for each that is reserved, as are all that start with two underscores."""
    taken = set(names)
    renamed = {name: f"author_{name}" for name in taken if name in reserved or str(name).startswith("__")}
    for name in renamed:
        while renamed[name] in taken:
            renamed[name] = f"author_{renamed[name]}"
    return renamed


def _plain_genes(var: Any, *also_reserved: str) -> pd.DataFrame:
    var = loaded(var)
    return _plain_table(var.rename(columns=_free_names(var, [*RESERVED_IN_VAR, *also_reserved])))


def _plain_table(table: pd.DataFrame) -> pd.DataFrame:
    """A copy with unique names, in the column types that the viewer and the validator both read."""

    def plain(values: pd.Series) -> Any:
        if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
            return values.to_numpy()
        if pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values):
            return values.to_numpy(dtype=float, na_value=np.nan)
        used = values.astype("category").cat.remove_unused_categories().array
        names = pd.Index([str(name) for name in used.categories], dtype=object)
        return pd.Categorical.from_codes(used.codes, make_index_unique(names), ordered=used.ordered)

    with warnings.catch_warnings(action="ignore"):  # says that a suffix such as "-1" was there already
        index = make_index_unique(pd.Index(table.index.to_list(), dtype=object))
    return pd.DataFrame({name: plain(values) for name, values in table.items()}, index=index)


def _without_empty(entries: Mapping[str, Any]) -> dict[str, Any]:
    nested = {key: _without_empty(v) if isinstance(v, Mapping) else loaded(v) for key, v in entries.items()}
    sizes = {key: len(v) if isinstance(v, str | list | dict) else np.size(v) for key, v in nested.items()}
    return {key: value for key, value in nested.items() if value is not None and sizes[key]}


def _as_embedding(name: str, values: Any) -> np.ndarray | None:
    """`values` as the schema allows them in `obsm`, if it does."""
    array = np.asarray(loaded(values))
    if array.dtype.kind not in "fiu" or array.ndim < 2 or array.shape[1] < (2 if name.startswith("X_") else 1):
        return None
    return None if np.isinf(array).any() or np.isnan(array).all() else array
