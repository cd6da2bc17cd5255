import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk

from gp import GPRegression, PRMLKernel, RBFKernel
from gp.regression import cost_and_grad
from tests.support import assert_close, differences, noisy_sine, scattered

x, T = noisy_sine()
X = x[:, None]
POSITIVE, OPEN = (0, None), (None, None)
SINE_MAXIMUM = 27.953654  # of an RBF kernel with noise


class Book:
    """PRML 6.63, as a user would write it."""

    def __init__(self, theta, bounds=(POSITIVE,) * 4):
        self.theta, self.bounds = theta, bounds

    def __call__(self, X, Y, eval_gradient=False):
        a, b, c, d = self.theta
        squares, dots = ((X[:, None] - Y) ** 2).sum(axis=-1), X @ Y.T
        bell = np.exp(-b * squares / 2)
        K = a * bell + c + d * dots
        gradient = np.array([bell, -a * squares * bell / 2, np.ones_like(K), dots])
        return (K, gradient) if eval_gradient else K

    def diag(self, X):
        return self(X, X).diagonal()


class InLogs(Book):
    """An RBF kernel whose theta holds the logarithms of the variance and the precision."""

    def __call__(self, X, Y, eval_gradient=False):
        values = np.exp(self.theta)
        K, gradient = Book([*values, 0, 0])(X, Y, True)
        return (K, values[:, None, None] * gradient[:2]) if eval_gradient else K


class Pivot(Book):
    """Lines through zero at x = theta[1]."""

    def __call__(self, X, Y, eval_gradient=False):
        variance, pivot = self.theta
        left, right = X - pivot, (Y - pivot).T
        gradient = np.array([left * right, -variance * (left + right)])
        return (variance * gradient[0], gradient) if eval_gradient else variance * gradient[0]


both_kinds = pytest.mark.parametrize("make", [lambda theta: PRMLKernel(*theta), Book])


def direct_cost(beta, theta, kind=Book, X=X, t=T):
    C = kind(theta)(X, X) + np.eye(len(t)) / beta
    return (t @ np.linalg.solve(C, t) + np.linalg.slogdet(2 * np.pi * C)[1]) / 2


def optimised(kernel, t=T):
    return GPRegression(kernel, 1).fit(X, t, optimize_hparams=True)


@both_kinds
def test_predictions_and_likelihood_match_scikit_learn(make):
    (X, t), (new, _) = scattered(30, 2), scattered(7, 2, seed=1)
    theirs = 1.5 * sk.RBF(0.5) + 0.3 + 0.2 * sk.DotProduct(0) + sk.WhiteKernel(1 / 50)
    with np.errstate(divide="ignore"):
        peer = GaussianProcessRegressor(theirs, alpha=0, optimizer=None).fit(X, t)
    model = GPRegression(make([1.5, 4, 0.3, 0.2]), 50)

    assert model.fit(X, t) is model
    assert_close(model.predict(new, return_std=True), peer.predict(new, return_std=True))
    assert_close(model.predict(new), peer.predict(new))
    assert_close(model.log_lh, peer.log_marginal_likelihood_value_)
    assert_close(model.Cinv, np.linalg.inv(theirs(X)))
    assert_close(model.X_train, X, 0)
    assert_close(model.t_train, t, 0)
    assert_close(pickle.loads(pickle.dumps(model)).predict(new), peer.predict(new))


@both_kinds
@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.floats(0.5, 20), st.lists(st.floats(0.2, 3), min_size=4, max_size=4))
def test_the_cost_and_its_gradient_match_the_formula(make, beta, theta):
    kernel = make([1, 2, 3, 4])
    cost, gradient = cost_and_grad(beta, theta, kernel, X, T, return_grad=True)

    assert_close(cost, direct_cost(beta, theta))
    expected = differences(lambda v: direct_cost(v[0], v[1:]), np.array([beta, *theta]))
    assert_close(gradient, expected, 1e-6)
    assert cost_and_grad(beta, theta, kernel, X, T) == cost
    assert list(kernel.theta) == [1, 2, 3, 4]


@both_kinds
def test_changes_to_the_kernel_and_beta_reach_the_model(make):
    model = GPRegression(make([1, 1, 1, 1]), 10).fit(X, T)
    model.kernel.theta, model.beta = np.array([2.0, 3, 0, 1]), 20
    assert_close(model.log_lh, -direct_cost(20, [2, 3, 0, 1]))
    model.kernel = make([1, 2, 0, 0])
    assert_close(model.log_lh, -direct_cost(20, [1, 2, 0, 0]))


@both_kinds
@pytest.mark.parametrize("start", [[1, 1, 1, 1], [1, 1, 0, 0], [0, 0, 0, 0]])
def test_parameters_may_start_and_end_at_zero(make, start):
    kernel = make(start)
    model = optimised(kernel)

    assert model.kernel is kernel
    assert_close(kernel.theta[:2], [0.960427**2, 1.784482**-2], 1e-3)
    assert list(kernel.theta[2:]) == [0, 0]
    assert_close(model.beta, 0.066194**-2, 1e-3)
    assert_close(model.log_lh, SINE_MAXIMUM, 1e-6)
    assert_close(model.log_lh, -direct_cost(model.beta, kernel.theta))


