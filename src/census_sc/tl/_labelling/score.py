"""The chunked read: from a sample's expression to each cell's probabilities."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from census_sc._core.adaptation import SOFTENING, Adaptation, adapt
from census_sc._core.linear import zero_filled
from census_sc._core.restriction import Restriction
from census_sc._core.routing import softmax, to_types
from census_sc._core.scoring import Evidence, Scorer
from census_sc._data import coverage
from census_sc._data.expression import Expression
from census_sc.models._model import Model

from .samples import Sample

ENOUGH_GENES = 100
CELLS_FOR_COVERAGE = 1000
CELLS_FOR_ADAPTATION = 8000


class Scores(NamedTuple):
    """One row for each cell of a sample."""

    types: NDArray[np.float32]
    """Cells by types: probabilities, next to 0 for types that are ruled out."""
    unsmoothed: NDArray[np.intp]
    """The best allowed type by the cell's own expression alone; -1 if it has none of the model's genes."""
    unrestricted: NDArray[np.intp]
    """The same with no type ruled out."""
    shortfall: NDArray[np.float32]
    """See `Typical.shortfall`; NaN for the paper's recipe."""
    nodes: NDArray[np.float32]
    """The paper's unclipped scores, cells by nodes; no columns for the default recipe."""


@dataclass(frozen=True, eq=False)
class Pilot:
    """What the cells at some `positions` of a sample showed. It holds no model, so it is cheap to send."""

    column_gene: NDArray[np.int32]
    allowed: NDArray[np.bool_]
    positions: NDArray[np.intp]
    scores: Scores | None
    """Of those cells, if the model was adapted to them."""
    adaptation: Adaptation | None

    def join(self, *parts: Scores) -> Scores:
        """The sample's scores from those of its parts, in order. A single part is changed in place."""
        scores = parts[0] if len(parts) == 1 else Scores._make(map(np.concatenate, zip(*parts, strict=True)))
        if self.scores:
            scores.types[self.positions] = self.scores.types
        return scores


@dataclass(frozen=True, eq=False)
class Reader:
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
        total, matched = len(self.model.genes), len(np.unique(column_gene[column_gene >= 0]))
        if matched < (needed := min(ENOUGH_GENES, (total + 1) // 2)):
            error = coverage.too_few_genes(
                self.expression.genes,
                self.obs_names,
                matched=matched,
                needed=needed,
                total=total,
                species=self.model.species,
            )
            raise ValueError(f"Sample {sample!r}: {error}") if sample else error
        return Scorer(self.model.classifier, column_gene)

    def scorer_for(self, sample: Sample, rows: NDArray[np.intp]) -> Scorer:
        """Merging data sets fills unmeasured genes with zeros, which would count as genes that are off."""
        linear, column_gene = self.model.classifier.linear, self.scorer.column_gene
        if linear is None:
            return self.scorer
        cells, seen = self.expression.read(rows), np.zeros(len(self.model.genes) + 1, bool)
        seen[column_gene[cells.indices]] = True
        if not zero_filled(linear, self.scorer.measured, seen[:-1], int(np.count_nonzero(np.diff(cells.indptr)))):
            return self.scorer
        for _, columns in self.expression.map(lambda chunk, _: chunk.indices, rows=sample.rows, n_jobs=self.n_jobs):
            seen[column_gene[columns]] = True
        return self._checked(np.where(seen[column_gene], column_gene, -1), sample.name)

    def score(self, sample: Sample, allowed: NDArray[np.bool_], *, adaptive: bool) -> Scores:
        """Score a sample. If `adaptive`, its own cells refine what each type looks like."""
        pilot = self.pilot(sample, allowed, adaptive)
        if pilot.scores and len(pilot.positions) == len(sample.rows):
            return pilot.scores
        return pilot.join(self.score_rows(pilot, sample.rows))

    def pilot(self, sample: Sample, allowed: NDArray[np.bool_], adaptive: bool) -> Pilot:
        """Learn from a few cells how the whole sample is to be scored."""
        # Cells are picked by their barcodes' hash, so that their order and the other samples make no difference.
        hashes = pd.util.hash_array(self.obs_names[sample.rows].to_numpy(object), categorize=False)
        shuffled = np.argsort(hashes, kind="stable")
        scorer = self.scorer_for(sample, sample.rows[np.sort(shuffled[:CELLS_FOR_COVERAGE])])
        positions, scores, adaptation = np.sort(shuffled[:CELLS_FOR_ADAPTATION]), None, None
        if adaptive and not self.model.published:
            scores, adaptation = self._adapt(scorer, sample.rows[positions], Restriction(self.model.hierarchy, allowed))
        return Pilot(scorer.column_gene, allowed, positions, scores, adaptation)

    def score_rows(self, pilot: Pilot, rows: NDArray[np.intp]) -> Scores:
        """Score any of a sample's cells. No cell's scores depend on which others are among the `rows`."""
        same_genes = np.array_equal(pilot.column_gene, self.scorer.column_gene)
        scorer = self.scorer if same_genes else Scorer(self.model.classifier, pilot.column_gene)
        restrict, adaptation = Restriction(self.model.hierarchy, pilot.allowed), pilot.adaptation

        def score_chunk(chunk: csr_array, _: slice) -> Scores:
            if self.model.published:
                return self._published(scorer, chunk, pilot.allowed)
            evidence = scorer.evidence(chunk)
            return self._calibrated(evidence, restrict, adaptation.of_others(evidence.levels) if adaptation else None)

        columns: list[NDArray] = []
        for positions, part in self.expression.map(score_chunk, rows=rows, n_jobs=self.n_jobs, description="scoring"):
            columns = columns or [np.empty((len(rows), *x.shape[1:]), x.dtype) for x in part]
            for whole, values in zip(columns, part, strict=True):
                whole[positions] = values
        return Scores._make(columns)

    def _adapt(self, scorer: Scorer, rows: NDArray[np.intp], restrict: Restriction) -> tuple[Scores, Adaptation]:
        parts = [
            part for _, part in self.expression.map(lambda x, _: scorer.evidence(x), rows=rows, n_jobs=self.n_jobs)
        ]
        evidence = Evidence.joined(parts)
        adaptation = adapt(evidence.levels, restrict(evidence.logits), scorer.profiles, scorer.projection.weights)
        return self._calibrated(evidence, restrict, adaptation.own), adaptation

    def _calibrated(self, evidence: Evidence, restrict: Restriction, extra: NDArray[np.float32] | None) -> Scores:
        classifier, logits = self.model.classifier, restrict(evidence.logits)
        typical, empty = classifier.typical, np.diff(evidence.levels.indptr) == 0
        adapted: NDArray = logits if extra is None else (logits + extra) / SOFTENING
        return Scores(
            softmax(adapted / classifier.temperature),
            np.where(empty, -1, logits.argmax(axis=1)),
            np.where(empty, -1, evidence.resemblance.best),
            typical.shortfall(evidence.resemblance) if typical else np.full(len(logits), np.nan, np.float32),
            np.empty((len(logits), 0), np.float32),
        )

    def _published(self, scorer: Scorer, chunk: csr_array, allowed: NDArray[np.bool_]) -> Scores:
        nodes, has_genes = scorer.published_scores(chunk)
        types = to_types(nodes, self.model.hierarchy)
        unrestricted = np.where(has_genes, types.argmax(axis=1), -1)
        types *= allowed
        unsmoothed = np.where(has_genes, types.argmax(axis=1), -1)
        return Scores(types, unsmoothed, unrestricted, np.full(len(types), np.nan, np.float32), nodes)
