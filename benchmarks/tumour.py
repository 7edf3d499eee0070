"""The figures of docs/tumour.md: cancer type, origin, arms and clones on real tumours, and simulated clones.

python benchmarks/tumour.py [types] [arms] [clones]
"""

import logging
import sys
import warnings

import anndata as ad
import numpy as np
import pandas as pd
from real_data import DATA
from scipy.sparse import csr_array
from sklearn.metrics import adjusted_rand_score

import census_sc as cs
from census_sc._data import genes, ontology
from census_sc._steps.copy_number.profiles import genome_blocks

COLON, LYMPHOMA = "COAD READ", "DLBC CLL MCL BL"
DIAGNOSES = {
    **dict.fromkeys(("pancreas_peng2019", "pancreas_moncada_pdacA"), "PAAD"),
    **dict.fromkeys(("breast_gao2021", "breast_xenograft_sa501"), "BRCA"),
    **dict.fromkeys(("colon_scmetalink", "colon_pelka2021", "colon_bian2018_crc04", "colon_bian2018_crc11"), COLON),
    "ovary_qian2020": "OV",
    "glioblastoma_neftel2019": "GBM LGG",
    "lymphoma_nuclei_10x": LYMPHOMA,
    "aml_vangalen": "LAML",
    "pseudobulk_lung_xing2021": "LUAD",
}
WITH_DNA = ("colon_bian2018_crc04", "colon_bian2018_crc11", "breast_xenograft_sa501")
WITH_CLONES = {"pancreas_moncada_pdacA": "author_label", "glioblastoma_neftel2019": "clone"}
DRAWN_CELLS, DRAWN_DEPTH, LEAST_ARM_GENES = 60, 6000, 50


def called(name: str) -> ad.AnnData:
    """Annotated with no organ, each patient as a sample. Cells are drawn from the tumours that are only profiles."""
    adata = ad.read_h5ad(next(DATA.rglob(f"{name}.h5ad")))
    if name.startswith("pseudobulk"):
        adata.obs["sample"], adata.obs["accepted_terms"] = adata.obs_names, "CL:0002063|CL:0000158"
        adata = adata[np.repeat(np.flatnonzero(adata.obs["malignant"] == "yes"), DRAWN_CELLS)]
        rates = np.nan_to_num(csr_array(adata.X).toarray())
        counts = np.random.default_rng(0).poisson(DRAWN_DEPTH * rates / rates.sum(axis=1, keepdims=True))
        adata = ad.AnnData(csr_array(counts, dtype=np.float32), adata.obs.reset_index(drop=True).rename(str), adata.var)
    adata.obs["sample"] = adata.obs.get("donor" if name.startswith("aml") else "sample", "all")
    cs.tl.annotate(adata, cancer=True, sample_key="sample")
    return adata


def types() -> None:
    """For each tumour in which malignant cells were found: whether type and origin are right, and how sure."""
    rows = []
    for name, codes in DIAGNOSES.items():
        adata = called(name)
        obs, ranked = adata.obs[adata.obs["malignant"] == "yes"], cs.get.cancer_types(adata)
        for sample, own in obs.groupby("sample", observed=True):
            row, candidates = {"set": name, "found": False}, ranked[ranked["sample"] == sample]
            if len(own := own[own["census_malignant"] == "malignant"]):
                families = candidates.groupby("family")["probability"].sum()
                right = candidates[candidates["code"].isin(codes.split())]
                pairs = own[["census_cell_of_origin_ontology_term_id", "accepted_terms"]].to_numpy()
                row |= {"found": True, "first": candidates["code"].iloc[0] in codes.split(), "sure": families.max()}
                row["family"] = families.idxmax() in right["family"].tolist()
                row["origin"] = np.mean([bool(ontology.ancestors(term) & set(ok.split("|"))) for term, ok in pairs])
            rows.append(row)
    table = pd.DataFrame(rows).set_index("set").astype(float)
    print(table.drop(columns="sure").groupby("set", sort=False).sum().assign(of=table.index.value_counts()).round(1))
    print(table.groupby(pd.cut(table["sure"], [0, 0.5, 0.9, 1.01]), observed=True)["family"].agg(["size", "sum"]))


def arms() -> None:
    """The clones' mean against the copy number from DNA, and the largest clone's calls."""
    blocks, places = genome_blocks(), genes.positions()
    first_genes = blocks.chromosome * 1e9 + blocks.start
    for name in WITH_DNA:
        adata = called(name)
        own = places.reindex(genes.identify(adata.var_names).symbols)
        position = pd.to_numeric(own["chromosome"].astype(str), errors="coerce").to_numpy() * 1e9 + own["start"]
        arm = np.array(blocks.arms)[blocks.arm[np.maximum(np.searchsorted(first_genes, position, "right") - 1, 0)]]
        dna = adata.var["dna_cn"].where(position.notna().to_numpy()).groupby(arm).agg(["mean", "count"])
        dna = np.log2(dna["mean"][dna["count"] >= LEAST_ARM_GENES])
        table = cs.get.arms(adata).dropna(subset="log2_ratio")
        found = table.eval("log2_ratio * n_cells").groupby(table["arm"]).sum() / table.groupby("arm")["n_cells"].sum()
        found, change = found.reindex(dna.index).fillna(0), dna - dna.median()
        print(f"{name}: {len(dna)} arms, r = {found.corr(dna):.3f}, slope {np.polyfit(dna, found, 1)[0]:.2f}")
        calls = table.drop_duplicates("arm").set_index("arm")["call"].reindex(dna.index, fill_value="unknown")
        print(pd.crosstab(calls, pd.cut(change, [-9, -0.25, 0.25, 9], labels=["loss", "neutral", "gain"])))


def clones() -> None:
    """The adjusted Rand index against the authors' clones, and against simulated ones."""
    for name, column in WITH_CLONES.items():
        obs = called(name).obs.astype(str)
        obs = obs[(obs["malignant"] == "yes") & (obs[column] != "")]
        agreement = adjusted_rand_score(obs[column], obs["census_clone"])
        n_found = len(set(obs["census_clone"].dropna()) - {"nan"})
        print(f"{name}: {agreement:.2f}, with {n_found} clones for {obs[column].nunique()}")
    for n_clones in range(1, 6):
        runs = [cs.datasets.simulate(600, n_clones=n_clones, rng=seed) for seed in range(5)]
        tables = [cs.tl.annotate(adata, cancer=True, copy=True).obs for adata in runs]
        tables = [obs.dropna(subset=["clone", "census_clone"]) for obs in tables]
        lowest = min(adjusted_rand_score(obs["clone"], obs["census_clone"].astype(str)) for obs in tables)
        print(f"{n_clones} simulated: found {[obs['census_clone'].nunique() for obs in tables]}, lowest {lowest:.2f}")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".* names are not unique")
    logging.getLogger("census_sc").setLevel(logging.ERROR)
    for part in sys.argv[1:] or ["types", "arms", "clones"]:
        {"types": types, "arms": arms, "clones": clones}[part]()
