"""What a user asks of `fit`, and how it ends."""

import io
import multiprocessing
import subprocess
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from numpy.linalg import LinAlgError
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

from gp import GP, FitWarning, GPRegression, RBFKernel
from gp.inference.likelihood import ExactLikelihood
from gp.sklearn import EvidenceRegressor, GPRegressor
from tests.support import ClassicRBF, noisy_sine, sine_model

BEST = [0.960427, 1.784482, 0.066194]

may_stop_short = pytest.mark.filterwarnings("ignore::gp.FitWarning")


def independent_maximum(start, noise=0.0, priors=(), hold=lambda theta: theta):
    """The best h, w and s for the noisy sine, by a simplex search on SciPy's own densities."""
    x, y = noisy_sine()

    def cost(u):
        h, w, s = theta = hold(np.exp(u))
        C = h**2 * np.exp(-0.5 * (np.subtract.outer(x, x) / w) ** 2)
        L = np.linalg.cholesky(C + np.diag(np.full(len(x), s**2) + noise**2))
        value = stats.multivariate_normal.logpdf(y, cov=stats.Covariance.from_cholesky(L))
        return -value - sum(prior.logpdf(v) for prior, v in zip(priors, theta, strict=False))

    found = optimize.minimize(cost, np.log(start), method="Nelder-Mead", tol=1e-6)
    return hold(np.exp(found.x))


def watch_evaluations(monkeypatch, fail_at=None, error=None):
    """A list that gains the log likelihood at each point that a fit visits."""
    seen, original = [], ExactLikelihood.at

    def at(self, params):
        if len(seen) == fail_at:
            raise error
        evaluation = original(self, params)
        seen.append(evaluation.log_lh)
        return evaluation

    monkeypatch.setattr(ExactLikelihood, "at", at)
    return seen


@pytest.mark.parametrize("restarts", [None, 0, 3])
def test_it_leaves_the_model_at_the_maximum(restarts, monkeypatch):
    model, seen = GP(RBFKernel(), *noisy_sine()), watch_evaluations(monkeypatch)
    result = model.fit(restarts=restarts)
    assert result.converged
    assert result.n_evaluations == len(seen) < {0: 15, None: 50, 3: 80}[restarts]
    assert_allclose(result.params, BEST, rtol=1e-4)
    assert_allclose([result.log_lh, model.log_lh], 27.953654, rtol=1e-7)
    assert_array_equal(model.params, result.params)
    assert_array_equal(result.history[-1], result.params)


def test_a_local_climb_starts_from_the_present_values():
    assert_allclose(sine_model().fit(restarts=0).history[0], [1, 1, 0.1])


def test_a_fixed_parameter_stays_and_the_others_adapt():
    result = sine_model().fit(fixed=["w"])
    assert result.params[1] == 1
    expected = independent_maximum([1, 0.1], hold=lambda theta: np.insert(theta, 1, 1))
    assert_allclose(result.params, expected, rtol=1e-4)


@pytest.mark.parametrize("restarts", [None, 0, 2])
def test_with_everything_fixed_it_only_reports(restarts):
    model = sine_model()
    result = model.fit(fixed=["h", "w", "s"], restarts=restarts)
    assert (result.converged, result.n_evaluations) == (True, 1)
    assert_array_equal(model.params, [1, 1, 0.1])
    assert_allclose(result.log_lh, 16.6040189607)
    assert not result.cov.any()
    assert str(result).count("fixed") == 3


@pytest.mark.parametrize(("bounds", "w"), [((0.1, 0.7), 0.7), ((2.5, None), 2.5)])
def test_a_maximum_beyond_a_bound_ends_on_it(bounds, w):
    result = sine_model().fit(bounds={"w": bounds})
    assert result.converged
    expected = independent_maximum([1, 0.1], hold=lambda theta: np.insert(theta, 1, w))
    assert_allclose(result.params, expected, rtol=1e-4)


def test_priors_give_the_posterior_mode_and_log_lh_leaves_them_out():
    model = sine_model()
    priors = {"h": stats.gamma(3), "w": stats.lognorm(0.2), "s": stats.halfnorm(scale=0.03)}
    result = model.fit(priors=priors)
    expected = independent_maximum([1, 1, 0.1], priors=list(priors.values()))
    assert_allclose(result.params, expected, rtol=1e-4)
    assert_allclose(result.log_lh, model.log_lh)


@pytest.mark.parametrize("prior", [stats.lognorm(0.5, loc=2), stats.beta(2, 2)])
def test_a_start_that_the_prior_excludes_moves_into_it(prior):
    objective = sine_model().objective(priors={"w": prior})
    assert np.isfinite(objective.fun(objective.x0))
    local, searched = (sine_model().fit(priors={"w": prior}, restarts=k) for k in (0, None))
    assert_allclose(local.params, searched.params, rtol=1e-4)


def test_known_errors_leave_the_rest_of_the_noise_to_s():
    yerr = np.linspace(0.01, 0.06, 40)
    result = GP(RBFKernel(), *noisy_sine(), yerr=yerr).fit()
    assert_allclose(result.params, independent_maximum([1, 1, 0.1], noise=yerr), rtol=1e-4)


