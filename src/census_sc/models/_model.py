"""A trained model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from census_sc._core.classifier.hierarchy import Hierarchy
from census_sc._core.classifier.scoring import Classifier
from census_sc._data import ontology
from census_sc._data.ontology import UNKNOWN
from census_sc._data.results.annotation import Vocabulary
from census_sc._io.output import StrPath

from . import _archive, _format
from ._card import card
from ._cell_type import CellType

SPECIES = ("human", "mouse", "unknown")


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A hierarchy of cell types and a classifier of them. It is immutable; printing it shows its card.

    Get one from :func:`census_sc.tl.train` or :func:`census_sc.models.load`.
    """

    classifier: Classifier
    genes: tuple[str, ...]
    species: str
    cell_types: tuple[CellType, ...]
    """In the order of the hierarchy's leaves."""
    name: str = "custom"
    version: str = "1"
    description: str = ""
    recipe: Mapping[str, Any] = field(default_factory=dict)
    """The parameters that it was trained with."""
    auc: Mapping[str, float] = field(default_factory=dict)
    """For each decision, by its node's name: the trees' area under the ROC curve on their training cells."""

    def __post_init__(self) -> None:
        if tuple(cell_type.name for cell_type in self.cell_types) != self.hierarchy.cell_types:
            raise ValueError("The model's cell types are not the leaves of its hierarchy.")
        if not 0 < len(self.genes) == len(set(self.genes)) == self.classifier.n_genes or self.species not in SPECIES:
            raise ValueError("The model's genes or species do not fit its classifier.")
        texts = (self.name, self.version, self.description, *self.genes, *self.hierarchy.names)
        if not all(isinstance(x, str) for x in texts) or not all(isinstance(x, int | float) for x in self.auc.values()):
            raise ValueError("A name or a figure in the model is of the wrong kind.")

    @property
    def hierarchy(self) -> Hierarchy:
        """The tree of cell types."""
        return self.classifier.hierarchy

    @property
    def published(self) -> bool:
        """Whether it works as the R package does, without linear evidence, calibration or novelty."""
        return self.classifier.recipe_name == "paper"

    @cached_property
    def lineages(self) -> np.ndarray:
        """The lineage of each type."""
        return np.array([kind.lineage for kind in self.cell_types])

    @cached_property
    def organs(self) -> tuple[str, ...]:
        """The organs that `organ=` may name."""
        return tuple(sorted({organ for kind in self.cell_types for organ in (*(kind.organs or ()), *kind.seen_in)}))

    @cached_property
    def ontology_ids(self) -> tuple[str, ...]:
        """For each node. A group has the term that its name stands for, or else the one that its types share."""
        of_type, ids = np.array([kind.ontology_id for kind in self.cell_types], object), []
        for node, name in enumerate(self.hierarchy.names):
            own = of_type[self.hierarchy.below[node]]
            if not self.hierarchy.children(node):
                ids.append(own[0])
            else:
                ids.append(term if (term := ontology.term_for(name)) != UNKNOWN else ontology.common_ancestor(own))
        return tuple(ids)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """What a result records of the model's types and groups."""
        kinds = {kind.name: kind for kind in self.cell_types}
        nodes = list(zip(self.hierarchy.names, self.ontology_ids, strict=True))
        lineages = tuple(kinds[name].lineage if name in kinds else ontology.lineage(term) for name, term in nodes)
        normal = self.hierarchy.below[:, [not kind.malignant for kind in self.cell_types]].any(axis=1)
        return Vocabulary(self.hierarchy, self.ontology_ids, lineages, tuple(np.logical_not(normal).tolist()))

    @cached_property
    def _members(self) -> Mapping[str, bytes]:
        """The content of its file. A loaded model keeps the bytes that it was stored with, and so its hash."""
        return _archive.encode(*_format.to_parts(vars(self)))

    @property
    def hash(self) -> str:
        """The SHA-256 of the content of its file, which is the same before saving and after loading."""
        return self._members["sha256"].decode()

    def save(self, path: StrPath) -> None:
        """Write the model to one file, whole or not at all."""
        _archive.write(self._members, path)

    @staticmethod
    def load(path: StrPath) -> "Model":
        """Read a file that :meth:`save` wrote. Nothing in it is run."""
        path = Path(path).expanduser()
        with _archive.reading(path) as members:
            model = Model(**_format.from_parts(*_archive.decode(members)))
        vars(model)["_members"] = members
        return model

    def __repr__(self) -> str:
        return f"<Model {self.name!r}: {len(self.cell_types)} cell types, {len(self.genes):,} {self.species} genes>"

    def __str__(self) -> str:
        paragraphs = [
            f"{self.name}, version {self.version} (SHA-256 {self.hash[:12]}): {len(self.cell_types)} cell types, "
            f"{len(self.genes):,} {self.species} genes, the {self.classifier.recipe_name} recipe. "
            + self.classifier.describe(),
            *self.description.splitlines(),
            f"Organs: {', '.join(self.organs)}." if self.organs else "",
        ]
        return card(paragraphs, [self.cell_types[index] for index in self.hierarchy.outline_order], self.auc)
