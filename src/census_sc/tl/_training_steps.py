"""The first two steps of training, each by itself."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from census_sc._core.classifier.recipe import Recipe
from census_sc._io.output import StrPath
from census_sc._steps.training.reference import LabelColumns, Source, read_reference, trainer_for
from census_sc._steps.training.structure import build_hierarchy


def hierarchy(
    data: Any,
    label_key: str,
    *,
    recipe: str | Recipe = "default",
    exclude: str | Sequence[str] | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    mod: str | None = None,
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Ward's tree of the types' pseudo-bulk profiles, in log2(1 + counts per 10,000).

    Parameters
    ----------
    data, label_key, recipe, exclude, layer, use_raw, gene_symbols, mod, rng, n_jobs
        As in :func:`census_sc.tl.train`.

    Returns
    -------
    A row for each node below the root, breadth first, with the columns `child` and `parent`. Edit it as you like, and
    pass it to :func:`census_sc.tl.train` as `hierarchy`.
    """
    source, trainer = Source(data, layer, use_raw, gene_symbols, mod), trainer_for(recipe, rng, n_jobs)
    reference = read_reference(source, LabelColumns(label_key, exclude), trainer)
    return pd.DataFrame(build_hierarchy(reference, None, trainer).to_parents().items(), columns=["child", "parent"])


def node_markers(
    data: Any,
    label_key: str,
    *,
    recipe: str | Recipe = "default",
    hierarchy: Mapping[str, Any] | pd.DataFrame | StrPath | None = None,
    exclude: str | Sequence[str] | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    mod: str | None = None,
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """The genes that the trees of each decision would see, by Wilcoxon's test of each child against its siblings.

    Parameters
    ----------
    data, label_key, recipe, hierarchy, exclude, layer, use_raw, gene_symbols, mod, rng, n_jobs
        As in :func:`census_sc.tl.train`.

    Returns
    -------
    A row for each marker, the best of each child first: `node`, the `child` in which it is higher, `gene`, `p_value`
    (not adjusted), `log2_difference`, and the shares of cells `detected` and `detected_in_siblings`. It can be passed
    to :func:`census_sc.tl.train` as `markers`.
    """
    source, trainer = Source(data, layer, use_raw, gene_symbols, mod), trainer_for(recipe, rng, n_jobs)
    reference = read_reference(source, LabelColumns(label_key, exclude), trainer)
    tree = build_hierarchy(reference, hierarchy, trainer)
    found, names = trainer.markers(reference.under(tree), tree), np.array(tree.names, dtype=object)
    parts = [pd.DataFrame(markers.best(trainer.recipe.markers_per_side)._asdict()) for markers in found.values()]
    table = pd.concat(parts, ignore_index=True)
    child, gene = table.pop("child"), table.pop("gene")
    named = {"node": names[np.array(tree.parents)[child]], "child": names[child], "gene": reference.genes[gene]}
    return pd.DataFrame(named).join(table.drop(columns="place"))
