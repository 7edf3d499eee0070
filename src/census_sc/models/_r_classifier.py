"""A model of the R package, as `read_r` gives it, turned into a classifier."""

import json
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from census_sc._core.classifier.hierarchy import Hierarchy, unused_name
from census_sc._core.classifier.paper import PaperClassifier
from census_sc._core.classifier.trees import Trees
from census_sc._data.genes import identify

# R saves {"Config": ..., "Model": ...}, of which XGBoost can still load the second part: its key in UBJSON and JSON.
_MODEL_KEYS = (b"L" + (5).to_bytes(8) + b"Model", b'"Model":')
# How R may have sorted names: in the C locale, without letter case, and without punctuation either.
_COLLATIONS: tuple[Callable[[str], str], ...] = (
    str,
    str.casefold,
    lambda name: "".join(filter(str.isalnum, name.casefold())),
)


class Imported(NamedTuple):
    """What an R model holds."""

    classifier: PaperClassifier
    genes: list[str]
    species: str
    auc: dict[int, float]


def import_classifier(r_model: Mapping[str, Any]) -> Imported:
    """Convert one model. At each node the child that scores 1 in R becomes the second."""
    children = _children(r_model["hierarchy_mat"])
    if lacking := [node for node in children if node not in r_model["models"] or node not in r_model["markers"]]:
        raise ValueError(f"node {lacking[0]} has no trees or no markers")
    names = list(dict.fromkeys(gene for node in children for gene in r_model["markers"][node]["gene"]))
    known = identify(names)
    position, genes = pd.factorize(np.where(known.symbols == "", known.names, known.symbols))
    gene_of = dict(zip(names, position.tolist(), strict=True))

    trees = {}
    for node, pair in children.items():
        markers = r_model["markers"][node]
        features = [gene_of[name] for name in markers["gene"]]
        trees[node] = Trees.from_xgboost(
            _booster(r_model["models"][node], list(markers["gene"])), features, _marked(markers, pair)
        )
        if not all(key(pair[0]) < key(pair[1]) for key in _COLLATIONS) and not scores_second_child(trees[node]):
            pair.reverse()
            trees[node] = replace(trees[node], marked=1 - trees[node].marked)

    cell_types = {child for pair in children.values() for child in pair} - set(children)
    ours = {node: unused_name(f"node {node}", cell_types) for node in children}
    hierarchy = Hierarchy.from_parents({ours.get(c, c): ours[node] for node, pair in children.items() for c in pair})
    number = {node: hierarchy.names.index(name) for node, name in ours.items()}
    classifier = PaperClassifier(hierarchy, len(genes), {number[node]: trees[node] for node in children})
    auc = {number[node]: min(value, 1.0) for node, value in _auc(r_model.get("auc"), list(children)).items()}
    return Imported(classifier, [str(gene) for gene in genes], known.species, auc)


def scores_second_child(trees: Trees) -> bool:
    """Whether a cell with only the second child's markers outscores one with only the first child's.

    This settles which child R gave the score 1 where the order of their names depends on a locale that R did not save.
    """
    first, second = trees.margins(np.where(trees.marked == np.arange(2)[:, None], 0.9, np.nan).astype(np.float32))[:, 1]
    return bool(second >= first)


def _children(paths: pd.DataFrame) -> dict[str, list[str]]:
    """Each inner node's two children, sorted. A column of `paths` leads from the root to a type, which pads it."""
    children: dict[str, set[str]] = {}
    for _, path in paths.items():
        for parent, child in pairwise(dict.fromkeys(map(str, path))):
            children.setdefault(parent, set()).add(child)
    if odd := [node for node, below in children.items() if len(below) != 2]:
        raise ValueError(f"node {odd[0]} does not have two children, as happens when a label is also a node's number")
    return {node: sorted(below) for node, below in children.items()}


def _marked(markers: pd.DataFrame, pair: Sequence[str]) -> list[int]:
    """The child that each marker marks. The authors renamed types after training, but not in the marker tables."""
    side = markers["cluster"].astype(str)
    second = side != pair[0] if (side == pair[0]).any() else side == (pair[1] if pair[1] in set(side) else side.max())
    return second.astype(int).tolist()


def _booster(r_booster: Mapping[str, Any], genes: list[str]) -> dict[str, Any]:
    """XGBoost's JSON model from an `xgb.Booster`, which must be a regression on `genes` in that order."""
    import xgboost

    raw = r_booster.get("raw")
    key = next((key for key in _MODEL_KEYS if isinstance(raw, bytes) and key in raw), None)
    if raw is None or key is None:
        raise ValueError("its trees were not saved as JSON or UBJSON, as R's xgboost 1.4 to 1.7 saves them")
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that the format is old
        booster = xgboost.Booster(model_file=bytearray(raw.partition(key)[2].rstrip(b"\0")[:-1]))
    model = json.loads(booster.save_raw("json"))
    if (objective := model["learner"]["objective"]["name"]) != "reg:squarederror":
        raise ValueError(f"it was trained with the objective {objective!r}, not the package's squared error")
    if booster.num_features() != len(genes) or list(r_booster.get("feature_names", genes)) != genes:
        raise ValueError("the features of a node's trees are not its markers")
    return model


def _auc(auc: Any, nodes: list[str]) -> dict[str, float]:
    """R keeps a table, or for a model of one node a number, which its rounding can put above 1."""
    if isinstance(auc, pd.DataFrame) and {"node", "auc"} <= set(auc):
        return {str(node): float(v) for node, v in zip(auc["node"], auc["auc"], strict=True) if str(node) in nodes}
    return {nodes[0]: float(auc[0])} if isinstance(auc, np.ndarray) and len(auc) == len(nodes) == 1 else {}
