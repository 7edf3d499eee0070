"""The report's pictures, as PNG files inside the page."""

from base64 import b64encode
from io import BytesIO
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np

from census_sc._data.results.stored import Result
from census_sc._io.output import StrPath
from census_sc.models._catalogue import available, load_used
from census_sc.models._model import Model
from census_sc.pl._canvas import canvas
from census_sc.pl._cells import positions
from census_sc.pl._cnv import cnv
from census_sc.pl._embedding import draw_column, read_column
from census_sc.pl._markers import draw_dots, groups_of, measure_dots
from census_sc.pl._origin import origin

DPI, SHOWN_DPI = 150, 100
MANY_TYPES = 20
EMBEDDED = ("cell_type", "confidence", "novelty", "quality", "state", "malignant_score", "clone")


class Picture(NamedTuple):
    """A PNG in base 64, and the width at which to show it."""

    png: str
    width: int


def picture(axes: Any) -> Picture:
    """Render the figure of `axes`, and close it."""
    figure, buffer = np.ravel(axes)[0].figure, BytesIO()
    try:
        figure.savefig(buffer, format="png", dpi=DPI, facecolor="white", transparent=False)
    finally:
        plt.close(figure)
    return Picture(b64encode(buffer.getvalue()).decode("ascii"), round(figure.get_figwidth() * SHOWN_DPI))


def all_pictures(result: Result, model: Model | None, sample_key: str | None, basis: str | None) -> dict[str, Any]:
    """The pictures by name. A column in which all cells are the same is not drawn."""
    adata, keys, cells, pictures = result.handle.adata, result.keys, positions(result, basis), dict[str, Any]()
    with plt.ioff():
        for name in EMBEDDED:
            column = read_column(result, name) if getattr(keys, name) in adata.obs.columns else None
            if column is not None and (name == "cell_type" or column.iloc[cells.rows].nunique() > 1):
                with canvas([(7, 7) if name == "cell_type" else (3.8, 3.8)], None) as axes:
                    draw_column(axes[0], result, cells, column)
                pictures[name] = picture(axes)
        if result.has_expression:
            pictures["markers"] = dot_plot(result, model)
        if keys.malignant in adata.obs.columns:
            pictures["origin"] = picture(origin(result, sample_key, show=False))
        if "clones" in result.record.get("malignancy", {}) or (keys.cnv in adata.obsm and keys.cnv in adata.uns):
            pictures["cnv"] = picture(cnv(adata, key=keys.uns, show=False))
    return pictures


def model_at_hand(result: Result, model: StrPath | Model | None) -> Model | None:
    """The model that made the annotation, if it was given or can be had without a download."""
    if model is not None:
        return load_used(result, model)
    if available()["status"].get(result.record["model"]["name"], "not fetched") == "not fetched":
        return None
    try:
        return load_used(result, None)
    except ValueError:  # another version of it made the annotation
        return None


def dot_plot(result: Result, model: Model | None) -> Picture | None:
    """Of the model's markers, or without the model of the genes that stand out in these cells."""
    groups = groups_of(result, None)
    n_genes = 2 if len(groups.categories) > MANY_TYPES else 3  # so that the picture fits the page
    if (dots := measure_dots(result, groups, model, n_genes)) is None:
        return None
    with canvas([dots.size], None) as axes:
        draw_dots(axes[0], dots)
    return picture(axes)
