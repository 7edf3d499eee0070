"""One sample's groups of cells and their departure from normal expression, from a bounded subsample."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from census_sc._core.classifier.features import gather
from census_sc._core.copy_number.baseline import Baseline, Residuals, pooler, residuals
from census_sc._core.copy_number.dosage import Aneuploidy, aneuploidy
from census_sc._core.copy_number.groups import CELLS_PER_AXIS, COMPONENTS, GROUPED_FROM, Placed, find_groups
from census_sc._core.copy_number.karyotypes import Strays, find_splits, set_apart, stretch_of
from census_sc._core.malignancy.kinds import LIGHT_CHAINS
from census_sc._core.malignancy.lone import lone_cells
from census_sc._core.malignancy.model import FittedGroups
from census_sc._core.malignancy.signs import LEAST_GENES
from census_sc._core.numeric.rows import stacked
from census_sc._data.adapter import Handle
from census_sc._data.matrix import coverage
from census_sc._data.matrix.expression import Expression
from census_sc._steps.specimen import Specimen
from census_sc.models._cancer import load_cancer_model

SURVEYED_CELLS = 10_000
PLACED_FROM = 20  # genes; of the tumour cells that show fewer, over a tenth can land in a group of normal cells


@dataclass(frozen=True, eq=False)
class BaselineReader:
    """Expression over the genes of the baseline."""

    expression: Expression
    column_gene: np.ndarray

    @property
    def baseline(self) -> Baseline:
        """Of all the genes that the cells are read over."""
        return load_cancer_model().gauges.baseline

    @cached_property
    def usable(self) -> np.ndarray:
        """The genes that single cells are compared by. Light chains would make normal B cells look like clones."""
        return ~np.isin(self.baseline.genes, [*LIGHT_CHAINS, "IGLL5"])

    @cached_property
    def counted_as(self) -> np.ndarray:
        """For grouping, the light chains are one gene. Without it, plasma cells with ambient RNA join the tumour."""
        return np.where(self.usable, np.arange(len(self.usable)), self.usable.argmin())

    @cached_property
    def stretch(self) -> np.ndarray:
        """The stretch of the genome that each gene lies in."""
        return stretch_of(self.baseline, self.usable)

    def narrow(self, chunk: csr_array) -> csr_array:
        """A chunk's cells by the baseline's genes."""
        return gather(chunk, self.column_gene, len(self.baseline.genes))

    def read(self, rows: np.ndarray, n_jobs: int | None) -> csr_array:
        """The cells at `rows` by the baseline's genes."""
        parts = self.expression.map(lambda chunk, _: self.narrow(chunk), rows=rows, n_jobs=n_jobs)
        return stacked([part for _, part in parts])


def open_reader(handle: Handle, expression: Expression) -> BaselineReader:
    """Match the genes, and refuse data with too few."""
    wanted = load_cancer_model().gauges.baseline.genes
    column_gene = expression.genes.match(wanted, "human")
    needed = coverage.Wanted(len(wanted), "human", LEAST_GENES)
    if problem := coverage.too_few_genes(expression.genes, handle.adata.obs_names, column_gene, needed):
        raise ValueError(problem)
    # A merge that adds a column of zeros under a gene's own name hides its alias, and would change the groups.
    return BaselineReader(expression, np.where(expression.genes.by_alias, np.int32(-1), column_gene))


