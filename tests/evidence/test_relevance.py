"""One α a weight, against the book's formulas on whole matrices and scikit-learn."""

import pickle
import warnings

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats
from scipy.optimize import minimize
from sklearn.datasets import load_diabetes
from sklearn.linear_model import ARDRegression

import gp
from gp import EvidenceApproximation, FitWarning
from tests.evidence.reference import random_design
from tests.support import assert_close

ALPHA = np.array([0.5, np.inf, 3, 20, np.inf, 0.1])


def covariance(Phi, params):
    return Phi / params[:-1] @ Phi.T + np.eye(len(Phi)) / params[-1]


def log_evidence(Phi, t, params):
    return stats.multivariate_normal(cov=covariance(Phi, params)).logpdf(t)


def sparse(n, size, seed=0, noise=0.5):
    rng = np.random.default_rng(seed)
    Phi = rng.standard_normal((n, size))
    return Phi, Phi[:, :3] @ [2, -1, 1.5] + noise * rng.standard_normal(n)


def unfitted(Phi, t):
    return EvidenceApproximation(None, Phi, t, np.ones(Phi.shape[1]))


def machine(n=60, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-10, 10, n)
    t = np.sinc(x / np.pi) + 0.1 * rng.standard_normal(n)
    return EvidenceApproximation(gp.GaussianBasis(x, 2), x, t, np.ones(n + 1))


@pytest.mark.parametrize("n", [3, 20])
@pytest.mark.parametrize("alpha", [ALPHA, np.full(6, np.inf), np.arange(1.0, 7)])
def test_the_evidence_and_the_posterior_are_those_of_the_whole_covariance(n, alpha):
    (Phi, t), new = random_design(n, 6), random_design(4, 6, seed=1)[0]
    model = EvidenceApproximation(None, Phi, t, alpha, 4)
    gain = (Phi / alpha).T @ np.linalg.inv(covariance(Phi, model.params))
    SN = np.diag(1 / alpha) - gain @ (Phi / alpha)
    assert_close(model.log_evidence, log_evidence(Phi, t, model.params))
    assert_close(model.mN, gain @ t)
    assert_close(model.SN, SN)
    assert_close(model.gamma, np.trace(Phi @ gain))
    assert_close(model.cov(new), new @ SN @ new.T)
    assert_close(model.var(new, noise=True), (new @ SN @ new.T).diagonal() + 1 / 4)
    assert model.relevant.tolist() == np.flatnonzero(alpha < np.inf).tolist()
    exact = model.to_gp()
    assert_close(exact.log_lh, model.log_lh)
    assert_close(exact.mean(new), model.mean(new))
    assert_close(exact.loo(), model.loo())


@pytest.mark.parametrize("n", [3, 20])
def test_the_derivatives_match_differences(n):
    model, new = EvidenceApproximation(None, *random_design(n, 6), ALPHA, 4), np.eye(6)
    params, p = model.params, 7
    first, second, slopes = np.zeros(p), np.zeros((p, p)), np.zeros((p, 6))
    for i in np.flatnonzero(params < np.inf):
        up, down = model.copy(), model.copy()
        up.params, down.params = (params * (1 + sign * 1e-5 * np.eye(p)[i]) for sign in (1, -1))
        step = 2e-5 * params[i]
        first[i], slopes[i] = (up.log_lh - down.log_lh) / step, (up.mN - down.mN) / step
        second[i] = (up.dloglh_dtheta - down.dloglh_dtheta) / step
    assert_close(model.dloglh_dtheta, first, 1e-7)
    assert_close(model.d2loglh_dtheta2, second, 1e-7)
    cov = np.eye(p) + 0.5
    added = model.var(new, param_cov=cov) - model.var(new)
    assert_close(added, (slopes.T @ cov @ slopes).diagonal(), 1e-7)


