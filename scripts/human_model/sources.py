"""The reference files as one table of linear profiles over one set of genes."""

import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.sparse import csr_array

from census_sc._data import genes as gene_names

REAL_CELLS = {
    "Kong": "intestine_kong2023",
    "Zheng": "pbmc_zheng2017_sorted",
    "Goldfarbmuren": "trachea_goldfarbmuren2020",
}
# Files with the columns `cell_type` and `study`, and for each study that is used its data set's name here.
BY_STUDY = {
    "hpa_cell_types": {"Human Protein Atlas": "HPA"},
    "hpa_sorted_blood": {"Uhlen 2019": "HPA_blood"},
    "sorted_immune_bulk": {"ImmuCellAI 2.0": "ImmuCellAI"},
    "marrow_zhang2024": {"Zhang 2024 (CITE-seq)": "Zhang"},
    "human_brain": {"Allen_Human_LGN_level2": "FUMA_LGN", "DroNc_Human_Hippocampus": "FUMA_DroNc"},
    "mouse_brain_and_gut": {"Zeisel 2018": "Mouse_Zeisel", "Haber 2017": "Mouse_Haber"},
    "mouse_cell_atlas": {"Han 2018": "MCA"},
}
# The normal cells of two tumour studies: each file's data set, and its column of labels.
BESIDE_TUMOURS = {"pseudobulk_kidney": ("Li", "state"), "pseudobulk_ovary": ("Hippen", "author_label")}
# These studies averaged logarithms, and the tables then scaled the averages by a factor that they do not state.
MEANS_OF_LOGS = ("Brain_AllenBrainAtlas", "Brain_Darmanis", "Colon_HCA", "Liver_HCA", "Skin_HCA")
TOP_GENES, TOP_SHARE = 50, 0.28  # what the highest genes hold of a typical linear profile

ANTIGEN_RECEPTORS = ("IGKC", "IGHM", "IGHD", "IGHA1", "IGHG1", "TRAC", "TRBC1", "TRBC2", "TRDC", "TRGC1", "TRGC2")
# Genes that tell more of the protocol, the dissociation or the donor's sex than of the type.
NUISANCE = re.compile(
    r"(RP[SL]\d+[ALXY]?\d?|RPLP\d|RPSA|MT-.*|MTRNR.*|MT[12][A-X]|HSP(A1[AB]|A6|A8|B1|D1|E1|H1|90A[AB]1)|DNAJ[AB]1"
    r"|FOS|FOSB|JUN[BD]?|EGR1|ATF3|IER[23]|DUSP1|ZFP36|PPP1R15A|BAG3|UB[BC]|SOCS3|NFKBIA|DDX3Y|EIF1AY|KDM5D|UTY|USP9Y"
    r"|H[1-4][-ABC].*|NBPF\d+|NPIP.*|EEF1G|GABARAP|NME2|EIF4A1|HLA-DRB5|HLA-DQA2|HBG[12])$"
)


@dataclass(frozen=True, eq=False)
class Sources:
    """Average profiles, each named "data set|label"."""

    names: list[str]
    genes: pd.Index
    values: np.ndarray
    """Profiles by genes, linear and in each source's own units; NaN where the study did not measure the gene."""
    cells: Mapping[str, csr_array]
    """The counts behind those profiles that come with real cells."""


def _read(path: Path) -> ad.AnnData:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # some files repeat gene names
        return ad.read_h5ad(path)


def _dense(matrix: object) -> np.ndarray:
    return csr_array(matrix).toarray()


def _adder(names: pd.Index, genes: pd.Index) -> csr_array:
    """The matrix that adds up the columns of each gene."""
    target = gene_names.identify(names).match(genes.tolist(), "human")
    columns = np.flatnonzero(target >= 0)
    return csr_array((np.ones(len(columns), np.float32), (columns, target[columns])), shape=(len(names), len(genes)))


def undo_logs(means: np.ndarray) -> np.ndarray:
    """Linear profiles from one study's scaled means of log(1 + x): the scale is the one that gives the usual skew."""
    relative = means.astype(float) / np.median(means.max(axis=1))

    def excess(top: float) -> float:
        linear = np.sort(np.expm1(relative * top), axis=1)
        return np.median(linear[:, -TOP_GENES:].sum(axis=1) / linear.sum(axis=1)) - TOP_SHARE

    # A mean of logs over cells that differ can overshoot, so no gene may exceed the usual highest more than 30-fold.
    top = brentq(excess, 0.01, 20)
    return np.expm1(np.minimum(relative * top, top + np.log(30)))


