"""Compare annotators on the same folds."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from census_sc import tl
from census_sc._benchmark import inputs, summary
from census_sc._benchmark import methods as catalogue
from census_sc._benchmark import protocols as splitting
from census_sc._benchmark.report import Tables, show
from census_sc._benchmark.runs import TIMES
from census_sc._benchmark.studies import Reading, read_studies
from census_sc._benchmark.trials import Contest, run_trial
from census_sc._core.numeric.parallel import thread_count
from census_sc._io.output import StrPath
from census_sc._io.tables import write_table

# The columns that the summaries read, for a table to which no method adds a row.
_COLUMNS = {
    "scores": ["metric", "value", "low", "high"],
    "by_type": ["cell_type", "category", "under_represented", "f1"],
    "by_category": [],
    "confusion": [],
    "timings": ["fold", *summary.SIZES, *TIMES],
    "failures": ["fold", "error"],
}


@dataclass(frozen=True, repr=False, eq=False)
class Benchmark(Tables):
    """The comparison. The tables from `scores` to `failures` start with `dataset`, `protocol`, `setting`, `method`."""

    summary: pd.DataFrame
    """A row for each method, best first: `method`, `kind`, `weighted_f1`, `macro_f1`, `rejected`, `cpu_seconds`,
    `wall_seconds`, `balanced_f1_change`, `rare_f1`, `rare_f1_worst`, `patients_f1`, `studies_f1`, `failures`."""
    scores: pd.DataFrame
    """`Evaluation.overall` of the pooled folds."""
    by_type: pd.DataFrame
    by_category: pd.DataFrame
    confusion: pd.DataFrame
    """These three as in `Evaluation`."""
    timings: pd.DataFrame
    """`fold`; `n_cells`, `n_genes` and `n_types` trained on; `{train,predict}_{cpu,wall}_seconds`."""
    failures: pd.DataFrame
    """`fold` and `error`."""
    stability: pd.DataFrame
    """`dataset`, `method`, `size`, and `f1_change`, the mean absolute change of the types' F1 on balancing."""
    malignant: pd.DataFrame
    """`method`, `n_malignant`, `n_other`, the medians `malignant_f1` and `other_f1`, `statistic`, `p_value`."""
    scaling: pd.DataFrame
    """`method`, `n_trials`, and the slopes of ln(1 + CPU seconds) on `n_cells`, `n_genes` and `n_types`."""
    folds: pd.DataFrame
    """`split`, `role` ("train" or "test"), `dataset`, `cell`, and the `label` of training cells."""

    def __repr__(self) -> str:
        return show(self.summary) if len(self.summary) else f"{self.folds['split'].nunique()} splits, and no method."


