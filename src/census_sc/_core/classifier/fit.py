"""What every trainer offers, and the steps that they share. `fit_default.py` and `fit_paper.py` hold the two."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from census_sc._core.numeric import parallel, sampling

from . import augment
from .boosting import boost, training_auc, with_users
from .features import gather
from .hierarchy import Hierarchy
from .markers import Markers, Ranking, find_markers
from .prior import Prior
from .recipe import Recipe
from .scoring import Classifier
from .trees import Trees

GivenMarkers = Mapping[int, Mapping[int, int]]
"""For some of the splits: each marker's column, and the child (0, 1, ...) that it marks."""


@dataclass(frozen=True, eq=False)
class Labelled:
    """Cells to learn from: positive linear values, and for each cell its type, batch and donor as codes from 0."""

    cells: csr_array
    types: NDArray[np.intp]
    batches: NDArray[np.intp]
    donors: NDArray[np.intp]

    def __getitem__(self, rows: NDArray[np.intp]) -> Self:
        return type(self)(self.cells[rows], self.types[rows], self.batches[rows], self.donors[rows])


class Task(NamedTuple):
    """What to learn. Each of the hierarchy's types needs at least one cell."""

    data: Labelled
    hierarchy: Hierarchy
    given: GivenMarkers
    prior: Prior | None = None

    def on_best(self, places: NDArray[np.floating], n_genes: int) -> tuple["Task", NDArray[np.int32]]:
        """The task on up to `n_genes` columns, and each old column's new number or -1.

        `places` rank the columns from the best, and are infinite for those of no use.
        """
        columns = np.sort(np.argsort(places, kind="stable")[: min(n_genes, np.isfinite(places).sum())])
        column_gene = np.full(len(places), -1, np.int32)
        column_gene[columns] = np.arange(len(columns))
        data = replace(self.data, cells=gather(self.data.cells, column_gene, len(columns)))
        return self._replace(data=data), column_gene


class Fitted(NamedTuple):
    """A trained classifier."""

    classifier: Classifier
    column_gene: NDArray[np.int32]
    """For each column of the training cells, the classifier's gene or -1."""
    auc: Mapping[int, float]
    """For each split with trees, their area under the ROC curve on their own training rows."""
    f1: NDArray[np.float64]
    """For each type, on held-out cells; NaN if it was not measured."""


@dataclass(frozen=True, eq=False)
class Trainer(ABC):
    """A way to train, with its parameters."""

    recipe: Recipe
    rng: np.random.Generator
    n_jobs: int | None
    progress: bool = True

    ranking: ClassVar[Ranking]
    names_groups: ClassVar[bool]
    """Whether the nodes of a tree that was found from the data are named after the ontology."""

    @abstractmethod
    def values(self, cells: csr_array) -> csr_array:
        """The cells as the other methods want them."""

    @abstractmethod
    def ward_tree(self, data: Labelled, labels: Sequence[str]) -> Hierarchy:
        """Ward's tree of the types."""

    @abstractmethod
    def fit(self, task: Task) -> Fitted:
        """Train a classifier."""

    @abstractmethod
    def _objective(self, sides: NDArray[np.intp], types: NDArray[np.intp]) -> tuple[dict[str, Any], NDArray, NDArray]:
        """For one node's rows: XGBoost's parameters, the target, and the classes that are to weigh the same."""

    def markers(self, data: Labelled, hierarchy: Hierarchy) -> Mapping[int, Markers]:
        """The markers of each decision."""
        found = find_markers(data.cells, data.types, hierarchy, self.recipe, self.ranking)
        return dict(zip(hierarchy.splits.tolist(), self._at_splits(found, hierarchy, "markers"), strict=True))

    def _at_splits(self, work: Callable[[int], Any], hierarchy: Hierarchy, name: str) -> list[Any]:
        description = name if self.progress else None
        return list(parallel.run(work, hierarchy.splits.tolist(), n_jobs=self.n_jobs, description=description))

    def _narrowed(self, task: Task, n_genes: int) -> tuple[Task, NDArray[np.int32]]:
        """The task on the model's genes alone, with every split's markers, and each column's gene or -1.

        The genes are the markers, and then the next best up to `n_genes` in all.
        """
        (data, hierarchy, given, _), chosen = task, dict(task.given)
        merit = np.full(data.cells.shape[1], np.inf)
        if len(given) < len(hierarchy.splits):
            for node, markers in self.markers(data, hierarchy).items():
                if node not in given:
                    best = markers.best(self.recipe.markers_per_side)
                    chosen[node] = dict(zip(best.gene, best.child - hierarchy.first_child[node], strict=True))
                    np.minimum.at(merit, markers.gene, markers.place)
        needed = np.unique([column for markers in chosen.values() for column in markers])
        merit[needed] = -1
        task, column_gene = task.on_best(merit, max(len(needed), n_genes))
        by_gene = {node: {int(column_gene[c]): side for c, side in own.items()} for node, own in chosen.items()}
        return task._replace(given=by_gene), column_gene

    def _with_copies(self, data: Labelled, sources: NDArray[np.intp]) -> Labelled:
        """The cells, followed by degraded copies of those at `sources`."""
        recipe = self.recipe
        copies = [augment.thinned(data.cells, sources, recipe.ambient, self.rng) for _ in range(recipe.thinned_copies)]
        if recipe.sparsity:
            copies.append(augment.sparsified(data.cells[sources], recipe.sparsity, self.rng))
        rows = np.concatenate([np.arange(len(data.types)), *[sources] * len(copies)])
        cells = vstack([data.cells, *copies], format="csr")
        return Labelled(cells, data.types[rows], data.batches[rows], data.donors[rows])

    def _grow(
        self, task: Task, features: Callable[[NDArray[np.intp], NDArray[np.int32]], NDArray[np.float32]]
    ) -> tuple[dict[int, Trees], dict[int, float]]:
        """Each split's trees and their AUC. `features` gives the table of some rows and markers."""
        (data, hierarchy, markers, _), recipe = task, self.recipe
        seeds, sizes = self.rng.integers(2**31, size=len(hierarchy)), np.bincount(data.types)

        def grow_node(node: int) -> tuple[Trees, float]:
            quotas = np.zeros(len(sizes), np.intp)
            for below in hierarchy.below[hierarchy.children(node)]:
                quotas[below] = sampling.even_shares(sizes[below], recipe.max_rows_per_side or len(data.types))
            rows = sampling.draw(data.types, data.batches, quotas, np.random.default_rng(seeds[node]))
            table = features(rows, np.array(list(markers[node]), np.int32))
            sides = hierarchy.sides(node)[data.types[rows]]
            own, target, classes = self._objective(sides, data.types[rows])
            parameters = with_users(own | {"seed": int(seeds[node])}, recipe.xgboost)
            weights = sampling.balanced_weights(classes, data.batches[rows])
            grown = boost(table, target, weights, parameters, recipe.rounds)
            trees = Trees.from_xgboost(grown, list(markers[node]), list(markers[node].values()))
            return trees, training_auc(trees, table, sides)

        grown = dict(zip(hierarchy.splits.tolist(), self._at_splits(grow_node, hierarchy, "trees"), strict=True))
        return {node: trees for node, (trees, _) in grown.items()}, {node: auc for node, (_, auc) in grown.items()}
