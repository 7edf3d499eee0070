"""`census-sc demo`."""

from pathlib import Path

import click

from ._annotate import write_result
from ._options import FOLDER


@click.command()
@click.option("-o", "--output", default=".", type=FOLDER, help="The folder to write to.")
def demo(output: Path) -> None:
    """Label 700 real blood cells, offline, and draw them."""
    from census_sc import datasets, pl, tl
    from census_sc._io.output import atomic_path

    output.mkdir(parents=True, exist_ok=True)
    adata = datasets.pbmc()
    tl.annotate(adata, organ="blood")
    write_result(adata, output / "census_demo.h5ad")
    with atomic_path(figure_path := output / "census_demo.png") as scratch:
        pl.embedding(adata, show=False).figure.savefig(scratch, dpi=150, bbox_inches="tight")
    click.echo(f"Wrote {figure_path}")
