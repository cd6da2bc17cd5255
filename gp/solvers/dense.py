"""The solver for any kernel: a Cholesky factor, in O(n³) time and O(n²) memory."""

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from gp._backend.cpu import CPU
from gp._evaluate.tiles import KernelTiles, Weights
from gp._util.arrays import EPS, Array, Rows, blocks
from gp.noise.diagonal import Diagonal
from gp.solvers import triangular
from gp.solvers.base import ExactSolver, Solver
from gp.solvers.factorisation import ALTERNATIVES, Factorisation


class DenseSolver(ExactSolver):
    """Holds L, and C⁻¹ once a derivative is asked for; all else is made a tile at a time."""

    def __init__(self, tiles: KernelTiles, diagonal: Diagonal, regular: bool = False) -> None:
        super().__init__(tiles, diagonal, regular)
        self.backend = tiles.backend
        self._x = self.backend.put(self.x)
        self.factorisation = Factorisation(tiles, self._x, self.noise)

    def matrix(self) -> Array:
        """C, whole."""
        return self.backend.get(triangular.mirror(self.factorisation.lower()).T)

    def factor(self) -> Array:
        """L, with zeros above the diagonal."""
        self._require_factor()
        L = self.backend.get(self.factorisation.L)
        CPU.require(L.size, f"A copy of an n × n matrix at n = {len(L):,}", ALTERNATIVES)
        return np.tril(L)

    def inverse(self) -> Array:
        """C⁻¹, whole."""
        self._require_factor()
        return self.backend.get(triangular.mirror(self.factorisation.inverse).T)

    def _require_factor(self) -> None:
        """It may have been the filter that found C regular, and that goes a little further."""
        if not self._factorises():
            raise LinAlgError(self.diagnosis())

    @property
    def variances(self) -> Array:
        return self.factorisation.diagonals[0]

    def _solve(self, V: Array) -> Any:
        """C⁻¹V, left on the device."""
        L, solve = self.factorisation.L, self.backend.solve
        return solve(L, solve(L, self.backend.put(V)), transposed=True)

    def _factorises(self) -> bool:
        if self.factorisation.diagonals[1] is not None:
            return True
        ones = self.backend.put(np.ones((len(self.x), 1)))
        self._require_finite(self.backend.get(self.tiles.apply(self._x, None, ones))[:, 0])
        return False

    def _squared_pivots(self) -> Array:
        return np.asarray(self.factorisation.diagonals[1] ** 2)

    def _scaled_norm(self, scale: Array) -> float:
        n, put = len(scale), self.backend.put
        norms = np.broadcast_to(self.noise / self.variances, n).copy()
        for rows in blocks(n, max(self.backend.tile_entries[1] // max(n, 1), 16)):
            sums = self.backend.matmul(abs(self.tiles.fill(self._x[rows], self._x)), put(1 / scale))
            norms[rows] += (self.backend.get(sums) / scale[rows])[:, 0]
        return float(norms.max())

    def independent(self) -> tuple[Rows, Solver]:
        deviations = self.backend.put(np.sqrt(abs(self.variances)))
        order, L = triangular.pivoted_factor(
            self.factorisation.lower(), deviations, 16 * EPS, self.backend
        )
        rows: Any = self.backend.get(order[: L.shape[1]])
        solver = self._regular_on(rows)
        solver.factorisation.adopt(L[: len(rows)].T.copy().T, self.variances[rows])
        return rows, solver

    def whiten(self, V: Array) -> Array:
        return self.backend.get(self.backend.solve(self.factorisation.L, self.backend.put(V)))

    def solve(self, V: Array) -> Array:
        return self.backend.get(self._solve(V))

    def log_det(self) -> float:
        return 2 * float(np.log(self.factorisation.diagonals[1]).sum())

    def gradient(self, Z: Array) -> Array:
        W, diagonal = self._weights(self._solve(Z))
        return self._gradient(self.tiles.contract(self._x, None, W), diagonal)

    def _gradient(self, in_kernel: Any, diagonal: Array) -> Array:
        in_kernel = self.backend.get(in_kernel)
        return np.concatenate([in_kernel, self.diagonal.weighted_first(diagonal)]) / -2

    def products(self, Z: Array) -> Array:
        A, get = self._solve(Z), self.backend.get
        return self._with_noise(get(self.tiles.apply(self._x, None, A, order=1)), get(A))

    def gradient_and_whitened(self, Z: Array) -> tuple[Array, Array]:
        if not self.factorisation.inverse_spares_factor():
            # A second pass costs less than a second factor.
            whitened = self.whiten(self.products(Z[:, :1])[:, :, 0].T)
            return self.gradient(Z), whitened
        A, get = self._solve(Z), self.backend.get
        W, diagonal = self._weights(A)
        total, products, _ = self.tiles.contract_and_apply(self._x, None, W, A[:, :1])
        products = self._with_noise(get(products), get(A[:, :1]))
        return self._gradient(total, diagonal), self.whiten(products[:, :, 0].T)

    def _weights(self, A: Any) -> tuple[Weights, Array]:
        """W = C⁻¹ − AAᵀ and its diagonal. A derivative is −½ tr(W ∂C) (RW 5.9)."""
        inverse = self.factorisation.inverse.T
        diagonal = self.backend.get(inverse.diagonal() - (A * A).sum(axis=1))
        return Weights(inverse, -A, A), diagonal

    def require_hessian(self) -> None:
        matrices = self.tiles.n_params + 1 + self.factorisation.n_missing
        self.factorisation.require(matrices, "The exact Hessian")

    def hessian(self, Z: Array) -> Array:
        """−½ tr(W Cᵢⱼ) + ½ tr(C⁻¹Cᵢ C⁻¹Cⱼ) − tr(AᵀCᵢ C⁻¹ CⱼA), with A = C⁻¹Z."""
        p, H = self.tiles.n_params, np.zeros((self.n_params,) * 2)
        W, diagonal = self._weights(self._solve(Z))
        H[:p, :p] = self.backend.get(self.tiles.contract(self._x, None, W, order=2)) / -2
        H[p:, p:] = self.diagonal.weighted_second(diagonal) / -2
        del W  # and with it, its hold on the inverse
        H += self._first_order_terms(Z)
        return (H + H.T) / 2

    def _first_order_terms(self, Z: Array) -> Array:
        """With Gᵢ = L⁻¹CᵢL⁻ᵀ and U = L⁻¹Z, they are ½⟨Gᵢ, Gⱼ⟩ − ⟨GᵢU, GⱼU⟩.

        The noise's parameters take turns in one matrix, so their number costs no memory.
        """
        backend, n, p = self.backend, len(self.x), self.tiles.n_params
        slopes = np.broadcast_to(self.diagonal.first, (self.diagonal.n_params, n)).copy()
        size = max(self.n_params, p + 1)  # noise without parameters takes one turn, with zeros
        inner = np.zeros((size, size))
        if len(slopes) > 1:
            inner[p:, p:] = self._between_diagonals(backend.put(slopes))
        G, U = backend.zeros((p + 1, n, n)), backend.solve(self.factorisation.L, backend.put(Z))
        GU = np.zeros((size, *Z.shape))
        self.tiles.fill(self._x, order=1, out=G[:p])
        amplitude, rate = self._sole_amplitude()
        for j, slope in enumerate(slopes if len(slopes) else np.zeros((1, n))):
            first = p if j else 0  # the kernel's are done after the first turn
            if j:
                G[p] = 0
            triangular.diagonal(G[p])[...] = backend.put(slope)
            for i in set(range(first, p + 1)) - {amplitude}:
                triangular.congruence(G[i].T, self.factorisation.L, backend)
            if amplitude is not None:  # Cᵢ = rate (C − the noise)
                G[amplitude] = G[p]
                G[amplitude] *= -rate * self.noise / slope[0]
                triangular.diagonal(G[amplitude])[...] += rate
            held = np.r_[:p, p + j]
            products, GU[held[first:]] = self._inner_products(G, first, U)
            inner[np.ix_(held[first:], held)] = products
            inner[np.ix_(held, held[first:])] = products.T
        flat = GU.reshape(len(GU), Z.size)
        return np.asarray(inner - CPU.matmul(flat, flat.T))[: self.n_params, : self.n_params]

    def _sole_amplitude(self) -> tuple[int | None, float]:
        """A parameter whose Gᵢ follows from the noise's, and ∂ log K in it.

        That takes a kernel which is a power of it, and one level of noise, below the kernel's
        variance so that nothing cancels.
        """
        kernel, slopes = self.tiles.kernel, self.diagonal.first
        built_in = type(kernel).__module__.startswith("gp.kernels.") and not kernel._parts
        if built_in and slopes.shape == (1, 1) and slopes.all() and not np.ndim(self.noise):
            roles = list(kernel._own_parameters().values())
            found = [i for i, role in enumerate(roles) if role.kind == "amplitude"]
            if len(found) == 1 and (self.variances > 2 * self.noise).any():
                return found[0], roles[found[0]].power / kernel.params[found[0]]
        return None, 0.0

    def _inner_products(self, G: Any, first: int, U: Any) -> tuple[Array, Array]:
        """½⟨Gᵢ, Gⱼ⟩ and GᵢU, for i from ``first`` on, from the upper triangles."""
        backend, count = self.backend, len(G) - first
        inner, GU = backend.zeros((count, len(G))), backend.zeros((count, *U.shape))
        for rows, columns, shares in triangular.upper_tiles(len(self.x), len(G), backend):
            whole = G[:, rows, columns].copy()
            half = whole[first:] * shares
            inner += backend.matmul(half.reshape(count, -1), whole.reshape(len(G), -1).T)
            for i in range(count):
                GU[i, rows] += backend.matmul(half[i], U[columns])
                GU[i, columns] += backend.matmul(half[i].T, U[rows])
        return backend.get(inner), backend.get(GU)

    def _between_diagonals(self, slopes: Any) -> Array:
        """½ tr(C⁻¹Dᵢ C⁻¹Dⱼ) = ½ dᵢᵀ (C⁻¹ ∘ C⁻¹) dⱼ, for diagonals d."""
        inverse, matmul = self.factorisation.inverse.T, self.backend.matmul
        total = self.backend.zeros((len(slopes),) * 2)
        for rows, columns, shares in triangular.upper_tiles(len(self.x), 1, self.backend):
            squares = inverse[rows, columns] * shares
            squares *= inverse[rows, columns]
            total += matmul(matmul(slopes[:, rows].copy(), squares), slopes[:, columns].T.copy())
        return self.backend.get(total + total.T) / 2

    def inverse_diagonal(self) -> Array:
        return self.backend.get(self.factorisation.inverse.diagonal().copy())

    def extending(self, shorter: Solver) -> None:
        old = shorter.factorisation.held_factor if isinstance(shorter, DenseSolver) else None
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
            self.factorisation.adopt(L, variances)

    def cross(self, part: KernelTiles, xo: Array, V: Array, order: int = 0) -> Array:
        put = self.backend.put
        return self.backend.get(part.apply(put(xo), self._x, put(V), order))

    def _explained(self, part: KernelTiles, xo: Any) -> Any:
        """L⁻¹K(x, xo)."""
        K = triangular.lift(part.fill(xo, self._x), self.variances.min(initial=np.inf))
        return self.backend.solve(self.factorisation.L, K.T, overwrite=True)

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
