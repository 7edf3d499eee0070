"""One specimen through scoring and stabilising."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from census_sc._core.classifier.restriction import Restriction
from census_sc._core.classifier.scoring import Scores
from census_sc._core.numeric import parallel
from census_sc._data.matrix.workers import CELLS_PER_TASK, Workers
from census_sc._data.results.annotation import Labels
from census_sc._steps.specimen import Specimen

from .contours import Contours
from .score import Annotator, FirstScores, SpecimenFit, joined
from .site import Site
from .stabilize import Smoother

Stabilizer = Callable[[Scores, NDArray[np.intp], NDArray[np.bool_]], Labels]
"""Takes the scores of one sample's cells that have counts, their rows in the data, and the allowed types."""


class Batch(NamedTuple):
    """The result for some cells of one specimen: those of them that have counts."""

    rows: NDArray[np.intp]
    labels: Labels
    wished: NDArray[np.intp]
    """For each ruled-out type, how many cells are far more like it than like any allowed one."""


@dataclass(frozen=True, eq=False)
class Labelling:
    """How to label a specimen."""

    annotator: Annotator
    stabilizer: Stabilizer
    adaptive: bool
    keep_nodes: bool

    @property
    def draws_contours(self) -> bool:
        """Whether it stabilises as the paper does."""
        return isinstance(self.stabilizer, Contours)

    def blank(self, n_cells: int, *, nodes: bool) -> Labels:
        """Labels that are yet to be filled in. Until then their `nodes` take no memory."""
        model, types, scores = self.annotator.model, np.full((2, n_cells), -1), np.full((2, n_cells), np.nan, "f4")
        table = np.empty((n_cells, len(model.hierarchy) - 1), np.float32) if nodes else None
        return Labels(types[0], types[1], scores[0], scores[1] if model.classifier.has_novelty else None, table)

    def finish(self, fit: SpecimenFit, scores: Scores, rows: NDArray[np.intp]) -> Batch | None:
        """Turn scores into labels; `None` if none of the cells has counts."""
        if not (has_counts := scores.unsmoothed >= 0).all():
            scores, rows = Scores._make([column[has_counts] for column in scores]), rows[has_counts]
        if not len(rows):
            return None
        labels = self.stabilizer(scores, rows, fit.restriction.allowed)
        wished = np.bincount(scores.wished[scores.wished >= 0], minlength=len(fit.restriction.allowed))
        return Batch(rows, labels if self.keep_nodes else labels._replace(nodes=None), wished)


def label_specimen(
    workers: Workers, how: Labelling, specimen: Specimen, restriction: Restriction
) -> Iterator[Site | Batch | None]:
    """Unless the stabiliser needs them all at once, the cells are labelled part by part, in little memory."""
    annotator, is_first = how.annotator, how.annotator.cells_to_fit(specimen, how.adaptive)
    first = workers.submit(
        Annotator.fit_specimen, annotator, specimen, specimen.rows[is_first], restriction, how.adaptive
    )
    rest = specimen.rows[~is_first]
    parts = (rest[part] for part in parallel.blocks(len(rest), CELLS_PER_TASK))
    if isinstance(how.stabilizer, Smoother) and how.stabilizer.is_by_cell(is_published=annotator.model.published):
        yield from chain.from_iterable(workers.results(workers.submit(_label_rows, how, first, rows) for rows in parts))
        scored = [first]
    else:
        scored = [first, *(workers.submit(_score_rows, annotator, first, rows) for rows in parts)]
    if how.draws_contours:
        yield from _finish(how, *map(workers.result, scored))
    else:
        yield from workers.result(workers.submit(_finish, how, *scored))


def _label_rows(how: Labelling, first: FirstScores, rows: NDArray[np.intp]) -> list[Batch | None]:
    return how.annotator.score_rows(first.fit, rows, partial(how.finish, first.fit))


def _score_rows(annotator: Annotator, first: FirstScores, rows: NDArray[np.intp]) -> list[Any]:
    return annotator.score_rows(first.fit, rows, lambda *scored: scored)


def _finish(how: Labelling, first: FirstScores, *others: list[Any]) -> list[Site | Batch | None]:
    """Stabilise the cells that were scored first, together with any `others` that were scored."""
    parts = [(first.scores, first.rows)] * bool(first.scores) + [chunk for chunks in others for chunk in chunks]
    if not parts:
        return [first.fit.site]
    scores, rows = joined([scores for scores, _ in parts]), np.concatenate([rows for _, rows in parts])
    if others:
        order = np.argsort(rows)
        scores, rows = Scores._make([column[order] for column in scores]), rows[order]
    return [first.fit.site, how.finish(first.fit, scores, rows)]
