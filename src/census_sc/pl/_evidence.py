"""The genes behind the labels."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from census_sc import get
from census_sc._data.results.palette import label_colors
from census_sc._data.results.stored import Result, find_node, open_result
from census_sc._io.output import StrPath
from census_sc.models._catalogue import load_used
from census_sc.models._model import Model

from ._canvas import BACKGROUND, FAINT, INK, canvas, finish, name_rows, one_line
from ._markers import draw_dots, groups_of, measure_dots

STEP = 0.42  # inches for a decision


def evidence(
    data: Any,
    cell: str | int | None = None,
    model: StrPath | Model | None = None,
    *,
    node: str | None = None,
    n_genes: int | None = None,
    key: str = "census",
    mod: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Any:
    """Draw the model's markers in the labelled cells as a dot plot, or the decisions that led to one cell's type.

    The markers come from the model's reference and not from these cells, so a type whose frame is empty lacks them.
    Malignant cells and your own labels, which the model does not know, get the genes that stand out in them. Dots are
    measured in about 300 cells for each row, and labels of fewer than five cells are left out.

    Parameters
    ----------
    data
        An annotated AnnData or MuData.
    cell
        A cell's name or position, to draw its path.
    model
        The model that made the annotation; needed only if it is not in the catalogue. Its hash is checked.
    node
        Draw the markers of the decision at this node. By default the rows are the 30 commonest labels.
    n_genes
        Genes for each row: by default 3, or 8 for a node and 5 for a cell.
    key, mod, ax, show
        As in :func:`embedding`.

    Returns
    -------
    The Axes, if not shown.
    """
    result = open_result(data, key, mod)
    if cell is not None and node is not None:
        raise ValueError("A cell's path passes many nodes. Give cell or node, not both.")
    if n_genes is not None and n_genes < 1:
        raise ValueError(f"n_genes is {n_genes}, and the least is 1.")
    model = load_used(result, model)
    if cell is not None:
        steps = get.path(result, cell)
        if steps.empty:
            raise ValueError(f"The cell {cell!r} has no path, since the model did not choose its label. Name another.")
        genes = get.evidence(result, cell, model, n_genes=n_genes or 5)
        with canvas([(1.8, STEP * len(steps))], ax) as (panel,):
            _draw_path(panel, result, result.row_of(cell), steps, genes)
        return finish([panel], ax, show)
    at = None if node is None else find_node(result.hierarchy.names, node)
    if at is not None and not result.hierarchy.children(at):
        parent = result.hierarchy.names[result.hierarchy.parents[at]]
        raise ValueError(f"{node!r} is a cell type, where nothing is decided. Name its parent, {parent!r}.")
    dots = measure_dots(result, groups_of(result, at), model, n_genes or (3 if at is None else 8))
    if dots is None:
        raise ValueError("There is nothing to draw: too few cells have these types, or the data lack their markers.")
    with canvas([dots.size], ax) as (panel,):
        draw_dots(panel, dots)
        panel.set_title("Markers" + ("" if node is None else f" at {one_line(node)}"))
    return finish([panel], ax, show)


def _draw_path(ax: Axes, result: Result, row: int, steps: pd.DataFrame, genes: pd.DataFrame) -> None:
    places, colors = range(len(steps)), label_colors(list(steps["child"]), result.hierarchy)
    ax.barh(places, steps["probability"], 0.55, color=colors)
    ax.barh(places, steps["runner_up_probability"], 0.55, steps["probability"], color=BACKGROUND)
    name_rows(ax, [f"{child} ({p:.2f})" for child, p in zip(steps["child"], steps["probability"], strict=True)])
    for place, step in steps.iterrows():
        sides = (step["child"], step["runner_up"])
        own, other = (", ".join(genes["gene"][genes["speaks_for"] == side]) or "no gene detected" for side in sides)
        against = f"{one_line(step['runner_up'])} ({step['runner_up_probability']:.2f}): {other}"
        for text, side, color in ((own, "bottom", INK), (against, "top", FAINT)):
            ax.text(1.04, place, text, transform=ax.get_yaxis_transform(), va=side, color=color)
    label = result.column(result.keys.cell_type).iloc[row]
    aside = "" if label in result.hierarchy.names else "\nThe path to its nearest normal type"
    ax.set_title(f"{one_line(result.handle.adata.obs_names[row])}: {one_line(label)}{aside}")
    ax.set(xlim=(0, 1), xticks=(0, 0.5, 1), xlabel="Probability, given the step above")
