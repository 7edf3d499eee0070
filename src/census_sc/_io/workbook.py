"""Excel workbooks, in which text stays text."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import pandas as pd

from .output import StrPath

MAX_ROWS = 2**20 - 1  # of an Excel sheet, below its header


def is_workbook(path: StrPath) -> bool:
    """Whether `path` is named like one."""
    return Path(path).suffix.lower() == ".xlsx"


def rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The rows of the first sheet that hold anything, as text, each after its number."""
    try:
        sheet = pd.read_excel(path, header=None, dtype=str, keep_default_na=False, engine="openpyxl").fillna("")
    except (BadZipFile, KeyError) as error:
        raise ValueError(f"{path} is not an Excel workbook, despite its name. Save it again.") from error
    return ((number, list(row)) for number, row in enumerate(sheet.to_numpy(), 1) if any(row))


def write(table: pd.DataFrame, path: Path) -> None:
    """Write one sheet. pandas's own writer would make a formula of "=A1"."""
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if len(table) > MAX_ROWS:
        raise ValueError(f"A sheet holds {MAX_ROWS:,} rows, and the table has {len(table):,}. Write a .csv file.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.freeze_panes = "A2"

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value))
        text.data_type, text.number_format = "s", "@"
        return text

    for row in (table.columns, *table.itertuples(index=False)):
        sheet.append(list(map(cell, row)))
    book.save(path)
