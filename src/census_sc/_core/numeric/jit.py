"""The numba options of every kernel.

Kernels are serial and release the GIL; `parallel.run` spreads chunks of rows over threads. Unlike `prange`, that
compiles quickly, is safe inside Dask workers, and gives the same result for any number of threads.
"""

from collections.abc import Callable
from contextlib import suppress
from threading import Lock
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from census_sc._core.messages import logger

F = TypeVar("F", bound=Callable[..., Any])


class _FirstCompilation(event.Listener):
    """Says once why the process pauses. Numba sends no event for a kernel that it finds in its cache."""

    def __init__(self) -> None:
        self._unsaid = Lock()

    def on_start(self, compilation: event.Event) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""  # pynndescent makes functions that have none
        if module.startswith("census_sc.") and self._unsaid.acquire(blocking=False):
            logger.info("First use of a step: compiling it takes some seconds. The result is cached for later runs.")

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _FirstCompilation())


def kernel(function: F, **options: Any) -> F:
    """Compile `function` on first use, and keep the result beside the package or else in the user's cache folder."""
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        compiled.enable_caching()
    return cast("F", compiled)


def summing_kernel(function: F) -> F:
    """A `kernel` that may add up in another order than the loop's, so that long sums compile to vector code."""
    return kernel(function, fastmath={"reassoc"})
