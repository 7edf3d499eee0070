"""An expression matrix from a text table, in either orientation."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from census_sc._core.messages import logger
from census_sc._data import suggest
from census_sc._data.matrix.storage import from_dense

from . import axes, delimited, long_table
from .delimited import HEAD_LINES, NUMBER, clean

VALUES_PER_BLOCK = 2**18
MANY_GENES = 1000  # of fewer, a deep cell may show nearly all

_DECIMAL_COMMA = re.compile(r"(?<![\d.,])(0,\d+|\d+,(\d\d?|\d{4,})|\d{4,},\d+|\d,\d+[eE])(?![\d.,])")  # not "1,234"
_SWAP = str.maketrans(",.", ".,")  # makes "2,5" a number, and "1.200" an error, since its point marks thousands


@dataclass(frozen=True)
class _Layout:
    """How a table is laid out, as judged from its first lines."""

    path: Path
    separator: str
    header: int
    """The number of the line with the columns' `names`."""
    names: np.ndarray
    is_value: np.ndarray
    """For each column, whether it holds expression."""
    genes_are_rows: bool
    decimal_comma: bool
    upper_rows: list[list[str]]
    """Rows above the header that describe the columns, such as each cell's patient."""


def read_counts(path: Path) -> AnnData:
    """Cells by genes. Rows and columns that describe them, such as labels or gene ids, go to `obs` and `var`."""
    separator = delimited.separator_of(path, spaces=True)
    head = dict(islice(delimited.rows(path, separator), HEAD_LINES))
    adata = long_table.read(path, separator, head)
    if adata is None:
        adata = _read_wide(_layout(path, separator, head))
    _refuse_thousands_points(path, separator, adata.X.data)
    return adata


def _refuse_thousands_points(path: Path, separator: str, values: np.ndarray) -> None:
    """Raise if all decimals look like 1.200, which in a table of counts may mean one thousand two hundred."""
    is_mostly_whole = 0 < 2 * np.count_nonzero(values != np.rint(values)) < len(values)
    if separator == "," or not is_mostly_whole or values.max() >= 1000:
        return
    decimal = re.compile(rf"(?<={separator})[ \"]*(\d+\.\d+)[ \"]*(?={separator}|$)")
    found = ((number, text) for number, line in delimited.lines(path) for text in decimal.findall(line))
    some = list(islice(found, 1000))
    if some and all(re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text) for _, text in some):
        raise ValueError(
            f"Line {some[0][0]} of {path} has {some[0][1]!r} among whole numbers, where the point may separate "
            "thousands. Write plain numbers, without thousands separators."
        )


def _read_wide(layout: _Layout) -> AnnData:
    matrix, beside, notes = _read_body(layout)
    above = layout.names[layout.is_value].tolist()
    for number, row in enumerate(np.array(layout.upper_rows, object), 1):
        if all(row[layout.is_value]):  # a row with gaps has headings that span several columns
            notes.setdefault(next(filter(None, row[~layout.is_value]), f"header {number}"), row[layout.is_value])
    if layout.genes_are_rows:
        var = axes.indexed(beside, axes.gene_column(beside))
        describe = axes.descriptors(var.index.tolist())
        notes |= dict(zip(var.index[describe], matrix[describe].toarray().astype(str), strict=True))
        obs = axes.typed(pd.DataFrame(notes, index=above, dtype=object))
        adata = AnnData((matrix[~describe] if describe.any() else matrix).T.tocsr(), obs=obs, var=var[~describe])
        adata = _without_gene_facts(adata)
    else:
        obs, var = axes.indexed_by_cell(beside), axes.typed(pd.DataFrame(notes, index=above, dtype=object))
        adata = AnnData(matrix, obs=obs, var=var)
    cells = "columns" if layout.genes_are_rows else "rows"
    others = [*adata.obs.columns, *adata.var.columns]
    described = f", described by {suggest.listing(others, 5)}" if others else ""
    logger.info(f"Read {layout.path.name} as {adata.n_obs:,} cells ({cells}) by {adata.n_vars:,} genes{described}.")
    return adata


def _without_gene_facts(adata: AnnData) -> AnnData:
    """Where most values are 0, a column with hardly any 0 is no cell. It describes the genes, as GC content does."""
    shown = np.diff(adata.X.indptr) / max(adata.n_vars, 1)
    if adata.n_vars < MANY_GENES or np.median(shown) > 0.5 or not (is_fact := shown > 0.99).any():
        return adata
    adata.var[adata.obs_names[is_fact]] = adata.X[is_fact].toarray().T
    return adata[~is_fact].copy()


