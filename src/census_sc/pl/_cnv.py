"""Gains and losses along the chromosomes, with the trees of the clones."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.cluster.hierarchy import leaves_list, linkage

from census_sc import get
from census_sc._core.copy_number.segments import run_starts
from census_sc._data.adapter import Handle, resolve
from census_sc._data.keys import MALIGNANT_CELL, NORMAL_PARENT, Keys
from census_sc._data.results.stored import open_result
from census_sc._steps.copy_number.profiles import genome_blocks
from census_sc.get._groups import ALL_CELLS, as_groups
from census_sc.get._tumour import segment_table

from ._canvas import BACKGROUND, FAINT, INK, ROW, canvas, colorbar, finish, one_line, text_width
from ._cells import spread_sample

DRAWN_CELLS = 2000
MAX_GROUPS, MAX_CLONES = 40, 60
LEAST_CELLS = 20
WIDTH, HEIGHT, CLONES_HEIGHT = 8.5, 3.5, 1.3  # inches, before each group gets a line for its name
TREE_WIDTH = 0.1  # as a share of the genome's


class _Bands(NamedTuple):
    """The heat map from the top down, and the chromosome and position of each of its columns."""

    names: list[str]
    sizes: np.ndarray
    profiles: list[np.ndarray]
    chromosome: np.ndarray
    position: np.ndarray


def cnv(
    data: Any,
    groupby: str | None = None,
    *,
    limit: float = 1.0,
    key: str = "census",
    mod: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Any:
    """Draw gains and losses as a heat map along the chromosomes, with each sample's tree of clones on the left.

    After `cancer=True` each clone is a band of its segments. After :func:`census_sc.tl.cnv` the cells themselves are
    drawn, up to 2,000, with small groups in full and similar cells together. Dotted lines mark the centromeres.

    Parameters
    ----------
    data
        An AnnData or a MuData with clones, or with the profiles of :func:`census_sc.tl.cnv`.
    groupby
        The `obs` column that divides the cells; by default their labels and clones, if there are any. Other groups of
        fewer than 20 cells, and those beyond the 40 largest, are pooled. Of many tumours the largest are drawn.
    limit
        The log2 ratio at which the colours are darkest.
    key, mod, ax, show
        As in :func:`embedding`.

    Returns
    -------
    The Axes, if not shown.
    """
    handle, keys = resolve(data, mod), Keys.under(key)
    adata = handle.adata
    has_cells = keys.cnv in adata.obsm and keys.cnv in adata.uns
    record = adata.uns.get(key, {}).get("malignancy", {})
    has_clones = not groupby and keys.clone in adata.obs.columns and "clones" in record
    if not (has_cells or has_clones):
        raise ValueError(f"The data have no profiles under {keys.cnv!r}. Run cs.tl.cnv first.")
    if not limit > 0:
        raise ValueError(f"limit is {limit}, but must be above 0.")
    nodes, clones = pd.DataFrame(), None
    if has_clones:
        result = open_result(data, key, mod)
        table, named = get.clones(result), result.column(keys.clone)
        here = named.value_counts().reindex(table["clone"], fill_value=0).to_numpy()
        # If no cell has any of the clones' names, as after renaming them, the segments are drawn as they were found.
        nodes = _drawn_nodes(table.assign(n_cells=here) if has_cells or here.any() else table)
        drawn = nodes.index[nodes["n_cells"] > 0]
        clones = pd.Categorical.from_codes(drawn.get_indexer(named), drawn)
    if has_cells:
        groupby = groupby or (keys.cell_type if keys.cell_type in adata.obs.columns else None)
        groups = as_groups(handle.column(groupby) if groupby else pd.Series(ALL_CELLS, index=adata.obs_names))
        bands = _cell_bands(handle, keys, groups, clones)
    else:
        bands = _clone_bands(nodes, segment_table(result))
    height, n_columns = HEIGHT if has_cells else CLONES_HEIGHT, len(bands.chromosome)
    edges = np.append(0, np.cumsum(ROW + height * bands.sizes / bands.sizes.sum()))
    with canvas([(WIDTH, edges[-1])], ax) as (panel,):
        for own, (top, bottom) in zip(bands.profiles, pairwise(edges), strict=True):
            place = {"aspect": "auto", "extent": (0, n_columns, bottom, top), "interpolation": "nearest"}
            image = panel.imshow(own, "RdBu_r", vmin=-limit, vmax=limit, **place)  # type: ignore[arg-type]
            image.set_cmap(image.cmap.with_extremes(bad=BACKGROUND))
        panel.hlines(edges, 0, n_columns, INK, linewidth=0.5)
        labels = [one_line(f"{name} ({size:,})") for name, size in zip(bands.names, bands.sizes, strict=True)]
        panel.set_yticks(middles := (edges[1:] + edges[:-1]) / 2, labels)
        _name_chromosomes(panel, bands)
        tree_width = TREE_WIDTH * n_columns if len(nodes) else 0
        if len(nodes):
            _draw_trees(panel, nodes, dict(zip(bands.names, middles, strict=True)), tree_width)
        panel.set(ylim=(edges[-1], 0), xlim=(-tree_width, n_columns), xlabel="Chromosome")
        panel.yaxis.tick_right()
        panel.spines[:].set_visible(False)
        panel.tick_params(which="both", length=0)
        colorbar(panel, image, "log2 ratio", gap=0.25 + max(map(text_width, labels)))
    return finish([panel], ax, show)


def _drawn_nodes(table: pd.DataFrame) -> pd.DataFrame:
    """The trees of the largest tumours by clone, less the lines with no cells. Descendants follow their parent."""
    sizes = table.groupby("sample")["n_cells"].agg(["sum", np.count_nonzero]).sort_values("sum", ascending=False)
    kept = sizes.index[(sizes["sum"] > 0) & (sizes["count_nonzero"].cumsum() <= MAX_CLONES)]
    table = table[table["sample"].isin(kept)].set_index("clone")

    def below(parent: str, depth: int) -> list[tuple[str, int]]:
        found = [(child, below(child, depth + 1)) for child in table.index[table["parent"] == parent]]
        return [node for child, own in found if own or table["n_cells"][child] for node in [(child, depth), *own]]

    depths = dict(below(NORMAL_PARENT, 1))
    return table.loc[list(depths)].assign(depth=list(depths.values()))


def _clone_bands(nodes: pd.DataFrame, segments: pd.DataFrame) -> _Bands:
    """Each clone's segments, over the blocks of genes."""
    blocks, sizes = genome_blocks(), nodes["n_cells"][nodes["n_cells"] > 0]
    profiles = np.full((len(sizes), 1, len(blocks.start)), np.nan)
    for clone, chromosome, start, end, _, ratio in segments[segments["clone"].isin(sizes.index)].to_numpy():
        within = (blocks.chromosome == chromosome) & (blocks.end >= start) & (blocks.start <= end)
        profiles[sizes.index.get_loc(clone), 0, within] = ratio
    return _Bands(sizes.index.tolist(), sizes.to_numpy(), list(profiles), blocks.chromosome, blocks.start)


