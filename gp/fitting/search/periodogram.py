"""Likely periods of unevenly spaced data."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.polynomial.legendre import legvander

from gp._util.arrays import Array, Rows

_OVERSAMPLING = 8  # frequencies per width of a peak
_MOST_FREQUENCIES = 2**19
_TREND_DEGREES = 2, 6, 6  # taken off y before each look for peaks
_FEWEST_CYCLES = 2

# Prior deviations, in those of the noise: of a pattern's harmonics, and of a trend's polynomials.
_HARMONICS = 0.5 ** np.arange(4)
_TRENDS = 1e3 * np.array([[0], [0.4]]) ** np.arange(8)  # only a constant, or a strong trend
_STEP, _MOST_CYCLES = 0.1, 60  # of the grid of patterns, in cycles over the data
_MOST_ROWS = 500


def pattern_periods(
    t: Array, y: Array, shortest: float, longest: float, known: Sequence[float] = ()
) -> list[float]:
    """The periods at which a repeating pattern of any shape explains y, likeliest first.

    Each is judged by the marginal likelihood of a linear model: its harmonics, a smooth trend, and
    the harmonics of the ``known`` periods. Fitted together, these do not leak into each other as
    they do in the periodogram of a residual, above all if the times come in clusters.
    """
    span = float(np.ptp(t))
    if span == 0 or len(t) < 4 or not y.any():
        return []
    grid = np.arange(1, _MOST_CYCLES, _STEP)
    grid = grid[(span / longest <= grid) & (grid <= span / shortest)]
    rows = np.random.default_rng(0).permutation(len(t))[:_MOST_ROWS]  # a stride would alias
    t, y = (t[rows] - t.min()) / span, y[rows] / abs(y).max()
    polynomials, waves = legvander(2 * t - 1, _TRENDS.shape[1] - 1), _harmonics(t, grid)
    others = _harmonics(t, span / np.array(known, float)).reshape(-1, len(t)).T
    bases = [np.hstack([polynomials * deviations, others]) for deviations in _TRENDS]
    log_lh = np.max(list(_log_likelihoods(y, waves, bases)), axis=0)
    return [span / (grid[0] + _STEP * _vertex(log_lh, k)) for k in _peaks(log_lh)]


def _log_likelihoods(y: Array, waves: Array, bases: list[Array]) -> Iterator[Array]:
    """For each basis, with each set of waves: at the best level of noise, and up to a constant.

    All the weights are normal, with the variance of the noise.
    """
    gram = waves @ waves.mT + np.eye(waves.shape[1])
    for basis in bases:
        # Without the waves, y has the precision I − UUᵀ.
        U, sizes, _ = np.linalg.svd(basis, full_matrices=False)
        U *= sizes / np.hypot(1, sizes)
        shared, explained = waves @ U, y @ U
        precision, projections = gram - shared @ shared.mT, waves @ y - shared @ explained
        weights = np.linalg.solve(precision, projections[..., None])[..., 0]
        misfit = y @ y - explained @ explained - (weights * projections).sum(axis=1)
        log_det = np.linalg.slogdet(precision)[1] + np.log1p(sizes**2).sum()
        yield -(len(y) * np.log(np.maximum(misfit, 1e-300)) + log_det) / 2


def _harmonics(t: Array, frequencies: Array) -> Array:
    """Their cosines and sines, each times its prior deviation, (frequencies, 2 · harmonics, n)."""
    first = np.exp(2j * np.pi * np.outer(frequencies, t))
    waves = np.stack(list(accumulate([first] * len(_HARMONICS), np.multiply)), axis=1)
    waves *= _HARMONICS[:, None]
    return np.concatenate([waves.real, waves.imag], axis=1)


def candidate_periods(
    t: Array, y: Array, shortest: float, longest: float, known: Sequence[float] = ()
) -> list[float]:
    """Peaks of the Lomb–Scargle periodogram, likeliest first, and then multiples and fractions.

    A pattern's strongest harmonic need not be its first, hence the multiples. Periods that are
    already ``known`` are taken out first.
    """
    span = float(np.ptp(t))
    if span == 0 or len(t) < 4:
        return []
    t = (t - t.min()) / span
    spectrum = Periodogram(t, span / shortest)
    found: list[float] = []
    aliases: list[float] = []
    removed = [harmonic * span / period for period in known for harmonic in (1, 2)]
    for degree in _TREND_DEGREES:
        # Removing a sinusoid takes its side lobes and aliases with it.
        trend = legvander(2 * t - 1, min(degree, max(2, len(t) // 5)))
        phases = 2 * np.pi * np.outer(t, _distinct([*removed, *found]))
        model = np.hstack([trend, np.sin(phases), np.cos(phases)])
        power = spectrum.power(y - model @ np.linalg.lstsq(model, y)[0])
        peaks = _peaks(power)
        peaks = peaks[peaks >= _OVERSAMPLING * span / longest]
        if not len(peaks):
            break
        if not found:  # gaps in the data give a peak aliases that can overtop it
            rivals = [k for k in peaks[1:3] if power[k] > power[peaks[0]] / 2]
            aliases = [_vertex(power, k) / _OVERSAMPLING for k in rivals]
        # Slow drifts dwarf real periods, so also take the peak that most stands out locally.
        prominent = peaks[np.argmax(power[peaks] / _background(power)[peaks])]
        found += [_vertex(power, k) / _OVERSAMPLING for k in (prominent, peaks[0])]
    # A peak that the data hardly repeat is a drift, and has no harmonics to speak of.
    cycles = [frequency for frequency in found if frequency > _FEWEST_CYCLES][:2]
    found += aliases + [frequency * ratio for ratio in (1 / 2, 1 / 3, 2) for frequency in cycles]
    return [span / frequency for frequency in _distinct(found) if frequency <= span / shortest]


class Periodogram:
    """The Lomb–Scargle power of data at times in [0, 1], by FFT.

    Times are rounded to a fine grid. That makes the cost linear in the data, where the direct sums
    of `scipy.signal.lombscargle` take time and memory for every point at every frequency.
    """

    def __init__(self, t: Array, highest: float) -> None:
        self.count = min(max(round(_OVERSAMPLING * highest), 2 * _OVERSAMPLING), _MOST_FREQUENCIES)
        self.size = 2 ** (8 * self.count - 1).bit_length()
        self.bins = np.round(t * (self.size / _OVERSAMPLING)).astype(int)
        self.window = self._transform(np.full(len(t), 1 / len(t)))[: 2 * self.count : 2]

    def _transform(self, values: Array) -> Any:
        return np.fft.rfft(np.bincount(self.bins, values, self.size))

    def power(self, y: Array) -> Array:
        """In proportion to the variance that a sinusoid explains, at each k / oversampling."""
        turned = self._transform(y)[: self.count] * np.exp(-0.5j * np.angle(self.window))
        imbalance = np.minimum(abs(self.window), 0.99)
        power = turned.real**2 / (1 + imbalance) + turned.imag**2 / (1 - imbalance)
        return np.asarray(power)


def _distinct(frequencies: list[float]) -> list[float]:
    kept: list[float] = []
    for frequency in frequencies:
        if all(abs(frequency - other) > 1 / _OVERSAMPLING for other in kept):
            kept.append(frequency)
    return kept


def _background(power: Array) -> Array:
    """A running median, over windows that widen with frequency."""
    edges = np.unique(np.geomspace(1, len(power), 16).astype(int) // (8 * _OVERSAMPLING))
    edges = np.append(edges * 8 * _OVERSAMPLING, len(power))
    windows = [(a, b) for a, b in pairwise(edges) if b > a]
    medians = [np.median(power[a:b]) + 1e-12 * power.max() for a, b in windows]
    return np.exp(np.interp(np.arange(len(power)), np.mean(windows, axis=1), np.log(medians)))


def _peaks(values: Array) -> Rows:
    """The positions of the local maxima, the highest first."""
    peaks = 1 + np.flatnonzero((values[1:-1] > values[:-2]) & (values[1:-1] >= values[2:]))
    return peaks[np.argsort(-values[peaks])]


def _vertex(values: Array, k: int) -> float:
    """The position of the top of a parabola through a peak and its neighbours."""
    before, peak, after = values[k - 1 : k + 2]
    return float(k + (before - after) / (2 * (before - 2 * peak + after)))
