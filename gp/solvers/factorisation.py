"""The owner of a dense solver's large matrices."""

import math
from typing import Any
from weakref import WeakSet

import numpy as np

from gp._evaluate.tiles import KernelTiles
from gp._util.arrays import Array
from gp._util.cache import lazy
from gp.solvers import triangular

ALTERNATIVES = (
    'For one input column and Matérn, SHO, cosine or constant kernels, solver="statespace" is '
    "exact in linear time and memory. Two models approximate any other: gp.NeighbourGP for rough "
    "functions, short scales or many columns, and gp.SparseGP for smooth functions of a few."
)

# Where there is room for one matrix only, a model's own must give way to those of its fit.
_LARGE: "WeakSet[Factorisation]" = WeakSet()


class Factorisation:
    """L and C⁻¹, on the kernel's device. Either may be dropped for room, and is then made again."""

    def __init__(self, tiles: KernelTiles, x: Any, noise: Any) -> None:
        self._tiles, self._x, self._noise, self._backend = tiles, x, noise, tiles.backend
        self._L: Any = None
        self._inverse: Any = None

    def require(self, matrices: int, job: str) -> None:
        n = len(self._x)
        self._backend.require(matrices * n * n, f"{job} at n = {n:,}", ALTERNATIVES)

    def require_room(self) -> None:
        """For one matrix, if need be by dropping others'."""
        if not self._backend.has_room(len(self._x) ** 2):
            for other in list(_LARGE):
                if other._backend is self._backend and other is not self:
                    other._L = other._inverse = None
            self.require(1, "The dense solver")

    def lower(self) -> Any:
        """The lower triangle of C, column-major."""
        self.require_room()
        C = self._tiles.fill(self._x)
        noise = self._backend.put(self._noise) if np.ndim(self._noise) else self._noise
        triangular.diagonal(C)[...] += noise
        return C.T

    def _factorise(self) -> None:
        self._inverse = None  # if it overwrote the factor, there is no room for both
        C = self.lower()
        variances = self._backend.get(C.diagonal().copy())
        triangular.lift(C.T, variances.min(initial=np.inf))
        self.adopt(triangular.cholesky(C, self._backend), variances)

    @lazy
    def diagonals(self) -> tuple[Array, Any]:
        """That of C, and that of L or else None if C has no factor. They outlive L."""
        self._factorise()
        return self.diagonals

    @property
    def L(self) -> Any:
        """None if C has no factor."""
        if self.diagonals[1] is not None and self._L is None:
            self._factorise()
        return self._L

    @property
    def held_factor(self) -> Any:
        """L if it takes no work, and otherwise None."""
        return self._L

    @property
    def n_missing(self) -> int:
        return (self._L is None) + (self._inverse is None)

    def adopt(self, L: Any, variances: Array) -> None:
        """Take the factor, or None, of a matrix with this diagonal."""
        pivots = None if L is None else self._backend.get(L.diagonal().copy())
        # LAPACK reports success on NaN.
        usable = pivots is not None and math.isfinite(pivots.sum())
        self._L, self.diagonals = (L, (variances, pivots)) if usable else (None, (variances, None))
        if len(variances) > self._backend.block_size:
            _LARGE.add(self)

    @property
    def inverse(self) -> Any:
        """The lower triangle of C⁻¹."""
        if self._inverse is None:
            L = self.L
            if self.inverse_spares_factor():
                L = L.T.copy().T
            else:
                self._L = None
            self._inverse = triangular.cholesky_inverse(L, self._backend)
        return self._inverse

    def inverse_spares_factor(self) -> bool:
        n, block = len(self._x), self._backend.block_size
        return self._inverse is not None or self._backend.has_room(n * (n + 4 * min(n, block)))
