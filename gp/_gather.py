"""For the few jobs that need all the rows at once."""

from typing import Any

import numpy as np

from gp._backend import CPU
from gp._inputs import Array
from gp._rows import is_dask


def gathered(array: Any, job: str) -> Array:
    """An array, a memory map or a Dask array as float64 in this process, if there is room."""
    if is_dask(array) or array.dtype != float:
        CPU.require(2 * array.size, f"{job}, which gathers the data,", "Use fewer rows.")
    return np.asarray(array, dtype=float)
