"""Predictions that count the parameters' uncertainty."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

import gp
from gp import GP, RBFKernel
from gp.fitting.prediction import Mixture
from gp.sklearn import GPRegressor
from gp.solvers.dense import DenseSolver
from tests.support import assert_close, noisy_sine

XO = np.array([2.2, 5.0, 11.0, 13.0])

MODELS = {
    "dense": lambda x, y: GP(RBFKernel(), x, y, prior_mean="constant"),
    "statespace": lambda x, y: GP(gp.MaternKernel(), x, y, yerr=0.05, solver="statespace"),
    "sparse": lambda x, y: gp.SparseGP(RBFKernel(), x, y, inducing=12),
    "linear": lambda x, y: gp.EvidenceApproximation(gp.FourierBasis(2 * np.pi, 2), x, y),
}


def arrays(found):
    return np.array([found.mean, found.std, found.lower, found.upper])


@settings(max_examples=20)
@given(st.integers(0, 999), st.floats(0.05, 0.999))
def test_a_mixtures_interval_is_its_own_quantiles(seed, level):
    rng = np.random.default_rng(seed)
    weights, means = rng.dirichlet(np.ones(4)), rng.normal(0, 3, 4)
    deviations = rng.lognormal(0.5, 0.7, 4)
    found = Mixture(weights, means[:, None], deviations[:, None] ** 2).prediction(level, None)
    below = [weights @ stats.norm.cdf(end, means, deviations) for end in (found.lower, found.upper)]
    assert_allclose(below, [(1 - level) / 2, (1 + level) / 2], atol=1e-8)
    second = weights @ (means**2 + deviations**2)
    assert_allclose(found.std**2, second - (weights @ means) ** 2)


def test_with_few_rows_it_is_near_the_posterior_average_by_quadrature():
    model = GP(RBFKernel(1, 1.6), *noisy_sine(12))
    result = model.fit(fixed="w")
    f, trial = model.objective(fixed="w", priors="auto"), model.copy()
    grid = f.x0 + np.mgrid[-2:2.5:25j, -5:2.5:40j].reshape(2, -1).T
    weights = np.exp([f.log_posterior(u) for u in grid])
    moments = []
    for h, s in np.exp(grid):
        trial.params = [h, 1.6, s]
        moments.append([mean := trial.mean(XO), trial.var(XO, noise=True) + mean**2])
    mean, second = np.average(moments, axis=0, weights=weights)
    found, std = result.predict(XO), np.sqrt(second - mean**2)
    assert (abs(found.mean - mean) < 0.15 * std).all()
    # The draws are widened on purpose, which shows most where the noise dominates.
    assert (0.9 * std < found.std).all() and (found.std < 1.6 * std).all()
    assert (found.std > model.predict(XO).std).all()


@pytest.mark.parametrize("name", MODELS)
def test_with_plentiful_rows_it_is_the_model_and_the_first_order_term(name):
    model = MODELS[name](*noisy_sine(200))
    result = model.fit()
    found = result.predict(XO, noise=False)
    assert_close(found.mean, model.mean(XO))
    assert_allclose(found.std**2, model.var(XO, param_cov=result.cov), rtol=0.05)
    assert (found.std**2 > model.var(XO)).all()


def test_from_eight_rows_for_each_parameter_a_second_call_factorises_nothing(monkeypatch):
    result = GP(RBFKernel(), *noisy_sine(24)).fit()
    expected = result.predict(XO)
    monkeypatch.setattr(DenseSolver, "__init__", None)
    assert_array_equal(result.predict(XO).std, expected.std)


@pytest.mark.parametrize("n", [14, 80])
@pytest.mark.parametrize("kind", [GP, gp.SparseGP])
def test_a_change_to_what_the_prior_mean_reads_is_refused_until_it_is_undone(kind, n):
    settings, (x, y) = {"slope": 2, "calls": 0}, noisy_sine(n)

    def trend(t):
        settings["calls"] += 1
        return settings["slope"] * t

    model = kind(gp.MaternKernel(), x, y + 2 * x, prior_mean=trend)
    result = model.fit()
    expected = result.predict(XO).mean
    settings["slope"] = 3
    with pytest.raises(ValueError, match="has changed since the fit"):
        result.predict(XO)
    settings["slope"] = 2
    assert_array_equal(result.predict(XO).mean, expected)


def test_with_plentiful_rows_it_takes_one_factorisation_and_no_hessian(monkeypatch):
    model, built, build = GP(RBFKernel(), *noisy_sine(400)), [], DenseSolver.__init__
    result = model.fit()
    expected = model.var(XO, noise=True, param_cov=result.cov)
    monkeypatch.setattr(DenseSolver, "__init__", lambda *a: built.append(1) or build(*a))
    monkeypatch.delattr(DenseSolver, "hessian")
    assert_allclose(result.predict(XO).std, np.sqrt(expected), rtol=0.15)
    result.predict(XO + 1)
    assert len(built) == 1


@pytest.mark.parametrize("n", [14, 80])
@pytest.mark.parametrize("name", MODELS)
def test_it_is_the_same_every_time_whatever_the_model_does_later(name, n):
    model = MODELS[name](*noisy_sine(n))
    result, twin = model.fit(), MODELS[name](*noisy_sine(n)).fit()
    model.params = 3 * model.params
    model.y = -model.y
    expected = arrays(twin.predict(XO, level=0.5, yerr=0.2))
    for each in result, result, pickle.loads(pickle.dumps(result)):
        assert_array_equal(arrays(each.predict(XO, level=0.5, yerr=0.2)), expected)
    assert_allclose(arrays(result.predict(XO[2:], level=0.5, yerr=0.2)), expected[:, 2:], 1e-8)


def aliased():
    """Readings at whole and nearly whole times cannot tell a frequency of 0.2 from one of 0.8."""
    rng = np.random.default_rng(1)
    t = np.arange(60) + rng.normal(0, 0.004, 60)
    t[1] = 0.1
    return t, np.sin(0.4 * np.pi * t) + 0.5 * rng.standard_normal(60)


def test_maxima_count_by_their_mass_as_in_quadrature_over_the_log_period():
    model = GP(gp.CosineKernel(0.7), *aliased(), s=0.5)
    found = model.fit(["h", "s"], {"period": (1.1, 10)}, restarts=20).predict([31.5])
    heights, means = [], []
    for period in np.outer([1.25, 5], np.geomspace(0.95, 1 / 0.95, 200)).flat:
        model.K.period = period
        heights.append(model.lh)
        means.append(model.mean([31.5]))
    assert_allclose(found.mean, np.average(means, axis=0, weights=heights), atol=0.02)


def test_a_second_maximum_widens_the_interval_where_the_two_disagree():
    model = GP(gp.CosineKernel(), *aliased())
    result = model.fit(bounds={"period": (1.1, 10)}, restarts=20)
    periods = sorted(each.params[1] for each in result.maxima[:2])
    assert_allclose(periods, [1.25, 5], rtol=0.01)
    assert result.maxima[0].log_lh - result.maxima[1].log_lh < 3
    averaged, single = (each.predict([31, 31.5], noise=False).std for each in (result, model))
    assert averaged[0] < 1.2 * single[0] and averaged[1] > 2 * single[1]
    assert "Other maxima" in str(result)


@pytest.mark.filterwarnings("ignore::gp.FitWarning")
@pytest.mark.parametrize("n", [8, 30, 60])
def test_draws_at_the_edge_of_singularity_still_interpolate(n):
    x = np.linspace(0, 1, n)
    found = GP(RBFKernel(), x, np.sin(3 * x)).fit(fixed="s").predict([0.33, x[3]])
    assert_allclose(arrays(found)[[0, 2, 3]], [np.sin([0.99, 3 * x[3]])] * 3, atol=1e-3)


def test_with_everything_fixed_it_is_the_models_own():
    model = GP(RBFKernel(), *noisy_sine(10), s=0.1)
    assert_close(arrays(model.fit(["h", "w", "s"]).predict(XO)), arrays(model.predict(XO)))


@pytest.mark.parametrize("n", [12, 100])
def test_the_estimator_predicts_with_it(n):
    x, y = noisy_sine(n)
    estimator = GPRegressor().fit(x[:, None], y)
    found, X = estimator.result_.predict(XO), XO[:, None]
    assert_close(estimator.predict(X), found.mean)
    assert_close(estimator.predict(X, return_std=True), [found.mean, found.std])
    mean, cov = estimator.predict(X, return_cov=True)
    assert_close([mean, np.sqrt(cov.diagonal())], [found.mean, found.std])
    assert np.linalg.eigvalsh(cov).min() > 0


def test_each_maximum_is_one_and_they_come_best_first():
    rng = np.random.default_rng(1)
    t = np.sort(rng.uniform(0, 30, 60))
    model = GP(gp.ExpSineSquaredKernel(), t, np.sin(t * 1.7) + 0.3 * rng.standard_normal(60))
    result = model.fit(restarts=10)
    assert_array_equal(result.maxima[0].params, result.params)
    heights = [each.log_lh for each in result.maxima]
    assert len(heights) > 1 and heights[0] == result.log_lh and (np.diff(heights) < 0).all()
    model.params = result.maxima[1].params
    assert model.log_lh == pytest.approx(heights[1])
    f = model.objective()
    assert -optimize.minimize(f.fun, f.x0, jac=f.jac).fun < heights[1] + 0.1
