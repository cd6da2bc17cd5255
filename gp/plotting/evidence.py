"""Pictures of how α, β and a basis were chosen."""

from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import MaxNLocator

from gp._util.arrays import Array
from gp._util.errstate import never_trapping
from gp.plotting.axes import plain
from gp.plotting.curves import Curve
from gp.plotting.section import Section
from gp.plotting.view import View

if TYPE_CHECKING:
    from gp.evidence import BasisComparison, CrossValidation
    from gp.fitting import FitResult

_SCORES = {"log_density": "mean log predictive density", "error": "mean squared error"}


@never_trapping
def plot_history(result: "FitResult", ax: Axes | None = None) -> Axes:
    """Draw each parameter against the step of a fit, such as α and β under re-estimation.

    Parameters
    ----------
    result : FitResult
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default the current axes.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import gp
    >>> model = gp.EvidenceApproximation(gp.PolynomialBasis(1), [0, 1, 2, 3], [1, 3, 4, 7])
    >>> ax = gp.plotting.plot_history(model.fit(method="fixed-point"))
    """
    ax = ax or plt.gca()
    lines = ax.semilogy(result.history, "o-", markersize=3)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="iteration", ylabel="value")
    ends = zip(result.param_names, result.params, strict=True)
    ax.legend(lines, [plain(f"{name} → {value:.4g}") for name, value in ends])
    return ax


@never_trapping
def plot_evidence(comparison: "BasisComparison", ax: Axes | None) -> Axes:
    ax = ax or plt.gca()
    values, best = comparison.log_evidence, comparison.models.index(comparison.best)
    ax.plot(values, "o-", color="k", linewidth=0.8)
    ax.plot(best, values[best], "o", color="r", markersize=11, fillstyle="none")
    long = sum(map(len, comparison.names)) > 50
    slant: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(len(values)), comparison.names, parse_math=False, **slant if long else {})
    ax.set_ylabel("log evidence")
    figure = ax.figure.figure
    if long and figure.axes == [ax] and figure.get_layout_engine() is None:
        figure.set_layout_engine("tight")  # or the names would run off the figure
    return ax


@never_trapping
def plot_fits(
    comparison: "BasisComparison", ax: Axes | None, xlim: Any, column: Any, at: Any
) -> Axes:
    best = comparison.best
    view = View(best, best._layout, column, at, xlim)
    if len(view.along) > 1:
        raise ValueError("the fits are drawn along one column: choose it with column=")
    curves = [Curve(Section(each, view), 0, with_data=each is best) for each in comparison.models]
    ax, lines = ax or plt.gca(), []
    for curve in curves:
        winner = curve.section.model is best
        lines.append(curve.draw(ax, "k" if winner else None, "r"))
        lines[-1].set(linewidth=2.2 if winner else 1, zorder=2.05 if winner else 2)
    odds = zip(comparison.names, comparison.probability, strict=True)
    ax.legend(lines, [plain(f"{name}: {p:.0%}") for name, p in odds], fontsize="small")
    view.caption(ax)
    return ax


@never_trapping
def plot_surface(scores: "CrossValidation", ax: Axes | None, score: str) -> Axes:
    if score not in _SCORES:
        raise ValueError(f"score must be one of {list(_SCORES)}, not {score!r}")
    alphas, rows = np.unique(scores.alphas, return_index=True)
    betas, columns = np.unique(scores.betas, return_index=True)
    values = getattr(scores, score)[np.ix_(rows, columns)]
    # Poor corners are worse by orders of magnitude, so the colours go to the good end.
    if score == "error":
        norm, colours = PowerNorm(0.5, values.min(), np.quantile(values, 0.75)), "viridis_r"
    else:
        norm, colours = PowerNorm(2, np.quantile(values, 0.25), values.max()), "viridis"
    ax = ax or plt.gca()
    mesh = ax.pcolormesh(_edges(alphas), _edges(betas), values.T, norm=norm, cmap=colours)
    ax.figure.colorbar(
        mesh, ax=ax, label=_SCORES[score], extend="max" if score == "error" else "min"
    )
    alpha, beta = scores.best
    marker = ax.plot(alpha, beta, "*", color="r", markersize=12)
    ax.legend(marker, [f"best: α = {alpha:.3g}, β = {beta:.3g}"], loc="lower left")
    ax.set(xscale="log", yscale="log", xlabel="α, precision of the weights")
    ax.set_ylabel("β, precision of the noise")
    return ax


def _edges(centres: Array) -> Array:
    """Of cells on a logarithmic axis."""
    logs = np.log(centres)
    padded = np.pad(logs, 1, "reflect", reflect_type="odd") if len(logs) > 1 else logs + np.r_[-1:2]
    return np.asarray(np.exp((padded[1:] + padded[:-1]) / 2))
