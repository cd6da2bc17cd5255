import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal

from gp.fitting.search.periodogram import (
    Periodogram,
    candidate_periods,
    likeliest_pairs,
    unresolved_periods,
)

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


def test_clusters_leave_periods_unresolved_from_their_span_to_half_a_cluster():
    assert_allclose(unresolved_periods(SEASONS)[[0, -1]], [100, 5], rtol=0.05)


@pytest.mark.parametrize("t", [T, T[:20], np.arange(50.0), np.array([0.0, 1.0])])
def test_times_without_clusters_leave_no_period_unresolved(t):
    assert not len(unresolved_periods(t))


def test_two_periods_are_found_together_where_an_alias_overtops_both():
    y = np.sin(2 * np.pi * SEASONS / 7.5) + np.sin(2 * np.pi * SEASONS / 14.7)
    grid = unresolved_periods(SEASONS)
    highest = grid[signal.lombscargle(SEASONS, y - y.mean(), 2 * np.pi / grid).argmax()]
    assert abs(highest / np.array([7.5, 14.7]) - 1).min() > 0.1
    assert_allclose(likeliest_pairs(SEASONS, y, grid, 1), [[14.7, 7.5]], rtol=0.04)
