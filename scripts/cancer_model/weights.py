"""The weights that fit simulated specimens best."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.special import expit, log_expit
from sklearn.linear_model import LogisticRegression

from census_sc._core.malignancy import odds
from census_sc._core.malignancy.context import Context, alone, tempered, together
from census_sc._core.malignancy.kinds import KINDS, KindClassifier, features
from census_sc._core.malignancy.model import Judge
from census_sc._core.malignancy.signs import Karyotypes, Pairs, Signs

Table = TypeVar("Table", Signs, Context)

# Where the search starts. It is held there faintly, so that a weight with no effect stays put.
START = (
    odds.PriorWeights(0, 0, 0, 0, 0, 2),
    odds.CopyNumberWeights(
        0.1, 0.03, 0.1, 5e-4, 2e-3, 0.2, 1, 4, 0.006, 0.005, 0.4, 0.4, 3, 10, 0.4, 3, 1, 0.25, 0.15, 0.4, 0.5, 1
    ),
    odds.ExpressionWeights(0.05, 0.08, 0.7, 1, 1, 1, 0.25, 0.12, 0.5, 0.15, 0.05, 0.01),
)
PULL, STEP, ROUNDS = 4, 0.01, 10
# Which terms are added up. Each kind of evidence must also be right without the other. Otherwise the few diploid
# tumours would be all that the weights of expression are learnt from.
VIEWS = np.array([[1, 1, 1], [1, 1, 0], [1, 0, 1]])


class Measured(NamedTuple):
    """A simulated specimen as the gauges saw it, and the share of each group's cells that is malignant."""

    signs: Signs
    pairs: Pairs
    malignant: np.ndarray


def fit_kinds(mixtures: np.ndarray, kinds: np.ndarray) -> KindClassifier:
    """Common kinds count for more than rare ones, but not in proportion."""
    codes = np.array([KINDS.index(kind) for kind in kinds])
    weights = np.bincount(codes)[codes] ** -0.3
    fitted = LogisticRegression(C=1, max_iter=200).fit(
        features(mixtures), codes, sample_weight=weights / weights.mean()
    )
    classifier = KindClassifier(np.zeros((2 * mixtures.shape[1], len(KINDS)), "f"), np.full(len(KINDS), -20, "f"))
    classifier.weights[:, fitted.classes_], classifier.offsets[fitted.classes_] = fitted.coef_.T, fitted.intercept_
    return classifier


def stacked(tables: Sequence[Table]) -> Table:
    """The rows of all the tables."""
    return type(tables[0])(*(np.concatenate(column, dtype=np.float32) for column in zip(*tables, strict=True)))


def fit_scales(signs: Signs, context: Context, malignant: np.ndarray) -> odds.Scales:
    """By maximum likelihood. All weights but the prior's are positive, so their logarithms are searched."""
    start = np.concatenate([START[0], np.log(START[1]), np.log(START[2])])
    owner = np.repeat(np.arange(len(START)), [len(weights) for weights in START])

    def weights(point: np.ndarray, which: int) -> np.ndarray:
        return np.exp(point[owner == which]) if which else point[owner == which]

    def term(point: np.ndarray, which: int) -> np.ndarray:
        named, function = odds.TERMS[which]
        return function(named(*weights(point, which).tolist()), signs, context)

    def cost(point: np.ndarray) -> float:
        log_odds, away = VIEWS @ [term(point, which) for which in range(len(START))], point - start
        return PULL * away @ away / 2 - (log_expit(log_odds) - (1 - malignant) * log_odds).sum()

    point = start
    for _ in range(ROUNDS):  # Fisher scoring; each weight enters one term, so only that is computed again for it
        terms, steps = [term(point, which) for which in range(len(START))], STEP * np.eye(len(point))
        slopes = np.array([term(point + step, i) - terms[i] for step, i in zip(steps, owner, strict=True)]) / STEP
        information, gradient = 2 * PULL * np.eye(len(point)), PULL * (point - start)
        for view, chance in zip(VIEWS, expit(VIEWS @ terms), strict=True):
            own = slopes * view[owner, None]
            information += (own * chance * (1 - chance)) @ own.T
            gradient += own @ (chance - malignant)
        step = np.linalg.solve(information, gradient)
        point = min((point - size * step for size in (1, 0.5, 0.2, 0)), key=cost)
    return odds.Scales(*(weights(point, which).astype(np.float32) for which in range(len(START))))


def fit_judge(specimens: Sequence[Measured], karyotypes: Karyotypes) -> Judge:
    """First the weights for a group alone, and then those for a group beside what the first found."""
    signs, malignant = stacked([one.signs for one in specimens]), np.concatenate([one.malignant for one in specimens])
    contexts = [alone(one.signs, karyotypes) for one in specimens]
    first = fit_scales(signs, stacked(contexts), malignant)
    contexts = [
        together(one.signs, karyotypes, one.pairs, tempered(first.weigh(one.signs, context), one.signs, one.pairs))
        for one, context in zip(specimens, contexts, strict=True)
    ]
    return Judge(first, fit_scales(signs, stacked(contexts), malignant))
