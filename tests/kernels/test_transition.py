import numpy as np
import pytest
from hypothesis import example, given
from scipy.stats import multivariate_normal

import gp
from gp._autodiff import Products, as_jet, value_of
from gp._evaluate.tiles import KernelTiles
from tests.strategies import series_kernels
from tests.support import assert_close

LAGS = np.array([0, 1e-7, 0.3, 0.8, 1.1, 9.7])
LEAVES = [
    *(gp.MaternKernel(1.3, 0.8, nu) for nu in (0.5, 1.5, 2.5, 3.5)),
    gp.MaternKernel(1.3, [0.8], 1.5),
    *(gp.SHOKernel(1.3, 1.7, q) for q in (0.01, 0.3, 0.4995, 0.5, 0.502, 4)),
    gp.CosineKernel(1.3, 1.7),
    gp.CosineKernel(1.3, 0.6),  # half a turn at 0.3
    gp.ConstantKernel(1.3),
]


def every_leaf(test):
    for leaf in LEAVES:
        test = example(leaf)(test)
    return test


def transition(kernel, order):
    return KernelTiles(kernel, kernel._simplest_layout()).transition(LAGS, order)


def matrices(kernel):
    _, functions, pattern, _ = transition(kernel, 0)
    values = np.array([np.broadcast_to(each, len(LAGS)) for each in functions])
    return np.sign(pattern) * values[abs(pattern) - 1].transpose(2, 0, 1)


@given(series_kernels())
@every_leaf
def test_a_transition_gives_the_covariance_and_its_derivatives(kernel):
    h, functions, pattern, _ = transition(kernel, 2)
    entries = [(h[i] * h[j], entry) for (i, j), entry in np.ndenumerate(pattern) if entry]
    k = as_jet(sum(hh * float(np.sign(entry)) * functions[abs(entry) - 1] for hh, entry in entries))
    p, zero = len(kernel.params), np.zeros(len(LAGS))

    def read(order, key):
        return zero + Products().evaluate(k.partials(order).get(key, []))

    second = [[read(2, (min(i, j), max(i, j))) for j in range(p)] for i in range(p)]
    assert_close(zero + value_of(k), kernel([0], LAGS)[0])
    assert_close(np.array([read(1, i) for i in range(p)]), kernel.jacobian([0], LAGS)[:, 0])
    assert_close(np.array(second), kernel.hessian([0], LAGS)[:, :, 0])


@given(series_kernels())
@every_leaf
def test_transitions_compose_and_never_add_variance(kernel):
    A = matrices(kernel)
    assert_close(A[0], np.eye(len(A[0])), 1e-15)
    assert_close(A[2] @ A[3], A[4], 1e-11)
    assert np.linalg.norm(A, 2, axis=(1, 2)).max() < 1 + 1e-14


@given(series_kernels())
@every_leaf
def test_exactly_the_undamped_states_get_no_fresh_noise(kernel):
    A = matrices(kernel)[-1]
    assert list(1 - (A * A).sum(axis=1) > 1e-12) == transition(kernel, 0).damped


def test_a_subclass_with_its_own_covariance_does_not_inherit_a_transition():
    class Halved(gp.MaternKernel):
        def K(self, x1, x2, out=None):
            return super().K(x1, x2) / 2

    with pytest.raises(ValueError, match="Halved has no state-space form"):
        transition(Halved(), 0)


@pytest.mark.parametrize(
    "kernel",
    [
        gp.RotationKernel(1.3, 2.5, 0.4, 1, 0.5, columns=0),
        gp.MaternKernel(columns=0)
        * gp.GroupKernel([0, 1, 2], correlation="equal", rho=0.4, columns=1),
    ],
)
def test_a_filter_over_several_lags_gives_the_density_of_the_whole_matrix(kernel):
    pytest.importorskip("numba")
    t = np.linspace(0, 4, 9)
    x = np.c_[t, np.arange(9) % 3]
    expected = multivariate_normal(cov=kernel(x, x) + 0.04 * np.eye(9)).logpdf(np.sin(t))
    assert_close(gp.GP(kernel, x, np.sin(t), 0.2, solver="statespace").log_lh, expected, 1e-10)
