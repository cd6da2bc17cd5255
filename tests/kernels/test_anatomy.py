"""What a fit is told about a kernel's parameters."""

import numpy as np
from numpy.testing import assert_array_equal

import gp
from gp._inputs import Layout
from gp.kernels.anatomy import anatomy
from gp.parameters.roles import Role
from tests.support import ClassicRBF

LINE = Layout(1, 1, None, (False,))


def test_each_scale_is_tied_to_the_columns_that_it_sees():
    kernel = gp.RBFKernel(w=[1, 1], columns=[2, 0]) + gp.MaternKernel()
    found = anatomy(kernel, Layout(2, 3, None, (False,) * 3))
    pairs = zip(found.roles, found.columns, strict=True)
    assert [seen for role, seen in pairs if role.kind == "length"] == [(2,), (0,), (0, 1, 2)]


def test_summands_have_a_term_each_and_factors_share_one():
    a, b, c = (gp.ConstantKernel() for _ in range(3))
    assert_array_equal(anatomy(a + b * c, LINE).terms, [[1, 0, 0], [0, 1, 1]])
    assert_array_equal(anatomy(a * (b + c), LINE).terms, [[1, 1, 0], [1, 0, 1]])
    assert_array_equal(anatomy(a * a + b, LINE).terms, [[2, 0], [0, 1]])


def test_a_formulas_roles_follow_from_its_behaviour_not_its_names():
    class Obscure(gp.FormulaKernel):
        def formula(self, x1, x2, a, b, c, d):
            lag = x1 - x2
            return a * (1 + b * lag**2) ** -c * np.cos(d * lag)

    kernel = Obscure(2, 3, 4, 5)
    assert anatomy(kernel, LINE).roles == [
        Role("amplitude", 1),
        Role("length", -0.5),
        Role("shape"),
        Role("period", -1, 2 * np.pi),
    ]
    assert_array_equal(kernel.params, [2, 3, 4, 5])


def test_a_classic_kernel_has_the_roles_of_its_built_in_twin():
    classic, built_in = anatomy(ClassicRBF(), LINE), anatomy(gp.RBFKernel(), LINE)
    assert classic.roles == built_in.roles
    assert_array_equal(classic.terms, built_in.terms)


def test_a_part_that_no_amplitude_scales_is_a_term_of_its_own():
    class Shifted(gp.FormulaKernel):
        def formula(self, x1, x2, h):
            return 1 + h**2 * x1 * x2

    assert_array_equal(anatomy(Shifted(), LINE).terms, [[1], [0]])


def test_a_kernel_that_refuses_trial_values_has_unknown_roles():
    class Fussy(ClassicRBF):
        def K(self, x1, x2):
            if self.params[1] < 1:
                raise ValueError("w must be at least 1")
            return super().K(x1, x2)

    assert anatomy(Fussy(), LINE).roles == [Role("unknown")] * 2
