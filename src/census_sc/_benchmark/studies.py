"""Labelled data sets, read once into the form that every method is given."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique
from numpy.typing import NDArray
from scipy import sparse

from census_sc._benchmark.methods.interface import CLUSTER
from census_sc._core.messages import logger
from census_sc._data import suggest
from census_sc._data.adapter import Handle, resolve
from census_sc._data.matrix.expression import Expression, open_expression
from census_sc._data.results.categories import as_name
from census_sc._io import files

from . import inputs, labels


@dataclass(frozen=True)
class Reading:
    """The arguments of `tl.benchmark` that say what to take from each data set."""

    label_key: str
    patient_key: str | None
    cluster_key: str | None
    ontology_key: str | None
    malignant_key: str | None
    mapping: Mapping[str, str]
    categories: Mapping[str, str]
    min_cells: int
    max_cells: int | None
    mod: str | None
    slot: Mapping[str, Any]
    seed: int


@dataclass(frozen=True, eq=False)
class Study:
    """The cells of one data set that take part."""

    name: str
    cells: AnnData
    """Linear expression of the genes that any of them expresses. It holds no labels."""
    labels: pd.Categorical
    types: pd.DataFrame
    patients: NDArray[np.intp]
    """A code for each cell, or -1."""
    expression: Expression
    rows: NDArray[np.intp]
    """Where the cells are in `expression`."""

    def shared_with(self, other: "Study") -> tuple[AnnData, AnnData]:
        """The cells of both, with the genes that both express, under this study's symbols."""
        if other is self:
            return self.cells, self.cells
        species = self.expression.genes.species
        theirs = _expressed(other.expression, self.cells.var_names, species, other.rows, other.cells.obs)
        return self.cells[:, theirs.var_names].copy(), theirs


def _expressed(expression: Expression, genes: Any, species: str, rows: NDArray[np.intp], obs: pd.DataFrame) -> AnnData:
    values = sparse.csr_matrix(expression.select(genes, species, rows))
    seen = np.flatnonzero(values.getnnz(axis=0))
    return AnnData(values[:, seen], obs, pd.DataFrame(index=np.asarray(genes)[seen]))


def _taking_part(name: str, truth: pd.Categorical, how: Reading) -> NDArray[np.intp]:
    sizes = truth.value_counts()
    if len(scarce := sizes.index[sizes < how.min_cells]):
        logger.info(f"{name}: leaving out {suggest.listing(scarce)}, with fewer cells than the {how.min_cells} folds.")
    if (sizes >= how.min_cells).sum() < 2:
        raise ValueError(f"{how.label_key!r} has fewer than two types with {how.min_cells} cells. Choose other labels.")
    rng = np.random.default_rng(how.seed)
    kept = (np.flatnonzero(truth.codes == code) for code in np.flatnonzero(sizes >= how.min_cells))
    return np.sort(np.concatenate([rng.permutation(rows)[: how.max_cells] for rows in kept]))


def _patients(handle: Handle, name: str, key: str | None) -> NDArray[np.intp]:
    """A code for each cell's patient, or -1. A study of one patient need not have the column."""
    try:
        if key is not None:
            patients = handle.column(key).astype(object).map(as_name)
            return pd.factorize(patients.mask(patients.str.casefold().isin(labels.NO_LABEL)))[0]
    except ValueError as error:
        logger.info(f"{name}: {error}")
    return np.full(handle.adata.n_obs, -1)


def _read(name: str, handle: Handle, how: Reading) -> Study:
    truth = labels.clean(handle.column(how.label_key), how.mapping)
    terms, malignant = (handle.column(key) if key else None for key in (how.ontology_key, how.malignant_key))
    rows = _taking_part(name, truth, how)
    obs = pd.DataFrame(index=make_index_unique(pd.Index(handle.adata.obs_names, dtype=object))[rows])
    if how.cluster_key:
        obs[CLUSTER] = pd.factorize(handle.column(how.cluster_key))[0][rows]
    expression = open_expression(handle.adata, **how.slot)
    symbols = expression.genes.symbols
    cells = _expressed(expression, np.unique(symbols[symbols != ""]), expression.genes.species, rows, obs)
    kept = truth[rows].remove_unused_categories()
    logger.info(
        f"{name}: {len(rows):,} of {len(truth):,} cells, {len(kept.categories)} types, "
        f"{cells.n_vars:,} genes from {expression.slot} ({expression.scale})."
    )
    types = labels.describe(truth, terms, malignant, how.categories)
    return Study(name, cells, kept, types, _patients(handle, name, how.patient_key)[rows], expression, rows)


def read_studies(sources: Mapping[str, Any], how: Reading) -> list[Study]:
    """One study for each object or file."""
    if not sources:
        raise ValueError("There is no data set. Pass an AnnData, a MuData or a file, or a list or dict of them.")
    studies = []
    for name, source in sources.items():
        cells = files.read(source) if inputs.is_path(source) else source
        try:
            studies.append(_read(name, resolve(cells, how.mod), how))
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from error
    return studies
