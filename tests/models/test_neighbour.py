"""`NeighbourGP`, against Vecchia's formulas on whole matrices and against the exact GP."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.linalg import LinAlgError
from scipy import stats
from threadpoolctl import threadpool_limits

import gp
from gp import NeighbourGP
from gp.inference.neighbours import NeighbourLikelihood
from gp.solvers.neighbours import algebra
from gp.solvers.neighbours.search import Searches
from tests.models.parts import MEANS, NOISES, Reference
from tests.support import ClassicRBF, ask, assert_close, differences, peak_bytes, scattered

X, Y = scattered(120, 2)
XO = scattered(6, 2, seed=1)[0]
ANSWERS = ["log_lh", "dloglh_dtheta", "d2loglh_dtheta2", "mean", "var", "cov"]


class Brownian(gp.FormulaKernel):
    def formula(self, x1, x2, h):
        return h**2 * np.minimum(x1 + 3, x2 + 3)


KERNELS = {
    "rough": lambda: gp.MaternKernel(1.2, [0.7, 1.5], nu=0.5),
    "sum": lambda: gp.RBFKernel(1, 2) + gp.RationalQuadraticKernel(0.5, [0.4, 1], 2),
    "periodic": lambda: gp.ExpSineSquaredKernel(period=1.3, columns=0) * gp.RBFKernel(1, 3),
    "linear": lambda: gp.LinearKernel() + gp.SHOKernel(columns=1) + gp.ConstantKernel(),
    "formula": lambda: Brownian(0.8, columns=0) + gp.MaternKernel(columns=1),
}


@pytest.fixture(params=["never", "always"])
def compiled(request, monkeypatch):
    if request.param == "always":
        pytest.importorskip("numba")
    monkeypatch.setenv("GP_COMPILE", request.param)


@pytest.fixture
def brief_check(monkeypatch):
    """For tests of the climb, which costs less than the check's search on its usual rows."""
    monkeypatch.setattr("gp.fitting.check._SEARCH_ROWS", 60)


def vecchia(C, y, table):
    total = 0
    for *others, row in table:
        others = [each for each in others if each != row]
        b = np.linalg.solve(C[np.ix_(others, others)], C[others, row])
        total += stats.norm.logpdf(y[row], b @ y[others], np.sqrt(C[row, row] - b @ C[others, row]))
    return total


def check_likelihood(model):
    table, held = model._posterior.solver.neighbours.earlier, model._likelihood()

    def plain(params):
        K = model.K.copy()
        K.params = params[:-1]
        return vecchia(K(model.x, model.x) + params[-1] ** 2 * np.eye(len(table)), model.y, table)

    assert_close(model.log_lh, plain(model.params))
    slopes = differences(lambda at: held.at(at).log_lh, model.params, 1e-4)
    assert_close(model.dloglh_dtheta, slopes, 1e-7)
    hessian = differences(lambda at: held.at(at).gradient, model.params, 1e-4)
    assert_close(model.d2loglh_dtheta2, hessian, 1e-7)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("count", [1, 6])
def test_the_likelihood_is_a_product_of_conditionals_with_exact_derivatives(
    compiled, kernel, count
):
    check_likelihood(NeighbourGP(KERNELS[kernel](), X, Y, 0.3, neighbours=count))


def test_a_kernel_that_gives_whole_matrices_works_too():
    check_likelihood(NeighbourGP(ClassicRBF(1.1, 0.6), X[:30, 0], Y[:30], 0.3, neighbours=3))


def test_predictions_are_exact_gps_on_neighbours_with_the_covariance_of_their_errors(compiled):
    K, errors = KERNELS["sum"](), np.linspace(0.1, 0.3, len(Y))
    model = NeighbourGP(K, X, Y, 0.2, yerr=errors, neighbours=3)
    C, weights = K(X, X) + np.diag(0.04 + errors**2), np.zeros((len(XO), len(Y)))
    for part in (K, K.parts[1]):
        for i, rows in enumerate(model._posterior.solver.neighbours.around(XO)):
            weights[i, rows] = np.linalg.solve(C[np.ix_(rows, rows)], part(XO, X[rows])[i])
        shared = weights @ part(X, XO)
        cov = part(XO, XO) - shared - shared.T + weights @ C @ weights.T
        assert_close(model.mean(XO, component=part), weights @ Y)
        assert_close(model.var(XO, component=part), cov.diagonal())
        assert_close(model.cov(XO, component=part), cov)
        draws = model.sample(XO, 20_000, rng=0, component=part)
        assert_close(np.cov(draws.T), cov, 0.05)
    assert_close(model.mean(XO[2]), model.mean(XO)[2:3])


