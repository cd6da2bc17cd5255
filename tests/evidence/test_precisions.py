import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import minimize
from sklearn.linear_model import BayesianRidge

from gp import EvidenceApproximation, FitWarning, PolynomialBasis
from tests.evidence.reference import log_evidences, posterior, random_design, sine_model
from tests.support import assert_close, noisy_sine

METHODS = ["global", "fixed-point"]


def two_peaks(alpha, beta):
    """A sine under a cubic: a finite maximum, and a higher limit as α → ∞."""
    x = np.linspace(0, 1, 10)
    t = np.sin(2 * np.pi * x) + 0.25 * np.random.default_rng(1).standard_normal(10)
    return EvidenceApproximation(PolynomialBasis(3), x, t, alpha, beta)


@pytest.mark.parametrize("method", METHODS)
def test_both_methods_reach_the_known_optimum_with_standard_errors(method):
    model = sine_model()
    result = model.fit(method=method)
    assert result.converged
    np.testing.assert_allclose(model.params, [1.5860, 46.207], rtol=5e-5)
    assert_close(result.log_lh, -0.628660, 1e-6)
    assert_close(result.cov, np.linalg.inv(-model.d2loglh_dtheta2), 1e-7)
    assert_close(result.history[[0, -1]], [[1, 1], model.params], 0)


@pytest.mark.parametrize("shape", [(50, 5, None), (40, 8, 3), (20, 40, 10)])
def test_the_fit_matches_bayesian_ridge_without_hyperpriors(shape):
    Phi, t = random_design(*shape)
    flat = dict.fromkeys(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], 0)
    peer = BayesianRidge(fit_intercept=False, tol=1e-13, **flat).fit(Phi, t)
    model = EvidenceApproximation(None, Phi, t)
    np.testing.assert_allclose(model.fit().params, [peer.lambda_, peer.alpha_], rtol=1e-7)
    assert_close(model.mN, peer.coef_, 1e-7)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("c", "unit"), [(1e-3, 1), (1e6, 1), (1e-30, 1e20), (1, 1e-8)])
def test_the_units_do_not_matter(c, unit, method):
    x, y = noisy_sine()
    Phi, t = np.c_[np.ones(40), x], 1 + 2 * x + y - np.sin(x)
    plain = EvidenceApproximation(None, Phi, t)
    plain.fit()
    start = [(unit / c) ** 2, c**-2] if method == "fixed-point" else [1, 1]
    scaled = EvidenceApproximation(None, unit * Phi, c * t, *start)
    scaled.fit(method=method)
    assert_close(scaled.mN * unit / c, plain.mN)


bound_pairs = st.one_of(
    st.just((None, None)),
    st.just("fixed"),
    st.floats(-8, 8).map(lambda u: (np.exp(u), None)),
    st.floats(-8, 8).map(lambda u: (None, np.exp(u))),
    st.floats(-8, 8).map(lambda u: (np.exp(u), np.exp(u + 2))),
)


@given(st.integers(0, 999), st.integers(1, 9), st.integers(1, 9), bound_pairs, bound_pairs)
def test_no_point_of_a_wide_grid_beats_the_fit_under_any_bounds(seed, n, size, for_alpha, for_beta):
    rng = np.random.default_rng(seed)
    Phi = rng.standard_normal((n, size)) * 10 ** rng.uniform(-2, 1, size)
    t, start = rng.standard_normal(n), np.exp(rng.uniform(-6, 6, 2))
    limits = {"alpha": for_alpha, "beta": for_beta}
    ends = [
        (value, value) if pair == "fixed" else (pair[0] or 0, pair[1] or np.inf)
        for pair, value in zip(limits.values(), start, strict=True)
    ]
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        result = EvidenceApproximation(None, Phi, t, *start).fit(
            fixed=[name for name, pair in limits.items() if pair == "fixed"],
            bounds={name: pair for name, pair in limits.items() if pair != "fixed"},
        )
    alphas, betas = (np.geomspace(1e-5, 1e5, 150).clip(*pair) for pair in ends)
    best = log_evidences(Phi, t, alphas[:, None], betas).max()
    assert result.log_lh >= best - 1e-6 * (1 + abs(best))
    assert all(low <= v <= high for v, (low, high) in zip(result.params, ends, strict=True))


def test_re_estimation_follows_the_book_and_stops_at_its_limit():
    model = sine_model()
    with pytest.warns(FitWarning, match="max_iter=3"):
        result = model.fit(method="fixed-point", max_iter=3)
    assert not result.converged
    expected = [(1, 1)]
    for _ in range(3):
        mN, SN = posterior(model.Phi, model.t, *expected[-1])
        gamma, residual = 11 - expected[-1][0] * np.trace(SN), model.t - model.Phi @ mN
        expected.append((gamma / (mN @ mN), (25 - gamma) / (residual @ residual)))
    assert_close(result.history, expected)


