"""The chunked read: from a sample's expression to each cell's probabilities."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from census_sc._core.classifier.novelty import shared_shortfall
from census_sc._core.classifier.panel import Counts, Mixture, fit_mixture
from census_sc._core.classifier.restriction import Restriction
from census_sc._core.classifier.routing import softmax
from census_sc._core.classifier.scoring import Evidence, Scorer, Scores
from census_sc._core.stabilize.adaptation import MANY_TYPES, Adaptation, adapt, is_mixed, need_to_adapt
from census_sc._core.stabilize.clouds import OwnClouds
from census_sc._data.matrix import coverage
from census_sc._data.matrix.expression import Expression
from census_sc._steps.specimen import Specimen
from census_sc.models._model import Model

from .site import Site, find_site

ENOUGH_GENES = 50
CELLS_FOR_ADAPTATION = 8000


class SpecimenFit(NamedTuple):
    """How a sample's cells are scored, as the first of them showed. It holds no model, so it is cheap to send."""

    column_gene: NDArray[np.int32]
    restriction: Restriction
    site: Site | None = None
    priors: NDArray[np.float32] | None = None
    """For each type, its log prior in the organs that were inferred."""
    adaptation: Adaptation | None = None
    """Stabilises the labels of a model with many types."""
    clouds: OwnClouds | None = None
    """Stabilises those of a model with few types."""
    shortfall: float = 0.0
    """The part of each cell's shortfall that is down to the sample's protocol or species."""
    mixture: Mixture | None = None
    """Stabilises a panel's labels in place of those two. The `clouds` then only limit where it may move a cell."""


class FirstScores(NamedTuple):
    """The cells of a sample that are scored first, and what they showed."""

    rows: NDArray[np.intp]
    scores: Scores | None
    """`None` if no cells had to be scored first."""
    fit: SpecimenFit


