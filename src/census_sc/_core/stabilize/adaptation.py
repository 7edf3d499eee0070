"""Letting a sample's own cells say how its logits are to be read.

Ambient RNA, spill-over and a protocol raise some types' logits in all cells. That shift is measured, for each type, on
the cells of other types, and is taken away.

Then the cells' logits are treated as points, and each type's cells as a cloud with a shape that all types share. A
cell loses odds for the types whose cloud it lies far from. Since the shape is shared, differences that run through
many types, as between cells and nuclei, count for little. The loss is bounded, so a sure cell keeps its type.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from census_sc._core.classifier.routing import softmax
from census_sc._core.classifier.scoring import Evidence
from census_sc._core.numeric.components import dense_axes

from .confidence import Neighborhood

FEWEST_CELLS = 30
CANDIDATES, DIMENSIONS, ROUNDS = 64, 20, 3
# Two types whose expected logits correlate by more than this say nothing of each other's shift: in a sorted sample,
# where the cells of a related type are mostly mislabelled, and in a mixed one.
RELATED = (0.6, 0.9)
MOST_FROM_RELATED = 1.5  # with no bound, a type that a user added would lose all its cells to its built-in twin
SHIFT = 3.0  # the cells with the largest shift took the wrong label and are left out, so the measured one is too small
FEW_OTHERS = 0.6  # a shift counts half if cells of other types are this share of the sample; a few may be mislabelled
CLOUD_CELLS = 5  # fewer may be stray errors, which a cloud would multiply
ALIKE = (0.45, 0.85)  # between these correlations of their expected logits, two types go from distinct to alike
SORTED = (0.05, 0.2)  # between these shares of cells unlike its commonest type, a sample goes from sorted to mixed
FOREIGN = (0.5, 1.0)  # between these median shortfalls, a sample goes from like the reference to unlike it
LACKING = (0.1, 0.25)  # and so it does between these shares of the model's types that no cell is given
RIDGE = 0.05
WEIGHT, MOST_LOSS = 0.5, 4.0  # the clouds repeat much of the evidence, so their log-likelihood counts in part
MOST_BOOST = 4.0
CLEARLY_NEARER = 2.5  # in log-likelihood. If one cloud is cut in two, few cells are this much nearer the other half


class Clouds(NamedTuple):
    """Linear discriminants of the types that a sample holds."""

    present: NDArray[np.intp]
    weights: NDArray[np.float32]
    intercept: NDArray[np.float32]
    strength: float
    """How far the clouds count, from 0 to 1."""


class Adaptation(NamedTuple):
    """What a sample showed."""

    intercept: NDArray[np.float32]
    """The model's own."""
    shift: NDArray[np.float32]
    """For each type, by how much its logit is too high."""
    candidates: NDArray[np.intp]
    """The types whose logits place a cell."""
    clouds: Clouds | None = None
    axes: NDArray[np.float32] | None = None
    """Candidates by dimensions: the space in which a cell's neighbours are sought, if they are."""
    neighborhood: Neighborhood | None = None
    guard: Clouds | None = None
    """The clouds of the cells' own labels. A cell may leave its type only for one whose cloud is clearly nearer."""

    @property
    def boost(self) -> float:
        """How much more the clouds count under a model with few types, where they lie closer, in fewer dimensions."""
        return max(DIMENSIONS / max(len(self.candidates) - 1, DIMENSIONS / MOST_BOOST), 1)

    @property
    def softening(self) -> float:
        """What to divide the adapted logits by. Boosted clouds are as sure of a wrong label as of a right one."""
        return 1 + self.clouds.strength * (self.boost**0.5 - 1) if self.clouds else 1.0

    def points(self, evidence: Evidence) -> NDArray[np.float32]:
        """Where the cells lie. Only the direction counts, since a shallow cell has smaller logits all round."""
        return _directions(evidence.logits.take(self.candidates, axis=1) - self.intercept[self.candidates])

    def gains(self, evidence: Evidence, fits: NDArray[np.float32] | None = None) -> NDArray[np.float32]:
        """Cells by types: what to add to the logits. `fits` stands in for the discriminants' values."""
        gains = np.tile(-self.shift, (len(evidence.logits), 1))
        if self.clouds:
            fits = self.points(evidence) @ self.clouds.weights + self.clouds.intercept if fits is None else fits
            losses = (WEIGHT * self.boost * (fits.max(axis=1, keepdims=True) - fits)).clip(max=MOST_LOSS)
            # The types with no cloud share the prior of one type, so that among few types a rare one keeps its cells.
            lead = min(np.log1p(len(self.shift) - len(self.clouds.present)), MOST_LOSS)
            gains[:, self.clouds.present] += np.float32(self.clouds.strength) * (np.float32(lead) - losses)
        if self.guard:
            nearness, own = np.full_like(gains, -1e3), (np.arange(len(gains)), evidence.logits.argmax(axis=1))
            nearness[:, self.guard.present] = self.points(evidence) @ self.guard.weights + self.guard.intercept
            room = (nearness - nearness[own][:, None] - CLEARLY_NEARER).clip(min=0)
            gains = np.minimum(gains, gains[own][:, None] + room)
        return gains

    def consult_neighbors(self, evidence: Evidence, types: NDArray[np.float32]) -> "Adaptation":
        """Change the confidence of the cells' probabilities, in place. The first cells given supply the neighbours."""
        if self.axes is None:
            return self
        points, has_genes = self.points(evidence) @ self.axes, evidence.trust > 0
        neighborhood = self.neighborhood or Neighborhood.among(points[has_genes], types[has_genes])
        neighborhood.weigh(points, types)
        return self._replace(neighborhood=neighborhood)


