"""`census-sc evaluate`: score one column of labels against another."""

from pathlib import Path
from typing import Any

import click

from ._options import FOLDER, PATH, SCORING, TABLE, with_options

DEFAULT = "census_cell_type"


@click.command()
@click.argument("path", metavar="INPUT", type=PATH)
@click.option("--truth", required=True, metavar="COLUMN", help="The true labels.")
@click.option("--predicted", metavar="COLUMN", help=f"The labels to score; {DEFAULT} by default.")
@click.option("--predictions", type=TABLE, help="Take the labels to score from this table of cell names and labels.")
@click.option("--hierarchy", default="human", metavar="MODEL", help="The model whose tree gives label similarity.")
@with_options(*SCORING)
@click.option("-o", "--output", type=FOLDER, help="A folder for the tables.")
def evaluate(path: Path, predicted: str | None, predictions: Path | None, output: Path | None, **options: Any) -> None:
    """Score predicted labels against true ones.

    INPUT is a file of cells, or a table with a row for each cell.
    """
    from census_sc import tl
    from census_sc._data.adapter import resolve
    from census_sc._io import files, tables

    truth, keys = options["truth"], [options[key] for key in ("ontology_key", "malignant_key") if options[key]]
    if not tables.is_table(path):
        cells = files.read(path)
        names = resolve(cells, options["mod"]).adata.obs_names
    else:
        cells = tables.read_table(path, [truth, *keys] if predictions else [truth, predicted or DEFAULT, *keys])
        cells = cells.mask(cells.isin(tables.MISSING), "").set_index(cells.columns[0], drop=False)
        names = cells.index
    called = tables.read_labels(predictions, names, predicted) if predictions else predicted or DEFAULT
    result = tl.evaluate(cells, called, **options)
    if output:
        result.write(result.prepare(output, [path, predictions, options["mapping"], options["categories"]]))
    click.echo(result)
