"""Options that several subcommands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Command = Callable[..., Any]


class _Path(click.Path):
    """Expands "~", which a shell leaves alone in `--output=~/results`."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(Path(value).expanduser(), param, ctx)


PATH = _Path(path_type=Path)
FOLDER = _Path(file_okay=False, path_type=Path)
TABLE = _Path(exists=True, dir_okay=False, path_type=Path)

OUTPUT = click.option("-o", "--output", required=True, type=PATH, help="An .h5ad, .h5mu, .zarr, .csv, .tsv or .xlsx.")
CELLXGENE = click.option("--cellxgene", is_flag=True, help="Write an .h5ad for the cellxgene viewer and portal.")
COMMON = (
    click.option("--mod", help="The modality of a MuData."),
    click.option("--seed", "rng", type=click.IntRange(0), default=0, help="The seed of all random choices."),
)
READING = (
    click.option("--layer", help="The layer with the expression. By default the slot is chosen by its values."),
    click.option("--use-raw/--no-use-raw", default=None, help="Read .raw, or never read it."),
    click.option("--gene-symbols", metavar="COLUMN", help="The var column with gene names."),
    click.option("-j", "--jobs", "n_jobs", type=int, help="Threads. By default all cores."),
)
SCORING = (
    click.option("--mapping", type=TABLE, help="A table with the columns 'from' and 'to' that renames labels."),
    click.option("--categories", type=TABLE, help="A table with the columns 'label' and 'category'."),
    click.option("--ontology-key", metavar="COLUMN", help="The Cell Ontology ids of the true labels."),
    click.option("--malignant-key", metavar="COLUMN", help="Says 'yes', 'true' or 'malignant' for malignant cells."),
    click.option("--bootstrap", "n_bootstrap", default=10_000, help="Samples for the 95% intervals; 0 for none."),
)


def with_options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """A decorator that adds `options`, and those that every subcommand with data takes."""

    def decorate(command: Command) -> Command:
        for option in reversed((*options, *COMMON)):
            command = option(command)
        return command

    return decorate
