"""Which gene each column is, whatever it was called."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import repeat

import numpy as np
import pandas as pd

from . import index as gene_index
from .genomes import ENOUGH_NAMES, split_genomes, third_species
from .index import GeneIndex, fold, fold_all, index_of

# A species is named when ENOUGH_NAMES, or this share of the names, are its genes.
ENOUGH_SHARE = 0.2

# The patterns below apply to folded names, in which all punctuation is "-".
_ENSEMBL = {"human": re.compile(r"ENSG[0R](\d{10})"), "mouse": re.compile(r"ENSMUSG(\d{11})")}
_ENSEMBL_STEM = {"human": "ENSG", "mouse": "ENSMUSG"}
_NOT_A_GENE = re.compile(
    r"(?:CHR)?(?:\d\d?|[XYM]|MT|[A-Z]{2}\d{6}-\d)-\d{3,}-\d{3,}$"  # a peak
    r"|ERCC-\d{5}$|(?:ADT|HTO|CITE|PROT|AB)-|HASHTAG|SAMPLETAG"  # spike-ins, antibodies and tags
    r"|.*(?:TOTALSEQ|[-|](?:ADT|PROT|PROTEIN|PABO|STABO|\(AB\))(?:-\d+)?$)"
    r"|NEG-?(?:CONTROL|PRB|PROBE)|(?:NEGATIVE|BLANK|SYSTEMCONTROL|FALSECODE)-?\d"  # the controls of imaging panels
    r"|(?:UNASSIGNED|DEPRECATED)-?CODEWORD|ANTISENSE-|INTERGENIC-REGION|GENOMIC-?CONTROL"
    r"|X?-*(?:N-)?(?:NO-?FEATURE|AMBIGUOUS|TOO-LOW-AQUAL|NOT-ALIGNED|ALIGNMENT-NOT-UNIQUE|UNMAPPED|MULTIMAPPING)$"
)
_DATE = re.compile(
    r"X?0?(?P<day>\d\d?)-(?P<month>MAR|SEP|DEC)T?(?:-\d\d|-\d{4})?$"
    r"|(?P<month2>MAR|SEP|DEC)-0?(?P<day2>\d\d?)$"
    r"|X?20\d\d-(?P<month3>03|09|12)-0?(?P<day3>\d\d?)(?:-00-00-00)?$"
)
_MONTH_STEMS = {"MAR": "MARCH", "03": "MARCH", "SEP": "SEPT", "09": "SEPT", "DEC": "DEC", "12": "DEC"}
_DATE_EXCEPTIONS = {"MARCH1": "", "MARCH2": "", "SEPT15": "SELENOF"}  # 1-Mar is MARC1 as often as MARCH1
_PARTS = re.compile(r"[_|:;,\s()]+")
_QUOTED = re.compile(r"""b?['"]+(.*?)['"]*|[bX]\.(.*)\.""")  # b'CD3E', and what R makes of it
# What a pipeline may add to every symbol, as in "CD3E|NM_000733.3|Reference_end", "CD3E (916)" or "gene-CD3E".
_DECORATIONS = tuple(
    re.compile(pattern)
    for pattern in (r"[_|:;,\s(].*", r"^.*?[_|:;,\s]+", r"^.*?[-.]+", r"[-.]+[^-.]*$", r"[-.](?:[NX][MR]|ENST).\d.*")
)
NAMES_TRIED = 300


