"""GroupKernel on its own: its matrix, its derivatives and what it refuses."""

import math
import pickle
from itertools import combinations

import mpmath as mp
import numpy as np
import pandas as pd
import pytest

import gp
from gp import GroupKernel
from tests.strategies import assert_matrices_close, differentiate
from tests.support import assert_close

PARAMS = {
    "full": [1.5, 0.4, 2, 0.7, 0.6, -0.3, 0.5, -0.8, 0.2, 0.4],
    "equal": [2, -0.2],
    "none": [3],
}


def covariance(correlation, theta):
    """For four groups, by the textbook's recursion from partial correlations to plain ones."""
    if correlation != "full":
        rho = theta[1] if correlation == "equal" else 0
        return [[theta[0] ** 2 * (1 if a == b else rho) for a in range(4)] for b in range(4)]
    partial = dict(zip(combinations(range(4), 2), theta[4:], strict=True))

    def plain(a, b):
        rho = partial[a, b] if a < b else 1
        for c in reversed(range(a if a < b else 0)):
            p, q = partial[c, a], partial[c, b]
            rho = rho * mp.sqrt((1 - p**2) * (1 - q**2)) + p * q
        return rho

    return [[theta[a] * theta[b] * plain(*sorted([a, b])) for a in range(4)] for b in range(4)]


@pytest.mark.parametrize("setting", ["never", "always"])
@pytest.mark.parametrize("correlation", PARAMS)
def test_values_and_derivatives_are_those_of_the_definition(correlation, setting, monkeypatch):
    monkeypatch.setenv("GP_COMPILE", setting)
    groups = GroupKernel([0, 1, 2, 3], correlation=correlation, columns=1)
    groups.params = PARAMS[correlation]
    K = gp.RBFKernel(1.2, 0.8, columns=0) * groups
    x1, x2 = np.array([[0.1, 3], [0.5, 1], [1, 2]]), np.c_[np.arange(4) / 5, np.arange(4)]

    def entry(a, b, theta):
        smooth = theta[0] ** 2 * mp.exp(-(((a[0] - b[0]) / theta[1]) ** 2) / 2)
        return smooth * covariance(correlation, theta[2:])[int(a[1])][int(b[1])]

    for order, method in enumerate([K, K.jacobian, K.hessian][: 3 - (setting == "always")]):
        expected = differentiate(entry, K.params, x1, x2, order)
        # A compiled loop needs rows of 16.
        assert_matrices_close(method(x1, np.tile(x2, (4, 1))), np.tile(expected, 4))
    assert_close(groups.matrix, covariance(correlation, groups.params))


def test_two_groups_have_exact_derivatives_at_a_perfect_correlation():
    k = GroupKernel([0, 1], h=[2, 3], rho=-1)

    def entry(a, b, theta):
        return theta[int(a[0])] * theta[int(b[0])] * (1 if a == b else theta[2])

    for order, method in enumerate([k, k.jacobian, k.hessian]):
        assert_close(method([0, 1], [0, 1]), differentiate(entry, k.params, [0, 1], [0, 1], order))


def test_text_is_matched_by_label_whatever_its_codes():
    k = GroupKernel(list("cab"), h={"c": 3, "a": 1, "b": 2}, rho=[0.5, -0.5, 0.1])
    assert k.param_names == ["h[a]", "h[b]", "h[c]", "rho[a,b]", "rho[a,c]", "rho[b,c|a]"]
    assert_close(k(["c"], ["b", "c", "a"]), k.matrix[[2]][:, [1, 2, 0]])
    assert_close(k.diag(["c", "b"]), [9, 4])
    gp.check_kernel(k)
    gp.check_kernel(gp.MaternKernel(w=[1, 2]) * k)


@pytest.mark.parametrize("rank", [1, 2, 5])
def test_any_covariance_matrix_can_be_set_in_any_units(rank):
    units = 10.0 ** np.array([-8, 0, 3, 9, -2])
    A = np.random.default_rng(rank).standard_normal((5, rank))
    k = GroupKernel(range(5))
    k.matrix = A @ A.T * np.outer(units, units)
    assert_close(k.matrix / np.outer(units, units), A @ A.T, 1e-7)
    assert np.isfinite(k.jacobian(range(5), range(5))).all()


