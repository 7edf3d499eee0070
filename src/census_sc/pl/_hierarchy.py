"""The tree of cell types."""

import re
from dataclasses import dataclass
from os import PathLike
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from census_sc._core.classifier.hierarchy import Hierarchy
from census_sc._data import suggest
from census_sc._data.results.palette import node_colors
from census_sc._data.results.stored import find_node, open_result
from census_sc._steps.label_tree import label_tree
from census_sc.models._catalogue import load
from census_sc.models._model import Model

from ._canvas import FAINT, FONT, INK, ROW, canvas, finish, one_line, text_width
from ._cells import category_colors

LAYOUTS = ("straight", "circular")
GROUP_FONT = FONT - 1.5
BRANCH = 0.14  # inches, at least
HUB = 0.9  # inches from the centre to the first branches of a circle
RING = 3.6  # inches from the centre to the leaves, unless their own names need more


@dataclass(frozen=True)
class _Drawing:
    """In inches: how far each node lies `out` from the root, and where it lies `along` the row of leaves."""

    children: dict[int, list[int]]
    labels: dict[int, str]
    out: dict[int, float]
    along: dict[int, float]
    circular: bool

    @property
    def length(self) -> float:
        return max(self.along.values()) + ROW

    def turn(self, along: Any) -> Any:
        """The angle, in radians, at which a branch points."""
        return np.pi / 2 - 2 * np.pi * (along + ROW) / (self.length + ROW) if self.circular else 0.0

    def point(self, out: Any, along: Any) -> np.ndarray:
        if self.circular:
            return np.stack([out * np.cos(self.turn(along)), out * np.sin(self.turn(along))], axis=-1)
        return np.stack(np.broadcast_arrays(out, -along), axis=-1)


