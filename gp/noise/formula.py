"""Noise that users write as one NumPy expression."""

from typing import Any

from gp._inputs import Layout
from gp._util.arrays import Array
from gp.noise.base import Noise
from gp.parameters.pointwise import PointwiseFormula


class FormulaNoise(Noise, PointwiseFormula):
    """A standard deviation of your own, with parameters that are fitted with the kernel's.

    Subclass it and write ``formula(self, x, ...)``, just as for `FormulaMean`. Here the parameters
    are positive unless :ref:`domains <domains>` says otherwise, and only a `name` prefixes them.

    Parameters
    ----------
    *values, **named_values : float or array_like
        The parameters of ``formula``.
    name, columns : optional
        As for `FormulaMean`.

    Examples
    --------
    >>> import gp
    >>> class Growing(gp.FormulaNoise):
    ...     def formula(self, x, floor, rate):
    ...         return floor + rate * x
    >>> gp.GP(gp.RBFKernel(), s=Growing(0.1, 0.5)).param_names
    ['h', 'w', 'floor', 'rate']
    """

    _owner = "noise"

    def formula(self, x: Any, *parameters: Any) -> Any:
        """The standard deviation at ``x``; subclasses define it."""
        raise NotImplementedError(f"{type(self).__name__} does not define formula")

    def _jet(self, x: Array, layout: Layout, key: int, order: int) -> Any:
        return super()._jet(x, layout, key, order) ** 2
