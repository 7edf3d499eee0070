"""What the steps find, as typed values that pass from one step to the next."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from census_sc._core.classifier.hierarchy import Hierarchy
from census_sc._core.malignancy.calls import Call
from census_sc._data import ontology
from census_sc._data.keys import MALIGNANT_CELL, POSSIBLY_MALIGNANT_CELL

from .categories import codes_among, nothing, only, overlaid
from .nodes import NodeTable, dense_rows, spread_rows
from .quality import Content, Quality

_UNSAID = -1  # in place of a `Call`, for a label that says nothing about malignancy


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The names that a model can give, with each node's ontology id and lineage, and whether it is malignant."""

    hierarchy: Hierarchy
    terms: tuple[str, ...]
    lineages: tuple[str, ...]
    malignant: tuple[bool, ...]

    def term_for(self, name: str) -> str:
        """The ontology id of any label: the model's, or else the one that the ontology knows by that name."""
        names = self.hierarchy.names
        return self.terms[names.index(name)] if name in names else ontology.term_for(name)


class Labels(NamedTuple):
    """What a model makes of each cell. Types index its leaves, and are -1 for a cell that gets none."""

    final: NDArray[np.intp]
    unsmoothed: NDArray[np.intp]
    confidence: NDArray[np.float32]
    novelty: NDArray[np.float32] | None
    nodes: NodeTable | None
    """Cells by the nodes below the root: each one's probability given its parent. Only `spread` makes it sparse."""

    def take(self, rows: NDArray[np.intp]) -> "Labels":
        """The labels of some cells."""
        nodes = None if self.nodes is None else dense_rows(self.nodes, rows)
        novelty = None if self.novelty is None else self.novelty[rows]
        return Labels(self.final[rows], self.unsmoothed[rows], self.confidence[rows], novelty, nodes)

    def put(self, rows: NDArray[np.intp], part: "Labels") -> "Labels":
        """Overwrite the labels at `rows` with `part`, in place."""
        for name in self._fields:
            if (whole := getattr(self, name)) is not None:
                whole[rows] = getattr(part, name)
        return self

    def spread(self, rows: NDArray[np.intp], n_barcodes: int) -> "Labels":
        """Labels for all barcodes: these at the sorted `rows`, and missing values at the others."""
        if len(rows) == n_barcodes:
            return self

        def among(values: Any, missing: float) -> Any:
            whole = np.full(n_barcodes, missing, values.dtype)
            whole[rows] = values
            return whole

        return self._replace(
            final=among(self.final, -1),
            unsmoothed=among(self.unsmoothed, -1),
            confidence=among(self.confidence, np.nan),
            novelty=None if self.novelty is None else among(self.novelty, np.nan),
            nodes=None if self.nodes is None else spread_rows(self.nodes, rows, n_barcodes),
        )


class Tumour(NamedTuple):
    """What is known of each malignant cell; missing for the rest. Each field is written under the key of its name."""

    cell_of_origin: pd.Categorical
    cell_of_origin_ontology_term_id: pd.Categorical
    cell_of_origin_probability: NDArray[np.float32]
    cell_of_origin_runner_up: pd.Categorical
    clone: pd.Categorical | None = None
    cancer_type: pd.Categorical | None = None


@dataclass(frozen=True, eq=False)
class Malignancy:
    """The cancer call on each cell."""

    calls: NDArray[np.int8]
    """Values of `Call`."""
    scores: NDArray[np.float32]
    tumour: Tumour
    renames: bool
    """Whether the call replaces the label. It does not if the model has malignant types of its own."""
    own_names: pd.Categorical | None = None
    """What the user calls cells that are malignant or uncertain, such as "clone A"; missing for the rest."""
    overruled: NDArray[np.bool_] | None = None
    """The cells whose call is the user's."""


