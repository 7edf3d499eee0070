"""How well the built-in model labels real cells, judged through the Cell Ontology.

python benchmarks/human_model.py [MODEL]
"""

import logging
import sys
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product
from unittest.mock import patch

import altered_cells as alter
import anndata as ad
import pandas as pd
from real_data import DATA, FEWEST_CELLS
from scipy.sparse import csr_array
from sklearn.metrics import f1_score

import census_sc as cs
from census_sc._core.classifier import panel
from census_sc._core.stabilize import confidence
from census_sc._data.ontology import ancestors

WHOLE = {
    "pancreas_peng2019": "pancreas",
    "pancreas_moncada_pdacA": "pancreas",
    "breast_wu_cid4465": "breast",
    "colon_scmetalink": "colon",
    "lung_kim_metaflux": "lung",
    "aml_vangalen": "bone marrow",
    "pbmc3k": "blood",
    "breast_scdeconr": "breast",
    "colon_li_normal_mucosa": "colon",
    "mouse_pancreas_baron2016": "pancreas",
    "mouse_kidney_tm_facs": "kidney",
    "lung_travaglini2020": "lung",
    "heart_nuclei_kanemaru2023": "heart",
    "pancreas_cells_and_nuclei": "pancreas",
    "pbmc_hao2021": "blood",
    "pbmc_kang2018": "blood",
    "ovary_qian2020": "ovary",
    "lymphoma_nuclei_10x": "lymph node",
    "mouse_lung_zilionis2019": "lung",
}
PANELS = {
    "xenium_breast": "breast",
    "cosmx_lung": "lung",
    "merfish_mouse_hypothalamus": "brain",
    "blood_t_subsets": "blood",
}
CONFIDENT, WANTED = 0.9, 0.97
LARGE_TYPE, TOLERATED_LOSS = 40, 0.05
AMBIENT = 0.2
HALF_TRUSTS = (80, 160)
WEIGHTS = (
    (1, 0, 0, 0),
    (1.5, 0, 0, 0),
    (0.6, 0.85, 0, 0),
    (1, 1.5, -20, 0),
    (1, 2, -20, -1),
    (1.2, 1.5, -20, -2.5),
    (1.3, 2, -30, -0.5),
)
PANEL_CONSTANTS = {
    "SOFTENING": (0.25, 0.4, 0.6),
    "NAMING": (0.12, 0.19, 0.3),
    "DISSENT": (2, 3, 5),
    "STRAYS": (0, 0.003, 0.01),
}
BESIDE_THEIR_SUBTYPES = {"CL:0000084", "CL:0000738"}  # authors give "T cell" and "leukocyte" next to finer labels


def as_class(term: str, true: str, classes: list[str]) -> str:
    """The authors' class (terms joined by "|") that a call amounts to, giving it the benefit of a tie."""
    links = [(name, own) for name in classes for own in name.split("|") if own in ancestors(term)]
    closest = [
        name
        for name, own in links
        if own in BESIDE_THEIR_SUBTYPES or not any(own != other and own in ancestors(other) for _, other in links)
    ]
    depth = {name: max(len(ancestors(own)) for own in name.split("|")) for name in sorted(closest)}
    return true if true in depth else max(depth, key=depth.__getitem__, default="none")


def read(name: str) -> ad.AnnData:
    """A data set with nothing but its names to identify the genes."""
    adata = ad.read_h5ad(DATA / "benchmark" / f"{name}.h5ad")
    adata.var = adata.var[[]]
    return adata


def annotated(adata: ad.AnnData, model: cs.Model, organ: str | None, stabilize: str | None = None) -> pd.DataFrame:
    """The annotation of the normal cells that can be scored, and whether each label is "right"."""
    key = "sample" if "sample" in adata.obs else None
    obs = cs.tl.annotate(adata, model, organ=organ, sample_key=key, stabilize=stabilize, copy=True).obs
    obs = obs[(obs["malignant"] != "yes") & (obs["accepted_terms"] != "")]
    pairs = zip(obs["census_cell_type_ontology_term_id"], obs["accepted_terms"], strict=True)
    return obs.assign(right=[not ancestors(term).isdisjoint(accepted.split("|")) for term, accepted in pairs])


def scores(name: str, organ: str | None, model: cs.Model) -> dict[str, float]:
    """Scores on the normal cells of one data set. "sure" is the share of its confident labels that are right."""
    obs = annotated(read(name), model, organ)
    truth, confident = obs["accepted_terms"].astype(str), (obs["census_confidence"] >= CONFIDENT).to_numpy()
    sizes, pairs = truth.value_counts(), list(zip(obs["census_cell_type_ontology_term_id"], truth, strict=True))
    meaning = {pair: as_class(*pair, sizes.index.tolist()) for pair in set(pairs)}
    called = [meaning[pair] for pair in pairs]
    right = obs["right"].to_numpy()
    return {
        "F1": f1_score(truth, called, labels=sizes.index[sizes >= FEWEST_CELLS], average="macro"),
        "sure": right[confident].mean() if confident.any() else 1.0,
        "right and confident": (right & confident).mean(),
    }


