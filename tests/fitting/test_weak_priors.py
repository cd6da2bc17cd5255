"""``priors="auto"``: plain maximum likelihood on plentiful rows, and weak priors on few."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats

import gp
from gp import GP, MaternKernel, RBFKernel
from gp.sklearn import GPRegressor
from tests.support import assert_close, differences, noisy_sine, scattered


def mixed_model():
    K = gp.GaussianKernel(w=[1, 2, 3]) + RBFKernel(columns=0) * gp.ExpSineSquaredKernel(columns=0)
    return GP(K, *scattered(15, 3), s=0.3)


@pytest.mark.parametrize(
    ("n", "fixed", "weak"), [(23, (), True), (24, (), False), (16, "w", False)]
)
def test_they_come_in_below_eight_rows_for_each_free_parameter(n, fixed, weak):
    auto, plain = (GP(RBFKernel(), *noisy_sine(n)).fit(fixed, priors=p) for p in ("auto", None))
    assert ("weak priors" in str(auto)) == weak
    assert np.array_equal(auto.params, plain.params) != weak
    assert "weak priors" not in str(plain)


def test_a_dict_is_the_users_priors_alone():
    empty, plain = (GP(RBFKernel(), *noisy_sine(10)).fit(priors=p) for p in ({}, None))
    assert_array_equal(empty.params, plain.params)
    with pytest.raises(ValueError, match='"auto", None or a dict'):
        GP(RBFKernel(), *noisy_sine(10)).fit(priors="weak")


def test_the_fit_is_the_mode_under_the_documented_priors():
    x, y = scattered(12, 2)

    def cost(u):
        h, *w, s = np.exp(u)
        C = RBFKernel(h, w)(x, x) + s**2 * np.eye(12)
        scales, noise = np.log(w / (np.sqrt(2) * x.std(axis=0))), s / y.std()
        z = [np.log(h / np.sqrt(np.mean(y**2))), scales.mean()]
        prior = stats.t(4, scale=2).logpdf(z).sum() + np.log(noise + 0.04 * noise**0.2)
        prior += stats.norm(scales.mean(), 2).logpdf(scales).sum()
        return -stats.multivariate_normal.logpdf(y, cov=C) - prior + noise**2 / 2

    model = GP(RBFKernel(w=[1, 1]), x, y)
    result = model.fit()
    best = optimize.minimize(cost, np.log(result.params) + 0.2, method="Nelder-Mead", tol=1e-8)
    assert_allclose(result.params, np.exp(best.x), rtol=1e-3)
    assert_allclose(result.log_lh, model.log_lh)
    assert result.log_evidence is None


@settings(max_examples=8)
@given(st.integers(0, 999))
def test_the_objective_has_their_exact_derivatives(seed):
    f = mixed_model().objective(priors="auto")
    u = f.x0 + np.random.default_rng(seed).normal(0, 0.7, len(f.x0))
    assert f.fun(u) != mixed_model().objective().fun(u)
    assert_close(f.jac(u), differences(f.fun, u, 1e-4), 1e-6)
    assert_close(f.hess(u), differences(f.jac, u, 1e-4), 1e-6)


def test_the_objective_has_the_fits_maximum_and_no_second_jacobian():
    model = GP(RBFKernel(), *noisy_sine(12))
    model.fit()
    f = model.objective(priors="auto")
    assert abs(f.jac(f.x0)).max() < 1e-3 < abs(model.objective().jac(f.x0)).max()
    assert f.log_posterior(f.x0) == -f.fun(f.x0)


@pytest.mark.parametrize("kernel", [RBFKernel, gp.GaussianKernel])
def test_other_units_give_the_same_predictions_rescaled(kernel):
    (x, y), xo, units = scattered(14, 2), scattered(5, 2, seed=1)[0], np.array([1e-5, 1e7])
    plain = GP(kernel(w=[1, 1]), x, y).fit().predict(xo)
    scaled = GP(kernel(w=[1, 1]), x * units, 1e4 * y).fit().predict(xo * units)
    assert_close(np.array([scaled.lower, scaled.upper]) / 1e4, [plain.lower, plain.upper], 1e-3)


def test_clear_data_overrule_them():
    x = np.repeat([0, 300, 700, 1000], 5) + np.tile(np.linspace(0, 1, 5), 4)
    model = GP(RBFKernel(), x, np.sin(2 * x))
    model.fit()
    assert model.K.w < 3
    assert_allclose(model.mean([300.4]), np.sin(600.8), atol=0.01)


def test_pure_noise_in_many_columns_is_not_taken_for_a_function():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((530, 20)), rng.standard_normal(530)
    shares = []
    for priors in "auto", None:
        model = GP(MaternKernel(w=np.full(20, 4.0)), X[:30], y[:30], prior_mean="constant")
        result = model.fit(priors=priors, restarts=0)
        found = (result if priors else model).predict(X[30:])
        shares.append(np.mean((found.lower < y[30:]) & (y[30:] < found.upper)))
    assert shares[0] > 0.88 > 0.8 > shares[1]


@pytest.mark.slow
def test_the_estimators_intervals_hold_new_data_after_few_rows():
    shares = []
    for seed in range(10):
        X, y = scattered(210, 3, seed)
        mean, std = GPRegressor().fit(X[:10], y[:10]).predict(X[10:], return_std=True)
        shares.append(np.mean(abs(mean - y[10:]) < 1.96 * std))
    assert 0.88 < np.mean(shares) < 0.99


def test_the_books_models_stay_as_the_book_has_them():
    x, y = noisy_sine(8)
    linear = gp.EvidenceApproximation(gp.FourierBasis(6, 1), x, y)
    assert linear.objective(priors="auto").fun([0, 0]) == pytest.approx(-linear.log_lh)
    assert_array_equal(linear.copy().fit(priors="auto").params, linear.fit().params)
    regression = gp.GPRegression(RBFKernel(), 1).fit(x, y, optimize_hparams=True)
    assert regression.log_lh == pytest.approx(GP(RBFKernel(), x, y).fit(priors=None).log_lh)


def with_a_rare_group(kind, rng, rare):
    """A model whose last few rows alone set one parameter, and more such rows to predict."""
    n = 60 + rare
    t = np.append(rng.uniform(0, 7, 60), rng.uniform(7, 10, rare + 100))
    x = pd.DataFrame({"t": t, "group": np.where(t > 7, "rare", "common")})
    y = np.sin(t / 3) + 0.3 * rng.standard_normal(len(t))
    K, s = gp.MaternKernel(), gp.GroupNoise(x.group)
    if kind == "knot":
        s = gp.VaryingNoise([3, 7, 10])
    if kind == "output":
        x["t"] = t = rng.uniform(0, 10, len(t))
        y = np.sin(t) + (x.group == "rare").to_numpy() * np.sin(0.8 * t + rng.uniform(0, 6))
        K, s, y = K * gp.GroupKernel(x.group), 0, y + 0.1 * rng.standard_normal(len(t))
    return GP(K, x[:n], y[:n], s), x[n:], y[n:]


@pytest.mark.parametrize(("kind", "rare"), [("noise", 2), ("knot", 2), ("output", 4)])
def test_intervals_hold_in_a_rare_group_of_a_larger_data_set(kind, rare):
    held = []
    for seed in range(8):
        model, xo, yo = with_a_rare_group(kind, np.random.default_rng(seed), rare)
        found = model.fit(restarts=0).predict(xo)
        held.append(np.mean((found.lower < yo) & (yo < found.upper)))
    assert np.mean(held) > 0.9


@pytest.mark.parametrize(
    ("kind", "names"), [("noise", ["s[rare]"]), ("output", ["h[rare]", "rho[common,rare]"])]
)
def test_a_rare_group_is_named_unless_it_is_fixed_or_has_eight_rows(kind, names):
    def table(rare, fixed=()):
        model = with_a_rare_group(kind, np.random.default_rng(0), rare)[0]
        return " ".join(str(model.fit(fixed, restarts=0)).split())

    for k, name in enumerate(names):
        said = rf"Under 8 rows bear on \S*{re.escape(name)}, so weak priors"
        assert re.search(said, table(7, fixed=names[:k]))
    assert "weak priors" not in table(8) + table(7, fixed=names)


def test_replicates_of_few_points_do_not_pass_for_plentiful_rows():
    held = []
    for rng in map(np.random.default_rng, range(6)):
        x = np.vstack([np.repeat(rng.uniform(0, 1, (10, 3)), 4, axis=0), rng.random((100, 3))])
        y = np.sin(5 * x + rng.uniform(0, 6, 3)).sum(axis=1) + 0.05 * rng.standard_normal(140)
        result = GP(gp.RBFKernel(w=[1, 1, 1]), x[:40], y[:40], prior_mean="constant").fit()
        found = result.predict(x[40:])
        held.append(np.mean((found.lower < y[40:]) & (y[40:] < found.upper)))
    assert np.mean(held) > 0.75  # plain maximum likelihood holds half
    assert "10 distinct points are few for 3 scale(s)" in str(result)


def half_width_by_quadrature(residuals, spread):
    """Of the 95% interval for a new residual, under the manual's prior for the noise."""
    s = np.geomspace(1e-3, 5, 2000)
    prior = np.log(s / spread + 0.04 * (s / spread) ** 0.2) - (s / spread) ** 2 / 2
    weights = special.softmax(prior + stats.norm.logpdf(residuals[:, None], 0, s).sum(axis=0))
    return optimize.brentq(lambda width: weights @ stats.norm.cdf(width / s) - 0.975, 0, 5)