@pytest.mark.parametrize(
    "limits", [{"fixed": "alpha"}, {"fixed": "beta"}, {"bounds": {"alpha": (3, None)}}], ids=str
)
def test_re_estimation_honours_fixed_values_and_bounds(limits):
    result = sine_model(0.5, 30).fit(method="fixed-point", **limits)
    assert_close(result.params, sine_model(0.5, 30).fit(**limits).params, 1e-8)


def test_local_methods_stop_at_a_finite_peak_that_the_global_one_names_and_passes():
    local = two_peaks(5e-3, 11).fit(method="fixed-point")
    assert "higher maximum" in str(local)
    assert_close(two_peaks(5e-3, 11).fit(restarts=0).params, local.params, 1e-8)
    model = two_peaks(5e-3, 11)
    with pytest.warns(FitWarning, match=f"alpha runs to infinity.*{local.log_lh:.5f}"):
        model.fit()
    assert_close(model.log_lh, stats.norm(0, np.mean(model.t**2) ** 0.5).logpdf(model.t).sum())


@pytest.mark.parametrize("method", METHODS)
def test_targets_orthogonal_to_the_basis_send_alpha_to_infinity(method):
    model = EvidenceApproximation(None, [[1], [1]], [1, -1])
    with pytest.warns(FitWarning, match="alpha runs to infinity"):
        result = model.fit(method=method)
    assert 1e10 < model.alpha < np.inf
    assert_close([model.beta, model.log_lh, model.mN[0]], [1, -1 - np.log(2 * np.pi), 0])
    assert list(np.isinf(result.stderr)) == [True, False]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("Phi", "t"),
    [([[1, 0], [1, 1], [1, 2]], [1, 3, 5]), ([[1, 0, 0], [0, 2, 0]], [1, 5]), ([[1], [2]], [0, 0])],
)
def test_an_exact_fit_sends_beta_to_infinity(Phi, t, method):
    model = EvidenceApproximation(None, Phi, t)
    with pytest.warns(FitWarning, match="beta runs to infinity"):
        result = model.fit(method=method)
    assert 1e10 < model.beta < np.inf
    assert result.stderr[1] == np.inf
    assert_close(model.mean(Phi), t)


@pytest.mark.parametrize("Phi", [np.eye(3), np.zeros((3, 2))])
def test_data_that_cannot_tell_signal_from_noise_are_reported(Phi):
    result = EvidenceApproximation(None, Phi, [1, 2, 2]).fit()
    assert_close(result.log_lh, stats.norm(0, 3**0.5).logpdf([1, 2, 2]).sum())
    assert "not determined" in str(result)


def test_priors_give_the_optimum_of_the_objective_with_or_without_an_executor():
    priors = {"alpha": stats.lognorm(0.3, scale=0.2), "beta": stats.gamma(2, scale=10)}
    f = pickle.loads(pickle.dumps(sine_model().objective(priors=priors)))
    expected = np.exp(minimize(f.fun, f.x0, jac=f.jac, hess=f.hess, method="trust-exact").x)
    with ThreadPoolExecutor(2) as pool:
        for options in ({}, {"restarts": 0}, {"restarts": 3, "executor": pool, "rng": 1}):
            model = sine_model()
            assert np.isfinite(model.fit(priors=priors, **options).log_evidence)
            np.testing.assert_allclose(model.params, expected, rtol=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "newton"},
        {"max_iter": 0},
        {"restarts": -1},
        {"bounds": {"beta": (2, 1)}},
        {"method": "fixed-point", "priors": {"beta": stats.lognorm(1)}},
    ],
)
def test_a_bad_request_leaves_the_model_unchanged(options):
    model = sine_model()
    with pytest.raises(ValueError, match=r"method|max_iter|restarts|bounds"):
        model.fit(**options)
    assert list(model.params) == [1, 1]


def test_a_fixed_beta_that_is_huge_leaves_alpha_where_the_exact_fit_has_it():
    Phi, t = random_design(4, 9)
    model = EvidenceApproximation(None, Phi, t, beta=1e20)
    model.fit("beta")
    assert_close(model.alpha, 4 / (t @ np.linalg.solve(Phi @ Phi.T, t)), 1e-8)


def test_the_uncertainty_of_the_precisions_moves_the_mean_as_differences_do():
    params, cov = np.array([2.0, 30]), np.array([[1, 0.5], [0.5, 9]])
    steps = 1e-5 * np.diag(params)
    up, down = ([sine_model(*params + h).mean([0.3])[0] for h in each] for each in (steps, -steps))
    slopes = np.subtract(up, down) / (2e-5 * params)
    model = sine_model(*params)
    assert_close(model.var([0.3], param_cov=cov) - model.var([0.3]), [slopes @ cov @ slopes], 1e-6)


def test_the_climbs_curvature_is_the_average_information():
    Phi, t = random_design(7, 3)
    inverse = np.linalg.inv(Phi @ Phi.T / 2 + np.eye(7) / 5)
    moves = np.array([Phi @ Phi.T / 2**2, np.eye(7) / 5**2]) @ inverse @ t
    found = EvidenceApproximation(None, Phi, t, 2, 5)._evidence.information
    assert_close(found, moves @ inverse @ moves.T / 2)
