"""What is measured in each group of one specimen, before anything is weighed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from census_sc._core.copy_number import dosage
from census_sc._core.copy_number.baseline import Baseline, Residuals, affinities, without_platform

from .kinds import directions, share_of

# Groups of these kinds are seldom the tumour, so they show what the platform does to normal cells.
REFERENCE_KINDS = ("T", "myeloid", "endothelial")
AMBIENT_UP_TO = 0.3  # of the strongest such variance in a specimen, which is about half of its pattern
DAMPED = 0.55  # what the damping of outliers leaves of the variance of counting
FAINT_BIAS = 0.2  # a fit that damps outliers lies this far below the mean of genes with hardly any counts
LEAST_GENES = 100  # fewer, in a matrix or in one cell, do not even show the lineage reliably
ENOUGH_GENES = 2000  # among fewer, a normal type's markers can pass for a cancer's shift, and a tumour can look flat
ORGAN_SHARE = 0.75  # the chance that a tumour in an organ is one of that organ's common cancers


class Karyotypes(NamedTuple):
    """The gains and losses that tumours commonly have, as a mixture of normal distributions over the arms."""

    blocks: np.ndarray
    """Blocks by arms: which belong to which."""
    means: np.ndarray
    """Patterns by arms, like `variances`."""
    variances: np.ndarray
    shares: np.ndarray
    normal_variance: np.ndarray
    """Of each arm in normal cells."""

    def log_ratio(self, levels: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """For each group's arm `levels`, the log likelihood ratio of a tumour's pattern against none."""
        noise = noise + self.normal_variance
        total = noise[:, None] + self.variances
        tumours = -((levels[:, None] - self.means) ** 2 / total + np.log(total)).sum(axis=2) / 2
        best = tumours.max(axis=1)
        flat = -(levels**2 / noise + np.log(noise)).sum(axis=1) / 2
        return best + np.log(np.exp(tumours - best[:, None]) @ self.shares) - flat


class NormalTypes(NamedTuple):
    """Some types express whole stretches of the genome more or less, as heart muscle does, with no gain or loss."""

    directions: np.ndarray
    """Types by factors."""
    waves: np.ndarray
    """Types by blocks."""

    def waves_of(self, mixtures: np.ndarray) -> np.ndarray:
        """Groups by blocks: the wave of the type that each resembles most."""
        return self.waves[(mixtures @ self.directions.T).argmax(axis=1)]


class Shifts(NamedTuple):
    """For each common cancer, how its expression departs from that of the tissue in which it arises."""

    values: np.ndarray
    """Cancers by genes."""
    kinds: np.ndarray
    """Cancers by `KINDS`: 1 for the kinds of cell that may be such a cancer."""
    tissues: np.ndarray
    """Cancers by factors: the direction in which the mixtures of that tissue lie."""
    organs: np.ndarray

    def chances(self, kinds: np.ndarray, mixtures: np.ndarray, organs: Sequence[str]) -> np.ndarray:
        """Groups by cancers: which one the group would be if it were malignant."""
        likeness = np.exp(directions(mixtures) @ self.tissues.T)
        chances = (kinds / (likeness @ self.kinds)) @ self.kinds.T * likeness
        # A tumour may look like another tissue. So the organ counts too, or else the tissue that its kind resembles.
        local = self.kinds * np.isin(self.organs, organs)[:, None]
        seen = self.kinds * (chances.T @ kinds + 1e-9)
        local = np.where(local.any(axis=0), local, seen)
        return (1 - ORGAN_SHARE) * chances + ORGAN_SHARE * kinds @ (local / local.sum(axis=0)).T


class Correction(NamedTuple):
    """A specimen's groups beside those of them that serve as its reference."""

    uncorrected: dosage.Aneuploidy
    reference: np.ndarray
    affinity: np.ndarray
    corrected: Residuals