def benchmark(
    data: Any,
    label_key: str,
    *,
    methods: Any = None,
    protocols: str | Sequence[str] | None = None,
    patient_key: str | None = None,
    n_folds: int = 5,
    sizes: Sequence[int] = (50, 100, 200, 400, 800),
    max_cells: int | None = None,
    markers: Any = None,
    cluster_key: str | None = None,
    predictions: Any = None,
    mapping: Mapping[Any, str] | StrPath | None = None,
    categories: Mapping[Any, str] | StrPath | None = None,
    ontology_key: str | None = None,
    malignant_key: str | None = None,
    n_bootstrap: int = 10_000,
    output: StrPath | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    mod: str | None = None,
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
) -> Benchmark:
    """Train and test annotators on the same folds of labelled data, and rank them.

    Parameters
    ----------
    data
        An AnnData, a MuData or a file; or a list of them, or a dict that names them. Each is one study.
    label_key
        The `obs` column of true labels. Cells without one, and types with fewer cells than folds, are left out.
    methods
        Names, `"all"`, and scikit-learn classifiers, which get log10(count + 1); or a dict that names them.
        The default is census, svm, random_forest, nearest_mean and scpred_like. `[]` only makes the folds.
    protocols
        Of `"cells"` (stratified folds), `"patients"`, `"studies"` (each on each other) and `"balanced"`.
        The default is the first, with the second if there is a `patient_key`.
    patient_key
        The `obs` column of patients. A data set without it is left out of that protocol.
    n_folds
        Folds in each protocol but `"studies"`.
    sizes
        Cells of each type in the balanced samples.
    max_cells
        Keep at most this many cells of each type, for a quick run.
    markers
        For ora, gsea and gsva: GMT files, or genes by label. Without them the training cells give the markers.
    cluster_key
        The `obs` column of clusters for those three, in place of Leiden's.
    predictions
        Other tools' labels: files, or a dict of files and DataFrames. The columns are `cell` and `predicted`,
        with `split` and `dataset` as in `folds` where they are needed to tell rows apart.
    mapping, categories, ontology_key, malignant_key, n_bootstrap
        As in :func:`evaluate`.
    output
        A folder for the tables and for each finished run. Runs found there are not repeated.
    layer, use_raw, gene_symbols, mod
        Where the expression is, as in :func:`annotate`.
    rng
        A seed or a generator, for the folds and the methods. Resuming needs the same seed.
    n_jobs
        Threads for each method; all cores by default.

    Returns
    -------
    The tables `summary`, `scores`, `by_type`, `by_category`, `confusion`, `timings`, `failures`, `stability`,
    `malignant`, `scaling` and `folds`, as attributes. Nothing is written to `data`.
    """
    inputs.check_at_least(n_folds=(n_folds, 2), n_bootstrap=(n_bootstrap, 0))
    inputs.check_at_least(max_cells=(max_cells, n_folds), sizes=(min(sizes, default=None), n_folds))
    threads, seed = thread_count(n_jobs), int(np.random.default_rng(rng).integers(2**31))
    chosen, wanted = catalogue.choose(methods), splitting.choose(protocols, patient_key is not None)
    tables_given = inputs.by_name(predictions, "tables of predictions", "table")
    for name, table in tables_given.items():
        if name in chosen:
            raise ValueError(f"The predictions {name!r} have the name of another method. Rename them.")
        chosen[name] = inputs.read_predictions(name, table)
    sets, (renaming, groups) = inputs.read_marker_sets(markers), inputs.read_meanings(mapping, categories)
    if (sets or cluster_key) and chosen and not any(method.kind == "cluster" for method in chosen.values()):
        raise ValueError("Markers and clusters are for ora, gsea and gsva. Add one of those to the methods.")
    keys = (label_key, patient_key, cluster_key, ontology_key, malignant_key)
    slot = {"layer": layer, "use_raw": use_raw, "gene_symbols": gene_symbols}
    sources = inputs.by_name({"data": data} if hasattr(data, "obs") else data, "data sets", "data")
    studies = read_studies(sources, Reading(*keys, renaming, groups, n_folds, max_cells, mod, slot, seed))
    trials = splitting.plan(studies, wanted, n_folds, sizes, seed)
    folds, runs = splitting.fold_table(trials), None
    if output is not None:
        folder = Benchmark.prepare(output, [*sources.values(), *tables_given.values(), mapping, categories])
        write_table(folds, folder / "folds.csv")
        (runs := folder / "runs").mkdir(exist_ok=True)

    contest, parts = Contest(chosen, sets, renaming, runs, n_bootstrap, seed, threads, tl), defaultdict(list)
    with threadpool_limits(threads):
        for trial in trials if chosen else []:
            for name, rows in run_trial(trial, contest):
                parts[name].append(rows)
    result = _summarize(parts, {name: method.kind for name, method in chosen.items()}, trials[0].protocol, folds)
    if output is not None and chosen:
        result.write(output)
    return result


def _summarize(parts: Mapping[str, list[pd.DataFrame]], kinds: Mapping[str, str], main: str, folds: Any) -> Benchmark:
    tables = {
        name: pd.concat(parts.get(name) or [pd.DataFrame(columns=[*summary.TRIAL, "method", *own])], ignore_index=True)
        for name, own in _COLUMNS.items()
    }
    tables["stability"] = summary.stability(tables["by_type"])
    return Benchmark(
        summary=summary.leaderboard(tables, kinds, main),
        malignant=summary.malignant(tables["by_type"], main),
        scaling=summary.scaling(tables["timings"]),
        folds=folds,
        **tables,
    )
