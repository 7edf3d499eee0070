"""The malignant cells of all the specimens. Their clones are numbered in one run, so that a step does all at once."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from census_sc._core.malignancy.calls import Call
from census_sc._data.keys import NORMAL_PARENT
from census_sc._steps.cancer.verdict import Verdict
from census_sc._steps.copy_number.clones import Clonal
from census_sc._steps.specimen import Specimen

ALL = "all"  # the name of the only sample


class Pooled(NamedTuple):
    """For each clone, sums over some of its cells."""

    expression: NDArray[np.float32]
    """Of the genes that show the cancer type."""
    n_detected: NDArray[np.float64]
    """How many of those genes each cell shows."""


class Sample(NamedTuple):
    """What was found in one specimen."""

    name: str
    specimen: Specimen
    verdict: Verdict | None
    """`None` if no cell has a type."""
    clonal: Clonal | None
    """Only the built-in caller measures copy number. With any other, the malignant cells count as one clone."""
    pooled: Pooled | None
    """`None` if no cell is malignant."""

    @property
    def n_clones(self) -> int:
        """0 if no cell is malignant."""
        return len(self.pooled.n_detected) if self.pooled else 0

    def node_name(self, node: int) -> str:
        """The name of a clone, or of an ancestor in its tree. No other sample has the same."""
        own = f"clone {node + 1}" if node < self.n_clones else f"ancestor {node + 1 - self.n_clones}"
        return NORMAL_PARENT if node < 0 else own if self.name == ALL else f"{self.name} {own}"


@dataclass(frozen=True, eq=False)
class Tumours:
    """The `samples` that have malignant cells, the sorted `rows` of those cells, and the `clone` of each."""

    samples: list[Sample]
    rows: NDArray[np.intp]
    clone: NDArray[np.intp]

    @staticmethod
    def among(samples: list[Sample], calls: NDArray[np.int8]) -> "Tumours":
        """Gather the cells whose call is malignant."""
        is_malignant, clone, n_clones = calls == Call.MALIGNANT, np.zeros(len(calls), np.intp), 0
        samples = [found for found in samples if found.pooled]
        for found in samples:
            rows = found.specimen.rows[is_malignant[found.specimen.rows]]
            clone[rows] = n_clones + (found.clonal.clone if found.clonal else 0)
            n_clones += found.n_clones
        return Tumours(samples, np.flatnonzero(is_malignant), clone[is_malignant])

    @cached_property
    def clonals(self) -> list[Clonal]:
        """One for each tumour, or none at all."""
        return [found.clonal for found in self.samples if found.clonal]

    @cached_property
    def of_clone(self) -> NDArray[np.intp]:
        """The tumour of each clone."""
        return np.repeat(np.arange(len(self.samples)), np.array([found.n_clones for found in self.samples], np.intp))

    @cached_property
    def spans(self) -> list[slice]:
        """The clones of each tumour."""
        return [slice(*pair) for pair in pairwise(self.of_clone.searchsorted(range(len(self.samples) + 1)).tolist())]

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        """The number of cells in each clone."""
        return np.bincount(self.clone)

    def per_cell(self, sums: NDArray) -> NDArray[np.float64]:
        """From a row of sums over the cells of each clone, the mean over those of each tumour."""
        starts = np.array([span.start for span in self.spans], np.intp)
        return np.add.reduceat(sums, starts) / np.add.reduceat(self.sizes, starts)[:, None]
