"""Cell states."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from census_sc._core.messages import logger
from census_sc._core.numeric.parallel import one_blas_thread
from census_sc._data import suggest
from census_sc._data.keys import POSSIBLY_MALIGNANT_CELL
from census_sc._data.results.categories import only
from census_sc._data.results.stored import find_node, open_result, storable
from census_sc._io.output import StrPath
from census_sc._steps.label_tree import label_tree
from census_sc._steps.states import AND, NONE, Search, find_members, find_states, lineages_of
from census_sc.models._programs import load_programs


def states(
    data: Any,
    programs: StrPath | Mapping[str, Iterable[str]] | None = None,
    *,
    within: str | None = None,
    key: str = "census",
    mod: str | None = None,
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
    copy: bool = False,
) -> Any:
    """Score gene programs in each cell, and name those that stand out: cycling, exhausted, hypoxia, ...

    A cell is compared with the other cells of its lineage in all samples, so a state that nearly all of them share is
    not named. A second run replaces the first, and annotating again removes the states.

    Parameters
    ----------
    data
        An annotated AnnData or MuData.
    programs
        In place of the built-in programs: a GMT file, or a dictionary of lists of genes.
    within
        A node of the hierarchy or a label, such as `"T cell"` or `"malignant cell"`. Only its cells are looked at.
    key, mod
        The `key_added` and the modality of the annotation.
    rng
        A seed or a Generator, for the sample of a large data set from which the control genes are chosen.
    n_jobs
        Threads; all cores by default. The result does not depend on it.
    copy
        Return a changed copy and leave `data` alone.

    Returns
    -------
    `None`, or the copy. With the default key it writes:

    `obs["census_state"]`
        The programs that stand out, as in "cycling + exhausted", or "none". It is missing where that cannot be told:
        in barcodes without a label, in possibly malignant cells, and in lineages of fewer than 15 cells.
    `obsm["census_states"]`
        Cells by programs: the scores, which :func:`census_sc.get.states` gives with their names. They are missing for
        a program of which the data have too few genes.
    `uns["census_states"]`
        Each program's `name`, `lineage` and `n_genes` in the data; whether they are `built_in`; and `within`.
    """
    result, sets = open_result(data, key, mod), load_programs(programs)
    handle, keys, names = result.handle, result.keys, [program.name for program in sets]
    handle.check_writable(copy=copy)
    if clashing := [name for name in names if AND in f" {name} " or name == NONE]:
        raise ValueError(f"A program cannot be named {clashing[0]!r}: {NONE!r} and {AND!r} are used in {keys.state}.")
    lineages, expression = lineages_of(result.annotation), result.expression
    if within is not None:
        tree = label_tree(result.annotation)
        lineages = only(lineages, tree.under(find_node(tree.hierarchy.names, within)))
    if lineages.isna().all():
        raise ValueError("No cell has a label" + (f" under {within!r}." if within else ", so none can have a state."))
    members = find_members(sets, expression.genes)
    if not (usable := members.any(axis=0)).any():
        raise ValueError(f"The data lack most genes of each program, such as {suggest.listing(sets[0].genes, 5)}.")
    allowed = np.array([[program.is_state_of(lineage) for program in sets] for lineage in lineages.categories])
    allowed[lineages.categories == POSSIBLY_MALIGNANT_CELL] = False  # these are of any type, and do not compare
    with one_blas_thread():
        search = Search(expression, members, allowed & usable, n_jobs)
        found = find_states(search, lineages.codes, np.random.default_rng(rng))
    logger.info(f"Named a state in {found.named.any(axis=1).sum():,} of {found.tested.sum():,} cells.")
    if not usable.all():
        logger.info(f"The data have too few of the genes of {suggest.listing(pd.Index(names)[~usable], 5)}.")
    table = {"name": names, "lineage": [program.lineage for program in sets], "n_genes": members.sum(axis=0)}
    table |= {"built_in": programs is None, "within": within}
    return handle.write(
        obs={keys.state: found.names(names)},
        obsm={keys.states: found.scores},
        uns={keys.states: storable(table)},
        drop=[keys.colors(keys.state)],
        copy=copy,
    )
