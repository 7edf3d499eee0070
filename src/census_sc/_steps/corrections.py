"""The user's labels, put in place of the model's."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from census_sc._core.messages import logger
from census_sc._data import ontology, suggest
from census_sc._data.keys import MALIGNANT_CELL, POSSIBLY_MALIGNANT_CELL
from census_sc._data.ontology import UNKNOWN
from census_sc._data.results.annotation import Annotation, Vocabulary
from census_sc._data.results.categories import as_text, codes_among, only, translated
from census_sc._data.results.stored import Entries, Result, entries

from .label_tree import label_tree
from .states import lineages_of


def correct(result: Result, given: pd.Categorical, terms: Mapping[str, str]) -> Entries:
    """What to store so that the cells with a value in `given` have that label. `terms` says what the labels are.

    A cell that moves to another lineage loses its state, which was judged among other cells.
    """
    annotation = result.restored()
    known = [*label_tree(annotation).hierarchy.names, MALIGNANT_CELL, POSSIBLY_MALIGNANT_CELL, UNKNOWN]
    given = translated(given, [_spelled(label, known, annotation.vocabulary) for label in given.categories])
    own = _own_terms(annotation, terms, [*known, *given.categories])
    annotation = replace(annotation, own_terms={**annotation.own_terms, **own}).with_labels(given)
    logger.info(f"Relabelled {given.notna().sum():,} cells.")
    of_types = only(given, ~annotation.renamed).categories  # a name for malignant cells has their id
    if nameless := [name for name in of_types if name not in known and annotation.term_for(name) == UNKNOWN]:
        logger.info(
            f"The Cell Ontology does not know {suggest.listing(nameless)}. To give a label an id and a place in the "
            "hierarchy, name a type that it is a kind of in terms."
        )
    found, keys = entries(annotation, result.keys, result.record), result.keys
    if keys.state in result.handle.adata.obs.columns:
        before, after = lineages_of(result.annotation), lineages_of(annotation)
        found.obs[keys.state] = only(
            as_text(result.column(keys.state)), codes_among(before.categories, after) == before.codes
        )
    return found


def _spelled(label: object, known: list[str], vocabulary: Vocabulary) -> str:
    """A label as it is already written, if only its letter case or spaces differ. An ontology id becomes its name."""
    if not isinstance(label, str) or not label.strip():
        raise ValueError(f"{label!r} cannot be a label. Give a name, such as 'neutrophil' or 'unknown'.")
    name = " ".join(label.split())
    if ontology.is_current(name):
        types = [node for node, term in enumerate(vocabulary.terms) if term == name]
        return vocabulary.hierarchy.names[types[0]] if len(types) == 1 else ontology.label(name)
    alike = [other for other in known if other.casefold() == name.casefold()]
    return label if label in known else alike[0] if alike else name


def _own_terms(annotation: Annotation, terms: Mapping[str, str], labels: list[str]) -> dict[str, str]:
    vocabulary, found = annotation.vocabulary, {}
    for label, kind in terms.items():
        name, term = _spelled(label, labels, vocabulary), vocabulary.term_for(_spelled(kind, labels, vocabulary))
        if name not in labels:
            raise suggest.unknown("label in terms", label, labels[::-1])
        if term == UNKNOWN:
            raise ValueError(f"{kind!r} is not a type of the model or the ontology. Give an id, such as CL:0000775.")
        if name in vocabulary.hierarchy.names and term != vocabulary.term_for(name):
            raise ValueError(f"{name!r} is a type of the model, and keeps its id. Choose another name for your label.")
        found[name] = term
    return found
