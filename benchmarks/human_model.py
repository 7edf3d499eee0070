"""How well the built-in model labels real cells, judged through the Cell Ontology.

python benchmarks/human_model.py [MODEL]
"""

import logging
import sys
import warnings
from dataclasses import replace
from itertools import product
from unittest.mock import patch

import anndata as ad
import numpy as np
import pandas as pd
from real_data import DATA, FEWEST_CELLS
from sklearn.metrics import f1_score

import census_sc as cs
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
HALF_TRUSTS = (80, 160)
WEIGHTS = ((1, 0, 0), (1.5, 0, 0), (0.6, 0.85, 0), (0.75, 1.1, -2.5), (0.9, 1.3, -3))  # the first two ignore neighbours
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


def scores(name: str, organ: str | None, model: cs.Model) -> dict[str, float]:
    """Scores on the normal cells of one data set. "sure" is the share of its confident labels that are right."""
    adata = ad.read_h5ad(DATA / "benchmark" / f"{name}.h5ad")
    adata.var = adata.var[[]]
    cs.tl.annotate(adata, model, organ=organ, sample_key="sample" if "sample" in adata.obs else None)
    obs = adata.obs[(adata.obs["malignant"] != "yes") & (adata.obs["accepted_terms"] != "")]
    truth, confident = obs["accepted_terms"].astype(str), (obs["census_confidence"] >= CONFIDENT).to_numpy()
    sizes, pairs = truth.value_counts(), list(zip(obs["census_cell_type_ontology_term_id"], truth, strict=True))
    meaning = {pair: as_class(*pair, sizes.index.tolist()) for pair in set(pairs)}
    called = [meaning[pair] for pair in pairs]
    right = np.array([not ancestors(term).isdisjoint(accepted.split("|")) for term, accepted in pairs])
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


def calibration(model: cs.Model) -> pd.DataFrame:
    """Each data set's scores under the constants that decide most cells of the other sets, and as surely as wanted."""
    tables = {}
    for half_trust, weights in product(HALF_TRUSTS, WEIGHTS):
        candidate = replace(model, classifier=replace(model.classifier, half_trust=half_trust))
        with patch.object(confidence, "WEIGHTS", weights):
            tables[half_trust, weights] = table(WHOLE, candidate).drop(columns="F1")
    rows = {}
    for name in WHOLE:
        others = [(one.drop(name).mean(), one) for one in tables.values()]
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
    for result in (*results, calibration(chosen)):
        print(pd.concat([result, result.mean().to_frame("mean").T]).to_markdown(floatfmt=".3f"), end="\n\n")
