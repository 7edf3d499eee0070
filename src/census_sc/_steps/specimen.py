"""The specimens: the sets of cells that every step works on, one at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from census_sc._core.numeric import parallel
from census_sc._core.numeric.rows import stored_columns
from census_sc._core.quality.depth import depths
from census_sc._data.adapter import Handle
from census_sc._data.matrix.expression import Expression
from census_sc._data.matrix.workers import CELLS_PER_TASK, Workers
from census_sc._data.ontology import UNKNOWN, organs

_Measured = tuple[NDArray[np.bool_], NDArray[np.float32]]  # the columns that are detected, and each cell's depth


class Sites(NamedTuple):
    """What the user said of where the cells come from. The fields are arguments of `tl.annotate`."""

    sample_key: str | None = None
    organ: str | Sequence[str] | None = None
    organ_key: str | None = None
    primary: str | None = None
    primary_key: str | None = None


@dataclass(frozen=True, eq=False)
class Specimen:
    """Cells from one sample and one site."""

    name: str
    """Empty if it is all the cells."""
    rows: NDArray[np.intp]
    detected: NDArray[np.bool_]
    """For each column of the matrix, whether any of the sample's cells shows it. Merging data sets fills the genes
    that a sample did not measure with zeros, so only these are known to be measured."""
    organs: tuple[str, ...] = ()
    primary: tuple[str, ...] = ()
    """Empty if a tumour is taken to have arisen where it was found."""
    depths: NDArray[np.float32] = field(default_factory=lambda: np.empty(0, np.float32))
    """Each cell's number of molecules, which for normalised values is estimated. `measure_cells` fills it in."""

    @property
    def origin_organs(self) -> tuple[str, ...]:
        """Where the cell of origin may be; empty for anywhere."""
        return () if self.primary == (UNKNOWN,) else self.primary or self.organs

    def part(self, cells: NDArray[np.bool_] | NDArray[np.intp]) -> "Specimen":
        """Some of its cells, by a mask or by sorted positions."""
        return replace(self, rows=self.rows[cells], depths=self.depths[cells] if len(self.depths) else self.depths)


def as_list(names: object) -> list[str]:
    """No name, one or several, as a list."""
    if names is None:
        return []
    return [str(name) for name in names] if pd.api.types.is_list_like(names) else [str(names)]  # type: ignore[attr-defined]


def organ_name(name: str) -> str:
    """The standard name of an organ, or a user's own in lower case."""
    return organs.find(name) or name.strip().casefold()


def split_rows(handle: Handle, keys: Sequence[str]) -> dict[tuple[str, ...], NDArray[np.intp]]:
    """The sorted rows of each combination of values in the `obs` columns `keys`. A missing value is ""."""
    if not keys:
        return {(): np.arange(handle.adata.n_obs)}
    table = pd.DataFrame({i: handle.column(key).astype("string").fillna("").array for i, key in enumerate(keys)})
    groups = table.groupby(list(table.columns)).indices
    return {(name if isinstance(name, tuple) else (name,)): rows for name, rows in groups.items()}


def find_specimens(
    handle: Handle, expression: Expression, sites: Sites, n_jobs: int | None, among: NDArray[np.bool_] | None = None
) -> list[Specimen]:
    """One specimen for each combination of sample and organ, of all barcodes or of those `among` them.

    `sites.organ` serves where the column is empty.
    """
    specimens, keys = [], [key for key in (sites.sample_key, sites.organ_key) if key is not None]
    for values, rows in split_rows(handle, keys).items():
        organ = as_list(values[-1] if sites.organ_key and values[-1] else sites.organ)
        if len(own := rows if among is None else rows[among[rows]]):
            specimens.append(Specimen(", ".join(filter(None, values)), own, np.empty(0, bool), tuple(organ)))
    return measure_cells(specimens, expression, n_jobs)


def measure_cells(specimens: Sequence[Specimen], expression: Expression, n_jobs: int | None) -> list[Specimen]:
    """The specimens with their `detected` genes and `depths`, from one pass over their rows."""
    workers, parts = Workers(expression.client, expression, n_jobs=n_jobs), [list[_Measured]() for _ in specimens]
    jobs, sizes = [(expression, one.rows, n_jobs) for one in specimens], [len(one.rows) for one in specimens]
    for index, part in workers.each(_measure_parts, jobs, sizes):
        parts[index].append(part)
    joined = map(_joined, parts)
    return [replace(one, detected=seen, depths=deep) for one, (seen, deep) in zip(specimens, joined, strict=True)]


def _measure_parts(workers: Workers, expression: Expression, rows: NDArray, n_jobs: int | None) -> Iterator[_Measured]:
    parts = parallel.blocks(len(rows), CELLS_PER_TASK if workers.client else len(rows))
    return workers.results(workers.submit(_measure, expression, rows[part], n_jobs) for part in parts)


def _measure(expression: Expression, rows: NDArray[np.intp], n_jobs: int | None) -> _Measured:
    def of_chunk(chunk: csr_array, _: slice) -> _Measured:
        return stored_columns(chunk), depths(chunk, are_counts=expression.scale == "counts").counts

    return _joined(part for _, part in expression.map(of_chunk, rows=rows, n_jobs=n_jobs, skim=True))


def _joined(parts: Iterable[_Measured]) -> _Measured:
    columns, counts = zip(*parts, strict=True)
    return reduce(np.logical_or, columns), np.concatenate(counts)


def by_primary(specimens: Sequence[Specimen], handle: Handle, sites: Sites) -> list[Specimen]:
    """The specimens with their primary site, each split further if its cells have different ones."""
    primaries = split_rows(handle, as_list(sites.primary_key))
    stated, code = [values[0] if values else "" for values in primaries], np.empty(handle.adata.n_obs, np.intp)
    for index, rows in enumerate(primaries.values()):
        code[rows] = index
    parts = []
    for specimen in specimens:
        present = np.unique(code[specimen.rows])
        for index in present:
            name = ", ".join(filter(None, [specimen.name, stated[index] if len(present) > 1 else ""]))
            primary = tuple(as_list(stated[index] or sites.primary))
            if any(site.strip().casefold() == UNKNOWN for site in primary):
                primary = (UNKNOWN,)
            parts.append(replace(specimen.part(code[specimen.rows] == index), name=name, primary=primary))
    return parts
