"""What all models with a kernel share: the kernel, noise, data, a prior mean, predictions."""

import math
from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gp._backend.rows import sample_rows
from gp._inputs import (
    Converted,
    Layout,
    read_count,
    read_errors,
    read_further,
    read_observed,
    read_points,
)
from gp._inputs.cells import shape_of
from gp._inputs.columns import Inputs
from gp._inputs.frames import is_frame
from gp._inputs.observed import Observed
from gp._inputs.order import indexes_of
from gp._util.arrays import Array, Rows
from gp._util.cache import cached, operation
from gp._util.errstate import never_trapping
from gp._util.user_code import pin_attributes, user_code
from gp.inference.data import Data
from gp.inference.likelihood import ExactLikelihood
from gp.inference.parts import Parts
from gp.inference.prediction import Query
from gp.inference.sparse.data import SAMPLE_ROWS
from gp.kernels.base import Kernel
from gp.kernels.summands import keeping
from gp.means.prior_mean import describe, read_prior_mean, without_formulas
from gp.models.base import Model
from gp.noise.base import ConstantNoise, Noise, read_noise
from gp.parameters.base import Part
from gp.parameters.names import Slot, read_param_cov, read_params
from gp.parameters.pointwise import PointValues
from gp.solvers import Choice

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class KernelModel(Model):
    """Observations of a function with covariance `K`, in noise of standard deviation `s`."""

    _data: Data
    _in_place = False  # whether Dask arrays and memory maps stay where they are

    def __init__(self, K: Kernel, x: Any, y: Any, s: Any, yerr: Any, prior_mean: Any) -> None:
        self._data, self._noise = Data(prior_mean=read_prior_mean(prior_mean)), read_noise(s)
        self.K = K
        self.set_data(x, y, yerr)

    @abstractmethod
    def _likelihood(self, data: Data | None = None) -> Any:
        """Of some data, by default the model's. It also gives the present ``posterior()``."""

    # ---- What can be set

    @property
    def K(self) -> Kernel:
        """The kernel."""
        return self._K

    @K.setter
    def K(self, K: Kernel) -> None:
        if not isinstance(K, Kernel):
            raise ValueError(f"K must be a kernel, such as gp.RBFKernel(), not {K!r}")
        self._check_kernel(K, self._layout)
        self._try_parts(Parts(K, self._data.formulas, self._noise), self._data)
        self._K = K
        self._forget()

    @property
    def x(self) -> Array | None:
        """The inputs, ``(n,)`` or ``(n, d)``: a read-only copy, with dates as days since 1970.

        Labels are held as codes. To change `n`, set `x` and then `y`, or use `set_data`.
        """
        return self._data.x

    @x.setter
    def x(self, x: ArrayLike) -> None:
        new = self._read(x, None, None)
        if new.x is None:
            raise ValueError("x must hold points. To drop the data, use set_data(None, None)")
        self._adopt(replace(self._data, x=new.x, layout=new.layout, indexes=self._indexes(x=x)))

    @property
    def y(self) -> Array | None:
        """The observations, ``(n,)``: a read-only copy."""
        return self._data.y

    @y.setter
    def y(self, y: ArrayLike) -> None:
        new = self._read(None, y, None)
        if new.y is None:
            raise ValueError("y must hold numbers. To drop the data, use set_data(None, None)")
        data = replace(self._data, y=new.y, y_label=new.y_label, y_unit=new.y_unit)
        self._adopt(replace(data, indexes=self._indexes(y=y)), "y")

    @property
    def yerr(self) -> Array | None:
        """The known standard deviation of each observation, ``(n,)``, or None."""
        return self._data.yerr

    @yerr.setter
    def yerr(self, yerr: ArrayLike | None) -> None:
        errors = read_errors(yerr, self.x, self._in_place, self._data.y_unit)
        self._adopt(replace(self._data, yerr=errors, indexes=self._indexes(yerr=yerr)), "yerr")

    @property
    def prior_mean(self) -> Any:
        """The prior mean as it was given, a list as a tuple; None for zero."""
        return self._data.prior_mean

    @prior_mean.setter
    def prior_mean(self, prior_mean: Any) -> None:
        self._adopt(replace(self._data, prior_mean=read_prior_mean(prior_mean)))

    @property
    def s(self) -> Any:
        """The standard deviation of the noise: a number, or the object that was given."""
        return np.float64(self._noise.s) if isinstance(self._noise, ConstantNoise) else self._noise

    @s.setter
    def s(self, s: float | Noise) -> None:
        noise = read_noise(s)
        self._try_parts(Parts(self._K, self._data.formulas, noise), self._data)
        before, self._noise = self._noise, noise
        if not isinstance(before, ConstantNoise) or not isinstance(noise, ConstantNoise):
            self._forget()

    @property
    def params(self) -> Array:
        """A fresh array of the kernel's parameters, then the means', then the noise's, ``(p,)``.

        Assign it whole.
        """
        return self._parts.params

    @params.setter
    def params(self, params: ArrayLike) -> None:
        self._parts.assign(read_params(params, self))

    @never_trapping
    def set_data(
        self, x: ArrayLike | None, y: ArrayLike | None, yerr: ArrayLike | None = None
    ) -> None:
        """Replace the data together.

        Parameters
        ----------
        x : array_like of shape (n,) or (n, d), or None
        y : array_like of shape (n,), or None
            None for both leaves the prior.
        yerr : float or array_like of shape (n,), optional
            The new data's known errors. The old ones are dropped either way.
        """
        new = self._read(x, y, yerr)
        self._adopt(Data(prior_mean=self.prior_mean, **new._asdict()), "y", "yerr")

    # ---- The prior mean's coefficients

    @cached
    def mean_coef(self) -> Array:
        r"""The posterior mean of the coefficients of `prior_mean`'s basis :math:`H`, ``(M,)``.

        .. math:: \hat\beta = (H^\top C^{-1} H)^{-1} H^\top C^{-1} y
        """
        return np.asarray(self._posterior.predictor.coefficients()[0])

    @cached
    def mean_coef_cov(self) -> Array:
        r"""Their posterior covariance, :math:`(H^\top C^{-1} H)^{-1}`, ``(M, M)``."""
        return np.asarray(self._posterior.predictor.coefficients()[1])

    # ---- Predictions

    @operation
    def mean(self, xo: ArrayLike, *, component: Any = None) -> Array:
        r"""The posterior mean of :math:`f` (RW 2.23).

        .. math:: m(x_o) = \mu(x_o) + K(x_o, x)\, C^{-1} (y - \mu(x))

        where :math:`\mu` is the prior mean, at its estimated coefficients.

        Where :math:`C` is numerically singular, as with ``s = 0`` on dense or repeated points,
        predictions rest on the points that determine the others.

        Parameters
        ----------
        xo : array_like of shape (m,) or (m, d)
            New points; there may be none. With ``d > 1``, a ``(d,)`` array is one point. A data
            frame's columns are matched to those of `x` by name.
        component : Kernel, str or list of these, optional
            Predict only a part of the function: a summand of `K` or a `FormulaMean` (the object or
            its name), the whole ``"prior_mean"``, or the sum of several. The summands and the
            prior mean make the whole.

        Returns
        -------
        ndarray of shape (m,)

        Raises
        ------
        numpy.linalg.LinAlgError
            If :math:`C` is singular, or nearly so, and the mean misses some `y` by over 1e-3 of
            ``max(abs(y))``. Over 1e-6 it warns.
        """
        posterior, query = self._ask(xo, component)
        return np.asarray(posterior.predictor.mean(query))

    @operation
    def cov(
        self,
        xo: ArrayLike,
        *,
        noise: bool = False,
        yerr: ArrayLike | None = None,
        component: Any = None,
    ) -> Array:
        r"""The posterior covariance of :math:`f` (RW 2.24).

        .. math:: K(x_o, x_o) - K(x_o, x)\, C^{-1} K(x, x_o)

        The uncertainty of the prior mean's coefficients is added to this (RW 2.42).

        Parameters
        ----------
        xo : array_like of shape (m,) or (m, d)
            New points, as for `mean`.
        noise : bool, default False
            Add :math:`s^2 + \mathrm{yerr}^2` to the diagonal, for new observations.
        yerr : float or array_like of shape (m,), optional
            As for `var`.
        component : Kernel, str or list of these, optional
            As for `mean`.

        Returns
        -------
        ndarray of shape (m, m)
        """
        posterior, query = self._ask(xo, component)
        added = self._added_variance(xo, noise, yerr, posterior, query)
        covariance: Array = posterior.predictor.covariance(query)
        covariance[np.diag_indices(len(query.points))] += added
        return covariance

    @operation
    def var(
        self,
        xo: ArrayLike,
        *,
        noise: bool = False,
        yerr: ArrayLike | None = None,
        param_cov: ArrayLike | None = None,
        component: Any = None,
    ) -> Array:
        r"""The posterior variance of :math:`f`: the diagonal of `cov`, without forming it.

        Parameters
        ----------
        xo : array_like of shape (m,) or (m, d)
            New points, as for `mean`.
        noise : bool, default False
            Add :math:`s^2 + \mathrm{yerr}^2`, for the variance of new observations.
        yerr : float or array_like of shape (m,), optional
            The known error of those observations, which needs ``noise=True``. By default it is
            the median of the model's `yerr`, or 0 if it has none.
        param_cov : array_like of shape (p, p), optional
            The parameters' covariance, such as a fit's ``cov``. It adds their uncertainty, to first
            order: ``dm.T @ param_cov @ dm``, with ``dm`` the mean's derivatives in them. A
            parameter of infinite variance, which the data do not determine, adds nothing.
        component : Kernel, str or list of these, optional
            As for `mean`.

        Returns
        -------
        ndarray of shape (m,)
            Never negative.
        """
        if param_cov is not None and component is not None:
            raise ValueError("param_cov applies to the whole function, not to a component")
        param_cov = None if param_cov is None else read_param_cov(param_cov, len(self.params))
        posterior, query = self._ask(xo, component)
        added = self._added_variance(xo, noise, yerr, posterior, query)
        variance: Array = posterior.predictor.variance(query, param_cov)
        variance += added
        return variance

    @operation
    def sample(
        self,
        xo: ArrayLike,
        size: int = 1,
        *,
        rng: Any = None,
        noise: bool = False,
        yerr: ArrayLike | None = None,
        component: Any = None,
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
            Add noise and known errors, to draw new observations.
        yerr : float or array_like of shape (m,), optional
            As for `var`.
        component : Kernel, str or list of these, optional
            As for `mean`.

        Returns
        -------
        ndarray of shape (size, m)
        """
        size, rng = read_count(size, "size"), np.random.default_rng(rng)
        posterior, query = self._ask(xo, component)
        added = self._added_variance(xo, noise, yerr, posterior, query)
        draws: Array = posterior.predictor.draws(query, size, rng)
        if noise:
            draws += np.sqrt(added) * rng.standard_normal(draws.shape)
        return draws

    @operation
    def plot(
        self,
        ax: "Axes | None" = None,
        xlim: Any = None,
        color: Any = "k",
        markercolor: Any = "r",
        *,
        nstd: float = 1,
        noise: bool = False,
        yerr: float | None = None,
        samples: int = 0,
        rng: Any = 0,
        component: Any = None,
        label: str | None = None,
        data: bool = True,
        column: Any = None,
        at: Any = None,
        ylim: Any = None,
        show: str = "mean",
    ) -> "Axes":
        """Draw the mean, a band of one standard deviation, and the data with their `yerr`.

        Two input columns give a map, and more a slice along one of them. Labels, groups and columns
        that the kernel does not see are held. Dates are shown in their own zone, and pandas names
        label the axes. See :doc:`/api/plotting`.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default the current axes.
        xlim : (low, high), optional
            The range to draw, as dates if `x` holds dates; by default that of `x`.
        color, markercolor : color
            Of the mean and the band, and of the data. On a map of the mean, the data take the
            colours of their values.
        nstd : float, default 1
            The band's half-width in standard deviations; 0 for no band.
        noise : bool, default False
            Include `s` and known errors in the deviation, for new observations.
        yerr : float, optional
            The known error of those observations; by default the median of the model's `yerr`.
        samples : int, default 0
            The number of functions to draw from the posterior.
        rng : int or numpy.random.Generator, default 0
            Their source. The default gives the same picture every time.
        component : Kernel, str or list of these, optional
            Draw a part of the function, as for `mean`. The points are then that part's mean plus
            the leave-one-out residuals.
        label : str, optional
            Plain text for the mean in ``ax.legend()``, or for a map's colour bar.
        data : bool, default True
            Whether to draw the data.
        column : int, str or a pair of these, optional
            The column to draw along, or the two of a map. Where other columns are held, the points
            are the mean plus each observation's leave-one-out residual, and a note says so.
        at : dict, optional
            ``{column: value}`` for the columns that are held; by default their medians, or
            their commonest labels.
        ylim : (low, high), optional
            The range of a map's second column.
        show : {"mean", "std"}, default "mean"
            What a map shows.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> from gp import GP, RBFKernel
        >>> model = GP(RBFKernel(), [0, 1, 3], [1, 2, 0], yerr=0.2)
        >>> ax = model.plot(xlim=(-1, 5), nstd=2, samples=3)
        """
        from gp.plotting.posterior import plot_posterior

        needed = self._layout or self._K._simplest_layout()
        layout = needed if needed.names or needed.n_columns > 1 else self._layout
        return plot_posterior(
            self,
            layout,
            ax,
            xlim,
            color,
            markercolor,
            nstd=nstd,
            noise=noise,
            yerr=yerr,
            samples=samples,
            rng=rng,
            component=component,
            label=label,
            data=data,
            column=column,
            at=at,
            ylim=ylim,
            show=show,
        )

    def __repr__(self) -> str:
        settings = [repr(self._K), *self._described_data(), f"s={self._noise!r}"]
        settings += [f"{key}={describe(value)}" for key, value in self._settings().items()]
        return f"<{type(self).__name__}: {', '.join(settings)}>"

    # ---- Private

    def _described_data(self) -> list[str]:
        if self.x is None or self._layout is None:
            return ["no data"]
        errors = "" if self.yerr is None else " with yerr"
        return [f"n={len(self.x)}{errors}", f"d={self._layout.n_columns}"]

    def _settings(self) -> dict[str, Any]:
        """The keywords that differ from their defaults."""
        return {} if self.prior_mean is None else {"prior_mean": self.prior_mean}

    @property
    def _layout(self) -> Layout | None:
        return self._data.layout

    @property
    def _parts(self) -> Parts:
        return Parts(self._K, self._data.formulas, self._noise)

    def _noise_level(self, points: Any) -> tuple[Any, float]:
        """The points are `Converted`, since a model without data has no layout of its own."""
        noise = PointValues([self._noise._of_new_points()], points.layout, points.points)
        return noise.value, self._data.median_error

    def _added_variance(self, xo: Any, noise: bool, yerr: Any, posterior: Any, query: Query) -> Any:
        return self._noise_variance(
            xo, Converted(query.points, posterior.tiles.layout), noise, yerr
        )

    def __copy__(self) -> Self:
        twin = super().__copy__()
        if isinstance(self._noise, ConstantNoise):  # a number is not shared
            twin._noise = self._noise._snapshot()
        return twin

    def _rows(self) -> tuple[Array, Array, Array | None] | None:
        data = self._whole_data()
        assert data.x is not None and data.y is not None
        return data.x, data.y, data.yerr

    def _snapshot(self, rows: Rows | None = None) -> Self:
        twin, parts = self.copy(deep=False), self._parts.snapshot()
        for part in user_code(parts):
            if isinstance(part, Part):
                pin_attributes(part)
        twin._K, twin._noise = parts.kernel, parts.noise
        data = self._data if rows is None else self._data.take(rows)
        twin._data = data.with_formulas(parts.means)
        return twin

    @operation
    def _coefficients(self) -> tuple[list[str], Array, Array]:
        names = self._data.mean.names()
        return (names, self.mean_coef, self.mean_coef_cov) if names else super()._coefficients()

    def _derived(self) -> dict[str, tuple[float, Array]]:
        return self._parts.derived()

    def _state(self) -> object:
        return self._K._state(), [each._state() for each in (self._noise, *self._data.formulas)]

    def _callables(self) -> tuple[Any, Any]:
        return self._parts, without_formulas(self.prior_mean)

    def _renew_data(self) -> None:
        self._data = replace(self._data)

    def _slots(self) -> list[Slot]:
        return self._parts.slots()

    def _try_parts(self, parts: Parts, data: Data) -> None:
        """Raise unless the parts apply to the data."""
        parts.check_names()
        if data.x is not None and data.layout is not None and parts.can_refuse_points:
            x = sample_rows([data.x], SAMPLE_ROWS)[0] if self._in_place else data.x
            parts.try_on(data.layout, x)

    def _check_kernel(self, K: Kernel, layout: Layout | None) -> None:
        if layout is not None:
            K._check(Inputs.of(layout))

    def _read(self, x: Any, y: Any, yerr: Any) -> Observed:
        new = read_observed(x, y, yerr, self._in_place, old=self._data)
        if new.layout is not None:
            self._check_kernel(self._K, new.layout)
        return new

    def _indexes(self, **replaced: Any) -> dict[str, Any]:
        return {**self._data.indexes, **indexes_of(replaced)}

    @never_trapping
    def _adopt(self, data: Data, *checked: str) -> None:
        data.check_lengths(*checked)
        data.check_mean()
        self._try_parts(Parts(self._K, data.formulas, self._noise), data)
        self._data = data
        self._data_changed()

    def _append(self, x: Any, y: Any, yerr: Any) -> None:
        old = self._data
        old.check_lengths("y", "yerr")
        if old.y is None or old.layout is None:
            shape = () if is_frame(x) else shape_of(x)
            one_row = len(shape) == 1 and math.prod(shape_of(y)) == 1 < shape[0]
            self.set_data([x] if one_row else x, y, yerr)
            return
        layout = old.layout.including(x, "x")
        new = read_further(layout, old.y_unit, {"x": x, "y": y, "yerr": yerr})
        self._adopt(replace(old, layout=layout).followed_by(*new))

    def _exact_likelihood(self, data: Data, choice: Choice) -> ExactLikelihood:
        assert data.layout is not None
        parts = self._parts.snapshot()
        return ExactLikelihood(parts, data.layout, data.observations, choice, data.zero_mean)

    def _whole_data(self) -> Data:
        return self._data if self._layout else self._data.or_none_of(self._K._simplest_layout())

    @cached
    def _posterior(self) -> Any:
        return self._likelihood().posterior()

    def _at(self, xo: ArrayLike) -> tuple[Any, Data, Array]:
        """The posterior and data that apply to new points, and those points."""
        if self._layout is not None:
            return self._posterior, self._data, self._layout.read(xo, "xo", self._data.x)
        # A model without data takes its layout from the new points.
        points, layout = read_points(xo, "xo")
        if layout.ndim == 1 and (needed := self._K._simplest_layout()).n_columns > 1:
            points, layout = needed.read(xo, "xo"), needed
        data = self._data.or_none_of(layout)
        return self._likelihood(data).posterior(), data, points

    @operation
    def _mean_gradient(self, xo: ArrayLike) -> Array:
        posterior, query = self._ask(xo)
        return np.asarray(posterior.predictor.mean_gradient(query))

    def _ask(self, xo: ArrayLike, component: Any = None) -> tuple[Any, Query]:
        posterior, data, points = self._at(xo)
        self._K._check_points(points, posterior.tiles.layout)
        if component is None:
            return posterior, Query(points, posterior.tiles, data.mean, posterior.parts.means)
        summands, means, rest = self._parts.components(component)
        # The posterior has a snapshot of the parts, of the same shape.
        twins = dict(zip(map(id, self._K._walk()), posterior.parts.kernel._walk(), strict=True))
        kernel = keeping(posterior.parts.kernel, {id(twins[id(each)]) for each in summands})
        formulas = tuple(posterior.parts.means[i] for i in means)
        tiles = None if kernel is None else posterior.tiles.of(kernel)
        return posterior, Query(points, tiles, data.mean if rest else None, formulas)
