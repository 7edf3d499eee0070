"""Doublets: barcodes that lie closer to sums of two of the sample's cells than to its single cells."""

from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from census_sc._core.numeric import parallel

from .nearness import Landmarks

N_SINGLES = 2000
FEWEST_PAIRS, MOST_PAIRS, PAIRS_PER_CELL = 400, 3000, 3
KEPT = 0.8  # a doublet yields this part of the molecules that its two cells would have alone
N_AXES = 19
WITHIN_TYPES = 0.5  # how much the differences within a type count in choosing the axes
DEPTH_WEIGHT = 3.5
DEEPEST = 5000  # beyond this depth, cells differ no less from others of their type
WIDTH = 5.0  # the squared distance that is the unit of nearness
APART = 8.0  # two types that are closer than this, in that unit, are too alike for their doublets to show
ROUNDS, DISTRUST = 3, 0.5
SCREEN, SUSPECT = 0.1, 2.0  # in a large sample, this part of the examples clears the cells under this ratio
SHARPNESS, EVEN_RATIO = 1.5, 1.3  # nearness blurs both densities, and so understates their ratio
RICHNESS = 0.4  # two types together show more genes than one does at the same depth
USUAL_RATE, HIGHEST_RATE, PRIOR_CELLS = 0.04, 0.12, 200
FEW_SUSPECTS = 15
DEPTH_GAPS = (-0.25, -0.1)  # log depth less that of artificial doublets: of single cells, and of real doublets
BLOCK = 4000

# Every sample gets the same random numbers, so the scores depend on nothing but its cells.
_PICKS = np.random.default_rng(0).random((3 * MOST_PAIRS, 2)).T
_MIXER = np.random.default_rng(1).integers(2**32, size=10, dtype=np.uint32)


class Shrunk(NamedTuple):
    """The cells of one sample, or some of them, each shrunk to its shares of the modules."""

    shares: NDArray[np.float32]
    """Cells by modules."""
    depths: NDArray[np.float32]
    n_genes: NDArray[np.int32]
    types: NDArray[np.intp]
    """From 0 up."""

    def take(self, rows: NDArray[np.intp]) -> "Shrunk":
        """Some of them, in single precision."""
        shares = self.shares[rows].astype(np.float32, copy=False)
        return Shrunk(shares, self.depths[rows], self.n_genes[rows], self.types[rows])


@dataclass(frozen=True, eq=False)
class Space:
    """The axes on which types differ in their modules, scaled by the spread within a type, and one for the depth."""

    usual_depth: float
    centre: NDArray[np.float32]
    axes: NDArray[np.float32]

    @classmethod
    def of(cls, cells: Shrunk) -> Self:
        """Fit it to some cells."""
        usual = min(float(np.median(cells.depths)), DEEPEST)
        levels = np.log(cells.shares * usual + 1)
        centre, of_type = levels.mean(axis=0), _type_means(levels, cells.types)[cells.types]
        within, between = (part.T @ part / len(levels) for part in (levels - of_type, of_type - centre))
        # Noisy modules count for less. Dividing by their whole spread would drown the markers of rare types.
        scale = (within.diagonal()[:, None] + 0.01) ** -0.25
        axes = scale * np.linalg.eigh(scale * (between + WITHIN_TYPES * within) * scale.T)[1][:, -N_AXES:]
        return cls(usual, centre, axes / np.sqrt((within @ axes * axes).sum(axis=0).mean() + np.float32(1e-6)))

    def points(self, shares: NDArray[np.float32], depths: NDArray[np.float32]) -> NDArray[np.float32]:
        """Where some cells lie."""
        along = (np.log(shares * self.usual_depth + 1) - self.centre) @ self.axes
        return np.column_stack([along, DEPTH_WEIGHT * np.log(depths / self.usual_depth)]) / WIDTH**0.5


def _type_means(values: NDArray[np.float32], types: NDArray[np.intp]) -> NDArray[np.float32]:
    members = np.eye(types.max() + 1, dtype=np.float32)[types]
    return members.T @ values / members.sum(axis=0).clip(min=1)[:, None]


