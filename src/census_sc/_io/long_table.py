"""Counts with a row for each gene and cell, as UMI-tools and BD Rhapsody write them."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from census_sc._core.messages import logger
from census_sc._data import suggest

from . import axes
from .delimited import NUMBER, TOTALS, clean, usual_width

MAX_COLUMNS = 12

_GENE = re.compile(r"gene|feature|target|bioproduct", re.IGNORECASE)
# Patterns for the name of the column of counts, from the best.
_COUNT = "DBEC_Adjusted_Molecules RSEC_Adjusted_Molecules (umi.?|mid|n.?)?(count|umi|molecule)s? value|n|expr.*".split()


def read(path: Path, separator: str, head: dict[int, list[str]]) -> AnnData | None:
    """Cells by genes, or `None` if the table is not of this kind: one in which both genes and cells are repeated."""
    if not 2 <= usual_width(head) <= MAX_COLUMNS or len(head) < 3:
        return None
    try:
        table, names = _read_rows(path, separator, head)
    except (ValueError, EOFError, OSError):
        return None  # the reader of ordinary tables names the fault
    distinct = {i: values.dropna().unique().tolist() for i, values in table.select_dtypes("category").items()}
    some = {i: values[:: 1 + len(values) // 500] for i, values in distinct.items()}
    genes = [i for i in distinct if 5 * axes.n_genes(some[i]) > len(some[i]) or _GENE.match(names[i])]
    gene = max(genes, key=lambda i: len(distinct[i]), default=None)
    cell = max(distinct.keys() - genes, key=lambda i: (_names_cells(names[i]), len(distinct[i]), -i), default=None)
    if gene is None or not len(table) or len(distinct[gene]) > (0.5 if cell is None else 0.9) * len(table):
        return None
    if cell is not None and len(distinct[cell]) > 0.9 * len(table):
        return None  # such as a table of transcripts with their gene, or of cells with the gene that was knocked out
    numbers = [i for i in table if i not in distinct]
    counts = [i for pattern in _COUNT for i in numbers if re.fullmatch(pattern, names[i], re.IGNORECASE)]
    if cell is None or not (counts or len(numbers) == 1):
        raise ValueError(
            f"{path} has many rows for each gene, but which of {suggest.listing(names)} hold the cell and the count "
            "is not clear. Name them 'cell' and 'count', or give a table of cells by genes."
        )
    names_of_row = table[[gene, cell]]  # a row of totals says so here, or leaves both empty
    table = table[~names_of_row.isin(TOTALS).any(axis=1) & (names_of_row != "").any(axis=1)]
    values = pd.to_numeric(table[(counts or numbers)[0]], errors="coerce").to_numpy(np.float32)
    whole = (table[[gene, cell]] != "").all(axis=1) & table.notna().all(axis=1) & np.isfinite(values)
    if not whole.all():
        row = suggest.listing(table.iloc[whole.argmin()])
        raise ValueError(f"The row {row} of {path} lacks a gene, a cell or a plain number. Mend or remove it.")
    (rows, cells), (columns, found) = pd.factorize(table[cell]), pd.factorize(table[gene])
    logger.info(f"Read {path.name} as a list of counts, for {len(cells):,} cells and {len(found):,} genes.")
    obs, var = (pd.DataFrame(index=list(index)) for index in (cells, found))
    return AnnData(sparse.csr_matrix((values, (rows, columns))), obs=obs, var=var)


def _names_cells(name: str) -> bool:
    return bool(axes.CELL.search(name)) and not name.startswith("column")


def _read_rows(path: Path, separator: str, head: dict[int, list[str]]) -> tuple[pd.DataFrame, list[str]]:
    """The rows below the header, with numbered columns in which text is categorical, and the columns' names."""
    width = usual_width(head)
    full = {line: fields for line, fields in head.items() if len(fields) == width}
    data = [line for line in full if any(map(NUMBER.fullmatch, full[line]))] or list(full)[1:] or list(full)
    typical, seen = full[data[len(data) // 2]], {field for line in data for field in full[line]} - {""}
    # The first row of data may lack its count, so it is known by a value that later rows have too.
    first = next((line for line in full if seen.intersection(full[line])), data[0])
    above = (fields for line, fields in head.items() if line < first and width - len(fields) in (0, 1))
    names = max(above, key=lambda fields: len(set(fields) - {""}), default=[])
    names = [""] * (width - len(names)) + names  # R leaves out the name of the first column
    names = [name.strip() or f"column {i + 1}" for i, name in enumerate(names)]
    texts = [i for i, value in enumerate(typical) if _names_cells(names[i]) or (value and not NUMBER.fullmatch(value))]
    kinds = {i: object if NUMBER.fullmatch(typical[i]) else "category" for i in texts}  # "007" must stay text
    options = {"sep": separator, "skiprows": first - 1, "skipinitialspace": True, "keep_default_na": False}
    table = pd.read_csv(path, names=range(width), dtype=kinds, **options).astype(dict.fromkeys(texts, "category"))
    table = table[(table[texts] != "```").all(axis=1) & (table != "").any(axis=1)].copy()
    for i in texts:
        table[i] = table[i].map(lambda value: clean(str(value))).astype("category")
    return table, names
