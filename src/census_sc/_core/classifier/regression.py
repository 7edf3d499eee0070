"""Ridge multinomial logistic regression on sparse rows, by stochastic gradient descent with momentum.

scikit-learn's solvers take ten times as long on these sizes, and have no penalty for each gene and no offset.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from census_sc._core.numeric.jit import kernel
from census_sc._core.numeric.product import padded
from census_sc._core.numeric.rows import with_values

STEPS, WARM_UP = 160, 10
BATCH, EPOCHS = (64, 512), 6  # the batch is as large as it takes to see each row this often
RATE, INTERCEPT_RATE, MOMENTUM = 2.2, 0.07, 0.9
CURVATURE = 300  # the largest eigenvalue of the genes' correlations is about this, which limits the step


class Examples(NamedTuple):
    """Rows to learn from."""

    levels: csr_array
    types: NDArray[np.intp]
    weights: NDArray[np.floating]
    """Each row's part in the loss."""
    offsets: NDArray[np.float32] | None = None
    """Rows by types: logits that the fit only adds to."""


def fit_linear(
    examples: Examples, penalty: float, scales: NDArray[np.float32], rng: np.random.Generator, steps: int = STEPS
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Weights (genes by types) and intercepts. A gene's penalty is `penalty` over the square of its scale."""
    levels, types, weights, offsets = examples
    n_types = types.max() + 1 if offsets is None else offsets.shape[1]
    offsets = np.zeros((1, n_types), np.float32) if offsets is None else offsets
    shares = (weights / weights.sum()).astype(np.float32)
    centre, squares = shares @ levels, shares @ with_values(levels, levels.data**2)
    ridge = (penalty / scales**2).astype(np.float32)
    units = (1 / (scales**-2.0 + RATE * 10 * ridge + CURVATURE * (squares - centre**2))).astype(np.float32)
    slopes, gradient, velocity = (padded(np.zeros((levels.shape[1], n_types))) for _ in range(3))
    intercept, drift = np.zeros((2, slopes.shape[1]), np.float32)
    # Rows are drawn at even steps along the types, so that every batch holds the types in their right shares.
    order, size = np.argsort(types, kind="stable"), int(np.clip(EPOCHS * len(types) // steps, *BATCH))
    edges, matrix = np.cumsum(weights[order]), (levels.indptr, levels.indices, levels.data)
    for step in range(steps):
        rows = order[np.searchsorted(edges, (np.arange(size) + rng.random(size)) / size * edges[-1])]
        batch = (rows, types[rows], offsets[rows % len(offsets)], np.float32(edges[-1] / size))
        summed = _add_gradient(matrix, batch, slopes, intercept - centre @ slopes, gradient)
        pace = min(1, (step + 1) / WARM_UP, 2 * (1 - step / steps))
        _descend((slopes, gradient, velocity), (centre, ridge, units), summed, np.float32(pace * RATE))
        drift = MOMENTUM * drift + summed
        intercept -= pace * INTERCEPT_RATE * n_types / float(edges[-1]) * (summed + MOMENTUM * drift)
    return slopes[:, :n_types].copy(), (intercept - centre @ slopes)[:n_types]


@kernel
def _add_gradient(matrix: tuple, batch: tuple, slopes: NDArray, intercept: NDArray, gradient: NDArray) -> NDArray:
    """Adds the batch's gradient of the slopes, and returns that of the intercepts."""
    (indptr, genes, data), (rows, types, offsets, weight) = matrix, batch
    width, n_types = slopes.shape[1], offsets.shape[1]
    errors, summed = np.zeros(width, np.float32), np.zeros(width, np.float32)
    for i in range(len(rows)):
        entries = range(np.uint64(indptr[rows[i]]), np.uint64(indptr[rows[i] + 1]))
        for k in range(n_types):
            errors[k] = intercept[k] + offsets[i, k]
        for j in entries:
            gene, value = np.uint32(genes[j]), data[j]
            for k in range(width):
                errors[k] += value * slopes[gene, k]
        top, total = errors[0], np.float32(0)
        for k in range(n_types):
            top = max(top, errors[k])
        for k in range(n_types):
            errors[k] = np.exp(max(errors[k] - top, np.float32(-25)))
            total += errors[k]
        errors[types[i]] -= total
        for k in range(n_types):
            errors[k] *= weight / total
            summed[k] += errors[k]
        for j in entries:
            gene, value = np.uint32(genes[j]), data[j]
            for k in range(width):
                gradient[gene, k] += value * errors[k]
    return summed


@kernel
def _descend(tables: tuple, by_gene: tuple, summed: NDArray, rate: np.float32) -> None:
    """Nesterov's step for centred genes. It leaves the gradient at 0."""
    (slopes, gradient, velocity), (centre, ridge, units), momentum = tables, by_gene, np.float32(MOMENTUM)
    for gene in range(len(slopes)):
        mean, pull, step = centre[gene], ridge[gene], rate * units[gene]
        for k in range(slopes.shape[1]):
            slope = gradient[gene, k] - mean * summed[k] + pull * slopes[gene, k]
            gradient[gene, k], velocity[gene, k] = 0, momentum * velocity[gene, k] + slope
            slopes[gene, k] -= step * (slope + momentum * velocity[gene, k])
