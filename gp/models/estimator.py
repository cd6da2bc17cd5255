"""What the scikit-learn estimators share: that library's checks on their inputs."""

import contextlib
import copy
import dataclasses
from collections.abc import Iterator
from typing import Any, Self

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
from gp._inputs import Converted, Layout, read_observed, read_points, read_values
from gp._inputs.cells import shape_of
from gp._inputs.frames import is_frame
from gp._inputs.order import check_order, indexes_of
from gp._inputs.stored import check_paired
from gp._inputs.units import NUMBER
from gp._util.arrays import Array
from gp._util.errstate import never_trapping


class Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """scikit-learn's conventions for `fit` and `predict`, with inputs read as the models do."""

    _y_unit: str | None = None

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
    def fit(self, X: ArrayLike, y: ArrayLike, yerr: ArrayLike | None = None) -> Self:
        """Fit the model. If that fails, the estimator stays as it was.

        Parameters
        ----------
        X : array_like of shape (n, d)
            A data frame keeps its column names, and may hold dates and labels. Labels count only
            through a kernel, mean or basis that takes them, such as `gp.IndicatorBasis`.
        y : array_like of shape (n,)
        yerr : float or array_like of shape (n,), optional
            The known standard deviation of each observation, in the units of `y`. The fitted
            noise comes on top. Cross-validation splits it with the data.

        Returns
        -------
        self
        """
        check_paired({"X": X, "y": y, "yerr": yerr})
        draft, (X, y, yerr) = copy.copy(self), computed([X, y, yerr])
        with in_sklearns_words(X, y):
            data = read_observed(X, y, yerr)
        validate_data(draft, X, y, skip_check_array=True)
        if is_frame(X) and not len(X):
            raise ValueError("there are no data to fit")
        assert data.y is not None
        shape = (-1, 1) if is_frame(y) else shape_of(y)
        validate_data(BaseEstimator(), data.x, data.y.reshape(shape))  # for the shapes
        # A fold of rows that are fine as a whole may look as if others were dropped from each.
        check_order(data.indexes, order_only=True)
        # The model gets the names and units, but only X's row labels, as those are checked.
        names = None if data.y_label is None else (data.y_label,)
        layout = Layout(1, 1, names, (False,), units=(data.y_unit or NUMBER,))
        errors = None if data.yerr is None else Converted(data.yerr, layout)
        draft._fit(X, Converted(data.y, layout), errors)
        draft._y_unit = data.y_unit
        self.__dict__ = draft.__dict__
        return self

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The coefficient of determination, R², of the predictions for `X`.

        Parameters
        ----------
        X : array_like of shape (m, d)
        y : array_like of shape (m,)
        sample_weight : array_like of shape (m,), optional

        Returns
        -------
        float
        """
        check_is_fitted(self)
        X, y = computed([X, y])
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
            Only with ``return_cov``.
        """
        check_is_fitted(self)
        if return_std and return_cov:
            raise ValueError("ask for return_std or return_cov, not both")
        return self._predict(check_new_points(self, X), return_std, return_cov)

    def _fit(self, X: Any, y: Any, yerr: Any) -> None:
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


@contextlib.contextmanager
def in_sklearns_words(X: Any, y: Any = "no_validation") -> Iterator[None]:
    """Where scikit-learn refuses the same input, raise its error, as its tools look for those."""
    try:
        yield
    except ValueError:
        if not (is_frame(X) or _has_text(X)):
            validate_data(BaseEstimator(), X, y, dtype=np.float64)
        raise


def _has_text(X: Any) -> bool:
    """scikit-learn would blame labels, whatever the fault."""
    return any(isinstance(cell, str) for cell in np.asarray(X, dtype=object).flat)


def _is_basis(value: Any) -> bool:
    """Or any other dataclass that does not set its own parameters."""
    return dataclasses.is_dataclass(type(value)) and not hasattr(value, "set_params")
