"""What the classifiers see of a cell: levels and percentile ranks that do not depend on its scale."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from census_sc._core.numeric.jit import kernel, summing_kernel
from census_sc._core.numeric.rows import assemble, with_values

TOTAL = 2000  # levels are log(1 + counts per this many counts of the model's genes)
STEPS = 16  # values tie within a sixteenth of a doubling, so ranking is a count and not a sort
DOUBLINGS = 32
PERCENTILES = 100


def gather(cells: csr_array, column_gene: NDArray[np.int32], n_genes: int) -> csr_array:
    """The values of the columns that have a gene (not -1). The columns of one gene are added up."""
    size = cells.indptr[-1] - cells.indptr[0] + 1
    values, genes, indptr = np.empty(size, np.float32), np.empty(size, np.int32), np.zeros(len(cells.indptr), np.int64)
    _gather(cells.indptr, cells.indices, cells.data, column_gene, n_genes, (indptr, genes, values))
    indptr = indptr.astype(np.int32) if size < 2**31 else indptr
    return assemble(values[: indptr[-1]], genes[: indptr[-1]], indptr, n_genes)


@kernel
def _gather(indptr: NDArray, columns: NDArray, data: NDArray, column_gene: NDArray, n_genes: int, out: tuple) -> None:
    ends, genes, values = out
    # The few genes with several columns get a code below -1, and the place of their value in the latest cell.
    codes, n_columns, place = column_gene.copy(), np.zeros(n_genes + 1, np.int32), np.full(n_genes, -1, np.int64)
    for gene in column_gene:
        n_columns[gene] += 1
    for column, gene in enumerate(column_gene):
        codes[column] = -2 - gene if (gene >= 0) & (n_columns[gene] > 1) else gene
    for cell in range(len(indptr) - 1):
        free = np.uint64(ends[cell])  # unsigned indices spare numba's check for negative ones
        for j in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
            gene, value = codes[np.uint32(columns[j])], data[j]
            if gene < -1:
                gene = np.int32(-2 - gene)
                if place[gene] >= ends[cell]:
                    values[place[gene]] += value
                    continue
                place[gene] = free
            genes[free], values[free] = gene, value
            free += np.uint64(gene >= 0)  # no branch, since the processor could not predict it
        ends[cell + 1] = free


def cell_levels(cells: csr_array, total: float = TOTAL) -> csr_array:
    """Log expression, of unit length in each cell, from positive linear values with no repeated gene."""
    levels = np.empty(len(cells.data), np.float32)
    _one_plus_shares(cells.indptr, cells.data, float(total), levels)
    _to_unit_length(cells.indptr, np.log(levels, out=levels))
    return with_values(cells, levels)


@summing_kernel
def _one_plus_shares(indptr: NDArray, data: NDArray, total: float, out: NDArray) -> None:
    for cell in range(len(indptr) - 1):
        start, stop, depth = np.uint64(indptr[cell]), np.uint64(indptr[cell + 1]), 0.0
        for j in range(start, stop):
            depth += data[j]
        factor = total / depth
        for j in range(start, stop):
            out[j] = 1 + data[j] * factor


@summing_kernel
def _to_unit_length(indptr: NDArray, data: NDArray) -> None:
    for cell in range(len(indptr) - 1):
        start, stop, squares = np.uint64(indptr[cell]), np.uint64(indptr[cell + 1]), np.float32(1e-30)
        for j in range(start, stop):
            squares += data[j] * data[j]
        factor = np.float32(1) / np.sqrt(squares)
        for j in range(start, stop):
            data[j] *= factor


def cell_ranks(cells: csr_array) -> csr_array:
    """Mid-ranks among each cell's detected genes, from 0 to 1."""
    ranks = np.empty_like(cells.data)
    _ranks(cells.indptr, cells.data, ranks)
    return with_values(cells, ranks)


