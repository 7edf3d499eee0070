"""The labelled data sets, cut into training and test cells."""

import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import anndata as ad
import numpy as np
import pandas as pd
from sklearn.metrics import f1_score
from sklearn.model_selection import GroupKFold, StratifiedKFold

import census_sc as cs

DATA = Path(os.environ.get("CENSUS_SC_DATA", Path(__file__).resolve().parents[2] / "shared")) / "data"
FEWEST_CELLS = 10
WITHIN = (
    "pancreas_peng2019",
    "breast_wu_cid4465",
    "pancreas_moncada_pdacA",
    "colon_scmetalink",
    "pbmc3k",
    "pbmc_zheng2017_sorted",
    "aml_vangalen",
)
BY_DONOR = ("aml_vangalen",)
ACROSS = (
    "pancreas_baron2016_h2h4>pancreas_segerstolpe2016",
    "pancreas_segerstolpe2016>pancreas_baron2016_h2h4",
    "pancreas_baron2016_h2h4>mouse_pancreas_baron2016",
    "pbmc_zheng2017_sorted>pbmc3k",
    "colon_scmetalink>breast_wu_cid4465",
)


class Split(NamedTuple):
    """Both parts have their types in `obs["label"]`."""

    name: str
    reference: ad.AnnData
    query: ad.AnnData

    def model(self, cache: Path) -> cs.Model:
        """The default model of the reference, trained once and then read from `cache`."""
        path = cache / f"{self.name.replace('>', '_to_')}.census"
        if not path.exists():
            cache.mkdir(parents=True, exist_ok=True)
            donor_key = "donor" if self.name.startswith(BY_DONOR) else None
            cs.tl.train(self.reference, "label", donor_key=donor_key).save(path)
        return cs.models.load(path)


def read(name: str, *, shared_terms: bool = False) -> ad.AnnData:
    """A data set labelled by its authors' names or, to compare studies, by ontology terms."""
    warnings.filterwarnings("ignore", "Variable names are not unique")
    adata = ad.read_h5ad(next(DATA.rglob(f"{name}.h5ad")))
    obs = adata.obs.astype(str)
    terms = obs["accepted_terms"].str.partition("|")[0].where(obs["malignant"] != "yes", "malignant")
    adata.obs["label"] = terms if shared_terms else obs["author_label"]
    return adata


def without_tiny_types(adata: ad.AnnData) -> ad.AnnData:
    """The cells of types that are large enough to score."""
    return adata[adata.obs["label"].map(adata.obs["label"].value_counts()) >= FEWEST_CELLS].copy()


def comparable(query: ad.AnnData, reference: ad.AnnData) -> ad.AnnData:
    """The cells of types that the reference has, and that are large enough to score."""
    return without_tiny_types(query[query.obs["label"].isin(reference.obs["label"])])


def splits(task: str) -> Iterator[Split]:
    """Five folds of cells, three of donors, or one study against another."""
    if task in ACROSS:
        reference, query = (read(name, shared_terms=True) for name in task.split(">"))
        yield Split(task, reference, comparable(query, reference))
        return
    adata = without_tiny_types(read(task))
    if task in BY_DONOR:
        folds = GroupKFold(3).split(adata.obs, groups=adata.obs["donor"])
    else:
        folds = StratifiedKFold(5, shuffle=True, random_state=0).split(adata.obs, adata.obs["label"])
    for fold, (train, test) in enumerate(folds):
        yield Split(f"{task}_{fold}", adata[train].copy(), adata[test].copy())


def macro_f1(obs: pd.DataFrame, column: str = "census_cell_type") -> float:
    """The mean F1 of the true types in an annotated `obs`."""
    truth = obs["label"].to_numpy(str)
    return f1_score(truth, obs[column].to_numpy(str), labels=np.unique(truth), average="macro")


def calibration_error(right: np.ndarray, confidence: np.ndarray, bins: int = 10) -> float:
    """The expected calibration error over equal ranges of confidence."""
    gaps = np.bincount((confidence * bins).astype(int).clip(max=bins - 1), right - confidence)
    return np.abs(gaps).sum() / len(right)
