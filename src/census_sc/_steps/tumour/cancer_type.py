"""Which type of cancer each clone is, given where the sample and its primary tumour were."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from census_sc._core.cancer_types import CancerTypes, Comparer
from census_sc._core.classifier.features import gather
from census_sc._core.numeric.rows import group_sums
from census_sc._core.numeric.sampling import places_within
from census_sc._data import ontology
from census_sc._data.matrix.expression import Expression
from census_sc._steps.specimen import Specimen, organ_name
from census_sc.models._cancer_types import load_cancer_types

UNDETERMINED = "undetermined"
POOLED_CELLS = 300  # of each clone
# The chance that a tumour is a cancer of the organ in which it was found, or of the stated primary.
IN_ORGAN, IN_PRIMARY = 0.8, 0.99
NAMED_FROM = 0.5  # the probability that a family needs to be named
TWIN_FROM = 0.9  # the share of that which one of its types needs to be named in its place
MISLEADING = 0.001  # the chance that a carcinoma's cells look plainly like stroma or blood
SURE_COUNTS, ZERO_FILLED = 10, 0.1  # if a tenth of the genes of which so many were expected are absent, they are fill


class Typed(NamedTuple):
    """A row for each clone."""

    probabilities: NDArray
    """Of each type."""
    profiles: NDArray
    """The same, with each type's given to its nearest profile."""
    local: NDArray[np.bool_]
    """The types that arise in the stated organ or primary; all of them if none was stated."""


def answer(probabilities: NDArray) -> tuple[str, float]:
    """The type that stands out, or else its family of near twins, or `UNDETERMINED`; and its probability."""
    model = load_cancer_types()
    families = (model.twins @ probabilities)[:-1]
    best = (probabilities[:-1] * (families >= NAMED_FROM)).argmax()
    if families[best] < NAMED_FROM:
        return UNDETERMINED, np.nan
    if probabilities[best] >= TWIN_FROM * families[best]:
        return str(model.names[best]), float(probabilities[best])
    return str(model.families[best]), float(families[best])


@dataclass(frozen=True, eq=False)
class CancerTyper:
    """The model of cancer types, set against the genes of some data."""

    expression: Expression
    _sites: dict[tuple[str, ...], NDArray[np.bool_]] = field(default_factory=dict)

    @property
    def model(self) -> CancerTypes:
        """The bundled one."""
        return load_cancer_types()

    @cached_property
    def _column_gene(self) -> NDArray[np.int32]:
        return self.expression.genes.match(self.model.genes, "human")

    @cached_property
    def _comparer(self) -> Comparer:
        return Comparer(self.model, np.isin(np.arange(len(self.model.genes)), self._column_gene))

    @cached_property
    def _is_carcinoma(self) -> NDArray[np.bool_]:
        epithelial = [ontology.lineage(origin) == "epithelial" for origin in self.model.profile_origins.tolist()]
        return np.isin(np.arange(len(self.model.codes)), self.model.profile_types[epithelial])

    def __call__(self, specimen: Specimen, clone: NDArray, arms: Mapping[str, NDArray], stromal: NDArray) -> Typed:
        """For a specimen's malignant cells, their clones, and the clones' log2 ratios on any chromosome `arms`.

        `stromal` says which clones are plainly of stroma, vessels or blood, which speaks against a carcinoma.
        """
        model, sizes = self.model, np.bincount(clone)
        picked = np.flatnonzero(places_within(clone) % -(-sizes // POOLED_CELLS)[clone] == 0)
        cells = gather(self.expression.read(specimen.rows[picked]), self._column_gene, len(model.genes))
        pooled = group_sums(cells, clone[picked], len(sizes))
        comparer = self._comparer_for(specimen, cells.nnz)
        cosines = comparer.cosines(pooled)
        ratios = np.column_stack([arms.get(arm, np.zeros(len(sizes))) for arm in model.arms.tolist()])
        evidence = comparer.evidence(cosines) + model.arm_evidence(ratios)
        evidence += np.log(MISLEADING) * np.outer(stromal, self._is_carcinoma)
        local, prior = self._prior(specimen)
        # Clones lend each other their evidence as far as they agree, so pooled tumours of two types stay apart.
        roots = np.sqrt(model.probabilities(evidence, prior))
        kin = (roots @ roots.T) ** 2 * sizes
        probabilities = model.probabilities(kin @ evidence / kin.sum(axis=1, keepdims=True), prior)
        nearest = cosines == comparer.by_type(cosines)[:, model.profile_types]
        shares = nearest / np.maximum(nearest @ (model.profile_types[:, None] == model.profile_types).astype(float), 1)
        return Typed(probabilities, probabilities[:, model.profile_types] * shares, local)

    def _comparer_for(self, specimen: Specimen, n_detected: int) -> Comparer:
        """Merging data sets fills unmeasured genes with zeros, which would count as genes that are off."""
        whole, seen = self._comparer, np.zeros(len(self.model.genes) + 1, bool)
        seen[self._column_gene[specimen.detected]] = True
        sure = whole.least_shares * n_detected >= SURE_COUNTS
        return Comparer(self.model, seen[:-1]) if (sure & ~seen[:-1]).sum() > ZERO_FILLED * sure.sum() else whole

    def _prior(self, specimen: Specimen) -> tuple[NDArray[np.bool_], NDArray]:
        """Which types arise at the specimen's site, and the weight of each. "Other cancer" arises anywhere."""
        model, organs = self.model, specimen.origin_organs
        if not organs:
            return np.ones(len(model.codes), bool), model.frequencies
        if organs not in self._sites:
            wanted = {"", *map(organ_name, organs)}
            self._sites[organs] = np.array([not wanted.isdisjoint(own.split("|")) for own in model.organs])
        local, share = self._sites[organs], IN_PRIMARY if specimen.primary else IN_ORGAN
        here, elsewhere = model.frequencies * local, model.frequencies * ~local
        here[-1] /= 10  # most of the cancers that the model lacks are of other organs
        return local, share * here / here.sum() + (1 - share) * elsewhere / elsewhere.sum()
