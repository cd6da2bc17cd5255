"""Sharing work among the cores, without getting in the way of a program's own pools."""

import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

T = TypeVar("T")


def in_worker() -> bool:
    """Whether this is any thread but the main one of the main process."""
    processes = sys.modules.get("multiprocessing")  # which every pool's process has loaded
    in_child = processes is not None and processes.parent_process() is not None
    return in_child or threading.current_thread() is not threading.main_thread()


def over_range(function: Callable[[int, int], T], n: int, most: int) -> list[T]:
    """``function(start, stop)`` on stretches that cover ``range(n)``, in up to ``most`` threads.

    There are no more of them than BLAS may use, so that whatever limits it limits these too.
    """
    count = min(most, n)
    if count > 1:
        allowed = [] if in_worker() else [each.num_threads for each in _blas().lib_controllers]
        count = min(count, min(allowed, default=1))
    if count < 2:
        return [function(0, n)]
    mine, *others = pairwise(n * k // count for k in range(count + 1))
    # A pool that outlived the call would be dead in a forked process.
    with ThreadPoolExecutor(count - 1) as pool:
        running = [pool.submit(function, *each) for each in others]
        return [function(*mine), *(each.result() for each in running)]


def one_blas_thread(wanted: bool) -> AbstractContextManager[Any]:
    """For a long run of small products, each of which would wait for threads to wake.

    The limit holds for the whole process, so a worker, which could restore another's, sets none.
    """
    return _blas().limit(limits=1) if wanted and not in_worker() else nullcontext()


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
