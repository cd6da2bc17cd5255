"""What the scikit-learn estimators share: that library's checks on their inputs."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "gp.sklearn needs scikit-learn 1.6 or later: pip install scikit-learn", name="sklearn"
    ) from error

from gp._arrays import Array
from gp._errstate import never_trapping


class Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """scikit-learn's conventions for `fit` and `predict`."""

    @never_trapping
    def fit(self, X: ArrayLike, y: ArrayLike, yerr: ArrayLike | None = None) -> Self:
        """Fit the model. If that fails, the estimator stays as it was.

        Parameters
        ----------
        X : array_like of shape (n, d)
            A data frame keeps its column names, and may hold dates.
        y : array_like of shape (n,)
        yerr : float or array_like of shape (n,), optional
            The known standard deviation of each observation, in the units of `y`. The fitted
            noise comes on top. Cross-validation splits it with the data.

        Returns
        -------
        self
        """
        draft = copy.copy(self)
        if _has_names(X):
            validate_data(draft, X, y, skip_check_array=True)
            checked = validate_data(BaseEstimator(), y=y, y_numeric=True)
        else:
            X, checked = validate_data(draft, X, y, dtype=np.float64, y_numeric=True)
        if not len(checked):
            raise ValueError("there are no data to fit")
        draft._fit(X, y if hasattr(y, "iloc") else checked, yerr)  # a Series' name labels plots
        self.__dict__ = draft.__dict__
        return self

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
        X = validate_data(self, X, reset=False, skip_check_array=_has_names(X), dtype=np.float64)
        return self._predict(X, return_std, return_cov)

    def _fit(self, X: Any, y: Any, yerr: Any) -> None:
        raise NotImplementedError

    def _predict(self, X: Any, return_std: bool, return_cov: bool) -> Array | tuple[Array, Array]:
        raise NotImplementedError


def _has_names(X: Any) -> bool:
    """Such a frame goes to the model as it is: an array would lose its names and dates."""
    return hasattr(type(X), "columns") and all(isinstance(label, str) for label in X.columns)
