"""What a finished classifier, such as the built-in one, suggests about the user's types.

One study shows few protocols and donors, so a fit to it alone leans on genes that tell types apart only there. The
built-in classifier has seen many. Its weights are where the fit starts, and the user's cells correct them.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from census_sc._core.numeric import sampling

from .default import DefaultClassifier
from .routing import softmax

CELLS_PER_TYPE = 100  # enough to see what a type is like
LEAST_RELIANCE = 0.8
RIDGE = 0.01  # keeps the factor finite when the suggested weights alone part all types


class Prior(NamedTuple):
    """A classifier, and for each column of the user's cells its gene or -1."""

    classifier: DefaultClassifier
    column_gene: NDArray[np.int32]

    def likeness(self, cells: csr_array, types: NDArray[np.intp]) -> NDArray[np.float32]:
        """The user's types by the classifier's: the mean probability."""
        rows = some_of_each(types)
        members = csr_array((1 / np.bincount(types[rows])[types[rows]], (types[rows], np.arange(len(rows)))))
        return (members @ self.classifier.scorer(self.column_gene).probabilities(cells[rows])).astype(np.float32)

    def suggestion(self, cells: csr_array, types: NDArray[np.intp]) -> "Suggestion":
        """Each of the user's types gets the weights of the types that its cells are taken for."""
        weights, likeness = self.classifier.linear.weights, self.likeness(cells, types)
        mixed, sizes = weights @ (likeness - likeness.mean(axis=0)).T, weights.std(axis=1)
        reliance = np.append(sizes / np.median(sizes), 0).clip(min=LEAST_RELIANCE).astype(np.float32)
        return Suggestion(np.pad(mixed, ((0, 1), (0, 0))), reliance).of(self.column_gene)


class Suggestion(NamedTuple):
    """What is expected of each gene before the fit."""

    weights: NDArray[np.float32]
    """Genes by types, up to a factor."""
    reliance: NDArray[np.float32]
    """How much the classifier relies on the gene for any of its types; 1 for a usual one."""

    def of(self, genes: NDArray) -> Self:
        """For some of the genes."""
        return type(self)(self.weights[genes], self.reliance[genes])


def some_of_each(types: NDArray[np.intp]) -> NDArray[np.intp]:
    """Up to `CELLS_PER_TYPE` positions of each type, evenly spaced."""
    return np.flatnonzero(sampling.places_within(types) % -(-np.bincount(types)[types] // CELLS_PER_TYPE) == 0)


def best_use(logits: NDArray[np.float32], types: NDArray[np.intp]) -> tuple[np.float32, NDArray[np.float32]]:
    """The factor and the intercepts with which `logits` predict `types` best, if each type counts the same."""
    from scipy.optimize import minimize

    rows = some_of_each(types)
    own, weights = (np.arange(len(rows)), types[rows]), 1 / np.bincount(types[rows])[types[rows]]
    centre = np.average(logits[rows], axis=0, weights=weights)
    centred = logits[rows] - centre

    def loss_and_gradient(values: NDArray) -> tuple[float, NDArray]:
        errors = softmax((values[0] * centred + values[1:]).astype(np.float32))
        loss = RIDGE * values @ values - weights @ np.log(errors[own])
        errors[own] -= 1
        return loss, 2 * RIDGE * values + np.append(weights @ (errors * centred).sum(axis=1), weights @ errors)

    best = minimize(loss_and_gradient, np.append(1, np.zeros(len(centre))), jac=True, method="L-BFGS-B").x
    return np.float32(best[0]), (best[1:] - best[0] * centre).astype(np.float32)
