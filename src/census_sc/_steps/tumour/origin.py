"""The cell of origin of malignant cells: the normal type in which their cancer is held to arise."""

from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from census_sc._data import ontology
from census_sc._data.results.annotation import Labels
from census_sc._steps.cancer.trained import malignant_types, type_probabilities
from census_sc._steps.labels.allowed import allowed_types
from census_sc.models._cancer_types import load_cancer_types
from census_sc.models._model import Model

from .cancer_type import NAMED_FROM, Typed, answers
from .tumours import Tumours

LEAST_RUNNER_UP = 0.01  # probability


class Origins(NamedTuple):
    """For each malignant cell, indices into the `Candidates`; -1 where there is none."""

    best: NDArray[np.intp]
    probability: NDArray
    runner_up: NDArray[np.intp]
    totals: NDArray
    """Clones by candidates: the probability, summed over the cells."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """Every origin that can be named: the model's types, those that its malignant types state, and the cancers'."""

    model: Model

    @cached_property
    def terms(self) -> dict[str, str]:
        """The ontology id of each name."""
        terms = {kind.name: kind.ontology_id for kind in self.model.cell_types}
        for kind in self.model.cell_types:
            if kind.origin:
                terms.setdefault(kind.origin, ontology.term_for(kind.origin))
        for term in sorted(set(load_cancer_types().profile_origins.tolist()) - {"", *terms.values()}):
            terms.setdefault(ontology.label(term), term)
        return terms

    @cached_property
    def stated(self) -> NDArray[np.intp]:
        """For each of the model's types, the origin that it was given in training, or -1."""
        return np.array([list(self.terms).index(kind.origin) if kind.origin else -1 for kind in self.model.cell_types])

    @cached_property
    def _of_profiles(self) -> NDArray:
        """The cancer types' profiles by candidates: 1 for the first that has the term of its origin."""
        same = load_cancer_types().profile_origins[:, None] == np.array(list(self.terms.values()))
        return (same & (same.cumsum(axis=1) == 1)).astype(float)

    def as_labelled(self, tumours: Tumours, labels: Labels) -> Origins:
        """The malignant cells' own `labels`, with no runner-up."""
        totals = self._sums(tumours, labels.final, 1)
        return Origins(labels.final, labels.confidence, np.full(len(labels.final), -1), totals)

    def inferred(self, tumours: Tumours, labels: Labels, typed: Typed) -> Origins:
        """From each clone's cancer type. An origin that a malignant type was given in training goes before that."""
        shares, clone, stated = typed.profiles @ self._of_profiles, tumours.clone, self.stated[labels.final]
        has_site = np.array([bool(one.specimen.origin_organs) for one in tumours.samples], bool)
        has_site |= not self.model.organs
        is_open = (leading(shares, typed.probabilities) < 0) & (typed.local >= NAMED_FROM) & has_site[tumours.of_clone]
        if is_open.any():
            shares[is_open] = self._likeness(tumours, labels)[is_open]
        cells = [own[clone] for own in _ranked(shares, leading(shares, typed.probabilities))]
        totals = shares * np.bincount(clone, stated < 0)[:, None]
        if len(rows := np.flatnonzero(stated >= 0)):
            assert labels.nodes is not None
            types = type_probabilities(self.model, labels.nodes[rows]) * malignant_types(self.model)
            by_origin = types @ (self.stated[:, None] == np.arange(len(self.terms))) / types.sum(axis=1, keepdims=True)
            np.add.at(totals, clone[rows], by_origin)
            for column, own in zip(cells, _ranked(by_origin.clip(0, 1), stated[rows]), strict=True):
                column[rows] = own
        return Origins(cells[0], cells[1], cells[2], totals)

    def _likeness(self, tumours: Tumours, labels: Labels) -> NDArray:
        """Clones by candidates: how far their cells were labelled as each normal type of the site."""
        allowed, clone = cache(partial(allowed_types, self.model)), tumours.clone
        possible = np.array([allowed(found.specimen.origin_organs) for found in tumours.samples])[tumours.of_clone]
        possible &= ~malignant_types(self.model)
        votes = self._sums(tumours, labels.final, possible[clone, labels.final] * np.nan_to_num(labels.confidence))
        if labels.nodes is not None:  # the labels are malignant types, so the next likeliest ones count
            types = type_probabilities(self.model, labels.nodes) * possible[clone]
            np.add.at(votes[:, : types.shape[1]], clone, types / (types.sum(axis=1, keepdims=True) + 1e-30))
        return votes / tumours.sizes[:, None]

    def _sums(self, tumours: Tumours, candidates: NDArray[np.intp], weights: NDArray | float) -> NDArray:
        """Clones by candidates, from a candidate and a weight for each cell."""
        sums = np.zeros((len(tumours.sizes), len(self.terms)))
        np.add.at(sums, (tumours.clone, candidates), weights)
        return sums


def leading(shares: NDArray, types: NDArray) -> NDArray[np.intp]:
    """For each row of candidates, the one to be named, or -1.

    It needs half of the probability; or half of the named cancer's, since near twins may arise in different cells.
    """
    needed = NAMED_FROM * np.nan_to_num(answers(types).probabilities, nan=1)
    return np.where(shares.max(axis=1) >= needed, shares.argmax(axis=1), -1)


def _ranked(probabilities: NDArray, best: NDArray[np.intp]) -> tuple[NDArray, NDArray, NDArray]:
    """The first three fields of `Origins`. With no `best`, the likeliest candidate is the runner-up."""
    chosen = best[:, None] == np.arange(probabilities.shape[1])
    others, probability = probabilities * ~chosen, (probabilities * chosen).sum(axis=1)
    runner_up = np.where(others.max(axis=1) >= LEAST_RUNNER_UP, others.argmax(axis=1), -1)
    return np.where(probability > 0, best, -1), probability, runner_up
