"""Names on the data, beside their cells."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
import textalloc
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from ._canvas import FONT, INK, one_line

JUDGED_CELLS = 300  # so many cells of each group decide where its name goes


def densest(points: NDArray) -> NDArray:
    """The point with the closest neighbours. A mean or a median can fall between two islands."""
    return points[np.sort(cdist(points, points), axis=1)[:, : len(points) // 3 + 1].sum(axis=1).argmin()]


def label_groups(ax: Axes, groups: Mapping[str, NDArray], colors: Mapping[str, str]) -> list[str]:
    """Write each name near its points, first come first served, and return those for which there was no room."""
    if not groups:
        return []
    ax.autoscale_view()
    ax.set_autoscale_on(False)
    samples = [points[:: -(-len(points) // JUDGED_CELLS)] for points in groups.values()]
    (x, y), (x_cells, y_cells) = np.transpose([densest(points) for points in samples]), np.vstack(samples).T
    placed: Any = textalloc.allocate(
        ax,
        x,
        y,
        [textwrap.fill(one_line(name), 20, break_long_words=False, break_on_hyphens=False) for name in groups],
        x_scatter=x_cells,
        y_scatter=y_cells,
        textsize=FONT,
        textcolor=INK,
        linecolor=[colors[name] for name in groups],
        margin=0.012,
        max_distance=0.3,
        nbr_candidates=600,
        va="bottom",
        plot_kwargs={"zorder": 2, "linewidth": 0.8},
        draw_all=False,
        avoid_label_lines_overlap=True,
    )
    _, _, texts, lines = placed
    boxes, left_out = {text: text.get_window_extent() for text in texts if text}, []
    for name, text, line in zip(groups, texts, lines, strict=True):
        path = line and line.get_path().transformed(line.get_transform())
        # A line that passes behind another name seems to end there.
        if path and any(path.intersects_bbox(box, False) for other, box in boxes.items() if other is not text):
            text.remove()
            line.remove()
            del boxes[text]
        if text in boxes:
            text.set_bbox({"boxstyle": "round,pad=0.18", "facecolor": "#ffffffd9", "edgecolor": colors[name]})
        else:
            left_out.append(name)
    return left_out
