"""Malignant cells, their origin and their cancer type, sample by sample."""

import textwrap
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.transforms import offset_copy

from census_sc._data import suggest
from census_sc._data.results.stored import Result, open_result
from census_sc.get._groups import ALL_CELLS, count, sample_column, samples_of

from ._canvas import FONT, ROW, Panels, canvas, finish, one_line
from ._cells import CALL_COLORS, category_colors
from ._composition import draw_shares, largest

LEAST_SHOWN = 0.05  # a cancer type is named from this probability on
NOTE_WIDTH = 60  # characters


def origin(
    data: Any,
    sample_key: str | None = None,
    *,
    key: str = "census",
    mod: str | None = None,
    ax: Panels = None,
    show: bool | None = None,
) -> Any:
    """Draw each sample's share of malignant cells, their cells of origin and cancer types, and the samples' notes.

    Parameters
    ----------
    data
        An AnnData or a MuData that was annotated with `cancer`.
    sample_key
        The `obs` column of samples; by default that of the annotation. The 200 largest are drawn.
    key, mod, ax, show
        As in :func:`embedding`. There are two panels.

    Returns
    -------
    The list of Axes, if not shown.
    """
    result = open_result(data, key, mod)
    keys, column = result.keys, result.column
    if keys.malignant not in result.handle.adata.obs.columns:
        raise ValueError("No malignant cells were looked for. Annotate with cancer=True, or run cs.tl.malignancy.")
    samples, stated = samples_of(result, sample_key), column(keys.cell_of_origin).astype("category")
    calls = largest(count(samples, column(keys.malignant)))
    calls, origins = calls[[call for call in CALL_COLORS if call in calls]], count(samples, stated).loc[calls.index]
    origins = origins[origins.sum().sort_values(ascending=False, kind="stable").index]
    with canvas([(2.4, max(1.4 * ROW * len(calls), 0.5))] * 2, ax) as axes:
        draw_shares(axes[0], calls, CALL_COLORS)
        draw_shares(axes[1], origins, category_colors(result, keys.cell_of_origin, stated.cat.categories))
        axes[0].set(title="Calls", xlabel="Share of the sample's cells")
        axes[1].set(title="Cell of origin", xlabel="Share of its malignant cells")
        if keys.cancer_type in result.handle.adata.obs.columns:
            types = count(samples, column(keys.cancer_type)).loc[calls.index]
            _name_types(axes[1], types, _rankings(result) if sample_key in (None, sample_column(result)) else {})
        _add_notes(axes[0], pd.DataFrame(result.record.get("malignancy", {}).get("samples", {})))
    return finish(axes, ax, show)


def _below(ax: Axes) -> Any:
    """Axes coordinates, moved down past the axis label."""
    return offset_copy(ax.transAxes, ax.figure, y=-4.5 * FONT, units="points")  # type: ignore[arg-type]


def _rankings(result: Result) -> dict[str, str]:
    """For each sample its likeliest types, as in " (PAAD 86%, STAD 10%)"."""
    record, ranked = result.record.get("malignancy", {}), dict[str, list[str]]()
    table = pd.DataFrame(record.get("cancer_types", {}), columns=["sample", "code", "probability"])
    for sample, code, probability in table[table["probability"] >= LEAST_SHOWN].groupby("sample").head(3).to_numpy():
        name = str(sample) if sample_column(result) else ALL_CELLS
        ranked.setdefault(name, []).append(f"{code} {min(probability, 0.99):.0%}")
    return {sample: f" ({', '.join(types)})" for sample, types in ranked.items()}


def _name_types(ax: Axes, counts: pd.DataFrame, rankings: dict[str, str]) -> None:
    """Write each row's cancer types to the right of the panel, and move its legend out of their way."""
    for row, (sample, own) in enumerate(counts.iterrows()):
        if names := own[own > 0].sort_values(ascending=False, kind="stable").index.tolist():
            text = one_line(" and ".join(names)) + rankings.get(str(sample), "")
            ax.text(1.08, row, text, va="center", transform=ax.get_yaxis_transform())
    ax.annotate("Cancer type", (1.08, 1), (0, 6), "axes fraction", "offset points", fontsize=FONT + 2)
    if legend := ax.get_legend():
        legend.set_bbox_to_anchor((0, 0), _below(ax))


def _add_notes(ax: Axes, samples: pd.DataFrame) -> None:
    noted = samples[samples["note"] != ""].groupby("note", sort=False)["sample"] if len(samples) else ()
    notes = [f"{suggest.listing(names.tolist())}: {note}" if len(samples) > 1 else note for note, names in noted]
    if notes:
        ax.text(0, 0, "\n\n".join(textwrap.fill(note, NOTE_WIDTH) for note in notes), va="top", transform=_below(ax))