def hierarchy(
    data: Any = "human",
    *,
    layout: Literal["straight", "circular"] = "straight",
    node: str | None = None,
    all_types: bool = False,
    key: str = "census",
    mod: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Any:
    """Draw a model's tree of cell types, or the part that a query uses with its numbers of cells.

    The figure grows with the number of types, so that each name can be read. Malignant cells hang from the root, and
    your own labels from their nearest node in the Cell Ontology.

    Parameters
    ----------
    data
        A model, its name or its file; an annotated AnnData or MuData; or the table of :func:`census_sc.tl.hierarchy`.
    layout
        `"straight"` names every group of two or more types, `"circular"` the large ones.
    node
        Draw only what is under this node, such as `"T cell"`.
    all_types
        For annotated data: also draw, in grey, the types that no cell got.
    key, mod, ax, show
        As in :func:`embedding`.

    Returns
    -------
    The Axes, if not shown.
    """
    if layout not in LAYOUTS:
        raise suggest.unknown("layout", layout, LAYOUTS)
    tree, counts, palette, title = _read(data, key, mod)
    top = 0 if node is None else find_node(tree.names, node)
    found = np.ones(len(tree), bool) if counts is None else counts > 0
    children = outline(tree, top, found | all_types | ~found[top])
    labels = {
        at: one_line(tree.names[at]) + ("" if counts is None or not counts[at] else f" ({counts[at]:,})")
        for at in children
        if not children[at] or (at and not is_numbered(tree.names[at]))
    }
    drawing = _lay_out(children, labels, layout == "circular")
    colors = [palette[name] if here else FAINT for name, here in zip(tree.names, found, strict=True)]
    areas = np.full(len(tree), 22.0) if counts is None else 6 + 60 * np.sqrt(counts / max(counts[tree.leaves].max(), 1))
    reach = max(drawing.out[at] + text_width(labels[at]) + BRANCH for at in children if not children[at])
    corners = [[-reach, -reach], [reach, reach]] if drawing.circular else [[0, -drawing.length], [reach, ROW]]
    with canvas([tuple(np.ptp(corners, axis=0))], ax) as (panel,):
        _draw(panel, drawing, colors, areas)
        panel.set(xlim=np.transpose(corners)[0], ylim=np.transpose(corners)[1], title=title)
        panel.set_axis_off()
    return finish([panel], ax, show)


def outline(tree: Hierarchy, top: int, kept: np.ndarray) -> dict[int, list[int]]:
    """For `top` and each `kept` node below it, depth first, its kept children."""
    nodes = [node for node in tree.depth_first if node == top or (kept[node] and top in tree.path(node))]
    return {node: [child for child in tree.children(node) if kept[child]] for node in nodes}


def is_numbered(name: str) -> bool:
    """Whether an inner node has only the number that Ward's tree or the R package gave it."""
    return re.fullmatch(r"(node )?\d+( \(group.*\))?", name) is not None


def _read(data: Any, key: str, mod: str | None) -> tuple[Hierarchy, np.ndarray | None, dict[str, str], str]:
    """The tree, each node's cells and colour, and a title."""
    if isinstance(data, pd.DataFrame):
        if not {"child", "parent"} <= set(data.columns):
            raise ValueError(f"The table has the columns {suggest.listing(data.columns)}, not 'child' and 'parent'.")
        tree = Hierarchy.from_parents(dict(zip(map(str, data["child"]), map(str, data["parent"]), strict=True)))
        return tree, None, node_colors(tree), ""
    if isinstance(data, Model | str | PathLike):
        tree = (model := load(data)).hierarchy
        return tree, None, node_colors(tree), f"{one_line(model.name)}: {len(model.cell_types)} cell types"
    result = open_result(data, key, mod)
    labels, n_cells = label_tree(result.annotation), result.annotation.cells.sum()
    tree, names = labels.hierarchy, labels.hierarchy.names
    colors = category_colors(result, result.keys.cell_type, names)
    # Cells that are labelled with a group, as after a correction, get a leaf under it. Its name ends in a space.
    leaves = {f"{names[node]} ": names[node] for node in np.unique(labels.nodes) if node >= 0 and tree.children(node)}
    tree = Hierarchy.from_parents(tree.to_parents() | leaves)
    places = [tree.names.index(f"{name} " if f"{name} " in leaves else name) for name in names]
    counts = labels._replace(hierarchy=tree, nodes=np.append(places, -1)[labels.nodes]).counts()
    title = f"{counts[0]:,} of {n_cells:,} cells" if counts[0] < n_cells else f"{n_cells:,} cells"
    return tree, counts, colors | {leaf: colors[name] for leaf, name in leaves.items()}, title


def _lay_out(children: dict[int, list[int]], labels: dict[int, str], circular: bool) -> _Drawing:
    """Place the nodes. A branch is as long as the name that is written on it, so that no two names overlap."""
    leaves = [node for node, below in children.items() if not below]
    along, sizes = {leaf: place * ROW for place, leaf in enumerate(leaves)}, dict.fromkeys(leaves, 1)
    for node, below in reversed(children.items()):
        if below:
            along[node], sizes[node] = (along[below[0]] + along[below[-1]]) / 2, sum(sizes[at] for at in below)
    top = next(iter(children))
    groups = [at for at in labels if children[at] and not (circular and at == top)]
    widths = {at: text_width(labels[at], GROUP_FONT) for at in groups}
    ring = (len(leaves) + 1) * ROW / (2 * np.pi)
    # A group of one type leaves no room above its branch. A circle drops the names of small groups until it fits.
    for least in range(2, len(leaves) + 2):
        named = {at: width for at, width in widths.items() if sizes[at] >= least}
        out = {top: HUB if circular else BRANCH + named.get(top, 0)}
        for node, below in children.items():
            out |= {child: out[node] + BRANCH + named.get(child, 0) for child in below}
        if not (circular and named) or max(out.values()) <= max(RING, ring):
            break
    labels = {at: text for at, text in labels.items() if not children[at] or at in named}
    if circular:  # leaves lie on one ring, which must be long enough for all their names
        stretch = max(1, ring / max(out.values()))
        out = {node: stretch * (max(out.values()) if not children[node] else out[node]) for node in out}
    return _Drawing(children, labels, out, along, circular)


def _draw(ax: Axes, drawing: _Drawing, colors: list[str], areas: np.ndarray) -> None:
    out, along, top = drawing.out, drawing.along, next(iter(drawing.children))
    lines = {} if drawing.circular else {top: drawing.point(np.array([0, out[top]]), along[top])}
    for node, below in drawing.children.items():
        for child in below:
            across = drawing.point(out[node], np.linspace(along[node], along[child], 60 if drawing.circular else 2))
            lines[child] = np.vstack([across, drawing.point(out[child], along[child])])
    ax.add_collection(LineCollection(list(lines.values()), colors=[colors[node] for node in lines], linewidths=1))
    leaves = [node for node, below in drawing.children.items() if not below]
    x, y = np.transpose([drawing.point(out[leaf], along[leaf]) for leaf in leaves])
    ax.scatter(x, y, s=areas[leaves], c=[colors[leaf] for leaf in leaves], linewidths=0, zorder=3, clip_on=False)
    for node, label in drawing.labels.items():
        is_leaf, turn = not drawing.children[node], drawing.turn(along[node])
        upside_down = bool(np.cos(turn) < 0)
        ax.annotate(
            label,
            tuple(drawing.point(out[node] + (0.1 if is_leaf else -0.05), along[node])),
            rotation=np.degrees(turn) + 180 * upside_down,
            rotation_mode="anchor",
            ha="left" if is_leaf != upside_down else "right",
            va="center_baseline" if is_leaf else "bottom",
            size=FONT if is_leaf else GROUP_FONT,
            style="normal" if is_leaf else "italic",
            color=FAINT if colors[node] == FAINT else INK,
        )
