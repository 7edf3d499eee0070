"""What is stored of the tumours: the cells' columns, and the tables of `uns[key]["malignancy"]`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from census_sc._core.copy_number.arms import CopyNumbers
from census_sc._core.copy_number.segments import run_starts
from census_sc._core.malignancy.calls import Call
from census_sc._core.messages import logger
from census_sc._data import suggest
from census_sc._data.ontology import UNKNOWN
from census_sc._data.results.annotation import Tumour
from census_sc._data.results.categories import categorical, only
from census_sc._steps.copy_number.profiles import genome_blocks
from census_sc._steps.specimen import Specimen
from census_sc.models._cancer_types import load_cancer_types

from .cancer_type import NAMED_FROM, UNDETERMINED, Typed, answers
from .origin import Candidates, Origins, leading
from .tumours import Sample, Tumours

RANKED_ORIGINS, RANKED_TYPES = 5, 10


class _Described(NamedTuple):
    """A tumour's part of its sample's row. The defaults are for a sample with no malignant cell."""

    origin: str = ""
    origin_ontology_term_id: str = UNKNOWN
    origin_probability: float = np.nan
    cancer_type: str = ""
    cancer_type_probability: float = np.nan
    n_clones: int = 0
    note: str = ""


_SAMPLE_COLUMNS = ("sample", "n_cells", "malignant_share", "uncertain_share", *_Described._fields)


@dataclass(frozen=True, eq=False)
class Summary:
    """All that is known of the malignant cells."""

    tumours: Tumours
    typed: Typed
    candidates: Candidates
    origins: Origins

    @cached_property
    def _clone_types(self) -> list[str]:
        return answers(self.typed.probabilities).names.tolist()

    @cached_property
    def _origin_names(self) -> tuple[list[str], list[str]]:
        """Each candidate's name and term. The last, at -1, is for none."""
        return [*self.candidates.terms, UNDETERMINED], [*self.candidates.terms.values(), UNKNOWN]

    def columns(self, n_cells: int) -> Tumour:
        """The `obs` columns, for all cells. The origin of those that are not malignant is blanked on writing."""
        tumours, (names, terms) = self.tumours, self._origin_names
        codes, probability = np.full((3, n_cells), -1, np.int32), np.full(n_cells, np.nan, np.float32)
        codes[:, tumours.rows] = self.origins.best, self.origins.runner_up, tumours.clone
        probability[tumours.rows] = np.where(self.origins.best < 0, np.nan, self.origins.probability)
        origin, runner_up, clone = codes
        clones = [found.node_name(number) for found in tumours.samples for number in range(found.n_clones)]
        return Tumour(
            categorical(origin % len(names), names),
            categorical(origin % len(names), terms),
            probability,
            only(categorical(runner_up, names), runner_up >= 0),
            only(categorical(clone, clones), (clone >= 0) & bool(tumours.clonals)),
            only(categorical(clone, self._clone_types), clone >= 0),
        )

    def tables(self, samples: Sequence[Sample], calls: NDArray[np.int8]) -> dict[str, Any]:
        """Given all the specimens and every cell's call. Empty tables of tumours are left out. Notes are logged."""
        tumours, model, sizes = self.tumours, load_cancer_types(), self.tumours.sizes[:, None]
        shares, chances = tumours.per_cell(self.origins.totals), tumours.per_cell(sizes * self.typed.probabilities)
        is_local = tumours.per_cell(sizes * self.typed.local[:, None])[:, 0] >= NAMED_FROM
        (names, terms), best, (types, sureness) = self._origin_names, leading(shares, chances), answers(chances)
        described = defaultdict[Specimen, _Described](_Described)
        for i, found in enumerate(tumours.samples):
            origin = names[best[i]], terms[best[i]], shares[i, best[i]] if best[i] >= 0 else np.nan
            note = "" if is_local[i] else _site_note(found.specimen, types[i])
            n_clones = found.n_clones if found.clonal else 0
            described[found.specimen] = _Described(*origin, str(types[i]), sureness[i], n_clones, note)
        rows = [_sample_row(found, calls, described[found.specimen]) for found in samples]
        overview = pd.DataFrame(rows or dict.fromkeys(_SAMPLE_COLUMNS, np.empty(0)))  # every droplet may be empty
        _log(overview)

        named = np.array([found.name for found in tumours.samples], object)
        sites = {kind.name: ", ".join(kind.organs or ()) for kind in self.candidates.model.cell_types}
        row, rank, index = _ranking(shares, RANKED_ORIGINS)
        ranked: dict[str, Any] = {"origin": names, "origin_ontology_term_id": terms}
        ranked |= {"organs": [sites.get(name, "") for name in names]}
        ranked = {"rank": rank} | {column: np.take(values, index) for column, values in ranked.items()}
        tables = {"origins": pd.DataFrame({"sample": named[row], **ranked, "probability": shares[row, index]})}
        row, _, index = _ranking(chances[:, :-1], RANKED_TYPES)
        ranked = {"code": model.codes[index], "name": model.names[index], "family": model.families[index]}
        tables["cancer_types"] = pd.DataFrame({"sample": named[row], **ranked, "probability": chances[row, index]})
        filled = {name: table for name, table in tables.items() if len(table)}
        return {"samples": overview} | filled | self._clone_tables()

    def _clone_tables(self) -> dict[str, Any]:
        """`clones` with the ancestors; and `arms` and `segments`, whose `clone` is a row of that table."""
        if not (found := [clonal.copy_numbers for clonal in self.tumours.clonals]):
            return {}
        nodes, clones = [], iter(zip(self.tumours.sizes.tolist(), self._clone_types, strict=True))
        for own, clonal in zip(self.tumours.samples, self.tumours.clonals, strict=True):
            for node, (parent, changes) in enumerate(zip(*clonal.tree, strict=True)):
                cells = next(clones) if node < own.n_clones else (0, "")
                nodes.append((own.name, own.node_name(node), own.node_name(parent), *cells, changes))
        table = pd.DataFrame(nodes, columns=["sample", "clone", "parent", "n_cells", "cancer_type", "changes"])
        rows, stacked = np.flatnonzero(table["n_cells"]), CopyNumbers(*map(np.vstack, zip(*found, strict=True)))
        arms = {"clone": rows, "arm": list(genome_blocks().arms), "log2_ratio": stacked.arms, "call": stacked.calls}
        return {"clones": table, "arms": arms, "segments": _segments(stacked, self.tumours.of_clone, rows)}


