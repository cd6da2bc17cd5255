"""Periodic parts keep the roles that they were started in."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gp import GP, CosineKernel, ExpSineSquaredKernel

RNG = np.random.default_rng(0)
T, NOISE = np.sort(RNG.uniform(0, 100, 90)), 0.1 * RNG.standard_normal(90)


def waves(*periods):
    return sum(np.sin(2 * np.pi * T / period + k) for k, period in enumerate(periods)) + NOISE


def fitted(starts, y, fixed=()):
    K = CosineKernel(period=starts[0], name="a") + CosineKernel(period=starts[1], name="b")
    return GP(K, T, y).fit(fixed)


def notes(result):
    return result.to_frame().note[["a.period", "b.period"]].tolist()


@pytest.mark.slow
@pytest.mark.parametrize("fixed", [(), "b.period"])
def test_a_weak_season_is_not_given_up_for_a_harmonic_of_the_week(fixed):
    y = waves(7, 3.5) + 0.3 * np.sin(2 * np.pi * T / 41)
    assert_allclose(np.sort(fitted((1, 1), y).params[[1, 3]]), [3.5, 7], rtol=0.01)
    result = fitted((40, 7), y, fixed)
    assert result.params[1] > 17 and np.isclose(result.params[3], [3.5, 7], rtol=0.01).any()


@pytest.mark.parametrize("starts", [(2, 3), (3, 2), (6, 50), (50, 6)])
def test_rough_guesses_only_say_which_part_is_the_longer(starts):
    expected = [4.3, 11] if starts[0] < starts[1] else [11, 4.3]
    result = fitted(starts, waves(4.3, 11))
    assert_allclose(result.params[[1, 3]], expected, rtol=0.01)
    assert all("left the peak" in note for note in notes(result))


def test_a_daily_cycle_in_days_is_not_given_up_for_a_harmonic_of_the_week():
    result = fitted((1, 7), waves(7, 3.5) + 0.6 * np.sin(2 * np.pi * T))
    assert_allclose(result.params[[1, 3]], [1, 7], rtol=0.02)


def test_a_period_of_1_that_the_data_could_not_show_is_free_to_go_anywhere():
    t = np.arange(90.0)
    y = np.sin(2 * np.pi * t / 7) + np.sin(2 * np.pi * t / 23) + NOISE
    result = GP(CosineKernel(name="a") + CosineKernel(period=7, name="b"), t, y).fit()
    assert_allclose(result.params[[1, 3]], [23, 7], rtol=0.02)
    assert notes(result) == ["", ""]


def test_a_default_is_not_said_to_have_left_its_peak():
    assert notes(fitted((1, 1), waves(4.3, 11))) == ["", ""]
    assert "left the peak" not in str(GP(CosineKernel(), T, waves(4.3)).fit())
    dates = np.datetime64("2020-01-01") + (T * 86400).astype("timedelta64[s]")
    assert "left the peak" in str(GP(CosineKernel(), dates, waves(4.3)).fit())


@pytest.mark.parametrize(("start", "left"), [(66, True), (58, False)])
def test_a_long_period_has_left_its_peak_once_it_is_over_a_tenth_away(start, left):
    result = GP(CosineKernel(period=start), T, waves(56)).fit()
    assert ("left the peak" in str(result)) == left


@pytest.mark.slow
@pytest.mark.parametrize("rng", [2, 3])
def test_more_starts_never_end_lower_where_periods_are_kept_apart(rng):
    K = CosineKernel(period=1.05) + CosineKernel(period=7)
    default, more = (GP(K.copy(), T, waves(7, 3.5)).fit(restarts=k, rng=rng) for k in (None, 1))
    assert more.log_lh >= default.log_lh and more.params[1] < np.sqrt(1.05 * 7) + 1e-9


def test_an_upper_bound_does_not_open_the_aliases_below_the_spacing():
    t = np.arange(60.0)
    model = GP(ExpSineSquaredKernel(period=5), t, np.sin(2 * np.pi * t / 7) + NOISE[:60])
    result = model.fit(bounds={"period": (None, 20)}, restarts=10)
    assert model.K.period == pytest.approx(7, rel=0.01)
    assert all(each.params[2] > 1.99 for each in result.maxima)
