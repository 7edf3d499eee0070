"""Training a model on labelled cells."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from census_sc._core.classifier.fit import Task
from census_sc._core.classifier.recipe import Recipe
from census_sc._core.numeric.parallel import one_blas_thread
from census_sc._io.output import StrPath
from census_sc._steps.training.describe import describe
from census_sc._steps.training.extend import extend_model
from census_sc._steps.training.reference import LabelColumns, Source, read_reference, trainer_for
from census_sc._steps.training.structure import build_hierarchy, given_markers
from census_sc.models._catalogue import load
from census_sc.models._model import Model


def train(
    data: Any,
    label_key: str,
    *,
    recipe: str | Recipe = "default",
    extend: StrPath | Model | None = None,
    hierarchy: Mapping[str, Any] | pd.DataFrame | StrPath | None = None,
    markers: Mapping[str, Sequence[str]] | pd.DataFrame | StrPath | None = None,
    exclude: str | Sequence[str] | None = None,
    malignant: str | Sequence[str] | Mapping[str, str | None] | None = None,
    donor_key: str | None = None,
    organ_key: str | None = None,
    ontology_key: str | None = None,
    balance_by: str | Sequence[str] | None = None,
    name: str = "custom",
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    mod: str | None = None,
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
) -> Model:
    """Train a model on labelled cells. `data` is not changed.

    Parameters
    ----------
    data
        An AnnData or a MuData with counts, CPM, TPM or their logs. It may be on disk: only the chosen cells are read.
    label_key
        The `obs` column with each cell's type. Cells with no label and empty droplets are left out.
    recipe
        `"default"`, `"paper"`, or a :class:`~census_sc.Recipe`.
    extend
        A model of the default recipe, such as `"human"`. Your new types join its types, and those of your labels that
        it already has are corrected by your cells. Its other types keep their weights.
    hierarchy
        Your own tree, in which a node may have any number of children: `{child: parent}`, `{parent: [children]}`,
        nested dicts, or a table or file with the columns `child` and `parent`. `"human"` is the built-in
        model's tree. By default Ward's tree of the types.
    markers
        Your own markers for types or groups: `{name: genes}`, or a table or file with the columns `cell_type` (or
        `child`) and `gene`. A decision for which you give none gets its markers from the data.
    exclude
        Labels to leave out, such as "doublet".
    malignant
        The labels that are malignant, or a mapping from each to the normal type that it came from.
    donor_key
        The `obs` column of donors. Cells are drawn evenly from them, and calibration and F1 use held-out donors.
    organ_key
        The `obs` column of organs, which lets the model take `organ`.
    ontology_key
        The `obs` column of Cell Ontology ids. By default the labels are looked up by name.
    balance_by
        More `obs` columns, such as the study, over which each type's cells are drawn and weighted evenly.
    name
        What the model calls itself in its card and in results.
    layer, use_raw, gene_symbols, mod, n_jobs
        As in :func:`census_sc.tl.annotate`.
    rng
        A seed or a Generator. One seed gives one model, for any number of threads.

    Returns
    -------
    The model, for :func:`census_sc.tl.annotate` or :meth:`census_sc.Model.save`.
    """
    trainer = trainer_for(recipe, rng, n_jobs)
    columns = LabelColumns(label_key, exclude, donor_key, balance_by, organ_key, ontology_key, malignant)
    base = None if extend is None else load(extend)
    if base and (hierarchy is not None or markers is not None or trainer.recipe.published):
        raise ValueError("An extended model keeps its hierarchy and method. Leave out hierarchy, markers and recipe.")
    source = Source(data, layer, use_raw, gene_symbols, mod)
    reference = read_reference(source, columns, trainer, extends=base is not None)
    kinds = describe(reference, columns)
    if base:
        with one_blas_thread():
            return replace(extend_model(base, reference, kinds, trainer.rng), name=name)
    tree = build_hierarchy(reference, hierarchy, trainer, {label: kind.ontology_id for label, kind in kinds.items()})
    prior = reference.prior_from(load("human")) if trainer.recipe.from_built_in else None
    with one_blas_thread():
        fitted = trainer.fit(Task(reference.under(tree), tree, given_markers(markers, reference, tree), prior))
    return Model(
        fitted.classifier,
        tuple(map(str, reference.genes[fitted.column_gene >= 0])),
        reference.species,
        tuple(
            replace(kinds[label], f1=None if np.isnan(score) else round(float(score), 3))
            for label, score in zip(tree.cell_types, fitted.f1, strict=True)
        ),
        name=name,
        recipe=asdict(trainer.recipe),
        auc={tree.names[node]: round(auc, 4) for node, auc in fitted.auc.items()},
    )
