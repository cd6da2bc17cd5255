import inspect
import math
import os
import pickle
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.linalg import LinAlgError

import gp
from gp import GP, ConstantKernel, CosineKernel, MaternKernel, SHOKernel
from gp.solvers import DenseSolver
from gp.solvers.statespace import StateSpaceSolver, process, recursions, solver, unrolled
from tests.strategies import series_kernels
from tests.support import ask, assert_close, assert_matches_textbook, noisy_sine, peak_bytes

LIKELIHOOD = ["log_lh", "dloglh_dtheta", "d2loglh_dtheta2", "inv_Kxx_y"]
PREDICTIONS = ["mean", "var", "cov", "dm_dtheta"]
XO = np.array([11.5, -1, 3.3, 3.3, 0, 7.1])

pytestmark = pytest.mark.usefixtures("general_loops")


def mixture():
    wave = SHOKernel(0.7, 6, 3, name="wave")
    season = (CosineKernel(0.5, 2.3) * MaternKernel(1, 9, nu=1.5)).named("season")
    return MaternKernel(0.4, 1.5, name="drift") + 2.0 * (wave + season) + CosineKernel(0.3, 4)


def irregular(n, seed=0):
    """Unsorted times, of which some repeat."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, n).round(1)
    return x, np.sin(x) + 0.1 * rng.standard_normal(n)


def pair(*arguments, **keywords):
    return [GP(*arguments, **keywords, solver=name) for name in ("statespace", "dense")]


def assert_agree(models, xo=XO, names=LIKELIHOOD + PREDICTIONS, tolerance=1e-8):
    for name in names:
        assert_close(*(ask(model, name, xo) for model in models), tolerance)


def assert_same_loo(models):
    for name in ("mean", "var", "log_density"):
        assert_close(*(getattr(model.loo(), name) for model in models), 1e-8)


def long_series(n, kernel=None, **keywords):
    x = np.random.default_rng(0).uniform(0, n / 10, n)
    return GP(kernel or MaternKernel(nu=1.5), x, np.sin(x), s=0.1, **keywords)


# ---- Agreement with the dense solver


@given(
    series_kernels(),
    st.integers(4, 40),
    st.booleans(),
    st.sampled_from([None, 0.7, "constant", "linear"]),
)
def test_random_kernels_agree_with_the_dense_solver(kernel, n, with_errors, prior_mean):
    # A basis would take all that a constant explains, and leave derivatives of exactly zero.
    kernel = kernel + MaternKernel(0.3, 2, nu=0.5) if prior_mean else kernel
    yerr = np.linspace(0, 0.4, n) if with_errors else None
    models = pair(kernel, *irregular(n, seed=n), s=0.3, yerr=yerr, prior_mean=prior_mean)
    assert_agree(models)
    assert_same_loo(models)


def test_every_quantity_matches_the_textbook_and_so_do_the_matrices():
    model = GP(mixture(), *irregular(30), s=0.2, solver="statespace")
    assert_matches_textbook(model, XO)
    assert isinstance(model._posterior.solver, StateSpaceSolver)


def test_unrolled_loops_give_the_same_answers(monkeypatch):
    monkeypatch.setattr(process, "_MOST_UNROLLED", 3)
    monkeypatch.setattr(process, "_FEWEST_POINTS", 0)
    models = pair(MaternKernel(nu=0.5) + CosineKernel(0.5, 6), *irregular(30), s=0.2)
    assert_agree(models, names=["log_lh", "dloglh_dtheta", "var", "dm_dtheta"])
    assert models[0]._posterior.solver._process._unrolled


@pytest.mark.parametrize("n", [128, 129, 200])
def test_chunks_and_batches_carry_on_from_each_other(monkeypatch, n):
    monkeypatch.setattr(process, "_CHUNK_ENTRIES", 1)
    monkeypatch.setattr(solver, "_FEWEST_NEW", 1)
    models = pair(mixture(), *irregular(n), s=0.2, yerr=np.linspace(0, 1, n), prior_mean="linear")
    assert len(models[0]._posterior.solver._process._chunks(1)) == math.ceil(n / 64)
    assert_agree(models, np.linspace(12, -2, 2 * n + 1))
    assert_same_loo(models)


def test_the_covariance_carries_across_chunks_without_new_points(monkeypatch):
    monkeypatch.setattr(process, "_CHUNK_ENTRIES", 1)
    assert_agree(pair(mixture(), *irregular(200), s=2), [9.5, 0.4, 9.6], ["cov"])


@pytest.mark.parametrize("s", [1e-4, 0])
def test_the_covariance_holds_at_and_beside_precise_data(s):
    x = np.random.default_rng(0).uniform(0, 20, 60)
    xo = np.r_[np.linspace(-2, 22, 20), x[:4], x[:2], x[5] + 1e-7]
    assert_agree(pair(CosineKernel(1, 3) + MaternKernel(), x, np.sin(x), s), xo, ["cov"])


TIMES = {
    "Julian dates": lambda x: x + 2460000,
    "Unix times": lambda x: x + 1.7e9,
    "huge gaps": lambda x: x + 1e5 * (x // 3),
    "very close points": lambda x: x // 1 + 1e-11 * (x % 1),
    "one time": lambda x: 0 * x + 3,
    "decreasing": lambda x: np.sort(x)[::-1],
    "a column": lambda x: x[:, None],
    "dates": lambda x: pd.Timestamp("2024-03-01", tz="Asia/Tokyo") + pd.to_timedelta(x, "D"),
}


@pytest.mark.parametrize("times", TIMES.values(), ids=TIMES)
def test_awkward_times_are_ordinary(times):
    x, y = irregular(30)
    assert_agree(pair(mixture(), times(x), y, s=0.2), times(XO))


@pytest.mark.parametrize("kernel", [MaternKernel(nu=0.5), MaternKernel(nu=3.5), SHOKernel(q=0.5)])
@pytest.mark.parametrize("gap", [1e4, 1e30])
def test_points_across_a_gap_are_independent(kernel, gap):
    x = 2460000 + gap * np.arange(3)
    model = GP(kernel, x, [2, 4, 6], s=1, solver="statespace")
    assert_close(model.mean(x), [1, 2, 3])
    assert_close(model.var(x), [0.5] * 3)
    assert np.isfinite(model.d2loglh_dtheta2).all()


@pytest.mark.parametrize(("unit", "size"), [(1e-9, 1e-20), (1e9, 1e20)])
def test_units_do_not_matter(unit, size):
    (x, y), scales = irregular(30), np.array([size, unit, size])
    plain = GP(MaternKernel(), x, y, s=0.1, solver="dense")
    model = GP(MaternKernel(size, unit), x * unit, y * size, s=0.1 * size, solver="statespace")
    assert_close(model.log_lh + 30 * np.log(size), plain.log_lh)
    assert_close(model.d2loglh_dtheta2 * np.outer(scales, scales), plain.d2loglh_dtheta2)
    assert_close(model.var(XO * unit) / size**2, plain.var(XO))


def test_one_point_and_no_new_points():
    models = pair(mixture(), [2.0], [1.0], s=0.5)
    assert_agree(models)
    assert_agree(models, [], PREDICTIONS)
    assert models[0].sample([], 3).shape == (3, 0)


def test_no_data_give_the_prior():
    assert_agree(pair(mixture(), s=0.1), names=["log_lh", "dloglh_dtheta", *PREDICTIONS])


@pytest.mark.parametrize(
    "component", ["drift", "wave", "season", "prior_mean", ["cosine", "wave", "prior_mean"]]
)
def test_components_agree(component):
    kernel = mixture()
    if isinstance(component, list):
        component = [kernel.parts[-1], *component[1:]]
    models = pair(kernel, *irregular(30), s=0.2, prior_mean="linear")
    for name in ("mean", "var", "cov"):
        assert_close(*(getattr(model, name)(XO, component=component) for model in models), 1e-8)


def test_slopes_agree():
    models = pair(mixture(), *irregular(30), s=0.2, prior_mean="linear")
    assert_agree(models, names=["dm_dx", "dvar_dx", "slope_var"])


# ---- Little or no noise


def test_noise_free_data_agree_and_are_interpolated():
    x, y = noisy_sine(15)
    models = pair(mixture(), x, y)
    assert_agree(models)
    assert_close(models[0].mean(x), y, 1e-9)
    variance = models[0].var(x)
    assert 0 <= variance.min() <= variance.max() < 1e-12
    assert_close(models[0].sample(x, 2, rng=0), [y, y], 1e-6)


def test_a_repeat_without_noise_is_singular_but_predicts():
    kernel = MaternKernel()
    model = GP(kernel, [0, 0, 1], [1, 1, 0], solver="statespace")
    assert model.log_lh == -np.inf
    assert_agree([model, GP(kernel, [0, 1], [1, 0])], names=["mean", "var"])
    with pytest.raises(LinAlgError, match="rows 0 and 1 of x are the same point"):
        _ = model.inv_Kxx_y
    model.y = [1, 3, 0]
    with pytest.raises(LinAlgError, match="rows 0 and 1 conflict"):
        model.mean([0])


@pytest.mark.parametrize("n", [500, 20_000])
@pytest.mark.parametrize("nu", [1.5, 2.5, 3.5])
def test_dense_noise_free_points_are_interpolated(n, nu):
    x = np.linspace(0, 10, n).repeat(2)
    model = GP(MaternKernel(1, 2, nu), x, np.sin(x), solver="statespace")
    xo = np.linspace(0.5, 9.5, 77)
    assert_close(model.mean(xo), np.sin(xo), 1e-6)
    assert model.var(xo).max() < 1e-6


def steady_wave(n=200_000, period=11.9, s=1e-4):
    """Data, and their log likelihood as a regression on a constant, a cosine and a sine."""
    x = np.arange(float(n))
    phase = 2 * np.pi * np.fmod(x, period) / period
    B = np.column_stack([np.ones(n), np.cos(phase), np.sin(phase)])
    y = B @ [0.3, 0.6, 0.8] + s * np.random.default_rng(0).standard_normal(n)
    A = np.eye(3) + B.T @ B / s**2
    w = np.linalg.solve(A, B.T @ y / s**2)
    misfit = ((y - B @ w) ** 2).sum() / s**2 + w @ w
    return (x, y, s), -(misfit + np.linalg.slogdet(A)[1] + n * np.log(2 * np.pi * s**2)) / 2


def test_rounding_does_not_build_up_in_states_that_never_fade():
    data, log_lh = steady_wave()
    assert_close(GP(ConstantKernel() + CosineKernel(1, 11.9), *data).log_lh, log_lh, 1e-9)


def test_a_filter_that_rounding_has_swamped_says_so():
    # Whether rounding adds variance or takes it away depends on the period.
    refused = 0
    for period in (7.3, 11.9, 13.1, 17.7, 23.3, 31.1):
        data, log_lh = steady_wave(period=period)
        try:
            value = GP(ConstantKernel() + SHOKernel(1, period, 1e22), *data).log_lh
        except LinAlgError as error:
            assert "swamped" in str(error)
            refused += 1
        else:
            assert_close(value, log_lh, 1e-4)
    assert refused


# ---- Draws


@pytest.mark.parametrize(("n", "component"), [(0, None), (12, None), (12, "wave")])
def test_draws_have_the_posterior_mean_and_covariance(n, component):
    x, y = irregular(n)
    model, dense = pair(mixture(), x, y, s=0.2, yerr=np.linspace(0, 1, n))
    size = 20_000
    draws = model.sample(XO, size, rng=0, component=component)
    cov = dense.cov(XO, component=component)
    deviation = np.sqrt(cov.diagonal())
    limit = 5 / np.sqrt(size)
    assert (abs(draws.mean(axis=0) - dense.mean(XO, component=component)) < limit * deviation).all()
    assert (abs(np.cov(draws.T) - cov) < 1.5 * limit * np.outer(deviation, deviation)).all()
    assert_close(draws[:, 2], draws[:, 3], 1e-7)  # the same point


def test_a_long_draw_has_the_kernels_increments_and_repeats_with_its_seed(monkeypatch):
    monkeypatch.setattr(process, "_CHUNK_ENTRIES", 1)
    kernel, xo = MaternKernel(2, 1, nu=1.5), 1e-3 * np.arange(5000)
    model = GP(kernel, solver="statespace")
    draws = model.sample(xo, 4, rng=1)
    bend = np.array([1, -2, 1])
    assert_close(np.diff(draws, 2).var(), bend @ kernel(xo[:3], xo[:3]) @ bend, 0.05)
    assert (draws == model.sample(xo, 4, rng=1)).all()


# ---- The model's life


def test_changes_of_data_and_parameters_are_followed():
    x, y = irregular(30)
    models = pair(mixture(), x[:20], y[:20], s=0.2)
    for change in [
        lambda model: None,
        lambda model: model.append(x[20:], y[20:]),
        lambda model: model.set_param("wave.q", 0.3),
        lambda model: setattr(model, "x", x[::-1]),
        lambda model: setattr(model, "y", 2 * y),
    ]:
        for model in models:
            change(model)
        assert_agree(models, names=["log_lh", "dloglh_dtheta", "mean", "var"])


def test_pickles_and_files_keep_the_solver(tmp_path):
    model = GP(mixture(), *irregular(30), s=0.2, solver="statespace")
    assert np.isfinite(model.log_lh)
    model.save(tmp_path / "model.npz")
    for twin in (pickle.loads(pickle.dumps(model)), gp.load(tmp_path / "model.npz")):
        assert isinstance(twin._posterior.solver, StateSpaceSolver)
        assert_agree([twin, model], tolerance=0)
    objective = model.objective()
    assert_close(pickle.loads(pickle.dumps(objective)).fun(objective.x0), -model.log_lh)


def test_a_fit_ends_where_the_dense_one_does():
    ours, dense = (
        GP(MaternKernel(nu=1.5), *irregular(60), prior_mean="constant", solver=name).fit()
        for name in ("statespace", "dense")
    )
    assert ours.converged
    assert_close(ours.params, dense.params, 1e-5)
    assert_close(ours.stderr, dense.stderr, 1e-4)


@pytest.mark.slow
def test_a_default_fit_of_a_long_series_recovers_the_oscillator():
    x, truth = np.random.default_rng(0).uniform(0, 2000, 10_000), [1.5, 3.7, 8, 0.3]
    y = GP(SHOKernel(*truth[:3]), s=0.3, solver="statespace").sample(x, rng=0, noise=True)[0]
    result = GP(SHOKernel(), x, y).fit()
    assert result.converged
    assert (abs(result.params - truth) < 4 * result.stderr).all()
    assert (result.stderr < 0.15 * result.params).all()


JOBS = {
    **{name: lambda model, name=name: getattr(model, name) for name in LIKELIHOOD},
    **{
        name: lambda model, name=name: getattr(model, name)(model.x)
        for name in ("mean", "var", "dm_dtheta", "sample")
    },
    "loo": GP.loo,
    "plot": GP.plot,
}


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_memory_is_a_few_numbers_per_point(job):
    job(long_series(50, solver="statespace"))  # compilation does not count
    model = long_series(100_000)
    assert peak_bytes(lambda: job(model)) < 50 * model.x.nbytes


def test_predictions_need_little_memory_beyond_their_result():
    model, xo = long_series(50, solver="statespace"), np.linspace(0, 5, 10**6)
    for method in (model.mean, model.var):
        method([0])
        assert peak_bytes(lambda method=method: method(xo)) < 4 * xo.nbytes


# ---- Choosing and refusing


@pytest.mark.parametrize(
    ("n", "kernel", "asked", "expected"),
    [
        (1500, MaternKernel(), "auto", DenseSolver),
        (1501, MaternKernel(), "auto", StateSpaceSolver),
        (4001, MaternKernel(), "dense", DenseSolver),
        (4001, MaternKernel() + gp.RBFKernel(), "auto", DenseSolver),
        (4001, math.prod([MaternKernel(nu=3.5)] * 3, start=SHOKernel()), "auto", DenseSolver),
    ],
)
def test_auto_picks_the_filter_where_it_applies_and_pays(n, kernel, asked, expected):
    assert type(long_series(n, kernel, solver=asked)._posterior.solver) is expected


def test_auto_leaves_several_columns_to_the_dense_solver():
    model = GP(MaternKernel(), np.zeros((5000, 2)), np.zeros(5000), s=1)
    assert type(model._posterior.solver) is DenseSolver


@pytest.mark.slow
def test_a_small_job_never_loads_numba():
    script = """
