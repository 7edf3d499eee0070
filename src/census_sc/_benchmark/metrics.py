"""Agreement between true and predicted labels, and its bootstrap intervals.

Labels are integer codes. The true types are `0 .. n_types - 1`; a prediction with a higher code is no true type.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import xlogy

from census_sc._core.numeric.parallel import blocks

Codes = NDArray[np.intp]
Floats = NDArray[np.float64]
Measures = dict[str, Floats]

COUNTS_PER_BLOCK = 2_000_000


@dataclass(frozen=True)
class LabelPairs:
    """The combinations of a true and a predicted label that occur.

    Its methods take `counts`, a table of bootstrap samples by pairs, and return a row for each sample. They give what
    scikit-learn's metrics give, which would take minutes for 10,000 samples.
    """

    true: Codes
    predicted: Codes

    @classmethod
    def count(cls, true: Codes, predicted: Codes) -> tuple[Self, NDArray[np.intp]]:
        """The pairs among these cells, and the number of cells in each."""
        width = predicted.max() + 1
        pairs, counts = np.unique(true * width + predicted, return_counts=True)
        return cls(*np.divmod(pairs, width)), counts

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return zip(self.true, self.predicted, strict=True)

    def by_true(self, counts: Floats) -> Floats:
        """Sums for each true type."""
        return _sums(counts, self.true, self.true.max() + 1)

    def by_predicted(self, counts: Floats) -> Floats:
        """Sums for each predicted code, the true types first."""
        return _sums(counts, self.predicted, max(self.true.max(), self.predicted.max()) + 1)

    def per_type(self, counts: Floats) -> Measures:
        """Each type against the rest; NaN for a type that the sample lacks."""
        size = self.by_true(counts)
        called = self.by_predicted(counts)[:, : size.shape[1]]
        hits = self.by_true(counts * (self.true == self.predicted))
        rest = counts.sum(axis=1, keepdims=True) - size
        size = np.where(size > 0, size, np.nan)
        return {
            "precision": np.where(size > 0, ratio(hits, called, 0), np.nan),
            "recall": hits / size,
            "f1": 2 * hits / (size + called),
            "balanced_accuracy": (hits / size + 1 - ratio(called - hits, rest, np.nan)) / 2,
        }

    def overall(self, counts: Floats) -> Measures:
        """Scores over all cells. Means run over the true types, so a label that is only predicted adds no zero."""
        size, called, total = self.by_true(counts), self.by_predicted(counts), counts.sum(axis=1)
        f1 = self.per_type(counts)["f1"]
        # The adjusted Rand index counts the pairs of cells that share a true label, a predicted one, or both.
        both, in_true, in_called = ((part * (part - 1)).sum(axis=1) for part in (counts, size, called))
        chance = ratio(in_true * in_called, total * (total - 1), 0)
        entropy = xlogy(total, total) - xlogy(size, size).sum(axis=1)
        entropy_left = xlogy(called, called).sum(axis=1) - xlogy(counts, counts).sum(axis=1)
        return {
            "weighted_f1": np.nansum(f1 * size, axis=1) / total,
            "macro_f1": np.nanmean(f1, axis=1),
            "accuracy": counts @ (self.true == self.predicted) / total,
            "ari": ratio(both - chance, (in_true + in_called) / 2 - chance, 1),
            "homogeneity": 1 - ratio(entropy_left, entropy, 0),
        }


def _sums(counts: Floats, codes: Codes, size: int) -> Floats:
    return counts @ sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)), shape=(len(codes), size))


def ratio(above: Floats, below: Floats, otherwise: float) -> Floats:
    """`above / below`, and `otherwise` where `below` is 0."""
    return np.divide(above, below, out=np.full(above.shape, otherwise, dtype=float), where=below != 0)


def intervals(
    measure: Callable[[Floats], Measures], counts: NDArray[np.intp], n_samples: int, rng: np.random.Generator
) -> Measures:
    """The 2.5th and 97.5th percentile of each score when cells are drawn with replacement.

    Drawing cells is a multinomial draw of the pairs' counts, so the cost does not grow with the number of cells.
    """
    total = counts.sum()
    parts = [  # in column order, which the sparse sums take without a copy
        measure(rng.multinomial(total, counts / total, size=block.stop - block.start).astype(float, order="F"))
        for block in blocks(n_samples, max(1, COUNTS_PER_BLOCK // len(counts)))
    ]
    with warnings.catch_warnings(action="ignore"):  # a score that no sample has gets NaN, as it should
        return {name: np.nanpercentile(np.concatenate([p[name] for p in parts]), [2.5, 97.5], 0) for name in parts[0]}