@dataclass(frozen=True, eq=False)
class Genes:
    """The genes of a matrix.

    `symbols` holds, for each column, the current symbol in `species` ("human", "mouse" or "unknown"), the name as
    given if it is not recognised, or "" if the column is not a gene. `names` are the names as given, and
    `known` marks those that were recognised. Those marked `by_alias` would not be if the gene had another column.

    Of a combined human and mouse reference these are the human genes, and `other_genome` describes the same columns
    with only the mouse genes named. `third_species` is set for, say, rat genes that merely share mouse genes' names.
    """

    species: str
    symbols: np.ndarray
    names: np.ndarray
    known: np.ndarray
    by_alias: np.ndarray
    other_genome: "Genes | None" = None
    third_species: str = ""

    @property
    def n_recognised(self) -> int:
        """How many columns were recognised."""
        return int(self.known.sum())

    @property
    def description(self) -> str:
        """The species, for the log."""
        if self.third_species and self.species != "unknown":
            return f"{self.third_species} genes, matched to {self.species} genes by name only"
        return "human and mouse genes" if self.other_genome else f"{self.species} genes"

    def match(self, wanted: Sequence[str] | np.ndarray, species: str) -> np.ndarray:
        """For each column, its position among the `wanted` symbols of `species`, or -1. Columns may share one."""
        wanted = [str(name) for name in wanted]
        symbols = self.symbols.tolist()
        position = {name: i for i, name in enumerate(wanted)}
        if {self.species, species} == {"human", "mouse"}:
            orthologs = index_of(self.species).orthologs
            symbols = [next((o for o in orthologs.get(s, ()) if o in position), s) for s in symbols]
        folded = {key: i for i, key in enumerate(fold_all(wanted))}
        if species != "unknown":
            # A model keeps the symbols of the day it was trained.
            index = index_of(species)
            for key in sorted(key for key in folded if key in index.former and key not in index.current):
                position.setdefault(index.former[key], folded[key])
        by_case = np.fromiter(map(folded.get, fold_all(symbols), repeat(-1)), np.int32, len(symbols))
        exact = np.fromiter(map(position.get, symbols, repeat(-1)), np.int32, len(symbols))
        return np.where(self.symbols == "", np.int32(-1), np.where(exact < 0, by_case, exact))


def identify(names: Iterable[object], *, is_gene: np.ndarray | None = None, genomes: Sequence[str] = ()) -> Genes:
    """Recognise symbols, former symbols, Ensembl ids, and what R, Excel and sequencing pipelines make of them.

    Columns for which `is_gene` is false are left out, as are those named like peaks, antibodies or controls.
    `genomes` says "human", "mouse" or "" for each column, where the names may not.
    """
    given = tuple(map(str, names.tolist() if hasattr(names, "tolist") else names))
    return _identify(given, None if is_gene is None else np.asarray(is_gene, dtype=bool).tobytes(), tuple(genomes))


@lru_cache(maxsize=4)
def _identify(given: tuple[str, ...], is_gene: bytes | None, stated: tuple[str, ...]) -> Genes:
    names = [_unquoted(name.strip()) if is_gene is None or is_gene[i] else "" for i, name in enumerate(given)]
    names, marked = split_genomes(names)
    genomes = stated or marked
    # A few human transgenes do not make a mouse reference a combined one.
    if "mouse" not in genomes or genomes.count("human") < min(ENOUGH_NAMES, ENOUGH_SHARE * len(names)):
        return replace(_of_one_genome(names, given), third_species=third_species(names))
    is_mouse = np.array(genomes) == "mouse"
    human, mouse = (_of_one_genome(np.where(half, names, "").tolist(), given) for half in (~is_mouse, is_mouse))
    return replace(human, other_genome=mouse)


def _of_one_genome(names: list[str], given: tuple[str, ...]) -> Genes:
    names = _undecorated(names)
    keys = fold_all(names)
    species = _likelier_species(names, keys)
    index = index_of(species)
    found = [index.current.get(key) for key in keys]
    present = set(keys)
    for i in [i for i, symbol in enumerate(found) if symbol is None]:
        found[i] = _recognise(names[i], keys[i], index, present)
    # An alias never adds to a gene that has a column under a better name.
    taken, by_alias = set(found), np.zeros(len(found), dtype=bool)
    for i in [i for i, symbol in enumerate(found) if symbol is None]:
        if (symbol := index.aliases.get(keys[i])) not in taken:
            found[i], by_alias[i] = symbol, symbol is not None
    known = np.array(list(map(bool, found)), dtype=bool)
    if known.sum() < max(1, min(ENOUGH_NAMES, ENOUGH_SHARE * (len(found) - found.count("")))):
        species, found = "unknown", [None if symbol else symbol for symbol in found]
    symbols = np.array([name if s is None else s for name, s in zip(names, found, strict=True)], dtype=object)
    symbols.flags.writeable = False  # shared through the cache
    return Genes(species, symbols, np.array(given, dtype=object), known, by_alias)


def _unquoted(name: str) -> str:
    quoted = _QUOTED.fullmatch(name)
    return quoted[quoted.lastindex or 0] if quoted else name


