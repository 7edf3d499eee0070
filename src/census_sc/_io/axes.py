"""Which names in a table are genes, which are cells, and which stand for something else, such as "patient"."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from census_sc._data.genes import identify

from .delimited import MISSING

CELL = re.compile(r"[ACGT]{8}|cell(?!.?type)|barcode|^(CB|id|index|EntityID|column 1)$", re.IGNORECASE)
# Names of numbers that are not expression. Cell names are tested against the first pattern only, since a cell may be
# called "N_1" or "PC1".
DESCRIBES_GENES = re.compile(
    r"(grand )?totals?|sum|(base)?mean|start|end|(gene.|effective.)?length|width|entrez.*|gene.?id|chr(omosome)?|strand"
    r"|cluster|n.?(cell|count)s|(?-i:n_[a-z_]+)|(total|pct|percent|mean|avg)[_. ](?!.*[ACGT]{8})[a-z_. ]+",
    re.IGNORECASE,
)
_DESCRIBES_ANY = re.compile(
    DESCRIBES_GENES.pattern + r"|n(count|feature).*|n_\w+|(total|pct|percent|mean|avg)[_. ].*"
    r"|(pc_?|umap.?|t.?sne.?)\d+|sex|age|cell(.?(id|index))?",
    re.IGNORECASE,
)
# A gene that the index lacks, such as 7SK or RP11-34P13.3, but not "patient_101".
_LIKE_A_GENE = re.compile(r"^(?!.*[a-z]{4})(\d|.*\d{3}|[A-Z]{2,}[\d-][\w.-]*\d$)")
MAX_DESCRIPTORS = 200  # more such names are genes that the index lacks
NAMES_TRIED = 2000


def n_genes(names: Iterable[str]) -> int:
    """How many different human or mouse genes the names stand for. Wells such as "C2" do not count."""
    genes = identify([name for name in names if len(str(name)) > 2])
    if genes.species == "unknown":
        return 0
    return len(set(genes.symbols[genes.known])) + (int(genes.other_genome.known.sum()) if genes.other_genome else 0)


def may_be_gene(name: str) -> bool:
    """Whether a name is a known gene's, or looks like a gene's."""
    is_known = n_genes([name]) and not (name.isalpha() and not name.isupper())  # "type" is an alias of SGCG
    return bool(is_known or _LIKE_A_GENE.search(name)) and not _DESCRIBES_ANY.fullmatch(name)


def descriptors(names: Sequence[str]) -> np.ndarray:
    """Of the names along a table's axis of genes, a mask of those that describe the cells, such as "tumor"."""
    genes, text = identify(names), pd.Series(names, dtype=object).str
    found = text.fullmatch(_DESCRIBES_ANY).to_numpy(bool) & ~(genes.known & (genes.symbols == names))
    if genes.species == "unknown":
        return found
    # "Cell" and "Max" are the names of genes too, but are not spelled like the others.
    case = 2 * text.isupper().to_numpy(int) + text.islower().to_numpy(int)
    is_odd = case != np.bincount(case[genes.known], minlength=1).argmax()
    is_gene = genes.known & ~found & (~is_odd | (genes.symbols == names))
    # A name also describes the cells if it alone is in lower case, or lies before or after the block of genes.
    pairs, places = np.flatnonzero(is_gene[1:] & is_gene[:-1]), np.arange(len(names))
    is_outside = (places < pairs[0]) | (places > pairs[-1]) if len(pairs) else False
    others = ~is_gene & (genes.symbols != "") & (is_outside | (is_odd & (case == 1)))
    others[others] = [not _LIKE_A_GENE.search(names[i]) for i in np.flatnonzero(others).tolist()]
    return found | others if others.sum() <= MAX_DESCRIPTORS else found


def gene_column(table: pd.DataFrame, usual: Iterable[Any] = ()) -> Any:
    """The first of the `usual` columns that holds gene names, or else the column that names the most genes."""
    if table.shape[1] < 2:
        return next(iter(table), None)
    found = {name: n_genes(values[:: 1 + len(table) // NAMES_TRIED]) for name, values in table.items()}
    fitting = [name for name in usual if name in found and 10 * found[name] >= max(found.values())]
    return fitting[0] if fitting else max(table, key=lambda name: (found[name], not _are_numbers(table[name])))


def indexed_by_cell(table: pd.DataFrame) -> pd.DataFrame:
    """A table of text as `obs`, indexed by the column that looks most like the cells' names."""
    if {"fov", "cell_ID"} <= set(table):  # CosMx numbers the cells within each field of view
        return typed(table.set_axis((table["cell_ID"] + "_" + table["fov"]).tolist()))

    @cache
    def merit(name: str) -> tuple[bool, bool, bool, int]:
        """In order of weight: mostly distinct values, text, a name such as "barcode", the most distinct values."""
        distinct = table[name].drop_duplicates()
        return 2 * len(distinct) > len(table), not _are_numbers(distinct[:1000]), bool(CELL.search(name)), len(distinct)

    named = [name for i, name in enumerate(table) if any(merit(name)[1:3]) or (i == 0 and table[name].is_unique)]
    return indexed(table, max(named, key=merit, default=None))


def typed(table: pd.DataFrame) -> pd.DataFrame:
    """A table of text with its numbers as numbers and the rest as categories, under names that any file can hold."""

    def converted(values: pd.Series) -> pd.Series:
        values = values.mask(values.isin(MISSING))
        is_code = values.dropna().astype(str).str.match(r"0\d|\d{16}").any()  # a number would lose digits
        return pd.to_numeric(values) if _are_numbers(values) and not is_code else values.astype("category")

    columns = {str(name).replace("/", "_"): converted(values).array for name, values in table.items()}
    return pd.DataFrame(columns, index=table.index)


def _are_numbers(values: pd.Series) -> bool:
    return bool(pd.to_numeric(pd.Series(list(set(values.dropna()) - MISSING)), errors="coerce").notna().all())


def indexed(table: pd.DataFrame, name: str | None) -> pd.DataFrame:
    """A table of text, `typed`, with the column `name` as its index. With `None` the rows are numbered."""
    names = list(map(str, range(len(table)))) if name is None else table[name].tolist()
    return typed(table.drop(columns=[] if name is None else name).set_axis(names))