@dataclass(frozen=True, eq=False)
class GroupedCells:
    """The sample at `rows`. `counts` and `placed` describe the cells at its `surveyed` positions."""

    reader: BaselineReader
    rows: np.ndarray
    surveyed: np.ndarray
    counts: csr_array
    placed: Placed
    place: Callable[[csr_array], Placed]
    """Gives the places of cells that were not surveyed."""
    fit: FittedGroups

    @property
    def groups(self) -> np.ndarray:
        """Of the surveyed cells."""
        return self.placed.groups

    @property
    def measured(self) -> np.ndarray:
        """Which of the reader's genes any surveyed cell shows."""
        return self.fit.measured

    @property
    def baseline(self) -> Baseline:
        """Of the `measured` genes."""
        return self.fit.baseline

    @property
    def residuals(self) -> Residuals:
        """Groups by the `measured` genes."""
        return self.fit.residuals

    @property
    def blocks(self) -> Residuals:
        """Groups by blocks of the genome: the copy numbers that the call judges."""
        return self.fit.signal.blocks

    @property
    def reference(self) -> np.ndarray:
        """Which groups show what the platform does to normal cells."""
        return self.fit.comparison.reference

    def unplaced(self, counts: csr_array, groups: np.ndarray) -> np.ndarray:
        """Which cells show too few genes to tell their group. Red blood cells need no others than haemoglobin."""
        return (np.diff(counts.indptr) < PLACED_FROM) & ~self.fit.is_red[groups]

    def all_scores(
        self, scores: np.ndarray, blindness: np.ndarray, n_jobs: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's group, and the groups' `scores` averaged by its chances of belonging to each.

        Where a group's `blindness` is great, doubt about who belongs to it is no evidence that they are normal. A cell
        that lacks its group's gains and losses may be normal or of another tumour, and gets even odds at most.
        An `unplaced` one could belong to the group that scores highest.
        """
        strays = Strays.of(self.counts, self.groups, self.reader.stretch, self.fit.signal, scores > 0.5)
        least = (blindness * scores.clip(max=0.5)).astype(scores.dtype)

        def of_cells(counts: csr_array, placed: Placed) -> tuple[np.ndarray, np.ndarray]:
            means = (placed.chances @ scores).clip(least[placed.groups], 1)
            np.maximum(means, min(scores.max(), 0.5), out=means, where=self.unplaced(counts, placed.groups))
            np.minimum.at(means, strays.among(counts, placed.groups), 0.5)
            return placed.groups.copy(), means

        def of_chunk(chunk: csr_array, _: slice) -> tuple[np.ndarray, np.ndarray]:
            return of_cells(counts := self.reader.narrow(chunk), self.place(counts))

        if len(self.surveyed) == len(self.rows):
            return of_cells(self.counts, self.placed)
        chunks = self.reader.expression.map(of_chunk, rows=self.rows, n_jobs=n_jobs, description="copy number")
        groups, means = zip(*(part for _, part in chunks), strict=True)
        return np.concatenate(groups), np.concatenate(means)


def survey(depths: np.ndarray) -> np.ndarray:
    """The positions of at most `SURVEYED_CELLS`. Their depths draw the lots, so that their order has no say."""
    if len(depths) <= SURVEYED_CELLS:
        return np.arange(len(depths))
    lots = np.random.default_rng(0).random(len(depths))
    kind = np.unique(depths, return_inverse=True)[1]
    if np.bincount(kind).max() <= SURVEYED_CELLS / 2:  # not so if all cells were thinned to one depth
        lots = lots[kind]
    return np.flatnonzero(lots < np.partition(lots, SURVEYED_CELLS)[SURVEYED_CELLS])


def group_specimen(reader: BaselineReader, specimen: Specimen, n_jobs: int | None) -> GroupedCells:
    """Group the cells, and find the groups' lineages and reference. No annotation or seed has a say."""
    gauges, rows, surveyed = load_cancer_model().gauges, specimen.rows, survey(specimen.depths)
    counts = reader.read(rows[surveyed], n_jobs)
    pool = pooler(counts)

    def fitted(groups: np.ndarray) -> FittedGroups:
        return gauges.fit(pool(groups), np.bincount(groups))

    def signal_of(labels: np.ndarray) -> Aneuploidy:
        pooled = pool(labels)[np.unique(labels[labels >= 0])].compress(fit.measured, axis=1)
        return aneuploidy(fit.baseline, residuals(fit.baseline, pooled))

    if len(rows) < GROUPED_FROM:
        alone = Placed(np.arange(len(rows)), np.eye(len(rows), dtype=np.float32))
        return GroupedCells(reader, rows, surveyed, counts, alone, lambda _: alone, fitted(alone.groups))
    # A small sample has too few cells for all the axes, or to tell a cluster's kind. Its odd cells are sought below.
    is_small = len(rows) < CELLS_PER_AXIS * COMPONENTS
    grouping, placed = find_groups(
        counts, reader.counted_as, None if is_small else lambda of: gauges.rough_kinds(pool(of))
    )
    fit = fitted(placed.groups)
    splits = find_splits(counts, placed.groups, reader.stretch, fit.comparison.uncorrected)
    if (tried := np.isfinite(splits.threshold[placed.groups])).any():
        splits = splits.confirmed(signal_of(np.where(tried, splits.apply(counts, placed).groups, -1)))
    parts = splits.apply(counts, placed)
    if len(surveyed) == len(rows) and is_small:
        finer = np.unique(parts.groups * len(rows) + grouping.finer(counts), return_inverse=True)[1]
        parts = set_apart(parts, finer, signal_of(finer))
    fit = fit if parts is placed else fitted(parts.groups)
    if len(surveyed) == len(rows) and len(lone := lone_cells(gauges, fit, counts, parts.groups, reader.stretch)):
        parts = parts.regrouped(lone, lone)
        fit = fitted(parts.groups)
    return GroupedCells(reader, rows, surveyed, counts, parts, lambda own: splits.apply(own, grouping.place(own)), fit)