@dataclass(frozen=True, eq=False)
class Annotation:
    """All that is known of each cell. `columns.to_columns` derives from it what users see."""

    vocabulary: Vocabulary
    labels: Labels
    malignancy: Malignancy | None = None
    own_types: pd.Categorical | None = None
    """The types that the user gave in place of the model's; missing for the other cells."""
    own_terms: Mapping[str, str] = field(default_factory=dict)
    """The ontology ids that the user gave for labels that the ontology does not know by name."""
    quality: Quality | None = None
    """`None` for a result of format 1, which had no quality flags."""

    @property
    def cells(self) -> NDArray[np.bool_]:
        """The barcodes that are cells. The others take no part in any count, plot or later step."""
        return np.ones(len(self.labels.final), bool) if self.quality is None else self.quality.content < Content.EMPTY

    @property
    def cells_without_host(self) -> NDArray[np.bool_]:
        """The cells without the mouse cells of a xenograft, whose genes are in other columns of the matrix."""
        return self.cells if self.quality is None or self.quality.host is None else self.cells & ~self.quality.host

    def with_call(self, call: Malignancy | None) -> Self:
        """A copy with a new cancer call, in which a xenograft's host cells are normal.

        Where the user overruled an earlier call, or named its malignant cells, that still holds.
        """
        if call and (host := self.cells & ~self.cells_without_host).any():
            calls = np.where(host, np.int8(Call.NORMAL), call.calls)
            call = replace(call, calls=calls, scores=np.where(host, np.float32(0), call.scores))
        if call and (before := self.malignancy):
            call = replace(call, calls=np.where(self.overruled, before.calls, call.calls), overruled=self.overruled)
            if before.own_names is not None:
                call = replace(call, own_names=only(before.own_names, replace(self, malignancy=call).renamed))
        return replace(self, malignancy=call)

    @property
    def corrected(self) -> NDArray[np.bool_]:
        """The cells whose type is the user's."""
        return np.zeros(len(self.labels.final), bool) if self.own_types is None else self.own_types.codes >= 0

    @property
    def overruled(self) -> NDArray[np.bool_]:
        """The cells whose cancer call is the user's."""
        cells = self.malignancy.overruled if self.malignancy else None
        return np.zeros(len(self.labels.final), bool) if cells is None else cells

    @property
    def malignant(self) -> NDArray[np.bool_]:
        """The cells that are called malignant."""
        return self.cells & (self.malignancy is not None and self.malignancy.calls == Call.MALIGNANT)

    @property
    def renamed(self) -> NDArray[np.bool_]:
        """The cells whose label comes from the cancer call."""
        if not (self.malignancy and self.malignancy.renames):
            return np.zeros(len(self.labels.final), bool)
        return (self.malignancy.calls != Call.NORMAL) & (self.labels.final >= 0)

    def nodes(self) -> NDArray[np.intp]:
        """Each cell's type, before any cancer call, as a node; -1 if it has none or the model does not know it."""
        hierarchy = self.vocabulary.hierarchy
        nodes = np.append(hierarchy.leaves, -1)[self.labels.final]
        if self.own_types is None:
            return nodes
        return np.where(self.corrected, codes_among(hierarchy.names, self.own_types), nodes)

    def corrected_labels(self) -> Labels:
        """The model's labels, with the user's type in their place wherever that is one of the model's."""
        own = pd.Index(self.vocabulary.hierarchy.leaves).get_indexer(self.nodes())
        return self.labels._replace(final=np.where((own < 0) | (self.labels.final < 0), self.labels.final, own))

    def term_for(self, name: str) -> str:
        """The ontology id of a label that the user gave."""
        return self.own_terms.get(name) or self.vocabulary.term_for(name)

    def with_types(self, given: pd.Categorical) -> Self:
        """A copy with the user's type wherever `given` has one. Giving the model's own type undoes a correction."""
        types = overlaid(nothing(len(given)) if self.own_types is None else self.own_types, given)
        is_models = codes_among(self.vocabulary.hierarchy.cell_types, types) == self.labels.final
        return replace(self, own_types=only(types, ~is_models | (self.labels.final < 0)))

    def with_labels(self, given: pd.Categorical) -> Self:
        """A copy with the user's label wherever `given` has one.

        The label of a normal type, or of a malignant cell, also overrules the cancer call. A name that says neither,
        such as "clone A", leaves the call as it is.
        """
        if self.malignancy is None:
            return self.with_types(given)
        said = np.array([*map(self._call_named, given.categories), _UNSAID], np.int8)[given.codes]
        calls = np.where(said == _UNSAID, self.malignancy.calls, said)
        call = replace(self.malignancy, calls=calls, overruled=self.overruled | (calls != self.malignancy.calls))
        renamed = replace(self, malignancy=call).renamed
        names = overlaid(nothing(len(given)) if call.own_names is None else call.own_names, given)
        names = only(names, renamed & ~names.isin([MALIGNANT_CELL, POSSIBLY_MALIGNANT_CELL]))
        return replace(self, malignancy=replace(call, own_names=names)).with_types(only(given, ~renamed))

    def _call_named(self, name: str) -> int:
        """The cancer call that a label implies."""
        names, term = self.vocabulary.hierarchy.names, self.term_for(name)
        if name == POSSIBLY_MALIGNANT_CELL:
            return Call.UNCERTAIN
        if ontology.MALIGNANT_TERM in ontology.ancestors(term):
            return Call.MALIGNANT
        if name in names:
            return Call.MALIGNANT if self.vocabulary.malignant[names.index(name)] else Call.NORMAL
        return _UNSAID if term == ontology.UNKNOWN else Call.NORMAL