class Landscape:
    """Single cells of a sample, and artificial doublets of them, as points in one space."""

    def __init__(self, singles: Shrunk) -> None:
        self.types, self.space = singles.types, Space.of(singles)
        self.singles = self.space.points(singles.shares, singles.depths)
        n_pairs = min(max(PAIRS_PER_CELL * len(self.types), FEWEST_PAIRS), MOST_PAIRS)
        first, second = (_PICKS[:, : 3 * n_pairs] * len(self.types)).astype(np.intp)
        means = _type_means(self.singles[:, :-1], self.types)
        distances = ((means[:, None] - means) ** 2).sum(axis=2)
        differ = distances[self.types[first], self.types[second]] > APART
        self.visible = float(differ.mean())
        self.first, self.second = first[differ][:n_pairs], second[differ][:n_pairs]
        counts, depths = (
            values.take(self.first, axis=0) + values.take(self.second, axis=0)
            for values in (singles.shares * singles.depths[:, None], singles.depths)
        )
        self.pairs = self.space.points(counts / depths[:, None], KEPT * depths)

    def weigh(self, stands_for: NDArray[np.float32]) -> tuple[NDArray[np.float32], Landmarks, Landmarks]:
        """How many times denser doublets are than single cells at each single cell, and both kinds with weights."""
        to_singles, to_pairs = (Landmarks(points).nearness(self.singles) for points in (self.singles, self.pairs))
        # No cell is compared with itself, or with the doublets that were made from it.
        np.fill_diagonal(to_singles, 0)
        to_pairs[[self.first, self.second], np.arange(len(self.pairs))] = 0
        # Real doublets are among the single cells, and would vouch for each other.
        trust: NDArray = stands_for
        for _ in range(ROUNDS):
            of_singles, of_pairs = (x / x.sum() for x in (trust, trust[self.first] * trust[self.second]))
            ratios = _ratios(to_pairs @ of_pairs, to_singles @ of_singles)
            trust = stands_for / (1 + DISTRUST * ratios)
        return ratios, Landmarks(self.singles, of_singles), Landmarks(self.pairs, of_pairs)

    def depth_support(self, cells: Shrunk, pairs: Landmarks) -> float:
        """From 0 to 1, how far some suspects are as deep as the doublets that they resemble.

        Cells on their way from one type to another resemble doublets too, but hold the molecules of only one cell.
        """
        points = self.space.points(cells.shares, cells.depths)
        weights = np.column_stack([pairs.weights, pairs.weights * pairs.points[:, -1]])
        sums = Landmarks(pairs.points[:, :-1]).density(points[:, :-1], weights)
        gaps = (points[:, -1] - _ratios(sums[:, 1], sums[:, 0])) * WIDTH**0.5 / DEPTH_WEIGHT
        return float(np.interp(gaps.sum() / (len(gaps) + FEW_SUSPECTS), DEPTH_GAPS, (0.1, 1)))

    def second_types(self, cells: Shrunk, pairs: Landmarks) -> NDArray[np.intp]:
        """For each cell, the type that the doublets near it have besides the one most like its own."""
        points = self.space.points(cells.shares, cells.depths)
        means = _type_means(np.vstack([self.singles, points])[:, :-1], np.concatenate([self.types, cells.types]))
        parents, found = self.types[np.stack([self.first, self.second])], np.empty_like(cells.types)
        for own in np.unique(cells.types):
            distance = ((means - means[own]) ** 2).sum(axis=1)
            other = np.where(distance[parents[0]] > distance[parents[1]], *parents)
            ballots = np.eye(len(means), dtype=np.float32)[other] * pairs.weights[:, None]
            votes = pairs.density(points[cells.types == own], ballots)
            votes[:, own] = -1
            found[cells.types == own] = votes.argmax(axis=1)
        return found