def test_a_fixed_prior_mean_is_taken_off_y():
    x, y = noisy_sine()
    result = GP(RBFKernel(), x, y + 2 * x, prior_mean=lambda t: 2 * t).fit()
    assert_allclose(result.params, BEST, rtol=1e-4)


def test_what_a_basis_explains_does_not_affect_the_fit():
    x, y = noisy_sine()
    plain, tilted = (GP(RBFKernel(), x, t, prior_mean="linear").fit() for t in (y, y + 1e4 - 9 * x))
    assert_allclose(tilted.params, plain.params, rtol=1e-4)
    assert "same basis" in str(tilted)


def test_a_zero_mean_model_of_an_offset_is_told_about_a_constant_mean():
    x, y = noisy_sine()
    with pytest.warns(UserWarning, match='prior_mean="constant"'):
        GP(RBFKernel(), x, y + 20).fit()


def test_the_seed_alone_decides_the_starts(monkeypatch):
    seen, runs = watch_evaluations(monkeypatch), []
    for arguments in {}, {}, {"rng": 5}, {"rng": np.random.default_rng(5)}:
        sine_model().fit(**arguments)
        runs.append(seen.copy())
        seen.clear()
    assert runs[0] == runs[1] != runs[2] == runs[3]


@pytest.mark.slow
@pytest.mark.parametrize(
    "pool",
    [ThreadPoolExecutor, lambda k: ProcessPoolExecutor(k, multiprocessing.get_context("spawn"))],
    ids=["threads", "processes"],
)
def test_an_executor_changes_nothing_even_with_a_lambda_mean(pool):
    def fitted(executor):
        model = GP(RBFKernel(), *noisy_sine(), prior_mean=lambda t: 0.1 * t)
        return model.fit(priors={"w": stats.lognorm(1)}, executor=executor)

    with pool(2) as executor:
        pooled, alone = fitted(executor), fitted(None)
    assert_array_equal(pooled.history, alone.history)
    assert pooled.n_evaluations == alone.n_evaluations


@pytest.mark.parametrize(
    ("terminal", "slow", "progress", "shown"),
    [
        (False, True, None, False),
        (False, False, True, True),
        (True, False, None, False),
        (True, True, None, True),
        (True, True, False, False),
    ],
)
def test_the_bar_is_for_slow_fits_on_terminals(terminal, slow, progress, shown, monkeypatch):
    class Stream(io.StringIO):
        def isatty(self):
            return terminal

    stream, clock = Stream(), iter(range(10**6))
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr("tqdm.std.time", lambda: next(clock) * (0.5 if slow else 1e-4))
    sine_model().fit(progress=progress)
    assert bool(stream.getvalue()) == shown


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"fixed": ["q"]}, AttributeError, "h, w, s"),
        ({"bounds": {"w": (2, 1)}}, ValueError, "bounds of w are empty"),
        ({"priors": {"w": stats.uniform(-2, 1)}}, ValueError, "prior of w excludes"),
        ({"restarts": -1}, ValueError, "restarts"),
        ({"executor": 4}, ValueError, "executor"),
    ],
)
def test_a_bad_request_is_refused_before_any_work(arguments, error, message, monkeypatch):
    seen = watch_evaluations(monkeypatch)
    with pytest.raises(error, match=message):
        sine_model().fit(**arguments)
    assert not seen


def test_a_model_without_data_is_refused():
    with pytest.raises(ValueError, match="no data"):
        GP(RBFKernel()).fit()


def test_an_error_on_the_way_leaves_the_model_unchanged(monkeypatch):
    model = sine_model()
    watch_evaluations(monkeypatch, 20, ZeroDivisionError)
    with pytest.raises(ZeroDivisionError):
        model.fit()
    assert_array_equal(model.params, [1, 1, 0.1])


