"""How well `cancer=True` finds tumours, and how seldom it raises a false alarm.

    python benchmarks/malignancy.py [tumours] [healthy] [degraded] [simulated] [confounders] [speed]

Each section prints a Markdown table.
"""

import argparse
import itertools
import logging
import time

import altered_cells as alter
import anndata as ad
import numpy as np
import pandas as pd
from real_data import read
from sklearn.metrics import f1_score

import census_sc as cs
from census_sc._data import ontology

TUMOURS = {
    "pancreas_peng2019": "pancreas",
    "pancreas_moncada_pdacA": "pancreas",
    "breast_wu_cid4465": "breast",
    "colon_scmetalink": "colon",
}
HEALTHY = (
    "breast_scdeconr",
    "colon_li_normal_mucosa",
    "pancreas_baron2016_h2h4",
    "pancreas_segerstolpe2016",
    "pbmc3k",
    "intestine_kong2023",
    "mouse_pancreas_baron2016",
    "mouse_kidney_tm_facs",
)
WHOLE_TRANSCRIPTOME = ("pancreas_moncada_pdacA", "breast_wu_cid4465")
SEEDS = range(5)


def called(adata: ad.AnnData, **options: object) -> pd.DataFrame:
    """The annotated `obs`, as text."""
    bare = ad.AnnData(adata.X, obs=adata.obs.copy(), var=adata.var)
    cs.tl.annotate(bare, cancer=True, **options)
    return bare.obs.astype(str)


def figures(obs: pd.DataFrame) -> dict[str, float]:
    """F1 of "malignant", and the shares of the other cells that are called malignant or left uncertain."""
    truth, calls = obs["malignant"] == "yes", obs["census_malignant"]
    found = {"F1": f1_score(truth, calls == "malignant")} if truth.any() else {}
    return found | {
        "false alarms": (calls[~truth] == "malignant").mean(),
        "uncertain": (calls[~truth] == "uncertain").mean(),
    }


def right_origin(obs: pd.DataFrame) -> float:
    """The share of the tumour cells found whose origin fits the diagnosis."""
    found = obs[(obs["malignant"] == "yes") & (obs["census_malignant"] == "malignant")]
    pairs = zip(found["census_cell_of_origin_ontology_term_id"], found["accepted_terms"], strict=True)
    return np.mean([not ontology.ancestors(term).isdisjoint(accepted.split("|")) for term, accepted in pairs] or [0])


def tumours() -> pd.DataFrame:
    """Real tumours at the default seed, the lowest F1 of five seeds, and the share of right origins."""
    rows = {}
    for name, organ in TUMOURS.items():
        adata = read(name)
        runs = [called(adata, organ=organ, rng=seed) for seed in SEEDS]
        rows[name] = figures(runs[0]) | {
            "lowest F1": min(figures(run)["F1"] for run in runs),
            "origin, organ given": right_origin(runs[0]),
            "no organ": right_origin(called(adata)),
            "primary unknown": right_origin(called(adata, organ=organ, primary="unknown")),
        }
    return pd.DataFrame(rows).T


def healthy() -> pd.DataFrame:
    """Cancer-free data with no organ given: the worst of five seeds."""
    sets = {name: read(name) for name in HEALTHY}
    human = [alter.by_symbol(adata) for name, adata in sets.items() if not name.startswith("mouse")]
    sets["the six human sets, pooled without a key"] = ad.concat(human, join="outer", index_unique="-")
    runs = {name: pd.DataFrame(figures(called(adata, rng=seed)) for seed in SEEDS) for name, adata in sets.items()}
    return pd.DataFrame({name: run.max() for name, run in runs.items()}).T


def degraded() -> pd.DataFrame:
    """Two tumours with fewer counts, fewer genes, or another share of tumour cells. Each seed draws its own genes."""
    runs = []
    for name, seed in itertools.product(WHOLE_TRANSCRIPTOME, SEEDS):
        adata = read(name)
        cases = {f"{share:.0%} of counts": alter.thinned(adata, share) for share in (0.25, 0.1)}
        cases |= {f"{share:.0%} of genes": alter.narrowed(adata, share, seed) for share in (0.25, 0.1, 0.03)}
        cases |= {f"{share:.0%} tumour": alter.mixed(adata, share) for share in (0.01, 0.5, 0.95)}
        cases["tumour alone"] = adata[adata.obs["malignant"] == "yes"]
        runs += [figures(called(cells, rng=seed)) | {"case": f"{name}, {case}"} for case, cells in cases.items()]
    summary = {"F1": ["mean", "min"], "false alarms": ["mean", "max"], "uncertain": ["mean"]}
    return pd.DataFrame(runs).groupby("case", sort=False).agg(summary)


