"""The function that fitting minimises."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gp._util.arrays import Array
from gp._util.cache import lazy
from gp._util.errstate import never_trapping
from gp.fitting.constraints import Constraints
from gp.fitting.local.climb import Climb
from gp.fitting.protocol import Fittable
from gp.fitting.repeats import counted_rows
from gp.fitting.scales import scaled
from gp.fitting.search.means import seeded
from gp.fitting.search.space import Space
from gp.fitting.target import Point, Target
from gp.fitting.weak_priors import WeakPriors


class Objective:
    r"""A model's negative log likelihood and log priors, over unbounded parameters `u`.

    For a positive parameter, :math:`u = \log\theta`. One with another :ref:`domain <domains>` has
    its own transform, and `params` gives the plain values.

    ``model.objective()`` builds one. It works on a copy of the model as it was then, and only
    `apply` changes the model itself. `fun`, `jac` and `hess` at the same point share one
    factorisation. A pickle of it evaluates anywhere, but leaves the model behind, so only the
    original can `apply`. With priors, it counts copies of a row once, as ``fit`` does.

    .. math:: f(u) = -\log p(y \mid \theta) - \sum_i \log p_i(\theta_i)

    Attributes
    ----------
    names : list of str
        The `q` free parameters.
    bounds : list of (float, float)
        The limits on `u`, from ``bounds`` and the priors' supports, as `scipy.optimize` takes them.
    """

    @never_trapping
    def __init__(
        self,
        model: Fittable,
        fixed: str | Iterable[str] = (),
        bounds: Mapping[str, tuple[Any, Any]] | None = None,
        priors: Mapping[str, Any] | str | None = None,
    ) -> None:
        constraints = Constraints(model._slots(), fixed, bounds, priors)
        self._model: Fittable | None = model
        likelihood = model._likelihood()
        if likelihood.n_rows and not constraints.plain:
            rows = counted_rows(model, constraints).rows
            likelihood = likelihood if rows is None else model._snapshot(rows)._likelihood()
        if likelihood.n_rows and constraints.transform.is_linear.any():
            constraints = scaled(constraints, likelihood.survey(), model.params)
        self._target = Target(likelihood, model.params, constraints)
        self._last: Point | None = None
        self.names = [slot.name for slot in constraints.slots]
        values = model.params[constraints.free]
        start = constraints.transform.unbounded(values)
        for k in np.flatnonzero(np.isinf(start)).tolist():
            slot, value = constraints.slots[k], values[k]
            why, where = "is at an end of its domain", "start inside"
            if slot.role.positive:
                why, where = "has no logarithm", "positive start"
            raise ValueError(
                f"{slot.name} is {value:g}, which {why}: give it a {where}, or name it in fixed"
            )
        self._start = constraints.admitted(start)
        if constraints.automatic and (n_rows := self._target.likelihood.n_rows):
            self._target.weak = WeakPriors.of(self._space(), n_rows)
        self.bounds = list(zip(self._target.low.tolist(), self._target.high.tolist(), strict=True))

    @lazy
    @never_trapping
    def x0(self) -> Array:
        """A start, ``(q,)``: `u` for the values when the objective was built.

        They are moved within `bounds`. Where the covariance is singular, which no optimiser can
        start from, the scales shrink and the noise grows until it is not. If that does not help,
        asking for `x0` raises a `~numpy.linalg.LinAlgError` that says why.
        """
        if self._at(self._start).value < math.inf:
            return self._start
        self._last = point = Climb(self._target, self._space().box, self._start).regular_start()
        point.require_finite()
        return point.u.copy()

    def fun(self, u: ArrayLike) -> float:
        """:math:`f(u)`; +inf where the covariance is singular, and outside `bounds`."""
        return self._at(u).value

    @never_trapping
    def jac(self, u: ArrayLike) -> Array:
        """The gradient of `fun`, ``(q,)``; zero where `fun` is infinite."""
        return self._at(u).gradient.copy()

    @never_trapping
    def hess(self, u: ArrayLike) -> Array:
        """The Hessian of `fun`, ``(q, q)``; zero where `fun` is infinite."""
        return self._at(u).hessian.copy()

    def log_posterior(self, u: ArrayLike) -> float:
        r"""The unnormalised log density of `u`, for samplers: :math:`-f(u) + \sum_i \log\theta_i'`.

        The sum is the log Jacobian, which is :math:`\sum_i u_i` for positive parameters. One
        without a prior is uniform in :math:`\theta` within its bounds. The priors of ``"auto"`` are
        densities of `u` already, so their parameters are left out of the sum.
        """
        point, weak = self._at(u), self._target.weak
        if point.value == math.inf:
            return -math.inf
        logs = self._target.constraints.transform.log_jacobian(point.u)
        return -point.value + float((logs[~weak.weights.any(axis=0)] if weak else logs).sum())

    @never_trapping
    def params(self, u: ArrayLike) -> Array:
        """The model's whole ``params`` at `u`, in plain values, ``(p,)``."""
        return self._target.params(self._read(u))

    @never_trapping
    def apply(self, u: ArrayLike) -> None:
        """Give the model the parameters at `u`; fixed ones return to their values."""
        if self._model is None:
            raise ValueError(
                "a pickled or copied objective has no model to change: call apply on the original"
            )
        self._model.params = self.params(u)

    def _space(self) -> Space:
        target = self._target
        survey = seeded(target.likelihood.survey(), target.start, target.constraints, None)
        return Space(survey, target.start, target.constraints)

    def _read(self, u: ArrayLike) -> Array:
        point = np.array(u, dtype=float, ndmin=1)
        if point.shape != self._start.shape:
            raise ValueError(f"u must hold one value for each of {self.names}, not {point.shape}")
        return point

    def _at(self, u: ArrayLike) -> Point:
        wanted, last = self._read(u), self._last
        if last is None or last.u.tobytes() != wanted.tobytes():
            self._last = last = Point(self._target, wanted)
        return last

    def __getstate__(self) -> dict[str, Any]:
        # The model may hold a lambda, and a change to a copy of it would reach nobody.
        kept = {name: value for name, value in vars(self).items() if name != "x0"}
        return kept | {"_last": None, "_model": None}
