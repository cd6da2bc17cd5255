"""Weights, several targets, draws and warnings, against scikit-learn and whole matrices."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.stats import multivariate_normal
from sklearn.base import clone
from sklearn.feature_selection import SelectFromModel
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk
from sklearn.linear_model import ARDRegression, BayesianRidge
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold, cross_val_predict

import gp
from gp.sklearn import EvidenceRegressor, GPRegressor
from tests.evidence.test_relevance import sparse
from tests.support import assert_close, scattered
from tests.test_sklearn import both, linear

FLAT = dict.fromkeys(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], 0)


def weighted_sine(replicates):
    rng = np.random.default_rng(0)
    X, weights = rng.uniform(0, 10, (45 // replicates, 1)), rng.uniform(0.2, 5, 45)
    X = rng.permutation(X.repeat(replicates, axis=0))
    return X, np.sin(X[:, 0]) + 0.2 * rng.standard_normal(45) / np.sqrt(weights), weights


@pytest.mark.parametrize("replicates", [1, 3])
@pytest.mark.parametrize("solver", ["dense", "statespace"])
def test_weights_divide_the_variance_of_the_fitted_noise(replicates, solver):
    X, y, weights = weighted_sine(replicates)
    relative, kernel = weights / np.median(weights), gp.MaternKernel(nu=1.5)

    def cost(u):
        h, w, s = np.exp(u)
        C = h**2 * sk.Matern(w, nu=1.5)(X) + np.diag(s**2 / relative + 0.05**2 * (replicates == 1))
        return -multivariate_normal(cov=C).logpdf(y)

    best, yerr = minimize(cost, [0, 1, -2]), 0.05 if replicates == 1 else None
    model = GPRegressor(kernel, prior_mean=None, priors=None, solver=solver)
    model.fit(X, y, yerr, weights)
    assert_close([*model.kernel_.params, model.s_], np.exp(best.x), 1e-3)
    assert_close(model.model_.log_lh, -best.fun, 1e-6)
    assert_close(model.log_marginal_likelihood_value_, -best.fun, 1e-6)
    assert_close(model.predict(X), model.model_.mean(X), 1e-8)


def test_a_frequency_table_gives_the_fit_of_its_observations():
    rng = np.random.default_rng(0)
    x = np.repeat(np.arange(12.0), 15)
    y = np.round(2 * np.sin(x / 2) + 0.6 * rng.standard_normal(len(x)))
    table, counts = np.unique(np.column_stack([x, y]), axis=0, return_counts=True)
    whole = GPRegressor().fit(x[:, None], y)
    brief = GPRegressor().fit(table[:, :1], table[:, 1], sample_weight=counts)
    assert_close(*(each.predict(table[:, :1], return_std=True) for each in (brief, whole)), 1e-4)
    with pytest.raises(MemoryError, match="divide them by their sum"):
        GPRegressor().fit(table[:, :1], table[:, 1], sample_weight=counts * 1e12)


@pytest.mark.parametrize("estimator", [GPRegressor, EvidenceRegressor])
@pytest.mark.parametrize("distinct", [False, True])
def test_a_surveys_whole_weights_are_not_counts(estimator, distinct):
    rng = np.random.default_rng(0)
    age = rng.integers(18, 40, 80)
    rows = np.column_stack([age, np.round(age / 10 + rng.standard_normal(80), int(distinct))])
    rows = np.unique(rows, axis=0) if distinct else rows
    X, y, weights = rows[:, :1], rows[:, 1], 1e12 * rng.integers(2, 5, len(rows))
    whole, shares = (estimator().fit(X, y, sample_weight=w) for w in (weights, weights / 7e12))
    assert_close(*(each.predict(X, return_std=True) for each in (whole, shares)), 1e-4)


@pytest.mark.parametrize("replicates", [1, 3])
def test_new_observations_have_the_median_weight_even_at_training_points(replicates, tmp_path):
    X, y, weights = weighted_sine(replicates)
    ours = GPRegressor(gp.RBFKernel(), s=0.3, prior_mean=None, optimize=False)
    variances = 0.09 * np.median(weights) / weights
    theirs = GaussianProcessRegressor(sk.RBF(), alpha=variances, optimizer=None).fit(X, y)
    mean, std = theirs.predict(X, return_std=True)
    ours.fit(X, y, sample_weight=weights).model_.save(tmp_path / "model.npz")
    assert_close(ours.predict(X, return_std=True), [mean, np.hypot(std, 0.3)])
    assert_close(gp.load(tmp_path / "model.npz").var(X, noise=True), std**2 + 0.09)


def test_the_fitted_model_weighs_copies_of_a_row_as_the_fit_did():
    X, y, weights = (each.repeat(3, axis=0) for each in weighted_sine(1))
    model = GPRegressor(gp.RBFKernel(), prior_mean=None).fit(X, y, sample_weight=weights)
    once = clone(model).fit(X[::3], y[::3], sample_weight=weights[::3])
    assert_close(model.model_.mean(X), once.model_.mean(X), 1e-5)


@pytest.mark.parametrize("copies", [1, 2])
def test_steep_weights_among_equally_noisy_rows_do_not_make_the_fit_follow_the_noise(copies):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 10, (500, 1))
    y, weights = np.sin(X[:, 0]) + 0.3 * rng.standard_normal(500), 0.9 ** np.arange(100)
    X_old, y_old, weights = (each[:100].repeat(copies, axis=0) for each in (X, y, weights))
    model = GPRegressor().fit(X_old, y_old, sample_weight=weights)
    mean, std = model.predict(X[100:], return_std=True)
    unweighted = GPRegressor().fit(X[:100], y[:100]).predict(X[100:])
    assert (mean - y[100:]).std() < 1.05 * (unweighted - y[100:]).std()
    assert 0.92 < np.mean(abs(mean - y[100:]) < 1.96 * std) < 0.99
    assert np.ptp(model.model_.yerr**2 * weights**model.weight_power_) < 1e-12
    assert_close(model.model_.mean(X), model.predict(X), 1e-6)
    for as_given in ({"priors": None}, {"s": 0.3, "fixed": "s"}):
        model = GPRegressor(**as_given).fit(X[:40], y[:40], sample_weight=0.8 ** np.arange(40))
        assert model.weight_power_ == 1


def test_weights_too_steep_to_fit_as_given_are_flattened():
    X = np.linspace(0, 10, 40)[:, None]
    y = np.sin(X[:, 0]) + 0.2 * np.random.default_rng(0).standard_normal(40)
    model = GPRegressor().fit(X, y, sample_weight=np.geomspace(1e-120, 1, 40))
    assert 0.1 < model.s_ < 0.3
    assert (model.predict(X) - np.sin(X[:, 0])).std() < 0.15


def test_steep_weights_are_flattened_among_replicates_too():
    rng = np.random.default_rng(0)
    X = np.tile(np.arange(4.0), 20)[:, None]
    y = 2 * np.sin(X[:, 0]) + 0.3 * rng.standard_normal(80)
    model = GPRegressor(restarts=0).fit(X, y, sample_weight=0.9 ** np.arange(80))
    assert model.weight_power_ < 0.5
    assert 0.25 < model.s_ < 0.4


def test_weights_apply_to_a_noise_object():
    X, y, weights = weighted_sine(1)
    noise = gp.VaryingNoise([0, 10], [0.1, 0.3])
    model = GPRegressor(gp.RBFKernel(), s=noise, restarts=0).fit(X, y, sample_weight=weights)
    assert isinstance(model.s_, gp.VaryingNoise)
    assert_close(model.model_.yerr, model.s_(X) * np.sqrt(np.median(weights) / weights))
    assert_close(model.model_.log_lh, model.log_marginal_likelihood_value_)
    assert_close(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


@pytest.mark.parametrize("values", [1, 9])
def test_a_frequency_table_counts_observations_as_in_bayesian_ridge(values):
    rng = np.random.default_rng(0)
    X = rng.geometric(0.6, (2000, 1)).clip(max=6)
    y = rng.binomial(values, 0.1 * X[:, 0])
    table, counts = np.unique(np.c_[X, y], axis=0, return_counts=True)
    ours = EvidenceRegressor(fit_intercept=False).fit(table[:, :1], table[:, 1], None, counts)
    theirs = BayesianRidge(tol=1e-12, fit_intercept=False, **FLAT).fit(X, y)
    assert_close(ours.predict(X, return_std=True), theirs.predict(X, return_std=True), 1e-7)


@pytest.mark.parametrize("errors", [0, 1])
@pytest.mark.parametrize("beta", [None, 400])
def test_other_weights_divide_the_noise_of_a_linear_model(errors, beta):
    (X, y, yerr), weights = linear(), np.geomspace(1e-4, 1e-2, 30)
    y += 0.1 * np.random.default_rng(1).standard_normal(30) / np.sqrt(weights)
    model = EvidenceRegressor(beta=beta).fit(X, y, errors * yerr, weights)
    variances = (1 if beta else weights.mean()) / weights / model.beta_ + errors * yerr**2
    K = gp.LinearKernel(model.alpha_**-0.5)
    exact = gp.GP(K, X, y, yerr=np.sqrt(variances), prior_mean="constant")
    assert model.weight_power_ == 1
    assert_close(model.predict(X + 1), exact.mean(X + 1), 1e-8)
    assert_close(model.log_marginal_likelihood_value_, exact.log_lh, 1e-8)


@pytest.mark.parametrize("ard", [False, True])
@pytest.mark.parametrize("weights", [0.5 ** np.arange(60), np.ceil(1.8 ** np.arange(60))])
def test_steep_weights_do_not_make_a_linear_model_follow_the_noise(ard, weights):
    (X, y), (new, wanted) = sparse(60, 4, noise=0.3), sparse(300, 4, 1, noise=0.3)
    model = EvidenceRegressor(ard=ard).fit(X, y, sample_weight=weights)
    mean, std = model.predict(new, return_std=True)
    assert 0.24 < model.beta_**-0.5 < 0.36
    assert np.mean(abs(mean - wanted) < 1.96 * std) > 0.9


@pytest.mark.parametrize("counts", [np.full(20, 2), 1 + (np.arange(20) == 7)])
def test_copies_of_a_row_do_not_pass_for_data_without_noise_in_a_wide_linear_model(counts):
    X, y = sparse(20, 25)
    once, weighted = (EvidenceRegressor().fit(X, y, sample_weight=w) for w in (None, counts))
    copied = EvidenceRegressor().fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_close([copied.beta_, weighted.beta_], [once.beta_] * 2, 0.1)
    assert_close(copied.predict(X), weighted.predict(X))


@pytest.mark.parametrize("ard", [False, True])
def test_rows_of_next_to_no_weight_do_not_widen_a_linear_models_intervals(ard):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3))
    y = X @ [2, -1, 0] + 0.3 * rng.standard_normal(500)
    for weights in np.where(np.arange(500) < 200, 1, 1e-6), 0.98 ** np.arange(500):
        model = EvidenceRegressor(ard=ard).fit(X, y, sample_weight=weights)
        assert abs(model.predict(X, return_std=True)[1] / 0.3 - 1).max() < 0.25


@both
@pytest.mark.parametrize("yerr", [None, 0.1])
def test_a_weight_that_stands_in_for_zero_leaves_its_row_out(kind, yerr):
    (X, y, _), kept = linear(), np.arange(30) % 3 > 0
    found = kind().fit(X, y, yerr, np.where(kept, 1, 1e-12)).predict(X, return_std=True)
    assert_close(found, kind().fit(X[kept], y[kept], yerr).predict(X, return_std=True))


@pytest.mark.parametrize("weights", [np.geomspace(1e-20, 1, 45), np.r_[1e12, np.ones(44)]])
def test_weights_that_span_many_decades_keep_their_rows(weights):
    X, y, _ = weighted_sine(1)
    model = GPRegressor(gp.RBFKernel(), s=0.3, optimize=False).fit(X, y, sample_weight=weights)
    assert len(model.model_.y) == 45


@both
@pytest.mark.parametrize("weights", [np.ones(29), -np.ones(30), np.full(30, np.nan), np.zeros(30)])
def test_bad_weights_are_refused(kind, weights):
    with pytest.raises(ValueError, match="sample_weight"):
        kind().fit(*linear()[:2], sample_weight=weights)


@pytest.mark.parametrize(
    ("kind", "table"),
    [
        (partial(GPRegressor, gp.LinearKernel(), restarts=0), pd.DataFrame),
        *((EvidenceRegressor, table) for table in (np.array, pd.DataFrame, np.ndarray.tolist)),
    ],
)
def test_each_of_several_targets_is_fitted_as_it_would_be_alone(kind, table):
    X, y, yerr = linear()
    Y, errors = np.c_[y, 1e3 * linear(seed=1)[2] + 500 * X[:, 0]], np.c_[yerr, 9 * yerr]
    model = kind().fit(X, table(Y), errors)
    alone = [kind().fit(X, Y[:, j], errors[:, j]) for j in range(2)]
    for option in ("return_std", "return_cov"):
        for j, each in enumerate(alone):
            found = model.predict(X[:4], **{option: True})
            for got, wanted in zip(found, each.predict(X[:4], **{option: True}), strict=True):
                assert_close(got[..., j], wanted)
    total = sum(each.log_marginal_likelihood_value_ for each in alone)
    assert_close(model.log_marginal_likelihood_value_, total)
    assert_close(model.score(X, table(Y)), r2_score(Y, model.predict(X)))
    assert model.sample_y(X[:4], 3).shape == (4, 2, 3)
    assert model.fit(X, y).predict(X).shape == (30,)


@both
def test_draws_have_the_predicted_mean_and_covariance(kind):
    model, xo = kind().fit(*linear()[:2]), [[4, 4], [4, 4.5], [0, 0]]
    (mean, cov), draws = model.predict(xo, return_cov=True), model.sample_y(xo, 20_000)
    assert abs(draws.mean(axis=1) - mean).max() < 0.03 * cov.max() ** 0.5
    assert abs(np.cov(draws) - cov).max() < 0.05 * cov.max()
    np.testing.assert_array_equal(model.sample_y(xo), model.sample_y(xo))


def test_the_log_marginal_likelihood_is_scikit_learns():
    X, y = scattered(40, 1)
    theirs = GaussianProcessRegressor(1.0 * sk.RBF() + sk.WhiteKernel(0.1)).fit(X, y)
    ours = GPRegressor(gp.RBFKernel(), prior_mean=None).fit(X, y)
    assert_close(ours.log_marginal_likelihood_value_, theirs.log_marginal_likelihood_value_, 1e-6)


def test_a_parameter_that_ends_on_a_given_bound_warns():
    X, y = scattered(40, 1)
    with pytest.warns(gp.FitWarning, match=r"bounds: s = 0.5 \(lower\)\."):
        GPRegressor(bounds={"s": (0.5, 2), "w": (1e-3, 1e3)}).fit(X, y)
    assert GPRegressor(bounds={"s": (1e-3, 2)}).fit(X, y).s_ < 0.5  # and gives no warning


def test_with_sparse_rows_the_default_passes_the_maximum_that_one_climb_ends_on():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(150, 8))
    y = X @ np.linspace(0.1, 0.5, 8) + rng.standard_t(3, 150)
    one = GPRegressor(restarts=0).fit(X, y).log_marginal_likelihood_value_
    assert GPRegressor().fit(X, y).log_marginal_likelihood_value_ > one + 1


def test_ard_gives_scikit_learns_weights():
    X, y = sparse(80, 8)
    ours = EvidenceRegressor(ard=True, fit_intercept=False).fit(X, y)
    theirs = ARDRegression(
        fit_intercept=False, tol=1e-12, max_iter=9999, threshold_lambda=1e9, **FLAT
    ).fit(X, y)
    assert_close(ours.coef_, theirs.coef_, 1e-6)
    assert ((ours.alpha_ == np.inf) == (theirs.coef_ == 0)).all()


@pytest.mark.parametrize("yerr", [None, np.linspace(0.1, 0.4, 80)])
def test_ard_integrates_the_intercept_out_and_needs_no_scaling(yerr):
    (X, y), units = sparse(80, 8), np.geomspace(1e-6, 1e6, 8)
    X, y = np.c_[(X + 50) * units, np.full(80, 0.1)], y + 1e3
    model = EvidenceRegressor(ard=True).fit(X, y, yerr)
    scaled = X / np.sqrt(model.alpha_)
    centred = scaled - scaled.mean(axis=0)
    exact = gp.GP(
        gp.LinearKernel(), centred, y, model.beta_**-0.5, yerr=yerr, prior_mean="constant"
    )
    assert_close(model.log_evidence_, exact.log_lh, 1e-8)
    assert_close(model.predict(X), exact.mean(centred))
    assert_close(model.predict(X), X @ model.coef_ + model.intercept_)
    assert abs(exact.dloglh_dtheta * exact.params).max() < 1e-3
    assert abs(model.coef_[:3] * units[:3] - [2, -1, 1.5]).max() < 0.2
    assert model.coef_[-1] == 0


@pytest.mark.parametrize(("size", "yerr"), [(100, None), (60, 0.1)])
def test_ards_deviations_hold_on_new_data(size, yerr):
    (new, t), shares = sparse(300, size, 99), []
    for seed in range(2 if yerr else 6):
        model = EvidenceRegressor(ard=True).fit(*sparse(40, size, seed), yerr)
        mean, std = model.predict(new, return_std=True)
        shares.append(np.mean(abs(mean - t) < 1.96 * std))
    assert 0.93 < np.mean(shares) < 0.995


def sites(n, seed, kind="str"):
    """Each site has an offset, and one also has a slope of its own."""
    rng = np.random.default_rng(seed)
    x, site = rng.uniform(0, 5, n), rng.integers(0, 4, n)
    f = x + np.array([0, 30, -20, 5])[site] + 0.5 * x * (site == 1)
    frame = pd.DataFrame({"site": pd.Series(np.array(list("abcd"))[site], dtype=kind), "x": x})
    return frame, f + 0.1 * rng.standard_normal(n)


@pytest.mark.parametrize("kind", ["str", "category"])
@pytest.mark.parametrize("table", [pd.DataFrame, pd.DataFrame.to_numpy])
def test_the_default_kernel_learns_how_labels_differ(kind, table):
    (X, y), (new, wanted) = sites(80, 0, kind), sites(200, 1, kind)
    mean, std = GPRegressor().fit(table(X), y).predict(table(new), return_std=True)
    assert (mean - wanted).std() < 0.13  # offsets alone leave 0.3
    assert 0.88 < np.mean(abs(mean - wanted) < 1.96 * std) < 1


@pytest.mark.parametrize("ard", [False, True])
def test_a_linear_model_takes_labels_as_an_encoder_would_give_them(ard):
    X, y = sites(40, 0)
    encoded = np.c_[pd.get_dummies(X.site), X.x].astype(float)
    direct, given = (EvidenceRegressor(ard=ard).fit(each, y) for each in (X, encoded))
    assert_close(direct.weights_, given.coef_, 1e-7)
    assert_close(direct.predict(X, return_std=True), given.predict(encoded, return_std=True), 1e-7)


def test_a_selector_keeps_or_drops_a_column_of_labels_whole():
    X, y = sites(80, 0)
    X["shift"], X["other"] = ["day", "night"] * 40, np.cos(np.arange(80))
    selector = SelectFromModel(EvidenceRegressor(ard=True), threshold=0.5).fit(X, y)
    assert selector.get_feature_names_out().tolist() == ["site", "x"]
    assert selector.transform(X).shape == (80, 2)
    assert abs(selector.estimator_.coef_[0] - np.std([0, 31.25, -20, 5])) < 0.2


@pytest.mark.parametrize("left_out_by", ["rows", "weights"])
def test_with_ard_a_new_label_is_like_the_others_whichever_of_them_is_pruned(left_out_by):
    rng, offsets = np.random.default_rng(0), np.array([0, 0, 0, 0, 9, 12, 15, 7.0])
    site = np.arange(80) % 8
    X, y = pd.DataFrame({"site": pd.Categorical(site)}), offsets[site] + rng.normal(0, 0.1, 80)
    old, model = site < 7, EvidenceRegressor(ard=True)
    model.fit(*((X[old], y[old]) if left_out_by == "rows" else (X, y, None, 1.0 * old)))
    mean, std = model.predict(X[~old], return_std=True)
    assert abs(mean - offsets[:7].mean()).max() < 0.1
    assert abs(std / offsets[:7].std(ddof=1) - 1).max() < 0.1


@both
@pytest.mark.parametrize("columns", [["site"], ["site", "shift"]])
def test_labels_alone_will_do(kind, columns):
    X, y = sites(60, 0)
    X["shift"] = ["day", "night"] * 30
    assert kind().fit(X[columns], y).score(X[columns], y) > 0.98


@pytest.mark.parametrize("model", [GPRegressor(), EvidenceRegressor(), EvidenceRegressor(ard=True)])
def test_a_label_that_a_fold_lacks_is_a_new_group_with_a_wide_deviation(model):
    X, y = sites(60, 0)
    new = X.site == "d"
    model = pickle.loads(pickle.dumps(clone(model).fit(X[~new], y[~new])))
    mean, std = model.predict(X, return_std=True)
    assert std[~new].max() < 1 < 10 < std[new].min()
    assert (abs(mean - y) < 2 * std)[new].all()
    assert np.isfinite(cross_val_predict(model, X, y, groups=X.site, cv=GroupKFold(2))).all()
