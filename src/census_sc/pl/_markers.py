"""A dot plot of marker genes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from census_sc._core.classifier.features import gather
from census_sc._core.numeric.rows import group_sums, per_10k, with_values
from census_sc._data.results.categories import categorical, only
from census_sc._data.results.stored import Result
from census_sc._steps.group_markers import group_markers
from census_sc._steps.label_tree import label_tree
from census_sc.models._model import Model

from ._canvas import BACKGROUND, FAINT, ROW, colorbar, inches, name_columns, name_rows
from ._cells import category_colors, spread_sample

MAX_TYPES = 30
LEAST_CELLS = 5  # in a smaller group the share of cells that show a gene says little
CELLS_PER_GROUP = 300
CANDIDATES = 4  # genes that are considered for each marker that is drawn
LEAST_DETECTED = 0.1
FULL_DOT = 110  # square points


@dataclass(frozen=True, eq=False)
class Dots:
    """Groups by genes: the share of cells in which each gene is `detected`, and its `mean` log expression."""

    detected: pd.DataFrame
    mean: pd.DataFrame
    n_cells: list[int]
    owners: list[int]
    """For each gene, the group whose marker it is."""
    colors: list[str]

    @property
    def size(self) -> tuple[float, float]:
        """Of the panel, in inches."""
        return max(len(self.owners) * ROW, 1), max(len(self.n_cells) * 1.2 * ROW, 1)


def groups_of(result: Result, node: int | None) -> pd.Categorical:
    """The commonest labels in their usual order; or, for a node of the model, the child that each cell went to."""
    tree, model = label_tree(result.annotation), result.hierarchy
    if node is None:
        groups = only(categorical(tree.nodes, tree.hierarchy.names, tree.hierarchy.depth_first), tree.nodes >= 0)
    else:
        children, codes = [model.names[child] for child in model.children(node)], np.full(len(tree.nodes), -1)
        for code, child in enumerate(children):
            codes[tree.under(tree.hierarchy.names.index(child))] = code
        groups = pd.Categorical.from_codes(codes, pd.Index(children))
    groups = only(groups, result.annotation.cells_without_host)
    sizes = groups.value_counts()
    return only(groups, groups.isin(sizes[sizes >= LEAST_CELLS].nlargest(MAX_TYPES).index))


def measure_dots(result: Result, groups: pd.Categorical, model: Model | None, n_genes: int) -> Dots | None:
    """Markers in a bounded sample of each group: the model's for its nodes, and else those that stand out in the data.

    A marker may be a quirk of the model's reference, as when its cells were stimulated. So markers that no group of
    the data shows are drawn only if there are no others. Returns `None` if there is nothing to draw.
    """
    names, expression, rows = list(groups.categories), result.expression, np.flatnonzero(groups.codes >= 0)
    if not names:
        return None
    rows = rows[spread_sample(groups.codes[rows], CELLS_PER_GROUP * len(names))]
    cells, codes = per_10k(expression.read(rows)), groups.codes[rows]

    def mean_of(of: np.ufunc, genes: Sequence[str], species: str) -> pd.DataFrame:
        values = gather(cells, expression.genes.match(genes, species), len(genes))
        sums = group_sums(with_values(values, of(values.data)), codes, len(names))
        return pd.DataFrame(sums / np.bincount(codes)[:, None], names, list(genes))

    candidates: dict[str, list[str]] = {}
    if model is not None:
        shown = mean_of(np.sign, model.genes, model.species).max().to_numpy() >= LEAST_DETECTED
        candidates = _model_markers(result, model, names, shown, CANDIDATES * n_genes)
    if set(names) - set(candidates):
        own = group_markers(expression, rows, groups[rows], CANDIDATES * n_genes)
        candidates = dict(zip(names, own, strict=True)) | candidates
    owners: dict[str, int] = {}
    for group, name in enumerate(names):
        owners |= dict.fromkeys([gene for gene in candidates[name] if gene not in owners][:n_genes], group)
    if not owners:
        return None
    detected, mean = (mean_of(of, list(owners), expression.genes.species) for of in (np.sign, np.log1p))
    colors = category_colors(result, result.keys.cell_type, names)
    return Dots(detected, mean, groups.value_counts().to_list(), list(owners.values()), list(colors.values()))


def _model_markers(
    result: Result, model: Model, names: list[str], shown: np.ndarray, n_genes: int
) -> dict[str, list[str]]:
    """For each of `names` that is a node, the model's best markers, named as in the data, with the `shown` first."""
    genes, names = result.expression.genes, [name for name in names if name in model.hierarchy.names]
    if not names:
        return {}
    in_data = dict(zip(genes.match(model.genes, model.species).tolist(), genes.symbols, strict=True))
    measured, markers = np.isin(np.arange(len(model.genes)), list(in_data)), {}
    merits = model.classifier.marker_merits([model.hierarchy.names.index(name) for name in names])
    for name, merit in zip(names, merits, strict=True):
        best = np.argsort(-merit * measured, kind="stable")[: min(n_genes, np.count_nonzero(merit * measured))]
        markers[name] = [in_data[gene] for gene in sorted(best, key=lambda gene: not shown[gene])]
    return markers


def draw_dots(ax: Axes, dots: Dots) -> None:
    """Rows of groups and columns of genes. A frame in the group's colour goes round its own markers."""
    rows, columns = np.indices(dots.mean.shape).reshape(2, -1)
    scaled = (dots.mean / dots.mean.max().clip(lower=1e-9)).to_numpy().ravel()
    areas = FULL_DOT * dots.detected.to_numpy().ravel()
    drawn = ax.scatter(columns, rows, areas, scaled, cmap="Reds", vmin=0, vmax=1, edgecolors=FAINT, linewidths=0.3)
    for group, color in enumerate(dots.colors):
        if own := dots.owners.count(group):
            left = dots.owners.index(group) - 0.5
            ax.barh(group, own, 1, left, fill=False, edgecolor=color, linewidth=1.2, clip_on=False)
    name_rows(ax, [f"{name} ({size:,})" for name, size in zip(dots.mean.index, dots.n_cells, strict=True)])
    name_columns(ax, list(dots.mean.columns))
    ax.spines[:].set_color(BACKGROUND)
    colorbar(ax, drawn, "Mean log expression,\nrelative to the highest")
    shares = (0.1, 0.5, 1.0)
    keys = [ax.scatter([], [], FULL_DOT * share, FAINT, linewidths=0) for share in shares]
    corner = (1 + 0.95 / inches(ax)[0], 1)
    ax.legend(keys, [f"{share:.0%}" for share in shares], title="Detected in", loc="upper left", bbox_to_anchor=corner)
