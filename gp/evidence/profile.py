"""The profile of the evidence: its maximum over the overall scale, for each ratio α/β."""

import math
from typing import NamedTuple

import numpy as np

from gp._util.arrays import Array
from gp.evidence.likelihood import Spectrum

_STEP = 0.25  # in log α/β; each term of the evidence changes over a range of about 4
_FAR = 1e12  # with α/β this factor beyond the eigenvalues, the evidence is at its limit
ROUNDING = 1e-26  # a residual with this share of tᵀt is an exact fit
_FLAT = 1e-14  # a slope this small beside its terms is a rounding error

_LIMITS = (
    "alpha runs to infinity, where all the weights are zero and t is taken for noise",
    "beta runs to infinity, where the basis passes through every point",
)


class ProfileMaximum(NamedTuple):
    params: Array
    log_lh: float
    infinite: tuple[bool, bool]  # whether α, and β, stand in for infinity

    def __str__(self) -> str:
        alpha, beta = np.where(self.infinite, np.inf, self.params)
        return f"{self.log_lh:.5f}, at alpha = {alpha:.5g} and beta = {beta:.5g}"


class EvidenceProfile:
    """For each ρ = log α/β, the best (α, β) within the bounds. A fixed value is both its bounds."""

    def __init__(self, spectrum: Spectrum, low: Array, high: Array) -> None:
        self.low, self.high, self.n = low, high, spectrum.n_rows
        e, squares, counts = spectrum.eigenvalues, spectrum.squares.copy(), spectrum.counts
        # An exact fit would have β = ∞, so it is given a residual the size of rounding errors.
        self.t_is_zero = not squares.any()
        if self.t_is_zero:
            squares = ROUNDING * counts
        self._exact_fit = e[-1] == 0 and squares[-1] <= ROUNDING * squares.sum()
        if self._exact_fit:
            squares[-1] = ROUNDING * squares.sum()
        self.spectrum = Spectrum(e, squares, counts)
        self._positive = e[e > 0] if e[0] else np.ones(1)  # eigenvalues, or a stand-in
        with np.errstate(divide="ignore"):
            self._allowed = np.log(low[0] / high[1]), np.log(high[0] / low[1])
        self._bounded = bool(low.any() or high.min() < math.inf)
        self.ends = self._ends()
        self.n_evaluations = 0

    def _ends(self) -> tuple[float, float]:
        """A range of ρ that holds every maximum, from the re-estimation equations."""
        squares, e, (alpha, beta) = self.spectrum.squares, self._positive, self.low
        most = max(_FAR * e.sum(), 10 * alpha * squares.sum())
        length = (squares[: len(e)] / e).sum()  # of the least-squares weights, squared
        least = e[-1] / _FAR
        if self.spectrum.eigenvalues[-1] == 0:
            noise = squares[-1] / self.n
            least = min(e[-1], noise / max(length, noise / e[-1]), noise * self.high[0]) / 10
        if beta * length > 0:
            least = min(least, 0.1 / (beta * length))
        lowest, highest = self._allowed
        first, last = (min(max(math.log(end), lowest), highest) for end in (least, most))
        return first, last

    def grid(self) -> Array:
        first, last = self.ends
        return np.linspace(first, last, 1 + math.ceil((last - first) / _STEP))

    def _at(self, rho: Array) -> tuple[Array, Array, Array, Array]:
        """α; β; the shares of noise in each group's variance; and the profile's slope."""
        self.n_evaluations += len(rho)
        e, squares, counts = self.spectrum.eigenvalues, self.spectrum.squares, self.spectrum.counts
        ratio = np.exp(rho)
        signal = e / ratio[:, None]
        noise = 1 / (1 + signal)
        signal *= noise
        misfits = noise * squares
        beta = best = self.n / misfits.sum(axis=1)
        alpha = beta * ratio
        # The slope is the derivative in log α or, if α is on a bound, minus that in log β. If both
        # are free the two are equal, and the one with the smaller terms loses fewer digits.
        by_beta = signal.sum(axis=1) > self.n / 2
        if self._bounded:
            wanted = best.clip(self.low[1], self.high[1]) * ratio
            alpha = wanted.clip(self.low[0], self.high[0])
            beta = np.where(alpha == wanted, best, alpha / ratio).clip(self.low[1], self.high[1])
            by_beta = (alpha != wanted) | ((beta == best) & by_beta)
        shares = np.where(by_beta[:, None], -noise, signal)
        from_log_det = (shares * counts).sum(axis=1)
        slope = from_log_det - beta * (shares * misfits).sum(axis=1)
        return alpha, beta, noise, slope * (abs(slope) > _FLAT * abs(from_log_det))

    def points(self, rho: Array) -> tuple[Array, Array]:
        """(α, β) at each ρ, (2, k), and the log evidence."""
        alpha, beta, noise, _ = self._at(rho)
        precisions = noise * beta[:, None]
        terms = self.spectrum.counts * np.log(precisions / (2 * math.pi))
        return np.array([alpha, beta]), (terms - precisions * self.spectrum.squares).sum(axis=1) / 2

    def maxima(self, start: float | None = None) -> list[ProfileMaximum]:
        """Every local maximum, or only the one that lies uphill from ρ = `start`."""
        rho = self.grid()
        slopes = self._at(rho)[3]
        rho, rising = rho[slopes != 0], slopes[slopes != 0] > 0
        if not len(rho):  # the data cannot tell signal from noise
            return self._maxima_at(np.clip([math.log(self._positive.mean())], *self.ends))
        edges = np.concatenate([[True], rising, [False]])
        highs = np.flatnonzero(edges[:-1] & ~edges[1:])
        if start is not None:
            lows = np.flatnonzero(~edges[:-1] & edges[1:])
            minima = [self._stationary_point(rho, k) for k in lows.tolist()]
            highs = highs[[np.searchsorted(minima, start)]]
        return self._maxima_at(np.array([self._stationary_point(rho, k) for k in highs.tolist()]))

    def _stationary_point(self, rho: Array, k: int) -> float:
        """Where the slope changes sign just before rho[k], or else the end of the range."""
        from scipy.optimize import brentq  # importing it would slow `import gp`

        if 0 < k < len(rho):
            return float(brentq(self._slope, rho[k - 1], rho[k], xtol=1e-11))
        return self.ends[bool(k)]

    def _slope(self, rho: float) -> float:
        return float(self._at(np.array([rho]))[3][0])

    def _maxima_at(self, rho: Array) -> list[ProfileMaximum]:
        params, values = self.points(rho)
        return [
            ProfileMaximum(each, float(value), self.infinite(each))
            for each, value in zip(params.T, values, strict=True)
        ]

    def infinite(self, params: Array) -> tuple[bool, bool]:
        """Whether α, and β, stand for infinity: the evidence still rises where the scan ends."""
        (alpha, beta), e = params, self.spectrum.eigenvalues
        no_weights = e[0] > 0 and alpha / beta > _FAR * e.sum() / 2
        if self._exact_fit:
            no_noise = beta * self.spectrum.squares[-1] > self.spectrum.counts[-1] / 2
        else:
            no_noise = alpha / beta < 2 * e[-1] / _FAR
        free = params < self.high * (1 - 1e-9)
        return bool(no_weights and free[0]), bool((no_noise or self.t_is_zero) and free[1])


def highest(maxima: list[ProfileMaximum]) -> ProfileMaximum:
    """The best, where a finite one wins a tie."""
    return max(maxima, key=lambda each: each.log_lh - 1e-9 * any(each.infinite))


def best_of(maxima: list[ProfileMaximum]) -> tuple[ProfileMaximum, str]:
    """The highest, and how a fit that ends there has ended."""
    best = highest(maxima)
    status = status_of(best.infinite)
    if any(best.infinite) and (finite := [p for p in maxima if not any(p.infinite)]):
        status += f"; the best finite maximum is {highest(finite)}"
    return best, status


def status_of(infinite: tuple[bool, bool]) -> str:
    reasons = [reason for reason, applies in zip(_LIMITS, infinite, strict=True) if applies]
    return (
        f"found that the evidence rises as {', and as '.join(reasons)}" if reasons else "converged"
    )
