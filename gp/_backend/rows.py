"""Passes over data that may not fit in memory: arrays, memory maps and Dask arrays alike.

A pass is a function of one block of rows, and a way to merge two of its results. Dask is imported
only once one of its arrays has been seen.
"""

# Dask has few annotations.
# mypy: allow-untyped-calls

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from gp._backend.cpu import CPU
from gp._util.arrays import Array

T = TypeVar("T")

SCAN_ROWS = 2**16  # looked through at a time, so that a memory map may be larger than memory
_FAN_IN = 8  # results that one Dask task merges


def is_dask(values: Any) -> bool:
    return type(values).__module__.startswith("dask.")


def computed(values: Sequence[Any]) -> list[Any]:
    """With all that Dask backs in memory. A source that several share is read once."""
    lazy = [hasattr(type(each), "__dask_graph__") and each.__dask_graph__() for each in values]
    if not any(lazy):
        return list(values)
    from dask.base import compute

    results = iter(compute(*itertools.compress(values, lazy)))
    return [next(results) if graph else each for each, graph in zip(values, lazy, strict=True)]


def with_known_chunks(arrays: Sequence[Any]) -> list[Any]:
    """With Dask arrays as copies, which assigning to the user's cannot reach, of known shapes."""
    arrays = [each.copy() if is_dask(each) else each for each in arrays]
    unknown = [k for k, each in enumerate(arrays) if np.isnan(each.shape).any()]
    if unknown:
        from dask.base import compute
        from dask.delayed import delayed

        blocks = [arrays[k].to_delayed(optimize_graph=False) for k in unknown]
        shapes = compute(*([delayed(np.shape)(each) for each in grid.flat] for grid in blocks))
        for k, grid, found in zip(unknown, blocks, shapes, strict=True):
            table = np.reshape(found, (len(grid), -1, grid.ndim))
            chunks = (table[:, 0, 0], table[0, :, -1])[: grid.ndim]
            sizes = tuple(tuple(each.tolist()) for each in chunks)
            arrays[k] = arrays[k].map_blocks(np.asanyarray, chunks=sizes, dtype=arrays[k].dtype)
    return arrays


def over_rows(
    function: Callable[..., T],
    merge: Callable[[T, T], T],
    arrays: Sequence[Any],
    height: int,
    as_floats: bool = True,
) -> T:
    """``function`` of the same rows of each array, merged in order over all the rows.

    It gets blocks of at most ``height`` rows, and None for None; an empty block if there are no
    rows. Neither it nor ``merge`` may write to its arguments, as Dask may run a task twice.
    """
    job = _Pass(function, merge, height, as_floats)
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


def fetch(arrays: Sequence[Any], rows: Any, as_floats: bool = True) -> list[Any]:
    """Some rows of each array, in memory."""
    parts = [None if each is None else each[rows] for each in arrays]
    parts = computed(parts)
    return [_floats(each) for each in parts] if as_floats else parts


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


def all_gathered(arrays: Sequence[Any], job: str) -> list[Any]:
    """Arrays, memory maps or Dask arrays as float64 in this process, if there is room."""
    copied = [a for a in arrays if a is not None and (is_dask(a) or a.dtype != float)]
    entries = 2 * sum(array.size for array in copied)
    CPU.require(entries, f"{job}, which gathers the data,", "Use fewer rows.")
    return [_floats(each) for each in computed(arrays)]


def gathered(array: Any, job: str) -> Array:
    whole: Array = all_gathered([array], job)[0]
    return whole


def _floats(block: Any) -> Any:
    return None if block is None else np.asarray(block, dtype=float)


@dataclass(frozen=True)
class _Pass(Generic[T]):
    function: Callable[..., T]
    merge: Callable[[T, T], T]
    height: int
    as_floats: bool

    def run(self, *arrays: Any) -> T:
        starts = range(0, len(arrays[0]) or 1, self.height)
        blocks = (
            fetch(arrays, slice(start, start + self.height), self.as_floats) for start in starts
        )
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
        # Optimised alone, each array would fuse a shared source into its own tasks.
        return array.rechunk(shape).to_delayed(optimize_graph=False).ravel()
    # Views, since from_array would copy a whole memory map into memory.
    ends = np.cumsum(normalize_chunks(shape, array.shape)[0])
    return [delayed(part, traverse=False) for part in np.split(array, ends[:-1])]


def _run(job: _Pass[T], given: list[bool], *chunks: Any) -> T:
    remaining = iter(chunks)
    return job.run(*(next(remaining) if each else None for each in given))
