"""Where on an embedding a group of cells lives: its kernel density, and the regions that hold nearly all of it."""

from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import NDArray

from census_sc._core.numeric.jit import kernel

Floats = NDArray[np.float64]

MASS_OUTSIDE = 0.001
GRID_POINTS = 200
LEVEL_GRID_POINTS = 25
MARGIN = 0.25
BINS_PER_BANDWIDTH = 4
MAX_BINS = 1024


def bandwidths(points: Floats) -> Floats:
    """The Gaussian's standard deviation along each axis, by the normal reference rule. `points` is 2 x cells."""
    deviation = points.std(axis=1, ddof=1)
    lower, upper = np.quantile(points, [0.25, 0.75], axis=1)
    spread = np.where(upper > lower, np.minimum(deviation, (upper - lower) / 1.34), deviation)
    return 1.06 * spread * points.shape[1] ** -0.2


def grid_around(points: Floats, size: int = GRID_POINTS, margin: float = MARGIN) -> Floats:
    """The two axes (2 x `size`) of a grid over the points, wider on each side by `margin` times their range."""
    low, high = points.min(axis=1), points.max(axis=1)
    return np.linspace(low - margin * (high - low), high + margin * (high - low), size).T.copy()


@kernel
def bin_linearly(points: Floats, low: Floats, step: Floats, out: Floats) -> None:
    """Share each point among the four nearest nodes of the grid `out`."""
    for cell in range(points.shape[1]):
        x, y = (points[0, cell] - low[0]) / step[0], (points[1, cell] - low[1]) / step[1]
        i, j = int(x), int(y)
        x, y = x - i, y - j
        out[i, j] += (1 - x) * (1 - y)
        out[i, j + 1] += (1 - x) * y
        out[i + 1, j] += x * (1 - y)
        out[i + 1, j + 1] += x * y


def densities(points: Floats, *grids: Floats) -> list[Floats]:
    """The points' Gaussian kernel density on each grid. Binning them first keeps the cost per cell constant."""
    bandwidth, low, span = bandwidths(points), points.min(axis=1), np.ptp(points, axis=1)
    step = np.maximum(bandwidth / BINS_PER_BANDWIDTH, span / MAX_BINS)
    counts = np.zeros((span / step).astype(int) + 2)
    bin_linearly(points, low, step, counts)
    # Binning has already blurred the points by a variance of step**2 / 6.
    variance = np.maximum(bandwidth**2 - step**2 / 6, step**2 / 4)

    def weights(grid: Floats, axis: int) -> Floats:
        distance = grid[axis, :, None] - low[axis] - step[axis] * np.arange(counts.shape[axis])
        exponent = np.minimum(distance**2 / (2 * variance[axis]), 200)  # subnormal numbers multiply slowly
        return np.exp(-exponent) / np.sqrt(2 * np.pi * variance[axis])

    return [weights(grid, 0) @ (counts / points.shape[1]) @ weights(grid, 1).T for grid in grids]


@kernel
def find_regions(points: Floats, grid: Floats, excess: Floats, regions: NDArray, out: NDArray[np.int64]) -> None:
    """For each point where the interpolated `excess` is positive, the region of its grid square's highest corner."""
    width, height = grid[0, 1] - grid[0, 0], grid[1, 1] - grid[1, 0]
    for cell in range(points.shape[1]):
        x, y = (points[0, cell] - grid[0, 0]) / width, (points[1, cell] - grid[1, 0]) / height
        i, j = int(x), int(y)
        x, y = x - i, y - j
        value, highest, region = 0.0, 0.0, 0
        for a in range(2):
            for b in range(2):
                corner = excess[i + a, j + b]
                value += corner * (x if a else 1 - x) * (y if b else 1 - y)
                if corner > highest:
                    highest, region = corner, regions[i + a, j + b]
        out[cell] = region if value > 0 else 0


@dataclass(frozen=True)
class Territory:
    """The part of a grid where a group's density is above the level of its contour."""

    grid: Floats
    density: Floats
    level: float

    def regions_of(self, points: Floats) -> NDArray[np.int64]:
        """The connected region that each point is in, from 1; 0 outside and in holes. Points lie inside the grid."""
        from scipy.ndimage import label

        excess = self.density - self.level
        out = np.empty(points.shape[1], dtype=np.int64)
        find_regions(points, self.grid, excess, label(excess > 0)[0], out)
        return out

    def outlines(self) -> list[Floats]:
        """The contour as closed lines (vertices x 2), which follow the grid's edge where they reach it."""
        from contourpy import contour_generator

        # A border of zeros, on the grid's edge, closes each line.
        x, y = np.pad(self.grid, ((0, 0), (1, 1)), mode="edge")
        return cast("list[Floats]", contour_generator(x, y, np.pad(self.density, 1).T).lines(self.level))


def territory(points: Floats, grid: Floats) -> Territory | None:
    """The territory of the points, or `None` if they span no area."""
    if points.shape[1] < 2 or not np.all(np.ptp(points, axis=1) > 1e-9 * np.ptp(grid, axis=1)):
        return None
    own = grid_around(points, LEVEL_GRID_POINTS, margin=0)
    coarse, fine = densities(points, own, grid)
    heights = np.sort(coarse, axis=None)
    mass = np.cumsum(heights) * np.prod(own[:, 1] - own[:, 0])
    return Territory(grid, fine, float(np.interp(MASS_OUTSIDE, mass, heights)))
