"""solver="auto" answers wherever the dense solver does, and as well."""

import numpy as np
import pytest
from numpy.linalg import LinAlgError

from gp import GP, ConstantKernel, CosineKernel, MaternKernel, SHOKernel
from gp.solvers import choice
from tests.support import assert_close

pytestmark = [
    pytest.mark.usefixtures("general_loops"),
    pytest.mark.filterwarnings("ignore:No function under this kernel"),
]

SOLVERS = "auto", "dense"


@pytest.fixture
def short_series(monkeypatch):
    """Lets "auto" take the filter at a size where the dense solver is quick to compare."""
    monkeypatch.setattr(choice, "_SMALL_JOB", 0)


def test_a_fit_and_its_model_agree_close_to_singular():
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 80, 1800)
    y = 1.2e5 + np.cos(x) + 0.1 * rng.standard_normal(len(x))
    model = GP(MaternKernel(1, 3) + ConstantKernel(1e5), x, y, s=0.1)
    result = model.fit(restarts=0)
    assert result.converged
    assert model.log_lh == result.log_lh
    assert abs(model.dloglh_dtheta * model.params).max() < 0.1
    assert (y - model.loo().mean).std() == pytest.approx(0.1, rel=0.1)
    assert_close(model.mean([40]) - 1.2e5, np.cos([40]), 0.2)


@pytest.mark.parametrize(
    "kernel", [MaternKernel(1, 30, 3.5), MaternKernel(1e-6) + ConstantKernel(), CosineKernel()]
)
def test_the_filter_is_not_the_first_to_call_a_covariance_singular(kernel):
    x, verdicts = np.random.default_rng(0).uniform(0, 10, 300), set()
    for s in np.geomspace(1e-7, 1e-6, 25):
        models = (GP(kernel, x, 0 * x, s, solver=name) for name in ("dense", "statespace"))
        verdicts.add(tuple(np.isfinite(model.log_lh) for model in models))
    assert {(False, False), (True, True)} <= verdicts
    assert (True, False) not in verdicts


@pytest.mark.parametrize(("w", "nu"), [(30, 3.5), (3, 3.5), (100, 2.5), (1000, 1.5)])
@pytest.mark.parametrize("seed", range(2))
def test_without_noise_the_filter_interpolates_as_well_as_the_dense_solver(w, nu, seed):
    x = np.random.default_rng(seed).uniform(0, 10, 700)
    xo = np.linspace(x.min(), x.max(), 200)
    ours, dense = (
        abs(GP(MaternKernel(1, w, nu), x, np.sin(x), solver=name).mean(xo) - np.sin(xo)).max()
        for name in ("statespace", "dense")
    )
    assert ours < 5 * dense


# From about w = 10 the sine is so unlikely that rounding decides whether it can be followed.
@pytest.mark.parametrize("w", [0.05, 0.5, 3])
@pytest.mark.parametrize("crowding", [1, 3])
def test_a_long_noise_free_series_has_no_false_conflict(w, crowding):
    x, xo = 10 * np.random.default_rng(0).uniform(size=30_000) ** crowding, np.linspace(1, 9, 99)
    assert_close(GP(MaternKernel(1, w, 3.5), x, np.sin(x)).mean(xo), np.sin(xo), 1e-4)


def test_a_true_conflict_in_a_long_series_names_its_rows():
    x = np.append(np.linspace(0, 10, 5001), 4)
    with pytest.raises(LinAlgError, match="rows 2000 and 5001 conflict"):
        GP(MaternKernel(), x, np.append(np.sin(x[:-1]), 0)).mean([5])


def test_repeats_with_known_errors_still_count_beside_a_noise_free_repeat():
    x, y, yerr = [0, 0, 5, 5], [1, 1, 0, 1], [0, 0, 1, 1]
    model = GP(MaternKernel(1, 0.01), x, y, yerr=yerr, solver="statespace")
    assert_close(model.mean([0, 5]), [1, 1 / 3])


def test_a_narrow_miss_by_the_filter_goes_to_the_dense_solver(short_series):
    x, answered = np.linspace(0, 10, 400), 0
    for w in np.geomspace(70, 140, 15):
        auto, dense = (GP(MaternKernel(1, w, 3.5), x, np.sin(x), solver=s) for s in SOLVERS)
        try:
            expected = dense.mean(x)
        except LinAlgError:
            continue
        assert_close(auto.mean(x), expected, 2e-3)
        answered += 1
    assert answered


@pytest.mark.parametrize("period", [7.3, 11.9, 13.1, 17.7])
def test_a_kernel_that_hardly_fades_predicts_as_a_regression_does(short_series, period):
    x, s = np.arange(1000.0), 5e-6
    B = np.column_stack([np.cos(2 * np.pi * x / period), np.sin(2 * np.pi * x / period)])
    y = B @ [0.6, 0.8] + s * np.random.default_rng(0).standard_normal(len(x))
    model = GP(SHOKernel(1, period, 1e22), x, y, s)
    variance = s**2 * np.einsum("ij,jk,ik->i", B, np.linalg.inv(B.T @ B), B)
    assert np.isfinite(model.log_lh)
    np.testing.assert_allclose(model.var(x[::99]), variance[::99], rtol=0.2)
    np.testing.assert_allclose(model.mean(x), B @ np.linalg.lstsq(B, y)[0], atol=s / 5)


def test_ordinary_noise_never_calls_on_the_dense_solver():
    x = np.linspace(0, 10, 5000)
    posterior = GP(MaternKernel(1, 1e6), x, x, s=0.1)._posterior
    assert posterior.predictor is posterior
