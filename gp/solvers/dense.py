"""The solver for any kernel: a Cholesky factor, in O(n³) time and O(n²) memory."""

import math
from typing import Any
from weakref import WeakSet

import numpy as np
from numpy.linalg import LinAlgError

from gp._autodiff import as_jet
from gp._backend.cpu import CPU
from gp._evaluate.tiles import Application, Contraction, KernelTiles, Tile
from gp._util.arrays import EPS, Array, Rows, blocks
from gp._util.cache import lazy
from gp.solvers import triangular
from gp.solvers.base import Solver

_ALTERNATIVES = (
    'For one input column and Matérn, SHO, cosine or constant kernels, solver="statespace" is '
    "exact in linear time and memory. For any other model, gp.SparseGP approximates it."
)

# Solvers with a large factor. Where there is room for one matrix only, a model's own must give way
# to those of its fit.
_LARGE: "WeakSet[DenseSolver]" = WeakSet()


class DenseSolver(Solver):
    """Holds L, and C⁻¹ once a derivative is asked for; all else is made a tile at a time."""

    def __init__(self, tiles: KernelTiles, x: Array, s: float, yerr: Array | None) -> None:
        super().__init__(tiles, x, s, yerr)
        self.backend = tiles.backend
        self._x = self.backend.put(x)

    def matrix(self) -> Array:
        """C, whole."""
        return self.backend.get(triangular.mirror(self._lower()).T)

    def factor(self) -> Array:
        """L, with zeros above the diagonal."""
        self._require_factor()
        L = self.backend.get(self._factor)
        CPU.require(L.size, f"A copy of an n × n matrix at n = {len(L):,}", _ALTERNATIVES)
        return np.tril(L)

    def inverse(self) -> Array:
        """C⁻¹, whole."""
        self._require_factor()
        return self.backend.get(triangular.mirror(self._inverse).T)

    def _require_factor(self) -> None:
        """It may have been the filter that found C regular, and that goes a little further."""
        if self.singular and self._factor is None:
            raise LinAlgError(self.diagnosis())

    def _require(self, matrices: int, job: str) -> None:
        n = len(self.x)
        self.backend.require(matrices * n * n, f"{job} at n = {n:,}", _ALTERNATIVES)

    def _lower(self) -> Any:
        """The lower triangle of C, column-major."""
        self._require(1, "The dense solver")
        C = self.tiles.fill(self._x)
        triangular.diagonal(C)[...] += (
            self.noise if self.yerr is None else self.backend.put(self.noise)
        )
        return C.T

    @lazy
    def _factor(self) -> Any:
        vars(self).pop("_inverse", None)  # if it overwrote the factor, there is no room for both
        self._make_room()
        C = self._lower()
        variances = self.backend.get(C.diagonal().copy())
        return self._adopted(triangular.cholesky(C, self.backend), variances)

    def _make_room(self) -> None:
        """Drop other solvers' matrices if need be. They compute them again when asked."""
        if self.backend.has_room(len(self.x) ** 2):
            return
        for other in list(_LARGE):
            if other.backend is self.backend:
                vars(other).pop("_factor", None)
                vars(other).pop("_inverse", None)

    def _adopted(self, L: Any, variances: Array) -> Any:
        """Note what outlives the factor. Gives None if there is no usable one."""
        self.variances = variances
        if L is not None:
            if len(L) > self.backend.block_size:
                _LARGE.add(self)
            self._pivots = self.backend.get(L.diagonal().copy())
            self._log_det = 2 * float(np.log(self._pivots).sum())
        return L if L is not None and math.isfinite(self._log_det) else None

    @lazy
    def _inverse(self) -> Any:
        L = self._factor
        if self._has_room_for_inverse():
            L = L.T.copy().T
        else:
            del self._factor  # overwritten; computed again if it is needed again
        return triangular.cholesky_inverse(L, self.backend)

    def _has_room_for_inverse(self) -> bool:
        n = len(self.x)
        return self.backend.has_room(n * (n + 4 * min(n, self.backend.block_size)))

    def _triangular_solve(self, V: Any, transposed: bool = False) -> Any:
        return self.backend.solve(self._factor, V, transposed)

    def _solve(self, V: Array) -> Any:
        return self._triangular_solve(self._triangular_solve(self.backend.put(V)), True)

    def _factorises(self) -> bool:
        if self._factor is None:
            ones = self.backend.put(np.ones((len(self.x), 1)))
            self._require_finite(self.backend.get(self.tiles.apply(self._x, None, ones))[:, 0])
        return self._factor is not None

    def _squared_pivots(self) -> Array:
        return self._pivots**2

    def _scaled_norm(self, scale: Array) -> float:
        sums = Application(self.tiles, len(scale), self.backend.put(1 / scale), 0, symmetric=True)
        self.tiles.sweep(self._x, None, 0, lambda jet, tile: sums(as_jet(abs(jet.value)), tile))
        norms = (self.backend.get(sums.result()) / scale)[:, 0] + self.noise / self.variances
        return float(norms.max())

    def independent(self) -> tuple[Rows, Solver]:
        deviations = self.backend.put(np.sqrt(abs(self.variances)))
        order, L = triangular.pivoted_factor(self._lower(), deviations, 16 * EPS, self.backend)
        rows: Any = self.backend.get(order[: L.shape[1]])
        solver = self._regular_on(rows)
        vars(solver).update(_factor=L[: len(rows)].T.copy().T, variances=self.variances[rows])
        return rows, solver

    def whiten(self, V: Array) -> Array:
        return self.backend.get(self._triangular_solve(self.backend.put(V)))

    def solve(self, V: Array) -> Array:
        return self.backend.get(self._solve(V))

    def log_det(self) -> float:
        return self._log_det

    def gradient(self, Z: Array) -> Array:
        contraction, trace = self._contraction(self._solve(Z), order=1)
        self.tiles.sweep(self._x, None, 1, contraction)
        return np.concatenate([contraction.result() / 2, [self.s * trace]])

    def products(self, Z: Array) -> Array:
        A = self._solve(Z)
        return self._with_noise(self.tiles.apply(self._x, None, A, order=1), A)

    def gradient_and_products(self, Z: Array) -> tuple[Array, Array]:
        A = self._solve(Z)
        contraction, trace = self._contraction(A, order=1)
        application = Application(self.tiles, len(A), A, order=1, symmetric=True)
        self.tiles.sweep(self._x, None, 1, contraction, application)
        gradient = np.concatenate([contraction.result() / 2, [self.s * trace]])
        return gradient, self._with_noise(application.result(), A)

    def gradient_and_whitened(self, Z: Array) -> tuple[Array, Array]:
        if "_inverse" in vars(self) or self._has_room_for_inverse():
            return super().gradient_and_whitened(Z)
        # The inverse will overwrite the factor. A second sweep costs less than a second factor.
        whitened = self.whiten(self.products(Z)[:, :, 0].T)
        return self.gradient(Z), whitened

    def _with_noise(self, products: Any, A: Any) -> Array:
        return np.concatenate([self.backend.get(products), [2 * self.s * self.backend.get(A)]])

    def _contraction(self, A: Any, order: int) -> tuple[Contraction, float]:
        """What sums tr(W ∂K) over a sweep, and tr W, with W = AAᵀ − C⁻¹ (RW 5.9)."""
        inverse = self._inverse.T

        def weights(tile: Tile) -> Any:
            W = self.backend.matmul(A[tile[0]], A[tile[1]].T)
            W -= inverse[tile]
            return W

        trace = float((A * A).sum() - inverse.diagonal().sum())
        return Contraction(self.tiles, weights, order, symmetric=True), trace

    def require_room(self) -> None:
        """Raise a MemoryError, before any work, if the factor would not fit."""
        self._make_room()
        self._require(1, "The dense solver")

    def require_hessian(self) -> None:
        missing = len({"_factor", "_inverse"} - vars(self).keys())
        self._require(self.tiles.n_params + 1 + missing, "The exact Hessian")

    def hessian(self, Z: Array) -> Array:
        """½ tr(W Cᵢⱼ) + ½ tr(C⁻¹Cᵢ C⁻¹Cⱼ) − tr(AᵀCᵢ C⁻¹ CⱼA), with A = C⁻¹Z."""
        n, p = len(self.x), self.tiles.n_params + 1
        H = np.zeros((p, p))
        contraction, H[-1, -1] = self._contraction(self._solve(Z), order=2)
        self.tiles.sweep(self._x, None, 2, contraction)
        H[:-1, :-1] = contraction.result() / 2
        del contraction  # and with it, its hold on the inverse
        # With Gᵢ = L⁻¹CᵢL⁻ᵀ and U = L⁻¹Z, the other terms are ½⟨Gᵢ, Gⱼ⟩ and ⟨GᵢU, GⱼU⟩.
        G = self.backend.zeros((p, n, n))
        self.tiles.fill_into(G[:-1], self._x, order=1)
        triangular.diagonal(G[-1])[...] = 2 * self.s
        for matrix in G:
            triangular.congruence(matrix.T, self._factor, self.backend)
        U = self._triangular_solve(self.backend.put(Z))
        inner, GU = self.backend.zeros((p, p)), self.backend.zeros((p, *U.shape))
        matmul = self.backend.matmul
        for tile in self.tiles.tiling(n):
            rows, columns = tile
            whole = G[:, rows, columns].copy()
            half = whole.copy()
            self.tiles.halve(half, tile)
            inner += matmul(half.reshape(p, -1), whole.reshape(p, -1).T)
            for i in range(p):
                GU[i, rows] += matmul(half[i], U[columns])
                GU[i, columns] += matmul(half[i].T, U[rows])
        flat = GU.reshape(p, U.size)
        H += self.backend.get(inner - matmul(flat, flat.T))
        return (H + H.T) / 2

    def inverse_diagonal(self) -> Array:
        return self.backend.get(self._inverse.diagonal().copy())

    def extending(self, shorter: Solver) -> None:
        old = vars(shorter).get("_factor") if isinstance(shorter, DenseSolver) else None
        if (
            not isinstance(shorter, DenseSolver)
            or old is None
            or not self.backend.has_room(len(self.x) ** 2)
        ):
            return
        n, added = len(old), self._x[len(old) :]
        below = shorter._explained(self.tiles, added)
        corner = self.tiles.fill(added)
        noise = np.broadcast_to(self.noise, len(self.x))[n:].copy()
        triangular.diagonal(corner)[...] += self.backend.put(noise)
        variances = np.append(shorter.variances, self.backend.get(corner.diagonal().copy()))
        corner -= self.backend.gram(below).T
        corner = triangular.cholesky(corner.T, self.backend)
        if corner is not None:
            L = self.backend.zeros((len(self.x),) * 2).T
            for block in blocks(n, 256):  # one triangle is all that needs copying
                L[block.start : n, block] = old[block.start :, block]
            L[n:, :n], L[n:, n:] = below.T, corner
            vars(self)["_factor"] = self._adopted(L, variances)

    def cross(self, part: KernelTiles, xo: Array, V: Array, order: int = 0) -> Array:
        put = self.backend.put
        return self.backend.get(part.apply(put(xo), self._x, put(V), order))

    def _explained(self, part: KernelTiles, xo: Any) -> Any:
        """L⁻¹K(x, xo)."""
        return self.backend.solve(self._factor, part.fill(xo, self._x).T, overwrite=True)

    def variance(self, part: KernelTiles, xo: Array) -> Array:
        variance = np.empty(len(xo))
        size = max(256, self.backend.block_entries // max(len(self.x), 64))
        for block in blocks(len(xo), size):
            points = self.backend.put(xo[block])
            V = self._explained(part, points)
            left = part.diagonal(points) - np.einsum("ij,ij->j", V, V)
            del V  # before the next block is made
            variance[block] = np.maximum(self.backend.get(left), 0)
        return variance

    def _covariance(self, part: KernelTiles, xo: Any) -> Any:
        """Its lower triangle, column-major."""
        m = len(xo)
        advice = "Ask for fewer points at a time, or for var, which needs no such matrix."
        self.backend.require(m * (2 * m + len(self.x)), f"The covariance of {m:,} points", advice)
        covariance = part.fill(xo).T
        covariance -= self.backend.gram(self._explained(part, xo))
        triangular.diagonal(covariance.T)[...] = np.maximum(covariance.diagonal(), 0)
        return covariance

    def covariance(self, part: KernelTiles, xo: Array) -> Array:
        return self.backend.get(triangular.mirror(self._covariance(part, self.backend.put(xo))).T)

    def draws(self, part: KernelTiles, xo: Array, size: int, rng: np.random.Generator) -> Array:
        points = self.backend.put(xo)
        # A fine grid's covariance is singular. Its rounding errors scale with the prior variance.
        deviations = np.sqrt(part.diagonal(points))
        covariance = self._covariance(part, points)
        wanted = self.backend.get(covariance.diagonal().copy())
        order, L = triangular.pivoted_factor(covariance, deviations, len(xo) * EPS, self.backend)
        rows: Any = self.backend.get(order)
        root = np.tril(L).T
        # Where rounding has left the covariance indefinite, its factor overshoots some variances.
        reached = self.backend.get(np.einsum("ij,ij->j", root, root))
        shares = np.divide(wanted[rows], reached, np.ones(len(xo)), where=reached > wanted[rows])
        root *= self.backend.put(np.sqrt(shares))
        normal = self.backend.put(rng.standard_normal((size, len(root))))
        draws = np.empty((size, len(xo)))
        draws[:, rows] = self.backend.get(self.backend.matmul(normal, root))
        return draws
