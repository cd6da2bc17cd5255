"""Default fits, judged by the function that made the data."""

import pickle
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import gp
from gp.inference.latent.sites import Regressions
from tests.support import assert_close

X, XO = np.linspace(0, 10, 120), np.linspace(0.2, 9.8, 50)


def wave(x):
    return np.sin(x) + np.sin(2.7 * x) / 2


def error(result):
    return np.sqrt(np.mean((result.predict(XO).mean - wave(XO)) ** 2))


@pytest.mark.parametrize("unit", [1e-4, 1e6])
def test_probabilities_are_recovered_in_any_unit_of_x(unit):
    x = np.linspace(0, 10, 240)
    y = np.random.default_rng(0).random(240) < expit(3 * np.sin(x))
    result = gp.LatentGP(gp.RBFKernel(), x * unit, y, gp.Bernoulli()).fit()
    assert abs(result.predict(XO * unit).mean - expit(3 * np.sin(XO))).mean() < 0.07
    assert np.isfinite(result.stderr).all()
    assert "Laplace" in str(result)


@pytest.mark.parametrize("prior_mean", [None, "constant", "linear"])
def test_separable_classes_are_predicted_with_confidence(prior_mean):
    model = gp.LatentGP(gp.RBFKernel(), X, X > 5, gp.Bernoulli(), prior_mean=prior_mean)
    result = model.fit()
    for source in (model, result):
        np.testing.assert_allclose(source.predict([1, 4, 5, 6, 9]).mean, [0, 0, 0.5, 1, 1], 0, 0.12)
    assert ("with certainty" in " ".join(str(result).split())) == (prior_mean == "linear")


@pytest.mark.parametrize("prior_mean", [None, "constant"])
def test_a_rare_class_stays_rare_even_where_a_subsample_lacks_it(prior_mean):
    x = np.linspace(0, 10, 500)
    model = gp.LatentGP(gp.RBFKernel(), x, x == x[77], gp.Bernoulli(), prior_mean=prior_mean)
    assert 0.0005 < model.fit().predict(XO).mean.mean() < 0.02


@pytest.mark.parametrize("likelihood", [gp.Poisson, gp.NegativeBinomial])
@pytest.mark.parametrize("level", [5, 1e3, 1e6])
def test_a_stretch_of_zeros_predicts_next_to_nothing(likelihood, level):
    y = np.random.default_rng(0).poisson(level * (abs(X - 5) > 2))
    model = gp.LatentGP(gp.MaternKernel(), X, y, likelihood(), prior_mean="constant")
    result = model.fit()
    for found in (model.predict([1, 4, 5, 6]), result.predict([1, 4, 5, 6])):
        assert found.lower[0] <= level <= found.upper[0]
        assert (found.mean[1:] < 0.2).all()
        assert (found.upper[1:] <= 1).all()


@pytest.mark.parametrize("likelihood", [gp.Poisson, gp.NegativeBinomial])
def test_far_from_an_outbreak_the_expected_count_stays_on_the_scale_of_the_data(likelihood):
    y = np.random.default_rng(0).poisson(200 * np.exp(-2 * (X - 5) ** 2))
    model = gp.LatentGP(gp.MaternKernel(), X, y, likelihood(), prior_mean="constant")
    result = model.fit()
    for found in (model.predict([10.5, 12, 30]), result.predict([10.5, 12, 30])):
        assert found.mean[0] < 1
        assert (found.mean < 10 * y.max()).all()
        assert (found.upper <= 10 * (y.max() + 1)).all() and np.isfinite(found.std).all()


@pytest.mark.parametrize("likelihood", [gp.Poisson, gp.NegativeBinomial])
def test_a_steady_rise_in_counts_may_slow_down_or_go_on(likelihood):
    y = np.random.default_rng(0).poisson(5 * np.exp(X / 4))
    model = gp.LatentGP(gp.RBFKernel(), X, y, likelihood(), prior_mean="constant")
    result, last = model.fit(), 5 * np.exp(10 / 4)
    along_tangent, exponential = last * (1 + 20 / 4), last * np.exp(20 / 4)
    for found in (model.predict([30]), result.predict([30])):
        assert found.lower < along_tangent < exponential < found.upper


def test_a_linear_kernel_far_from_its_origin_carries_a_rise_in_counts():
    y = np.random.default_rng(0).poisson(5 * np.exp(X / 4))
    model = gp.LatentGP(gp.LinearKernel(), X / 10 + 50, y, gp.Poisson(), prior_mean="constant")
    assert_close(model.fit().predict([51.5]).mean, [5 * np.exp(15 / 4)], 0.15)
    assert_close(model.K.h, 10 / 4, 0.1)


