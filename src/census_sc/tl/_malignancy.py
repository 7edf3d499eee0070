"""Finding malignant cells among annotated ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from census_sc._core.parallel import one_blas_thread
from census_sc._core.routing import path_products
from census_sc._data.layout import Layout
from census_sc._data.output import StrPath
from census_sc._data.record import Result, categorical_or, open_result
from census_sc.models._catalogue import load_used
from census_sc.models._model import Model

from ._cancer.pipeline import call_malignancy
from ._cancer.plan import plan_cancer
from ._labelling.run_record import column_colors
from ._labelling.score import Reader


def malignancy(
    data: Any,
    cancer: bool | StrPath | Model = True,
    *,
    model: StrPath | Model | None = None,
    organ: str | Sequence[str] | None = None,
    primary: str | None = None,
    sample_key: str | None = None,
    organ_key: str | None = None,
    primary_key: str | None = None,
    key: str = "census",
    mod: str | None = None,
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
    copy: bool = False,
) -> Any:
    """Find the malignant cells of annotated data, and their cell of origin. For research, not for diagnosis.

    This is the step that `annotate(cancer=...)` ends with. A second run replaces the first. Normal cells keep
    any label that you have given them since.

    Parameters
    ----------
    data
        An AnnData or a MuData that :func:`census_sc.tl.annotate` has labelled.
    cancer
        `True` for the built-in caller, `"ccle"` for the authors', or a two-class model of your own, or its file.
    model
        The model that labelled the cells, if it is your own. Origins are among its types.
    organ, sample_key, organ_key
        As in :func:`census_sc.tl.annotate`; by default what was given there.
    primary, primary_key
        The organ that a metastasis came from, or `"unknown"`; or the `obs` column that holds it.
    key
        The prefix under which the annotation was written.
    mod
        The modality of a MuData.
    rng
        A seed or a Generator, for subsampling and grouping.
    n_jobs
        Threads; all cores by default. The result does not depend on it.
    copy
        Return a changed copy and leave `data` alone.

    Returns
    -------
    `None`, or the copy. With the default prefix it writes:

    `obs["census_malignant"]`, `obs["census_malignant_score"]`
        "normal" (a score up to 0.2), "uncertain", or "malignant" (from 0.8).
    `obs["census_cell_type"]`, `obs["census_cell_type_ontology_term_id"]`, `obs["census_confidence"]`
        Changed to "malignant cell" or "possibly malignant cell", and the score, where so called. The labels of a
        model with malignant types of its own are kept.
    `obs["census_normal_type"]`
        The label before the call.
    `obs["census_cell_of_origin"]`, `obs["census_cell_of_origin_ontology_term_id"]`
        For malignant cells; missing for the rest.
    `obs["census_cell_of_origin_probability"]`, `obs["census_cell_of_origin_runner_up"]`
        Its share among the candidates, and the second best.
    `uns["census"]["malignancy"]`
        The tables `samples` (shares, leading origin, evidence) and `origins` (each sample's ranking), as columns for
        `pandas.DataFrame`.
    """
    result = open_result(data, key, mod)
    handle, keys, params = result.handle, result.keys, result.record["params"]
    handle.check_writable(copy=copy)
    used, expression = load_used(result, model, any_version=True), result.expression()
    if organ is None and organ_key is None:
        organ, organ_key = params.get("organ"), params.get("organ_key")
    plan = plan_cancer(
        handle,
        Reader(used, expression, handle.adata.obs_names, n_jobs),
        lambda: Layout(handle, lambda: expression, params.get("embedding_key"), params.get("cluster_key"), rng, n_jobs),
        cancer=cancer,
        organ=organ,
        primary=primary,
        sample_key=sample_key or params.get("sample_key"),
        organ_key=organ_key,
        primary_key=primary_key,
    )
    if plan is None:
        raise ValueError("cancer is off, so there is nothing to call. Pass True, 'ccle' or a two-class model.")
    nodes = result.node_probabilities()[:, 1:] if plan.keeps_labels else None
    with one_blas_thread():
        obs, summary = call_malignancy(plan, _before_any_call(result, used), nodes, keys, rng)

    uns = column_colors(obs, keys, used.hierarchy) | {keys.uns: {**result.record, **summary}}
    return handle.write(obs=obs, uns=uns, drop=[keys.colors(keys.cell_of_origin)], copy=copy)


def _before_any_call(result: Result, model: Model) -> dict[str, Any]:
    """The columns of annotation, with what an earlier call changed put back."""
    keys, column, hierarchy, relabelled = result.keys, result.handle.column, model.hierarchy, result.relabelled()
    labels = column(keys.cell_type)
    if relabelled.any():
        labels = labels.astype(object).mask(relabelled, column(keys.normal_type).to_numpy(object))
    nodes, order = pd.Index(hierarchy.names).get_indexer(pd.Index(labels)), hierarchy.depth_first
    confidence = column(keys.confidence).to_numpy(np.float32, copy=True)
    confidence[relabelled] = np.nan
    if keys.node_probabilities in result.handle.adata.obsm:
        changed = np.flatnonzero(relabelled & (nodes >= 0))
        products = path_products(result.node_probabilities(changed), hierarchy)
        confidence[changed] = products[np.arange(len(changed)), nodes[changed]]
    terms, has_own_term = column(keys.cell_type_ontology_term_id), (nodes < 0) & ~relabelled
    return {
        keys.cell_type: categorical_or(nodes, hierarchy.names, order, labels, nodes < 0),
        keys.cell_type_ontology_term_id: categorical_or(nodes, model.ontology_ids, order, terms, has_own_term),
        keys.cell_type_unsmoothed: column(keys.cell_type_unsmoothed),
        keys.confidence: confidence,
    }
