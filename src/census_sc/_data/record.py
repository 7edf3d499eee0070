"""What annotation leaves in an object, as later steps read it back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from census_sc._core.hierarchy import Hierarchy
from census_sc._core.palette import node_colors

from . import suggest
from .adapter import Handle, resolve
from .expression import Expression, open_expression
from .keys import MALIGNANT_CELL, POSSIBLY_MALIGNANT_CELL, UNKNOWN, Keys
from .storage import loaded

RESULT_VERSION = 1
FIXED_COLORS = {UNKNOWN: "#bbbbbb", MALIGNANT_CELL: "#111111", POSSIBLY_MALIGNANT_CELL: "#777777"}


def hierarchy_record(hierarchy: Hierarchy, ontology_ids: Sequence[str]) -> dict[str, NDArray]:
    """`uns[key]["hierarchy"]`: parallel arrays with an entry for each node."""
    return {
        "name": np.array(hierarchy.names, dtype=object),
        "parent": np.array(hierarchy.parents),
        "ontology_term_id": np.array(ontology_ids, dtype=object),
    }


def categorical(
    codes: NDArray[np.integer], values: Sequence[str], order: Sequence[int] | None = None
) -> pd.Categorical:
    """`values[codes]`, and "unknown" for -1. The categories are the values in use, by `order` if there is one."""
    values = [*values, UNKNOWN]
    used = np.bincount(codes % len(values), minlength=len(values)) > 0
    ranked = [*(range(len(values) - 1) if order is None else order), -1]
    categories = pd.Index(list(dict.fromkeys(values[index] for index in ranked if used[index])))
    return pd.Categorical.from_codes(categories.get_indexer(pd.Index(values))[codes], categories)


def categorical_or(
    codes: NDArray[np.integer], values: Sequence[str], order: Sequence[int], others: pd.Series, kept: NDArray[np.bool_]
) -> pd.Categorical:
    """As `categorical`, but the `kept` cells have their value in `others`, such as a label that a user gave by hand."""
    kept = kept & (others.notna() & ~others.isin([UNKNOWN])).to_numpy()
    own, names = pd.factorize(others[kept].astype(str), sort=True)
    codes = codes.copy()
    codes[kept] = len(values) + own
    return categorical(codes, [*values, *names], [*order, *range(len(values), len(values) + len(names))])


def label_colors(labels: Sequence[str] | pd.Index, hierarchy: Hierarchy) -> NDArray:
    """The colour of each label, as `uns["<column>_colors"]` wants them."""
    colors = FIXED_COLORS | node_colors(hierarchy)
    return np.array([colors.get(label, FIXED_COLORS[UNKNOWN]) for label in labels], dtype="U7")


def find_node(names: Sequence[str], name: str) -> int:
    """The node of that name, in any letter case if that leaves no doubt."""
    if name in names:
        return names.index(name)
    alike = [node for node, other in enumerate(names) if other.casefold() == str(name).casefold()]
    if len(alike) != 1:
        raise suggest.unknown("node", name, names)
    return alike[0]


def _in_memory(entry: Any) -> Any:
    """`read_lazy` leaves the arrays of `uns` on disk."""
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

    def node_probabilities(self, rows: slice | NDArray[np.intp] = slice(None)) -> NDArray[np.float32]:
        """Cells by all nodes, the root included: each one's probability given its parent."""
        if self.keys.node_probabilities not in self.handle.adata.obsm:
            raise ValueError(
                f"obsm has no {self.keys.node_probabilities!r}. Run cs.tl.annotate with node_probabilities=True."
            )
        stored = np.asarray(self.handle.adata.obsm[self.keys.node_probabilities][rows], dtype=np.float32)
        return np.pad(stored, ((0, 0), (1, 0)), constant_values=1)

    def expression(self) -> Expression:
        """The expression, from where annotation was told to look for it."""
        params = self.record["params"]
        given = {name: params[name] for name in ("layer", "use_raw", "gene_symbols") if name in params}
        return open_expression(self.handle.adata, **given)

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

    def nodes(self) -> NDArray[np.intp]:
        """Each cell's type before any cancer call, as a node; -1 for a cell that has none."""
        names = pd.Index(self.hierarchy.names)
        own, normal = (names.get_indexer(pd.Index(labels)) for labels in self._labels())
        return np.where((own < 0) | self.relabelled(), normal, own)

    def relabelled(self) -> NDArray[np.bool_]:
        """The cells whose label a cancer call replaced. A model may have a type of the same name."""
        own, normal = (labels.isin([MALIGNANT_CELL, POSSIBLY_MALIGNANT_CELL]).to_numpy() for labels in self._labels())
        return own & ~normal

    def _labels(self) -> tuple[pd.Series, pd.Series]:
        """The labels as they stand, and as they stood before any cancer call."""
        own, has_call = self.handle.column(self.keys.cell_type), self.keys.normal_type in self.handle.adata.obs.columns
        return own, self.handle.column(self.keys.normal_type) if has_call else own


def open_result(data: Any, key: str = "census", mod: str | None = None) -> Result:
    """The annotation that was written under `key_added=key`."""
    handle = resolve(data, mod)
    runs = [name for name, value in handle.adata.uns.items() if isinstance(value, Mapping) and "hierarchy" in value]
    if not runs:
        raise ValueError("The data have not been annotated. Run cs.tl.annotate first.")
    if key not in runs:
        raise suggest.unknown("annotation key", key, runs)
    return Result(handle, Keys.under(key))
