"""The gains and losses of a tumour's clones: by segment, and by chromosome arm."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from census_sc._core.numeric.jit import kernel

from .segments import PENALTY, Blocks, Tracks, median

LEAST_RATIO = 0.25  # log2; one copy more than four makes 0.32
STANDARD_ERRORS = 2.5
LEAST_GENES = 20  # on an arm
MISMATCH = 0.25  # how far the scale of the clones' differences may be from that of their mean


class Change(IntEnum):
    """What is said of an arm."""

    LOSS = -1
    NEUTRAL = 0
    GAIN = 1
    UNKNOWN = 2


class CopyNumbers(NamedTuple):
    """A row for each clone. Ratios are log2, to the copy number that most of its genome has."""

    arms: NDArray[np.float32]
    """NaN for an arm with too few genes."""
    calls: NDArray[np.int8]
    """Values of `Change`."""
    levels: NDArray[np.float64]
    """Of each block's segment."""
    segments: NDArray[np.intp]
    """The segment of each block, which is the same for all the clones."""
    n_genes: NDArray[np.float64]
    """Measured in each block."""


def copy_numbers(blocks: Blocks, mean: Tracks, apart: Tracks | None, n_genes: NDArray[np.float64]) -> CopyNumbers:
    """From the `mean` log2 ratio of all the cells and, if there are several clones, how far each is `apart` from it.

    A gene's regulation is mostly the same in all the clones, so their differences are known better than their mean.
    """
    tracks = Tracks(*map(np.concatenate, zip(mean, apart, strict=True))) if apart else mean
    segments = tracks.segments(blocks)
    of_segments = tracks.means(segments)
    levels, usual = _levels(*of_segments)
    # An arm's segments may reach into the other arm, and so have less noise. Its ratio is drawn halfway to theirs.
    of_arms = Tracks((tracks.values + of_segments.values[:, segments]) / 2, tracks.weights).means(blocks.arm)
    ratios, common, own = _of_clones(*of_arms)
    arms = np.where(np.bincount(blocks.arm, n_genes) < LEAST_GENES, np.nan, ratios - usual[:, None]).astype(np.float32)
    sizes, margins = np.abs(arms), STANDARD_ERRORS * np.sqrt(common + own)
    # An arm is neutral only if one copy more than two would have been seen.
    calls = np.where(sizes < np.minimum(LEAST_RATIO, np.log2(1.5) - margins), Change.NEUTRAL, Change.UNKNOWN)
    calls = np.where(sizes >= np.maximum(LEAST_RATIO, margins), np.sign(arms), calls).astype(np.int8)
    return CopyNumbers(arms, calls, levels.take(segments, axis=1), segments, n_genes)


@kernel
def _of_clones(values: NDArray, weights: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """From the rows of the mean and of any differences: each clone's ratios, and two parts of their variance.

    The first part is that of the mean, and the second is the clone's own.
    """
    shape = max(len(values) - 1, 1), values.shape[1]
    ratios, common, own = np.zeros(shape), np.zeros(shape), np.zeros(shape)
    for clone in range(shape[0]):
        for part in range(shape[1]):
            apart, precision = (values[clone + 1, part], weights[clone + 1, part]) if len(values) > 1 else (0.0, 1e9)
            ratios[clone, part], own[clone, part] = values[0, part] + apart, 1 / (precision + 1e-9)
            common[clone, part] = 1 / (weights[0, part] + 1e-9) + (MISMATCH * apart) ** 2
    return ratios, common, own


@kernel
def _levels(values: NDArray, weights: NDArray) -> tuple[NDArray, NDArray]:
    """Clones by segments, and what was taken off as each clone's usual level.

    Clones that cannot be told apart in a segment get their common level there. If the level nearest to 0 cannot be
    told from it, all are moved so that it is 0.
    """
    ratios, common, own = _of_clones(values, weights)
    n_clones = len(ratios)
    levels, usual, state = np.zeros(ratios.shape), np.zeros(n_clones), np.zeros(n_clones, np.intp)
    for clone in range(n_clones):
        usual[clone] = median(ratios[clone], weights[0])
        for part in range(ratios.shape[1]):
            ratios[clone, part] -= usual[clone]
    for part in range(ratios.shape[1]):
        # A clone's state counts the clear gaps below it.
        state[:] = 0
        for clone, ratio in enumerate(ratios[:, part]):
            gap, variance = np.inf, 0.0
            for other in range(n_clones):
                if 0 < ratio - ratios[other, part] < gap:
                    gap, variance = ratio - ratios[other, part], own[clone, part] + own[other, part]
            for other in range(n_clones):
                state[other] += ratios[other, part] >= ratio and gap**2 >= max(PENALTY * variance, LEAST_RATIO**2)
        least, is_clear = np.inf, True
        for clone in range(n_clones):
            level, variance, total = 0.0, 1.0, 0.0
            for other in range(n_clones):
                weight = (state[other] == state[clone]) / own[other, part]
                level, variance = level + weight * ratios[other, part], variance + weight * common[other, part]
                total += weight
            levels[clone, part] = level = level / total
            if abs(level) < abs(least):
                least, is_clear = level, level**2 >= PENALTY * variance / total
        for clone in range(n_clones):
            levels[clone, part] -= 0.0 if is_clear else least
    return levels, usual
