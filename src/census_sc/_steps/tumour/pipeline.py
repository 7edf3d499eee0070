"""All specimens through their caller, and their malignant cells through the steps that describe a tumour."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from census_sc._core.malignancy.calls import Call
from census_sc._data.keys import NO_VALUE
from census_sc._data.matrix.workers import Workers
from census_sc._data.results.annotation import Labels, Malignancy
from census_sc._steps.cancer.plan import Plan
from census_sc._steps.cancer.published import PublishedCaller
from census_sc._steps.cancer.verdict import Verdict
from census_sc._steps.copy_number.clones import Clonal, find_clonal
from census_sc._steps.specimen import Specimen

from .cancer_type import CancerTyper
from .origin import Candidates
from .summary import Summary
from .tumours import ALL, Pooled, Sample, Tumours


class Judged(NamedTuple):
    """What was found in the plan's specimen of this `number`, whose cells at `rows` have a type."""

    number: int
    rows: NDArray[np.intp]
    verdict: Verdict | None = None
    clonal: Clonal | None = None
    pooled: Pooled | None = None


@dataclass(frozen=True, eq=False)
class TumourFinder:
    """Carries out a plan."""

    plan: Plan

    @property
    def draws_contours(self) -> bool:
        """Whether the caller is the authors'."""
        return isinstance(self.plan.caller, PublishedCaller)

    @cached_property
    def _typer(self) -> CancerTyper:
        return CancerTyper(self.plan.annotator.expression)

    @cached_property
    def numbers(self) -> NDArray[np.int32]:
        """For each cell, which of the plan's specimens it is in."""
        numbers = np.empty(self.plan.annotator.expression.n_cells, np.int32)
        for number, specimen in enumerate(self.plan.specimens):
            numbers[specimen.rows] = number
        return numbers

    def judge_all(self, labels: Labels) -> list[Judged]:
        """Judge every specimen, given all cells' labels. These need their nodes if the plan keeps the labels."""
        annotator, specimens = self.plan.annotator, self.plan.specimens
        workers = annotator.expression.workers(None if self.draws_contours else self, n_jobs=annotator.n_jobs)
        jobs, sizes = [(self, one, labels.take(one.rows)) for one in specimens], [len(one.rows) for one in specimens]
        return [found for _, found in workers.each(judge_specimen, jobs, sizes, side_by_side=not self.draws_contours)]

    def gathered(self, judged: Sequence[Judged], labels: Labels) -> tuple[Malignancy, dict[str, Any]]:
        """The call on each cell, and its entry for `uns[key]`. Types and origins are found for all tumours at once."""
        plan, n_cells, samples = self.plan, len(labels.final), []
        scores, calls = np.full(n_cells, np.nan, np.float32), np.full(n_cells, Call.UNCERTAIN, np.int8)
        for whole, found in zip(plan.specimens, sorted(judged, key=attrgetter("number")), strict=True):
            if found.verdict:
                scores[found.rows], calls[found.rows] = found.verdict.scores, found.verdict.calls
            name = whole.name or (ALL if len(plan.specimens) == 1 else NO_VALUE)
            samples.append(Sample(name, whole, found.verdict, found.clonal, found.pooled))
        tumours, candidates = Tumours.among(samples, calls), Candidates(plan.annotator.model)
        typed, labels = self._typer(tumours), labels if plan.keeps_labels else labels._replace(nodes=None)
        if any(found.verdict and found.verdict.label_is_origin for found in samples):
            origins = candidates.as_labelled(tumours, labels.take(tumours.rows))
        else:
            origins = candidates.inferred(tumours, labels.take(tumours.rows), typed)
        summary = Summary(tumours, typed, candidates, origins)
        record = {"caller": plan.name} | summary.tables(samples, calls)
        return Malignancy(calls, scores, summary.columns(n_cells), not plan.keeps_labels), {"malignancy": record}

    def judge(self, number: int, labels: Labels) -> Judged:
        """One of the plan's specimens. The verdict's groups are dropped, as they hold many cells' counts."""
        typed = np.flatnonzero(labels.final >= 0)
        specimen, labels = self.plan.specimens[number].part(typed), labels.take(typed)
        if not len(typed):
            return Judged(number, specimen.rows)
        with self.plan.annotator.expression.holding(specimen.rows):
            verdict = self.plan.caller(specimen, labels)
            clonal = pooled = None
            if len(cells := (verdict.calls == Call.MALIGNANT.value).nonzero()[0]):
                if verdict.cells:
                    clonal = find_clonal(verdict.cells, cells, verdict.groups[cells], self.plan.annotator.n_jobs)
                pooled = self._typer.pool(specimen.rows[cells], clonal.clone if clonal else np.zeros_like(cells))
        return Judged(number, specimen.rows, replace(verdict, cells=None), clonal, pooled)


def judge_specimen(workers: Workers, finder: TumourFinder, specimen: Specimen, labels: Labels) -> Iterator[Judged]:
    """Judge a specimen with these labels, in as many parts as it has primary sites."""
    workers, numbers = Workers() if finder.draws_contours else workers, finder.numbers[specimen.rows]
    return workers.results(
        workers.submit(TumourFinder.judge, finder, number, labels.take(np.flatnonzero(numbers == number)))
        for number in np.unique(numbers).tolist()
    )