def test_rare_events_may_vary_far_more_than_their_counts_do():
    t = np.linspace(0, 20, 1500)
    y = np.random.default_rng(0).poisson(np.exp(3 * np.sin(t) - 5))
    model = gp.LatentGP(gp.MaternKernel(), t, y, gp.Poisson(), prior_mean="constant")
    model.fit(restarts=0)
    assert model.K.h > 7.5 * np.log(y + 0.5).std()


def test_a_group_that_is_always_zero_gets_a_finite_offset():
    frame = pd.DataFrame({"t": X, "shop": ["open", "open", "shut"] * 40})
    y = np.random.default_rng(0).poisson(20 * (frame.shop == "open"))
    mean = gp.IndicatorBasis(columns="shop")
    result = gp.LatentGP(gp.RBFKernel(), frame, y, gp.Poisson(), prior_mean=mean).fit()
    np.testing.assert_allclose(result.predict(frame[1:3]).mean, [20, 0], 0.1, 0.1)


@pytest.mark.parametrize("prior_mean", [None, "constant"])
def test_counts_in_the_millions_are_fitted_to_their_own_precision(prior_mean):
    y = np.random.default_rng(0).poisson(5e6 * np.exp(np.sin(X)))
    result = gp.LatentGP(gp.RBFKernel(), X, y, gp.Poisson(), prior_mean=prior_mean).fit()
    np.testing.assert_allclose(result.predict(XO).mean, 5e6 * np.exp(np.sin(XO)), 1e-3)


@pytest.mark.parametrize(("level", "r"), [(10, 2), (1e6, 400)])
def test_overdispersion_is_recovered_and_new_counts_fall_within_their_limits(level, r):
    rate = level * np.exp(np.sin(X))
    y, *new = np.random.default_rng(0).negative_binomial(r, r / (r + rate), (11, len(X)))
    result = gp.LatentGP(gp.RBFKernel(), X, y, gp.NegativeBinomial(), prior_mean="constant").fit()
    low, high = result.interval(0.99)[-1]
    found = result.predict(X)
    assert low < r < high < 4 * low
    assert 0.9 < np.mean((found.lower <= new) & (new <= found.upper)) < 0.995


def test_an_exposure_scales_the_count_and_not_the_rate():
    rng = np.random.default_rng(0)
    x = np.column_stack([X, 10 ** rng.uniform(2, 5, len(X))])
    y = rng.poisson(x[:, 1] * 1e-3 * np.exp(np.sin(X)))
    mean = ["constant", lambda x: np.log(x[:, 1])]
    model = gp.LatentGP(gp.RBFKernel(columns=0), x, y, gp.Poisson(), prior_mean=mean)
    found = model.fit().predict([[5, 1e3], [5, 1e6]]).mean
    assert_close(found, np.exp(np.sin(5)) * np.array([1, 1e3]), 0.15)
    assert_close(found[1] / found[0], 1e3, 1e-9)


class Decay(gp.FormulaMean):
    domains = {"tau": "positive"}

    def formula(self, x, a, tau):
        return a * np.exp(-x / tau)


@pytest.mark.parametrize("likelihood", [gp.Poisson, gp.StudentT])
def test_a_formula_mean_is_fitted_from_no_start(likelihood):
    rng, f = np.random.default_rng(0), 2 + 4 * np.exp(-X / 0.7)
    noisy = f + 0.1 * rng.standard_normal(120) + 30 * (rng.random(120) < 0.1)
    y = rng.poisson(np.exp(f)) if likelihood is gp.Poisson else noisy
    model = gp.LatentGP(gp.RBFKernel(), X, y, likelihood(), prior_mean=["constant", Decay()])
    model.fit()
    np.testing.assert_allclose(model.params[2:4], [4, 0.7], 0.12)


@pytest.mark.parametrize("size", [2, 1e9])
def test_gross_outliers_cost_little_accuracy_and_are_named(size):
    rng = np.random.default_rng(0)
    y = wave(X) + 0.1 * rng.standard_normal(120)
    clean = gp.GP(gp.RBFKernel(), X, y, prior_mean="constant").fit()
    rows = np.sort(rng.choice(120, 12, replace=False))
    y[rows] += size * rng.uniform(1, 3, 12)
    model = gp.LatentGP(gp.RBFKernel(), X, y, gp.StudentT(), prior_mean="constant")
    result = model.fit()
    assert error(result) < 1.5 * error(clean)
    assert model.outliers.tolist() == rows.tolist()
    assert "12 row(s) are treated as outliers" in str(result)


def test_a_robust_fit_takes_few_regressions_a_value_and_still_ends_on_the_maximum():
    y = wave(X) + 0.2 * np.random.default_rng(0).standard_t(2, 120)
    model = gp.LatentGP(gp.MaternKernel(), X, y, gp.StudentT())
    with mock.patch.object(Regressions, "under", side_effect=Regressions.under, autospec=True) as f:
        result = model.fit()
    assert f.call_count < 12 * result.n_evaluations
    assert result.log_lh == pytest.approx(model.log_lh, abs=1e-6)
    assert abs(model.dloglh_dtheta * model.params).max() < 1e-2


