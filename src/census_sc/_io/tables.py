"""Small tables that people type or save, such as labels, markers and hierarchies, and tables written for them."""

import csv
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from census_sc._data import suggest
from census_sc._data.genes.index import fold_all

from . import delimited, workbook
from .delimited import HEAD_LINES, MISSING
from .output import StrPath, atomic_path

Column = str | tuple[str, ...]  # a name, or a name and its synonyms

_LABEL = ("cell_type", "census_cell_type", "label", "labels", "annotation", "type", "cluster", "group", "class")
_GENE = ("gene", "genes", "marker", "markers", "marker_gene", "marker_genes", "symbol", "gene_symbol", "names")
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*(?:[=@]|[+-](?!\d*\.?\d*$)))")  # what a spreadsheet would run


def is_table(path: StrPath) -> bool:
    """Whether `path` is named like a text table or a workbook."""
    return bool(delimited.TEXT_TABLE.fullmatch(Path(path).name)) or workbook.is_workbook(path)


def read_table(
    path: StrPath,
    columns: Sequence[Column] = (),
    optional: Sequence[Column] = (),
    is_data: Callable[[str], bool] | None = None,
) -> pd.DataFrame:
    """A table as text, indexed by line number, with "" for empty values.

    The `columns` must be there and the `optional` ones may be. They are found whatever their letter case, spaces and
    underscores, and are named as asked; other columns keep their names. Lines above the header are skipped.
    If `is_data` holds for the header's first value, there is no header, and the columns are "column 1" and so on.
    """
    grid = _grid(path := Path(path).expanduser())
    top = _header_line(grid, columns)
    header = grid.loc[top].dropna()
    names = {_find(column, header): _name(column) for column in [*optional, *columns]}
    names.pop(None, None)
    if lacking := [name for name in map(_name, columns) if name not in names.values()]:
        raise ValueError(
            f"{path} has no column {lacking[0]!r}: line {top} names {suggest.listing(header)}. "
            f"Give it a header with the columns {suggest.listing(map(_name, columns))}."
        )
    if is_data and is_data(header.iloc[0]):
        grid, top = grid[grid.index >= top], 0
    table = _below(path, grid, top, any_row_names=not columns).rename(columns=names)
    # A row of units or of totals leaves the columns of names empty.
    wanted = table[list(map(_name, columns))]
    is_note = (wanted == "").any(axis=1) & wanted.isin(delimited.TOTALS | {""}).all(axis=1)
    return table[~is_note] if len(columns) > 1 else table


def read_labels(path: StrPath, obs_names: pd.Index, column: str | None = None) -> pd.Series:
    """A label for each of `obs_names` from a table of barcodes and labels; missing for cells that it lacks."""
    grid, cells = _grid(path := Path(path).expanduser()), list(obs_names)
    known = set(fold_all(cells))  # R rewrites the "-1" of a barcode
    is_cell = grid.fillna("").apply(lambda values: [key in known for key in fold_all(values.tolist())])
    if not is_cell.any(axis=None):
        raise ValueError(
            f"No row of {path} names a cell of the data, such as {cells[0]!r}; its last row holds "
            f"{suggest.listing(grid.iloc[-1].dropna(), 4)}. Give it a column of the same barcodes."
        )
    top = _header_line(grid, [column or _LABEL])
    if headless := top >= is_cell.any(axis=1).idxmax():
        top = 0
    table = _below(path, grid, top, any_row_names=True)
    barcodes = max(table.columns, key=lambda name: len(known.intersection(fold_all(table[name].tolist()))))
    others = table.columns.drop(barcodes)
    only = others[0] if len(others) == 1 and (column is None or headless) else None
    if not (chosen := _find(column or _LABEL, others) or only):
        if column is not None:
            raise suggest.unknown(f"column of {path}:", column, others)
        raise ValueError(f"Cannot tell which column of {path} holds the labels: {suggest.listing(table.columns)}.")
    labels = table[chosen].mask(table[chosen].isin(MISSING))
    if (names := table[barcodes].tolist()) != cells:
        if set(names).isdisjoint(cells):
            names, cells = fold_all(names), fold_all(cells)
        pairs = pd.DataFrame({"cell": names, "label": labels}).drop_duplicates()
        pairs = pairs[pairs["cell"].isin(cells)]
        _refuse(path, pairs[pairs["cell"].duplicated()], "cell {cell!r} a second label. Make the barcodes unique")
        labels = pairs.set_index("cell")["label"].reindex(cells)
    return pd.Series(pd.Categorical(labels), index=obs_names, name=column or chosen)


