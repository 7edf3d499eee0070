"""Cells from and to files."""

import gzip
import re
import shutil
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import anndata as ad
import h5py
import zarr

from census_sc._core.messages import logger
from census_sc._data import suggest

from . import folders, matrices, on_disk, spatial
from .count_table import read_counts
from .delimited import TEXT_TABLE, first_line
from .output import StrPath, atomic_path, failing_at_the_end, is_zarr

LARGE_BYTES = 2**29  # matrices beyond this stay on disk
R_SUFFIXES = (".rds", ".rda", ".rdata", ".robj")

_FORMATS = "an .h5ad, .h5mu, .zarr, .rds or .loom, a run's folder, a 10x .h5, an .mtx, or a .csv or .tsv of counts"
_PACKED = re.compile(r".*\.(zip|tar|tgz|gz|bz2|xz|zst|7z|rar)", re.IGNORECASE)
# What an HDF5 file or a zarr store is, by an entry that it has.
_OTHER_STORES = {
    "assays": "an h5Seurat file. In R, load it and save it with saveRDS()",
    "barcode_idx": "Cell Ranger's list of molecules. Give the feature_bc_matrix.h5 of the run",
    "tables": "a SpatialData store. Give the folder of one of its tables",
}
# The libraries warn of formats, coming changes and repeated names, none of which users can act on.
_quietly = partial(warnings.catch_warnings, action="ignore")


def read(path: StrPath, *, in_memory: bool = False) -> Any:
    """An AnnData or MuData. Unless `in_memory`, the large matrices of an AnnData file are left on disk."""
    path = _existing(path)
    if path.is_dir() and not is_zarr(path):
        path = folders.matrix_in(path)
        logger.info(f"Reading {path}")
    with _quietly():
        if path.name.lower().removesuffix(".gz").endswith(R_SUFFIXES):
            from .r_objects import read_cells

            return read_cells(path)
        if path.is_dir() or h5py.is_hdf5(path):
            return _read_store(path, in_memory)
        path.open("rb").close()  # raises if we may not read it
        if path.suffix.lower() in (".h5ad", ".h5mu", ".h5", ".loom"):
            raise OSError(f"{path} is not an HDF5 file, despite its name. Copy, download or unpack it again.")
        if folders.is_matrix_market(path):
            return spatial.with_positions(matrices.read_mtx(path), path)
        if TEXT_TABLE.fullmatch(path.name) or first_line(path):
            return spatial.with_positions(read_counts(path), path)
    if _PACKED.fullmatch(path.name):
        return _read_packed(path)
    raise ValueError(f"Cannot read {path}: its format is not known. Convert it to {_FORMATS}.")


def _read_packed(path: Path) -> Any:
    """An archive of a run, or a file that GEO has compressed."""
    with TemporaryDirectory() as folder:
        try:
            if path.suffix.lower() == ".zip":
                shutil.unpack_archive(path, folder, "zip")
            elif path.suffix.lower() == ".gz" and not path.name.lower().endswith(".tar.gz"):
                with gzip.open(path) as packed, Path(folder, path.stem).open("wb") as plain:
                    shutil.copyfileobj(packed, plain)
            else:
                shutil.unpack_archive(path, folder, "tar", filter="data")  # with any compression
        except Exception as error:  # each library fails in its own way
            raise OSError(f"Cannot unpack {path} ({error}). Unpack it first.") from error
        inside = list(Path(folder).glob("[!._]*"))
        try:
            return read(inside[0] if len(inside) == 1 else folder, in_memory=True)
        except (OSError, ValueError) as error:
            raise ValueError(f"After unpacking: {str(error).replace(folder, str(path))}") from error


def read_for_cluster(path: StrPath) -> tuple[ad.AnnData, ad.AnnData]:
    """An AnnData file with its matrices left on disk, and a twin of it whose matrices are Dask arrays."""
    path = _existing(path).resolve()  # workers have working directories of their own
    if not (is_zarr(path) or h5py.is_hdf5(path)) or not _is_anndata(root := _open(path)):
        raise ValueError(f"A cluster reads an AnnData in an .h5ad or a .zarr, and {path} is not one. Convert it first.")
    with _quietly():
        data = on_disk.open_anndata(root)
        return data, on_disk.as_dask(data)


