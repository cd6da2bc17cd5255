"""A user's kernel is kept to the parameters at which it is a covariance function."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gp import GP, FitWarning, FormulaKernel, RBFKernel

XO = np.linspace(1, 9, 50)


class Powered(FormulaKernel):
    """A covariance for p up to 2, where it is the RBF kernel."""

    def formula(self, x1, x2, h, w, p):
        return h**2 * np.exp(-((abs(x1 - x2) / w) ** p))


def sine(n, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, n)
    return x, np.sin(x) + 0.1 * rng.standard_normal(n)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n", [25, 40])
def test_neither_the_fit_nor_its_draws_go_where_the_kernel_is_no_covariance(n, seed):
    result = GP(Powered(), *sine(n, seed)).fit()
    found = result.predict(XO)
    assert result.converged and result.params[2] < 2.001
    assert abs(found.mean - np.sin(XO)).max() < 0.5 and found.std.max() < 0.5


def test_the_edge_is_a_bound_and_the_table_names_it():
    result, edge = GP(Powered(), *sine(40, 1)).fit(), GP(RBFKernel(), *sine(40, 1)).fit()
    assert result.log_lh == pytest.approx(edge.log_lh, abs=1e-3)
    assert_allclose(result.params[[0, 1, 3]], edge.params * [1, np.sqrt(2), 1], rtol=0.01)
    assert "not positive semi-definite with p above 2" in str(result)


def test_where_no_free_parameter_can_mend_it_the_warning_names_the_cause():
    with pytest.warns(FitWarning, match="not positive semi-definite"):
        GP(Powered(1, 2, 2.5), *sine(40, 0), s=1).fit(["w", "p"])
