"""All samples through scoring and stabilising, into columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from census_sc._core import parallel
from census_sc._core.messages import logger
from census_sc._data.keys import Keys
from census_sc._data.record import categorical
from census_sc._data.workers import Pending, Workers
from census_sc.models._model import Model

from .contours import Contours
from .samples import Sample
from .score import Pilot, Reader, Scores
from .stabilize import Labels

Stabilizer = Callable[[Scores, NDArray[np.intp], NDArray[np.bool_]], Labels]
"""Takes the scores of one sample's cells that have counts, their rows in the data, and the allowed types."""

CELLS_PER_TASK = 16_000
GROUP_CELLS, GROUP_SHARE = 10, 0.02  # fewer cells of a ruled-out type are stray errors, and are not reported


@dataclass(frozen=True, eq=False)
class Annotation:
    """Each cell's result. Types index the model's types, and are -1 for a cell with none of the model's genes."""

    final: NDArray[np.intp]
    unsmoothed: NDArray[np.intp]
    confidence: NDArray[np.float32]
    novelty: NDArray[np.float32]
    nodes: NDArray[np.float32] | None
    """Cells by the nodes below the root."""
    ruled_out: dict[str, int]
    """For each type that a group of cells would have had if it were allowed, their number."""


class _Labelled(NamedTuple):
    """The result for those cells of one sample that have counts."""

    rows: NDArray[np.intp]
    unsmoothed: NDArray[np.intp]
    labels: Labels
    ruled_out: NDArray[np.intp]


def _score(workers: Workers, reader: Reader, sample: Sample, allowed: NDArray[np.bool_], adaptive: bool) -> Pending:
    """On a cluster, a large sample is scored in parts by many workers."""
    if workers.client is None or len(sample.rows) <= CELLS_PER_TASK:
        return workers.submit(_score_whole, reader, sample, allowed, adaptive)
    pilot = workers.submit(Reader.pilot, reader, sample, allowed, adaptive)
    parts = (sample.rows[part] for part in parallel.blocks(len(sample.rows), CELLS_PER_TASK))
    return workers.submit(
        Pilot.join, pilot, *(workers.submit(Reader.score_rows, reader, pilot, rows) for rows in parts)
    )


def _score_whole(reader: Reader, sample: Sample, allowed: NDArray[np.bool_], adaptive: bool) -> Scores:
    return reader.score(sample, allowed, adaptive=adaptive)


def _stabilize(
    stabilizer: Stabilizer, scores: Scores, rows: NDArray[np.intp], allowed: NDArray[np.bool_], keep_nodes: bool
) -> _Labelled | None:
    if not (has_counts := scores.unsmoothed >= 0).all():
        scores, rows = Scores._make([column[has_counts] for column in scores]), rows[has_counts]
    if not len(rows):
        return None
    wished = np.bincount(scores.unrestricted, minlength=len(allowed))
    ruled_out = wished * (~allowed & (wished >= max(GROUP_CELLS, GROUP_SHARE * len(rows))))
    labels = stabilizer(scores, rows, allowed)
    labels = labels if keep_nodes else labels._replace(nodes=labels.nodes[:, :0].copy())
    return _Labelled(rows, scores.unsmoothed, labels, ruled_out)


def label_samples(
    reader: Reader,
    samples: Sequence[tuple[Sample, NDArray[np.bool_]]],
    stabilizer: Stabilizer,
    workers: Workers,
    *,
    adaptive: bool,
    keep_nodes: bool,
) -> Annotation:
    """Label each sample, given with its allowed types, by itself."""
    n_cells, hierarchy = reader.expression.n_cells, reader.model.hierarchy
    # Left empty, this takes no memory until a sample is done and its scores are gone.
    nodes = np.empty((n_cells, len(hierarchy) - 1), np.float32) if keep_nodes else None
    (final, unsmoothed), (confidence, novelty) = np.full((2, n_cells), -1), np.full((2, n_cells), np.nan, np.float32)
    ruled_out = np.zeros(len(hierarchy.leaves), int)
    # Contours gather the samples' embeddings and rounds, so they are drawn in this process.
    finishers = Workers() if isinstance(stabilizer, Contours) else workers

    def start(sample: Sample, allowed: NDArray[np.bool_]) -> Pending:
        scores = _score(workers, reader, sample, allowed, adaptive)
        scores = scores if finishers is workers else workers.result(scores)
        return finishers.submit(_stabilize, stabilizer, scores, sample.rows, allowed, keep_nodes)

    with parallel.progress_bar(len(samples), "samples" if len(samples) > 1 else None) as bar:
        for rows, own, labels, wished in filter(None, finishers.results(starmap(start, samples))):
            final[rows], unsmoothed[rows] = labels.final, own
            confidence[rows], novelty[rows] = labels.confidence, labels.novelty
            ruled_out += wished
            if nodes is not None:
                nodes[rows] = labels.nodes[:, 1:]
            bar.update()
    if nodes is not None:
        nodes[final < 0] = np.nan
    groups = {hierarchy.cell_types[kind]: int(ruled_out[kind]) for kind in np.argsort(-ruled_out) if ruled_out[kind]}
    if groups:
        listed = ", ".join(f"{count:,} like {name!r}" for name, count in groups.items())
        logger.warning(f"Some cells look most like a type that was ruled out, and got their next best: {listed}.")
    return Annotation(final, unsmoothed, confidence, novelty, nodes, groups)


def obs_columns(annotation: Annotation, model: Model, keys: Keys) -> dict[str, Any]:
    """The `obs` columns. Categories stand in the order of the hierarchy."""
    hierarchy, kinds = model.hierarchy, model.cell_types
    order = hierarchy.outline_order
    columns = {
        keys.cell_type: categorical(annotation.final, hierarchy.cell_types, order),
        keys.cell_type_ontology_term_id: categorical(annotation.final, [kind.ontology_id for kind in kinds], order),
        keys.cell_type_unsmoothed: categorical(annotation.unsmoothed, hierarchy.cell_types, order),
        keys.lineage: categorical(annotation.final, [kind.lineage for kind in kinds], order),
        keys.confidence: annotation.confidence,
    }
    return columns if model.published else columns | {keys.novelty: annotation.novelty}
