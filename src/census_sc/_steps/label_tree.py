"""The model's hierarchy, with a place for every other label that the cells have."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from census_sc._core.classifier.hierarchy import Hierarchy
from census_sc._data import ontology
from census_sc._data.keys import MALIGNANT_CELL
from census_sc._data.ontology import MALIGNANT_TERM, UNKNOWN
from census_sc._data.results.annotation import Annotation, Vocabulary
from census_sc._data.results.categories import codes_among
from census_sc._data.results.columns import shown_labels


class LabelTree(NamedTuple):
    """A `hierarchy` with each node's ontology id in `terms`, and each cell's label in `nodes`; -1 for "unknown"."""

    hierarchy: Hierarchy
    terms: tuple[str, ...]
    nodes: NDArray[np.intp]

    def counts(self) -> NDArray[np.intp]:
        """The number of cells at or below each node."""
        counts = np.bincount(self.nodes[self.nodes >= 0], minlength=len(self.hierarchy))
        for node in range(len(counts) - 1, 0, -1):
            counts[self.hierarchy.parents[node]] += counts[node]
        return counts

    def under(self, node: int) -> NDArray[np.bool_]:
        """The cells at or below a node."""
        return np.array([*(node in self.hierarchy.path(at) for at in range(len(self.hierarchy))), False])[self.nodes]


def label_tree(annotation: Annotation) -> LabelTree:
    """Malignant cells go under the root, with the user's names for them. Other labels go by their ontology id."""
    vocabulary, model, labels = annotation.vocabulary, annotation.vocabulary.hierarchy, shown_labels(annotation)
    parent_of, term_of = model.to_parents(), dict(zip(model.names, vocabulary.terms, strict=True))
    is_malignant = pd.Series(annotation.malignant).groupby(labels, observed=True).all()
    for name in is_malignant.index.difference([*model.names, UNKNOWN], sort=False):
        term_of[name] = MALIGNANT_TERM if is_malignant[name] else annotation.term_for(name)
        if is_malignant[name] and name != MALIGNANT_CELL:
            parent_of.setdefault(MALIGNANT_CELL, model.names[0])
            parent_of[name], term_of[MALIGNANT_CELL] = MALIGNANT_CELL, MALIGNANT_TERM
        else:
            parent_of[name] = model.names[_nearest_node(vocabulary, term_of[name])]
    hierarchy = Hierarchy.from_parents(parent_of)
    return LabelTree(hierarchy, tuple(term_of[name] for name in hierarchy.names), codes_among(hierarchy.names, labels))


def _nearest_node(vocabulary: Vocabulary, term: str) -> int:
    """The node with the most specific id that `term` is a kind of. If several have that id, the one above them all."""
    above = ontology.ancestors(term).intersection(vocabulary.terms)
    if not above:
        return 0
    nearest = max(sorted(above), key=lambda other: len(ontology.ancestors(other)))
    paths = [set(vocabulary.hierarchy.path(node)) for node, own in enumerate(vocabulary.terms) if own == nearest]
    return max(set.intersection(*paths))