def _share_of_numbers(fields: list[str] | np.ndarray) -> float:
    filled = [field for field in fields[:: 1 + len(fields) // 200] if field.strip() not in delimited.MISSING]
    return sum(map(bool, map(NUMBER.fullmatch, filled))) / max(1, len(filled))


def _layout(path: Path, separator: str, head: dict[int, list[str]]) -> _Layout:
    """Find the header and the columns of expression in `head`, the fields of the first lines by their numbers."""
    width = delimited.usual_width(head)
    body = {line: fields for line, fields in head.items() if len(fields) == width and _share_of_numbers(fields) > 0.3}
    if not body:
        raise ValueError(
            f"{path} has no rows of numbers in its first {HEAD_LINES} lines. "
            "A count table has names in its first row and column, and numbers in the rest."
        )
    grid = np.array(list(body.values()), dtype=object)
    is_number = np.array([_share_of_numbers(column) >= 0.5 or not any(column) for column in grid[-5:].T])
    # The header is a nearly full line, which a title is not. If there is none, the cells are named by numbers.
    above = {line: fields for line, fields in head.items() if line < min(body) and not fields[0].startswith("##")}
    least = min(width * 0.6, width - 1)  # the first column need not have a name
    full = [line for line in above if sum(map(bool, above[line])) >= max(is_number.sum() - 2, least)]
    header = max(full, key=lambda line: len(set(head[line])), default=min(body))
    names = [clean(name) for name in head[header]]
    if header in body:
        grid = grid[1:]
        if not len(grid) or len(set(names) - {""}) < width - 2 or axes.may_be_gene(names[0]):
            raise ValueError(f"{path} has no header: line {header} holds values. Add a row of cell or gene names.")
    if len(names) == width - 1:  # R leaves out the name of the first column, unless the rows end in a separator
        names = ["", *names] if any(grid[:, -1]) else [*names, ""]
    if len(names) != width:
        raise ValueError(f"Line {header} of {path} has {len(names):,} names for {width:,} columns. Name each column.")
    is_value = is_number & (np.array(names) != "")
    if is_value.all() and not axes.n_genes(names[1:]):
        is_value[0] = False  # numbers in place of the genes' names
    genes_are_rows = _genes_are_rows(path, names, grid[:, ~is_value], is_value)
    is_value &= [not axes.DESCRIBES_GENES.fullmatch(n) for n in names] if genes_are_rows else ~axes.descriptors(names)
    if not is_value.any():
        raise ValueError(f"{path} has no named column of numbers. Give it a column for each cell or gene.")
    values, numbers = (" ".join(grid[:, kind][:, :5000].ravel()) for kind in (is_value, is_number))
    decimal_comma = separator != "," and bool(_DECIMAL_COMMA.search(values if "." in values else numbers))
    upper = [list(map(clean, head[line])) for line in full if line < header and len(head[line]) == width]
    return _Layout(path, separator, header, np.array(names, object), is_value, genes_are_rows, decimal_comma, upper)


def _genes_are_rows(path: Path, names: list[str], texts: np.ndarray, is_value: np.ndarray) -> bool:
    """The axis with more gene names holds the genes. With no known gene it is the rows, unless those are barcodes."""
    above = [name for name, value in zip(names, is_value, strict=True) if value]
    across = axes.n_genes(above) / max(1, len(above))
    down = max(map(axes.n_genes, texts.T), default=0) / len(texts)
    if min(across, down) > 0.5:
        raise ValueError(f"Both the rows and the columns of {path} are named like genes. Give the cells other names.")
    if max(across, down) > 0.2:
        return down > across
    beside = [*texts[0], *(name for name, value in zip(names, is_value, strict=True) if not value)]
    return bool(beside) and not any(re.search("[ACGT]{8}|(?i:cell|barcode)", text) for text in beside)


def _read_body(layout: _Layout) -> tuple[sparse.csr_matrix, pd.DataFrame, dict[str, np.ndarray]]:
    """The values, made sparse block by block; the text beside them; and the rows of text that describe the columns."""
    # A line is parsed as one record, which has a field for each run of neighbouring columns of numbers or of text.
    runs = [(is_value, len(list(run))) for is_value, run in groupby(layout.is_value)]
    record = np.dtype([(f"run{i}", np.float32 if is_value else object, (n,)) for i, (is_value, n) in enumerate(runs)])
    matrices: list[sparse.csr_array] = []
    texts: list[np.ndarray] = []
    notes: dict[str, np.ndarray] = {}

    def parse(block: list[tuple[int, str]]) -> None:
        lines = [line.translate(_SWAP) if layout.decimal_comma else line for _, line in block]
        try:
            # NumPy's parser is as quick as that of pandas, and several times quicker for thousands of columns.
            rows = np.loadtxt(
                lines, record, comments=None, delimiter=layout.separator.strip(" ") or None, quotechar='"', ndmin=1
            )
            parts = [[rows[f"run{i}"] for i, run in enumerate(runs) if run[0] == kind] for kind in (True, False)]
            values = from_dense(np.hstack(parts[0]))
            np.asarray_chkfinite(values.data)
        except ValueError:
            if len(block) == 1:
                notes.update(_as_note(layout, *block[0], is_first=not matrices))
            else:  # halve the block until the odd lines are found
                parse(block[: len(block) // 2])
                parse(block[len(block) // 2 :])
        else:
            matrices.append(values)
            texts.append(np.hstack([np.empty((len(rows), 0), object), *parts[1]]))

    body: Iterator[tuple[int, str]] = (entry for entry in delimited.lines(layout.path) if entry[0] > layout.header)
    while block := list(islice(body, 1 + VALUES_PER_BLOCK // len(layout.names))):
        parse(block)
    if not matrices:
        raise ValueError(f"{layout.path} has no rows of cells or genes below its header. Save the table again.")
    columns = [layout.names[i] or f"column {i + 1}" for i in np.flatnonzero(~layout.is_value)]
    beside = pd.DataFrame(np.vstack(texts), columns=columns, dtype=object)
    beside = beside.map(lambda text: clean(text.translate(_SWAP) if layout.decimal_comma else text).strip('"'))
    if layout.decimal_comma:
        beside = beside.replace(r"^(-?\d+),(\d+)$", r"\1.\2", regex=True)
    beside = beside.loc[:, (beside != "").any() & ~beside.columns.duplicated()]
    matrix = sparse.csr_matrix(sparse.vstack(matrices, format="csr"))
    # "Total" marks a row of totals only if it occurs once in its column. Otherwise it is the name of a sample.
    is_word = beside.isin(delimited.TOTALS)
    is_total = is_word.loc[:, is_word.sum() == beside[is_word].nunique()].any(axis=1).to_numpy(bool)
    return (matrix[~is_total], beside[~is_total], notes) if is_total.any() else (matrix, beside, notes)


def _as_note(layout: _Layout, number: int, line: str, *, is_first: bool) -> dict[str, np.ndarray]:
    """The name and values of a line that is not plain numbers, such as a row of labels. Raises if it should be."""
    (fields,) = csv.reader([line.strip("\n")], delimiter=layout.separator)
    if len(fields) != len(layout.names):
        raise ValueError(
            f"Line {number} of {layout.path} has {len(fields):,} values, but the header has {len(layout.names):,}. "
            "Remove the line if it is a note; otherwise the file is cut short, or a value holds the separator."
        )
    texts = np.array(list(map(clean, fields)), dtype=object)
    names, values = [name for name in texts[~layout.is_value] if name], texts[layout.is_value]
    if layout.genes_are_rows:
        is_plausible = number <= layout.header + HEAD_LINES or _share_of_numbers(values) < 0.9
        describes = is_plausible and not any(map(axes.may_be_gene, names))
    else:
        describes = is_first and not any(map(NUMBER.fullmatch, values))
    if describes:
        return {names[0] if names else f"line {number}": values} if any(values) else {}
    point = "," if layout.decimal_comma else r"\."
    plain = re.compile(rf"[+-]?(\d+{point}?\d*|{point}\d+)([eE][+-]?\d\d?)?", re.ASCII)
    bad = next((i for i, value in enumerate(values) if not plain.fullmatch(value)), 0)
    raise ValueError(
        f"Line {number} of {layout.path} has {values[bad]!r} under {layout.names[layout.is_value][bad]!r}, where a "
        "number belongs. Write plain numbers, without thousands separators, and 0 for a gene that was not detected."
    )
