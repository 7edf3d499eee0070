"""Every method on the folds of one trial, scored."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
from anndata import AnnData

from census_sc._benchmark.methods.interface import LABEL, Method, Split
from census_sc._core.messages import logger
from census_sc._data.genes import identify

from . import labels
from .protocols import BALANCED, Trial
from .runs import TIMES, run_all
from .scores import score


@dataclass(frozen=True)
class Contest:
    """What is the same in every trial."""

    methods: Mapping[str, Method]
    markers: Mapping[str, Sequence[str]]
    mapping: Mapping[str, str]
    folder: Path | None
    n_bootstrap: int
    seed: int
    n_jobs: int
    tools: ModuleType


def _in_genes(markers: Mapping[str, Sequence[str]], genes: pd.Index, species: str) -> dict[str, list[str]]:
    """The sets under the data's own symbols, without the genes that it lacks."""
    names = sorted({gene for own in markers.values() for gene in own})
    column = dict(zip(names, identify(names).match(genes, species), strict=True)) if names else {}
    return {name: genes[sorted({column[gene] for gene in own} - {-1})].tolist() for name, own in markers.items()}


def _splits(trial: Trial, contest: Contest) -> Iterator[Split]:
    source, target = trial.source.shared_with(trial.target)
    markers = _in_genes(contest.markers, source.var_names, trial.source.expression.genes.species)
    for fold, (train, test) in enumerate(trial.folds):
        given = pd.DataFrame({LABEL: trial.given(train)}).rename(index=str)
        rows = np.unique(test)  # a cell drawn twice is labelled once and counted twice
        query = AnnData(target.X[rows], pd.DataFrame(index=target.obs_names[rows]), target.var)
        reference = AnnData(source.X[train], given, source.var)
        names = trial.split_name(fold), trial.target.name
        yield Split(*names, reference, query, target, rows, markers, contest.seed, contest.n_jobs, contest.tools)


def _translated(predicted: pd.Categorical, method: str, trial: Trial, mapping: Mapping[str, str]) -> pd.Categorical:
    """Rename the labels of a table or of marker sets as the true labels were renamed, unless they already match."""
    known = trial.given(np.arange(len(trial.source.labels))).categories
    own = labels.spellings(known)
    predicted = labels.clean(predicted, {**mapping, **own}, {**trial.source_names, **trial.target_names, **own})
    labels.report_strangers(predicted, known.union(trial.types.index), method)
    return predicted


def run_trial(trial: Trial, contest: Contest) -> Iterator[tuple[str, pd.DataFrame]]:
    """Rows for the tables of `Benchmark`, by table. A method is scored only if it labelled every fold."""
    is_balanced = trial.protocol == BALANCED
    # Cluster methods see the whole study, which balancing does not change.
    methods = {name: one for name, one in contest.methods.items() if not (is_balanced and one.kind == "cluster")}
    called, timings = defaultdict(list), defaultdict(list)

    def rows(method: str, table: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({**trial.identity, "method": method}, table.index).join(table)

    for fold, split in enumerate(_splits(trial, contest)):
        logger.info(f"{split.name}: {split.reference.n_obs:,} training and {split.query.n_obs:,} test cells")
        sizes = {"n_cells": split.reference.n_obs, "n_genes": split.reference.n_vars, "n_types": len(set(split.labels))}
        for name, run in run_all(dict(methods), split, contest.folder):
            if run.error:
                logger.warning(f"{split.name}: {name} failed: {run.error}")
                del methods[name]
                yield "failures", rows(name, pd.DataFrame({"fold": [fold + 1], "error": run.error}))
                continue
            called[name].append(np.array(run.labels, dtype=object)[np.searchsorted(split.rows, trial.folds[fold][1])])
            timings[name].append({"fold": fold + 1, **sizes, **dict(zip(TIMES, run.seconds, strict=True))})

    truth = trial.truth(np.concatenate([test for _, test in trial.folds]))
    for name, method in methods.items():
        predicted = labels.clean(np.concatenate(called[name]))
        if method.kind == "table" or (method.kind == "cluster" and contest.markers):
            predicted = _translated(predicted, name, trial, contest.mapping)
        n_bootstrap = 0 if is_balanced else contest.n_bootstrap  # repeated cells would narrow the intervals
        result = score(truth, predicted, trial.types, n_bootstrap, contest.seed)
        yield "scores", rows(name, result.overall)
        yield "timings", rows(name, pd.DataFrame(timings[name]))
        for table in ("by_type", "by_category", "confusion"):
            yield table, rows(name, getattr(result, table))
