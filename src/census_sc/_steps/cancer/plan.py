"""What the malignancy step will do, checked before any work is done."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from census_sc._core.messages import logger
from census_sc._data.adapter import Handle
from census_sc._data.results.annotation import Labels
from census_sc._io.output import StrPath
from census_sc._steps.copy_number.grouping import open_reader
from census_sc._steps.embedding import ClusteredEmbedding
from census_sc._steps.labels.allowed import allowed_types
from census_sc._steps.labels.score import Annotator
from census_sc._steps.specimen import Sites, Specimen, by_primary
from census_sc.models._catalogue import load
from census_sc.models._model import Model

from .builtin import BuiltInCaller
from .published import PublishedCaller
from .trained import LabelledTypes, TwoClassCaller
from .verdict import Verdict

SAMPLE_COLUMN = re.compile(
    r"(bio)?(sample|specimen|patient|donor|subject|individual|library|batch)s?[\W_]?(id|name)?|orig\.ident",
    re.IGNORECASE,
)

Caller = Callable[[Specimen, Labels], Verdict]
"""Judges one specimen, given what annotation found in it."""


@dataclass(frozen=True, eq=False)
class Plan:
    """A caller, and the specimens that it will judge one by one."""

    caller: Caller
    name: str
    annotator: Annotator
    """For the model that annotated the cells; origins are among its types."""
    specimens: list[Specimen]

    @property
    def keeps_labels(self) -> bool:
        """Whether the labels themselves say which cells are malignant."""
        return isinstance(self.caller, LabelledTypes)


def plan_cancer(
    handle: Handle,
    annotator: Annotator,
    specimens: Sequence[Specimen],
    cancer: bool | StrPath | Model,
    sites: Sites,
    embedding: Callable[[], ClusteredEmbedding],
) -> Plan | None:
    """The plan, or `None` if `cancer` is off and the model has no malignant types."""
    caller: Caller
    model = annotator.model
    is_flag = cancer is None or isinstance(cancer, bool | np.bool_)
    is_labelled = any(kind.malignant for kind in model.cell_types)
    if is_flag and not cancer and not is_labelled:
        if sites.primary is not None or sites.primary_key is not None:
            raise ValueError("primary and primary_key say where malignant cells came from. Pass cancer=True as well.")
        return None
    specimens = by_primary(specimens, handle, sites)
    for organs in {specimen.origin_organs for specimen in specimens}:
        allowed_types(model, organs)

    if is_labelled:
        if not is_flag:
            raise ValueError(f"The model {model.name!r} has malignant types of its own. Leave cancer out.")
        caller, name = LabelledTypes(model), "labels"
    elif is_flag:
        caller, name = BuiltInCaller(open_reader(handle, annotator.expression), annotator.n_jobs), "built-in"
        if sites.sample_key is None:
            _point_out_samples(handle)
    elif isinstance(cancer, str) and cancer.casefold() == "ccle":
        caller, name = PublishedCaller.of(annotator, specimens, embedding()), "ccle"
    else:
        two_class = load(cancer)  # type: ignore[arg-type]
        caller, name = TwoClassCaller.of(two_class, annotator), two_class.name
    return Plan(caller, name, annotator, specimens)


def _point_out_samples(handle: Handle) -> None:
    for key in filter(SAMPLE_COLUMN.fullmatch, map(str, handle.adata.obs.columns)):
        if 1 < (n_samples := handle.column(key).nunique()) <= handle.adata.n_obs / 2:
            logger.warning(
                f"obs[{key!r}] looks like {n_samples:,} samples, which are judged as one. "
                f"Pass sample_key={key!r} to judge each against its own normal cells."
            )
            return
