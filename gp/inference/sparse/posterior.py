"""Titsias's bound at fixed parameters and inducing points, its derivatives, and its predictions.

The model is a linear regression on φ = ψ[:-1] (see `sums`). The kernel's M weights have a
standard normal prior and those of the basis a flat one, so their posterior precision is
P = Σ φφᵀ + diag(1, …, 1, 0, …, 0). The bound is that regression's evidence, less half of
τ = Σ (k(x, x) − ‖L⁻¹k(z, x)‖²) / d, the variance that the inducing points leave out.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.linalg import LinAlgError
from scipy.linalg import blas

from gp._backend.cpu import CPU
from gp._evaluate.tiles import KernelTiles, Weights
from gp._inputs import Layout
from gp._util.arrays import EPS, Array
from gp._util.cache import lazy
from gp.inference.differences import difference_hessian
from gp.inference.observations import Observations
from gp.inference.parts import Parts
from gp.inference.prediction import Predictor, Query
from gp.inference.sparse.data import Stream
from gp.inference.sparse.sums import Derivatives, Differentiation, Moments, RowFeatures
from gp.noise.base import ConstantNoise
from gp.noise.diagonal import Diagonal
from gp.solvers import DenseSolver
from gp.solvers.triangular import cholesky, cholesky_inverse, mirror

_MOST_ROUNDING = 0.05  # in the bound, beyond which it counts as singular
_CURVATURE_ROWS = 128
_COSTLY = 1e8  # n M²
_NEGLIGIBLE = 0.003  # in the bound; leaving it out changes standard errors by about 1%


class _InducingFit(NamedTuple):
    factor: Array  # of P
    weights: Array
    misfit: float
    log_det: float  # of P


class SparsePosterior(Predictor):
    """Everything is computed on first use: the bound in one pass, and derivatives in a second."""

    _has_spread = True
    _block = 2**11

    def __init__(
        self, z: Array, parts: Parts, layout: Layout, stream: Stream, sample: Observations
    ) -> None:
        tiles = KernelTiles(parts.kernel, layout)
        solver = DenseSolver(tiles, Diagonal.none(layout, z))
        _ = solver.singular  # an error if the kernel is not finite
        super().__init__(solver.independent()[1] if len(z) else solver, sample, parts)
        self.z, self._stream = self.solver.x, stream
        self._M, self._p = len(self.z), len(parts.params)
        self._whitening = np.asfortranarray(self.solver.whiten(np.eye(self._M)))
        self._features = RowFeatures(tiles, self.z, self._whitening, parts, stream.targets)
        self._gradient: Array | None = None  # which `information` finds too
        uniform = isinstance(parts.noise, ConstantNoise) and stream.yerr is None
        self._uniform_noise = self._features.noise(z[:0], None) if uniform else None

    @lazy
    def _moments(self) -> Moments:
        moments = self._stream.total(self._features.moments, self._features.height)
        return moments._replace(gram=mirror(moments.gram))

    @lazy
    def left_out(self) -> float:
        """τ."""
        return max(self._moments.signal - float(self._moments.gram.diagonal()[: self._M].sum()), 0)

    def _regress(self, inflation: float) -> _InducingFit | None:
        """With the noise's variance multiplied by ``inflation``."""
        gram = self._moments.gram / inflation
        P = np.array(gram[:-1, :-1], order="F")
        P[np.diag_indices(self._M)] += 1
        if (factor := cholesky(P, CPU)) is None:
            return None
        white = CPU.solve(factor, gram[:-1, -1:])
        misfit = max(gram[-1, -1] - float((white * white).sum()), 0)
        weights = CPU.solve(factor, white, transposed=True)[:, 0]
        return _InducingFit(factor, weights, misfit, 2 * float(np.log(factor.diagonal()).sum()))

    @lazy
    def _attempt(self) -> _InducingFit | None:
        if self._uniform_noise and self._uniform_noise.value == 0 and len(self._stream.x):
            return None
        moments = self._moments
        if moments.n_noiseless or not EPS * moments.signal < _MOST_ROUNDING:
            return None
        return self._regress(1) if np.isfinite(moments.gram).all() else None

    @property
    def _regression(self) -> _InducingFit:
        if self._attempt is None:
            raise LinAlgError(self._diagnosis())
        return self._attempt

    def require_regular(self) -> None:
        _ = self._regression

    def _diagnosis(self) -> str:
        variance = self.tiles.diagonal(self.data.x).mean()
        noise = self._features.noise(self.data.x, None)
        overflows = not np.isfinite(self._moments.signal) and np.min(noise.value) > 1e-200
        if not np.isfinite(variance) or overflows:
            return f"the kernel is NaN or infinite at some rows of x: {self.tiles.kernel!r}"
        s = float(f"{2 * math.sqrt(EPS * len(self._stream.x) * variance / _MOST_ROUNDING):.0e}")
        return (
            f"A sparse GP needs noise on every row, since its bound divides by it, and {noise} "
            f"is too little. s = {s:g} or more would do, and fit() finds the best. For "
            "data without noise, use gp.GP."
        )

    # ---- The bounds

    @property
    def misfit(self) -> tuple[float, int]:
        return self._regression.misfit, len(self._stream.x) - self.data.basis.shape[1]

    def _log_density(self, misfit: float) -> float:
        log_det = self._regression.log_det + self._moments.log_noise
        return -(misfit + log_det + self.misfit[1] * math.log(2 * math.pi)) / 2

    @lazy
    def log_lh(self) -> float:
        if self._attempt is None:
            return -math.inf
        return self._log_density(self._regression.misfit + self.left_out)

    @lazy
    def log_lh_upper(self) -> float:
        """The exact covariance lies between those with the noise as it is, and times 1 + τ."""
        if self._attempt is None or (widest := self._regress(1 + self.left_out)) is None:
            return math.inf
        return max(self._log_density(widest.misfit), self.log_lh)

    # ---- Derivatives

    @lazy
    def _root(self) -> Array:
        """R, with RRᵀ = P⁻¹."""
        factor = self._regression.factor
        return np.asarray(CPU.solve(factor, np.eye(len(factor)), transposed=True))

    def _unwhitened(self, matrix: Array) -> Array:
        """L⁻ᵀ times the rows that belong to the kernel."""
        rows = matrix[: self._M]
        return blas.dtrmm(1.0, self._whitening, rows.T, side=1, lower=1).T if rows.size else rows

    @lazy
    def _alpha(self) -> Array:
        return self._unwhitened(self._regression.weights[:, None])

    def _differentiate(self, with_products: bool) -> Derivatives:
        M, gram, uniform = self._M, self._moments.gram, self._uniform_noise
        to_residual = np.append(-self._regression.weights, 1)
        # ψᵀΩψ is a row's expected squared residual less ‖L⁻¹k(z, x)‖², over d.
        omega = np.pad(mirror(cholesky_inverse(self._regression.factor.copy("F"), CPU)), (0, 1))
        omega[np.diag_indices(M)] -= 1
        # The residual itself stays apart. It is a small difference, which α would swamp.
        to_weights = -self._unwhitened(omega)
        omega += np.outer(to_residual, to_residual)
        job = Differentiation(
            self._features,
            to_weights,
            None if uniform else omega,
            to_residual,
            self._alpha,
            with_products,
        )
        slopes = self._stream.total(job, self._features.height)
        gradient = slopes.gradient.copy()
        in_Kzz = -self._unwhitened(self._unwhitened(omega[:M, :M] + gram[:M, :M]).T) / 2
        gradient[: self.tiles.n_params] += self.tiles.contract(self.z, self.z, Weights(in_Kzz))
        if uniform and uniform.value:
            in_noise = uniform.first[:, 0] * (omega * gram).sum() / (2 * uniform.value)
            gradient[-len(in_noise) :] += in_noise
        self._gradient = gradient
        return slopes

    @property
    def gradient(self) -> Array:
        if self._attempt is not None and self._gradient is None:
            self._differentiate(with_products=False)
        return np.full(self._p, np.nan) if self._gradient is None else self._gradient

    @lazy
    def _weight_derivatives(self) -> tuple[Array, Array]:
        """R⁻¹ times the derivatives of the weights at a fixed L, (·, p), and Σ uᵢuⱼ/d + cᵢᵀcⱼ."""
        slopes = self._differentiate(with_products=True)
        products = slopes.products.copy()
        products[: self.tiles.n_params] -= self.tiles.apply(self.z, None, self._alpha, 1)[:, :, 0]
        c = CPU.matmul(self._whitening, products.T)
        derivatives = -slopes.cross[:, :-1].T
        derivatives[: self._M] += c
        return CPU.solve(self._regression.factor, derivatives), slopes.squares + CPU.matmul(c.T, c)

    @lazy
    def information(self) -> Array:
        """The regression's average information, plus the Gauss–Newton curvature of τ/2."""
        white, squares = self._weight_derivatives
        gram = _semi_definite(squares - CPU.matmul(white.T, white))
        # As in the exact GP, the means' block counts in full and stands alone.
        of_means = np.array([slot.role.owner == "mean" for slot in self.parts.slots()])
        shares = np.where(of_means, 1.0, 0.5) * (of_means == of_means[:, None])
        return np.asarray(shares * gram + self._curvature_left_out() / 2)

    def _curvature_left_out(self) -> Array:
        """Σ t ∇log t ∇log tᵀ over the terms t of τ, estimated from a few rows."""
        rows = self.data.take(np.arange(min(len(self.data.y), _CURVATURE_ROWS)))
        tiles, x, diagonal = self.tiles, rows.x, self._features.noise(rows.x, rows.yerr)
        white = CPU.matmul(self._whitening, tiles.fill(self.z, x))
        prior, interpolation = tiles.diagonal(x), self._unwhitened(white)
        left = np.maximum(prior - (white * white).sum(axis=0), 0)
        moved = tiles.apply(self.z, self.z, interpolation, order=1) - 2 * tiles.fill(self.z, x, 1)
        slopes = tiles.diagonal(x, 1) + (moved * interpolation).sum(axis=1)
        of_means = np.zeros((self._p - tiles.n_params - diagonal.n_params, len(x)))
        slopes = np.vstack([slopes, of_means, -diagonal.first * left / diagonal.variances])
        # The floor keeps rounding errors from being divided by rounding errors.
        scale = np.sqrt(diagonal.variances * (left + 1e-10 * prior))
        slopes = np.divide(slopes, scale, out=np.zeros_like(slopes), where=scale > 0)
        return np.asarray(CPU.matmul(slopes, slopes.T) * len(self._stream.x) / max(len(x), 1))

    @lazy
    def hessian(self) -> Array:
        return self.differenced(quickly=len(self._stream.x) * self._M**2 > _COSTLY)

    def differenced(self, quickly: bool) -> Array:
        """``quickly`` also leaves out the points that add next to nothing: often most of them."""
        z = self.z
        if quickly and self._attempt:
            # The points are in pivoted order. Without one, τ and the misfit would rise by this.
            shares = (self._moments.gram.diagonal()[:-1] + self._attempt.weights**2)[: self._M]
            needed = 1 + np.count_nonzero(np.cumsum(shares[:0:-1]) > _NEGLIGIBLE)
            z = z[:needed] if needed < 0.9 * self._M else z  # to repay one more gradient

        def at(params: Array) -> SparsePosterior:
            parts = self.parts.at(params)
            return SparsePosterior(z, parts, self.tiles.layout, self._stream, self.data)

        here = at(self.parts.params) if len(z) < self._M else self
        rounding = max(EPS * self._moments.signal, 1e-12) if self._attempt else 0
        return difference_hessian(here, at, rounding, quickly)

    # ---- Predictions

    @property
    def predictor(self) -> "SparsePosterior":
        self.require_regular()
        return self

    @lazy
    def weights(self) -> Array:
        return np.hstack([self._alpha, -self._unwhitened(self._root)])

    @property
    def _mean_fit(self) -> tuple[Array, Array]:
        return self._regression.weights[self._M :], self._root[self._M :]

    def mean_gradient(self, query: Query) -> Array:
        white = self._weight_derivatives[0]
        return np.asarray(CPU.matmul(white.T, self.spread(query).T) + self._direct_gradient(query))


def _semi_definite(matrix: Array) -> Array:
    """Without the negative eigenvalues that rounding leaves, whatever each row's units."""
    if not np.isfinite(matrix).all():
        return matrix
    scale = np.sqrt(abs(matrix.diagonal()))
    scale += scale == 0
    values, axes = np.linalg.eigh(matrix / scale / scale[:, None])
    root = scale[:, None] * axes * np.sqrt(np.maximum(values, 0))
    return np.asarray(root @ root.T)