def test_draws_follow_the_posterior_and_leave_pruned_weights_at_zero():
    model = EvidenceApproximation(None, *random_design(8, 6), ALPHA, 4)
    draws = model.sample(np.eye(6), 20_000, rng=0)
    assert not draws[:, [1, 4]].any()
    assert abs(np.cov(draws.T) - model.SN).max() < 0.05 * model.SN.max()
    assert abs(draws.mean(axis=0) - model.mN).max() < 0.03 * model.SN.max() ** 0.5


@pytest.mark.parametrize("method", ["global", "fixed-point"])
def test_the_diabetes_data_give_scikit_learns_weights(method):
    X, y = load_diabetes(return_X_y=True)
    y -= y.mean()
    flat = dict.fromkeys(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], 0)
    peer = ARDRegression(fit_intercept=False, tol=1e-9, max_iter=5000, **flat).fit(X, y)
    model = unfitted(X, y)
    result = model.fit(method=method)
    assert result.converged
    assert model.relevant.tolist() == np.flatnonzero(peer.coef_).tolist()
    assert_close(model.mN, peer.coef_, 1e-6)
    assert_close(result.log_lh, log_evidence(X, y, np.append(peer.lambda_, peer.alpha_)), 1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_no_single_precision_can_improve_on_a_fit(seed):
    model = machine(seed=seed)
    result = model.fit(priors=None)
    Phi, t = model.Phi, model.t
    inverse = np.linalg.inv(covariance(Phi, model.params))
    S, Q = (Phi.T @ inverse @ Phi).diagonal(), Phi.T @ inverse @ t
    assert result.converged
    assert 3 <= len(model.relevant) <= 10
    assert (Q**2 < S * (1 + 1e-3)).all()
    assert_close((Q**2 / S)[model.relevant], np.ones(len(model.relevant)), 1e-3)
    assert abs(model.dloglh_dtheta[-1] * model.beta) < 1e-4
    assert (result.history[-1] == result.params).all()


def test_the_fit_does_not_depend_on_the_units_of_any_column():
    (Phi, t), units = sparse(50, 8), np.geomspace(1e-30, 1e30, 8)
    plain, scaled = unfitted(Phi, t), unfitted(Phi * units, 1e20 * t)
    plain.fit(), scaled.fit()
    assert_close(scaled.mN * units / 1e20, plain.mN, 1e-6)
    assert_close(scaled.var(Phi * units) / 1e40, plain.var(Phi), 1e-6)


def test_repeated_and_empty_columns_change_nothing():
    Phi, t = sparse(50, 5)
    plain, padded = unfitted(Phi, t), unfitted(np.c_[Phi, Phi, 0 * t], t)
    assert_close(padded.fit(priors=None).log_lh, plain.fit(priors=None).log_lh, 1e-9)


def test_fixed_values_and_bounds_hold_and_the_rest_is_at_its_best():
    Phi, t = sparse(40, 4)
    model = EvidenceApproximation(None, Phi, t, [7, 1, 1, 1])
    result = model.fit(["alpha[0]"], {"alpha": (1, 50)})

    def cost(u):
        return -log_evidence(Phi, t, np.append(7, np.exp(u)))

    best = minimize(cost, np.ones(4), bounds=[(0, np.log(50))] * 3 + [(None, None)], tol=1e-14)
    assert_close(model.params, np.append(7, np.exp(best.x)), 1e-4)
    assert "on its upper bound" in str(result)


def test_a_weight_that_is_fixed_as_pruned_stays_out():
    model = EvidenceApproximation(None, *sparse(40, 4), [np.inf, 1, 1, 1])
    model.fit("alpha[0]")
    assert model.mN[0] == 0


def test_priors_move_the_fit_to_the_mode_of_the_posterior():
    (Phi, t), prior = sparse(40, 6), stats.lognorm(1)
    model = unfitted(Phi, t)
    assert model.fit(priors={"alpha": prior}).converged
    best = minimize(
        lambda u: -log_evidence(Phi, t, np.exp(u)) - prior.logpdf(np.exp(u[:-1])).sum(), np.zeros(7)
    )
    assert_close(model.params, np.exp(best.x), 1e-3)
    result = model.fit(priors={"beta": stats.lognorm(0.01, scale=2)})
    assert abs(model.beta - 2) < 0.01
    assert len(model.relevant) < 6
    assert (result.predict(Phi).std > 0.5**0.5).all()


def test_restarts_never_lose_and_sometimes_gain():
    gains = [
        machine(seed=k).fit(priors=None, restarts=6).log_lh
        - machine(seed=k).fit(priors=None).log_lh
        for k in range(4)
    ]
    assert min(gains) > -1e-9
    assert max(gains) > 0.01


def test_the_table_has_the_relevant_weights_with_their_standard_errors():
    model = machine(100)
    result = model.fit(priors=None)
    names = [f"alpha[{i}]" for i in model.relevant]
    assert result.to_frame().index.tolist() == [*names, "beta"]
    assert f"{len(names)} of 101 weights are relevant" in str(result)
    assert f"{len(names)} of 101 weights" in repr(result)
    finite = np.flatnonzero(model.params < np.inf)
    cov = np.linalg.inv(-model.d2loglh_dtheta2[np.ix_(finite, finite)])
    assert_close(result.stderr[-1], cov[-1, -1] ** 0.5, 1e-4)


def test_a_basis_that_passes_through_every_point_warns():
    model = unfitted(*sparse(30, 8, noise=0))
    with pytest.warns(FitWarning, match="beta runs to infinity"):
        model.fit()
    assert model.relevant.tolist() == [0, 1, 2]
    assert_close(model.mN[:3], [2, -1, 1.5])


def test_an_optimiser_of_ones_own_works_on_the_weights_that_are_not_pruned():
    model = unfitted(*sparse(40, 4))
    model.set_param("alpha[3]", np.inf)
    f, best = model.objective(), model.copy().fit("alpha[3]")
    found = minimize(f.fun, f.x0, jac=f.jac, hess=f.hess, method="trust-exact")
    f.apply(found.x)
    assert model.relevant.tolist() == [0, 1, 2]
    assert_close(model.log_evidence, best.log_lh, 1e-8)
    with pytest.raises(ValueError, match="beta"):
        model.set_param("beta", np.inf)


def test_running_out_of_rounds_warns():
    with pytest.warns(FitWarning, match="max_iter=1,"):
        machine().fit(max_iter=1)


def covered(found, truth):
    return np.mean((found.lower < truth) & (truth < found.upper))


@pytest.mark.parametrize("size", [25, 100])
def test_with_few_rows_a_default_fit_holds_on_new_data_where_the_evidence_alone_does_not(size):
    (new, t), shares = sparse(300, size, 99), []
    for seed in range(6):
        model, plain = (unfitted(*sparse(40, size, seed)) for _ in range(2))
        assert model.fit().converged
        with warnings.catch_warnings(action="ignore", category=FitWarning):
            plain.fit(priors=None)
        shares.append([covered(each.predict(new), t) for each in (model, plain)])
    bounded, alone = np.mean(shares, axis=0)
    assert 0.93 < bounded < 0.99
    assert alone < 0.92


def test_the_held_out_bound_is_reported_and_leaves_each_alpha_at_its_best():
    model = unfitted(*sparse(40, 100))
    assert "predicts held-out rows best" in " ".join(str(model.fit()).split())
    assert 0.25 < 1 / model.beta < 1  # the truth is 0.25
    assert_close(model.copy().fit("beta", restarts=0).log_lh, model.log_lh, 1e-8)


def test_a_bound_that_beta_does_not_reach_changes_nothing():
    free = unfitted(*sparse(200, 4)).fit()
    assert unfitted(*sparse(200, 4)).fit(bounds={"beta": (0, 1.5 * free.params[-1])}).converged


def test_copies_of_a_row_do_not_pass_for_held_out_data():
    Phi, t = sparse(30, 100)
    model = unfitted(np.r_[Phi, Phi[::-1]], np.r_[t, t[::-1]])
    model.fit()
    assert 1 / model.beta > 0.2


def test_a_result_adds_the_jackknife_variance_that_the_noise_does_not_hold_already():
    (Phi, t), new = sparse(100, 6), 3 * sparse(9, 6, 1)[0]
    model, moves = unfitted(Phi, t), []
    result = model.fit()
    for k in range(5):
        part = unfitted(*(np.delete(each, slice(k, None, 5), axis=0) for each in (Phi, t)))
        part.fit(priors=None)
        moves.append(part.mN - model.mN)
    jackknife, at_the_data = (
        0.8 * ((each @ np.transpose(moves)) ** 2).sum(1) for each in (new, Phi)
    )
    assert_close(result.predict(new, noise=False).std ** 2 - model.var(new), jackknife, 1e-4)
    added = result.predict(new).std ** 2 - model.var(new, noise=True)
    assert_close(added, np.maximum(jackknife - at_the_data.mean(), 0), 1e-4)


@pytest.mark.parametrize(("n", "size"), [(6, 3), (40, 25)])
def test_a_results_intervals_hold_for_the_function_too_and_with_very_few_rows(n, size):
    (new, t), f, shares = sparse(300, size, 99), sparse(300, size, 99, noise=0)[1], []
    for seed in range(6):
        result = (model := unfitted(*sparse(n, size, seed))).fit()
        found = result.predict(new)
        shares.append([covered(found, t), covered(result.predict(new, noise=False), f)])
        assert (found.std >= model.predict(new).std).all()
        assert_close(found.upper, stats.t(n - 1, found.mean, found.std).ppf(0.975))
    assert np.mean(shares, axis=0).min() > 0.93


def test_the_band_of_a_plot_counts_the_pruning_and_so_holds_the_function():
    shares = []
    for seed in range(3):
        result = (model := machine(60, seed)).fit(priors=None)
        ax = model.plot(Figure().subplots(), nstd=1.96)
        x, edge = ax.collections[0].get_paths()[0].vertices.T
        found, truth = result.predict(x, noise=False), np.sinc(x / np.pi)
        assert_close(abs(edge - found.mean), 1.96 * found.std)
        drawn = np.mean(abs(truth - found.mean) < abs(edge - found.mean))
        shares.append([drawn, covered(model.predict(x, noise=False), truth)])
    drawn, books = np.mean(shares, axis=0)
    assert books < 0.85 < drawn


def test_a_fitted_model_survives_a_file_and_its_result_a_pickle(tmp_path):
    model = machine()
    result = model.fit()
    model.save(tmp_path / "model.npz")
    loaded = gp.load(tmp_path / "model.npz")
    np.testing.assert_array_equal(loaded.params, model.params)
    assert_close(loaded.var([1, 2]), model.var([1, 2]))
    assert_close(pickle.loads(pickle.dumps(result)).predict([1]).std, result.predict([1]).std)


def test_results_follow_changes_to_alpha_and_to_the_basis():
    model = machine()
    before = model.log_evidence
    model.set_param("alpha[3]", 9)
    assert model.log_evidence != before
    model.basis = gp.PolynomialBasis(1)
    with pytest.raises(ValueError, match="61 values, but the basis has 2"):
        model.mean([0])
    model.alpha = [2, 2]
    shared = EvidenceApproximation(model.basis, model.x, model.t, 2)
    assert_close(model.log_evidence, shared.log_evidence)
    assert model.param_names == ["alpha[0]", "alpha[1]", "beta"]


@pytest.mark.parametrize("alpha", [[1, 1], [1, 0, 1], [1, np.nan, 1], [1, -np.inf, 1], np.eye(3)])
def test_a_bad_array_is_refused(alpha):
    with pytest.raises(ValueError, match="alpha"):
        EvidenceApproximation(None, *sparse(9, 3), alpha)
