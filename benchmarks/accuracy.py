"""How well trained models label, how honest their confidence is, and what stabilising adds.

    python benchmarks/accuracy.py [ablation] [calibration] [novelty] [depth] [genes] [cells] [umap]

Each section prints a Markdown table. Models are trained once and kept in --cache; empty it after a change to training.
"""

import argparse
import logging
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from altered_cells import narrowed, thinned
from real_data import ACROSS, WITHIN, Split, calibration_error, macro_f1, splits
from sklearn.metrics import f1_score, roc_auc_score

import census_sc as cs

DEEP_AND_WHOLE = ("pancreas_moncada_pdacA", "breast_wu_cid4465", "pbmc3k", "pbmc_zheng2017_sorted")
COLUMNS = ["label", "census_cell_type", "census_confidence"]
WELL_SEPARATED = 0.95  # the held-out F1 of a type that counts as such

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("sections", nargs="*")
parser.add_argument("--cache", type=Path, default=Path("build/models"))


@cache
def trained(task: str) -> list[tuple[Split, cs.Model]]:
    """The task's splits, each with its default model."""
    return [(split, split.model(parser.parse_args().cache)) for split in splits(task)]


def labelled(task: str, change: Callable[[ad.AnnData], ad.AnnData] = lambda x: x, **options: object) -> pd.DataFrame:
    """The annotated `obs` of all the task's test cells."""
    results = (cs.tl.annotate(change(split.query), model, copy=True, **options) for split, model in trained(task))
    return pd.concat([result.obs[COLUMNS] for result in results])


def ablation() -> pd.DataFrame:
    """Macro-F1 with and without stabilising."""
    variants = {"unstabilised": "none", "default": None}
    return table(WITHIN + ACROSS, variants, lambda task, name: macro_f1(labelled(task, stabilize=variants[name])))


def calibration() -> pd.DataFrame:
    """Accuracy, mean confidence, and the expected calibration error over ten equal ranges of confidence."""
    rows = {}
    for task in WITHIN + ACROSS:
        obs = labelled(task)
        right, confidence = obs["label"].astype(str) == obs["census_cell_type"].astype(str), obs["census_confidence"]
        error = calibration_error(right.to_numpy(), confidence.to_numpy())
        rows[task] = {"accuracy": right.mean(), "confidence": confidence.mean(), "ECE": error}
    result = pd.DataFrame(rows).T
    means = {"mean within": result.loc[list(WITHIN)].mean(), "mean across": result.loc[list(ACROSS)].mean()}
    return pd.concat([result, pd.DataFrame(means).T])


def novelty() -> pd.DataFrame:
    """AUROC of novelty for each well-separated type, left out of training in turn."""
    rows = []
    for task in WITHIN:
        obs, split = labelled(task)[["label", "census_cell_type"]].astype(str), trained(task)[0][0]
        names = np.unique(obs["label"])
        for name in names[f1_score(*obs.T.to_numpy(), labels=names, average=None) >= WELL_SEPARATED]:
            model = cs.tl.train(split.reference, "label", exclude=name, recipe=cs.Recipe(max_cells_per_type=200))
            found = cs.tl.annotate(split.query, model, copy=True).obs
            rows.append((task, roc_auc_score(found["label"] == name, found["census_novelty"])))
    areas = pd.DataFrame(rows, columns=["task", "AUROC"])
    return (
        pd.concat([areas, areas.assign(task="all")]).groupby("task", sort=False)["AUROC"].agg(["size", "mean", "min"])
    )


def degraded(keep: Callable[[ad.AnnData, float], ad.AnnData]) -> pd.DataFrame:
    """Macro-F1 by the share of the query that `keep` leaves."""
    shares = (1, 0.5, 0.25, 0.1, 0.05)
    return table(DEEP_AND_WHOLE, shares, lambda task, share: macro_f1(labelled(task, lambda q: keep(q, share))))


def depth() -> pd.DataFrame:
    """Macro-F1 by the share of the query's counts that is kept."""
    return degraded(thinned)


def genes() -> pd.DataFrame:
    """Macro-F1 by the share of the query's genes that is kept, at random."""
    return degraded(narrowed)


def cells() -> pd.DataFrame:
    """Macro-F1 on the first fold, by the most training cells of each type."""

    def score(task: str, most: int) -> float:
        split = trained(task)[0][0]
        model = cs.tl.train(split.reference, "label", recipe=cs.Recipe(max_cells_per_type=most))
        return macro_f1(cs.tl.annotate(split.query, model, copy=True).obs)

    return table(DEEP_AND_WHOLE, (5, 10, 20, 50, 100, 500), score)


def umap() -> pd.DataFrame:
    """Macro-F1 of contour stabilising on the first fold, by UMAP's neighbours and minimum distance."""

    def score(task: str, setting: tuple[int, float]) -> float:
        split, model = trained(task)[0]
        query = cs.pp.embed(split.query, n_neighbors=setting[0], min_dist=setting[1], copy=True)
        return macro_f1(cs.tl.annotate(query, model, stabilize="contour", copy=True).obs)

    return table(DEEP_AND_WHOLE, ((5, 0.3), (15, 0.3), (30, 0.3), (30, 0.01), (30, 0.8)), score)


def table(tasks: Iterable[str], settings: Iterable[object], score: Callable[..., float]) -> pd.DataFrame:
    """Tasks by settings, with the mean below."""
    scores = pd.DataFrame({str(setting): {task: score(task, setting) for task in tasks} for setting in settings})
    return pd.concat([scores, scores.mean().to_frame("mean").T])


if __name__ == "__main__":
    logging.getLogger("census_sc").setLevel(logging.ERROR)
    sections = {section.__name__: section for section in (ablation, calibration, novelty, depth, genes, cells, umap)}
    for name in parser.parse_args().sections or sections:
        print(f"\n{name}: {sections[name].__doc__}\n\n{sections[name]().to_markdown(floatfmt='.3f')}", flush=True)
