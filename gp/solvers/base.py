"""What a model needs of a solver."""

import math
from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from numpy.linalg import LinAlgError

from gp._evaluate.tiles import KernelTiles
from gp._util.arrays import EPS, Array, Rows
from gp._util.cache import lazy
from gp.noise.diagonal import Diagonal
from gp.solvers.triangular import norm_estimate


class Solver(ABC):
    """Operations with C = K(x, x) + a diagonal, for a kernel that no longer changes.

    A solver knows neither y nor the prior mean. It takes and returns NumPy arrays; V and Z are
    (n, k). Derivatives are in the kernel's parameters and then the noise's, p in all, and those of

        f(Z) = −½ (log|C| + tr ZᵀC⁻¹Z).

    Operations may come in any order. Only `diagnosis` and `independent` apply to a singular C.
    """

    fallback: "Solver | None" = None  # a slower one for the same C, where this one falls short
    singular: lazy[bool]  # whether C is so, to working precision

    def __init__(self, tiles: KernelTiles, diagonal: Diagonal, regular: bool = False) -> None:
        """``regular`` says that C is known not to be singular."""
        self.tiles, self.diagonal, self._regular = tiles, diagonal, regular
        self.x, self.noise = diagonal.x, diagonal.variances

    @property
    def n_params(self) -> int:
        return self.tiles.n_params + self.diagonal.n_params

    @property
    @abstractmethod
    def variances(self) -> Array:
        """The diagonal of C, or its one value."""

    def _under(self, diagonal: Diagonal) -> "Solver":
        """The same, with other noise."""
        return type(self)(self.tiles, diagonal)

    def has_ample_noise(self) -> bool:
        """Whether the noise alone keeps C regular."""
        return bool((self.noise > self._ample_noise() * self.variances).all())

    def _ample_noise(self) -> float:
        """The share of C's diagonal above which noise rules singularity out."""
        # With a unit diagonal, ‖C‖₁ ≤ n and ‖C⁻¹‖₁ ≤ √n / noise.
        return float(len(self.x) ** 1.5 * EPS)

    def drifts(self) -> bool:
        """Whether rounding builds up from row to row, by enough to show in predictions."""
        return False

    def _require_finite(self, by_row: Array) -> None:
        if (bad := ~np.isfinite(by_row)).any():
            raise LinAlgError(
                f"the kernel is NaN or infinite at row {bad.argmax()} of x: {self.tiles.kernel!r}"
            )

    def diagnosis(self) -> str:
        """Why C is singular, and what would mend it."""
        n, peak = len(self.x), float(abs(self.variances).max()) or 1.0
        enough = float(f"{2 * math.sqrt(self._ample_noise() * peak):.0e}")
        raised = self.diagonal.with_deviation(enough)
        if self._under(raised).singular:
            return (
                "The covariance matrix is not positive definite, even with some noise: the kernel "
                "is not a covariance function on these points. gp.kernels.check_kernel tests one."
            )
        _, first, group = np.unique(self.x, axis=0, return_index=True, return_inverse=True)
        original = first[group.ravel()]
        cause = "some points follow from the others under this kernel (too close for its scale)"
        if (repeats := np.flatnonzero(original != np.arange(n))).size:
            cause = f"rows {original[repeats[0]]} and {repeats[0]} of x are the same point"
        return (
            f"The covariance matrix is numerically singular: {cause}, and {self.diagonal} is too "
            f"little noise to tell them apart. {raised} or more would do."
        )

    @abstractmethod
    def whiten(self, V: Array) -> Array:
        """L⁻¹V, for one fixed L with LLᵀ = C."""

    @abstractmethod
    def solve(self, V: Array) -> Array:
        """C⁻¹V."""

    @abstractmethod
    def log_det(self) -> float:
        """log|C|."""

    @abstractmethod
    def gradient(self, Z: Array) -> Array:
        """The gradient of f(Z), (p,)."""

    @abstractmethod
    def products(self, Z: Array) -> Array:
        """∂C/∂θᵢ C⁻¹Z, (p, n, k)."""

    @abstractmethod
    def gradient_and_whitened(self, Z: Array) -> tuple[Array, Array]:
        """The gradient, and the whitened `products` of Z's first column, (n, p), in shared work."""

    def _with_noise(self, products: Array, A: Array) -> Array:
        """`products`, from those of the kernel's parameters and A = C⁻¹Z."""
        return np.concatenate([products, self.diagonal.first[:, :, None] * A])

    @abstractmethod
    def require_hessian(self) -> None:
        """Raise a MemoryError, before any work, if `hessian` would not fit."""

    @abstractmethod
    def hessian(self, Z: Array) -> Array:
        """The Hessian of f(Z), (p, p)."""

    @abstractmethod
    def inverse_diagonal(self) -> Array:
        """The diagonal of C⁻¹."""

    def extending(self, shorter: "Solver") -> None:
        """Take what can be reused from the same model's solver for the first rows of x."""
        return

    # In predictions, K is ``part``: `tiles` itself, or some summands of its kernel.

    @abstractmethod
    def cross(self, part: KernelTiles, xo: Array, V: Array, order: int = 0) -> Array:
        """K(xo, x)V, (m, k); at order 1, its derivatives in the kernel's parameters."""

    @abstractmethod
    def variance(self, part: KernelTiles, xo: Array) -> Array:
        """The diagonal of `covariance`, never negative."""

    @abstractmethod
    def covariance(self, part: KernelTiles, xo: Array) -> Array:
        """K(xo, xo) − K(xo, x) C⁻¹ K(x, xo)."""

    @abstractmethod
    def draws(self, part: KernelTiles, xo: Array, size: int, rng: np.random.Generator) -> Array:
        """(size, m) zero-mean draws with that covariance."""


class ExactSolver(Solver):
    """One that factorises C itself, and so judges its condition as a whole."""

    _most_condition = 1 / EPS

    @lazy
    def singular(self) -> bool:
        n = len(self.x)
        if self._regular:
            return False
        if not self._factorises():
            return True
        if self.has_ample_noise():
            return False
        # The factorisation often succeeds on a singular matrix, with a meaningless result.
        if not (self._squared_pivots() > self._least_pivot() * self.variances).all():
            return True
        scale = np.sqrt(np.broadcast_to(self.variances, n))[:, None]
        inverse_norm = norm_estimate(lambda v: (scale * self.solve(scale * v[:, None]))[:, 0], n)
        most = self._most_condition
        return n * inverse_norm > most and self._scaled_norm(scale) * inverse_norm > most

    def _least_pivot(self) -> float:
        """The share of C's diagonal below which a pivot may be nothing but rounding."""
        return len(self.x) * EPS

    @abstractmethod
    def _factorises(self) -> bool:
        """False if the factorisation breaks down."""

    @abstractmethod
    def _squared_pivots(self) -> Array:
        """Lᵢᵢ², for each row."""

    @abstractmethod
    def _scaled_norm(self, scale: Array) -> float:
        """The 1-norm of C, with rows and columns divided by the column ``scale``."""

    def _regular_on(self, rows: Rows) -> Self:
        """A solver for rows that are known to be independent."""
        return type(self)(self.tiles, self.diagonal.take(rows), regular=True)

    @abstractmethod
    def independent(self) -> tuple[Rows, "Solver"]:
        """Rows that determine the rest of a singular C, and a solver for those rows alone."""
