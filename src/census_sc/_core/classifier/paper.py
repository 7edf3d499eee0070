"""The paper's classifier: at each node, trees on the ranks of its markers, as in the R package."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from census_sc._core.numeric import parallel

from .features import cell_ranks, distinct_ranks, gather, marker_percentiles
from .restriction import Restriction
from .routing import to_types
from .scoring import Classifier, Evidence, Scorer, Scores

DENSE_VALUES = 1 << 21


@dataclass(frozen=True, eq=False)
class PaperClassifier(Classifier):
    """Trees of squared error at every decision, with no calibration or novelty."""

    recipe_name, stabilizing, has_novelty = "paper", "contour", False

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.trees) != len(self.hierarchy.splits):
            raise ValueError("A decision of the hierarchy has no trees, so the model is damaged.")

    def scorer(self, column_gene: NDArray[np.integer]) -> "PaperScorer":
        """See `Classifier.scorer`."""
        return PaperScorer(self, column_gene)

    def marker_merits(self, nodes: Sequence[int]) -> NDArray[np.float64]:
        """The markers that the trees on a node's path see. The last decision is the most specific."""
        hierarchy, merits = self.hierarchy, np.zeros((len(nodes), self.n_genes))
        for merit, node in zip(merits, nodes, strict=True):
            for height, child in enumerate(hierarchy.path(node)[1:]):
                parent = hierarchy.parents[child]
                if trees := self.trees.get(parent):
                    own = trees.markers[trees.marked == child - hierarchy.first_child[parent]]
                    merit[own] = height + np.linspace(1, 0.1, len(own))
        return merits

    def describe(self) -> str:
        """See `Classifier.describe`."""
        return "Each decision in the hierarchy of types is made by gradient-boosted trees on the ranks of its markers."


class PaperScorer(Scorer):
    """Takes a gene that was not measured for one that is off, as R does."""

    def __init__(self, classifier: PaperClassifier, column_gene: NDArray[np.integer]) -> None:
        super().__init__(classifier.n_genes, column_gene)
        self.classifier = classifier

    def node_scores(self, chunk: csr_array) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """Cells by nodes: the unclipped scores. Also, which cells have any of the genes."""
        hierarchy, cells = self.classifier.hierarchy, gather(chunk, self.column_gene, self.classifier.n_genes)
        scores = np.ones((cells.shape[0], len(hierarchy)), np.float32)
        for rows in parallel.blocks(len(scores), max(1, DENSE_VALUES // cells.shape[1])):
            ranks = distinct_ranks(cells[rows])
            for node, trees in self.classifier.trees.items():
                margins = trees.margins(marker_percentiles(ranks, trees.markers))
                if len(trees.base) == 2:
                    margins[:, 0] = 1 - margins[:, 1]
                else:
                    margins = margins.clip(1e-6, 1) / margins.clip(1e-6, 1).sum(axis=1, keepdims=True)
                scores[rows, hierarchy.children(node)] = margins
        return scores, np.diff(cells.indptr) > 0

    def evidence(self, chunk: csr_array) -> Evidence:
        """See `Scorer.evidence`."""
        nodes, has_genes = self.node_scores(chunk)
        logits = np.log(to_types(nodes, self.classifier.hierarchy))
        return Evidence(logits, has_genes.astype(np.float32), np.full(len(nodes), np.nan, np.float32), nodes)

    def score(self, evidence: Evidence, restriction: Restriction, gains: NDArray[np.float32] | None = None) -> Scores:
        """See `Scorer.score`."""
        types, best = to_types(evidence.nodes, self.classifier.hierarchy), evidence.logits.argmax(axis=1)
        types *= restriction.allowed
        unsmoothed = np.where(evidence.trust > 0, types.argmax(axis=1), -1)
        return Scores(types, unsmoothed, np.where(restriction.allowed[best], -1, best), *evidence[2:])

    def weigh_genes(self, cell: csr_array, child: int, rival: int) -> NDArray[np.floating]:
        """The rank of each marker, from 0 to 1, and negative for those of the rival."""
        hierarchy, sign = self.classifier.hierarchy, np.zeros(self.classifier.n_genes)
        trees = self.classifier.trees[hierarchy.parents[child]]
        marked = trees.marked + hierarchy.first_child[hierarchy.parents[child]]
        sign[trees.markers] = (marked == child).astype(int) - (marked == rival)
        return cell_ranks(cell).data * sign[cell.indices]
