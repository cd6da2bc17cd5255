import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, signal

from gp.fitting.search.periodogram import Periodogram, candidate_periods, pattern_periods

T = np.random.default_rng(0).uniform(0, 1, 200)
SEASONS = np.resize([0, 25, 60, 90], 200) + 10 * T


def test_the_power_is_lomb_and_scargles():
    y = np.sin(2 * np.pi * 13.3 * T) + np.random.default_rng(1).standard_normal(200)
    power = 2 / len(T) * Periodogram(T, 100).power(y)[4:400]
    expected = 2 * signal.lombscargle(T, y, 2 * np.pi * np.arange(4, 400) / 8)
    # Rounding the times to a grid shifts phases a little.
    assert_allclose(power, expected, rtol=0, atol=0.03 * expected.max())


def test_the_first_candidate_is_the_period_despite_a_trend_and_its_relatives_follow():
    t = 2460000 + 100 * T
    periods = np.array(candidate_periods(t, np.sin(2 * np.pi * t / 7.3) + 50 * T**2, 1, 1e3))
    assert_allclose(periods[0], 7.3, rtol=5e-3)
    for ratio in 2, 3, 0.5:
        assert_allclose(periods[abs(periods - 7.3 * ratio).argmin()], 7.3 * ratio, rtol=0.05)


@pytest.mark.parametrize("t", [T[:3], np.ones(9)])
def test_too_few_times_suggest_nothing(t):
    assert candidate_periods(t, np.arange(len(t)), 0.1, 10) == []
    assert pattern_periods(t, np.arange(len(t)), 0.1, 10) == []


def test_a_sharp_pattern_is_found_in_seasons_under_a_trend_thirty_times_its_size():
    y = np.exp(2 * np.cos(2 * np.pi * SEASONS / 8.3) - 2) + 30 * np.sin(SEASONS / 25)
    assert_allclose(pattern_periods(SEASONS, y, 1, 1e3)[0], 8.3, rtol=2e-3)


def test_a_weak_pattern_is_found_beside_a_known_one():
    y = 0.3 * np.sin(2 * np.pi * SEASONS / 6.1) + np.sin(2 * np.pi * SEASONS / 14.7)
    assert_allclose(pattern_periods(SEASONS, y, 1, 1e3, [14.7])[0], 6.1, rtol=2e-3)


@pytest.mark.parametrize("slope", [0, 100])
def test_patterns_are_the_peaks_of_a_dense_marginal_likelihood_in_order(slope):
    t, y = np.append(T[:28], [0, 1]), np.random.default_rng(2).standard_normal(30)
    y += slope * t
    trend = np.polynomial.legendre.legvander(2 * t - 1, 7) * 1e3 * 0.4 ** np.arange(8)

    def cost(period):
        phases = 2 * np.pi * (t[:, None] - t) / period
        pattern = sum(4 / 4**k * np.cos(k * phases) for k in range(1, 5))
        C = (trend @ trend.T if slope else 1e6) + pattern + np.eye(30)
        return 30 * np.log(y @ np.linalg.solve(C, y)) + np.linalg.slogdet(C)[1]

    found = pattern_periods(t, y, 0.05, 0.5)[:4]
    peaks = [optimize.minimize_scalar(cost, bounds=(0.99 * p, 1.01 * p)) for p in found]
    assert_allclose(found, [peak.x for peak in peaks], rtol=3e-3)
    assert peaks[0].fun < min(map(cost, 1 / np.arange(2, 20, 0.03))) + 0.01
    assert (np.diff([peak.fun for peak in peaks]) > -0.1).all()  # they are ranked on a grid
