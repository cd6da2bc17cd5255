"""What one block of rows adds to the bound and to its derivatives. This is all that workers run.

With K(z, z) = LLᵀ, a row becomes ψ = [L⁻¹k(z, x), h(x), y] / √d: its M whitened kernel values, its
basis functions and its target, over the deviation of its noise. Whitening each row, and not the
sums, keeps their digits however ill-conditioned K(z, z) is.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import blas

from gp._backend.cpu import CPU
from gp._evaluate.tiles import KernelTiles, Weights
from gp._util.arrays import Array
from gp.inference.parts import Parts
from gp.inference.sparse.data import Targets
from gp.noise.diagonal import Diagonal
from gp.parameters.pointwise import PointValues
from gp.solvers.triangular import lift

_BLOCK_ENTRIES = 2**19  # 4 MB


class Moments(NamedTuple):
    gram: Array  # Σ ψψᵀ, in the lower triangle
    signal: float  # Σ k(x, x) / d
    log_noise: float  # Σ log d
    n_noiseless: int


class Derivatives(NamedTuple):
    """Subscript i is a derivative, a is the residual over d, and uᵢ = Kᵢ(x, z) α + μᵢ + dᵢa."""

    gradient: Array  # through K(z, x), k(x, x), μ and d
    products: Any = 0.0  # Kᵢ(z, x) a, (p, M)
    cross: Any = 0.0  # Σ uᵢ ψ / √d, (p, len(ψ))
    squares: Any = 0.0  # Σ uᵢuⱼ / d, (p, p)


@dataclass(frozen=True)
class RowFeatures:
    """Turns blocks of rows into ψ."""

    tiles: KernelTiles
    z: Array
    whitening: Array  # L⁻¹, column-major
    parts: Parts
    targets: Targets

    @property
    def height(self) -> int:
        """Of a block: small enough for the cache, and tall enough to outweigh adding up results."""
        return max(_BLOCK_ENTRIES // max(len(self.z), 32), 1024)

    def noise(self, x: Array, yerr: Array | None) -> Diagonal:
        return self.parts.diagonal(self.tiles.layout, x, yerr)

    def psi(self, x: Array, y: Array, scale: Any) -> Array:
        """A column for each row."""
        M, targets = len(self.z), self.targets(x, y)
        psi = np.empty((M + targets.shape[1], len(x)))
        self.tiles.fill(self.z, x, out=psi[:M])
        lift(psi[:M], self.whitening.diagonal().max(initial=1e-150) ** -2)  # the least pivot
        psi[:M] *= scale
        if M and len(x):  # in place; OpenBLAS multiplies by a triangle faster than it solves
            blas.dtrmm(1.0, self.whitening, psi[:M].T, side=1, lower=1, trans_a=1, overwrite_b=1)
        psi[M:-1] = targets[:, :-1].T * scale
        psi[-1] = self.parts.residual(self.tiles.layout, x, targets[:, -1]) * scale
        return psi

    def moments(self, x: Array, y: Array, yerr: Array | None) -> Moments:
        noise = np.broadcast_to(self.noise(x, yerr).variances, len(x))
        n_noiseless = len(x) - np.count_nonzero(noise)
        noise = np.where(noise, noise, 1.0)
        with np.errstate(over="ignore"):  # next to no noise, which the posterior calls singular
            signal = (self.tiles.diagonal(x) / noise).sum()
        gram = CPU.gram(self.psi(x, y, noise**-0.5).T)
        return Moments(gram, signal, np.log(noise).sum(), int(n_noiseless))


@dataclass(frozen=True)
class Differentiation:
    """The second pass. A row's own share of the bound has the slopes of −½ ψᵀΩψ, at a fixed Ω."""

    features: RowFeatures
    to_weights: Array  # ψ ↦ the bound's derivatives in k(z, x), but for the residual's share
    omega: Array | None  # needed only where rows differ in their noise
    to_residual: Array  # ψ · this = (y − the mean) / √d
    alpha: Array  # the kernels' weights in the mean, (M, 1)
    with_products: bool  # or the gradient alone

    def __call__(self, x: Array, y: Array, yerr: Array | None) -> Derivatives:
        tiles, noise = self.features.tiles, self.features.noise(x, yerr)
        means = PointValues(self.features.parts.means, tiles.layout, x)
        precision = 1 / np.broadcast_to(noise.variances, len(x))
        scale, z = np.sqrt(precision), self.features.z
        psi = self.features.psi(x, y, scale)
        a = CPU.matmul(psi.T, self.to_residual[:, None]) * scale[:, None]
        W, rest = Weights(CPU.matmul(self.to_weights, psi), self.alpha, a), []
        W.matrix[...] *= scale
        if self.with_products:
            total, Ka, Kalpha = tiles.contract_and_apply(z, x, W, a, self.alpha)
            u = np.vstack([Kalpha[:, :, 0], means.first, noise.first * a.T]) * scale
            products = np.pad(Ka[:, :, 0], ((0, len(u) - len(Ka)), (0, 0)))
            rest = [products, CPU.matmul(u, psi.T), CPU.matmul(u, u.T)]
        else:
            total = tiles.contract(z, x, W)

        prior, slopes = tiles.paired(x, order=1)
        in_kernel = total - (slopes * precision).sum(axis=1) / 2
        misfits = prior * precision - 1
        if self.omega is not None:
            misfits += np.einsum("ij,ij->j", psi, CPU.matmul(self.omega, psi))
        in_noise = noise.weighted_first(misfits * precision / 2)
        return Derivatives(np.hstack([in_kernel, means.weighted_first(a[:, 0]), in_noise]), *rest)
