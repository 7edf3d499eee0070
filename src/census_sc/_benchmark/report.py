"""Results that are a set of tables."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path

import pandas as pd

from census_sc._io.output import StrPath, check_inputs_are_safe
from census_sc._io.tables import write_table


@dataclass(frozen=True, repr=False, eq=False)
class Tables:
    """Each field is a DataFrame."""

    @classmethod
    def prepare(cls, folder: StrPath, inputs: Iterable[object] = ()) -> Path:
        """Make `folder`, unless a table in it would change one of the `inputs` that are files."""
        folder, paths = Path(folder).expanduser(), [source for source in inputs if isinstance(source, str | Path)]
        for field in fields(cls):
            check_inputs_are_safe(folder / f"{field.name}.csv", paths)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def write(self, folder: StrPath) -> None:
        """Write each table to `folder`, as a CSV file of its name."""
        folder = self.prepare(folder)
        for field in fields(self):
            write_table(getattr(self, field.name), folder / f"{field.name}.csv")


def show(table: pd.DataFrame) -> str:
    """A table for the screen, without its empty columns."""
    return table.dropna(axis=1, how="all").to_string(index=False, float_format="{:.3f}".format, na_rep="-")
