"""Pipelines that follow the outline of published annotators. They share no code with them, and are not them."""

from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import f_classif
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.neighbors import NearestNeighbors
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from sklearn.utils.sparsefuncs import mean_variance_axis
from xgboost import XGBClassifier

from census_sc._benchmark.metrics import Codes

from .classifiers import REJECT, pipeline
from .interface import contrasts, highest, log_normalized

Dense = NDArray[np.floating]


class _ChosenGenes(TransformerMixin, BaseEstimator):
    """The columns that `choose` picks in the training cells, dense."""

    def __init__(self, choose: Callable[[sparse.csr_matrix, Codes], Codes]) -> None:
        self.choose = choose

    def fit(self, values: sparse.csr_matrix, codes: Codes) -> Self:
        self.genes_ = self.choose(values, codes)
        return self

    def transform(self, values: sparse.csr_matrix) -> Dense:
        return values[:, self.genes_].toarray()


def _variable(values: sparse.csr_matrix, codes: Codes) -> Codes:
    return highest(mean_variance_axis(values, axis=0)[1], 2000)


def _abundant_or_telling(values: sparse.csr_matrix, codes: Codes) -> Codes:
    return np.union1d(highest(values.mean(axis=0).A1, 100), highest(f_classif(values, codes)[0], 100))


def _often_missed(values: sparse.csr_matrix, codes: Codes) -> Codes:
    """The 500 genes with the most zeros for their mean expression."""
    zeros = 1 - (values > 0).mean(axis=0).A1
    usable = np.flatnonzero((zeros > 0) & (values.sum(axis=0).A1 > 0))
    means, log_zeros = values.mean(axis=0).A1[usable], np.log(zeros[usable])
    return usable[highest(log_zeros - np.polyval(np.polyfit(means, log_zeros, 1), means), 500)]


class _Components(TransformerMixin, BaseEstimator):
    """Fifty principal components, or fewer if there are too few cells or genes."""

    def fit(self, values: Dense, codes: Codes) -> Self:
        self.pca_ = PCA(min(50, *values.shape), random_state=0).fit(values)
        return self

    def transform(self, values: Dense) -> Dense:
        return self.pca_.transform(values)


class _GenePairs(TransformerMixin, BaseEstimator):
    """For the 25 pairs of genes that best mark each type, whether the first exceeds the second."""

    def fit(self, values: sparse.csr_matrix, codes: Codes) -> Self:
        pairs = []
        for code, contrast in enumerate(contrasts(values, codes)):
            genes = np.union1d(highest(contrast, 10), highest(-contrast, 10))
            first, second = np.nonzero(~np.eye(len(genes), dtype=bool))
            chosen = values[:, genes].toarray()
            above = chosen[:, first] > chosen[:, second]
            best = highest(above[codes == code].mean(axis=0) - above[codes != code].mean(axis=0), 25)
            pairs.append([genes[first[best]], genes[second[best]]])
        self.pairs_ = np.hstack(pairs)
        return self

    def transform(self, values: sparse.csr_matrix) -> NDArray[np.bool_]:
        return (values[:, self.pairs_[0]] > values[:, self.pairs_[1]]).toarray()


class _NearestMedian(BaseEstimator):
    """The type whose median is nearest by two of cosine, Pearson and Spearman, if one of those reaches 0.7."""

    def fit(self, values: Dense, codes: Codes) -> Self:
        self.medians_ = np.array([np.median(values[codes == code], axis=0) for code in range(codes.max() + 1)])
        return self

    def predict(self, values: Dense) -> Codes:
        similar = np.array(list(map(cosine_similarity, _three_views(values), _three_views(self.medians_))))
        votes = similar.argmax(axis=2)
        middle = np.sort(votes, axis=0)[1]  # of three votes, a majority holds the middle one
        agree = votes == middle
        return np.where((agree.sum(axis=0) > 1) & (agree & (similar.max(axis=2) >= 0.7)).any(axis=0), middle, REJECT)


def _three_views(values: Dense) -> list[Dense]:
    """The forms in which cosine similarity is itself, Pearson's correlation and Spearman's."""
    return [values, *(view - view.mean(axis=1, keepdims=True) for view in (values, rankdata(values, axis=1)))]


class _NearestCells(BaseEstimator):
    """The type of the three nearest cells by cosine, if they agree and one reaches 0.5."""

    def fit(self, values: Dense, codes: Codes) -> Self:
        self.index_, self.codes_ = NearestNeighbors(n_neighbors=3, metric="cosine").fit(values), codes
        return self

    def predict(self, values: Dense) -> Codes:
        distances, nearest = self.index_.kneighbors(values)
        votes = self.codes_[nearest]
        return np.where((np.ptp(votes, axis=1) == 0) & (distances[:, 0] <= 0.5), votes[:, 0], REJECT)


_STEPS = {
    # Genes are not scaled: in a small reference that makes components of noise, which new cells do not share.
    "scpred_like": (_ChosenGenes(_variable), _Components(), SVC()),
    "castle_like": (
        _ChosenGenes(_abundant_or_telling),
        FunctionTransformer(partial(np.digitize, bins=np.log(2) * np.array([0, 1, 6]), right=True)),
        XGBClassifier(n_estimators=20, learning_rate=0.7, max_depth=5),
    ),
    "singlecellnet_like": (_GenePairs(), RandomForestClassifier(200, class_weight="balanced")),
    "actinn_like": (_ChosenGenes(_variable), MLPClassifier((100, 50, 25), batch_size=128, max_iter=50)),
    "scmap_cluster_like": (_ChosenGenes(_often_missed), _NearestMedian()),
    "scmap_cell_like": (_ChosenGenes(_often_missed), _NearestCells()),
}

METHODS = {name: pipeline(make_pipeline(*steps), log_normalized) for name, steps in _STEPS.items()}
