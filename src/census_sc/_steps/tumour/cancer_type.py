"""Which type of cancer each clone is, given where the sample and its primary tumour were."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from census_sc._core.cancer_types import SEX_GENES, Comparer
from census_sc._core.malignancy.kinds import share_of
from census_sc._core.numeric.jit import kernel
from census_sc._core.numeric.sampling import places_within
from census_sc._data import ontology
from census_sc._data.matrix.expression import Expression
from census_sc._steps.copy_number.profiles import genome_blocks
from census_sc._steps.specimen import organ_name
from census_sc.models._cancer_types import load_cancer_types

from .tumours import Pooled, Tumours

UNDETERMINED = "undetermined"
POOLED_CELLS = 300  # of each clone
# The chance that a tumour is a cancer of the organ in which it was found, or of the stated primary.
IN_ORGAN, IN_PRIMARY = 0.8, 0.99
NAMED_FROM = 0.5  # the probability that a family needs to be named
TWIN_FROM = 0.9  # the share of that which one of its types needs to be named in its place
AGREEING = 0.5  # the overlap of two clones' probabilities (Bhattacharyya's coefficient)
PLAINLY = 0.8  # the probability of a lineage; real carcinomas have reached 0.25 for stroma, vessels or blood
MISLEADING = 0.001  # the chance that a cancer's cells look plainly like those of another lineage
SURE_COUNTS, ZERO_FILLED = 10, 0.1  # if a tenth of the genes of which so many were expected are absent, they are fill


class Typed(NamedTuple):
    """A row for each clone."""

    probabilities: NDArray
    """Clones by types."""
    profiles: NDArray
    """The same, with each type's shared out among its profiles."""
    local: NDArray
    """The probability of a type that arises in the stated organ or primary; 1 if none was stated."""


class Answers(NamedTuple):
    """For each row of probabilities, the type that stands out, or else its family of near twins, or `UNDETERMINED`."""

    names: NDArray[np.str_]
    probabilities: NDArray
    """NaN if undetermined."""


def answers(probabilities: NDArray) -> Answers:
    """Name each row of the types' probabilities."""
    model, rows = load_cancer_types(), np.arange(len(probabilities))
    families = probabilities @ model.twins[:, :-1]
    best = (probabilities[:, :-1] * (families >= NAMED_FROM)).argmax(axis=1)
    own, family = probabilities[rows, best], families[rows, best]
    cases = [family < NAMED_FROM, own >= TWIN_FROM * family]
    return Answers(
        np.select(cases, [UNDETERMINED, model.names[best]], model.families[best]),
        np.select(cases, [np.nan, own], family),
    )


