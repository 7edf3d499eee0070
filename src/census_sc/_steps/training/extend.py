"""The user's types joined to those of a model."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.sparse import vstack

from census_sc._core.classifier import extension
from census_sc._core.classifier.default import DefaultClassifier
from census_sc._core.classifier.features import gather
from census_sc._core.classifier.hierarchy import Hierarchy
from census_sc._core.messages import logger
from census_sc._data import ontology
from census_sc._data.ontology import UNKNOWN
from census_sc.models._cell_type import CellType
from census_sc.models._model import Model

from .reference import Reference


def _joined_tree(base: Model, beside: Mapping[str, str]) -> Hierarchy:
    """Each new type becomes a sibling of the type that it is `beside`."""
    tree = base.hierarchy
    if groups := [name for name in beside if name in tree.names]:
        raise ValueError(
            f"{groups[0]!r} is a group of types in the model {base.name!r}. Give those cells one of its types or a "
            "new name, or leave them out with exclude."
        )
    parent_of = tree.to_parents()
    return Hierarchy.from_parents(parent_of | {name: parent_of[sibling] for name, sibling in beside.items()})


def _described(own: CellType, sibling: CellType, group_term: str) -> CellType:
    """A new type that the ontology does not know has its group's term and its sibling's lineage."""
    if own.ontology_id == UNKNOWN:
        term = ontology.MALIGNANT_TERM if own.malignant else group_term
        own = replace(own, ontology_id=term, lineage=ontology.lineage(term) if own.malignant else sibling.lineage)
    return own


def extend_model(base: Model, reference: Reference, kinds: Mapping[str, CellType], rng: np.random.Generator) -> Model:
    """`base` with the types of `reference`, which `kinds` describes. Those that it already has are corrected."""
    if not isinstance(base.classifier, DefaultClassifier):
        raise ValueError(f"The model {base.name!r} is of the paper's recipe, whose trees cannot be extended.")
    (cells, codes), labels = (reference.chosen.cells, reference.chosen.types), list(reference.labels.categories)
    if not (prior := reference.prior_from(base)):
        raise ValueError(
            f"The cells have too few of the genes of the model {base.name!r} to extend it. "
            "Pass all genes, or train a model of your own without extend."
        )
    old = {kind.name: kind for kind in base.cell_types}
    column_gene, nearest = prior.column_gene.copy(), prior.likeness(cells, codes).argmax(axis=1)
    beside = {name: base.hierarchy.cell_types[at] for name, at in zip(labels, nearest, strict=True) if name not in old}
    tree = _joined_tree(base, beside)
    groups = np.pad(codes, (0, reference.unlabelled.shape[0]), constant_values=len(labels))
    is_known = (column_gene >= 0) | (reference.species != base.species)
    added = extension.added_genes(vstack([cells, reference.unlabelled], format="csr"), groups, is_known)
    column_gene[added] = len(base.genes) + np.arange(len(added))
    genes = (*base.genes, *map(str, reference.genes[added]))
    like = np.array([base.hierarchy.cell_types.index(beside.get(name, name)) for name in tree.cell_types])
    lesson = extension.Lesson(
        replace(reference.under(tree), cells=gather(cells, column_gene, len(genes))),
        gather(reference.unlabelled, column_gene, len(genes)),
        np.isin(np.arange(len(genes)), column_gene),
        np.array([name in beside for name in tree.cell_types]),
    )
    classifier, changed = extension.extended(extension.widened(prior.classifier, tree, len(genes), like), lesson, rng)
    for name, sibling in beside.items():
        group = base.hierarchy.parents[base.hierarchy.names.index(sibling)]
        old[name] = _described(kinds[name], old[sibling], base.ontology_ids[group])
    names = [tree.cell_types[kind] for kind in changed]
    changes = "; ".join(repr(x) + (f" added beside {beside[x]!r}" if x in beside else " corrected") for x in names)
    summary = f"Extends version {base.version} of {base.name!r}: {changes or 'it already gives these labels'}."
    logger.info(summary)
    cell_types, description = tuple(old[name] for name in tree.cell_types), f"{summary}\n{base.description}"
    return Model(classifier, genes, base.species, cell_types, description=description)