def read_markers(path: StrPath) -> dict[str, list[str]]:
    """Genes by cell type or node, from the columns `cell_type` and `gene`. A value may list several genes."""
    table = read_table(path, [("cell_type", "child", "node", *_LABEL), _GENE])
    table = table.assign(gene=table["gene"].str.findall(r"[^\s,;|]+")).explode("gene").dropna(subset="gene")
    _refuse(path, table[table["cell_type"] == ""], "{gene!r} no cell type. Fill it in on every row")
    if table.empty:
        raise ValueError(f"The column of genes in {path} is empty. List a gene on each row.")
    return {name: list(genes.unique()) for name, genes in table.groupby("cell_type", sort=False)["gene"]}


def read_gene_sets(path: StrPath) -> dict[str, list[str]]:
    """Genes by name, from a GMT file or a table of markers. Sets of the same name are joined."""
    if is_table(path := Path(path).expanduser()) and ".gmt" not in path.name.lower():
        return read_markers(path)
    sets: dict[str, list[str]] = {}
    for line, fields in delimited.rows(path, "\t"):
        name, *rest = map(delimited.clean, fields)
        if name.startswith("#"):
            continue
        if not name or not any(rest[1:]):
            raise ValueError(f"Line {line} of {path} is not a name, a description and genes, with tabs between them.")
        sets.setdefault(name, []).extend(filter(None, rest[1:]))
    return sets


def read_hierarchy(path: StrPath) -> dict[str, str]:
    """Each node's parent, from the columns `child` and `parent`. The root has no row, or an empty parent."""
    table = read_table(path, [("child", "node", "name", *_LABEL), "parent"])[["child", "parent"]].drop_duplicates()
    table = table[~table["parent"].isin(MISSING)]
    _refuse(path, table[table["child"] == ""], "the parent {parent!r} no child. Fill it in on every row")
    _refuse(path, table[table["child"].duplicated()], "{child!r} a second parent, {parent!r}. Keep one")
    if table.empty:
        raise ValueError(f"The column of parents in {path} is empty. Name the parent of each cell type.")
    return dict(table.to_numpy())


def write_table(table: pd.DataFrame, path: StrPath, *, protect: bool = True) -> None:
    """Write the columns, not the index, atomically: as CSV, or as TSV or a workbook if the name says so.

    With `protect`, text that a spreadsheet would run as a formula gets a leading apostrophe in a CSV or TSV file.
    """
    if not is_table(path):  # it might be a file of cells, which would be lost
        raise ValueError(f"Cannot write a table to {path}. End the name with .csv, .tsv or .xlsx.")
    protect &= not workbook.is_workbook(path)

    def as_text(value: object) -> object:
        return f"'{value}" if protect and isinstance(value, str) and _FORMULA.match(value) else value

    def prepared(values: pd.Series) -> pd.Series:
        if values.dtype == np.float32:
            return values.astype(str).astype(float)  # the shortest digits, not those of the nearest float64
        return values if pd.api.types.is_numeric_dtype(values) else values.map(as_text, na_action="ignore")

    table = pd.DataFrame({as_text(str(name)): prepared(values).array for name, values in table.items()})
    with atomic_path(path) as scratch:
        if workbook.is_workbook(path):
            workbook.write(table, scratch)
        else:
            separator = "\t" if {".tsv", ".tab"} & set(Path(scratch.name.lower()).suffixes) else ","
            table.to_csv(scratch, sep=separator, index=False, quoting=csv.QUOTE_NONNUMERIC)


