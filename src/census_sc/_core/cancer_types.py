"""Which type of cancer some malignant cells are, from their pooled expression and their gains and losses.

The cells are compared with each type's typical tumour, less its stroma, by a cosine of log expression. It discounts the
directions in which profiles differ for other reasons (platform, the cell cycle), and what many types have in common.
The discount is worked out for the genes that were measured, so that none has to be imputed.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

# In units of an average gene, which has about 50 transcripts per million.
FLOOR, CEILING = 0.3, 10.0  # below the floor a gene counts as off; what lies above the ceiling does not set the scale
SHARED = 0.2  # how far the directions that several types share are discounted
LEAST_AMPLITUDE = 0.15  # log2; a flatter karyotype is not blown up to full size
TWIN_SHARE = 0.5  # of a type's lead over the others of its family, which they get too
SEX_GENES = ("XIST", "RPS4Y1", "DDX3Y", "EIF1AY", "KDM5D", "UTY", "USP9Y")  # of women, and then of men
SEX_SHOWN = (2e-5, 3e-4)  # the share of the model's genes' counts that shows each sex, unless the other shows too


def logs_on_scale(values: NDArray, typical: NDArray) -> NDArray[np.float32]:
    """Each row's log expression, scaled so that the bulk of its genes add up to as much as those of `typical`."""
    values = values.astype(np.float32)
    for ceiling in (np.inf, CEILING, CEILING, CEILING):
        values *= typical.sum() / (np.minimum(values, ceiling).sum(axis=1, keepdims=True) + 1e-9)
    return np.log(values + FLOOR)


def arm_pattern(log2_ratios: NDArray) -> NDArray:
    """Each row's gains and losses, at about one size whatever the tumour's ploidy. NaN counts as no change."""
    ratios = np.nan_to_num(log2_ratios).astype(np.float64)
    return ratios / np.maximum(np.sqrt((ratios**2).mean(axis=1, keepdims=True)), LEAST_AMPLITUDE)


class Calibration(NamedTuple):
    """From cosines to log likelihood ratios, against a cancer that the model does not know."""

    sharpness: float
    half_genes: float
    """With so many genes a cosine counts half."""
    other: float
    """The cosine at which a type is as likely as such a cancer."""

    def apply(self, cosines: NDArray, n_genes: NDArray | int) -> NDArray:
        """For cosines over so many genes. What chance alone would give does not count."""
        return (cosines - self.other - (n_genes + 1) ** -0.5) * self.sharpness * n_genes / (n_genes + self.half_genes)


