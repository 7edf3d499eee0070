"""Annotations in an AnnData: written whole, and read back by later steps."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from census_sc._core.classifier.hierarchy import Hierarchy
from census_sc._core.classifier.routing import path_products
from census_sc._core.messages import logger
from census_sc._core.version import __version__
from census_sc._data import suggest
from census_sc._data.adapter import Handle, resolve
from census_sc._data.keys import Keys
from census_sc._data.lazy import loaded
from census_sc._data.matrix.expression import Expression, open_expression

from . import migration
from .annotation import Annotation, Vocabulary
from .categories import nothing
from .columns import corrections, from_columns, to_columns
from .nodes import NodeTable, dense_rows
from .palette import label_colors

RESULT_VERSION = 2


@dataclass(frozen=True)
class Entries:
    """What is about to be stored."""

    obs: dict[str, Any]
    uns: dict[str, Any]
    obsm: dict[str, Any] = field(default_factory=dict)

    def write(self, handle: Handle, *, drop: Sequence[str], copy: bool) -> Any:
        """Store them, and remove those keys in `drop` that they do not replace. With `copy`, return a changed copy."""
        return handle.write(obs=self.obs, obsm=self.obsm, uns=self.uns, drop=drop, copy=copy)


def entries(annotation: Annotation, keys: Keys, record: Mapping[str, Any]) -> Entries:
    """The columns of an annotation, their colours, and `uns[key]` with what the steps put in `record`."""
    vocabulary, obs = annotation.vocabulary, to_columns(annotation, keys)
    nodes = {"name": vocabulary.hierarchy.names, "parent": vocabulary.hierarchy.parents}
    nodes |= {"ontology_term_id": vocabulary.terms, "lineage": vocabulary.lineages, "malignant": vocabulary.malignant}
    record = {"version": __version__, **record, "format_version": RESULT_VERSION, "hierarchy": pd.DataFrame(nodes)}
    record["corrections"] = corrections(annotation, keys, obs)
    labelled = (keys.cell_type, keys.cell_type_unsmoothed, keys.model_type, keys.normal_type, keys.cell_of_origin)
    filled = [key for key in labelled if key in obs and len(obs[key].categories)]  # CELLxGENE refuses empty values
    names = pd.Index(list(dict.fromkeys(name for key in filled for name in obs[key].categories)))
    palette = label_colors(names, vocabulary.hierarchy)
    colors = {keys.colors(key): palette[names.get_indexer(obs[key].categories)] for key in filled}
    return Entries(obs, colors | {keys.uns: storable(record)})


def storable(value: Any) -> Any:
    """`value` as every file format and reader takes it: tables as parallel arrays, and no `None` or empty list."""
    if isinstance(value, Mapping | pd.DataFrame):
        kept = {name: part for name, part in value.items() if not isinstance(part, list) or part}
        return {str(name): storable(part) for name, part in kept.items() if part is not None}
    if isinstance(value, pd.Series | list):
        return (column := pd.Series(value)).to_numpy(None if pd.api.types.is_numeric_dtype(column) else object)
    return value


def find_node(names: Sequence[str], name: str) -> int:
    """The node of that name, in any letter case if that leaves no doubt."""
    if name in names:
        return names.index(name)
    alike = [node for node, other in enumerate(names) if other.casefold() == str(name).casefold()]
    if len(alike) != 1:
        raise suggest.unknown("node", name, names)
    return alike[0]


def _in_memory(entry: Any) -> Any:
    """An entry of `uns` with its arrays loaded, since `read_lazy` leaves them on disk."""
    return {name: _in_memory(value) for name, value in entry.items()} if isinstance(entry, Mapping) else loaded(entry)


@dataclass(frozen=True, eq=False)
class Result:
    """An annotated object."""

    handle: Handle
    keys: Keys

    @cached_property
    def record(self) -> Mapping[str, Any]:
        """`uns[key]`, in memory."""
        return _in_memory(self.handle.adata.uns[self.keys.uns])

    @cached_property
    def hierarchy(self) -> Hierarchy:
        """The model's hierarchy."""
        stored = self.record["hierarchy"]
        return Hierarchy(tuple(map(str, stored["name"])), tuple(map(int, stored["parent"])))

    @cached_property
    def _read_back(self) -> tuple[Annotation, bool]:
        keys, present = self.keys, self.handle.adata.obs.columns
        obs = pd.DataFrame({name: self.handle.column(name).array for name in astuple(keys) if name in present})
        labels = self.handle.column(keys.cell_type).array
        # The user may have deleted any column but the label.
        deleted = {keys.cell_type_unsmoothed: labels, keys.confidence: np.nan, keys.cell_type_ontology_term_id: None}
        obs = obs.assign(**{name: stand_in for name, stand_in in deleted.items() if name not in obs})
        nodes = pd.DataFrame(self.record["hierarchy"])
        if self.record["format_version"] == 1 or keys.model_type not in obs:
            obs, nodes = migration.from_version_1(obs, nodes, keys)
        described = (tuple(nodes[name].tolist()) for name in ("ontology_term_id", "lineage", "malignant"))
        given = self.record.get("corrections", {})
        own_terms = dict(zip(given.get("label", ()), given.get("ontology_term_id", ()), strict=True))
        renames = self.record.get("malignancy", {}).get("caller") != "labels"
        return from_columns(obs, keys, Vocabulary(self.hierarchy, *described), own_terms, renames=renames)

    @property
    def annotation(self) -> Annotation:
        """What was found, with the user's corrections. To write it again, use `restored`."""
        return self._read_back[0]

    def restored(self) -> Annotation:
        """The annotation, with the model's confidence put back where a call, a correction or a flag replaced it."""
        annotation, labels, call = self.annotation, self.annotation.labels, self.annotation.malignancy
        confidence = labels.confidence.copy()
        # A stored confidence is not the model's if it is missing, or is the score of a cancer call.
        replaced = np.isnan(confidence) | (call is not None and call.renames and confidence == call.scores)
        rows = np.flatnonzero((annotation.renamed | annotation.corrected | replaced) & (labels.final >= 0))
        confidence[rows] = np.nan
        if annotation.quality:  # without the nodes, the lowered confidence is the best that is left
            rows = np.union1d(rows, np.flatnonzero(labels.confidence == annotation.quality.highest_confidence))
        if len(rows) and self.keys.node_probabilities in self.handle.adata.obsm:
            products = path_products(self.node_probabilities(rows), self.hierarchy)
            confidence[rows] = products[np.arange(len(rows)), self.hierarchy.leaves[labels.final[rows]]]
        return replace(annotation, labels=labels._replace(confidence=confidence))

    @cached_property
    def updates(self) -> Entries:
        """The ids, lineages and colours that fit any labels that the user assigned to `obs`; else empty."""
        if not self._read_back[1]:
            return Entries({}, {})
        found = entries(self.restored(), self.keys, self.record)
        if self.keys.corrected in self.handle.adata.obs.columns:
            found.obs.setdefault(self.keys.corrected, nothing(self.handle.adata.n_obs))
        return found

    def column(self, key: str) -> pd.Series:
        """An `obs` column, brought up to date if it is one of the annotation's."""
        if key in astuple(self.keys) and key in self.updates.obs:
            return pd.Series(self.updates.obs[key], index=self.handle.adata.obs_names, name=key)
        return self.handle.column(key)

    @property
    def node_table(self) -> NodeTable:
        """The node probabilities as they are stored."""
        if self.keys.node_probabilities not in self.handle.adata.obsm:
            raise ValueError(
                f"obsm has no {self.keys.node_probabilities!r}. Run cs.tl.annotate with node_probabilities=True."
            )
        return self.handle.adata.obsm[self.keys.node_probabilities]

    def node_probabilities(self, rows: slice | NDArray[np.intp] = slice(None)) -> NDArray[np.float32]:
        """Cells by all nodes, the root included: each one's probability given its parent."""
        return np.pad(dense_rows(self.node_table, rows), ((0, 0), (1, 0)), constant_values=1)

    @cached_property
    def expression(self) -> Expression:
        """The expression, from where annotation was told to look for it."""
        params = self.record["params"]
        given = {name: params[name] for name in ("layer", "use_raw", "gene_symbols") if name in params}
        return open_expression(self.handle.adata, **given)

    @cached_property
    def has_expression(self) -> bool:
        """Whether it can still be read. Users often scale the matrix after annotating it, and keep no copy."""
        try:
            _ = self.expression
        except ValueError as error:
            logger.warning(f"Markers are left out. {error}")
            return False
        return True

    def row_of(self, cell: str | int) -> int:
        """The position of a cell that is given by its name or position."""
        names = self.handle.adata.obs_names
        if not isinstance(cell, str):
            if not -len(names) <= cell < len(names):
                raise ValueError(f"There is no cell {cell}: the data have {len(names):,}.")
            return int(cell) % len(names)
        rows = np.flatnonzero(names == cell)
        if len(rows) != 1:
            raise ValueError(f"{len(rows)} cells are named {cell!r}. Give one of obs_names, or a cell's position.")
        return int(rows[0])


