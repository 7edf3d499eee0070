"""Panels of a stated size, on a figure that grows round their labels so that none is clipped."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

FONT = 8  # points
ROW = 0.17  # inches for a line of text
MARGIN = 0.1  # inches
TEXT_GROWTH = 1.15  # letters are fitted to whole pixels, so at some resolutions a text is this much longer
MAX_CHARACTERS = 70
INK, FAINT, BACKGROUND = "#222222", "#808080", "#dddddd"
STYLE: dict[Any, Any] = {
    **dict.fromkeys(("font.size", "axes.labelsize", "xtick.labelsize", "ytick.labelsize"), FONT),
    **dict.fromkeys(("legend.fontsize", "legend.title_fontsize"), FONT),
    **dict.fromkeys(("axes.grid", "axes.spines.top", "axes.spines.right", "legend.frameon"), False),
    **dict.fromkeys(("text.parse_math", "text.usetex"), False),  # a "$" in a label is a dollar sign
    "axes.titlesize": FONT + 2,
    "axes.titlelocation": "left",
}

Panels = Axes | Sequence[Axes] | None


@contextmanager
def canvas(sizes: Sequence[tuple[float, float]], ax: Panels, n_columns: int = 3) -> Iterator[list[Axes]]:
    """The user's axes, or new ones of `sizes` in inches, which are arranged once they are drawn."""
    if ax is not None:
        given = list(np.ravel(np.array(ax, dtype=object)))
        if len(given) != len(sizes):
            raise ValueError(f"This plot has {len(sizes)} panel(s), and ax has {len(given)}. Pass one Axes for each.")
        with plt.rc_context(STYLE):
            yield given
        return
    # Outside the context, which would undo what the first figure of a notebook sets up.
    figure = plt.figure(figsize=(1, 1), layout="none")
    try:
        with plt.rc_context(STYLE):
            axes = [figure.add_axes((0, 0, *size)) for size in sizes]
            yield axes
            _arrange(figure, axes, n_columns)
    except BaseException:
        plt.close(figure)
        raise


def _arrange(figure: Figure, axes: list[Axes], n_columns: int) -> None:
    """Put the panels in a grid with their tops aligned. Until now the figure is an inch square, so units are inches."""
    frames = np.array([ax.get_position(original=True).extents for ax in axes])
    reach = np.array([_reach(ax) for ax in axes]) / figure.dpi
    top = frames[:, 3]

    def offsets(lines: np.ndarray, before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, float]:
        room = np.array([(before[lines == line].max(), after[lines == line].max()) for line in np.unique(lines)])
        ends = (room + MARGIN).sum(axis=1).cumsum()
        return (ends - room[:, 1] - MARGIN)[lines], ends[-1]

    rows, columns = np.divmod(np.arange(len(axes)), n_columns)
    lefts, width = offsets(columns, -reach[:, 0], reach[:, 2])
    downs, height = offsets(rows, reach[:, 3] - top, top - reach[:, 1])
    figure.set_size_inches(width, height)
    for ax, left, down, (*_, wide, tall) in zip(axes, lefts, downs, frames, strict=True):
        ax.set_position((left / width, 1 - (down + tall) / height, wide / width, tall / height))


def _reach(ax: Axes) -> np.ndarray:
    """The edges of a panel with its labels, in pixels. It is measured with larger text, to suit any resolution."""
    sizes = {text: float(text.get_fontsize()) for text in ax.findobj(Text)}
    for text, size in sizes.items():
        text.set_fontsize(TEXT_GROWTH * size)
    edges = ax.get_tightbbox().extents  # type: ignore[union-attr]
    for text, size in sizes.items():
        text.set_fontsize(size)
    return np.array(edges)


def finish(axes: list[Axes], given: Panels, show: bool | None) -> Any:
    """Show the figure, or return its one Axes or the list of several. On the user's axes the default is to return."""
    if given is None if show is None else show:
        plt.show()
        return None
    return axes[0] if len(axes) == 1 else axes


def inches(ax: Axes) -> np.ndarray:
    """The width and height of a panel."""
    return np.asarray(ax.bbox.size) / ax.figure.dpi


def one_line(label: object) -> str:
    """A label as it is drawn: on one line, and with its middle left out if it is very long."""
    text, half = " ".join(str(label).split()), MAX_CHARACTERS // 2
    return text if len(text) <= MAX_CHARACTERS else f"{text[: half - 1]}…{text[-half:]}"


def text_width(text: str, size: float = FONT) -> float:
    """In inches, at the resolution that makes it longest."""
    return TEXT_GROWTH * text_to_path.get_text_width_height_descent(text, FontProperties(size=size), False)[0] / 72


def name_rows(ax: Axes, names: Sequence[object]) -> None:
    """Label the rows 0, 1, ... from the top down."""
    ax.set_yticks(range(len(names)), [one_line(name) for name in names])
    ax.set_ylim(max(len(names), 1) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)


def name_columns(ax: Axes, names: Sequence[object]) -> None:
    """Label the columns 0, 1, ... with upright text."""
    ax.set_xticks(range(len(names)), [one_line(name) for name in names], rotation=90)
    ax.set_xlim(-0.5, max(len(names), 1) - 0.5)
    ax.tick_params(axis="x", length=0)


def legend(ax: Axes, colors: dict[str, str], title: str | None = None) -> None:
    """A dot for each label, to the right of the panel, in as many columns as its height calls for."""
    dots = [Line2D([], [], color=color, marker="o", linestyle="") for color in colors.values()]
    n_columns = -(-len(dots) // max(int(inches(ax)[1] / ROW), 20))
    labels = [one_line(name) for name in colors]
    ax.legend(dots, labels, title=title, ncols=n_columns, loc="upper left", bbox_to_anchor=(1, 1), alignment="left")


def colorbar(ax: Axes, drawn: ScalarMappable, label: str, *, gap: float = 0.12, down: float = 0) -> None:
    """A small colour scale, `gap` inches to the right of the panel and `down` inches below its top."""
    width, height = inches(ax)
    bar = ax.inset_axes((1 + gap / width, 1 - (down + 1.2) / height, 0.11 / width, 1.2 / height))
    ax.figure.colorbar(drawn, cax=bar, label=label).outline.set_visible(False)  # type: ignore[operator]