def _sample_row(found: Sample, calls: NDArray[np.int8], tumour: _Described) -> dict[str, Any]:
    own = calls[found.specimen.rows]
    row: dict[str, Any] = {"sample": found.name, "n_cells": len(own)}
    for call in (Call.MALIGNANT, Call.UNCERTAIN):
        row[f"{call.name.lower()}_share"] = np.count_nonzero(own == call.value) / len(own)
    evidence, note = (found.verdict.evidence, found.verdict.note) if found.verdict else ({}, "")
    row |= tumour._asdict()
    note = f"{note} {row.pop('note')}".strip()
    return {**row, **evidence, "note": note}


def _ranking(values: NDArray, most: int) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.intp]]:
    """The row, the rank and the column of each row's highest values above 0."""
    order = np.argsort(-values, axis=1, kind="stable")[:, :most]
    row, place = np.nonzero(np.take_along_axis(values, order, axis=1))
    return row, place + 1, order[row, place]


def _site_note(specimen: Specimen, cancer_type: str) -> str:
    """For a tumour that does not look like a cancer of the stated site."""
    site = "the stated primary" if specimen.primary else "this organ"
    looks = "do not look like" if cancer_type == UNDETERMINED else f"look like {cancer_type}, and not like"
    advice = "" if specimen.primary else " They may be a metastasis; if you know the primary, pass it."
    return f"The malignant cells {looks} a cancer of {site}.{advice}"


def _segments(stacked: CopyNumbers, tumour: NDArray[np.intp], rows: NDArray[np.intp]) -> dict[str, NDArray]:
    """Each clone's segments that have genes, from the first to the last block that has any."""
    blocks, (clone, block) = genome_blocks(), np.nonzero((stacked.n_genes > 0)[tumour])
    starts = run_starts(clone * len(blocks.arm) + stacked.segments[tumour[clone], block])
    first, last = block[starts], block[np.append(starts[1:], len(block)) - 1]
    places: dict[str, NDArray] = {"clone": rows[clone[starts]], "chromosome": blocks.chromosome[first]}
    places |= {"start": blocks.start[first], "end": blocks.end[last]}
    places |= {"n_genes": np.add.reduceat(stacked.n_genes[tumour[clone], block], starts)}
    ratios = stacked.levels[clone[starts], first].astype(np.float32)
    return {name: own.astype(np.int32) for name, own in places.items()} | {"log2_ratio": ratios}


def _log(table: pd.DataFrame) -> None:
    malignant, uncertain = (round(table["n_cells"] @ table[f"{call}_share"]) for call in ("malignant", "uncertain"))
    logger.info(
        f"Called {malignant:,} of {table['n_cells'].sum():,} cells malignant, and left {uncertain:,} uncertain."
    )
    if malignant:
        types = table["cancer_type"][table["cancer_type"] != ""].value_counts().index.tolist()
        n_clones = table["n_clones"].sum()
        logger.info(f"Cancer type: {suggest.listing(types)}." + (f" Clones: {n_clones:,}." if n_clones else ""))
    for note, names in table[table["note"] != ""].groupby("note")["sample"]:
        logger.warning(f"{suggest.listing(names.tolist())}: {note}" if len(table) > 1 else str(note))
