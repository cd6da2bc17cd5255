"""Estimators for scikit-learn's pipelines, cross-validation and searches."""

import copy
from typing import Any, NamedTuple

import numpy as np

from gp._evaluate.tiles import KernelTiles
from gp._inputs import Converted, read_points
from gp._util.arrays import Array
from gp.evidence.estimator import EvidenceRegressor
from gp.fitting import FitResult, maximise
from gp.fitting.constraints import Constraints
from gp.fitting.weak_priors import ROWS_PER_PARAMETER
from gp.gp import GP
from gp.kernels import Kernel
from gp.means.prior_mean import with_own_formulas, without_formulas
from gp.models.classifier import GPClassifier
from gp.models.default_kernel import default_kernels
from gp.models.estimator import Regressor, seed_from, warn_of_bounds
from gp.models.kernel_model import KernelModel
from gp.models.neighbour import NeighbourGP
from gp.models.sparse import SparseGP
from gp.models.unseen import read_with_unseen, with_spare_labels
from gp.models.weights import Weighted, are_frequencies, are_steep, best_power, repeated
from gp.noise import Noise

__all__ = ["EvidenceRegressor", "GPClassifier", "GPRegressor"]


class GPRegressor(Regressor):
    """`gp.GP` as a scikit-learn regressor. Neither `X` nor `y` needs scaling.

    Parameters
    ----------
    kernel : Kernel, optional
        A copy of it is fitted. The default is a Matérn 5/2 kernel with a scale per column
        of numbers, and :ref:`two group kernels <estimator-labels>` for each column of labels.
    s : float or noise object, default 0
        The standard deviation of the noise: a start, unless it is fixed or `optimize` is False.
        An object is copied, as is a `gp.FormulaMean`.
    prior_mean : default "constant"
        As for `gp.GP`; None is zero. A function is given an ``(n, d)`` array.
    optimize : bool, default True
        Whether to fit the kernel's parameters and `s`.
    fixed, bounds, priors : optional
        As for `gp.GP.fit`. By default, weak priors come in where the rows are few. A parameter
        that ends on one of your `bounds` gives a `gp.FitWarning`.
    restarts : int, optional
        As for `gp.GP.fit`. With the default kernel and no priors of your own, the fit only climbs
        from scales as long as the data's spread and, where the points are dense or sparse enough,
        from shorter or longer ones. It searches in full where rows are few: under 150, and under 8
        for each parameter.
    random_state : int, RandomState, Generator or None, default 0
        The source of the fit's starts. None is NumPy's global `RandomState`.
    solver, device : str, optional
        As for `gp.GP`.
    neighbours : int, optional
        Fit a `gp.NeighbourGP` with this many, such as 30, in place of the exact model.
    inducing : int, array_like or "auto", optional
        Fit a `gp.SparseGP` with this count or these points; ``"auto"`` lets the fit choose the
        count. :doc:`/large_data` says which of the two suits which data.

    Attributes
    ----------
    model_ : GP, NeighbourGP or SparseGP
        The fitted model, for noise-free variances, draws, slopes, plots and saving. With
        ``sample_weight``, each row's fitted noise is part of its ``yerr``, and its ``s`` is 0.
    kernel_ : Kernel
        The fitted kernel.
    s_ : float or noise object
        The fitted noise.
    weight_power_ : float
        The power of ``sample_weight`` that divides the noise's variance: 1, unless the data
        :ref:`contradict very unequal weights <estimator-weights>`.
    result_ : FitResult or None
        The fit's report; None without `optimize`. Predictions come from its ``predict``, so they
        count the parameters' own uncertainty. Once you change `model_` or `kernel_`, as by
        ``model_.append``, they come from `model_` at its present parameters.
    log_marginal_likelihood_value_ : float
        The fit's ``log_lh``, for `y` as it was given.
    estimators_ : list of GPRegressor
        Only with several targets: one for each. The other attributes are then lists, and
        ``log_marginal_likelihood_value_`` is the sum.

    Examples
    --------
    >>> X = np.linspace(0, 10, 40)[:, None]
    >>> y = 100 + np.sin(X[:, 0]) + 0.1 * np.random.default_rng(0).standard_normal(40)
    >>> mean, std = GPRegressor().fit(X, y).predict([[5.0]], return_std=True)
    >>> mean.round(1), std.round(2)
    (array([99.1]), array([0.07]))
    """

    _per_target = "model_", "kernel_", "s_", "result_", "weight_power_"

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
        neighbours: int | None = None,
        inducing: Any = None,
    ) -> None:
        self.kernel, self.s, self.prior_mean = kernel, s, prior_mean
        self.optimize, self.fixed, self.bounds, self.priors = optimize, fixed, bounds, priors
        self.restarts, self.random_state = restarts, random_state
        self.solver, self.device = solver, device
        self.neighbours, self.inducing = neighbours, inducing

    def _model(self, *arguments: Any, **settings: Any) -> KernelModel:
        if self.neighbours is None and self.inducing is None:
            return GP(*arguments, solver=self.solver, device=self.device, **settings)
        if self.neighbours is not None and self.inducing is not None:
            raise ValueError("neighbours and inducing choose different models: give one of them")
        if (self.solver, self.device) != ("auto", "cpu"):
            raise ValueError("solver and device are the exact model's: drop neighbours or inducing")
        if self.neighbours is not None:
            return NeighbourGP(*arguments, neighbours=self.neighbours, **settings)
        automatic = isinstance(self.inducing, str) and self.inducing == "auto"
        return SparseGP(*arguments, inducing=None if automatic else self.inducing, **settings)

    def _fit(self, X: Any, y: Any, yerr: Any, weights: Array | None) -> None:
        (x, layout), merge = read_points(X, "X"), self.optimize and self.priors is not None
        if merge and weights is not None and are_frequencies(x, y.points, weights):
            rows = repeated(weights, layout.n_columns)
            X, y, yerr = (
                each and Converted(each.points[rows], each.layout)
                for each in (Converted(x, layout), y, yerr)
            )
            x, weights = X.points, None
        weighted = Weighted.of(x, y.points, yerr and yerr.points, weights, merge)
        self._spare = self.kernel is None and bool(layout.labels)
        if self._spare:
            X = Converted(x, layout := with_spare_labels(layout))
        if self.kernel is None:
            kept: Any = weighted.rows if weighted else slice(None)
            K, *others = default_kernels(x[kept], layout, y.points[kept])
        else:
            K, others = copy.deepcopy(self.kernel), []
        # The fit changes the parts that own parameters, so it gets copies of them.
        s, prior_mean = copy.deepcopy(self.s), with_own_formulas(self.prior_mean)
        model, result = self._model(K, X, y, s, yerr=yerr, prior_mean=prior_mean), None
        if self.optimize:
            result, weighted = self._optimized(model, weighted, others)
        self.model_, self.kernel_, self.result_ = model, model.K, result
        self.s_ = model.s if isinstance(model.s, Noise) else float(model.s)
        self.weight_power_ = weighted.power if weighted else 1.0
        # What the likelihood is of, and without a fit the predictions too.
        twin = weighted.for_fitting(model) if weighted else model
        self._log_jacobian = getattr(twin._noise, "log_jacobian", 0.0)
        self._unfitted: Any = None if result else twin
        if weighted and (weights is not None or weighted.power < 1):
            weighted.as_known_errors(model)
        self._fitted = _State.of(model)

    def _optimized(
        self, model: KernelModel, weighted: Weighted | None, others: list[Kernel]
    ) -> tuple[FitResult, Weighted | None]:
        """Fit the model, also from the other kernels, and give the weights that it then has."""
        n = len(weighted.rows if weighted else model._whole_data().observations.y)
        # The default kernel's own starts will do, unless few rows leave several maxima plausible.
        local = self.kernel is None and self.restarts is None and self.priors in ("auto", None)
        local &= n >= min(ROWS_PER_PARAMETER * len(model.params), 150)
        starts = [model._parts._replace(kernel=each).params for each in others if local]
        restarts, seed = 0 if local else self.restarts, seed_from(self.random_state)
        request = self.fixed, self.bounds, self.priors, restarts, seed, False, None, starts

        def trial(power: float) -> tuple[float, FitResult]:
            assert weighted is not None
            found = maximise(twin := weighted.raised(power).for_fitting(model), *request)
            return found.log_lh + twin._noise.log_jacobian, found

        result, steep = None, weighted and are_steep(weighted.weights)
        if weighted and steep and self.priors is not None and self._fits_noise(model):
            power, result = best_power(weighted.weights, trial)
            weighted = weighted.raised(power)
        twin: Any = weighted.for_fitting(model) if weighted else model
        if isinstance(model, SparseGP):  # whose fit may add inducing points
            result = twin._fit(*request)
            model._take(result, twin.inducing)
        else:
            result = result or maximise(twin, *request)
            result._warn()
            model.params = result.params
        warn_of_bounds(result, self.bounds)
        return result, weighted

    def _fits_noise(self, model: KernelModel) -> bool:
        free = Constraints(model._slots(), self.fixed, None, None).slots
        return any(slot.role.owner == "noise" for slot in free)

    @property
    def log_marginal_likelihood_value_(self) -> float:
        if hasattr(self, "estimators_"):
            return float(sum(each.log_marginal_likelihood_value_ for each in self.estimators_))
        return float((self.result_ or self._unfitted).log_lh + self._log_jacobian)

    def _predict(self, X: Any, return_std: bool, return_cov: bool) -> Array | tuple[Array, Array]:
        if self._spare and (layout := self.model_._layout):
            X = read_with_unseen(layout, X)
        unchanged = self._unfitted is self.model_ or self._fitted.matches(_State.of(self.model_))
        if unchanged and self.result_:
            average = self.result_._average
            if return_std:
                return average.mixture(X, noise=True, yerr=None).moments()
            return average.mean_and_cov(X) if return_cov else average.mean(X)
        model = self._unfitted if unchanged else self.model_
        mean: Array = model.mean(X)
        if return_std:
            return mean, np.sqrt(model.var(X, noise=True))
        return (mean, model.cov(X, noise=True)) if return_cov else mean


class _State(NamedTuple):
    """Enough of a model to tell whether it has changed, even in a copy on another machine."""

    settings: Any
    data: list[Any]
    covariances: Array  # of a few rows, for the kernel's class and any attributes of a user's

    @staticmethod
    def of(model: KernelModel) -> "_State":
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