def _published_profiles(folder: Path, genes: pd.Index) -> Iterator[pd.DataFrame]:
    for file in (
        "nanostring_adult",
        "nanostring_fetal",
        "northstar",
        "tabula_sapiens_v1_basis",
        "human_cell_landscape",
    ):
        table = _read(folder / "profiles" / f"{file}.h5ad")
        values, adder = _dense(table.X), _adder(table.var_names, genes)
        measured = _dense(table.layers["measured"]) if "measured" in table.layers else np.ones_like(values)
        if file == "tabula_sapiens_v1_basis":
            table.obs["dataset"], values = "TabulaSapiens", np.maximum(values - 1, 0)  # it writes 1 for zero
        datasets = ("HCL_" if file == "human_cell_landscape" else "") + table.obs["dataset"].astype(str).str.strip()
        for dataset, rows in datasets.groupby(datasets).indices.items():
            linear = undo_logs(values[rows]) if dataset in MEANS_OF_LOGS else values[rows]
            # Some tables fill in zeros for the genes that a merged study lacked.
            known = (measured[rows] @ adder > 0) & ((linear @ adder).any(axis=0) | (not dataset.startswith("HCL")))
            names = dataset + "|" + table.obs["author_label"].iloc[rows].astype(str).str.split().str.join(" ")
            yield pd.DataFrame(np.where(known, linear @ adder, np.nan), index=names)


def _linear(values: np.ndarray, dataset: str) -> np.ndarray:
    """One study's table on a linear scale."""
    if dataset == "HPA_blood":  # the atlas divided each gene by the root of its standard deviation
        return values * (values.std(axis=0) + 1)
    if dataset == "Zhang":  # it states no base; its highest values suggest 2, but that labelled marrow no better
        return np.expm1(values)
    return undo_logs(values) if dataset.startswith(("FUMA", "Mouse")) else values


def _further_profiles(folder: Path, genes: pd.Index) -> Iterator[pd.DataFrame]:
    for file, datasets in BY_STUDY.items():
        table = _read(folder / "profiles" / f"{file}.h5ad")
        values, adder = _dense(table.X), _adder(table.var_names, genes)
        measured = _dense(table.layers["measured"]) if "measured" in table.layers else np.ones_like(values)
        for study, dataset in datasets.items():
            own = table.obs[rows := (table.obs["study"] == study).to_numpy()].astype(str)
            names = (f"{dataset}_" + own["tissue"] if dataset == "MCA" else dataset) + "|" + own["cell_type"]
            known = measured[rows] @ adder > 0
            yield pd.DataFrame(np.where(known, _linear(values[rows], dataset) @ adder, np.nan), index=names)
    for file, (dataset, column) in BESIDE_TUMOURS.items():
        table = _read(folder / "cancer" / f"{file}.h5ad")
        table, adder = table[table.obs["malignant"] == "no"], _adder(table.var_names, genes)
        values = np.where(adder.sum(axis=0) > 0, _dense(table.X) @ adder, np.nan)
        yield pd.DataFrame(values, index=f"{dataset}|" + table.obs[column].astype(str))


def _labelled_cells(path: Path, dataset: str, genes: pd.Index) -> tuple[dict[str, csr_array], np.ndarray]:
    """The cells of each label, and which genes the file has."""
    cells = _read(path)
    adder = _adder(cells.var_names, genes)
    values = csr_array(cells.X, dtype=np.float32) @ adder
    rows = cells.obs.groupby("author_label", observed=True).indices
    return {f"{dataset}|{label}": values[own] for label, own in rows.items()}, adder.sum(axis=0) > 0


def _averages(cells: Mapping[str, csr_array], measured: np.ndarray) -> pd.DataFrame:
    means = [(1 / counts.sum(axis=1)) @ counts for counts in cells.values()]
    return pd.DataFrame(np.where(measured, means, np.nan), index=list(cells))


def read_sources(folder: Path, *, extra: bool = False) -> Sources:
    """The atlases of normal human cells. `extra` adds mouse, sorted and pooled profiles, and those from tumours."""
    positions = gene_names.positions()
    wanted = {*positions.index[positions["protein_coding"]], *ANTIGEN_RECEPTORS}
    genes = pd.Index(sorted(gene for gene in wanted if not NUISANCE.match(gene)))
    tables, cells = list(_published_profiles(folder, genes)), {}
    if extra:
        tables += _further_profiles(folder, genes)
    for dataset, file in (REAL_CELLS | ({"TS_lung": "lung_tabula_sapiens"} if extra else {})).items():
        labelled, measured = _labelled_cells(folder / "cells" / f"{file}.h5ad", dataset, genes)
        tables.append(_averages(labelled, measured))
        cells |= labelled
    # These cells hold log2 values of under half of the genes, so only their averages are of use.
    logs, measured = _labelled_cells(folder / "cells" / "headneck_puram_chetah.h5ad", "Puram", genes)
    tables.append(_averages({name: (values * np.log(2)).expm1() for name, values in logs.items()}, measured))
    table = pd.concat(tables)
    return Sources(table.index.tolist(), genes, table.to_numpy(np.float32), cells)
