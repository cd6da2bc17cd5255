"""What the scikit-learn estimators share: that library's checks on their inputs."""

import contextlib
import copy
import dataclasses
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils import check_random_state
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "gp.sklearn needs scikit-learn 1.6 or later: pip install scikit-learn", name="sklearn"
    ) from error

from gp._backend.rows import computed
from gp._inputs import (
    Converted,
    Layout,
    read_count,
    read_deviations,
    read_observed,
    read_points,
    read_values,
)
from gp._inputs.cells import shape_of
from gp._inputs.frames import is_frame
from gp._inputs.order import check_order, indexes_of
from gp._inputs.stored import check_paired
from gp._inputs.units import NUMBER
from gp._util.arrays import Array
from gp._util.errstate import never_trapping
from gp._util.warn import warn
from gp.fitting import FitResult, FitWarning
from gp.parameters.names import covered

_STANDS_FOR_ZERO = 1e-8  # a weight this far below 1 and below the next one


class Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """scikit-learn's conventions for `fit` and `predict`, with inputs read as the models do."""

    __metadata_request__fit: ClassVar = {"yerr": True}
    _y_unit: str | None = None
    _per_target: tuple[str, ...] = ()  # attributes that become lists with several targets

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The arguments. With `deep`, also those of a kernel or a basis, as ``basis__degree``."""
        found: dict[str, Any] = super().get_params(deep)
        for name, value in list(found.items()):
            if deep and _is_basis(value):
                fields = dataclasses.fields(value)
                found |= {f"{name}__{each.name}": getattr(value, each.name) for each in fields}
        return found

    def set_params(self, **params: Any) -> Self:
        """Change entries of `get_params`, and return the estimator."""
        for name, present in self.get_params(deep=False).items():
            value: Any = params.get(name, present)
            keys = [key for key in params if key.startswith(f"{name}__")]
            if keys and _is_basis(value):  # which cannot change, and so is replaced
                changes = {key.partition("__")[2]: params.pop(key) for key in keys}
                for unknown in changes.keys() - vars(value).keys():
                    raise ValueError(f"{value} has no {unknown!r} to set")
                params[name] = dataclasses.replace(value, **changes)
            elif keys and not hasattr(value, "set_params"):
                raise ValueError(f"{keys[0]} cannot be set, as {name} is {value!r}")
        super().set_params(**params)
        return self

    @never_trapping
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        yerr: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit the model. If that fails, the estimator stays as it was.

        Parameters
        ----------
        X : array_like of shape (n, d)
            A data frame keeps its column names, and may hold dates, text and categories.
        y : array_like of shape (n,) or (n, k)
            Each of several targets is fitted on its own.
        yerr : float or array_like of shape (n,) or (n, k), optional
            The known standard deviation of each observation, in the units of `y`. The fitted
            noise comes on top. Cross-validation splits it with the data.
        sample_weight : array_like of shape (n,), optional
            A weight of 2 halves the variance of a row's fitted noise, and 0 leaves the row out.

        Returns
        -------
        self
        """
        check_paired({"X": X, "y": y, "yerr": yerr, "sample_weight": sample_weight})
        X, y, yerr, sample_weight = computed([X, y, yerr, sample_weight])
        draft = copy.copy(self)
        draft.__dict__.pop("estimators_", None)
        if (targets := _several(y)) is None:
            draft._fit_one(X, y, yerr, sample_weight)
        else:
            errors = _several(yerr) or [yerr] * len(targets)
            if len(errors) != len(targets):
                raise ValueError(f"y has {len(targets)} columns but yerr has {len(errors)}")
            pairs = zip(targets, errors, strict=True)
            fitted = [copy.copy(draft).fit(X, *pair, sample_weight) for pair in pairs]
            validate_data(draft, X, y, skip_check_array=True)
            draft.estimators_ = fitted
            for name in self._per_target:
                setattr(draft, name, [getattr(each, name) for each in fitted])
        self.__dict__ = draft.__dict__
        return self

    def _fit_one(self, X: Any, y: Any, yerr: Any, sample_weight: Any) -> None:
        with in_sklearns_words(X, y):
            data = read_observed(X, y, yerr)
        validate_data(self, X, y, skip_check_array=True)
        if is_frame(X) and not len(X):
            raise ValueError("there are no data to fit")
        assert data.x is not None and data.layout is not None and data.y is not None
        validate_data(BaseEstimator(), data.x, data.y)  # for the shapes
        # A fold of rows that are fine as a whole may look as if others were dropped from each.
        check_order(data.indexes | indexes_of({"sample_weight": sample_weight}), order_only=True)
        values, errors, weights = data.y, data.yerr, _read_weights(sample_weight, len(data.y))
        if errors is not None and len(errors) != len(values):
            raise ValueError(f"x has {len(values)} rows but yerr has {len(errors)}")
        if weights is not None and not (kept := weights > 0).all():
            X, values, weights = Converted(data.x[kept], data.layout), values[kept], weights[kept]
            errors = None if errors is None else errors[kept]
        # The model gets the names and units, but only X's row labels, as those are checked.
        names = None if data.y_label is None else (data.y_label,)
        layout = Layout(1, 1, names, (False,), units=(data.y_unit or NUMBER,))
        known = None if errors is None else Converted(errors, layout)
        weights = None if weights is None or (weights == 1).all() else weights
        self._fit(X, Converted(values, layout), known, weights)
        self._y_unit = data.y_unit

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The coefficient of determination, R², of the predictions for `X`.

        Parameters
        ----------
        X : array_like of shape (m, d)
        y : array_like of shape (m,) or (m, k)
            Several targets give the mean of their scores.
        sample_weight : array_like of shape (m,), optional

        Returns
        -------
        float
        """
        check_is_fitted(self)
        X, y = computed([X, y])
        if hasattr(self, "estimators_"):
            targets = _several(y) or [y]
            if len(targets) != len(self.estimators_):
                raise ValueError(f"y must have {len(self.estimators_)} columns, as in the fit")
            pairs = zip(self.estimators_, targets, strict=True)
            return float(np.mean([each.score(X, t, sample_weight) for each, t in pairs]))
        check_order(indexes_of({"X": X, "y": y, "sample_weight": sample_weight}), order_only=True)
        return float(super().score(X, read_values(y, unit=self._y_unit), sample_weight))

    @never_trapping
    def predict(
        self, X: ArrayLike, return_std: bool = False, return_cov: bool = False
    ) -> Array | tuple[Array, Array]:
        """The distribution of new observations, so its spread includes the fitted noise.

        Parameters
        ----------
        X : array_like of shape (m, d)
        return_std, return_cov : bool, default False
            Also return the standard deviations, or else the covariance.

        Returns
        -------
        mean : ndarray of shape (m,)
        std : ndarray of shape (m,)
            Only with ``return_std``.
        cov : ndarray of shape (m, m)
            Only with ``return_cov``. With `k` targets, each of these has a last axis of `k`.
        """
        check_is_fitted(self)
        if return_std and return_cov:
            raise ValueError("ask for return_std or return_cov, not both")
        if hasattr(self, "estimators_"):
            found = [each.predict(X, return_std, return_cov) for each in self.estimators_]
            if not (return_std or return_cov):
                return np.stack(found, axis=-1)
            means, spreads = zip(*found, strict=True)
            return np.stack(means, axis=-1), np.stack(spreads, axis=-1)
        return self._predict(check_new_points(self, X), return_std, return_cov)

    @never_trapping
    def sample_y(self, X: ArrayLike, n_samples: int = 1, random_state: Any = 0) -> Array:
        """Draws of new observations, with the mean and the covariance that `predict` gives.

        Parameters
        ----------
        X : array_like of shape (m, d)
        n_samples : int, default 1
        random_state : int, RandomState, Generator or None, default 0

        Returns
        -------
        ndarray of shape (m, n_samples), or (m, k, n_samples) for `k` targets
        """
        check_is_fitted(self)
        size = read_count(n_samples, "n_samples")
        rng = np.random.default_rng(seed_from(random_state))
        if hasattr(self, "estimators_"):
            return np.stack([each.sample_y(X, size, rng) for each in self.estimators_], axis=1)
        mean, cov = self.predict(X, return_cov=True)
        return rng.multivariate_normal(mean, cov, size, "ignore", method="eigh").T

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _fit(self, X: Any, y: Any, yerr: Any, weights: Array | None) -> None:
        """For one target. y and yerr are `Converted`, and the weights are positive."""
        raise NotImplementedError

    def _predict(self, X: Any, return_std: bool, return_cov: bool) -> Array | tuple[Array, Array]:
        raise NotImplementedError


def check_new_points(estimator: Any, X: Any) -> Any:
    """X in memory, if its shape and its names suit a fitted estimator."""
    (X,) = computed([X])
    if not is_frame(X):
        with in_sklearns_words(X):
            points = read_points(X, "X")[0]
        validate_data(BaseEstimator(), points)  # for the shape
    validate_data(estimator, X, reset=False, skip_check_array=True)
    return X


def seed_from(random_state: Any) -> Any:
    """What a fit takes as ``rng``."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return check_random_state(random_state).randint(2**31 - 1)
    return random_state


