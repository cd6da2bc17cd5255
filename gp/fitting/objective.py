"""The function that fitting minimises."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gp._arrays import Array
from gp.fitting.constraints import Constraints
from gp.fitting.protocol import Fittable
from gp.fitting.target import Point, Target


class Objective:
    r"""A model's negative log likelihood and log priors, over :math:`u = \log\theta`.

    ``model.objective()`` builds one. It works on a copy of the model as it was then, and only
    `apply` changes the model itself. `fun`, `jac` and `hess` at the same point share one
    factorisation. A pickle of it evaluates anywhere, but leaves the model behind, so only the
    original can `apply`.

    .. math:: f(u) = -\log p(y \mid \theta) - \sum_i \log p_i(\theta_i)

    Attributes
    ----------
    names : list of str
        The `q` free parameters.
    x0 : ndarray of shape (q,)
        The logarithms of their values when the objective was built, moved within `bounds`.
    bounds : list of (float, float)
        The limits on `u`, from ``bounds`` and the priors' supports, as `scipy.optimize` takes them.
    """

    def __init__(
        self,
        model: Fittable,
        fixed: str | Iterable[str] = (),
        bounds: Mapping[str, tuple[Any, Any]] | None = None,
        priors: Mapping[str, Any] | None = None,
    ) -> None:
        constraints = Constraints(model._slots(), fixed, bounds, priors)
        self._model: Fittable | None = model
        self._target = Target(model._likelihood(), model.params, constraints)
        self._last: Point | None = None
        self.names = [slot.name for slot in constraints.slots]
        start = model.params[constraints.free]
        for name, value in zip(self.names, start, strict=True):
            if not value > 0:
                raise ValueError(
                    f"{name} is {value:g}, which has no logarithm: give it a positive start, or "
                    f"name it in fixed"
                )
        self.x0 = constraints.admitted(np.log(start))
        self.bounds = list(zip(self._target.low.tolist(), self._target.high.tolist(), strict=True))

    def fun(self, u: ArrayLike) -> float:
        """:math:`f(u)`; +inf where the covariance is singular, and outside `bounds`."""
        return self._at(u).value

    def jac(self, u: ArrayLike) -> Array:
        """The gradient of `fun`, ``(q,)``; zero where `fun` is infinite."""
        return self._at(u).gradient.copy()

    def hess(self, u: ArrayLike) -> Array:
        """The Hessian of `fun`, ``(q, q)``; zero where `fun` is infinite."""
        return self._at(u).hessian.copy()

    def log_posterior(self, u: ArrayLike) -> float:
        r"""The unnormalised log density of `u`, for samplers: :math:`-f(u) + \sum_i u_i`.

        The sum is the Jacobian of :math:`\theta = e^u`. A parameter without a prior is uniform
        in :math:`\theta` within its bounds.
        """
        point = self._at(u)
        return -point.value + float(point.u.sum()) if point.value < math.inf else -math.inf

    def apply(self, u: ArrayLike) -> None:
        """Give the model the parameters at `u`; fixed ones return to their values."""
        if self._model is None:
            raise ValueError(
                "a pickled or copied objective has no model to change: call apply on the original"
            )
        self._model.params = self._target.params(self._read(u))

    def _read(self, u: ArrayLike) -> Array:
        point = np.array(u, dtype=float, ndmin=1)
        if point.shape != self.x0.shape:
            raise ValueError(f"u must hold one value for each of {self.names}, not {point.shape}")
        return point

    def _at(self, u: ArrayLike) -> Point:
        wanted, last = self._read(u), self._last
        if last is None or last.u.tobytes() != wanted.tobytes():
            self._last = last = Point(self._target, wanted)
        return last

    def __getstate__(self) -> dict[str, Any]:
        # The model may hold a lambda, and a change to a copy of it would reach nobody.
        return vars(self) | {"_last": None, "_model": None}
