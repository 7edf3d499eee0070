"""A look at the data before any labelling."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from census_sc._core.classifier.features import gather
from census_sc._data.adapter import resolve
from census_sc._data.matrix.expression import open_expression
from census_sc._io.output import StrPath
from census_sc._steps.labels.score import Annotator
from census_sc.models._catalogue import load
from census_sc.models._model import Model


def check(
    data: Any,
    model: StrPath | Model = "human",
    *,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    mod: str | None = None,
    n_jobs: int | None = None,
) -> pd.Series:
    """Say what :func:`census_sc.tl.annotate` would read, and how well its genes match a model's.

    Every value is read once and nothing is changed. Unusable values raise the error that annotating would.

    Parameters
    ----------
    data
        An AnnData or a MuData.
    model
        A name, the path of a model file, or a :class:`~census_sc.Model`.
    layer, use_raw, gene_symbols, mod, n_jobs
        As in :func:`census_sc.tl.annotate`.

    Returns
    -------
    A Series with these entries:

    `slot`, `scale`, `species`
        The matrix that would be read, how its values are stored, and whose genes they are.
    `cells`, `empty_cells`
        How many cells there are, and how many have none of the model's genes and would be "unknown".
    `genes`, `genes_recognised`, `other_features`
        The columns that are genes, those of them with a known name, and the antibodies, peaks and spike-ins.
    `model`, `model_genes`, `genes_matched`, `median_genes_detected`
        The model's name, its number of genes, how many of them the data have, and how many a typical cell shows.
    `missing_genes`
        The model's genes that the data lack.
    `problem`
        Why too few genes match for annotating, or "" if enough do.
    """
    adata, model = resolve(data, mod).adata, load(model)
    expression = open_expression(adata, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols)
    genes = expression.genes
    target = genes.match(model.genes, model.species)
    missing = np.delete(np.array(model.genes, dtype=object), target[target >= 0])

    def detected(chunk: csr_array, _: slice) -> np.ndarray:
        return np.diff(gather(chunk, target, len(model.genes)).indptr)

    per_cell = np.concatenate([part for _, part in expression.map(detected, n_jobs=n_jobs, description="checking")])
    try:
        _ = Annotator(model, expression, adata.obs_names).scorer  # raises if too few genes match
        problem = ""
    except ValueError as error:
        problem = str(error)
    n_genes = int(np.count_nonzero(genes.symbols != ""))
    facts = {
        "slot": expression.slot,
        "scale": expression.scale,
        "species": genes.species,
        "cells": expression.n_cells,
        "empty_cells": int(np.count_nonzero(per_cell == 0)),
        "genes": n_genes,
        "genes_recognised": genes.n_recognised,
        "other_features": len(genes.symbols) - n_genes,
        "model": model.name,
        "model_genes": len(model.genes),
        "genes_matched": len(model.genes) - len(missing),
        "median_genes_detected": int(np.median(per_cell)),
        "missing_genes": missing.tolist(),
        "problem": problem,
    }
    return pd.Series(facts, dtype=object)
