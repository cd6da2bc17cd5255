"""Noise-free data whose covariance is numerically singular."""

import itertools
import re

import numpy as np
import pytest
from numpy.linalg import LinAlgError

from gp import GP, FormulaKernel, LinearKernel, MaternKernel, RBFKernel
from tests.support import assert_close


def dense_sine(unit=1):
    x = np.linspace(0, 10, 200)
    return GP(RBFKernel(unit, 1), x, unit * np.sin(x))


def test_the_likelihood_is_zero_and_its_derivatives_are_nan():
    model = dense_sine()
    assert (model.log_lh, model.lh) == (-np.inf, 0)
    for name in ("dloglh_dtheta", "dlh_dtheta", "d2loglh_dtheta2", "d2lh_dtheta2"):
        assert np.isnan(getattr(model, name)).all()
    assert_close(model.Kxx, model.K(model.x, model.x))


@pytest.mark.parametrize("unit", [1e-20, 1, 1e20])
@pytest.mark.parametrize("name", ["Lxx", "inv_Kxx", "inv_Kxx_y"])
def test_factors_raise_and_name_an_s_that_would_do(name, unit):
    model = dense_sine(unit)
    with pytest.raises(LinAlgError, match="too close") as caught:
        getattr(model, name)
    model.s = float(re.search(r"s = (\S+) or more", str(caught.value))[1])
    assert model.s < 1e-5 * unit
    assert np.isfinite(getattr(model, name)).all()


@pytest.mark.parametrize("unit", [1e-20, 1, 1e20])
def test_noise_free_interpolation_is_an_ordinary_job(unit):
    model, xo = dense_sine(unit), np.linspace(0, 10, 333)
    assert_close(model.mean(xo), unit * np.sin(xo), 1e-7)
    assert 0 <= model.var(xo).min() <= model.var(xo).max() < 1e-12 * unit**2
    assert_close(model.sample(xo, 3, rng=0), unit * np.sin([xo] * 3), 1e-5)


@pytest.mark.parametrize("n", [12, 25, 30, 200])
def test_draws_that_run_beyond_noise_free_data_keep_their_spread(n):
    x, xo = np.linspace(0, 10, n), np.linspace(-5, 15, 300)
    model = GP(RBFKernel(), x, np.sin(x))
    spread, expected = model.sample(xo, 2000, rng=0).std(axis=0), np.sqrt(model.var(xo))
    np.testing.assert_allclose(spread, expected, rtol=0.1, atol=1e-5)


def test_a_repeated_point_that_agrees_changes_no_prediction():
    repeated, single = GP(RBFKernel(), [0, 0, 1], [1, 1, 0]), GP(RBFKernel(), [0, 1], [1, 0])
    for name in ("mean", "var", "cov", "dm_dtheta"):
        assert_close(getattr(repeated, name)([0.3, 2]), getattr(single, name)([0.3, 2]))
    with pytest.raises(LinAlgError, match="rows 0 and 1 of x are the same point"):
        _ = repeated.Lxx


@pytest.mark.parametrize("name", ["mean", "var", "cov", "sample", "dm_dtheta"])
def test_a_repeated_point_that_disagrees_is_an_error_naming_the_rows(name):
    with pytest.raises(LinAlgError, match="rows 0 and 1 conflict"):
        getattr(GP(RBFKernel(), [0, 0, 1], [1, 3, 0]), name)([0.5])


def test_a_slight_disagreement_warns_at_the_callers_line():
    with pytest.warns(RuntimeWarning, match="rows 0 and 2 conflict") as caught:
        mean = GP(RBFKernel(), [0, 1, 0], [1, 0, 1 + 1e-4]).mean([0])
    assert caught[0].filename == __file__
    assert_close(mean, [1], 2e-4)