def table(data_sets: dict[str, str], model: cs.Model, *, with_organ: bool = True) -> pd.DataFrame:
    """Data sets by scores."""
    return pd.DataFrame(
        {name: scores(name, organ if with_organ else None, model) for name, organ in data_sets.items()}
    ).T


def losses(data_sets: dict[str, str], model: cs.Model) -> pd.DataFrame:
    """The share of each large class that stabilising turns from right to wrong, net: in its sample, and sorted."""
    rows = {}
    for name, organ in data_sets.items():
        adata = read(name)
        before, after = (annotated(adata, model, organ, how) for how in ("none", None))
        for label, own in before.groupby("author_label", observed=True):
            if len(own) >= LARGE_TYPE:
                alone = [annotated(adata[own.index], model, organ, how)["right"].mean() for how in ("none", None)]
                in_sample = own["right"].mean() - after["right"][own.index].mean()
                rows[f"{name}, {label}"] = {"in its sample": in_sample, "sorted": alone[0] - alone[1]}
    return pd.DataFrame(rows).T


def shedding(model: cs.Model) -> pd.DataFrame:
    """The shares of right labels when one large class supplies `AMBIENT` of all other cells' counts."""
    rows = {}
    for name, organ in WHOLE.items():
        adata = read(name)
        if (csr_array(adata.X).data % 1).any():
            continue
        normal = annotated(adata, model, organ)["author_label"].value_counts()
        for label in normal.index[normal >= LARGE_TYPE]:
            soaked = alter.with_ambient(adata, (adata.obs["author_label"] == label).to_numpy(), AMBIENT)
            runs = {how or "stabilised": annotated(soaked, model, organ, how) for how in ("none", None)}
            rows[f"{name}, {label}"] = {
                f"{who}, {how}": obs["right"][(obs["author_label"] == label) == is_own].mean()
                for who, is_own in (("its cells", True), ("the others", False))
                for how, obs in runs.items()
            }
    return pd.DataFrame(rows).T


def whole_candidates(model: cs.Model) -> Iterator[pd.DataFrame]:
    """The scores on whole transcriptomes under each choice of the confidence's constants."""
    for half_trust, weights in product(HALF_TRUSTS, WEIGHTS):
        candidate = replace(model, classifier=replace(model.classifier, half_trust=half_trust))
        with patch.object(confidence, "WEIGHTS", weights):
            yield table(WHOLE, candidate)


def panel_candidates(model: cs.Model) -> Iterator[pd.DataFrame]:
    """The same for panels."""
    for values in product(*PANEL_CONSTANTS.values()):
        with patch.multiple(panel, **dict(zip(PANEL_CONSTANTS, values, strict=True))):
            yield table(PANELS, model)


def calibration(candidates: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Each data set's scores under the constants that decide most cells of the other sets, and as surely as wanted."""
    tables = [one.drop(columns="F1") for one in candidates]
    rows = {}
    for name in tables[0].index:
        others = [(one.drop(name).mean(), one) for one in tables]
        chosen = max(others, key=lambda x: (min(x[0]["sure"], WANTED), x[0]["right and confident"]))[1]
        rows[name] = chosen.loc[name]
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    logging.getLogger("census_sc").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", "Variable names are not unique")
    chosen = cs.models.load(sys.argv[1] if len(sys.argv) > 1 else "human")
    results = [
        table(data_sets, chosen).assign(**{"F1, no organ": table(data_sets, chosen, with_organ=False)["F1"]})
        for data_sets in (WHOLE, PANELS)
    ]
    for result in (*results, calibration(whole_candidates(chosen)), calibration(panel_candidates(chosen))):
        print(pd.concat([result, result.mean().to_frame("mean").T]).to_markdown(floatfmt=".3f"), end="\n\n")
    for lost in (losses(data_sets, chosen) for data_sets in (WHOLE, PANELS)):
        over = lost[lost.max(axis=1) > TOLERATED_LOSS]
        print(f"Stabilising costs {len(over)} of {len(lost)} classes over {TOLERATED_LOSS} of their cells.")
        print(lost.loc[lost.max(axis=1).nlargest(max(len(over), 3)).index].to_markdown(floatfmt=".3f"), end="\n\n")
    shed = shedding(chosen)
    lost = shed["its cells, none"] - shed["its cells, stabilised"]
    print(f"As the source of ambient RNA, {sum(lost > TOLERATED_LOSS)} of {len(lost)} do, at most {lost.max():.2f}.")
    print(shed.mean().to_frame("right").to_markdown(floatfmt=".3f"))