def test_ctrl_c_leaves_the_best_point_so_far(monkeypatch):
    model, seen = sine_model(), watch_evaluations(monkeypatch, 4, KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(restarts=0)
    assert_allclose(model.log_lh, max(seen))
    assert model.log_lh > seen[0]


def test_a_climb_that_wrong_derivatives_stop_warns():
    class Wrong(ClassicRBF):
        def jacobian(self, x1, x2):
            return super().jacobian(x1, x2) * np.array([1, -1])[:, None, None]

    with pytest.warns(FitWarning, match="derivatives are wrong"):
        assert not sine_model(kernel=Wrong()).fit(restarts=0).converged


@may_stop_short
@pytest.mark.parametrize("fixed", [(), "s"])
def test_noise_free_data_are_interpolated_and_the_status_says_why_it_stopped(fixed):
    x = np.linspace(0, 1, 50)
    model = GP(RBFKernel(), x, np.sin(x))
    result = model.fit(fixed)
    assert result.converged or "next to no noise" in result.status
    assert_allclose(model.log_lh, result.log_lh)
    assert_allclose(model.mean([0.333, 0.777]), np.sin([0.333, 0.777]), rtol=1e-5)


def test_a_singular_start_is_shrunk_until_it_factorises():
    model = GP(RBFKernel(1, 50), *noisy_sine())
    assert model.log_lh == -np.inf
    expected = independent_maximum([1, 0.3], hold=lambda theta: np.append(theta, 0))
    assert_allclose(model.fit(fixed="s", restarts=0).params, expected, rtol=1e-4)


def test_if_every_start_is_singular_it_raises_and_changes_nothing():
    model = GP(RBFKernel(2, 3), [0, 0, 1], [1, 2, 3])
    with pytest.raises(LinAlgError, match="rows 0 and 1"):
        model.fit(fixed="s")
    assert_array_equal(model.params, [2, 3, 0])


def test_exact_repeats_without_noise_count_once():
    x, y = noisy_sine(12)
    with pytest.warns(UserWarning, match="repeat exactly"):
        repeated = GP(RBFKernel(), np.append(x, x[3]), np.append(y, y[3])).fit(fixed="s")
    assert_allclose(repeated.params, GP(RBFKernel(), x, y).fit(fixed="s").params)


@may_stop_short
@pytest.mark.filterwarnings("ignore:Some observations repeat")
@pytest.mark.parametrize("wobble", [0, 1e-5])
def test_bayesian_optimisation_goes_on_as_points_cluster_or_repeat(wobble):
    def f(x):
        return np.sin(3 * x) + x**2 - 0.7 * x

    x, rng = np.array([-0.9, 0.2, 1.1]), np.random.default_rng(0)
    model = GP(RBFKernel(), x, f(x))
    for _ in range(20):
        assert np.isfinite(model.fit(fixed=["s"], restarts=0).log_lh)
        grid = np.linspace(-1, 2, 601) + wobble * rng.random()
        chosen = grid[np.argmin(model.mean(grid) - 2 * np.sqrt(model.var(grid)))]
        model.append(chosen, f(chosen))
    assert_allclose(model.y.min(), optimize.minimize_scalar(f, (-1, -0.4, 0)).fun, rtol=1e-4)


def test_a_program_without_a_console_can_ask_for_the_bar(monkeypatch):
    monkeypatch.setattr("sys.stderr", None)
    assert_allclose(sine_model().fit(progress=True).params, BEST, 1e-4)


def test_a_notebook_gets_a_bar_without_widgets(monkeypatch):
    stream = type("OutStream", (io.StringIO,), {"__module__": "ipykernel.iostream"})()
    clock = iter(range(10**6))
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr("tqdm.std.time", lambda: next(clock) * 0.5)
    sine_model().fit()
    assert "fit" in stream.getvalue()


def test_a_fit_leaves_the_start_method_of_processes_open():
    script = (
        "import gp, multiprocessing;"
        "gp.GP(gp.RBFKernel(), [0, 1, 2, 4], [1, 2, 0, 1]).fit(progress=True);"
        "multiprocessing.set_start_method('spawn')"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_no_fit_touches_the_warning_filters(monkeypatch):
    x, y = noisy_sine(30)
    GP(RBFKernel(), x, y).fit()  # imports may
    entered, enter = [], warnings.catch_warnings.__enter__

    def watched(self):
        entered.append(sys._getframe(1).f_globals["__name__"])
        return enter(self)

    monkeypatch.setattr(warnings.catch_warnings, "__enter__", watched)
    GPRegressor().fit(x[:, None], y)
    EvidenceRegressor().fit(x[:, None], y + x, yerr=0.1)
    GPRegression(RBFKernel(), 1).fit(x, y, optimize_hparams=True)
    assert not [name for name in entered if name.partition(".")[0] == "gp"]


def test_a_fit_that_cannot_fit_in_memory_is_refused_before_any_climb(monkeypatch):
    seen = watch_evaluations(monkeypatch)
    monkeypatch.setenv("GP_MEMORY_GB", "2")
    with pytest.raises(MemoryError, match="n = 100,000"):
        GP(RBFKernel(), *noisy_sine(100_000)).fit()
    assert not seen


@pytest.mark.skipif(not hasattr(stats, "Normal"), reason="needs a newer SciPy")
def test_scipys_newer_distributions_are_priors_too():
    new = {"h": stats.Normal(mu=1, sigma=0.2), "w": stats.Uniform(a=0.5, b=1.5)}
    old = {"h": stats.norm(1, 0.2), "w": stats.uniform(0.5, 1)}
    assert_allclose(*(sine_model().fit(priors=priors).params for priors in (new, old)), rtol=1e-6)


def test_a_host_that_traps_floating_point_errors_gets_the_same_fit():
    x, y = noisy_sine(20)
    expected = GP(RBFKernel(), x**3, y).fit()
    with np.errstate(all="raise"):
        result = GP(RBFKernel(), x**3, y).fit()
        assert str(result) == str(expected)
        assert_array_equal(result.predict([1, 1e5]).upper, expected.predict([1, 1e5]).upper)
        f = GP(RBFKernel(), x**3, y, 0.1).objective()
        assert np.isfinite([f.fun(f.x0), *f.jac(f.x0), *f.hess(f.x0).flat]).all()
