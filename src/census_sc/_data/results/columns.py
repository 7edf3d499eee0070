"""An annotation as the columns that users see, and those columns as an annotation again.

The label is derived from the type, the quality, the cancer call and the user's corrections here and nowhere else.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from census_sc._core.malignancy.calls import Call
from census_sc._data import ontology
from census_sc._data.keys import MALIGNANT_CELL, POSSIBLY_MALIGNANT_CELL, Keys
from census_sc._data.ontology import MALIGNANT_TERM, UNKNOWN

from .annotation import Annotation, Labels, Malignancy, Tumour, Vocabulary
from .categories import as_text, categorical, codes_among, only, overlaid, translated
from .quality import CONTENT_NAMES, Content, Quality

CALL_NAMES = tuple(call.name.lower() for call in Call)
GENOMES = ("human", "mouse")
_CALLED = [POSSIBLY_MALIGNANT_CELL, MALIGNANT_CELL]
OWN_LABEL, OWN_CALL = "label", "call"  # the values of the column `corrected`


def to_columns(annotation: Annotation, keys: Keys) -> dict[str, Any]:
    """The `obs` columns. Categories stand in the order of the hierarchy."""
    labels, vocabulary = annotation.labels, annotation.vocabulary
    hierarchy, nodes = vocabulary.hierarchy, annotation.nodes()
    model_types = categorical(labels.final, hierarchy.cell_types, hierarchy.outline_order)
    columns: dict[str, Any] = {
        keys.cell_type: categorical(nodes, hierarchy.names, hierarchy.depth_first),
        keys.cell_type_ontology_term_id: categorical(nodes, vocabulary.terms, hierarchy.depth_first),
        keys.cell_type_unsmoothed: categorical(labels.unsmoothed, hierarchy.cell_types, hierarchy.outline_order),
        keys.lineage: categorical(nodes, vocabulary.lineages, hierarchy.depth_first),
        keys.confidence: np.where(annotation.corrected, np.float32(np.nan), labels.confidence),
        keys.novelty: labels.novelty,
        keys.model_type: only(model_types, labels.final >= 0),
    }
    if annotation.own_types is not None:
        own = only(annotation.own_types, nodes < 0)
        terms = _name(columns, keys, own, [annotation.term_for(name) for name in own.categories])
        lineages = translated(terms, [ontology.lineage(term) for term in terms.categories])
        columns[keys.lineage] = overlaid(columns[keys.lineage], lineages)
    if annotation.malignancy:
        _add_call(columns, keys, annotation, annotation.malignancy)
    if annotation.quality:
        _add_quality(columns, keys, annotation, annotation.quality)
    if (edited := _edited(annotation)).any():
        kinds = np.where(edited, annotation.overruled, -1)
        columns[keys.corrected] = only(categorical(kinds, [OWN_LABEL, OWN_CALL]), edited)
    return {key: values for key, values in columns.items() if values is not None}


def shown_labels(annotation: Annotation) -> pd.Categorical:
    """The label that users see."""
    keys = Keys.under("any")
    return to_columns(annotation, keys)[keys.cell_type]


def _add_quality(columns: dict[str, Any], keys: Keys, annotation: Annotation, quality: Quality) -> None:
    hierarchy = annotation.vocabulary.hierarchy
    columns[keys.quality] = categorical(quality.content, CONTENT_NAMES)
    columns[keys.doublet_score] = quality.doublet_scores
    second = categorical(quality.second_types, hierarchy.cell_types, hierarchy.outline_order)
    columns[keys.second_type] = only(second, (quality.content == Content.DOUBLET) & (quality.second_types >= 0))
    columns[keys.confidence] = np.minimum(columns[keys.confidence], quality.highest_confidence)
    if quality.host is not None:
        columns[keys.species] = only(categorical(quality.host.astype(int), GENOMES), quality.content != Content.EMPTY)


def _edited(annotation: Annotation) -> NDArray[np.bool_]:
    """The cells whose type, call or name is the user's."""
    names = annotation.malignancy.own_names if annotation.malignancy else None
    return annotation.corrected | annotation.overruled | (names is not None and names.codes >= 0)


def _name(columns: dict[str, Any], keys: Keys, names: pd.Categorical, terms: list[str]) -> pd.Categorical:
    """Change the label and the ontology id of the cells that have a value in `names`. Returns their ids."""
    ids = translated(names, terms)
    columns[keys.cell_type] = overlaid(columns[keys.cell_type], names)
    columns[keys.cell_type_ontology_term_id] = overlaid(columns[keys.cell_type_ontology_term_id], ids)
    return ids


def _add_call(columns: dict[str, Any], keys: Keys, annotation: Annotation, call: Malignancy) -> None:
    malignant, renamed = call.calls == Call.MALIGNANT, annotation.renamed
    columns[keys.normal_type] = columns[keys.cell_type]
    columns[keys.malignant] = only(categorical(call.calls, CALL_NAMES), annotation.cells)
    columns[keys.malignant_score] = call.scores
    for name, values in call.tumour._asdict().items():
        if isinstance(values, pd.Categorical):
            columns[getattr(keys, name)] = only(values, malignant)
        elif values is not None:
            columns[getattr(keys, name)] = np.where(malignant, values, np.float32(np.nan))
    # An uncertain cell is of no known term: it is either its normal type or a malignant cell.
    names = pd.Categorical.from_codes(np.where(renamed, malignant, -1), _CALLED)
    _name(columns, keys, names, [UNKNOWN, MALIGNANT_TERM])
    if call.own_names is not None:
        columns[keys.cell_type] = overlaid(columns[keys.cell_type], call.own_names)
        unnamed = only(call.own_names, call.own_names.isin([UNKNOWN]))
        columns[keys.cell_type_ontology_term_id] = overlaid(columns[keys.cell_type_ontology_term_id], unnamed)
    confidence = np.where(renamed, call.scores, columns[keys.confidence])
    columns[keys.confidence] = np.where(annotation.overruled, np.float32(np.nan), confidence)


