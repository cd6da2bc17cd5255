"""The evidence along α/β, with the best overall scale found in closed form."""

import math
from typing import NamedTuple

import numpy as np

from gp._util.arrays import Array
from gp.evidence.likelihood import Spectrum

_STEP = 0.25  # in log α/β, where every term of the evidence turns over a width of about 4
_FAR = 1e12  # this far beyond the eigenvalues, the evidence is at its limit
_ROUNDING = 1e-26  # a residual with this share of tᵀt is an exact fit


class Peak(NamedTuple):
    params: Array
    log_lh: float
    infinite: tuple[bool, bool]  # whether α, and β, stand in for infinity


class Ridge:
    """For each ρ = log α/β, the best (α, β) within the bounds. A fixed value is both its bounds."""

    def __init__(self, spectrum: Spectrum, low: Array, high: Array) -> None:
        self.low, self.high, self.n = low, high, spectrum.n_rows
        e, squares, counts = spectrum.eigenvalues, spectrum.squares.copy(), spectrum.counts
        # An exact fit would have β = ∞, so it gets a residual the size of rounding errors.
        self.silent = not squares.any()  # t is all zeros
        if self.silent:
            squares = _ROUNDING * counts
        self._exact = e[-1] == 0 and squares[-1] <= _ROUNDING * squares.sum()
        if self._exact:
            squares[-1] = _ROUNDING * squares.sum()
        self.spectrum = Spectrum(e, squares, counts)
        self._reached = e[e > 0] if e[0] else np.ones(1)
        with np.errstate(divide="ignore"):
            self._allowed = np.log(low[0] / high[1]), np.log(high[0] / low[1])
        self._bounded = bool(low.any() or high.min() < math.inf)
        self.ends = self._ends()
        self.n_evaluations = 0

    def _ends(self) -> tuple[float, float]:
        """A range of ρ that holds every maximum, from the re-estimation equations."""
        squares, e, (alpha, beta) = self.spectrum.squares, self._reached, self.low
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
        """α; β; the shares of noise in each group's variance; and the slope along the ridge."""
        self.n_evaluations += len(rho)
        e, squares, counts = self.spectrum.eigenvalues, self.spectrum.squares, self.spectrum.counts
        ratio = np.exp(rho)
        signal = e / ratio[:, None]
        noise = 1 / (1 + signal)
        signal *= noise
        misfits = noise * squares
        beta = best = self.n / misfits.sum(axis=1)
        alpha = beta * ratio
        # ρ moves α, or else −β. If both are free they agree, and the smaller sum has more digits.
        by_beta = signal.sum(axis=1) > self.n / 2
        if self._bounded:
            wanted = best.clip(self.low[1], self.high[1]) * ratio
            alpha = wanted.clip(self.low[0], self.high[0])
            beta = np.where(alpha == wanted, best, alpha / ratio).clip(self.low[1], self.high[1])
            by_beta = (alpha != wanted) | ((beta == best) & by_beta)
        shares = np.where(by_beta[:, None], -noise, signal)
        pull = (shares * counts).sum(axis=1)
        slope = pull - beta * (shares * misfits).sum(axis=1)
        return alpha, beta, noise, slope * (abs(slope) > 1e-14 * abs(pull))

    def points(self, rho: Array) -> tuple[Array, Array]:
        """(α, β) at each ρ, (2, k), and the log evidence."""
        alpha, beta, noise, _ = self._at(rho)
        precisions = noise * beta[:, None]
        terms = self.spectrum.counts * np.log(precisions / (2 * math.pi))
        return np.array([alpha, beta]), (terms - precisions * self.spectrum.squares).sum(axis=1) / 2

    def peaks(self, start: float | None = None) -> list[Peak]:
        """Every local maximum, or only the one that lies uphill from ρ = `start`."""
        rho = self.grid()
        slopes = self._at(rho)[3]
        rho, rising = rho[slopes != 0], slopes[slopes != 0] > 0
        if not len(rho):  # the data cannot tell signal from noise
            return self._peaks(np.clip([math.log(self._reached.mean())], *self.ends))
        edges = np.concatenate([[True], rising, [False]])
        tops = np.flatnonzero(edges[:-1] & ~edges[1:])
        if start is not None:
            valleys = np.flatnonzero(~edges[:-1] & edges[1:])
            tops = tops[[np.searchsorted([self._turn(rho, k) for k in valleys.tolist()], start)]]
        return self._peaks(np.array([self._turn(rho, k) for k in tops.tolist()]))

    def _turn(self, rho: Array, k: int) -> float:
        """Where the slope changes sign just before rho[k], or else the end of the range."""
        from scipy.optimize import brentq  # importing it would slow `import gp`

        if 0 < k < len(rho):
            return float(brentq(self._slope, rho[k - 1], rho[k], xtol=1e-11))
        return self.ends[bool(k)]

    def _slope(self, rho: float) -> float:
        return float(self._at(np.array([rho]))[3][0])

    def _peaks(self, rho: Array) -> list[Peak]:
        params, values = self.points(rho)
        return [
            Peak(each, float(value), self.infinite(each))
            for each, value in zip(params.T, values, strict=True)
        ]

    def infinite(self, params: Array) -> tuple[bool, bool]:
        """Whether α, and β, have stopped only because the search has to end somewhere."""
        (alpha, beta), e = params, self.spectrum.eigenvalues
        no_weights = e[0] > 0 and alpha / beta > _FAR * e.sum() / 2
        if self._exact:
            no_noise = beta * self.spectrum.squares[-1] > self.spectrum.counts[-1] / 2
        else:
            no_noise = alpha / beta < 2 * e[-1] / _FAR
        free = params < self.high * (1 - 1e-9)
        return bool(no_weights and free[0]), bool((no_noise or self.silent) and free[1])


def highest(peaks: list[Peak]) -> Peak:
    """The best, where a finite one wins a tie."""
    return max(peaks, key=lambda peak: peak.log_lh - 1e-9 * any(peak.infinite))
