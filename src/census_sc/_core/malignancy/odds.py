"""From the signs of each group to its log odds of being malignant. Every weight comes from the cancer model's file.

The odds are a prior for the kind of cell, times a likelihood ratio for copy number and one for expression. Each ratio
compares the measurement with its own error, so it nears 1 by itself as genes, counts or cells get few. Groups are
weighed twice: each alone, and then beside what the first weighing found in the others.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .context import Context, Odds
from .signs import Signs


class PriorWeights(NamedTuple):
    """What is added to the log odds of each kind of cell."""

    always: float
    few_cells: float
    """For a group of one cell; it fades with the root of their number."""
    same_kind: float
    """When another group of the same kind is malignant, and `other_kind` when one of another kind is."""
    other_kind: float
    normal_kin: float
    """When much the same cells are normal; `kin_doubt` is how fast that fades as they get less surely so."""
    kin_doubt: float


class CopyNumberWeights(NamedTuple):
    """Variances are of the natural logarithm of copy number."""

    flat_odds: float
    """Of a malignant group's showing no gains or losses."""
    flat_odds_beside_clone: float
    flat_odds_among_several: float
    normal_spread: float
    """How far the variance strays from 0 in normal cells; `cell_spread` adds to it when there are few."""
    cell_spread: float
    leftover: float
    """The share of a clone's pattern that remains in a group after it has been taken out."""
    error_scale: float
    """By how much the standard error is scaled; `copy_error_scale` does the same for the share of a clone's pattern."""
    tails: float
    """Degrees of freedom of Student's t, whose tails allow for what the simulation lacks."""
    tumour_variance: float
    """Of a faintly aneuploid tumour, give or take `tumour_spread`. Any more is as likely."""
    tumour_spread: float
    segments: float
    """The weight of the evidence from that variance, and `arms` that from known patterns of whole arms."""
    arms: float
    arms_knee: float
    """Beyond this, evidence from arms grows only as its logarithm, since normal cells have patterns too."""
    arms_cells: float
    """So many cells halve it, since a few normal cells can be aneuploid."""
    no_arms: float
    """The weight of their evidence when it speaks against a tumour."""
    copy_odds: float
    """Of a malignant group's sharing a clone's pattern; it shows about all of it, give or take `copy_spread`."""
    copy_odds_among_several: float
    copy_spread: float
    ambient_within: float
    """How much of a clone's pattern ambient RNA gives to normal cells of its kind, and of others."""
    ambient_across: float
    copy_error_scale: float
    regulation_doubt: float
    """How fast this evidence fades on variable genes and markers, which follow regulation more than their copies."""


class ExpressionWeights(NamedTuple):
    """Distances along a cancer's shift, which is how its expression differs from normal. See `Context` for kin."""

    platform_spread: float
    """How far a platform moves all of a specimen's cells, and `type_spread` how far a normal type strays."""
    type_spread: float
    error_scale: float
    regulation_doubt: float
    """As for copy number."""
    kin_doubt: float
    """How fast kin stop being a guide as they get less surely normal; `kin_gain` is how much they narrow the spread."""
    kin_gain: float
    way: float
    """How far tumours move."""
    mark: float
    """How far a group must go for that to speak for a tumour. Beside a surer group, `leader_mark` of that one's way."""
    leader_mark: float
    plain_odds: float
    """Of a tumour's not moving at all, as a well differentiated one."""
    plain_odds_led: float
    reactive_odds: float
    """Of a normal type's going all the way, as inflamed and regenerating tissue may."""


def _student(value: np.ndarray, variance: np.ndarray | float, tails: float) -> np.ndarray:
    """The density of Student's t, up to a constant that depends on `tails` alone."""
    return np.exp(np.log1p(value**2 / (variance * tails)) * (-(tails + 1) / 2)) / np.sqrt(variance) + 1e-30


def prior_odds(weights: PriorWeights, signs: Signs, context: Context) -> np.ndarray:
    """The log odds before the group's copy number and expression are looked at."""
    kin = context.kin ** abs(weights.kin_doubt) * signs.coverage
    terms = (np.ones_like(kin), signs.company**-0.5, context.same_kind, context.other_kind, kin)
    return signs.kind_odds + sum(weight * term for weight, term in zip(weights, terms, strict=False))


