"""Which files of a pipeline's output hold the matrix, its genes and its cells."""

import re
from contextlib import suppress
from pathlib import Path

from census_sc._data import suggest

from .delimited import TEXT_TABLE, first_line

MATRIX_MARKET = re.compile(r".*\.mtx(\.txt)?(\.gz)?", re.IGNORECASE)
MAX_DEPTH = 5

# Where a folder holds its counts in several forms, the first of these is read.
_MATRICES = (
    MATRIX_MARKET,
    re.compile(r"(?!.*(molecule_info|analysis|probe_bc|peak_bc|tf_bc|feature_slice)).*\.h5", re.IGNORECASE),
    re.compile(r".*(exprMat_file|cell_by_gene|MolsPerCell(_Unfiltered)?).*\.csv(\.gz)?", re.IGNORECASE),
    re.compile(r".*\.(h5ad|h5mu|loom)", re.IGNORECASE),
)
_UNFILTERED = re.compile(r"(?<![a-z])(raw|unfiltered)(?![a-z])", re.IGNORECASE)
# Matrices that hold only a part of the counts, such as those for RNA velocity.
_PARTIAL = re.compile(r"(.*\.)?((un)?spliced|ambiguous|mature|nascent|nucleus|cell)\.mtx.*|UniqueAndMult.*")
# The words by which a file's name says what it lists, from the best. Pipelines differ in what they call the rows, so
# `read_mtx` swaps the two files if their content says so.
_LISTS = {
    "genes": "features genes gene feature genenames geneinfo var cols colnames col coldata".split(),
    "cells": "barcodes barcode cells cell cellnames cellinfo obs rows rownames row rowdata metadata".split(),
}
# By the name of a matrix, the table beside it in which an imaging run describes its cells.
_CELL_TABLES = {
    "exprMat_file": "metadata_file",
    "cell_by_gene": "cell_metadata",
    "cell_feature_matrix": "cells",
    "(filtered|raw)_feature_bc_matrix": "spatial/tissue_positions",
}


def is_matrix_market(path: Path) -> bool:
    """Whether a file is in the Matrix Market format, by its name or else by its first line."""
    return bool(MATRIX_MARKET.fullmatch(path.name)) or first_line(path).startswith("%%MatrixMarket")


def matrix_in(folder: Path) -> Path:
    """The matrix of a run. Preferred, in this order, is one that is filtered, near `folder`, and of all counts."""
    found: dict[tuple[bool, int, bool, int], list[Path]] = {}
    for depth in range(MAX_DEPTH + 1):
        for path in folder.glob("*/" * depth + "[!.]*.*"):
            kind = next((i for i, pattern in enumerate(_MATRICES) if pattern.fullmatch(path.name)), None)
            if kind is not None:
                is_raw = bool(_UNFILTERED.search(str(path.relative_to(folder))))
                found.setdefault((is_raw, depth, bool(_PARTIAL.fullmatch(path.name)), kind), []).append(path)
        if found and not min(found)[0]:
            break
    if not found:
        raise FileNotFoundError(f"{folder} is neither a zarr store nor a run's folder with a matrix. Name a file.")
    if len(best := sorted(found[min(found)])) > 1:
        names = suggest.listing(path.relative_to(folder) for path in best)
        raise ValueError(f"{folder} holds several matrices: {names}. Give the path of one.")
    return best[0]


def list_beside(matrix: Path, kind: str) -> Path:
    """The file that lists the "genes" or "cells" of an .mtx file: of several, the one named most like it."""
    roles = {*_LISTS["genes"], *_LISTS["cells"]} - {"metadata"}

    def words(path: Path) -> list[str]:
        return re.findall(r"[a-z]+|\d+", path.name.lower())

    neutral = {*roles, "metadata", "all", "names", "ids", "tsv", "csv", "txt", "gz", *words(matrix)}
    ranked = []
    siblings = [path for path in matrix.parent.iterdir() if path.name[0] != "."]
    for path in siblings:
        said = [word for word in words(path) if word in roles]
        role = said[-1] if said else "metadata" if "metadata" in words(path) else None
        is_text = TEXT_TABLE.fullmatch(path.name) or ".mtx_" in path.name or (not path.suffix and path.is_file())
        if role in _LISTS[kind] and is_text and path != matrix:
            shared = len(set(words(path)) & set(words(matrix)) - {"gz"} - roles)
            ranked.append((len(set(words(path)) - neutral), -shared, _LISTS[kind].index(role), path))
    # Beside several matrices, a file whose name has words that this matrix's lacks may be another sample's.
    if not ranked or (min(ranked)[0] and sum(bool(MATRIX_MARKET.fullmatch(path.name)) for path in siblings) > 1):
        raise FileNotFoundError(f"There is no {_LISTS[kind][0]}.tsv or the like beside {matrix}. Put it there.")
    return min(ranked)[-1]


def cell_table_beside(matrix: Path) -> Path | None:
    """The table of the cells' positions that Xenium, CosMx, MERSCOPE or Visium write, if it is there."""
    named = matrix.parent if matrix.name.startswith("matrix.mtx") else matrix
    for pattern, name in _CELL_TABLES.items():
        if found := re.fullmatch(rf"(?P<before>.*){pattern}(?P<after>[^.]*).*", named.name):
            before = re.sub(r"^GSM\d+", "GSM*", found["before"])  # GEO may number each file anew
            for end in (".csv", ".csv.gz", ".parquet"):
                if len(paths := list(named.parent.glob(f"{before}{name}{found['after']}{end}"))) == 1:
                    return paths[0]
    return None


def files_read(path: Path) -> list[Path]:
    """The files that reading `path` would open, such as the lists beside a matrix, as far as they can be found."""
    files = [path]
    with suppress(OSError, ValueError):
        files.append(matrix := matrix_in(path) if path.is_dir() else path)
        files += filter(None, [cell_table_beside(matrix)])
        files += (list_beside(matrix, kind) for kind in _LISTS if is_matrix_market(matrix))
    return files
