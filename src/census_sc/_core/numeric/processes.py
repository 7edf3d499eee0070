"""Work spread over forked copies of this process.

A small sample's work is mostly Python, which threads cannot run side by side. A forked process starts in milliseconds
and shares the matrix, the models and the compiled kernels, where a fresh one would take seconds and a copy of each.
"""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

T = TypeVar("T")

MOST_PER_MESSAGE = 8  # items; fewer cost more in messages, and more leave a process idle at the end

_inherited: list[Callable[[int], Any]] = []


def can_fork() -> bool:
    """Only Linux forks safely, and not a program that works in threads or is itself the worker of a pool."""
    is_main = threading.current_thread() is threading.main_thread() and multiprocessing.parent_process() is None
    return sys.platform == "linux" and is_main


def forked(work: Callable[[int], T], items: Sequence[int], n_processes: int) -> Iterator[T]:
    """Yield `work(item)` for each item in order. Whatever `work` changes in a copy is lost."""
    yield work(items[0])  # here, so that the copies inherit what it loads and compiles
    pool = ProcessPoolExecutor(n_processes, multiprocessing.get_context("fork"), _adopt, (work,))
    try:
        with warnings.catch_warnings():
            # Any idle thread, as of a notebook, sets this off. The copies use none of those threads' locks.
            warnings.filterwarnings("ignore", ".*fork.*multi-threaded|.*multi-threaded.*fork")
            size = min(MOST_PER_MESSAGE, len(items) // (4 * n_processes) + 1)
            results = pool.map(_work_on, items[1:], chunksize=size)
        yield from results
    except BrokenProcessPool:
        raise ChildProcessError("A worker process was ended, perhaps for want of memory. Lower n_jobs.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _adopt(work: Callable[[int], Any]) -> None:
    """The first process deals with Ctrl-C, and no copy outlives it."""
    _inherited.append(work)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    multiprocessing.parent_process().join()  # type: ignore[union-attr]
    os._exit(1)


def _work_on(item: int) -> Any:
    return _inherited[0](item)
