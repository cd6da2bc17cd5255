"""Linear algebra on many small symmetric matrices, held as `gp._evaluate.groups` holds them."""

import os
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from gp._evaluate.groups import partners
from gp._evaluate.traced.run import SETTING
from gp._util import jit
from gp._util.arrays import EPS, Array

_REPAYS = 2e8  # the rows of a job times M³, from which loading Numba pays
_SIGNATURES = {
    "solve": "(float64[:, :, ::1], float64[:, :, ::1], float64, boolean[::1])",
    "multiply": "(float64[:, :, :, ::1], float64[:, ::1], float64[:, :, ::1])",
}


def least_pivot(M: int) -> float:
    """The share of a point's variance below which what others leave of it may be rounding."""
    return 64 * M * EPS


def last_column(A: Array) -> Array:
    """(..., M, B), from (..., H, M, B)."""
    H, M = A.shape[-3:-1]
    a = np.arange(M)
    near = M - 1 - a < H
    return A[..., np.where(near, M - 1 - a, a + 1), np.where(near, a, M - 1), :]


def compiles(rows: int, M: int) -> bool:
    """Whether the compiled loops pay. The job's size decides, so every run has the same digits."""
    setting = os.environ.get(SETTING)
    wanted = setting == "always" or (setting != "never" and rows * M**3 > _REPAYS)
    return wanted and _loop("solve") is not None


def multiply(A: Array, v: Array, compiled: bool) -> Array:
    """Av, (k, M, B), from (k, H, M, B) and (M, B)."""
    if compiled:
        out = np.zeros((len(A), *v.shape))
        _loop("multiply")(A, np.array(v, order="C"), out)
        return out
    M = len(v)
    product: Array = np.einsum("khab,hab->kab", A, partners(v))
    for h in range(1, (M + 1) // 2):  # the mirror images; diagonal M/2 holds its own
        mirrored = A[:, h] * v
        product[:, h:] += mirrored[:, :-h]
        product[:, :h] += mirrored[:, -h:]
    return product


def solve(A: Array, V: Array, compiled: bool) -> tuple[Array, Any]:
    """Solve with all but the last point of each group, for right-hand sides (k, M − 1, B).

    A point that follows from those before it gets no weight. Also says which groups have one.
    """
    (H, M, B), m, V = A.shape, V.shape[1], V.copy()
    if compiled:
        dropped = np.zeros(B, bool)
        _loop("solve")(A, V, least_pivot(M), dropped)
        return V, dropped
    i, j = np.tril_indices(m)
    L, inverse = np.empty((m, m, B)), np.zeros((m, B))
    L[i, j] = A[np.where(i - j < H, i - j, M - i + j), np.where(i - j < H, j, i)]
    for k in range(m):
        L[k:, k] -= np.einsum("ijb,jb->ib", L[k:, :k], L[k, :k])
        np.power(L[k, k], -0.5, out=inverse[k], where=L[k, k] > least_pivot(M) * A[0, k])
        L[k:, k] *= inverse[k]
        V[:, k] = (V[:, k] - np.einsum("ijb,jb->ib", V[:, :k], L[k, :k])) * inverse[k]
    for k in reversed(range(m)):
        V[:, k] = (V[:, k] - np.einsum("ijb,jb->ib", V[:, k + 1 :], L[k + 1 :, k])) * inverse[k]
    return V, ~inverse.all(axis=0)


@cache
def _loop(name: str) -> Any:
    source = (files(__package__) / "loops.py").read_text(encoding="utf-8")
    try:
        import numba
    except ImportError:  # it may be absent, or refuse a newer NumPy
        return None
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return None
    return jit.compiled(source, name, _SIGNATURES[name], nogil=True, error_model="numpy")
