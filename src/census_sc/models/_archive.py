"""The container of a model file: a zip of a JSON manifest, raw arrays and their SHA-256."""

import hashlib
import json
import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from census_sc._io.output import StrPath, atomic_path

FORMAT_VERSION = 2  # in version 1 every decision has trees
LIMITS = {"manifest.json": 16 << 20, "arrays.bin": 512 << 20, "sha256": 64}  # unpacked bytes
DTYPES = ("<f4", "<i4")
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ArithmeticError, RuntimeError, OSError)
"""What the zip and JSON readers, and code that meets the wrong shape of JSON, raise besides ValueError."""


def encode(manifest: Mapping[str, Any], arrays: Mapping[str, NDArray]) -> dict[str, bytes]:
    """The content of each member of the zip file."""
    index = [[name, array.dtype.str, array.shape] for name, array in arrays.items()]
    whole = {"format_version": FORMAT_VERSION, **manifest, "arrays": index}
    text = json.dumps(whole, allow_nan=False, default=np.generic.item).encode()
    numbers = b"".join(array.tobytes() for array in arrays.values())
    return {"manifest.json": text, "arrays.bin": numbers, "sha256": hashlib.sha256(text + numbers).hexdigest().encode()}


def write(members: Mapping[str, bytes], path: StrPath) -> None:
    """Write the same bytes for the same members."""
    _check_sizes({name: len(content) for name, content in members.items()})
    with atomic_path(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def _check_sizes(sizes: Mapping[str, int]) -> None:
    for name, limit in LIMITS.items():
        if sizes[name] > limit:
            raise ValueError(f"The model's {name} unpacks to {sizes[name]:,} bytes, and the limit is {limit:,}.")


@contextmanager
def reading(path: Path) -> Iterator[dict[str, bytes]]:
    """The members of a file. Any fault in them, here or in the caller's block, becomes a ValueError that names it."""
    path.open("rb").close()  # so that a missing or unreadable file is not called damaged
    try:
        with zipfile.ZipFile(path) as archive:
            _check_sizes({name: archive.getinfo(name).file_size for name in LIMITS})
            if {archive.getinfo(name).compress_type for name in LIMITS} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
                raise ValueError("It is packed by a method whose memory use cannot be bounded.")
            members = {name: archive.open(name).read(limit) for name, limit in LIMITS.items()}
        yield members
    except ValueError as error:
        raise ValueError(f"Cannot load the model {path}. {error}") from error
    except DAMAGE as error:
        raise ValueError(
            f"Cannot load the model {path}. It is truncated, damaged or not a census_sc model ({error})."
        ) from error


def decode(members: Mapping[str, bytes]) -> tuple[dict[str, Any], dict[str, NDArray]]:
    """The manifest and the arrays, after checking the format's version and the checksum."""
    text, numbers, digest = (members[name] for name in LIMITS)
    manifest = json.loads(text)
    if (version := manifest["format_version"]) not in range(1, FORMAT_VERSION + 1):
        raise ValueError(
            f"Its format is version {version}, and this release reads up to {FORMAT_VERSION}. Upgrade census-sc."
        )
    if hashlib.sha256(text + numbers).hexdigest().encode() != digest:
        raise ValueError("Its content does not match its checksum, so it was altered. Get a fresh copy.")
    arrays, offset = {}, 0
    for name, dtype, shape in manifest["arrays"]:
        if dtype not in DTYPES or len(shape) > 2 or not all(isinstance(size, int) and size >= 0 for size in shape):
            raise ValueError(f"The array {name!r} has an unknown type or shape.")
        arrays[name] = np.frombuffer(numbers, dtype, math.prod(shape), offset).reshape(shape).copy()
        offset += arrays[name].nbytes
    return manifest, arrays
