"""Where a step runs: in this process, in threads or copies of it, or on the Dask cluster that holds the matrix."""

import ctypes
import os
import pickle
import platform
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any
from uuid import uuid4

from census_sc._core.numeric import parallel
from census_sc._core.numeric.processes import can_fork, forked

Pending = Any
"""What `Workers.submit` returns: the result itself, or a future of it."""

CELLS_PER_TASK = 16_000
MANY_SPECIMENS = 24  # so many pay for starting processes
FEW_CELLS = 30  # the work on such small specimens is nearly all Python, in which threads only wait for each other
TASKS_AHEAD = 4  # for each of the cluster's threads; results wait on the workers, so their number is bounded


class Workers:
    """Runs functions on the workers of `client`, to which the `shared` objects travel only once, or else at once.

    With no client, `each` uses `n_jobs` cores. `forkable` says that a forked process can read the matrix.
    """

    def __init__(self, client: Any = None, *shared: Any, n_jobs: int | None = 1, forkable: bool = False) -> None:
        self.client, self._shared, self._n_jobs, self._forkable = client, shared, n_jobs, forkable

    @cached_property
    def _parcel(self) -> Any:
        # A task's result can be made again when its worker dies, which scattered data cannot.
        return self._submit(_Parcel, _pack(self._shared), name="census-model")

    def submit(self, function: Callable[..., Any], *args: Any) -> Pending:
        """Start `function(*args)`. An argument may be the pending result of an earlier call."""
        if self.client is None:
            return function(*args)
        import distributed

        places = {id(value): place for place, value in enumerate(self._shared) if value is not None}
        shared = {at: places[id(arg)] for at, arg in enumerate(args) if id(arg) in places}
        pending = {at: arg for at, arg in enumerate(args) if isinstance(arg, distributed.Future)}
        # Packed, since Dask would search the arguments for its own objects and rebuild the tuples among them.
        own = _pack({at: arg for at, arg in enumerate(args) if at not in shared and at not in pending})
        name = f"census-{function.__name__.strip('_')}"
        return self._submit(_call, function, self._parcel, shared, own, pending, name=name)

    def result(self, pending: Pending) -> Any:
        """Wait for a call, and raise what it raised."""
        return pending.result() if self.client else pending

    def results(self, calls: Iterable[Pending]) -> Iterator[Any]:
        """The results in order. `calls` should submit lazily: it is read only as far as keeps the workers busy."""
        waiting: deque[Pending] = deque()
        ahead = self._tasks_ahead()
        for call in calls:
            waiting.append(call)
            if len(waiting) > ahead:
                yield self.result(waiting.popleft())
                ahead = self._tasks_ahead()  # workers may have joined
        while waiting:
            yield self.result(waiting.popleft())

    def each(self, tasks: Callable[[int], Iterable[Pending]], sizes: Sequence[int]) -> Iterator[tuple[int, Any]]:
        """The index of a specimen with each result of its `tasks`, for specimens of these `sizes` in any order.

        Small specimens are worked on side by side. A large one is better split over the threads.
        """
        cores = 1 if self.client else min(parallel.thread_count(self._n_jobs), len(sizes))
        most = min(CELLS_PER_TASK, sum(sizes) / cores * 1.2) if cores > 1 else -1
        small, owners = [index for index, size in enumerate(sizes) if size <= most], deque[int]()

        def of_large() -> Iterator[Pending]:
            for index in (index for index, size in enumerate(sizes) if size > most):
                for task in tasks(index):
                    owners.append(index)
                    yield task

        def of_small(index: int) -> list[tuple[int, Any]]:
            with parallel.as_task():
                return [(index, result) for result in tasks(index)]

        for result in self.results(of_large()):
            yield owners.popleft(), result
        if self._forkable and len(small) >= MANY_SPECIMENS and can_fork():
            done = forked(of_small, small, min(cores, len(small)))
        else:
            done = parallel.run(of_small, small, n_jobs=self._n_jobs if sum(sizes) >= FEW_CELLS * len(sizes) else 1)
        for results in done:
            yield from results

    def _tasks_ahead(self) -> int:
        return TASKS_AHEAD * max(1, sum(self.client.nthreads().values())) if self.client else 0

    def _submit(self, function: Callable[..., Any], *args: Any, name: str) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(function, *args, key=f"{name}-{uuid4().hex}")


class _Parcel:
    """Packed objects that are unpacked once on each worker, where they then keep their caches."""

    def __init__(self, packed: bytes) -> None:
        self.packed = packed

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return _Parcel, (self.packed,)

    @cached_property
    def content(self) -> Any:
        _reuse_memory()
        return pickle.loads(self.packed)


def _reuse_memory() -> None:
    """Let glibc keep up to 64 MB of freed memory, as it does outside Dask.

    Dask starts its workers with a setting by which every temporary array is asked of the system anew. That takes as
    long as all our work.
    """
    if "MALLOC_TRIM_THRESHOLD_" in os.environ and platform.libc_ver()[0] == "glibc":
        libc, trim_threshold, mmap_threshold = ctypes.CDLL(None), -1, -3
        libc.mallopt(trim_threshold, 2**26)
        libc.mallopt(mmap_threshold, 2**25)


def _pack(content: Any) -> bytes:
    import cloudpickle

    return cloudpickle.dumps(content)


def _call(function: Callable[..., Any], parcel: _Parcel, shared: dict, own: bytes, finished: dict) -> Any:
    args = {at: parcel.content[place] for at, place in shared.items()} | pickle.loads(own) | finished
    with parallel.as_task(), parallel.one_blas_thread():
        return function(*(args[at] for at in range(len(args))))
