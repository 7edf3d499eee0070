"""All specimens through their caller, and their malignant cells through the steps that describe a tumour."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from census_sc._core.malignancy.calls import Call
from census_sc._data.keys import NO_VALUE
from census_sc._data.matrix.workers import Pending, Workers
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

_describers: WeakKeyDictionary[Plan, Describer] = WeakKeyDictionary()


def _describer(plan: Plan) -> Describer:
    """One for each plan in each process, since it keeps the matched genes."""
    if plan not in _describers:
        annotator = plan.annotator
        _describers[plan] = Describer(CancerTyper(annotator.expression), Candidates(annotator.model), annotator.n_jobs)
    return _describers[plan]


def call_malignancy(plan: Plan, labels: Labels, workers: Workers) -> tuple[Malignancy, dict[str, Any]]:
    """The call on each cell, and its entry for `uns[key]`. `labels` need their nodes if the plan keeps the labels."""
    n_cells = len(labels.final)
    labels = labels if plan.keeps_labels else labels._replace(nodes=None)
    scores, calls, reports = np.full(n_cells, np.nan, np.float32), np.full(n_cells, Call.UNCERTAIN, np.int8), []
    # The authors' caller draws contours, whose embedding is kept in this process.
    workers = Workers() if isinstance(plan.caller, PublishedCaller) else workers

    def tasks(index: int) -> list[Pending]:
        typed = plan.specimens[index].part(labels.final[plan.specimens[index].rows] >= 0)
        return [workers.submit(_judge_specimen, plan, typed, labels.take(typed.rows))]

    judged = dict(workers.each(tasks, [len(specimen.rows) for specimen in plan.specimens]))
    for index, whole in enumerate(plan.specimens):
        verdict, found = judged[index]
        if verdict:
            rows = whole.rows[labels.final[whole.rows] >= 0]
            scores[rows], calls[rows] = verdict.scores, verdict.calls
        name = whole.name or (summary.ALL if len(plan.specimens) == 1 else NO_VALUE)
        reports.append(summary.Report(name, whole, calls[whole.rows], verdict, found))
    candidates = _describer(plan).candidates
    tumour = _tumour_columns(reports, candidates, n_cells)
    record = {"caller": plan.name} | summary.record(reports, candidates)
    return Malignancy(calls, scores, tumour, not plan.keeps_labels), {"malignancy": record}


def _judge_specimen(plan: Plan, specimen: Specimen, labels: Labels) -> tuple[Verdict | None, Description | None]:
    """The verdict, unless the specimen has no cells. Its groups are dropped, as they hold many cells' counts."""
    if not len(specimen.rows):
        return None, None
    verdict = plan.caller(specimen, labels)
    return replace(verdict, cells=None), _describer(plan)(specimen, labels, verdict)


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
