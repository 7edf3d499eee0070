"""Cells on an embedding."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from census_sc import get
from census_sc._data import suggest
from census_sc._data.results.stored import Result, open_result
from census_sc.get._groups import named_column

from ._canvas import BACKGROUND, FAINT, Panels, canvas, colorbar, finish, legend, one_line
from ._cells import Positions, category_colors, positions, scatter, with_rare_pooled
from ._placement import label_groups

PLACES = ("on data", "right margin", "none")
MAX_CATEGORIES = 1000
MAX_ON_DATA = 40
LEAST_ON_DATA = 0.005  # a type is named on the data if it has this share of the cells, or over 20 cells


def embedding(
    data: Any,
    color: str | Sequence[str] = "cell_type",
    *,
    basis: str | None = None,
    legend_loc: Literal["on data", "right margin", "none"] | None = None,
    size: float | None = None,
    ncols: int = 2,
    key: str = "census",
    mod: str | None = None,
    ax: Panels = None,
    show: bool | None = None,
) -> Any:
    """Draw the cells, without empty droplets, on an embedding, coloured by label, confidence or any other column.

    Parameters
    ----------
    data
        An annotated AnnData or MuData. It is not changed.
    color
        One column or several, for a panel each. The annotation's own go without their prefix: `"cell_type"`,
        `"confidence"`, `"novelty"`, `"quality"`, `"malignant"`, `"clone"`, `"state"`, ... Write `"obs:cell_type"`
        for a column of yours that has one of these names. The name of a program, such as `"cycling"`, gives its score.
    basis
        A key of `obsm`, with or without `X_`. By default the UMAP of :func:`census_sc.pp.embed`, else your UMAP or
        t-SNE. If there is none, a t-SNE of up to 3,000 cells is computed for this picture alone.
    legend_loc
        By default cell types are named on the data, and other values in the margin. So are types that find no room.
    size
        The area of a point; by default it follows the number of cells.
    ncols
        Panels in a row.
    key, mod
        The `key_added` and the modality of the annotation.
    ax
        Axes to draw on, one for each panel.
    show
        Show the figure, and return nothing. By default only if no `ax` is given.

    Returns
    -------
    If not shown, the Axes, or a list of them for several panels.
    """
    result, names = open_result(data, key, mod), [color] if isinstance(color, str) else list(color)
    if legend_loc not in (None, *PLACES):
        raise suggest.unknown("legend_loc", legend_loc, PLACES)
    if not names or ncols < 1:
        raise ValueError(f"There is nothing to draw with color={color!r} and ncols={ncols}. Name at least one column.")
    columns = [read_column(result, name) for name in names]
    with canvas([(5.5, 5.5) if len(names) == 1 else (4.6, 4.6)] * len(names), ax, ncols) as axes:
        cells = positions(result, basis)
        for panel, column in zip(axes, columns, strict=True):
            draw_column(panel, result, cells, column, legend_loc, size)
    return finish(axes, ax, show)


def read_column(result: Result, name: str) -> pd.Series:
    """A column of the annotation or of the user, or a program's scores; as numbers or as a categorical."""
    adata, keys = result.handle.adata, result.keys
    if name not in adata.obs.columns and name in np.asarray(adata.uns.get(keys.states, {}).get("name", ())).tolist():
        return get.states(result)[name].astype(float)
    values = named_column(result, name)
    if values.name == keys.state:
        values = with_rare_pooled(values)
    if pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values):
        return values.astype(float)
    values = values.astype("category")
    if (n_values := len(values.cat.categories)) > MAX_CATEGORIES:
        raise ValueError(f"{name!r} has {n_values:,} values. Colour by a column of at most {MAX_CATEGORIES:,}.")
    return values


def draw_column(
    ax: Axes, result: Result, cells: Positions, column: pd.Series, place: str | None = None, size: float | None = None
) -> None:
    """Draw the cells in one panel, coloured by `column`, with the legend at `place`."""
    keys, name, values = result.keys, str(column.name), column.iloc[cells.rows]
    title = name.removeprefix(f"{keys.uns}_")
    ax.set_title(one_line(name if title == name else title.replace("_", " ").capitalize()))
    ax.annotate(cells.source, (0, 0), (0, -3), "axes fraction", "offset points", va="top", color=FAINT)
    if not isinstance(column.dtype, pd.CategoricalDtype):
        limits = {"vmin": 0, "vmax": 1} if name in (keys.confidence, keys.novelty, keys.malignant_score) else {}
        # What needs a look is dark: low confidence, and a high value of anything else.
        scale = colormaps["viridis" if name == keys.confidence else "viridis_r"].with_extremes(bad=BACKGROUND)
        colorbar(ax, scatter(ax, cells.points, values.to_numpy(), size, cmap=scale, plotnonfinite=True, **limits), "")
        return
    colors, codes = category_colors(result, name, column.cat.categories), values.cat.codes.to_numpy()
    scatter(ax, cells.points, to_rgba_array([*colors.values(), BACKGROUND])[codes], size)
    labels, sizes = list(colors), np.bincount(codes[codes >= 0], minlength=len(colors))
    listed = {labels[code] for code in np.flatnonzero(sizes)}
    if place == "on data" or (place is None and name in (keys.cell_type, keys.normal_type, keys.cell_type_unsmoothed)):
        largest = np.argsort(-sizes, kind="stable")[:MAX_ON_DATA]
        largest = largest[sizes[largest] > min(LEAST_ON_DATA * len(codes), 20)]
        groups = {labels[code]: cells.points[codes == code] for code in largest}
        listed = listed.difference(groups).union(label_groups(ax, groups, colors))
    if listed and place != "none":
        legend(ax, {label: color for label, color in colors.items() if label in listed})
