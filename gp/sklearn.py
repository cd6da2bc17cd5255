"""Estimators for scikit-learn's pipelines, cross-validation and searches."""

import copy
from typing import Any, ClassVar, NamedTuple

import numpy as np

from gp._evaluate.tiles import KernelTiles
from gp._inputs import Converted, read_points, read_values
from gp._inputs.columns import Inputs
from gp._util.arrays import Array
from gp._util.cache import Caching, operation
from gp._util.user_code import user_code
from gp.evidence.weighted import WeightedRegression
from gp.fitting import maximise
from gp.fitting.weak_priors import ROWS_PER_PARAMETER
from gp.gp import GP
from gp.inference.data import Data
from gp.kernels import Kernel, MaternKernel
from gp.means.prior_mean import with_own_formulas, without_formulas
from gp.models.classifier import GPClassifier
from gp.models.estimator import Regressor, seed_from
from gp.noise import Noise

__all__ = ["EvidenceRegressor", "GPClassifier", "GPRegressor"]


def _predicted(
    model: Any, X: Any, return_std: bool, return_cov: bool
) -> Array | tuple[Array, Array]:
    mean: Array = model.mean(X)
    if return_std:
        return mean, np.sqrt(model.var(X, noise=True))
    return (mean, model.cov(X, noise=True)) if return_cov else mean


class GPRegressor(Regressor):
    """`gp.GP` as a scikit-learn regressor. Neither `X` nor `y` needs scaling.

    Parameters
    ----------
    kernel : Kernel, optional
        A copy of it is fitted. The default is a Matérn 5/2 kernel with a scale per column
        of numbers: it skips labels.
    s : float or noise object, default 0
        The standard deviation of the noise: a start, unless it is fixed or `optimize` is False.
        An object is copied, as is a `gp.FormulaMean`.
    prior_mean : default "constant"
        As for `gp.GP`; None is zero. A function is given an ``(n, d)`` array.
    optimize : bool, default True
        Whether to fit the kernel's parameters and `s`.
    fixed, bounds, priors : optional
        As for `gp.GP.fit`. By default, weak priors come in where the rows are few.
    restarts : int, optional
        As for `gp.GP.fit`. With the default kernel and no priors of your own, the fit only climbs
        from long scales and, where the points are dense enough to show detail, from short ones. It
        searches in full where rows are few: under 150, and under 8 for each parameter.
    random_state : int, RandomState, Generator or None, default 0
        The source of the fit's starts. None is NumPy's global `RandomState`.
    solver, device : str, optional
        As for `gp.GP`.

    Attributes
    ----------
    model_ : GP
        The fitted model, for noise-free variances, draws, slopes, plots and saving.
    kernel_ : Kernel
        The fitted kernel.
    s_ : float or noise object
        The fitted noise.
    result_ : FitResult or None
        The fit's report; None without `optimize`. Predictions come from its ``predict``, so they
        count the parameters' own uncertainty. Once you change `model_` or `kernel_`, as by
        ``model_.append``, they come from `model_` at its present parameters.

    Examples
    --------
    >>> X = np.linspace(0, 10, 40)[:, None]
    >>> y = 100 + np.sin(X[:, 0]) + 0.1 * np.random.default_rng(0).standard_normal(40)
    >>> mean, std = GPRegressor().fit(X, y).predict([[5.0]], return_std=True)
    >>> mean.round(1), std.round(2)
    (array([99.1]), array([0.07]))
    """

    __metadata_request__fit: ClassVar = {"yerr": True}

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        s: float | Noise = 0,
        prior_mean: Any = "constant",
        optimize: bool = True,
        fixed: Any = (),
        bounds: Any = None,
        priors: Any = "auto",
        restarts: int | None = None,
        random_state: Any = 0,
        solver: str = "auto",
        device: str = "cpu",
    ) -> None:
        self.kernel, self.s, self.prior_mean = kernel, s, prior_mean
        self.optimize, self.fixed, self.bounds, self.priors = optimize, fixed, bounds, priors
        self.restarts, self.random_state = restarts, random_state
        self.solver, self.device = solver, device

    def _fit(self, X: Any, y: Any, yerr: Any) -> None:
        K, *others = _default_kernels(X, y) if self.kernel is None else [copy.deepcopy(self.kernel)]
        # The fit changes the parts that own parameters, so it gets copies of them.
        s, prior_mean = copy.deepcopy(self.s), with_own_formulas(self.prior_mean)
        settings = {"prior_mean": prior_mean, "solver": self.solver, "device": self.device}
        model, result = GP(K, X, y, s, yerr=yerr, **settings), None
        if self.optimize:
            local = self.kernel is None and self.restarts is None and not _needs_search(model)
            local &= self.priors in ("auto", None)
            starts = [model._parts._replace(kernel=each).params for each in others if local]
            request = self.fixed, self.bounds, self.priors, 0 if local else self.restarts
            seed = seed_from(self.random_state)
            result = maximise(model, *request, seed, False, other_starts=starts)
            result._warn()
            model.params = result.params
        self.model_, self.kernel_, self.result_ = model, model.K, result
        self.s_ = model.s if isinstance(model.s, Noise) else float(model.s)
        self._fitted = _State.of(model)

    def _predict(self, X: Any, return_std: bool, return_cov: bool) -> Array | tuple[Array, Array]:
        if self.result_ is None or not self._fitted.matches(_State.of(self.model_)):
            return _predicted(self.model_, X, return_std, return_cov)
        average = self.result_._average
        if return_std:
            return average.mixture(X, noise=True, yerr=None).moments()
        return average.mean_and_cov(X) if return_cov else average.mean(X)