def _directions(table: NDArray[np.float32]) -> NDArray[np.float32]:
    centred = table - table.mean(axis=1, keepdims=True)
    return centred / np.sqrt(np.einsum("ij,ij->i", centred, centred) + np.float32(1e-9))[:, None]


def _members(types: NDArray[np.intp], fewest: int) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """The types that are the label of at least `fewest` cells, and a table of cells by those types: 1 for its own."""
    present = np.flatnonzero(np.bincount(types[types >= 0]) >= fewest)
    return present, (types[:, None] == present).astype(np.float32)


def _shift(
    own: NDArray[np.float32], types: NDArray[np.intp], directions: NDArray[np.float32], variety: float
) -> NDArray[np.float32]:
    """For each type, by how much its logit is too high in cells of unrelated types. `own` lack the intercepts."""
    present, shares = _members(types, 1)
    sizes, sums, usual = shares.sum(axis=0), shares.T @ own, directions[present]
    excess = sums - sums.mean(axis=1, keepdims=True) - (sums * usual).sum(axis=1, keepdims=True) * usual
    unrelated = usual @ directions.T < np.interp([0, variety], (0, 1), RELATED)[:, None, None]  # strictly, and widely
    weights, others = unrelated / np.sqrt(sizes[:, None]), sizes @ unrelated
    shifts = (weights * excess).sum(axis=1) / (sizes @ weights + 1e-3)
    shifts *= others / (others + FEW_OTHERS * sizes.sum() + FEWEST_CELLS)
    strict, wide = SHIFT * (shifts - np.median(shifts, axis=1, keepdims=True)).clip(min=0)
    return np.minimum(wide, strict + MOST_FROM_RELATED)


def _variety(types: NDArray[np.intp], directions: NDArray[np.float32]) -> float:
    """From 0 for a sorted sample, whose clouds would be arbitrary slices of one, to 1 for a mixed one."""
    apart = np.interp(directions @ directions[np.bincount(types).argmax()], ALIKE, (1, 0))
    return float(np.interp(apart[types].mean(), SORTED, (0, 1)))


def is_mixed(evidence: Evidence, expected: NDArray[np.float32]) -> bool:
    """Whether a sample holds unlike types. `expected` is that of `Scorer.expected`."""
    return _variety(evidence.logits[evidence.trust > 0].argmax(axis=1), _directions(expected)) == 1


