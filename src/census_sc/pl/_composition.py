"""What each sample is made of."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from census_sc import get
from census_sc._data.results.stored import open_result
from census_sc.get._groups import named_column

from ._canvas import FAINT, ROW, canvas, finish, legend, name_rows
from ._cells import category_colors

MAX_SAMPLES = 200


def composition(
    data: Any,
    groupby: str | Sequence[str] | None = None,
    *,
    level: int | str | Sequence[str] | None = None,
    of: str = "cell_type",
    key: str = "census",
    mod: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Any:
    """Draw the share of each label in each sample or condition, as stacked bars.

    Parameters
    ----------
    data
        An annotated AnnData or MuData.
    groupby, level, of
        As in :func:`census_sc.get.composition`. The 200 largest groups are drawn.
    key, mod, ax, show
        As in :func:`embedding`.

    Returns
    -------
    The Axes, if not shown.
    """
    result = open_result(data, key, mod)
    counts = get.composition(result, groupby, level=level, of=of)
    colors = category_colors(result, str(named_column(result, of).name), counts.columns)
    with canvas([(4.5, max(1.6 * ROW * min(len(counts), MAX_SAMPLES), 0.6))], ax) as (panel,):
        draw_shares(panel, largest(counts), colors)
        panel.set_xlabel("Share of the cells")
        if len(counts) > MAX_SAMPLES:
            panel.set_title(f"The {MAX_SAMPLES} largest of {len(counts):,} groups")
    return finish([panel], ax, show)


def largest(counts: pd.DataFrame) -> pd.DataFrame:
    """As many rows as a picture can hold: those with most cells, in their own order."""
    return counts[counts.index.isin(counts.sum(axis=1).nlargest(MAX_SAMPLES).index)]


def draw_shares(ax: Axes, counts: pd.DataFrame, colors: Mapping[str, str]) -> None:
    """A bar for each row of `counts`, divided among its columns."""
    totals = counts.sum(axis=1).astype(int)
    shares = counts.div(totals.clip(lower=1), axis=0)
    for name, left in (shares.cumsum(axis=1) - shares).items():
        rows = np.flatnonzero(shares[name])
        ax.barh(rows, shares[name].iloc[rows], 0.75, left.iloc[rows], color=colors[str(name)], label=name)
    for row in np.flatnonzero(totals == 0).tolist():
        ax.text(0.02, row, "none", va="center", color=FAINT)
    name_rows(ax, [f"{name} ({total:,})" for name, total in totals.items()])
    ax.set(xlim=(0, 1), xticks=(0, 0.5, 1))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    if len(counts.columns):
        legend(ax, {str(name): colors[str(name)] for name in counts})
