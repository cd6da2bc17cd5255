import math

import mpmath as mp
import numpy as np
import pytest
from scipy import special

from gp._autodiff import Jet, Products
from tests.strategies import assert_matrices_close, differentiate

T = np.array([[0.3, 0.55, 0.8, 1.1]])
START = 0.7, 0.4


def derivatives(function, order):
    jet = function(T.copy(), *(Jet.variable(np.float64(v), k, order) for k, v in enumerate(START)))
    out = np.zeros((2,) * order + T.shape)
    for key, partial in jet.partials(order).items():
        out[key] = out[key if order == 1 else key[::-1]] = Products().evaluate(partial)
    return jet.value + 0 * T, out


def assert_exact(function, exact):
    def expected(order):
        return differentiate(lambda _, t, theta: exact(*t, *theta), START, [0], T[0], order)

    for order in (1, 2):
        value, partials = derivatives(function, order)
        assert_matrices_close(value, expected(0))
        assert_matrices_close(partials, expected(order))


UNARY = {
    **{getattr(np, name): getattr(mp, name) for name in ["exp", "expm1", "log", "log1p", "log10"]},
    **{getattr(np, name): getattr(mp, name) for name in ["sqrt", "fabs", "radians", "degrees"]},
    **{getattr(np, f + h): getattr(mp, f + h) for f in ("sin", "cos", "tan") for h in ("", "h")},
    **{getattr(np, "arc" + f): getattr(mp, "a" + f) for f in ("sin", "cos", "tan", "sinh", "tanh")},
    np.exp2: lambda u: 2**u,
    np.log2: lambda u: mp.log(u, 2),
    np.square: lambda u: u * u,
    np.reciprocal: lambda u: 1 / u,
    np.negative: lambda u: -u,
    np.positive: lambda u: u,
    np.sinc: mp.sincpi,
    special.erf: mp.erf,
    special.expit: mp.sigmoid,
}
BINARY = {
    np.add: lambda u, v: u + v,
    np.subtract: lambda u, v: u - v,
    np.multiply: lambda u, v: u * v,
    np.divide: lambda u, v: u / v,
    np.power: lambda u, v: u**v,
    np.float_power: lambda u, v: u**v,
    np.remainder: lambda u, v: u % v,
    np.hypot: mp.hypot,
    np.arctan2: mp.atan2,
    np.logaddexp: lambda u, v: mp.log(mp.exp(u) + mp.exp(v)),
    np.logaddexp2: lambda u, v: mp.log(2**u + 2**v, 2),
    np.maximum: max,
    np.minimum: min,
}


@pytest.mark.parametrize("f", UNARY, ids=lambda f: f.__name__)
def test_functions_of_one_argument_are_exact(f):
    assert_exact(lambda t, a, b: f(a * t * b**t), lambda t, a, b: UNARY[f](a * t * b**t))
    assert_exact(lambda t, a, b: t * f(a * b), lambda t, a, b: t * UNARY[f](a * b))


@pytest.mark.parametrize("f", BINARY, ids=lambda f: f.__name__)
@pytest.mark.parametrize(
    "arguments",
    [
        lambda t, a, b: (a * a * t, b * b / t),
        lambda t, a, b: (t, a * b + b),
        lambda t, a, b: (a * b + b, t),
    ],
)
def test_functions_of_two_arguments_are_exact_whichever_varies(f, arguments):
    assert_exact(lambda *v: f(*arguments(*v)), lambda *v: BINARY[f](*arguments(*v)))


@pytest.mark.parametrize("power", [-3, -1, -0.5, 1, 1.0, 1.5, 2, 2.0, np.int64(3), 7])
def test_fixed_powers_are_exact(power):
    assert_exact(
        lambda t, a, b: (a * b + t) ** power, lambda t, a, b: (a * b + t) ** mp.mpf(float(power))
    )


