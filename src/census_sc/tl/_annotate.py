"""Labelling cells with a model."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any, Literal

import numpy as np

from census_sc._core.messages import logger
from census_sc._core.numeric.parallel import one_blas_thread
from census_sc._data.adapter import resolve
from census_sc._data.keys import Keys
from census_sc._data.matrix.expression import open_expression
from census_sc._data.results.annotation import Annotation
from census_sc._data.results.stored import entries
from census_sc._io.output import StrPath
from census_sc._steps.cancer.plan import plan_cancer
from census_sc._steps.embedding import ClusteredEmbedding
from census_sc._steps.host import with_host_labels
from census_sc._steps.labels.allowed import restriction_in
from census_sc._steps.labels.contours import Contours
from census_sc._steps.labels.pipeline import Labelling
from census_sc._steps.labels.score import Annotator
from census_sc._steps.labels.stabilize import Smoother, choose_method, users_graph
from census_sc._steps.pipeline import Steps, run_steps
from census_sc._steps.quality.barcodes import find_cells, log_counts
from census_sc._steps.specimen import Sites, as_list
from census_sc._steps.tumour.pipeline import TumourFinder
from census_sc.models._catalogue import load
from census_sc.models._model import Model


def annotate(
    data: Any,
    model: StrPath | Model = "human",
    *,
    organ: str | Sequence[str] | None = None,
    cancer: bool | StrPath | Model = False,
    primary: str | None = None,
    stabilize: Literal["graph", "contour", "none"] | None = None,
    sample_key: str | None = None,
    organ_key: str | None = None,
    primary_key: str | None = None,
    within: str | None = None,
    organ_types: Literal["possible", "seen"] = "possible",
    neighbors_key: str | None = None,
    embedding_key: str | None = None,
    cluster_key: str | None = None,
    keep_contours: bool = False,
    node_probabilities: bool = True,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    mod: str | None = None,
    key_added: str = "census",
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
    copy: bool = False,
) -> Any:
    """Label each cell with its type and, if asked, find the malignant cells and their origin.

    Parameters
    ----------
    data
        An AnnData or a MuData with counts, CPM, TPM or their logs, of human or mouse genes. If its
        matrix is a Dask array and a `dask.distributed` client is active, the work is done on that cluster.
    model
        A name from :func:`census_sc.models.available`, the path of a model file, or a :class:`~census_sc.Model`.
    organ
        One organ or several, by name or UBERON id. Types that cannot occur there are ruled out. By default
        each sample's own cells suggest it.
    cancer
        `True` for the built-in caller, `"ccle"` for the authors', or a two-class model of your own.
    primary
        The organ that a metastasis came from, or `"unknown"`. The cell of origin follows it, normal cells `organ`.
    stabilize
        How the cells of a sample correct each other: `"graph"`, the paper's `"contour"`, or `"none"`. By default
        `"contour"` for models of the paper's recipe, and `"graph"` for the rest.
    sample_key, organ_key, primary_key
        `obs` columns, for an atlas. Each sample is labelled by itself, as if it were alone.
    within
        A node of the hierarchy, such as `"T cell"`. All cells get a type under it.
    organ_types
        Allow the types that are `"possible"` in the organ, or only those that the reference had `"seen"` there.
    neighbors_key
        A graph of your own to smooth over: `"neighbors"` after `scanpy.pp.neighbors`, or a key of `obsp`.
    embedding_key, cluster_key
        For `"contour"`: an embedding in `obsm` and fine clusters in `obs`. By default they are found or computed.
    keep_contours
        For `"contour"`: store each round's labels and contours, for :func:`census_sc.pl.contours`.
    node_probabilities
        Store each node's probability, at 4 bytes for each cell and node. Most of :mod:`census_sc.get` needs them.
    layer, use_raw
        Where expression is. By default the slot is chosen by its values.
    gene_symbols
        The `var` column with gene names, if `var_names` are not.
    mod
        The modality of a MuData.
    key_added
        The prefix of all keys written. A second run with the same prefix replaces the first.
    rng
        A seed or a Generator, for `"contour"` and `cancer="ccle"`. The rest makes no random choice.
    n_jobs
        Cores to use; all by default, and one for each task on a cluster. The result does not depend on it.
    copy
        Return a changed copy and leave `data` alone.

    Returns
    -------
    `None`, or the copy. With the default prefix it writes:

    `obs["census_cell_type"]`, `obs["census_cell_type_ontology_term_id"]`, `obs["census_lineage"]`
        The label, its Cell Ontology id and its broad compartment; "unknown" for an empty droplet.
    `obs["census_quality"]`
        "good", "doublet", "damaged", "empty" or "other species". The last two get no label and no cancer call.
    `obs["census_doublet_score"]`, `obs["census_second_type"]`
        The probability that the barcode holds two cells of different types and, for a doublet, the other type.
    `obs["census_species"]`
        Only on a combined human and mouse reference: the genome by which the cell was read.
    `obs["census_cell_type_unsmoothed"]`
        The label from the cell's own expression alone.
    `obs["census_model_type"]`
        The model's own type, which neither a cancer call nor your corrections change.
    `obs["census_confidence"]`, `obs["census_novelty"]`
        The probability that the label is right, and how unlike every known type the cell is.
    `obsm["census_node_probabilities"]`
        Cells by the nodes below the root: each one's probability given its parent. Sparse if most barcodes are empty.
    `uns["census"]`
        The hierarchy, the parameters, the model's name and hash, and what was read.

    With `"contour"` it also writes the keys of :func:`census_sc.tl.stabilize`.
    With `cancer` it also writes the keys of :func:`census_sc.tl.malignancy`.
    """
    keys, handle, model = Keys.under(key_added), resolve(data, mod), load(model)
    handle.check_writable(copy=copy)
    method = choose_method(
        stabilize, model.classifier.stabilizing, neighbors_key, bool(embedding_key or cluster_key or keep_contours)
    )
    graph = None if neighbors_key is None else users_graph(handle.adata, neighbors_key)
    sites = Sites(sample_key, as_list(organ), organ_key, primary, primary_key)
    restriction = cache(partial(restriction_in, model, within=within, organ_types=organ_types))
    restriction(tuple(as_list(organ)))  # a mistyped organ is refused before any cell is read
    expression = open_expression(handle.adata, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols)
    annotator = Annotator(model, expression, handle.adata.obs_names, n_jobs)
    embedding = cache(lambda: ClusteredEmbedding(handle, lambda: expression, embedding_key, cluster_key, rng, n_jobs))
    contours = Contours(model.hierarchy, embedding(), keep_rounds=keep_contours) if method == "contour" else None
    stabilizer = contours or Smoother(method, model.hierarchy, graph, n_jobs)
    reading = {"layer": layer, "use_raw": use_raw, "gene_symbols": gene_symbols}
    params: dict[str, Any] = {
        "stabilize": method,
        "organ_types": organ_types,
        "within": within,
        "neighbors_key": neighbors_key,
    }
    params |= sites._asdict() | reading

    with one_blas_thread():
        record = {"params": params | {"rng": rng if isinstance(rng, int) else None}} | _what_is_read(annotator)
        barcodes = find_cells(handle, expression, sites, n_jobs)
        plan = plan_cancer(handle, annotator, barcodes.specimens, cancer, sites, embedding)
        finder = TumourFinder(plan) if plan else None
        keep_nodes = node_probabilities or (plan is not None and plan.keeps_labels)
        steps = Steps(Labelling(annotator, stabilizer, method == "graph", keep_nodes), restriction, finder)
        outcome = run_steps(steps, barcodes.specimens, barcodes.quality)
        labels = with_host_labels(outcome.labels, steps, barcodes)
        malignancy, called = finder.gathered(outcome.judged, labels) if finder else (None, {})

    log_counts(barcodes.quality)
    annotation = Annotation(model.vocabulary, labels, quality=barcodes.quality).with_call(malignancy)
    found = entries(annotation, keys, record | outcome.record | called)
    if node_probabilities:
        found.obsm[keys.node_probabilities] = labels.nodes
    if contours:
        contours.add_to(keys, found)
    return found.write(handle, drop=keys.everything(), copy=copy)


def _what_is_read(annotator: Annotator) -> dict[str, Any]:
    """The record of the model and the input, which the log repeats."""
    model, expression, matched = annotator.model, annotator.expression, int(annotator.scorer.measured.sum())
    genes = expression.genes
    logger.info(
        f"Read {expression.n_cells:,} cells from {expression.slot} ({expression.scale}, {genes.description}); "
        f"{matched:,} of the {len(model.genes):,} genes of model {model.name!r} matched."
    )
    return {
        "model": {
            "name": model.name,
            "version": model.version,
            "hash": model.hash,
            "n_genes": len(model.genes),
            "method": model.classifier.describe(),
        },
        "input": {
            "slot": expression.slot,
            "scale": expression.scale,
            "species": genes.species,
            "genes_matched": matched,
        },
    }
