"""Training the default classifier, and the cross-validation that calibrates it and measures each type's F1."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from census_sc._core.numeric import parallel, sampling
from census_sc._core.numeric.product import multiply, padded
from census_sc._core.numeric.rows import by_blocks, group_sums, per_10k, stored_columns, with_values

from .augment import as_counts
from .default import DefaultClassifier
from .features import cell_levels, cell_ranks, marker_columns
from .fit import Fitted, Labelled, Task, Trainer
from .hierarchy import Hierarchy, ward_of_sums
from .linear import Linear, describe_types, gene_scales
from .markers import Ranking
from .novelty import Resemblance, Typical
from .prior import Suggestion, best_use
from .regression import Examples, fit_linear
from .routing import softmax
from .trees import Trees

XGBOOST = {"max_depth": 3, "eta": 0.25, "colsample_bytree": 0.3, "max_bin": 16, "min_child_weight": 1}
FEW_CELLS = 60  # types with fewer cells get more copies, up to `MOST_REPEATS` times as many
MOST_REPEATS = 6
COPY_WEIGHT = 1 / 3  # against 1 for a real cell
FITS = 3  # this many fits are averaged, so that the luck of one set of copies matters little
OWN_GENES = 0.3  # at least this share of the genes are the best markers in the user's cells
SIZE_PRIOR, SMALL = 0.4, 100  # a type's prior is its number of cells, plus `SMALL`, to this power
TEMPERATURES = np.geomspace(0.5, 4, 31).astype(np.float32)
# With few or no held-out errors, the best temperature would be 0. A penalty on its squared logarithm, with this weight,
# keeps it near 1.
TEMPERATURE_PRIOR = 10
MOST_VALUES_SIDE_BY_SIDE = 40_000_000  # a fit takes about 40 bytes for each, so larger ones run one by one

_Uncalibrated = tuple[DefaultClassifier, NDArray[np.int32], dict[int, float]]
"""The first three fields of `Fitted`."""


def _temperature(logits: NDArray[np.float32], types: NDArray[np.intp]) -> float:
    losses = [-np.log(softmax(logits / value)[np.arange(len(types)), types]).sum() for value in TEMPERATURES]
    return float(TEMPERATURES[np.argmin(losses + TEMPERATURE_PRIOR * np.log(TEMPERATURES) ** 2)])


def _f1(types: NDArray[np.intp], called: NDArray[np.intp], n_types: int) -> NDArray[np.float64]:
    hits, true, claimed = (np.bincount(x, minlength=n_types) for x in (types[types == called], types, called))
    return np.where(true > 0, 2 * hits / np.maximum(true + claimed, 1), np.nan)


def _places(task: Task, min_detected: float) -> NDArray[np.float64]:
    """Each gene's best place among the markers of any node against its siblings, by their mean and variance."""
    (data, tree), sizes = task[:2], np.bincount(task.data.types)
    levels = cell_levels(data.cells)
    detected = group_sums(with_values(levels, np.ones_like(levels.data)), data.types, len(sizes))
    genes = np.flatnonzero((detected >= min_detected * sizes[:, None]).any(axis=0) & detected.any(axis=0))
    squared = with_values(levels, levels.data**2)
    sums, squares = (tree.below @ group_sums(x, data.types, len(sizes))[:, genes] for x in (levels, squared))
    n, places = (tree.below @ sizes)[:, None], np.full(levels.shape[1], np.inf)
    for node in tree.splits:
        spread = np.sqrt((squares[node] / n[node] - (sums[node] / n[node]) ** 2).clip(min=1e-12))
        for child in tree.children(node):
            lead = sums[child] / n[child] - (sums[node] - sums[child]) / (n[node] - n[child])
            higher = np.flatnonzero(lead >= 0)
            ranked = genes[higher[np.argsort(-(lead[higher] ** 1.5) / spread[higher])]]
            places[ranked] = np.minimum(places[ranked], np.arange(len(ranked)))
    return places


def _with_suggested(places: NDArray, suggestion: Suggestion, cells: csr_array) -> NDArray[np.float64]:
    """Places in a list that takes turns between the cells' own markers and the suggested ones."""
    lead = suggestion.weights.max(axis=1) * stored_columns(cells)
    own, suggested = (np.argsort(np.argsort(order, kind="stable")) for order in (places, -lead))
    own = np.where(np.isfinite(places), own / OWN_GENES, np.inf)
    return np.minimum(own, np.where(lead > 0, suggested / (1 - OWN_GENES), np.inf))


