"""The array types, and the smallest tools for them."""

from typing import TypeVar

import numpy as np
import numpy.typing as npt

T = TypeVar("T")

Array = npt.NDArray[np.float64]
Rows = npt.NDArray[np.intp]

EPS = float(np.finfo(float).eps)


def blocks(n: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def read_only(value: T) -> T:
    """Forbid writing to a NumPy array, and return it. Anything else is returned as it is."""
    if isinstance(value, np.ndarray):
        value.setflags(write=False)
    return value
