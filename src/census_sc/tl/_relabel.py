"""Correcting labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from census_sc._data import suggest
from census_sc._data.adapter import Handle
from census_sc._data.results.categories import as_name, as_text, only
from census_sc._data.results.stored import open_result
from census_sc._steps.corrections import correct


def relabel(
    data: Any,
    labels: Mapping[Any, str] | None = None,
    *,
    by: Any = None,
    cells: Any = None,
    label: str | None = None,
    terms: Mapping[str, str] | None = None,
    key: str = "census",
    mod: str | None = None,
    copy: bool = False,
) -> Any:
    """Give clusters, or any cells, a label of your own. Ontology ids, lineages, colours and the hierarchy follow.

    After a cancer call, the name of a normal type or "malignant cell" also overrules the call. A name that says
    neither, such as "clone A", leaves the call as it is. Empty droplets are never changed.

    Parameters
    ----------
    data
        An annotated AnnData or MuData.
    labels
        The new label for some of the groups in `by`, such as `{"7": "neutrophil"}`.
    by
        The `obs` column of those groups, or a value for each cell. By default the groups are the present labels.
    cells
        A mask, or the names of cells. Together with `labels`, only these cells of the groups are changed.
    label
        The new label for all of `cells`, in place of `labels`.
    terms
        For a name that the Cell Ontology does not know, its id or a type that it is a kind of, such as
        `{"my T cells": "CD8 T cell"}`. Without that its id is "unknown".
    key, mod
        The `key_added` and the modality of the annotation.
    copy
        Return a changed copy and leave `data` alone.

    Returns
    -------
    `None`, or the copy. With the default key it changes `obs["census_cell_type"]`, its ontology id and lineage, and
    leaves these cells without a confidence. `obs["census_model_type"]` still has the model's type. It also writes:

    `obs["census_corrected"]`
        "label" for the cells that you corrected, "call" if that overruled the cancer call, and missing for the rest.
    `uns["census"]["corrections"]`
        How many cells of each of the model's types got each label, as columns for `pandas.DataFrame`.
    """
    result = open_result(data, key, mod)
    handle = result.handle
    if labels is not None and label is None:
        groups = result.column(by or result.keys.cell_type) if isinstance(by, str | None) else _by_cell(handle, by)
        given = _of_groups(as_text(groups), labels)
    elif labels is None and by is None and label is not None and cells is not None:
        given = pd.Categorical.from_codes(np.zeros(handle.adata.n_obs, np.int8), pd.Index([label]))
    else:
        raise ValueError("Give either labels, such as {'7': 'neutrophil'} with by='leiden', or cells and a label.")
    chosen = result.annotation.cells & (cells is None or _mask(handle, cells))
    found = correct(result, only(given, chosen), terms or {})
    return found.write(handle, drop=[result.keys.corrected], copy=copy)


def _of_groups(groups: pd.Categorical, labels: Mapping[Any, str]) -> pd.Categorical:
    if not isinstance(labels, Mapping | pd.Series):
        raise TypeError(f"labels is a {type(labels).__name__}. Give a dictionary, such as {{'7': 'neutrophil'}}.")
    new, names = {as_name(old): name for old, name in labels.items()}, list(map(as_name, groups.categories))
    if unknown := sorted(new.keys() - names):
        raise suggest.unknown("group", unknown[0], groups.categories)
    of_group = pd.Categorical([new.get(name) for name in names])
    return pd.Categorical.from_codes(np.append(of_group.codes, -1)[groups.codes], of_group.categories)


def _by_cell(handle: Handle, values: Any) -> Any:
    """One value for each cell. A Series is matched by name, so it may be of a subset or of a whole MuData."""
    names = handle.adata.obs_names
    if isinstance(values, pd.Series) and not values.index.equals(names):
        if not (values.index.is_unique and names.is_unique and values.index.isin(names).any()):
            raise ValueError("The index of the Series does not name each of its cells once. Pass its .to_numpy().")
        return values.reindex(names)
    if np.ndim(values) != 1 or len(values) != len(names):
        raise ValueError(f"Expected a value for each of the {len(names):,} cells, and got {np.size(values):,}.")
    return values


def _mask(handle: Handle, cells: Any) -> NDArray[np.bool_]:
    cells = [cells] if isinstance(cells, str) else cells
    if pd.api.types.infer_dtype(cells) == "boolean":
        return pd.array(_by_cell(handle, cells), dtype="boolean").to_numpy(bool, na_value=False)
    wanted, names = pd.Index(cells), handle.adata.obs_names
    if len(lacking := wanted[~wanted.isin(names)]):
        raise ValueError(
            f"No cell is named {suggest.listing(lacking, 3)}. Give names from obs_names, or a boolean mask."
        )
    if names[names.isin(wanted)].has_duplicates:
        raise ValueError("Several cells share one of these names. Give a boolean mask, or make obs_names unique.")
    return names.isin(wanted)