def _refuse(path: StrPath, faulty: pd.DataFrame, fault: str) -> None:
    """Raise for the first of the `faulty` rows, if any, with its values filled into `fault`."""
    if len(faulty):
        raise ValueError(f"Line {faulty.index[0]} of {path} gives {fault.format_map(faulty.iloc[0])}.")


def _grid(path: Path) -> pd.DataFrame:
    """All rows as text, by line. Rows that are shorter than others end in missing values."""

    def restored(field: str) -> str:
        """Without the apostrophe that `write_table` or a spreadsheet put before it."""
        is_marked = field[:1] == "'" and (field[1:2].isdigit() or _FORMULA.match(field))
        return delimited.clean(field[1:] if is_marked else field)

    rows = workbook.rows(path) if workbook.is_workbook(path) else delimited.rows(path, delimited.separator_of(path))
    by_line = {line: list(map(restored, fields)) for line, fields in rows}
    if not by_line:
        raise ValueError(f"{path} is empty. Save the table again.")
    return delimited.padded(by_line.values()).set_axis(list(by_line)).astype("string")


def _header_line(grid: pd.DataFrame, columns: Sequence[Column]) -> int:
    """The first line that names all `columns`, or else the first that is nearly full, which a title is not."""
    head = grid.head(HEAD_LINES).fillna("")
    named = head.apply(lambda row: bool(columns) and all(_find(column, row) for column in columns), axis=1)
    filled = (head != "").sum(axis=1)
    usual = filled.mode().max()
    return int((named if named.any() else filled >= max(usual - 1, min(usual, 2))).idxmax())


def _below(path: Path, grid: pd.DataFrame, top: int, *, any_row_names: bool) -> pd.DataFrame:
    """The rows below line `top`, under its names. Line 0 stands for no header."""
    names = grid.loc[top].dropna().tolist() if top else [""] * grid.shape[1]
    body = grid[grid.index > top].fillna("")
    if body.empty:
        raise ValueError(f"{path} has no rows below its header on line {top}. Save the table again.")
    extra = body.iloc[:, len(names) :] != ""
    # R writes row names with no name above them. They are row numbers or, in Seurat's markers, the gene again.
    one_more = extra.shape[1] == 1 and extra.any(axis=None) and grid.loc[body.index].notna().all(axis=None)
    if one_more and (any_row_names or all(row[0].isdigit() or row[0].startswith(row[-1]) for row in body.to_numpy())):
        names, extra = ["", *names], extra[[]]
    fault = f"more values than the header on line {top} has names. Put quotes round a value that holds the separator"
    _refuse(path, body[extra.any(axis=1).astype(bool)], fault)
    kept = {i: name or f"column {i + 1}" for i, name in enumerate(names) if name or (body[i] != "").any()}
    table = body[list(kept)].rename(columns=kept).astype(str)
    if len(twice := table.columns[table.columns.duplicated()]):
        raise ValueError(f"The header of {path}, on line {top}, names {twice[0]!r} twice. Rename one.")
    return table


def _name(column: Column) -> str:
    return column if isinstance(column, str) else column[0]


def _find(column: Column, names: Iterable[str]) -> str | None:
    """The one of `names` that stands for `column`."""

    def spelling(name: str) -> str:
        return re.sub(r"[\s_.-]", "", name.casefold())

    spelled = {spelling(name): name for name in sorted(names, key=_name(column).__ne__)[::-1]}
    synonyms = map(spelling, [column] if isinstance(column, str) else column)
    return next((spelled[synonym] for synonym in synonyms if synonym in spelled), None)
