"""What a `LatentGP` shows in place of a Gaussian's mean, band and points."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtr

from gp._util.arrays import Array, Rows
from gp.likelihoods import StudentT
from gp.models.latent import LatentGP
from gp.plotting.markers import FEW
from gp.plotting.section import Points, Section
from gp.plotting.text import y_name

_MOST_NSTD = 6  # beyond which a quantile is lost to rounding
_HEADROOM = 2  # times the highest count or mean


def section_of(model: Any, data: Any, view: Any, component: Any = None, *noise: Any) -> Section:
    """The kind of section that suits a model."""
    kind: type[Section]
    if not isinstance(model, LatentGP):
        kind = Section
    elif isinstance(model.likelihood, StudentT):
        kind = _WithOutliers
    else:
        kind = _ThroughLink if component is None else _Latent
    return kind(model, data, view, component, *noise)


class _Observable(Section):
    """Bands are quantiles, with as much between them as ``nstd`` holds of a Gaussian."""

    def _predictive(self, *values: Array) -> Any:
        return self.model._predictive(self.view.points(*values), self.noise, self.yerr)

    def band(self, values: Array, mean: Array, nstd: float) -> tuple[Array, Array]:
        if self.component is not None:
            return super().band(values, mean, nstd)
        predictive, tail = self._predictive(values), ndtr(-min(nstd, _MOST_NSTD))
        return predictive._quantile(tail), predictive._quantile(1 - tail)


class _ThroughLink(_Observable):
    """The probability of the second class, or the expected count."""

    @property
    def name(self) -> str | None:
        if not (classes := self.model.classes):
            return super().name
        name = y_name(self.model)
        return f"probability of {f'{name} = ' if name else ''}{classes[1]}"

    def title(self, show: str) -> str:
        return str(self.name) if self.model.classes and show == "mean" else super().title(show)

    def mean(self, *values: Array) -> Array:
        return np.asarray(self._predictive(*values).moments()[0])

    def deviation(self, *values: Array) -> Array:
        return np.asarray(self._predictive(*values).moments()[1])

    def draws(self, values: Array, size: int, rng: Any) -> Array:
        return np.asarray(self.model.likelihood._response(super().draws(values, size, rng)))

    def points(self, rows: Rows) -> Points:
        """A class or a count cannot be moved onto a slice, as a residual can."""
        assert self.data is not None
        rows, on_view = self.of_this_output(rows)
        meaning = None if on_view else "data, whatever their held columns"
        return Points(rows, self.data.y[rows], meaning)

    def rims(self, values: Array) -> Any:
        return np.where(values, "k", "w").tolist() if self.model.classes else "w"

    def frame(self, ax: Axes, mean: Array) -> None:
        """Where a log rate is vague, its band and its draws would flatten all else."""
        top = _HEADROOM * max(mean.max(), 1 if self.data is None else self.data.y.max() + 1)
        if ax.get_autoscaley_on() and ax.get_ylim()[1] > _HEADROOM * top:
            ax.set_ylim(-top / 20, top)

    def mark_map(self, ax: Axes, x: Any, y: Any, values: Array) -> None:
        if self.model.classes and values.min() < 0.5 < values.max():
            ax.contour(x, y, values, [0.5], colors="w", linewidths=1)


class _Latent(Section):
    """A part of the log odds or of the log rate, on whose scale the data have no place."""

    @property
    def name(self) -> str | None:
        return "log rate" if self.model.classes is None else "log odds"

    def points(self, rows: Rows) -> Points:
        return Points(rows[:0], np.empty(0), None)


class _WithOutliers(_Observable):
    def mark_points(self, ax: Axes, rows: Rows, across: Any, up: Any, color: Any) -> None:
        if (marked := np.isin(rows, self.model.outliers)).any():
            size = 8 if marked.sum() < FEW / 10 else 3
            ring: dict[str, Any] = {"markerfacecolor": "none", "markeredgewidth": size / 10}
            ring |= {"color": color, "markersize": size, "rasterized": marked.sum() > FEW}
            ax.plot(across[marked], up[marked], "o", label="outliers", scalex=False, **ring)
