"""Which organ a sample's cell types point to."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from census_sc._core.classifier.restriction import OUT_OF_PLACE
from census_sc._core.messages import logger
from census_sc._data.ontology.organs import REGIONS
from census_sc._steps.specimen import Specimen, organ_name
from census_sc.models._model import Model

FEW_CELLS = 3  # a type's evidence grows with the logarithm of its cells beyond these, so that variety beats numbers
LEAST_EVIDENCE, NEARLY = 1.2, 0.9
ELSEWHERE_CELLS, ELSEWHERE_SHARE = 10, 0.15  # another organ is sought if this many cells fit none of those found
MOST_ORGANS = 8
RUNNER_UP = 0.1  # the prior of the types of an organ that fits nearly as well as the best
GROUP_CELLS, GROUP_SHARE = 10, 0.02  # fewer cells of a ruled-out type are stray errors, and are not reported


class Site(NamedTuple):
    """What the cells of a sample say of where they come from."""

    organs: tuple[str, ...]
    """Empty if no type that belongs to some organs only is there in numbers."""
    priors: NDArray[np.float32]
    """For each type, its log prior in those organs."""
    contradicts: bool
    """Whether other organs fit far better than those that the user stated."""


@dataclass(frozen=True, eq=False)
class _Atlas:
    organs: tuple[str, ...]
    holds: NDArray[np.bool_]
    """Organs by types."""
    weights: NDArray[np.float64]
    """For each type, how much it says of the organ."""


@lru_cache(maxsize=4)
def _atlas(model: Model) -> _Atlas:
    organs = tuple(organ for organ in model.organs if organ not in REGIONS) or model.organs
    holds = np.array([[organ in (kind.organs or organs) for kind in model.cell_types] for organ in organs])
    return _Atlas(organs, holds, 1 - np.log(holds.sum(axis=0).clip(min=1)) / np.log(max(len(organs), 2)))


def find_site(model: Model, shares: NDArray[np.float32], stated: tuple[str, ...]) -> Site:
    """From cells' probabilities of the types. Organs are added while they explain many more cells, as in an atlas."""
    atlas, left = _atlas(model), shares
    found: list[int] = []
    possible, specific = atlas.holds.all(axis=0), shares @ ~atlas.holds.all(axis=0)
    likeliest = possible
    needed, contradicts = max(ELSEWHERE_CELLS, ELSEWHERE_SHARE * np.count_nonzero(specific > 0.5)), False
    while len(found) < MOST_ORGANS:
        # Squares, so that many small probabilities do not count as cells of a type.
        by_type = np.log1p((left**2).sum(axis=0) / FEW_CELLS) * atlas.weights * ~possible
        evidence = atlas.holds @ by_type
        if evidence.max() < LEAST_EVIDENCE:
            break
        if stated and not found:
            names = {organ_name(name) for name in stated}
            fitting = np.array([not names.isdisjoint(kind.organs or names) for kind in model.cell_types])
            contradicts = bool(fitting @ by_type < evidence.max() / 4)
        best = np.flatnonzero(evidence >= NEARLY * evidence.max())
        found += best[np.argsort(-evidence[best], kind="stable")].tolist()
        possible = possible | atlas.holds[best].any(axis=0)
        likeliest = likeliest | atlas.holds[evidence.argmax()]
        if len(left := left[left @ possible < OUT_OF_PLACE]) < needed:
            break
    priors = np.log(np.select([likeliest | (not found), possible], [1, RUNNER_UP], OUT_OF_PLACE), dtype=np.float32)
    return Site(tuple(atlas.organs[index] for index in found), priors, contradicts)


def site_record(
    specimens: Sequence[Specimen], sites: Sequence[Site | None], wished: NDArray[np.integer], types: Sequence[str]
) -> dict[str, Any]:
    """The inferred organs, and the ruled-out types that groups of cells are like. The log names them too.

    `wished` counts such cells, by specimen and type.
    """
    record: dict[str, Any] = {}
    unstated = [(one.name, site) for one, site in zip(specimens, sites, strict=True) if site and not one.organs]
    if inferred := [(name, ", ".join(site.organs)) for name, site in unstated if site.organs]:
        record["inferred_organs"] = pd.DataFrame(inferred, columns=["sample", "organ"])
        common = Counter(organs for _, organs in inferred).most_common(5)
        listed = "; ".join(f"{organs} ({n:,} of the samples)" if len(specimens) > 1 else organs for organs, n in common)
        logger.info(f"No organ was given, and the cells suggest: {listed}. Pass organ if that is wrong.")
    needed = np.maximum(GROUP_CELLS, GROUP_SHARE * np.array([len(one.rows) for one in specimens]))
    counts = (wished * (wished >= needed[:, None])).sum(axis=0)
    if groups := {types[kind]: int(counts[kind]) for kind in np.argsort(-counts) if counts[kind]}:
        record["ruled_out"] = pd.DataFrame(groups.items(), columns=["cell_type", "n_cells"])
        listed = ", ".join(f"{count:,} like {name!r}" for name, count in groups.items())
        message = f"Some cells look like a type that was ruled out, and got another with a low confidence: {listed}."
        # Malignant cells often look like another organ's, which is no reason to doubt the organ.
        others = sorted({site.organs[0] for site in sites if site and site.contradicts})
        say = logger.warning if others or not any(one.organs for one in specimens) else logger.info
        say(f"{message} Check the organ: the cells suggest {', '.join(others)}." if others else message)
    return record
