"""Callers that a user trained: a two-class model, or an annotation model with malignant types."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from census_sc._core.classifier.routing import normalised, to_types
from census_sc._core.malignancy.calls import Call, calls
from census_sc._data import ontology
from census_sc._data.ontology import UNKNOWN
from census_sc._data.results.annotation import Labels
from census_sc._steps.labels.score import Annotator
from census_sc._steps.labels.stabilize import by_graph
from census_sc._steps.specimen import Specimen
from census_sc.models._model import Model

from .blood import is_blood
from .verdict import Verdict

SELDOM_MALIGNANT = ("immune", "endothelial")  # in a solid organ


def malignant_types(model: Model) -> np.ndarray:
    """For each of the model's types, whether it is malignant."""
    return np.array([kind.malignant for kind in model.cell_types], bool)


def type_probabilities(model: Model, nodes: np.ndarray) -> np.ndarray:
    """Cells by types, from the stored probabilities of the nodes below the root."""
    return normalised(to_types(np.pad(nodes, ((0, 0), (1, 0)), constant_values=1), model.hierarchy))


@dataclass(frozen=True, eq=False)
class LabelledTypes:
    """The score is the summed probability of the annotation's own malignant types."""

    model: Model

    def __call__(self, specimen: Specimen, labels: Labels) -> Verdict:
        """Judge one specimen."""
        assert labels.nodes is not None
        malignant = malignant_types(self.model)
        scores = np.minimum(type_probabilities(self.model, labels.nodes)[:, malignant].sum(axis=1), 1)
        answers = calls(scores)
        contradicts_label = answers == np.where(malignant[labels.final], Call.NORMAL, Call.MALIGNANT)
        answers[contradicts_label] = Call.UNCERTAIN
        return Verdict(scores, answers, labels.final)


@dataclass(frozen=True, eq=False)
class TwoClassCaller:
    """A second model, which tells malignant from normal cells of the lineages that it was trained on."""

    annotator: Annotator
    lineages: tuple[str, ...]
    """Empty if the model's labels do not say."""
    annotated: np.ndarray
    """The lineage of each type of the model that annotated the cells."""

    @classmethod
    def of(cls, model: Model, first: Annotator) -> Self:
        """The caller, if the model can serve as one on the genes that the `first` model read."""
        if len(set(malignant_types(model))) < 2:
            raise ValueError(
                f"The model {model.name!r} cannot call cancer: it needs a malignant and a normal class. Train it with "
                f"malignant= naming the malignant ones among {', '.join(map(repr, model.hierarchy.cell_types[:8]))}."
            )
        annotator = replace(first, model=model)
        _ = annotator.scorer  # raises if too few genes match
        named = {
            ontology.lineage(ontology.term_for(kind.origin or "")) if kind.malignant else kind.lineage
            for kind in model.cell_types
        }
        return cls(annotator, tuple(sorted(named - {UNKNOWN, "other"})), first.model.lineages)

    def __call__(self, specimen: Specimen, labels: Labels) -> Verdict:
        """Judge one specimen."""
        model, lineages = self.annotator.model, self.annotated[labels.unsmoothed]
        if self.lineages:
            judged = np.isin(lineages, [*self.lineages, UNKNOWN])
        else:
            judged = ~np.isin(lineages, SELDOM_MALIGNANT) | is_blood(specimen.organs, lineages)
        scores = np.zeros(len(judged), np.float32)
        if judged.any():
            everything = np.ones(len(model.cell_types), bool)
            found = self.annotator.score(specimen.part(judged), everything)
            nodes = by_graph(found, model.hierarchy, everything, None, self.annotator.n_jobs).nodes
            assert nodes is not None
            scores[judged] = type_probabilities(model, nodes)[:, malignant_types(model)].sum(axis=1).clip(0, 1)
        return Verdict(scores, calls(scores), labels.final)