def copy_number_ratio(weights: CopyNumberWeights, signs: Signs, context: Context) -> np.ndarray:
    """A malignant group is flat, has a pattern of its own, or has that of a clone beside it."""
    width = (weights.error_scale * signs.error) ** 2 + weights.normal_spread**2 + weights.cell_spread**2 / signs.n_cells
    width = width + (weights.leftover * (signs.variance - context.own_variance)) ** 2
    seen = np.maximum(context.own_variance, 0)
    tumour = _student(np.minimum(seen - weights.tumour_variance, 0), width + weights.tumour_spread**2, weights.tails)
    own = weights.segments * np.log(tumour / _student(seen, width, weights.tails))
    arms = np.maximum(context.own_arms, 0) / (1 + weights.arms_cells / signs.n_cells)
    own += weights.arms * weights.arms_knee * np.arcsinh(arms / weights.arms_knee)
    own += weights.no_arms * np.minimum(context.own_arms, 0)

    noise, within = weights.copy_error_scale**2 * context.copy_noise, context.clone_of_kind
    ambient = within * weights.ambient_within + (1 - within) * weights.ambient_across
    copy = _student(context.copy - 1, noise + weights.copy_spread**2, weights.tails)
    copy /= _student(np.maximum(context.copy, 0), noise + ambient**2, weights.tails)
    flat = within * weights.flat_odds_beside_clone + (1 - within) * weights.flat_odds
    flat = flat + within * context.several * weights.flat_odds_among_several
    copies = weights.copy_odds + context.several * (weights.copy_odds_among_several - weights.copy_odds)
    copies = copies * context.has_clone
    ratio = np.logaddexp(own, np.log(flat + copies * copy)) - np.log(1 + flat + copies)
    return ratio * signs.regulation**-weights.regulation_doubt


def expression_ratio(weights: ExpressionWeights, signs: Signs, context: Context) -> np.ndarray:
    """Whether a group has gone the way of the cancer that it could be: beyond its normal kin, or else its reference."""
    scale, count = weights.error_scale**2, signs.n_references[:, None]
    reference = count / (weights.type_spread**2 + scale * signs.reference_noise * count)
    unknown = 1 / (reference + weights.platform_spread**-2)
    platform = signs.reference_shift * reference * unknown
    trust, led = context.kin[:, None] ** weights.kin_doubt, (context.led * (1 - context.several))[:, None]
    start = platform + trust * np.maximum(context.kin_shift - platform, 0)
    mark = (1 - led) * weights.mark + led * weights.leader_mark * np.maximum(context.leader_shift - start, 0)

    noise = (unknown + weights.type_spread**2) / (1 + weights.kin_gain * trust)
    noise += scale * (signs.shift_noise + trust**2 * context.kin_noise)
    noise *= signs.regulation[:, None] ** weights.regulation_doubt
    ratio = np.exp(np.clip(weights.way * (signs.shift - start - mark) / noise, -20, 20))
    plain, reactive = (1 - led) * weights.plain_odds + led * weights.plain_odds_led, weights.reactive_odds
    ratio = (ratio + plain) / (1 + plain) * (1 + reactive) / (1 + reactive * ratio)
    return np.log((signs.cancers * ratio).sum(axis=1))


TERMS: tuple[tuple[Any, Callable[..., np.ndarray]], ...] = (
    (PriorWeights, prior_odds),
    (CopyNumberWeights, copy_number_ratio),
    (ExpressionWeights, expression_ratio),
)


class Scales(NamedTuple):
    """The weights of one weighing, as an array for each of `TERMS`."""

    prior: np.ndarray
    copy_number: np.ndarray
    expression: np.ndarray

    def weigh(self, signs: Signs, context: Context) -> Odds:
        """The evidence on each group."""
        parts = zip(TERMS, self, strict=True)
        return Odds(*(term(named(*weights.tolist()), signs, context) for (named, term), weights in parts))
