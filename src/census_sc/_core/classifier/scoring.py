"""What every classifier offers. `default.py` and `paper.py` hold the two that there are."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from .hierarchy import Hierarchy
from .panel import Panel
from .restriction import Restriction
from .routing import softmax
from .trees import Trees, in_range


class Evidence(NamedTuple):
    """What each cell's own expression says, with no type ruled out."""

    logits: NDArray[np.float32]
    """Cells by types."""
    trust: NDArray[np.float32]
    """The factor on a cell's logits, which is low if it has few of the model's genes and 0 if it has none."""
    shortfall: NDArray[np.float32]
    """See `Typical.shortfall`; NaN for the paper's recipe."""
    nodes: NDArray[np.float32]
    """The paper's unclipped scores, cells by nodes; no columns for the default recipe."""

    @property
    def calibrated(self) -> NDArray[np.float32]:
        """Cells by types: the logits of the cell's probabilities."""
        return self.logits * self.trust[:, None]


class Scores(NamedTuple):
    """One row for each cell."""

    types: NDArray[np.float32]
    """Cells by types: probabilities, next to 0 for types that are ruled out."""
    unsmoothed: NDArray[np.intp]
    """The best allowed type by the cell's own expression alone; -1 if it has none of the model's genes."""
    wished: NDArray[np.intp]
    """The ruled-out type that the cell is far more like than any allowed one, or -1."""
    shortfall: NDArray[np.float32]
    nodes: NDArray[np.float32]
    """As in `Evidence`."""


@dataclass(frozen=True, eq=False)
class Classifier(ABC):
    """Turns a cell's expression into scores. It checks its own indices, since the kernels do not."""

    hierarchy: Hierarchy
    n_genes: int
    trees: Mapping[int, Trees]
    """Boosted trees, by the node whose decision they make."""

    recipe_name: ClassVar[str]
    stabilizing: ClassVar[str]
    """The way to stabilise that suits its scores."""
    has_novelty: ClassVar[bool]

    def __post_init__(self) -> None:
        if not set(self.trees) <= set(self.hierarchy.splits.tolist()):
            raise ValueError("The nodes with trees are not the hierarchy's decisions.")
        for node, trees in self.trees.items():
            if len(trees.base) != len(self.hierarchy.children(node)) or not in_range(trees.markers, self.n_genes):
                raise ValueError(f"An index of node {self.hierarchy.names[node]!r} is out of range.")

    @property
    def profiles(self) -> NDArray[np.float32] | None:
        """Types by genes: the mean of `features.cell_levels`, if the classifier keeps it."""
        return None

    @abstractmethod
    def scorer(self, column_gene: NDArray[np.integer]) -> "Scorer":
        """Make it ready for data in which each column holds the gene `column_gene`, or none (-1)."""

    @abstractmethod
    def marker_merits(self, nodes: Sequence[int]) -> NDArray[np.float64]:
        """Nodes by genes: above 0 for a marker of the node, and higher for a better one."""

    @abstractmethod
    def describe(self) -> str:
        """A sentence on how it scores a cell."""


class Scorer(ABC):
    """A classifier made ready for one layout of columns."""

    panel: Panel | None = None
    """Set if so few genes were measured that a sample is best read by a model of its counts."""

    def __init__(self, n_genes: int, column_gene: NDArray[np.integer]) -> None:
        self.column_gene = column_gene.astype(np.int32)
        self.measured = np.bincount(column_gene[column_gene >= 0], minlength=n_genes) > 0

    @abstractmethod
    def evidence(self, chunk: csr_array) -> Evidence:
        """Read some cells."""

    def probabilities(self, chunk: csr_array) -> NDArray[np.float32]:
        """Cells by types: each cell's own probabilities, with no type ruled out."""
        return softmax(self.evidence(chunk).calibrated)

    @abstractmethod
    def score(self, evidence: Evidence, restriction: Restriction, gains: NDArray[np.float32] | None = None) -> Scores:
        """Weigh the evidence among the allowed types. `gains` are what the sample adds to the logits."""

    @abstractmethod
    def weigh_genes(self, cell: csr_array, child: int, rival: int) -> NDArray[np.floating]:
        """For each value of one cell over the classifier's genes, how far it speaks for a node against its sibling."""

    @property
    def expected(self) -> tuple[NDArray[np.float32], NDArray[np.float32]] | None:
        """If the logits are linear: the intercepts and, types by types, each type's direction from them."""
        return None

    def is_zero_filled(self, seen: NDArray[np.bool_], n_cells: int) -> bool:
        """Whether `n_cells` cells that show only the genes `seen` cannot have had the others measured."""
        return False
