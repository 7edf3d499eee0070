"""R's .rds and .rda files as plain Python values. Functions and environments in them are skipped, never run."""

import bz2
import gzip
import io
import lzma
import struct
import zlib
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata.utils import make_index_unique
from rdata.parser import DEFAULT_ALTREP_MAP, CharFlags, RObject, RObjectType
from rdata.parser._parser import BYTECODE_SPECIAL_SET, parse_r_object_info, wrap_constructor
from rdata.parser._xdr import ParserXDR

_UNPACK: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
# rdata has no error of its own: damaged input ends in whichever of these it meets first.
_DAMAGE = (OSError, EOFError, ValueError, LookupError, AssertionError, struct.error, lzma.LZMAError, zlib.error)
_PIECE = 2**24
# R's codes for kinds of environment that rdata does not know, each with a known type that is stored in the same way.
_ENVIRONMENTS = {247: RObjectType.NAMESPACE, 248: RObjectType.NAMESPACE, 250: RObjectType.BASEENV, 252: RObjectType.NIL}


class _Parser(ParserXDR):
    """Reads from a stream, and adds what real objects hold: raw vectors, millions of strings, nested functions."""

    def __init__(self, stream: Any) -> None:
        constructors = {**DEFAULT_ALTREP_MAP, b"wrap_list": wrap_constructor, b"deferred_string": _deferred_strings}
        super().__init__(memoryview(b""), expand_altrep=True, altrep_constructor_dict=constructors)
        self.file, self._put_back = stream, list[int]()

    def parse_int(self) -> int:
        return self._put_back.pop() if self._put_back else struct.unpack(">i", self.file.read(4))[0]

    def _parse_array_values(self, dtype: Any, length: int) -> np.ndarray:
        values = np.empty(length, dtype)
        for start in range(0, length, _PIECE):
            piece = values[start : start + _PIECE]
            piece[:] = np.frombuffer(self.file.read(piece.nbytes), values.dtype.newbyteorder(">"), len(piece))
        return values

    def _parse_strings(self, length: int) -> np.ndarray:
        strings, read = np.full(length, None), self.file.read
        for i in range(length):
            flags, size = struct.unpack(">ii", read(8))
            if size >= 0:
                strings[i] = read(size).decode("latin-1" if flags >> 12 & CharFlags.LATIN1 else "utf-8", "replace")
        return strings

    def parse_R_object(
        self,
        reference_list: list[RObject] | None = None,
        bytecode_rep_list: list[RObject | None] | None = None,
        info_int: int | None = None,
    ) -> RObject:
        if info_int is not None and RObjectType(info_int) in BYTECODE_SPECIAL_SET:  # no flags follow
            return super().parse_R_object(reference_list, bytecode_rep_list, info_int)
        flags = self.parse_int()
        flags = _ENVIRONMENTS[flags].value if flags in _ENVIRONMENTS else flags
        if flags & 255 not in (RObjectType.RAW.value, RObjectType.STR.value):
            self._put_back.append(flags)
            return super().parse_R_object(reference_list)
        info, length = parse_r_object_info(flags), self.parse_int()
        value = self._parse_strings(length) if info.type is RObjectType.STR else self.parse_string(length)
        return RObject(info, value, self.parse_R_object(reference_list) if info.attributes else None)


def _deferred_strings(state: RObject) -> tuple[Any, np.ndarray]:
    """Numbers that R has yet to turn into text, as after `as.character(1:9)`."""
    texts = [None if number is None else f"{number:.15g}" for number in state.value[0].value.tolist()]
    return parse_r_object_info(RObjectType.STR.value), np.array(texts, dtype=object)


def read_r(path: Path) -> Any:
    """The object of an .rds file, or the objects of an .rda file by name.

    Named lists and S4 objects become dicts, data frames and matrices with names DataFrames, other vectors and matrices
    arrays, factors Categoricals, raw vectors bytes, and anything else `None`.
    """
    with ExitStack() as stack:
        stream = stack.enter_context(path.open("rb"))
        try:
            while unpack := _UNPACK.get(stream.peek(2)[:2]):  # GEO compresses R's compressed files again
                stream = stack.enter_context(io.BufferedReader(unpack(stream), 2**16))
            if stream.peek(3).startswith(b"RD"):
                stream.read(5)
            if stream.read(2) != b"X\n":
                raise ValueError("it lacks the header of R's binary format")
            tree = _Parser(stream).parse_all().object
            stream.read(1)  # at its end the checksum of the compression is tested
            return _convert(tree)
        except (NotImplementedError, RecursionError) as error:
            raise ValueError(f"{path} holds an R object that cannot be read ({error}). Save less in it.") from error
        except _DAMAGE as error:
            raise ValueError(
                f"{path} is damaged or is not an R data file ({error}). Pass a file written by R's saveRDS() or save()."
            ) from error


def _nodes(node: RObject | None) -> dict[Any, RObject]:
    """The values of a pair list, by name."""
    pairs = {}
    while node is not None and node.info.type is RObjectType.LIST:
        name = (node.tag.referenced_object or node.tag).value.value.decode(errors="replace") if node.tag else None
        pairs[name], node = node.value
    return pairs


def _pairs(node: RObject | None) -> dict[Any, Any]:
    return {name: _convert(value) for name, value in _nodes(node).items()}


def _convert(node: RObject) -> Any:
    match node.info.type:
        case RObjectType.RAW:
            return node.value
        case RObjectType.LIST:
            return _pairs(node)
        case RObjectType.S4:
            slots = _nodes(node.attributes)
            if ".xData" in slots and "Assays" in slots["class"].value[0]:  # Bioconductor's, until 2019
                environment = (slots[".xData"].referenced_object or slots[".xData"]).value
                fields = [_nodes(pairs) for pairs in (environment.frame, *(environment.hash_table.value or ()))]
                return {"data": _convert(next(names[".->data"] for names in fields if ".->data" in names))}
            return _pairs(node.attributes)
        case RObjectType.VEC:
            return _list([_convert(item) for item in node.value], _pairs(node.attributes))
        case RObjectType.STR | RObjectType.INT | RObjectType.REAL | RObjectType.LGL:
            return _vector(node.value, _pairs(node.attributes))
    return None


def _vector(values: np.ndarray, attributes: dict[str, Any]) -> Any:
    if "levels" in attributes and values.dtype.kind == "i":
        codes, levels = pd.factorize(attributes["levels"])
        return pd.Categorical.from_codes(np.append(-1, codes)[np.ma.filled(values, 0)], levels)
    values = values.reshape(attributes["dim"], order="F") if "dim" in attributes else values
    if values.ndim == 2 and (names := attributes.get("dimnames")):
        return pd.DataFrame(values, *(names.values() if isinstance(names, dict) else names), copy=False)
    return values


def _list(items: list[Any], attributes: dict[str, Any]) -> Any:
    if "names" not in attributes:
        return items
    names = [f"{name}" if name else f"[[{i + 1}]]" for i, name in enumerate(attributes["names"])]
    named = dict(zip(make_index_unique(pd.Index(names, dtype=object)), items, strict=True))
    if "data.frame" in attributes.get("class", ()):
        rows = attributes["row.names"]
        columns = {name: item for name, item in named.items() if getattr(item, "ndim", 0) == 1}
        return pd.DataFrame(columns, index=rows if rows.dtype.kind == "O" else None)
    return named
