"""Models of the R package."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from census_sc._data import ontology
from census_sc._data.ontology import organs
from census_sc._io.download import COMMIT, FILES
from census_sc._io.output import StrPath
from census_sc._io.r_files import read_r

from ._cell_type import CellType
from ._model import Model
from ._r_classifier import import_classifier
from ._tabula_sapiens import LEAF_TERMS

PARTS = {"models", "markers", "hierarchy_mat"}  # the entries of the list that R's census_train returns
MAIN_OBJECT = "census_ts_model"
CANCER_CELL, NOT_CANCER = "cancer cell", "non-malignant"
POSSIBLE, SEEN = 1, 2
CREDIT = (
    "The authors' model (Ghaddar and De, Bioinformatics 2023), converted from github.com/sjdlabgroup/Census. "
    "Its Cell Ontology ids are a model-labelled mapping of their names."
)
NO_CREDIT = "Converted from an R file that is not one of the authors' published ones."


def from_r(path: StrPath) -> dict[str, Model]:
    """Convert the models in a file of the R package. R is not needed, and nothing in the file is run.

    Parameters
    ----------
    path
        The package's `sysdata.rda` or `cancer_models.RDS`, or a saved result of `census_train`.

    Returns
    -------
    The models by key: `"tabula_sapiens"` for the package's main object, `"ccle_pancreas"` and so on for its cancer
    models, and otherwise the name of the R object or of the file. Objects of one name in different lists get
    the lists' names too, as `"lung.model"`. Only a model from a file with the published checksum has its key as its
    `name`.
    """
    path = Path(path).expanduser()
    content, genuine = read_r(path), any(file.matches(path) for file in FILES.values())
    models, found = {}, dict(_find_models(content, ()))
    last_names = [trail[-1:] for trail in found]
    for trail, r_model in found.items():
        label = ".".join(trail if last_names.count(trail[-1:]) > 1 else trail[-1:]) or path.stem
        try:
            imported = import_classifier(r_model)
            hierarchy = imported.classifier.hierarchy
            table = content.get("cell_organ_df") if label == MAIN_OBJECT else None
            cell_types = tuple(_cell_type(name, table) for name in hierarchy.cell_types)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ValueError(
                f"Cannot convert the model {label!r} in {path}: {error}. "
                "Save the result of census_train unchanged, or train again with cs.tl.train(recipe='paper')."
            ) from error
        is_ccle = hierarchy.cell_types == (CANCER_CELL, NOT_CANCER) and organs.find(label)
        key = "tabula_sapiens" if label == MAIN_OBJECT else f"ccle_{label.casefold()}" if is_ccle else label
        models[key] = Model(
            imported.classifier,
            tuple(imported.genes),
            imported.species,
            cell_types,
            name=key if genuine else f"{label} from R",
            version=COMMIT[:7] if genuine else "1",
            description=CREDIT if genuine else NO_CREDIT,
            auc={hierarchy.names[node]: value for node, value in imported.auc.items()},
        )
    if not models:
        raise ValueError(f"{path} holds no Census model. Pass a file with the result of R's census_train.")
    return models


def _find_models(value: Any, trail: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], dict[str, Any]]]:
    """Each model in nested named lists, with the names that lead to it."""
    if isinstance(value, dict) and value.keys() >= PARTS:
        yield trail, value
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _find_models(item, (*trail, str(name)))


def _cell_type(name: str, organ_table: pd.DataFrame | None) -> CellType:
    """As in R, a type that the table leaves out is possible in no organ."""

    def organs_at(level: int) -> tuple[str, ...]:
        if organ_table is None or name not in organ_table.index:
            return ()
        row = organ_table.loc[name]
        return tuple(organs.find(organ) or organ.casefold() for organ in row.index[row >= level])

    term = LEAF_TERMS.get(name) or ontology.term_for(name)
    return CellType(
        name,
        term,
        ontology.lineage(term),
        organs=None if organ_table is None else organs_at(POSSIBLE),
        seen_in=organs_at(SEEN),
        malignant=name == CANCER_CELL,
    )
