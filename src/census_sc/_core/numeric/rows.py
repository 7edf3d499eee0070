"""Arithmetic on the rows of sparse matrices."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from .jit import kernel
from .parallel import blocks

ROWS_AT_ONCE = 1000


def assemble(data: NDArray, indices: NDArray, indptr: NDArray, n_columns: int) -> csr_array:
    """A CSR array on these very arrays. SciPy's constructor is slow, and would copy slices of larger ones."""
    matrix = with_values(_empty(len(indptr) - 1, n_columns), data)
    matrix.indices, matrix.indptr = indices, indptr
    return matrix


@lru_cache(maxsize=16)
def _empty(n_rows: int, n_columns: int) -> csr_array:
    return csr_array((n_rows, n_columns))


def with_values(matrix: csr_array, values: NDArray) -> csr_array:
    """A matrix with the same entries as `matrix`, and other values.

    It shares the indices, which may be the user's. SciPy's elementwise methods, comparisons and `max` would sort them
    in place and so scramble `matrix`: compute on `.data`, or copy first.
    """
    other = copy(matrix)  # many times quicker than the constructor
    other.data = values
    return other


def stacked(parts: Sequence[csr_array]) -> csr_array:
    """One below the other. A single part is not copied."""
    return parts[0] if len(parts) == 1 else vstack(parts, format="csr")


def spread(matrix: csr_array, per_row: NDArray) -> NDArray:
    """For each stored value, its row's entry in `per_row`."""
    return np.repeat(per_row, np.diff(matrix.indptr))


def reduce_rows(matrix: csr_array, operation: np.ufunc, dtype: type = np.float64) -> NDArray:
    """`operation` over the stored values of each row; 1 for an empty row, so that it can be a divisor."""
    filled = np.diff(matrix.indptr) > 0
    result = np.ones(matrix.shape[0], dtype=dtype)
    result[filled] = operation.reduceat(matrix.data, matrix.indptr[:-1][filled], dtype=dtype)
    return result


def by_blocks(matrix: csr_array, values_of: Callable[[csr_array], NDArray]) -> csr_array:
    """`matrix` with new float32 values, found for a few rows at a time so that the temporaries stay small."""
    values = np.empty(matrix.indptr[-1], np.float32)
    for rows in blocks(matrix.shape[0], ROWS_AT_ONCE):
        indptr = matrix.indptr[rows.start : rows.stop + 1]
        stored, shape = slice(indptr[0], indptr[-1]), (len(indptr) - 1, matrix.shape[1])
        values[stored] = values_of(csr_array((matrix.data[stored], matrix.indices[stored], indptr - indptr[0]), shape))
    return with_values(matrix, values)


def per_10k(matrix: csr_array) -> csr_array:
    """Counts per 10,000."""
    return by_blocks(matrix, lambda rows: rows.data / spread(rows, reduce_rows(rows, np.add) / 1e4))


def log1p(matrix: csr_array) -> csr_array:
    """log(1 + x), leaving the indices alone."""
    return with_values(matrix, np.log1p(matrix.data))


def group_sums(
    matrix: csr_array, groups: NDArray[np.integer], n_groups: int, weights: NDArray[np.floating] | None = None
) -> NDArray[np.floating]:
    """Groups by columns: the sum of each group's rows, in the precision of their `weights`. Group -1 is left out."""
    weights = np.ones(len(groups)) if weights is None else weights
    sums = np.zeros((n_groups, matrix.shape[1]), weights.dtype)
    _add_rows(matrix.indptr, matrix.indices, matrix.data, groups.astype(np.intp), weights, sums)
    return sums


@kernel
def _add_rows(
    indptr: NDArray, columns: NDArray, data: NDArray, groups: NDArray, weights: NDArray, sums: NDArray
) -> None:
    for row, group in enumerate(groups):
        if group >= 0:
            own, weight = sums[group], weights[row]
            for j in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                own[np.uint32(columns[j])] += data[j] * weight


def stored_columns(matrix: csr_array) -> NDArray[np.bool_]:
    """For each column, whether any row stores a value in it."""
    stored = np.zeros(matrix.shape[1], bool)
    _mark(matrix.indices, stored)
    return stored


@kernel
def _mark(indices: NDArray, stored: NDArray) -> None:
    for column in indices:
        stored[np.uint32(column)] = True


@kernel
def weighted_sums(points: NDArray, weights: NDArray, groups: NDArray, n_groups: int) -> NDArray:
    """The weighted sum of each group's points, as groups by axes."""
    sums = np.zeros((n_groups, points.shape[1]), np.float32)
    for point in range(len(points)):
        for axis in range(points.shape[1]):
            sums[groups[point], axis] += weights[point] * points[point, axis]
    return sums
