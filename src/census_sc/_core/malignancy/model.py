"""All that the built-in cancer call depends on, and its steps from pooled counts to evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logit

from census_sc._core.copy_number import dosage
from census_sc._core.copy_number.baseline import CURVATURE_GENES, Baseline, Residuals, best_genes, fit_normal
from census_sc._core.copy_number.groups import GROUPED_FROM

from . import odds
from .context import Odds, alone, tempered, together
from .kinds import LIGHT_CHAINS, KindClassifier
from .signs import (
    Correction,
    Karyotypes,
    NormalTypes,
    Pairs,
    Shifts,
    Signs,
    arm_levels,
    compare,
    likeness_of,
    shifts_along,
)

RED_FROM = 0.4  # of the molecules are haemoglobin; ambient RNA of a bloody sample gives far less


def _shown(pooled: np.ndarray) -> np.ndarray:
    return np.asarray(pooled.any(axis=0)) | ~pooled.any()


@dataclass(frozen=True, eq=False)
class FittedGroups:
    """One specimen's groups of cells, each beside the normal expression that fits it best."""

    n_cells: np.ndarray
    measured: np.ndarray
    """Which of the model's genes any cell shows. One that none does was probably not measured, as after a merge."""
    baseline: Baseline
    """Of the `measured` genes."""
    mixtures: np.ndarray
    residuals: Residuals
    switches: Residuals
    kinds: np.ndarray
    is_red: np.ndarray
    """Which groups are red blood cells. They have no nucleus, so whatever else they show is ambient RNA."""
    comparison: Correction
    waves: np.ndarray
    """Groups by blocks: the wave of each one's normal type."""

    @cached_property
    def signal(self) -> dosage.Aneuploidy:
        """The gains and losses that neither the platform nor the groups' own types explain."""
        return dosage.aneuploidy(self.baseline, self.comparison.corrected, self.waves)


@dataclass(frozen=True, eq=False)
class Gauges:
    """The parts of the cancer model that measure. Real and simulated specimens go through the same methods."""

    baseline: Baseline
    kinds: KindClassifier
    malignant_shares: np.ndarray
    """For each kind of cell, how often it is malignant."""
    types: NormalTypes
    karyotypes: Karyotypes
    shifts: Shifts

    @cached_property
    def light_chains(self) -> np.ndarray:
        """The numbers of the `LIGHT_CHAINS` among the genes."""
        return np.concatenate([np.flatnonzero(self.baseline.genes == gene) for gene in LIGHT_CHAINS])

    @cached_property
    def _haemoglobin(self) -> np.ndarray:
        return np.flatnonzero(np.isin(self.baseline.genes, ["HBB", "HBA1", "HBA2"]))

    @cached_property
    def _halves(self) -> np.ndarray:
        return np.ascontiguousarray(np.vstack([self.shifts.values.clip(min=0), self.shifts.values.clip(max=0)]).T)

    def fit(self, pooled: np.ndarray, n_cells: np.ndarray) -> FittedGroups:
        """Fit and type each row of `pooled`, the molecules of so many cells over the baseline's genes."""
        measured = _shown(pooled)
        baseline = self.baseline.take(measured)
        mixtures, found, _ = normal = fit_normal(baseline, pooled.compress(measured, axis=1))
        kinds, is_red = self.kinds_of(measured, pooled, mixtures)
        comparison, waves = compare(baseline, found, kinds), self.types.waves_of(mixtures)
        return FittedGroups(n_cells, measured, baseline, *normal, kinds, is_red, comparison, waves)

    def rough_kinds(self, pooled: np.ndarray) -> np.ndarray:
        """The number of each row's likeliest kind, in a fraction of the time of a `fit`."""
        measured = _shown(pooled)
        genes = np.flatnonzero(measured)[best_genes(self.baseline.merit[measured], CURVATURE_GENES)]
        mixtures = fit_normal(self.baseline.take(genes), pooled.take(genes, axis=1), rough=True).mixtures
        return self.kinds_of(measured, pooled, mixtures)[0].argmax(axis=1)

    def kinds_of(self, measured: np.ndarray, pooled: np.ndarray, mixtures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's probabilities of the kinds, and whether it is of red blood cells."""
        seen = np.exp(self.baseline.mean[measured]).sum() / np.exp(self.baseline.mean).sum()
        haemoglobin = pooled[:, self._haemoglobin].sum(axis=1)
        whole = (pooled.sum(axis=1) - haemoglobin) / seen + haemoglobin + 1
        antibodies = pooled[:, self.light_chains].sum(axis=1) / whole
        return self.kinds.probabilities(mixtures, antibodies), haemoglobin > RED_FROM * whole

    def measure(self, groups: FittedGroups, organs: Sequence[str]) -> tuple[Signs, Pairs]:
        """The signs of each group and of each pair, for a tumour of the `organs`."""
        signal, shifts = groups.signal, self._halves.take(np.flatnonzero(groups.measured), axis=0)
        same, (arms, arm_noise) = np.ones(len(groups.kinds)), arm_levels(self.karyotypes, signal)
        signs = Signs(
            *shifts_along(shifts, groups.switches, groups.baseline.variance, groups.comparison.affinity),
            cancers=self.shifts.chances(groups.kinds, groups.mixtures, organs),
            kinds=groups.kinds,
            kind_odds=logit(groups.kinds @ self.malignant_shares),
            n_cells=groups.n_cells,
            company=groups.n_cells if groups.n_cells.max() > 1 else same * GROUPED_FROM,
            n_genes=same * len(groups.baseline.genes),
            regulation=same * groups.baseline.variance.mean() / self.baseline.variance.mean(),
            variance=signal.variance,
            error=signal.error,
            arms=arms,
            arm_noise=arm_noise,
        )
        likeness = likeness_of(groups.comparison.corrected, groups.baseline.variance)
        return signs, Pairs(groups.kinds @ groups.kinds.T, likeness, signal.covariance)


@dataclass(frozen=True, eq=False)
class Judge:
    """The parts of the cancer model that weigh: for a group alone, and for one beside the others."""

    alone: odds.Scales
    together: odds.Scales

    def weigh(self, signs: Signs, karyotypes: Karyotypes, pairs: Pairs) -> Odds:
        """The evidence on each group of one specimen."""
        first = tempered(self.alone.weigh(signs, alone(signs, karyotypes)), signs, pairs)
        return tempered(self.together.weigh(signs, together(signs, karyotypes, pairs, first)), signs, pairs)


@dataclass(frozen=True, eq=False)
class CancerModel:
    """What the cancer model's file holds."""

    version: np.ndarray
    gauges: Gauges
    judge: Judge
    tissue_types: np.ndarray
    """A few normal types, epithelium first, from which `datasets.simulate` draws."""
    tissue_profiles: np.ndarray
    """Their log expression, and `tissue_shift` how far a carcinoma of the first departs from it."""
    tissue_shift: np.ndarray
