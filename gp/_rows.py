"""Passes over data that may not fit in memory: arrays, memory maps and Dask arrays alike.

A pass is a function of one block of rows, and a way to merge two of its results. Dask is imported
only once one of its arrays has been seen.
"""

# Dask has few annotations.
# mypy: allow-untyped-calls

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from gp._arrays import Array
from gp._backend import CPU

T = TypeVar("T")

SCAN_ROWS = 2**16  # looked through at a time, so that a memory map may be larger than memory
_FAN_IN = 8  # results that one Dask task merges


def is_dask(values: Any) -> bool:
    return type(values).__module__.startswith("dask.")


def over_rows(
    function: Callable[..., T], merge: Callable[[T, T], T], arrays: Sequence[Any], height: int
) -> T:
    """``function`` of the same rows of each array, merged in order over all the rows.

    It gets float64 blocks of at most ``height`` rows, and None for None; an empty block if there
    are no rows. Neither it nor ``merge`` may write to its arguments, as Dask may run a task twice.
    """
    job = _Pass(function, merge, height)
    return _on_dask(job, arrays) if any(map(is_dask, arrays)) else job.run(*arrays)


def merged(results: Iterable[T], merge: Callable[[T, T], T]) -> T:
    """Merge as a balanced tree, in which rounding errors and memory grow only as log n."""
    waiting: list[T] = []
    for count, result in enumerate(results, 1):
        while count % 2 == 0:
            result, count = merge(waiting.pop(), result), count // 2
        waiting.append(result)
    while len(waiting) > 1:
        waiting.append(merge(waiting.pop(-2), waiting.pop()))
    return waiting[0]


def added(first: Any, second: Any) -> Any:
    """The merge of named tuples whose fields are sums."""
    return first._make(a + b for a, b in zip(first, second, strict=True))


def fetch(arrays: Sequence[Any], rows: Any) -> list[Any]:
    """Some rows of each array, in memory."""
    parts = [None if each is None else each[rows] for each in arrays]
    if any(map(is_dask, parts)):
        from dask.base import compute

        parts = compute(*parts)
    return [_floats(each) for each in parts]


def sample_rows(arrays: Sequence[Any], size: int) -> list[Any]:
    """At most ``size`` rows of each array, in a random order that only the lengths decide."""
    rng, n = np.random.default_rng(0), len(arrays[0])
    size = min(size, n)
    # One from each of equal stretches, so that sorted data have no long gaps.
    edges = np.arange(size + 1) * n // max(size, 1)
    rows, order = rng.integers(edges[:-1], edges[1:]), rng.permutation(size)
    return [None if part is None else part[order] for part in fetch(arrays, rows)]


def repeated(value: float, like: Any) -> Any:
    """A number for each row of an array, in no memory."""
    if is_dask(like):
        return np.full_like(like if like.ndim == 1 else like[:, 0], value)
    return np.broadcast_to(value, len(like))


def gathered(array: Any, job: str) -> Array:
    """An array, a memory map or a Dask array as float64 in this process, if there is room."""
    if is_dask(array) or array.dtype != float:
        CPU.require(2 * array.size, f"{job}, which gathers the data,", "Use fewer rows.")
    return np.asarray(array, dtype=float)


def first_failure(array: Any, test: Callable[[Array], Any]) -> int | None:
    """The first row that has an entry which fails a test."""
    n_good, failed = over_rows(partial(_run_of, test), _longer_run, [array], SCAN_ROWS)
    return n_good if failed else None


def _run_of(test: Callable[[Array], Any], block: Array) -> tuple[int, bool]:
    """How many rows pass before one fails, and whether one does."""
    passed = test(block)
    if passed.all():
        return len(block), False
    return int(passed.argmin()) // (passed.size // len(block)), True


def _longer_run(first: tuple[int, bool], second: tuple[int, bool]) -> tuple[int, bool]:
    return first if first[1] else (first[0] + second[0], second[1])


def _floats(block: Any) -> Any:
    return None if block is None else np.asarray(block, dtype=float)


@dataclass(frozen=True)
class _Pass(Generic[T]):
    function: Callable[..., T]
    merge: Callable[[T, T], T]
    height: int

    def run(self, *arrays: Any) -> T:
        starts = range(0, len(arrays[0]) or 1, self.height)
        blocks = (fetch(arrays, slice(start, start + self.height)) for start in starts)
        return merged((self.function(*block) for block in blocks), self.merge)


def _on_dask(job: _Pass[T], arrays: Sequence[Any]) -> T:
    from dask.delayed import delayed

    heights = next(filter(is_dask, arrays)).chunks[0]
    if len(heights) > 2 * (1 + sum(heights) // job.height) and len(heights) > _FAN_IN:
        # Each chunk costs a task and a result, which a few rows do not repay.
        heights = job.height
    chunks = [_chunks(each, heights) for each in arrays if each is not None]
    given = [each is not None for each in arrays]
    # As a node of the graph, the job travels once to each worker, and not with each task.
    shared = delayed(job, traverse=False)
    results = [delayed(_run)(shared, given, *chunk) for chunk in zip(*chunks, strict=True)]
    while len(results) > 1:
        groups = (results[i : i + _FAN_IN] for i in range(0, len(results), _FAN_IN))
        results = [delayed(merged)(group, job.merge) for group in groups]
    total: T = results[0].compute()
    return total


def _chunks(array: Any, heights: Any) -> Any:
    """Whole rows, in chunks of these heights."""
    from dask.array.core import normalize_chunks
    from dask.delayed import delayed

    shape = (heights, *array.shape[1:])
    if is_dask(array):
        return array.rechunk(shape).to_delayed().ravel()
    # Views, since from_array would copy a whole memory map into memory.
    ends = np.cumsum(normalize_chunks(shape, array.shape)[0])
    return [delayed(part, traverse=False) for part in np.split(array, ends[:-1])]


def _run(job: _Pass[T], given: list[bool], *chunks: Any) -> T:
    remaining = iter(chunks)
    return job.run(*(next(remaining) if each else None for each in given))
