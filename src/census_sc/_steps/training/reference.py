"""The labelled cells that training learns from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from census_sc._core.classifier.default import DefaultClassifier
from census_sc._core.classifier.fit import Labelled, Trainer
from census_sc._core.classifier.fit_default import DefaultTrainer
from census_sc._core.classifier.fit_paper import PaperTrainer
from census_sc._core.classifier.hierarchy import MAX_NODES, Hierarchy
from census_sc._core.classifier.prior import Prior
from census_sc._core.classifier.recipe import Recipe
from census_sc._core.messages import logger
from census_sc._core.numeric import sampling
from census_sc._data import suggest
from census_sc._data.adapter import Handle, resolve
from census_sc._data.genes import identify
from census_sc._data.matrix import coverage
from census_sc._data.matrix.expression import open_expression
from census_sc._steps.labels.score import ENOUGH_GENES
from census_sc._steps.quality.barcodes import empty_droplets
from census_sc._steps.specimen import as_list, split_rows
from census_sc.models._model import Model

MAX_TYPES = MAX_NODES // 4
UNLABELLED, MOST_TO_EXTEND = 3000, 500  # the most unlabelled cells, and cells of one type, that extend a model


@dataclass(frozen=True, eq=False)
class Reference:
    """A user's labelled data."""

    handle: Handle
    labels: pd.Categorical
    """For all of the data's cells; missing for those that are left out. The categories are sorted."""
    chosen: Labelled
    """The cells that were read. Their types are codes of `labels`."""
    genes: NDArray
    species: str
    left_out: frozenset[str]
    """Labels that were excluded, or whose cells have no counts."""
    unlabelled: csr_array
    """Some of the cells that have no label, if a model is to be extended."""

    def under(self, hierarchy: Hierarchy) -> Labelled:
        """The chosen cells, with types that index the hierarchy's."""
        types = pd.Index(hierarchy.cell_types).get_indexer(self.labels.categories)[self.chosen.types]
        return Labelled(self.chosen.cells, types, self.chosen.batches, self.chosen.donors)

    def prior_from(self, model: Model) -> Prior | None:
        """The model set against these genes, if it is of the default recipe and enough of its genes are among them."""
        column_gene = identify(self.genes).match(model.genes, model.species)
        matched, needed = len(np.unique(column_gene[column_gene >= 0])), min(ENOUGH_GENES, len(model.genes) / 2)
        if isinstance(model.classifier, DefaultClassifier) and matched >= needed:
            return Prior(model.classifier, column_gene)
        return None

    def values_by_type(self, key: str) -> dict[str, pd.Series]:
        """For each type, how many of its cells have each value of an `obs` column, the commonest first."""
        table = pd.DataFrame({"type": self.labels, "value": as_names(self.handle.column(key))})
        return {str(name): part["value"].value_counts() for name, part in table.groupby("type", observed=True)}


def as_names(column: pd.Series) -> Any:
    """A column as strings, with blank values missing. Whole numbers stay whole even if a gap made them floats."""
    text = pd.Series(np.asarray(column, dtype=object)).convert_dtypes().astype("string")
    return text.mask(text.str.strip() == "").array


def _codes(handle: Handle, keys: Sequence[str]) -> NDArray[np.intp]:
    codes = np.zeros(handle.adata.n_obs, np.intp)
    for code, rows in enumerate(split_rows(handle, keys).values()):
        codes[rows] = code
    return codes


def _check_types(labels: pd.Categorical, label_key: str, fewest: int) -> None:
    if len(labels.categories) < fewest:
        found = f"only the type {labels.categories[0]!r}" if len(labels.categories) else "no label"
        raise ValueError(f"{label_key!r} has {found} to train on, and a model needs at least two types with counts.")
    if len(labels.categories) > MAX_TYPES:
        raise ValueError(
            f"{label_key!r} has {len(labels.categories):,} different labels, and the limit is {MAX_TYPES:,}. "
            "Name a column of cell types."
        )


class Source(NamedTuple):
    """Where the expression is. The fields are arguments of `tl.train`."""

    data: Any
    layer: str | None
    use_raw: bool | None
    gene_symbols: str | None
    mod: str | None


class LabelColumns(NamedTuple):
    """What the user said of the labels. The fields are arguments of `tl.train`."""

    label_key: str
    exclude: str | Sequence[str] | None = None
    donor_key: str | None = None
    balance_by: str | Sequence[str] | None = None
    organ_key: str | None = None
    ontology_key: str | None = None
    malignant: str | Sequence[str] | Mapping[str, str | None] | None = None