def test_leaving_a_row_out_predicts_it_from_its_neighbours_without_itself(compiled):
    K, errors = KERNELS["sum"](), np.linspace(0.1, 0.3, len(Y))
    model = NeighbourGP(K, X, Y, 0.2, yerr=errors, neighbours=3)
    found = model.loo()
    for row, near in list(enumerate(model._posterior.solver.neighbours.around(X)))[::15]:
        near = near[near != row]
        local = gp.GP(K, X[near], Y[near], 0.2, yerr=errors[near])
        expected = local.predict(X[row], yerr=errors[row])
        assert_close([found.mean[[row]], found.var[[row]]], [expected.mean, expected.std**2])


@pytest.mark.parametrize("count", [24, 200])
def test_with_all_rows_in_reach_leaving_out_is_the_exact_gps_but_for_the_coefficients(count):
    x = np.column_stack([X, np.arange(len(X)) == 7])
    K, mean = gp.MaternKernel(columns=[0, 1]), gp.IndicatorBasis(columns=2)
    found = NeighbourGP(K, x, Y, 0.3, neighbours=count, prior_mean=mean).loo()
    expected, others = gp.GP(K, x, Y, 0.3, prior_mean=mean).loo(), np.arange(len(X)) != 7
    assert_close(np.array(found)[:, others], np.array(expected)[:, others], 0.01)
    assert np.isnan(found.mean[7]) and found.var[7] == np.inf


def test_a_row_among_more_repeats_than_neighbours_is_left_out_too():
    found = NeighbourGP(gp.RBFKernel(), np.zeros(120), Y, 0.5, neighbours=2).loo()
    assert_close(found.var, np.full(120, 0.25 + 1 / (1 + 9 / 0.25)))


def test_predictions_do_not_depend_on_the_blocks(monkeypatch):
    model = NeighbourGP(gp.MaternKernel(), X, Y, 0.3, neighbours=4, prior_mean="linear")
    monkeypatch.setattr("gp.inference.prediction.Predictor._block", 4)
    found = model.predict(XO, yerr=np.arange(6))
    assert_close(
        [found.mean, found.std**2], [model.mean(XO), model.var(XO) + 0.09 + np.r_[:6] ** 2]
    )


def test_the_uncertainty_of_the_parameters_enters_by_the_slopes_of_the_mean():
    model = NeighbourGP(gp.MaternKernel(), X, Y, 0.3, neighbours=4, prior_mean="linear")

    def mean(params):
        twin = model.copy()
        twin.params = params
        return twin.mean(XO)

    dm, S = differences(mean, model.params), np.eye(3) + 0.5
    assert_close(model.var(XO, param_cov=S) - model.var(XO), (dm.T @ S @ dm).diagonal(), 1e-7)


class Unabridged(NeighbourGP):
    """It takes every earlier row one regression at a time, where the model would factorise once."""

    def _likelihood(self, data=None):
        exact = super()._likelihood(data)
        return NeighbourLikelihood(exact, Searches(exact.data.x, exact.n_rows - 1))


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("kind", [NeighbourGP, Unabridged])
def test_with_all_rows_as_neighbours_means_and_noise_give_the_textbooks_answers(kind, noise):
    k = list(NOISES).index(noise)
    reference = Reference([list(MEANS)[k]], noise, basis=k % 2 == 0, errors=k % 3 == 0)
    reference.check(reference.model(kind, neighbours=13))


def test_on_average_over_the_data_the_information_is_fishers():
    exact = gp.GP(gp.MaternKernel(1.2, [1, 2]), X[:8], Y[:8], 0.3)
    slopes = np.linalg.solve(exact.Kxx, [*exact.Kxx_J, 0.6 * np.eye(8)])
    # It is quadratic in y, so its mean is a sum over the columns of the covariance's root.
    models = [Unabridged(exact.K, X[:8], y, 0.3) for y in np.linalg.cholesky(exact.Kxx).T]
    total = sum(model._posterior.information for model in models)
    assert_close(total, np.einsum("iab,jba->ij", slopes, slopes) / 2, 1e-9)


