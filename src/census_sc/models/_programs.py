"""Gene programs: the built-in ones, which `scripts/build_programs.py` makes, and the user's."""

import json
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from census_sc._data.genes import identify
from census_sc._data.genes.index import fold_all, index_of
from census_sc._io.output import StrPath
from census_sc._io.tables import read_gene_sets

PATH = Path(__file__).parent / "builtin" / "programs.json"


class Program(NamedTuple):
    """Genes that rise together. The state is named only in cells of `lineage`, or in any cell if that is empty."""

    name: str
    genes: list[str]
    lineage: str = ""
    scored_only: bool = False

    def is_state_of(self, lineage: str) -> bool:
        """Whether it may be named in such cells."""
        return self.lineage in ("", lineage) and not self.scored_only


def load_programs(source: StrPath | Mapping[str, Iterable[str]] | None) -> list[Program]:
    """The built-in programs, or those of a GMT file, of a table of names and genes, or of a dictionary."""
    if source is None:
        return [Program(**entry) for entry in json.loads(PATH.read_text(encoding="utf-8"))["programs"]]
    if isinstance(source, str | PathLike):
        source = read_gene_sets(source)
    if not (isinstance(source, Mapping) and source) or any(isinstance(genes, str) for genes in source.values()):
        raise ValueError("Each program needs a name and a list of genes, as in {'mine': ['MKI67', 'TOP2A', ...]}.")
    return [Program(str(name), list(map(str, genes))) for name, genes in source.items()]


def current_symbols(names: list[str]) -> tuple[list[str], str]:
    """Today's symbol for each name or id, and the species, which a short list shows only by its letter case."""
    n_mouse = sum(name == name.capitalize() != name.upper() or name.startswith("ENSMUS") for name in names)
    index = index_of("mouse" if 2 * n_mouse > len(names) else "human")
    pairs = zip(fold_all(names), identify(names).symbols, strict=True)
    return [index.current.get(key) or index.former.get(key) or other for key, other in pairs], index.species