@both_kinds
def test_a_parameter_leaves_zero_when_the_data_call_for_it(make):
    model = optimised(make([1, 1, 0, 0]), T + 3 * x)
    assert model.kernel.theta[3] == pytest.approx(9, rel=0.2)


def test_targets_far_from_zero_go_to_the_constant_term_without_a_warning():
    assert optimised(PRMLKernel(), T + 100).kernel.theta[2] == pytest.approx(100**2, rel=0.05)


def test_the_parts_of_a_composite_are_updated_in_place():
    part = RBFKernel()
    optimised(2.0 * part)
    assert_close(part.params, [0.960427 / np.sqrt(2), 1.784482], 1e-3)


def test_bounds_limit_and_hold_parameters_even_from_a_start_outside_them():
    bounds = [(None, 0.5), (1, 4), (0.25, 0.25), (0, 0)]
    model = optimised(Book([3, 0.1, 1, 1], bounds))
    limits = [(1, None), (1e-3, 0.5), *bounds[1:]]
    peer = minimize(lambda v: direct_cost(v[0], v[1:]), [200, 0.4, 2, 0.25, 0], bounds=limits)

    assert model.kernel.theta[0] <= 0.5
    assert list(model.kernel.theta[1:]) == [pytest.approx(1), 0.25, 0]
    assert model.kernel.theta[1] >= 1
    assert model.log_lh >= -peer.fun - 1e-6


@pytest.mark.parametrize("bounds", [OPEN, (-10, 10)])
@pytest.mark.parametrize("start", [[0, 0], [1, 2], [-3, 1]])
def test_parameters_cross_zero_where_their_bounds_allow(start, bounds):
    model = optimised(InLogs(start, [bounds] * 2))
    assert_close(model.kernel.theta, np.log([0.960427**2, 1.784482**-2]), 1e-3)
    assert_close(model.log_lh, SINE_MAXIMUM, 1e-6)


@pytest.mark.parametrize(
    ("bounds", "pivot"), [(OPEN, -3), ((None, 0), -3), ((-2, 5), -2), ((-9, -4), -4), ((0, 9), 0)]
)
def test_a_location_ends_at_its_best_value_within_the_bounds(bounds, pivot):
    t = 2 * (x + 3) + T - np.sin(x)
    model = optimised(Pivot([1, 1], [POSITIVE, bounds]), t)
    assert model.kernel.theta[1] == pytest.approx(pivot, rel=0.02, abs=0)


@pytest.mark.parametrize("offset", [1, -0.1])
def test_open_bounds_do_not_leave_a_variance_negative(offset):
    model = optimised(Book([1, 1, offset, 1], [OPEN] * 4))
    assert min(model.kernel.theta) >= 0
    assert_close(model.log_lh, SINE_MAXIMUM, 1e-6)


def test_a_kernel_may_insist_on_its_bounds():
    class Strict(Book):
        def __call__(self, X, Y, eval_gradient=False):
            assert all(a <= v <= b for v, (a, b) in zip(self.theta, self.bounds, strict=True))
            return super().__call__(X, Y, eval_gradient)

    model = optimised(Strict([1, 0.2, 0, 0], [(0.1, 9), (0.1, 0.5), (0, 0), (0, 0)]))
    assert_close(model.log_lh, SINE_MAXIMUM, 1e-6)


class Transposed(Book):
    def __call__(self, X, Y, eval_gradient=False):
        K, gradient = super().__call__(X, Y, True)
        return (K, gradient.T) if eval_gradient else K


@pytest.mark.parametrize(
    ("kernel", "t", "message"),
    [
        (Book([1, 2, 3, 4]), T[1:], "40 rows"),
        (Book([1, 2, 3, 4]), T * np.nan, "row 0"),
        (Book([1, 2, 3, 4], [OPEN] * 3), T, "each of theta's 4"),
        (Book([1, 2, 3, 4], [OPEN, (2, 1), OPEN, OPEN]), T, r"theta\[1\] are empty"),
        (Transposed([1, 2, 3, 4]), T, r"shape \(p, n, m\)"),
    ],
)
def test_a_failed_fit_names_the_cause_and_changes_nothing(kernel, t, message):
    model = GPRegression(kernel, 5).fit(X[:9], T[:9])
    before = model.predict(X)
    with pytest.raises(ValueError, match=message):
        model.fit(X, t, optimize_hparams=True)

    assert (kernel.theta, model.beta, len(model.X_train)) == ([1, 2, 3, 4], 5, 9)
    assert_close(model.predict(X), before, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: GPRegression(PRMLKernel(), 0), "beta"),
        (lambda: GPRegression(PRMLKernel, 1), "kernel must be"),
        (lambda: GPRegression("rbf", 1), "kernel must be"),
        (lambda: GPRegression(PRMLKernel(), 1).predict(X), "call fit"),
        (lambda: cost_and_grad(1, [1, 1], Book([1, 1, 1, 1]), X, T), "4 values"),
    ],
)
def test_misuse_gets_a_clear_error(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_repr_gives_the_kernel_the_data_and_beta():
    model = GPRegression(RBFKernel(), 25)
    assert repr(model) == "<GPRegression: RBFKernel(h=1.0, w=1.0), no data, beta=25>"
    assert repr(model.fit(X, T)).endswith("n=40, d=1, beta=25>")


def test_targets_far_from_zero_bring_no_advice_about_a_prior_mean(recwarn):
    optimised(RBFKernel(), T + 100)
    assert not recwarn
