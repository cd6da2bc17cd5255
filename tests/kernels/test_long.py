"""Sums and products that nest far deeper than Python recurses."""

import copy
import operator
import pickle
from functools import reduce

import numpy as np
import pytest

import gp
from gp import GP, MaternKernel, RBFKernel
from tests.support import assert_close

X = np.linspace(0, 1, 6)
SQUARES = np.subtract.outer(X, X) ** 2
N = 1100  # Python's limit is 1000


def terms(count=N):
    return [RBFKernel(1, 20 + i) for i in range(count)]


@pytest.mark.parametrize(
    "build", [sum, lambda parts: reduce(lambda total, part: part + total, reversed(parts))]
)
def test_a_long_sum_has_the_values_and_derivatives_of_its_terms(build):
    K, w = build(terms()), 20.0 + np.arange(N)[:, None, None]
    each = np.exp(-SQUARES / (2 * w**2))
    assert_close(K(X, X), each.sum(axis=0))
    assert_close(K.jacobian(X, X)[::2], 2 * each)
    assert_close(K.jacobian(X, X)[1::2], each * SQUARES / w**3)
    assert K.param_names[-2:] == [f"rbf_{N}.h", f"rbf_{N}.w"]
    assert repr(K).count(" + ") == N - 1


@pytest.mark.slow
def test_a_long_product_is_one_shorter_kernel():
    K, w = reduce(operator.mul, terms()), 20.0 + np.arange(N)
    model, twin = (GP(each, X, X, 0.1) for each in (K, RBFKernel(1, (w**-2).sum() ** -0.5)))
    assert_close(model.log_lh, twin.log_lh, 1e-9)
    assert_close(model.dloglh_dtheta[1::2], twin.dloglh_dtheta[1] * (twin.K.w / w) ** 3, 1e-9)
    assert_close(model.slope_var(X), twin.slope_var(X), 1e-9)


@pytest.mark.slow
def test_sums_and_products_may_alternate_to_any_depth():
    a, b = RBFKernel(0.1, 0.5), RBFKernel(1, 30)
    K, A, B = a, a(X, X), b(X, X)
    for _ in range(N):
        K = 0.99 * (K + a) * b
    ratio = 0.99 * B
    expected = A * (ratio**N + ratio * (1 - ratio**N) / (1 - ratio))
    for twin in (K, K.copy(), pickle.loads(pickle.dumps(K))):
        assert_close(twin(X, X), expected, 1e-10)
    assert_close(K.jacobian(X, X)[0], 2 * expected / a.h, 1e-10)
    assert repr(K).count(" + ") == N


def test_a_parameter_may_lie_below_any_number_of_factors():
    K, factor = RBFKernel(), RBFKernel(1, 30)
    for _ in range(N):
        K = gp.ProductKernel(K, factor, columns=0)
    assert_close(K.jacobian(X, X)[0], 2 * np.exp(-SQUARES / 2 * (1 + N / 900)), 1e-10)


@pytest.mark.parametrize("through", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_copies_of_a_long_sum_keep_its_parts_shared(through):
    inner = sum(terms(500))
    whole, part = through((sum(terms(N - 500), inner), inner))
    for _ in range(N - 500):
        whole = whole.parts[0]
    assert whole is part
    assert part is not inner
    assert part.params.tolist() == inner.params.tolist()


def test_a_long_sum_is_saved_and_gives_its_inner_sums_as_components(tmp_path):
    parts = terms()
    first = sum(parts[:500]).named("first")
    model = GP(sum(parts[500:], first), X, X, 0.1)
    expected = sum(part(X, X) for part in parts[:500]) @ np.linalg.solve(model.Kxx, X)
    model.save(tmp_path / "long.npz")
    assert_close(gp.load(tmp_path / "long.npz").mean(X, component="first"), expected, 1e-8)
    assert_close(model.mean(X, component=first), expected, 1e-8)
    assert model.param_names[0] == "first.rbf.h"


@pytest.mark.slow
def test_a_long_sum_is_fitted():
    part, y = RBFKernel(0.03, 0.3), np.sin(5 * X)
    long, short = (
        GP(K, X, y, 0.1).fit(fixed=["s"], restarts=0, priors=None)
        for K in (N * part.copy(), sum([part] * N))
    )
    assert_close(long.params, short.params, 1e-5)


def test_too_many_states_are_refused_before_they_are_built():
    pytest.importorskip("numba")
    K = reduce(operator.mul, [MaternKernel() for _ in range(N)])
    with pytest.raises(ValueError, match="over 2,000 states"):
        GP(K, X, X, 0.1, solver="statespace")


def test_a_long_product_with_few_states_runs_in_state_space():
    pytest.importorskip("numba")
    K = reduce(operator.mul, [MaternKernel(1, N, nu=0.5) for _ in range(N)])
    expected = GP(MaternKernel(nu=0.5), X, X, 0.1).log_lh
    assert_close(GP(K, X, X, 0.1, solver="statespace").log_lh, expected, 1e-10)


def test_a_deeply_nested_sum_gives_components_in_state_space():
    pytest.importorskip("numba")
    part = K = MaternKernel(nu=0.5)
    for _ in range(N):
        K = 1.0 * K
    ours, dense = (
        GP(K + MaternKernel(), X, X, 0.1, solver=each) for each in ("statespace", "dense")
    )
    assert_close(ours.var(X, component=part), dense.var(X, component=part), 1e-9)
