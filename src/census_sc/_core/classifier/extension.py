"""Teaching a classifier new types, or correcting some, without the cells that it was trained on.

Only the weights of the user's types change. Cells drawn from the classifier's own profiles stand in for its reference,
and are to keep the labels that it gives them.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from census_sc._core.numeric.product import multiply
from census_sc._core.numeric.rows import group_sums, per_10k

from . import augment
from .default import DefaultClassifier
from .features import cell_levels
from .fit import Labelled
from .hierarchy import Hierarchy
from .linear import Linear, coverage_of, for_measured, gene_scales
from .panel import SHARPEN
from .regression import Examples, fit_linear
from .simulation import GENE_NOISE, Blends, draw, log_uniform

NEW_GENES, LEAST_FOLD = 100, 4  # a user's type adds this many genes at most, each this far above the other cells' level
COPIES, REHEARSED = 600, 80  # drawn cells for each of the user's types, and for each of the classifier's
DEPTHS, AMBIENT = (200, 5000), 0.3  # the counts of a drawn cell, and the largest share of them from another type
PENALTY, STEPS = 2e-4, 100  # for `fit_linear`
NEIGHBOURS = 3  # this many of the types nearest each of the user's are rehearsed again, to learn the border with them
# A few cells miss most faint genes, so a new type's profile is blended with its relative's, which counts as this many.
RELATIVE = 15
TAUGHT_WEIGHT, UNLABELLED_WEIGHT = 10.0, 1.0  # against 1 for each of the other types
UNLIKE = 2.5  # a cell is unlike a user's type if it resembles it this many standard deviations less than its own do
MISSED, FEWEST_MISSED = 0.4, 5  # a type is corrected if this share and number of its cells get another label


class Lesson(NamedTuple):
    """The user's cells, over the genes of a classifier from `widened`."""

    data: Labelled
    unlabelled: csr_array
    measured: NDArray[np.bool_]
    """For each gene."""
    is_new: NDArray[np.bool_]
    """For each type."""


