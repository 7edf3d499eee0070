"""How each common cancer's expression departs from that of its normal tissue."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from census_sc._core.copy_number.baseline import FLOOR, Baseline, Residuals
from census_sc._core.malignancy.kinds import KINDS, LINEAGES, directions
from census_sc._core.malignancy.signs import Shifts

from .normal import fit_profiles
from .profiles import Profiles, read

# Model-labelled: for each cancer, the nearest normal tissue, the organ, and the kind of cell that it arises in.
CANCERS = {
    "BLCA": ("urinary_bladder", "bladder", "epithelial"),
    "BRCA": ("breast", "mammary", "epithelial"),
    "CESC": ("cervix", "uterus", "epithelial"),
    "CHOL": ("gallbladder", "gallbladder", "epithelial"),
    "COAD": ("colon", "large intestine", "epithelial"),
    "READ": ("rectum", "large intestine", "epithelial"),
    "ESCA": ("esophagus", "esophagus", "epithelial"),
    "HNSC": ("esophagus", "tongue", "epithelial"),
    "KIRC": ("kidney", "kidney", "epithelial"),
    "KIRP": ("kidney", "kidney", "epithelial"),
    "LIHC": ("liver", "liver", "epithelial"),
    "LUAD": ("lung", "lung", "epithelial"),
    "LUSC": ("lung", "lung", "epithelial"),
    "OV": ("fallopian_tube", "ovary", "epithelial"),
    "PAAD": ("pancreas", "pancreas", "epithelial"),
    "PRAD": ("prostate", "prostate", "epithelial"),
    "STAD": ("stomach", "stomach", "epithelial"),
    "THCA": ("thyroid_gland", "thyroid", "epithelial"),
    "UCEC": ("endometrium", "uterus", "epithelial"),
    "GBM": ("cerebral_cortex", "brain", "neural"),
    "SKCM": ("skin", "skin", "other"),
    "LAML": ("bone_marrow", "bone marrow", "myeloid precursor"),
    "LAML_ELN_Int": ("bone_marrow", "bone marrow", "myeloid precursor"),
    "B_ALL": ("bone_marrow", "bone marrow", "lymphoid precursor"),
    "T_ALL": ("thymus", "thymus", "lymphoid precursor"),
    "DLBC": ("lymph_node", "lymph node", "B"),
    "CLL": ("lymph_node", "blood", "B"),
    "MM": ("bone_marrow", "bone marrow", "plasma"),
}
CELL_CYCLE = ["MKI67", "TOP2A", "CDK1", "RRM2", "TYMS", "UBE2C", "BIRC5", "PCNA", "MCM4"]
CELL_CYCLE_CORRELATION = 0.45
COMMON = 0.7  # the weight of what cell lines and single tumours share, which are few and partly adapted to the dish
SHARPNESS = 10  # how firmly a group's likeness to a tissue says which cancer it could be


class Bulk(NamedTuple):
    """For each of `CANCERS`, the profile of the tumours and of the normal tissue; and every normal tissue."""

    tumours: pd.DataFrame
    tissues: pd.DataFrame


def read_bulk(folder: Path, wanted: pd.Index) -> Bulk:
    """The cohorts' medians and the Human Protein Atlas's tissues."""

    def table(name: str, column: str) -> pd.DataFrame:
        obs, values = read(folder / f"cancer/{name}.h5ad", wanted)
        return pd.DataFrame(values, obs[column])

    tumours = pd.concat([table(name, "cancer_code") for name in ("tcga_types", "other_types")])
    return Bulk(tumours.loc[list(CANCERS)], table("normal_tissues", "tissue"))


def _mean(found: Residuals) -> np.ndarray:
    return (found.weights * found.values).sum(axis=0) / (found.weights.sum(axis=0) + 5)


def _common_shift(profiles: Profiles, found: Residuals) -> np.ndarray:
    """What the cell lines and tumours of solid cancers share, each study against its own normal cells if it has any."""
    obs, shifts = profiles.obs, []
    solid = obs["cancer"] & (obs["kind"].map(LINEAGES).fillna("immune") != "immune")
    for study in obs["study"][solid].unique():
        own = obs["study"] == study
        shifts.append(
            _mean(found.take((own & solid).to_numpy())) - _mean(found.take((own & ~obs["cancer"]).to_numpy()))
        )
    return np.mean(shifts, axis=0)


def _unlike(shifts: np.ndarray, normal: Residuals) -> np.ndarray:
    """As in a linear discriminant, the shifts less whatever the `normal` profiles also vary along."""
    scale = np.sqrt(normal.weights.mean(axis=0) + 1e-3)
    rows = normal.weights * normal.values / scale
    products = rows @ rows.T
    products += np.diag(products).mean() * np.eye(len(rows), dtype=np.float32)
    return shifts - np.linalg.solve(products, rows @ (shifts * scale).T).T @ rows / scale


def fit_shifts(baseline: Baseline, profiles: Profiles, found: Residuals, bulk: Bulk) -> tuple[Shifts, np.ndarray]:
    """The shifts to measure along, and the plain ones that simulated tumours follow. The last is for other cancers."""
    is_normal = ~profiles.obs["cancer"].to_numpy()
    (tumour_mixtures, _, tumours), (tissue_mixtures, _, tissues) = (fit_profiles(baseline, table) for table in bulk)
    partner = bulk.tissues.index.get_indexer([tissue for tissue, _, _ in CANCERS.values()])
    weights = tumours.weights * tissues.weights[partner] / (tumours.weights + tissues.weights[partner] + 1e-9)
    own = (tumours.values - tissues.values[partner]) * weights / (weights + 1)
    # What all the types share may come from the collections' different pipelines, so single cells give that part.
    plain = np.vstack([own, own.mean(axis=0)]) - own.mean(axis=0) + COMMON * _common_shift(profiles, found)
    # Every cell line divides, and so do many normal cells.
    logs = np.log(profiles.values[is_normal] + FLOOR)
    plain[:, logs.corrwith(logs[CELL_CYCLE].mean(axis=1)) > CELL_CYCLE_CORRELATION] = 0

    _, organs, arising = zip(*CANCERS.values(), strict=True)
    is_carcinoma = np.array([*arising, ""]) == "epithelial"
    is_epithelium = is_normal & (profiles.obs["kind"] == "epithelial").to_numpy()
    values = np.where(
        is_carcinoma[:, None],
        _unlike(plain, found.take(is_epithelium).joined(tissues)),
        _unlike(plain, found.take(is_normal).joined(tissues)),
    )
    scale = np.sqrt(found.weights.mean(axis=0))
    lengths = np.linalg.norm(values * scale, axis=1, keepdims=True)
    values *= np.median(lengths) / lengths  # so that normal cells scatter as much along each

    mixtures = tumour_mixtures + tissue_mixtures[partner]
    kinds = np.array(arising)[:, None] == np.array(KINDS)
    shifts = Shifts(
        values.astype(np.float32),
        np.vstack([kinds, ~kinds.any(axis=0)], dtype=np.float32),
        np.pad(SHARPNESS * directions(mixtures - mixtures.mean(axis=0)), ((0, 1), (0, 0))),
        np.array([*organs, "unknown"]),
    )
    # A cohort's median also holds its common gains and losses, which simulated tumours get from the arm calls instead.
    return shifts, plain - pd.DataFrame(plain.T).rolling(101, center=True, min_periods=1).mean().to_numpy("f").T
