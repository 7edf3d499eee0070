"""What every annotator is given, and what it must provide."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any

import joblib
import numpy as np
from anndata import AnnData
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.sparsefuncs import mean_variance_axis

LABEL = "label"
CLUSTER = "cluster"


@dataclass(frozen=True)
class Split:
    """What a method gets for one fold. The three AnnData have the same genes, and linear values in a CSR matrix."""

    name: str
    dataset: str
    """The name of the query's study."""
    reference: AnnData
    """The training cells, with `obs[LABEL]`."""
    query: AnnData
    """The cells to label."""
    study: AnnData
    """Every cell of the query's study, without labels but with `obs[CLUSTER]` if the user has clusters."""
    rows: NDArray[np.intp]
    """Where the query's cells are in `study`."""
    markers: Mapping[str, Sequence[str]]
    """The user's marker sets, in the names of these genes; it may be empty."""
    seed: int
    n_jobs: int
    tools: ModuleType
    """`census_sc.tl`, handed down so that Census is run through its public functions, as its peers are."""

    @property
    def labels(self) -> NDArray[np.str_]:
        """The label of each training cell."""
        return self.reference.obs[LABEL].to_numpy(str)

    @cached_property
    def digest(self) -> str:
        """A hash of the expression, the genes, the labels, the split and the seed."""
        arrays = [(cells.X.data, cells.X.indices, cells.X.indptr) for cells in (self.reference, self.study)]
        return joblib.hash((arrays, self.reference.var_names.tolist(), self.labels, self.rows, self.seed))


@dataclass(frozen=True)
class Method:
    """An annotator in two timed steps. Methods with the same `train` share its result."""

    train: Callable[[Split], Any]
    predict: Callable[[Any, Split], Any]
    """From what `train` returned, a label for each cell of the query; a missing value rejects the cell."""
    kind: str = "cell"
    """Whether it labels each "cell" or each "cluster", or is read from a "table"."""
    extra: str | None = None
    """The optional package that it needs."""
    settings: str = ""
    """Whatever, besides its name and the split, decides its labels."""


def log_normalized(counts: sparse.csr_matrix) -> sparse.csr_matrix:
    """ln(1 + counts per 10,000)."""
    return (normalize(counts, norm="l1") * 10_000).log1p()


def group_means(values: sparse.csr_matrix, codes: NDArray[np.integer]) -> NDArray[np.floating]:
    """Groups by genes, for groups numbered from 0 without gaps."""
    weights = sparse.csr_matrix((1 / np.bincount(codes)[codes], (codes, np.arange(len(codes)))))
    return (weights @ values).toarray()


def contrasts(values: sparse.csr_matrix, codes: NDArray[np.integer]) -> NDArray[np.floating]:
    """Groups by genes: how far a group's mean lies above that of all groups, in the gene's standard deviations."""
    means = group_means(values, codes)
    # The constant keeps a gene seen in a cell or two from leading.
    return (means - means.mean(axis=0)) / (np.sqrt(mean_variance_axis(values, axis=0)[1]) + 0.1)


def highest(scores: NDArray[np.floating], count: int) -> NDArray[np.intp]:
    """Where the `count` highest scores are, along the last axis; NaN comes last."""
    return np.argsort(-scores, axis=-1, kind="stable")[..., :count]
