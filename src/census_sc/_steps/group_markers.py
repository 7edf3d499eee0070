"""The genes that stand out in groups of the user's cells."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from census_sc._core.numeric import parallel
from census_sc._core.numeric.rows import log1p, per_10k
from census_sc._data.matrix.expression import Expression
from census_sc._data.matrix.workers import CELLS_PER_TASK, Workers

GROUPS_AT_ONCE = 100  # each group takes a sum for each gene, and this bounds their memory


def group_markers(
    expression: Expression, rows: NDArray[np.intp], groups: pd.Categorical, n_genes: int
) -> list[list[str]]:
    """For each group, the genes whose mean log expression most exceeds that of the other cells at the sorted `rows`.

    That lead is weighted by its share of the gene's level. Otherwise a group of deep cells gets housekeeping genes.
    """
    n_groups, symbols = len(groups.categories), expression.genes.symbols
    workers = Workers(expression.client, expression)
    codes = groups.codes.astype(np.intp) % (n_groups + 1)  # cells in no group still count among the others
    sizes = np.bincount(codes, minlength=n_groups + 1)

    def sums_of(codes: NDArray[np.intp], n_sums: int) -> NDArray[np.float64]:
        wanted, sums = np.flatnonzero((codes >= 0) & (codes < n_sums)), np.zeros((n_sums, len(symbols)))
        parts = (wanted[part] for part in parallel.blocks(len(wanted), CELLS_PER_TASK))
        for part in workers.results(workers.submit(_add_up, expression, rows[at], codes[at], n_sums) for at in parts):
            sums += part
        return sums

    batches, markers = parallel.blocks(n_groups + 1, GROUPS_AT_ONCE), []
    total = sums_of(np.zeros_like(codes), 1)[0] if len(batches) > 1 else None
    for batch in batches:
        sums = sums_of(codes - batch.start, batch.stop - batch.start)
        total = sums.sum(axis=0) if total is None else total
        for own, size in zip(sums, sizes[batch], strict=True):
            lead = own / max(size, 1) - (total - own) / max(len(rows) - size, 1)
            genes = np.flatnonzero((lead > 0) & (size < len(rows)))  # with no other cells, nothing stands out
            merit = lead[genes] ** 2 / own[genes]
            markers.append(list(dict.fromkeys(symbols[genes[np.argsort(-merit, kind="stable")[:n_genes]]])))
    return markers[:n_groups]


def _add_up(
    expression: Expression, rows: NDArray[np.intp], codes: NDArray[np.intp], n_sums: int
) -> NDArray[np.float64]:
    def of_chunk(chunk: csr_array, positions: slice) -> csr_array:
        own = codes[positions]
        return csr_array((np.ones(len(own)), (own, np.arange(len(own)))), (n_sums, len(own))) @ log1p(per_10k(chunk))

    sums = np.zeros((n_sums, len(expression.genes.symbols)))
    for _, part in expression.map(of_chunk, rows=rows):
        sums += part.toarray()
    return sums