def test_by_default_outputs_in_different_units_each_get_a_scale(path):
    rng, t = np.random.default_rng(0), np.append(X[::2], X[::8])
    x, unit = (
        pd.DataFrame({"t": t, "of": ["a"] * 60 + ["b"] * 15}),
        np.repeat([1e-3, 1e4], [60, 15]),
    )
    y = np.sin(t) + 0.05 * rng.standard_normal(75) + 3 * np.isin(range(75), [9, 33, 66])
    K = gp.RBFKernel() * gp.GroupKernel(x.of)
    model = gp.LatentGP(K, x, y * unit, gp.StudentT())
    found = model.fit().predict(x)
    assert model.param_names[-2:] == ["s[a]", "s[b]"] and model.outliers.tolist() == [9, 33, 66]
    assert abs(found.mean / unit - np.sin(t)).max() < 0.1
    assert (abs(np.log((found.upper - found.lower) / unit / 0.25)) < np.log(2)).all()
    model.save(path)
    assert (repr(gp.load(path)), gp.load(path).log_lh) == (repr(model), model.log_lh)
    assert gp.LatentGP(K, x, y, gp.StudentT(0.1)).param_names[-1] == "s"


def test_an_outlier_is_found_even_where_the_function_could_pass_through_it():
    y = np.cumsum(0.1 * np.random.default_rng(0).standard_normal(120))
    y[60] += 1
    model = gp.LatentGP(gp.MaternKernel(1, 17, nu=0.5), X, y, gp.StudentT(0), yerr=0.003)
    assert model.outliers.tolist() == [60]


def test_a_tall_smooth_peak_is_not_taken_for_outliers():
    y = 20 * np.exp(-((X - 5) ** 2) / 0.08) + 0.1 * np.random.default_rng(0).standard_normal(120)
    model = gp.LatentGP(gp.RBFKernel(), X, y, gp.StudentT(), prior_mean="constant")
    assert_close(model.fit().predict([5]).mean, [20], 0.02)
    assert not len(model.outliers)


@pytest.mark.parametrize("seed", [200, 204])
def test_a_tall_peak_is_told_from_the_outliers_around_it(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, 120)
    y = 20 * np.exp(-((x - 5) ** 2) / 0.08) + 0.1 * rng.standard_normal(120)
    y += (rng.random(120) < 0.05) * rng.normal(0, 5, 120)
    model = gp.LatentGP(gp.RBFKernel(), x, y, gp.StudentT(), prior_mean="constant")
    assert_close(model.fit().predict([5]).mean, [20], 0.05)


@pytest.mark.slow
def test_a_flare_leaves_a_period_where_it_was():
    rng = np.random.default_rng(0)
    t = np.linspace(0, 2, 100)
    y = np.sin(2 * np.pi * t / 0.44) + 0.2 * rng.standard_normal(100)
    y[75:80] += 40 * np.exp(-np.arange(5) / 2)  # which moves a Gaussian fit's period by 2%
    K = gp.MaternKernel(nu=0.5) * gp.CosineKernel()
    model = gp.LatentGP(K, t, y, gp.StudentT(), prior_mean="constant")
    model.fit()
    assert_close(model.get_param("period"), 0.44, 0.01)
    assert model.outliers.tolist() == [75, 76, 77, 78, 79]


@pytest.mark.parametrize(
    ("likelihood", "y"),
    [
        (gp.Bernoulli, [0, 0, 1, 0, 1, 1]),
        (gp.Poisson, [0, 2, 1, 5, 3, 9]),
        (gp.NegativeBinomial, [0, 2, 1, 5, 3, 9]),
        (gp.StudentT, [0.1, 0.9, 2.2, 2.8, 4.1, 5]),
    ],
)
def test_few_rows_get_priors_and_limits_that_hold_the_data(likelihood, y):
    result = gp.LatentGP(gp.RBFKernel(), range(6), y, likelihood(), prior_mean="constant").fit()
    found = pickle.loads(pickle.dumps(result)).predict(range(6))
    assert "weak priors" in str(result)
    assert ((found.lower <= y) & (y <= found.upper)).all()
    assert found.mean[0] < found.mean[-1] < 2 * max(y)


def test_a_series_too_long_for_any_matrix_is_an_ordinary_job():
    t = np.arange(100_000.0)
    y = np.random.default_rng(0).poisson(np.exp(np.sin(t / 500)))
    model = gp.LatentGP(gp.MaternKernel(1, 1000, nu=1.5), t, y, gp.Poisson())
    assert abs(model.mean(t[::999]) - np.sin(t[::999] / 500)).mean() < 0.1
    assert np.isfinite(model.dloglh_dtheta).all()
