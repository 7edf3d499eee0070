"""The authors' caller: a cell-line model for each of six organs, applied to the epithelial cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from census_sc._data import organs
from census_sc._data.layout import Layout
from census_sc.models._fetch import CCLE, load_fetched
from census_sc.models._model import Model
from census_sc.tl._labelling.contours import Contours
from census_sc.tl._labelling.samples import Sample
from census_sc.tl._labelling.score import Reader

from .verdict import Specimen, Typing, Verdict


def _model_for(organ: str | None) -> Model:
    if (name := CCLE.get(organs.find(organ or "") or "")) is None:
        raise ValueError(
            f"cancer='ccle' has a model for each of {', '.join(CCLE)}, and the organ is {organ!r}. "
            "Name one of these as organ or primary, or use cancer=True."
        )
    return load_fetched(name)


@dataclass(frozen=True, eq=False)
class PublishedCaller:
    """As in the R package, no cell is uncertain, and of several organs the first decides."""

    reader: Reader
    models: Mapping[tuple[str, ...], Model]
    layout: Layout

    @classmethod
    def of(cls, reader: Reader, specimens: Sequence[Specimen], layout: Layout) -> Self:
        """The caller, once the model of each specimen's organ is at hand."""
        if not any(kind.lineage == "epithelial" for kind in reader.model.cell_types):
            raise ValueError(
                f"cancer='ccle' judges epithelial cells, and no type of the model {reader.model.name!r} is known to be "
                "one. Train it with ontology_key, or use cancer=True."
            )
        sites = {specimen.origin_organs for specimen in specimens}
        return cls(reader, {site: _model_for(next(iter(site), None)) for site in sites}, layout)

    def __call__(self, specimen: Specimen, typing: Typing, seed: int) -> Verdict:
        """Judge one specimen. A score is the mean of the cell's cluster, which the contours may outvote."""
        model, epithelial = self.models[specimen.origin_organs], typing.lineages[typing.final] == "epithelial"
        scores, is_cancer = np.zeros(len(epithelial), np.float32), np.zeros(len(epithelial), bool)
        if epithelial.any():
            sample, both = Sample(specimen.name, specimen.rows[epithelial], ()), np.ones(2, bool)
            malignant = [kind.malignant for kind in model.cell_types].index(True)
            own = replace(self.reader, model=model).score(sample, both, adaptive=False)
            labels = Contours(model.hierarchy, self.layout)(own, sample.rows, both)
            scores[epithelial] = labels.nodes[:, model.hierarchy.leaves[malignant]]
            is_cancer[epithelial] = labels.final == malignant
        return Verdict(scores, 2 * is_cancer.astype(np.int8), typing.final, label_is_origin=not specimen.primary)