import sys, gp, numpy as np
x = np.linspace(0, 10, 50)
model = gp.GP(gp.SHOKernel(), x, np.sin(x) + 0.1 * np.cos(x**3), s=0.1)
model.fit(restarts=0), model.var(x), model.sample(x), model.d2loglh_dtheta2
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_kernel_without_a_form_is_refused_by_name_and_changes_nothing():
    with pytest.raises(ValueError, match=r"RBFKernel has no state-space form.*SparseGP"):
        GP(MaternKernel() * gp.RBFKernel(), solver="statespace")
    model = long_series(5, solver="statespace")
    with pytest.raises(ValueError, match="LinearKernel has no state-space form"):
        model.K = gp.LinearKernel()
    assert isinstance(model.K, MaternKernel)


def test_several_columns_are_refused():
    with pytest.raises(ValueError, match="one input column, but this one sees 2"):
        GP(MaternKernel(), np.eye(2), [0, 1], solver="statespace")
    with pytest.raises(ValueError, match="one input column, but this one sees 2"):
        GP(MaternKernel(), solver="statespace").mean(np.eye(2))


@pytest.mark.slow
@pytest.mark.parametrize("disabled", ["0", "1"])
def test_it_needs_neither_the_compiler_nor_a_place_for_its_cache(disabled, tmp_path):
    script = """
import gp, numpy as np
x = np.linspace(0, 10, 1000)
both = [gp.GP(gp.MaternKernel(nu=0.5), x, x, 0.1, solver=s).log_lh for s in ("dense", "statespace")]
assert np.isclose(*both, rtol=1e-10)
"""
    (file := tmp_path / "no folder").touch()
    environment = os.environ | {"NUMBA_DISABLE_JIT": disabled, "NUMBA_CACHE_DIR": str(file)}
    subprocess.run([sys.executable, "-c", script], check=True, env=environment)


