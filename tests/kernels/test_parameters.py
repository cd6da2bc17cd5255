"""Names, validation and copies."""

import copy
import inspect
import pickle

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

import gp
from tests.strategies import kernel_trees


@pytest.fixture
def K():
    season = (gp.RBFKernel(4, 5) * gp.CosineKernel(6, 7)).named("season")
    return gp.RBFKernel(1, [2, 3], name="trend") + season + 2 * gp.RBFKernel(8, 9)


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        (gp.GaussianKernel, "h w"),
        (gp.PeriodicKernel, "h w p"),
        (gp.RBFKernel, "h w"),
        (gp.MaternKernel, "h w"),
        (gp.RationalQuadraticKernel, "h w alpha"),
        (gp.ExpSineSquaredKernel, "h w period"),
        (gp.CosineKernel, "h period"),
        (gp.SHOKernel, "h period q"),
        (gp.ConstantKernel, "h"),
        (gp.LinearKernel, "h"),
        (gp.PRMLKernel, "theta0 theta1 theta2 theta3"),
    ],
)
def test_parameters_default_to_one_and_follow_the_constructor(kind, names):
    names = names.split()
    assert kind(name="k", columns=0).param_names == names
    assert kind().params.tolist() == [1] * len(names)
    values = list(range(2, 2 + len(names)))
    kernel = kind(*values)
    assert [getattr(kernel, name) for name in names] == kernel.params.tolist() == values


def test_composite_parameters_run_left_to_right(K):
    assert K.params.tolist() == list(range(1, 10))
    assert K.param_names == [
        *("trend.h", "trend.w[0]", "trend.w[1]", "season.rbf.h", "season.rbf.w"),
        *("season.cosine.h", "season.cosine.period", "rbf_2.h", "rbf_2.w"),
    ]


@pytest.mark.parametrize(
    ("name", "value"),
    [("period", 7), ("season.period", 7), ("season.w", 5), ("w[1]", 3), ("trend.w", [2, 3])],
)
def test_unambiguous_abbreviations_resolve(K, name, value):
    assert_array_equal(K.get_param(name), value, strict=False)
    expected = np.where(np.isin(K.params, value), 10 * K.params, K.params)
    K.set_param(name, 10 * np.array(value))
    assert_array_equal(K.params, expected)


@pytest.mark.parametrize("name", ["h", "season.h", "season", "w[2]", "period.season", "", "nu", 0])
def test_unknown_and_ambiguous_names_list_the_candidates(K, name):
    with pytest.raises(AttributeError, match=r"season\.cosine\.h"):
        K.set_param(name, 2)


def test_parts_keep_their_identity_and_count_once():
    part = gp.RBFKernel()
    K = part + part * gp.LinearKernel()
    part.w = 3
    assert K.params.tolist() == [1, 3, 1]
    K.params = [4, 5, 6]
    K.params[0] = -1
    assert (part.h, part.w) == (4, 5)
    with pytest.raises(AttributeError, match="set_param"):
        K.w = 2


def test_theta_is_params_and_may_hold_zeros():
    kernel = gp.PRMLKernel()
    kernel.theta = [0, 1, 0, 2]
    assert kernel.params.tolist() == kernel.theta.tolist() == [0, 1, 0, 2]


@pytest.mark.parametrize("bad", [0, -1, np.nan, np.inf, "1", None, 1j, [[1, 2], [3, 4]]], ids=repr)
def test_a_bad_value_is_refused_on_every_route_and_changes_nothing(bad):
    first, last = gp.RBFKernel(), gp.MaternKernel(w=[1, 1])
    K = first + last
    for route in [
        lambda: gp.RBFKernel(bad),
        lambda: gp.RBFKernel(w=bad),
        lambda: setattr(last, "h", bad),
        lambda: setattr(last, "w", bad),
        lambda: setattr(last, "w", [2, bad]),
        lambda: setattr(last, "params", [2, 2, bad]),
        lambda: setattr(K, "params", [2, 2, 2, 2, bad]),
        lambda: K.set_param("matern.w", [2, bad]),
        lambda: K.set_param("w[1]", bad),
    ]:
        with pytest.raises(ValueError):
            route()
        assert K.params.tolist() == [1] * 5


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda k: setattr(k, "params", [2, 2]), "takes 3"),
        (lambda k: setattr(k, "w", [2, 2, 2]), "per column"),
        (lambda k: k.set_param("w", [2, 2, 2]), "takes 2"),
        (lambda k: k.w.__setitem__(0, -1), "read-only"),
        (lambda k: k.named("a.b"), "name"),
        (lambda k: -2 * k, "factor"),
        (lambda k: gp.MaternKernel(nu=2), "nu"),
        (lambda k: gp.RBFKernel(columns=[0, 0]), "twice"),
        (lambda k: gp.RBFKernel(columns=0.5), "columns"),
        (lambda k: gp.RBFKernel(columns=[]), "columns"),
    ],
)
def test_other_mistakes_name_their_cause(mistake, message):
    kernel = gp.RBFKernel(w=[1, 1])
    with pytest.raises(ValueError, match=message):
        mistake(kernel)
    assert kernel.params.tolist() == [1, 1, 1]


def assert_copies_are_equal_and_independent(kernel):
    x, before = np.array([[0, 1], [0.3, 2], [1, 0.2]]), kernel.params
    rebuilt = eval(repr(kernel), dict(vars(gp.kernels)))
    for twin in (rebuilt, kernel.copy(), copy.deepcopy(kernel), pickle.loads(pickle.dumps(kernel))):
        assert twin.param_names == kernel.param_names
        assert_array_equal(twin.jacobian(x, x), kernel.jacobian(x, x))
        twin.params = 2 * before
        assert_array_equal(kernel.params, before)


@given(kernel_trees(2))
def test_repr_copy_and_pickle_rebuild_any_tree(kernel):
    assert_copies_are_equal_and_independent(kernel)


def test_repr_copy_and_pickle_keep_names(K):
    assert_copies_are_equal_and_independent(K)


def test_two_hundred_kernels_add_up_and_take_numpy_factors():
    K = sum(np.float64(2) * gp.ConstantKernel(h) * 3 for h in range(1, 201))
    assert_allclose(pickle.loads(pickle.dumps(K.copy()))([0], [0]), 200 * 201 * 401, rtol=1e-14)


def test_a_constructor_shows_and_checks_its_arguments():
    expected = "(h=1.0, period=1.0, q0=1.0, dq=1.0, f=0.5, *, name=None, columns=None)"
    assert str(inspect.signature(gp.RotationKernel)) == expected
    assert "nu" in inspect.signature(gp.MaternKernel).parameters
    assert [*inspect.signature(gp.RBFKernel()).parameters] == ["x1", "x2", "out"]
    with pytest.raises(TypeError, match=r"RBFKernel\(h=1.0, w=1.0\): .*'period'"):
        gp.RBFKernel(period=2)
