"""One way to read from and write to an AnnData, or one modality of a MuData."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData, ImplicitModificationWarning

from . import suggest
from .genes.var_table import genes_of
from .keys import Keys
from .lazy import loaded

_RNA_NAMES = ("rna", "gex", "gene expression", "gene_expression")


@dataclass(frozen=True, eq=False)
class Handle:
    """`adata` holds the expression. If it is the modality `mod` of a MuData, that is `mdata`."""

    adata: AnnData
    mdata: Any = None
    mod: str | None = None

    @property
    def backing_files(self) -> list[Path]:
        """The file of a backed object, which no output may replace."""
        return [self.adata.filename] if self.adata.isbacked else []

    @property
    def columns(self) -> list[str]:
        """The names of the `obs` columns, and then those of the MuData."""
        return [*self.adata.obs.columns, *(() if self.mdata is None else self.mdata.obs.columns)]

    def column(self, key: str) -> pd.Series:
        """One of the `columns`, with a value for each cell of `adata`."""
        if pd.api.types.is_list_like(key):
            raise ValueError(f"Name one obs column, not {key!r}. To use several, join them into a new column first.")
        if key in self.adata.obs.columns:
            return loaded(self.adata.obs[[key]])[key]
        for name in (key, f"{self.mod}:{key}"):
            if self.mdata is not None and name in self.mdata.obs.columns:
                return pd.Series(_take(self.mdata.obs[name], self.rows_in_mudata()), self.adata.obs_names, name=key)
        raise suggest.unknown("obs column", key, self.columns)

    def rows_in_mudata(self) -> np.ndarray:
        """For each cell of the modality its row in the MuData, or -1."""
        rows, own = self._rows_in_modality(), np.full(self.adata.n_obs, -1)
        own[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
        return own

    def check_writable(self, *, copy: bool = False) -> None:
        """Raise now if `write` would fail."""
        if copy:
            if self.adata.isbacked:
                raise ValueError("copy=True cannot copy a backed file. Leave copy out, or call .to_memory() first.")
            return
        if self.adata.is_view and self.adata.isbacked:
            raise ValueError("Results cannot be stored in a view of a backed file. Call .to_memory() on it first.")
        if self.mdata is not None:
            if self.mdata.is_view:
                raise ValueError("Results cannot be stored in a view of a MuData. Call .copy() on the view first.")
            self._rows_in_modality()

    def write(
        self,
        *,
        obs: Mapping[str, Any] | None = None,
        obsm: Mapping[str, Any] | None = None,
        uns: Mapping[str, Any] | None = None,
        drop: Iterable[str] = (),
        copy: bool = False,
    ) -> Any:
        """Remove the keys in `drop` wherever they are, then store the others. Values are in the order of the cells.

        A MuData also gets the `obs` columns and their colours, as "mod:key". A view becomes an object of its own.
        With `copy`, all this is done to a copy, which is returned.
        """
        self.check_writable(copy=copy)
        if copy:
            with _repeats_allowed():
                data = (self.adata if self.mdata is None else self.mdata).copy()
            resolve(data, self.mod).write(obs=obs, obsm=obsm, uns=uns, drop=drop)
            return data
        columns = {key: pd.Series(values).array for key, values in (obs or {}).items()}
        uns, drop = uns or {}, list(drop)
        with _repeats_allowed():
            if self.adata.is_view:
                self.adata.uns = dict(self.adata.uns)  # assigning any attribute detaches a view
            _store(self.adata, columns, obsm or {}, uns, drop)
        if self.mdata is not None:
            rows = self._rows_in_modality()
            shared = {f"{self.mod}:{key}": _take(pd.Series(values), rows) for key, values in columns.items()}
            colors = {f"{self.mod}:{key}": uns[key] for key in map(Keys.colors, columns) if key in uns}
            _store(self.mdata, shared, {}, colors, [f"{self.mod}:{key}" for key in drop])
        return None

    def _rows_in_modality(self) -> np.ndarray:
        """For each cell of the MuData its row in the modality, or -1."""
        own, shared = self.adata.obs_names, self.mdata.obs_names
        if own.is_unique:
            return own.get_indexer(shared)
        rows = np.asarray(self.mdata.obsmap[self.mod]).ravel().astype(np.int64) - 1
        if rows.max() >= len(own) or not own[rows[rows >= 0]].equals(shared[rows >= 0]):
            raise ValueError(f"The cells of modality {self.mod!r} have changed. Call .update() on the MuData first.")
        return rows


@contextmanager
def _repeats_allowed() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ImplicitModificationWarning)
        warnings.filterwarnings("ignore", "(Observation|Variable) names are not unique")
        yield


def _take(values: pd.Series, rows: np.ndarray) -> Any:
    """`values` at `rows`, missing where a row is -1."""
    if pd.api.types.is_bool_dtype(values) and (rows < 0).any():
        values = values.astype("boolean")
    return values.array.take(rows, allow_fill=True)


def _store(data: Any, obs: Mapping[str, Any], obsm: Mapping[str, Any], uns: Mapping[str, Any], drop: list[str]) -> None:
    if not isinstance(data.obs, pd.DataFrame):  # `read_lazy` gives a table that cannot lose columns
        data.obs = data.obs.to_memory()
    for table, entries in ((data.obs, obs), (data.obsm, obsm), (data.uns, uns)):
        for key in drop:
            if key in table and key not in entries:
                del table[key]
        for key, values in entries.items():
            table[key] = values


def resolve(data: Any, mod: str | None = None) -> Handle:
    """The AnnData to work on. Of a MuData that is `mod`; by default "rna", else the one with most known genes."""
    if isinstance(data, AnnData):
        if mod is not None:
            raise ValueError(f"mod is {mod!r}, but the data are an AnnData, which has no modalities. Leave it out.")
        return Handle(data)
    if not isinstance(getattr(data, "mod", None), Mapping):
        raise TypeError(
            f"Expected an AnnData or a MuData, not {type(data).__name__}. "
            "Read a file with cs.read, or wrap a table of cells by genes in anndata.AnnData."
        )
    if mod is None:
        mod = _expression_modality(data.mod)
    if mod not in data.mod:
        raise suggest.unknown("modality", mod, data.mod)
    return Handle(data.mod[mod], data, mod)


def _expression_modality(modalities: Mapping[str, AnnData]) -> str:
    named = [name for name in modalities if name.lower() in _RNA_NAMES]
    if len(named) == 1:
        return named[0]
    known = {name: genes_of(adata.var).n_recognised for name, adata in modalities.items()}
    best = [name for name in known if 2 * known[name] >= max(known.values())]
    if len(best) != 1:
        raise ValueError(f"Cannot tell which modality holds the genes: {suggest.listing(best)}. Name it with mod.")
    return best[0]