def _cell_bands(handle: Handle, keys: Keys, groups: pd.Categorical, clones: pd.Categorical | None) -> _Bands:
    """The clones come last. Small groups are pooled: a few cells stretched over a line would show only their noise."""
    in_clone = np.zeros(len(groups), bool) if clones is None else clones.codes >= 0
    sizes = groups[~in_clone].value_counts()
    large = sizes[sizes >= min(LEAST_CELLS, len(groups) / 20)].nlargest(MAX_GROUPS).index
    kept = sizes.index.isin([*large, MALIGNANT_CELL]) & (sizes.to_numpy() > 0)
    names = [*sizes.index[kept], *(["smaller groups"] if sizes[~kept].any() else [])]
    codes = np.where(kept, kept.cumsum() - 1, kept.sum())[groups.codes]
    if clones is not None:
        codes, names = np.where(in_clone, len(names) + clones.codes.astype(int), codes), [*names, *clones.categories]
    rows, windows = spread_sample(codes, DRAWN_CELLS), handle.adata.uns[keys.cnv]
    drawn = np.nan_to_num(np.asarray(handle.adata.obsm[keys.cnv][rows]))
    profiles = [drawn[codes[rows] == code] for code in range(len(names))]
    profiles = [own[leaves_list(linkage(own, "ward"))] if len(own) > 2 else own for own in profiles]
    middles = np.asarray(windows["start"]) // 2 + np.asarray(windows["end"]) // 2
    return _Bands(names, np.bincount(codes), profiles, np.asarray(windows["chromosome"]).astype(int), middles)


def _draw_trees(ax: Axes, nodes: pd.DataFrame, rows: dict[str, float], width: float) -> None:
    """A filled dot is a clone and an open one an inferred ancestor. Each sample's normal cell is at the left edge."""
    step, ys = width / (nodes["depth"].max() + 0.8), dict[str, float]()
    for name in nodes.index[::-1]:
        children = [ys[child] for child in nodes.index[nodes["parent"] == name]]
        ys[name] = rows[name] if nodes["n_cells"][name] else (min(children) + max(children)) / 2
    for name, (parent, depth, n_cells) in nodes[["parent", "depth", "n_cells"]].iterrows():
        x, y = depth * step - width, ys[str(name)]
        ax.plot([x - step, x - step, x], [ys.get(parent, y), y, y], color=INK, linewidth=0.8)
        ax.plot(x, y, "o", color=INK, markerfacecolor=INK if n_cells else "white", markersize=4, zorder=3)
        if n_cells:
            ax.plot([x, 0], [y, y], ":", color=FAINT, linewidth=0.5)


def _name_chromosomes(ax: Axes, bands: _Bands) -> None:
    """Alternate between two lines, since the small chromosomes are narrower than their numbers."""
    blocks, starts = genome_blocks(), run_starts(bands.chromosome)
    ends, across = np.append(starts[1:], len(bands.chromosome)), ax.get_xaxis_transform()
    on_q = np.char.endswith(np.array(blocks.arms), "q")[blocks.arm]
    centromeres = pd.Series(blocks.start[on_q]).groupby(blocks.chromosome[on_q]).min()
    arms = run_starts(2 * bands.chromosome + (bands.position >= centromeres.reindex(bands.chromosome).to_numpy()))
    ax.vlines([0, *ends], 0, 1, INK, linewidth=0.5, transform=across)
    ax.vlines(np.setdiff1d(arms, starts), 0, 1, FAINT, ":", linewidth=0.5, transform=across)
    for second in (False, True):
        ax.set_xticks((starts + ends)[second::2] / 2, list(map(str, bands.chromosome[starts][second::2])), minor=second)
    ax.tick_params(axis="x", which="minor", pad=14)
