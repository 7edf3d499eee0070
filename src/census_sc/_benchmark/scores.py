"""The tables that score one column of predictions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from census_sc._data import ontology
from census_sc._data.results.annotation import Vocabulary

from . import closeness, metrics
from .closeness import Codebook
from .metrics import Codes, Floats, LabelPairs, Measures
from .report import Tables, show

REJECTED = "rejected"
PER_TYPE = ("precision", "recall", "f1", "balanced_accuracy")


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Tables):
    """How well predictions match the truth. `low` and `high` bound 95% intervals."""

    overall: pd.DataFrame
    """A row for each metric: `metric`, `value`, `low`, `high`."""
    by_type: pd.DataFrame
    """A row for each true type: `cell_type`, `term`, `category`, `under_represented`, `n_cells`, `rejected`,
    `ontology_f1`, and `precision`, `recall`, `f1` and `balanced_accuracy`, each also with `_low` and `_high`."""
    by_category: pd.DataFrame
    """A row for each category: `category`, `n_types`, `n_cells`, `median_precision`, `median_recall`, `median_f1`."""
    confusion: pd.DataFrame
    """A row for each pair of labels that occurs: `truth`, `predicted`, `n_cells`, `share` of the true type."""

    def __repr__(self) -> str:
        types = self.by_type[["cell_type", "category", "n_cells", *PER_TYPE, "ontology_f1"]]
        return "\n\n".join(map(show, (self.overall, types, self.by_category)))


def _encode(truth: pd.Categorical, predicted: pd.Categorical, types: pd.DataFrame) -> tuple[Codes, Codebook]:
    """The predictions as codes, which number the true types, then the other labels, and last of all rejection."""
    names = [*truth.categories, *predicted.categories.difference(truth.categories), REJECTED]
    stated = types["term"].to_dict()
    terms = [(stated.get(name) or ontology.term_for(name)).split("|") for name in names]
    codes = np.append(pd.Index(names).get_indexer(predicted.categories), len(names) - 1)[predicted.codes]
    return codes, Codebook(names, terms, len(truth.categories))


def _mean(weights: Floats, values: Floats) -> Floats:
    """Weighted means along the last axis, without the NaN values."""
    return metrics.ratio(np.nansum(weights * values, axis=-1), (weights * ~np.isnan(values)).sum(axis=-1), np.nan)


def _by_category(by_type: pd.DataFrame) -> pd.DataFrame:
    grouped = by_type.groupby("category", as_index=False)
    medians = {f"median_{name}": (name, "median") for name in PER_TYPE[:3]}
    return grouped.agg(n_types=("f1", "size"), n_cells=("n_cells", "sum"), **medians)


def score(
    truth: pd.Categorical,
    predicted: pd.Categorical,
    types: pd.DataFrame,
    n_bootstrap: int,
    rng: int | np.random.Generator | None,
    model: Vocabulary | None = None,
) -> Evaluation:
    """Score labels from `labels.clean`. Every cell must have a true one, which has a row in `types`."""
    truth = truth.remove_unused_categories()
    true, (called, book) = truth.codes.astype(np.intp), _encode(truth, predicted, types)
    pairs, counts = LabelPairs.count(true, called)
    translated, known = closeness.as_true_types(pairs, book), book.has_term(pairs.true)
    shares = {
        REJECTED: (pairs.predicted == len(book.names) - 1).astype(float),
        **({"label_similarity": closeness.label_similarity(pairs, book, model)} if model else {}),
        "ontology_coverage": known,
        "same_lineage": closeness.same_lineage(pairs, book),
        "ontology_accuracy": np.where(known, translated.predicted == pairs.true, np.nan),
    }

    def measure(samples: Floats) -> Measures:
        ontology_f1 = translated.per_type(samples * known)["f1"]  # without the cells whose true type has no term
        return {
            **pairs.overall(samples),
            **{name: _mean(samples, values) for name, values in shares.items()},
            "ontology_macro_f1": _mean(np.ones_like(ontology_f1), ontology_f1),
            **pairs.per_type(samples),
            "ontology_f1": ontology_f1,
        }

    sample = counts[None].astype(float)
    values = {name: rows[0] for name, rows in measure(sample).items()}
    if n_bootstrap:
        bounds = metrics.intervals(measure, counts, n_bootstrap, np.random.default_rng(rng))
    else:
        bounds = {name: np.full((2, *np.shape(value)), np.nan) for name, value in values.items()}

    rows = [(name, value, *bounds[name]) for name, value in values.items() if np.ndim(value) == 0]
    sizes = np.bincount(true)
    by_type = types.loc[truth.categories].rename_axis("cell_type").reset_index().assign(n_cells=sizes)
    by_type[REJECTED] = pairs.by_true(sample * shares[REJECTED])[0] / sizes
    by_type["ontology_f1"] = values["ontology_f1"]
    for name in PER_TYPE:
        by_type[[name, f"{name}_low", f"{name}_high"]] = np.column_stack([values[name], *bounds[name]])
    names = np.array(book.names)
    confusion = pd.DataFrame({"truth": names[pairs.true], "predicted": names[pairs.predicted], "n_cells": counts})
    return Evaluation(
        overall=pd.DataFrame(rows, columns=["metric", "value", "low", "high"]),
        by_type=by_type,
        by_category=_by_category(by_type),
        confusion=confusion.assign(share=counts / sizes[pairs.true]),
    )
