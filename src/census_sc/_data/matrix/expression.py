"""Expression on a linear scale, in chunks of rows, from any AnnData."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from anndata import AnnData
from scipy import sparse

from census_sc._core.classifier.features import gather
from census_sc._core.numeric import parallel
from census_sc._core.numeric.rows import stacked
from census_sc._data.genes import Genes

from .scale import Scale
from .slots import ONE_SCALE, Slot, choose_slot
from .storage import Rows, Storage
from .workers import CELLS_PER_TASK, Workers

T = TypeVar("T")


class _Held(NamedTuple):
    owner: "Expression"
    rows: np.ndarray
    cells: Storage


_held = ContextVar[_Held | None]("held", default=None)


def _as_run(rows: Rows) -> Rows:
    """Neighbouring rows as a slice, which is read without a copy."""
    if isinstance(rows, slice) or not len(rows) or (np.diff(rows) != 1).any():
        return rows
    return slice(int(rows[0]), int(rows[-1]) + 1)


@dataclass(frozen=True, eq=False)
class Expression:
    """One slot of an AnnData, with its scale and its genes."""

    _slot: Slot
    _scale: Scale

    @property
    def n_cells(self) -> int:
        """The number of rows."""
        return self._slot.storage.shape[0]

    @property
    def slot(self) -> str:
        """What is read: "X", "layers['counts']" or "raw.X"."""
        return self._slot.name

    @property
    def scale(self) -> str:
        """How the values are stored: "counts", "linear", "log", "log2", "log10" or "log base 3"."""
        return self._scale.name

    @property
    def genes(self) -> Genes:
        """The gene of each column."""
        return self._slot.genes

    @cached_property
    def host(self) -> "Expression | None":
        """On a combined human and mouse reference, of which this reads the human half, the mouse half."""
        return None if self.genes.other_genome is None else self._of(self.genes.other_genome)

    @property
    def all_genomes(self) -> "Expression":
        """Both halves of a combined reference, for counting molecules. Its genes match no model."""
        if (other := self.genes.other_genome) is None:
            return self
        return self._of(replace(other, symbols=np.where(other.symbols == "", self.genes.symbols, other.symbols)))

    def _of(self, genes: Genes) -> "Expression":
        return replace(self, _slot=replace(self._slot, genes=genes))

    @property
    def client(self) -> Any:
        """The Dask client whose workers should read the matrix, or `None`."""
        return self._slot.storage.client

    def workers(self, *shared: Any, n_jobs: int | None) -> Workers:
        """Where tasks that read the matrix run best."""
        return Workers(self.client, *shared, n_jobs=n_jobs, forkable=self._slot.storage.forkable)

    def read(self, rows: Rows) -> sparse.csr_array:
        """The cells of a slice or of sorted positions, with all columns: float32 values, int32 indices.

        Stored values are linear, positive and finite, and columns that are not genes are empty. Indices may be
        unsorted. The arrays may be the caller's own, so copy them before any change.
        """
        if (held := _held.get()) and held.owner is self and not isinstance(rows, slice):
            places = np.searchsorted(held.rows, rows)
            if (held.rows.take(places, mode="clip") == rows).all():
                return held.cells.read(_as_run(places), check=False)
        stored = self._slot.read(_as_run(rows))
        chunk = self._scale.to_linear(stored)
        if chunk is not stored and chunk.nnz and np.isinf(chunk.data.max()):
            raise ValueError(
                f"{self.slot} holds logarithms in most cells but values up to {stored.data.max():,.0f} in others. "
                + ONE_SCALE
            )
        return chunk

    @contextmanager
    def holding(self, rows: np.ndarray) -> Iterator[None]:
        """Within one task, read a small specimen once, and serve its steps from memory."""
        is_cheap = self._slot.storage.in_memory and len(rows) > self._slot.storage.chunk_rows  # a copy would cost more
        if not parallel.in_task() or _held.get() or len(rows) > CELLS_PER_TASK or is_cheap:
            yield
            return
        cells = Storage(stacked([part for _, part in self.map(lambda chunk, _: chunk, rows=rows)]))
        token = _held.set(_Held(self, rows, cells))
        try:
            yield
        finally:
            _held.reset(token)

    def map(
        self,
        work: Callable[[sparse.csr_array, slice], T],
        *,
        rows: np.ndarray | None = None,
        n_jobs: int | None = None,
        description: str | None = None,
        skim: bool = False,
    ) -> Iterator[tuple[slice, T]]:
        """Yield `(positions, work(chunk, positions))` in order, where `positions` is a slice into the sorted `rows`.

        Pass `skim` if `work` returns only a few numbers for each row. Nearly empty rows then come in longer chunks.
        """

        def read_and_work(positions: slice) -> tuple[slice, T]:
            return positions, work(self.read(positions if rows is None else rows[positions]), positions)

        storage = self._slot.storage
        size = storage.skimmed_rows if skim else storage.chunk_rows
        blocks = parallel.blocks(self.n_cells if rows is None else len(rows), size)
        return parallel.run(read_and_work, blocks, n_jobs=n_jobs, description=description)

    def select(
        self,
        wanted: Sequence[str] | np.ndarray,
        species: str,
        rows: np.ndarray | None = None,
        *,
        n_jobs: int | None = None,
    ) -> sparse.csr_array:
        """Cells by the `wanted` genes of `species`, in a new array with sorted indices. Repeated genes are summed."""
        target = self.genes.match(wanted, species)

        def narrow(chunk: sparse.csr_array, _: slice) -> sparse.csr_array:
            part = gather(chunk, target, len(wanted)).copy()  # the copy frees the room of the other genes
            part.sort_indices()
            return part

        parts = [part for _, part in self.map(narrow, rows=rows, n_jobs=n_jobs)]
        return sparse.vstack(parts, format="csr") if parts else sparse.csr_array((0, len(wanted)), dtype=np.float32)


def open_expression(
    adata: AnnData, *, layer: str | None = None, use_raw: bool | None = None, gene_symbols: str | None = None
) -> Expression:
    """Find the usable slot, its scale and its genes, from a few hundred cells."""
    return Expression(*choose_slot(adata, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols))
