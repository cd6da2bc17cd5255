"""Counts. Densities are measured from their peaks, so that counts in the millions keep digits."""

from typing import Any

import numpy as np
from scipy import special

from gp._util.arrays import Array
from gp.likelihoods.base import LogConcave
from gp.likelihoods.quadrature import about_peak, expected_step
from gp.parameters.declared import Parameter
from gp.parameters.roles import Role

_MOST_LOG_RATE = 300.0  # so that a rate's square is finite
_MOST_DRAWN = 1e18  # NumPy's limit
_CEILING = 10  # times the largest count
_BISECTIONS = 40


class Counts(LogConcave):
    """The function is the logarithm of the expected count λ, and the variance is λ + αλ²."""

    _trusted_variance = 4.0

    @property
    def _dispersion(self) -> float:
        """α."""
        return 0.0

    def _exceeds(self, y: Array, f: Array) -> Array:
        """The probability of more than y."""
        raise NotImplementedError

    def _check(self, y: Array) -> None:
        for row in np.flatnonzero((y < 0) | (y != np.floor(y)))[:1]:
            raise ValueError(
                f"y must hold counts, which are whole and not negative, but row {row} is "
                f"{float(y[row])!r}. For rates, give the counts, and log(exposure) as prior_mean"
            )

    def _rough(self, y: Array) -> Array:
        return np.asarray(np.log(y + 0.5))

    def _jet(self, x: Array, layout: Any, key: int, order: int) -> Any:
        return self._dispersion

    def _open_side(self, y: Array) -> Array:
        return np.where(y == 0, -1.0, 0.0)

    def _averaged(self, variance: Array) -> tuple[Any, Any]:
        return 1.0, variance / 2

    def _response(self, f: Array) -> Array:
        return np.asarray(np.exp(np.minimum(f, _MOST_LOG_RATE)))

    def _ceiling(self, y: Array | None) -> float:
        return np.inf if y is None or not len(y) else float(_CEILING * (y.max() + 1))

    def _response_moments(self, mean: Array, var: Array, ceiling: float) -> tuple[Array, Array]:
        """Where f is vague, a log-normal's moments come from rates far beyond any count.

        They then give way to the greater of two lower bounds: the moments at the trusted variance,
        and those of a rate that is held to a ceiling.
        """
        narrow = var if ceiling == np.inf else np.minimum(var, self._trusted_variance)
        with np.errstate(over="ignore"):
            first, second = np.exp(mean + narrow / 2), np.exp(2 * (mean + narrow))
        spread, vague = second * -np.expm1(-narrow), var > narrow
        for k, moment in [(1, first), (2, second)]:
            capped = _capped_exponential(k * mean[vague], k**2 * var[vague], k * np.log(ceiling))
            moment[vague] = np.maximum(moment[vague], capped)
        return first, np.where(vague & (second < np.inf), second - first**2, spread)

    def _scatter(self, mean: Array, variance: Array, squares: Any) -> Any:
        return mean + self._dispersion * (mean**2 + variance) if self._dispersion else mean

    def _cdf(self, y: Array, mean: Array, variance: Array, squares: Array) -> Array:
        def log_slope(y: Array, f: Array) -> Array:  # of `_exceeds` in f, up to a constant
            return self._log_density(y + 1, f)

        width = np.sqrt(1 / (y + 1) + min(self._dispersion, 2))
        return 1 - expected_step(self._exceeds, log_slope, y, np.log(y + 1), width, mean, variance)

    def _log_predictive(self, y: Array, mean: Array, variance: Array, squares: Array) -> Array:
        """By quadrature about the integrand's peak, which lies between those of its two factors."""
        variance = np.maximum(variance, 1e-16)
        own = np.where(y > 0, np.log(np.maximum(y, 1)), np.minimum(mean, -np.log(variance)) - 1)
        low, high = np.minimum(mean, own), np.maximum(mean, own)
        for _ in range(_BISECTIONS):
            peak = (low + high) / 2
            slope, curvature = self._derivatives(y, peak)
            rising = slope * variance > peak - mean
            low, high = np.where(rising, peak, low), np.where(rising, high, peak)
        f, log_steps = about_peak(peak, (curvature + 1 / variance) ** -0.5)
        prior = -((f - mean) ** 2 / variance + np.log(2 * np.pi * variance)) / 2
        found = special.logsumexp(self._log_density(y, f) + prior + log_steps, axis=0)
        # For a zero under a wide f, the integrand has a step in place of a peak.
        step = (y == 0) & (variance > 1) & (mean < 4 * np.sqrt(variance))
        found[step] = np.log(self._cdf(y[step], mean[step], variance[step], squares))
        return np.asarray(found + self._log_constant(y))

    def _draw(self, f: Array, squares: Any, rng: np.random.Generator) -> Array:
        rate, alpha = self._response(f), self._dispersion
        rate = rate * rng.gamma(1 / alpha, alpha, f.shape) if alpha else rate
        return np.where(rate < _MOST_DRAWN, rng.poisson(np.minimum(rate, _MOST_DRAWN)), rate)

    def _from_peak(self, y: Array, f: Array) -> tuple[Array, Array]:
        """y log(λ/y), and λ − y."""
        f = np.minimum(f, _MOST_LOG_RATE)
        gap = f - np.log(np.where(y > 0, y, 1))
        return y * gap, np.where(y > 0, y * np.expm1(gap), np.exp(f))

    def _log_constant(self, y: Array) -> Any:
        some = np.where(y > 0, y, 1)
        return np.where(y > 0, -np.log(2 * np.pi * some) / 2 - _stirling(some), 0)


