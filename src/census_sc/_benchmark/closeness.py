"""Credit for a label that is near the truth, in the Cell Ontology or in a model's hierarchy."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from census_sc._data.ontology import ROOT, UNKNOWN, ancestors
from census_sc._data.results.annotation import Vocabulary

from .metrics import Codes, Floats, LabelPairs


@dataclass(frozen=True)
class Codebook:
    """The label that each code stands for. The `n_types` true types come first."""

    names: Sequence[str]
    terms: Sequence[Sequence[str]]
    """The ontology terms that count as each label. A predicted label is taken to mean the first of them."""
    n_types: int

    def is_kind_of(self, predicted: int, true: int) -> bool:
        """Whether the predicted label is the true type or a subtype of it."""
        return predicted == true or not ancestors(self.terms[predicted][0]).isdisjoint(self.terms[true])

    def has_term(self, codes: Codes) -> Floats:
        """1 for a label that the ontology knows, else 0."""
        return np.array([float(terms[0] != UNKNOWN) for terms in self.terms])[codes]


def as_true_types(pairs: LabelPairs, book: Codebook) -> LabelPairs:
    """Each prediction as the cell's true type, if it is a kind of that; else as the narrowest true type that it is."""

    @cache
    def narrowest(code: int) -> int:
        fitting = [code] if code < book.n_types else [t for t in range(book.n_types) if book.is_kind_of(code, t)]
        return max(fitting, key=lambda true: len(ancestors(book.terms[true][0])), default=code)

    return LabelPairs(pairs.true, np.array([true if book.is_kind_of(p, true) else narrowest(p) for true, p in pairs]))


def same_lineage(pairs: LabelPairs, book: Codebook) -> Floats:
    """1 where the prediction is the truth, a subtype or a broader type; NaN where the truth has no term."""

    def is_broader(predicted: int, true: int) -> bool:
        return any(book.terms[predicted][0] in ancestors(term) - {ROOT} for term in book.terms[true])

    return np.where(book.has_term(pairs.true), [book.is_kind_of(p, t) or is_broader(p, t) for t, p in pairs], np.nan)


def label_similarity(pairs: LabelPairs, book: Codebook, model: Vocabulary) -> Floats:
    """The Census paper's score: the share of the shorter of the two labels' paths from the root that both take.

    It is 0 for a prediction that has no place in the model's hierarchy, and NaN for a truth that has none.
    """
    paths = [_paths(model, name, terms) for name, terms in zip(book.names, book.terms, strict=True)]
    shares = [[len(a & b) / min(len(a), len(b)) for a, b in product(paths[t], paths[p])] for t, p in pairs]
    return np.where([bool(paths[t]) for t in pairs.true], [max(own, default=0) for own in shares], np.nan)


def _paths(model: Vocabulary, name: str, terms: Sequence[str]) -> list[set[int]]:
    """The paths to the node of a label's name; else to its subtypes; else to its narrowest broader type."""
    below_root = range(1, len(model.hierarchy))
    named = [node for node in below_root if model.hierarchy.names[node] == name]
    subtypes = [node for node in below_root if not ancestors(model.terms[node]).isdisjoint(terms)]
    broader = [node for node in below_root if model.terms[node] in ancestors(terms[0]) - {ROOT}]
    nodes = named or subtypes or sorted(broader, key=lambda node: len(ancestors(model.terms[node])))[-1:]
    return [set(model.hierarchy.path(node)) for node in nodes]
