"""Work spread over threads, in order, with a progress bar."""

import logging
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, TypeVar

import numba
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from census_sc._core.messages import logger

Item = TypeVar("Item")
T = TypeVar("T")

SECONDS_BEFORE_BAR = 2

_in_task = ContextVar("in_task", default=False)


def thread_count(n_jobs: int | None) -> int:
    """Threads for `n_jobs`: `None` and -1 mean every core that the process may use, -2 all but one."""
    if n_jobs == 0:
        raise ValueError("n_jobs is 0. Pass a number of threads, or -1 for all cores.")
    if _in_task.get():
        return 1
    cores = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    if n_jobs is None:
        return cores
    return n_jobs if n_jobs > 0 else max(1, cores + 1 + n_jobs)


def one_blas_thread() -> AbstractContextManager[object]:
    """Keep linear algebra on one thread: `run` already fills the cores, and sums then never depend on their number."""
    return _libraries(len(sys.modules)).limit(limits=1, user_api="blas")


@lru_cache(maxsize=1)
def _libraries(n_modules: int) -> ThreadpoolController:
    """Finding the loaded libraries takes milliseconds, so it is done again only after an import."""
    return ThreadpoolController()


def in_task() -> bool:
    """Whether this runs within `as_task`."""
    return _in_task.get()


@contextmanager
def as_task() -> Iterator[None]:
    """Work on the calling thread alone and show no bar, since other tasks fill the other cores."""
    token = _in_task.set(True)
    try:
        yield
    finally:
        _in_task.reset(token)


def blocks(n_rows: int, size: int) -> list[slice]:
    """Slices of at most `size` rows that cover `n_rows`."""
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def progress_bar(total: int, description: str | None, **style: Any) -> tqdm:
    """A bar that shows only for long work that has a description, if messages are on, and never in a log file."""
    quiet = description is None or _in_task.get() or not logger.isEnabledFor(logging.INFO)
    disable = quiet or (False if "ipykernel" in sys.modules else None)  # with None, tqdm draws only on a terminal
    return tqdm(
        total=total, desc=description, delay=SECONDS_BEFORE_BAR, mininterval=1, leave=False, disable=disable, **style
    )


def run(
    work: Callable[[Item], T], items: Sequence[Item], *, n_jobs: int | None = None, description: str | None = None
) -> Iterator[T]:
    """Yield `work(item)` for each item in order. Few results wait at a time, which bounds memory."""
    threads = thread_count(n_jobs)
    if _in_task.get() or len(items) <= 1 or (threads == 1 and description is None):
        yield from map(work, items)
        return
    # Not joblib: it polls for results every 10 ms, which is longer than a small sample takes.
    with ThreadPoolExecutor(threads) as pool, progress_bar(len(items), description) as bar:
        waiting: deque[Future[T]] = deque()
        try:
            for done in range(len(items)):
                waiting.extend(pool.submit(work, item) for item in items[done + len(waiting) : done + 4 * threads])
                yield waiting.popleft().result()
                bar.update()
        finally:
            pool.shutdown(cancel_futures=True)
