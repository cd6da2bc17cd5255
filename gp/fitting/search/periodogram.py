"""Likely periods of unevenly spaced data."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from gp._util.arrays import Array

_OVERSAMPLING = 8  # frequencies per width of a peak
_MOST_FREQUENCIES = 2**19
_TREND_DEGREES = 2, 6, 6  # taken off y before each look for peaks
_FEWEST_CYCLES = 2

# These three are not round, so that times on a grid decide the same way in any units.
_BREAK = 9.87  # median gaps: a longer gap parts two clusters
_EMPTY = 0.414  # the share of the span that lies between clusters, at least
_STRIDE = 1 / np.pi  # in cycles over the data
_MOST_CYCLES = 30
_MOST_PAIRED_ROWS = 1000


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
        trend = np.polynomial.legendre.legvander(2 * t - 1, min(degree, max(2, len(t) // 5)))
        phases = 2 * np.pi * np.outer(t, _distinct([*removed, *found]))
        model = np.hstack([trend, np.sin(phases), np.cos(phases)])
        power = spectrum.power(y - model @ np.linalg.lstsq(model, y)[0])
        peaks = 1 + np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]))
        peaks = peaks[peaks >= _OVERSAMPLING * span / longest]
        if not len(peaks):
            break
        # Slow drifts dwarf real periods, so also take the peak that most stands out locally.
        prominence = power[peaks] / _background(power)[peaks]
        frequencies = [
            _peak_frequency(power, k) for k in peaks[[prominence.argmax(), power[peaks].argmax()]]
        ]
        # Gaps in the data give a peak aliases that can overtop it.
        runners_up = peaks[np.argsort(-power[peaks])[1:3]] if not found else peaks[:0]
        aliases += [
            _peak_frequency(power, k) for k in runners_up if power[k] > power[peaks].max() / 2
        ]
        found += frequencies
    # A peak that the data hardly repeat is a drift, and has no harmonics to speak of.
    cycles = [frequency for frequency in found if frequency > _FEWEST_CYCLES]
    found += aliases + [
        frequency * ratio for ratio in (1 / 2, 1 / 3, 2) for frequency in cycles[:2]
    ]
    return [span / frequency for frequency in _distinct(found) if frequency <= span / shortest]


def unresolved_periods(t: Array) -> Array:
    """If the times come in clusters, a grid of periods from their span down to half a cluster.

    No cluster repeats these often enough for the periodogram to tell them from aliases and trends.
    """
    gaps = np.diff(np.unique(t))
    breaks, span = gaps[gaps > _BREAK * np.median(gaps)], gaps.sum()
    if breaks.sum() < _EMPTY * span:
        return np.empty(0)
    cluster = (span - breaks.sum()) / (len(breaks) + 1)
    return np.asarray(span / np.arange(1, min(2 * span / cluster, _MOST_CYCLES), _STRIDE))


def likeliest_pairs(t: Array, y: Array, periods: Array, count: int) -> list[Array]:
    """The pairs from a grid of periods whose sinusoids together explain most of y.

    The aliases of two periods can add up to peaks that overtop both.
    """
    rows = slice(None, None, 1 + len(t) // _MOST_PAIRED_ROWS)
    phases = 2 * np.pi * np.outer(t[rows] - t.min(), 1 / periods)
    waves = np.hstack([np.sin(phases), np.cos(phases)])
    waves -= waves.mean(axis=0)
    # The ridge keeps nearly equal waves from cancelling each other at vast amplitudes.
    gram = waves.T @ waves + 1e-3 * len(waves) * np.eye(2 * len(periods))
    pairs = np.column_stack(np.triu_indices(len(periods), 1))
    columns = np.hstack([pairs, pairs + len(periods)])[:, :, None]
    projections = (y[rows] @ waves)[columns]
    weights = np.linalg.solve(gram[columns, columns.transpose(0, 2, 1)], projections)
    ranked = pairs[np.argsort(-(weights * projections).sum(axis=(1, 2)))]
    found: list[Array] = []
    while len(ranked) and len(found) < count:
        found.append(periods[ranked[0]])
        ranked = ranked[abs(ranked - ranked[0]).max(axis=1) > 1]  # neighbours share its peak
    return found


def _distinct(frequencies: list[float]) -> list[float]:
    kept: list[float] = []
    for frequency in frequencies:
        if all(abs(frequency - other) > 1 / _OVERSAMPLING for other in kept):
            kept.append(frequency)
    return kept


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


def _background(power: Array) -> Array:
    """A running median, over windows that widen with frequency."""
    edges = np.unique(np.geomspace(1, len(power), 16).astype(int) // (8 * _OVERSAMPLING))
    edges = np.append(edges * 8 * _OVERSAMPLING, len(power))
    windows = [(a, b) for a, b in pairwise(edges) if b > a]
    medians = [np.median(power[a:b]) + 1e-12 * power.max() for a, b in windows]
    return np.exp(np.interp(np.arange(len(power)), np.mean(windows, axis=1), np.log(medians)))


def _peak_frequency(power: Array, k: int) -> float:
    """The frequency at the top of a parabola through a peak and its neighbours."""
    before, peak, after = power[k - 1 : k + 2]
    return float(k + (before - after) / (2 * (before - 2 * peak + after))) / _OVERSAMPLING
