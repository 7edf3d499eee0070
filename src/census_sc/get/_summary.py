"""One row for each of the user's clusters."""

from typing import Any

import numpy as np
import pandas as pd

from census_sc._data import ontology
from census_sc._data.ontology import UNKNOWN
from census_sc._data.results.annotation import Annotation
from census_sc._data.results.categories import categorical, only
from census_sc._data.results.quality import CONTENT_NAMES, Content
from census_sc._data.results.stored import open_result
from census_sc._steps.group_markers import group_markers

from ._groups import count

MAX_GROUPS = 2000
MIXED_SHARE = 0.2
# Doublets of two immune cells are common, so the immune lineage is told apart further.
IMMUNE = {"CL:0000945": "B lineage", "CL:0000542": "T or NK", "CL:0000763": "myeloid", "CL:0000113": "myeloid"}


def summary(
    data: Any, groupby: str | None = None, *, n_markers: int = 5, key: str = "census", mod: str | None = None
) -> pd.DataFrame:
    """A table for reviewing the annotation, cluster by cluster or sample by sample.

    Parameters
    ----------
    data
        An annotated AnnData or MuData.
    groupby
        An `obs` column, such as `"leiden"`. By default the labels themselves.
    n_markers
        How many markers to list. With 0 the expression is not read.
    key, mod
        The `key_added` and the modality of the annotation.

    Returns
    -------
    A row for each group:

    `n_cells`, `cell_type`, `agreement`, `runner_up`, `runner_up_share`
        Its commonest and second commonest label, and their shares of its cells.
    `confidence`, `novelty`, `malignant_share`
        Means over its cells, as far as the annotation has them.
    `n_doublet`, `n_damaged`, `n_empty`, `n_other_species`
        Its barcodes of each quality that occurs in the data. The last two are not cells, and count nowhere else.
    `mixed_lineages`
        The lineages, if two or more each have a fifth of the unsmoothed labels. In a cluster that suggests doublets.
    `markers`
        The genes whose mean log expression most exceeds that of the other cells, favouring those that the others lack.
        The column is left out if the data no longer hold counts or log-normalised values.
    """
    result = open_result(data, key, mod)
    keys, annotation, name = result.keys, result.annotation, groupby or result.keys.cell_type
    groups = pd.Categorical(result.column(name)).remove_unused_categories()
    if not 0 < (n_groups := len(groups.categories)) <= MAX_GROUPS:
        raise ValueError(f"{name!r} has {n_groups:,} values. Name a column of 1 to {MAX_GROUPS:,} groups.")
    cells = groups[annotation.cells]
    table = pd.DataFrame({"n_cells": cells.value_counts().to_numpy()}, pd.Index(groups.categories, name=name))
    shares = _shares(cells, pd.Categorical(result.column(keys.cell_type))[annotation.cells])
    labels, padded = np.array([*shares.columns, "", ""], object), np.pad(shares.to_numpy(), ((0, 0), (0, 2)))
    first, second = np.argsort(-padded, axis=1, kind="stable")[:, :2].T
    for label, share, places in (("cell_type", "agreement", first), ("runner_up", "runner_up_share", second)):
        values = padded[np.arange(n_groups), places]
        table[label], table[share] = np.where(values > 0, labels[places], ""), values
    measures: dict[str, Any] = {
        "confidence": result.column(keys.confidence) if keys.confidence in result.handle.adata.obs.columns else None,
        "novelty": annotation.labels.novelty,
        "malignant_share": annotation.malignancy and annotation.malignant,
    }
    for measure, of_cell in measures.items():
        if of_cell is not None:
            grouped = pd.Series(np.asarray(of_cell)[annotation.cells]).groupby(cells, observed=False)
            table[measure] = grouped.mean().to_numpy()
    if annotation.quality:
        content = annotation.quality.content
        flagged = count(groups, only(categorical(content, CONTENT_NAMES), content != Content.GOOD))
        table = table.assign(**{f"n_{kind.replace(' ', '_')}": counts.to_numpy() for kind, counts in flagged.items()})
    lineages = _shares(cells, _lineages(annotation)[annotation.cells]).drop(columns=UNKNOWN, errors="ignore")
    common = (lineages.columns[row >= MIXED_SHARE] for row in lineages.to_numpy())
    table["mixed_lineages"] = [" + ".join(names) if len(names) > 1 else "" for names in common]
    if n_markers > 0 and result.has_expression:
        rows = np.flatnonzero(annotation.cells_without_host)
        table["markers"] = list(map(", ".join, group_markers(result.expression, rows, groups[rows], n_markers)))
    return table


def _shares(groups: pd.Categorical, values: pd.Categorical) -> pd.DataFrame:
    counts = count(groups, values)
    return counts.div(counts.sum(axis=1).clip(lower=1), axis=0)


def _lineages(annotation: Annotation) -> pd.Categorical:
    """The lineage of each cell's unsmoothed label."""

    def lineage(node: int) -> str:
        if vocabulary.lineages[node] != "immune":
            return vocabulary.lineages[node]
        above = ontology.ancestors(vocabulary.terms[node])
        return next((name for root, name in IMMUNE.items() if root in above), UNKNOWN)

    vocabulary = annotation.vocabulary
    return categorical(annotation.labels.unsmoothed, list(map(lineage, vocabulary.hierarchy.leaves)))
