"""The likelihood over two parameters, beside what the Hessian makes of it."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D

from gp._inputs import read_count, read_values
from gp._util.arrays import Array
from gp._util.errstate import never_trapping
from gp._util.warn import warn
from gp.models.base import Model
from gp.parameters.names import resolve
from gp.parameters.transform import Transform
from gp.plotting.axes import name_axis

# How far a Gaussian's log density in two dimensions falls at the edge of its 68% and 95% regions.
_DROPS = -np.log1p(-np.array([0.68, 0.95]))
_DEVIATIONS, _WIDEST = 4.0, 2.5  # the default half-width, and its limit in u
_HESSIAN = "the Hessian's ellipses"


@never_trapping
def plot_likelihood(
    model: Model,
    first: str,
    second: str,
    *,
    ax: Axes | None = None,
    xlim: Any = None,
    ylim: Any = None,
    resolution: int = 31,
) -> Axes:
    r"""Draw ``log_lh`` over two parameters, with the ellipses that the exact Hessian predicts.

    A positive parameter's axis is logarithmic. Solid contours lie 1.14 and 3.00 below the highest
    value found, where a Gaussian has its 68% and 95% regions. Dashed ellipses are the same contours
    of the quadratic expansion about the present values, in the `u` of `Objective`,

    .. math:: \tfrac12 (u - \hat u)^\top (-H_u) (u - \hat u) = 1.14,\ 3.00,

    where :math:`\hat u` is its peak. Where the two agree, error bars from the Hessian can be
    trusted. The other parameters are held at their values, so the ellipses are narrower than
    `FitResult.cov`'s where those are correlated with these two. The model does not change.

    Parameters
    ----------
    model : GP or EvidenceApproximation
        Usually fitted.
    first, second : str
        The parameters along the horizontal and the vertical axis, named as for `GP.get_param`.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default the current axes.
    xlim, ylim : (low, high), optional
        The ranges; by default four standard errors each way, up to a factor of 12.
    resolution : int, default 31
        The grid points along each axis. The likelihood is computed this number squared times.

    Returns
    -------
    matplotlib.axes.Axes

    Warns
    -----
    RuntimeWarning
        If the likelihood does not curve down in every direction, so that there is no ellipse.

    Examples
    --------
    >>> import gp
    >>> x = np.linspace(0, 10, 40)
    >>> y = np.sin(x) + 0.1 * np.random.default_rng(0).standard_normal(40)
    >>> model = gp.GP(gp.RBFKernel(), x, y)
    >>> result = model.fit()
    >>> ax = gp.plotting.plot_likelihood(model, "w", "h")
    """
    resolution = read_count(resolution, "resolution", 3)
    pair, names = [_position(model, name) for name in (first, second)], model.param_names
    if pair[0] == pair[1]:
        raise ValueError(f"the two parameters must differ, but both are {names[pair[0]]}")
    objective = model.objective(fixed=[name for i, name in enumerate(names) if i not in pair])
    order = np.argsort(pair)  # the objective keeps the model's order; a swap is its own inverse
    transform = objective._target.constraints.transform.take(order)
    here, curvature = objective.x0[order], objective.hess(objective.x0)[np.ix_(order, order)]
    peaked = bool(np.linalg.eigvalsh(curvature)[0] > 1e-9)
    centre, reach = here, np.full(2, _WIDEST)
    if peaked:
        cov = np.asarray(np.linalg.inv(curvature), float)
        centre = here - cov @ objective.jac(objective.x0)[order]
        reach = np.minimum(abs(centre - here) + _DEVIATIONS * np.sqrt(cov.diagonal()), _WIDEST)
    u = np.linspace(*_range(xlim, "xlim", transform.take(0), here[0], reach[0]), resolution)
    v = np.linspace(*_range(ylim, "ylim", transform.take(1), here[1], reach[1]), resolution)

    def log_lh(point: Any) -> float:
        return -objective.fun(np.asarray(point)[order])

    surface = np.array([[log_lh((a, b)) for a in u] for b in v])
    if not np.isfinite(surface).any():
        raise ValueError("the covariance is singular throughout these ranges: raise the noise")
    surface = np.ma.masked_invalid(surface - max(surface.max(), log_lh(here), log_lh(centre)))

    ax = ax or plt.gca()
    x, y = transform.plain(np.column_stack([u, v])).T
    xscale, yscale = ("log" if is_log else "linear" for is_log in transform.is_log)
    ax.set(xscale=xscale, yscale=yscale)
    depth = np.clip(-np.quantile(surface.compressed(), 0.5), 8, None)
    levels = ticker.MaxNLocator(16).tick_values(-depth, 0)
    filled = ax.contourf(x, y, surface, levels, cmap="Blues", extend="min", alpha=0.85)
    ax.figure.colorbar(filled, ax=ax, label="log likelihood, relative to the highest")
    solid: dict[str, Any] = {"colors": "k", "linewidths": 1, "linestyles": "solid"}
    ax.contour(x, y, surface, -_DROPS[::-1], **solid)
    handles = [Line2D([], [], color="k", linewidth=1, label="68% and 95% contours")]
    if peaked:
        for ellipse in _ellipses(centre, cov):
            (line,) = ax.plot(*transform.plain(ellipse).T, "--", color="tab:orange", label=_HESSIAN)
        handles.append(line)
    else:
        warn("The likelihood has no peak here, so there is no ellipse: fit the model first")
    handles += ax.plot(
        *transform.plain(here), "o", color="w", mec="k", ms=5, label="present values"
    )
    ax.legend(handles=handles, fontsize="small")
    ax.set(xlim=(x[0], x[-1]), ylim=(y[0], y[-1]))
    for axis, position, logs in zip((ax.xaxis, ax.yaxis), pair, (u, v), strict=True):
        name_axis(axis, names[position])
        if axis.get_scale() == "log":
            _tick_plainly(axis, np.ptp(logs) / np.log(10))
    return ax


def _position(model: Model, name: str) -> int:
    found = np.atleast_1d(resolve(model._slots(), name))
    if len(found) > 1:
        choices = ", ".join(model.param_names[i] for i in found)
        raise ValueError(f"{name!r} has a value for each column: choose one of {choices}")
    if model._slots()[found[0]].role.positive and not model.params[found[0]] > 0:
        raise ValueError(f"{name} is 0, which a logarithmic axis cannot show: fit it, or set it")
    return int(found[0])


def _range(
    limits: Any, name: str, transform: Transform, middle: float, reach: float
) -> tuple[float, float]:
    if limits is None:
        return middle - reach, middle + reach
    ends = transform.unbounded(read_values(limits, name))
    if len(ends) != 2 or not -np.inf < ends[0] < ends[1] < np.inf:
        pair = "positive pair (low, high)" if transform.is_log else "pair (low, high) in the domain"
        raise ValueError(f"{name} must be a {pair}, not {limits!r}")
    return ends[0], ends[1]


def _ellipses(centre: Array, cov: Array) -> list[Array]:
    angle = np.linspace(0, 2 * np.pi, 201)
    unit = np.linalg.cholesky(cov) @ [np.cos(angle), np.sin(angle)]
    # Along a flat direction the ellipse runs far beyond any picture, and beyond float64.
    return [centre + np.clip(np.sqrt(2 * drop) * unit.T, -60, 60) for drop in _DROPS]


def _tick_plainly(axis: Axis, decades: float) -> None:
    """matplotlib's labels crowd each other on a logarithmic axis of only a decade or two."""
    if decades < 2.5:
        narrow = decades < 0.8
        axis.set_major_locator(
            ticker.MaxNLocator(5) if narrow else ticker.LogLocator(subs=(1, 2, 5))
        )
        axis.set_major_formatter(ticker.StrMethodFormatter("{x:.10g}"))
        axis.set_minor_locator(ticker.NullLocator())
