"""The default classifier: linear evidence on log expression, which trees correct in some models."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from census_sc._core.numeric.jit import summing_kernel
from census_sc._core.numeric.product import multiply

from .features import cell_levels, cell_ranks, gather, marker_columns
from .linear import Linear, MeasuredWeights, for_measured, zero_filled
from .novelty import Resemblance, Typical
from .restriction import Restriction
from .routing import node_totals, softmax
from .scoring import Classifier, Evidence, Scorer, Scores

OPEN_QUESTION = 2e-3  # a node's trees are asked only if its other children hold this much of a cell's probability


@dataclass(frozen=True, eq=False)
class DefaultClassifier(Classifier):
    """Linear evidence with calibrated confidence and novelty."""

    linear: Linear
    tree_weight: float = 0.0
    temperature: float = 1.0
    typical: Typical | None = None
    half_trust: float = 0.0
    """The number of detected genes at which a cell's logits count half."""

    recipe_name, stabilizing, has_novelty = "default", "graph", True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.linear.weights.shape != (self.n_genes, len(self.hierarchy.leaves)):
            raise ValueError("The linear evidence does not fit the model's genes and types.")
        if self.typical and len(self.typical.level) != len(self.hierarchy.leaves):
            raise ValueError("The novelty score does not fit the model's types.")
        if not (0 <= self.tree_weight <= 1 and 0.01 <= self.temperature <= 100 and 0 <= self.half_trust <= 1e4):
            raise ValueError("The weight of the trees or the temperature is out of range.")

    @property
    def profiles(self) -> NDArray[np.float32]:
        """See `Classifier.profiles`."""
        return self.linear.profiles

    def scorer(self, column_gene: NDArray[np.integer]) -> "DefaultScorer":
        """See `Classifier.scorer`."""
        return DefaultScorer(self, column_gene)

    def marker_merits(self, nodes: Sequence[int]) -> NDArray[np.float64]:
        """Genes that are higher in a node than in the other `nodes`, and that the weights rely on."""
        below = self.hierarchy.below[nodes] / self.hierarchy.below[nodes].sum(axis=1, keepdims=True)
        profiles, weights = below @ self.profiles, below @ self.linear.weights.T
        usual, merits = np.median(self.profiles, axis=0), np.zeros((len(nodes), self.n_genes))
        for row, merit in enumerate(merits):
            others = np.delete(profiles, row, axis=0) if len(nodes) > 1 else self.profiles
            lead = profiles[row] - (others.mean(axis=0) + others.max(axis=0)) / 2
            weight = weights[row] - (weights.mean(axis=0) if len(nodes) > 1 else 0)
            # Genes that every cell expresses differ most in absolute terms, and tell a reader least.
            rarity = profiles[row] / (profiles[row] + 4 * usual + 1e-9)
            merit[:] = lead.clip(min=0) * np.sqrt(weight.clip(min=0)) * rarity**2
        return merits

    def describe(self) -> str:
        """See `Classifier.describe`."""
        linear = "Cells are scored by multinomial logistic regression on log expression"
        if not (self.trees and self.tree_weight):
            return f"{linear}."
        return f"{linear}, and gradient-boosted trees on marker ranks have {self.tree_weight:.0%} of each decision."


@lru_cache(maxsize=4)
def _weights_for(classifier: DefaultClassifier, genes: bytes) -> MeasuredWeights:
    return for_measured(classifier.linear, np.frombuffer(genes, bool))


