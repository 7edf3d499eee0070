"""Results as a table."""

from dataclasses import astuple
from typing import Any

import pandas as pd

from census_sc._data.results.stored import open_result
from census_sc._io.output import StrPath, check_writable
from census_sc._io.tables import write_table


def table(data: Any, path: StrPath, *, key: str = "census", mod: str | None = None, spreadsheet: bool = True) -> None:
    """Write a table with a row for each cell: a CSV file for programs, or an Excel workbook for people.

    Parameters
    ----------
    data
        An AnnData or a MuData that :func:`census_sc.tl.annotate` has labelled.
    path
        The file: a ".csv" or ".tsv", with ".gz" after it for compression, or an ".xlsx" workbook,
        in which text such as "007" or "1-2" stays text.
    key, mod
        The `key_added` and the modality of the annotation.
    spreadsheet
        In a CSV or TSV file, put an apostrophe before text that a spreadsheet would run as a formula, such as "=A1".
        Other text is always written as it is.

    Returns
    -------
    `None`. The file has the column `barcode`, then each `obs` column that the run wrote.
    """
    result = open_result(data, key, mod)
    handle = result.handle
    check_writable(path, handle.backing_files)
    written = [name for name in astuple(result.keys)[1:] if name in {*handle.adata.obs.columns, *result.updates.obs}]
    columns = {"barcode": handle.adata.obs_names.array} | {name: result.column(name).array for name in written}
    write_table(pd.DataFrame(columns), path, protect=spreadsheet)
