"""Adding points to a model."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gp
from gp import GP, RBFKernel
from gp.solvers import triangular
from tests.strategies import kernel_trees
from tests.support import ClassicRBF, ask, assert_close, noisy_sine, scattered, sine_model

QUESTIONS = ["log_lh", "Lxx", "dloglh_dtheta", "d2loglh_dtheta2", "mean", "cov", "mean_coef", "loo"]


@given(kernel_trees(2, max_leaves=3), st.sampled_from([None, 2, "linear"]), st.booleans())
def test_appending_gives_the_model_of_all_the_points(kernel, prior_mean, errors):
    x, y = scattered(12, 2)
    s, yerr = np.sqrt(kernel.diag(x).max()), np.linspace(0, 1, 12)

    def given_for(rows):
        return yerr[rows] if errors else None

    model = GP(kernel, x[:6], y[:6], s, yerr=given_for(slice(6)), prior_mean=prior_mean)
    for rows in (6, slice(7, 7), slice(7, 12)):
        assert np.isfinite(model.log_lh)
        model.append(x[rows], y[rows], given_for(rows))
    whole = GP(kernel, x, y, s, yerr=given_for(slice(12)), prior_mean=prior_mean)
    for name in QUESTIONS:
        assert_close(ask(model, name, x[:3] + 0.1), ask(whole, name, x[:3] + 0.1), 1e-9)


@pytest.mark.parametrize("kernel", [RBFKernel(), ClassicRBF()])
def test_only_the_new_corner_is_factorised(monkeypatch, kernel):
    x, y = noisy_sine(300)
    model, expected = GP(kernel, x[:297], y[:297], 0.1), sine_model(300).log_lh
    assert np.isfinite(model.dloglh_dtheta).all()
    sizes, cholesky = [], triangular.cholesky
    monkeypatch.setattr(triangular, "cholesky", lambda A, b: sizes.append(len(A)) or cholesky(A, b))
    model.append(x[297], y[297])
    model.append(x[298:], y[298:])
    assert_close(model.log_lh, expected)
    assert sizes == [1, 2]


def test_a_factor_of_other_parameters_is_not_extended():
    x, y = noisy_sine()
    model = GP(RBFKernel(1, 3), x[:-1], y[:-1], 0.1)
    assert np.isfinite(model.log_lh)
    model.K.w = 1
    model.append(x[-1], y[-1])
    assert_close(model.log_lh, 16.6040189607)


def test_a_repeated_point_without_noise_makes_the_matrix_singular_and_changes_no_prediction():
    model = GP(RBFKernel(), [0, 1, 2], [1, 0, 2], prior_mean="constant")
    before = model.mean([0.5])
    model.append(1, 0)
    assert model.log_lh == -np.inf
    assert_close(model.mean([0.5]), before)
    model.append(1, 3)
    with pytest.raises(np.linalg.LinAlgError, match="conflict"):
        model.mean([0.5])


def test_a_model_can_start_empty_and_take_the_rows_of_a_dated_frame():
    frame = pd.DataFrame({"u": [0.0, 2, 1, 3], "t": pd.date_range("2020", periods=4, tz="UTC")})
    model, whole = (GP(RBFKernel(columns="t"), s=0.1, prior_mean="linear") for _ in range(2))
    whole.set_data(frame, frame.u**2, 0.2)
    model.append(frame.iloc[0], 0, 0.2)
    model.append(frame.iloc[1][::-1], 4, 0.2)
    model.append(frame[2:][["t", "u"]], [1, 9], 0.2)
    assert_close(model.mean(frame), whole.mean(frame))


@pytest.mark.parametrize(
    ("point", "message"),
    [
        (([1, 2], [1]), "2 rows but y has 1"),
        ((1, np.nan), "y must hold finite"),
        (([[1, 2]], 1), "x must have shape"),
        ((1, 1, 0.1), "all points or none"),
        ((np.datetime64("2020"), 1), "must hold numbers"),
        ((99, 1), "prior_mean"),
    ],
)
def test_a_bad_point_is_refused_and_changes_nothing(point, message):
    model = GP(RBFKernel(), *noisy_sine(), 0.1, prior_mean=lambda t: np.where(t < 50, t, np.nan))
    before = model.log_lh
    with pytest.raises(ValueError, match=message):
        model.append(*point)
    assert model.copy().log_lh == before


@pytest.mark.filterwarnings("ignore::gp.FitWarning")
def test_an_optimisation_loop_without_noise_goes_on_as_its_points_cluster():
    def cost(x):
        return (6 * x - 2) ** 2 * np.sin(12 * x - 4)

    grid, x = np.linspace(0, 1, 2001), np.linspace(0, 1, 5)
    model = GP(gp.MaternKernel(), x, cost(x), prior_mean="constant")
    for _ in range(25):
        model.fit(fixed=["s"], restarts=0)
        grid = np.setdiff1d(grid, model.x)
        best = grid[np.argmin(model.mean(grid) - 2 * np.sqrt(model.var(grid)))]
        model.append(best, cost(best))
    assert_close(model.y.min(), -6.02074, 1e-5)
