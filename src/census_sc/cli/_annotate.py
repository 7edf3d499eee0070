"""`census-sc annotate`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from ._options import CELLXGENE, FOLDER, OUTPUT, PATH, READING, with_options

SAMPLE_COLUMNS = ["sample", "n_cells", "malignant_share", "uncertain_share", "n_clones", "cancer_type", "origin"]
TUMOUR_FILES = ("cancer_types.csv", "clones.csv", "arms.csv", "segments.seg")


def check_format(output: Path, cellxgene: bool, data: Any = None) -> None:
    """Raise now if the name of the output is of no format that can hold the result."""
    from census_sc._io import files, tables

    if cellxgene and output.suffix.lower() != ".h5ad":
        raise ValueError(f"--cellxgene writes an .h5ad, and the output is {output}. Change its name.")
    if not (cellxgene or tables.is_table(output)):
        files.check_output(output, data)


def write_result(data: Any, output: Path, cellxgene: bool = False, **where: Any) -> None:
    """Write annotated data, and print how many cells got each label and what a cancer call found in each sample."""
    import pandas as pd

    from census_sc import export, get
    from census_sc._data.results.stored import open_result
    from census_sc._io import files, tables

    def echo(table: pd.DataFrame, index: bool = False) -> None:
        click.echo(table.to_string(index=index, float_format="{:.2f}".format, na_rep="") + "\n")

    result = open_result(data, **where)
    if cellxgene or tables.is_table(output):
        (export.cellxgene if cellxgene else export.table)(result, output)
    else:
        files.write(data, output)
    table = get.summary(result, n_markers=0).sort_values("n_cells", ascending=False, kind="stable")
    echo(table.loc[table["n_cells"] > 0, ["n_cells", "confidence"]].rename_axis(None), index=True)
    if malignancy := result.record.get("malignancy", {}):
        echo(pd.DataFrame(malignancy["samples"]).filter(SAMPLE_COLUMNS))
    if "cancer_types" in malignancy:
        likely = get.cancer_types(result).groupby("sample", sort=False, observed=True).head(3)
        echo(likely.query("probability >= 0.01")[["sample", "code", "name", "probability"]])
    click.echo(f"Wrote {output}")


def _write_tumour_tables(data: Any, folder: Path, where: dict[str, Any]) -> None:
    from census_sc import export, get
    from census_sc._io.tables import write_table

    folder.mkdir(exist_ok=True)
    *tables, segments = (folder / name for name in TUMOUR_FILES)
    for path, table in zip(tables, (get.cancer_types, get.clones, get.arms), strict=True):
        write_table(table(data, **where), path)
    export.segments(data, segments, **where)
    click.echo(f"Wrote {folder}")


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError("--scheduler needs Dask. Run: pip install 'census-sc[dask]'") from error
    return Client(address)


@click.command()
@click.argument("source", metavar="IN", type=PATH)
@OUTPUT
@click.option("-m", "--model", default="human", help="A name from `census-sc models`, or a model file.")
@click.option("--organ", multiple=True, help="Rule out types that cannot occur there. May be repeated.")
@click.option("--cancer", is_flag=True, help="Find malignant cells, their clones, cancer type and origin.")
@click.option("--cancer-model", help="As --cancer, with `ccle` or a two-class model file.")
@click.option("--primary", help="The organ that a metastasis came from, or `unknown`.")
@click.option("--stabilize", type=click.Choice(["graph", "contour", "none"]), help="By default the model's own way.")
@click.option("--sample-key", metavar="COLUMN", help="The obs column of samples, which are labelled one by one.")
@click.option("--organ-key", metavar="COLUMN", help="The obs column of organs.")
@click.option("--primary-key", metavar="COLUMN", help="The obs column of primary organs.")
@click.option("--within", metavar="NODE", help="Give only types under this node, such as 'T cell'.")
@click.option(
    "--organ-types", type=click.Choice(["possible", "seen"]), default="possible", help="What an organ allows."
)
@click.option("--neighbors-key", help="A neighbour graph in the file to smooth over.")
@click.option("--embedding-key", help="The embedding in obsm, for contour stabilising.")
@click.option("--cluster-key", metavar="COLUMN", help="The obs column of fine clusters, for contour stabilising.")
@click.option("--node-probabilities/--no-node-probabilities", default=True, help="Store each node's probability.")
@click.option("--key-added", default="census", help="The prefix of the keys written.")
@CELLXGENE
@click.option("--report", type=PATH, help="Also write a self-contained .html report.")
@click.option(
    "--tumour-tables",
    metavar="FOLDER",
    type=FOLDER,
    help="With --cancer, also write the cancer types, clones, arms and segments there.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster, whose workers can read IN.")
@with_options(*READING)
def annotate(
    source: Path,
    output: Path,
    cancer: bool,
    cancer_model: str | None,
    cellxgene: bool,
    report: Path | None,
    tumour_tables: Path | None,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Label the cells of IN.

    IN is an .h5ad, .h5mu, .zarr or .loom, a Seurat or SingleCellExperiment .rds, a run's folder or matrix, or a CSV or
    TSV of counts. A table as output holds the labels alone; other formats hold the data as well.
    """
    from census_sc import pl, tl
    from census_sc._io import files
    from census_sc._io.output import check_writable

    inputs = [source, options["model"], *filter(None, [cancer_model])]
    check_writable(output, inputs)
    if report is not None:
        from census_sc.pl._report import check_report_path

        check_report_path(report, [*inputs, output])
    if tumour_tables is not None:
        if not cancer or cancer_model:
            raise ValueError("Only the built-in caller finds clones. Give --tumour-tables with --cancer alone.")
        for path in [tumour_tables / name for name in TUMOUR_FILES] if tumour_tables.exists() else [tumour_tables]:
            check_writable(path, [*inputs, output])
    check_format(output, cellxgene)
    data, labelled = files.read_for_cluster(source) if scheduler else [files.read(source)] * 2
    check_format(output, cellxgene, data)
    with _connect(scheduler) if scheduler else nullcontext():
        tl.annotate(labelled, cancer=cancer_model or cancer, **options)
    if scheduler:
        data.obs, data.obsm, data.uns = labelled.obs, labelled.obsm, labelled.uns
    where = {"key": options["key_added"], "mod": options["mod"]}
    write_result(data, output, cellxgene, **where)
    if tumour_tables is not None:
        _write_tumour_tables(data, tumour_tables, where)
    if report is not None:
        pl.report(data, report, model=options["model"], title=source.name, **where)
        click.echo(f"Wrote {report}")
