import functools
import pickle
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.stats import multivariate_normal
from sklearn.exceptions import NotFittedError
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk
from sklearn.linear_model import BayesianRidge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import gp
from gp.sklearn import EvidenceRegressor, GPRegressor
from tests.support import assert_close, noisy_sine, scattered

both = pytest.mark.parametrize("kind", [GPRegressor, EvidenceRegressor])
# Checks of containers, types and copies, for which one climb in one scale will do.
ABOUT_HANDLING = (
    "_int$|dtype|not_an_array|multioutput|y_2d|no_decision|not_overwritten|weights_shape"
    "|pipeline|pickle|invariance"
)


def linear(n=30, seed=0):
    rng = np.random.default_rng(seed)
    X, yerr = rng.normal(size=(n, 2)), rng.uniform(0.05, 0.5, n)
    return X, 3 + X @ [1, -2] + np.hypot(yerr, 0.4) * rng.normal(size=n), yerr


# The checks' data are often free of noise, or all noise.
@pytest.mark.filterwarnings("ignore::gp.FitWarning")
@parametrize_with_checks([GPRegressor(), EvidenceRegressor(), EvidenceRegressor(ard=True)])
def test_the_estimators_pass_scikit_learns_checks(estimator, check):
    handling = re.search(ABOUT_HANDLING, check.func.__name__) or "readonly_memmap" in check.keywords
    if isinstance(estimator, GPRegressor) and handling:
        default_kernel = "dtype" in check.func.__name__  # which looks at the data
        estimator = GPRegressor(None if default_kernel else gp.RBFKernel(), restarts=0)
    check(estimator)


@both
@pytest.mark.filterwarnings("ignore::gp.FitWarning")
def test_column_names_are_checked_as_scikit_learn_does(kind):
    check_dataframe_column_names_consistency(kind.__name__, kind())


def test_a_given_kernel_predicts_as_scikit_learns_own_with_white_noise():
    (X, y), xo = scattered(30, 2), scattered(5, 2, seed=1)[0]
    yerr = np.linspace(0.1, 0.3, 30)
    ours = GPRegressor(gp.MaternKernel(2, [1, 3]), s=0.5, prior_mean=None, optimize=False)
    kernel = 4 * sk.Matern([1, 3], nu=2.5) + sk.WhiteKernel(0.25)
    theirs = GaussianProcessRegressor(kernel, alpha=yerr**2, optimizer=None).fit(X, y)
    ours.fit(X, y, yerr=yerr)
    mean, cov = theirs.predict(xo, return_cov=True)
    cov += np.median(yerr) ** 2 * np.eye(5)  # theirs leaves the known errors out
    assert_close(ours.predict(xo, return_std=True), [mean, np.sqrt(cov.diagonal())])
    assert_close(ours.predict(xo, return_cov=True)[1], cov)


def test_the_default_needs_no_scaling():
    (X, y), xo = scattered(50, 2), scattered(9, 2, seed=1)[0]
    plain, units = GPRegressor().fit(X, y), np.array([1e-4, 1e5])
    scaled = GPRegressor().fit((X + 1e3) * units, 1e6 * y + 1e9)
    assert_close((scaled.predict((xo + 1e3) * units) - 1e9) / 1e6, plain.predict(xo), 1e-4)
    assert plain.model_.param_names == ["h", "w[0]", "w[1]", "s"]


def test_the_default_finds_fine_detail_beneath_a_trend():
    t, co2 = gp.datasets.mauna_loa()
    t, co2 = t[:400, None], co2[:400]
    train = np.random.default_rng(0).random(400) < 0.6
    misses = GPRegressor().fit(t[train], co2[train]).predict(t[~train]) - co2[~train]
    assert misses.std() < 1  # taking the seasons for noise gives 2


def test_a_search_over_kernels_leaves_them_alone():
    X, y = scattered(40, 1)
    kernels = [gp.LinearKernel(), gp.RBFKernel()]
    pipeline = make_pipeline(StandardScaler(), GPRegressor(restarts=0))
    search = GridSearchCV(pipeline, {"gpregressor__kernel": kernels}, cv=2).fit(X, y)
    assert isinstance(search.best_estimator_[-1].kernel_, gp.RBFKernel)
    assert GPRegressor(kernels[1]).fit(X, y).kernel_.w != 1
    assert all((kernel.params == 1).all() for kernel in kernels)