@dataclass(frozen=True, eq=False)
class CancerTypes:
    """Some types have several profiles. A last type, which has none, stands for all other cancers."""

    codes: NDArray[np.str_]
    names: NDArray[np.str_]
    families: NDArray[np.str_]
    """Near twins have the same one."""
    frequencies: NDArray
    women: NDArray
    """The share of the patients who are women, where nearly all or none are; otherwise a half."""
    organs: NDArray[np.str_]
    """Where each arises, separated by "|"."""
    genes: NDArray[np.str_]
    typical: NDArray[np.float32]
    """Each gene's mean over the types, up to `CEILING`."""
    centre: NDArray[np.float32]
    spread: NDArray[np.float32]
    """The unit of `profiles` and `nuisance`, which are rows of departures from the `centre` of log expression."""
    profiles: NDArray[np.float32]
    nuisance: NDArray[np.float32]
    profile_types: NDArray[np.intp]
    """Ascending."""
    profile_origins: NDArray[np.str_]
    """The Cell Ontology id of the cell in which such a tumour is held to arise."""
    arms: NDArray[np.str_]
    arm_weights: NDArray[np.float32]
    """Arms by types; zeros for a type whose karyotypes are not known."""
    calibration: NDArray

    @cached_property
    def twins(self) -> NDArray[np.bool_]:
        """Types by types: whether they are of one family."""
        return self.families[:, None] == self.families

    def of_types(self, evidence: NDArray) -> tuple[NDArray, NDArray]:
        """From tumours by profiles: the log likelihood ratio of each type, and each profile's share in its type's.

        A type's profiles are taken to be equally common.
        """
        members, ratios = self.profile_types[:, None] == np.arange(len(self.codes) - 1), np.exp(evidence, dtype=float)
        sums = ratios @ members
        return np.pad(np.log(sums / members.sum(axis=0)), ((0, 0), (0, 1))), ratios / sums[:, self.profile_types]

    def sex_evidence(self, pooled: NDArray, n_detected: NDArray) -> NDArray:
        """Tumours by types: log likelihood ratios. `pooled` ends with the `SEX_GENES`, which many tumours have lost."""
        own = pooled[:, len(self.genes) :] / (pooled.sum(axis=1, keepdims=True) + 1e-9)
        ambient = 2 / (n_detected[:, None] + 1)  # two molecules
        shown = np.add.reduceat(own, [0, 1], axis=1) - ambient >= SEX_SHOWN
        return (shown > shown[:, ::-1]) @ np.log([2 * self.women, 2 - 2 * self.women])

    def arm_evidence(self, log2_ratios: NDArray) -> NDArray:
        """Tumours by types: the log likelihood ratio of their `arms`, against those of an average type."""
        logits, known = arm_pattern(log2_ratios) @ self.arm_weights, self.arm_weights.any(axis=0)
        return (logits - np.log(np.exp(logits[:, known]).mean(axis=1, keepdims=True))) * known

    def probabilities(self, evidence: NDArray, prior: NDArray) -> NDArray:
        """Tumours by types, from log likelihoods."""
        best = np.column_stack([evidence[:, twins].max(axis=1) for twins in self.twins])
        return softmax(evidence + TWIN_SHARE * (best - evidence) + np.log(prior), axis=1)


class Comparer:
    """The model, set against those of its genes that were `measured`."""

    def __init__(self, model: CancerTypes, measured: NDArray[np.bool_]) -> None:
        self._calibration, self._genes = Calibration(*model.calibration), np.flatnonzero(measured)
        self._typical, self._centre, self._spread = (x[measured] for x in (model.typical, model.centre, model.spread))
        profiles = model.profiles[:, measured]
        least = np.maximum(np.exp(model.centre + model.profiles.min(axis=0) * model.spread) - FLOOR, 0) * measured
        self.least_shares = least / (self._typical.sum() + 1e-9)
        """The share of a tumour's counts that each gene has at least, whatever the type."""
        factors = np.vstack([profiles * (SHARED / len(profiles)) ** 0.5, model.nuisance[:, measured]])
        # With these rows W, the inverse of the covariance I + F'F is I - W'W.
        root = np.linalg.cholesky(np.eye(len(factors)) + factors @ factors.T)
        self._discounted = np.linalg.inv(root).astype(np.float32) @ factors
        weights = profiles - profiles @ self._discounted.T @ self._discounted
        self._weights = weights / np.sqrt(np.maximum((weights * profiles).sum(axis=1, keepdims=True), 1e-9))

    def cosines(self, pooled: NDArray) -> NDArray[np.float64]:
        """Tumours by profiles, from their summed expression of all the model's genes."""
        own = (logs_on_scale(pooled.take(self._genes, axis=1), self._typical) - self._centre) / self._spread
        own = own.astype(np.float64)  # or rounding would depend on the other rows
        squares = (own**2).sum(axis=1) - ((own @ self._discounted.T) ** 2).sum(axis=1)
        return own @ self._weights.T / np.sqrt(np.maximum(squares, 1e-9))[:, None]

    def evidence(self, pooled: NDArray) -> NDArray:
        """Tumours by profiles: log likelihood ratios."""
        return self._calibration.apply(self.cosines(pooled), len(self._genes))
