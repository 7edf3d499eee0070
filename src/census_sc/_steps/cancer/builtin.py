"""The built-in caller. It reads the cells' expression and the organ, and nothing that a type model said."""

from dataclasses import dataclass

import numpy as np

from census_sc._core.copy_number.dosage import amplitude
from census_sc._core.malignancy.blood import blood_signs
from census_sc._core.malignancy.calls import Call, calls
from census_sc._core.malignancy.context import probabilities
from census_sc._core.malignancy.kinds import likeliest_lineages, share_of
from census_sc._data.results.annotation import Labels
from census_sc._steps.copy_number.grouping import BaselineReader, GroupedCells, group_specimen
from census_sc._steps.specimen import Specimen, organ_name
from census_sc.models._cancer import load_cancer_model

from .blood import is_blood
from .notes import Findings, note
from .verdict import Verdict


@dataclass(frozen=True, eq=False)
class BuiltInCaller:
    """Weighs copy number and expression in each group of cells, and looks for clones of blood cells."""

    genes: BaselineReader
    n_jobs: int | None

    def __call__(self, specimen: Specimen, labels: Labels) -> Verdict:
        """Judge one specimen."""
        model, cells = load_cancer_model(), group_specimen(self.genes, specimen, self.n_jobs)
        signs, pairs = model.gauges.measure(cells.fit, [organ_name(name) for name in specimen.origin_organs])
        evidence = model.judge.weigh(signs, model.gauges.karyotypes, pairs)
        of_blood = is_blood(specimen.organs, likeliest_lineages(signs.kinds)[cells.groups])
        blood = blood_signs(signs.kinds, evidence, cells.groups, _light_chains(cells), of_blood=of_blood)
        scores = np.max([probabilities(evidence, signs), *blood], axis=0).astype(np.float32) * ~cells.fit.is_red
        answers, (groups, cell_scores) = calls(scores), cells.all_scores(scores, signs.blindness, self.n_jobs)
        sizes = np.bincount(groups, minlength=len(scores))
        # The figures are those of the malignant cells, or else of the group that came closest.
        leading = sizes * ((answers == Call.MALIGNANT) | (scores == scores.max()))
        leading = leading / max(leading.sum(), 1)
        figures: dict[str, float | str] = {
            "aneuploidy": float(amplitude(leading @ signs.variance)),
            "copy_number_evidence": float(leading @ evidence.copy_number),
            "expression_evidence": float(leading @ evidence.expression),
            "n_reference_cells": int(sizes @ cells.reference),
            "n_genes": len(cells.baseline.genes),
            "cancer_model": str(model.version),
        }
        unplaced = np.bincount(cells.groups, cells.unplaced(cells.counts, cells.groups)) / signs.n_cells
        limits = note(Findings(answers, signs, evidence, blood, of_blood, unplaced))
        return Verdict(cell_scores, calls(cell_scores), groups, figures, limits, cells=cells)


def _light_chains(cells: GroupedCells) -> np.ndarray:
    """Kappa and lambda by cells; 0 unless the main gene of each was seen, or one would always seem to be absent."""
    chains, counts = load_cancer_model().gauges.light_chains, np.zeros((2, len(cells.groups)))
    if share_of(cells.fit.kinds, "B", "plasma").max() > 0.5 and cells.measured[chains[:2]].all():
        both = cells.counts[:, chains].toarray()
        counts[:] = both[:, 0], both[:, 1:].sum(axis=1)
    return counts