class _State(NamedTuple):
    """Enough of a model to tell whether it has changed, even in a copy on another machine."""

    settings: Any
    data: list[Any]
    covariances: Array  # of a few rows, for the kernel's class and any attributes of a user's

    @staticmethod
    def of(model: GP) -> "_State":
        data = model._whole_data()
        assert data.x is not None and data.layout is not None
        few = data.x[:8]
        covariances = KernelTiles(model._snapshot().K, data.layout).array(few, few)
        return _State(
            (model._state(), without_formulas(model.prior_mean)),
            [data.x, data.y, data.yerr],
            covariances,
        )

    def matches(self, other: "_State") -> bool:
        rounding = 1e-9 * abs(self.covariances).max()
        return (
            self.settings == other.settings
            and all(map(np.array_equal, self.data, other.data))
            and np.allclose(self.covariances, other.covariances, 0, rounding)
        )


def _needs_search(model: GP) -> bool:
    """The default kernel's own starts will do, unless few rows leave several maxima plausible."""
    return len(model._whole_data().observations.y) < min(
        ROWS_PER_PARAMETER * len(model.params), 150
    )


def _default_kernels(X: Any, y: Any) -> list[Kernel]:
    """One with scales as long as the data's spread, and one for any detail that they can show."""
    (points, layout), values = read_points(X, "X"), read_values(y)
    height = float(values.std() or abs(values).max()) or 1.0
    points = points[:, Inputs.of(layout).select(None).positions]
    n, d = points.shape
    # Distances grow as √d, and the scales with them, so that the points start out correlated.
    scales = np.where(np.ptp(points, axis=0) > 0, points.std(axis=0), 1) * np.sqrt(d)
    detail = 3 * n ** (-1 / d)  # about the gap between neighbours, as a fraction of those scales
    return [MaternKernel(height, f * scales) for f in ([1, detail] if detail < 0.5 else [1])]


class EvidenceRegressor(Regressor):
    r"""`gp.EvidenceApproximation` as a scikit-learn regressor.

    .. math:: y_i = b + \phi(x_i)^\top w + \varepsilon_i, \qquad
              w \sim \mathcal{N}(0, \alpha^{-1} I), \qquad
              \varepsilon_i \sim \mathcal{N}(0, \beta^{-1} + \mathrm{yerr}_i^2)

    All the weights share one prior, so columns in different units do need scaling.

    Parameters
    ----------
    basis : Basis, function or list, optional
        As for `gp.EvidenceApproximation`. By default the columns of `X` are the features. If a
        function's values change after `fit`, the next use fits it again to the same data.
    alpha, beta : float, optional
        The precisions of the weights and of the noise. One that is not given is fitted.
    fit_intercept : bool or "auto", default "auto"
        Whether there is a :math:`b`, which no prior draws towards zero. With "auto" there is one
        only without a `basis`, as a basis has its own bias column.

    Attributes
    ----------
    coef_ : ndarray of shape (M,)
        The posterior mean of the weights.
    intercept_, alpha_, beta_ : float
    log_evidence_ : float
        At these values; an intercept is integrated out, as by ``prior_mean="constant"``.

    Examples
    --------
    >>> X = np.linspace(0, 10, 40)[:, None]
    >>> y = 100 + 2 * X[:, 0] + 0.1 * np.random.default_rng(0).standard_normal(40)
    >>> model = EvidenceRegressor().fit(X, y)
    >>> round(model.intercept_), model.coef_.round(1)
    (100, array([2.]))
    """

    __metadata_request__fit: ClassVar = {"yerr": True}

    def __init__(
        self,
        basis: Any = None,
        *,
        alpha: float | None = None,
        beta: float | None = None,
        fit_intercept: bool | str = "auto",
    ) -> None:
        self.basis, self.alpha, self.beta, self.fit_intercept = basis, alpha, beta, fit_intercept

    def _fit(self, X: Any, y: Any, yerr: Any) -> None:
        if self.fit_intercept not in (True, False, "auto"):
            raise ValueError(f'fit_intercept is True, False or "auto", not {self.fit_intercept!r}')
        intercept = self.basis is None if self.fit_intercept == "auto" else bool(self.fit_intercept)
        self._linear = _Linear(self.basis, X, y, yerr, self.alpha, self.beta, intercept)

    def _predict(self, X: Any, return_std: bool, return_cov: bool) -> Array | tuple[Array, Array]:
        return self._linear.predict(X, return_std, return_cov)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_linear")

    coef_ = property(lambda self: self._linear.fit().weights)
    intercept_ = property(lambda self: self._linear.fit().intercept)
    alpha_ = property(lambda self: self._linear.fit().alpha)
    beta_ = property(lambda self: self._linear.fit().beta)
    log_evidence_ = property(lambda self: self._linear.fit().log_evidence)


class _Linear(Caching):
    """A fit that is repeated when a basis function changes, since its weights then mean nothing."""

    def __init__(self, basis: Any, X: Any, y: Any, yerr: Any, *settings: Any) -> None:
        self._basis, self._settings = tuple(basis) if isinstance(basis, list) else basis, settings
        self._data = Data(*read_points(X, "X"), y, yerr)
        self._renew_data()
        self._data_changed()
        if not user_code(basis):
            self._data = Data()  # nothing can change, so the rows need not be kept

    @operation
    def fit(self) -> WeightedRegression:
        return self._fit

    @operation
    def predict(self, X: Any, return_std: bool, return_cov: bool) -> Array | tuple[Array, Array]:
        return _predicted(self._fit, X, return_std, return_cov)

    def _callables(self) -> tuple[Any, Any]:
        return None, self._basis

    def _renew_data(self) -> None:
        data = self._data
        assert data.x is not None and data.layout is not None
        X = Converted(data.x, data.layout)
        self._fit = WeightedRegression(self._basis, X, data.y, data.yerr, *self._settings)
