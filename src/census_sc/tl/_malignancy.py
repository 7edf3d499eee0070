"""Finding malignant cells among annotated ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from census_sc._core.numeric.parallel import one_blas_thread
from census_sc._data.results.annotation import Annotation, Labels
from census_sc._data.results.stored import entries, open_result
from census_sc._io.output import StrPath
from census_sc._steps.cancer.plan import plan_cancer
from census_sc._steps.embedding import ClusteredEmbedding
from census_sc._steps.labels.score import Annotator
from census_sc._steps.specimen import Sites, find_specimens
from census_sc._steps.tumour.pipeline import TumourFinder
from census_sc.models._catalogue import load_used
from census_sc.models._model import Model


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
    any label that you have given them, and calls that you have overruled stay as you set them.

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
        A seed or a Generator, for the embedding that `"ccle"` needs. The built-in caller draws nothing at random.
    n_jobs
        Threads; all cores by default. The result does not depend on it.
    copy
        Return a changed copy and leave `data` alone.

    Returns
    -------
    `None`, or the copy. With the default prefix it writes:

    `obs["census_malignant"]`, `obs["census_malignant_score"]`
        "normal" (a probability up to 0.2), "uncertain", or "malignant" (from 0.8).
    `obs["census_cell_type"]`, `obs["census_cell_type_ontology_term_id"]`, `obs["census_confidence"]`
        Changed to "malignant cell" or "possibly malignant cell", and the score, where so called. The labels of a
        model with malignant types of its own are kept.
    `obs["census_normal_type"]`
        The label before the call.
    `obs["census_cell_of_origin"]`, `obs["census_cell_of_origin_ontology_term_id"]`
        For malignant cells; missing for the rest.
    `obs["census_cell_of_origin_probability"]`, `obs["census_cell_of_origin_runner_up"]`
        Its share among the candidates, and the second best.
    `obs["census_cancer_type"]`, `obs["census_clone"]`
        For malignant cells: the type of cancer or "undetermined" and, with `cancer=True`, the clone. See
        :func:`census_sc.get.cancer_types`, :func:`census_sc.get.clones` and :func:`census_sc.get.arms`.
    `uns["census"]["malignancy"]`
        The tables `samples` (shares, leading origin, evidence, note) and `origins` (each sample's ranking), as
        columns for `pandas.DataFrame`.
    """
    result = open_result(data, key, mod)
    handle, keys, params = result.handle, result.keys, result.record["params"]
    handle.check_writable(copy=copy)
    used, expression = load_used(result, model, any_version=True), result.expression
    if organ is None and organ_key is None:
        organ, organ_key = params.get("organ"), params.get("organ_key")
    sites = Sites(sample_key or params.get("sample_key"), organ, organ_key, primary, primary_key)
    annotator, annotation = Annotator(used, expression, handle.adata.obs_names, n_jobs), result.restored()

    def embedding() -> ClusteredEmbedding:
        stored = params.get("embedding_key"), params.get("cluster_key")
        return ClusteredEmbedding(handle, lambda: expression, *stored, rng, n_jobs)

    with one_blas_thread():
        specimens = find_specimens(handle, expression, sites, n_jobs, among=annotation.cells_without_host)
        plan = plan_cancer(handle, annotator, specimens, cancer, sites, embedding)
        if plan is None:
            raise ValueError("cancer is off, so there is nothing to call. Pass True, 'ccle' or a two-class model.")
        nodes = result.node_table if plan.keeps_labels else None
        labels = _renumbered(annotation, used)._replace(nodes=nodes)
        finder = TumourFinder(plan)
        found, called = finder.gathered(finder.judge_all(labels), labels)
    written = entries(annotation.with_call(found), keys, {**result.record, **called})
    return written.write(handle, drop=[keys.colors(keys.cell_of_origin), keys.state, keys.states], copy=copy)


def _renumbered(annotation: Annotation, model: Model) -> Labels:
    """The labels as types of the `model`, which may be a later version. One that it lacks gives way to its lineage."""
    labels, stored = annotation.corrected_labels(), annotation.vocabulary
    named = pd.Index(model.hierarchy.cell_types).get_indexer(pd.Index(stored.hierarchy.cell_types))
    related = (np.array(stored.lineages)[stored.hierarchy.leaves, None] == model.lineages).argmax(axis=1)
    numbers = np.append(np.where(named < 0, related, named), -1)
    return labels._replace(final=numbers[labels.final], unsmoothed=numbers[labels.unsmoothed])
