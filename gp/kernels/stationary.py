"""Kernels that are a profile of the scaled squared distance r² = Σₖ (Δₖ/wₖ)²."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gp._autodiff import chain, term
from gp._autodiff.rules import exp
from gp._evaluate.pairs import Pairs, PerColumn, divided
from gp._util.arrays import Array
from gp.kernels.native import AMPLITUDE, ParametricKernel
from gp.kernels.transition import Transition
from gp.parameters.declared import Parameter
from gp.parameters.roles import Role


class StationaryKernel(ParametricKernel):
    """h² times a profile of r², with one length scale or one per column."""

    h = Parameter(AMPLITUDE)
    w = Parameter(Role("length"), per_column=True)


class RBFKernel(StationaryKernel):
    r"""The squared-exponential kernel, for infinitely smooth functions (RW 4.9).

    .. math:: k(x, x') = h^2 \exp(-r^2 / 2), \qquad r^2 = \sum_k (x_k - x'_k)^2 / w_k^2

    Parameters
    ----------
    h : float, default 1
        The function's standard deviation.
    w : float or array_like of shape (d,), default 1
        The length scale, or one per column.
    name, columns : optional
        See `Kernel`.

    Examples
    --------
    >>> k = RBFKernel(h=2, w=[1, 10])
    >>> k.param_names
    ['h', 'w[0]', 'w[1]']
    >>> k([[0, 0]], [[0, 0], [0, 10]]).round(3)
    array([[4.   , 2.426]])
    """

    def _covariance(self, pairs: Pairs, h: Any, w: Any) -> Any:
        return h**2 * chain(exp, pairs.squared_distance(w, -0.5))


class GaussianKernel(StationaryKernel):
    r"""The squared-exponential kernel, normalised as a Gaussian density.

    .. math:: k(x, x') = h^2 \prod_k (2\pi w_k^2)^{-1/2} \exp(-r^2 / 2),
              \qquad r^2 = \sum_k (x_k - x'_k)^2 / w_k^2

    Its variance depends on `w` as well as on `h`. In `RBFKernel`, it is :math:`h^2`.

    Parameters
    ----------
    h : float, default 1
        The output scale: the kernel integrates to :math:`h^2`.
    w : float or array_like of shape (d,), default 1
        The length scale, or one per column.
    name, columns : optional
        See `Kernel`.

    Examples
    --------
    >>> GaussianKernel(1, 1).diag([0]).round(4)
    array([0.3989])
    """

    def _covariance(self, pairs: Pairs, h: Any, w: Any) -> Any:
        volume = w.product() if isinstance(w, PerColumn) else w**pairs.n_columns
        height = h**2 / volume * (2 * math.pi) ** (-pairs.n_columns / 2)
        return height * chain(exp, pairs.squared_distance(w, -0.5))


class RationalQuadraticKernel(StationaryKernel):
    r"""A mixture of squared-exponential kernels over length scales (RW 4.19).

    .. math:: k(x, x') = h^2 \left(1 + \frac{r^2}{2\alpha}\right)^{-\alpha},
              \qquad r^2 = \sum_k (x_k - x'_k)^2 / w_k^2

    Parameters
    ----------
    h : float, default 1
        The function's standard deviation.
    w : float or array_like of shape (d,), default 1
        The length scale, or one per column.
    alpha : float, default 1
        :math:`\alpha`. As it grows, the kernel becomes `RBFKernel`.
    name, columns : optional
        See `Kernel`.

    Examples
    --------
    >>> RationalQuadraticKernel(alpha=0.5)([0], [1, 2]).round(4)
    array([[0.7071, 0.4472]])
    """

    alpha = Parameter(Role("shape"))

    def _covariance(self, pairs: Pairs, h: Any, w: Any, alpha: Any) -> Any:
        u = pairs.squared_distance(w, 0.5) * (1 / alpha)
        # α multiplies the rounding error of 1 + u. Where that is harmless, log is twice as fast.
        return h**2 * chain(exp, -alpha * (np.log1p(u) if alpha > 4 else np.log(1 + u)))


class MaternKernel(StationaryKernel):
    r"""The Matérn kernel, for functions with :math:`\nu - 1/2` derivatives (RW 4.16).

    .. math:: k(x, x') = h^2 P_\nu(z)\, e^{-z}, \qquad z^2 = 2\nu \sum_k (x_k - x'_k)^2 / w_k^2

    where :math:`P_\nu` is :math:`1`, :math:`1 + z`, :math:`1 + z + z^2/3` or
    :math:`1 + z + 2z^2/5 + z^3/15`.

    Parameters
    ----------
    h : float, default 1
        The function's standard deviation.
    w : float or array_like of shape (d,), default 1
        The length scale, or one per column.
    nu : {0.5, 1.5, 2.5, 3.5}, default 2.5
        The smoothness :math:`\nu`: a fixed setting, not among ``params``.
    name, columns : optional
        See `Kernel`.

    Examples
    --------
    >>> MaternKernel(nu=0.5)([0], [0, 1]).round(4)
    array([[1.    , 0.3679]])
    """

    def __init__(
        self,
        h: float = 1.0,
        w: ArrayLike = 1.0,
        nu: float = 2.5,
        *,
        name: str | None = None,
        columns: Any = None,
    ) -> None:
        if np.ndim(nu) or nu not in _MATERN_PROFILES:
            raise ValueError(f"nu must be 0.5, 1.5, 2.5 or 3.5, not {nu!r}")
        super().__init__(h, w, name=name, columns=columns)
        self._nu = float(nu)

    @property
    def nu(self) -> float:
        """The smoothness."""
        return self._nu

    def _own_state(self) -> object:
        return super()._own_state(), self._nu

    def _covariance(self, pairs: Pairs, h: Any, w: Any) -> Any:
        if pairs.moving and self._nu == 0.5:
            raise ValueError("MaternKernel with nu=0.5 has no slope: its functions are too rough")
        z2 = pairs.squared_distance(w, 2 * self._nu, steep=self._nu == 0.5)
        return h**2 * chain(_MATERN_PROFILES[self._nu], z2)

    def _state_space(self, lags: Array, h: Any, w: Any) -> Transition:
        # The state expands the filter zᵖexp(−z) in Laguerre functions, which are orthonormal. A is
        # then lower triangular, with a Laguerre polynomial times exp(−z) on each diagonal.
        p = int(self._nu)
        z = divided(lags, w, -math.sqrt(2 * self._nu))
        functions = [chain(exp, z)]
        if p > 0:
            functions.append(2 * z * functions[0])
        if p > 1:
            functions.append((1 + z) * functions[1])
        if p > 2:
            functions.append((1 + z * (2 + z * (2 / 3))) * functions[1])
        weights = [(-1) ** j * math.comb(p, j) / math.comb(2 * p, p) ** 0.5 for j in range(p + 1)]
        pattern = [[max(i - j + 1, 0) for j in range(p + 1)] for i in range(p + 1)]
        return Transition.of([h * weight for weight in weights], functions, pattern)


# Each profile yields its value and two derivatives in z², since differentiating through the
# square root fails at z = 0.


def _matern_12(z2: Any) -> Iterator[Any]:
    z = np.sqrt(z2)
    yield (decay := chain(exp, -z))
    inverse = _inverse(z)
    yield term(-0.5, decay, inverse)
    yield term(0.25, decay * inverse * inverse * (1 + inverse))


def _matern_32(z2: Any) -> Iterator[Any]:
    z = np.sqrt(z2)
    decay = chain(exp, -z)
    yield (1 + z) * decay
    yield term(-0.5, decay)
    yield 0.25 * decay * _inverse(z)


def _matern_52(z2: Any) -> Iterator[Any]:
    z = np.sqrt(z2)
    decay, linear = chain(exp, -z), 1 + z
    yield (linear + z2 * (1 / 3)) * decay
    yield term(-1 / 6, decay, linear)
    yield term(1 / 12, decay)


def _matern_72(z2: Any) -> Iterator[Any]:
    z = np.sqrt(z2)
    decay, linear = chain(exp, -z), 1 + z
    yield (linear + z2 * (0.4 + z * (1 / 15))) * decay
    yield term(-0.1, decay, linear + z2 * (1 / 3))
    yield 1 / 60 * linear * decay


def _inverse(z: Any) -> Any:
    """1/z, but finite at 0, where the chain rule multiplies it by zero."""
    return 1 / (z + 1e-30)


_MATERN_PROFILES = {0.5: _matern_12, 1.5: _matern_32, 2.5: _matern_52, 3.5: _matern_72}
