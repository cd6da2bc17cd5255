"""The values that a formula's parameters may take."""

from typing import ClassVar

import numpy as np
import pytest

import gp
from tests.models.parts import Orbit, steps
from tests.support import assert_close, differences, noisy_sine

X, Y = noisy_sine(12)


class Warped(gp.FormulaKernel):
    domains: ClassVar = {"tilt": "real", "at": "location", "share": (-1, 1)}

    def formula(self, x1, x2, w, tilt, at, share):
        height = np.exp(tilt * (x1 + x2) / 10) * np.tanh(x1 - at) * np.tanh(x2 - at)
        return height * np.exp(-((x1 - x2) ** 2) / w) + (1 + share) * np.exp(-abs(x1 - x2))


def log_lh(p):
    d = abs(X[:, None] - X)
    C = Warped.formula(None, X[:, None], X, *p[:4]) + p[4] ** 2 * np.exp(-d / p[5])
    C += p[6] ** 2 * np.eye(len(X))
    return -(Y @ np.linalg.solve(C, Y) + np.log(np.linalg.det(2 * np.pi * C))) / 2


@pytest.mark.parametrize("values", [(0, 0, 0), (-0.7, -1.5, -1), (0.3, 4, 1)])
@pytest.mark.parametrize("kind", [gp.GP, gp.SparseGP])
def test_a_kernel_has_its_derivatives_at_zero_below_it_and_at_the_ends(kind, values):
    model = kind(Warped(2, *values) + gp.MaternKernel(0.5, 2, nu=0.5), X, Y, 0.3)
    p = model.params
    assert_close(model.log_lh, log_lh(p))
    assert_close(model.dloglh_dtheta, steps(log_lh, p), 1e-9)
    hessian = differences(lambda at: steps(log_lh, at), p, 3e-4)
    assert_close(model.d2loglh_dtheta2, hessian, 1e-7 if kind is gp.GP else 1e-5)


@pytest.mark.parametrize("base", [gp.FormulaKernel, gp.FormulaMean, gp.FormulaNoise])
@pytest.mark.parametrize(
    ("domains", "message"),
    [
        ({"a": "reel"}, "the domain of a must be .* not 'reel'"),
        ({"a": (1, 0)}, r"the domain of a must be .* not \(1, 0\)"),
        ({"b": "real"}, r"domains names \['b'\]"),
    ],
)
def test_an_unknown_domain_is_named(base, domains, message):
    formula = (lambda _, x1, x2, a: a) if base is gp.FormulaKernel else (lambda _, x, a: a)
    with pytest.raises(ValueError, match=message):
        type("Mine", (base,), {"formula": formula, "domains": domains})


def test_a_value_outside_its_domain_is_named_and_changes_nothing():
    model = gp.GP(Warped(), X, Y, gp.VaryingNoise([0, 9]), prior_mean=Orbit())
    before, message = model.params, "e must be one finite number from 0 to 0.95, but is"
    wild = 2 * before
    wild[model.param_names.index("orbit.e")] = 1.2
    for job in (
        lambda: Orbit(e=1.2),
        lambda: model.set_param("e", 1.2),
        lambda: setattr(model.prior_mean, "e", 1.2),
        lambda: setattr(model, "params", wild),
    ):
        with pytest.raises(ValueError, match=message):
            job()
    assert model.params.tolist() == before.tolist()


def test_a_default_lies_within_its_domain():
    assert (Warped().share, Orbit().e) == (0, 0.475)
