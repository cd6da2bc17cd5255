"""What a fit found, and how sure that is."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gp._util.arrays import Array, read_only
from gp._util.cache import lazy
from gp._util.errstate import never_trapping
from gp._util.warn import warn
from gp.fitting.definiteness import Definiteness
from gp.fitting.local.climb import PLAUSIBLE, Optimum
from gp.fitting.prediction import Prediction, read_level
from gp.fitting.protocol import Fittable
from gp.fitting.report import table
from gp.fitting.report.averaging import Average
from gp.fitting.report.error_bars import ErrorBars, Report
from gp.fitting.report.summary import other_maxima, summarise
from gp.fitting.target import Target


class FitWarning(UserWarning, RuntimeWarning):
    """A fit did not reach a maximum."""


class Maximum(NamedTuple):
    """One of a fit's `FitResult.maxima`."""

    params: Array
    """The parameters there, ``(p,)``."""
    log_lh: float
    """The log likelihood there, without the priors."""


class FitResult:
    """What ``model.fit()`` found. ``print(result)`` gives a table.

    The uncertainties come from the exact Hessian at the maximum, the priors' included, and are
    computed when first asked for. Later changes to the model do not affect them.

    Attributes
    ----------
    params : ndarray of shape (p,)
        The fitted values, fixed ones included.
    param_names : list of str
        Their names.
    log_lh : float
        The log likelihood there, without the priors.
    converged : bool
        Whether a maximum was reached and, in an approximate model, passed its :ref:`check against
        exact GPs <self-check>`. If not, the fit has warned. A `NeighbourGP` can pass by predicting
        well although its parameters are biased, and then has no error bars.
    status : str
        How the fit ended, in words.
    n_evaluations : int
        How many times the likelihood was computed, on subsamples too.
    history : ndarray of shape (steps, p)
        The parameters along the climb that won, ending at `params`.
    maxima : list of Maximum
        The distinct maxima that the search reached, the best first, which is this result's own.
        With priors, they count in that order. The table lists those within 3 of the best.
    """

    def __init__(
        self,
        model: Fittable,
        target: Target,
        optima: Sequence[Optimum],
        report: Report,
        definiteness: Definiteness | None = None,
    ) -> None:
        """``model`` is a snapshot, which the result keeps."""
        self.maxima = [
            Maximum(read_only(target.params(u)), np.float64(-value - target.log_prior(u)))
            for u, value in ((each.u, each.value) for each in optima)
        ]
        self.params, self.log_lh = self.maxima[0]
        self.param_names = [slot.name for slot in model._slots()]
        self.converged, self.status = report.status == "converged", report.status
        self.n_evaluations, self.history = report.n_evaluations, read_only(report.history)
        model.params = self.params
        self._model, self._target, self._report = model, target, report
        self._bars, self._free = ErrorBars(target, optima[0], report), target.constraints.free
        self._plausible = [each for each in optima if each.value <= optima[0].value + PLAUSIBLE]
        self._average = Average(model, target, self._plausible, definiteness)

    @never_trapping
    def predict(
        self,
        xo: ArrayLike,
        *,
        level: float = 0.95,
        noise: bool = True,
        yerr: ArrayLike | None = None,
    ) -> Prediction:
        """As `GP.predict`, but averaged over the parameters that the data leave plausible.

        Each of the `maxima` within 3 of the best counts by its probability. Where the fit took weak
        priors, or rows are few, the average is over fixed draws about each. Otherwise the
        uncertainty is added to first order, for little more than the price of ``mean`` and ``var``.
        The answer is the same every time, to rounding.

        Parameters
        ----------
        xo, level, noise, yerr
            As for `GP.predict`.

        Returns
        -------
        Prediction

        Raises
        ------
        ValueError
            If a function of your own, such as the prior mean, reads a value that has changed since
            the fit, and so is no longer the function that was fitted.
        """
        level = read_level(level)
        return self._average.mixture(xo, noise, yerr).prediction(level, xo)

    @property
    @never_trapping
    def cov(self) -> Array:
        """The covariance of `params`, ``(p, p)``: the inverse of the negative Hessian.

        A fixed parameter has zeros. One that is on a bound or not determined has an infinite
        variance and no covariances. So do all the free ones, if an approximate model found them
        biased.

        Raises
        ------
        MemoryError
            If the exact Hessian does not fit in memory.
        """
        return self._bars.cov()

    @property
    @never_trapping
    def stderr(self) -> Array:
        """The standard errors of `params`, ``(p,)``: the square root of the diagonal of `cov`."""
        return self._bars.stderr()

    @never_trapping
    def interval(self, level: float = 0.95) -> Array:
        r"""Intervals that stay within each parameter's domain.

        For a positive one they are :math:`\theta \exp(\pm z\, \mathrm{stderr} / \theta)`, and for a
        real one :math:`\theta \pm z\, \mathrm{stderr}`.

        Parameters
        ----------
        level : float, default 0.95
            The probability between the ends.

        Returns
        -------
        ndarray of shape (p, 2)
        """
        return self._bars.interval(read_level(level))

    @property
    def bic(self) -> float:
        r""":math:`q \log n - 2 \log p(y)`, for `q` free parameters. Lower is better."""
        return float(len(self._free) * math.log(self._target.likelihood.n_rows) - 2 * self.log_lh)

    @property
    @never_trapping
    def log_evidence(self) -> float | None:
        r"""Laplace's approximation to the log of the likelihood integrated over the priors.

        .. math:: \log p(y \mid \theta) + \log p(\theta) + \tfrac q2 \log 2\pi - \tfrac12 \log|{-H}|

        None unless you gave each free parameter a prior, and the maximum is a peak within bounds.
        """
        return self._bars.log_evidence()

    def to_frame(self) -> Any:
        """The table as a `pandas.DataFrame`.

        It has a row for each parameter and each coefficient of the prior mean, and the columns
        ``value``, ``stderr``, ``lower`` and ``upper`` (the 95% interval), and ``note``.
        """
        return table.as_frame(self._table[0])

    def __repr__(self) -> str:
        values = ", ".join(
            f"{n}={v:.4g}" for n, v in zip(self.param_names, self.params, strict=True)
        )
        state = "converged" if self.converged else "not converged"
        return f"<FitResult: {values}; log_lh={self.log_lh:.3f}, {state}>"

    @never_trapping
    def __str__(self) -> str:
        (rows, remarks), report = self._table, self._report
        totals = f"log likelihood {self.log_lh:.3f}, BIC {self.bic:.3f}"
        if len(self._free) and not math.isnan(rows[0].stderr) and self.log_evidence is not None:
            totals += f", log evidence {self.log_evidence:.3f}"
        remarks = [*report.warnings, *report.remarks, *remarks, self._target.likelihood.caveat]
        headline = table.paragraph(f"The fit {self.status} ({self.n_evaluations} evaluations).")
        others = other_maxima(self._target, self._plausible, self.param_names)
        parts = [f"{headline}\n{totals}", table.as_text(rows), others]
        return "\n\n".join(filter(None, [*parts, *map(table.paragraph, remarks)]))

    def _warn(self) -> None:
        for text in self._report.warnings:
            warn(text, UserWarning)
        self._warn_unless_converged()

    def _warn_unless_converged(self, subject: str = "The fit") -> None:
        if not self.converged:
            warn(f"{subject} {self.status}.", FitWarning)

    @lazy
    @never_trapping
    def _table(self) -> tuple[list[table.Row], list[str]]:
        return summarise(self._model._snapshot(), self._bars)
