"""Running each method on one split. A run is timed, its failure is recorded, and its labels are kept for next time."""

import json
import logging
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

from census_sc._benchmark.methods.interface import Method, Split
from census_sc._core.messages import logger
from census_sc._core.version import __version__
from census_sc._data.results.categories import as_name
from census_sc._io.output import atomic_path

from .methods import missing_extra

TIMES = ("train_cpu_seconds", "train_wall_seconds", "predict_cpu_seconds", "predict_wall_seconds")


@dataclass(frozen=True)
class Run:
    """One method's label for each cell of the query, or "" for none. If the method failed, there is only an `error`."""

    labels: list[str]
    seconds: list[float]
    """In the order of `TIMES`."""
    error: str | None = None


def _timed(step: Callable[..., Any], *args: Any) -> tuple[Any, list[float]]:
    """A step's result, and its CPU and wall seconds. Its messages are hidden, as they would repeat for each fold."""
    level = logger.level
    logger.setLevel(max(level, logging.WARNING))
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            cpu, wall = time.process_time(), time.perf_counter()
            return step(*args), [time.process_time() - cpu, time.perf_counter() - wall]
    finally:
        logger.setLevel(level)


def _attempt(method: Method, split: Split, trained: dict[Any, tuple[Any, list[float]]]) -> Run:
    if reason := missing_extra(method):
        return Run([], [], reason)
    try:
        if method.train not in trained:
            trained.clear()  # methods that share a model are listed together, and one model is enough to hold
            trained[method.train] = _timed(method.train, split)
        model, training = trained[method.train]
        called, predicting = _timed(method.predict, model, split)
        names = [as_name(name) for name in pd.Series(called)]
        return Run(names, [np.nan] * len(TIMES) if method.kind == "table" else training + predicting)
    except Exception as error:  # noqa: BLE001  (whatever one method raises, the others must go on)
        return Run([], [], f"{type(error).__name__}: {' '.join(str(error).split())}")


def run_all(methods: Mapping[str, Method], split: Split, folder: Path | None) -> Iterator[tuple[str, Run]]:
    """Each method's run. It is kept in `folder` under a hash of all its inputs, so a kept run is never out of date."""
    trained: dict[Any, tuple[Any, list[float]]] = {}
    for name, method in methods.items():
        if folder is None or method.kind == "table":
            yield name, _attempt(method, split, trained)
            continue
        hints = (split.markers, split.study.obs.to_dict("list")) if method.kind == "cluster" else None
        path = folder / f"{joblib.hash((name, method.settings, split.digest, hints, _versions(method)))}.json"
        if path.is_file():
            yield name, Run(**json.loads(path.read_text()))
            continue
        run = _attempt(method, split, trained)
        if run.error is None:  # a failure is tried again, since its cause may have been mended
            with atomic_path(path) as scratch:
                scratch.write_text(json.dumps({"labels": run.labels, "seconds": run.seconds}))
        yield name, run


def _versions(method: Method) -> list[str]:
    extra = [method.extra] if method.extra and not missing_extra(method) else []
    return [__version__, *map(metadata.version, ["scikit-learn", *extra])]
