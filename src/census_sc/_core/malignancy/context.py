"""What the other groups of a specimen say about each group."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from census_sc._core.copy_number.karyotypes import STANDARD_ERRORS

from .calls import MALIGNANT_FROM
from .signs import Karyotypes, Pairs, Signs, plainly_aneuploid, strength

LIKENESS_POWER = 8  # groups of the same cells pass a likeness of 0.75; those of others, at 0.6, get a sixth of the say


class Context(NamedTuple):
    """What a group's specimen says about it. The clone is the stronger aneuploid group that it resembles most."""

    same_kind: np.ndarray
    other_kind: np.ndarray
    has_clone: np.ndarray
    clone_of_kind: np.ndarray
    """The probability that it has a clone, and is of that one's kind."""
    several: np.ndarray
    """From 0 for one tumour towards 1 for many unrelated ones, as in a matrix of several patients."""
    copy: np.ndarray
    """The share of the clone's pattern that the group shows, with its variance in `copy_noise`."""
    copy_noise: np.ndarray
    own_variance: np.ndarray
    """Of the gains and losses that the clone's do not explain; `own_arms` is their log likelihood ratio."""
    own_arms: np.ndarray
    led: np.ndarray
    """The probability that a surer group of its kind is malignant. The surest has the `leader_shift`."""
    leader_shift: np.ndarray
    kin: np.ndarray
    """The probability that the groups of its kind that are most like it are normal. They have the `kin_shift`."""
    kin_shift: np.ndarray
    kin_noise: np.ndarray


class Odds(NamedTuple):
    """For each group, the prior log odds and the log likelihood ratios."""

    prior: np.ndarray
    copy_number: np.ndarray
    expression: np.ndarray

    @property
    def log_odds(self) -> np.ndarray:
        """Of each group's being malignant."""
        return self.prior + self.copy_number + self.expression


def alone(signs: Signs, karyotypes: Karyotypes) -> Context:
    """The context of groups of whose specimens nothing is known."""
    nothing = dict.fromkeys(Context._fields, np.zeros_like(signs.variance))
    nothing |= dict.fromkeys(("leader_shift", "kin_shift", "kin_noise"), np.zeros_like(signs.shift[:, :1]))
    arms = karyotypes.log_ratio(signs.arms, signs.arm_noise)
    return Context(**nothing)._replace(copy_noise=np.ones_like(arms), own_variance=signs.variance, own_arms=arms)


def together(signs: Signs, karyotypes: Karyotypes, pairs: Pairs, first: Odds) -> Context:
    """The context of one specimen's groups, given the `first` weighing."""
    groups, malignant, covariance = np.arange(len(pairs.kinship)), expit(first.log_odds), pairs.covariance
    others, kinship = groups[:, None] != groups, pairs.kinship
    # A malignant group with gains or losses is a clone, and may explain the pattern of a weaker group.
    is_clone = (malignant >= MALIGNANT_FROM) & (strength(signs) > 0)
    stronger = is_clone & (strength(signs) * malignant > (strength(signs) * malignant)[:, None])
    variance = np.where(is_clone, signs.variance, 1)
    clone = np.where(stronger, covariance / np.sqrt(variance), -np.inf).argmax(axis=1)
    has_clone = stronger.any(axis=1)
    copy = has_clone * covariance[groups, clone] / variance[clone]
    # Clones that share their pattern count as one tumour.
    overlap = np.clip(covariance / np.sqrt(variance * variance[:, None]), 0, 1)[is_clone][:, is_clone]
    distinct = max((1 / (overlap**2).sum(axis=1)).sum(), 1)
    explained = np.maximum(copy, 0)[:, None]
    arms = signs.arms - explained * signs.arms[clone]
    arm_noise = signs.arm_noise + explained**2 * signs.arm_noise[clone]

    leading = (first.log_odds > first.log_odds[:, None]) * malignant * kinship
    # Kin are the other groups of its kind that are normal, and above all those that resemble it. They must be surely
    # normal, or the parts of a faint tumour would clear each other.
    normal = others * kinship * (1 - malignant) * signs.n_cells / (signs.n_cells + 1)
    shares = _shares(normal**4 * (1 + pairs.likeness) ** LIKENESS_POWER / signs.shift_noise.mean(axis=1))
    return Context(
        same_kind=(others * malignant * kinship).max(axis=1),
        other_kind=(others * malignant * (1 - kinship)).max(axis=1),
        has_clone=has_clone,
        clone_of_kind=has_clone * kinship[groups, clone],
        several=np.full(len(groups), (1 - 1 / distinct) ** 2),
        copy=copy,
        copy_noise=(signs.error + signs.error[clone]) / variance[clone],
        own_variance=signs.variance - explained[:, 0] ** 2 * variance[clone],
        own_arms=karyotypes.log_ratio(arms, arm_noise),
        led=leading.max(axis=1),
        leader_shift=signs.shift[leading.argmax(axis=1)],
        kin=(shares * normal).sum(axis=1),
        kin_shift=shares @ signs.shift,
        kin_noise=shares**2 @ signs.shift_noise,
    )


def tempered(evidence: Odds, signs: Signs, pairs: Pairs) -> Odds:
    """The `evidence` with the doubts that real specimens call for, which are harder than simulated ones."""
    copy_number = np.maximum(evidence.copy_number, evidence.copy_number * signs.coverage)
    # Groups of the same cells are judged as one where little can be seen, or one of them would stand out by chance.
    say = signs.blindness[:, None] * pairs.kinship * pairs.likeness**LIKENESS_POWER * _agreement(signs)
    np.fill_diagonal(say, 1)
    shares = _shares(say / signs.error)
    # No group is likely to be malignant before it is looked at.
    return Odds(np.minimum(evidence.prior, 0), shares @ copy_number, shares @ evidence.expression * signs.coverage)


def probabilities(evidence: Odds, signs: Signs) -> np.ndarray:
    """Of each group's being malignant. Two doubts can each keep a group from being cleared, but not condemn it."""
    # A lack of gains and losses clears a group only as far as they could have been seen.
    # The square spares the groups that are seen well.
    unseen = np.minimum(evidence.log_odds - signs.blindness**2 * np.minimum(evidence.copy_number, 0), 0)
    # Gains and losses prove little in a few cells, but they leave none less likely malignant than its kind is.
    aneuploid = plainly_aneuploid(signs) * expit(signs.kind_odds)
    return np.maximum(expit(np.maximum(evidence.log_odds, unseen)), aneuploid)


def _agreement(signs: Signs) -> np.ndarray:
    """Groups by groups: whether their shifts differ by noise alone. Ambient RNA makes even other cells look alike."""
    gaps, noise = signs.shift[:, None] - signs.shift, signs.shift_noise[:, None] + signs.shift_noise
    return np.einsum("ijk,ik->ij", gaps**2 < STANDARD_ERRORS**2 * noise, signs.cancers)


def _shares(weights: np.ndarray) -> np.ndarray:
    return weights / (weights.sum(axis=1, keepdims=True) + 1e-30)
