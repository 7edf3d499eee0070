"""Cell states: each program's score in every cell, and where it stands out among the cells of one lineage."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from census_sc._core.numeric import parallel, sampling
from census_sc._core.numeric.rows import group_sums, log1p, per_10k
from census_sc._core.programs import ProgramScorer, StateTest
from census_sc._data import ontology
from census_sc._data.genes import Genes
from census_sc._data.keys import MALIGNANT_CELL
from census_sc._data.matrix.expression import Expression
from census_sc._data.matrix.workers import CELLS_PER_TASK, Workers
from census_sc._data.ontology import MALIGNANT_TERM, UNKNOWN
from census_sc._data.results.annotation import Annotation
from census_sc._data.results.categories import categorical, only
from census_sc.models._programs import Program, current_symbols

from .label_tree import label_tree

NONE, AND = "none", " + "
SAMPLED_CELLS = 8000
LEAST_CELLS = 15  # of a lineage, to know its resting level
LEAST_GENES, LEAST_SHARE = 5, 0.2  # of a program's genes, that the data must have
# The cells that are compared with each other. The first match wins, and other cells go by their broad compartment.
LINEAGES = {
    MALIGNANT_CELL: {MALIGNANT_TERM},
    "regulatory T cell": {"CL:0000815"},  # they have the genes of exhaustion without being exhausted
    "T cell": {"CL:0000084"},
    "innate lymphocyte": {"CL:0001065"},
    "antibody-secreting cell": {"CL:0000946"},
    "B cell": {"CL:0000945"},
    "macrophage": {"CL:0000235"},
    "monocyte": {"CL:0000576"},
    "dendritic cell": {"CL:0000451"},
    "fibroblast": {"CL:0000057", "CL:0000186"},
}

_ScorerAndTests = tuple[ProgramScorer, dict[int, StateTest]]


class States(NamedTuple):
    """Cells by programs: the `scores`, NaN where there is none, and whether the program is `named`."""

    scores: NDArray[np.float32]
    named: NDArray[np.bool_]
    tested: NDArray[np.bool_]
    """For each cell, whether any program could have been named."""

    def names(self, programs: Sequence[str]) -> pd.Categorical:
        """Each cell's programs as one text, the commonest first."""
        packed = np.packbits(self.named, axis=1)
        _, first, codes, sizes = np.unique(
            packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True, return_counts=True
        )
        order = np.argsort(-sizes, kind="stable")
        names = [AND.join(compress(programs, row)) or NONE for row in self.named[first[order]]]
        return only(pd.Categorical.from_codes(np.argsort(order)[codes], pd.Index(names)), self.tested)


def lineages_of(annotation: Annotation) -> pd.Categorical:
    """The cells that each cell is compared with. A label without an ontology id stands alone."""

    def lineage(name: str, term: str) -> str:
        above, broad = ontology.ancestors(term), ontology.lineage(term)
        rest = name if broad in (UNKNOWN, "other", "immune") else broad
        return next((lineage for lineage, roots in LINEAGES.items() if roots & above), rest)

    tree = label_tree(annotation)
    names = [*map(lineage, tree.hierarchy.names, tree.terms), MALIGNANT_CELL]
    nodes = np.where(annotation.malignant, len(names) - 1, tree.nodes)
    return only(categorical(nodes, names), (nodes >= 0) & annotation.cells_without_host)


def find_members(programs: Sequence[Program], genes: Genes) -> NDArray[np.bool_]:
    """The columns of the matrix by programs. A program that has too few of its genes there gets none."""
    given = list(dict.fromkeys(gene for program in programs for gene in program.genes))
    current, species = current_symbols(given)
    codes, symbols = pd.factorize(pd.Index(current))
    place, of_column = dict(zip(given, codes, strict=True)), genes.match(symbols.tolist(), species)
    members = np.zeros((len(of_column), len(programs)), bool)
    for column, program in zip(members.T, programs, strict=True):
        wanted = np.unique([place[gene] for gene in program.genes])
        if np.isin(wanted, of_column).sum() >= max(min(LEAST_GENES, len(wanted)), LEAST_SHARE * len(wanted)):
            column[:] = np.isin(of_column, wanted)
    return members


@dataclass(frozen=True, eq=False)
class Search:
    """Which programs to look for in which cells."""

    expression: Expression
    members: NDArray[np.bool_]
    """The columns of the matrix by programs."""
    allowed: NDArray[np.bool_]
    """Lineages by programs: whether the state may be named there."""
    n_jobs: int | None


def find_states(search: Search, lineages: NDArray[np.integer], rng: np.random.Generator) -> States:
    """Learn the controls from a sample, then stream the cells. Those of lineage -1 are left out."""
    rows, shape = np.flatnonzero(lineages >= 0), (len(lineages), search.members.shape[1])
    found = States(np.full(shape, np.nan, np.float32), np.zeros(shape, bool), np.zeros(len(lineages), bool))
    sizes, workers = np.bincount(lineages[rows]), Workers(search.expression.client, search)
    quotas = np.maximum(sampling.even_shares(sizes, SAMPLED_CELLS), LEAST_CELLS)
    sample = rows[sampling.draw(lineages[rows], np.zeros_like(rows), quotas, rng)]
    fitted = workers.submit(_fit, search, sample, lineages[sample], sizes)
    parts = [rows[part] for part in parallel.blocks(len(rows), CELLS_PER_TASK)]
    results = workers.results(workers.submit(_measure, search, fitted, part, lineages[part]) for part in parts)
    for part, result in zip(parts, results, strict=True):
        for whole, values in zip(found, result, strict=True):
            whole[part] = values
    found.scores[:, ~search.members.any(axis=0)] = np.nan
    return found


def _fit(search: Search, rows: NDArray, lineages: NDArray, sizes: NDArray) -> _ScorerAndTests:
    """The scorer, and a test for each lineage. Small lineages are oversampled, so genes' means follow the `sizes`."""
    cells = log1p(per_10k(search.expression.read(rows)))
    sampled = np.bincount(lineages, minlength=len(sizes)).clip(min=1)
    means = (sizes / sampled / sizes.sum()) @ group_sums(cells, lineages, len(sizes))
    tests = {
        lineage: StateTest.fit(search.members[:, search.allowed[lineage]], cells[lineages == lineage])
        for lineage in np.flatnonzero(sizes >= LEAST_CELLS).tolist()
        if search.allowed[lineage].any()
    }
    return ProgramScorer.fit(search.members, means), tests


def _measure(search: Search, fitted: _ScorerAndTests, rows: NDArray, lineages: NDArray) -> States:
    scorer, tests = fitted

    def of_chunk(chunk: csr_array, positions: slice) -> States:
        cells, own = log1p(per_10k(chunk)), lineages[positions]
        named = np.zeros((len(own), search.members.shape[1]), bool)
        for lineage in tests.keys() & set(own.tolist()):
            named[np.ix_(own == lineage, search.allowed[lineage])] = tests[lineage].stands_out(cells[own == lineage])
        return States(scorer.scores(cells), named, np.isin(own, list(tests)))

    parts = [part for _, part in search.expression.map(of_chunk, rows=rows, n_jobs=search.n_jobs)]
    return States._make(map(np.concatenate, zip(*parts, strict=True)))
