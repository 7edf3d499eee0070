"""What users bring as a file or as an object: renamings, marker sets, and other tools' predictions."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from census_sc._data import suggest
from census_sc._data.results.categories import as_name
from census_sc._io import tables

from .methods.interface import Method, Split

_CELL = ("cell", "barcode", "cell_id", "cell_name")
_PREDICTED = ("predicted", "prediction", "predicted_label", "predicted_labels", "cell_type", "label")


def is_path(value: object) -> bool:
    """Whether `value` names a file."""
    return isinstance(value, str | os.PathLike)


def by_name(sources: Any, kind: str, lone_name: str) -> dict[str, Any]:
    """One source, a list or a mapping, as a mapping. A file is named by its stem."""
    if isinstance(sources, Mapping):
        return {str(name): source for name, source in sources.items()}
    listed = [] if sources is None else list(sources) if isinstance(sources, list | tuple) else [sources]
    names = [
        Path(os.fspath(source).removesuffix(".gz")).stem if is_path(source) else f"{lone_name}{i + 1}"
        for i, source in enumerate(listed)
    ]
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"Two {kind} are named {twice[0]!r}. Rename one.")
    return dict(zip(names, listed, strict=True))


def read_pairs(source: Any, key: tables.Column, value: tables.Column) -> dict[str, str]:
    """A mapping between names, from a mapping or from two columns of a table."""
    if source is None:
        return {}
    pairs = source.items() if not is_path(source) else _columns(source, [key, value]).itertuples(index=False)
    mapping: dict[str, str] = {}
    for old, new in (map(as_name, pair) for pair in pairs):
        if old and new and mapping.setdefault(old, new) != new:
            raise ValueError(f"{old!r} is mapped to both {mapping[old]!r} and {new!r}. Keep one.")
    return mapping


def read_meanings(mapping: Any, categories: Any) -> tuple[dict[str, str], dict[str, str]]:
    """The arguments `mapping` and `categories` of `tl.evaluate`, as dictionaries."""
    return read_pairs(mapping, "from", "to"), read_pairs(categories, ("label", "cell_type"), "category")


def _columns(source: Any, required: Sequence[tables.Column], optional: Sequence[str] = ()) -> pd.DataFrame:
    names = [column if isinstance(column, str) else column[0] for column in required]
    table = tables.read_table(source, required, optional) if is_path(source) else source
    for name in names:
        if name not in table.columns:
            raise suggest.unknown("column", name, table.columns)
    return table[names + [name for name in optional if name in table.columns]]


def read_marker_sets(sources: Any) -> dict[str, list[str]]:
    """Genes by label, from a mapping, or from GMT files and tables. Sets of one name are joined."""
    sets: dict[str, list[str]] = {}
    for source in [] if sources is None else sources if isinstance(sources, list | tuple) else [sources]:
        for name, genes in (tables.read_gene_sets(source) if is_path(source) else source).items():
            sets.setdefault(str(name), []).extend([genes] if isinstance(genes, str) else genes)
    return sets


def read_predictions(name: str, source: Any) -> Method:
    """Another tool's table as a method, which finds each label by `cell` and, if given, `split` and `dataset`."""
    table = _columns(source, [_CELL, _PREDICTED], ["split", "dataset"]).astype(object).map(as_name)
    keys = [key for key in ("split", "dataset", "cell") if key in table]
    table = table.mask(table.isin(tables.MISSING) & (table.columns == "predicted"), "").drop_duplicates()
    if len(twice := table[table.duplicated(keys)]):
        raise ValueError(
            f"The predictions {name!r} give cell {twice['cell'].iloc[0]!r} two labels. "
            "Add the columns 'split' and 'dataset' of folds.csv."
        )

    def look_up(_: None, split: Split) -> pd.Series:
        wanted = pd.DataFrame({"cell": split.query.obs_names, "split": split.name, "dataset": split.dataset})
        called = wanted.merge(table, how="left", on=keys)["predicted"]
        if len(absent := wanted["cell"][called.isna()]):
            raise ValueError(
                f"The table lacks {len(absent):,} of the {len(wanted):,} test cells, such as {absent.iloc[0]!r}. "
                "Give each a row, empty if it was rejected, on folds exported with the same options."
            )
        return called

    return Method(lambda split: None, look_up, kind="table")


def check_at_least(**limits: tuple[int | None, int]) -> None:
    """Raise if an argument, given with its least value, is below that."""
    for name, (value, least) in limits.items():
        if value is not None and value < least:
            raise ValueError(f"{name} is {value}. Pass at least {least}.")