class Poisson(Counts):
    r"""Counts of independent events, for `LatentGP`: the function is the log of their mean.

    .. math:: p(y \mid f) = \lambda^y e^{-\lambda} / y!, \qquad \lambda = e^f

    An exposure, such as a population or a length of time, enters through a fixed ``prior_mean``
    that returns its logarithm.

    Examples
    --------
    >>> import gp
    >>> model = gp.LatentGP(gp.RBFKernel(h=2, w=2), [0, 1, 2, 3], [0, 2, 9, 7], gp.Poisson())
    >>> found = model.predict([0, 3])
    >>> found.mean.round(1), found.lower, found.upper
    (array([0.8, 8.1]), array([0., 2.]), array([ 4., 17.]))
    """

    def _log_density(self, y: Array, f: Array) -> Array:
        gain, excess = self._from_peak(y, f)
        return gain - excess

    def _derivatives(self, y: Array, f: Array) -> tuple[Array, Array]:
        rate = self._response(f)
        return y - rate, rate

    def _skew(self, f: Array) -> Any:
        return 1.0

    def _exceeds(self, y: Array, f: Array) -> Array:
        return np.asarray(special.gammainc(y + 1, self._response(f)))


class NegativeBinomial(Counts):
    r"""Counts that vary more than `Poisson`'s, for `LatentGP`.

    .. math:: p(y \mid f) = \frac{\Gamma(y + r)}{y!\, \Gamma(r)}
              \frac{r^r \lambda^y}{(r + \lambda)^{r + y}}, \qquad \lambda = e^f

    The mean is :math:`\lambda` and the variance :math:`\lambda + \lambda^2 / r`.

    Parameters
    ----------
    r : float, default 1
        A parameter of the model. Large counts scatter by a share :math:`1 / \sqrt r` of their mean,
        and as `r` grows they become Poisson's.

    Examples
    --------
    >>> import gp
    >>> gp.LatentGP(gp.RBFKernel(), [0, 1, 2], [0, 12, 3], gp.NegativeBinomial()).param_names
    ['h', 'w', 'r']
    """

    r = Parameter(Role("noise", power=-1, most=1e3, owner="noise"))  # 1/r is a variance of log y

    def __init__(self, r: float = 1) -> None:
        self.r = r

    @property
    def _dispersion(self) -> float:
        return float(1 / self.r)

    def _log_density(self, y: Array, f: Array) -> Array:
        gain, excess = self._from_peak(y, f)
        ratio = self._log_ratio(y, f, excess)
        # y log(λ/y) − y · ratio, which would cancel where y is far above r.
        change = self.r / (self.r + self._response(f)) * excess / np.where(y > 0, y, np.inf)
        own = np.where(change > -0.5, y * np.log1p(np.maximum(change, -0.5)), gain - y * ratio)
        return np.asarray(own - self.r * ratio)

    def _log_ratio(self, y: Array, f: Array, excess: Array) -> Array:
        """log((r + λ) / (r + y))."""
        change, far = excess / (self.r + y), np.log((self.r + self._response(f)) / (self.r + y))
        return np.asarray(np.where(change > -0.5, np.log1p(np.maximum(change, -0.5)), far))

    def _log_constant(self, y: Array) -> Any:
        r = self.r
        return super()._log_constant(y) - np.log1p(y / r) / 2 + _stirling(y + r) - _stirling(r)

    def _derivatives(self, y: Array, f: Array) -> tuple[Array, Array]:
        rate = self._response(f)
        share = self.r / (self.r + rate)
        return (y - rate) * share, (y + self.r) / (self.r + rate) * rate * share

    def _skew(self, f: Array) -> Any:
        return np.tanh((np.log(self.r) - f) / 2)

    def _in_parameters(self, y: Array, f: Array) -> Array:
        r, rate = self.r, self._response(f)
        gap = (y - rate) / (r + rate)
        of_constant = y / (y + r) / (2 * r) + _stirling_slope(y + r) - _stirling_slope(r)
        of_density = of_constant - self._log_ratio(y, f, rate - y) - gap
        share = rate / (r + rate)
        return np.array([of_density, gap * share, share / r - gap / (y + r)])[:, None]

    def _exceeds(self, y: Array, f: Array) -> Array:
        odds = f - np.log(self.r)
        # Whichever of p and 1 − p is the smaller keeps its digits.
        a, b = np.where(odds < 0, y + 1, self.r), np.where(odds < 0, self.r, y + 1)
        tail = special.betainc(a, b, special.expit(-abs(odds)))
        return np.asarray(np.where(odds < 0, tail, 1 - tail))


def _capped_exponential(mean: Array, variance: Array, top: float) -> Array:
    """The mean of exp(min(f, top)), for a Gaussian f."""
    deviation = np.sqrt(variance)
    z = (top - mean) / deviation
    below = np.exp(mean + variance / 2 + special.log_ndtr(z - deviation))
    return np.asarray(below + np.exp(top) * special.ndtr(-z))


_SERIES_FROM = 30.0  # where three terms reach rounding


def _stirling(x: Any) -> Any:
    """What Stirling's formula leaves of log Γ(x)."""
    low, k = np.minimum(x, _SERIES_FROM), 1 / np.maximum(x, _SERIES_FROM)
    direct = special.gammaln(low) - (low - 0.5) * np.log(low) + low - np.log(2 * np.pi) / 2
    return np.where(x < _SERIES_FROM, direct, k * (1 / 12 - k * k * (1 / 360 - k * k / 1260)))


def _stirling_slope(x: Any) -> Any:
    low, k = np.minimum(x, _SERIES_FROM), np.maximum(x, _SERIES_FROM) ** -2.0
    direct = special.digamma(low) - np.log(low) + 1 / (2 * low)
    return np.where(x < _SERIES_FROM, direct, -k * (1 / 12 - k * (1 / 120 - k / 252)))
