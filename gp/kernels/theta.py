"""The adapter for kernels that have ``theta``, ``bounds`` and ``__call__``."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gp._inputs import read_values
from gp._util.arrays import Array
from gp.kernels.base import Kernel


class ThetaKernel(Kernel):
    """A live view of such an object as a classic kernel, whose ``params`` are signs × theta."""

    def __init__(self, source: Any) -> None:
        if isinstance(source, type) or not (callable(source) and hasattr(source, "theta")):
            raise ValueError(
                "kernel must be a kernel, such as gp.PRMLKernel(), or an object with theta, "
                f"bounds and __call__(X, Y, eval_gradient=False), not {source!r}"
            )
        self.source = source
        self.signs = np.ones(len(self.theta))

    @property
    def theta(self) -> Array:
        return read_values(self.source.theta, "theta")

    @property
    def params(self) -> Array:
        return self.signs * self.theta

    @params.setter
    def params(self, params: Array) -> None:
        self.source.theta = self.signs * params

    @property
    def param_names(self) -> list[str]:
        return [f"theta{i}" for i in range(len(self.signs))]

    def limits(self) -> Array:
        """The source's ``bounds`` on theta as (p, 2), with infinities for open ends."""
        given, p = getattr(self.source, "bounds", None), len(self.signs)
        try:
            pairs = [
                (-math.inf if low is None else low, math.inf if high is None else high)
                for low, high in given  # type: ignore[union-attr]
            ]
            limits = np.array(pairs, dtype=float).reshape(p, 2)
        except (TypeError, ValueError):
            raise ValueError(
                f"bounds must hold a pair (low, high) for each of theta's {p} values, "
                f"but is {given!r}"
            ) from None
        for i, (low, high) in enumerate(limits):
            if not (low <= high and low < math.inf and high > -math.inf):
                raise ValueError(f"the bounds of theta[{i}] are empty: ({low:g}, {high:g})")
        return limits

    def K(self, x1: ArrayLike, x2: ArrayLike, out: Array | None = None) -> Array:
        return np.asarray(self._call(x1, x2))

    def jacobian(self, x1: ArrayLike, x2: ArrayLike, out: Array | None = None) -> Array:
        answer = self._call(x1, x2, eval_gradient=True)
        shape = (len(self.signs), *np.shape(x1)[:1], *np.shape(x2)[:1])
        if not (isinstance(answer, tuple | list) and np.shape(answer[-1]) == shape):
            raise ValueError(
                f"with eval_gradient=True, {type(self.source).__name__} must return the "
                f"covariances and a gradient of shape (p, n, m), here {shape}"
            )
        return np.asarray(self.signs[:, None, None] * answer[-1])

    def hessian(self, x1: ArrayLike, x2: ArrayLike, out: Array | None = None) -> Array:
        raise NotImplementedError(f"{type(self.source).__name__} gives no second derivatives")

    def _call(self, x1: ArrayLike, x2: ArrayLike, **keywords: bool) -> Any:
        try:
            return self.source(x1, x2, **keywords)
        except AssertionError as error:
            # A ValueError is how a kernel declines the trial values that a fit probes it with.
            raise ValueError(f"{type(self.source).__name__} refuses theta={self.theta}") from error
