"""`census-sc train`."""

from pathlib import Path
from typing import Any

import click

from ._options import PATH, READING, with_options


@click.command()
@click.argument("source", metavar="IN", type=PATH)
@click.option("--label", metavar="COLUMN", help="The column of cell types, in obs or in the --labels table.")
@click.option("--labels", type=PATH, help="A table of barcodes and cell types, if IN has none.")
@click.option("-o", "--output", required=True, type=PATH, help="The model file to write, such as lung.census.")
@click.option("--recipe", type=click.Choice(["default", "paper"]), default="default")
@click.option("--extend", metavar="MODEL", help="A model, such as human, that your types join or correct.")
@click.option("--max-cells-per-type", type=click.IntRange(1), help="In place of the recipe's own cap.")
@click.option("--hierarchy", type=PATH, help="A table with the columns child and parent, or human.")
@click.option("--markers", type=PATH, help="A table with the columns cell_type and gene.")
@click.option("--exclude", multiple=True, metavar="LABEL", help="A label to leave out. May be repeated.")
@click.option("--malignant", multiple=True, metavar="LABEL[=ORIGIN]", help="A malignant label. May be repeated.")
@click.option("--donor-key", metavar="COLUMN", help="The obs column of donors.")
@click.option("--organ-key", metavar="COLUMN", help="The obs column of organs.")
@click.option("--ontology-key", metavar="COLUMN", help="The obs column of Cell Ontology ids.")
@click.option("--balance-by", multiple=True, metavar="COLUMN", help="An obs column to balance over. May be repeated.")
@with_options(*READING)
def train(
    source: Path,
    output: Path,
    label: str | None,
    labels: Path | None,
    recipe: str,
    max_cells_per_type: int | None,
    malignant: tuple[str, ...],
    **options: Any,
) -> None:
    """Train a model on the labelled cells of IN."""
    from census_sc import Recipe, tl
    from census_sc._data.adapter import resolve
    from census_sc._io import files, tables
    from census_sc._io.output import check_writable

    if label is None and labels is None:
        raise ValueError("Name the column of cell types with --label, or a table of them with --labels.")
    base = Path(options["extend"]) if options["extend"] else None
    check_writable(output, [source, *filter(None, [labels, options["hierarchy"], options["markers"], base])])
    data, label_key = files.read(source), label or "cell_type"
    if labels is not None:
        handle = resolve(data, options["mod"])
        handle.write(obs={label_key: tables.read_labels(labels, handle.adata.obs_names, label)})
    origins = {name: origin or None for name, _, origin in (entry.partition("=") for entry in malignant)}
    changes = {"max_cells_per_type": max_cells_per_type} if max_cells_per_type else {}
    model = tl.train(
        data, label_key, recipe=Recipe.named(recipe, **changes), malignant=origins, name=output.stem, **options
    )
    model.save(output)
    click.echo(f"{model}\n\nWrote {output}")
