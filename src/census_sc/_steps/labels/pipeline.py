"""All specimens through scoring and stabilising."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from census_sc._core.classifier.restriction import Restriction
from census_sc._core.classifier.scoring import Scores
from census_sc._core.numeric import parallel
from census_sc._data.matrix.workers import CELLS_PER_TASK, Pending, Workers
from census_sc._data.results.annotation import Labels
from census_sc._data.results.nodes import rows_to_hold
from census_sc._steps.specimen import Specimen

from .allowed import usual_types
from .contours import Contours
from .score import Annotator, Pilot, SpecimenFit, joined
from .site import Site, site_record
from .stabilize import Smoother

Stabilizer = Callable[[Scores, NDArray[np.intp], NDArray[np.bool_]], Labels]
"""Takes the scores of one sample's cells that have counts, their rows in the data, and the allowed types."""


class _Part(NamedTuple):
    """The result for some cells of one specimen: those of them that have counts."""

    rows: NDArray[np.intp]
    labels: Labels
    wished: NDArray[np.intp]
    """For each ruled-out type, how many cells are far more like it than like any allowed one."""


@dataclass(frozen=True, eq=False)
class Finisher:
    """Turns scores into labels."""

    stabilizer: Stabilizer
    keep_nodes: bool

    def __call__(self, fit: SpecimenFit, scores: Scores, rows: NDArray[np.intp]) -> _Part | None:
        """`None` if none of the cells has counts."""
        if not (has_counts := scores.unsmoothed >= 0).all():
            scores, rows = Scores._make([column[has_counts] for column in scores]), rows[has_counts]
        if not len(rows):
            return None
        labels = self.stabilizer(scores, rows, fit.restriction.allowed)
        wished = np.bincount(scores.wished[scores.wished >= 0], minlength=len(fit.restriction.allowed))
        return _Part(rows, labels if self.keep_nodes else labels._replace(nodes=None), wished)


@dataclass(frozen=True, eq=False)
class Labelling:
    """How to label a specimen."""

    annotator: Annotator
    finisher: Finisher
    allowed: Callable[[tuple[str, ...]], NDArray[np.bool_]]
    """Gives the types that are possible in some organs."""
    adaptive: bool


_Done = tuple[Site | None, list[_Part | None]]


def _finish(finisher: Finisher, pilot: Pilot, *others: list[Any]) -> _Done:
    """Stabilise the pilot cells, together with any `others` that were scored."""
    parts = [(pilot.scores, pilot.rows)] * bool(pilot.scores) + [chunk for chunks in others for chunk in chunks]
    if not parts:
        return pilot.fit.site, []
    scores, rows = joined([scores for scores, _ in parts]), np.concatenate([rows for _, rows in parts])
    if others:
        order = np.argsort(rows)
        scores, rows = Scores._make([column[order] for column in scores]), rows[order]
    return pilot.fit.site, [finisher(pilot.fit, scores, rows)]


def _label_whole(annotator: Annotator, finisher: Finisher, *of_pilot: Any) -> _Done:
    return _finish(finisher, annotator.pilot(*of_pilot))


def _label_rows(annotator: Annotator, finisher: Finisher, pilot: Pilot, rows: NDArray[np.intp]) -> _Done:
    return None, annotator.score_rows(pilot.fit, rows, partial(finisher, pilot.fit))


def _score_rows(annotator: Annotator, pilot: Pilot, rows: NDArray[np.intp]) -> list[Any]:
    return annotator.score_rows(pilot.fit, rows, lambda *scored: scored)


def _tasks(
    how: Labelling, specimen: Specimen, restriction: Restriction, workers: Workers, finishers: Workers
) -> Iterator[Pending]:
    """Unless the stabiliser needs them all at once, a specimen's cells are labelled part by part, in little memory."""
    annotator, finisher, stabilizer = how.annotator, how.finisher, how.finisher.stabilizer
    is_pilot = annotator.pilot_cells(specimen, how.adaptive)
    of_pilot, rest = (specimen, specimen.rows[is_pilot], restriction, how.adaptive), specimen.rows[~is_pilot]
    if not len(rest) and finishers is workers:
        yield workers.submit(_label_whole, annotator, finisher, *of_pilot)
        return
    pilot = workers.submit(Annotator.pilot, annotator, *of_pilot)
    parts = (rest[part] for part in parallel.blocks(len(rest), CELLS_PER_TASK))
    if isinstance(stabilizer, Smoother) and stabilizer.is_by_cell(is_published=annotator.model.published):
        yield from (workers.submit(_label_rows, annotator, finisher, pilot, rows) for rows in parts)
        yield workers.submit(_finish, finisher, pilot)
    else:
        scored = [pilot, *(workers.submit(_score_rows, annotator, pilot, rows) for rows in parts)]
        scored = scored if finishers is workers else list(map(workers.result, scored))
        yield finishers.submit(_finish, finisher, *scored)


def label_specimens(how: Labelling, specimens: Sequence[Specimen], workers: Workers) -> tuple[Labels, dict[str, Any]]:
    """The labels of each specimen by itself, and their entries for `uns[key]`."""
    expression, model = how.annotator.expression, how.annotator.model
    held = rows_to_hold([specimen.rows for specimen in specimens], expression.n_cells)
    hierarchy, n_cells, sizes = model.hierarchy, len(held), [len(specimen.rows) for specimen in specimens]
    # Left empty, this takes no memory until a part is done and its scores are gone.
    nodes = np.empty((n_cells, len(hierarchy) - 1), np.float32) if how.finisher.keep_nodes else None
    (final, unsmoothed), (confidence, novelty) = np.full((2, n_cells), -1), np.full((2, n_cells), np.nan, np.float32)
    labels = Labels(final, unsmoothed, confidence, novelty if model.classifier.has_novelty else None, nodes)
    # Contours gather the specimens' embeddings and rounds, so they are drawn in this process.
    finishers = Workers() if isinstance(how.finisher.stabilizer, Contours) else workers
    restriction = cache(lambda organs: Restriction(hierarchy, how.allowed(organs), usual_types(model, organs)))
    sites: list[Site | None] = [None] * len(specimens)
    wished = np.zeros((len(specimens), len(hierarchy.leaves)), int)

    def tasks(index: int) -> Iterator[Pending]:
        return _tasks(how, specimens[index], restriction(specimens[index].organs), workers, finishers)

    with parallel.progress_bar(sum(sizes), "labelling cells") as bar:
        for index, (site, parts) in finishers.each(tasks, sizes):
            sites[index] = site or sites[index]
            for part in filter(None, parts):
                labels.put(np.searchsorted(held, part.rows), part.labels)
                wished[index] += part.wished
                bar.update(len(part.rows))
    if nodes is not None:
        nodes[final < 0] = np.nan
    return labels.spread(held, expression.n_cells), site_record(specimens, sites, wished, hierarchy.cell_types)
