"""True labels against predicted ones."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from census_sc._benchmark.scores import Evaluation
from census_sc._data.adapter import resolve
from census_sc._data.ontology import UNKNOWN

from ._canvas import FONT, INK, ROW, canvas, colorbar, finish, name_columns, name_rows

MAX_LABELS = 300
MAX_WITH_NUMBERS = 40
LEAST_WRITTEN = 0.005


def confusion(
    data: Any,
    predicted: str = "census_cell_type",
    truth: str | None = None,
    *,
    mod: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Any:
    """Draw, for each true type, the percentage of its cells that got each label.

    The two sets of names need not match: each column stands by the row that gave it most cells.

    Parameters
    ----------
    data
        The result of :func:`census_sc.tl.evaluate`; or an AnnData or a MuData.
    predicted, truth
        The columns to compare, unless `data` is such a result. Cells without a true label are left out.
    mod, ax, show
        As in :func:`embedding`.

    Returns
    -------
    The Axes, if not shown.
    """
    pairs = _pairs(data, predicted, truth, mod)
    n_labels = pairs[["truth", "predicted"]].nunique()
    if not 0 < n_labels.max() <= MAX_LABELS:
        raise ValueError(f"There are {n_labels.max():,} different labels. Compare columns of 1 to {MAX_LABELS}.")
    counts = pairs.pivot_table("n_cells", "truth", "predicted", aggfunc="sum", fill_value=0, sort=False, observed=True)
    shares = counts.div(counts.sum(axis=1), axis=0)
    shares = shares.iloc[:, np.lexsort([-shares.max().to_numpy(), counts.to_numpy().argmax(axis=0)])]
    with_numbers = max(shares.shape) <= MAX_WITH_NUMBERS
    side = 1.5 * ROW if with_numbers else ROW
    with canvas([(side * shares.shape[1], side * shares.shape[0])], ax) as (panel,):
        percent = 100 * shares.to_numpy(float)
        colorbar(panel, panel.imshow(percent, cmap="Blues", vmin=0, vmax=100, aspect="auto"), "% of the true type")
        for row, column in np.argwhere(with_numbers & (percent > 100 * LEAST_WRITTEN)):
            value = percent[row, column]
            ink = "white" if value > 55 else INK
            panel.text(column, row, f"{value:.0f}", ha="center", va="center", size=FONT - 1, color=ink)
        name_rows(panel, [f"{name} ({size:,})" for name, size in counts.sum(axis=1).items()])
        name_columns(panel, list(shares.columns))
        panel.set(xlabel="Predicted", ylabel="True (cells)")
    return finish([panel], ax, show)


def _pairs(data: Any, predicted: str, truth: str | None, mod: str | None) -> pd.DataFrame:
    """The columns `truth`, `predicted` and `n_cells`."""
    if isinstance(data, Evaluation):
        return data.confusion
    if truth is None:
        raise ValueError("Name the column of true labels with truth, or pass the result of cs.tl.evaluate.")
    column = resolve(data, mod).column
    called = column(predicted).astype("string").fillna(UNKNOWN)
    cells = pd.DataFrame({"truth": column(truth).array, "predicted": called.array})
    return cells.groupby(["truth", "predicted"], observed=True).size().reset_index(name="n_cells")
