"""All specimens through their caller, into columns and a summary."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from census_sc._data.keys import MALIGNANT_CELL, POSSIBLY_MALIGNANT_CELL, UNKNOWN, Keys
from census_sc._data.ontology import MALIGNANT_TERM
from census_sc._data.record import categorical
from census_sc._data.workers import Pending, Workers

from . import summary
from .origin import Origins, candidates, inferred_origins, labels_as_origins, stated_origins
from .plan import Plan
from .published import PublishedCaller
from .verdict import Specimen, Typing, Verdict

CALLS = ("normal", "uncertain", "malignant")


@dataclass(frozen=True, eq=False)
class Findings:
    """For each cell. Origins index the model's candidates, and are -1 where there is none."""

    calls: np.ndarray
    scores: np.ndarray
    origin: np.ndarray
    origin_probability: np.ndarray
    runner_up: np.ndarray


def call_malignancy(
    plan: Plan,
    obs: Mapping[str, Any],
    nodes: np.ndarray | None,
    keys: Keys,
    rng: int | np.random.Generator | None,
    workers: Workers | None = None,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The columns that the call adds to or changes in `obs`, those of annotation, and what it adds to `uns[key]`.

    `nodes`, the probabilities of the nodes below the root, are needed if the plan keeps the labels.
    """
    model, n_cells = plan.reader.model, plan.reader.expression.n_cells
    types = pd.Index(model.hierarchy.cell_types)
    final, unsmoothed = (_codes(obs[key], types) for key in (keys.cell_type, keys.cell_type_unsmoothed))
    final = np.where(final < 0, unsmoothed, final)  # a user may have renamed or coarsened the label
    lineages = np.array([kind.lineage for kind in model.cell_types])
    confidence = np.asarray(obs[keys.confidence])
    # Every specimen gets the same seed, so that its calls are the same alone and pooled.
    seed = int(np.random.default_rng(rng).integers(2**32))
    scores, origin_probability = np.full((2, n_cells), np.nan, np.float32)
    origin, runner_up = np.full((2, n_cells), -1, np.int32)
    calls, reports = np.ones(n_cells, np.int8), []
    # The authors' caller draws contours, whose embedding is kept in this process.
    runner = Workers() if isinstance(plan.caller, PublishedCaller) else workers
    runner = runner or Workers(plan.reader.expression.client, plan)

    def start(whole: Specimen) -> Pending:
        rows = whole.rows[final[whole.rows] >= 0]
        own_nodes = nodes[rows] if plan.keeps_labels and nodes is not None else None
        typing = Typing(final[rows], unsmoothed[rows], confidence[rows], lineages, own_nodes)
        return runner.submit(_judge_specimen, plan, whole._replace(rows=rows), typing, seed)

    for whole, (verdict, found) in zip(plan.specimens, runner.results(map(start, plan.specimens)), strict=True):
        if verdict:
            rows = whole.rows[final[whole.rows] >= 0]
            scores[rows], calls[rows] = verdict.scores, verdict.calls
            origin[rows], origin_probability[rows], runner_up[rows] = found[:3]
        reports.append(summary.Report(whole, calls[whole.rows], found.totals, verdict))

    findings = Findings(calls, scores, origin, np.where(origin < 0, np.nan, origin_probability), runner_up)
    return _columns(plan, findings, obs, final, keys), {"malignancy": summary.record(plan, reports)}


def _judge_specimen(plan: Plan, specimen: Specimen, typing: Typing, seed: int) -> tuple[Verdict | None, Origins]:
    """The verdict, unless the specimen has no cells, and the origins of all its cells."""
    model, n_cells = plan.reader.model, len(specimen.rows)
    (best, runner_up), totals = np.full((2, n_cells), -1, np.int32), np.zeros(len(candidates(model).names))
    origins = Origins(best, np.full(n_cells, np.nan, np.float32), runner_up, totals)
    if not n_cells:
        return None, origins
    verdict = plan.caller(specimen, typing, seed)
    has_origin = np.array([kind.origin is not None for kind in model.cell_types])
    for stated in (True, False):
        cells = np.flatnonzero((verdict.calls == 2) & (has_origin[typing.final] == stated))
        if not len(cells):
            continue
        if stated:
            found = stated_origins(model, typing, cells)
        elif verdict.label_is_origin:
            found = labels_as_origins(typing, cells)
        else:
            found = inferred_origins(plan.reader, specimen, verdict, cells, seed)
        best[cells], origins.probability[cells], runner_up[cells] = found[:3]
        totals[: len(found.totals)] += found.totals
    return verdict, origins


def _codes(labels: Any, types: pd.Index) -> np.ndarray:
    labels = pd.Categorical(labels)
    return np.append(types.get_indexer(labels.categories), -1)[labels.codes]


def _columns(plan: Plan, findings: Findings, obs: Mapping[str, Any], final: np.ndarray, keys: Keys) -> dict[str, Any]:
    names, terms = candidates(plan.reader.model)
    malignant = findings.calls == 2
    columns = {
        keys.normal_type: obs[keys.cell_type],
        keys.malignant: categorical(findings.calls, CALLS),
        keys.malignant_score: findings.scores,
        keys.cell_of_origin: _where(malignant, findings.origin, [*names, summary.UNDETERMINED]),
        keys.cell_of_origin_ontology_term_id: _where(malignant, findings.origin, [*terms, UNKNOWN]),
        keys.cell_of_origin_probability: findings.origin_probability,
        keys.cell_of_origin_runner_up: _where(findings.runner_up >= 0, findings.runner_up, names),
    }
    if plan.keeps_labels:
        return columns
    renamed = np.where(final < 0, 0, findings.calls)
    # An uncertain cell is of no known term: it is either its normal type or a malignant cell.
    return columns | {
        keys.cell_type: _renamed(obs[keys.cell_type], renamed, [POSSIBLY_MALIGNANT_CELL, MALIGNANT_CELL]),
        keys.cell_type_ontology_term_id: _renamed(
            obs[keys.cell_type_ontology_term_id], renamed, [UNKNOWN, MALIGNANT_TERM]
        ),
        keys.confidence: np.where(renamed > 0, findings.scores, obs[keys.confidence]).astype(np.float32),
    }


def _where(given: np.ndarray, codes: np.ndarray, values: list[str]) -> pd.Categorical:
    """`values[codes]` where `given`, and missing elsewhere."""
    column = categorical(codes % len(values), values)
    return pd.Categorical.from_codes(np.where(given, column.codes, -1), column.categories).remove_unused_categories()


def _renamed(labels: Any, calls: np.ndarray, names: list[str]) -> pd.Categorical:
    """The labels of normal cells, and one of the two `names` for uncertain and malignant ones."""
    labels = pd.Categorical(labels)
    codes = np.where(calls > 0, len(labels.categories) + calls.astype(np.intp) - 1, labels.codes)
    return categorical(codes, [*labels.categories, *names])
