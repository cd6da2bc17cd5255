"""What a fit found, and how sure that is."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError
from numpy.typing import ArrayLike

from gp._util.arrays import Array, Rows, read_only
from gp._util.cache import lazy
from gp._util.errstate import never_trapping
from gp._util.warn import warn
from gp.fitting.check import Shortfall
from gp.fitting.definiteness import Definiteness
from gp.fitting.local.climb import PLAUSIBLE, Optimum
from gp.fitting.prediction import Prediction, read_level
from gp.fitting.protocol import Fittable
from gp.fitting.report import table
from gp.fitting.report.averaging import Average
from gp.fitting.report.uncertainty import UNDETERMINED, Uncertainty, collinear_means, graded_eigh
from gp.fitting.target import Point, Target

_MOST_OTHERS = 5  # in the table


class FitWarning(UserWarning, RuntimeWarning):
    """A fit did not reach a maximum."""


class Maximum(NamedTuple):
    """One of a fit's `FitResult.maxima`."""

    params: Array
    """The parameters there, ``(p,)``."""
    log_lh: float
    """The log likelihood there, without the priors."""


@dataclass(frozen=True)
class Report:
    """What a search has to say of its best maximum."""

    status: str
    n_evaluations: int
    history: Array
    limits: Array  # for each free parameter: −1 on its lower limit, 1 on its upper
    redundant: Sequence[int] = ()
    notes: Sequence[Sequence[str]] = ()  # for each parameter
    remarks: Sequence[str] = ()
    warnings: Sequence[str] = ()  # remarks that are also warned of
    rows: Rows | None = None  # that were fitted, if not all
    has_spread: bool = True  # False for a constant y
    shortfall: Shortfall | None = None  # if an approximation was too coarse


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
        exact GPs <self-check>`. If not, the fit has warned.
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
        self._u, self._free = optima[0].u, target.constraints.free
        self._plausible = [each for each in optima if each.value < optima[0].value + PLAUSIBLE]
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

        Each of the `maxima` within 3 of the best counts by its probability. Where rows are few, the
        average is over fixed draws about each. Where they are plentiful, the uncertainty is added
        to first order, for little more than the price of ``mean`` and ``var``. The answer is the
        same every time.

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

    @lazy
    @never_trapping
    def _hessian(self) -> Array:
        return Point(self._target, self._u).hessian

    @lazy
    def _on_bound(self) -> Any:
        """Which free parameters are on a bound that the user gave."""
        target, limits = self._target, self._report.limits
        return (limits != 0) & (abs(np.where(limits < 0, target.low, target.high) - self._u) < 1e-5)

    @lazy
    @never_trapping
    def _uncertainty(self) -> Uncertainty:
        stopped = self._report.limits != 0
        hessian = np.zeros((len(stopped),) * 2) if stopped.all() else self._hessian
        collinear = np.zeros(len(stopped), bool)
        if self._of_means.sum() > 1:
            information = self._plausible[0].information
            collinear = collinear_means(information, self._of_means)
            hessian = np.where(collinear | collinear[:, None], information, hessian)
        # Short of a maximum, or where only limits stop the noise, flat directions are no ridges.
        peaked = self.converged and self._report.has_spread
        return Uncertainty(
            hessian, collinear, self._on_bound, stopped, peaked, self._target.constraints.transform
        )

    @lazy
    def _cov_of_u(self) -> Array:
        """Over all the parameters; infinite variances stand alone in their rows."""
        cov = np.zeros((len(self.params),) * 2)
        lost = [*self._free, *self._report.redundant]
        if not self._is_coarse:
            cov[np.ix_(self._free, self._free)] = self._uncertainty.cov
            lost = [*self._free[self._uncertainty.lost], *self._report.redundant]
        cov[lost, lost] = np.inf
        return cov

    @property
    def _is_coarse(self) -> bool:
        return self._report.shortfall is not None

    @lazy
    def _slopes(self) -> Array:
        """dθ/du, and 1 for the parameters that were held."""
        slopes = np.ones(len(self.params))
        slopes[self._free] = self._target.constraints.transform.derivatives(self._u)[0]
        return slopes

    @property
    @never_trapping
    def cov(self) -> Array:
        """The covariance of `params`, ``(p, p)``: the inverse of the negative Hessian.

        A fixed parameter has zeros. One that is on a bound or not determined has an infinite
        variance and no covariances. So do all the free ones, if an approximate model found itself
        too coarse.

        Raises
        ------
        MemoryError
            If the exact Hessian does not fit in memory.
        """
        return np.asarray(self._slopes[:, None] * self._cov_of_u * self._slopes)

    @property
    @never_trapping
    def stderr(self) -> Array:
        """The standard errors of `params`, ``(p,)``: the square root of the diagonal of `cov`."""
        return np.asarray(self._slopes * np.sqrt(self._cov_of_u.diagonal()))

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
        z = NormalDist().inv_cdf((1 + read_level(level)) / 2)
        reach = z * np.sqrt(self._cov_of_u.diagonal()[self._free])
        ends = np.column_stack([self.params, self.params])
        ends[self._free] = self._target.constraints.values(self._u + np.outer([-1, 1], reach)).T
        ends[list(self._report.redundant)] = 0, np.inf
        return ends

    @property
    def bic(self) -> float:
        r""":math:`q \log n - 2 \log p(y)`, for `q` free parameters. Lower is better."""
        return float(len(self._free) * math.log(self._target.likelihood.n_rows) - 2 * self.log_lh)

    @property
    def log_evidence(self) -> float | None:
        r"""Laplace's approximation to the log of the likelihood integrated over the priors.

        .. math:: \log p(y \mid \theta) + \log p(\theta) + \tfrac q2 \log 2\pi - \tfrac12 \log|{-H}|

        None unless you gave each free parameter a prior, and the maximum is a peak within bounds.
        """
        target = self._target
        if len(target.constraints.priors) < len(self._free) or self._report.limits.any():
            return None
        if (graded_eigh(self._hessian)[0] <= UNDETERMINED**-2).any():
            return None
        log_volume = target.constraints.transform.log_jacobian(self._u).sum()
        log_volume -= np.linalg.slogdet(self._hessian / (2 * np.pi))[1] / 2
        return float(self.log_lh + target.log_prior(self._u) + log_volume)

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

    def __str__(self) -> str:
        (rows, remarks), report = self._table, self._report
        totals = f"log likelihood {self.log_lh:.3f}, BIC {self.bic:.3f}"
        if len(self._free) and not math.isnan(rows[0].stderr) and self.log_evidence is not None:
            totals += f", log evidence {self.log_evidence:.3f}"
        remarks = [*report.warnings, *report.remarks, *remarks, self._target.likelihood.caveat]
        headline = table.paragraph(f"The fit {self.status} ({self.n_evaluations} evaluations).")
        parts = [f"{headline}\n{totals}", table.as_text(rows), self._others_text()]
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
        """Its rows, and the remarks that take some work to find."""
        errors, ends = np.full(len(self.params), np.nan), np.full((len(self.params), 2), np.nan)
        remarks = ["No standard errors, as they would leave out the error of the approximation."]
        try:
            if not self._is_coarse:
                errors, ends, remarks = self.stderr, self.interval(), self._ridge_remarks()
        except (MemoryError, NotImplementedError) as error:
            remarks = [f"No standard errors, for want of the exact Hessian: {error}"]
        rows = [
            table.Row(name, self.params[i], errors[i], low, high, self._note(i, errors[i]))
            for i, (name, (low, high)) in enumerate(zip(self.param_names, ends, strict=True))
        ]
        model, z = self._model._snapshot(), NormalDist().inv_cdf(0.975)
        for name, (value, gradient) in model._derived().items():
            rows.append(self._correlation_row(name, value, gradient, errors))
        with suppress(LinAlgError, MemoryError):  # the parameters' rows stand without these
            names, values, cov = model._coefficients()
            spreads = np.sqrt(cov.diagonal()) * (np.nan if self._is_coarse else 1)
            if names and not np.isnan(errors).any():
                spreads = self._with_fitted_means(spreads)
            for name, value, spread in zip(names, values, spreads, strict=True):
                low, high = value - z * spread, value + z * spread
                note = "not determined by the data" if spread == math.inf else ""
                rows.append(table.Row(f"mean.{name}", value, spread, low, high, note))
            remarks += model._remarks(self._report.rows)
        return rows, remarks

    def _correlation_row(
        self, name: str, value: float, gradient: Array, errors: Array
    ) -> table.Row:
        """Its error by the delta method, and its interval by Fisher's transformation."""
        used = gradient != 0
        error = errors[used].sum()
        if np.isfinite(error):
            variance = gradient[used] @ self.cov[np.ix_(used, used)] @ gradient[used]
            error = math.sqrt(max(variance, 0))
        with np.errstate(all="ignore"):
            reach = NormalDist().inv_cdf(0.975) * error / (1 - np.square(value))
            low, high = np.tanh(np.arctanh(value) + np.array([-reach, reach]))
        return table.Row(name, value, error, low, high, "follows from the partial correlations")

    def _with_fitted_means(self, errors: Array) -> Array:
        """The coefficients' standard errors, widened by how they move with the fitted means."""
        model, found = self._model._snapshot(), self._uncertainty

        def coefficients(u: Array) -> Array:
            model.params = self._target.params(u)
            return model._coefficients()[1]

        slopes = np.zeros((len(self._u), len(errors)))
        for k in np.flatnonzero(self._of_means & ~self._on_bound):
            step = 0.01 / math.sqrt(max(self._hessian[k, k], 1e6))  # far within its own error
            move = step * np.eye(len(self._u))[k]
            slopes[k] = (coefficients(self._u + move) - coefficients(self._u - move)) / (2 * step)
        variances = errors**2 + (slopes * (found.whole_cov @ slopes)).sum(axis=0)
        lost = (UNDETERMINED * abs(slopes[found.loose]) > errors).any(axis=0)
        return np.where(lost, np.inf, np.sqrt(variances))

    @lazy
    def _of_means(self) -> Any:
        """Which free parameters belong to a fitted mean."""
        return np.array([s.role.owner == "mean" for s in self._target.constraints.slots], bool)

    def _note(self, i: int, stderr: float) -> str:
        report, k = self._report, int(np.searchsorted(self._free, i))
        notes = list(report.notes[i]) if report.notes else []
        if i in report.redundant:
            notes.append("not determined: redundant with another amplitude, so left as it was")
        elif i not in self._free:
            notes.append("fixed")
        elif stderr == math.inf and self._uncertainty.on_ridge[k]:
            notes.append("not determined alone: on a ridge")
        elif report.limits[k]:
            side = "lower" if report.limits[k] < 0 else "upper"
            notes.append(
                f"on its {side} bound"
                if self._on_bound[k]
                else f"not determined: ran to the {side} bound of the search"
            )
        elif stderr == math.inf and self._target.constraints.slots[k].role.kind == "location":
            notes.append(
                "no error bar: the likelihood is flat here, as for a step between two rows"
            )
        elif stderr == math.inf:
            notes.append("not determined by the data")
        elif 0 < self._prior_variances[k] < 2 * self._cov_of_u[i, i]:
            notes.append("not determined by the data, but by the prior")
        return "; ".join(notes)

    @lazy
    def _prior_variances(self) -> Array:
        """Of u under the weak priors alone, by their curvature here; 0 where there is none."""
        if not self._target.weak:
            return np.zeros(len(self._u))
        curvature = self._target.weak.derivatives(self._u)[2]
        return np.asarray(np.linalg.pinv(curvature).diagonal().round(9))

    def _ridge_remarks(self) -> list[str]:
        found = self._uncertainty
        names, values = np.array(self.param_names)[self._free], self.params[self._free]
        if not found.on_ridge.any():
            return []
        text = (
            f"The likelihood has a ridge, along which {' and '.join(names[found.on_ridge])} change "
            "together and the fit stays as good, so their own values mean little."
        )
        ratios = [
            f"{names[i]}{'' if power == 1 else f'^{power:g}'} / {names[j]} = "
            f"{(value := values[i] ** power / values[j]):.4g} (std. error {value * error:.2g})"
            for i, power, j, error in found.ratios
        ]
        return [f"{text} Only the ratio is determined: {', '.join(ratios)}." if ratios else text]

    @never_trapping
    def _others_text(self) -> str:
        """Each other maximum, by the parameters in which it differs most."""
        best, *others = self._plausible
        lines = [f"Other maxima within {PLAUSIBLE} of the best, which predict averages in:"]
        for other, (params, log_lh) in zip(others[:_MOST_OTHERS], self.maxima[1:], strict=False):
            information = np.maximum(best.information.diagonal(), other.information.diagonal())
            distances = information * np.minimum(abs(other.u - best.u), 3) ** 2
            shown = np.sort(self._free[np.argsort(-distances)[:6]])
            values = ", ".join(f"{self.param_names[i]}={params[i]:.5g}" for i in shown)
            gap = f"{other.value - best.value:.2f} lower{' with the priors' * self._has_priors}"
            lines.append(table.paragraph(f"log likelihood {log_lh:.3f} ({gap}): {values}", "  "))
        if len(others) > _MOST_OTHERS:
            lines.append(f"  and {len(others) - _MOST_OTHERS} more, in maxima")
        return "\n".join(lines) if others else ""

    @property
    def _has_priors(self) -> bool:
        return bool(self._target.weak or self._target.constraints.priors)