@pytest.mark.parametrize(
    ("function", "exact"),
    [
        (np.arccosh, mp.acosh),
        (lambda u: abs(1.2 - u), None),
        (lambda u: u**0 * u, lambda u: u),
        (lambda u: u - (u > 1.2), None),
        (lambda u: u * (u > 1.2), None),
        (lambda u: u * (u // 0.6), lambda u: u * mp.floor(u / 0.6)),
        (lambda u: np.sinc(u - 1.154), lambda u: mp.sincpi(u - 1.154)),
        (lambda u: special.expit(-40 * u), lambda u: mp.sigmoid(-40 * u)),
        (lambda u: np.arctan2(u - 1.2, -u), lambda u: mp.atan2(u - 1.2, -u)),
        (lambda u: np.clip(u, 1.1, 1.3), lambda u: min(max(u, 1.1), 1.3)),
        (lambda u: np.clip(u, a_min=1.1, a_max=None), lambda u: max(u, 1.1)),
        (lambda u: u.clip(max=1.3), lambda u: min(u, 1.3)),
        (lambda u: u.clip(1.1), lambda u: max(u, 1.1)),
        (lambda u: np.where(u, u, 0), lambda u: u),
    ],
)
def test_branches_tails_and_masks_are_exact(function, exact):
    exact = exact or function
    assert_exact(lambda t, a, b: function(1 + a * b * t), lambda t, a, b: exact(1 + a * b * t))


@pytest.mark.parametrize(
    ("function", "exact"),
    [
        (lambda v: np.sum(v, axis=-1), lambda p, q: p + q),
        (lambda v: v.sum(2, keepdims=True)[..., 0], lambda p, q: p + q),
        (lambda v: np.mean(v, -1), lambda p, q: (p + q) / 2),
        (lambda v: np.prod(v, axis=-1), lambda p, q: p * q),
        (lambda v: np.linalg.norm(v, axis=-1), mp.hypot),
        (lambda v: np.linalg.norm(v, 2, -1), mp.hypot),
        (lambda v: np.linalg.norm(-v, ord=1, axis=-1), lambda p, q: p + q),
        (lambda v: v @ np.array([2.0, 3.0]), lambda p, q: 2 * p + 3 * q),
        (lambda v: np.dot(v, [2, 3]), lambda p, q: 2 * p + 3 * q),
        (lambda v: v[..., 0] / v[:, :, 1], lambda p, q: p / q),
    ],
)
def test_reductions_and_indexing_are_exact(function, exact):
    assert_exact(
        lambda t, a, b: function((a * [1, 0] + b * [0, 1]) ** t[..., None]),
        lambda t, a, b: exact(a**t, b**t),
    )


def test_a_long_chain_of_products_is_exact():
    def iterate(t, a, b):
        for _ in range(25):
            t = a * t * (1 - b * t) + b
        return t

    assert_exact(iterate, iterate)


def test_a_number_that_is_zero_still_has_derivatives():
    assert_exact(lambda t, a, b: (a - 0.7) * t * b + t, lambda t, a, b: (a - 0.7) * t * b + t)


def test_overwriting_an_array_leaves_earlier_derivatives_alone():
    def overwriting(t, a, b):
        first = (a * t + b) * t
        t **= 2
        return first * (b * t)

    assert_exact(overwriting, lambda t, a, b: (a * t + b) * t * b * t**2)


def test_in_place_operators_change_arrays_and_rebind_numbers():
    def in_place(t, a, b):
        number, array = a, b * t
        alias, copy = array, array**1
        number *= b
        array += number
        np.exp(array, out=array)
        return alias * a + copy

    assert_exact(in_place, lambda t, a, b: mp.exp(b * t + a * b) * a + b * t)


def test_a_plain_array_given_as_out_does_not_keep_its_old_values():
    def discarding(t, a, b):
        np.multiply(t, a, out=t)
        return t * b

    assert np.isnan(derivatives(discarding, 1)[0]).all()


@pytest.mark.parametrize(
    "function",
    [math.exp, float, np.asarray, special.gamma, np.sort, lambda u: np.linalg.norm(u * T, 3, -1)],
)
def test_what_would_lose_derivatives_is_refused(function):
    with pytest.raises(TypeError, match=r"differentiated|derivatives"):
        function(Jet.variable(np.float64(1), 0, 1))


@pytest.mark.parametrize(
    "reduced",
    [lambda a: a.sum(-1), lambda a: a.prod(-1), lambda a: a[..., -1] * a[..., 0]],
    ids=["sum", "prod", "index"],
)
def test_derivatives_along_an_axis_of_columns_are_exact(reduced):
    x = np.array([[[0.3, 0.5, 0.9], [1.1, 0.2, 0.4]]])
    start = np.array([0.7, 1.3, 0.4, 2.0])

    def function(w, c):
        return reduced((x / w) ** 2 * c + x[..., :1] * w[..., 1] + w)

    def exact(j, *theta):
        return function(np.array(theta[:3], object), theta[3])[0, j]

    jet = function(Jet.vector(start[:3], range(3), 2), Jet.variable(start[3], 3, 2))
    for keys in [*np.ndindex(4), *zip(*np.triu_indices(4), strict=True)]:
        partial = jet.first.get(keys[0], []) if len(keys) == 1 else jet.second.get(keys, [])
        orders = np.bincount(keys, minlength=4).tolist()
        with mp.workdps(30):
            expected = [mp.diff(lambda *t, j=j: exact(j, *t), start, orders) for j in (0, 1)]
        found = Products().evaluate(partial) + np.zeros((1, 2))
        np.testing.assert_allclose(found[0], np.array(expected, float), 1e-12, 1e-12)


def test_sinc_is_exact_where_its_series_ends():
    assert_exact(lambda t, a, b: np.sinc(a * b * t / 10), lambda t, a, b: mp.sincpi(a * b * t / 10))


def test_a_tie_goes_to_the_slope_on_the_right():
    t = Jet.variable(np.float64(0), 0, 1)
    for jet, slope in (np.maximum(t, 2 * t), 2), (np.minimum(2 * t, t), 1), (abs(-3 * t), 3):
        assert Products().evaluate(jet.first[0]) == slope
