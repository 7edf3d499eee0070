"""Annotators with a package of their own: Census, CellTypist and SingleR."""

import logging
from functools import partial
from typing import Any

from anndata import AnnData

from census_sc._data.keys import Keys

from .interface import LABEL, Method, Split, log_normalized


def _train_census(split: Split, recipe: str) -> Any:
    return split.tools.train(split.reference, LABEL, recipe=recipe, rng=split.seed, n_jobs=split.n_jobs)


def _predict_census(model: Any, split: Split, stabilize: Any) -> Any:
    query = split.query.copy()
    split.tools.annotate(query, model, stabilize=stabilize, rng=split.seed, n_jobs=split.n_jobs)
    return query.obs[Keys.under("census").cell_type]


def _train_celltypist(split: Split) -> Any:
    import celltypist

    logging.getLogger("celltypist").setLevel(logging.ERROR)
    values, genes = log_normalized(split.reference.X), split.reference.var_names
    options = {"feature_selection": True, "check_expression": False, "n_jobs": split.n_jobs, "random_state": split.seed}
    return celltypist.train(values, split.labels, genes, **options)


def _predict_celltypist(model: Any, split: Split) -> Any:
    import celltypist

    query = AnnData(log_normalized(split.query.X), var=split.query.var)
    return celltypist.annotate(query, model).predicted_labels["predicted_labels"]


def _train_singler(split: Split) -> Any:
    import singler

    values, genes = log_normalized(split.reference.X).T, split.reference.var_names.tolist()
    return singler.train_single(values, split.labels.tolist(), genes, num_threads=split.n_jobs)


def _predict_singler(model: Any, split: Split) -> Any:
    import singler

    return list(singler.classify_single(log_normalized(split.query.X).T, model, num_threads=split.n_jobs)["best"])


_DEFAULT, _PAPER = (partial(_train_census, recipe=recipe) for recipe in ("default", "paper"))
_GRAPH, _CONTOUR, _NONE = (partial(_predict_census, stabilize=name) for name in ("graph", "contour", "none"))

CENSUS = {
    "census": Method(_DEFAULT, _GRAPH),
    "census_contour": Method(_DEFAULT, _CONTOUR),
    "census_unsmoothed": Method(_DEFAULT, _NONE),
    "census_paper": Method(_PAPER, _CONTOUR),
    "census_paper_graph": Method(_PAPER, _GRAPH),
    "census_paper_unsmoothed": Method(_PAPER, _NONE),
}
EXTRAS = {
    "celltypist": Method(_train_celltypist, _predict_celltypist, extra="celltypist"),
    "singler": Method(_train_singler, _predict_singler, extra="singler"),
}