def _undecorated(names: list[str]) -> list[str]:
    """The names without a prefix or suffix that a pipeline added, if cutting it off makes many more of them genes."""
    indexes = index_of("human"), index_of("mouse")

    def is_symbol(key: str) -> bool:
        return any(key in index.current or key in index.former for index in indexes)

    def n_symbols(some: Iterable[str]) -> int:
        return sum(map(is_symbol, set(map(fold, some))))

    tried = [name for name in names if name]
    tried = [name for name in tried[:: max(1, len(tried) // NAMES_TRIED)] if not _NOT_A_GENE.match(fold(name))]
    if 2 * (n_symbols(tried) + sum("ENS" in name for name in tried)) >= len(tried):
        return names
    best = max(_DECORATIONS, key=lambda pattern: n_symbols(pattern.sub("", name, 1) for name in tried))
    if n_symbols(best.sub("", name, 1) for name in tried) <= max(2 * n_symbols(tried), ENOUGH_SHARE * len(tried)):
        return names
    cuts = ((name, best.sub("", name, 1)) for name in names)
    return [cut if is_symbol(fold(cut)) and not _NOT_A_GENE.match(fold(name)) else name for name, cut in cuts]


def _likelier_species(names: list[str], keys: list[str]) -> str:
    """The species that has more of the names. Letter case, which is easily lost, only settles a near tie.

    If most names are spelled like "Cd3e", human must lead by a fiftieth of the names that both species have.
    """
    text, distinct = "\n".join(keys), set(keys)
    human, mouse = (index_of(species).current.keys() & distinct for species in ("human", "mouse"))
    lead = len(human) - len(mouse) + text.count("ENSG0") - text.count("ENSMUSG0")
    shared = human & mouse
    capitalised = sum(key in shared and name == name.capitalize() != key for name, key in zip(names, keys, strict=True))
    return "mouse" if lead < (len(shared) / 50 if 2 * capitalised > len(shared) else 0) else "human"


def _recognise(name: str, key: str, index: GeneIndex, present: set[str]) -> str | None:
    """The symbol for a name that is not a current one: "" if it is no gene, `None` if it is not known."""

    def look_up(key: str) -> str | None:
        return index.current.get(key) or index.former.get(key)

    def among_parts() -> str | None:
        symbols = {look_up(fold(part)) for part in _PARTS.split(name)} - {None}
        return symbols.pop() if len(symbols) == 1 else None

    if ensembl := _ENSEMBL[index.species].search(key):
        number = int(ensembl[1])
        return index.ensembl.get(number) or among_parts() or f"{_ENSEMBL_STEM[index.species]}{number:011}"
    if symbol := look_up(key):
        return symbol
    if not key or _NOT_A_GENE.match(key):
        return ""
    if date := _DATE.match(key):
        stem = _MONTH_STEMS[date["month"] or date["month2"] or date["month3"]]
        former = stem + (date["day"] or date["day2"] or date["day3"])
        return look_up(_DATE_EXCEPTIONS.get(former, former))
    if key[0] == "X" and key[1:2].isdigit() and (symbol := look_up(key[1:])):  # R's make.names
        return symbol
    stem, _, copy = key.rpartition("-")
    if copy.isdigit() and (stem in present or (copy == "1" and stem in index.current)):  # make_unique
        return look_up(stem)
    return among_parts() if "|" in name or "__" in name else None  # "TP53|7157", "TP53__chr17"


@cache
def positions() -> pd.DataFrame:
    """Human genes in GRCh38 order, indexed by symbol: `chromosome` ("1" to "22", "X", "Y"), `start`, `protein_coding`.

    The table is shared between callers.
    """
    chromosomes = [*map(str, range(1, 23)), "X", "Y"]
    symbols = np.array(index_of("human").symbols, dtype=object)[gene_index.array("position_genes")]
    columns = {
        "chromosome": pd.Categorical.from_codes(gene_index.array("position_chromosome"), chromosomes, ordered=True),
        "start": np.cumsum(gene_index.array("position_start_steps")),
        "protein_coding": gene_index.array("position_protein_coding"),
    }
    return pd.DataFrame(columns, index=pd.Index(symbols, name="symbol"))
