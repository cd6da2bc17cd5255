"""Derivatives of the posterior in the new points."""

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import gp
from gp import GP, MaternKernel, RBFKernel
from tests.strategies import covariance, kernel_trees
from tests.support import ClassicRBF, assert_close, differences, noisy_sine, scattered, sine_model

SLOPES = ["dm_dx", "dvar_dx", "slope_var"]
SMOOTH = [
    *(MaternKernel(1.2, [0.8, 1.5], nu=nu) for nu in (1.5, 2.5, 3.5)),
    MaternKernel(1.2, 0.8, nu=1.5),
    *(kind(1.2, [0.8, 1.5]) for kind in (RBFKernel, gp.GaussianKernel, gp.RationalQuadraticKernel)),
    *(kind(1.2, 0.8, 1.7) for kind in (gp.PeriodicKernel, gp.ExpSineSquaredKernel)),
    *(gp.SHOKernel(1.2, 4, q) for q in (0.2, 0.5, 3)),
    *(gp.CosineKernel(1.2, 3), gp.ConstantKernel(2), gp.LinearKernel(2), gp.PRMLKernel(1, 2, 3, 4)),
]


def exact_slopes(model, point):
    """All three at one point, from the kernel's own derivatives in mpmath."""
    with mp.workdps(100):
        step, theta = mp.mpf(10) ** -25, [mp.mpf(each) for each in model.K.params]
        here = np.array([mp.mpf(each) for each in point])
        rows = [[mp.mpf(each) for each in row] for row in model.x]

        def k(a, b):
            return covariance(model.K, list(a), list(b), theta)

        cross, rise, bend = [], [], []
        for move in step * np.eye(len(point), dtype=object):
            up, down = here + move, here - move
            cross.append([(k(up, row) - k(down, row)) / (2 * step) for row in rows])
            rise.append((k(up, up) - k(down, down)) / (2 * step))
            bend.append((k(up, up) - 2 * k(up, down) + k(down, down)) / (2 * step) ** 2)
    cross, rise, bend = (np.array(each, dtype=float) for each in (cross, rise, bend))
    solved = np.linalg.solve(model.Kxx, cross.T).T
    explained = 2 * solved @ model.K(model.x, point[None])[:, 0]
    return solved @ model.y, rise - explained, bend - (solved * cross).sum(axis=1)


def assert_exact(model):
    for point in (model.x[0], model.x[0] + np.eye(len(model.x[0]))[0] / 3):
        for name, expected in zip(SLOPES, exact_slopes(model, point), strict=True):
            np.testing.assert_allclose(getattr(model, name)(point), expected, 1e-8, 1e-12)


@pytest.mark.parametrize("kernel", SMOOTH, ids=repr)
def test_every_smooth_kernel_has_exact_slopes_on_and_off_the_data(kernel):
    assert_exact(GP(kernel, *scattered(4, 2), 0.5))


@given(st.integers(1, 3).flatmap(lambda d: st.tuples(st.just(d), kernel_trees(d, max_leaves=3))))
def test_so_has_any_sum_or_product_on_any_columns(drawn):
    d, kernel = drawn
    assume("nu=0.5" not in repr(kernel))
    x, y = scattered(3, d)
    assert_exact(GP(kernel, x, y, np.sqrt(kernel.diag(x).max())))


def test_the_sine_has_its_known_slope():
    assert_close(sine_model().dm_dx(5), [0.3120687], 1e-6)


@pytest.mark.parametrize(
    "prior_mean",
    [
        3,
        "constant",
        "linear",
        gp.PolynomialBasis(2),
        gp.PolynomialBasis(2, columns=1, bias=False),
        gp.FourierBasis([3, 5], 2),
        gp.GaussianBasis([[0, 0], [1, -1]], 1.5),
        lambda x: np.sin(x[:, 0]) * x[:, 1],
        lambda x: x @ [1, 2],
        lambda x: x,
        lambda x: np.cos(np.outer(x[:, 1].ravel(), [1, 2])),
        [lambda x: np.column_stack([np.ones(len(x)), np.exp(x.T[0])]), lambda x: x[:, 1] ** 3],
    ],
)
def test_slopes_include_the_prior_mean_and_its_uncertainty(prior_mean):
    model = GP(RBFKernel(1, [1, 2]), *scattered(20, 2), 0.2, yerr=0.1, prior_mean=prior_mean)
    point = np.array([2.5, -0.4])
    assert_close(model.dm_dx(point), differences(model.mean, point)[:, 0], 1e-8)
    assert_close(model.dvar_dx(point), differences(model.var, point)[:, 0], 1e-8)
    mixed = differences(lambda a: differences(lambda b: model.cov([a, b])[0, 1], point), point)
    assert_close(model.slope_var(point), mixed.diagonal(), 1e-7)


def formula(function):
    class Custom(gp.FormulaKernel):
        def formula(self, x1, x2, h):
            return h**2 * function(x1, x2)

    return Custom()


def matern(r):
    return (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r)