def test_a_kernel_of_low_rank_interpolates_what_it_can():
    assert_close(GP(LinearKernel(), [0, 1, 2], [0, 2, 4]).mean([5]), [10])
    assert_close(GP(LinearKernel(), [0], [0]).var([5]), [25])
    with pytest.raises(LinAlgError, match="row 0 is impossible"):
        GP(LinearKernel(), [0], [1]).mean([5])


def test_a_formula_that_is_no_covariance_is_named_as_the_cause():
    class Parabola(FormulaKernel):
        def formula(self, x1, x2, h):
            return h + (x1 - x2) ** 2

    with pytest.raises(LinAlgError, match="not a covariance function"):
        _ = GP(Parabola(), [0, 1, 2], [0, 1, 0], s=0.1).Lxx


def test_a_formula_that_is_nan_is_named_as_the_cause():
    class Root(FormulaKernel):
        def formula(self, x1, x2, h):
            return h * np.sqrt(x1 * x2)

    with np.errstate(invalid="ignore"), pytest.raises(LinAlgError, match="NaN or infinite"):
        _ = GP(Root(), [1, -1], [0, 1], s=0.1).log_lh


def test_conflicting_rows_just_short_of_singular_are_not_missed_in_silence():
    model = GP(RBFKernel(), [0, 1e-7, 1], [1, 3, 0])
    assert np.isfinite(model.log_lh)
    with pytest.raises(np.linalg.LinAlgError, match="rows 0 and 1 conflict"):
        model.mean([0.5])


@pytest.mark.parametrize("solver", ["dense", "statespace"])
@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_the_rows_named_are_those_that_conflict_in_any_order(order, solver):
    x, y = np.array([[0, 1e-7, 1], [1, 3, 0]])[:, order]
    rows = np.flatnonzero(x < 1)
    with pytest.raises(LinAlgError, match="rows {} and {} conflict".format(*rows)):
        GP(MaternKernel(), x, y, solver=solver).mean([0.5])


@pytest.mark.parametrize("repeats", [0, 1])
def test_a_closer_pair_that_agrees_is_not_blamed(repeats):
    x = [0, 2e-7, 3, 3 + 1e-7, 6] + [6] * repeats
    with pytest.raises(LinAlgError, match="rows 0 and 1 conflict"):
        GP(RBFKernel(), x, [1, 9, 2, 2, 0] + [0] * repeats).mean([0.5])


def test_rounding_errors_well_below_the_noise_are_no_conflict():
    # So large an amplitude makes a line's coefficients free, which is least squares.
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 200)
    y = x + rng.standard_normal(200)
    model = GP(LinearKernel(h=2e6), x, y, s=1)
    assert np.isfinite(model.log_lh)
    assert_close(model.mean([1.0]), [x @ y / (x @ x)], 0.05)


def test_a_point_that_cannot_predict_is_closed_to_a_fit():
    model = GP(RBFKernel(), [0, 1e-7, 1], [1, 3, 0])
    objective = model.objective(fixed=["s"])
    assert objective.fun(np.log([1, 1])) == np.inf
    with pytest.raises(LinAlgError, match=r"No start.*rows 0 and 1 conflict"):
        model.fit(fixed=["w", "s"])
    model.fit(fixed=["s"])
    assert_close(model.mean(model.x), model.y, 1e-3)


@pytest.mark.filterwarnings("ignore::gp.FitWarning")
@pytest.mark.parametrize("noise", [0, 0.2])
@pytest.mark.parametrize("n", [20, 40, 80])
def test_a_fit_of_one_scale_to_columns_in_different_units_leaves_a_model_that_predicts(n, noise):
    rng = np.random.default_rng(n)
    unit = rng.uniform(size=(n, 3))
    x, y = unit * [1, 1e-2, 1e-5], unit.sum(axis=1) - 1.5 + noise * rng.standard_normal(n)
    model = GP(RBFKernel(1e5, 10), x, y, s=0.1)
    result = model.fit(restarts=0)
    assert model.log_lh == pytest.approx(result.log_lh)
    assert abs(model.mean(x) - y).max() < 4 * model.s + 1e-3 * abs(y).max()
