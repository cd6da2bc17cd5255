import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import lapack

from gp._backend.cpu import CPU, Backend
from gp.solvers import triangular
from tests.support import assert_close


class CopyingBackend(Backend):
    """Never works in place, as a backend need not."""

    def cholesky(self, A):
        return super().cholesky(A.copy("F"))

    def cholesky_inverse(self, L):
        return super().cholesky_inverse(L.copy("F"))

    def congruence(self, A, L):
        return super().congruence(A.copy("F"), L)


@st.composite
def backends(draw):
    backend = draw(st.sampled_from([Backend, CopyingBackend]))()
    backend.direct_limit = draw(st.sampled_from([0, 100]))
    backend.block_size = draw(st.integers(1, 12))
    return backend


def positive_definite(n, seed=0):
    root = np.random.default_rng(seed).standard_normal((n, n + 5))
    return root @ root.T


def lower_only(A):
    """The lower triangle, column-major, under values that must never be used."""
    return np.asfortranarray(np.where(np.tri(len(A)), A, 1e30))


@given(st.integers(1, 30), backends())
def test_the_factor_inverse_and_congruence_agree_with_numpy(n, backend):
    A, B = positive_definite(n), positive_definite(n, seed=1)
    expected = np.linalg.cholesky(A)
    L = triangular.cholesky(lower_only(A), backend)
    assert_close(np.tril(L), expected)
    G = lower_only(B)
    triangular.congruence(G, L, backend)
    assert_close(triangular.mirror(G), np.linalg.solve(expected, np.linalg.solve(expected, B).T))
    assert_close(triangular.mirror(triangular.cholesky_inverse(L, backend)), np.linalg.inv(A))


@given(st.integers(0, 19), backends())
def test_an_indefinite_matrix_has_no_factor(row, backend):
    A = positive_definite(20)
    A[row, row] = -1
    assert triangular.cholesky(lower_only(A), backend) is None


def test_a_pivoted_factor_finds_the_rank_whatever_the_rows_units():
    root = np.random.default_rng(0).standard_normal((9, 4)) * np.logspace(-20, 20, 9)[:, None]
    A = root @ root.T
    order, L = triangular.pivoted_factor(lower_only(A), np.sqrt(A.diagonal()), 1e-12, CPU)
    assert L.shape == (9, 4)
    np.testing.assert_allclose(np.tril(L) @ np.tril(L).T, A[np.ix_(order, order)], rtol=1e-10)


@given(st.integers(1, 30), st.integers(0, 1000))
def test_the_norm_estimate_is_that_of_dpocon(n, seed):
    A = positive_definite(n, seed)
    rcond = lapack.dpocon(np.linalg.cholesky(A), 1.0, uplo="L")[0]
    assert_close(triangular.norm_estimate(lambda v: np.linalg.solve(A, v), n), 1 / rcond)


def test_a_matrix_of_rounding_errors_has_no_rank():
    order, L = CPU.pivoted_cholesky(np.array([[1e-30, 1e-16], [1e-16, 1e-31]], order="F"), 1e-15)
    assert sorted(order) == [0, 1]
    assert L.shape == (2, 0)
