"""The tree of cell types."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

ROOT = "cell"
MAX_NODES = 4000


@dataclass(frozen=True)
class Hierarchy:
    """A tree whose leaves are cell types.

    Nodes are numbered breadth first from the root, 0, so siblings are consecutive and follow their parent.
    """

    names: tuple[str, ...]
    """Each node's name; no two are the same."""
    parents: tuple[int, ...]
    """Each node's parent, and -1 for the root."""

    def __post_init__(self) -> None:
        parents = self.parents
        if len(parents) < 2 or len(parents) != len(self.names) or len(set(self.names)) != len(parents):
            raise ValueError("A hierarchy needs a root, a cell type, and a name of its own for each node.")
        if len(parents) > MAX_NODES:
            raise ValueError(f"The hierarchy has {len(parents):,} nodes, and the limit is {MAX_NODES:,}.")
        if parents[0] != -1 or any(not max(parents[i - 1], 0) <= parents[i] < i for i in range(1, len(parents))):
            raise ValueError("The hierarchy is not a tree numbered breadth first from its root.")

    @classmethod
    def from_parents(cls, parent_of: Mapping[str, str]) -> Self:
        """The tree in which each key is a child of its value. Siblings keep their order; several tops get a root."""
        children = defaultdict(list)
        for child, parent in parent_of.items():
            children[parent].append(child)
        tops = [name for name in children if name not in parent_of]
        root = tops[0] if len(tops) == 1 else unused_name(ROOT, {*parent_of, *children})
        if len(tops) != 1:
            children[root] = tops
        names, parents = [root], [-1]
        for node, name in enumerate(names):
            names.extend(children[name])
            parents.extend([node] * len(children[name]))
        if lost := sorted(set(parent_of) - set(names)):
            raise ValueError(f"The hierarchy has a cycle: {lost[0]!r} does not lead up to a root.")
        return cls(tuple(names), tuple(parents))

    def to_parents(self) -> dict[str, str]:
        """The inverse of `from_parents`, breadth first."""
        return {name: self.names[parent] for name, parent in zip(self.names[1:], self.parents[1:], strict=True)}

    @cached_property
    def first_child(self) -> NDArray[np.int32]:
        """The children of node `i` are `first_child[i]:first_child[i + 1]`."""
        return np.searchsorted(self.parents, np.arange(len(self) + 1)).astype(np.int32)

    @cached_property
    def leaves(self) -> NDArray[np.intp]:
        """The nodes that are cell types. Arrays with a value for each type have this order."""
        return np.flatnonzero(np.diff(self.first_child) == 0)

    @cached_property
    def splits(self) -> NDArray[np.intp]:
        """The nodes with a decision to make, which is those with two or more children."""
        return np.flatnonzero(np.diff(self.first_child) > 1)

    @cached_property
    def cell_types(self) -> tuple[str, ...]:
        """The names of the leaves."""
        return tuple(self.names[leaf] for leaf in self.leaves)

    @cached_property
    def below(self) -> NDArray[np.bool_]:
        """Nodes by cell types: whether the type is the node or descends from it."""
        below = np.zeros((len(self), len(self.leaves)), dtype=bool)
        below[self.leaves, np.arange(len(self.leaves))] = True
        for node in range(len(self) - 1, 0, -1):
            below[self.parents[node]] |= below[node]
        return below

    @cached_property
    def depth_first(self) -> list[int]:
        """The nodes in the order of an outline, in which relatives stand together."""
        return sorted(range(len(self)), key=self.path)

    @cached_property
    def outline_order(self) -> list[int]:
        """The cell types, as indices into `leaves`, in the order of `depth_first`."""
        return np.argsort(np.argsort(self.depth_first)[self.leaves]).tolist()

    def __len__(self) -> int:
        return len(self.names)

    def children(self, node: int) -> range:
        """The children of `node`."""
        return range(self.first_child[node], self.first_child[node + 1])

    def path(self, node: int) -> list[int]:
        """The nodes from the root down to `node`."""
        path = [int(node)]
        while path[-1]:
            path.append(self.parents[path[-1]])
        return path[::-1]

    def sides(self, node: int) -> NDArray[np.intp]:
        """For each cell type, which child of `node` (0, 1, ...) it falls under, or -1."""
        return np.where(self.below[node], self.below[self.children(node)].argmax(axis=0), -1)

    def renamed(self, names: Mapping[int, str]) -> Self:
        """The same tree with new names for some nodes."""
        return type(self)(tuple(names.get(node, name) for node, name in enumerate(self.names)), self.parents)


def unused_name(wish: str, taken: Iterable[str]) -> str:
    """`wish`, marked as a group if a label already has that name."""
    taken, name, count = set(taken), wish, 0
    while name in taken:
        count += 1
        name = f"{wish} (group)" if count == 1 else f"{wish} (group {count})"
    return name


def ward(profiles: NDArray[np.floating], labels: Sequence[str]) -> Hierarchy:
    """Ward's tree of the rows of `profiles`. Inner nodes are named by their number, counted from 1."""
    from scipy.cluster.hierarchy import linkage

    merges = linkage(profiles, method="ward")[:, :2].astype(int)
    order, parents = [2 * len(labels) - 2], [-1]
    for node, cluster in enumerate(order):
        if cluster >= len(labels):
            order.extend(merges[cluster - len(labels)])
            parents.extend([node, node])
    names = [labels[c] if c < len(labels) else unused_name(f"node {i + 1}", labels) for i, c in enumerate(order)]
    return Hierarchy(tuple(names), tuple(parents))


def ward_of_sums(sums: NDArray[np.floating], labels: Sequence[str]) -> Hierarchy:
    """Ward's tree of pseudo-bulk profiles, in log2(1 + counts per 10,000)."""
    return ward(np.log2(1 + 1e4 * sums / sums.sum(axis=1, keepdims=True)), labels)
