"""Derivatives over many columns, which large sweeps find by matrix products."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gp
from gp import GP, MaternKernel, RBFKernel, SparseGP
from tests.support import assert_close, assert_matches_textbook, differences, scattered

N, D = 170, 8  # enough for the expansion
W = np.linspace(2, 5, D)

KERNELS = {
    "rbf": RBFKernel(1.2, W),
    "rough": MaternKernel(1.2, W, nu=0.5),
    "product": MaternKernel(1.2, W, nu=1.5) * gp.RationalQuadraticKernel(1, W[::-1], 0.7),
    "shared": (shared := gp.GaussianKernel(900, W)) * shared + shared + gp.LinearKernel(0.3),
}


def exact_contraction(model):
    """The gradient in the kernel's parameters, from whole matrices of derivatives."""
    a = model.inv_Kxx_y
    return np.einsum("ab,iab->i", np.outer(a, a) - model.inv_Kxx, model.Kxx_J) / 2


@pytest.mark.parametrize("name", KERNELS)
def test_many_columns_follow_the_textbook(name):
    model = GP(KERNELS[name], *scattered(N, D), s=0.3)
    assert_matches_textbook(model, scattered(N, D, seed=1)[0])


def test_a_large_jacobian_is_that_of_its_rows():
    kernel, x = KERNELS["product"], scattered(N, D)[0]
    assert_close(kernel.jacobian(x, x)[:, :3], kernel.jacobian(x[:3], x))
    assert_close(kernel.hessian(x, x)[:, :, :3], kernel.hessian(x[:3], x))


@given(
    offset=st.sampled_from([0, 2.46e6, -1e9]),
    gap=st.sampled_from([0, 15, 50, 1e4, 1e8]),
    nu=st.sampled_from([0.5, 1.5, 3.5]),
    s=st.sampled_from([1e-3, 0.3]),
)
def test_far_clusters_and_repeated_points_cost_no_digits(offset, gap, nu, s):
    x, y = scattered(N, D)
    x[::2, :3] += gap
    x[-20:] = x[:20]
    model = GP(MaternKernel(1.2, W, nu=nu), x + offset, y, s=s)
    # Repeats make the terms of the sum as large as 1/s⁴, and their rounding errors with them.
    size = np.abs(np.outer(model.inv_Kxx_y, model.inv_Kxx_y) - model.inv_Kxx).sum()
    error = abs(model.dloglh_dtheta[:-1] - exact_contraction(model)) * model.K.params
    assert error.max() < 1e-14 * size


@pytest.mark.parametrize("w", [3.0, W, np.append(0.05, W[1:])], ids=["one", "each", "one short"])
def test_slopes_at_many_points_are_those_at_each(w):
    model = GP(MaternKernel(1.2, w, nu=1.5), *scattered(N, D), s=0.3, prior_mean="linear")
    xo = scattered(N, D, seed=1)[0]
    for slopes in (model.dm_dx, model.dvar_dx, model.slope_var):
        assert_close(slopes(xo)[:4], slopes(xo[:4]))


def test_the_sparse_derivatives_over_many_columns_match_differences():
    x, y = scattered(1500, D)

    def at(params):
        return SparseGP(RBFKernel(params[0], params[1:-1]), x, y, params[-1], inducing=x[:30])

    params = np.r_[1.2, W, 0.5]
    model = at(params)
    assert_close(model.dloglh_dtheta, differences(lambda p: at(p).log_lh, params), 1e-8)
    dm = differences(lambda p: at(p).mean(x[:3]), params)
    added = model.var(x[:3], param_cov=np.eye(len(params))) - model.var(x[:3])
    assert_close(added, (dm**2).sum(axis=0), 1e-7)
