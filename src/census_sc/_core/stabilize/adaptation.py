"""Adapting the logits of a model with many types to one sample.

Ambient RNA, spill-over and a protocol raise some types' logits in all cells. That shift is measured, for each type, on
the cells of other types, and is taken away. Then a cell loses odds for the types whose cloud (see `clouds.py`) it lies
far from. The clouds are fitted to the corrected labels a few times over.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from census_sc._core.classifier.routing import softmax
from census_sc._core.classifier.scoring import Evidence
from census_sc._core.numeric.components import dense_axes

from .clouds import CLOUD_CELLS, MOST_CHANGE, Clouds, directions, discriminants, members
from .confidence import Neighborhood

FEWEST_CELLS = 30
MANY_TYPES = 64  # a model with fewer is stabilised by `OwnClouds`
DIMENSIONS, ROUNDS = 20, 3

# Two types are related if their expected logits correlate by more than this: the first limit is for a sorted sample,
# the second for a mixed one. A type's logit is high in related cells anyway, so those do not measure its shift.
RELATED = (0.6, 0.9)
# The most shift that the cells between those limits may add. Without it, a type that a user added to the built-in
# model would lose all its cells to the built-in type that is most like it.
MOST_FROM_RELATED = 1.0
# A measured shift is multiplied by this. It is too small, since the cells that were shifted most took the wrong label.
# With 3, the cells of the type that sheds the RNA can all go to its nearest relative.
SHIFT = 2.0
FEW_OTHERS = 0.6  # a shift counts half if it was measured on this share of the sample, and less on fewer cells
DOUBTED = -3.0  # log odds; a cell gives up its own label for a related one only if that is left with more

# Each pair is a range over which a judgement goes from "no" to "yes".
ALIKE = (0.45, 0.85)  # two types are alike, by the correlation of their expected logits
MIXED = (0.05, 0.2)  # a sample is mixed, by the share of its cells that are unlike its commonest type
FOREIGN = (0.5, 1.0)  # a sample is unlike the training cells, by its median shortfall
LACKING = (0.1, 0.25)  # a sample lacks types, by the share of the model's types that no cell is given


class Adaptation(NamedTuple):
    """The corrections that were learnt from a sample."""

    intercept: NDArray[np.float32]
    """The model's own."""
    shift: NDArray[np.float32]
    """For each type, by how much its logit is too high."""
    candidates: NDArray[np.intp]
    """The sample's likeliest types. Their logits make up a cell's point."""
    strength: float
    """How far the clouds count, from 0 to 1."""
    related: NDArray[np.bool_]
    """Types by types."""
    clouds: Clouds | None = None
    axes: NDArray[np.float32] | None = None
    """Candidates by dimensions: the space in which a cell's neighbours are sought. `None` if they are not."""
    neighborhood: Neighborhood | None = None

    def points(self, evidence: Evidence) -> NDArray[np.float32]:
        """Cells by candidates: where the cells lie."""
        return directions(evidence.logits.take(self.candidates, axis=1) - self.intercept[self.candidates])

    def gains(self, points: NDArray[np.float32], fits: NDArray[np.float32] | None = None) -> NDArray[np.float32]:
        """Cells by types: what to add to the logits. `fits` are the cells' log odds of the clouds, if known."""
        gains = np.tile(-self.shift, (len(points), 1))
        if self.clouds:
            fits = points @ self.clouds.weights + self.clouds.offsets if fits is None else fits
            losses = (fits.max(axis=1, keepdims=True) - fits).clip(max=MOST_CHANGE)
            # All the types that have no cloud are, together, about as likely as one type that has.
            lead = min(np.log1p(len(self.shift) - len(self.clouds.present)), MOST_CHANGE)
            gains[:, self.clouds.present] += np.float32(self.strength) * (np.float32(lead) - losses)
        return gains

    def with_neighbors(
        self, points: NDArray[np.float32], types: NDArray[np.float32], has_genes: NDArray[np.bool_]
    ) -> "Adaptation":
        """The same, with these cells as the neighbours of all. `types` are their probabilities."""
        if self.axes is None:
            return self
        return self._replace(neighborhood=Neighborhood.among((points @ self.axes)[has_genes], types[has_genes]))

    def weigh(self, points: NDArray[np.float32], types: NDArray[np.float32], own: NDArray[np.intp]) -> None:
        """Change the confidence in the cells' probabilities `types`, in place.

        The border between the clouds of related types can drift, as between stages of one lineage. So a cell that it
        has passed gets its `own` label back if the new one is much doubted, with the same low confidence.
        """
        if not self.neighborhood or self.axes is None:
            return
        cells = np.flatnonzero(self.neighborhood.weigh(points @ self.axes, types, self.shift) < DOUBTED)
        if self.clouds:
            cells = cells[np.isin(own[cells], self.clouds.present)]
            new = types[cells].argmax(axis=1)
            old = np.where(self.related[own[cells], new], own[cells], new)
            types[cells, old], types[cells, new] = types[cells, new], types[cells, old]