class DefaultTrainer(Trainer):
    """Linear evidence, and trees if the recipe gives them a weight, on the cells and degraded copies of them."""

    ranking, names_groups = Ranking.EFFECT, True

    def values(self, cells: csr_array) -> csr_array:
        """Counts, which can be thinned."""
        return by_blocks(cells, lambda block: as_counts(block).data)

    def ward_tree(self, data: Labelled, labels: Sequence[str]) -> Hierarchy:
        """Each cell has the same weight, so the tree is the same for counts and for normalised values."""
        return ward_of_sums(group_sums(per_10k(data.cells), data.types, len(labels)), labels)

    def _objective(self, sides: NDArray[np.intp], types: NDArray[np.intp]) -> tuple[dict[str, Any], NDArray, NDArray]:
        several = {"objective": "multi:softprob", "num_class": int(sides.max()) + 1}
        return XGBOOST | (several if sides.max() > 1 else {"objective": "binary:logistic"}), sides, types

    def _augmented(self, data: Labelled) -> Labelled:
        repeats = np.clip(FEW_CELLS // np.bincount(data.types)[data.types], 1, MOST_REPEATS)
        return self._with_copies(data, np.arange(len(repeats)).repeat(repeats))

    def _fit_once(self, real: Labelled, scales: NDArray, suggestion: Suggestion | None) -> tuple[NDArray, NDArray]:
        """Weights and intercepts from the cells and fresh copies of them."""
        data = self._augmented(real)
        weights = sampling.balanced_weights(data.types, data.batches)
        weights[len(real.types) :] *= COPY_WEIGHT
        examples = Examples(cell_levels(data.cells), data.types, weights / np.bincount(data.types, weights)[data.types])
        if not suggestion:
            return fit_linear(examples, self.recipe.penalty, scales, self.rng)
        logits = multiply(examples.levels, padded(suggestion.weights))[:, : suggestion.weights.shape[1]]
        factor, start = best_use(logits, data.types)
        examples = examples._replace(offsets=factor * logits + start)
        slopes, intercept = fit_linear(examples, self.recipe.penalty, scales * suggestion.reliance, self.rng)
        return factor * suggestion.weights + slopes, start + intercept

    def _linear(self, data: Labelled, suggestion: Suggestion | None, n_fits: int) -> Linear:
        recipe, described = self.recipe, describe_types(cell_levels(data.cells), data.types)
        scales = gene_scales(*described, specific=recipe.favour_specific, abundant=recipe.distrust_abundant)
        weights, intercepts = zip(*(self._fit_once(data, scales, suggestion) for _ in range(n_fits)), strict=True)
        priors = SIZE_PRIOR * np.log(np.bincount(data.types) + SMALL, dtype=np.float32)
        return Linear(np.mean(weights, axis=0), np.mean(intercepts, axis=0) + priors, *described)

    def _uncalibrated(self, task: Task, n_fits: int) -> _Uncalibrated:
        recipe, suggestion = self.recipe, task.prior and task.prior.suggestion(task.data.cells, task.data.types)
        if recipe.tree_weight or task.given:
            task, column_gene = self._narrowed(task, recipe.n_genes)
        else:
            places = _places(task, recipe.min_detected)
            places = _with_suggested(places, suggestion, task.data.cells) if suggestion else places
            task, column_gene = task.on_best(places, recipe.n_genes)
        linear = self._linear(task.data, suggestion and suggestion.of(column_gene >= 0), n_fits)
        trees, auc = self._trees(task._replace(data=self._augmented(task.data))) if recipe.tree_weight else ({}, {})
        classifier = DefaultClassifier(task.hierarchy, len(linear.noise), trees, linear, recipe.tree_weight)
        return classifier, column_gene, auc

    def _trees(self, task: Task) -> tuple[dict[int, Trees], dict[int, float]]:
        ranks = cell_ranks(task.data.cells)
        return self._grow(task, lambda rows, genes: np.ascontiguousarray(marker_columns(ranks, rows, genes)[:, :-1]))

    def fit(self, task: Task) -> Fitted:
        """A classifier with its temperature and novelty scale."""
        data, n_types = task.data, len(task.hierarchy.leaves)
        folds = np.full(len(data.types), -1)
        if self.recipe.folds:
            assigned = sampling.assign_folds(data.types, data.donors, self.recipe.folds, self.rng)
            folds = np.where(np.bincount(data.types)[data.types] > 1, assigned, -1)  # a type's only cell always stays
        held_out = [np.flatnonzero(folds == fold) for fold in np.unique(folds[folds >= 0])]
        # The folds run beside the main fit, which keeps the cores busy through the serial steps of each.
        threads, rngs = parallel.thread_count(self.n_jobs), self.rng.spawn(1 + len(held_out))
        at_once = min(threads, 2) if held_out and data.cells.nnz <= MOST_VALUES_SIDE_BY_SIDE else 1

        def fit_one(index: int) -> _Uncalibrated:
            cells = data[np.delete(np.arange(len(folds)), held_out[index - 1])] if index else data
            trainer = replace(self, rng=rngs[index], n_jobs=threads // at_once, progress=not index)
            return trainer._uncalibrated(task._replace(data=cells), 1 if index else FITS)

        (classifier, column_gene, auc), *others = parallel.run(fit_one, range(len(rngs)), n_jobs=at_once)
        if not held_out:
            typical = Typical.of(classifier.scorer(column_gene).read(data.cells)[1], n_types)
            return Fitted(replace(classifier, typical=typical), column_gene, auc, np.full(n_types, np.nan))
        truth, parts = data.types[np.concatenate(held_out)], zip(others, held_out, strict=True)
        logits, fits = zip(*(one.scorer(genes).read(data.cells[rows]) for (one, genes, _), rows in parts), strict=True)
        resemblance = Resemblance._make(map(np.concatenate, zip(*fits, strict=True)))
        temperature = _temperature(np.concatenate(logits), truth)
        classifier = replace(classifier, temperature=temperature, typical=Typical.of(resemblance, n_types))
        return Fitted(classifier, column_gene, auc, _f1(truth, resemblance.best, n_types))
