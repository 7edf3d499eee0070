"""After labelling: which cells are doublets, and which are damaged."""

from functools import lru_cache, reduce
from operator import iadd
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from census_sc._core.numeric.rows import group_sums
from census_sc._core.numeric.sampling import even_shares
from census_sc._core.quality.damage import is_damaged
from census_sc._core.quality.doublets import USUAL_RATE, Shrunk, find_doublets
from census_sc._core.quality.modules import FIRST_MODULE, plain_slots, slot_count, slot_shares, with_modules
from census_sc._data.genes import Genes
from census_sc._data.matrix.expression import Expression
from census_sc._data.results.quality import Content, Quality
from census_sc._steps.specimen import Specimen

N_PROFILES, FEWEST_PER_PROFILE, CELLS_POOLED = 16, 3, 4000
HALF_PRECISION_FROM = 250_000  # cells, whose shares would take much memory
FEWEST_CELLS = 50  # among fewer, many a single cell has no other like it


class Flags(NamedTuple):
    """The quality of the cells at `rows`."""

    rows: NDArray[np.intp]
    found: Quality

    def add_to(self, quality: Quality) -> None:
        """Doublets of two species are known already, and stay."""
        is_open = quality.content[self.rows] == Content.GOOD
        for name in ("content", "doublet_scores", "second_types"):
            getattr(quality, name)[self.rows[is_open]] = getattr(self.found, name)[is_open]


def flag_cells(expression: Expression, specimen: Specimen, types: NDArray[np.intp], n_jobs: int | None) -> Flags:
    """Flag a specimen's cells, given each one's type. One that has none (-1) is passed as good."""
    found, typed = Quality.of(np.full(len(types), Content.GOOD, np.int8)), np.flatnonzero(types >= 0)
    found.doublet_scores[:] = USUAL_RATE
    if not len(typed):
        return Flags(specimen.rows, found)
    flags, specimen, types = Flags(specimen.rows, found), specimen.part(typed), types[typed]
    present, own = np.unique(types, return_inverse=True)
    has_pairs, slots = len(present) > 1 and len(types) >= FEWEST_CELLS, _plain_slots(expression.genes)
    if has_pairs:
        slots = with_modules(slots, _type_sums(expression, specimen, own, n_jobs), len(types))
    shares, n_genes = _shares(expression, specimen.rows, slots, n_jobs)
    if shares.shape[1] > FIRST_MODULE:
        cells = Shrunk(shares[:, FIRST_MODULE:], specimen.depths, n_genes, own)
        found.doublet_scores[typed], second = find_doublets(cells, n_jobs)
        doublets = typed[second >= 0]
        found.content[doublets], found.second_types[doublets] = Content.DOUBLET, present[second[second >= 0]]
    found.content[typed[is_damaged(shares[:, 0].astype(np.float32), specimen.depths, own)]] = Content.DAMAGED
    return flags


def _shares(
    expression: Expression, rows: NDArray[np.intp], slots: NDArray[np.uint8], n_jobs: int | None
) -> tuple[NDArray, NDArray[np.int32]]:
    """Cells by slots, and each cell's number of genes."""
    shares = np.empty((len(rows), slot_count(slots)), np.float32 if len(rows) < HALF_PRECISION_FROM else np.float16)
    n_genes = np.empty(len(rows), np.int32)

    def fill(chunk: csr_array, at: slice) -> None:
        shares[at], n_genes[at] = slot_shares(chunk, slots), np.diff(chunk.indptr)

    list(expression.map(fill, rows=rows, n_jobs=n_jobs))
    return shares, n_genes


def _type_sums(expression: Expression, specimen: Specimen, types: NDArray[np.intp], n_jobs: int | None) -> NDArray:
    """The commonest types by columns: molecules, also where the values are normalised."""
    sizes = np.bincount(types)
    kinds = np.argsort(-sizes, kind="stable")[: np.clip(np.count_nonzero(sizes >= FEWEST_PER_PROFILE), 2, N_PROFILES)]
    places = np.full(len(sizes), -1)
    places[kinds] = np.arange(len(kinds))
    profile = places[types]
    if len(types) > CELLS_POOLED:
        taken = _middling(specimen.depths, profile, even_shares(sizes[kinds], CELLS_POOLED))
        specimen, profile = specimen.part(taken), profile[taken]

    def of_chunk(chunk: csr_array, at: slice) -> NDArray:
        return group_sums(chunk, profile[at], len(kinds), np.ones(chunk.shape[0], np.float32))

    sums = reduce(iadd, (part for _, part in expression.map(of_chunk, rows=specimen.rows, n_jobs=n_jobs)))
    sums *= (np.bincount(profile + 1, specimen.depths)[1:] / sums.sum(axis=1)).astype(np.float32)[:, None]
    return sums


def _middling(depths: NDArray[np.float32], groups: NDArray[np.intp], quotas: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Each group's cells of middling depth, of which few are doublets. Ties are all taken, so order does not matter."""
    taken = np.zeros(len(depths), bool)
    for group, quota in enumerate(quotas):
        own = depths[groups == group]
        middle = np.sort(own)[(len(own) - quota) // 2 :][:quota]
        taken[groups == group] = (own >= middle[0]) & (own <= middle[-1])
    return taken


@lru_cache(maxsize=2)
def _plain_slots(genes: Genes) -> NDArray[np.uint8]:
    return plain_slots(np.isin(genes.symbols.astype("U3"), ["MT-", "Mt-", "mt-"]))
