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
from census_sc._data.ontology import UNKNOWN
from census_sc._data.results.annotation import Labels, Malignancy, Tumour
from census_sc._data.results.categories import categorical, only
from census_sc._steps.cancer.plan import Plan
from census_sc._steps.cancer.published import PublishedCaller
from census_sc._steps.cancer.verdict import Verdict
from census_sc._steps.specimen import Specimen

from . import summary
from .cancer_type import UNDETERMINED, CancerTyper, answer
from .describe import Describer, Description
from .origin import Candidates


class Judged(NamedTuple):
    """What was found in the plan's specimen of this `number`, whose cells at `rows` have a type."""

    number: int
    rows: NDArray[np.intp]
    verdict: Verdict | None
    tumour: Description | None


@dataclass(frozen=True, eq=False)
class TumourFinder:
    """Carries out a plan."""

    plan: Plan

    @property
    def draws_contours(self) -> bool:
        """Whether the caller is the authors'."""
        return isinstance(self.plan.caller, PublishedCaller)

    @cached_property
    def _describer(self) -> Describer:
        annotator = self.plan.annotator
        return Describer(CancerTyper(annotator.expression), Candidates(annotator.model), annotator.n_jobs)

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

    def gathered(self, judged: Sequence[Judged]) -> tuple[Malignancy, dict[str, Any]]:
        """The call on each cell, and its entry for `uns[key]`."""
        plan, n_cells, reports = self.plan, self.plan.annotator.expression.n_cells, []
        scores, calls = np.full(n_cells, np.nan, np.float32), np.full(n_cells, Call.UNCERTAIN, np.int8)
        for whole, found in zip(plan.specimens, sorted(judged, key=attrgetter("number")), strict=True):
            if found.verdict:
                scores[found.rows], calls[found.rows] = found.verdict.scores, found.verdict.calls
            name = whole.name or (summary.ALL if len(plan.specimens) == 1 else NO_VALUE)
            reports.append(summary.Report(name, whole, calls[whole.rows], found.verdict, found.tumour))
        candidates = self._describer.candidates
        tumour = _tumour_columns(reports, candidates, n_cells)
        record = {"caller": plan.name} | summary.record(reports, candidates)
        return Malignancy(calls, scores, tumour, not plan.keeps_labels), {"malignancy": record}

    def judge(self, number: int, labels: Labels) -> Judged:
        """One of the plan's specimens. The verdict's groups are dropped, as they hold many cells' counts."""
        typed = np.flatnonzero(labels.final >= 0)
        specimen, labels = self.plan.specimens[number].part(typed), labels.take(typed)
        if not len(typed):
            return Judged(number, specimen.rows, None, None)
        with self.plan.annotator.expression.holding(specimen.rows):
            verdict = self.plan.caller(specimen, labels)
            tumour = self._describer(specimen, labels, verdict)
        return Judged(number, specimen.rows, replace(verdict, cells=None), tumour)


def judge_specimen(workers: Workers, finder: TumourFinder, specimen: Specimen, labels: Labels) -> Iterator[Judged]:
    """Judge a specimen with these labels, in as many parts as it has primary sites."""
    workers, numbers = Workers() if finder.draws_contours else workers, finder.numbers[specimen.rows]
    return workers.results(
        workers.submit(TumourFinder.judge, finder, number, labels.take(np.flatnonzero(numbers == number)))
        for number in np.unique(numbers).tolist()
    )


def _tumour_columns(reports: Sequence[summary.Report], candidates: Candidates, n_cells: int) -> Tumour:
    """The specimens' findings for each cell."""
    origin, runner_up, clone = np.full((3, n_cells), -1, np.int32)
    probability, clones, types = np.full(n_cells, np.nan, np.float32), list[str](), []
    for report in reports:
        if found := report.tumour:
            origin[found.rows], probability[found.rows], runner_up[found.rows] = found.origins[:3]
            clone[found.rows] = len(clones) + found.clone
            clones += [report.node_name(number) for number in range(len(found.typed.probabilities))]
            types += [answer(own)[0] for own in found.typed.probabilities]
    names, terms = list(candidates.terms), list(candidates.terms.values())
    origin_or_none = np.where(origin < 0, len(names), origin)
    return Tumour(
        categorical(origin_or_none, [*names, UNDETERMINED]),
        categorical(origin_or_none, [*terms, UNKNOWN]),
        np.where(origin < 0, np.float32(np.nan), probability),
        only(categorical(runner_up, names), runner_up >= 0),
        only(categorical(clone, clones), (clone >= 0) & any(one.tumour and one.tumour.clonal for one in reports)),
        only(categorical(clone, types), clone >= 0),
    )
