"""`census-sc benchmark`: compare annotators on labelled data."""

from pathlib import Path
from typing import Any

import click

from ._options import FOLDER, PATH, READING, SCORING, TABLE, with_options


def _listed(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> list[str] | None:
    return [item.strip() for value in values for item in value.split(",") if item.strip()] or None


def _sizes(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> list[int]:
    return [click.INT(size, param, ctx) for size in _listed(ctx, param, values) or ()]


@click.command()
@click.argument("paths", metavar="INPUT...", nargs=-1, required=True, type=PATH)
@click.option("--label", "label_key", required=True, metavar="COLUMN", help="The true labels.")
@click.option("-o", "--output", required=True, type=FOLDER, help="A folder for the tables, from which a run resumes.")
@click.option("-m", "--methods", multiple=True, callback=_listed, help="Names with commas between, or 'all'.")
@click.option("-p", "--protocols", multiple=True, callback=_listed, help="Of cells, patients, studies and balanced.")
@click.option("--patient-key", metavar="COLUMN", help="The patient of each cell.")
@click.option("--folds", "n_folds", default=5, help="Folds of each protocol.")
@click.option("--sizes", multiple=True, default=["50,100,200,400,800"], callback=_sizes, help="Of balanced types.")
@click.option("--max-cells", type=int, help="Keep at most this many cells of each type, for a quick run.")
@click.option("--markers", type=TABLE, multiple=True, help="A GMT file of marker sets for ora, gsea and gsva.")
@click.option("--cluster-key", metavar="COLUMN", help="Your clusters, in place of Leiden's.")
@click.option("--predictions", type=TABLE, multiple=True, help="Another tool's labels, named after the file.")
@click.option("--folds-only", is_flag=True, help="Write folds.csv for other tools and run no method.")
@with_options(*SCORING, *READING)
def benchmark(paths: tuple[Path, ...], folds_only: bool, **options: Any) -> None:
    """Compare annotators on the same folds of labelled data.

    Each INPUT is one study. The summary is printed, and all tables are written.
    """
    from census_sc import tl

    if folds_only:
        options.update(methods=[], predictions=[])
    result = tl.benchmark(paths, **options)
    click.echo(f"Wrote {options['output'] / 'folds.csv'}" if folds_only else result)
    if len(result.failures) and result.scores.empty:
        raise click.ClickException(f"Every method failed. The first error: {result.failures['error'].iloc[0]}")
