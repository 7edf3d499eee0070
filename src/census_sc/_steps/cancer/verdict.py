"""What every malignancy caller answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from census_sc._steps.copy_number.grouping import GroupedCells


@dataclass(frozen=True, eq=False)
class Verdict:
    """A caller's answer for one specimen."""

    scores: np.ndarray
    calls: np.ndarray
    """Values of `Call`."""
    groups: np.ndarray
    """For each cell a number from 0 up: its group, or its type if the caller makes no groups."""
    evidence: Mapping[str, float | str] = field(default_factory=dict)
    """Figures for the sample's summary."""
    note: str = ""
    label_is_origin: bool = False
    """Whether a malignant cell's normal label stands as its origin, as in the R package."""
    cells: GroupedCells | None = None
    """The groups that the built-in caller judged; `groups` are its numbers."""
