"""Leave-one-out diagnostics."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from gp._backend.rows import fetch
from gp._util.arrays import EPS, Array, blocks
from gp._util.errstate import never_trapping
from gp.models.latent import LatentGP
from gp.plotting.axes import FEW, marker_style, name_axis, panels
from gp.plotting.columns import Columns, prepare_axis

_Z95 = float(special.ndtri(0.975))
_GUIDE: dict[str, Any] = {"color": "k", "linewidth": 0.8}
_BAND: dict[str, Any] = {"color": "k", "alpha": 0.12, "linewidth": 0}


@never_trapping
def plot_loo(model: Any, *, axes: Any = None, column: Any = None, markercolor: Any = "r") -> Any:
    r"""Draw how well each observation is predicted from all the others.

    With :math:`\mu_i` and :math:`\sigma_i^2` from ``model.loo()``, the residuals
    :math:`z_i = (y_i - \mu_i) / \sigma_i` are standard normal if the model is right. The panels:

    1. :math:`y` against :math:`\mu`, with the root mean square of their difference.
    2. :math:`z` against an input column, with the share inside the 95% band. A pattern is
       structure that the kernel lacks; a changing spread is noise that is not constant.
    3. The quantiles of :math:`z` against the normal's, with the pointwise 95% band of independent
       residuals. A steeper line means overconfidence, and bent ends mean outliers.

    For a `LatentGP`, :math:`z_i` is the normal quantile of the predicted probability of a value
    below :math:`y_i`, so it too is standard normal. A class or a count adds a random share of its
    own probability, the same share in every picture.

    A point that the others cannot predict at all, as it alone sets a coefficient, is left out.

    Parameters
    ----------
    model : GP, NeighbourGP, LatentGP or EvidenceApproximation
    axes : sequence of three matplotlib.axes.Axes, optional
        By default those of a new figure.
    column : int or str, optional
        The input column of the second panel; by default the first that `GP.plot` runs along.
    markercolor : color

    Returns
    -------
    ndarray of three matplotlib.axes.Axes

    Examples
    --------
    >>> import gp
    >>> x = np.linspace(0, 10, 40)
    >>> y = np.sin(x) + 0.1 * np.random.default_rng(0).standard_normal(40)
    >>> axes = gp.plotting.plot_loo(gp.GP(gp.RBFKernel(), x, y, s=0.1))
    """
    if model.x is None or not len(model.x):
        raise ValueError("leave-one-out diagnostics need a model with data")
    if not hasattr(model, "loo"):
        raise ValueError(f"the diagnostics need loo(), which {type(model).__name__} does not have")
    columns = Columns(model, layout := model._layout)
    j = columns.first() if column is None else columns.find([column])[0]
    loo = model.loo()
    known = np.isfinite(loo.mean)
    if not known.any():
        raise ValueError("no observation can be predicted from the others")
    (x, y), predicted = fetch([model.x, model.y], known), loo.mean[known]
    if isinstance(model, LatentGP):
        z = _quantile_residuals(model, np.exp(loo.log_density))[known]
    else:
        z = (y - predicted) / np.sqrt(loo.var[known])
    style, name = marker_style(len(y), markercolor), model._data.y_label
    first, second, third = axes = panels(axes, 1, 3, figsize=(10.5, 3.5))

    first.plot(predicted, y, **style)
    first.axline((y[0], y[0]), slope=1, **_GUIDE)
    name_axis(first.xaxis, f"predicted {name or 'y'}")
    name_axis(first.yaxis, f"observed {name or 'y'}")
    first.set_title(f"rms error {np.sqrt(np.mean((y - predicted) ** 2)):.3g}", fontsize="medium")

    along = x.reshape(len(x), -1)[:, j]
    second.plot(prepare_axis(second.xaxis, layout, j, along)(along), z, **style)
    second.axhspan(-_Z95, _Z95, zorder=2.1, **_BAND)
    second.axhline(0, **_GUIDE)
    name_axis(second.xaxis, "x")
    name_axis(second.yaxis, "standardised residual")
    second.set_title(f"{np.mean(abs(z) <= _Z95):.1%} inside the 95% band", fontsize="medium")

    _draw_quantiles(third, z, markercolor)
    third.set_title(f"mean log density {loo.log_density[known].mean():.3g}", fontsize="medium")
    for ax in (first, *([] if layout.dated[j] or layout.labels_of(j) else [second])):
        ax.locator_params(axis="x", nbins=5)
    return axes


def _quantile_residuals(model: Any, probabilities: Array) -> Array:
    cdf, n = model._left_out[0]._cdf, len(model.y)
    below = np.concatenate([cdf(model.y[rows], rows) for rows in blocks(n, FEW)])
    if model.likelihood._whole:
        below -= probabilities * np.random.default_rng(0).random(n)
    return np.asarray(special.ndtri(np.clip(below, EPS, 1 - EPS)))


def _draw_quantiles(ax: Axes, z: Array, color: Any) -> None:
    n = len(z)
    expected = special.ndtri((np.arange(n) + 0.5) / n)
    # Evenly along the axis, which thins the middle and keeps the tails whole.
    ranks = np.unique(np.searchsorted(expected, np.linspace(expected[0], expected[-1], FEW)))
    ranks = np.arange(n) if n <= FEW else ranks
    ax.plot(expected[ranks], np.sort(z)[ranks], **marker_style(len(ranks), color))
    # The k-th smallest of n uniform values is Beta(k, n + 1 − k).
    low, high = special.ndtri(special.betaincinv(ranks + 1, n - ranks, [[0.025], [0.975]]))
    ax.fill_between(expected[ranks], low, high, **_BAND)
    ax.axline((0, 0), slope=1, **_GUIDE)
    name_axis(ax.xaxis, "normal quantile")
    name_axis(ax.yaxis, "standardised residual")