def test_fixed_parameters_stay_and_a_random_state_is_accepted():
    model = GPRegressor(s=0.3, fixed=["s"], random_state=np.random.RandomState(1))
    assert model.fit(*scattered(20, 1)).s_ == 0.3


@pytest.mark.parametrize(
    "build",
    [
        lambda columns: GPRegressor(gp.RBFKernel(columns=columns)),
        lambda columns: EvidenceRegressor(gp.FourierBasis(7, 2, columns=columns)),
    ],
)
def test_frames_keep_their_names_and_dates(build):
    x, y = noisy_sine()
    frame = pd.DataFrame({"other": x[::-1] ** 2, "when": pd.to_datetime(x, unit="D")})
    expected = build(0).fit(x[:, None], y).predict(x[:, None])
    model = build("when").fit(frame, pd.Series(y, index=np.arange(40, 80)))
    assert_close(model.predict(frame), expected, 1e-4)
    assert_close(pickle.loads(pickle.dumps(model)).predict(frame), expected, 1e-4)


@pytest.mark.parametrize("routed", [False, True])
@pytest.mark.parametrize("model", [GPRegressor(s=0.1, optimize=False), EvidenceRegressor(beta=9)])
def test_errors_are_split_with_the_data(model, routed):
    (X, y, yerr), folds = linear(), KFold(3, shuffle=True, random_state=0)
    expected = np.empty(len(y))
    for train, test in folds.split(X):
        expected[test] = model.fit(X[train], y[train], yerr=yerr[train]).predict(X[test])
    with sklearn.config_context(enable_metadata_routing=routed):
        pipeline = make_pipeline("passthrough", model)
        key = "yerr" if routed else f"{pipeline.steps[-1][0]}__yerr"
        assert_close(cross_val_predict(pipeline, X, y, cv=folds, params={key: yerr}), expected)
    assert abs(cross_val_predict(model, X, y, cv=folds) - expected).max() > 1e-3


@both
def test_a_failed_fit_changes_nothing(kind):
    X, y, yerr = linear()
    model = kind()
    with pytest.raises(ValueError, match="30 rows but yerr has 29"):
        model.fit(X, y, yerr=yerr[1:])
    with pytest.raises(NotFittedError):
        model.predict(X)
    before = model.fit(X, y).predict(X)
    with pytest.raises(ValueError, match="yerr must not be negative"):
        model.fit(X[:, :1], y, yerr=-yerr)
    np.testing.assert_array_equal(model.predict(X), before)
    with pytest.raises(ValueError, match="not both"):
        model.predict(X, return_std=True, return_cov=True)


def test_without_a_basis_the_evidence_estimator_is_bayesian_ridge():
    X, y, _ = linear()
    X, y = X - X.mean(axis=0), y - y.mean()  # which is all that their intercept does
    ours = EvidenceRegressor(fit_intercept=False).fit(X, y)
    flat = dict.fromkeys(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], 0)
    theirs = BayesianRidge(tol=1e-12, fit_intercept=False, **flat).fit(X, y)
    assert_close(ours.predict(X), theirs.predict(X), 1e-7)
    assert_close(ours.coef_, theirs.coef_, 1e-7)
    assert_close([ours.alpha_, ours.beta_], [theirs.lambda_, theirs.alpha_], 1e-6)


def test_with_a_basis_the_evidence_estimator_is_the_model():
    (x, y), basis = noisy_sine(), gp.GaussianBasis(np.linspace(0, 10, 8), 1.5)
    model = gp.EvidenceApproximation(basis, x, y)
    model.fit()
    mean, cov = EvidenceRegressor(basis).fit(x[:, None], y).predict(x[:5, None], return_cov=True)
    assert_close(mean, model.mean(x[:5]))
    assert_close(cov, model.cov(x[:5], noise=True))


@settings(max_examples=10)
@given(st.integers(0, 999), st.floats(0.01, 100), st.floats(0.01, 100), st.booleans())
def test_errors_and_an_intercept_give_the_equivalent_gp(seed, alpha, beta, intercept):
    X, y, yerr = linear(12, seed)
    K, mean = gp.LinearKernel(alpha**-0.5), "constant" if intercept else None
    exact = gp.GP(K, X, y, beta**-0.5, yerr=yerr, prior_mean=mean)
    model = EvidenceRegressor(alpha=alpha, beta=beta, fit_intercept=intercept).fit(X, y, yerr)
    mean, cov = model.predict(X + 1, return_cov=True)
    assert_close(mean, exact.mean(X + 1), 1e-8)
    assert_close(cov, exact.cov(X + 1, noise=True), 1e-8)
    assert_close(model.predict(X + 1, return_std=True)[1] ** 2, cov.diagonal())


