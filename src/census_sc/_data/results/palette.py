"""Colours for labels, in which related types differ most, since those lie side by side in a plot."""

from collections.abc import Iterable
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from census_sc._core.classifier.hierarchy import Hierarchy
from census_sc._data.keys import MALIGNANT_CELL, POSSIBLY_MALIGNANT_CELL
from census_sc._data.ontology import UNKNOWN

FIXED_COLORS = {UNKNOWN: "#bbbbbb", MALIGNANT_CELL: "#111111", POSSIBLY_MALIGNANT_CELL: "#777777"}
# Björn Ottosson's Oklab, in which distance follows perceived difference.
_RGB_TO_CONES = [[0.41222, 0.53633, 0.05145], [0.21190, 0.68070, 0.10740], [0.08830, 0.28172, 0.62998]]
_CONES_TO_OKLAB = [[0.21045, 0.79362, -0.00407], [1.97800, -2.42859, 0.45059], [0.02590, 0.78277, -0.80868]]
LIGHTNESS, CHROMA = (0.42, 0.85), (0.065, 0.2)  # visible on white, and neither grey nor neon
FADING = 1.01  # each later type counts earlier colours as this much farther away, so distant types may look alike
OTHER_KIND = 2  # a type and a group of types seldom share a plot, so their colours may be this much closer


def oklab(rgb: NDArray[np.floating]) -> NDArray[np.float64]:
    """Lightness and the two colour axes, for rows of sRGB from 0 to 1."""
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    return np.cbrt(linear @ np.transpose(_RGB_TO_CONES)) @ np.transpose(_CONES_TO_OKLAB)


@cache
def _candidates() -> tuple[list[str], NDArray[np.float64]]:
    rgb = np.indices((16, 16, 16)).reshape(3, -1).T * 17
    lab = oklab(rgb / 255)
    lightness, chroma = lab[:, 0], np.hypot(lab[:, 1], lab[:, 2])
    usable = (lightness.clip(*LIGHTNESS) == lightness) & (chroma.clip(*CHROMA) == chroma)
    return ["#{:02x}{:02x}{:02x}".format(*color) for color in rgb[usable].tolist()], lab[usable].T.copy()


def _distances(color: str) -> NDArray[np.float64]:
    """From a colour to each candidate, rounded so that every machine breaks ties alike."""
    lab = oklab(np.array(list(bytes.fromhex(color[1:]))) / 255)
    return np.linalg.norm(_candidates()[1] - lab[:, None], axis=0).round(9)


@lru_cache(maxsize=8)
def _colors(hierarchy: Hierarchy) -> tuple[str, ...]:
    """Down the outline, each node takes the colour that is farthest from those before it."""
    candidates, chosen = _candidates()[0], {}
    room = np.ones((2, len(candidates)))  # the distance to the nearest type, and to the nearest group
    for node in hierarchy.depth_first:
        kind = int(len(hierarchy.children(node)) > 0)
        chosen[node] = candidates[np.minimum(room[kind], OTHER_KIND * room[1 - kind]).argmax()]
        room[kind] = np.minimum(room[kind] * FADING, _distances(chosen[node]))
    return tuple(chosen[node] for node in range(len(hierarchy)))


def node_colors(hierarchy: Hierarchy) -> dict[str, str]:
    """A `#rrggbb` for each node's name. It depends on the hierarchy alone, so it is the same in every data set."""
    return dict(zip(hierarchy.names, _colors(hierarchy), strict=True))


def label_colors(labels: Iterable[str], hierarchy: Hierarchy) -> NDArray:
    """The colour of each label, as `uns["<column>_colors"]` wants them.

    A label that the model does not have takes the colour that is farthest from those of the other labels.
    """
    labels, colors = list(labels), node_colors(hierarchy) | FIXED_COLORS
    if own := sorted(set(labels) - set(colors)):
        taken = [colors[label] for label in labels if label in colors]
        colors |= zip(own, spaced_colors(len(own), taken), strict=True)
    return np.array([colors[label] for label in labels], dtype="U7")


def spaced_colors(count: int, taken: Iterable[str]) -> list[str]:
    """So many colours, each as far as it can be from the greys, from those that are taken and from those before it."""
    room, colors = np.min([_distances(color) for color in (*FIXED_COLORS.values(), *taken)], axis=0), []
    for _ in range(count):
        colors.append(_candidates()[0][room.argmax()])
        room = np.minimum(room, _distances(colors[-1]))
    return colors