@pytest.mark.parametrize("module", [recursions, unrolled])
def test_the_loops_source_is_all_that_is_compiled_in(module):
    imported = re.findall(r"^\s*(?:from|import) (\w+)", inspect.getsource(module), re.MULTILINE)
    assert "numba" in imported
    assert "gp" not in imported


def test_without_numba_auto_is_dense_and_a_request_names_the_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    assert type(long_series(5000)._posterior.solver) is DenseSolver
    with pytest.raises(ImportError, match="pip install numba"):
        GP(MaternKernel(), solver="statespace")


@pytest.mark.parametrize("name", ["Kxx", "Lxx", "inv_Kxx", "Kxx_J"])
def test_matrices_that_cannot_fit_are_refused_and_the_model_goes_on(name):
    model = long_series(10**6)
    with pytest.raises(MemoryError, match="GB"):
        getattr(model, name)
    assert np.isfinite(model.log_lh)


def test_the_dense_solvers_refusal_points_to_the_other_routes():
    with pytest.raises(MemoryError, match=r'solver="statespace".*gp\.SparseGP'):
        _ = long_series(10**6, solver="dense").log_lh


def two_runs(nu, s):
    """Precise data on either side of a gap, under both solvers."""
    rng = np.random.default_rng(0)
    x = np.r_[rng.uniform(0, 0.3, 200), rng.uniform(1, 1.3, 200)]
    y = np.sin(x) + s * rng.standard_normal(len(x))
    return [GP(MaternKernel(nu=nu), x, y, s, solver=name) for name in ("statespace", "dense")]