def test_without_data_it_is_the_prior():
    K = gp.RBFKernel(2, 1)
    assert_close(NeighbourGP(K).cov(XO), K(XO, XO))


def test_julian_dates_lose_no_digits(compiled):
    t = np.round(X[:, 0] * 2**20) / 2**20
    near, far = (
        NeighbourGP(gp.MaternKernel(), t + t0, Y, 0.1, neighbours=5) for t0 in (0, 2460000)
    )
    assert_close(far.dloglh_dtheta, near.dloglh_dtheta)
    assert_close(far.mean([2460000.5]), near.mean([0.5]))


@pytest.mark.parametrize("unit", [2.0**-600, 2.0**600])
def test_extreme_units_keep_the_neighbours(unit):
    plain, scaled = (NeighbourGP(gp.RBFKernel(1, c), X[:, 0] * c, Y, 0.1) for c in (1, unit))
    assert_close(scaled.log_lh, plain.log_lh, 1e-8)


def test_a_point_at_any_distance_gets_the_prior():
    assert_close(NeighbourGP(gp.RBFKernel(2), X, Y, 0.1).var([[1e200, 0], [1e9, 0]]), [4, 4])


@pytest.mark.slow
def test_many_repeats_of_each_point_do_not_hide_the_others(brief_check):
    rng = np.random.default_rng(0)
    x = np.repeat(np.linspace(0, 20, 25), 50)
    y = np.sin(x) + 0.1 * rng.standard_normal(len(x))
    model, exact = NeighbourGP(gp.RBFKernel(), x, y), gp.GP(gp.RBFKernel(1, 2), x, y, 0.1)
    model.fit()
    xo = np.linspace(0, 20, 50)
    assert abs(model.s - 0.1) < 0.005 and abs(model.mean(xo) - exact.mean(xo)).max() < 0.06


def test_without_noise_it_interpolates_unless_rows_conflict(compiled):
    x = np.r_[np.linspace(0, 10, 300), 0]
    model, xo = NeighbourGP(gp.RBFKernel(), x, np.sin(x), prior_mean="constant"), x[5::20] + 0.01
    assert model.log_lh == -np.inf and np.isnan(model.dloglh_dtheta).all()
    assert abs(model.mean(xo) - np.sin(xo)).max() < 1e-5 and model.var(xo).max() < 1e-8
    model.y = np.sin(x) + (np.arange(len(x)) == 300)
    with pytest.raises(LinAlgError, match="rows 0 and 300 of x are the same point"):
        model.mean(xo)


TRUTH = gp.MaternKernel(1, [0.1, 400], nu=0.5)