def _runs(handle: Handle) -> list[str]:
    """The `key_added` of each stored annotation."""
    return [name for name, value in handle.adata.uns.items() if isinstance(value, Mapping) and "hierarchy" in value]


def known_cells(handle: Handle) -> NDArray[np.bool_]:
    """A mask of the barcodes that any stored annotation found to be cells; of all barcodes if there is none."""
    results = [Result(handle, Keys.under(key)) for key in _runs(handle)]
    masks = [result.annotation.cells for result in results if result.keys.quality in handle.adata.obs.columns]
    return np.logical_or.reduce(masks) if masks else np.ones(handle.adata.n_obs, bool)


def open_result(data: Any, key: str = "census", mod: str | None = None) -> Result:
    """The annotation that was written under `key_added=key`. One that is open already is not read again."""
    if isinstance(data, Result):
        return data
    handle = resolve(data, mod)
    if not (runs := _runs(handle)):
        if Keys.under(key).cell_type in handle.adata.obs.columns:
            raise ValueError(
                f"The data have labels but have lost uns[{key!r}], as after anndata.concat. "
                "Run cs.tl.annotate on the joined data, with sample_key."
            )
        raise ValueError("The data have not been annotated. Run cs.tl.annotate first.")
    if key not in runs:
        raise suggest.unknown("annotation key", key, runs)
    result = Result(handle, Keys.under(key))
    if (version := result.record["format_version"]) > RESULT_VERSION:
        raise ValueError(
            f"The annotation has format version {version}, and this release reads up to {RESULT_VERSION}. "
            "Upgrade census-sc."
        )
    return result
