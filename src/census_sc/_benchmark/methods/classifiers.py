"""Any scikit-learn classifier as a method, and the general-purpose ones of the cancer benchmark."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pickle import PicklingError
from typing import Any
from uuid import uuid4

import joblib
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import PredefinedSplit
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.svm import LinearSVC
from sklearn.utils import get_tags

from .interface import Method, Split

REJECT = -1
REJECT_BELOW = 0.7

Transform = Callable[[sparse.csr_matrix], Any]


def log10(counts: sparse.csr_matrix) -> sparse.csr_matrix:
    """log10(count + 1)."""
    return counts.log1p() / np.float32(np.log(10))


@dataclass(frozen=True)
class _Trained:
    estimator: Any
    transform: Transform
    types: NDArray[np.str_]


def _train(template: Any, transform: Transform, split: Split) -> _Trained:
    estimator = clone(template)
    unset = (name for name, value in estimator.get_params().items() if value is None)
    settings = {"random_state": split.seed, "n_jobs": split.n_jobs}
    estimator.set_params(**{name: settings[own] for name in unset if (own := name.split("__")[-1]) in settings})
    types, codes = np.unique(split.labels, return_inverse=True)  # XGBoost takes only numbers
    return _Trained(estimator.fit(transform(split.reference.X), codes), transform, types)


def _predict(trained: _Trained, split: Split, reject_below: float | None = None) -> NDArray[np.object_]:
    values = trained.transform(split.query.X)
    codes = trained.estimator.predict(values)
    if reject_below is not None:
        codes = np.where(trained.estimator.predict_proba(values).max(axis=1) < reject_below, REJECT, codes)
    return np.array([*trained.types.tolist(), None])[codes]


def pipeline(estimator: Any, transform: Transform) -> Method:
    """The method that fits a copy of `estimator` to transformed counts. It may predict `REJECT`."""
    return Method(partial(_train, estimator, transform), _predict)


def classifier(estimator: Any) -> Method:
    """`estimator` on log10(count + 1), made dense only if it cannot take a sparse matrix."""
    takes_sparse = hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.sparse
    return pipeline(estimator, log10 if takes_sparse else lambda counts: log10(counts).toarray())


def users_classifier(estimator: Any) -> Method:
    """`classifier`, with a hash of the parameters, so that a resumed run does not reuse the labels of other ones."""
    try:
        settings = joblib.hash(clone(estimator))
    except PicklingError:  # it holds a lambda, say, so nothing shows that it is the same as last time
        settings = uuid4().hex
    return replace(classifier(estimator), settings=settings)


def _rejecting(method: Method) -> Method:
    return replace(method, predict=partial(_predict, reject_below=REJECT_BELOW))


class _ThreeFolds:
    """Stratified folds for calibration that, unlike scikit-learn's, allow a type of one or two cells."""

    def split(self, values: Any, codes: NDArray[np.intp], groups: None = None) -> Any:
        folds = np.argsort(np.argsort(codes, kind="stable")) % 3
        return PredefinedSplit(np.where(np.bincount(codes)[codes] > 1, folds, -1)).split()

    def get_n_splits(self, *args: Any, **kwargs: Any) -> int:
        return 3


_LDA = classifier(LinearDiscriminantAnalysis())

METHODS = {
    "svm": classifier(LinearSVC()),
    "svm_rejection": _rejecting(classifier(CalibratedClassifierCV(LinearSVC(), cv=_ThreeFolds()))),
    "lda": _LDA,
    "lda_rejection": _rejecting(_LDA),
    "random_forest": classifier(RandomForestClassifier()),
    "nearest_mean": classifier(NearestCentroid()),
    "knn9": classifier(KNeighborsClassifier(9)),
}
