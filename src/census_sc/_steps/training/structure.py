"""The hierarchy and the markers: the user's own, or from the data."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from census_sc._core.classifier.fit import GivenMarkers, Trainer
from census_sc._core.classifier.hierarchy import ROOT, Hierarchy, unused_name
from census_sc._core.messages import logger
from census_sc._data import ontology, suggest
from census_sc._data.genes import identify
from census_sc._data.ontology import UNKNOWN
from census_sc._data.results.stored import find_node
from census_sc._io import tables
from census_sc._steps.specimen import as_list
from census_sc.models._catalogue import BUILT_IN, load

from .describe import term_of_label
from .reference import Reference, as_names


def build_hierarchy(
    reference: Reference, given: Any, trainer: Trainer, terms: Mapping[str, str] | None = None
) -> Hierarchy:
    """The user's hierarchy cut to the labels, or else Ward's. `terms` are the labels' ontology ids, if known."""
    labels = [str(label) for label in reference.labels.categories]
    if given is not None:
        return _fitted_to(labels, _parent_of(given))
    tree = trainer.ward_tree(reference.chosen, labels)
    return _named(tree, terms or {label: term_of_label(label) for label in labels}) if trainer.names_groups else tree


def _named(tree: Hierarchy, terms: Mapping[str, str]) -> Hierarchy:
    """Name the nodes whose types are just those of one group of the built-in model, or of one ontology term."""
    groups = _built_in_groups(tree.cell_types)
    names, ids = {0: unused_name(ROOT, tree.names)}, np.array([terms[name] for name in tree.cell_types])
    for node in tree.splits[1:]:
        term = ontology.common_ancestor(ids[tree.below[node]])
        if group := groups.get(tree.below[node].tobytes()):
            names[node] = unused_name(group, (*tree.names, *names.values()))
        elif term not in (UNKNOWN, ontology.ROOT) and not any(
            term in ontology.ancestors(x) for x in ids[~tree.below[node]]
        ):
            names[node] = unused_name(ontology.label(term), (*tree.names, *names.values()))
    return tree.renamed(names)


def _built_in_groups(labels: Sequence[str]) -> dict[bytes, str]:
    """The name of the smallest built-in group that holds just some of the `labels`, by the mask of those."""
    tree = load("human").hierarchy
    members = np.pad(tree.below, ((0, 0), (0, 1)))[:, pd.Index(tree.cell_types).get_indexer(pd.Index(labels))]
    return {members[node].tobytes(): tree.names[node] for node in tree.splits[1:]}


def _pairs(table: pd.DataFrame, first: Sequence[str], second: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The rows of two columns, each of which may have one of several names."""
    columns = {str(name).casefold(): name for name in table.columns}
    found = [next((columns[name] for name in names if name in columns), None) for names in (first, second)]
    if None in found:
        raise ValueError(f"The table needs columns {first[0]!r} and {second[0]!r}, and has {suggest.listing(table)}.")
    return pd.DataFrame({name: as_names(table[name]) for name in found}).dropna().itertuples(index=False, name=None)


def _edges(tree: Mapping[Any, Any]) -> Iterator[tuple[str, str]]:
    """(child, parent) from child-to-parent, parent-to-children or nested mappings."""
    for name, value in tree.items():
        if isinstance(value, Mapping):
            yield from ((str(child), str(name)) for child in value)
            yield from _edges(value)
        elif pd.api.types.is_list_like(value):
            yield from ((child, str(name)) for child in as_list(value))
        elif not pd.isna(value):
            yield str(name), str(value)


def _parent_of(given: Any) -> dict[str, str]:
    if isinstance(given, str | os.PathLike) and os.fspath(given) in BUILT_IN:
        given = load(os.fspath(given)).hierarchy
    if isinstance(given, str | os.PathLike):
        return tables.read_hierarchy(given)
    if isinstance(given, Hierarchy):
        return given.to_parents()
    parent_of: dict[str, str] = {}
    for child, parent in _pairs(given, ["child"], ["parent"]) if isinstance(given, pd.DataFrame) else _edges(given):
        if parent_of.setdefault(child, parent) != parent:
            raise ValueError(f"The hierarchy puts {child!r} under both {parent_of[child]!r} and {parent!r}. Keep one.")
    return parent_of


def _fitted_to(labels: Sequence[str], parent_of: Mapping[str, str]) -> Hierarchy:
    """Drop branches without cells. A label that also has subtypes becomes a leaf beside them, in a group."""
    if not parent_of:
        raise ValueError("The hierarchy is empty. Give each cell type a parent, or leave hierarchy out.")
    tree = Hierarchy.from_parents(parent_of)
    try:
        names = list(tree.renamed({find_node(tree.names, label): label for label in labels}).names)
        nodes = [names.index(label) for label in labels]
    except ValueError as error:
        raise ValueError(f"The hierarchy needs one node for each label, or exclude the label. {error}") from error
    groups = {ancestor for node in nodes for ancestor in tree.path(node)[:-1]}
    loose = {}
    for label, node in zip(labels, nodes, strict=True):
        if node in groups:
            loose[label] = names[node] = unused_name(label, names)
    kept = sorted((groups | set(nodes)) - {0})
    return Hierarchy.from_parents({names[node]: names[tree.parents[node]] for node in kept} | loose)


def given_markers(markers: Any, reference: Reference, hierarchy: Hierarchy) -> GivenMarkers:
    """The user's markers for each split that has any. A group with none of its own takes those of the nodes below."""
    if markers is None:
        return {}
    if isinstance(markers, str | os.PathLike):
        markers = tables.read_gene_sets(markers)
    if isinstance(markers, pd.DataFrame):
        pairs = list(_pairs(markers, ["cell_type", "child", "cluster", "group"], ["gene", "names"]))
    else:
        pairs = [(str(name), gene) for name, genes in markers.items() for gene in as_list(genes)]
    genes = list(dict.fromkeys(gene for _, gene in pairs))
    column = dict(zip(genes, identify(genes).match(reference.genes, reference.species).tolist(), strict=True))
    column |= {
        gene: at for gene, at in zip(genes, pd.Index(reference.genes).get_indexer(genes), strict=True) if at >= 0
    }
    absent = [gene for gene in genes if column[gene] < 0]
    if len(absent) == len(genes):
        raise ValueError(f"None of the markers is a gene of the data: {suggest.listing(absent, 5)}.")
    if absent:
        logger.warning(f"{len(absent)} markers are not in the data and are left out: {suggest.listing(absent, 5)}.")
    node_of = {name: find_node(hierarchy.names, name) for name in {name for name, _ in pairs} - reference.left_out}
    own: list[list[int]] = [[] for _ in hierarchy.names]
    for name, gene in pairs:
        if column[gene] >= 0 and name in node_of:
            own[node_of[name]].append(column[gene])
    for node in reversed(range(len(hierarchy))):
        own[node] = own[node] or [gene for child in hierarchy.children(node) for gene in own[child]]
    chosen = {
        node: {gene: side for side, child in enumerate(hierarchy.children(node)) for gene in own[child]}
        for node in hierarchy.splits.tolist()
    }
    return {node: genes for node, genes in chosen.items() if genes}
