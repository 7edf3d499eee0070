"""Results that earlier releases stored, brought to the current format as they are read."""

import pandas as pd

from census_sc._data import ontology
from census_sc._data.keys import MALIGNANT_CELL, POSSIBLY_MALIGNANT_CELL, Keys


def from_version_1(obs: pd.DataFrame, nodes: pd.DataFrame, keys: Keys) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Add the model's own type to the cells, and the lineage and malignancy to the hierarchy's `nodes`.

    Version 1 kept no copy of the model's type. A label counts as the model's unless it is none of its types or no
    longer fits its ontology id, and then the unsmoothed label stands in.
    """
    term_of = nodes.drop(index=nodes["parent"].unique()[1:]).set_index("name")["ontology_term_id"]
    label, unsmoothed = (obs[key].astype(object) for key in (keys.cell_type, keys.cell_type_unsmoothed))
    own = obs[keys.normal_type].astype(object) if keys.normal_type in obs else label
    renamed = label.isin([MALIGNANT_CELL, POSSIBLY_MALIGNANT_CELL]) & (own != label)
    terms = obs[keys.cell_type_ontology_term_id].astype(object)
    fits = (own.map(term_of) == terms) | terms.isna()
    own = own.where(own.isin(term_of.index) & (renamed | fits), unsmoothed)
    lineages = dict(zip(own, obs.get(keys.lineage, ()), strict=False))  # a model may overrule the ontology
    pairs = nodes[["name", "ontology_term_id"]].to_numpy()
    lineage = [lineages.get(name) or ontology.lineage(term) for name, term in pairs]
    is_malignant = ~renamed & (obs.get(keys.malignant) == "malignant")
    described = {"lineage": lineage, "malignant": nodes["name"].isin(own[is_malignant & (own == label)])}
    return obs.assign(**{keys.model_type: own}), nodes.assign(**{k: v for k, v in described.items() if k not in nodes})