def warn_of_bounds(result: FitResult, bounds: Any) -> None:
    """A model's user sees this in the table, which a pipeline never shows."""
    slots = result._model._slots()
    given = {i for name in bounds or () for i in covered(slots, name)}
    ends = [
        f"{slots[i].name} = {result.params[i]:.4g} ({'lower' if side < 0 else 'upper'})"
        for i, side, on in zip(
            result._free, result._report.limits, result._bars.on_bound, strict=True
        )
        if on and i in given
    ]
    if ends:
        warn(
            f"The fit ended on its bounds: {', '.join(ends)}. Wider ones may fit better.",
            FitWarning,
        )


@contextlib.contextmanager
def in_sklearns_words(X: Any, y: Any = "no_validation") -> Iterator[None]:
    """Where scikit-learn refuses the same input, raise its error, as its tools look for those."""
    try:
        yield
    except ValueError:
        if not (is_frame(X) or _has_text(X)):
            validate_data(BaseEstimator(), X, y, dtype=np.float64)
        raise


def _several(values: Any) -> list[Any] | None:
    """The columns of a table that has more than one, each with its own name, unit and labels."""
    if is_frame(values):
        labels = list(getattr(values, "column_names", None) or values.columns)
        if hasattr(values, "iloc"):
            return [values.iloc[:, j] for j in range(len(labels))] if len(labels) > 1 else None
        return [values[label] for label in labels] if len(labels) > 1 else None
    if values is None or len(shape := shape_of(values)) != 2 or shape[1] < 2:
        return None
    table = values if hasattr(values, "dtype") else np.asanyarray(values)
    return [table[:, j] for j in range(shape[1])]


def _read_weights(given: Any, n: int) -> Array | None:
    if given is None:
        return None
    weights = read_deviations(given, "sample_weight")
    if not (is_frame(given) or shape_of(given)):
        weights = weights.repeat(n)
    if len(weights) != n:
        raise ValueError(f"X has {n} rows but sample_weight has {len(weights)}")
    if not weights.any():
        raise ValueError("every sample_weight is zero: there are no data to fit")
    # Taken at its word, an ordinary residual at such a weight would prove the rest noise-free.
    # Real precisions leave no such gap, and a weight of 1 is meant even beside a huge one.
    levels = np.unique(weights)
    apart = levels[:-1] <= _STANDS_FOR_ZERO * np.minimum(levels[1:], 1)
    return np.where(weights > levels[:-1][apart].max(initial=0), weights, 0)


def _has_text(X: Any) -> bool:
    """scikit-learn would blame labels, whatever the fault."""
    return any(isinstance(cell, str) for cell in np.asarray(X, dtype=object).flat)


def _is_basis(value: Any) -> bool:
    """Or any other dataclass that does not set its own parameters."""
    return dataclasses.is_dataclass(type(value)) and not hasattr(value, "set_params")
