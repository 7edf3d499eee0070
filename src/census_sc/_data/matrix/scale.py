"""The scale of expression values, judged from a few cells."""

from dataclasses import dataclass
from math import e, log

import numpy as np
from scipy import sparse

from census_sc._core.numeric.rows import assemble

LARGEST_LOG = 25  # log2 of 33 million
LARGEST_TOTAL = 2e6  # no usual normalisation goes beyond a million
MIN_GENES_TO_TELL = 20
COMMON_BASES = {"log": e, "log2": 2.0, "log10": 10.0}
# A scale is searched for as its rate, the natural log of its base. Rate 0 is the linear scale.
_COMMON_RATES = np.array([0.0, *map(log, COMMON_BASES.values())])


@dataclass(frozen=True)
class Scale:
    """`name` is "counts", "linear", "log", "log2", "log10" or "log base 3"; `base` is set for logs of 1 + x."""

    name: str
    base: float | None = None

    def to_linear(self, chunk: sparse.csr_array) -> sparse.csr_array:
        """Undo the logarithm, if any, in a copy."""
        if self.base is None:
            return chunk
        data = chunk.data * np.float32(log(self.base))
        with np.errstate(over="ignore"):  # the reader reports it
            np.expm1(data, out=data)
        return assemble(data, chunk.indices.copy(), chunk.indptr, chunk.shape[1])


COUNTS = Scale("counts")
LINEAR = Scale("linear")


def judge(sample: sparse.csr_array) -> Scale | None:
    """The scale of positive, finite values, or `None` if each gene was divided by its standard deviation."""
    if np.array_equal(sample.data, np.rint(sample.data)):
        return COUNTS
    cells = [row.astype(np.float64) for row in np.split(sample.data, sample.indptr[1:-1]) if len(row)]
    rate = _rate_from_steps(cells)
    if rate is None:
        rate = _rate_from_totals(cells)
    if rate is None:
        if _has_unit_variance(sample):
            return None
        rate = _plausible_rate(cells)
    if rate == 0:
        return LINEAR
    common = {log(base): Scale(name, base) for name, base in COMMON_BASES.items()}
    return common.get(rate) or Scale(f"log base {np.exp(rate):.3g}", float(np.exp(rate)))


def mixes_counts_and_logs(sample: sparse.csr_array) -> bool:
    """Whether some cells hold counts and others logarithms, as when data sets are merged without care."""
    sizes = np.diff(sample.indptr)
    fractions = np.diff(np.searchsorted(np.flatnonzero(sample.data != np.rint(sample.data)), sample.indptr))
    counted = (fractions == 0) & (sizes >= MIN_GENES_TO_TELL)
    if not counted.any() or not fractions.any():
        return False
    scale = judge(sample[fractions > 0])
    return scale is not None and scale.base is not None and bool((sample[counted].data > 1).any())


def _undo(values: np.ndarray, rate: float | np.ndarray) -> np.ndarray:
    return np.expm1(np.minimum(values * rate, 200)) if np.any(rate) else values


def _rate_from_steps(cells: list[np.ndarray]) -> float | None:
    """A cell's two smallest values stand for one count and two, whatever its total and whichever genes remain."""
    # Near zero a logarithm is almost linear, and rounding hides the difference.
    telling = np.sqrt(5 * _rounding(np.concatenate(cells[:: max(1, len(cells) // 8)])))
    smallest = [both for cell in cells if len(both := np.unique(cell)[:2]) == 2 and both[0] > telling]
    if not smallest:
        return None
    one, two = np.array(smallest).T

    def error(rate: float) -> float:
        return float(np.quantile(np.abs(_undo(two, rate) / _undo(one, rate) - 2), 0.4))

    best = min(_COMMON_RATES, key=error)
    if error(best) < 1e-4:
        return best
    low, high = np.full(len(one), 1e-3), np.full(len(one), 8.0)
    for _ in range(40):  # the ratio grows with the rate, so bisect
        middle = (low + high) / 2
        above = _undo(two, middle) > 2 * _undo(one, middle)
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    free = float(np.median(low))
    if len(one) >= 5 and free > 0.01 and error(free) < min(1e-3, error(best) / 10):
        return free
    return best if error(best) < 0.02 else None  # rounded values


def _rounding(values: np.ndarray) -> float:
    """The step to which the values were rounded, or 0."""
    steps = (10.0**-digits for digits in range(1, 6))
    return next((step for step in steps if np.allclose(values, np.rint(values / step) * step, rtol=2e-7, atol=0)), 0.0)


def _totals(cells: list[np.ndarray], rate: float) -> np.ndarray:
    return np.array([_undo(cell, rate).sum() for cell in cells])


def _spread(cells: list[np.ndarray], rate: float) -> float:
    return float(np.subtract(*np.quantile(np.log(_totals(cells, rate)), [0.9, 0.1])))


def _rate_from_totals(cells: list[np.ndarray]) -> float | None:
    """TPM has no steps, but every cell has the same total, usually a power of ten."""
    cells = cells[:: max(1, len(cells) // 32)]
    for rate in _COMMON_RATES:
        powers = np.log10(_totals(cells, rate))
        if np.abs(powers - np.rint(powers[0])).max() < 1e-3:
            return rate
    if len(cells) < 5 or _spread(cells, 1.0) == 0:  # too few distinct cells to compare
        return None
    best = min(_COMMON_RATES, key=lambda rate: _spread(cells, rate))
    if _spread(cells, best) < 1e-3:
        return best
    if max(map(np.max, cells)) > 4 * LARGEST_LOG:
        return None
    rates = np.geomspace(0.15, 5, 15)
    for _ in range(6):
        nearest = int(np.argmin([_spread(cells, rate) for rate in rates]))
        rates = np.linspace(rates[max(nearest - 1, 0)], rates[min(nearest + 1, len(rates) - 1)], 9)
    return float(rates[4]) if _spread(cells, rates[4]) < 1e-3 else None


def _plausible_rate(cells: list[np.ndarray]) -> float:
    """With neither steps nor equal totals: small values are logs, natural unless another base fits clearly better."""
    if not 1 < max(map(np.max, cells)) <= LARGEST_LOG:
        return 0.0
    totals = {rate: np.quantile(_totals(cells, rate), [0.1, 0.9]) for rate in _COMMON_RATES[1:]}
    possible = [rate for rate, (_, high) in totals.items() if high <= LARGEST_TOTAL]
    like_tpm = [rate for rate, (low, high) in totals.items() if low > 3e5 and high < 1.01e6]
    return min(like_tpm or possible, key=lambda rate: _spread(cells, rate) * (1 if rate == 1 else 2), default=log(2))


def _has_unit_variance(sample: sparse.csr_array) -> bool:
    """Scaling without centring leaves no negative value, but rare and common genes then vary alike."""
    n_cells, n_genes = sample.shape
    detected, mean, square = (
        np.bincount(sample.indices, sample.data.astype(np.float64) ** power, n_genes) / n_cells for power in range(3)
    )
    variance = square - mean**2
    groups = variance[(detected > 0.03) & (detected < 0.1)], variance[detected > 0.3]
    return all(len(group) >= 10 and 0.7 < np.median(group) < 1.4 for group in groups)