def trainer_for(recipe: str | Recipe, rng: int | np.random.Generator | None, n_jobs: int | None) -> Trainer:
    """The trainer of a recipe, or of the one of that name."""
    recipe = recipe if isinstance(recipe, Recipe) else Recipe.named(recipe)
    return (PaperTrainer if recipe.published else DefaultTrainer)(recipe, np.random.default_rng(rng), n_jobs)


def _usable(labels: pd.Categorical, columns: LabelColumns, is_empty: NDArray[np.bool_]) -> pd.Categorical:
    """The labels without those to exclude and those of empty droplets."""
    for name in as_list(columns.exclude):
        if name not in labels.categories:
            raise suggest.unknown("label to exclude", name, labels.categories)
    labels = labels.remove_categories(sorted(set(as_list(columns.exclude))))
    if n_empty := np.sum(is_empty & (labels.codes >= 0)):
        logger.info(f"Left out {n_empty:,} empty droplets.")
    return pd.Categorical.from_codes(np.where(is_empty, -1, labels.codes), labels.categories).remove_unused_categories()


def read_reference(source: Source, columns: LabelColumns, trainer: Trainer, *, extends: bool = False) -> Reference:
    """Choose cells within the recipe's caps, evenly over donors and batches, and read those alone."""
    label_key, _, donor_key, balance_by = columns[:4]
    handle, recipe, rng, n_jobs = resolve(source.data, source.mod), trainer.recipe, trainer.rng, trainer.n_jobs
    expression = open_expression(
        handle.adata, layer=source.layer, use_raw=source.use_raw, gene_symbols=source.gene_symbols
    )
    given = pd.Categorical(as_names(handle.column(label_key)))
    is_empty = empty_droplets(handle, expression, donor_key, n_jobs)
    labels = _usable(given, columns, is_empty)
    _check_types(labels, label_key, 1 if extends else 2)
    donors, batches = _codes(handle, as_list(donor_key)), _codes(handle, as_list(donor_key) + as_list(balance_by))

    rows = np.flatnonzero(labels.codes >= 0)
    sizes = np.bincount(labels.codes[rows]).clip(max=recipe.max_cells_per_type or len(rows))
    quotas = sampling.even_shares(sizes.clip(max=MOST_TO_EXTEND) if extends else sizes, recipe.max_cells or len(rows))
    rows = rows[sampling.draw(labels.codes[rows].astype(np.intp), batches[rows], quotas, rng)]

    symbols, species = expression.genes.symbols, expression.genes.species
    genes, samples = np.unique(symbols[symbols != ""]), np.unique(batches[rows], return_inverse=True)[1]
    types = labels.codes[rows].astype(np.intp)
    measured = coverage.measured_genes(expression, genes, species, samples, groups=types, rows=rows, n_jobs=n_jobs)
    genes = genes[measured.all(axis=0)]
    cells = expression.select(genes, species, rows, n_jobs=n_jobs)
    if not (has_counts := np.diff(cells.indptr) > 0).all():
        if not measured.all() and has_counts.mean() <= 0.5:
            raise ValueError(
                f"The donors or batches share only {len(genes):,} of {measured.shape[1]:,} genes, and "
                f"{1 - has_counts.mean():.0%} of the cells have none of them. Train on those that have the same genes."
            )
        cells, rows = cells[has_counts], rows[has_counts]
        labels = labels.set_categories(labels[rows].remove_unused_categories().categories)
        _check_types(labels, label_key, 1 if extends else 2)
    logger.info(
        f"Read {len(rows):,} of {expression.n_cells:,} cells, of {len(labels.categories)} types, from "
        f"{expression.slot} ({expression.scale}, {len(genes):,} {species} genes)."
    )
    chosen = Labelled(trainer.values(cells), labels.codes[rows].astype(np.intp), batches[rows], donors[rows])
    others = np.sort(rng.permutation(np.flatnonzero(given.isna() & ~is_empty))[:UNLABELLED]) if extends else rows[:0]
    unlabelled = trainer.values(expression.select(genes, species, others, n_jobs=n_jobs))
    left_out = frozenset(given.categories).difference(labels.categories)
    return Reference(handle, labels, chosen, genes, species, left_out, unlabelled)
