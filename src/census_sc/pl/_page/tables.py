"""The report's facts and tables, as plain records."""

from typing import Any

import numpy as np
import pandas as pd

from census_sc import get
from census_sc._core.malignancy.calls import Call
from census_sc._data.ontology import UNKNOWN
from census_sc._data.results.quality import Content
from census_sc._data.results.stored import Result
from census_sc._steps.label_tree import label_tree
from census_sc._steps.states import lineages_of
from census_sc.pl._cells import category_colors
from census_sc.pl._composition import largest
from census_sc.pl._hierarchy import is_numbered, outline
from census_sc.pl._markers import LEAST_CELLS

DOUBTFUL_BELOW, NOVEL_ABOVE = 0.5, 0.5
FLAGGED_SHARE = 0.25
LEAST_AGREEMENT = 0.7
OPEN_LEVELS = 2
LEAST_CANDIDATE = 0.05
LEAST_STATE = 0.02  # a state is listed if this share of a lineage's cells have it


def _doubts(result: Result) -> pd.DataFrame:
    """Cells, without empty droplets, by the reasons to doubt a label. Each column's name completes "These cells"."""
    annotation = result.annotation
    call, novelty, quality = annotation.malignancy, annotation.labels.novelty, annotation.quality
    uncertain = call is not None and call.calls == Call.UNCERTAIN
    # Malignant cells are expected to be unlike every normal type, and the user has looked at the corrected ones.
    judged = ~(annotation.malignant | annotation.corrected | uncertain)
    unnamed = np.asarray(result.column(result.keys.cell_type) == UNKNOWN)
    doubts = {
        "have low confidence": judged & ~unnamed & (annotation.labels.confidence < DOUBTFUL_BELOW),
        "are unlike every known type": judged & (novelty is not None and novelty > NOVEL_ABOVE),
        "may be malignant": uncertain & ~unnamed,
        "are doublets": quality is not None and quality.content == Content.DOUBLET,
        "are damaged": quality is not None and quality.content == Content.DAMAGED,
        "have no label": unnamed,
    }
    return pd.DataFrame(doubts)[annotation.cells]


def cells(result: Result) -> dict[str, Any]:
    """How many cells there are: in all, of each quality, with each doubt, and from the mouse host of a xenograft."""
    annotation = result.annotation
    return {
        "n": annotation.cells.sum(),
        "n_malignant": annotation.malignant.sum(),
        "n_host": (annotation.cells & ~annotation.cells_without_host).sum(),
        "has_novelty": annotation.labels.novelty is not None,
        "quality": annotation.quality.counts() if annotation.quality else {},
        "doubts": _doubts(result).sum().loc[lambda counts: counts > 0],
    }


def composition(result: Result, sample_key: str | None) -> dict[str, Any]:
    """`counts` of the largest samples by labels; the labels' `totals` and `colors`; and those that are `rare`."""
    counts = get.composition(result, sample_key)
    totals = counts.sum().sort_values(ascending=False, kind="stable")
    return {
        "counts": largest(counts),
        "n_samples": len(counts),
        "totals": totals,
        "rare": totals[totals < LEAST_CELLS].drop(UNKNOWN, errors="ignore"),
        "colors": category_colors(result, result.keys.cell_type, counts.columns),
    }


def tree(result: Result) -> dict[str, Any]:
    """The root of the nodes that have cells, each with its `children`."""
    labels = label_tree(result.annotation)
    hierarchy, terms, counts, nodes = labels.hierarchy, labels.terms, labels.counts(), dict[int, dict[str, Any]]()
    colors = category_colors(result, result.keys.cell_type, hierarchy.names)
    for node, below in reversed(outline(hierarchy, 0, counts > 0).items()):
        name = hierarchy.names[node]
        if len(below) == 1 and node and is_numbered(name):
            nodes[node] = nodes[below[0]]
            continue
        nodes[node] = {
            "name": name,
            "term": "" if terms[node] == UNKNOWN else terms[node],
            "color": colors[name],
            "n_cells": counts[node],
            "open": len(hierarchy.path(node)) <= OPEN_LEVELS or len(below) == 1,
            "children": [nodes[child] for child in below],
        }
    return nodes[0]


def review(result: Result, groupby: str | None) -> list[dict[str, Any]]:
    """The rows of :func:`census_sc.get.summary`, each with its `name` and the `reasons` to look at it."""
    table = get.summary(result, groupby).query("n_cells > 0").sort_values("n_cells", ascending=False, kind="stable")
    groups = pd.Categorical(result.column(groupby or result.keys.cell_type))[result.annotation.cells]
    shares, rows = _doubts(result).groupby(groups, observed=True).mean().to_dict("index"), []
    for name, row in table.to_dict("index").items():
        reasons = [f"{share:.0%} {text}" for text, share in shares[name].items() if share >= FLAGGED_SHARE]
        if row["mixed_lineages"] and row.get("malignant_share", 0) < 0.5:
            reasons.append(f"it mixes {row['mixed_lineages']} cells")
        row |= {"name": name, "reasons": reasons, "is_rare": row["n_cells"] < LEAST_CELLS, "is_mild": not reasons}
        if row["agreement"] < LEAST_AGREEMENT:  # usually just related types, so `is_mild` lists it last
            reasons.append(f"{row['runner_up_share']:.0%} are {row['runner_up']}")
        rows.append(row)
    return sorted(rows, key=lambda row: row["is_mild"])


def corrections(result: Result) -> list[dict[str, Any]]:
    """The user's corrections, those by plain assignment too, the largest first."""
    record = result.updates.uns.get(result.keys.uns, result.record)
    return sorted(_rows(record, "corrections"), key=lambda row: -row["n_cells"])


def states(result: Result) -> dict[str, Any] | None:
    """The step's `record`, and `rows` of each `state` that is common in a `lineage`, the commonest first."""
    adata, keys = result.handle.adata, result.keys
    if not (keys.state in adata.obs.columns and keys.states in adata.uns and keys.states in adata.obsm):
        return None
    tested = result.column(keys.state).notna().to_numpy() & result.annotation.cells
    grouped = get.states(result, named=True)[tested].groupby(lineages_of(result.annotation)[tested], observed=True)
    table = pd.DataFrame({"n_cells": grouped.sum().stack(), "share": grouped.mean().stack()})
    table = table[(table["n_cells"] >= LEAST_CELLS) & (table["share"] >= LEAST_STATE)]
    table = table.sort_values("n_cells", ascending=False, kind="stable").reset_index(names=["lineage", "state"])
    return {"record": adata.uns[keys.states], "rows": table.to_dict("records")}


def _rows(record: Any, name: str) -> list[dict[Any, Any]]:
    return pd.DataFrame(dict(record.get(name, {}))).to_dict("records")


def malignancy(result: Result) -> dict[str, Any] | None:
    """The `caller`; the `samples`, each with its candidates and clones; and the samples of each of the `notes`."""
    if not (record := result.record.get("malignancy")):
        return None
    samples, notes = {row["sample"]: row for row in _rows(record, "samples")}, dict[str, list[str]]()
    for name, row in samples.items():
        row |= {"origins": [], "cancer_types": [], "clones": []}
        if row["note"]:
            notes.setdefault(row["note"], []).append(name)
    for table in ("origins", "cancer_types", "clones"):
        for row in _rows(record, table):
            if row.get("probability", 1) >= LEAST_CANDIDATE:
                samples[row["sample"]][table].append(row)
    evidence = [name for name in record["samples"] if name.endswith("_evidence")]
    return {"caller": record["caller"], "notes": notes, "samples": list(samples.values()), "evidence": evidence}
