"""The ways to split labelled cells into those that train a method and those that test it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold, StratifiedKFold

from census_sc._core.messages import logger
from census_sc._data import ontology
from census_sc._data.suggest import unknown

from . import labels
from .studies import Study

CELLS, PATIENTS, STUDIES, BALANCED = PROTOCOLS = ("cells", "patients", "studies", "balanced")

Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Trial:
    """Folds whose predictions are scored together."""

    protocol: str
    setting: str
    """The training study, or the cells per type, where the protocol has one."""
    source: Study
    target: Study
    folds: Sequence[tuple[Indices, Indices]]
    """Rows of `source` to train on, and of `target` to test on. A balanced sample may repeat a row."""
    source_names: Mapping[str, str] = field(default_factory=dict)
    target_names: Mapping[str, str] = field(default_factory=dict)
    """New names for each study's labels, if the two studies differ."""

    @property
    def identity(self) -> dict[str, str]:
        """The columns that name it in the tables."""
        return {"dataset": self.target.name, "protocol": self.protocol, "setting": self.setting}

    @property
    def types(self) -> pd.DataFrame:
        """The description of each true type."""
        types = self.target.types.rename(index=self.target_names)
        return types[~types.index.duplicated()]

    def split_name(self, fold: int) -> str:
        """The name of a fold in the log and in the table of folds, such as "lung/cells/1"."""
        return "/".join([*filter(None, self.identity.values()), str(fold + 1)])

    def given(self, rows: Indices) -> pd.Categorical:
        """The labels of training cells."""
        return labels.clean(self.source.labels[rows], self.source_names)

    def truth(self, rows: Indices) -> pd.Categorical:
        """The labels of test cells."""
        return labels.clean(self.target.labels[rows], self.target_names)


def _by_cell(study: Study, n_folds: int, seed: int) -> Trial:
    folds = StratifiedKFold(n_folds, shuffle=True, random_state=seed).split(study.labels.codes, study.labels.codes)
    return Trial(CELLS, "", study, study, list(folds))


def _by_patient(study: Study, n_folds: int) -> Iterator[Trial]:
    known = np.flatnonzero(study.patients >= 0)
    n_patients = len(np.unique(study.patients[known]))
    if n_patients < 2:
        logger.info(f"{study.name}: no folds by patient, since it names fewer than two patients.")
        return
    folds = GroupKFold(min(n_folds, n_patients)).split(known, groups=study.patients[known])
    yield Trial(PATIENTS, "", study, study, [(known[train], known[test]) for train, test in folds])


def _common_names(study: Study) -> dict[str, str]:
    """Each label's name in the ontology, under which two studies can be compared."""
    terms = study.types["term"].str.split("|").str[0]
    return {name: name if term == ontology.UNKNOWN else ontology.label(term) for name, term in terms.items()}


def _across(source: Study, target: Study) -> Iterator[Trial]:
    """Train on one study and test on another, on the types that both have, since no method can name the others."""
    given = _common_names(source)
    wanted = _common_names(target)
    wanted = dict(zip(wanted, labels.renamed(wanted.values(), labels.spellings(given.values())), strict=True))
    shared = set(given.values()) & set(wanted.values())
    if len(shared) < 2:
        logger.info(f"Not testing {source.name} on {target.name}: they share fewer than two types.")
        return
    test = np.flatnonzero(labels.clean(target.labels, wanted).isin(shared))
    yield Trial(STUDIES, source.name, source, target, [(np.arange(len(source.labels)), test)], given, wanted)


def _balanced(plain: Trial, size: int, seed: int) -> Trial:
    """Each side of a fold is sampled on its own, so a cell drawn twice cannot land on both."""
    rng, codes = np.random.default_rng([seed, size]), plain.source.labels.codes

    def sample(rows: Indices, count: int) -> Indices:
        own = (rng.permutation(rows[codes[rows] == code]) for code in np.unique(codes[rows]))
        return np.sort(np.concatenate([np.resize(cells, count) for cells in own]))

    n_test = size // len(plain.folds)
    folds = [(sample(train, size - n_test), sample(test, n_test)) for train, test in plain.folds]
    return Trial(BALANCED, str(size), plain.source, plain.target, folds)


def choose(wishes: Any, has_patients: bool) -> list[str]:
    """The protocols to run. The scores of `balanced` are compared with those of `cells`, so it needs both."""
    if wishes is None:
        return [CELLS, PATIENTS] if has_patients else [CELLS]
    chosen = [str(wish).casefold() for wish in ([wishes] if isinstance(wishes, str) else wishes)]
    for name in chosen or [""]:
        if name not in PROTOCOLS:
            raise unknown("protocol", name, PROTOCOLS)
    return [CELLS, *chosen] if BALANCED in chosen else chosen


def plan(
    studies: Sequence[Study], protocols: Sequence[str], n_folds: int, sizes: Sequence[int], seed: int
) -> list[Trial]:
    """Every trial of these protocols. A study's folds do not depend on the other studies."""
    plain = [_by_cell(study, n_folds, seed) for study in studies]
    makers = {
        CELLS: (plain, ""),
        PATIENTS: (
            (trial for study in studies for trial in _by_patient(study, n_folds)),
            "a patient_key with two or more patients in a data set",
        ),
        STUDIES: (
            (trial for two in permutations(studies, 2) for trial in _across(*two)),
            "two data sets that share two types, by name, mapping or ontology_key",
        ),
        BALANCED: ((_balanced(trial, size, seed) for trial in plain for size in sorted(set(sizes))), "a size"),
    }
    trials: list[Trial] = []
    for name, (maker, need) in makers.items():
        if name in protocols:
            if not (made := list(maker)):
                raise ValueError(f"The protocol {name!r} needs {need}. Provide that, or leave the protocol out.")
            trials += made
    return trials


def fold_table(trials: Sequence[Trial]) -> pd.DataFrame:
    """A row for each cell of each split, from which any other tool can be run."""
    parts = [
        pd.DataFrame(
            {"split": trial.split_name(fold), "role": role, "dataset": study.name, "cell": study.cells.obs_names[rows]}
        ).assign(label=given)
        for trial in trials
        for fold, (train, test) in enumerate(trial.folds)
        for role, study, rows, given in (
            ("train", trial.source, train, trial.given(train).tolist()),
            ("test", trial.target, np.unique(test), ""),  # no label, so that no tool can see it
        )
    ]
    return pd.concat(parts, ignore_index=True).astype("category")