class Signs(NamedTuple):
    """One row for each group."""

    shift: np.ndarray
    """For each cancer, how far its expression has moved as that cancer's does, with the variance in `shift_noise`."""
    shift_noise: np.ndarray
    reference_shift: np.ndarray
    """The same for the reference groups, of which there are in effect `n_references`."""
    reference_noise: np.ndarray
    n_references: np.ndarray
    cancers: np.ndarray
    """The probability of each cancer, if the group is malignant."""
    kinds: np.ndarray
    kind_odds: np.ndarray
    """The log odds that cells of such a kind are malignant."""
    n_cells: np.ndarray
    company: np.ndarray
    """The same, but more in a specimen too small to be grouped, where no cell is odd for being alone."""
    n_genes: np.ndarray
    regulation: np.ndarray
    """How much the measured genes vary for reasons unknown, where all genes together give 1."""
    variance: np.ndarray
    """Of log copy number along the genome, with its standard `error`."""
    error: np.ndarray
    arms: np.ndarray
    """The mean residual of each chromosome arm, with its variance in `arm_noise`."""
    arm_noise: np.ndarray

    @property
    def coverage(self) -> np.ndarray:
        """The share of `ENOUGH_GENES` that were measured, up to 1."""
        return np.minimum(self.n_genes / ENOUGH_GENES, 1)

    @property
    def blindness(self) -> np.ndarray:
        """From 0 towards 1 as the error of copy number nears what would hide a tumour; a half at a quarter of that."""
        return 1 / (1 + (dosage.FLAT_UP_TO / (4 * self.error)) ** 2)


class Pairs(NamedTuple):
    """One specimen's groups by its groups."""

    kinship: np.ndarray
    """The probability that they are of one kind."""
    likeness: np.ndarray
    """From 0 to 1, how far they depart from normal expression in the same genes."""
    covariance: np.ndarray
    """Of their copy numbers."""


def strength(signal: dosage.Aneuploidy | Signs) -> np.ndarray:
    """The variance of log copy number that is beyond doubt."""
    return signal.variance - 2 * signal.error


def plainly_aneuploid(signal: dosage.Aneuploidy | Signs) -> np.ndarray:
    """Which of a specimen's groups have more gains and losses than a platform or ambient RNA would give them."""
    return strength(signal) >= max(dosage.FLAT_UP_TO, AMBIENT_UP_TO * strength(signal).max())


def compare(baseline: Baseline, found: Residuals, kinds: np.ndarray) -> Correction:
    """Choose the reference, which is never a plainly aneuploid group, and remove what the others share with it."""
    raw = dosage.aneuploidy(baseline, found)
    reference = (share_of(kinds, *REFERENCE_KINDS) > 0.5) & ~plainly_aneuploid(raw)
    affinity = affinities(found, reference)
    return Correction(raw, reference, affinity, without_platform(found, affinity))


def likeness_of(found: Residuals, variance: np.ndarray) -> np.ndarray:
    """Groups by groups: the correlation of their residuals, were it not for the noise of counting."""
    weighted, overlap = found.weights * found.values, found.weights @ found.weights.T + 1e-9
    products = weighted @ weighted.T / overlap
    noise = DAMPED * (found.weights.sum(axis=1) - found.weights**2 @ variance) / np.diag(overlap)
    sizes = np.sqrt(np.maximum(np.diag(products) - noise, noise / 3) + 1e-9)
    return (products / sizes / sizes[:, None]).clip(0, 1)


def arm_levels(karyotypes: Karyotypes, signal: dosage.Aneuploidy) -> tuple[np.ndarray, np.ndarray]:
    """Groups by arms: the mean residual, and its variance."""
    precision = signal.blocks.weights @ karyotypes.blocks + 1e-3
    return (signal.blocks.weights * signal.blocks.values) @ karyotypes.blocks / precision, 1 / precision


def shifts_along(
    halves: np.ndarray, found: Residuals, variance: np.ndarray, affinity: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The first five fields of `Signs`. `halves` is genes by the shifts' rises and then their falls."""
    counting = 1 - found.weights * variance  # the share of each gene's noise that more molecules would remove
    along = (found.weights * (found.values - FAINT_BIAS * counting**2)) @ halves
    known = found.weights @ (halves * halves)
    along, known = (both.reshape(len(both), 2, -1).swapaxes(0, 1) for both in (along, known))
    noise = 1 / (known.sum(axis=0) + 1e-3)
    # A cancer both switches genes on and off. Cells that do only one of the two are odd in some other way.
    rises, falls = along / (known + 1e-3)
    shift = np.clip(0, np.minimum(rises, falls), np.maximum(rises, falls))
    # A reference group that is measured more poorly than the others counts for less.
    trust = affinity**2 / (noise.mean(axis=1) + np.median(noise))
    trust /= trust.sum(axis=1, keepdims=True) + 1e-9
    return shift, noise, trust @ shift, trust**2 @ noise, trust.sum(axis=1) / ((trust**2).sum(axis=1) + 1e-9)
