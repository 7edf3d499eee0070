"""Columns of labels made comparable, and what each true label means."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from census_sc._core.messages import logger
from census_sc._data import ontology, suggest
from census_sc._data.results.categories import as_name

NO_LABEL = frozenset({"", "unknown", "unassigned", "unlabeled", "unlabelled", "rejected", "none", "nan", "na"})
MALIGNANT = "malignant"
MAX_LABELS = 1000

_CATEGORY_TERMS = {MALIGNANT: ontology.MALIGNANT_TERM, "fibroblast": "CL:0000057"}
_YES = frozenset({"yes", "true", "1", MALIGNANT, "tumor", "tumour", "cancer"})
_NO = frozenset({"no", "false", "0", "normal", "non-malignant", "uncertain"})


def spellings(names: Iterable[str]) -> dict[str, str]:
    """A mapping that only corrects letter case: through it, "t CELL" becomes "T cell" if that is one of `names`."""
    return {name: name for name in names}


def renamed(names: Iterable[str], mapping: Mapping[str, str]) -> list[str]:
    """Rename by `mapping`, in any letter case. Only keys such as "cDC" and "CDC" must match exactly."""
    folded = pd.Series(list(mapping.values()), [key.casefold() for key in mapping], dtype=object)
    any_case = folded[~folded.index.duplicated(keep=False)].to_dict()
    return [mapping.get(name, any_case.get(name.casefold(), name)) for name in names]


def clean(values: Any, *mappings: Mapping[str, str]) -> pd.Categorical:
    """A column as text, renamed by each mapping in turn. Labels such as "unknown" become missing values."""
    codes, found = pd.factorize(pd.Series(values))
    if len(found) > MAX_LABELS:
        column = f"{values.name!r}" if isinstance(values, pd.Series) else "A column of labels"
        raise ValueError(f"{column} has {len(found):,} different values; the limit is {MAX_LABELS:,} labels.")
    names = list(map(as_name, found))
    for mapping in mappings:
        names = renamed(names, mapping)
    kept = pd.Index(sorted({name for name in names if name.casefold() not in NO_LABEL}), dtype=object)
    return pd.Categorical.from_codes(np.append(kept.get_indexer(names), -1)[codes], kept)


def report_strangers(predicted: pd.Categorical, known: pd.Index, source: str) -> None:
    """Say which predicted labels are not among the `known` ones."""
    if len(strangers := predicted.remove_unused_categories().categories.difference(known)):
        logger.info(
            f"Labels of {source} that no true type has: {suggest.listing(strangers, 5)}. They count as wrong, except "
            "in the ontology's scores and label similarity. A mapping can rename them."
        )


def _stated_terms(column: pd.Series) -> pd.Categorical:
    terms = clean(column)
    if len(terms.categories) and _terms("", terms.categories) == [ontology.UNKNOWN]:
        raise ValueError(
            f"{column.name!r} holds no Cell Ontology term, but {suggest.listing(terms.categories, 3)}. "
            "Choose a column of ids such as CL:0000084."
        )
    return terms


def _is_malignant(column: pd.Series) -> Any:
    flags = clean(column)
    yes = [flag for flag in flags.categories if flag.casefold() in _YES]
    if not yes and not {flag.casefold() for flag in flags.categories} <= _NO:
        raise ValueError(
            f"Cannot tell which cells are malignant: {column.name!r} holds {suggest.listing(flags.categories, 5)}. "
            "Mark them with True, 'yes' or 'malignant'."
        )
    return flags.isin(yes)


def _terms(name: str, stated: Iterable[str]) -> list[str]:
    """The terms that count as this type: those stated for its cells, or else the one that its name spells."""
    choices = ([ontology.term_for(part.strip()) for part in value.split("|")] for value in stated)
    known = [terms for choice in choices if (terms := [term for term in choice if term != ontology.UNKNOWN])]
    if len(known) > 1:
        return [ontology.common_ancestor(terms[0] for terms in known)]
    return known[0] if known else [ontology.term_for(name)]


def _category(term: str) -> str:
    above = ontology.ancestors(term)
    return next((name for name, root in _CATEGORY_TERMS.items() if root in above), ontology.lineage(term))


def describe(
    truth: pd.Categorical, terms: pd.Series | None, malignant: pd.Series | None, categories: Mapping[str, str]
) -> pd.DataFrame:
    """A row for each true type, indexed by name: `term` ("|" between several), `category`, `under_represented`."""
    cells = pd.DataFrame({"term": "", "malignant": False}, range(len(truth)))
    if terms is not None:
        cells["term"] = _stated_terms(terms)
    if malignant is not None:
        cells["malignant"] = _is_malignant(malignant)
    stated = {label.casefold(): category.casefold() for label, category in categories.items()}
    rows = []
    for name, own in cells.groupby(truth, observed=False):
        category = stated.get(name.casefold())
        is_malignant = category == MALIGNANT if category else own["malignant"].mean() > 0.5
        found = [ontology.MALIGNANT_TERM] if is_malignant else _terms(name, own["term"].dropna().unique())
        rows.append(("|".join(found), category or _category(found[0]), len(own)))
    types = pd.DataFrame(rows, truth.categories.rename("cell_type"), ["term", "category", "size"])
    share = (sizes := types.pop("size")) / sizes.sum()
    return types.assign(under_represented=(share < 0.05) | ((sizes < 1000) & (share < 0.3)))
