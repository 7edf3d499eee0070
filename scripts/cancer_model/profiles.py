"""The reference files as one table of profiles, each with its study, its kind of cell and whether it is a cancer."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import anndata as ad
import numpy as np
import pandas as pd
from human_model.sources import undo_logs
from scipy.sparse import csr_array

from census_sc._core.copy_number.baseline import pooler
from census_sc._core.malignancy.kinds import LIGHT_CHAINS
from census_sc._data import genes

# These follow the protocol and the dissociation more than the number of their copies.
NUISANCE = r"RP[SL]\d+[ALXY]?\d?|RPLP\d|RPSA|MTRNR.*|MT[12][A-X]|HSP(A1[AB]|A6|B1)|DNAJB1|H[1-4][-ABC].*|NBPF\d+|NPIP.*"
MHC = (6, 25_000_000, 34_000_000)  # switched on and off as one stretch
MEANS_OF_LOGS = ("Brain_AllenBrainAtlas", "Brain_Darmanis", "Colon_HCA", "Liver_HCA", "Skin_HCA")
LEAST_CELLS, MOUSE_PROFILES = 14, 60
CANCER_LINE = "carcinoma|blastoma|melanoma|sarcoma|histiocytoma|germ cell tumor|leukemia|lymphoma|myeloma"

# A model-labelled reading of the sources' labels. The first pattern that fits decides; "" has no one kind.
KINDS = {
    "": r"unknown|mt-hi|hbb|b t nk|cycling cells|antigen|undifferentiated cells|histiocytic|pigment"
    r"|^progenitor$|erthyroid|^stem cells$",
    "erythroid": r"erythr|megakaryo|platelet|^(mep|erp|mkp)\b",
    "lymphoid precursor": r"\b(pro|pre|precursor)[ -]b\b|^clp|(t-cell|lymphoblastic|precursor) leukemia",
    "myeloid precursor": r"cd34|hematopoietic|leukemia|^(hsc|l?mpp|multilin|preneu|cmop|mdp|bmcp|myeloid interm|mono-)",
    "plasma": r"plasma(?!cytoid)|myeloma|antibody",
    "B": r"\bb[ -]cell|(?<!type )\bb$|^follicular$|^gc$|lymphoma",
    "endothelial": r"endothel|endocard|^ve |\bec\b|lymphatic|vessel|venule|microvascular|^endo?$|lsec",
    "myeloid": r"macroph|monocyt|myeloid|dendritic|\b[cp]?dc\d?s?\b|\bmast|microglia|kupffer|hofbauer|langerhans"
    r"|neutrophil|granulocyt|basophil|^mgl?$|^micro |mono\b|^immneu",
    "T": r"\bt\b|\bnks?\b|natural killer|treg|\bilcs?\b|lymphoid|^cd[48]|^iel",
    "muscle": r"cardiomyo|skeletal m|satellite|muscs",
    "stromal": r"fibro|stroma|pericyte|perivascular|smooth muscle|^smc$|stellate|mesenchym|mesangial|adipocyte|wnt\d"
    r"|rspo3|leydig|myoid|peritubular|fat cells|sarcoma|^per(ic)?$|vlmc",
    "neural": r"neuron|^astro|oligo|opc|glia|muller|schwann|\brod\b|\bcone\b|bipolar|amacrine|horizontal|ganglion"
    r"|photorec|brush|sympatho|blastoma|neoplastic|^(chromaffin|l\d|vip|sst|pvalb|lamp5|asc|odc|in\d|gaba|glut|lgn)"
    r"|^(ex(\d|ca|dg|pfc)|da\d|nb|rgl|prog[bfm]|nprog|nsc)",
    "other": r"melano",
    "germ": r"sperm|germ cell|oocyte|sscs",
    "epithelial": r"epith|^epi |carcinoma|rcc|basal|cilia|club|goblet|secretory|ionocyte|pnec|^ati|duct|alveolar"
    r"|pneumocyte|enter[oi]|\bta\b|^stem|tuft|paneth|^[lm] cell|^hep|cholangio|acinar|keratino|trophobl|mesothel|gland"
    r"|tubul|^(alpha|beta|delta|gamma)\b|endocrine|krt8|pancreatic|adrenocort|parietal|mucus|ureteric|sertoli|granulosa",
}


class Profiles(NamedTuple):
    """`obs` has each profile's `study`, `label`, `kind` and `cancer`; it is `partial` if it has marker genes only."""

    obs: pd.DataFrame
    values: pd.DataFrame
    """Profiles by genes in genome order, linear; NaN where the study did not measure the gene."""

    def take(self, rows: pd.Series | np.ndarray) -> "Profiles":
        """Some of them, by a mask."""
        return Profiles(self.obs[np.asarray(rows)], self.values[np.asarray(rows)])


def kind_of(label: str) -> str:
    """The kind of cell that a source's label names, or ""."""
    plain = re.sub(r"[._\s]+", " ", label).strip().lower()
    return next((kind for kind, pattern in KINDS.items() if re.search(pattern, plain)), "")


def autosomal_genes() -> pd.Index:
    """The genes that may enter the model, in genome order."""
    places = genes.positions()
    number = pd.to_numeric(places["chromosome"].astype(str), errors="coerce")
    usable = number.notna() & ~((number == MHC[0]) & places["start"].between(*MHC[1:]))
    coding = places["protein_coding"] & ~places.index.str.fullmatch(NUISANCE)
    return places.index[usable & (coding | places.index.isin(LIGHT_CHAINS))]


