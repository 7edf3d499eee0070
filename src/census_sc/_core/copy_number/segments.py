"""The genome in short blocks of genes, and stretches of blocks that share one copy number."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from census_sc._core.numeric.jit import kernel, summing_kernel

from .baseline import Baseline

BLOCK_GENES, BLOCK_BASES = 12, 2_000_000  # at least about so many, since clustered genes are regulated together
LEAST_BLOCKS = 4  # in a segment
STRETCH_BLOCKS = 14  # a short arm
PENALTY = 10.0  # the chi-square that a further segment has to explain
OUTLIER = 2.5  # standard deviations from the neighbouring blocks, at which a block is cut back


@dataclass(frozen=True, eq=False)
class Blocks:
    """Runs of neighbouring genes. None crosses a centromere."""

    first: NDArray[np.intp]
    """The first gene of each block."""
    of_gene: NDArray[np.intp]
    arm: NDArray[np.intp]
    """For each block, an index into `arms`."""
    arms: tuple[str, ...]
    chromosome: NDArray[np.intp]
    start: NDArray[np.int32]
    end: NDArray[np.int32]
    edges: NDArray[np.intp]
    """The first block of each chromosome, and then the number of blocks."""
    density: NDArray[np.float64]
    """How closely each block's genes are packed, on a log scale. Dense regions rise and fall together with a cell's
    state and quality."""
    waves: NDArray[np.float64]
    """The baseline's `drift`, by blocks."""

    @classmethod
    def of(cls, baseline: Baseline) -> Self:
        """The blocks of the baseline's genes."""
        arms, n_genes = run_starts(baseline.arm), len(baseline.arm)
        places = np.union1d(arms, run_starts(baseline.start // BLOCK_BASES))
        first = places[run_starts(even_parts(np.append(arms, n_genes), BLOCK_GENES)[places])]
        chromosome, last = baseline.chromosome[first].astype(np.intp), np.append(first[1:], n_genes) - 1
        return cls(
            first,
            np.repeat(np.arange(len(first)), last + 1 - first),
            np.searchsorted(arms, first, "right") - 1,
            tuple(baseline.arm[arms].tolist()),
            chromosome,
            baseline.start[first],
            baseline.start[last],
            np.append(run_starts(chromosome), len(first)),
            np.log((last + 1 - first) / np.maximum(baseline.start[last] - baseline.start[first], BLOCK_BASES)),
            np.ascontiguousarray(np.add.reduceat(baseline.drift, first).T / (last + 1 - first)),
        )

    @cached_property
    def stretches(self) -> NDArray[np.intp]:
        """For each block, the number of its arm or of its part of a long one."""
        return even_parts(np.append(run_starts(self.arm), len(self.arm)), STRETCH_BLOCKS)

    def sums(self, of_genes: NDArray) -> NDArray[np.float64]:
        """For each block, the sum of its genes' values."""
        return np.add.reduceat(of_genes, self.first, dtype=np.float64)


def run_starts(values: NDArray) -> NDArray[np.intp]:
    """Where each run of equal values begins."""
    return np.flatnonzero(np.append(True, values[1:] != values[:-1]))


def even_parts(edges: NDArray[np.intp], size: int) -> NDArray[np.intp]:
    """Cut each run between `edges` into equal parts of about `size` items, and give each item its part's number."""
    lengths = np.diff(edges)
    n_parts, run = np.maximum(np.round(lengths / size).astype(np.intp), 1), np.repeat(np.arange(len(lengths)), lengths)
    return (np.cumsum(n_parts) - n_parts)[run] + (np.arange(edges[-1]) - edges[run]) * n_parts[run] // lengths[run]


class Tracks(NamedTuple):
    """Rows of log ratios along the genome, and their precisions."""

    values: NDArray[np.float64]
    weights: NDArray[np.float64]

    def means(self, parts: NDArray[np.intp]) -> "Tracks":
        """The same for parts of the genome, given the part of each block in ascending order."""
        return Tracks(*_means(self.values, self.weights, parts))

    def segments(self, blocks: Blocks) -> NDArray[np.intp]:
        """The segment of each block, in the division of the chromosomes that fits all the rows best."""
        return _partition(self.values, self.weights, blocks.edges, PENALTY + 2.0 * (len(self.values) - 1))

    def steps(self, blocks: Blocks) -> NDArray[np.float64]:
        """Rows by blocks: the level of each block's segment."""
        segments = self.segments(blocks)
        return self.means(segments).values[:, segments]


@kernel
def _means(values: NDArray, weights: NDArray, parts: NDArray) -> tuple[NDArray, NDArray]:
    means, totals = np.zeros((len(values), parts[-1] + 1)), np.zeros((len(values), parts[-1] + 1))
    for row in range(len(values)):
        for block, part in enumerate(parts):
            means[row, part] += weights[row, block] * values[row, block]
            totals[row, part] += weights[row, block]
        for part in range(parts[-1] + 1):
            means[row, part] /= totals[row, part] + 1e-9
    return means, totals


@summing_kernel
def median(values: NDArray, weights: NDArray) -> float:
    """The level that half of the weight lies below. It compares all pairs, which for a few hundred is quick."""
    least = np.inf
    for level in values:
        if level < least:
            balance = 0.0
            for other in range(len(values)):
                balance += weights[other] if values[other] <= level else -weights[other]
            least = level if balance >= 0 else least
    return least


@kernel
def _partition(values: NDArray, weights: NDArray, edges: NDArray, penalty: float) -> NDArray:
    """Penalised least squares by dynamic programming."""
    n_rows, n_blocks = values.shape
    sums, totals = np.zeros((n_rows, n_blocks + 1)), np.zeros((n_rows, n_blocks + 1))
    for row in range(n_rows):
        for block in range(n_blocks):
            sums[row, block + 1] = sums[row, block] + weights[row, block] * values[row, block]
            totals[row, block + 1] = totals[row, block] + weights[row, block]
    best, gains, previous = np.zeros(n_blocks + 1), np.zeros(n_blocks), np.zeros(n_blocks + 1, np.intp)
    segments = np.zeros(n_blocks, np.intp)
    for chromosome in range(len(edges) - 1):
        first, stop = edges[chromosome], edges[chromosome + 1]
        best[first] = 0.0
        for end in range(first + 1, stop + 1):
            begins = range(np.uint64(first), np.uint64(max(end - LEAST_BLOCKS + 1, first)))
            for begin in begins:
                gains[begin] = best[begin] - penalty
            for row in range(n_rows):
                summed, total = sums[row, end], totals[row, end] + 1e-6
                for begin in begins:
                    gains[begin] += (summed - sums[row, begin]) ** 2 / (total - totals[row, begin])
            most, chosen = -np.inf, first
            for begin in begins:
                if gains[begin] > most:
                    most, chosen = gains[begin], np.intp(begin)
            best[end], previous[end] = most, chosen
        while stop > first:
            stop = previous[stop]
            segments[stop] = stop > 0
    for block in range(1, n_blocks):
        segments[block] += segments[block - 1]
    return segments


def with_scatter(values: NDArray, sampling: NDArray, n_genes: NDArray) -> tuple[Tracks, NDArray[np.float64]]:
    """Tracks that allow for regulation, and for each the variance of one gene's regulation.

    Regulation moves genes one by one, so neighbouring blocks differ by more than their `sampling` variance. A gain or
    a loss moves both alike. `n_genes` is the number of genes that each block is worth. Outliers are cut back.
    """
    values, weights, scatters = _weigh(values, sampling, n_genes, n_genes.nonzero()[0])
    return Tracks(values, weights), scatters


@summing_kernel
def _weigh(given: NDArray, sampling: NDArray, n_genes: NDArray, seen: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    values, weights, scatters = np.zeros(given.shape), np.zeros(given.shape), np.zeros(len(given))
    squares, noises, shares = np.zeros(len(seen)), np.zeros(len(seen)), np.zeros(len(seen))  # of pairs of neighbours
    for row in range(len(given)):
        own, scatter = given[row], 1e-9  # the first guess takes all the noise for regulation
        for i in range(len(seen) - 1):
            a, b = seen[i], seen[i + 1]
            squares[i], noises[i] = (own[a] - own[b]) ** 2, sampling[row, a] + sampling[row, b]
            shares[i] = 1 / n_genes[a] + 1 / n_genes[b]
            scatter += squares[i] / shares[i] / len(seen)
        for _ in range(4):
            excess, information = 0.0, 1e-9
            for i in range(len(seen) - 1):
                precision = 1 / (noises[i] + scatter * shares[i])
                excess += shares[i] * precision * (min(squares[i] * precision, 12.0) - 1)
                information += (shares[i] * precision) ** 2
            scatter = max(scatter + excess / information, 1e-9)
        scatters[row] = scatter
        for block in seen:
            weights[row, block] = 1 / (sampling[row, block] + scatter / n_genes[block])
        # A block at the end of a segment is like its neighbours on only one side, and is no outlier.
        for i, block in enumerate(seen):
            lowest, highest, total = np.inf, -np.inf, 1e-9
            for first, stop in ((max(i - 3, 0), i), (i + 1, min(i + 4, len(seen)))):
                summed, weight = 0.0, 0.0
                for j in range(first, stop):
                    summed, weight = summed + weights[row, seen[j]] * own[seen[j]], weight + weights[row, seen[j]]
                if weight > 0:
                    lowest, highest, total = min(lowest, summed / weight), max(highest, summed / weight), total + weight
            reach = OUTLIER * np.sqrt(1 / weights[row, block] + 1 / total)
            values[row, block] = min(max(own[block], lowest - reach), highest + reach) if len(seen) > 1 else own[block]
    return values, weights, scatters


@kernel
def remove_waves(values: NDArray, weights: NDArray, waves: NDArray, arm: NDArray) -> None:
    """Take from each row as much of each of the `waves` as it shows within arms.

    Fitted across arms, a wave takes up part of a true change: with a loss of 19p, the gene-rich 19q looks gained.
    """
    for row in range(len(values)):
        for wave in waves:
            sums, totals = np.zeros(arm[-1] + 1), np.zeros(arm[-1] + 1)
            for block in range(len(arm)):
                sums[arm[block]] += weights[row, block] * wave[block]
                totals[arm[block]] += weights[row, block]
            along, length = 0.0, 1.0
            for block in range(len(arm)):
                within = wave[block] - sums[arm[block]] / (totals[arm[block]] + 1e-9)
                along += weights[row, block] * within * values[row, block]
                length += weights[row, block] * within * within
            for block in range(len(arm)):
                values[row, block] -= along / length * wave[block]
