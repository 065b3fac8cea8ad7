"""One thread pool for compiled and NumPy work. It is safe under fork, joblib and users' own threads."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, reduce
from typing import Any

import joblib
import numba
import numpy as np
from threadpoolctl import ThreadpoolController

SMALL_JOB_ROWS = 20_000  # below this, handing work to a thread costs more than it saves


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max_workers=256, thread_name_prefix="cyclic_te")


@cache
def _permitted_cores() -> int:
    # joblib knows of container quotas, and sets NUMBA_NUM_THREADS in its workers.
    return min(joblib.cpu_count(), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def keep_memory_warm() -> None:
    """Make glibc reuse the row passes' temporary arrays, where it would map and fault in fresh pages for each.

    It raises its thresholds to the largest block that has been freed, up to 32 MB (see mallopt(3)). These pages
    are never touched, so this costs nothing elsewhere.
    """
    np.empty(31 << 20, np.uint8)


def thread_count(n_jobs: int | None, n_rows: int) -> int:
    if n_rows < SMALL_JOB_ROWS:
        return 1
    if n_jobs is None:
        return _permitted_cores()
    return n_jobs if n_jobs > 0 else max(_permitted_cores() + 1 + n_jobs, 1)


def map_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], n_threads: int
) -> list[Result]:
    """`function` of each item, in the items' order. The calling thread takes its share."""
    n_threads = min(n_threads, len(items))
    if n_threads <= 1:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = iter(range(len(items)))

    def work() -> None:
        for position in waiting:
            results[position] = function(items[position])

    helpers = [_pool().submit(work) for _ in range(n_threads - 1)]
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return results


def reduce_threads[Item, Result](
    merge: Callable[[Result, Result], Result], function: Callable[[Item], Result], items: Sequence[Item], n_threads: int
) -> Result:
    """`function` of each item, merged in the items' order as the results come: each waits only for those before it."""
    if min(n_threads, len(items)) <= 1:
        return reduce(merge, map(function, items))
    ready: dict[int, Result] = {}
    merged: list[Result] = []
    merging, due = threading.Lock(), 0

    def work(position: int) -> None:
        nonlocal due
        ready[position] = function(items[position])
        with merging:
            while due in ready:
                merged[:] = [reduce(merge, [*merged, ready.pop(due)])]
                due += 1

    map_threads(work, range(len(items)), n_threads)
    return merged[0]


class _SerialBlas:
    """Holds BLAS to one thread while any fit runs: its idle threads spin, and would starve ours."""

    def __init__(self) -> None:
        self.lock, self.fits = threading.Lock(), 0
        self.controller: ThreadpoolController | None = None

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self.lock:
            self.controller = self.controller or ThreadpoolController()
            if self.fits == 0:
                self.limit = self.controller.limit(limits=1, user_api="blas")
                self._let_go()
            self.fits += 1
        try:
            yield
        finally:
            with self.lock:
                self.fits -= 1
                if self.fits == 0:
                    self.limit.restore_original_limits()
                    self._let_go()

    def _let_go(self) -> None:
        """Only the thread that set a limit may change it, until it leaves a `with` block. Any fit may end last."""
        assert self.controller is not None
        with self.controller.limit(limits=None):
            pass


serial_blas = _SerialBlas()


def _forget_parent() -> None:
    _pool.cache_clear()
    serial_blas.lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)
keep_memory_warm()
