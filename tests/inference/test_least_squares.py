"""The means' least-squares problem, against dense algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gp
from tests.support import assert_close, differences


class Decay(gp.FormulaMean):
    def formula(self, x, a, rate):
        return a * np.exp(-rate * x)


X = np.linspace(0, 3, 20)
YERR = 0.1 + 0.1 * X
Y = 1 + Decay(2, 0.7)(X) + YERR * np.random.default_rng(0).standard_normal(20)
MODEL = gp.GP(gp.RBFKernel(0.5, 0.4), X, Y, 0.1, yerr=YERR, prior_mean=["constant", Decay(2, 0.7)])


@pytest.mark.parametrize("correlated", [False, True])
def test_the_misfit_is_that_of_generalised_least_squares_about_the_basis(correlated):
    # Until the noise is fitted, it is taken to be as large as the median error.
    problem, C = MODEL._likelihood().survey().means, np.diag(YERR**2 + np.median(YERR) ** 2)
    if correlated:
        problem, C = problem.under(MODEL.params), MODEL.K(X, X) + np.diag(YERR**2 + 0.01)
    P = np.linalg.inv(C)
    P -= np.outer(P.sum(axis=0), P.sum(axis=0)) / P.sum()
    residual = Y - Decay(2, 0.7)(X)
    left = problem.target - problem.curve(MODEL.params)
    # Only ratios matter, as the overall scale of the covariance is left free.
    assert_allclose(
        left @ left / (problem.target @ problem.target), residual @ P @ residual / (Y @ P @ Y)
    )


@pytest.mark.parametrize("profiled", [False, True])
def test_the_gradient_is_that_of_the_log_likelihood(profiled):
    problem = MODEL._likelihood().survey().means
    problem = problem.profiled() if profiled else problem
    expected = differences(lambda params: problem.at(params).log_lh, MODEL.params, 1e-5)
    assert_close(problem.at(MODEL.params).gradient, expected, 1e-6)


def test_a_profiled_curve_cannot_move_along_itself():
    problem = MODEL._likelihood().survey().means.profiled()
    assert_allclose(problem.jacobian(MODEL.params) @ problem.curve(MODEL.params), 0, atol=1e-8)
