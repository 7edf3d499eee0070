"""Rows of a matrix as CSR, wherever and however it is stored."""

from collections.abc import Callable
from copy import copy
from functools import cache, lru_cache
from threading import Lock
from typing import Any

import h5py
import numpy as np
from scipy import sparse

from census_sc._core.numeric.rows import assemble, stacked
from census_sc._data.lazy import active_client, loaded, scheduler_for

Rows = slice | np.ndarray

CHUNK_ROWS = 2000  # a multiple of the 1,000 rows in which `read_lazy` reads
DENSE_CHUNK_VALUES, SKIMMED_VALUES = 2**24, 2**20
SCATTERED = 16  # on disk, rows that lie further apart than this are read one by one, and closer ones as a span
CACHED_ROWS = 16_000  # a sample is read several times, and Dask can only compute whole blocks


class Storage:
    """Reads rows of a NumPy, SciPy, HDF5, zarr or Dask matrix, from any thread."""

    def __init__(self, matrix: Any) -> None:
        self.shape: tuple[int, int] = matrix.shape
        self._matrix = _one_index_type(matrix)
        self._lock = Lock()
        self._format = getattr(getattr(matrix, "_meta", matrix), "format", "dense")  # Dask describes its blocks there
        self._dask_block: Callable[[int], sparse.csr_array] | None = None
        if hasattr(matrix, "dask") and self._format in ("csr", "dense"):
            self._edges = np.cumsum([0, *matrix.chunks[0]])
            self._dask_block = _block_reader(matrix, self._edges)

    def __reduce__(self) -> tuple[type, tuple[Any]]:
        return Storage, (self._matrix,)

    @property
    def client(self) -> Any:
        """The active client of `dask.distributed` if the matrix is a Dask array, else `None`."""
        return active_client() if hasattr(self._matrix, "dask") else None

    @property
    def in_memory(self) -> bool:
        """Whether it is a SciPy matrix, whose rows take next to no time to read."""
        return bool(sparse.issparse(self._matrix))

    @property
    def forkable(self) -> bool:
        """Whether a forked process can read it. Zarr and Dask may rely on threads or connections, which it lacks."""
        source = getattr(self._matrix, "group", self._matrix)
        return sparse.issparse(source) or isinstance(source, np.ndarray | h5py.HLObject)

    @property
    def chunk_rows(self) -> int:
        """How many rows to read at a time."""
        if self._format == "dense":
            return int(np.clip(DENSE_CHUNK_VALUES // max(1, self.shape[1]), 1, CHUNK_ROWS))
        return CHUNK_ROWS

    @property
    def skimmed_rows(self) -> int:
        """Rows to read at a time for work that only sums them up. There are more if most are empty droplets."""
        if not sparse.issparse(self._matrix):
            return self.chunk_rows
        return int(np.clip(SKIMMED_VALUES * self.shape[0] // max(1, self._matrix.nnz), CHUNK_ROWS, 50 * CHUNK_ROWS))

    def read(self, rows: Rows, *, check: bool = True) -> sparse.csr_array:
        """Float32 values and int32 indices. A slice of such a matrix in memory shares its arrays.

        Without `check`, a matrix in memory is trusted not to point outside the matrix.
        """
        matrix = self._by_row()
        if sparse.issparse(matrix):
            whole, part = (matrix, rows) if isinstance(rows, slice) else (matrix[rows], slice(None))
            return _csr_rows(whole, part, check=check)
        if block := self._dask_block:
            parts = _by_block(np.arange(*rows.indices(self.shape[0])) if isinstance(rows, slice) else rows, self._edges)
            return self._stacked([_take(block(index), own - self._edges[index]) for index, own in parts.items()])
        in_memory = isinstance(matrix, np.ndarray)
        if in_memory or isinstance(rows, slice) or not len(rows) or np.ptp(rows) > SCATTERED * len(rows):
            return _as_csr(matrix[rows])
        spans = _by_block(rows, np.arange(0, self.shape[0], self.chunk_rows)).values()
        return self._stacked([_take(_as_csr(matrix[own[0] : own[-1] + 1]), own - own[0]) for own in spans])

    def _stacked(self, parts: list[sparse.csr_array]) -> sparse.csr_array:
        return _as_csr(stacked(parts)) if parts else sparse.csr_array((0, self.shape[1]), dtype=np.float32)

    def _by_row(self) -> Any:
        with self._lock:
            if self._format not in ("csr", "dense"):
                # Each slice of rows would pass over every column, so the matrix is converted once.
                self._matrix, self._format = loaded(self._matrix).tocsr(), "csr"
            return self._matrix


def _one_index_type(matrix: Any) -> Any:
    """Files that were written in blocks load with wider row pointers than indices, whose rows SciPy cannot pick."""
    if sparse.issparse(matrix) and matrix.format == "csr" and matrix.indptr.dtype != matrix.indices.dtype:
        matrix, kind = copy(matrix), matrix.indices.dtype if len(matrix.indices) < 2**31 else np.int64
        matrix.indptr, matrix.indices = matrix.indptr.astype(kind), matrix.indices.astype(kind, copy=False)
    return matrix


def _by_block(rows: np.ndarray, starts: np.ndarray) -> dict[int, np.ndarray]:
    """The sorted `rows` of each block that has any."""
    blocks, firsts = np.unique(np.searchsorted(starts, rows, side="right") - 1, return_index=True)
    return dict(zip(blocks.tolist(), np.split(rows, firsts)[1:], strict=True))


def _take(block: sparse.csr_array, rows: np.ndarray) -> sparse.csr_array:
    return block if len(rows) == block.shape[0] else block[rows]


def _block_reader(matrix: Any, edges: np.ndarray) -> Callable[[int], sparse.csr_array]:
    scheduler = cache(lambda: scheduler_for(matrix))  # it searches the whole graph

    @lru_cache(max(2, CACHED_ROWS // max(1, *matrix.chunks[0])))
    def read(index: int) -> sparse.csr_array:
        return _as_csr(matrix[edges[index] : edges[index + 1]].compute(scheduler=scheduler()))

    return read


def _as_csr(block: Any) -> sparse.csr_array:
    return _csr_rows(block.tocsr(), slice(None)) if sparse.issparse(block) else from_dense(block)


def _csr_rows(matrix: Any, rows: slice, *, check: bool = True) -> sparse.csr_array:
    start, stop, _ = rows.indices(matrix.shape[0])
    indptr = matrix.indptr[start : stop + 1]
    data, indices = matrix.data[indptr[0] : indptr[-1]], matrix.indices[indptr[0] : indptr[-1]]
    # Both arrays are shared or neither: SciPy sorts them in place, and must not sort the caller's indices alone.
    if data.dtype != np.float32 or indices.dtype != np.int32 or not data.flags.carray:
        data, indices = _as_float32(data), indices.astype(np.int32)
    # Kernels do not check bounds, and SciPy does not check what it reads from a file.
    if check and not _is_intact(indptr, indices, matrix.shape[1]):
        raise ValueError("The sparse matrix points outside itself, so it is damaged. Copy or make the file again.")
    return assemble(data, indices, (indptr - indptr[0]).astype(np.int32), matrix.shape[1])


def _is_intact(indptr: np.ndarray, indices: np.ndarray, n_columns: int) -> bool:
    ordered = indptr[-1] - indptr[0] == len(indices) and (indptr[1:] >= indptr[:-1]).all()
    return bool(ordered and indices.view(np.uint32).max(initial=0) < max(1, n_columns))


def from_dense(block: Any) -> sparse.csr_array:
    """A dense block as float32 CSR, several times quicker than by SciPy's constructor."""
    block = np.asarray(block)
    n_rows, n_columns = block.shape
    values = block.ravel()
    stored = np.flatnonzero(values != 0)
    indptr = np.searchsorted(stored, np.arange(n_rows + 1) * n_columns).astype(np.int32)
    return assemble(_as_float32(values[stored]), (stored % n_columns).astype(np.int32), indptr, n_columns)


def _as_float32(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):  # reported later, as infinite values
        return values.astype(np.float32)
