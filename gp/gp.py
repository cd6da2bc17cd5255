"""Exact Gaussian-process regression."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from gp._cache import cached
from gp._inputs import Array, Layout, read_count, read_points, read_scalar, read_values
from gp._names import Slot, read_params
from gp._warn import warn
from gp.kernels.base import Kernel
from gp.kernels.columns import Inputs
from gp.likelihood import NOISE, ExactLikelihood
from gp.model import Model
from gp.posterior import Posterior
from gp.solvers import DenseSolver

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NOISE = Slot("s", (("s",),), NOISE)


class GP(Model):
    r"""Gaussian-process regression: :math:`y = f(x) + \varepsilon`.

    The function :math:`f` has covariance `K` and the noise has standard deviation `s`, so that

    .. math:: y \sim \mathcal{N}(0, C), \qquad C = K(x, x) + s^2 I.

    Properties are computed on first use and cached until the data or a parameter changes, by
    whatever route. Cached arrays are read-only, and ``del model.Kxx`` drops one. Below, `n` is
    the number of data points, `m` of new points, `d` of input columns and `p` of parameters.

    Parameters
    ----------
    K : Kernel
        The covariance function. It is not copied: changing it changes the model.
    x : array_like of shape (n,) or (n, d), optional
        The inputs: numbers, or dates, which count in days. Without data the model is the prior.
    y : array_like of shape (n,), optional
        The observations.
    s : float, default 0
        The standard deviation of the noise.

    Examples
    --------
    >>> import numpy as np
    >>> from gp import GP, RBFKernel
    >>> x = np.linspace(0, 10, 40)
    >>> y = np.sin(x) + 0.1 * np.random.default_rng(0).standard_normal(40)
    >>> model = GP(RBFKernel(h=1, w=1), x, y, s=0.1)
    >>> print(model.log_lh.round(4), model.dloglh_dtheta.round(2))
    16.604 [  -9.56   19.95 -144.38]
    >>> model.mean([5]).round(4)
    array([-0.903])
    >>> model.K.w = 2
    >>> model.mean([5]).round(4)
    array([-0.9155])
    """

    _x: Array | None
    _y: Array | None

    def __init__(
        self, K: Kernel, x: ArrayLike | None = None, y: ArrayLike | None = None, s: float = 0
    ) -> None:
        self._layout: Layout | None = None
        self.K, self.s = K, s
        self.set_data(x, y)

    # ---- What can be set

    @property
    def K(self) -> Kernel:
        """The kernel."""
        return self._K

    @K.setter
    def K(self, K: Kernel) -> None:
        if not isinstance(K, Kernel):
            raise ValueError(f"K must be a kernel, such as gp.RBFKernel(), not {K!r}")
        if self._layout is not None:
            K._check(Inputs.of(self._layout))
        self._K = K
        self._forget()

    @property
    def x(self) -> Array | None:
        """The inputs, ``(n,)`` or ``(n, d)``: a read-only copy, with dates as days since 1970.

        To change `n`, set `x` and then `y`, or use `set_data`.
        """
        return self._x

    @x.setter
    def x(self, x: ArrayLike) -> None:
        self._x, self._layout = self._read_x(x)
        self._forget()

    @property
    def y(self) -> Array | None:
        """The observations, ``(n,)``: a read-only copy."""
        return self._y

    @y.setter
    def y(self, y: ArrayLike) -> None:
        values = read_values(y, "y")
        _check_lengths(self._x, values)
        self._y = values
        self._forget()

    @property
    def s(self) -> float:
        """The standard deviation of the noise."""
        return np.float64(self._s)

    @s.setter
    def s(self, s: float) -> None:
        self._s = read_scalar(s, "s", zero_ok=True)

    @property
    def params(self) -> Array:
        """A fresh array of the kernel's parameters and then `s`, ``(p,)``. Assign it whole."""
        return np.concatenate([self._K.params, [self._s]])

    @params.setter
    def params(self, params: ArrayLike) -> None:
        values = read_params(params, self)
        s = read_scalar(values[-1], "s", zero_ok=True)
        self._K._assign(values[:-1])
        self._s = s

    def set_data(self, x: ArrayLike | None, y: ArrayLike | None) -> None:
        """Replace the data together.

        Parameters
        ----------
        x : array_like of shape (n,) or (n, d), or None
        y : array_like of shape (n,), or None
            None for both leaves the prior.
        """
        points, layout = (None, None) if x is None else self._read_x(x)
        values = None if y is None else read_values(y, "y")
        _check_lengths(points, values)
        self._x = points
        self._y, self._layout = values, layout
        self._forget()

    # ---- Cached matrices

    @cached
    def Kxx(self) -> Array:
        """:math:`C = K(x, x) + s^2 I`, noise included, ``(n, n)``."""
        return self._dense.matrix()

    @cached
    def Kxx_J(self) -> Array:
        """The derivatives of :math:`K(x, x)` in the kernel's parameters, ``(p - 1, n, n)``."""
        return self._dense.tiles.array(self._dense.x, self._dense.x, order=1)

    @cached
    def Kxx_H(self) -> Array:
        """The second derivatives of :math:`K(x, x)`, ``(p - 1, p - 1, n, n)``."""
        return self._dense.tiles.array(self._dense.x, self._dense.x, order=2)

    @cached
    def Lxx(self) -> Array:
        r"""The lower Cholesky factor :math:`L` of :math:`C = LL^\top`, ``(n, n)``.

        If :math:`C` is numerically singular, this, `inv_Kxx` and `inv_Kxx_y` raise a
        `~numpy.linalg.LinAlgError` that names the cause and an `s` that would do.
        """
        self._posterior.require_regular()
        return self._dense.factor()

    @cached
    def inv_Kxx(self) -> Array:
        """:math:`C^{-1}`, ``(n, n)``."""
        self._posterior.require_regular()
        return self._dense.inverse()

    @cached
    def inv_Kxx_y(self) -> Array:
        """:math:`a = C^{-1} y`, ``(n,)``."""
        self._posterior.require_regular()
        return self._posterior.weights[:, 0].copy()

    # ---- The marginal likelihood

    @cached
    def log_lh(self) -> np.float64:
        r"""The log marginal likelihood (RW 5.8); -inf if :math:`C` is numerically singular.

        .. math:: \log p(y) = -\tfrac12 y^\top C^{-1} y - \tfrac12 \log|C| - \tfrac n2 \log 2\pi
        """
        return np.float64(self._posterior.log_lh)

    @cached
    def dloglh_dtheta(self) -> Array:
        r"""The gradient of `log_lh` in `params` (RW 5.9), ``(p,)``; NaN if :math:`C` is singular.

        .. math:: g_i = \tfrac12 \operatorname{tr}(W C_i), \qquad W = aa^\top - C^{-1}

        A subscript on :math:`C` is a derivative, and :math:`a = C^{-1}y`.
        """
        return self._posterior.gradient.copy()

    @cached
    def d2loglh_dtheta2(self) -> Array:
        r"""The exact Hessian of `log_lh` in `params`, ``(p, p)``; NaN if :math:`C` is singular.

        .. math:: H_{ij} = \tfrac12 \operatorname{tr}(W C_{ij})
                  + \tfrac12 \operatorname{tr}(C^{-1} C_i C^{-1} C_j) - (C_i a)^\top C^{-1} (C_j a)
        """
        return self._posterior.hessian.copy()

    @cached
    def lh(self) -> np.float64:
        """The marginal likelihood, the exponential of `log_lh`.

        A few hundred points take it out of float64's range. It and its derivatives then warn.
        """
        return np.float64(self._times_lh(np.ones(1), "lh", "log_lh")[0])

    @cached
    def dlh_dtheta(self) -> Array:
        r"""The gradient of `lh`, :math:`\mathrm{lh} \cdot g`, ``(p,)``."""
        return self._times_lh(self.dloglh_dtheta, "dlh_dtheta", "dloglh_dtheta")

    @cached
    def d2lh_dtheta2(self) -> Array:
        r"""The Hessian of `lh`, :math:`\mathrm{lh} \cdot (H + gg^\top)`, ``(p, p)``."""
        H, g = self.d2loglh_dtheta2, self.dloglh_dtheta
        return self._times_lh(H + np.outer(g, g), "d2lh_dtheta2", "d2loglh_dtheta2")

    # ---- New points

    def Kxoxo(self, xo: ArrayLike) -> Array:
        """The noise-free prior covariance of new points, :math:`K(x_o, x_o)`, ``(m, m)``."""
        posterior, points = self._at(xo)
        return posterior.solver.tiles.array(points, points)

    def Kxxo(self, xo: ArrayLike) -> Array:
        """The covariance of the data with new points, :math:`K(x, x_o)`, ``(n, m)``."""
        posterior, points = self._at(xo)
        return posterior.solver.tiles.array(posterior.solver.x, points)

    def Kxox(self, xo: ArrayLike) -> Array:
        """The covariance of new points with the data, :math:`K(x_o, x)`, ``(m, n)``."""
        posterior, points = self._at(xo)
        return posterior.solver.tiles.array(points, posterior.solver.x)

    def mean(self, xo: ArrayLike) -> Array:
        r"""The posterior mean of :math:`f` (RW 2.23).

        .. math:: m(x_o) = K(x_o, x)\, C^{-1} y

        Where :math:`C` is numerically singular, as with ``s = 0`` on dense or repeated points,
        predictions rest on the points that determine the others.

        Parameters
        ----------
        xo : array_like of shape (m,) or (m, d)
            New points; there may be none. With ``d > 1``, a ``(d,)`` array is one point. A data
            frame's columns are matched to those of `x` by name.

        Returns
        -------
        ndarray of shape (m,)

        Raises
        ------
        numpy.linalg.LinAlgError
            If :math:`C` is singular and the mean misses some `y` by over 1e-3 of ``max(abs(y))``.
            Over 1e-6 it warns.
        """
        posterior, points = self._at(xo)
        return posterior.predictor.mean(points)

    def cov(self, xo: ArrayLike, *, noise: bool = False) -> Array:
        r"""The posterior covariance of :math:`f` (RW 2.24).

        .. math:: K(x_o, x_o) - K(x_o, x)\, C^{-1} K(x, x_o)

        Parameters
        ----------
        xo : array_like of shape (m,) or (m, d)
            New points, as for `mean`.
        noise : bool, default False
            Add :math:`s^2` to the diagonal, for the covariance of new observations.

        Returns
        -------
        ndarray of shape (m, m)
        """
        posterior, points = self._at(xo)
        covariance = posterior.predictor.covariance(points)
        if noise:
            covariance[np.diag_indices(len(points))] += self._s**2
        return covariance

    def var(self, xo: ArrayLike, *, noise: bool = False) -> Array:
        """The posterior variance of :math:`f`: the diagonal of `cov`, without forming it.

        Parameters
        ----------
        xo : array_like of shape (m,) or (m, d)
            New points, as for `mean`.
        noise : bool, default False
            Add :math:`s^2`, for the variance of new observations.

        Returns
        -------
        ndarray of shape (m,)
            Never negative.
        """
        posterior, points = self._at(xo)
        variance = posterior.predictor.variance(points)
        if noise:
            variance += self._s**2
        return variance

    def sample(
        self, xo: ArrayLike, size: int = 1, *, rng: Any = None, noise: bool = False
    ) -> Array:
        """Functions drawn from the posterior, or from the prior if there are no data.

        Parameters
        ----------
        xo : array_like of shape (m,) or (m, d)
            New points, as for `mean`.
        size : int, default 1
            The number of draws.
        rng : int or numpy.random.Generator, optional
            A seed or a source of random numbers.
        noise : bool, default False
            Add noise, to draw new observations.

        Returns
        -------
        ndarray of shape (size, m)
        """
        size, rng = read_count(size, "size"), np.random.default_rng(rng)
        posterior, points = self._at(xo)
        draws = posterior.predictor.draws(points, size, rng)
        if noise:
            draws += self._s * rng.standard_normal(draws.shape)
        return draws

    def dm_dtheta(self, xo: ArrayLike) -> Array:
        r"""The derivatives of `mean` in `params`, `s` included.

        .. math:: K_i(x_o, x)\, a - K(x_o, x)\, C^{-1} C_i\, a

        Parameters
        ----------
        xo : array_like of shape (m,) or (m, d)
            New points, as for `mean`.

        Returns
        -------
        ndarray of shape (p, m)
        """
        posterior, points = self._at(xo)
        return posterior.predictor.mean_gradient(points)

    def plot(
        self, ax: "Axes | None" = None, xlim: Any = None, color: Any = "k", markercolor: Any = "r"
    ) -> "Axes":
        """Draw the mean, a band of one standard deviation, and the data.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default the current axes.
        xlim : (low, high), optional
            The range to draw, as dates if `x` holds dates; by default that of `x`.
        color, markercolor : color
            Of the mean and the band, and of the data.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from gp.plotting.posterior import plot_posterior

        return plot_posterior(self, self._layout, ax, xlim, color, markercolor)

    # ---- Private

    def _state(self) -> object:
        return np.asarray(self._K.params, dtype=float).tobytes(), self._s

    def _slots(self) -> list[Slot]:
        slots = self._K._slots()
        if any(slot.name == "s" for slot in slots):  # a formula's own s gives way to the noise
            slots = [replace(slot, name=".".join(slot.paths[0])) for slot in slots]
        return [*slots, _NOISE]

    def _read_x(self, x: ArrayLike) -> tuple[Array, Layout]:
        points, layout = read_points(x, "x")
        self._K._check(Inputs.of(layout))
        return points, layout

    def _likelihood(self, layout: Layout | None = None) -> ExactLikelihood:
        """``layout`` is that of the new points, for a model that has no data to take it from."""
        _check_lengths(self._x, self._y)
        kernel = self._K._snapshot({})
        if self._x is not None and self._y is not None and self._layout is not None:
            return ExactLikelihood(kernel, self._layout, self._x, self._y)
        layout = layout or kernel._simplest_layout()
        return ExactLikelihood(kernel, layout, layout.read([]), np.empty(0))

    @cached
    def _posterior(self) -> Posterior:
        return self._likelihood().posterior(self._s)

    @property
    def _dense(self) -> DenseSolver:
        assert isinstance(self._posterior.solver, DenseSolver)
        return self._posterior.solver

    def _at(self, xo: ArrayLike) -> tuple[Posterior, Array]:
        if self._layout is not None:
            return self._posterior, self._layout.read(xo, "xo")
        points, layout = read_points(xo, "xo")
        if layout.ndim == 1 and (needed := self._K._simplest_layout()).n_columns > 1:
            points, layout = needed.read(xo, "xo"), needed
        return self._likelihood(layout).posterior(self._s), points

    def _times_lh(self, factor: Array, name: str, log_name: str) -> Array:
        with np.errstate(all="ignore"):
            lh = np.exp(self.log_lh)
            product: Array = lh * factor
        if np.isfinite(self.log_lh) and (
            lh < np.finfo(float).tiny or np.isinf(product).any() or np.isinf(lh)
        ):
            warn(
                f"{name} is outside the range of float64, as log_lh is {self.log_lh:.6g}: "
                f"use {log_name}"
            )
        return product


def _check_lengths(x: Array | None, y: Array | None) -> None:
    if (x is None) != (y is None):
        raise ValueError(f"{'x' if x is None else 'y'} is missing: give x, then y, or both at once")
    if x is not None and y is not None and len(x) != len(y):
        raise ValueError(
            f"x has {len(x)} rows but y has {len(y)}. To change the number of points, set x and "
            "then y, or use set_data"
        )
