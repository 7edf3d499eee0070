"""One HTML file that tells what annotation found."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from census_sc._core import programs
from census_sc._core.copy_number import arms, clones
from census_sc._core.malignancy import calls
from census_sc._core.quality import damage
from census_sc._core.version import __version__
from census_sc._data.results.stored import open_result
from census_sc._io.output import StrPath, atomic_path, check_writable
from census_sc._steps.tumour import cancer_type
from census_sc.models._model import Model

from ._page import figures, tables

# The page quotes its thresholds from the modules that apply them, as in `arms.LEAST_RATIO`.
THRESHOLDS = {one.__name__.split(".")[-1]: one for one in (arms, calls, cancer_type, clones, damage, programs)}


def report(
    data: Any,
    path: StrPath,
    *,
    model: StrPath | Model | None = None,
    sample_key: str | None = None,
    groupby: str | None = None,
    basis: str | None = None,
    title: str = "Cell type annotation",
    key: str = "census",
    mod: str | None = None,
) -> None:
    """Write one HTML file to send to a collaborator. It has no script, and opens without a network.

    It opens with what was found and what to doubt. Then come the tumour, if one was looked for; each sample's
    composition; the embedding, markers and hierarchy; your corrections and the states; and methods to paste.

    Parameters
    ----------
    data
        An annotated AnnData or MuData. It is not changed.
    path
        The file to write, ending in ".html".
    model
        The model that made the annotation, if it is your own. Without it the markers come from the data.
    sample_key
        The `obs` column of samples; by default that of the annotation.
    groupby
        An `obs` column of clusters to review; by default the labels themselves.
    basis
        The embedding, as in :func:`embedding`.
    title
        The page's heading.
    key, mod
        The `key_added` and the modality of the annotation.

    Returns
    -------
    `None`.
    """
    check_report_path(path)
    result = open_result(data, key, mod)
    used = figures.model_at_hand(result, model)
    pages = Environment(
        loader=PackageLoader("census_sc.pl._page", "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    pages.filters["number"] = lambda value, form=",": "" if pd.isna(value) else format(value, form)
    pages.filters |= {"share": _share, "counted": lambda count, noun: f"{count:,} {noun}{'s' * int(count != 1)}"}
    page = pages.get_template("report.html").render(
        title=title,
        record=result.record,
        model=used,
        groupby=groupby,
        cells=tables.cells(result),
        review=tables.review(result, groupby),
        composition=tables.composition(result, sample_key),
        tree=tables.tree(result),
        states=tables.states(result),
        corrections=tables.corrections(result),
        malignancy=tables.malignancy(result),
        pictures=figures.all_pictures(result, used, sample_key, basis),
        version=__version__,
        limits=tables,
        **THRESHOLDS,
    )
    with atomic_path(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


def _share(value: float) -> str:
    """A percentage that is never rounded to none or to all."""
    return "under 1%" if 0 < value < 0.01 else "over 99%" if 0.99 < value < 1 else f"{value:.0%}"


def check_report_path(path: StrPath, inputs: Iterable[StrPath] = ()) -> None:
    """Raise now if the report could not be written. The ending keeps it from replacing a data file."""
    if not str(path).lower().endswith((".html", ".htm")):
        raise ValueError(f"The report is a web page, and its name is {path}. End the name with .html.")
    check_writable(path, inputs)
