"""The array types, and the smallest tools for them."""

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[np.float64]
Rows = npt.NDArray[np.intp]

EPS = float(np.finfo(float).eps)


def blocks(n: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def read_only(array: Array) -> Array:
    """Forbid writing to `array`, and return it. A Dask array has no such flag."""
    if isinstance(array, np.ndarray):
        array.setflags(write=False)
    return array
