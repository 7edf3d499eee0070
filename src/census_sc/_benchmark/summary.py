"""From the scores of single trials to the tables that compare methods."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.stats import ranksums

from .labels import MALIGNANT
from .protocols import BALANCED, CELLS, PATIENTS, STUDIES

TRIAL = ["dataset", "protocol", "setting"]
SIZES = ["n_cells", "n_genes", "n_types"]


def _under(table: pd.DataFrame, protocol: str) -> pd.DataFrame:
    return table[table["protocol"] == protocol]


def _median_folds(timings: pd.DataFrame, clock: str) -> pd.DataFrame:
    """The sizes and seconds of each method's median fold in each trial: a first fold also pays for imports."""
    timings = timings.assign(seconds=timings[f"train_{clock}_seconds"] + timings[f"predict_{clock}_seconds"])
    return timings.dropna(subset="seconds").groupby(["method", *TRIAL])[[*SIZES, "seconds"]].median()


def stability(by_type: pd.DataFrame) -> pd.DataFrame:
    """The mean absolute change of the types' F1 from the plain folds to each balanced sample."""
    balanced, plain = _under(by_type, BALANCED), _under(by_type, CELLS)
    both = balanced.merge(plain, on=["dataset", "method", "cell_type"], suffixes=("", "_plain"))
    both = both.assign(size=both["setting"].astype(int), f1_change=(both["f1"] - both["f1_plain"]).abs())
    return both.groupby(["dataset", "method", "size"], as_index=False)["f1_change"].mean()


def malignant(by_type: pd.DataFrame, protocol: str) -> pd.DataFrame:
    """Wilcoxon's rank-sum test of the malignant types' F1 against the others', over all data sets."""
    rows = []
    for method, own in _under(by_type, protocol).groupby("method", sort=False):
        tumour, rest = (own["f1"][(own["category"] == MALIGNANT) == side] for side in (True, False))
        if len(tumour) and len(rest):
            rows.append((method, len(tumour), len(rest), tumour.median(), rest.median(), *ranksums(tumour, rest)))
    columns = ["method", "n_malignant", "n_other", "malignant_f1", "other_f1", "statistic", "p_value"]
    return pd.DataFrame(rows, columns=columns)


def scaling(timings: pd.DataFrame) -> pd.DataFrame:
    """Regression of ln(1 + CPU seconds) on the standardised sizes of the training data.

    Each trial is one point. A slope is NaN if its size never varies, and all are if the points cannot tell the
    sizes apart.
    """
    rows = []
    for method, own in _median_folds(timings, "cpu").groupby("method"):
        sizes = own[SIZES].loc[:, own[SIZES].nunique() > 1]
        design = np.column_stack([(sizes - sizes.mean()) / sizes.std(), np.ones(len(own))]).astype(float)
        slopes, _, rank, _ = np.linalg.lstsq(design, np.log1p(own["seconds"].to_numpy(float)))
        found = dict(zip(sizes, slopes, strict=False)) if rank == design.shape[1] < len(own) else {}
        rows.append({"method": method, "n_trials": len(own), **found})
    return pd.DataFrame(rows, columns=["method", "n_trials", *SIZES])


def leaderboard(tables: Mapping[str, pd.DataFrame], kinds: Mapping[str, str], protocol: str) -> pd.DataFrame:
    """A row for each method, best first. One that failed somewhere follows those with a full set of scores."""

    def median(metric: str, among: str) -> pd.Series:
        scores = _under(tables["scores"], among)
        return scores[scores["metric"] == metric].groupby("method")["value"].median()

    def seconds(clock: str) -> pd.Series:
        return _median_folds(_under(tables["timings"], protocol), clock)["seconds"].groupby("method").median()

    types = _under(tables["by_type"], protocol)
    rare = types[types["under_represented"].astype(bool)].groupby("method")["f1"]
    columns = {
        "kind": pd.Series(kinds),
        **{metric: median(metric, protocol) for metric in ("weighted_f1", "macro_f1", "rejected")},
        "cpu_seconds": seconds("cpu"),
        "wall_seconds": seconds("wall"),
        "balanced_f1_change": tables["stability"].groupby("method")["f1_change"].mean(),
        "rare_f1": rare.mean(),
        "rare_f1_worst": rare.min(),
        "patients_f1": median("weighted_f1", PATIENTS),
        "studies_f1": median("weighted_f1", STUDIES),
    }
    board = pd.DataFrame({name: column.reindex(list(kinds)) for name, column in columns.items()})
    board["failures"] = tables["failures"]["method"].value_counts().reindex(board.index, fill_value=0)
    partial = board.index.isin(_under(tables["failures"], protocol)["method"])
    return board.iloc[np.lexsort([-board["weighted_f1"].to_numpy(float), partial])].rename_axis("method").reset_index()