def test_with_errors_the_evidence_is_maximised():
    X, y, yerr = linear()

    def cost(u):
        C = X @ X.T / np.exp(u[0]) + np.diag(np.exp(-u[1]) + yerr**2)
        return -multivariate_normal(cov=C).logpdf(y - 3)

    best = minimize(cost, [0, 0])
    model = EvidenceRegressor(fit_intercept=False).fit(X, y - 3, yerr=yerr)
    assert_close(np.log([model.alpha_, model.beta_]), best.x, 1e-4)
    assert_close(model.log_evidence_, -best.fun, 1e-9)


@pytest.mark.slow
def test_scikit_learn_loads_on_first_use_and_is_named_if_missing():
    code = """
import sys, gp
assert "sklearn" not in sys.modules
sys.modules["sklearn"] = None
try:
    gp.sklearn
except ImportError as error:
    print(error)
del sys.modules["sklearn"]
print(gp.sklearn.GPRegressor())
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.endswith("pip install scikit-learn\nGPRegressor()\n")


def test_no_random_state_means_numpys_global_one():
    X, y = scattered(12, 2)

    def starts(seed):
        np.random.seed(seed)  # noqa: NPY002
        return GPRegressor(random_state=None).fit(X, y).result_.history[0], np.random.random()  # noqa: NPY002

    (first, after), (second, _) = starts(0), starts(0)
    assert (first == second).all()
    assert after != np.random.RandomState(0).random()


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.model_.append([11], 5),
        lambda model: setattr(model.model_, "y", -model.model_.y),
        lambda model: setattr(model.model_, "s", 1),
        lambda model: setattr(model.model_, "prior_mean", 9),
        lambda model: setattr(model.model_, "K", gp.ExpSineSquaredKernel()),
        lambda model: setattr(model.model_, "K", gp.MaternKernel(*model.kernel_.params)),
        lambda model: setattr(model.kernel_, "w", 0.2),
    ],
)
def test_predictions_follow_changes_to_the_fitted_model(change):
    (x, y), xo = noisy_sine(15), [[2.5], [11.0]]
    model = GPRegressor(gp.RBFKernel(), restarts=0).fit(x[:, None], y)
    model = pickle.loads(pickle.dumps(model))
    model.model_.mean(xo)
    averaged = model.result_.predict(xo)
    assert_close(model.predict(xo, return_std=True), [averaged.mean, averaged.std])
    change(model)
    present = model.model_.predict(xo)
    assert_close(model.predict(xo, return_std=True), [present.mean, present.std])


@functools.cache
def fitted_to_a_sine(weighted, **settings):
    x, y = noisy_sine(100)
    weights = np.linspace(1, 2, len(y)) if weighted else None
    return GPRegressor(**settings).fit(x[:, None], y, sample_weight=weights)


@pytest.mark.parametrize(
    ("settings", "kind"),
    [
        ({"neighbours": 30}, gp.NeighbourGP),
        ({"inducing": 40}, gp.SparseGP),
        ({"inducing": "auto"}, gp.SparseGP),
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_an_approximate_model_predicts_nearly_as_the_exact_one(settings, kind, weighted):
    found, exact = fitted_to_a_sine(weighted, **settings), fitted_to_a_sine(weighted)
    new = np.array([[1.23], [7.7]])
    assert type(found.model_) is kind
    ours, theirs = (each.predict(new, return_cov=True) for each in (found, exact))
    assert_close(ours[0], theirs[0], 0.01)
    assert_close(ours[1], theirs[1], 0.05)


@pytest.mark.parametrize(
    "settings",
    [{"neighbours": 0}, {"neighbours": 5, "inducing": 5}, {"inducing": 5, "solver": "dense"}],
)
def test_settings_that_name_no_one_model_are_refused(settings):
    with pytest.raises(ValueError, match="neighbours"):
        GPRegressor(**settings).fit(*scattered(20, 2))