def smoother(r):
    return (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r)


@pytest.mark.parametrize(
    ("function", "d", "twin"),
    [
        (lambda a, b: matern(abs(a - b)), 0, MaternKernel(nu=1.5)),
        (lambda a, b: matern(np.sqrt((a - b) ** 2)), 0, MaternKernel(nu=1.5)),
        (lambda a, b: matern(np.maximum(a, b) - np.minimum(a, b)), 0, MaternKernel(nu=1.5)),
        (lambda a, b: matern(np.maximum(a, b) - np.minimum(b, a)), 0, MaternKernel(nu=1.5)),
        (
            lambda a, b: (1 + 3**0.5 * abs(a - b)) / np.exp(3**0.5 * abs(b - a)),
            0,
            MaternKernel(nu=1.5),
        ),
        (lambda a, b: smoother(abs(b - a)), 0, MaternKernel()),
        (lambda a, b: np.exp(-(abs(a - b) ** 2.0) / 2), 0, RBFKernel()),
        (lambda a, b: matern(np.sqrt(((a - b) ** 2).sum(-1))), 2, MaternKernel(nu=1.5)),
        (lambda a, b: smoother(np.linalg.norm(a - b, axis=-1)), 2, MaternKernel()),
        (lambda a, b: np.exp(-((((a - b) ** 2).sum(-1) ** 0.5) ** 2) / 2), 2, RBFKernel()),
        (lambda a, b: (a * b).sum(-1), 2, gp.LinearKernel()),
    ],
)
def test_a_smooth_formula_has_exact_slopes_however_it_is_written(function, d, twin):
    x, y = scattered(6, d) if d else noisy_sine(6)
    ours, theirs, xo = GP(formula(function), x, y, 0.3), GP(twin, x, y, 0.3), np.r_[x, x + 0.3]
    for name in SLOPES:
        assert_close(getattr(ours, name)(xo), getattr(theirs, name)(xo))


@pytest.mark.parametrize("name", SLOPES)
@pytest.mark.parametrize(
    "kernel",
    [
        MaternKernel(nu=0.5),
        RBFKernel() + MaternKernel(0.01, nu=0.5),
        gp.CosineKernel() * MaternKernel(nu=0.5),
        formula(lambda a, b: np.exp(-abs(a - b))),
        formula(lambda a, b: np.exp(-np.sqrt((a - b) ** 2))),
        formula(lambda a, b: np.exp(-(abs(a - b) ** 1.5))),
        formula(lambda a, b: np.exp(-(((a - b) ** 2) ** 0.9))),
        formula(np.minimum),
        RBFKernel(1, 1e-3) + formula(lambda a, b: 1e-4 * np.exp(-abs(a - b))),
    ],
)
def test_a_rough_kernel_says_that_it_has_no_slope(kernel, name):
    with pytest.raises(ValueError, match="no slope"):
        getattr(sine_model(kernel=kernel), name)([1.0])


def masked(a, b):
    K = np.sin(a - b) / (a - b)
    K[a == b] = 1
    return K


def sine_over(d):
    return np.sin(d) / d


GUARDED = {
    "where": lambda a, b: np.where(a == b, 1, sine_over(a - b)),
    "mask": masked,
    "isclose": lambda a, b: np.where(np.isclose(a, b), 1, sine_over(a - b)),
    "wide threshold": lambda a, b: (
        np.where(abs(a - b) < 1e-3, 1, sine_over(a - b)) * np.exp(-9 * (a - b) ** 2)
    ),
    "where inside": lambda a, b: sine_over(np.where(a == b, 1e-20, a - b)),
    "maximum": lambda a, b: matern(np.sqrt(np.maximum((a - b) ** 2, 1e-12))),
    "tiny maximum": lambda a, b: matern(np.sqrt(np.maximum((a - b) ** 2, 1e-300))),
    "clip": lambda a, b: smoother(np.clip(abs(a - b), 1e-9, None)),
    "sign": lambda a, b: matern(np.sign(a - b) * (a - b)),
    "offset": lambda a, b: sine_over(abs(a - b) + 1e-12),
    "offset in a root": lambda a, b: matern(np.sqrt((a - b) ** 2 + 1e-36)),
    "hidden kink": lambda a, b: np.exp(-np.maximum(abs(a - b), 1e-10)),
    "short scale": lambda a, b: np.where(a == b, 1, sine_over(1e9 * (a - b))),
    "beside a line": lambda a, b: 100 * a * b + np.where(a == b, 1, sine_over(a - b)),
    "nugget": lambda a, b: np.exp(-((a - b) ** 2)) + 0.01 * (a == b),
}


@pytest.mark.parametrize("name", GUARDED)
@pytest.mark.parametrize("point", [0, 5, 500])
def test_a_guard_at_zero_distance_gives_no_false_certainty_in_any_company(name, point):
    K, other = formula(GUARDED[name]), RBFKernel(10, 0.1)
    for kernel in (K, K + other, other * (0.5 * K + other)):
        with pytest.raises(ValueError, match="no slope"):
            sine_model(kernel=kernel).slope_var([point])


