"""The one pass over the data: blocks of rows become triangles, and triangles merge."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import lapack

from gp._backend.rows import over_rows
from gp._util.arrays import Array
from gp.bases.bound import FeatureMap

_BLOCK_ENTRIES = 2**19  # 4 MB


@dataclass(frozen=True)
class Summary:
    """Some rows of [Φ t], rotated into at most M + 1 rows that give the same posterior.

    Rotations keep the condition number of Φ, which forming ΦᵀΦ would square.
    """

    rows: Array
    n: int  # how many rows it stands for


def summarise(basis: FeatureMap, x: Array, t: Array) -> Summary:
    """The summary of one block of rows."""
    return Summary(rotated(augmented(basis, x, t)), len(t))


def merge(first: Summary, second: Summary) -> Summary:
    """The summary of both sets of rows."""
    a, b = first.rows, second.rows
    stacked = np.concatenate([a, b], out=np.empty((len(a) + len(b), a.shape[1]), order="F"))
    return Summary(rotated(stacked), first.n + second.n)


def summarise_all(basis: FeatureMap, x: Array, t: Array) -> Summary:
    return over_rows(partial(summarise, basis), merge, [x, t], block_height(basis.size))


def block_height(width: int) -> int:
    # Blocks much taller than wide keep the merges a small part of the work.
    return max(_BLOCK_ENTRIES // max(width, 32), min(16 * width, 2**24 // width), 1)


def augmented(basis: FeatureMap, x: Array, t: Array) -> Array:
    """[Φ t], column-major."""
    rows = np.empty((len(t), basis.size + 1), order="F")
    rows[:, :-1], rows[:, -1] = basis.design(x), t
    return rows


def rotated(rows: Array) -> Array:
    """The R of a QR factorisation, which overwrites `rows`; or the rows, if they are no more."""
    height, width = rows.shape
    if height <= width:
        return rows
    panel = min(width, max(16, width // 8), 64)  # columns that LAPACK factorises at a time
    factors: Array = lapack.dgeqrt(panel, rows, overwrite_a=True)[0]
    return np.triu(factors[:width])