def added_genes(cells: csr_array, types: NDArray[np.intp], is_known: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The columns outside the classifier's genes in which one group of cells is far above all of the others."""
    sizes = np.bincount(types)
    rates = group_sums(per_10k(cells), types, len(sizes)) / sizes[:, None]
    if len(rates) < 2:
        return np.empty(0, np.intp)
    second, first = np.sort(rates, axis=0)[-2:]
    lead = np.where(is_known, 0, first / (second + 1))
    return np.sort(np.argsort(-lead)[: min(np.count_nonzero(lead > LEAST_FOLD), NEW_GENES * len(rates))])


def widened(
    classifier: DefaultClassifier, hierarchy: Hierarchy, n_genes: int, like: NDArray[np.intp]
) -> DefaultClassifier:
    """The classifier with more genes, at no weight. Each type of `hierarchy` is a copy of the one that it is `like`."""
    linear, typical, more = classifier.linear, classifier.typical, (0, n_genes - classifier.n_genes)
    weights, profiles = np.pad(linear.weights[:, like], (more, (0, 0))), np.pad(linear.profiles[like], ((0, 0), more))
    return replace(
        classifier,
        hierarchy=hierarchy,
        n_genes=n_genes,
        trees={},
        tree_weight=0.0,
        linear=Linear(weights, linear.intercept[like], profiles, np.pad(linear.noise, more, mode="median")),
        typical=typical and replace(typical, level=typical.level[like]),
    )


def _rehearsal(profiles: NDArray[np.float32], types: NDArray[np.intp], rng: np.random.Generator) -> csr_array:
    rates, n = profiles**SHARPEN, len(types)
    rows, ambient = np.column_stack([types, rng.choice(types, n)]), rng.uniform(0, AMBIENT, n)
    blends = Blends(rows, np.column_stack([1 - ambient, ambient]), log_uniform(DEPTHS, n, rng))
    return draw(blends, csr_array(rates / rates.sum(axis=1, keepdims=True).clip(min=1e-12)), GENE_NOISE, rng)


def _taught(start: DefaultClassifier, lesson: Lesson) -> NDArray[np.intp]:
    """The new types, and those whose cells often get another label now. The rest need no correction."""
    data, _, measured, is_new = lesson
    scorer = start.scorer(np.where(measured, np.arange(start.n_genes), -1))
    called = scorer.evidence(data.cells).logits[:, ~is_new].argmax(axis=1)
    sizes, missed = np.bincount(data.types), np.bincount(data.types, np.flatnonzero(~is_new)[called] != data.types)
    return np.flatnonzero(is_new[: len(sizes)] | ((missed > MISSED * sizes) & (missed >= FEWEST_MISSED)))


def _unlike(cells: csr_array, examples: csr_array) -> NDArray[np.bool_]:
    """Which `cells` are clearly less like the `examples` than those are like each other."""
    levels, own, n = cell_levels(cells), cell_levels(examples), examples.shape[0]
    if n < 3 or not cells.shape[0]:
        return np.zeros(cells.shape[0], bool)
    total, usual = own.sum(axis=0), levels.mean(axis=0)
    left_out = (own @ total - 1) / (n - 1) - own @ usual  # levels have unit length
    return levels @ (total / n - usual) < left_out.mean() - UNLIKE * left_out.std()


def _with_profiles(linear: Linear, lesson: Lesson, levels: csr_array, types: NDArray[np.intp]) -> Linear:
    new, profiles = np.flatnonzero(lesson.is_new), linear.profiles.copy()
    means = group_sums(levels, types, len(profiles) + 1)[new] / np.bincount(types)[new, None]
    sizes = np.bincount(lesson.data.types)[new, None]
    profiles[new] += sizes / (sizes + RELATIVE) * lesson.measured * (means - profiles[new])
    return replace(linear, profiles=profiles)


def _users_examples(linear: Linear, lesson: Lesson, taught: NDArray[np.intp], rng: np.random.Generator) -> Examples:
    """The labelled cells, their copies and the unlabelled cells, whose type is -1, as the classifier will see them."""
    data, unlabelled, measured, _ = lesson
    unlabelled = unlabelled[np.all([_unlike(unlabelled, data.cells[data.types == kind]) for kind in taught], axis=0)]
    sources = np.concatenate([rng.choice(np.flatnonzero(data.types == kind), COPIES) for kind in taught])
    types, n_others = np.concatenate([data.types, data.types[sources]]), unlabelled.shape[0]
    weights = np.where(np.isin(types, taught), TAUGHT_WEIGHT, 1) / np.bincount(types)[types]
    cells = vstack([data.cells, augment.thinned(data.cells, sources, AMBIENT, rng), unlabelled], format="csr")
    return Examples(
        cell_levels(cells, for_measured(linear, measured).total),
        np.append(types, np.full(n_others, -1)),
        np.append(weights, np.full(n_others, UNLABELLED_WEIGHT / max(n_others, COPIES))),
    )


def _examples(
    linear: Linear, lesson: Lesson, taught: NDArray[np.intp], rng: np.random.Generator
) -> tuple[Linear, Examples]:
    """`linear` with the new types' profiles; and the user's cells, then the rehearsal, with their logits as offsets."""
    (levels, types, weights, _), old = _users_examples(linear, lesson, taught, rng), np.flatnonzero(~lesson.is_new)
    length = np.float32(np.sqrt(for_measured(linear, lesson.measured).coverage))
    levels.data *= length  # as if the other genes had been measured too
    linear = _with_profiles(linear, lesson, levels, types % (len(lesson.is_new) + 1))
    seen = for_measured(linear, lesson.measured)
    own_logits = (multiply(levels, seen.weights)[:, : len(seen.intercept)] / length + seen.intercept) / seen.share
    near = np.argsort(-(linear.profiles[taught] @ linear.weights[:, old] + linear.intercept[old]))[:, :NEIGHBOURS]
    drawn = np.append(old, np.unique(old[near])).repeat(REHEARSED)
    rehearsal = cell_levels(_rehearsal(linear.profiles, drawn, rng))
    logits = np.vstack([own_logits, multiply(rehearsal, linear.weights) + linear.intercept])
    types = np.append(types, np.full(len(drawn), -1))
    return linear, Examples(
        vstack([levels, rehearsal], format="csr"),
        np.where(types < 0, old[logits[:, old].argmax(axis=1)], types),  # cells with no label are to keep their type
        np.append(weights, np.full(len(drawn), 1 / REHEARSED)),
        logits,
    )


def extended(start: DefaultClassifier, lesson: Lesson, rng: np.random.Generator) -> tuple[DefaultClassifier, NDArray]:
    """`start`, from `widened`, after learning from the user's cells; and the types that changed.

    The user's other cells, labelled or not, keep the fit from using genes that are high in the whole study.
    """
    if not len(taught := _taught(start, lesson)):
        return start, taught
    linear, examples = _examples(start.linear, lesson, taught, rng)
    # The types that stay as they are count as one class. Only differences matter, so its slopes are subtracted below.
    logits = np.asarray(examples.offsets)
    rest = np.logaddexp.reduce(logits, axis=1, where=~np.isin(np.arange(logits.shape[1]), taught), initial=-30)
    examples = examples._replace(
        types=pd.Index(taught).get_indexer(examples.types) % (len(taught) + 1),
        offsets=np.column_stack([logits[:, taught], rest]).astype(np.float32),
    )
    # Genes that the user did not measure keep their weights, and the others have to say that much more.
    room = np.where(lesson.measured, coverage_of(linear, lesson.measured) ** -0.5, 1e-3)
    scales = gene_scales(linear.profiles, linear.noise, specific=0.5, abundant=0.35) * room
    slopes, offsets = fit_linear(examples, PENALTY, scales, rng, STEPS)
    weights, intercept = linear.weights.copy(), linear.intercept.copy()
    weights[:, taught] += slopes[:, :-1] - slopes[:, -1:]
    intercept[taught] += offsets[:-1] - offsets[-1]
    return replace(start, linear=replace(linear, weights=weights, intercept=intercept)), taught