@pytest.mark.parametrize(("unused", "rare", "most_draws"), [(0, 1, 2), (5, 1, 2), (0, 6, 8)])
def test_large_data_count_the_doubt_in_each_rare_noise_with_few_draws(unused, rare, most_draws):
    rng, n = np.random.default_rng(0), 910
    groups = np.minimum(np.arange(n) // 3, rare)
    x = np.column_stack([groups, rng.uniform(0, 10, (n, 1 + unused))])
    noise = 0.1 * rng.standard_normal(n)
    K = RBFKernel(1, [2] + [1000] * unused, columns=list(range(1, 2 + unused)))
    y = np.sin(x[:, 1]) + noise
    result = GP(K, x, y, gp.GroupNoise(groups, 0.1, columns=0)).fit(restarts=0)
    found = result.predict([[group, *[5] * (1 + unused)] for group in range(rare + 1)])
    exact = [half_width_by_quadrature(noise[groups == k], y.std()) for k in range(rare + 1)]
    assert (found.upper - found.lower) / 2 == pytest.approx(exact, rel=0.25)
    assert len(result._average._members) <= most_draws


@pytest.mark.slow
def test_many_replicates_of_few_points_have_intervals_that_hold():
    held = []
    for rng in map(np.random.default_rng, range(5)):
        x = np.vstack([np.repeat(rng.uniform(0, 1, (10, 3)), 100, axis=0), rng.random((200, 3))])
        y = np.sin(5 * x + rng.uniform(0, 6, 3)).sum(axis=1) + 0.05 * rng.standard_normal(len(x))
        model = GP(gp.RBFKernel(w=[1, 1, 1]), x[:1000], y[:1000], prior_mean="constant")
        found = model.fit().predict(x[1000:])
        held.append(np.mean((found.lower < y[1000:]) & (y[1000:] < found.upper)))
    assert np.mean(held) > 0.84  # to first order alone, 0.71


def test_a_group_is_not_taken_for_rare_because_a_sample_holds_few_of_its_rows():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.uniform(0, 3, 80_000), np.arange(80_000) % 8000 == 77])
    y = np.sin(x[:, 0]) + 0.1 * rng.standard_normal(len(x))
    noise = gp.GroupNoise([0, 1], 0.1, columns=1)
    result = gp.SparseGP(RBFKernel(1, 2, columns=0), x, y, noise, inducing=8).fit(
        ["h", "w"], restarts=0
    )
    assert "Under 8 rows" not in " ".join(str(result).split())
