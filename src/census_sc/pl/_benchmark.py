"""Methods side by side."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from census_sc._data import suggest
from census_sc.tl._benchmark import Benchmark

from ._canvas import BACKGROUND, FAINT, INK, ROW, Panels, canvas, finish, legend, name_rows, one_line
from ._cells import distinct_colors

SHORTEST = 1e-3  # seconds; a log scale has no place for 0


def benchmark(
    result: Benchmark,
    *,
    metric: str = "weighted_f1",
    protocol: str | None = None,
    ax: Panels = None,
    show: bool | None = None,
) -> Any:
    """Draw each method's score with its 95% interval, its time, and its F1 on the under-represented types.

    Parameters
    ----------
    result
        From :func:`census_sc.tl.benchmark`.
    metric
        The score of the first panel, from `result.scores["metric"]`.
    protocol
        One of the protocols that were run; by default the first.
    ax, show
        As in :func:`embedding`. There are three panels.

    Returns
    -------
    The list of Axes, if not shown.
    """
    if not isinstance(result, Benchmark):
        raise TypeError(f"Expected the result of cs.tl.benchmark, not {type(result).__name__}.")
    if result.scores.empty:
        raise ValueError("No method has a score. See result.failures, or run cs.tl.benchmark with a method.")
    protocol = protocol or result.scores["protocol"].iloc[0]
    for column, wanted in (("protocol", protocol), ("metric", metric)):
        if wanted not in set(result.scores[column]):
            raise suggest.unknown(column, wanted, result.scores[column].unique())
    methods = pd.Index(result.summary["method"])
    scores, timings, types = (
        table[table["protocol"] == protocol].assign(row=lambda own: methods.get_indexer(own["method"]))
        for table in (result.scores[result.scores["metric"] == metric], result.timings, result.by_type)
    )
    trials = (scores["dataset"].astype(str) + " " + scores["setting"].fillna("").astype(str)).str.strip()
    height = len(methods) * ROW * min(1.2 + 0.4 * trials.nunique(), 5)
    with canvas([(2.2, max(height, 0.8))] * 3, ax) as axes:
        _draw_rare(axes[2], types[types["under_represented"].astype(bool)])
        _draw_time(axes[1], timings)
        colors = _draw_scores(axes[0], scores, trials)
        axes[0].set_title(f"{one_line(metric).replace('_', ' ').capitalize().replace('f1', 'F1')} ({protocol})")
        failed = set(result.failures["method"][result.failures["protocol"] == protocol])
        for panel in axes:
            name_rows(panel, [f"{name} (failed)" if name in failed else name for name in methods])
            panel.tick_params(labelleft=panel is axes[0])
            panel.grid(axis="y", color=BACKGROUND, linewidth=0.5)
            panel.set_axisbelow(True)
        if len(colors) > 1:
            legend(axes[2], colors)
    return finish(axes, ax, show)


def _draw_scores(ax: Axes, scores: pd.DataFrame, trials: pd.Series) -> dict[str, str]:
    codes, names = pd.factorize(trials)
    colors = distinct_colors(list(names))
    rows, own = scores["row"] + 0.7 * ((codes + 0.5) / len(names) - 0.5), [colors[name] for name in trials]
    ax.hlines(rows, scores["low"].astype(float), scores["high"].astype(float), colors=own, linewidth=1.2)
    ax.scatter(scores["value"], rows, s=18, c=own, zorder=3)
    ax.locator_params(axis="x", nbins=4)
    ax.set_xlabel("Score, with its 95% interval")
    return colors


def _draw_time(ax: Axes, timings: pd.DataFrame) -> None:
    folds = (timings["train_cpu_seconds"] + timings["predict_cpu_seconds"]).astype(float)
    seconds = folds.groupby(timings["row"]).median().dropna().clip(lower=SHORTEST)
    ax.scatter(seconds, seconds.index, s=18, c=INK, zorder=3)
    decades = np.log10(seconds if len(seconds) else [1])
    ax.set(xscale="log", xlim=(10 ** np.floor(decades.min() - 0.05), 10 ** np.ceil(decades.max() + 0.05)))
    ax.xaxis.set(major_locator=LogLocator(numticks=5), minor_formatter=NullFormatter())
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.set(title="Time", xlabel="CPU seconds to train and label a fold")


def _draw_rare(ax: Axes, rare: pd.DataFrame) -> None:
    means = rare["f1"].astype(float).groupby(rare["row"]).mean()
    ax.scatter(rare["f1"], rare["row"], s=14, c=FAINT, alpha=0.6, linewidths=0, zorder=3)
    ax.scatter(means, means.index, s=90, c=INK, marker="|", zorder=4)
    ax.set(title="Rare types", xlim=(-0.04, 1.04), xticks=(0, 0.5, 1))
    ax.set_xlabel("F1 of each, and the mean" if len(rare) else "No type is under-represented")
