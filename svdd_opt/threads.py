"""One shared thread pool that keeps within the user's thread limit."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Pool:
    def __init__(self) -> None:
        self.cores = cpu_count()
        self.executor = ThreadPoolExecutor(self.cores, thread_name_prefix="svdd_opt")
        self.libraries = ThreadpoolController()
        self.lock = threading.RLock()
        self.working: set[int] = set()  # the threads at work in a `thread_map`
        self.booked = 0  # helpers that have not started yet


_pool = cache(_Pool)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of its parent's threads


def thread_limit() -> int:
    """The cores available, or less where `OMP_NUM_THREADS` (set by Dask and joblib) or threadpoolctl asks for less."""
    pool = _pool()
    asked = os.environ.get("OMP_NUM_THREADS", "")
    limits = [library.num_threads for library in pool.libraries.lib_controllers]
    return max(1, min(pool.cores, int(asked) if asked.isdigit() else pool.cores, *filter(None, limits)))


def idle_cores() -> int:
    """How many helpers a `thread_map` in this thread would find now."""
    pool = _pool()
    working = pool.booked + len(pool.working | {threading.get_ident()})
    return 0 if working >= pool.cores else max(0, thread_limit() - working)


def thread_map(function: Callable[[Item], Result], items: Sequence[Item], worth_threads: bool = True) -> list[Result]:
    """`[function(item) for item in items]`, helped by the cores that are idle now. Calls may nest."""
    if not worth_threads:
        return list(map(function, items))
    pool = _pool()
    results: dict[int, Result] = {}
    waiting = list(range(len(items)))[::-1]

    def work(is_helper: bool) -> None:
        thread = threading.get_ident()
        with pool.lock:
            nested = thread in pool.working
            pool.working.add(thread)
            pool.booked -= is_helper
        try:
            while True:
                with pool.lock:
                    if not waiting:
                        return
                    position = waiting.pop()
                results[position] = function(items[position])
        finally:
            with pool.lock:
                waiting.clear()  # after an error or Ctrl-C the others stop too
                if not nested:
                    pool.working.remove(thread)

    with pool.lock:
        helper_count = max(0, min(idle_cores(), len(items) - 1))
        pool.booked += helper_count
    helpers = [pool.executor.submit(work, True) for _ in range(helper_count)]
    try:
        work(False)
    finally:
        wait(helpers)
    for helper in helpers:
        helper.result()
    return [results[position] for position in range(len(items))]


class Relay:
    """One stage of a pipeline: it does its jobs in order, each while the caller prepares the next."""

    def __init__(self) -> None:
        self._executor, self._pending = ThreadPoolExecutor(1, thread_name_prefix="svdd_opt"), list[Future[None]]()

    def hand_over(self, job: Callable[[], None], worth_a_thread: bool) -> None:
        self.finish()
        if worth_a_thread and thread_limit() > 1:
            self._pending.append(self._executor.submit(job))
        else:
            job()

    def finish(self) -> None:
        """Wait for the last job, and raise its error."""
        wait(self._pending)  # Ctrl-C here leaves it pending
        while self._pending:
            self._pending.pop().result()

    def close(self) -> None:
        self._executor.shutdown()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Run LAPACK on one thread: its rounding depends on the thread count, and results must not."""
    pool = _pool()
    with pool.lock, pool.libraries.limit(limits=1, user_api="blas"):
        yield
