"""Training on one study and labelling another, for every pair of studies that `accuracy.py` does not use.

    python benchmarks/study_pairs.py

It compares the default recipe with one that ignores the built-in model and with a linear SVM, and shows what
stabilising costs single types.
"""

import logging

import anndata as ad
import numpy as np
import pandas as pd
from real_data import ACROSS, DATA, comparable, macro_f1, read
from sklearn.svm import LinearSVC

import census_sc as cs
from census_sc._benchmark.methods.interface import log_normalized
from census_sc._data.matrix.expression import open_expression

FEWEST_TYPES, MOST_CELLS = 4, 100  # types that a pair shares, and cells of each type
FEWEST_GENES = 1000  # imaging panels are queries only
LARGE_TYPE, TOLERATED_LOSS, CLEAR_LEAD = 40, 0.05, 0.03
METHODS = ["default", "unstabilised", "not from the built-in model", "SVM"]


def study(name: str) -> ad.AnnData:
    """Up to `MOST_CELLS` cells of each type that has an ontology term."""
    cells = read(name, shared_terms=True)
    labels = cells.obs["label"].reset_index(drop=True).sample(frac=1, random_state=0)
    return cells[np.sort(labels[labels != ""].groupby(labels).head(MOST_CELLS).index)].copy()


def by_svm(reference: ad.AnnData, query: ad.AnnData) -> np.ndarray:
    """The labels of an SVM that is trained on the genes that both have."""
    known, other = open_expression(reference), open_expression(query)
    symbols, species = pd.unique(known.genes.symbols[known.genes.symbols != ""]), known.genes.species
    matched = other.genes.match(symbols, species)
    shared = symbols[np.unique(matched[matched >= 0])]
    cells, new_cells = (log_normalized(data.select(shared, species)) for data in (known, other))
    return LinearSVC(random_state=0).fit(cells, reference.obs["label"]).predict(new_cells)


def labelled(reference: ad.AnnData, query: ad.AnnData, model: cs.Model, alone: cs.Model) -> pd.DataFrame:
    """The true label of each of the query's cells, and each method's."""
    default, without = (cs.tl.annotate(query, one, copy=True).obs for one in (model, alone))
    found = (default["census_cell_type"], default["census_cell_type_unsmoothed"], without["census_cell_type"])
    columns = dict(zip(METHODS, (*found, by_svm(reference, query)), strict=True))
    return default[["label"]].assign(**columns).astype(str).assign(sure=default["census_confidence"] >= 0.9)


def all_pairs() -> pd.DataFrame:
    """`labelled`, for each ordered pair that shares enough types."""
    studies, tables = {path.stem: study(path.stem) for path in sorted((DATA / "benchmark").glob("*.h5ad"))}, []
    for name, reference in studies.items():
        if reference.obs["label"].nunique() < FEWEST_TYPES or reference.n_vars < FEWEST_GENES:
            continue
        models = [cs.tl.train(reference, "label", recipe=cs.Recipe(from_built_in=use)) for use in (True, False)]
        for other in studies:
            pair, query = f"{name}>{other}", comparable(studies[other], reference)
            if other != name and pair not in ACROSS and query.obs["label"].nunique() >= FEWEST_TYPES:
                kind = "panel" if query.n_vars < FEWEST_GENES else "transcriptome"
                tables.append(labelled(reference, query, *models).assign(pair=pair, kind=kind))
    return pd.concat(tables, ignore_index=True)


if __name__ == "__main__":
    logging.getLogger("census_sc").setLevel(logging.ERROR)
    for kind, cells in all_pairs().groupby("kind"):
        table = pd.DataFrame({pair: {m: macro_f1(own, m) for m in METHODS} for pair, own in cells.groupby("pair")}).T
        lead, right = table["default"] - table["SVM"], cells[METHODS].eq(cells["label"], axis=0)
        by_type = (right["unstabilised"].astype(int) - right["default"]).groupby([cells["pair"], cells["label"]])
        lost = by_type.mean()[by_type.size() >= LARGE_TYPE]
        print(f"\n{kind}\n\n{pd.concat([table, table.mean().to_frame('mean').T]).to_markdown(floatfmt='.3f')}\n")
        print(f"Of {len(lead)} pairs, {(lead > CLEAR_LEAD).sum()} lead the SVM by over {CLEAR_LEAD}", end=" ")
        print(f"and {(lead < -CLEAR_LEAD).sum()} trail it by that.")
        print(f"Stabilising costs {(lost > TOLERATED_LOSS).sum()} of {len(lost)} types over {TOLERATED_LOSS}", end=" ")
        print(f"of their cells, and one {lost.max():.2f}.")
        print(f"Of the labels with a confidence from 0.9, {right['default'][cells['sure']].mean():.3f} are right.")
