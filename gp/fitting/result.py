"""What a fit found, and how sure that is."""

import math
import textwrap
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from gp._arrays import Array, read_only
from gp._cache import lazy
from gp._inputs import read_scalar
from gp._names import Slot
from gp._warn import warn
from gp.fitting.target import Point, Target

# A parameter whose logarithm has a larger standard error than this is not determined.
_UNDETERMINED = 5.0
_FLAT = 1e-6  # a curvature that rounding or an unfinished climb could account for


class FitWarning(UserWarning, RuntimeWarning):
    """A fit did not reach a maximum."""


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
        Whether a maximum was reached. If not, the fit has warned.
    status : str
        How the fit ended, in words.
    n_evaluations : int
        How many times the likelihood was computed, on subsamples too.
    history : ndarray of shape (steps, p)
        The parameters along the climb that won, ending at `params`.
    """

    def __init__(
        self,
        target: Target,
        u: Array,
        slots: Sequence[Slot],
        *,
        converged: bool,
        status: str,
        n_evaluations: int,
        history: Array,
        log_lh: float,
        limits: Array,
        redundant: Sequence[int] = (),
        in_days: Sequence[int] = (),
        remarks: Sequence[str] = (),
    ) -> None:
        self.params = read_only(target.params(u))
        self.param_names = [slot.name for slot in slots]
        self.log_lh = np.float64(log_lh)
        self.converged, self.status, self.n_evaluations = converged, status, n_evaluations
        self.history = read_only(history)
        self._target, self._u, self._free = target, u, target.constraints.free
        self._limits = limits  # for each free parameter: −1 on its lower limit, 1 on its upper
        self._redundant, self._in_days, self._remarks = list(redundant), in_days, remarks

    @lazy
    def _hessian(self) -> Array:
        return Point(self._target, self._u).hessian

    @lazy
    def _log_cov(self) -> Array:
        """The covariance of the log parameters; infinite variances stand alone in their rows."""
        cov = np.zeros((len(self.params),) * 2)
        inside = self._limits == 0
        lost = np.zeros(len(cov), dtype=bool)
        if inside.any():
            H = np.nan_to_num(self._hessian[np.ix_(inside, inside)], posinf=0, neginf=0)
            curvatures, axes = np.linalg.eigh(H)
            # A flat direction loses the parameters that take part in it, and leaves the rest alone.
            spread = axes / np.sqrt(np.maximum(curvatures, _FLAT))
            lost[self._free[inside]] = (spread**2).sum(axis=1) > _UNDETERMINED**2
            spread = spread[:, curvatures > _FLAT]
            cov[np.ix_(self._free[inside], self._free[inside])] = spread @ spread.T
        lost[[*self._free[~inside], *self._redundant]] = True
        cov[lost], cov[:, lost] = 0, 0
        cov[lost, lost] = np.inf
        return cov

    @property
    def cov(self) -> Array:
        """The covariance of `params`, ``(p, p)``: the inverse of the negative Hessian.

        A fixed parameter has zeros. One that is on a bound or not determined has an infinite
        variance and no covariances.

        Raises
        ------
        MemoryError
            If the exact Hessian does not fit in memory.
        """
        return np.asarray(self.params[:, None] * self._log_cov * self.params)

    @property
    def stderr(self) -> Array:
        """The standard errors of `params`, ``(p,)``: the square root of the diagonal of `cov`."""
        return np.asarray(self.params * np.sqrt(self._log_cov.diagonal()))

    def interval(self, level: float = 0.95) -> Array:
        r"""Intervals :math:`\theta \exp(\pm z\, \mathrm{stderr} / \theta)`, which stay positive.

        Parameters
        ----------
        level : float, default 0.95
            The probability between the ends.

        Returns
        -------
        ndarray of shape (p, 2)
        """
        if not read_scalar(level, "level") < 1:
            raise ValueError(f"level must be between 0 and 1, but is {level}")
        reach = NormalDist().inv_cdf((1 + level) / 2) * np.sqrt(self._log_cov.diagonal())
        return self.params[:, None] * np.exp(np.outer(reach, [-1, 1]))

    @property
    def bic(self) -> float:
        r""":math:`q \log n - 2 \log p(y)`, for `q` free parameters. Lower is better."""
        return float(len(self._free) * math.log(self._target.likelihood.n_rows) - 2 * self.log_lh)

    @property
    def log_evidence(self) -> float | None:
        r"""Laplace's approximation to the log of the likelihood integrated over the priors.

        .. math:: \log p(y \mid \theta) + \log p(\theta) + \tfrac q2 \log 2\pi - \tfrac12 \log|{-H}|

        None unless every free parameter has a prior and the maximum is a peak within the bounds.
        """
        target = self._target
        if len(target.constraints.priors) < len(self._free) or self._limits.any():
            return None
        curvatures = np.linalg.eigvalsh(self._hessian)
        if (curvatures <= _UNDETERMINED**-2).any():
            return None
        log_volume = self._u.sum() + np.log(2 * np.pi / curvatures).sum() / 2
        return float(self.log_lh + target.log_prior(self._u) + log_volume)

    def __repr__(self) -> str:
        values = ", ".join(
            f"{n}={v:.4g}" for n, v in zip(self.param_names, self.params, strict=True)
        )
        state = "converged" if self.converged else "not converged"
        return f"<FitResult: {values}; log_lh={self.log_lh:.3f}, {state}>"

    def __str__(self) -> str:
        remarks = [*self._remarks, self._target.likelihood.caveat]
        totals = f"log likelihood {self.log_lh:.3f}, BIC {self.bic:.3f}"
        rows = [
            [name, f"{value:.5g}"]
            for name, value in zip(self.param_names, self.params, strict=True)
        ]
        header = ["parameter", "value"]
        try:
            errors = self.stderr
        except (MemoryError, NotImplementedError) as error:
            errors = np.zeros(len(rows))
            remarks.append(f"No standard errors, for want of the exact Hessian: {error}")
        else:
            header += ["std. error", "95% interval"]
            for row, spread, (low, high) in zip(rows, errors, self.interval(), strict=True):
                known = 0 < spread < math.inf
                row += [f"{spread:.2g}", _span(low, high)] if known else [f"{spread or '-'}", "-"]
            if self.log_evidence is not None and len(self._free):
                totals += f", log evidence {self.log_evidence:.3f}"
        widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
        notes = ["", *(self._note(i, spread) for i, spread in enumerate(errors))]
        table = [
            "  ".join(
                [row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:]), note]
            ).rstrip()
            for row, note in zip([header, *rows], notes, strict=True)
        ]
        headline = f"The fit {self.status} ({self.n_evaluations} evaluations)."
        wrapped = [textwrap.fill(text, 88) for text in [headline, *remarks] if text]
        return "\n".join([wrapped[0], totals, "", *table, *(f"\n{text}" for text in wrapped[1:])])

    def _warn_unless_converged(self, subject: str = "The fit") -> None:
        if not self.converged:
            warn(f"{subject} {self.status}.", FitWarning)

    def _note(self, i: int, stderr: float) -> str:
        notes = ["days"] if i in self._in_days else []
        k = int(np.searchsorted(self._free, i))
        if i in self._redundant:
            notes.append("not determined: redundant with another amplitude, so left as it was")
        elif i not in self._free:
            notes.append("fixed")
        elif self._limits[k]:
            side = "lower" if self._limits[k] < 0 else "upper"
            bound = (self._target.low if self._limits[k] < 0 else self._target.high)[k]
            given = abs(bound - self._u[k]) < 1e-5
            notes.append(
                f"on its {side} bound"
                if given
                else f"not determined: ran to the {side} bound of the search"
            )
        elif stderr == math.inf:
            notes.append("not determined by the data")
        return "; ".join(notes)


def _span(low: float, high: float) -> str:
    """Both ends, with enough digits to tell them apart."""
    digits = 2 + max(1, math.ceil(-math.log10(max(1 - low / high, 1e-12))))
    return f"{low:.{digits}g} to {high:.{digits}g}"
