"""Where the time of `cancer=True` goes in samples of 250 cells, on one core.

    python benchmarks/small_samples.py timings

The folder is that of `speed.py`, which keeps the input.
"""

import logging
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anndata as ad
import numpy as np
import pandas as pd
from timing.inputs import prepared

import census_sc as cs
from census_sc._core.malignancy.model import Gauges, Judge
from census_sc._steps import pipeline
from census_sc._steps.copy_number import grouping
from census_sc._steps.labels.score import Annotator
from census_sc._steps.tumour import pipeline as tumour

N_CELLS, SAMPLE_CELLS = 100_000, 250
STEPS = {
    "Labels": [(Annotator, "fit_specimen")],
    "Quality flags": [(pipeline, "flag_cells")],
    "Grouping the cells": [(grouping, "find_groups"), (grouping, "find_splits"), (grouping, "lone_cells")],
    "Fitting normal expression": [(Gauges, "fit"), (grouping, "residuals")],
    "Weighing the evidence": [(Gauges, "measure"), (Judge, "weigh")],
    "Clones": [(tumour, "find_clonal")],
}


def timed(function: Callable[..., Any], step: str, spent: dict[str, float]) -> Callable[..., Any]:
    """`function`, adding its seconds to `spent[step]`."""

    def wrapper(*args: Any, **options: Any) -> Any:
        start, result = time.process_time(), function(*args, **options)
        spent[step] += time.process_time() - start
        return result

    return wrapper


def main() -> None:
    """Print the milliseconds for each 250 cells."""
    logging.getLogger("census_sc").setLevel(logging.ERROR)
    (folder := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    adata = ad.read_h5ad(prepared(folder, "tumour", N_CELLS))
    adata.obs["sample"] = (np.arange(N_CELLS) // SAMPLE_CELLS).astype(str)
    cs.tl.annotate(adata, cancer=True)  # so that loading and compiling are not timed
    spent = dict.fromkeys([*STEPS, "Whole call", "The same cells as one sample"], 0.0)
    timed(cs.tl.annotate, "The same cells as one sample", spent)(adata, cancer=True, n_jobs=1)
    for step, places in STEPS.items():
        for owner, name in places:
            setattr(owner, name, timed(getattr(owner, name), step, spent))
    timed(cs.tl.annotate, "Whole call", spent)(adata, cancer=True, sample_key="sample", n_jobs=1)
    print((pd.Series(spent, name="ms") * 1000 * SAMPLE_CELLS / N_CELLS).to_markdown(floatfmt=".1f"))


if __name__ == "__main__":
    main()
