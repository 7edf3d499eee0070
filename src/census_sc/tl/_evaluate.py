"""Score predicted labels against true ones."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from census_sc import models
from census_sc._benchmark import inputs, labels
from census_sc._benchmark.scores import Evaluation, score
from census_sc._core.messages import logger
from census_sc._data import suggest
from census_sc._data.adapter import resolve
from census_sc._io.output import StrPath


def _column_reader(data: Any, mod: str | None) -> Callable[[str], pd.Series]:
    if not isinstance(data, pd.DataFrame):
        return resolve(data, mod).column

    def column(key: str) -> pd.Series:
        if key not in data.columns:
            raise suggest.unknown("column", key, data.columns)
        return data[key]

    return column


def _aligned(predicted: pd.Series, cells: pd.Index) -> pd.Series:
    if predicted.index.equals(cells):
        return predicted
    if not predicted.index.is_unique or not cells.isin(predicted.index).all():
        raise ValueError("The predictions do not name each cell once. Index them by the names of the cells.")
    return predicted.reindex(cells)


def evaluate(
    data: Any,
    predicted: str | pd.Series,
    truth: str,
    *,
    mapping: Mapping[Any, str] | StrPath | None = None,
    categories: Mapping[Any, str] | StrPath | None = None,
    ontology_key: str | None = None,
    malignant_key: str | None = None,
    hierarchy: Any = "human",
    n_bootstrap: int = 10_000,
    mod: str | None = None,
    rng: int | np.random.Generator | None = 0,
) -> Evaluation:
    """Score predicted labels against true ones, with 95% bootstrap intervals.

    A label that is missing or reads "unknown", "unassigned", "unlabelled", "rejected" or "none" is no label. Such a
    cell is left out if that is its truth, and counts as rejected, which is a miss, if that is its prediction.

    Parameters
    ----------
    data
        An AnnData, a MuData, or a DataFrame with a row for each cell.
    predicted
        The column of predictions, or a Series indexed by cell.
    truth
        The column of true labels.
    mapping
        New names for labels of either column: a dict, or a table with the columns `from` and `to`.
    categories
        The category of true labels, in place of the ontology's: a dict, or a table with `label` and `category`.
    ontology_key
        A column with the Cell Ontology id of each true label, with "|" between several. By default labels are
        looked up by name.
    malignant_key
        A column that is true, "yes" or "malignant" for malignant cells. A type is malignant if most of its cells are.
    hierarchy
        The model, or its name or file, on whose tree label similarity is measured; `None` for no such score.
    n_bootstrap
        Bootstrap samples; 0 for no intervals.
    mod
        The modality of a MuData.
    rng
        A seed or a generator.

    Returns
    -------
    The tables `overall`, `by_type`, `by_category` and `confusion`, as attributes. Nothing is written to `data`.
    """
    inputs.check_at_least(n_bootstrap=(n_bootstrap, 0))
    column, (renaming, groups) = _column_reader(data, mod), inputs.read_meanings(mapping, categories)
    true = labels.clean(column(truth), renaming)
    if not (known := true.codes >= 0).any():
        raise ValueError(f"{truth!r} gives no cell a label. Choose the column that holds the true types.")
    given = _aligned(predicted, column(truth).index) if isinstance(predicted, pd.Series) else column(predicted)
    called = labels.clean(given, renaming, labels.spellings(true.categories))[known]
    terms, malignant = (column(key) if key else None for key in (ontology_key, malignant_key))
    types = labels.describe(true, terms, malignant, groups)
    if not known.all():
        logger.info(f"Leaving out {(~known).sum():,} cells without a true label.")
    labels.report_strangers(called, true.categories, "the predictions")
    return score(true[known], called, types, n_bootstrap, rng, hierarchy and models.load(hierarchy).vocabulary)
