"""Choosing one α for all the weights, along the evidence's profile in the ratio α/β."""

import math
from typing import Any

import numpy as np

from gp._util.arrays import Array
from gp.evidence.likelihood import Evidence, Spectrum
from gp.evidence.search import ROUNDING, Found, status_of

_STEP = 0.25  # in log α/β; each term of the evidence changes over a range of about 4
_FAR = 1e12  # with α/β this factor beyond the eigenvalues, the evidence is at its limit
_FLAT = 1e-14  # a slope this small beside its terms is a rounding error
_DISTINCT = 1e-3  # maxima that differ by less in log evidence count as one
_ONE_ROW = 0.999  # degrees of freedom left to the noise, less a margin for rounding


class EvidenceProfile:
    """For each ρ = log α/β, the best (α, β) within the bounds. A fixed value is both its bounds.

    With ``needs_rows``, it says whether the rows are too few for the evidence to judge β.
    """

    def __init__(
        self, spectrum: Spectrum, low: Array, high: Array, needs_rows: bool = False
    ) -> None:
        self._spectrum, self._low, self._high = spectrum, low.tolist(), high.tolist()
        self._n, self._needs_rows, self._n_evaluations = spectrum.n_rows, needs_rows, 0
        e, squares, counts = spectrum.eigenvalues, spectrum.squares.copy(), spectrum.counts
        # An exact fit would have β = ∞, so it is given a residual the size of rounding errors.
        self._t_is_zero = not squares.any()
        if self._t_is_zero:
            squares = ROUNDING * counts
        self._exact_fit = e[-1] == 0 and squares[-1] <= ROUNDING * squares.sum()
        if self._exact_fit:
            squares[-1] = ROUNDING * squares.sum()
        self._e, self._squares, self._counts = e, squares, counts
        self._positive = e[e > 0] if e[0] else np.ones(1)  # eigenvalues, or a stand-in
        self._bounded = any(self._low) or min(self._high) < math.inf
        self._ends = self._range()

    def maximise(self, start: Array | None = None) -> Found:
        """The highest maximum, or the one that lies uphill from a start."""
        maxima = self._maxima(None if start is None else math.log(start[0]) - math.log(start[1]))
        best, infinite = maxima[0], self._infinite(maxima[0])
        status = status_of(infinite)
        if any(infinite) and (finite := [each for each in maxima if not any(self._infinite(each))]):
            status += f"; the best finite maximum is {self._describe(finite[0])}"
        few_rows = self._needs_rows and self._n - best.gamma < _ONE_ROW
        others = [each for each in maxima if each.log_lh < best.log_lh - _DISTINCT]
        return Found(best, [], status, self._n_evaluations, infinite, few_rows, others)

    def re_estimate(self, start: Array, max_iter: int, tol: float) -> Found:
        now, history, converged = start, list[Array](), False
        while not converged and len(history) < max_iter:
            history.append(now)
            now = self._step(*now)
            converged = bool((abs(now - history[-1]) <= tol * now).all())
        end, best = self._spectrum.at(now), self._maxima()[0]
        infinite = self._infinite(end) if converged else (False, False)
        unsettled = f"stopped at max_iter={max_iter}, before alpha and beta had both settled"
        status = status_of(infinite) if converged else unsettled
        higher = best.log_lh > end.log_lh + _DISTINCT
        remarks = [f"fit() finds a higher maximum, {self._describe(best)}."] if higher else []
        return Found(end, history, status, len(history), infinite, remarks=remarks)

    def _step(self, alpha: float, beta: float) -> Array:
        """PRML 3.92 and 3.95, kept within the bounds and short of infinity."""
        e, ratio = self._e, alpha / beta
        signal, noise = e / (e + ratio), ratio / (e + ratio)
        with np.errstate(all="ignore"):
            weights = 0 if self._t_is_zero else (signal / (e + ratio)) @ self._squares  # mNᵀmN
            alpha = signal.sum() / weights if e[0] else alpha
            # N − γ is summed as it stands, since γ can be within rounding of N.
            beta = float(noise @ self._counts / (noise**2 @ self._squares))
        (least, most), low, high = np.exp(self._ends), self._low, self._high
        alpha, beta = max(alpha, low[0]), min(max(beta, low[1]), high[1])
        alpha = max(min(alpha, most * beta, high[0]), low[0])
        if e[-1]:  # with an eigenvalue of 0, the residual keeps β finite
            beta = max(min(beta, alpha / least), low[1])
        return np.array([alpha, beta])

    def _range(self) -> tuple[float, float]:
        """Of ρ, that holds every maximum, from the re-estimation equations."""
        squares, e, (alpha, beta) = self._squares, self._positive, self._low
        most = max(_FAR * e.sum(), 10 * alpha * squares.sum())
        length = (squares[: len(e)] / e).sum()  # of the least-squares weights, squared
        least = e[-1] / _FAR
        if self._e[-1] == 0:
            noise = squares[-1] / self._n
            least = min(e[-1], noise / max(length, noise / e[-1]), noise * self._high[0]) / 10
        if beta * length > 0:
            least = min(least, 0.1 / (beta * length))
        lowest, highest = alpha / self._high[1], self._high[0] / beta if beta else math.inf
        first, last = (math.log(min(max(end, lowest), highest)) for end in (least, most))
        return first, last

    def _at(self, rho: Any) -> tuple[Any, Any, Any]:
        """α, β and the profile's slope, at one ρ or at an array of them."""
        ratio = np.exp(rho)
        self._n_evaluations += ratio.size
        signal = self._e / ratio[..., None]
        noise = 1 / (1 + signal)  # its share in each group's variance
        signal *= noise
        beta = best = self._n / np.vecdot(noise, self._squares)
        alpha, shares = beta * ratio, signal
        if self._bounded:
            wanted = best.clip(self._low[1], self._high[1]) * ratio
            alpha = wanted.clip(self._low[0], self._high[0])
            beta = np.where(alpha == wanted, best, alpha / ratio).clip(self._low[1], self._high[1])
            # The slope is the derivative in log α or, if α is on a bound, minus that in log β.
            shares = np.where((alpha == wanted)[..., None], signal, -noise)
        from_log_det = np.vecdot(shares, self._counts)
        slope = from_log_det - beta * np.vecdot(shares * noise, self._squares)
        return alpha, beta, slope * (abs(slope) > _FLAT * abs(from_log_det))

    def _maxima(self, start: float | None = None) -> list[Evidence]:
        """Every local maximum, the highest first, or only the one uphill from ρ = `start`."""
        first, last = self._ends
        rho = np.append(np.arange(first, last, _STEP), last)
        slopes = self._at(rho)[2]
        rho, rising = rho[slopes != 0], slopes[slopes != 0] > 0
        if not len(rho):  # the data cannot tell signal from noise
            return [self._evidence(np.clip(math.log(self._positive.mean()), first, last))]
        edges = np.concatenate([[True], rising, [False]])
        highs = np.flatnonzero(edges[:-1] > edges[1:])
        if start is not None:
            minima = [self._stationary(rho, k) for k in np.flatnonzero(edges[:-1] < edges[1:])]
            highs = highs[[np.searchsorted(minima, start)]]
        maxima = [self._evidence(self._stationary(rho, k)) for k in highs]
        return sorted(maxima, key=lambda each: -each.log_lh)

    def _stationary(self, rho: Array, k: np.intp) -> float:
        """Where the slope changes sign just before rho[k], or else the end of the range."""
        from scipy.optimize import brentq  # importing it would slow `import gp`

        if 0 < k < len(rho):
            return float(brentq(lambda at: self._at(at)[2], rho[k - 1], rho[k], xtol=1e-11))
        return self._ends[bool(k)]

    def _evidence(self, rho: float) -> Evidence:
        return self._spectrum.at(np.array(self._at(rho)[:2]))

    def _infinite(self, at: Evidence) -> tuple[bool, bool]:
        """Whether α, and β, stand for infinity: the evidence still rises where the scan ends."""
        (alpha, beta), e = at.params.tolist(), self._e
        no_weights = e[0] > 0 and alpha / beta > _FAR * e.sum() / 2
        if self._exact_fit:
            no_noise = beta * self._squares[-1] > self._counts[-1] / 2
        else:
            no_noise = alpha / beta < 2 * e[-1] / _FAR
        most_alpha, most_beta = (high * (1 - 1e-9) for high in self._high)
        no_noise |= self._t_is_zero
        return bool(no_weights and alpha < most_alpha), bool(no_noise and beta < most_beta)

    def _describe(self, maximum: Evidence) -> str:
        alpha, beta = np.where(self._infinite(maximum), np.inf, maximum.params)
        return f"{maximum.log_lh:.5f}, at alpha = {alpha:.5g} and beta = {beta:.5g}"