def field(n=1200):
    rng = np.random.default_rng(0)
    x = np.r_[rng.uniform(0, 1, (n // 2, 2)), rng.normal(0.3, 0.05, (n // 2, 2))] * [1, 1000]
    return x, 5 + gp.GP(TRUTH).sample(x, rng=1)[0] + 0.1 * rng.standard_normal(n)


@pytest.mark.slow
def test_a_default_fit_lands_within_a_standard_error_of_the_exact_one(brief_check):
    x, y = field()
    K = gp.MaternKernel(w=[1, 1], nu=0.5)
    model = NeighbourGP(K, x[200:], y[200:], prior_mean="constant")
    exact = gp.GP(TRUTH.copy(), x[200:], y[200:], 0.1, prior_mean="constant")
    found, expected = model.fit(), exact.fit(restarts=0)
    assert found.converged and found.log_lh == pytest.approx(model.log_lh)
    assert (abs(found.params - expected.params) < expected.stderr).all()
    np.testing.assert_allclose(found.stderr, expected.stderr, rtol=0.25)
    ours, theirs = found.predict(x[:200]), expected.predict(x[:200])
    assert np.std(ours.mean - y[:200]) < 1.02 * np.std(theirs.mean - y[:200])
    np.testing.assert_allclose(ours.std, theirs.std, rtol=0.1)


@pytest.mark.slow
def test_an_executor_gives_the_same_fit(brief_check):
    x, y = field(200)
    models = [
        NeighbourGP(gp.MaternKernel(w=[1, 1], nu=0.5), x, y - 5, neighbours=10) for _ in range(2)
    ]
    with ThreadPoolExecutor(2) as pool:
        assert_close(models[0].fit(executor=pool).params, models[1].fit().params, 1e-5)


def test_threads_change_no_digit():
    x, y = scattered(5000, 2)
    with threadpool_limits(2):
        first = NeighbourGP(gp.MaternKernel(), x, y, 0.1)._posterior
        values = first.log_lh
    with threadpool_limits(1):
        assert NeighbourGP(gp.MaternKernel(), x, y, 0.1).log_lh == values


def test_dask_arrays_send_the_blocks_to_the_scheduler():
    da, dask = pytest.importorskip("dask.array"), pytest.importorskip("dask")
    graphs = []

    def scheduler(graph, keys, **_):
        graphs.append(graph)
        return dask.get(pickle.loads(pickle.dumps(graph)), keys)

    plain = NeighbourGP(gp.MaternKernel(), X, Y, 0.1, neighbours=5, prior_mean="linear")
    model = NeighbourGP(plain.K, da.from_array(X, 50), Y, 0.1, neighbours=5, prior_mean="linear")
    with dask.config.set(scheduler=scheduler):
        for name in ANSWERS:
            assert_close(ask(model, name, XO), ask(plain, name, XO), 1e-9)
    assert len(graphs) == 5  # the factor, the gradient, two for the Hessian, and the new points


def test_it_runs_without_numba(monkeypatch):
    expected = NeighbourGP(gp.MaternKernel(), X, Y, 0.1).log_lh
    monkeypatch.setenv("GP_COMPILE", "always")
    monkeypatch.setitem(sys.modules, "numba", None)
    monkeypatch.setattr(algebra, "_loop", algebra._loop.__wrapped__)
    assert_close(NeighbourGP(gp.MaternKernel(), X, Y, 0.1).log_lh, expected)


def test_memory_grows_as_the_rows():
    def peak(n):
        model = NeighbourGP(gp.MaternKernel(), *scattered(n, 2), 0.1, neighbours=8)
        return peak_bytes(lambda: model.dloglh_dtheta)

    peak(10_000)  # whatever is loaded once
    assert peak(40_000) < 4.5 * peak(10_000)


def test_a_gradient_holds_no_derivative_of_the_whole_factor():
    def peak(K):
        model = NeighbourGP(K, *scattered(60_000, 6), 0.1, neighbours=8)
        assert np.isfinite(model.log_lh)
        return peak_bytes(lambda: model.dloglh_dtheta)

    with threadpool_limits(1):
        more = peak(gp.RBFKernel(1, np.ones(6))) - peak(gp.RBFKernel(1, 1))
    assert more < 5 * 60_000 * 9 * 8  # five more parameters' derivatives, held just once


def test_rows_taken_a_share_at_a_time_give_the_same_answers(monkeypatch):
    def answers():
        model = NeighbourGP(gp.MaternKernel(), X, Y, 0.1, neighbours=8, prior_mean="linear")
        return model.d2loglh_dtheta2, model.var(XO, param_cov=np.eye(3))

    whole = answers()
    monkeypatch.setattr("gp.solvers.neighbours.solver._LEAST_SHARE", 1)
    for found, expected in zip(answers(), whole, strict=True):
        assert_close(found, expected)


@pytest.mark.parametrize("count", [8, 200])
def test_a_slice_shows_the_data_as_the_exact_model_does(count):
    figure = pytest.importorskip("matplotlib.figure")
    K = gp.MaternKernel(nu=0.5)
    models = NeighbourGP(K, X, Y, 0.1, neighbours=count), gp.GP(K, X, Y, 0.1)
    axes = [each.plot(figure.Figure().add_subplot(), column=0, samples=1) for each in models]
    ours, theirs = (
        [line.get_ydata() for line in ax.lines if len(line.get_ydata()) == len(Y)] for ax in axes
    )
    assert len(ours) == 1 and np.std(ours[0] - theirs[0]) < 0.05


@pytest.mark.parametrize("count", [0, -3, 2.5, "30", None, True])
def test_a_bad_count_is_refused(count):
    with pytest.raises(ValueError, match="neighbours"):
        NeighbourGP(gp.RBFKernel(), X, Y, neighbours=count)


def test_a_job_too_large_for_memory_is_refused_before_any_work(monkeypatch):
    monkeypatch.setenv("GP_MEMORY_GB", "1")
    model = NeighbourGP(gp.RBFKernel(), *scattered(200_000, 2), 0.1, neighbours=5000)
    for job in model.fit, lambda: model.log_lh, lambda: model.mean(XO):
        with pytest.raises(MemoryError, match=r"5,000 neighbours each .* fewer neighbours"):
            job()
