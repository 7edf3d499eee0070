"""Lone cells, which were put in a group of other cells for want of enough like themselves, and would take its call."""

import numpy as np
from scipy.sparse import csr_array

from census_sc._core.copy_number.baseline import fit_normal, molecules
from census_sc._core.copy_number.dosage import FLAT_UP_TO, aneuploidy
from census_sc._core.copy_number.karyotypes import beyond_chance, misfits

from .calls import NORMAL_UP_TO
from .kinds import lineages_of
from .model import FittedGroups, Gauges
from .signs import LEAST_GENES, strength

LOOKED_AT = 8  # of a sample's cells are fitted one by one; fitting all of them finds few more, and takes far longer


def lone_cells(
    gauges: Gauges, fit: FittedGroups, counts: csr_array, groups: np.ndarray, stretch: np.ndarray
) -> np.ndarray:
    """The positions of cells that are of another lineage than their group, or have gains and losses in a flat one."""
    cells = np.flatnonzero((fit.n_cells[groups] > 1) & (np.diff(counts.indptr) >= LEAST_GENES))
    if not len(cells):
        return cells
    cells = cells[np.argsort(-misfits(counts, groups, stretch)[cells])[:LOOKED_AT]]
    own, home = molecules(counts[cells]).toarray(), groups[cells]
    mixtures, found, _ = fit_normal(fit.baseline, own.compress(fit.measured, axis=1))
    kinds, _ = gauges.kinds_of(fit.measured, own, mixtures)
    of_other_lineage = (lineages_of(kinds) * lineages_of(fit.kinds)[home]).sum(axis=1) < NORMAL_UP_TO
    is_aneuploid = beyond_chance(aneuploidy(fit.baseline, found, gauges.types.waves_of(mixtures)))
    is_flat = strength(fit.signal)[home] < FLAT_UP_TO
    return cells[of_other_lineage | (is_aneuploid & is_flat)]