def test_a_guard_is_found_at_a_long_scale():
    with pytest.raises(ValueError, match="zero distance"):
        GP(formula(lambda a, b: GUARDED["maximum"](1e-9 * a, 1e-9 * b))).slope_var([1])


def test_a_guard_is_found_in_any_column():
    guarded = formula(lambda a, b: GUARDED["maximum"](a[..., 1], b[..., 1]))
    model = GP(RBFKernel() + gp.SumKernel(guarded, columns=[2, 0]), *scattered(9, 3), 0.1)
    with pytest.raises(ValueError, match="zero distance"):
        model.slope_var(np.ones(3))


def step(x):
    return (1 + np.tanh(x - 3)) / 2


@pytest.mark.parametrize(
    ("function", "variance"),
    [
        (lambda a, b: np.sinc((a - b) / np.pi), lambda x: 1 / 3),
        (lambda a, b: matern(np.sqrt(np.maximum((a - b) ** 2, 0))), lambda x: 3),
        (
            lambda a, b: matern(np.sqrt((a - b) ** 2 + 1e-12)),
            lambda x: 3 * np.exp(-(3**0.5) * 1e-6),
        ),
        (lambda a, b: np.exp(a * b - a**2 / 2 - b**2 / 2), lambda x: 1),
        (lambda a, b: matern(1e9 * abs(a - b)), lambda x: 3e18),
        (lambda a, b: matern(1e-9 * abs(a - b)), lambda x: 3e-18),
        (lambda a, b: np.cos(a - b) + 1e-10 * np.cos(1e5 * (a - b)), lambda x: 2),
        (lambda a, b: np.maximum(1 - abs(a - b), 0) ** 4 * (1 + 4 * abs(a - b)), lambda x: 20),
        (lambda a, b: 1 + ((a - 1) * (b - 1)) ** 2, lambda x: 4 * (x - 1) ** 2),
        (lambda a, b: (a * b) ** 3, lambda x: 9 * x**4),
        (lambda a, b: 1.0, lambda x: 0),
        (lambda a, b: step(a) * step(b), lambda x: np.cosh(x - 3) ** -4 / 4),
        (lambda a, b: 1 + step(-a) * step(-b), lambda x: np.cosh(x + 3) ** -4 / 4),
        (
            lambda a, b: np.where(abs(a - b) < 1e-3, 1 - (a - b) ** 2 / 6, sine_over(a - b)),
            lambda x: 1 / 3,
        ),
    ],
)
def test_a_formula_that_hides_nothing_is_not_refused(function, variance):
    x = np.r_[np.linspace(-30, 30, 601), 0, 1, 1e-17]
    assert_close(GP(formula(function)).slope_var(x), variance(x) + 0 * x, 1e-8)


def test_a_formula_has_slopes_far_from_the_origin():
    model = GP(formula(lambda a, b: matern(1e4 * abs(a - b))))
    assert_close(model.slope_var([1.7e9]), [3e8])


def test_what_cannot_be_differentiated_is_refused_by_name():
    with pytest.raises(ValueError, match="ClassicRBF"):
        sine_model(kernel=RBFKernel() + ClassicRBF()).dm_dx([1])
    model = sine_model()
    model.prior_mean = lambda t: np.interp(t, [0, 10], [0, 1])
    with pytest.raises(ValueError, match="prior_mean cannot be differentiated"):
        model.dm_dx([1])


@pytest.mark.parametrize("name", SLOPES)
def test_slopes_follow_the_columns_of_a_frame_and_count_dates_in_days(name):
    x, y = scattered(10, 2)
    x[:, 0] = np.arange(10) / 4
    frame = pd.DataFrame({"t": pd.date_range("2020", periods=10, freq="6h"), "u": x[:, 1]})
    dated, plain = (
        getattr(GP(RBFKernel(1, [1, 2]), each, y, 0.1, prior_mean="linear"), name)
        for each in (frame, x)
    )
    shuffled = frame.assign(note="a")[["u", "note", "t"]]
    expected = np.column_stack([plain(x)[:, 1], np.zeros(10), plain(x)[:, 0]])
    assert_close(dated(shuffled), expected)
    assert_close(dated(shuffled.iloc[3]), expected[3])
    assert dated(frame[:0]).shape == (0, 2)


@pytest.mark.parametrize("name", SLOPES)
@pytest.mark.parametrize("shape", [(0,), (3,), (3, 1)])
def test_slopes_are_shaped_like_the_new_points(name, shape):
    assert getattr(sine_model(), name)(np.ones(shape)).shape == shape


def test_the_slope_of_the_prior_has_the_variance_of_amplitude_over_scale():
    model = GP(RBFKernel(3, [1, 2]))
    assert_close(model.slope_var([0, 0]), [9, 2.25])
    assert not model.dm_dx([0, 0]).any()
    assert not model.dvar_dx([0, 0]).any()
