"""How well `cancer=True` finds tumours, and how seldom it is sure and wrong.

    python benchmarks/malignancy.py [tumours] [calibration] [healthy] [degraded] [rare] [blood] [simulated]

Each section prints a Markdown table.
"""

import argparse
import logging
from functools import cache, partial

import altered_cells as alter
import anndata as ad
import numpy as np
import pandas as pd
import scanpy as sc
from real_data import read
from sklearn.metrics import f1_score

import census_sc as cs

TUMOURS = {
    "pancreas_peng2019": "pancreas",
    "pancreas_moncada_pdacA": "pancreas",
    "breast_wu_cid4465": "breast",
    "breast_gao2021": "breast",
    "ovary_qian2020": "ovary",
    "glioblastoma_neftel2019": None,
    "lymphoma_nuclei_10x": "lymph node",
    "colon_scmetalink": "colon",
    "colon_pelka2021": "colon",
    "xenium_breast": "breast",
    "cosmx_lung": "lung",
}
HEALTHY = {
    "breast_scdeconr": "breast",
    "colon_li_normal_mucosa": "colon",
    "pancreas_baron2016_h2h4": "pancreas",
    "pancreas_segerstolpe2016": "pancreas",
    "pancreas_cells_and_nuclei": "pancreas",
    "lung_travaglini2020": "lung",
    "heart_nuclei_kanemaru2023": "heart",
    "pbmc3k": "blood",
    "pbmc_kang2018": "blood",
    "mouse_organs_tm_facs": None,
}
WHOLE_TRANSCRIPTOME = ("pancreas_moncada_pdacA", "breast_wu_cid4465", "ovary_qian2020")
DRAWS = range(12)


def called(adata: ad.AnnData, organ: str | None = None, sample_key: str = "sample") -> pd.DataFrame:
    """The annotated `obs` of the cells whose status is known."""
    bare = ad.AnnData(adata.X, obs=adata.obs.copy(), var=adata.var)
    cs.tl.annotate(bare, cancer=True, organ=organ, sample_key=sample_key if sample_key in bare.obs else None)
    return bare.obs[bare.obs["malignant"] != "unknown"]


@cache
def as_published(name: str) -> pd.DataFrame:
    """One of `TUMOURS` or `HEALTHY`, unchanged."""
    return called(read(name), (TUMOURS | HEALTHY)[name])


def figures(obs: pd.DataFrame) -> dict[str, float]:
    """F1 of "malignant", the two sure wrong calls, and the share of normal cells left uncertain."""
    truth, calls = obs["malignant"] == "yes", obs["census_malignant"].astype(str)
    return {
        "F1": f1_score(truth, calls == "malignant") if truth.any() else np.nan,
        "tumour called normal": (calls[truth] == "normal").mean(),
        "normal called malignant": (calls[~truth] == "malignant").mean(),
        "normal left uncertain": (calls[~truth] == "uncertain").mean(),
    }


def tumours() -> pd.DataFrame:
    """Real tumours at default settings."""
    return pd.DataFrame({name: figures(as_published(name)) for name in TUMOURS}).T


def calibration() -> pd.DataFrame:
    """The share of cells that are malignant, by their score. Each tumour and healthy set weighs the same."""
    obs = pd.concat(as_published(name).assign(weight=1 / len(as_published(name))) for name in TUMOURS | HEALTHY)
    scores = obs["census_malignant_score"]
    parts = pd.DataFrame({"mean score": scores, "malignant": obs["malignant"] == "yes", "share of cells": 1.0})
    sums = parts.mul(obs["weight"], axis=0).groupby(np.digitize(scores, [0.02, 0.2, 0.8, 0.98])).sum()
    shares = sums.pop("share of cells")
    return sums.div(shares, axis=0).assign(share=shares / shares.sum())


def healthy() -> pd.DataFrame:
    """Cancer-free data."""
    return pd.DataFrame({name: figures(as_published(name)) for name in HEALTHY}).T.dropna(axis=1)


def _variable(adata: ad.AnnData, n_genes: int) -> ad.AnnData:
    logged = ad.AnnData(sc.pp.log1p(sc.pp.normalize_total(adata, target_sum=1e4, inplace=False)["X"]))
    return adata[:, sc.pp.highly_variable_genes(logged, n_top_genes=n_genes, inplace=False)["highly_variable"].array]


