"""What all models have in common."""

import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gp._inputs import Layout, read_new_errors
from gp._util.arrays import Array, Rows
from gp._util.cache import Caching, operation
from gp.fitting import FitResult, Objective, maximise
from gp.fitting.prediction import Mixture, Prediction, read_level
from gp.fitting.report import diagnosis
from gp.parameters.base import Parametric

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from gp.fitting.protocol import MarginalLikelihood


class Savable:
    """What `gp.load` can give back."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, its data included, to a file that `gp.load` reads.

        The file is a versioned ``.npz`` without pickles. It appears whole or not at all, so a
        failure leaves an earlier file as it was.

        Parameters
        ----------
        path : str or path-like
            Used exactly as given: no extension is added.

        Raises
        ------
        ValueError
            If the model holds a function, or anything else that is not plain data. Nothing is
            written then.
        """
        from gp.storage import save

        save(self, path)


class Model(Parametric, Caching, Savable, ABC):
    """A model with named parameters and a likelihood that can be differentiated."""

    _data: Any

    @abstractmethod
    def _likelihood(self) -> "MarginalLikelihood":
        """The model as a function of its parameters, unaffected by later changes."""

    @property
    @abstractmethod
    def y(self) -> Array | None: ...

    @property
    @abstractmethod
    def _layout(self) -> Layout | None: ...

    @abstractmethod
    def mean(self, xo: ArrayLike) -> Array: ...

    @abstractmethod
    def var(
        self,
        xo: ArrayLike,
        *,
        noise: bool = False,
        yerr: ArrayLike | None = None,
        param_cov: ArrayLike | None = None,
    ) -> Array: ...

    @abstractmethod
    def _noise_level(self, points: Any) -> tuple[Any, float]:
        """The variance of the noise at some points, and a typical known error."""

    def _noise_variance(self, xo: Any, points: Any, noise: bool, yerr: Any) -> Any:
        """What new observations at xo, which has been read as these points, add to the variance."""
        if not noise:
            if yerr is not None:
                raise ValueError("yerr is the error of new observations, so it needs noise=True")
            return 0.0
        variance, typical = self._noise_level(points)
        errors: Any = typical if yerr is None else read_new_errors(yerr, xo, self._data.y_unit)
        if np.ndim(errors) and len(errors) != len(points):
            raise ValueError(f"xo has {len(points)} rows but yerr has {len(errors)}")
        return variance + errors**2

    def _rows(self) -> tuple[Array, Array, Array | None] | None:
        return None

    def _snapshot(self, rows: Rows | None = None) -> Self:
        return self.copy(deep=False)

    def _coefficients(self) -> tuple[list[str], Array, Array]:
        return [], np.empty(0), np.empty((0, 0))

    def _derived(self) -> dict[str, tuple[float, Array]]:
        return {}

    def _remarks(self, rows: Rows | None) -> list[str]:
        if not hasattr(self, "loo"):
            return []
        found = self.loo()
        return diagnosis.outliers((np.asarray(self.y) - found.mean) / np.sqrt(found.var), rows)

    def _predictive(self, xo: Any, noise: bool, yerr: Any, param_cov: Any = None) -> Mixture:
        variance = self.var(xo, noise=noise, yerr=yerr, param_cov=param_cov)
        return Mixture.single(self.mean(xo), variance)

    def copy(self, deep: bool = True) -> Self:
        """A copy of the model, with an empty cache.

        Parameters
        ----------
        deep : bool, default True
            If False, the copy shares the data and any kernel, and follows changes to that kernel.
        """
        return copy.deepcopy(self) if deep else copy.copy(self)

    @operation
    def predict(
        self,
        xo: ArrayLike,
        *,
        level: float = 0.95,
        noise: bool = True,
        yerr: ArrayLike | None = None,
    ) -> Prediction:
        """Means, standard deviations and intervals at new points, at the present parameters.

        After a fit, prefer `FitResult.predict`, which also counts the parameters' uncertainty.

        Parameters
        ----------
        xo : array_like of shape (m,) or (m, d)
            New points, as for `mean`.
        level : float, default 0.95
            The probability within each interval.
        noise : bool, default True
            Whether to predict new observations, or else the function without noise.
        yerr : float or array_like of shape (m,), optional
            As for `var`.

        Returns
        -------
        Prediction

        Examples
        --------
        >>> from gp import GP, RBFKernel
        >>> found = GP(RBFKernel(), [0], [1], s=0.5).predict([0])
        >>> found.mean.round(2), found.lower.round(2), found.upper.round(2)
        (array([0.8]), array([-0.51]), array([2.11]))
        """
        level = read_level(level)
        return self._predictive(xo, noise, yerr).prediction(level, xo)

    @operation
    def fit(
        self,
        fixed: str | Iterable[str] = (),
        bounds: Mapping[str, tuple[Any, Any]] | None = None,
        priors: Mapping[str, Any] | str | None = "auto",
        restarts: int | None = None,
        rng: Any = 0,
        progress: bool | None = None,
        executor: "Executor | None" = None,
    ) -> FitResult:
        """Maximise ``log_lh``, plus any log priors, and leave the model at the best point.

        Starts and limits come from the data's own scales, so the units of `x` and `y` do not
        matter, and periods are seeded from a periodogram. The present values are always among
        the starts. On an error the model is unchanged; on Ctrl-C it holds the best point so far.

        Parameters
        ----------
        fixed, bounds : optional
            As for `objective`. Unless it is fixed, a parameter is fitted even from 0.
        priors : "auto", None or dict, default "auto"
            ``"auto"`` is plain maximum likelihood, unless a free parameter is informed by fewer
            than 8 rows. Then :ref:`weak priors <weak-priors>` in the data's own units come in. None
            is always plain maximum likelihood, and counts copies of a row too. A dict (see
            `objective`) is your priors alone.
        restarts : int, optional
            By default the search is as wide as the data need. 0 is one run of the optimiser from
            the present values, and `k` > 0 is the default search and `k` more starts.
        rng : int or numpy.random.Generator, default 0
            The source of the starts. The default makes every run the same.
        progress : bool, optional
            Whether to show a bar. By default one appears after a second, on a terminal or in a
            notebook only.
        executor : concurrent.futures.Executor, optional
            Runs the starts, with the same result, to rounding, as without it.

        Returns
        -------
        FitResult

        Raises
        ------
        numpy.linalg.LinAlgError
            If the covariance is singular at every start.

        Warns
        -----
        FitWarning
            If no maximum was reached, or an approximate model is too coarse for the data.

        Examples
        --------
        >>> import numpy as np
        >>> from gp import GP, RBFKernel
        >>> x = np.linspace(0, 10, 40)
        >>> y = np.sin(x) + 0.1 * np.random.default_rng(0).standard_normal(40)
        >>> result = GP(RBFKernel(), x, y).fit()
        >>> result.params.round(3), result.stderr.round(3)
        (array([0.96 , 1.784, 0.066]), array([0.361, 0.297, 0.008]))
        """
        return self._fit(fixed, bounds, priors, restarts, rng, progress, executor)

    def _fit(self, *request: Any) -> FitResult:
        """With the arguments of `maximise`."""
        result = maximise(self, *request)
        result._warn()
        self.params = result.params
        return result

    @operation
    def objective(
        self,
        fixed: str | Iterable[str] = (),
        bounds: Mapping[str, tuple[Any, Any]] | None = None,
        priors: Mapping[str, Any] | str | None = None,
    ) -> Objective:
        """The negative log likelihood over unbounded parameters, for any optimiser or sampler.

        A name covers all the parameters that it matches: ``"w"`` is every length scale, and
        ``"trend"`` every parameter of that part.

        Parameters
        ----------
        fixed : list of str, optional
            Parameters that keep their present values.
        bounds : dict, optional
            ``{name: (low, high)}``, in plain values; None leaves an end open.
        priors : dict or "auto", optional
            ``{name: distribution}``: continuous `scipy.stats` distributions over the plain values.
            ``"auto"`` gives the weak priors that `fit` would use, if any.

        Returns
        -------
        Objective

        Raises
        ------
        ValueError
            If a free parameter is at an end of its domain, as a positive one is at 0.

        Examples
        --------
        >>> import numpy as np
        >>> from scipy.optimize import minimize
        >>> from gp import GP, RBFKernel
        >>> x = np.linspace(0, 10, 40)
        >>> y = np.sin(x) + 0.1 * np.random.default_rng(0).standard_normal(40)
        >>> model = GP(RBFKernel(), x, y, s=0.1)
        >>> f = model.objective()
        >>> best = minimize(f.fun, f.x0, jac=f.jac, hess=f.hess, method="trust-exact")
        >>> f.apply(best.x)
        >>> model.params.round(3)
        array([0.96 , 1.784, 0.066])
        """
        return Objective(self, fixed, bounds, priors)
