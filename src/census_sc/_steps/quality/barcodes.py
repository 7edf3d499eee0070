"""Before labelling: which barcodes of each specimen are cells, and of which species."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from census_sc._core.messages import logger
from census_sc._core.quality.depth import DepthCurve, depths
from census_sc._core.quality.genomes import both_species
from census_sc._data.adapter import Handle
from census_sc._data.matrix.expression import Expression
from census_sc._data.matrix.workers import Workers
from census_sc._data.results.quality import Content, Quality
from census_sc._steps.specimen import Sites, Specimen, find_specimens, measure_cells

from .droplets import Droplets

GLANCED, SHALLOW = 200, 500  # barcodes, and counts
ALL_GENES = 8000  # a sample of the whole transcriptome shows more genes than this


class Barcodes(NamedTuple):
    """The barcodes that are not empty. A sample without any has no specimen."""

    specimens: list[Specimen]
    hosts: list[Specimen]
    """On a combined reference, the cells to be read by `Expression.host`. They are not among the `specimens`."""
    quality: Quality
    """As far as it is known without labels."""


def find_cells(handle: Handle, expression: Expression, sites: Sites, n_jobs: int | None) -> Barcodes:
    """The specimens without their empty droplets."""
    whole, content = expression.all_genomes, np.full(expression.n_cells, Content.EMPTY, np.int8)
    workers, specimens = Workers(expression.client, whole), []
    for specimen in find_specimens(handle, whole, sites, n_jobs):
        holds_cell = _hold_cells(workers, whole, specimen, n_jobs)
        content[specimen.rows[holds_cell]] = Content.GOOD
        if holds_cell.all():
            specimens.append(specimen)
        elif holds_cell.any():
            specimens += measure_cells([specimen.part(holds_cell)], whole, n_jobs)
    if expression.host is None:
        return Barcodes(specimens, [], Quality.of(content))

    quality, grafts, hosts = Quality.of(content, np.zeros(len(content), bool)), [], []
    for both, human in zip(specimens, measure_cells(specimens, expression, n_jobs), strict=True):
        mouse_counts = np.maximum(both.depths - human.depths, 0)
        is_host = quality.host[both.rows] = mouse_counts > human.depths  # type: ignore[index]
        mixed = both.rows[both_species(human.depths, mouse_counts)]
        content[mixed], quality.doublet_scores[mixed] = Content.DOUBLET, 1
        grafts += [both.part(~is_host)] if not is_host.all() else []
        hosts += [both.part(is_host)] if is_host.any() else []
    return Barcodes(measure_cells(grafts, expression, n_jobs), measure_cells(hosts, expression.host, n_jobs), quality)


def empty_droplets(handle: Handle, expression: Expression, sample_key: str | None, n_jobs: int | None) -> NDArray:
    """Which barcodes are empty. The whole matrix is read only if a glance finds many shallow ones."""
    glanced = np.unique(np.linspace(0, expression.n_cells - 1, GLANCED, dtype=np.intp))
    counts = depths(expression.all_genomes.read(glanced), are_counts=expression.scale == "counts").counts
    if np.quantile(counts, 0.25) >= SHALLOW:
        return np.zeros(expression.n_cells, bool)
    return find_cells(handle, expression, Sites(sample_key), n_jobs).quality.content == Content.EMPTY


def _hold_cells(workers: Workers, expression: Expression, specimen: Specimen, n_jobs: int | None) -> NDArray[np.bool_]:
    curve = DepthCurve(specimen.depths)
    if not (curve.plateaus or curve.is_mostly_shallow):
        return specimen.depths >= curve.floor(unfiltered=False)
    return workers.result(workers.submit(_among_soup, expression, specimen, curve, n_jobs))


def _among_soup(expression: Expression, specimen: Specimen, curve: DepthCurve, n_jobs: int | None) -> NDArray[np.bool_]:
    is_panel = bool(specimen.detected.sum() < ALL_GENES)
    return Droplets(expression, specimen.rows, specimen.depths, is_panel, n_jobs).hold_cells(curve)


def log_counts(quality: Quality) -> None:
    """One line with the number of barcodes of each kind."""
    counts = ", ".join(f"{count:,} {name}" for name, count in quality.counts().items())
    hosts = "" if quality.host is None else f" {quality.host.sum():,} are mouse cells, read by their own genome."
    logger.info(f"Barcodes: {counts}.{hosts}")
