"""The linear model as a scikit-learn regressor."""

from typing import Any

import numpy as np

from gp._backend.cpu import CPU
from gp._inputs import Layout, read_points
from gp._util.arrays import Array, blocks
from gp._util.cache import Caching, operation
from gp._util.user_code import user_code
from gp.bases import FeatureMap, bind
from gp.bases.bound import require_room
from gp.bases.summary import block_height
from gp.evidence.decomposition import outer, row_squares
from gp.evidence.held_out import NoisyRows
from gp.evidence.weighted import fit_linear
from gp.fitting.repeats import Repeats
from gp.models.estimator import Regressor
from gp.models.unseen import read_with_unseen, with_spare_labels
from gp.models.weights import Weighted, are_frequencies


class EvidenceRegressor(Regressor):
    r"""`gp.EvidenceApproximation` as a scikit-learn regressor.

    .. math:: y_i = b + \phi(x_i)^\top w + \varepsilon_i, \qquad
              w \sim \mathcal{N}(0, \alpha^{-1} I), \qquad
              \varepsilon_i \sim \mathcal{N}(0, \beta^{-1} + \mathrm{yerr}_i^2)

    Without `ard`, all the weights share one prior, so columns in different units do need scaling.

    Parameters
    ----------
    basis : Basis, function or list, optional
        As for `gp.EvidenceApproximation`. By default the columns of `X` are the features, and one
        of text or categories gives a feature for each label, in sorted order. If a function's
        values change after `fit`, the next use fits it again to the same data.
    alpha, beta : float, optional
        The precisions of the weights and of the noise. One that is not given maximises the
        evidence. Where that would pass through every point for want of rows, 1/β is the noise's
        posterior mean variance.
    fit_intercept : bool or "auto", default "auto"
        Whether there is a :math:`b`, which no prior draws towards zero. With "auto" there is one
        only without a `basis`, as a basis has its own bias column.
    ard : bool, default False
        Give each weight its own α, which :ref:`prunes <relevance>` the features that the data do
        not need. With :ref:`few rows <few-rows-for-ard>`, cross-validation bounds β.

    Attributes
    ----------
    weights_ : ndarray of shape (M,)
        The posterior mean of the weights.
    coef_ : ndarray
        The same, but a column of labels has one entry: the standard deviation of their weights.
        So without a `basis` there is one for each column of `X`, as ``SelectFromModel`` needs.
    intercept_, beta_ : float
    alpha_ : float, or with `ard` an ndarray of shape (M,)
        It is ``inf`` for a pruned feature.
    weight_power_ : float
        The power of ``sample_weight`` that divides the noise's variance: 1, unless the data
        :ref:`contradict very unequal weights <estimator-weights>`.
    log_evidence_, log_marginal_likelihood_value_ : float
        At these values; an intercept is integrated out, as by ``prior_mean="constant"``.
    estimators_ : list of EvidenceRegressor
        Only with several targets: one for each. The other attributes then have a row for each,
        and ``log_marginal_likelihood_value_`` is the sum.

    Examples
    --------
    >>> X = np.linspace(0, 10, 40)[:, None]
    >>> y = 100 + 2 * X[:, 0] + 0.1 * np.random.default_rng(0).standard_normal(40)
    >>> model = EvidenceRegressor().fit(X, y)
    >>> round(model.intercept_), model.coef_.round(1)
    (100, array([2.]))
    """

    def __init__(
        self,
        basis: Any = None,
        *,
        alpha: float | None = None,
        beta: float | None = None,
        fit_intercept: bool | str = "auto",
        ard: bool = False,
    ) -> None:
        self.basis, self.alpha, self.beta, self.fit_intercept = basis, alpha, beta, fit_intercept
        self.ard = ard

    def _fit(self, X: Any, y: Any, yerr: Any, weights: Array | None) -> None:
        if self.fit_intercept not in (True, False, "auto"):
            raise ValueError(f'fit_intercept is True, False or "auto", not {self.fit_intercept!r}')
        if self.ard not in (True, False):
            raise ValueError(f"ard is True or False, not {self.ard!r}")
        intercept = self.basis is None if self.fit_intercept == "auto" else bool(self.fit_intercept)
        x, layout = read_points(X, "X")
        data, rows = NoisyRows.plain(x, y.points), (x, y.points, yerr and yerr.points)
        if yerr is not None:
            data = data._replace(yerr=yerr.points)
        if weights is not None and are_frequencies(x, y.points, weights):
            data = data._replace(counts=weights)
        elif self.beta is None and Repeats.among(*rows) and (merged := Weighted.of(*rows, weights)):
            data = NoisyRows(*(each[merged.rows] for each in data))._replace(weights=merged.weights)
        elif weights is not None:
            data = data._replace(weights=weights)
        self._linear = _Linear(self.basis, data, layout, intercept, self.ard, self.alpha, self.beta)

    def _predict(self, X: Any, return_std: bool, return_cov: bool) -> Array | tuple[Array, Array]:
        return self._linear.predict(X, return_std, return_cov)

    def _fitted(self, name: str) -> Any:
        if hasattr(self, "estimators_"):
            return np.array([each._fitted(name) for each in self.estimators_])
        return self._linear.fitted(name)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_linear") or hasattr(self, "estimators_")

    weights_ = property(lambda self: self._fitted("weights"))
    coef_ = property(lambda self: self._fitted("coef"))
    intercept_ = property(lambda self: self._fitted("intercept"))
    alpha_ = property(lambda self: self._fitted("alpha"))
    beta_ = property(lambda self: self._fitted("beta"))
    weight_power_ = property(lambda self: self._fitted("power"))
    log_evidence_ = property(lambda self: self._fitted("log_evidence"))
    log_marginal_likelihood_value_ = property(lambda self: float(np.sum(self.log_evidence_)))


