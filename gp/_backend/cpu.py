"""Where arrays live, and the few primitives that depend on it."""

from contextlib import nullcontext
from typing import Any, TypeAlias

import numpy as np
from scipy.linalg import blas, lapack

from gp._backend.memory import OVERRIDE, free_bytes, in_gigabytes
from gp._util.arrays import Array

BackendArray: TypeAlias = Any
"""An array where its backend keeps it: NumPy's in main memory, or a `DeviceArray` on a GPU."""

# Smaller jobs skip the memory check, which would cost more than they do.
_SURELY_FITS = 2**26

# glibc hands freed memory back to the system, to be faulted in again by the next evaluation, until
# it has seen a larger block freed. This is about the largest to count. Its pages are not touched.
np.empty(4_000_000)


class Backend:
    """Main memory, with SciPy's BLAS and LAPACK.

    NumPy brings a second BLAS whose idle threads spin, so one large ``@`` between two LAPACK
    calls can slow them many times over. Hot paths therefore multiply with `matmul`.

    Triangular and symmetric matrices are column-major, and only their lower triangle counts.
    """

    memory = "memory"  # as errors call it

    # Smaller tiles are all Python overhead, and larger ones leave the processor's cache.
    tile_entries = (2**15, 2**16)
    tile_height = 128
    workspace_entries = 2**30  # the most that a tile's temporaries may hold together
    block_entries = 2**21  # of the (m, n) blocks in which predictions are made

    # OpenBLAS's threaded factorisations crash the interpreter from about 16,000 rows, so larger
    # matrices than `direct_limit` are handled in blocks of `block_size`.
    direct_limit = 10_000
    block_size = 2048

    def put(self, array: Array) -> BackendArray:
        return array

    def get(self, array: BackendArray) -> Array:
        return array  # type: ignore[no-any-return]

    def zeros(self, shape: tuple[int, ...]) -> BackendArray:
        return np.zeros(shape)

    def free_memory(self) -> int:
        return free_bytes()

    def has_room(self, entries: int) -> bool:
        return 8 * entries < _SURELY_FITS or 8 * entries < self.free_memory()

    def require(self, entries: int, job: str, advice: str) -> None:
        """Refuse a job whose ``entries`` float64 values cannot be held."""
        if not self.has_room(entries):
            if self.memory == Backend.memory:
                advice += f" If more is free, set the environment variable {OVERRIDE} to that."
            needed, free = in_gigabytes(8 * entries, self.free_memory())
            raise MemoryError(
                f"{job} needs {needed} GB of {self.memory}, and {free} GB are free. {advice}"
            )

    def matmul(self, a: BackendArray, b: BackendArray) -> BackendArray:
        """The product of two matrices, row-major."""
        if not (a.size and b.size):
            return np.zeros((a.shape[0], b.shape[1]))
        # BLAS computes (ab)ᵀ column-major; the flags spare it a copy of either operand.
        flip_a, flip_b = not a.flags.c_contiguous, not b.flags.c_contiguous
        if b.shape[1] == 1 and a.shape[1] > 1:
            return blas.dgemv(1.0, a if flip_a else a.T, b[:, 0], trans=not flip_a)[:, None]
        left, right = (b if flip_b else b.T), (a if flip_a else a.T)
        return blas.dgemm(1.0, left, right, trans_a=flip_b, trans_b=flip_a).T

    def gram(self, V: BackendArray) -> BackendArray:
        """At least the lower triangle of VᵀV."""
        if not V.size or V.shape[1] > self.direct_limit:
            return self.matmul(V.T, V).T
        return blas.dsyrk(1.0, V, trans=True, lower=True)

    def solve(
        self, L: BackendArray, B: BackendArray, transposed: bool = False, overwrite: bool = False
    ) -> BackendArray:
        """L⁻¹B, or L⁻ᵀB, for a matrix B."""
        if not B.size:
            return np.zeros(B.shape)
        return lapack.dtrtrs(L, B, lower=True, trans=transposed, overwrite_b=overwrite)[0]

    # The rest may overwrite their first argument, and return the result.

    def cholesky(self, A: BackendArray) -> BackendArray:
        """The lower factor of A, or None if it has none."""
        L, info = lapack.dpotrf(A, lower=True, clean=False, overwrite_a=True)
        return None if info else L

    def cholesky_inverse(self, L: BackendArray) -> BackendArray:
        return lapack.dpotri(L, lower=True, overwrite_c=True)[0]

    def congruence(self, A: BackendArray, L: BackendArray) -> BackendArray:
        """L⁻¹AL⁻ᵀ for a symmetric A."""
        return lapack.dsygst(A, L, lower=True, overwrite_a=True)[0]

    def pivoted_cholesky(
        self, A: BackendArray, tolerance: float
    ) -> tuple[BackendArray, BackendArray]:
        """An order of A's rows, and the (n, rank) factor of A in that order.

        The factorisation ends when no remaining pivot is above ``tolerance``.
        """
        from threadpoolctl import threadpool_limits

        if not A.diagonal().max(initial=0) > tolerance:  # dpstrf does not test its first pivot
            return np.arange(len(A)), A[:, :0]
        with threadpool_limits(1) if len(A) > self.direct_limit else nullcontext():
            L, order, rank, _ = lapack.dpstrf(A, tol=tolerance, lower=True, overwrite_a=True)
        return order - 1, L[:, :rank]


CPU = Backend()
