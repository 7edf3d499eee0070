"""Categorical columns, built from their codes, since pandas is slow to compare the text of a million cells."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from census_sc._data.ontology import UNKNOWN


def categorical(
    codes: NDArray[np.integer], values: Sequence[str], order: Sequence[int] | None = None
) -> pd.Categorical:
    """`values[codes]`, and "unknown" for -1. The categories are the values in use, by `order` if there is one."""
    values = [*values, UNKNOWN]
    used = np.zeros(len(values), bool)
    used[codes] = True
    ranked = [*(range(len(values) - 1) if order is None else order), -1]
    categories = pd.Index(list(dict.fromkeys(values[index] for index in ranked if used[index])))
    return _coded(codes, categories.get_indexer(pd.Index(values)), categories)


def _coded(codes: NDArray[np.integer], places: NDArray[np.intp], categories: pd.Index) -> pd.Categorical:
    """`categories[places[codes]]`. Going through pandas first gives the codes their smallest number type."""
    return pd.Categorical.from_codes(pd.Categorical.from_codes(places, categories).codes[codes], categories)


def _without_unused(codes: NDArray[np.integer], categories: pd.Index) -> pd.Categorical:
    """As `remove_unused_categories`, which would sort all the codes to find those in use."""
    used = np.zeros(len(categories) + 1, bool)
    used[codes] = True
    return _coded(codes, np.append(np.cumsum(used[:-1]) - 1, -1), categories[used[:-1]])


def nothing(n_cells: int) -> pd.Categorical:
    """A column in which every value is missing."""
    return pd.Categorical.from_codes(np.full(n_cells, -1, np.int8), pd.Index([], dtype=object))


def only(column: pd.Categorical, given: NDArray[np.bool_]) -> pd.Categorical:
    """`column` where `given`, and missing elsewhere."""
    return _without_unused(np.where(given, column.codes, -1), column.categories)


def overlaid(column: pd.Categorical, others: pd.Categorical) -> pd.Categorical:
    """`others` wherever it has a value, and `column` elsewhere. "unknown" stays the last category."""
    names = pd.Index(sorted(dict.fromkeys([*column.categories, *others.categories]), key=UNKNOWN.__eq__))
    under, over = (codes_among(names, values) for values in (column, others))
    return _without_unused(np.where(over < 0, under, over), names)


def codes_among(names: Sequence[str] | pd.Index, column: pd.Categorical) -> NDArray[np.intp]:
    """The position of each value among `names`, or -1."""
    return np.append(pd.Index(names).get_indexer(column.categories), -1)[column.codes]


def translated(column: pd.Categorical, names: Sequence[object]) -> pd.Categorical:
    """`column` with a new name for each category. Several may get the same one."""
    codes, distinct = pd.factorize(pd.Index([str(name) for name in names]))
    return pd.Categorical.from_codes(np.append(codes, -1)[column.codes], distinct)


def as_name(value: object) -> str:
    """A label or a cluster as text, in which 7, 7.0 and " 7" are the same. A missing value is ""."""
    return "" if pd.isna(value) else re.sub(r"^(-?\d+)\.0$", r"\1", str(value).strip())


def as_text(values: object) -> pd.Categorical:
    """Any column as a categorical of text."""
    column = pd.Categorical(values)
    return translated(column, column.categories)
