"""Labels on the data, moved aside until none covers another."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter
from scipy.spatial.distance import cdist

from ._canvas import FONT, INK, inches, text_width, wrapped

GRID = 90
HIDING = 1.5  # the inches that a name would rather move than hide a whole group
JUDGED_CELLS = 300


def densest(points: NDArray) -> NDArray:
    """The point with the closest neighbours. A mean or a median can fall between two islands."""
    points = points[:: -(-len(points) // JUDGED_CELLS)]
    return points[np.sort(cdist(points, points), axis=1)[:, : len(points) // 3 + 1].sum(axis=1).argmin()]


def crosses(start: NDArray, ends: NDArray, centre: NDArray, half: NDArray) -> NDArray[np.bool_]:
    """For each of `ends`, whether the line from `start` to it meets the box."""
    steps = np.where(ends == start, 1e-12, ends - start)
    near, far = (centre - half - start) / steps, (centre + half - start) / steps
    return np.minimum(near, far).max(axis=1).clip(min=0) < np.maximum(near, far).min(axis=1).clip(max=1)


def label_groups(ax: Axes, groups: Mapping[str, NDArray], colors: Mapping[str, str]) -> list[str]:
    """Write each name by its points, first come first served, and return those for which there was no room."""
    ax.autoscale_view()
    panel = inches(ax)
    spots = (np.indices((GRID, GRID)).reshape(2, -1).T + 0.5) / GRID * panel
    placed = {name: ax.transLimits.transform(points) * panel for name, points in groups.items()}
    extent = [(0, side) for side in panel]
    shares = sum(np.histogramdd(points, GRID, extent)[0] / len(points) for points in placed.values())
    boxes: list[tuple[NDArray, NDArray]] = []
    left_out = []
    for name, points in placed.items():
        text, anchor = wrapped(name, 20), densest(points)
        lines = text.splitlines() or [""]
        half = np.array([max(map(text_width, lines)), len(lines) * 1.2 * FONT / 72]) / 2 + 0.04
        window = np.ceil(2 * half / panel * GRID).astype(int) // 2 * 2 + 1
        hidden = uniform_filter(shares, window, mode="constant").ravel() * window.prod()
        gaps = np.linalg.norm((np.abs(spots - anchor) - half).clip(min=0), axis=1)
        free = ((spots >= half) & (spots <= panel - half)).all(axis=1) & (gaps < panel.min() / 4)
        ends = anchor.clip(spots - half + 0.03, spots + half - 0.03)
        for centre, other in boxes:
            free &= (np.abs(spots - centre) >= half + other).any(axis=1)
            if other.any():  # a line that passes behind another name seems to end there
                free &= ~crosses(anchor, ends, centre, other - 0.02)
        if not free.any():
            left_out.append(name)
            continue
        best = np.where(free, gaps + 0.2 * np.linalg.norm(spots - anchor, axis=1) + HIDING * hidden, np.inf).argmin()
        spot, end = spots[best], ends[best]
        boxes.append((spot, half))
        if gaps[best] > 0:
            boxes += [(on_line, np.zeros(2)) for on_line in np.linspace(anchor, end, 12)]
            line = np.array([anchor, end]) / panel
            ax.plot(*line.T, transform=ax.transAxes, color=colors[name], linewidth=0.8, scalex=False, scaley=False)
        box = {"boxstyle": "round,pad=0.18", "facecolor": "#ffffffd9", "edgecolor": colors[name], "linewidth": 1.2}
        x, y = spot / panel
        ax.text(x, y, text, transform=ax.transAxes, ha="center", va="center", color=INK, bbox=box)
    return left_out
