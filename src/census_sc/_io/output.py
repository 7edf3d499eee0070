"""Files that appear whole or not at all."""

import io
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from census_sc._core.messages import logger

from .folders import files_read

StrPath = str | os.PathLike[str]

_STORE_PARTS = {"zarr.json", "X", "layers", "raw", "uns", "obs", "obsm", "obsp", "var", "varm", "varp"}


def is_zarr(path: Path) -> bool:
    """Whether `path` is the folder of a zarr group."""
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup"))


def _is_plain_store(folder: Path) -> bool:
    """Whether a folder holds one AnnData and nothing else, so that an output may replace it."""
    parts = {entry.name for entry in folder.iterdir() if not entry.name.startswith((".z", ".DS_Store"))}
    return folder.suffix.lower() == ".zarr" and is_zarr(folder) and {"obs", "var"} <= parts <= _STORE_PARTS


def _scratch_beside(path: Path) -> TemporaryDirectory[str]:
    if path.is_dir() and not _is_plain_store(path):
        raise IsADirectoryError(
            f"Cannot write {path}: it is a folder, and not a zarr store that holds one AnnData and nothing else. "
            "Choose another name."
        )
    try:
        return TemporaryDirectory(dir=path.parent, prefix=".census-")
    except OSError as error:
        raise OSError(f"Cannot write {path}: {error.strerror} ({path.parent}). Choose another place.") from error


def check_writable(path: StrPath, inputs: Iterable[StrPath] = ()) -> None:
    """Raise now if writing `path` would fail, or would change one of `inputs`."""
    check_inputs_are_safe(path := Path(path).expanduser(), inputs)
    _scratch_beside(path).cleanup()


def check_inputs_are_safe(path: Path, inputs: Iterable[StrPath]) -> None:
    """Raise if `path` is one of `inputs`, holds one, or lies within one that is a zarr store."""
    given = [Path(source).expanduser() for source in inputs]
    for source in (file for one in given for file in ([one] if is_zarr(one) else files_read(one))):
        same = path.samefile(source) if path.exists() and source.exists() else path.resolve() == source.resolve()
        holds = source.exists() and source.resolve().is_relative_to(path.resolve())
        if same or holds or (is_zarr(source) and path.resolve().is_relative_to(source.resolve())):
            raise ValueError(f"The output {path} would overwrite the input {source}. Choose another name.")


@contextmanager
def atomic_path(path: StrPath) -> Iterator[Path]:
    """A scratch path, with the same name, that takes the place of `path` if the block succeeds."""
    path = Path(path).expanduser()
    folder = _scratch_beside(path)
    scratch, old = Path(folder.name) / path.name, Path(folder.name) / f"{path.name}.old"

    def clear() -> None:
        if scratch.is_dir():
            _wait_for_zarr()
        if old.exists() and not path.exists():
            old.rename(path)
        folder.cleanup()

    with _before_termination(clear, f"Stopped while writing {path}."):
        try:
            yield scratch
            if path.is_dir():  # a folder cannot be replaced in one step
                path.rename(old)
            scratch.replace(path)
        except OSError as error:
            if error.errno is None:  # not the system's own error, so it says what happened already
                raise
            raise OSError(f"Cannot write {path}: {error.strerror}. Nothing was changed.") from error
        finally:
            clear()


class _PatientFile(io.FileIO):
    """Keeps the first error of a write, and pretends that it and all later writes succeeded.

    After that, reading raises the error, since HDF5 would crash on the half-written file.
    """

    error: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            if not self.error:
                return super().write(data)
        except OSError as error:
            self.error = error
        self.seek(len(data), os.SEEK_CUR)
        return len(data)

    def readinto(self, buffer: Any) -> int | None:
        if self.error:
            raise self.error
        return super().readinto(buffer)

    def truncate(self, size: Any = None) -> int:
        try:
            super().truncate(size)
        except OSError as error:
            self.error = self.error or error
        return size


@contextmanager
def failing_at_the_end(path: Path) -> Iterator[io.BufferedRandom]:
    """A new file that raises a failed write, as on a full disk, only on closing. HDF5 would crash if it were told."""
    file = _PatientFile(path, "w+")
    try:
        with io.BufferedRandom(file) as stream:
            yield stream
    finally:
        if file.error:
            raise file.error


@contextmanager
def _before_termination(clear: Callable[[], None], message: str) -> Iterator[None]:
    """Run `clear` on SIGTERM, which ends Python without running `finally`, unless the program has its own handler."""

    def stop(*_: object) -> None:
        logger.error(message)
        clear()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)

    ours = threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    if ours:
        signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        if ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _wait_for_zarr() -> None:
    """After a failure zarr's threads go on writing the other chunks, which would bring a removed folder back."""
    import asyncio

    from zarr.core.sync import sync

    async def others() -> None:
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)

    sync(others())
