"""A made-up tumour as it comes off the sequencer, for the tutorial."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from census_sc._data.keys import MALIGNANT_CELL
from census_sc.models._programs import load_programs

from ._simulate import simulate

N_CELLS, DEPTH = 1200, 5000
CLONES = ["A", "B", "C"]  # letters, since the clones that are found get numbers
# A program, part of the name of the types that may have it, and the share of their cells that do.
STATES = [("cycling", MALIGNANT_CELL, 0.25), ("hypoxia", MALIGNANT_CELL, 0.15), ("exhausted", "T cell", 0.4)]
KILLER_GENES = ["CD8A", "CD8B", "CCL5", "GZMA", "GZMK", "NKG7"]  # without which exhausted T cells look regulatory
ADDED_SHARE = 1e-3  # of a cell's counts, for each gene of a program that is on
N_EMPTY, EMPTY_DEPTH = 20_000, 15


def tumour() -> AnnData:
    """The unfiltered counts of a simulated colon tumour, with three clones, cell states and empty droplets.

    It needs no download. It is cleaner than a real tumour, so use it to learn the steps and not to judge accuracy.

    Returns
    -------
    Counts of 1,200 cells and 20,000 empty droplets in `X`. The truth is in `obs["true_type"]`, `obs["true_clone"]` and
    `obs["true_cycling"]`, `"true_hypoxia"` and `"true_exhausted"`; `uns["copy_number"]` has each clone's arms.
    """
    rng, genes = np.random.default_rng(0), {program.name: program.genes for program in load_programs(None)}
    genes["exhausted"] += KILLER_GENES
    cells = simulate(N_CELLS, n_clones=len(CLONES), depth=DEPTH, rng=rng)
    clones, copies = cells.obs["clone"].cat.rename_categories(CLONES), cells.uns["copy_number"].set_axis(CLONES)
    counts, obs = cells.X, pd.DataFrame({"type": cells.obs["cell_type"], "clone": clones})
    depths = np.asarray(counts.sum(axis=1))
    for name, kind, share in STATES:
        obs[name] = obs["type"].str.contains(kind).to_numpy(bool) & (rng.random(N_CELLS) < share)
        columns = sparse.eye(cells.n_vars, format="csr")[cells.var_names.isin(genes[name])]
        added = rng.poisson(ADDED_SHARE * depths * obs[[name]].to_numpy(), (N_CELLS, columns.shape[0]))
        counts = counts + sparse.csr_matrix(added) @ columns
    # An empty droplet holds a little of all the cells' RNA.
    ambient, rows = counts.sum(axis=0).A1, np.repeat(np.arange(N_EMPTY), rng.geometric(1 / EMPTY_DEPTH, N_EMPTY))
    drawn = rng.choice(cells.n_vars, len(rows), p=ambient / ambient.sum())
    empty = sparse.csr_matrix((np.ones(len(rows)), (rows, drawn)), (N_EMPTY, cells.n_vars))
    droplets = pd.DataFrame({name: False for name, *_ in STATES}, [f"droplet{i}" for i in range(N_EMPTY)])
    matrix = sparse.vstack([counts, empty], format="csr", dtype=np.float32)
    truth = pd.concat([obs, droplets]).add_prefix("true_")
    return AnnData(matrix, obs=truth, var=cells.var, uns={"copy_number": copies})
