"""The compiled loop's own functions, against mpmath and at NumPy's special values."""

import mpmath as mp
import numpy as np
import pytest

from gp._autodiff.graph import PAIR, Graph, function
from gp._evaluate.traced.elementary import FUNCTIONS
from gp._evaluate.traced.loop import Loop
from gp._evaluate.traced.program import Destinations, Program

TINY, HUGE = np.finfo(float).tiny, np.finfo(float).max
SPECIAL = [0.0, -0.0, 1, -1, 2, -2, 3, 0.5, -0.5, np.inf, -np.inf, np.nan, 800, -800, 1e-300]


def compiled(name, *arguments):
    """The function's values, or None if it doubts them."""
    graph, count = Graph(), len(arguments[0])
    inputs = [graph.input("weights", k, PAIR) for k in range(len(arguments))]
    program = Program(graph, Destinations(stores=((0, graph.number(graph.apply(name, *inputs))),)))
    given = np.stack([np.resize(each, (1, count + 16)) for each in arguments]).astype(float)
    out = np.empty((1, 1, count + 16))
    done = Loop(program.form)(program.scalars({}), out.shape[1:], False, given, out)
    return out[0, 0, :count] if done else None


def spread(low, high, count=700):
    """At every magnitude between these, and evenly too."""
    rng = np.random.default_rng(0)
    sizes = np.exp(rng.uniform(np.log(low), np.log(high), count))
    return np.r_[sizes, low + (high - low) * rng.random(count), low, high]


def both_signs(x):
    return np.r_[x, -x]


QUARTER_TURNS = np.pi / 2 * np.r_[1:50, np.geomspace(50, 6e7, 200).round()]
ANGLES = both_signs(np.r_[spread(1e-150, 7), spread(7, 1e8), QUARTER_TURNS])

RANGES = {
    "exp": (mp.exp, np.r_[spread(1e-300, np.log(HUGE)), -spread(1e-300, 708.396)], 1.5),
    "expm1": (mp.expm1, np.r_[both_signs(spread(1e-300, 709)), both_signs(spread(0.1, 45))], 2.5),
    "log": (mp.log, np.r_[spread(5e-324, HUGE), spread(0.5, 2), 1 + spread(1e-15, 1e-3)], 1.5),
    "log1p": (mp.log1p, np.r_[spread(1e-290, 1e300), spread(0.1, 3), -spread(1e-290, 0.9999)], 2),
    "sin": (mp.sin, ANGLES, 3),
    "cos": (mp.cos, ANGLES, 3),
    "tan": (mp.tan, ANGLES, 5),
    "tanh": (mp.tanh, both_signs(np.r_[spread(1e-300, 1e3), spread(0.01, 3)]), 4),
    "expit": (lambda x: 1 / (1 + mp.exp(-x)), both_signs(spread(1e-9, 700)), 3),
}


def units_off(found, exact):
    pairs = zip(found.tolist(), exact, strict=True)
    return np.array([float(abs(a - b) / np.spacing(abs(float(b)))) for a, b in pairs])


@pytest.mark.parametrize("name", RANGES)
def test_each_is_right_to_a_few_units_in_the_last_place_over_its_range(name):
    exact, x, most = RANGES[name]
    with mp.workdps(40):
        assert units_off(compiled(name, x), [exact(mp.mpf(each)) for each in x]).max() < most


def test_the_error_of_a_power_grows_only_with_its_logarithm():
    x, y = spread(1e-8, 1e8), np.random.default_rng(1).uniform(-9, 9, 1402)
    with mp.workdps(40):
        errors = units_off(compiled("power", x, y), list(map(mp.power, x, y)))
    assert (errors < 2 + 3 * abs(y * np.log(x))).all()


@pytest.mark.parametrize("name", sorted(FUNCTIONS))
def test_zeros_infinities_and_nan_come_out_as_in_numpy(name):
    values = [x for x in SPECIAL if name not in ("sin", "cos", "tan") or not np.isinf(x)]
    arguments = [
        each.ravel() for each in np.meshgrid(*[values] * getattr(function(name), "nin", 3))
    ]
    with np.errstate(all="ignore"):
        expected = function(name)(*arguments).astype(float)
    rtol = 1e-12 if name == "power" else 1e-15
    np.testing.assert_allclose(compiled(name, *arguments), expected, rtol, atol=TINY)


def test_exp_underflows_to_zero_and_overflows_to_infinity():
    below, above = np.linspace(-760, -708.397, 500), np.nextafter(np.log(HUGE), 800)
    assert not compiled("exp", np.r_[below, -1e5, -HUGE]).any()
    assert (compiled("exp", [above, 1e5, HUGE]) == np.inf).all()


@pytest.mark.parametrize("angle", [2e8, -1e300, np.inf])
def test_an_angle_too_large_to_reduce_is_left_to_numpy(angle):
    assert compiled("sin", [1.0, angle]) is None


def test_the_loop_leaves_subnormal_arithmetic_as_it_found_it():
    compiled("exp", [1.0])
    assert np.float64(TINY) / 4 > 0