def _need(shortfall: NDArray[np.float32], types: NDArray[np.intp], n_types: int) -> float:
    """How far to adapt: 1, down to 0 for a sample that is like the reference and holds most of its types."""
    foreign = np.interp(np.nan_to_num(np.median(shortfall), nan=np.inf), FOREIGN, (0, 1))
    return float(max(foreign, np.interp(1 - len(np.unique(types)) / n_types, LACKING, (0, 1))))


def _discriminants(
    points: NDArray[np.float32], shares: NDArray[np.float32], by_size: float
) -> tuple[NDArray[np.float32], ...]:
    """Weights and intercepts, and the values for each of the points themselves if it is left out of its cloud.

    A cloud's prior is its size to the power `by_size`.
    """
    sizes = shares.sum(axis=0)
    centres = shares.T @ points / sizes[:, None]
    shape = ((points.T * shares.sum(axis=1)) @ points - (centres.T * sizes) @ centres) / sizes.sum()
    precision = np.linalg.inv(shape + np.eye(len(shape), dtype=np.float32) * (RIDGE * shape.diagonal().mean() + 1e-5))
    weights = precision @ centres.T
    squares, others = (centres.T * weights).sum(axis=0), sizes - shares
    lengths = (points @ precision * points).sum(axis=1, keepdims=True)
    distances = (lengths - 2 * points @ weights + squares) * (sizes / others) ** 2
    return weights, by_size * np.log(sizes) - squares / 2, by_size * np.log(others) - distances / 2


def _guard(points: NDArray, axes: NDArray, logits: NDArray[np.float32], types: NDArray[np.intp]) -> Clouds | None:
    """Under a model with few types, the border of two close ones would drift. The surest cells count most here."""
    present, shares = _members(types, CLOUD_CELLS)
    if not len(present):
        return None
    leads = shares * np.diff(np.sort(logits)[:, -2:]).clip(1e-3, 30)
    weights, offsets, _ = _discriminants(points, leads * shares.sum(axis=0) / leads.sum(axis=0), 0)
    return Clouds(present, axes @ weights, offsets, 1.0)


def adapt(
    evidence: Evidence, logits: NDArray[np.float32], intercept: NDArray[np.float32], expected: NDArray[np.float32]
) -> tuple[Adaptation, NDArray[np.float32]] | None:
    """The adaptation, and the gains of the cells that it was learnt from; `None` if they are too few or need none.

    `logits` are restricted. `intercept` and `expected` are those of `Scorer.expected`.
    """
    if (has_genes := evidence.trust > 0).sum() < FEWEST_CELLS:
        return None
    types, directions = np.where(has_genes, logits.argmax(axis=1), -1), _directions(expected)
    if not (need := _need(evidence.shortfall[has_genes], types[has_genes], len(directions))):
        return None
    variety = _variety(types[has_genes], directions)
    shift = _shift(evidence.logits - intercept, types, directions, variety)
    shift, strength = need * shift, need * variety
    candidates = np.argsort(-(has_genes @ softmax(evidence.logits / np.float32(2))))[:CANDIDATES]
    found = Adaptation(intercept, shift, candidates)
    gains, table = found.gains(evidence), found.points(evidence)
    axes = dense_axes(table[has_genes], min(DIMENSIONS, len(candidates) - 1))
    points = table @ axes
    if need == 1 and len(candidates) == CANDIDATES:  # a model with few types, or of cells like these, is calibrated
        found = found._replace(axes=axes)
    guard = _guard(points, axes, logits, types) if len(candidates) < CANDIDATES else None
    for _ in range(ROUNDS):
        present, shares = _members(np.where(has_genes, (logits + gains).argmax(axis=1), -1), CLOUD_CELLS)
        if len(present):
            # The more of the model's types the sample lacks, the likelier a small cloud is made of errors.
            weights, offsets, fits = _discriminants(points, shares, 1 - len(present) / len(shift))
            found = found._replace(clouds=Clouds(present, axes @ weights, offsets, strength))
            gains = found.gains(evidence, fits)
    if guard and found.clouds:
        found = found._replace(guard=guard)
        gains = found.gains(evidence, fits)
    return found, gains
