"""A model and its data, as they appear on a line or a plane through the inputs."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtr

from gp._backend.rows import sample_rows
from gp._inputs import read_scalar
from gp._util.arrays import Array, Rows
from gp.likelihoods import StudentT
from gp.models.latent import LatentGP
from gp.plotting.axes import FEW, spaced
from gp.plotting.data import MOST_ROWS, left_out
from gp.plotting.view import View

_MOST_NSTD = 6  # beyond which a quantile is lost to rounding


class Points(NamedTuple):
    """What stands for some rows of the data in a picture."""

    rows: Rows
    values: Array
    meaning: str | None = None  # for the reader, unless the values are y itself


class Section:
    """A model, or a component of it, as a function of the coordinates of a view."""

    def __init__(
        self, model: Any, view: View, component: Any = None, noise: bool = False, yerr: Any = None
    ) -> None:
        if yerr is not None:  # checked even where no band is drawn
            read_scalar(yerr, "yerr", zero_ok=True)
            if not noise:
                raise ValueError("yerr is the error of new observations, so it needs noise=True")
        self.model, self.view, self._noise, self._yerr = model, view, noise, yerr
        self._part = {} if component is None else {"component": component}
        # Classes and counts are seen through a link. The whole is drawn as the response, which is
        # a probability or an expected count, and a component as log odds or a log rate.
        self._linked = isinstance(model, LatentGP) and not isinstance(model.likelihood, StudentT)
        self.of_response = self._linked and component is None
        self.classes: Any = (model.classes or ()) if self.of_response else ()

    @property
    def name(self) -> str | None:
        """Of the quantity that is drawn."""
        name: str | None = self.model._data.y_label
        if len(self.classes) == 2:
            return f"probability of {f'{name} = ' if name else ''}{self.classes[1]}"
        if self._linked and self._part:
            return "log rate" if self.model.classes is None else "log odds"
        return name

    def mean(self, *coordinates: Array) -> Array:
        if self.of_response:
            return np.asarray(self._predictive(*coordinates).moments()[0])
        return np.asarray(self.model.mean(self.view.points(*coordinates), **self._part))

    def deviation(self, *coordinates: Array) -> Array:
        if self.of_response:
            return np.asarray(self._predictive(*coordinates).moments()[1])
        options = self._part | {"noise": self._noise, "yerr": self._yerr}
        return np.asarray(np.sqrt(self.model.var(self.view.points(*coordinates), **options)))

    def band(self, x: Array, mean: Array, nstd: float) -> tuple[Array, Array]:
        """For a `LatentGP`, quantiles with as much between them as ``nstd`` holds of a Gaussian."""
        if isinstance(self.model, LatentGP) and not self._part:
            predictive, tail = self._predictive(x), ndtr(-min(nstd, _MOST_NSTD))
            return predictive._quantile(tail), predictive._quantile(1 - tail)
        margin = nstd * self.deviation(x)
        return mean - margin, mean + margin

    def draws(self, x: Array, size: int, rng: Any) -> Array:
        draws = self.model.sample(self.view.points(x), size, rng=rng, **self._part)
        return np.asarray(self.model.likelihood._response(draws) if self.of_response else draws)

    def points(self, rows: Rows, curve: tuple[Array, Array] | None = None) -> Points:
        """y itself or, if part of the model is not shown, the mean plus leave-one-out residuals.

        Ordinary residuals would not do: the hidden part can absorb noise, which would then seem to
        lie on a smooth curve. The mean is interpolated on a ``curve``, if one is given.
        """
        view = self.view
        if not len(rows) or (self._linked and self._part):  # y has no place on the latent scale
            return Points(rows[:0], np.empty(0))
        if view.holds_data and not self._part:
            return Points(rows, np.asarray(view.y[rows], dtype=float))
        if self._linked:  # a class or a count cannot be moved onto a slice, as a residual can
            return Points(rows, view.y[rows], "data, at any value of the other columns")
        if len(rows) > MOST_ROWS:
            rows = np.sort(sample_rows([rows], MOST_ROWS)[0]).astype(np.intp)
        if not self._part and (shifted := self._less_offsets(rows)):
            return shifted
        at = view.coordinates(rows)
        shown = self.mean(*at) if curve is None else np.interp(at[0], *curve)
        values = shown + left_out(self.model, rows, view.data_points(rows), view.y, view.yerr)
        known = np.isfinite(values)
        return Points(rows[known], values[known], "mean + leave-one-out residuals")

    def annotate(self, ax: Axes, points: Points, x: Any, y: Any, color: Any) -> None:
        """Ring the outliers among points drawn at x and y, and say what the points are."""
        outlying = np.isin(points.rows, getattr(self.model, "outliers", ()))
        if n := outlying.sum():
            size = 8 if n < FEW / 10 else 3
            ring: dict[str, Any] = {"markerfacecolor": "none", "markeredgewidth": size / 10}
            ring |= {"color": color, "markersize": size, "rasterized": n > FEW}
            ax.plot(x[outlying], y[outlying], "o", label="outliers", scalex=False, **ring)
        note = f"points: {points.meaning}"  # not in a legend, which the user's would replace
        if points.meaning and all(each.get_text() != note for each in ax.texts):
            box = {"facecolor": ax.get_facecolor(), "alpha": 0.85, "linewidth": 0, "pad": 1.5}
            place: dict[str, Any] = {"transform": ax.transAxes, "ha": "right", "va": "bottom"}
            ax.text(0.99, 0.02, note, size="small", color=color, bbox=box, in_layout=False, **place)

    def _less_offsets(self, rows: Rows) -> Points | None:
        """The data shifted onto the view, if the held columns add nothing but an offset."""
        model, view, held = self.model, self.view, self.view.held.keys()
        if not (held <= view.columns.categorical or held <= view.columns.outside_kernel):
            return None
        values = view.x[rows][:, list(held)]
        _, first, group = np.unique(values, axis=0, return_index=True, return_inverse=True)
        # One row gives its group's offset, and a sample of the rest must agree.
        tried = np.union1d(first, spaced(len(rows), FEW))
        fitted = model.mean(view.data_points(rows[tried]))
        shown = self.mean(*view.coordinates(rows[tried]))
        offsets = (fitted - shown)[np.searchsorted(tried, first)][group.ravel()]
        tolerance = max(1e-6 * np.ptp(shown), 1e-12 * abs(fitted).max())
        if abs(fitted - shown - offsets[tried]).max() > tolerance:
            return None
        whose = "their groups'" if 2 * len(first) <= len(rows) else "the held columns'"
        meaning = f"data, less {whose} offsets" if offsets.any() else None
        return Points(rows, view.y[rows] - offsets, meaning)

    def _predictive(self, *coordinates: Array) -> Any:
        return self.model._predictive(self.view.points(*coordinates), self._noise, self._yerr)