def from_columns(
    obs: pd.DataFrame, keys: Keys, vocabulary: Vocabulary, own_terms: Mapping[str, str], *, renames: bool
) -> tuple[Annotation, bool]:
    """The inverse of `to_columns`, and whether the stored columns may be out of date.

    They are if the user has assigned to the labels, which counts as correcting them. The confidence is read as it is
    stored, so `Result.restored` is needed to write it again. The probabilities of the nodes are not loaded.
    """
    types = vocabulary.hierarchy.cell_types
    final, unsmoothed = (codes_among(types, as_text(obs[key])) for key in (keys.model_type, keys.cell_type_unsmoothed))
    novelty = obs[keys.novelty].to_numpy(np.float32) if keys.novelty in obs else None
    labels = Labels(final, unsmoothed, obs[keys.confidence].to_numpy(np.float32), novelty, None)
    annotation = Annotation(vocabulary, labels, own_terms=own_terms, quality=_read_quality(obs, keys, types))
    if {keys.malignant, keys.malignant_score, keys.normal_type} <= set(obs):
        annotation = annotation.with_types(_changed(obs[keys.normal_type], shown_labels(annotation)))
        annotation = replace(annotation, malignancy=_read_call(obs, keys, renames))
    expected = to_columns(annotation, keys)
    edits = _changed(obs[keys.cell_type], expected[keys.cell_type])
    if edits.categories.empty:
        # A correction may have been undone, and a column of plain text has lost the order of its colours.
        return annotation, keys.corrected in obs or not isinstance(obs[keys.cell_type].dtype, pd.CategoricalDtype)
    ids = _changed(obs[keys.cell_type_ontology_term_id], expected[keys.cell_type_ontology_term_id])
    return replace(annotation, own_terms=_with_typed_ids(annotation, edits, ids)).with_labels(edits), True


def _read_quality(obs: pd.DataFrame, keys: Keys, types: Sequence[str]) -> Quality | None:
    """The quality flags, if there are any. A value that the user made up counts as good."""
    if keys.quality not in obs:
        return None
    host = (obs[keys.species] == GENOMES[1]).to_numpy(bool) if keys.species in obs else None
    quality = Quality.of(codes_among(CONTENT_NAMES, as_text(obs[keys.quality])).clip(min=0).astype(np.int8), host)
    if keys.doublet_score in obs:
        quality.doublet_scores[:] = obs[keys.doublet_score]
    if keys.second_type in obs:
        quality.second_types[:] = codes_among(types, as_text(obs[keys.second_type]))
    return quality


def _read_call(obs: pd.DataFrame, keys: Keys, renames: bool) -> Malignancy:
    codes = codes_among(CALL_NAMES, as_text(obs[keys.malignant]))
    stored = {name: obs[getattr(keys, name)] for name in Tumour._fields if getattr(keys, name) in obs}
    tumour = {name: x.to_numpy(np.float32) if x.dtype.kind == "f" else as_text(x) for name, x in stored.items()}
    calls = np.where(codes < 0, Call.UNCERTAIN, codes).astype(np.int8)
    scores = obs[keys.malignant_score].to_numpy(np.float32)
    overruled = np.asarray(as_text(obs[keys.corrected]).isin([OWN_CALL])) if keys.corrected in obs else None
    return Malignancy(calls, scores, Tumour._make(map(tumour.get, Tumour._fields)), renames, overruled=overruled)


def _changed(stored: pd.Series, expected: pd.Categorical) -> pd.Categorical:
    """The stored values that are not the expected ones. A missing value counts as "unknown"."""
    values = overlaid(categorical(np.full(len(stored), -1), []), as_text(stored))
    return only(values, codes_among(expected.categories, values) != expected.codes)


def _with_typed_ids(annotation: Annotation, edits: pd.Categorical, ids: pd.Categorical) -> dict[str, str]:
    """The user's terms. Where they assigned both a label that the ontology lacks and an id, that pair is added."""
    pairs = pd.DataFrame({"label": edits, "id": ids}).dropna().drop_duplicates()
    left_over = {UNKNOWN, *annotation.own_terms.values()}  # from a label that these cells had before
    pairs = pairs[~pairs["id"].isin(left_over)].drop_duplicates("label", keep=False)
    typed = {label: term for label, term in pairs.to_numpy() if annotation.vocabulary.term_for(label) == UNKNOWN}
    return {**annotation.own_terms, **typed}


def corrections(annotation: Annotation, keys: Keys, columns: Mapping[str, Any]) -> pd.DataFrame | None:
    """A row for each `label` that the user gave and each `model_type`, with `n_cells` and the `ontology_term_id`.

    `overrules_call` says whether the label also changed the cancer call.
    """
    if keys.corrected not in columns:
        return None
    labels = columns[keys.cell_type]
    if annotation.own_types is not None:  # a later cancer call may hide the user's type
        labels = overlaid(labels, only(annotation.own_types, np.asarray(labels.isin(_CALLED)) & ~annotation.overruled))
    types = categorical(annotation.labels.final, annotation.vocabulary.hierarchy.cell_types)
    cells = pd.DataFrame({"label": labels, "model_type": types, "overrules_call": annotation.overruled})
    table = cells[_edited(annotation)].groupby(list(cells), observed=True).size().reset_index(name="n_cells")
    return table.assign(ontology_term_id=[annotation.term_for(label) for label in table["label"]])
