"""The four-parameter kernel of PRML 6.4."""

from typing import Any

from numpy.typing import ArrayLike

from gp._autodiff import chain
from gp._autodiff.rules import exp
from gp._evaluate.pairs import Pairs
from gp._util.arrays import Array
from gp.kernels.native import ParametricKernel
from gp.parameters.declared import Parameter
from gp.parameters.roles import Role


class PRMLKernel(ParametricKernel):
    r"""A squared exponential plus a constant and a linear term (PRML 6.63).

    .. math:: k(x, x') = \theta_0 \exp\left(-\frac{\theta_1}{2} \|x - x'\|^2\right)
              + \theta_2 + \theta_3\, x^\top x'

    Any parameter may be zero.

    Parameters
    ----------
    theta0 : float, default 1
        The variance of the smooth part.
    theta1 : float, default 1
        Its inverse squared length scale: a larger value means *shorter* scales.
    theta2 : float, default 1
        The variance of the offset.
    theta3 : float, default 1
        The variance of each slope.
    name, columns : optional
        See `Kernel`.

    Examples
    --------
    >>> PRMLKernel(1, 4, 0, 5)([1], [1, 2]).round(4)
    array([[ 6.    , 10.1353]])
    """

    theta0 = Parameter(Role("amplitude"), zero_ok=True)
    theta1 = Parameter(Role("length", power=-0.5), zero_ok=True)
    theta2 = Parameter(Role("amplitude"), zero_ok=True)
    theta3 = Parameter(Role("amplitude"), zero_ok=True)

    @property
    def theta(self) -> Array:
        """The book's name for ``params``."""
        return self.params

    @theta.setter
    def theta(self, theta: ArrayLike) -> None:
        self.params = theta

    def _covariance(self, pairs: Pairs, theta0: Any, theta1: Any, theta2: Any, theta3: Any) -> Any:
        smooth = chain(exp, -0.5 * theta1 * pairs.squared_norm())
        return theta0 * smooth + theta2 + theta3 * pairs.dot()
