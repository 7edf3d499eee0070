"""Labelling the mouse cells of a xenograft."""

from dataclasses import replace

import numpy as np

from census_sc._core.messages import logger
from census_sc._data.results.annotation import Labels
from census_sc._data.results.nodes import rows_to_hold
from census_sc._data.results.quality import Content

from .pipeline import Steps, run_steps
from .quality.barcodes import Barcodes


def with_host_labels(labels: Labels, steps: Steps, barcodes: Barcodes) -> Labels:
    """`labels`, and those of the host cells. If the model cannot give any, they are marked as of another species."""
    if not barcodes.hosts:
        return labels
    rows, n_barcodes = np.sort(np.concatenate([host.rows for host in barcodes.hosts])), len(labels.final)
    try:
        of_host = _label(steps, barcodes).take(rows)
    except ValueError as reason:
        logger.warning(f"{len(rows):,} mouse cells get no label. {reason}")
        barcodes.quality.content[rows], barcodes.quality.doublet_scores[rows] = Content.OTHER_SPECIES, np.nan
        barcodes.quality.second_types[rows] = -1
        return labels
    held = rows_to_hold([rows, *(specimen.rows for specimen in barcodes.specimens)], n_barcodes)
    return labels.take(held).put(np.searchsorted(held, rows), of_host).spread(held, n_barcodes)


def _label(steps: Steps, barcodes: Barcodes) -> Labels:
    how = steps.labelling
    model, host = how.annotator.model, how.annotator.expression.host
    assert host is not None
    if any(kind.malignant for kind in model.cell_types):
        raise ValueError("The model has malignant types, and a host cell must not be taken for the tumour.")
    if how.draws_contours:
        raise ValueError("Contours are drawn on the human genes. Pass stabilize='graph' to label the mouse cells too.")
    how = replace(how, annotator=replace(how.annotator, expression=host))
    return run_steps(Steps(how, steps.restriction), barcodes.hosts, barcodes.quality).labels