def normal_cells(name: str, pattern: str) -> tuple[ad.AnnData, np.ndarray]:
    """The normal cells of a data set, and a random half of those whose label fits the pattern."""
    adata = read(name)
    adata = adata[adata.obs["malignant"] == "no"].copy()
    return adata, adata.obs["label"].str.contains(pattern).to_numpy(bool) & (
        np.random.default_rng(0).random(adata.n_obs) < 0.5
    )


def simulated() -> pd.DataFrame:
    """Half of the cells of one normal type are given a karyotype, and differ from the other half in nothing else."""
    hosts = {
        "fibroblasts": ("breast_wu_cid4465", "CAFs"),
        "perivascular cells": ("breast_wu_cid4465", "PVL"),
        "ducts": ("pancreas_moncada_pdacA", "Ductal"),
        "airway basal cells": ("trachea_goldfarbmuren2020", "basal"),
    }
    rows = {}
    for host, source in hosts.items():
        adata, cells = normal_cells(*source)
        for name, karyotype in alter.KARYOTYPES.items():
            rows[f"{host}, {name}"] = figures(called(alter.aneuploid(adata, cells, karyotype)))
    return pd.DataFrame(rows).T


def confounders() -> pd.DataFrame:
    """Half of the normal epithelium is changed in ways that are not cancer. Figures are for the changed cells."""
    rows = {}
    for name, pattern in (("pancreas_moncada_pdacA", "Ductal"), ("intestine_kong2023", "Enterocytes|Stem|Goblet")):
        adata, cells = normal_cells(name, pattern)
        cases = {
            "proliferation": alter.with_programme(adata, cells, alter.CELL_CYCLE),
            "inflammation": alter.with_programme(adata, cells, alter.INFLAMMATION),
            "10% of counts": alter.thinned(adata, 0.1, cells),
            "30% ambient RNA": alter.with_ambient(adata, ~cells, 0.3),
        }
        rows |= {f"{name}, {case}": figures(called(changed)[cells]) for case, changed in cases.items()}
    for name in WHOLE_TRANSCRIPTOME:
        adata = read(name)
        for share in (0.1, 0.2, 0.3):
            soiled = alter.with_ambient(adata, (adata.obs["malignant"] == "yes").to_numpy(), share)
            obs = called(soiled)
            rows[f"{name}, {share:.0%} tumour RNA in all normal cells"] = figures(obs[obs["malignant"] == "no"])
    return pd.DataFrame(rows).T


def speed() -> pd.DataFrame:
    """CPU seconds on one thread for 100,000 cells drawn from a tumour."""
    adata, rng = read("breast_wu_cid4465"), np.random.default_rng(0)
    called(adata)  # compiles the kernels
    cells = alter.thinned(ad.AnnData(adata.X[rng.integers(adata.n_obs, size=100_000)], var=adata.var), 0.7)

    def seconds(**options: object) -> float:
        start = time.process_time()
        cs.tl.annotate(cells, organ="breast", n_jobs=1, **options)
        return time.process_time() - start

    rows = {}
    for n_samples in (1, 10, 50):
        cells.obs["sample"] = np.arange(cells.n_obs) * n_samples // cells.n_obs
        plain, cancer = (seconds(cancer=on, sample_key="sample") for on in (False, True))
        rows[f"{n_samples} samples"] = {"annotate": plain, "with cancer": cancer, "ratio": cancer / plain}
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    logging.getLogger("census_sc").setLevel(logging.ERROR)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*")
    sections = {section.__name__: section for section in (tumours, healthy, degraded, simulated, confounders, speed)}
    for name in parser.parse_args().sections or sections:
        print(f"\n{name}: {sections[name].__doc__}\n\n{sections[name]().to_markdown(floatfmt='.3f')}", flush=True)
