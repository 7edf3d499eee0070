"""The Cell Ontology: terms by name, their ancestors and their broad lineage."""

import gzip
import json
import re
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

UNKNOWN = "unknown"
ROOT = "CL:0000000"
MALIGNANT_TERM = "CL:0001064"

# The ontology does not file these under "epithelial cell": basal, ciliated, trophoblast, transit-amplifying, mammary
# progenitor, seromucous, serous, limbal stem, lung secretory and salivary gland cells.
_ALSO_EPITHELIAL = (
    *("CL:0000646", "CL:0000064", "CL:0000351", "CL:0009010", "CL:0009116"),
    *("CL:0000159", "CL:0000313", "CL:4033093", "CL:1000272", "CL:0009005"),
)
# It files endocrine cells of the gut, the islets and the airways under "neuron" as well as "epithelial cell".
_NOT_NEURAL = frozenset({"CL:0000164", "CL:1000223"})
# The first match wins: microglia are immune before they are neural, ependymal cells neural before epithelial.
_LINEAGES = {
    "immune": ("CL:0000988",),
    "germ": ("CL:0000039", "CL:0000586"),
    "endothelial": ("CL:0000115",),
    "muscle": ("CL:0000187", "CL:0000188", "CL:0000680"),
    "neural": ("CL:0000540", "CL:0000125"),
    "epithelial": ("CL:0000066", *_ALSO_EPITHELIAL),
    "stromal": ("CL:0002320", "CL:0008019", "CL:0008034", "CL:0000178"),
}
_TOO_VAGUE = {"CL:0000255"}  # "eukaryotic cell" says no more than "cell", and CELLxGENE refuses it

# What people write in a label column, where the ontology has no such synonym or gives it to another term.
_SHORT_FORMS = {
    "CL:0000988": ("immune",),  # as a compartment it usually takes in red cells and platelets
    "CL:0000945": ("B lineage",),
    "CL:0000499": ("fibroblast-like",),
    "CL:0000624": ("CD4 T", "T CD4", "CD4+ T", "T CD4+"),
    "CL:0000625": ("CD8 T", "T CD8", "CD8+ T", "T CD8+"),
    "CL:0000895": ("naive CD4 T", "CD4 naive T", "CD4 naive"),
    "CL:0000900": ("naive CD8 T", "CD8 naive T", "CD8 naive"),
    "CL:0000897": ("memory CD4 T", "CD4 memory T", "CD4 memory"),
    "CL:0000815": ("Treg", "T reg"),
    "CL:0000860": ("CD14+ monocyte", "CD14 monocyte", "CD14+ mono", "CD14 mono"),
    "CL:0000875": ("CD16+ monocyte", "CD16 monocyte", "CD16+ mono", "CD16 mono", "FCGR3A+ monocyte", "FCGR3A+ mono"),
    "CL:0000451": ("DC",),
    "CL:0000990": ("cDC",),
    "CL:0000784": ("pDC",),
    "CL:0000129": ("microglia",),
    "CL:0000169": ("beta",),
    "CL:0000171": ("alpha",),
    "CL:0000173": ("delta",),
    "CL:0000068": ("ductal",),
    "CL:0002062": ("AT1",),
    "CL:0002063": ("AT2",),
    "CL:0002453": ("OPC",),
    "CL:0000764": ("erythroid",),
    MALIGNANT_TERM: ("tumor", "tumour", "cancer"),
}


@cache
def _terms() -> dict[str, dict]:
    packed = files("census_sc._data.ontology").joinpath("cell_ontology.json.gz").read_bytes()
    return json.loads(gzip.decompress(packed))


def _spelling(name: str) -> str:
    """What is left of a name without letter case, separators, plurals and the word "cell"."""
    # A hyphen that ends a word is a sign, as in "CD4- T cell"; one inside a word is a separator.
    words = re.findall(r"[^\W_]+(?:\+|-(?!\w))?", name.casefold())
    singular = (word.removesuffix("s") if len(word) > 2 else word for word in words)
    return " ".join(word for word in singular if word != "cell")


@cache
def _by_spelling() -> dict[str, str]:
    synonyms = [(name, term) for term, entry in _terms().items() for name in entry["synonyms"]]
    labels = [(entry["label"], term) for term, entry in _terms().items()]
    short_forms = [(name, term) for term, names in _SHORT_FORMS.items() for name in names]
    index: dict[str, str] = {}
    for names in (synonyms, labels, short_forms):
        meanings: dict[str, set[str]] = {}
        for name, term in names:
            meanings.setdefault(_spelling(name), set()).add(term)
        index |= {key: terms.pop() if len(terms) == 1 else UNKNOWN for key, terms in meanings.items() if key}
    return index | {entry["label"]: term for term, entry in _terms().items()}


def is_current(term: str) -> bool:
    """Whether `term` is the id of a term that is not obsolete."""
    return term in _terms()


def term_for(name: str) -> str:
    """The id that a label or an id names, or "unknown" if it names none or several."""
    if is_current(name):
        return name
    index = _by_spelling()
    return index.get(name) or index.get(_spelling(name), UNKNOWN)


def label(term: str) -> str:
    """The ontology's name for an id, or "unknown"."""
    return _terms()[term]["label"] if is_current(term) else UNKNOWN


@cache
def ancestors(term: str) -> frozenset[str]:
    """The term and every term that it is a kind of; empty for an id that is not current."""
    if not is_current(term):
        return frozenset()
    return frozenset({term, ROOT}).union(*map(ancestors, _terms()[term]["parents"]))


def lineage(term: str) -> str:
    """The broad compartment of a term: a key of `_LINEAGES`, "other" or "unknown"."""
    above = ancestors(term)
    if not above - {ROOT}:
        return UNKNOWN
    if above & _NOT_NEURAL:
        return "epithelial"
    return next((name for name, roots in _LINEAGES.items() if not above.isdisjoint(roots)), "other")


def common_ancestor(terms: Iterable[str]) -> str:
    """The most specific term that all of `terms` are a kind of; "unknown" if one of them is."""
    lines = [ancestors(term) for term in terms]
    shared = frozenset.intersection(*lines) if lines else frozenset()
    return max(sorted(shared - _TOO_VAGUE), key=lambda term: len(ancestors(term)), default=UNKNOWN)
