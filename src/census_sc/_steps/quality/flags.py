"""After labelling: which cells are doublets, and which are damaged."""

from collections.abc import Sequence
from functools import lru_cache, reduce
from operator import iadd

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from census_sc._core.numeric.sampling import even_shares
from census_sc._core.quality.damage import is_damaged
from census_sc._core.quality.doublets import USUAL_RATE, Sample, find_doublets
from census_sc._core.quality.modules import FIRST_MODULE, plain_slots, slot_count, slot_shares, type_sums, with_modules
from census_sc._data.genes import Genes
from census_sc._data.matrix.expression import Expression
from census_sc._data.matrix.workers import Pending
from census_sc._data.results.quality import Content, Quality
from census_sc._steps.specimen import Specimen

from .barcodes import Cells

N_PROFILES, FEWEST_PER_PROFILE, CELLS_POOLED = 16, 3, 4000
HALF_PRECISION_FROM = 250_000  # cells, whose shares would take much memory
FEWEST_CELLS = 50  # among fewer, many a single cell has no other like it


def flag_cells(cells: Cells, types: NDArray[np.intp], expression: Expression, n_jobs: int | None) -> None:
    """Complete `cells.quality`, given each barcode's type, or -1."""
    quality = cells.quality
    quality.doublet_scores[quality.content == Content.GOOD] = USUAL_RATE
    _flag_all(quality, cells.specimens, types, expression, n_jobs)
    if expression.host is not None:
        _flag_all(quality, cells.hosts, types, expression.host, n_jobs)


def _flag_all(
    quality: Quality, specimens: Sequence[Specimen], types: NDArray[np.intp], expression: Expression, n_jobs: int | None
) -> None:
    typed = [one.part(has_type) for one in specimens if (has_type := types[one.rows] >= 0).any()]
    workers = expression.workers(expression, n_jobs=n_jobs)

    def tasks(index: int) -> list[Pending]:
        return [workers.submit(_flag, expression, typed[index], types[typed[index].rows], n_jobs)]

    for index, found in workers.each(tasks, [len(one.rows) for one in typed]):
        specimen = typed[index]
        is_open = quality.content[specimen.rows] == Content.GOOD  # doublets of two species are known already
        for name in ("content", "doublet_scores", "second_types"):
            getattr(quality, name)[specimen.rows[is_open]] = getattr(found, name)[is_open]


def _flag(expression: Expression, specimen: Specimen, types: NDArray[np.intp], n_jobs: int | None) -> Quality:
    present, own = np.unique(types, return_inverse=True)
    has_pairs, slots = len(present) > 1 and len(types) >= FEWEST_CELLS, _plain_slots(expression.genes)
    if has_pairs:
        slots = with_modules(slots, _type_sums(expression, specimen, own, n_jobs), len(types))
    shares, n_genes = _shares(expression, specimen.rows, slots, n_jobs)
    depths, found = specimen.depths, Quality.of(np.full(len(types), Content.GOOD, np.int8))
    found.doublet_scores[:] = USUAL_RATE
    if shares.shape[1] > FIRST_MODULE:
        found.doublet_scores[:], second = find_doublets(Sample(shares[:, FIRST_MODULE:], depths, n_genes, own), n_jobs)
        found.content[second >= 0], found.second_types[second >= 0] = Content.DOUBLET, present[second[second >= 0]]
    found.content[is_damaged(shares[:, 0].astype(np.float32), depths, own)] = Content.DAMAGED
    return found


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
    parts = expression.map(lambda x, at: type_sums(x, profile[at], len(kinds)), rows=specimen.rows, n_jobs=n_jobs)
    sums = reduce(iadd, (part for _, part in parts))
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
