"""Copy-number profiles from expression."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from census_sc._core.copy_number.windows import Windows
from census_sc._core.messages import logger
from census_sc._core.numeric.parallel import one_blas_thread
from census_sc._data import genes, suggest
from census_sc._data.adapter import Handle, resolve
from census_sc._data.keys import Keys
from census_sc._data.matrix.expression import Expression, open_expression
from census_sc._data.results.stored import open_result
from census_sc._steps.copy_number.grouping import group_specimen, open_reader
from census_sc._steps.copy_number.profiles import fill_profiles, genome_blocks
from census_sc._steps.quality.barcodes import empty_droplets
from census_sc._steps.specimen import Sites, as_list, find_specimens


def cnv(
    data: Any,
    *,
    reference_key: str | None = None,
    reference: str | Sequence[str] | None = None,
    sample_key: str | None = None,
    window: int = 100,
    step: int = 50,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    mod: str | None = None,
    key_added: str = "census",
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
    copy: bool = False,
) -> Any:
    """Estimate each cell's gains and losses along the autosomes, from expression.

    Each group of similar cells is compared with the mixture of bundled normal profiles that fits it best, and then with
    the normal cells of its own sample. Few reference cells, or none, will do. The groups and the scale are those of the
    cancer call and of :func:`census_sc.get.arms`.

    Parameters
    ----------
    data
        An AnnData or a MuData with counts, CPM, TPM or their logs. Mouse genes stand at their orthologs' positions.
    reference_key, reference
        An `obs` column, and those of its values that mark normal cells; a column of booleans needs no values. By
        default the reference is that of the cancer call: immune and endothelial cells that look flat.
    sample_key
        The `obs` column of samples, each of which has its own reference; by default that of the annotation.
    window, step
        The number of genes in a window, and between the starts of two windows.
    layer, use_raw, gene_symbols, mod
        As in :func:`census_sc.tl.annotate`.
    key_added
        The prefix of the keys written, and of the annotation that is read.
    rng
        Has no effect: like the cancer call, the profiles depend on no seed.
    n_jobs
        Threads; all cores by default. The result does not depend on it.
    copy
        Return a changed copy and leave `data` alone.

    Returns
    -------
    `None`, or the copy. With the default prefix it writes:

    `obsm["census_cnv"]`
        Cells by windows: the log2 ratio to the cell's usual copy number, drawn towards 0 where few genes were seen.
    `obs["census_cnv_score"]`
        The aneuploidy of the cell's group: the standard deviation of its log2 ratio along the genome, less noise.
        An empty droplet has NaN here, and a profile of zeros.
    `uns["census_cnv"]`
        Each window's `chromosome`, `start` and `end` (GRCh38), the parameters, `n_reference_cells`, the
        `n_genes` that were used, and `n_genes_without_position`.
    """
    keys, handle = Keys.under(key_added), resolve(data, mod)
    handle.check_writable(copy=copy)
    if not 1 <= step <= window:
        raise ValueError(f"window is {window} and step is {step}. Give a step from 1 up to the window.")
    named = _named_reference(handle, reference_key, reference)
    expression = open_expression(handle.adata, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols)
    reader = open_reader(handle, expression)
    windows = Windows.of(genome_blocks(), reader.usable, window, step)
    stated = handle.adata.uns.get(keys.uns, {}).get("params", {})
    sample_key = sample_key or stated.get("sample_key")
    if stated and keys.cell_type in handle.adata.obs.columns:
        is_cell = open_result(data, key_added, mod).annotation.cells_without_host
    else:
        is_cell = ~empty_droplets(handle, expression, sample_key, n_jobs)

    profiles = np.zeros((expression.n_cells, len(windows.first)), np.float32)
    scores, n_reference = np.full(expression.n_cells, np.nan, np.float32), 0
    with one_blas_thread():
        sites = Sites(sample_key, organ_key=stated.get("organ_key"))
        for specimen in find_specimens(handle, expression, sites, n_jobs, is_cell):
            cells, rows = group_specimen(reader, specimen, n_jobs), specimen.rows
            scores[rows], is_reference = fill_profiles(cells, named[rows], windows, profiles, n_jobs)
            n_reference += int(is_reference.sum())
    scores[~profiles.any(axis=1)] = np.nan
    n_genes, n_unplaced = int((reader.column_gene >= 0).sum()), _without_position(expression)
    logger.info(
        f"Profiled {is_cell.sum():,} cells in {len(windows.first)} windows; {n_reference:,} are the reference. "
        f"Of {len(reader.column_gene):,} genes, {n_genes:,} were used; {n_unplaced:,} had no autosomal position."
    )

    params = {"window": window, "step": step, "sample_key": sample_key, "reference_key": reference_key}
    record = {
        "chromosome": reader.baseline.chromosome[windows.first].astype(str).astype(object),
        "start": reader.baseline.start[windows.first],
        "end": reader.baseline.start[windows.stop - 1],
        "n_reference_cells": n_reference,
        "n_genes": n_genes,
        "n_genes_without_position": n_unplaced,
        "params": {name: value for name, value in params.items() if value is not None},
    }
    return handle.write(obs={keys.cnv_score: scores}, obsm={keys.cnv: profiles}, uns={keys.cnv: record}, copy=copy)


def _without_position(expression: Expression) -> int:
    """The number of columns that are no known gene, or one of a sex chromosome or the mitochondria."""
    chromosome = genes.positions()["chromosome"]
    autosomal = chromosome.index[chromosome.isin([str(number) for number in range(1, 23)])]
    if expression.genes.species == "human":  # several times quicker than matching
        return int((~pd.Index(expression.genes.symbols).isin(autosomal)).sum())
    return int((expression.genes.match(autosomal.to_numpy(), "human") < 0).sum())


def _named_reference(handle: Handle, key: str | None, values: str | Sequence[str] | None) -> np.ndarray:
    if key is None:
        if values is not None:
            raise ValueError("reference names values of an obs column. Name that column with reference_key.")
        return np.zeros(handle.adata.n_obs, bool)
    column = handle.column(key).astype("string")
    present = sorted(column.dropna().unique())
    if values is None and not set(present) <= {"True", "False"}:
        raise ValueError(f"Say which values of {key!r} mark normal cells, with reference: {suggest.listing(present)}.")
    wanted = as_list(True if values is None else values)
    for value in wanted:
        if value not in present:
            raise suggest.unknown(f"value of {key!r}", value, present)
    return column.isin(wanted).to_numpy(bool)
