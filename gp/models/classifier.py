"""`LatentGP` with `Bernoulli`, under scikit-learn's conventions for a classifier."""

import copy
import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gp._backend.rows import computed
from gp._inputs import Converted, read_points
from gp._inputs.order import check_order, indexes_of
from gp._inputs.stored import check_paired
from gp._util.arrays import Array
from gp._util.errstate import never_trapping
from gp.fitting import FitResult, maximise
from gp.kernels import Kernel, MaternKernel
from gp.likelihoods import Bernoulli
from gp.means.prior_mean import with_own_formulas
from gp.models.default_kernel import spreads_and_gap, with_labels
from gp.models.estimator import check_new_points, in_sklearns_words, seed_from, warn_of_bounds
from gp.models.latent import LatentGP
from gp.models.unseen import read_with_unseen, with_spare_labels

# isort: split
# After the module that says how to install it.
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

_HEIGHT, _WIDTH = 4.0, 2.0  # the default kernel's start: in log odds, and in spreads of the data


class GPClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`gp.LatentGP` as a scikit-learn classifier. `X` needs no scaling.

    Two classes take one model. More take one for each against the rest, and their probabilities
    are scaled to add up to 1.

    Parameters
    ----------
    kernel : Kernel, optional
        A copy of it is fitted for each model. The default is a Matérn 5/2 kernel on the columns of
        numbers, whose scales are one multiple of the columns' standard deviations. They are fitted
        separately only if that raises the likelihood by more than BIC charges for it.
        Each column of labels adds :ref:`two group kernels <estimator-labels>`, and the scales are
        then always separate.
    prior_mean : default "constant"
        As for `gp.LatentGP`, in log odds; None is zero.
    optimize : bool, default True
        Whether to fit the kernel's parameters.
    fixed, bounds, priors : optional
        As for `gp.GP.fit`. With any of your own, the default kernel has a free scale per column.
        A parameter that ends on one of your `bounds` gives a `gp.FitWarning`.
    restarts : int, optional
        As for `gp.GP.fit`. With the default kernel, the fit only climbs from long scales and, where
        the points are dense enough to show detail, from short ones.
    random_state : int, RandomState, Generator or None, default 0
        The source of the fit's starts. None is NumPy's global `RandomState`.
    solver : str, optional
        As for `gp.LatentGP`.

    Attributes
    ----------
    classes_ : ndarray of shape (k,)
        The labels, sorted.
    models_ : list of LatentGP
        The fitted models, which take `X` as it was given: one for the second of two classes, or
        else one for each class. Predictions come from them.

    Examples
    --------
    >>> X = np.linspace(0, 9, 60)[:, None]
    >>> y = np.repeat(["low", "middle", "high"], 20)
    >>> classifier = GPClassifier().fit(X, y)
    >>> classifier.predict([[1], [4.5], [8]]).tolist()
    ['low', 'middle', 'high']
    >>> classifier.classes_.tolist(), classifier.predict_proba([[3]]).round(1)
    (['high', 'low', 'middle'], array([[0. , 0.2, 0.8]]))
    """

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        prior_mean: Any = "constant",
        optimize: bool = True,
        fixed: Any = (),
        bounds: Any = None,
        priors: Any = "auto",
        restarts: int | None = None,
        random_state: Any = 0,
        solver: str = "auto",
    ) -> None:
        self.kernel, self.prior_mean, self.solver = kernel, prior_mean, solver
        self.optimize, self.fixed, self.bounds, self.priors = optimize, fixed, bounds, priors
        self.restarts, self.random_state = restarts, random_state

    @never_trapping
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the models. If that fails, the estimator stays as it was.

        Parameters
        ----------
        X : array_like of shape (n, d)
            As for `GPRegressor.fit`.
        y : array_like of shape (n,)
            Labels of any type, at least two different ones.

        Returns
        -------
        self
        """
        check_paired({"X": X, "y": y})
        draft, (X, y) = copy.copy(self), computed([X, y])
        with in_sklearns_words(X):
            points, layout = read_points(X, "X")
        validate_data(draft, X, y, skip_check_array=True)
        check_order(indexes_of({"X": X, "y": y}), order_only=True)
        labels = validate_data(BaseEstimator(), points, y)[1]
        check_classification_targets(labels)
        draft.classes_, codes = np.unique(labels, return_inverse=True)
        if len(draft.classes_) < 2:
            raise ValueError(f"y holds only one class, {labels.tolist()[0]!r}, and it takes two")
        draft._spare = self.kernel is None and bool(layout.labels)
        layout = with_spare_labels(layout) if draft._spare else layout
        wanted = [1] if len(draft.classes_) == 2 else range(len(draft.classes_))
        draft.models_ = [draft._fitted(Converted(points, layout), codes == k) for k in wanted]
        self.__dict__ = draft.__dict__
        return self

    @never_trapping
    def predict_proba(self, X: ArrayLike) -> Array:
        """The probability of each of `classes_`, integrated over the latent function.

        Parameters
        ----------
        X : array_like of shape (m, d)

        Returns
        -------
        ndarray of shape (m, k)
        """
        check_is_fitted(self)
        points = check_new_points(self, X)
        if self._spare and (layout := self.models_[0]._layout):
            points = read_with_unseen(layout, points)
        found = [model._predictive(points, False, None).moments()[0] for model in self.models_]
        each = np.column_stack(found)
        if len(self.classes_) == 2:
            return np.hstack([1 - each, each])
        each = np.maximum(each, np.finfo(float).tiny)
        return np.asarray(each / each.sum(axis=1, keepdims=True))

    def predict(self, X: ArrayLike) -> Any:
        """The likeliest class at each point.

        Parameters
        ----------
        X : array_like of shape (m, d)

        Returns
        -------
        ndarray of shape (m,)
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _fitted(self, X: Converted, y: Any) -> LatentGP:
        points = np.delete(X.points, X.layout.labelled, axis=1)
        (n, d), (scales, detail) = points.shape, spreads_and_gap(points)
        numeric: list[Kernel] = [MaternKernel(_HEIGHT, _WIDTH * scales)] if d else []
        default = self.kernel is None
        K = with_labels(numeric, X.layout, _HEIGHT) if default else copy.deepcopy(self.kernel)
        model = self._model(K, X, y)
        if not self.optimize:
            return model
        plain = self.priors in ("auto", None) and self.prior_mean in ("constant", None)
        if not (default and plain) or self.fixed or self.bounds or X.layout.labelled:
            self._adopt(model, self._maximised(model, self.restarts))
            return model

        # One scale for all the standardised columns first, which is far quicker to fit.
        scaled = (points - points.mean(axis=0)) / scales
        shared = self._model(MaternKernel(_HEIGHT, _WIDTH), scaled, y)
        starts = [np.array([_HEIGHT, gap]) for gap in detail]
        result = self._maximised(shared, self.restarts or 0, starts)
        result._warn()
        model.params = np.append(result.params[0], result.params[1] * scales)
        charge = (d - 1) / 2 * math.log(n)
        # Labels have a probability of 1 at most, which bounds what there is to gain.
        if 0 < charge < -result.log_lh and _promised_gain(model) > charge:
            separate = self._maximised(model, 0)
            if separate.log_lh > result.log_lh + charge:
                self._adopt(model, separate)
        return model

    def _model(self, K: Any, X: Any, y: Any) -> LatentGP:
        prior_mean = with_own_formulas(self.prior_mean)
        return LatentGP(K, X, y, Bernoulli(), prior_mean=prior_mean, solver=self.solver)

    def _maximised(self, model: LatentGP, restarts: int | None, starts: Any = ()) -> FitResult:
        request = self.fixed, self.bounds, self.priors, restarts, seed_from(self.random_state)
        return maximise(model, *request, False, other_starts=starts)

    def _adopt(self, model: LatentGP, result: FitResult) -> None:
        result._warn()
        warn_of_bounds(result, self.bounds)
        model.params = result.params


def _promised_gain(model: LatentGP) -> float:
    """Of one Newton step in the logarithms, held back where the data say little: a score test."""
    posterior, params = model._posterior, model.params
    information = params[:, None] * posterior.information * params + np.eye(len(params)) / 4
    gradient = params * posterior.gradient
    return float(gradient @ np.linalg.solve(information, gradient) / 2)