class _Linear(Caching):
    """A fit that is repeated when a basis function changes, since its weights then mean nothing."""

    def __init__(self, basis: Any, data: NoisyRows, layout: Layout, *settings: Any) -> None:
        self._basis, self._settings = tuple(basis) if isinstance(basis, list) else basis, settings
        self._one_hot = None
        if basis is None and layout.labels:
            layout = with_spare_labels(layout)
            self._one_hot = _OneHot(layout, data.x)
        self._data, self._layout, self._typical_error = data, layout, float(np.median(data.yerr))
        self._renew_data()
        self._data_changed()
        if not user_code(basis):  # nothing can change, so the rows need not be kept
            self._data = NoisyRows.plain(np.empty(0), np.empty(0))

    @operation
    def fitted(self, name: str) -> Any:
        value = getattr(self._fit, "weights" if name == "coef" else name)
        if not (self._one_hot and np.ndim(value)):
            return value
        return self._one_hot.by_column(value) if name == "coef" else value[self._one_hot.seen]

    @operation
    def predict(self, X: Any, return_std: bool, return_cov: bool) -> Array | tuple[Array, Array]:
        points = self._layout.read(read_with_unseen(self._layout, X) if self._one_hot else X, "X")
        noise = 1 / self._fit.beta + self._typical_error**2
        if return_cov:
            CPU.require(2 * len(points) ** 2, f"cov at {len(points):,} points", "Use return_std.")
            mean, root = self._mean_and_root(points, True)
            cov = outer(root)
            cov[np.diag_indices(len(cov))] += noise
            return mean, cov
        mean, variance = np.empty((2, len(points)))
        for rows in blocks(len(points), block_height(self._phi.size)):
            mean[rows], root = self._mean_and_root(points[rows], return_std)
            variance[rows] = row_squares(root) + noise
        return (mean, np.sqrt(variance)) if return_std else mean

    def _mean_and_root(self, points: Array, with_root: bool) -> tuple[Array, Array]:
        design, unseen = self._phi.design(points), list[Array]()
        if self._one_hot and np.ndim(self._fit.alpha):
            design, unseen = self._one_hot.like_the_others(design, self._fit.weights)
        root = np.hstack([self._fit.root(design), *unseen]) if with_root else design[:, :0]
        return self._fit.mean(design), root

    def _callables(self) -> tuple[Any, Any]:
        return None, self._basis

    def _renew_data(self) -> None:
        self._phi = self._one_hot or bind(self._basis, self._data.x, self._layout)
        self._fit = fit_linear(self._phi, self._data, *self._settings)


class _OneHot(FeatureMap):
    """Each column of numbers as it is, and a column for each label in place of the others.

    A spare label's weight keeps its prior, which is all that is known of a new label's.
    """

    def __init__(self, layout: Layout, x: Array) -> None:
        widths = [len(own) if own else 1 for own in layout.labels]
        super().__init__(sum(widths))
        self._labelled, ends = layout.labelled, np.cumsum(widths)
        self._starts = ends - widths
        self.seen = np.delete(np.arange(self.size), ends[self._labelled] - 1)
        self._with_and_without_rows = []
        for j in self._labelled:
            has_rows = np.bincount(x[:, j].astype(int), minlength=widths[j]) > 0
            columns = np.arange(self._starts[j], ends[j])
            self._with_and_without_rows.append((columns[has_rows], columns[~has_rows]))

    def by_column(self, weights: Array) -> Array:
        entries = weights[self._starts]
        entries[self._labelled] = [weights[known].std() for known, _ in self._with_and_without_rows]
        return np.asarray(entries)

    def like_the_others(self, design: Array, weights: Array) -> tuple[Array, list[Array]]:
        """Pruning leaves a label without rows no prior, and its zero is some other label's level.

        So it gets the others' mean weight, in a new design, and their spread, in roots.
        """
        design, roots = design.copy(), []
        for known, new in self._with_and_without_rows:
            design[:, known] += design[:, new].sum(axis=1, keepdims=True) / len(known)
            roots.append(design[:, new] * weights[known].std(ddof=int(len(known) > 1)))
        return design, roots

    def _design(self, points: Array) -> Array:
        require_room(points, self.size)
        design = np.zeros((len(points), self.size))
        for j, (start, column) in enumerate(zip(self._starts, points.T, strict=True)):
            if j in self._labelled:
                design[np.arange(len(points)), start + column.astype(int)] = 1
            else:
                design[:, start] = column
        return design
