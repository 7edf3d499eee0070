"""Signs of cancers of blood cells, which often have no gains or losses.

Normal blood cells are a mixture, of kappa and lambda cells or of precursors on several paths. A cancer is one clone,
so one part crowds out the others. That shows that some cells of a population are malignant, but not which.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaln, expit, logit

from .context import Odds
from .kinds import share_of

OUTWEIGHS = 4  # times the other chain's counts; ambient RNA has about two kappa to one lambda
USUAL_KAPPA = 0.6  # three kappa cells to two lambda ones
USUAL_PRECURSORS = 0.4  # marrow has two precursors on each path to three erythroid ones, which mature slowly
CLONE_SHARE = 0.9  # of the population that it has taken over
DONOR_WORTH = 15  # cells; donors differ in these shares as much as draws of so many cells would
LEAST_SHARE = 0.05  # of the sample; fewer blasts than that count as normal in the clinic too
MALIGNANT_SHARE = 0.7  # of such a population: normal cells remain among it, and some clones are benign

# The precursors that a leukaemia may crowd the marrow with, and the mature cells that may belong to it too.
_PATHS = {"myeloid precursor": "myeloid", "lymphoid precursor": "B"}


class BloodSigns(NamedTuple):
    """For each group, the probability that its cells are malignant by one sign alone."""

    light_chain: np.ndarray
    arrest: np.ndarray
    blasts: np.ndarray
    """That many precursors express genes as a leukaemia does."""
    unseen: np.ndarray
    """That nothing clears the B or plasma cells of a tissue whose cancers are mostly theirs."""


def _log_chance(count: np.ndarray, total: np.ndarray, share: float) -> np.ndarray:
    """Beta-binomial, up to a term that does not depend on the `share`."""
    own, other = DONOR_WORTH * share, DONOR_WORTH * (1 - share)
    return betaln(count + own, total - count + other) - betaln(own, other)


def _clonal(ratio: np.ndarray, sample_share: np.ndarray) -> np.ndarray:
    """The probability of a clone, given a log likelihood `ratio`. Before that, it grows with the population's size."""
    return expit(logit(sample_share / 2 + 1e-9) + ratio) * (sample_share >= LEAST_SHARE)


def _taken_over(count: np.ndarray, total: np.ndarray, usual: float) -> np.ndarray:
    """The log likelihood ratio that a clone makes up the `count`."""
    return _log_chance(count, total, CLONE_SHARE) - _log_chance(count, total, usual)


def blood_signs(
    kinds: np.ndarray, evidence: Odds, groups: np.ndarray, chains: np.ndarray, *, of_blood: bool
) -> BloodSigns:
    """From each group's `kinds` and other `evidence`, and each cell's group and counts of kappa and lambda."""
    n_cells = np.bincount(groups)
    secreting = share_of(kinds, "B", "plasma")
    votes = np.array([np.bincount(groups, a > OUTWEIGHS * b) for a, b in (chains, chains[::-1])])
    # A group is counted by itself, and with all its kin, since a clone may fall into many small groups.
    kin = (secreting > 0.5) & (kinds.argmax(axis=1)[:, None] == kinds.argmax(axis=1))
    votes, share = np.stack([votes, votes @ kin.T], axis=1), np.stack([n_cells, kin @ n_cells]) / len(groups)
    one_chain = np.maximum(
        _taken_over(votes[0], votes.sum(axis=0), USUAL_KAPPA), _taken_over(votes[1], votes.sum(axis=0), 1 - USUAL_KAPPA)
    )
    restricted = _clonal(one_chain, share).max(axis=0)
    # In blood and lymphoid tissue they start from even odds, so it takes mixed chains or other evidence to clear them.
    against = np.minimum(one_chain[1], 0) + evidence.copy_number + evidence.expression
    unseen = of_blood * expit(against) * (share[1] >= LEAST_SHARE)

    # Squaring keeps a faint likeness in many cells from adding up.
    counts, arrested = (n_cells @ (kinds**2 / (kinds**2).sum(axis=1, keepdims=True)))[None], np.zeros(len(kinds))
    for path, mature in _PATHS.items():
        count = share_of(counts, path)
        ratio = _taken_over(count, share_of(counts, path, "erythroid"), USUAL_PRECURSORS)
        arrested = np.maximum(arrested, _clonal(ratio, count / len(groups)) * share_of(kinds, *_PATHS, mature))
    leukaemic = (share_of(kinds, *_PATHS) > 0.5) & (evidence.expression > 0)
    blasts = _clonal(evidence.expression, n_cells @ leukaemic / len(groups)) * leukaemic
    return BloodSigns(*MALIGNANT_SHARE * np.array([restricted * secreting, arrested, blasts, unseen * secreting]))