def test_a_frame_sets_the_matrix_by_its_labels():
    k = GroupKernel(["a", "b"])
    k.matrix = pd.DataFrame([[4, 1], [1, 1]], ["b", "a"], ["b", "a"])
    assert_close(k.matrix, [[1, 1], [1, 4]])


def test_a_matrix_of_the_right_form_sets_the_simpler_kinds():
    equal, none = (GroupKernel(list("abc"), correlation=each) for each in ("equal", "none"))
    equal.matrix, none.matrix = 5 * np.eye(3) - 1, 9 * np.eye(3)
    assert_close(np.append(equal.params, none.params), [2, -0.25, 3])
    with pytest.raises(ValueError, match="one variance and no covariances"):
        none.matrix = equal.matrix
    with pytest.raises(ValueError, match=r"from -0\.5 to 1"):
        equal.rho = -0.6


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[1, 2], [2, 1]], "positive semi-definite"),
        ([[1e-20, 2e-5], [2e-5, 1e10]], "positive semi-definite"),
        ([[-1, 0], [0, 1]], "positive semi-definite"),
        ([[0, 1e-9], [1e-9, 1]], "positive semi-definite"),
        ([[1, 0.5], [0, 1]], "symmetric"),
        (np.eye(3), "2 × 2"),
        ([[1, math.nan], [math.nan, 1]], "finite"),
        (pd.DataFrame(np.eye(2), ["a", "c"], ["a", "c"]), "labels"),
    ],
)
def test_a_bad_matrix_is_refused_and_changes_nothing(matrix, message):
    k = GroupKernel(["a", "b"], h=2, rho=0.5)
    with pytest.raises(ValueError, match=message):
        k.matrix = matrix
    assert k.params.tolist() == [2, 2, 0.5]


def test_an_unknown_group_is_named_wherever_it_appears():
    K = gp.RBFKernel(columns=0) * GroupKernel([1, 2], columns=1)
    x, y = [[0, 1], [1, 2]], [0, 1]
    for job in (
        lambda: K(x, [[0, 7]]),
        lambda: K.diag([[0, 7]]),
        lambda: gp.GP(K, [[0, 1], [1, 7]], y),
        lambda: gp.GP(K, x, y).mean([[0, 7]]),
        lambda: gp.SparseGP(K, x, y, 0.1).var([[0, 7]]),
        lambda: gp.SparseGP(K, x, y, 0.1, inducing=[[0, 7]]),
        lambda: gp.GP(K, x, y).append([[0, 7]], [1]),
        lambda: setattr(gp.GP(gp.RBFKernel(), [[0, 7]], [1]), "K", K),
    ):
        with pytest.raises(ValueError, match="no group '7'"):
            job()
    with pytest.raises(ValueError, match="no group 'tin'"):
        GroupKernel(["lead"])(["lead"], ["tin"])


def test_the_column_must_be_clear():
    with pytest.raises(ValueError, match="choose it with columns="):
        GroupKernel([0, 1])(np.eye(2), np.eye(2))
    with pytest.raises(ValueError, match="correlation must be"):
        GroupKernel([0, 1], correlation="some")


@pytest.mark.parametrize("correlation", PARAMS)
@pytest.mark.parametrize("groups", [["a"], list("abcd")])
def test_it_survives_its_repr_pickling_and_its_own_settings(groups, correlation):
    k = GroupKernel(groups, correlation=correlation, h=2, columns=0)
    k.params = abs(np.array(PARAMS[correlation][: len(k.params)]))
    again = GroupKernel(["x", "y"]).set_params(**k.get_params())
    for twin in eval(repr(k), vars(gp)), pickle.loads(pickle.dumps(k)), again:
        assert repr(twin) == repr(k)
        assert_close(twin(groups, groups), k.matrix)
