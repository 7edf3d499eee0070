"""Cells as points: where they lie, which of them to draw, and their colours."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import TABLEAU_COLORS, to_hex
from numpy.typing import NDArray

from census_sc._core.messages import logger
from census_sc._core.numeric import sampling
from census_sc._core.numeric.embedding import MIN_UMAP_CELLS, PrincipalComponents
from census_sc._data import suggest
from census_sc._data.keys import MALIGNANT_CELL, POSSIBLY_MALIGNANT_CELL
from census_sc._data.ontology import UNKNOWN
from census_sc._data.results.categories import translated
from census_sc._data.results.palette import FIXED_COLORS, label_colors, spaced_colors
from census_sc._data.results.stored import Result
from census_sc._steps import embedding
from census_sc._steps.states import NONE

from ._canvas import inches

SKETCHED_CELLS = 3000
MAX_STATES, OTHER_STATES = 14, "other states"
CALL_COLORS = {
    "malignant": FIXED_COLORS[MALIGNANT_CELL],
    "uncertain": FIXED_COLORS[POSSIBLY_MALIGNANT_CELL],
    "normal": "#92b9d6",
}
FIRST_COLORS = [to_hex(color) for name, color in TABLEAU_COLORS.items() if name != "tab:gray"]
# Values that mean "nothing special" are grey in every column.
PLAIN_COLORS = dict.fromkeys((NONE, "good", "undetermined", UNKNOWN), FIXED_COLORS[UNKNOWN])


class Positions(NamedTuple):
    """The `points` of the cells at `rows`, and a few words on where they come from."""

    rows: NDArray[np.intp]
    points: NDArray[np.float64]
    source: str


def spread_sample(codes: NDArray, total: int) -> NDArray[np.intp]:
    """Sorted positions of about `total` cells, always the same ones. Small groups are kept whole."""
    groups = np.unique(codes, return_inverse=True)[1]
    quotas = sampling.even_shares(np.bincount(groups), total)
    return sampling.draw(groups, np.zeros_like(groups), quotas, np.random.default_rng(0))


def positions(result: Result, basis: str | None) -> Positions:
    """The embedding that was asked for, else a UMAP or t-SNE that the data hold, else a quick one of a sample."""
    handle, cells = result.handle, np.flatnonzero(result.annotation.cells)
    if key := _stored_key(handle.adata, basis):
        return Positions(cells, embedding.read_embedding(handle.adata, key)[cells], key)
    if handle.mdata is not None and (key := _stored_key(handle.mdata, basis)):
        rows = handle.rows_in_mudata()[cells]
        points = np.asarray(handle.mdata.obsm[key], dtype=float)[rows, :2]
        placed = (rows >= 0) & np.isfinite(points).all(axis=1)  # a joint embedding may leave some cells out
        return Positions(cells[placed], points[placed], key)
    if basis is not None:
        raise suggest.unknown("embedding", basis, handle.adata.obsm)
    types = np.where(result.annotation.renamed, -1, result.annotation.nodes())  # malignant cells are one type
    rows = cells[spread_sample(types[cells], SKETCHED_CELLS)]
    source = "t-SNE" if len(rows) == len(cells) else f"t-SNE of {len(rows):,} cells, with rare types favoured"
    logger.info(f"The data have no embedding, so this is a quick {source}. cs.pp.embed stores a UMAP of all cells.")
    return Positions(rows, _sketch(result, rows), source)


def _stored_key(data: Any, basis: str | None) -> str | None:
    if basis is not None:
        return next((key for key in (basis, f"X_{basis}") if key in data.obsm), None)
    users = [key for key in data.obsm if key != embedding.OWN_UMAP]
    others = (key for kind in ("umap", "tsne") for key in users if kind in key.lower())
    return embedding.embedding_key_in(data, None) or next(others, None)


def _sketch(result: Result, rows: NDArray[np.intp]) -> NDArray[np.float64]:
    """t-SNE, because UMAP spends a minute on compiling before it starts."""
    from sklearn.manifold import TSNE

    if len(rows) < MIN_UMAP_CELLS:
        return np.column_stack([np.arange(len(rows)), np.zeros(len(rows))])
    counts = result.expression.all_genomes.read(rows)
    components = PrincipalComponents.fit(counts, n_genes=1000, n_pcs=30)(counts)
    tsne = TSNE(perplexity=min(30, len(rows) / 4), metric="cosine", max_iter=500, angle=0.7, random_state=0)
    return tsne.fit_transform(components).astype(np.float64)


def category_colors(result: Result, column: str, categories: Iterable[object]) -> dict[str, str]:
    """A colour for each category: the one in `uns`, as scanpy has it; else its cell type's; else a new one."""
    names, stored = list(map(str, categories)), _stored_colors(result, column)
    if set(names) <= stored.keys():
        return {name: stored[name] for name in names}
    if set(names) <= CALL_COLORS.keys():
        return {name: CALL_COLORS[name] for name in names}
    known = _stored_colors(result, result.keys.cell_type)
    if column == result.keys.cell_type or set(names) <= {*known, *FIXED_COLORS, *result.hierarchy.names}:
        of_types = label_colors(names, result.hierarchy).tolist()
        return {name: known.get(name, color) for name, color in zip(names, of_types, strict=True)}
    colors = distinct_colors([name for name in names if name not in PLAIN_COLORS]) | PLAIN_COLORS
    return {name: colors[name] for name in names}


def _stored_colors(result: Result, column: str) -> dict[str, str]:
    """The colours in `uns`, by category. If an assignment has changed the categories, these are the updated ones."""
    key, uns = result.keys.colors(column), result.handle.adata.uns
    if key not in uns:
        return {}
    stored, current = result.handle.column(column), pd.Categorical(result.column(column)).categories
    fits = isinstance(stored.dtype, pd.CategoricalDtype) and stored.cat.categories.equals(current)
    colors = np.asarray(uns[key] if fits and len(uns[key]) == len(current) else result.updates.uns.get(key, uns[key]))
    return dict(zip(map(str, current), map(to_hex, colors), strict=True)) if len(colors) == len(current) else {}


def with_rare_pooled(states: pd.Series) -> pd.Series:
    """States come in more combinations than a legend can hold, so all but the commonest become one."""
    states = states.astype("category")
    rare = states.value_counts().index[MAX_STATES:]
    names = [OTHER_STATES if name in rare else name for name in states.cat.categories]
    return pd.Series(translated(states.array, names), states.index, name=states.name)


def distinct_colors(names: list[str]) -> dict[str, str]:
    """Colours for values that are not cell types."""
    return dict(zip(names, FIRST_COLORS + spaced_colors(len(names) - len(FIRST_COLORS), FIRST_COLORS), strict=False))


def scatter(ax: Axes, points: NDArray, values: NDArray, size: float | None = None, **style: Any) -> PathCollection:
    """Points in a shuffled order, so that no sample hides another, with a colour or a number for each."""
    order = np.random.default_rng(0).permutation(len(points))
    size = size or float(np.clip(1500 * inches(ax).prod() / max(len(points), 1), 0.5, 20))
    ax.set_axis_off()
    ax.margins(0.08)
    x, y = points[order].T
    return ax.scatter(x, y, c=values[order], s=size, linewidths=0, rasterized=True, **style)
