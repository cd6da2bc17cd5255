"""The kernels of a random offset and of a random plane."""

from typing import Any

from gp._evaluate.pairs import Pairs
from gp._util.arrays import Array
from gp.kernels.native import AMPLITUDE, ParametricKernel
from gp.kernels.transition import Transition
from gp.parameters.declared import Parameter


class ConstantKernel(ParametricKernel):
    """An unknown offset.

    .. math:: k(x, x') = h^2

    Parameters
    ----------
    h : float, default 1
        The offset's standard deviation. Fixed at 0, it gives a model with no correlated term.
    name, columns : optional
        See `Kernel`.

    Examples
    --------
    >>> ConstantKernel(3)([0], [1, 2])
    array([[9., 9.]])
    """

    h = Parameter(AMPLITUDE, zero_ok=True)
    _varies = False

    def _covariance(self, pairs: Pairs, h: Any) -> Any:
        return h**2

    def _state_space(self, lags: Array, h: Any) -> Transition:
        return Transition.of([h], [1.0], [[1]], damped=False)


class LinearKernel(ParametricKernel):
    r"""A line or plane through the origin, of unknown slope.

    .. math:: k(x, x') = h^2 x^\top x'

    Parameters
    ----------
    h : float, default 1
        The standard deviation of each slope.
    name, columns : optional
        See `Kernel`.

    Examples
    --------
    >>> LinearKernel()([[1, 2]], [[3, 4]])
    array([[11.]])
    """

    h = Parameter(AMPLITUDE)

    def _covariance(self, pairs: Pairs, h: Any) -> Any:
        return h**2 * pairs.dot()
