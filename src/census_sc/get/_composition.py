"""What each sample is made of."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from census_sc._data.results.categories import only
from census_sc._data.results.stored import Result, open_result
from census_sc._steps.specimen import as_list

from ._groups import as_groups, count, named_column, samples_of
from ._labels import labels

MAX_VALUES = 1000


def composition(
    data: Any,
    groupby: str | Sequence[str] | None = None,
    *,
    level: int | str | Sequence[str] | None = None,
    of: str = "cell_type",
    as_anndata: bool = False,
    key: str = "census",
    mod: str | None = None,
) -> pd.DataFrame | AnnData:
    """The number of cells with each label, for each sample or condition. Empty droplets are left out.

    Parameters
    ----------
    data
        An annotated AnnData or MuData.
    groupby
        An `obs` column, or several for a row of each combination. By default the samples of the annotation.
    level
        Count coarser labels, as in :func:`labels`.
    of
        Count another column than the label: `"state"`, `"clone"`, `"lineage"`, ... or one of yours. Cells that have no
        value in it are left out.
    as_anndata
        Return what pertpy's scCODA loads with `type="sample_level"`.
    key, mod
        The `key_added` and the modality of the annotation.

    Returns
    -------
    A table of groups by labels. With `as_anndata` the counts are in `X`, and `obs` has each of your columns that is
    the same for all the cells of a group, such as the condition.
    """
    result = open_result(data, key, mod)
    if level is not None and of != "cell_type":
        raise ValueError(f"Only cell types have levels, and of is {of!r}. Leave out level.")
    values = pd.Categorical(labels(result, level=level) if level is not None else named_column(result, of))
    if len(values.categories) > MAX_VALUES:
        raise ValueError(f"{of!r} has {len(values.categories):,} values. Count a column of at most {MAX_VALUES:,}.")
    columns = as_list(groupby)
    groups = only(_combined(result, columns) if columns else samples_of(result, None), result.annotation.cells)
    table = count(groups, values).rename_axis(index=", ".join(columns) or "sample", columns=of)
    if not as_anndata:
        return table
    var = pd.DataFrame({"n_cells": table.sum().to_numpy()}, index=table.columns.rename(None))
    return AnnData(table.to_numpy(np.float64), obs=_covariates(result, groups), var=var)


def _combined(result: Result, columns: list[str]) -> pd.Categorical:
    """A group for each combination of values that occurs."""
    cells = pd.DataFrame({name: as_groups(result.column(name)) for name in columns})
    grouped = cells.groupby(list(cells), observed=True)
    return pd.Categorical.from_codes(grouped.ngroup(), list(map(", ".join, grouped.size().index.to_frame().to_numpy())))


def _covariates(result: Result, groups: pd.Categorical) -> pd.DataFrame:
    """The user's columns that have one value in each group. A MuData's shared columns count too."""
    handle, own = result.handle, result.handle.adata.obs.columns
    names = [name for name in handle.columns if name in own or ":" not in name]
    names = [name for name in names if not str(name).startswith(f"{result.keys.uns}_")]
    cells = pd.DataFrame({name: handle.column(name).array for name in names}, range(len(groups)))
    grouped = cells.groupby(groups, observed=True)
    table = grouped.first().loc[:, (grouped.nunique(dropna=False) == 1).all()]
    for name in table.select_dtypes("category"):  # a level without samples would break a model's formula
        table[name] = table[name].cat.remove_unused_categories()
    return table.set_axis(groups.categories)