@pytest.mark.parametrize("nu", [1.5, 2.5, 3.5])
def test_the_variance_keeps_its_digits_just_before_precise_data(nu):
    xo = [-0.1, -0.001, 0.1, 0.31, 0.65, 0.99, 0.999, 1.31]
    model, dense = two_runs(nu, 1e-5)
    np.testing.assert_allclose(model.var(xo), dense.var(xo), rtol=1e-3)


def test_without_noise_the_variance_is_alike_at_both_ends():
    x = np.linspace(0, 3, 5000)
    before, after = GP(MaternKernel(nu=2.5), x, np.sin(x)).var([-0.1, 3.1])
    assert before == pytest.approx(after, rel=0.1)


def test_the_hessian_holds_with_very_little_noise():
    # The dense solver itself has about four digits here.
    model, dense = two_runs(3.5, 1e-5)
    scale = np.outer(model.params, model.params)
    assert_close(scale * model.d2loglh_dtheta2, scale * dense.d2loglh_dtheta2, 1e-3)


def test_two_all_but_equal_times_give_a_slope_on_both_sides():
    model = GP(MaternKernel(1, 2), [0, 4e-7], [0, 0], solver="statespace")
    # The limit is a known value and slope. Their pivot is 300 roundings, so a digit is left.
    z = np.sqrt(5) * 0.1
    k, slope = (1 + z + z * z / 3) * np.exp(-z), z * (1 + z) * np.exp(-z) / 3
    np.testing.assert_allclose(model.var([-0.2, 0.2]), 1 - k**2 - 3 * slope**2, rtol=0.25)
