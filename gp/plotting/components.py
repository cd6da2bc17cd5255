"""The components of a GP, one above the other."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gp._inputs import read_scalar
from gp._util.errstate import never_trapping
from gp.inference.parts import REST_OF_MEAN
from gp.kernels.summands import find_summand, labelled_summands
from gp.means.prior_mean import without_formulas
from gp.models.kernel_model import KernelModel
from gp.plotting.axes import panels, plain
from gp.plotting.columns import Columns
from gp.plotting.curves import Curve
from gp.plotting.section import Section
from gp.plotting.view import View

_DWARFING = 20  # a band this many times the range of the means would flatten them to lines


@never_trapping
def plot_components(
    model: KernelModel,
    components: Any = None,
    *,
    axes: Any = None,
    xlim: Any = None,
    nstd: float = 1,
    noise: bool = False,
    yerr: float | None = None,
    column: Any = None,
    at: Mapping[Any, Any] | None = None,
    color: Any = "k",
    markercolor: Any = "r",
) -> Any:
    """Draw the whole posterior with the data, and under it each component on a scale of its own.

    The components' means add up to the whole. Their variances do not: two that can stand in for
    each other, such as a trend and a constant, are each less certain than their sum, and are best
    shown together. A band that would dwarf its mean is cut off, and its width is given in figures.

    Parameters
    ----------
    model : GP
    components : list or dict, optional
        A panel for each item, which is anything that ``component=`` takes in `GP.mean`, a list
        included. A dict's keys are the titles. By default every summand of the kernel, every
        `FormulaMean`, and the rest of the prior mean if there is any.
    axes : sequence of matplotlib.axes.Axes, optional
        One for the whole and one for each component; by default those of a new figure.
    xlim, nstd, column, at, color, markercolor : optional
        As for `GP.plot`. The picture runs along one column, by default the first that `GP.plot`
        runs along.
    noise, yerr : optional
        As for `GP.plot`, in the band of the whole. Noise belongs to no component.

    Returns
    -------
    ndarray of matplotlib.axes.Axes

    Examples
    --------
    >>> import gp
    >>> year, ppm = gp.datasets.mauna_loa()
    >>> trend = gp.RBFKernel(h=50, w=50, name="trend")
    >>> season = gp.ExpSineSquaredKernel(h=3, period=1, name="season")
    >>> model = gp.GP(trend + season, year, ppm, s=0.5, prior_mean="constant")
    >>> axes = gp.plotting.plot_components(model, [["trend", "prior_mean"], "season"])
    >>> [ax.get_title("left") for ax in axes]
    ['total', 'trend + prior mean', 'season']
    """
    if not isinstance(model, KernelModel):
        raise ValueError(f"only a model with a kernel has components, not {model!r}")
    nstd, titled = read_scalar(nstd, "nstd", zero_ok=True), _titled(model, components)
    layout = model._layout or model.K._simplest_layout()
    along = Columns(model, layout).first() if column is None else column
    view = View(model, layout, [along], at, xlim)
    curves = [Curve(Section(model, view, None, noise, yerr), nstd, with_data=True)]
    curves += [Curve(Section(model, view, part), nstd, with_data=False) for _, part in titled[1:]]
    axes = panels(axes, len(curves), 1, sharex=True, figsize=(7, 0.7 + 1.5 * len(curves)))
    for ax, curve, (title, _) in zip(axes, curves, titled, strict=True):
        curve.draw(ax, color, markercolor)
        if curve is not curves[0]:
            _crop_band(ax, curve, float(np.ptp(curves[0].mean)))
        ax.set_title(plain(title), loc="left", fontsize="medium")
        if ax is not axes[-1] and ax.get_shared_x_axes().joined(ax, axes[-1]):
            ax.set_xlabel("")
    view.caption(axes[0])
    axes[0].figure.align_ylabels(axes)
    return axes


def _crop_band(ax: Axes, curve: Curve, whole: float) -> None:
    low, high = curve.mean.min(), curve.mean.max()
    span = max(high - low, whole)
    margin = None if curve.band is None else curve.band[1] - curve.mean
    if margin is not None and 0 < _DWARFING * span < margin.min():
        ax.set_ylim(low - span / 10, high + span / 10)
        ax.set_title(f"band ±{margin.max():.2g}", loc="right", fontsize="small")


def _titled(model: KernelModel, components: Any) -> list[tuple[Any, Any]]:
    summands = labelled_summands(model.K)
    labels = {id(kernel): label for label, kernel in summands.items()}
    formulas = model._parts.means
    labels.update(zip(map(id, formulas), model._parts.mean_labels(), strict=True))
    labels[id(REST_OF_MEAN)] = "rest of the prior mean" if formulas else "prior mean"

    def title(part: Any) -> str:
        if isinstance(part, list | tuple):
            return " + ".join(map(title, part))
        if isinstance(part, str):
            return "prior mean" if part == "prior_mean" else part
        if id(part) in labels:
            return labels[id(part)]
        return labels.get(id(find_summand(model.K, part))) or part.name or repr(part)

    if components is None:
        rest = [REST_OF_MEAN] if without_formulas(model.prior_mean) else []
        components = [*summands.values(), *formulas, *rest]
    if isinstance(components, Mapping):
        return [("total", None), *components.items()]
    parts = components if isinstance(components, list | tuple) else [components]
    return [("total", None), *((title(part), part) for part in parts)]
