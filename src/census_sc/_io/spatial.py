"""The positions of the cells of Xenium, CosMx, MERSCOPE and Visium runs."""

from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from census_sc._core.messages import logger

from . import axes, folders

_COORDINATES = (
    ["x_centroid", "y_centroid"],
    ["CenterX_global_px", "CenterY_global_px"],
    ["center_x", "center_y"],
    ["pxl_col_in_fullres", "pxl_row_in_fullres"],
)


def with_positions(adata: AnnData, matrix: Path) -> AnnData:
    """`adata` with the run's table of cells in `obs`, and their coordinates in `obsm["spatial"]`."""
    if {"fov", "cell_ID"} <= set(adata.obs):  # CosMx has a row for what lies outside all cells
        adata = adata[adata.obs["cell_ID"].to_numpy() != 0].copy()
    if path := folders.cell_table_beside(matrix):
        try:
            table = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path, dtype={0: str})
        except ImportError:
            logger.warning(f"The cells' positions were not read, since {path} needs pyarrow. Run: pip install pyarrow")
            return adata
        keys = ["cell_ID", "fov"] if {"fov", "cell_ID"} <= set(table) else table.columns[:1]
        names = axes.indexed_by_cell(table[keys].astype(str)).index
        table = (table if len(keys) > 1 else table.drop(columns=keys)).set_axis(names)
        if not names.is_unique or not adata.obs_names.isin(names).any():
            raise ValueError(f"{path} does not list each cell of {matrix} once. Remove it, or use this run's own.")
        table = table.reindex(adata.obs_names).rename(columns=lambda name: name.replace("/", "_"))
        for name in table.columns.difference(adata.obs.columns, sort=False):
            is_text = not pd.api.types.is_numeric_dtype(values := table[name])
            adata.obs[name] = pd.Categorical(values.map(str, na_action="ignore")) if is_text else values.array
    for pair in _COORDINATES:
        if set(pair) <= set(adata.obs):
            adata.obsm["spatial"] = adata.obs[pair].to_numpy(np.float64)
    return adata