@kernel
def _ranks(indptr: NDArray, data: NDArray, out: NDArray) -> None:
    count, rank = np.zeros(STEPS * DOUBLINGS, np.int32), np.zeros(STEPS * DOUBLINGS, np.float32)
    for cell in range(len(indptr) - 1):
        values, own = data[indptr[cell] : indptr[cell + 1]], out[indptr[cell] : indptr[cell + 1]]
        if not len(values):
            continue
        steps, top, below = own.view(np.int32), 0, 0
        factor = np.float32(1.001) / values.min()  # whole counts sit on the steps' edges: move them clear of those
        for j in range(len(values)):
            own[j] = values[j] * factor
            # A float's exponent and first four bits, less those of 1.0, are its logarithm in steps.
            steps[j] = min(max((steps[j] >> 19) - 127 * STEPS, 0), len(count) - 1)
            count[steps[j]] += 1
            top = max(top, steps[j])
        for step in range(top + 1):
            rank[step] = (below + count[step] / 2) / len(values)
            below, count[step] = below + count[step], 0
        for j in range(len(values)):
            own[j] = rank[steps[j]]


def marker_columns(ranks: csr_array, rows: NDArray[np.intp], markers: NDArray[np.int32]) -> NDArray[np.float32]:
    """Dense `ranks[rows][:, markers]` with NaN where nothing is stored, and one spare column. No marker may repeat."""
    column = np.full(ranks.shape[1], len(markers), np.uint32)  # other genes land in the spare column
    column[markers] = np.arange(len(markers))
    dense = np.full((len(rows), len(markers) + 1), np.nan, np.float32)
    _scatter(ranks.indptr, ranks.indices, ranks.data, rows, column, dense)
    return dense


@kernel
def _scatter(indptr: NDArray, genes: NDArray, data: NDArray, rows: NDArray, column: NDArray, dense: NDArray) -> None:
    for i in range(len(rows)):
        for j in range(np.uint64(indptr[rows[i]]), np.uint64(indptr[rows[i] + 1])):
            dense[i, column[np.uint32(genes[j])]] = data[j]


def distinct_ranks(cells: csr_array) -> NDArray[np.int32]:
    """Dense cells by genes: 0 where undetected, else 1, 2, ... for the cell's distinct values from the lowest up."""
    ranks = np.zeros(cells.shape, np.int32)
    for cell, row in enumerate(ranks):
        entries = slice(cells.indptr[cell], cells.indptr[cell + 1])
        row[cells.indices[entries]] = np.unique(cells.data[entries], return_inverse=True)[1] + 1
    return ranks


def marker_percentiles(ranks: NDArray[np.int32], markers: NDArray[np.int32]) -> NDArray[np.float32]:
    """The R package's features, cells by `markers`, from `distinct_ranks`. Undetected markers are NaN.

    A cell's m detected markers are ranked upwards, the earlier marker first in a tie. The ranks fill 100 bins, of which
    the first m % 100 hold one more than the rest, and the feature is the bin over the highest bin.
    """
    percentiles = np.full((len(ranks), len(markers)), np.nan, np.float32)
    _marker_percentiles(ranks, markers, percentiles)
    return percentiles


@kernel
def _marker_percentiles(ranks: NDArray, markers: NDArray, percentiles: NDArray) -> None:
    places = np.zeros(ranks.shape[1] + 1, np.int32)
    for cell in range(len(ranks)):
        row, top, detected = ranks[cell], 0, 0
        for gene in markers:
            places[row[gene]] += 1
            top = max(top, row[gene])
        for value in range(1, top + 1):
            places[value], detected = detected, detected + places[value]
        size, larger = divmod(detected, PERCENTILES)
        for feature in range(len(markers)):
            value = row[markers[feature]]
            if value:
                place = places[value]
                places[value] += 1
                index = place // (size + 1) if place < larger * (size + 1) else (place - larger) // size
                percentiles[cell, feature] = (index + 1) / min(detected, PERCENTILES)
        for value in range(top + 1):
            places[value] = 0
