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

CELLS_PER_TASK, CELLS_ON_ONE_WORKER = 16_000, 100_000
MANY_SPECIMENS = 24  # from this number on, processes save more time than starting them takes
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

    def each(
        self, work: Callable[..., Iterable[Any]], jobs: Sequence[tuple], sizes: Sequence[int], side_by_side: bool = True
    ) -> Iterator[tuple[int, Any]]:
        """All that `work(workers, *job)` yields, with the job's index, for specimens of these `sizes` in any order.

        A small specimen is one task, beside others. A large one is worked on here, and may use the `workers` itself.
        """
        cores = parallel.thread_count(self._n_jobs)
        share = sum(sizes) / min(cores, max(len(sizes), 2))  # the cells for each core, if the work is split evenly
        most = CELLS_ON_ONE_WORKER if self.client else min(CELLS_PER_TASK, 1.2 * share)
        small = [index for index, size in enumerate(sizes) if size <= most and side_by_side]
        for index in sorted(set(range(len(jobs))) - set(small)):
            yield from ((index, found) for found in work(self, *jobs[index]))

        def here(index: int) -> list[Any]:
            with parallel.as_task():
                return _whole(work, *jobs[index])

        if self.client:
            done = self.results(self.submit(_whole, work, *jobs[index]) for index in small)
        elif self._forkable and cores > 1 and len(small) >= MANY_SPECIMENS and can_fork():
            done = forked(here, small, min(cores, len(small)))
        else:
            done = parallel.run(here, small, n_jobs=self._n_jobs if sum(sizes) >= FEW_CELLS * len(sizes) else 1)
        for index, results in zip(small, done, strict=True):
            yield from ((index, found) for found in results)

    def _tasks_ahead(self) -> int:
        return TASKS_AHEAD * max(1, sum(self.client.nthreads().values())) if self.client else 0

    def _submit(self, function: Callable[..., Any], *args: Any, name: str) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(function, *args, key=f"{name}-{uuid4().hex}")


def _whole(work: Callable[..., Iterable[Any]], *args: Any) -> list[Any]:
    return list(work(Workers(), *args))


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
