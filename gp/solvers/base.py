"""What a model needs of a solver."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from gp._inputs import Array, Rows
from gp.kernels.tiles import KernelTiles


class Solver(ABC):
    """Operations with C = K(x, x) + diag(s² + yerr²), for a kernel that no longer changes.

    A solver knows neither y nor the prior mean. It takes and returns NumPy arrays; V and Z are
    (n, k). Derivatives are in the kernel's parameters and then s, p in all, and those of

        f(Z) = −½ (log|C| + tr ZᵀC⁻¹Z).

    Nothing but `singular`, `diagnosis` and `independent` may be used when C is singular.
    """

    def __init__(self, tiles: KernelTiles, x: Array, s: float, yerr: Array | None) -> None:
        self.tiles, self.x, self.s, self.yerr = tiles, x, s, yerr
        self.noise: Any = s * s if yerr is None else s * s + yerr * yerr

    @property
    @abstractmethod
    def singular(self) -> bool:
        """Whether C is singular to working precision."""

    @abstractmethod
    def diagnosis(self) -> str:
        """Why C is singular, and what would mend it."""

    @abstractmethod
    def independent(self) -> tuple[Rows, "Solver"]:
        """Rows that determine the rest of a singular C, and a solver for those rows alone."""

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

    def gradient_and_products(self, Z: Array) -> tuple[Array, Array]:
        """Both, for a solver that can share work between them."""
        return self.gradient(Z), self.products(Z)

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
