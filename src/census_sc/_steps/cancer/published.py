"""The authors' caller: a cell-line model for each of six organs, applied to the epithelial cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from census_sc._core.malignancy.calls import Call
from census_sc._data.ontology import organs
from census_sc._data.results.annotation import Labels
from census_sc._steps.embedding import ClusteredEmbedding
from census_sc._steps.labels.contours import Contours
from census_sc._steps.labels.score import Annotator
from census_sc._steps.specimen import Specimen
from census_sc.models._fetch import CCLE, load_fetched
from census_sc.models._model import Model

from .verdict import Verdict

AUTHORS_MODEL = ("tabula_sapiens", "census_ts_model from R")
EPITHELIAL_BRANCH = "node 7"


def _model_for(organ: str | None) -> Model:
    if (name := CCLE.get(organs.find(organ or "") or "")) is None:
        raise ValueError(
            f"cancer='ccle' has a model for each of {', '.join(CCLE)}, and the organ is {organ!r}. "
            "Name one of these as organ or primary, or use cancer=True."
        )
    return load_fetched(name)


def _epithelial_types(model: Model) -> np.ndarray:
    """The types that are judged. Of the authors' own model R takes one branch, whatever its types are called."""
    if model.name in AUTHORS_MODEL and EPITHELIAL_BRANCH in model.hierarchy.names:
        return model.hierarchy.below[model.hierarchy.names.index(EPITHELIAL_BRANCH)]
    return model.lineages == "epithelial"


@dataclass(frozen=True, eq=False)
class PublishedCaller:
    """As in the R package, no cell is uncertain, and of several organs the first decides."""

    annotator: Annotator
    models: Mapping[tuple[str, ...], Model]
    embedding: ClusteredEmbedding

    @classmethod
    def of(cls, annotator: Annotator, specimens: Sequence[Specimen], embedding: ClusteredEmbedding) -> Self:
        """The caller, once the model of each specimen's organ is at hand."""
        if not _epithelial_types(annotator.model).any():
            raise ValueError(
                f"cancer='ccle' judges epithelial cells, and no type of the model {annotator.model.name!r} is known "
                "to be one. Train it with ontology_key, or use cancer=True."
            )
        sites = {specimen.origin_organs for specimen in specimens}
        return cls(annotator, {site: _model_for(next(iter(site), None)) for site in sites}, embedding)

    def __call__(self, specimen: Specimen, labels: Labels) -> Verdict:
        """Judge one specimen. A score is the mean of the cell's cluster, which the contours may outvote."""
        model, epithelial = self.models[specimen.origin_organs], _epithelial_types(self.annotator.model)[labels.final]
        scores, is_cancer = np.zeros(len(epithelial), np.float32), np.zeros(len(epithelial), bool)
        if epithelial.any():
            sample, both = specimen.part(epithelial), np.ones(2, bool)
            malignant = [kind.malignant for kind in model.cell_types].index(True)
            own = replace(self.annotator, model=model).score(sample, both)
            called = Contours(model.hierarchy, self.embedding)(own, sample.rows, both)
            assert called.nodes is not None
            scores[epithelial] = called.nodes[:, model.hierarchy.leaves[malignant] - 1]
            is_cancer[epithelial] = called.final == malignant
        calls = np.where(is_cancer, Call.MALIGNANT, Call.NORMAL).astype(np.int8)
        return Verdict(scores, calls, labels.final, label_is_origin=not specimen.primary)
