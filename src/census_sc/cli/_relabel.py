"""`census-sc relabel`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ._annotate import check_format, write_result
from ._options import CELLXGENE, OUTPUT, PATH, TABLE

if TYPE_CHECKING:
    from census_sc._data.results.stored import Result

TERM = ("ontology_term_id", "cell_type_ontology_term_id", "term", "id", "kind_of")


@click.command()
@click.argument("source", metavar="IN", type=PATH)
@click.argument("table", type=TABLE)
@OUTPUT
@click.option("--by", metavar="COLUMN", help="The obs column of clusters, if the table's header does not name it.")
@CELLXGENE
@click.option("--key", default="census", help="The prefix under which the annotation was written.")
@click.option("--mod", help="The modality of a MuData.")
def relabel(source: Path, table: Path, output: Path, by: str | None, cellxgene: bool, **where: Any) -> None:
    """Correct the labels of the annotated cells in IN.

    TABLE has two columns: clusters, present labels or barcodes, and then the new label. A row without a new label
    changes nothing. A third column `ontology_term_id` may give the ids of labels that the Cell Ontology does not know.
    Among more columns, name that of the new labels `label`.
    """
    from census_sc import tl
    from census_sc._data.results.stored import open_result
    from census_sc._io import files
    from census_sc._io.output import check_writable

    check_writable(output, [source, table])
    check_format(output, cellxgene)
    data = files.read(source)
    tl.relabel(data, **_corrections(table, open_result(data, **where), by), **where)
    write_result(data, output, cellxgene, **where)


def _corrections(path: Path, result: "Result", by: str | None) -> dict[str, Any]:
    """The table as the arguments of `tl.relabel`."""
    from census_sc._data import suggest
    from census_sc._data.results.categories import as_name
    from census_sc._io.tables import MISSING, read_table

    adata, present = result.handle.adata, result.column(by or result.keys.cell_type)
    known = {*map(as_name, present.dropna().unique()), *(() if by else adata.obs_names)}
    table = read_table(path, optional=[TERM, "label"], is_data=lambda text: as_name(text) in known or text.isdigit())
    header = [name for name in table.columns if name != TERM[0] or len(table.columns) == 2]
    if len(header) > 2 and header[0] == "column 1" and header[1] != "column 2":
        del header[0]  # R and pandas write row numbers first, without a name
    if len(header) > 2 and "label" in header[1:]:  # the others are the user's notes
        header = [header[0], "label"]
    if len(header) != 2:
        raise ValueError(f"{path} has the columns {suggest.listing(table.columns)}. Give it two: cluster, and label.")
    by = by or next((name for name in result.handle.columns if name.casefold() == header[0].casefold()), None)
    is_by_cell = by is None and table[header[0]].isin(adata.obs_names).any()
    groups = adata.obs_names if is_by_cell else result.column(by or result.keys.cell_type)
    if by is None and not table[header[0]].isin(groups.unique()).any():
        raise ValueError(f"Cannot tell what the first column of {path} refers to. Name the obs column with --by.")
    labels: dict[str, str] = {}
    for line, group, label in table[header].itertuples():
        if label not in MISSING and labels.setdefault(as_name(group), label) != label:
            raise ValueError(f"Line {line} of {path} gives {group!r} a second label, {label!r}. Keep one.")
    ids = table[TERM[0]] if TERM[0] in table.columns.drop(header) else ()
    terms = {label: term for label, term in zip(table[header[1]], ids, strict=False) if not {label, term} & MISSING}
    return {"labels": labels, "by": groups, "terms": terms}