class DefaultScorer(Scorer):
    """Allows for the genes that were not measured."""

    def __init__(self, classifier: DefaultClassifier, column_gene: NDArray[np.integer]) -> None:
        super().__init__(classifier.n_genes, column_gene)
        self.classifier, self.projection = classifier, _weights_for(classifier, self.measured.tobytes())
        self.panel = self.projection.panel

    @property
    def expected(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """See `Scorer.expected`."""
        return self.projection.intercept / self.classifier.temperature, self.projection.expected

    def read(self, chunk: csr_array) -> tuple[NDArray[np.float32], Resemblance]:
        """Each cell's logits, and how well it fits its best type."""
        classifier, projection = self.classifier, self.projection
        cells = gather(chunk, self.column_gene, classifier.n_genes)
        levels = cell_levels(cells, projection.total)
        logits = linear = multiply(levels, projection.weights)[:, : len(projection.intercept)] + projection.intercept
        if classifier.trees and classifier.tree_weight:
            logits = linear + self._tree_corrections(cell_ranks(cells), softmax(linear))
        best, cosine = logits.argmax(axis=1), np.zeros(len(logits), np.float32)
        _dot_rows(levels.indptr, levels.indices, levels.data, projection.directions, best, cosine)
        lead = linear[np.arange(len(best)), best] - linear.mean(axis=1)
        detected = np.log1p(np.diff(levels.indptr) / projection.coverage, dtype=np.float32)
        return logits, Resemblance(best, np.column_stack([np.log(cosine + 0.01), lead]), detected)

    def evidence(self, chunk: csr_array) -> Evidence:
        """See `Scorer.evidence`."""
        classifier, (logits, resemblance) = self.classifier, self.read(chunk)
        detected, typical = np.expm1(resemblance.log_detected) * self.projection.coverage, classifier.typical
        trust: NDArray = detected / np.maximum(detected + classifier.half_trust, 1e-9)
        logits /= classifier.temperature
        shortfall = typical.shortfall(resemblance) if typical else np.full(len(logits), np.nan, np.float32)
        return Evidence(logits, trust, shortfall, np.empty((len(logits), 0), np.float32))

    def score(self, evidence: Evidence, restriction: Restriction, gains: NDArray[np.float32] | None = None) -> Scores:
        """See `Scorer.score`."""
        logits, belongs = restriction(evidence.logits)
        unsmoothed, wished = np.where(evidence.trust > 0, logits.argmax(axis=1), -1), np.full(len(logits), -1)
        types = softmax((logits if gains is None else logits + gains) * evidence.trust[:, None])
        if belongs is not None:
            # A cell that is of no allowed type could be given any of them.
            types *= belongs[:, None]
            types += np.outer(1 - belongs, restriction.allowed / np.float32(restriction.allowed.sum()))
            wished[belongs < 0.5] = evidence.logits[belongs < 0.5].argmax(axis=1)
        return Scores(types, unsmoothed, wished, *evidence[2:])

    def _tree_corrections(self, ranks: csr_array, types: NDArray[np.float32]) -> NDArray[np.float32]:
        """What the trees add to each type's logit: at each node, part of the way from the linear answer to theirs."""
        hierarchy, weight = self.classifier.hierarchy, self.classifier.tree_weight
        totals = np.ascontiguousarray(node_totals(types, hierarchy).T)
        corrections = np.zeros_like(totals)
        for node in np.unique(hierarchy.parents[1:]):
            children = slice(*hierarchy.first_child[node : node + 2])
            corrections[children] = corrections[node]
            rows = np.flatnonzero(totals[node] - totals[children].max(axis=0) >= OPEN_QUESTION * (1 - weight))
            if len(rows) and (trees := self.classifier.trees.get(node)):
                answer = softmax(trees.margins(marker_columns(ranks, rows, trees.markers))).T
                # Trees take a gene that was not measured for one that is off, so they count for less without it.
                trust = weight * float(self.measured[trees.markers].mean()) ** 2
                prior = totals[children, rows] / totals[node, rows]
                corrections[children, rows] += trust * (np.log(answer) - np.log(prior))
        return corrections[hierarchy.leaves].T

    def weigh_genes(self, cell: csr_array, child: int, rival: int) -> NDArray[np.floating]:
        """Each gene's part in the linear log-odds."""
        below = self.classifier.hierarchy.below
        slopes = self.projection.weights[cell.indices, : below.shape[1]]
        lead = slopes[:, below[child]].mean(axis=1) - slopes[:, below[rival]].mean(axis=1)
        return cell_levels(cell, self.projection.total).data * lead

    def is_zero_filled(self, seen: NDArray[np.bool_], n_cells: int) -> bool:
        """See `Scorer.is_zero_filled`."""
        return zero_filled(self.classifier.linear, self.measured, seen, n_cells)


@summing_kernel
def _dot_rows(indptr: NDArray, genes: NDArray, data: NDArray, table: NDArray, chosen: NDArray, out: NDArray) -> None:
    for cell in range(len(out)):
        total, row = np.float32(0), table[chosen[cell]]
        for j in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
            total += data[j] * row[np.uint32(genes[j])]
        out[cell] = total