def _existing(path: StrPath) -> Path:
    if not (path := Path(path).expanduser()).exists():
        raise FileNotFoundError(f"{path} does not exist. Give the path of {_FORMATS}.")
    return path


def _open(path: Path) -> Any:
    return zarr.open_group(path, mode="r") if path.is_dir() else h5py.File(path, "r")


def _is_anndata(root: Any) -> bool:
    return bool(root.attrs.get("encoding-type") == "anndata")


def _read_store(path: Path, in_memory: bool) -> Any:
    try:
        data = _read_known(path, root := _open(path), in_memory)
    except (MemoryError, PermissionError):
        raise
    except BlockingIOError as error:
        raise OSError(f"Cannot read {path}: another program has it open for writing. Close it there.") from error
    except Exception as error:  # each library fails in its own way
        is_cut = isinstance(error, OSError) and "plugin" not in str(error)  # a plugin is a rare kind of compression
        cause = "may be damaged or incomplete" if is_cut else "opens, but has a part that cannot be read"
        raise OSError(f"Cannot read {path}, which {cause}: {type(error).__name__}: {error}") from error
    if data is None:
        kind = next((kind for entry, kind in _OTHER_STORES.items() if entry in root), None)
        held = f"holds {suggest.listing(root, 4) or 'nothing'}, not cells. Give {_FORMATS}"
        raise ValueError(f"{path} {f'is {kind}' if kind else held}.")
    return spatial.with_positions(data, path) if path.suffix.lower() == ".h5" and isinstance(data, ad.AnnData) else data


def _read_known(path: Path, root: Any, in_memory: bool) -> Any:
    """The cells of an open HDF5 file or zarr store, or `None` if it is laid out in no known way."""
    if "mod" in root:
        import mudata

        return mudata.read_zarr(path) if path.is_dir() else mudata.read_h5mu(path)
    if _is_anndata(root) and not in_memory and on_disk.matrix_bytes(root) > LARGE_BYTES:
        return on_disk.open_anndata(root)
    if "obs" in root and "var" in root:
        return ad.read_zarr(path) if path.is_dir() else ad.read_h5ad(path)
    if "row_attrs" in root and "matrix" in root:
        return matrices.read_loom(root)
    return matrices.read_tenx(root) if path.is_file() and matrices.tenx_groups(root) else None


def check_output(path: StrPath, data: Any = None) -> None:
    """Raise if `write` does not know the format of `path`, or it cannot hold `data`."""
    held, suffixes = "cells", [".h5ad", ".h5mu", ".zarr"]
    if isinstance(data, ad.AnnData):
        held, suffixes = "an AnnData", [".h5ad", ".zarr"]
    elif data is not None:
        held, suffixes = "a MuData", [".h5mu", ".zarr"]
    if Path(path).suffix.lower() not in suffixes:
        table = ", or for the labels alone with .csv or .xlsx" if data is None else ""
        raise ValueError(f"Cannot write {held} to {path}. End the name with {' or '.join(suffixes)}{table}.")


def write(data: Any, path: StrPath, *, nullable_strings: bool = True) -> None:
    """Write an AnnData or MuData atomically, in the format that the name says."""
    check_output(path, data)
    with atomic_path(path) as scratch, _quietly(), ad.settings.override(allow_write_nullable_strings=nullable_strings):
        is_anndata = isinstance(data, ad.AnnData)
        fill = on_disk.write_anndata if is_anndata else on_disk.write_mudata
        if scratch.suffix.lower() == ".zarr":
            root = zarr.open_group(scratch, mode="w", zarr_format=getattr(ad.settings, "zarr_write_format", 3))
            fill(root, data)
            zarr.consolidate_metadata(root.store)
            return
        with failing_at_the_end(scratch) as stream:
            with h5py.File(stream, "w", userblock_size=0 if is_anndata else 512) as file:
                fill(file, data)
            if not is_anndata:  # an .h5mu starts with this mark
                stream.seek(0)
                stream.write(b"MuData (format-version=0.1.0;creator=census_sc)")
