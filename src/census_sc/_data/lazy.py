"""Arrays and tables that are still on disk or on a Dask cluster."""

import sys
from contextlib import suppress
from typing import Any


def active_client() -> Any:
    """The client of `dask.distributed`, or `None`."""
    if distributed := sys.modules.get("distributed"):  # if nobody has imported it, there is no client
        with suppress(ValueError):
            return distributed.get_client()
    return None


def scheduler_for(array: Any) -> Any:
    """How to compute a Dask array: on the cluster if it is held there, else on this thread, since we have our own."""
    distributed = sys.modules.get("distributed")
    return active_client() if distributed and distributed.futures_of(array) else "synchronous"


def loaded(element: Any) -> Any:
    """`element` in memory, if it is a matrix or a table of `read_lazy` or of a backed file; else as it is."""
    if hasattr(type(element), "to_memory"):
        return element.to_memory()
    return element.compute(scheduler=scheduler_for(element)) if hasattr(type(element), "compute") else element