def degraded() -> pd.DataFrame:
    """Three tumours with fewer counts or genes, or ambient RNA: the mean F1, and the worst of each wrong call."""
    runs = []
    for name in WHOLE_TRANSCRIPTOME:
        adata = read(name)
        is_tumour = (adata.obs["malignant"] == "yes").to_numpy()
        cases = [("10% of counts", alter.thinned(adata, 0.1)), ("1% tumour cells", alter.mixed(adata, 0.01))]
        cases += [("tumour alone", adata[is_tumour]), ("20% tumour RNA", alter.with_ambient(adata, is_tumour, 0.2))]
        cases += [(f"{s:.0%} of genes", alter.narrowed(adata, s, seed)) for s in (0.25, 0.1, 0.03) for seed in DRAWS]
        cases += [(f"{n_genes} variable genes", _variable(adata, n_genes)) for n_genes in (2000, 500)]
        runs += [figures(called(cells, TUMOURS[name])) | {"case": case} for case, cells in cases]
    flat = read("pancreas_peng2019")  # its genes are too few to show its gains and losses
    for share in (0.2, 0.3):
        soaked = alter.with_ambient(flat, (flat.obs["malignant"] == "yes").to_numpy(), share)
        runs.append(figures(called(soaked, "pancreas")) | {"case": f"{share:.0%} tumour RNA, Peng 2019"})
    table = pd.DataFrame(runs).groupby("case", sort=False)
    return table.max().assign(F1=table["F1"].mean())


def rare() -> pd.DataFrame:
    """Twenty small samples from each of three tumours, in which two cells differ from all the others."""
    rng, rows = np.random.default_rng(0), {}
    for sizes in ((2, 250), (2, 40), (40, 2), (2, 8), (8, 2)):
        runs = []
        for name in WHOLE_TRANSCRIPTOME:
            adata = read(name)
            pools = [np.flatnonzero(adata.obs["malignant"] == status) for status in ("yes", "no")]
            draws = [np.concatenate([*map(partial(rng.choice, replace=False), pools, sizes)]) for _ in range(20)]
            runs += [called(adata[own].copy(), TUMOURS[name], "") for own in draws]
        rows["{} tumour and {} normal cells".format(*sizes)] = figures(
            pd.concat(obs[["malignant", "census_malignant"]] for obs in runs)
        )
    return pd.DataFrame(rows).T


def blood() -> pd.DataFrame:
    """The calls on each donor's leukaemic cells or healthy marrow, and on the kappa cells of a MALT lymphoma."""
    marrow = called(read("aml_vangalen"), "bone marrow", "donor")
    marrow = marrow[(marrow["malignant"] == "yes") | marrow["donor"].astype(str).str.startswith("BM")]
    table = pd.crosstab(marrow["donor"].astype(str), marrow["census_malignant"], normalize="index")
    lymphoma = cs.tl.annotate(read("lymphoma_malt_10x"), cancer=True, copy=True).obs
    table.loc["MALT"] = lymphoma["census_malignant"][lymphoma["light_chain"] == "kappa"].value_counts(normalize=True)
    return table


def simulated() -> pd.DataFrame:
    """Half of the cells of one normal type are given a karyotype, and differ from the other half in nothing else."""
    rows = {}
    for name, pattern in (("breast_wu_cid4465", "CAFs"), ("pancreas_moncada_pdacA", "Ductal")):
        adata = read(name)
        adata = adata[adata.obs["malignant"] == "no"].copy()
        cells = adata.obs["label"].str.contains(pattern).to_numpy(bool) & (np.arange(adata.n_obs) % 2 == 0)
        for changes, karyotype in alter.KARYOTYPES.items():
            rows[f"{pattern}, {changes}"] = figures(called(alter.aneuploid(adata, cells, karyotype)))
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    logging.getLogger("census_sc").setLevel(logging.ERROR)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*")
    sections = {one.__name__: one for one in (tumours, calibration, healthy, degraded, rare, blood, simulated)}
    for name in parser.parse_args().sections or sections:
        print(f"\n{name}: {sections[name].__doc__}\n\n{sections[name]().to_markdown(floatfmt='.3f')}", flush=True)
