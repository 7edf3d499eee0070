"""Each specimen through all steps of `tl.annotate`: labels, quality flags and, if asked, the cancer call."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from census_sc._core.classifier.restriction import Restriction
from census_sc._core.numeric import parallel
from census_sc._data.matrix.workers import Workers
from census_sc._data.results.annotation import Labels
from census_sc._data.results.nodes import rows_to_hold
from census_sc._data.results.quality import Quality

from .labels.pipeline import Batch, Labelling, label_specimen
from .labels.site import Site, site_record
from .quality.flags import Flags, flag_cells
from .specimen import Specimen
from .tumour.pipeline import Judged, TumourFinder, judge_specimen


class Steps(NamedTuple):
    """What is to be done to each specimen."""

    labelling: Labelling
    restriction: Callable[[tuple[str, ...]], Restriction]
    """Gives the types that are possible in some organs."""
    finder: TumourFinder | None = None


class Outcome(NamedTuple):
    """What the steps found in all specimens."""

    labels: Labels
    record: dict[str, Any]
    """Entries for `uns[key]`."""
    judged: list[Judged]


def run_steps(steps: Steps, specimens: Sequence[Specimen], quality: Quality) -> Outcome:
    """Treat each specimen as if it were alone, and complete `quality`."""
    how, restriction, finder = steps
    annotator, sizes = how.annotator, [len(specimen.rows) for specimen in specimens]
    held = rows_to_hold([specimen.rows for specimen in specimens], annotator.expression.n_cells)
    labels, judged = how.blank(len(held), nodes=how.keep_nodes), []
    sites: list[Site | None] = [None] * len(specimens)
    wished = np.zeros((len(specimens), len(annotator.model.cell_types)), int)
    # Contours gather the specimens' embeddings and rounds, so they are drawn in this process.
    can_travel = not how.draws_contours, finder is None or not finder.draws_contours
    travellers = [step for step, can in zip((how, finder), can_travel, strict=True) if can]
    workers = annotator.expression.workers(annotator, annotator.expression, *travellers, n_jobs=annotator.n_jobs)
    jobs = [(how, finder, specimen, restriction(specimen.organs)) for specimen in specimens]

    with parallel.progress_bar(sum(sizes), "labelling cells") as bar:
        for index, found in workers.each(_findings, jobs, sizes, side_by_side=all(can_travel)):
            match found:
                case Site():
                    sites[index] = found
                case Batch():
                    labels.put(np.searchsorted(held, found.rows), found.labels)
                    wished[index] += found.wished
                    bar.update(len(found.rows))
                case Flags():
                    found.add_to(quality)
                case Judged():
                    judged.append(found)
    if labels.nodes is not None:
        labels.nodes[labels.final < 0] = np.nan
    record = site_record(specimens, sites, wished, annotator.model.hierarchy.cell_types)
    return Outcome(labels.spread(held, annotator.expression.n_cells), record, judged)


def _findings(
    workers: Workers, how: Labelling, finder: TumourFinder | None, specimen: Specimen, restriction: Restriction
) -> Iterator[Site | Batch | Flags | Judged | None]:
    """What the steps find in one specimen. It comes in pieces, so that no large table of nodes is held twice."""
    expression, n_jobs = how.annotator.expression, how.annotator.n_jobs
    labels = how.blank(len(specimen.rows), nodes=finder is not None and finder.plan.keeps_labels)
    with expression.holding(specimen.rows):
        for found in label_specimen(workers, how, specimen, restriction):
            if isinstance(found, Batch):
                labels.put(np.searchsorted(specimen.rows, found.rows), found.labels)
            yield found
        flags = workers.submit(flag_cells, expression, specimen, labels.final, n_jobs)
        if finder:
            yield from judge_specimen(workers, finder, specimen, labels)
        yield workers.result(flags)
