"""Fitted means and noise find their maxima with no starting values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import gp
from benchmarks.hard_fits import active_star
from gp import GP, ConstantKernel, MaternKernel, SparseGP


class Decay(gp.FormulaMean):
    domains = {"tau": "positive"}

    def formula(self, x, a, tau):
        return a * np.exp(-x / tau)


class Wave(gp.FormulaMean):
    domains = {"period": "period", "epoch": "location"}

    def formula(self, x, a, period, epoch):
        return a * np.sin(2 * np.pi * (x - epoch) / period)


class Phased(gp.FormulaMean):
    domains = {"period": "period"}

    def formula(self, x, a, period, phase):
        return a * np.sin(2 * np.pi * x / period + phase)


class Bump(gp.FormulaMean):
    domains = {"at": "location", "width": "positive"}

    def formula(self, x, a, at, width):
        return a * np.exp(-0.5 * ((x - at) / width) ** 2)


class Jump(gp.FormulaMean):
    domains = {"at": "location"}

    def formula(self, x, a, at):
        return a * (x > at)


class Growing(gp.FormulaNoise):
    def formula(self, x, floor, rate):
        return floor + rate * x


class LogLinear(gp.FormulaNoise):
    domains = {"a": "real", "b": "real"}

    def formula(self, x, a, b):
        return np.exp(a + b * x)


def observed(mean, seed, n=100, noise=0.3, origin=0):
    rng = np.random.default_rng(seed)
    x = origin + rng.uniform(0, 100, n)
    return x, mean(x) + noise * rng.standard_normal(n)


def reaches(truth, blank, x, y, K=MaternKernel, model=GP, **keywords):
    """Whether a fit from nothing ends as high as one from the truth."""
    known = model(K(), x, y, prior_mean=truth, **keywords).fit(restarts=0)
    return model(K(), x, y, prior_mean=blank, **keywords).fit().log_lh > known.log_lh - 0.05


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 1), (1e4, -1e-5), (1e-5, 1e6)])
def test_a_decay_is_scipys_least_squares_in_any_units(x_unit, y_unit):
    x, y = observed(Decay(3, 20), 0)
    values, cov = optimize.curve_fit(Decay().formula, x, y, [3, 20])
    result = GP(ConstantKernel(0), x * x_unit, y * y_unit, prior_mean=Decay()).fit(fixed="h")
    assert_allclose(result.params[1:3] / [y_unit, x_unit], values, 1e-4)
    assert_allclose(result.stderr[1:3] / [abs(y_unit), x_unit], np.sqrt(cov.diagonal()), 0.05)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "truth", [Wave(-1, 3.7, 50), Phased(1, 11.3, 2), Bump(-2, 81, 1.5), Jump(-2, 23)], ids=repr
)
def test_periods_and_locations_are_found_from_their_defaults(truth, seed):
    assert reaches(truth.copy(), type(truth)(), *observed(truth, seed))


class Oscillation(gp.FormulaMean):
    def formula(self, x, a, w, phase):
        return a * np.sin(w * x + phase)


@pytest.mark.parametrize("w", [0.9, 1.4])
def test_a_frequency_is_found_without_being_declared(w):
    x, y = observed(Oscillation(2, w, 1), 0)
    result = GP(ConstantKernel(0), x / 1e4, y, prior_mean=Oscillation()).fit(fixed="h")
    assert_allclose(abs(result.params[2]), 1e4 * w, 0.01)


@pytest.mark.slow
def test_two_waves_are_found_on_julian_dates():
    waves = [Wave(3, 23.1, 2460050), Wave(0.5, 2.9, 2460051)]
    x, y = observed(lambda t: waves[0](t) + waves[1](t), 1, origin=2460000)
    assert reaches(waves, [Wave(), Wave()], x, y)


@pytest.mark.parametrize("seed", range(2))
def test_a_weak_wave_is_found_under_strong_correlated_noise(seed):
    x, y = observed(Wave(0.5, 2.3, 50), seed, 150, noise=0.2)
    y += GP(MaternKernel(5, 8)).sample(x, rng=seed)[0]
    assert reaches(Wave(0.5, 2.3, 50), Wave(), x, y)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"model": SparseGP, "inducing": 30}])
def test_a_wave_is_found_in_a_long_series(settings, monkeypatch):
    monkeypatch.setattr("gp.fitting.search.means.MOST_ROWS", 300)
    monkeypatch.setattr("gp.fitting.search.joint.MOST_ROWS", 300)
    x, y = observed(Wave(0.3, 1.9, 50), 0, n=500)
    y += np.sin(x / 9)
    assert reaches(Wave(0.3, 1.9, 50), Wave(), x, y, **settings)


def test_a_period_known_to_ten_digits_spoils_no_other_error():
    rng = np.random.default_rng(0)
    x, truth = rng.uniform(0, 1e6, 400), Wave(1, 0.7, 5e5)
    y = truth(x) + 0.001 * rng.standard_normal(400)
    result = GP(ConstantKernel(0), x, y, prior_mean=truth).fit(fixed="h", restarts=0)
    s = result.params[-1]
    assert result.converged and result.stderr[2] < 1e-10
    assert_allclose(result.stderr[[1, 4]], [s / np.sqrt(200), s / np.sqrt(800)], 0.05)


def test_a_mean_that_fits_exactly_leaves_no_noise():
    x = np.linspace(0, 100, 60)
    model = GP(ConstantKernel(0), x, Decay(3, 20)(x), prior_mean=Decay())
    model.fit(fixed="h")
    assert_allclose(model.params, [0, 3, 20, 0], atol=1e-4)


def test_a_mean_that_the_basis_also_explains_is_not_determined():
    class Level(gp.FormulaMean):
        def formula(self, x, c):
            return c

    result = GP(MaternKernel(), *observed(np.sin, 0), prior_mean=["constant", Level()]).fit()
    assert result.stderr[2] == np.inf and np.isfinite(result.stderr[[0, 1, 3]]).all()
    assert result.to_frame().stderr["mean.constant"] == np.inf


@pytest.mark.parametrize("truth", [Growing(0.05, 0.01), LogLinear(-3, 0.03)], ids=repr)
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 1), (1e4, 1e-5), (1e-5, 1e6)])
def test_a_noise_formula_is_fitted_in_any_units(truth, x_unit, y_unit):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 100, 200)
    y = np.sin(x / 5) + truth(x) * rng.standard_normal(200)
    known = GP(MaternKernel(1, 10), x, y, truth.copy()).fit(restarts=0)
    found = GP(MaternKernel(), x * x_unit, y * y_unit, type(truth)()).fit()
    assert found.log_lh + 200 * np.log(y_unit) == pytest.approx(known.log_lh, abs=1e-3)


class Exponential(gp.FormulaNoise):
    domains = {"b": "real"}

    def formula(self, x, a, b):
        return a * np.exp(b * x)


@pytest.mark.parametrize(("kind", "origin"), [(LogLinear, 2460000), (Exponential, 2000)])
def test_the_growth_of_noise_does_not_depend_on_the_origin_of_x(kind, origin):
    x, y = observed(np.zeros_like, 0, noise=1)
    y *= np.exp(0.03 * x - 3)
    # With the level at its best, the slope makes the standardised squares uncorrelated with x.
    slope = optimize.brentq(lambda b: (x - x.mean()) @ (y * np.exp(-b * x)) ** 2, 0, 0.1)
    result = GP(ConstantKernel(0), x + origin, y, kind()).fit(fixed="h")
    assert_allclose(result.params[-1], slope, 1e-4)
    assert_allclose(result.stderr[-1], 1 / x.std() / np.sqrt(2 * len(x)), 0.2)


@pytest.mark.parametrize("origin", [1.7e9, 1.7e12])
def test_a_noise_formula_too_far_from_its_origin_is_refused_unless_the_slope_is_fixed(origin):
    x, y = observed(np.zeros_like, 0, noise=1, origin=origin)
    model = GP(ConstantKernel(0), x, y, LogLinear(0, 0))
    with pytest.raises(ValueError, match="Subtract an origin"):
        model.fit(fixed="h")
    assert_allclose(model.fit(fixed=["h", "b"]).params[1], np.log(np.mean(y**2)) / 2, atol=1e-4)


class Line(gp.FormulaMean):
    def formula(self, x, a, b):
        return a + b * x


class Parabola(gp.FormulaMean):
    def formula(self, x, a, b, c):
        return a + b * x + c * x**2


@pytest.mark.parametrize(
    ("mean", "origin"),
    [(Line(1, 0.1), 1.7e9), (Parabola(1, 0.1, 0.01), 2.46e6), (Phased(2, 27), 1.7e9)],
)
def test_a_mean_too_far_from_its_origin_is_refused(mean, origin):
    x, y = observed(mean, 0)
    with pytest.raises(ValueError, match=r"the mean's parameters\. Subtract an origin"):
        GP(MaternKernel(), x + origin, y, prior_mean=type(mean)()).fit(restarts=0)


def test_redundant_parameters_are_not_blamed_on_the_origin():
    class Twice(gp.FormulaMean):
        def formula(self, x, a, b):
            return (a + b) * (x - 1.7e9)

    x, y = observed(Line(0, 0.1), 0)
    result = GP(ConstantKernel(0), x + 1.7e9, y, prior_mean=Twice()).fit(fixed="h")
    assert_allclose(result.params[1:3].sum(), 0.1, 0.02)


@pytest.mark.filterwarnings("ignore::gp.FitWarning")  # the climb may stall along the valley
@pytest.mark.parametrize(
    ("mean", "origin"), [(Line(1, 0.1), 2e7), (Parabola(1, 0.1, 0.01), 1e4), (Phased(2, 27), 1e7)]
)
def test_the_uncertainty_of_a_forecast_does_not_depend_on_the_origin_of_x(mean, origin):
    def forecast(origin):
        x, y = observed(mean, 0)
        result = GP(ConstantKernel(0), x + origin, y, prior_mean=type(mean)()).fit(fixed="h")
        return result.predict(origin + np.arange(200, 230, 3), noise=False).std

    assert_allclose(forecast(origin).max(), forecast(0).max(), 0.1)


class Eccentric(gp.FormulaMean):
    """An orbit to first order in e, from √e cos ω and √e sin ω. It has no value beyond e = 1."""

    domains = {"period": "period", "epoch": "location", "a": "positive"}

    def formula(self, x, a, period, epoch, c, s):
        e, angle, phase = c**2 + s**2, np.arctan2(s, c), 2 * np.pi * (x - epoch) / period
        return a * np.sqrt(1 - e) * (np.cos(phase + angle) + e * np.cos(2 * phase + angle))


@pytest.mark.parametrize("start", [1, 0])
def test_a_mean_is_found_from_a_start_where_it_has_no_value_or_no_slope(start):
    truth = Eccentric(3, 7.3, 50, -0.4, -0.3)
    x, y = observed(truth, 0, 60)
    values, _ = optimize.curve_fit(truth.formula, x, y, truth.params)
    mean = Eccentric(c=start, s=start)
    GP(ConstantKernel(0), x, y, prior_mean=mean).fit(fixed="h")
    assert_allclose(mean(x), truth.formula(x, *values), atol=1e-3)


@pytest.mark.slow
def test_an_orbit_that_took_the_stars_rotation_gives_it_back_to_the_kernel():
    informed, blind = active_star(118)
    assert blind.fit().log_lh > informed.fit(restarts=0).log_lh - 0.1


def test_groups_with_very_different_noise_get_their_own_deviations():
    rng = np.random.default_rng(0)
    group = np.arange(300) % 3
    y = np.array([1e-2, 1, 1e2])[group] * rng.standard_normal(300)
    result = GP(ConstantKernel(0), group, y, gp.GroupNoise(group)).fit(fixed="h")
    deviations = np.sqrt(np.bincount(group, y**2) / 100)
    assert_allclose(result.params[1:], deviations, 1e-4)
    assert_allclose(result.stderr[1:], deviations / np.sqrt(200), 1e-3)


def test_an_epoch_left_at_its_default_ends_within_the_data():
    for origin in (0, 20_000):
        x, y = observed(Wave(2, 11.3, origin + 50), 0, origin=origin)
        wave = Wave(period=11.3)
        GP(ConstantKernel(0), x, y, prior_mean=wave).fit(fixed="h")
        assert x.min() - 11.3 < wave.epoch < x.max() + 11.3


def test_a_coefficients_error_counts_that_of_the_fitted_mean():
    x, y = observed(Decay(3, 60), 0, noise=0.1)
    _, cov = optimize.curve_fit(lambda t, a, tau, c: a * np.exp(-t / tau) + c, x, y, [3, 60, 0])
    result = GP(ConstantKernel(0), x, y, prior_mean=["constant", Decay()]).fit(fixed="h")
    errors = result.to_frame().stderr[["decay.a", "decay.tau", "mean.constant"]]
    assert_allclose(errors, np.sqrt(cov.diagonal()), 0.05)


class Growth(gp.FormulaMean):
    def formula(self, x, a, rate):
        return a * np.exp(rate * x)


class PositiveGrowth(Growth):
    domains = {"a": "positive"}


@pytest.mark.parametrize(("kind", "sign"), [(PositiveGrowth, 1), (Growth, 1), (Growth, -1)])
def test_growth_is_found_on_calendar_years(kind, sign):
    x, y = observed(lambda t: sign * 5 * np.exp(0.04 * (t - 1920)), 0, origin=1920, noise=1)
    values, cov = optimize.curve_fit(Growth().formula, x - 1920, y, [sign * 5, 0.04])
    result = GP(ConstantKernel(0), x, y, prior_mean=kind()).fit(fixed="h")
    assert_allclose(result.params[2], values[1], 1e-4)
    assert_allclose(result.stderr[2], np.sqrt(cov[1, 1]), 0.05)


class BoundedPhase(Phased):
    domains = {"period": "period", "phase": (0, 2 * np.pi)}


class SineAndCosine(gp.FormulaMean):
    domains = {"period": "period"}

    def formula(self, x, a, period, b):
        return a * np.sin(2 * np.pi * x / period) + b * np.cos(2 * np.pi * x / period)


@pytest.mark.filterwarnings("ignore::gp.FitWarning")  # the climb may stall along the valley
@pytest.mark.parametrize("kind", [BoundedPhase, SineAndCosine])
def test_a_periods_error_does_not_depend_on_the_origin_of_the_phase(kind):
    x, y = observed(Phased(2, 7.3, 1), 0)
    values, cov = optimize.curve_fit(Phased().formula, x, y, [2, 7.3, 1])
    result = GP(ConstantKernel(0), x + 2459000, y, prior_mean=kind()).fit(fixed="h")
    assert abs(result.params[2] - values[1]) < np.sqrt(cov[1, 1])
    assert_allclose(result.stderr[2], np.sqrt(cov[1, 1]), 0.1)


def test_a_phase_that_is_not_determined_leaves_the_constant_its_error():
    x, y = observed(BoundedPhase(2, 7.3, 3), 0, origin=2459000)
    x, y = np.append(x, x), np.append(y, 2 * BoundedPhase(2, 7.3, 3)(x) - y)  # the peak is known
    model = GP(ConstantKernel(0), x, y, prior_mean=["constant", BoundedPhase(2, 7.3, 3)])
    error = model.fit(fixed="h", restarts=0).to_frame().stderr["mean.constant"]
    assert_allclose(error, model.s / np.sqrt(len(x)), 0.1)


class Power(gp.FormulaMean):
    def formula(self, x, a, k):
        return a * x**k


class Arrhenius(gp.FormulaMean):
    def formula(self, x, a, energy):
        return a * np.exp(-energy / (8.314 * x))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("truth", "x"),
    [(Power(3e-9, 1.5), np.geomspace(1e3, 1e7, 60)), (Arrhenius(1e10, 6e4), np.arange(300, 400))],
)
def test_a_factor_many_decades_from_y_has_scipys_errors(truth, x):
    y = truth(x) + np.random.default_rng(1).standard_normal(len(x))
    values, cov = optimize.curve_fit(truth.formula, x, y, truth.params)
    result = GP(ConstantKernel(0), x, y, prior_mean=type(truth)()).fit(fixed="h")
    assert_allclose((result.params[1:3] - values) / np.sqrt(cov.diagonal()), 0, atol=0.05)
    assert_allclose(result.stderr[1:3], np.sqrt(cov.diagonal()), 0.05)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 3])
def test_a_narrow_dip_is_found_from_its_period_alone(seed):
    class Dip(gp.FormulaMean):
        domains = {"period": "period", "epoch": "location", "width": "positive"}

        def formula(self, x, a, period, epoch, width):
            return a * np.exp(-0.5 * (np.sin(np.pi * (x - epoch) / period) / width) ** 2)

    x, y = observed(Dip(-1, 7.7, 51 + 1.5 * seed, 0.03), seed, n=600, noise=0.35)
    dip = Dip(a=-1, period=7.7, width=0.04)
    GP(ConstantKernel(0), x, y, prior_mean=dip).fit(fixed="h")
    assert abs(dip.period - 7.7) < 0.02 and -1.4 < dip.a < -0.6


def test_a_real_parameter_that_acts_as_a_location_is_searched_as_one():
    class Line(gp.FormulaMean):
        def formula(self, x, a, centre, width):
            return a * np.exp(-0.5 * ((x - centre) / width) ** 2)

    x, y = observed(Line(-2, 6563, 1.5), 0, origin=6500)
    assert reaches(Line(-2, 6563, 1.5), Line(), x, y)


@pytest.mark.slow
def test_like_means_end_on_the_periods_that_they_were_started_near():
    x, y = observed(lambda t: Wave(3, 23.1, 50)(t) + Wave(0.5, 2.9, 51)(t), 1)
    for periods in ([2, 40], [9, 4]):
        waves = [Wave(period=period) for period in periods]
        GP(ConstantKernel(0), x, y, prior_mean=waves).fit(fixed="h")
        expected = [2.9, 23.1] if periods[0] < periods[1] else [23.1, 2.9]
        assert_allclose([wave.period for wave in waves], expected, 0.02)


@pytest.mark.parametrize(("mean", "n"), [(Decay(), 2), (["constant", Decay()], 3), (Wave(), 4)])
def test_means_that_can_pass_through_every_row_need_known_noise(mean, n):
    x, y = observed(Decay(3, 50), 0, n)
    with pytest.raises(ValueError, match=f"pass through all {n} rows"):
        GP(MaternKernel(), x, y, prior_mean=mean).fit()
    assert np.isfinite(
        GP(ConstantKernel(0), x, y, yerr=0.3, prior_mean=mean).fit(["h", "s"]).log_lh
    )
