"""The types that are possible in a specimen."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from census_sc._core.classifier.restriction import Restriction
from census_sc._data import suggest
from census_sc._data.ontology import organs
from census_sc._data.results.stored import find_node
from census_sc._steps.specimen import organ_name
from census_sc.models._model import Model

ORGAN_TYPES = ("possible", "seen")


def allowed_types(
    model: Model, organ: Sequence[str] = (), *, within: str | None = None, organ_types: str = "possible"
) -> NDArray[np.bool_]:
    """Which of the model's types may be given in any of the organs, and under the node `within`."""
    if organ_types not in ORGAN_TYPES:
        raise suggest.unknown("organ_types", organ_types, ORGAN_TYPES)
    allowed, wanted = np.ones(len(model.cell_types), bool), {organ_name(name) for name in organ}
    if organ and not model.organs:
        raise ValueError(f"The model {model.name!r} knows no organs. Leave organ out, or train it with organ_key.")
    for name in organ:
        if organ_name(name) not in model.organs:
            if organs.find(name):
                raise ValueError(f"The model has no types of {name!r}. Its organs are {', '.join(model.organs)}.")
            raise suggest.unknown("organ", name, model.organs)
    if wanted:
        lists = [kind.seen_in if organ_types == "seen" and kind.seen_in else kind.organs for kind in model.cell_types]
        allowed = np.array([where is None or not wanted.isdisjoint(where) for where in lists])
    if within is not None:
        allowed &= model.hierarchy.below[find_node(model.hierarchy.names, within)]
    if not allowed.any():
        raise ValueError(f"The model has no type under {within!r} in {' or '.join(organ)}. Leave one of the two out.")
    return allowed


def restriction_in(model: Model, organ: Sequence[str], *, within: str | None, organ_types: str) -> Restriction:
    """The `allowed_types`, of which those that the reference had in any of the organs are the likelier."""
    allowed, wanted = allowed_types(model, organ, within=within, organ_types=organ_types), set(map(organ_name, organ))
    usual = np.array([not wanted or not wanted.isdisjoint(kind.seen_in or wanted) for kind in model.cell_types])
    return Restriction(model.hierarchy, allowed, usual)
