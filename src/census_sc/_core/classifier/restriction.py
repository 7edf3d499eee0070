"""Ruling types out, and making others less likely."""

import numpy as np
from numpy.typing import NDArray

from .hierarchy import Hierarchy
from .routing import softmax

RULED_OUT = -1e6
# The share of a ruled-out type's probability that its relatives get. With more, many small ones would add up in them.
INHERITED = 0.2
OUT_OF_PLACE = 0.02  # the prior of a ruled-out type, since the user may be wrong
UNUSUAL = 0.05  # the prior of a type that is possible in an organ but is not usually found there


class Restriction:
    """Passes part of each ruled-out type's probability on to its nearest allowed relatives.

    A liver macrophage in a lung then becomes a macrophage, and not whichever unrelated type came second.
    """

    def __init__(
        self, hierarchy: Hierarchy, allowed: NDArray[np.bool_], usual: NDArray[np.bool_] | None = None
    ) -> None:
        self.allowed = allowed
        self.priors = np.log(np.where(True if usual is None else usual | ~allowed, 1, UNUSUAL), dtype=np.float32)
        is_open = hierarchy.below @ allowed
        heirs = np.array([max(node for node in hierarchy.path(leaf) if is_open[node]) for leaf in hierarchy.leaves])
        nodes = np.unique(heirs[~allowed])
        self._givers = (INHERITED * (heirs[:, None] == nodes)).astype(np.float32)
        self._takers = (hierarchy.below[nodes] & allowed).T.astype(np.float32)

    def __call__(self, logits: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.float32] | None]:
        """`logits` under the restriction and, if any type is ruled out, the chance that each cell is of none such."""
        if self.allowed.all():
            return logits + self.priors if self.priors.any() else logits, None
        shares = softmax(logits)
        inside = shares @ self.allowed.astype(np.float32)
        gain = np.log1p((shares @ self._givers / (shares @ self._takers)) @ self._takers.T)
        restricted = np.where(self.allowed, logits + gain + self.priors, np.float32(RULED_OUT))
        return restricted, inside / (inside + OUT_OF_PLACE * (1 - inside).clip(min=0))
