"""Kernels that users write as one NumPy expression."""

from typing import Any

import numpy as np

from gp._autodiff import overflow
from gp._evaluate.pairs import Pairs, PerColumn
from gp.kernels.native import ParametricKernel
from gp.parameters.declared import Formula


class FormulaKernel(Formula, ParametricKernel):
    """A kernel of your own, differentiated for you.

    Subclass it and write ``formula(self, x1, x2, ...)``. The remaining arguments are the
    parameters. They become attributes and constructor arguments, and default to 1 unless the
    signature says otherwise. One that is given a value per column arrives as a ``(d,)`` array. They
    are positive, unless a class attribute :ref:`domains <domains>` says otherwise.

    ``x1`` and ``x2`` arrive ready to broadcast, as ``(n, 1)`` and ``(1, m)``, with a last axis
    `d` if the inputs are two-dimensional. The formula must treat each pair of points on its own.
    They leave out columns of labels, unless ``columns`` asks for one: it then holds codes 0, 1, …

    Derivatives are exact to rounding, even where a step on the way overflows. The formula may use
    arithmetic, powers, comparisons, indexing, NumPy's exponential, logarithmic, trigonometric and
    hyperbolic functions, ``abs``, ``sqrt``, ``hypot``, ``sinc``, ``where``, ``minimum``,
    ``maximum``, ``clip``, ``sum``, ``mean``, ``prod`` and ``linalg.norm`` along an axis, ``@`` with
    a vector on the right, and SciPy's ``erf`` and ``expit``. Operators such as ``*=`` work, and so
    does ``K[mask] = 0``. Applying anything else to a parameter, or storing one in a plain array, is
    an error when a derivative is asked for.

    The formula is also called on symbols that stand for the arrays, to record its steps. With
    Numba installed, long jobs then run those steps as one compiled loop. A formula that needs the
    arrays themselves, say to branch on their values, is simply called on them.

    Parameters
    ----------
    *values, **named_values : float or array_like of shape (d,)
        The parameters of ``formula``.
    name, columns : optional
        See `Kernel`.

    Examples
    --------
    >>> class Damped(FormulaKernel):
    ...     def formula(self, x1, x2, h, w, period):
    ...         d = x1 - x2
    ...         return h**2 * np.exp(-abs(d) / w) * np.cos(2 * np.pi * d / period)
    >>> k = Damped(w=3)
    >>> k
    Damped(h=1.0, w=3.0, period=1.0)
    >>> k.hessian([0, 1], [0, 1, 2]).shape
    (3, 3, 2, 3)
    """

    _owner = "kernel"
    _takes_labels = True

    def formula(self, x1: Any, x2: Any, *parameters: Any) -> Any:
        """The covariance of ``x1`` and ``x2``; subclasses define it."""
        raise NotImplementedError(f"{type(self).__name__} does not define formula")

    def _covariance(self, pairs: Pairs, *parameters: Any) -> Any:
        def arguments() -> list[Any]:
            # Copies, since `x1 /= w` must not reach the data.
            points = [1.0 * side for side in pairs.points()]
            return points + [
                1.0 * each.vector() if isinstance(each, PerColumn) else each for each in parameters
            ]

        value = overflow.evaluate(self.formula, arguments)
        shape = np.shape(value)
        if len(shape) == 3 and shape[2] == 1:  # a one-column formula given an (n, 1) array
            value, shape = value[..., 0], shape[:2]
        fits = len(shape) == 2 and all(a in (1, b) for a, b in zip(shape, pairs.shape, strict=True))
        if value is None or (shape and not fits):
            hint = (
                "x is (n,), so x1 and x2 have no axis of columns; give x as (n, 1) to have one"
                if pairs.inputs.flat
                else "x1 and x2 have a last axis of columns, which the formula must reduce"
            )
            raise ValueError(
                f"{type(self).__name__}.formula returned shape {shape}, not {pairs.shape}: {hint}"
            )
        return value