def read(path: Path, wanted: pd.Index) -> tuple[pd.DataFrame, np.ndarray]:
    """A file's `obs`, and its rows by the `wanted` genes with NaN for what was not measured."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # some files repeat gene names
        table = ad.read_h5ad(path)
    values = csr_array(table.X, dtype=np.float32).toarray()
    measured = np.isfinite(values)
    if "measured" in table.layers:
        measured &= csr_array(table.layers["measured"]).toarray() > 0
    target = genes.identify(table.var_names).match(wanted.tolist(), "human")
    columns = np.flatnonzero(target >= 0)
    adder = csr_array((np.ones(len(columns), np.float32), (columns, target[columns])), (table.n_vars, len(wanted)))
    return table.obs.astype(str), np.where(measured @ adder > 0, np.nan_to_num(values) @ adder, np.nan)


def _part(study: object, labels: object, values: np.ndarray, *, cancer: object = False) -> Profiles:
    obs = pd.DataFrame({"study": study, "label": labels, "cancer": cancer}).reset_index(drop=True)
    return Profiles(obs, pd.DataFrame(values))


def _pooled_cells(path: Path, wanted: pd.Index) -> tuple[pd.DataFrame, np.ndarray]:
    """As `read`, with a row for each label that has enough cells."""
    obs, values = read(path, wanted)
    label, _ = pd.factorize(obs["author_label"])
    pooled = np.where(np.isnan(values[0]), np.nan, pooler(csr_array(np.nan_to_num(values)))(label))
    enough = np.bincount(label) >= LEAST_CELLS
    return obs.drop_duplicates("author_label")[enough], pooled[enough]


def _parts(folder: Path, wanted: pd.Index) -> Iterator[Profiles]:
    for name in ("nanostring_adult", "nanostring_fetal", "northstar"):
        obs, values = read(folder / f"profiles/{name}.h5ad", wanted)
        for dataset, rows in obs.groupby(obs["dataset"].str.strip()).indices.items():
            linear = values[rows]
            if dataset in MEANS_OF_LOGS:
                linear = np.where(np.isnan(linear), np.nan, undo_logs(np.nan_to_num(linear)))
            study = re.sub(r".*_(Descartes|Adams|Wang)$", r"\1", str(dataset))
            labels = obs["author_label"].iloc[rows]
            yield _part(study, labels, linear, cancer=labels.str.startswith("Neoplastic"))
    obs, values = read(folder / "profiles/hpa_cell_types.h5ad", wanted)
    yield _part("HPA", obs["cell_type"], values)
    obs, values = read(folder / "profiles/human_brain.h5ad", wanted)
    yield _part(obs["study"], obs["cell_type"], np.exp2(values) - 1)
    obs, values = read(folder / "profiles/mouse_cell_atlas.h5ad", wanted)
    deepest = np.argsort(-(values > 0).sum(axis=1), kind="stable")[:MOUSE_PROFILES]
    yield _part("mouse", obs["cell_type"].iloc[deepest], values[deepest])
    obs, values = read(folder / "profiles/marrow_zhang2024.h5ad", wanted)
    yield _part("marrow_zhang2024", obs["cell_type"], np.expm1(values))
    for name, column in (("kidney", "state"), ("ovary", "author_label")):
        obs, values = read(folder / f"cancer/pseudobulk_{name}.h5ad", wanted)
        yield _part(name, obs[column], values, cancer=obs["malignant"] == "yes")
    for name in ("pbmc_zheng2017_sorted", "trachea_goldfarbmuren2020", "intestine_kong2023", "lung_tabula_sapiens"):
        obs, values = _pooled_cells(folder / f"cells/{name}.h5ad", wanted)
        yield _part(name, obs["author_label"], values)
    for name in ("celllines_breast_gambardella", "celllines_lung_cellbench_celseq2"):
        obs, values = _pooled_cells(folder / f"cells/{name}.h5ad", wanted)
        known = (obs["malignant"] == "yes").to_numpy()
        yield _part(name, "carcinoma " + obs["author_label"][known], values[known], cancer=True)
    obs, values = read(folder / "profiles/hpa_cell_lines_bulk.h5ad", wanted)
    known = obs["description"].str.contains(CANCER_LINE, case=False).to_numpy()
    yield _part("celllines_bulk", obs["description"][known], values[known], cancer=True)


def on_one_scale(values: pd.DataFrame) -> pd.DataFrame:
    """About per 10,000, with the bulk of the genes setting the scale and not the few highest."""
    values = values.div(values.sum(axis=1), axis=0) * 1e4
    for _ in range(3):
        values = values.div(values.clip(upper=10).sum(axis=1), axis=0) * 6000
    return values


def detected_share(profiles: Profiles) -> np.ndarray:
    """The share of its measured genes that each profile shows, which is low if it comes from few cells."""
    return ((profiles.values > 0).sum(axis=1) / profiles.values.notna().sum(axis=1)).to_numpy()


def read_profiles(folder: Path) -> Profiles:
    """The normal types, tumours and cancer cell lines of `data/reference`."""
    wanted = autosomal_genes()
    obs, values = (pd.concat(tables, ignore_index=True) for tables in zip(*_parts(folder, wanted), strict=True))
    obs["kind"], obs["partial"] = obs["label"].map(kind_of), values.notna().mean(axis=1) < 0.5
    return Profiles(obs, on_one_scale(values.set_axis(wanted, axis=1).astype(np.float32)))
