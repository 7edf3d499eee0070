"""Whether enough genes were measured: by the data as a whole, and by each sample of a merged atlas."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from census_sc._data import suggest
from census_sc._data.genes import Genes, identify

from .expression import Expression

# A gene that should have been seen in this many cells of a sample, and never was, was not measured there.
IMPLAUSIBLE_MISSES = 10
MIN_GROUP_CELLS = 5
MIN_TESTABLE_GENES = 40
MAX_NAMES_TRIED = 2000
LARGEST_PANEL = 6000


def measured_genes(
    expression: Expression,
    wanted: Sequence[str] | np.ndarray,
    species: str,
    samples: np.ndarray,
    *,
    groups: np.ndarray,
    rows: np.ndarray | None = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Samples by `wanted` genes: true where the data have the gene and the sample measured it.

    Merging fills unmeasured genes with zeros. `samples` and `groups` are codes from 0, one for each of `rows`. The
    `groups` are cell types: a gene is not missed in a sample that merely lacks the types that express it.
    """
    target = expression.genes.match(wanted, species)
    present = np.bincount(target[target >= 0], minlength=len(wanted)) > 0
    n_samples = int(samples.max()) + 1
    if n_samples == 1:
        return present[None]
    n_groups = int(groups.max()) + 1

    def count(chunk: sparse.csr_array, positions: slice) -> sparse.coo_array:
        codes = np.concatenate([samples[positions].astype(np.int32), n_samples + groups[positions].astype(np.int32)])
        cells = np.tile(np.arange(chunk.shape[0], dtype=np.int32), 2)
        members = sparse.csr_array((np.ones(len(codes), np.float32), (codes, cells)), (len(totals), chunk.shape[0]))
        seen = sparse.csr_array((np.ones_like(chunk.data), chunk.indices, chunk.indptr), shape=chunk.shape)
        return (members @ seen).tocoo()

    totals = np.zeros((n_samples + n_groups, len(wanted) + 1), dtype=np.float32)  # the last column takes the rest
    for _, part in expression.map(count, rows=rows, n_jobs=n_jobs):
        np.add.at(totals, (part.row, target[part.col]), part.data)
    cells = np.zeros((n_samples, n_groups), dtype=np.float32)
    np.add.at(cells, (samples, groups), 1)
    return present & ~unmeasured(totals[:n_samples, :-1], totals[n_samples:, :-1], cells)


def unmeasured(by_sample: np.ndarray, by_group: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Samples by genes: true where a gene's absence is implausible by chance.

    `by_sample` and `by_group` count the cells in which each gene was detected; `cells` is samples by groups.
    """
    seen = by_sample > 0
    chances = cells.T @ seen  # only samples that have the gene say how often it is detected
    rate = by_group / np.maximum(chances, 1)
    # If the samples that have a gene lack a type, that type is given the lowest rate of the other types.
    informed = chances >= MIN_GROUP_CELLS
    least = np.where(informed.sum(axis=0) >= 2, np.where(informed, rate, 1).min(axis=0), 0)
    rate = np.where(informed, rate, least)
    thinned = _relative_depth(by_sample, cells.sum(axis=1))[:, None] * (cells @ _molecules(rate))
    testable = np.minimum(cells @ rate, thinned) >= IMPLAUSIBLE_MISSES
    missed = testable & ~seen
    # A sample that lacks most common genes is a panel, and its rare genes are missing for the same reason.
    is_panel = 2 * missed.sum(axis=1) > np.maximum(testable.sum(axis=1), MIN_TESTABLE_GENES)
    return missed | (is_panel[:, None] & ~seen)


def _molecules(rate: np.ndarray) -> np.ndarray:
    """The Poisson mean behind a rate of detection."""
    return -np.log1p(-np.minimum(rate, 0.99))


def _relative_depth(by_sample: np.ndarray, n_cells: np.ndarray) -> np.ndarray:
    """Each sample's depth against the others', from the common genes that it shares with them."""
    detections, chances = by_sample.sum(axis=0), n_cells @ (by_sample > 0)
    depth = np.ones(len(n_cells))
    for sample, (own, size) in enumerate(zip(by_sample, n_cells, strict=True)):
        others = (detections - own) / np.maximum(chances - size, 1)
        if (common := (own > 0) & (others * size >= IMPLAUSIBLE_MISSES)).any():
            depth[sample] = np.median(_molecules(own[common] / size) / _molecules(others[common]))
    return depth


class Wanted(NamedTuple):
    """How many genes a model has, and of which species."""

    total: int
    species: str
    enough: int
    """The data need this many of the genes, or half of `total` if that is fewer."""


def too_few_genes(genes: Genes, obs_names: pd.Index, column_gene: np.ndarray, wanted: Wanted) -> str:
    """If the columns hold too few of the `wanted` genes, a message with the likely reason. -1 stands for none."""
    matched, needed = len(np.unique(column_gene[column_gene >= 0])), min(wanted.enough, (wanted.total + 1) // 2)
    if matched >= needed:
        return ""
    return (
        f"Only {matched:,} of the model's {wanted.total:,} genes are in the data, and at least {needed:,} are needed. "
        + _likely_reason(genes, obs_names, wanted.species)
    )


def _likely_reason(genes: Genes, obs_names: pd.Index, species: str) -> str:
    names = pd.Series(genes.names[genes.symbols != ""][:MAX_NAMES_TRIED], dtype=str)
    examples = suggest.listing(names, 3).partition(" and ")[0]
    if genes.species == "unknown":
        if identify(obs_names[:MAX_NAMES_TRIED]).species != "unknown":
            return "The cells are named like genes, so the matrix looks transposed. Pass adata.T, with cells as rows."
        if names.str.fullmatch(r"\d+(\.0)?").mean() > 0.5:
            return (
                f"The genes are numbered ({examples}), as row numbers or Entrez ids. "
                "Put symbols or Ensembl ids in var_names, or name their var column with gene_symbols."
            )
        if names.str.match(r"ENS(MUS)?[TP]\d|[NX][MR]_\d").mean() > 0.5:
            return f"The features ({examples}) are transcripts or proteins. Sum them by gene first."
        if names.str.match(r"ENS[A-Z]*G\d|FBgn\d|WBGene\d|AT\dG\d").mean() > 0.5:
            return f"The ids ({examples}) are of a species other than human or mouse. Rename them to their orthologs."
        return (
            f"The names ({examples}) are not human or mouse symbols or Ensembl ids, so they may be of another species. "
            "Rename them to their orthologs, or name a var column of symbols with gene_symbols."
        )
    if species == "unknown":
        return f"The data have {genes.species} genes, and the model was trained on another species or kind of name."
    n_genes = np.count_nonzero(genes.symbols != "")
    if genes.species != species and n_genes > LARGEST_PANEL:
        return (
            f"The data have {genes.species} genes and the model {species} genes, and too few are orthologs. "
            f"Pass all genes, or use a model trained on {genes.species} cells."
        )
    return (
        f"The data have {n_genes:,} genes, so they look like a small panel or a subset. "
        "Pass all genes, in X, a layer or .raw, or train a model on the same panel."
    )
