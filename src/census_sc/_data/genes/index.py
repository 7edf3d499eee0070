"""The bundled index of human and mouse genes, which `scripts/build_genes.py` makes."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

PATH = Path(__file__).parent / "genes.npz"

_PUNCTUATION = str.maketrans(dict.fromkeys("._/ @:", "-"))


def fold(name: str) -> str:
    """A name without its letter case and its kind of punctuation, which R and Seurat rewrite."""
    return name.upper().translate(_PUNCTUATION)


def fold_all(names: list[str]) -> list[str]:
    """`fold` of each name, several times quicker than a loop."""
    folded = fold("\n".join(names)).split("\n")
    return folded if len(folded) == len(names) else [fold(name) for name in names]


def array(name: str) -> np.ndarray:
    """One array of the index."""
    with np.load(PATH) as arrays:
        return arrays[name]


def _lines(name: str) -> list[str]:
    return array(name).tobytes().decode().split("\n")


@dataclass(frozen=True)
class GeneIndex:
    """The names of one species. Each table maps to current symbols, and is read on first use."""

    species: str

    @cached_property
    def symbols(self) -> list[str]:
        """Current symbols; the other tables are stored as positions in this list."""
        return _lines(f"{self.species}_symbols")

    @cached_property
    def current(self) -> dict[str, str]:
        """By folded symbol."""
        return dict(zip(fold_all(self.symbols), self.symbols, strict=True))

    @cached_property
    def former(self) -> dict[str, str]:
        """By folded former symbol."""
        return dict(zip(_lines(f"{self.species}_former"), self._targets("former"), strict=True))

    @cached_property
    def aliases(self) -> dict[str, str]:
        """By folded alias, which is weaker evidence: many are the names of proteins."""
        return dict(zip(_lines(f"{self.species}_aliases"), self._targets("aliases"), strict=True))

    @cached_property
    def ensembl(self) -> dict[int, str]:
        """By the number in an Ensembl id."""
        numbers = np.cumsum(array(f"{self.species}_ensembl_steps"))
        return dict(zip(numbers.tolist(), self._targets("ensembl"), strict=True))

    @cached_property
    def orthologs(self) -> dict[str, list[str]]:
        """For each symbol, its counterparts in the other species, the closest first."""
        other = "mouse" if self.species == "human" else "human"
        table: dict[str, list[str]] = {}
        for own, theirs in zip(self._targets("orthologs"), index_of(other)._targets("orthologs"), strict=True):
            table.setdefault(own, []).append(theirs)
        return table

    def _targets(self, table: str) -> list[str]:
        return list(map(self.symbols.__getitem__, array(f"{self.species}_{table}_genes").tolist()))


index_of = cache(GeneIndex)
"""The shared index for "human" or "mouse"."""