@dataclass(frozen=True, eq=False)
class CancerTyper:
    """The model of cancer types, set against the genes of some data."""

    expression: Expression

    @cached_property
    def _column_gene(self) -> NDArray[np.int32]:
        return self.expression.genes.match([*load_cancer_types().genes, *SEX_GENES], "human")

    def pool(self, rows: NDArray[np.intp], clone: NDArray[np.intp]) -> Pooled:
        """For one specimen's malignant cells, and their clones."""
        if (sizes := np.bincount(clone)).max() > POOLED_CELLS:
            picked = places_within(clone) % -(-sizes // POOLED_CELLS)[clone] == 0
            rows, clone = rows[picked], clone[picked]
        pooled = np.zeros((len(sizes), 1 + len(load_cancer_types().genes) + len(SEX_GENES)), np.float32)
        cells = self.expression.read(rows)
        n_detected = _add_cells(cells.indptr, cells.indices, cells.data, self._column_gene + 1, clone, pooled)
        return Pooled(pooled[:, 1:], n_detected)

    def __call__(self, tumours: Tumours) -> Typed:
        """From each clone's pooled expression and the sex that it shows, and from any known gains and losses."""
        model = load_cancer_types()
        if not (parts := [found.pooled for found in tumours.samples if found.pooled]):
            return Typed(np.zeros((0, len(model.codes))), np.zeros((0, len(model.profiles))), np.zeros(0))
        pooled = Pooled(*map(np.concatenate, zip(*parts, strict=True)))
        evidence, shares = model.of_types(self._likeness(tumours, pooled))
        evidence += model.sex_evidence(*pooled)
        if tumours.clonals:
            ratios = np.vstack([clonal.copy_numbers.arms for clonal in tumours.clonals])
            evidence += model.arm_evidence(ratios[:, [genome_blocks().arms.index(arm) for arm in model.arms]])
            evidence += _lineage_evidence(np.vstack([clonal.kinds for clonal in tumours.clonals]))
        sites = [_site(found.specimen.origin_organs, bool(found.specimen.primary)) for found in tumours.samples]
        local, prior = (np.array(rows)[tumours.of_clone] for rows in zip(*sites, strict=True))
        # Clones that agree pool their evidence, so that one tumour gets one answer and tumours of two types get two.
        roots = np.sqrt(model.probabilities(evidence, prior))
        for own in tumours.spans:
            kin = (roots[own] @ roots[own].T >= AGREEING) * tumours.sizes[own]
            kin = kin / kin.sum(axis=1, keepdims=True)
            evidence[own], shares[own] = kin @ evidence[own], kin @ shares[own]
        chances = model.probabilities(evidence, prior)
        return Typed(chances, chances[:, model.profile_types] * shares, (chances * local).sum(axis=1))

    def _likeness(self, tumours: Tumours, pooled: Pooled) -> NDArray:
        """Clones by profiles: log likelihood ratios.

        Merging data sets fills unmeasured genes with zeros, which must not count as genes that are off.
        """
        model = load_cancer_types()
        columns = np.flatnonzero((self._column_gene >= 0) & (self._column_gene < len(model.genes)))
        genes = self._column_gene[columns].astype(np.intp)
        whole = Comparer(model, np.bincount(genes, minlength=len(model.genes)) > 0)
        evidence = whole.evidence(pooled.expression)
        for found, own in zip(tumours.samples, tumours.spans, strict=True):
            seen = np.bincount(genes, found.specimen.detected[columns], len(model.genes)) > 0
            sure = whole.least_shares * pooled.n_detected[own].sum() >= SURE_COUNTS
            if np.count_nonzero(sure & ~seen) > ZERO_FILLED * np.count_nonzero(sure):
                evidence[own] = Comparer(model, seen).evidence(pooled.expression[own])
        return evidence


@kernel
def _add_cells(
    indptr: NDArray, columns: NDArray, data: NDArray, place: NDArray, clone: NDArray, sums: NDArray
) -> NDArray:
    """Add each column to its `place` in the clone's sums. Returns how many values went to other places than 0."""
    counts = np.zeros(len(sums))
    for cell, own in enumerate(clone):
        count = 0
        for j in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
            gene = np.uint32(place[np.uint32(columns[j])])
            sums[own, gene] += data[j]
            count += 1 if gene else 0
        counts[own] += count
    return counts


def _lineage_evidence(kinds: NDArray) -> NDArray:
    """Clones by types. Plain stroma, vessels or blood is no carcinoma, and plain epithelium is no blood cancer."""
    model = load_cancer_types()
    lineages = np.full(len(model.codes), "", object)
    lineages[model.profile_types] = [ontology.lineage(origin) for origin in model.profile_origins.tolist()]
    is_stromal = 1 - share_of(kinds, "epithelial", "neural", "germ", "other") > PLAINLY
    is_epithelial = share_of(kinds, "epithelial") > PLAINLY
    clashes = np.outer(is_stromal, lineages == "epithelial") | np.outer(is_epithelial, lineages == "immune")
    return np.log(MISLEADING) * clashes


@cache
def _site(organs: tuple[str, ...], is_primary: bool) -> tuple[NDArray[np.bool_], NDArray]:
    """Which types arise in these organs, and the prior weight of each type. "Other cancer" arises anywhere."""
    model, wanted = load_cancer_types(), {"", *map(organ_name, organs)}
    if not organs:
        return np.ones(len(model.codes), bool), model.frequencies
    local = np.array([not wanted.isdisjoint(own.split("|")) for own in model.organs])
    here, elsewhere = model.frequencies * local, model.frequencies * ~local
    here[-1] /= 10  # most of the cancers that the model lacks are of other organs
    share = IN_PRIMARY if is_primary else IN_ORGAN
    return local, share * here / here.sum() + (1 - share) * elsewhere / elsewhere.sum()