def joined(parts: list[Any]) -> Any:
    """The rows of several named tuples of arrays."""
    return parts[0] if len(parts) == 1 else parts[0]._make(map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Annotator:
    """A model set against the genes of some data."""

    model: Model
    expression: Expression
    obs_names: pd.Index
    n_jobs: int | None = None

    @cached_property
    def scorer(self) -> Scorer:
        """For the data as a whole. Raises if too few genes match."""
        return self._checked(self.expression.genes.match(self.model.genes, self.model.species))

    def _checked(self, column_gene: NDArray[np.int32], sample: str = "") -> Scorer:
        wanted = coverage.Wanted(len(self.model.genes), self.model.species, ENOUGH_GENES)
        if problem := coverage.too_few_genes(self.expression.genes, self.obs_names, column_gene, wanted):
            raise ValueError(f"Sample {sample!r}: {problem}" if sample else problem)
        return self.model.classifier.scorer(column_gene)

    def scorer_for(self, specimen: Specimen) -> Scorer:
        """Merging data sets fills unmeasured genes with zeros, which would count as genes that are off."""
        column_gene = self.scorer.column_gene
        seen = np.zeros(len(self.model.genes) + 1, bool)
        seen[column_gene[specimen.detected]] = True
        n_cells = len(specimen.rows) if specimen.detected.any() else 0
        if not self.scorer.is_zero_filled(seen[:-1], n_cells):
            return self.scorer
        return self._checked(np.where(seen[column_gene], column_gene, -1), specimen.name)

    def cells_to_fit(self, specimen: Specimen, adaptive: bool) -> NDArray[np.bool_]:
        """Which cells show what the sample is like. A hash of the barcodes picks the same ones in any order."""
        if len(specimen.rows) <= CELLS_FOR_ADAPTATION or not (adaptive or self.model.organs):
            return np.full(len(specimen.rows), len(specimen.rows) <= CELLS_FOR_ADAPTATION)
        hashes = pd.util.hash_array(self.obs_names[specimen.rows].to_numpy(object), categorize=False)
        chosen = np.zeros(len(hashes), bool)
        chosen[np.argpartition(hashes, CELLS_FOR_ADAPTATION)[:CELLS_FOR_ADAPTATION]] = True
        return chosen

    def fit_specimen(
        self, specimen: Specimen, rows: NDArray[np.intp], restriction: Restriction, adaptive: bool
    ) -> FirstScores:
        """Score the cells `rows`. If `adaptive`, they also say how the sample's other cells are to be read."""
        scorer = self.scorer_for(specimen)
        fit = SpecimenFit(scorer.column_gene, restriction)
        if not len(rows):
            return FirstScores(rows, None, fit)
        panel = scorer.panel if adaptive else None

        def read(chunk: csr_array, _: slice) -> tuple[Evidence, Counts | None]:
            return scorer.evidence(chunk), panel.read(chunk, scorer.column_gene) if panel else None

        parts = self._each_chunk(rows, read)
        evidence = joined([evidence for evidence, _ in parts])
        counts = [cells for _, cells in parts if cells]
        del parts
        has_genes = evidence.trust > 0
        if self.model.organs:
            fit = fit._replace(site=find_site(self.model, softmax(evidence.calibrated[has_genes]), specimen.organs))
        if adaptive and fit.site and not specimen.organs:
            fit = fit._replace(priors=fit.site.priors)
        if not (adaptive and scorer.expected and has_genes.any()):
            return FirstScores(rows, _scores(scorer, fit, evidence, None), fit)
        fit = fit._replace(shortfall=shared_shortfall(evidence.shortfall[has_genes]))
        return FirstScores(rows, *_learn(scorer, fit, evidence, Counts.joined(counts) if counts else None))

    def score_rows(
        self, fit: SpecimenFit, rows: NDArray[np.intp], finish: Callable[[Scores, NDArray[np.intp]], Any]
    ) -> list[Any]:
        """`finish` of the scores and rows of each chunk. No cell's scores depend on which others are among `rows`."""
        same_genes = np.array_equal(fit.column_gene, self.scorer.column_gene)
        scorer = self.scorer if same_genes else self.model.classifier.scorer(fit.column_gene)

        def score_chunk(chunk: csr_array, positions: slice) -> Any:
            cells = scorer.panel.read(chunk, fit.column_gene) if scorer.panel and fit.mixture else None
            return finish(_stabilized(scorer, fit, scorer.evidence(chunk), cells), rows[positions])

        return self._each_chunk(rows, score_chunk)

    def score(self, specimen: Specimen, allowed: NDArray[np.bool_], *, adaptive: bool = False) -> Scores:
        """Score all of a sample's cells at once: each by itself, unless `adaptive`."""
        scores = self.fit_specimen(specimen, specimen.rows, Restriction(self.model.hierarchy, allowed), adaptive).scores
        assert scores is not None
        return scores

    def _each_chunk(self, rows: NDArray[np.intp], work: Callable[[csr_array, slice], Any]) -> list[Any]:
        return [part for _, part in self.expression.map(work, rows=rows, n_jobs=self.n_jobs)]


def _learn(scorer: Scorer, fit: SpecimenFit, evidence: Evidence, cells: Counts | None) -> tuple[Scores, SpecimenFit]:
    """Learn from the first cells how to stabilise the sample, and score them so. `cells` are given for a panel."""
    assert scorer.expected
    (intercept, expected), has_genes, logits = scorer.expected, evidence.trust > 0, _with_priors(fit, evidence)
    own, has_many_types = logits.argmax(axis=1)[has_genes], len(intercept) >= MANY_TYPES
    need = need_to_adapt(evidence.shortfall[has_genes], own, len(intercept))
    if scorer.panel and cells and scorer.panel.suits(cells, is_mixed=is_mixed(evidence, expected)):
        priors = fit.restriction.priors if fit.priors is None else fit.restriction.priors + fit.priors
        alone = _scores(scorer, fit, evidence, None).types
        fit = fit._replace(mixture=fit_mixture(scorer.panel, cells, alone, priors, fit.restriction.allowed))
    elif need and has_many_types:
        # These cells formed the clouds, so `adapt` gives their gains, for which it leaves each out of its own cloud.
        adaptation, points, gains = adapt(evidence, logits, intercept, expected, need)
        scores = _scores(scorer, fit, evidence, gains)
        adaptation = adaptation.with_neighbors(points, scores.types, has_genes)
        adaptation.weigh(points, scores.types, scores.unsmoothed)
        return scores, fit._replace(adaptation=adaptation)
    if (need or fit.mixture) and not has_many_types:
        fit = fit._replace(clouds=OwnClouds.of(evidence.logits[has_genes], own, intercept, need))
    return _stabilized(scorer, fit, evidence, cells), fit


def _stabilized(scorer: Scorer, fit: SpecimenFit, evidence: Evidence, cells: Counts | None) -> Scores:
    """The scores of any cells of a sample, under what `_learn` found."""
    if fit.mixture and cells:
        return _by_mixture(scorer, fit, evidence, cells)
    if fit.adaptation:
        points = fit.adaptation.points(evidence)
        scores = _scores(scorer, fit, evidence, fit.adaptation.gains(points))
        fit.adaptation.weigh(points, scores.types, scores.unsmoothed)
        return scores
    gains = fit.clouds.gains(evidence.logits, _with_priors(fit, evidence).argmax(axis=1)) if fit.clouds else None
    return _scores(scorer, fit, evidence, gains)


def _by_mixture(scorer: Scorer, fit: SpecimenFit, evidence: Evidence, cells: Counts) -> Scores:
    """The mixture's logits replace the cells' own. They hold the priors already, and allow for few genes."""
    assert fit.mixture
    logits = fit.restriction(evidence.logits)[0]
    own = (logits if fit.priors is None else logits + fit.priors).argmax(axis=1)
    within_reach = fit.clouds.within_reach(evidence.logits, own) if fit.clouds else None
    # The gains cancel the cells' own logits, which then only say whether a cell is of a ruled-out type.
    gains = -logits * fit.restriction.allowed
    gains[:, fit.mixture.types] += fit.mixture.logits(cells, own, within_reach)
    return _scores(scorer, fit._replace(priors=None), evidence._replace(trust=np.sign(evidence.trust)), gains)


def _with_priors(fit: SpecimenFit, evidence: Evidence) -> NDArray[np.float32]:
    """The cells' own logits, given the organ that was stated or inferred."""
    logits = fit.restriction(evidence.logits)[0]
    return logits if fit.priors is None else logits + fit.priors


def _scores(scorer: Scorer, fit: SpecimenFit, evidence: Evidence, gains: NDArray[np.float32] | None) -> Scores:
    if fit.priors is not None:
        gains = fit.priors if gains is None else np.add(gains, fit.priors, out=gains)
    evidence = evidence._replace(shortfall=evidence.shortfall - np.float32(fit.shortfall))
    return scorer.score(evidence, fit.restriction, gains)
