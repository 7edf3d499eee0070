"""How a tumour's clones descend from each other, if each gain or loss happened once."""

from functools import cache
from itertools import combinations, groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from census_sc._core.numeric.jit import kernel

from .arms import LEAST_GENES, LEAST_RATIO, CopyNumbers
from .segments import LEAST_BLOCKS, Blocks

WHOLE_ARM = 0.7  # the share of an arm's genes from which a change is named as the arm's


class CloneTree(NamedTuple):
    """The clones, and then the ancestors that were inferred and of which no cells were seen."""

    parents: list[int]
    """-1 for a normal cell."""
    changes: list[str]
    """On the branch from the parent, as in "+7, -10, +3q (part)"."""


def clone_tree(blocks: Blocks, found: CopyNumbers) -> CloneTree:
    """Join the two lines that have most changes in common, again and again."""
    profiles, n_clones = list(found.levels), len(found.levels)
    parents, lines = dict.fromkeys(range(n_clones), -1), list(range(n_clones))

    @cache
    def changes(parent: int, child: int) -> str:
        difference = profiles[child] - profiles[parent] if parent >= 0 else profiles[child]
        return _named(blocks.arms, _changed_arms(difference, found.n_genes, blocks.arm).tolist())

    while len(lines) > 1:
        shared = {pair: _shared(profiles[pair[0]], profiles[pair[1]]) for pair in combinations(lines, 2)}
        pair, ancestor = max(shared, key=lambda pair: np.abs(shared[pair]) @ found.n_genes), len(profiles)
        profiles.append(shared[pair])
        if not changes(-1, ancestor):
            break  # tumours that arose apart
        # A line with no change of its own is itself the ancestor, and a clone goes before an inferred one.
        same = [node for node in pair if not changes(ancestor, node)]
        parent = min(same, default=ancestor)
        gone = {node for node in same if node >= n_clones} - {parent}
        parents = {node: parent if node in pair or up in gone else up for node, up in parents.items()} | {parent: -1}
        parents = {node: up for node, up in parents.items() if node not in gone}
        lines = [node for node in lines if node not in pair] + [parent]
    numbers = {node: number for number, node in enumerate(parents)} | {-1: -1}
    return CloneTree([numbers[up] for up in parents.values()], [changes(up, node) for node, up in parents.items()])


def _shared(first: NDArray, second: NDArray) -> NDArray:
    """The last common ancestor: where two lines differ, it was like the one that is nearer to normal."""
    nearer = np.where(np.abs(first) < np.abs(second), first, second)
    return np.where((first * second < 0) & (np.abs(nearer) >= LEAST_RATIO), 0, nearer)


@kernel
def _changed_arms(difference: NDArray, n_genes: NDArray, arms: NDArray) -> NDArray:
    """A row for each gain and loss in `difference`: its arm, its sign, and whether it is of only part of the arm."""
    found, n_found, stop = np.zeros((2 * arms[-1] + 2, 3), np.intp), 0, 0
    for arm in range(arms[-1] + 1):
        first = stop
        while stop < len(arms) and arms[stop] == arm:
            stop += 1
        for sign in (1, -1):
            genes, changed, length = 0.0, 0.0, 0
            for block in range(first, stop):
                genes += n_genes[block]
                if sign * difference[block] >= LEAST_RATIO:
                    changed, length = changed + n_genes[block], length + 1
            is_part = changed < WHOLE_ARM * genes
            found[n_found, 0], found[n_found, 1], found[n_found, 2] = arm, sign, is_part
            n_found += changed >= LEAST_GENES and (length > LEAST_BLOCKS or not is_part)
    return found[:n_found]


def _named(arms: tuple[str, ...], changed: list[list[int]]) -> str:
    """Both arms of a chromosome are named as one."""
    names = []
    for (chromosome, sign, is_part), run in groupby(changed, lambda one: (arms[one[0]][:-1], one[1], one[2])):
        own = [arms[arm] for arm, _, _ in run]
        names.append(("+" if sign > 0 else "-") + (chromosome if len(own) == 2 else own[0]) + " (part)" * is_part)
    return ", ".join(names)
