"""What kind of cell a group is, from the mixture of normal factors that fits it."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

# Each kind with its lineage. Blood cells are told apart more finely, since each gives rise to other cancers.
LINEAGES = {
    **{name: name for name in ("epithelial", "stromal", "muscle", "neural", "germ", "other", "endothelial")},
    **dict.fromkeys(("T", "myeloid", "B", "plasma", "myeloid precursor", "lymphoid precursor", "erythroid"), "immune"),
}
KINDS = tuple(LINEAGES)
LIGHT_CHAINS = ("IGKC", "IGLC2", "IGLC1", "IGLC3", "IGLC7")  # kappa, and the lambda genes with the main one first
# Plasma cells make so little but antibodies that ambient RNA can hide their other genes.
PLASMA_FROM = 0.08

_IS_PLASMA = np.array(KINDS) == "plasma"
_NAMES = np.array(list(dict.fromkeys(LINEAGES.values())))
_MEMBERS = (np.array(list(LINEAGES.values()))[:, None] == _NAMES).astype(np.float32)


class KindClassifier(NamedTuple):
    """A multinomial logistic regression."""

    weights: np.ndarray
    """`features` by kinds."""
    offsets: np.ndarray

    def probabilities(self, mixtures: np.ndarray, antibodies: np.ndarray) -> np.ndarray:
        """Groups by `KINDS`. `antibodies` is the share of each group's molecules that are light chains."""
        plasma = (antibodies**4 / (antibodies**4 + PLASMA_FROM**4))[:, None]
        return (1 - plasma) * softmax(features(mixtures) @ self.weights + self.offsets, axis=1) + plasma * _IS_PLASMA


def directions(mixtures: np.ndarray) -> np.ndarray:
    """Mixtures of unit length, which are alike on any number of genes."""
    return mixtures / (np.linalg.norm(mixtures, axis=1, keepdims=True) + 1e-9)


def features(mixtures: np.ndarray) -> np.ndarray:
    """A mixture's direction says which kind it is, and its length how clearly."""
    return np.hstack([directions(mixtures), mixtures / np.sqrt(mixtures.shape[1])])


def share_of(kinds: np.ndarray, *names: str) -> np.ndarray:
    """Each group's probability of being of one of these kinds."""
    return kinds[:, [KINDS.index(name) for name in names]].sum(axis=1)


def lineages_of(kinds: np.ndarray) -> np.ndarray:
    """Groups by lineages: probabilities."""
    return kinds @ _MEMBERS


def likeliest_lineages(kinds: np.ndarray) -> np.ndarray:
    """The name of each group's lineage."""
    return _NAMES[lineages_of(kinds).argmax(axis=1)]