def _shift(
    logits: NDArray[np.float32], types: NDArray[np.intp], expected: NDArray[np.float32], variety: float
) -> NDArray[np.float32]:
    """For each type, by how much its logit is too high in cells of unrelated types.

    `logits` lack the intercepts, and `expected` holds the direction that the model expects of each type's cells.
    """
    present, shares = members(types, 1)
    sizes, sums, usual = shares.sum(axis=0), shares.T @ logits, expected[present]
    excess = sums - sums.mean(axis=1, keepdims=True) - (sums * usual).sum(axis=1, keepdims=True) * usual
    # It is measured twice: with the strict limit of a sorted sample, and with the limit that suits this sample.
    unrelated = usual @ expected.T < np.interp([0, variety], (0, 1), RELATED)[:, None, None]
    weights, others = unrelated / np.sqrt(sizes[:, None]), sizes @ unrelated
    shifts = (weights * excess).sum(axis=1) / (sizes @ weights + 1e-3)
    shifts *= others / (others + FEW_OTHERS * sizes.sum() + FEWEST_CELLS)
    strict, wide = SHIFT * (shifts - np.median(shifts, axis=1, keepdims=True)).clip(min=0)
    return np.minimum(wide, strict + MOST_FROM_RELATED)


def _variety(types: NDArray[np.intp], expected: NDArray[np.float32]) -> float:
    """From 0 for a sorted sample, whose clouds would be arbitrary slices of one, to 1 for a mixed sample."""
    apart = np.interp(expected @ expected[np.bincount(types).argmax()], ALIKE, (1, 0))
    return float(np.interp(apart[types].mean(), MIXED, (0, 1)))


def is_mixed(evidence: Evidence, expected: NDArray[np.float32]) -> bool:
    """Whether a sample holds unlike types. `expected` is that of `Scorer.expected`."""
    return _variety(evidence.logits[evidence.trust > 0].argmax(axis=1), directions(expected)) == 1


def need_to_adapt(shortfall: NDArray[np.float32], types: NDArray[np.intp], n_types: int) -> float:
    """From 1 down to 0, for a sample that is like the training cells and holds most of their types, or is tiny."""
    if len(types) < FEWEST_CELLS:
        return 0.0
    foreign = np.interp(np.nan_to_num(np.median(shortfall), nan=np.inf), FOREIGN, (0, 1))
    return float(max(foreign, np.interp(1 - len(np.unique(types)) / n_types, LACKING, (0, 1))))


def adapt(
    evidence: Evidence,
    logits: NDArray[np.float32],
    intercept: NDArray[np.float32],
    expected: NDArray[np.float32],
    need: float,
) -> tuple[Adaptation, NDArray[np.float32], NDArray[np.float32]]:
    """The adaptation, and the points and gains of the cells that it was learnt from.

    `logits` are restricted, `intercept` and `expected` are those of `Scorer.expected`, and `need` is `need_to_adapt`.
    """
    has_genes, expected = evidence.trust > 0, directions(expected)
    types = np.where(has_genes, logits.argmax(axis=1), -1)
    variety = _variety(types[has_genes], expected)
    shift = need * _shift(evidence.logits - intercept, types, expected, variety)
    candidates = np.argsort(-(has_genes @ softmax(evidence.logits / np.float32(2))))[:MANY_TYPES]
    found = Adaptation(intercept, shift, candidates, need * variety, expected @ expected.T > RELATED[0])
    points = found.points(evidence)
    axes = dense_axes(points[has_genes], min(DIMENSIONS, len(candidates) - 1))
    gains, reduced = found.gains(points), points @ axes
    for _ in range(ROUNDS):
        present, shares = members(np.where(has_genes, (logits + gains).argmax(axis=1), -1), CLOUD_CELLS)
        if len(present):
            # The more of the model's types the sample lacks, the likelier a small cloud is made of errors.
            weights, offsets, fits = discriminants(reduced, shares, by_size=1 - len(present) / len(shift))
            found = found._replace(clouds=Clouds(present, axes @ weights, offsets))
            gains = found.gains(points, fits)
    # Training has calibrated the confidence of cells like the model's own, so those need no neighbours.
    return found._replace(axes=axes if need == 1 else None), points, gains