def _ratios(of_doublets: NDArray[np.float32], of_singles: NDArray[np.float32]) -> NDArray[np.float32]:
    return of_doublets / (of_singles + np.float32(1e-30))


def _choose(cells: Shrunk) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """About `N_SINGLES` cells, drawn by a hash of their counts, and how many cells each one stands for."""
    sizes, hashes = np.bincount(cells.types), np.zeros(len(cells.types), np.uint32)
    counts = (np.rint(shares * cells.depths) for shares in cells.shares.T)
    for mixer, fact in zip(_MIXER, chain([cells.n_genes, cells.depths], counts), strict=False):
        hashes += mixer * np.minimum(fact, 2**31 - 1).astype(np.uint32)
    lots = hashes / 2**32
    # A rare type keeps more of its cells, or they would have no single cell to resemble.
    chance = np.minimum(1, N_SINGLES / np.sqrt(sizes[cells.types]) / np.sqrt(sizes).sum()) ** (len(lots) > N_SINGLES)
    rows = np.flatnonzero(lots < chance)
    rows = rows[np.argsort(lots[rows] / chance[rows], kind="stable")][: 2 * N_SINGLES]
    return rows, (1 / chance[rows]).astype(np.float32)


def find_doublets(cells: Shrunk, n_jobs: int | None) -> tuple[NDArray[np.float32], NDArray[np.intp]]:
    """Each cell's probability of being two of different types and, where that is above a half, the other type."""
    ratios, second_types = np.ones(len(cells.types), np.float32), np.full(len(cells.types), -1)
    rows, stands_for = _choose(cells)
    if len(rows) < 2 or not (landscape := Landscape(cells.take(rows))).visible:
        return ratios * USUAL_RATE, second_types
    ratios[rows], singles, pairs = landscape.weigh(stands_for)
    if len(others := np.delete(np.arange(len(ratios)), rows)):
        few = pairs.few(SCREEN), singles.few(SCREEN)

        def score(part: slice) -> None:
            points = landscape.space.points(*cells.take(others[part])[:2])
            found = _ratios(*(kind.density(points, kind.weights) for kind in few))
            if len(again := np.flatnonzero(found > SUSPECT)):
                found[again] = _ratios(*(kind.density(points[again], kind.weights) for kind in (pairs, singles)))
            ratios[others[part]] = found

        list(parallel.run(score, parallel.blocks(len(others), BLOCK), n_jobs=n_jobs))
    evidence = (ratios.clip(max=1e6) / EVEN_RATIO) ** SHARPNESS * np.exp(RICHNESS * _richness(cells))
    scores = _probabilities(evidence, landscape.visible)
    if len(suspects := rows[scores[rows] > 0.5]):
        scores *= landscape.depth_support(cells.take(suspects), pairs)
    if len(likely := np.flatnonzero(scores > 0.5)):
        second_types[likely] = landscape.second_types(cells.take(likely), pairs)
    return scores, second_types


def _richness(cells: Shrunk) -> NDArray[np.float32]:
    """How many more genes each cell shows than others of its type and depth, in standard deviations."""
    logs = np.log([cells.n_genes, cells.depths])
    genes, depths = (x - (np.bincount(cells.types, x) / np.bincount(cells.types))[cells.types] for x in logs)
    excess = genes - depths * (genes @ depths) / (depths @ depths + 1e-9)
    return np.clip(excess / (excess.std() + 1e-3), -2, 2).astype(np.float32)


def _probabilities(evidence: NDArray[np.float32], visible: float) -> NDArray[np.float32]:
    """By Bayes' rule, at the rate of doublets that the sample suggests. Only the `visible` part of them can show."""
    rate = USUAL_RATE
    for _ in range(8):
        probabilities = evidence / (evidence + (1 / (rate * visible) - 1))
        found = float(probabilities.sum(dtype=np.float64)) + USUAL_RATE * PRIOR_CELLS
        rate = min(found / (visible * len(evidence) + PRIOR_CELLS), HIGHEST_RATE)
    return probabilities
