"""Formulas whose steps leave the range of float64, though their values do not."""

import mpmath as mp
import numpy as np
import pytest
from scipy import special

import gp
from gp._autodiff import overflow
from tests._autodiff import test_jets
from tests.kernels.test_formula import kernel_of
from tests.support import assert_close

# Overflow in exp, in its square and in its cube, and none, on both sides.
Z = np.array([-1e5, -800, -400, -260, -120, -3, 0.2, 2, 120, 260, 400, 705, 800, 1e5])

CURVES = {
    "sigmoid": lambda f, z: 1 / (1 + f.exp(-z)),
    "sigmoid as a quotient": lambda f, z: f.exp(z) / (1 + f.exp(z)),
    "sigmoid by powers": lambda f, z: 10**z * (1 + 10**z) ** -1,
    "its slope": lambda f, z: f.exp(z) / (1 + f.exp(z)) ** 2,
    "generalised logistic": lambda f, z: (1 + f.exp(z)) ** -0.001,
    "sech": lambda f, z: 1 / f.cosh(z),
    "log cosh": lambda f, z: f.log(f.cosh(z)),
    "softplus": lambda f, z: f.log1p(f.exp(z)),
    "log sum exp": lambda f, z: f.log(f.exp(z) + f.exp(z / 2)),
    "tanh": lambda f, z: (f.exp(z) - f.exp(-z)) / (f.exp(z) + f.exp(-z)),
    "tanh by expm1": lambda f, z: f.expm1(2 * z) / (f.expm1(2 * z) + 2),
    "tanh as a quotient": lambda f, z: f.sinh(z) / f.cosh(z),
    "planck": lambda f, z: z / f.expm1(z),
    "gudermannian": lambda f, z: f.atan(f.sinh(z)),
    "there and back": lambda f, z: f.asinh(f.sinh(z)),
    "root": lambda f, z: f.exp(z) / f.sqrt(1 + f.exp(2 * z)),
    "zero times infinity": lambda f, z: f.exp(z) * f.log1p(f.exp(-z)),
    "mish": lambda f, z: z * f.tanh(f.log(1 + f.exp(z))),
}


def exact(curve, z, order):
    with mp.workdps(120):
        return float(mp.diff(lambda z: curve(mp, z), mp.mpf(z), order, h=mp.mpf(10) ** -30))


@pytest.mark.parametrize("name", CURVES)
def test_each_curve_has_its_derivatives_whether_or_not_its_neighbours_overflow(name):
    kernel = kernel_of(lambda _, a, b, at: CURVES[name](np, a - at), 1.0)
    for order, method in enumerate([kernel.K, kernel.jacobian, kernel.hessian]):
        expected = [(-1) ** order * exact(CURVES[name], z, order) for z in Z]
        apart = [method([z + 1], [0]).item() for z in Z]
        for found in (method(Z + 1, [0]).ravel(), apart):
            np.testing.assert_allclose(found, expected, 1e-10, 1e-10)


def test_a_function_of_a_parameter_alone_or_of_the_points_alone_may_overflow():
    curve = CURVES["sigmoid as a quotient"]
    scalar = kernel_of(lambda _, a, b, h, z: h * curve(np, z), 2, 400)
    assert_close(scalar.jacobian([0], [0]).ravel(), [1, 0], 1e-12)
    points = kernel_of(lambda _, a, b, w: np.exp(a) / (1 + w * np.exp(a)), 2)
    assert_close(points.jacobian([400, 800], [0]).ravel(), [-0.25, -0.25])


def test_a_double_exponential_is_flat_far_out():
    kernel = kernel_of(lambda _, a, b, w: np.exp(-np.exp(a / w)), 1)
    assert_close(kernel.jacobian([-1e3, 1, 1e3], [0]).ravel(), [0, np.exp(1 - np.e), 0])
    kernel = kernel_of(lambda _, a, b, w: 1 / (1 + np.exp(np.exp(a / w))), 1)
    assert not kernel.hessian([-1e3, 50, 1e3], [0]).any()


def change_point(sigmoid):
    def formula(self, x1, x2, h, at, width):
        return h**2 * sigmoid((x1 - at) / width) * sigmoid((x2 - at) / width)

    return kernel_of(formula, 1, 60.1, 0.05)


@pytest.mark.parametrize("name", ["sigmoid", "sigmoid as a quotient"])
def test_a_model_is_the_same_as_with_expit(name):
    x = np.arange(0.0, 100, 2)
    ours, theirs = (
        gp.GP(change_point(sigmoid) * gp.RBFKernel(1, 9), x, np.sin(x) + (x > 60), 0.1)
        for sigmoid in (lambda z: CURVES[name](np, z), special.expit)
    )
    for quantity in ("log_lh", "dloglh_dtheta", "d2loglh_dtheta2"):
        assert_close(getattr(ours, quantity), getattr(theirs, quantity), 1e-8)
    for method in ("mean", "var", "dm_dtheta", "dm_dx", "dvar_dx", "slope_var"):
        assert_close(getattr(ours, method)(x + 0.2), getattr(theirs, method)(x + 0.2), 1e-8)


@pytest.mark.parametrize(
    ("function", "slope", "bend"),
    [
        (lambda d, w: 1 - np.exp(-w / d), np.exp(-1), -np.exp(-1)),
        (lambda d, w: 1 - np.exp(-1 / (d / w)), np.exp(-1), -np.exp(-1)),
        (lambda d, w: np.arctan(w / d), 0.5, -0.5),
        (lambda d, w: 1 - 1 / (1 + (w / d) ** 2), 0.5, -0.5),
    ],
)
def test_a_division_by_zero_distance_leaves_the_diagonal_constant(function, slope, bend):
    kernel = kernel_of(lambda _, a, b, w: function(abs(a - b), w), 1)
    assert_close(kernel.jacobian([0], [0, 1]).ravel(), [0, slope])
    assert_close(kernel.hessian([0], [0, 1]).ravel(), [0, bend])


def test_a_derivative_that_cannot_be_had_is_not_a_number():
    kernel = kernel_of(lambda _, a, b, at: 1 / (1 + 1 / (a - at)), 1)
    assert kernel([1], [0]).item() == 0
    assert np.isnan(kernel.jacobian([1], [0])).all()


def widely(function):
    """The same function, after a step that takes it out of float64."""
    return lambda *args: overflow.evaluate(
        lambda t, a, b: function(t, a, b) + 1 / np.exp(1e3 * (1 + t * a)), lambda: args
    )


@pytest.mark.parametrize("f", test_jets.UNARY, ids=lambda f: f.__name__)
def test_every_function_of_one_argument_keeps_its_digits(f):
    test_jets.assert_exact(
        widely(lambda t, a, b: f(a * t * b**t) * f(t / 2)),
        lambda t, a, b: test_jets.UNARY[f](a * t * b**t) * test_jets.UNARY[f](t / 2),
    )


@pytest.mark.parametrize("f", test_jets.BINARY, ids=lambda f: f.__name__)
def test_every_function_of_two_arguments_keeps_its_digits(f):
    g = test_jets.BINARY[f]
    test_jets.assert_exact(
        widely(lambda t, a, b: f(a * a * t, b * b / t) * f(t, 0.7)),
        lambda t, a, b: g(a * a * t, b * b / t) * g(t, 0.7),
    )


def test_the_slope_of_a_prior_mean_may_overflow_on_the_way():
    model = gp.GP(gp.RBFKernel(), prior_mean=lambda x: np.exp(x) / (1 + np.exp(x)))
    assert_close(model.dm_dx([0, 400]), [0.25, 0])
