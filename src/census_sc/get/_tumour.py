"""Each tumour's cancer type, clones, and gains and losses."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from census_sc._core.copy_number.arms import Change
from census_sc._data.results.stored import Result, open_result

CLONE_COLUMNS = ["sample", "clone", "parent", "n_cells", "cancer_type", "changes"]
SEGMENT_COLUMNS = ["clone", "chromosome", "start", "end", "n_genes", "log2_ratio"]


def cancer_types(data: Any, *, key: str = "census", mod: str | None = None) -> pd.DataFrame:
    """The ten likeliest cancer types of each sample that has malignant cells. For research, not for diagnosis.

    Parameters
    ----------
    data
        An AnnData or a MuData that was annotated with `cancer`.
    key, mod
        The `key_added` and the modality of the annotation.

    Returns
    -------
    A row for each `sample` and candidate, the likeliest first:

    `code`, `name`
        The type. The codes of TCGA's 33 types are TCGA's, such as "BRCA".
    `family`
        The same for near twins, such as colon and rectal cancer, which share their probability.
    `probability`
        The mean over the sample's malignant cells. What is missing from 1 is mostly for cancers that the model lacks.
    """
    stored = _record(open_result(data, key, mod), with_clones=False).get("cancer_types", {})
    return pd.DataFrame(dict(stored), columns=["sample", "code", "name", "family", "probability"])


def clones(data: Any, *, key: str = "census", mod: str | None = None) -> pd.DataFrame:
    """Each sample's tree of clones, with the gains and losses on its branches.

    Parameters
    ----------
    data
        An AnnData or a MuData that was annotated with `cancer=True`.
    key, mod
        The `key_added` and the modality of the annotation.

    Returns
    -------
    A row for each `sample` and `clone`, as they were found, whatever was subset or corrected since:

    `parent`
        Another row's `clone`, or "normal".
    `n_cells`, `cancer_type`
        0 and "" for an ancestor that was inferred from its descendants.
    `changes`
        What it has gained and lost since its parent, as in "+7, -10, +3q (part)".
    """
    return pd.DataFrame(dict(_record(open_result(data, key, mod)).get("clones", {})), columns=CLONE_COLUMNS)


def arms(data: Any, *, key: str = "census", mod: str | None = None) -> pd.DataFrame:
    """Each clone's gains and losses, by chromosome arm. The sex chromosomes are left out.

    Parameters
    ----------
    data
        An AnnData or a MuData that was annotated with `cancer=True`.
    key, mod
        The `key_added` and the modality of the annotation.

    Returns
    -------
    A row for each `sample`, `clone` (with its `n_cells`) and `arm`, such as "1p":

    `log2_ratio`
        The estimated ratio to the copy number that most of the clone's genome has; NaN if the arm has too few genes.
    `call`
        "gain", "loss", "neutral", or "unknown" where the genes are too few or too noisy to tell.
    """
    result = open_result(data, key, mod)
    stored = _record(result).get("arms") or {name: np.empty(0, int) for name in ("clone", "arm", "log2_ratio", "call")}
    table = clones(result).loc[np.repeat(stored["clone"], len(stored["arm"])), ["sample", "clone", "n_cells"]]
    return table.reset_index(drop=True).assign(
        arm=np.tile(stored["arm"], len(stored["clone"])),
        log2_ratio=np.ravel(stored["log2_ratio"]).astype(float).round(3),
        call=pd.Series(np.ravel(stored["call"])).map({change.value: change.name.lower() for change in Change}),
    )


def segment_table(result: Result) -> pd.DataFrame:
    """A row for each clone and segment, with the `SEGMENT_COLUMNS`."""
    table = pd.DataFrame(dict(_record(result).get("segments", {})), columns=SEGMENT_COLUMNS)
    return table.assign(clone=clones(result)["clone"].to_numpy()[table["clone"].to_numpy(int)])


def _record(result: Result, *, with_clones: bool = True) -> Mapping[str, Any]:
    """The record of the cancer call. It has no tables of tumours if no cell was malignant."""
    record = result.record.get("malignancy")
    if not record:
        raise ValueError("No malignant cells were looked for. Annotate with cancer=True, or run cs.tl.malignancy.")
    if "cancer_type" not in record["samples"]:
        raise ValueError("An earlier release made this call, and found no clones or cancer type. Run cs.tl.malignancy.")
    if with_clones and record["caller"] != "built-in":
        raise ValueError(f"The caller {record['caller']!r} does not measure copy number. Clones need cancer=True.")
    return record
